//! Gathers what a goal's pull request says, from the branch's tree, so that any clone can.

use crate::engine::report::Reporter;
use crate::error::Result;
use crate::git::Repo;
use crate::project::{BlockName, Row};
use crate::rules::goal::OwnWork;
use crate::rules::goal::description::{BuiltBlock, Contents, Description};
use crate::rules::opening::Sight;
use crate::rules::{Standing, View};
use crate::state::{Account, Record};

/// Words the pull request of the branch whose own work is `own`.
pub fn describe_goal(repo: &Repo, reporter: &Reporter, own: &OwnWork<'_>) -> Result<Description> {
    let view: &View = own.view();
    let blocks: Vec<BlockName> = own.rows.iter().map(|row| row.block.clone()).collect();
    let standings = view.standings();
    let mut contents = Contents {
        goals: &own.goals,
        opening: reporter.opening(view, &own.goals, &blocks)?,
        usage: view.state.spent,
        ..Contents::default()
    };
    let is_for_feedback = |row: &Row| {
        let spec = view.project.sound_spec(&row.block);
        spec.is_some_and(|spec| spec.feedback().is_some())
    };
    for row in &own.rows {
        let title = view.project.files.title(&row.block);
        let title: String = title.unwrap_or_else(|| row.block.to_string());
        let active = view.in_flight(&row.block);
        let state: &str = match standings.standing(row) {
            Standing::Done => {
                let block = built_block(repo, view, row, title)?;
                // This clone's journal does not know what another clone spent, or found.
                if view.state.usage_of(&row.block).is_zero() {
                    contents.usage += block.account.usage;
                }
                if view.state.attention_of(&row.block).is_empty() {
                    let items = block.account.attention.clone();
                    let sights: Vec<Sight> = Sight::all_of(&row.id, &row.block, items);
                    contents.opening.add_sights(sights);
                }
                contents.built.push(block);
                continue;
            }
            _ if active.is_some_and(|active| active.progress.stage.wall().is_some()) => {
                "stopped at a wall"
            }
            Standing::Doing | Standing::Elsewhere => "being built",
            Standing::Todo => "not begun",
            Standing::Hold => "on hold",
            Standing::Cancelled if is_for_feedback(row) => continue,
            Standing::Cancelled => "cancelled",
            Standing::Unproven => "marked done, with no verdict",
        };
        let line = format!("{} {title}: {state}", row.id);
        contents.not_done.push(line);
    }

    Ok(contents.describe(&view.viewpoint.trunk))
}

/// Reads what the verdict file of the block in `row` says of it.
fn built_block(repo: &Repo, view: &View, row: &Row, title: String) -> Result<BuiltBlock> {
    let path = view.project.layout.verdict(&row.block);
    let bytes: Vec<u8> = match repo.file_in(view.project.commit, &path)? {
        Some(blob) => repo.read(blob)?,
        None => Vec::new(),
    };
    let text = String::from_utf8_lossy(&bytes);
    let mut block = BuiltBlock {
        id: row.id.clone(),
        title,
        account: Account::last_in(&text).unwrap_or_default(),
        tests: Vec::new(),
        proof: Vec::new(),
    };
    if let Some(record) = Record::all_in(&text).pop() {
        block.tests = [record.tests, record.train_tests].concat();
        block.proof = [block.account.proof.clone(), record.overrides].concat();
    }
    Ok(block)
}
