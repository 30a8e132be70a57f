//! Gathers what a goal's pull request says, from the branch's tree, so that any clone can.

use crate::error::Result;
use crate::git::Repo;
use crate::project::Row;
use crate::rules::goal::OwnWork;
use crate::rules::goal::description::{BuiltBlock, Contents, Description};
use crate::rules::{Standing, View};
use crate::state::{Account, GoalStage, Record};

/// Words the pull request of the branch in `view`, whose own work is `own`.
pub fn describe_goal(repo: &Repo, view: &View, own: &OwnWork<'_>) -> Result<Description> {
    let standings = view.standings();
    let mut contents = Contents {
        goals: &own.goals,
        usage: view.state.spent,
        ..Contents::default()
    };
    for row in &own.rows {
        let title = view.project.files.title(&row.block);
        let title: String = title.unwrap_or_else(|| row.block.to_string());
        let active = view.in_flight(&row.block);
        let state: &str = match standings.standing(row) {
            Standing::Done => {
                let block = built_block(repo, view, row, title)?;
                // This clone's journal has not counted what another clone spent.
                if view.state.usage_of(&row.block).is_zero() {
                    contents.usage += block.account.usage;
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
            Standing::Cancelled => "cancelled",
            Standing::Unproven => "marked done, with no verdict",
        };
        let line = format!("{} {title}: {state}", row.id);
        contents.not_done.push(line);
    }

    for goal in &own.goals {
        if view.state.stage_of(&goal.name) == Some(GoalStage::Unmet) {
            let line = format!("A reviewer finds the goal not met yet: {}", goal.title());
            contents.not_done.push(line);
        }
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
