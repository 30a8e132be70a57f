//! Where every block stands, as `status`, `next` and `show` tell it. The JSON is a public contract.

use std::path::PathBuf;

use serde::Serialize;

use super::advice::take_on;
use super::{Engine, View};
use crate::error::{Context, Result};
use crate::project::{BlockName, Row};
use crate::rules::{Board, Standing};
use crate::state::{Event, Holder, Usage};

#[derive(Debug, Default, Serialize)]
pub struct Overview {
    pub trunk: String,
    /// Why the trunk is red.
    pub halted: Option<String>,
    /// The move of the trunk that awaits `accept`.
    pub moved: Option<String>,
    /// Stamps and reviews that are decided and not yet on the trunk.
    pub deferred: usize,
    pub usage: Usage,
    pub last_run: Option<Usage>,
    pub blocks: Vec<BlockState>,
}

#[derive(Debug, Serialize)]
pub struct BlockState {
    pub id: String,
    pub block: BlockName,
    pub status: Standing,
    pub phase: Option<String>,
    pub ready: bool,
    pub waiting_on: Vec<String>,
    pub branch: Option<String>,
    pub arena: Option<PathBuf>,
    pub wall: Option<String>,
    /// What is wrong with its file.
    pub problem: Option<String>,
    pub driver: Option<HeldBy>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum HeldBy {
    #[strum(to_string = "by hand")]
    Hand,
    #[strum(to_string = "running")]
    Run,
    #[strum(to_string = "no run holds it")]
    Nobody,
    #[strum(to_string = "someone else's")]
    Elsewhere,
}

/// The block that would start next. Its fields are null if there is none.
#[derive(Debug, Serialize)]
pub struct Upcoming {
    pub id: Option<String>,
    pub block: Option<BlockName>,
    pub title: Option<String>,
    pub next: String,
}

#[derive(Debug, Serialize)]
pub struct Logged {
    pub time: jiff::Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

impl Engine {
    pub fn upcoming(&self, view: &View<'_>) -> Upcoming {
        let board = view.board();
        let row = view.ready(&board).next().filter(|_| view.moved.is_none() && view.state.halt().is_none());
        Upcoming {
            id: row.map(|row| row.id.clone()),
            block: row.map(|row| row.block.clone()),
            title: row.and_then(|row| view.project.spec(&row.block).ok()).map(|(_, spec)| spec.title.clone()),
            next: row.map_or_else(|| self.next_step(view), |row| take_on(&row.id)),
        }
    }

    /// A block's state, with what to type next.
    pub fn report_on(&self, block: &BlockName) -> Result<serde_json::Value> {
        let view = self.view()?;
        let state = self.block_state(&view, &view.board(), view.row(block)?)?;
        let mut report = serde_json::to_value(&state).could_not("write JSON")?;
        report["next"] =
            if state.status == Standing::Done { self.next_step(&view) } else { view.next_step(block) }.into();
        Ok(report)
    }

    /// The last `limit` events, of one block or of all, oldest first. The engine's own housekeeping is left out.
    pub fn history(&self, block: Option<&BlockName>, limit: usize) -> Result<Vec<Logged>> {
        let wanted = |event: &Event| block.is_none_or(|block| event.step_of(block).is_some());
        let mut logged = Vec::new();
        self.journal.walk(&self.repo, self.journal.head(&self.repo)?.commit, |decision| {
            let events = decision.events.into_iter().rev().filter(|event| wanted(event) && event.describe().is_some());
            logged.extend(events.map(|event| Logged { time: decision.time, event }));
            logged.len() < limit
        })?;
        logged.truncate(limit);
        logged.reverse();
        Ok(logged)
    }

    pub fn overview(&self, view: &View<'_>) -> Result<Overview> {
        let board = view.board();
        Ok(Overview {
            trunk: self.trunk.clone(),
            halted: view.state.halt().map(|(block, red)| format!("with {block} merged, {}", red.reason)),
            moved: self.check_steady(view).err().map(|error| error.message),
            deferred: view.state.owed.len(),
            usage: view.state.spent,
            last_run: view.state.runs.last().map(|(_, usage)| *usage),
            blocks: view
                .project
                .register
                .rows()
                .iter()
                .map(|row| self.block_state(view, &board, row))
                .collect::<Result<_>>()?,
        })
    }

    pub fn block_state<'a>(&self, view: &View<'_>, board: &Board<'a>, row: &'a Row) -> Result<BlockState> {
        let (status, block) = (board.standing(row), &row.block);
        let active = (status == Standing::Doing).then(|| view.active(block)).transpose()?;
        let waiting_on: Vec<String> =
            board.waiting_on(row).filter(|_| status == Standing::Todo).map(|need| need.id.clone()).collect();
        let unblocked = status == Standing::Todo && waiting_on.is_empty();
        let problem = (unblocked || active.is_some())
            .then(|| view.project.spec(block).err())
            .flatten()
            .map(|error| error.brief());
        let driver = match active {
            Some(active) if self.is_free(view, &active) => Some(HeldBy::Nobody),
            Some(active) if !self.is_local(&active.progress.holder)? => Some(HeldBy::Elsewhere),
            Some(active) => {
                Some(if matches!(active.progress.holder, Holder::Hand(_)) { HeldBy::Hand } else { HeldBy::Run })
            }
            None => (status == Standing::Elsewhere).then_some(HeldBy::Elsewhere),
        };
        Ok(BlockState {
            id: row.id.clone(),
            block: block.clone(),
            status,
            phase: active.map(|active| active.phase_name().to_owned()),
            ready: unblocked && problem.is_none(),
            waiting_on,
            branch: (status != Standing::Todo).then(|| block.branch()),
            arena: active.map(|_| self.existing_arena(block)).transpose()?.flatten().map(|arena| arena.path),
            wall: active.and_then(|active| active.progress.wall.as_ref()).map(ToString::to_string),
            problem,
            driver,
            usage: view.state.usage_of(block),
        })
    }
}
