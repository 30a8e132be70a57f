//! What the board knows: every block, in the order that it is shown.

use std::collections::BTreeMap;

use crate::engine::Engine;
use crate::engine::live::LiveTurn;
use crate::engine::report::{BlockState, HeldBy, Overview};
use crate::engine::steering::Pace;
use crate::error::Result;
use crate::git::CommitId;
use crate::project::BlockName;
use crate::rules::{Due, Standing, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Section {
    #[strum(to_string = "Needs you")]
    NeedsYou,
    #[strum(to_string = "In progress")]
    InProgress,
    Waiting,
    Done,
    #[strum(to_string = "Set aside")]
    SetAside,
}

pub struct Board {
    pub view: View,
    /// Its blocks are in `rows`.
    pub overview: Overview,
    pub rows: Vec<(Section, BlockState)>,
    /// The turns that are under way.
    pub turns: BTreeMap<BlockName, LiveTurn>,
    /// All of the above but the turns is current for as long as this stays the same.
    pub version: ([Option<CommitId>; 2], Option<Pace>),
}

impl Board {
    pub fn read(engine: &Engine) -> Result<Self> {
        let (version, view) = (
            (engine.tips()?, engine.runs.steering.pace()?),
            engine.view()?,
        );
        let mut overview = engine.reports.reporter.overview(&view)?;
        let mut rows: Vec<_> = overview
            .blocks
            .drain(..)
            .map(|state| (section(&view, &state), state))
            .collect();
        rows.sort_by_key(|(section, _)| *section);
        Ok(Self {
            turns: turns(engine, &view)?,
            view,
            overview,
            rows,
            version,
        })
    }

    /// Looks for news. False if the screen would be as it is.
    pub fn refresh(&mut self, engine: &Engine) -> Result<bool> {
        if self.version != (engine.tips()?, engine.runs.steering.pace()?) {
            *self = Self::read(engine)?;
            return Ok(true);
        }
        let before = std::mem::replace(&mut self.turns, turns(engine, &self.view)?);
        let mut is_news: bool = !before.is_empty() || !self.turns.is_empty();
        // A block with a turn under way is shown by that turn.
        let in_progress = self
            .rows
            .iter_mut()
            .filter(|(section, _)| *section == Section::InProgress);
        for (_, state) in in_progress.filter(|(_, state)| !self.turns.contains_key(&state.block)) {
            let activity: Option<String> = engine
                .runs
                .live
                .between_turns(&state.block)
                .map(String::from);
            is_news |= std::mem::replace(&mut state.activity, activity) != state.activity;
        }
        Ok(is_news)
    }

    pub fn position(&self, block: &BlockName) -> Option<usize> {
        self.rows
            .iter()
            .position(|(_, state)| state.block == *block)
    }
}

fn turns(engine: &Engine, view: &View) -> Result<BTreeMap<BlockName, LiveTurn>> {
    Ok(engine
        .runs
        .live
        .all()?
        .into_iter()
        .filter(|(_, turn)| turn.is_running(view))
        .collect())
}

fn section(view: &View, state: &BlockState) -> Section {
    let is_stopped = view.in_flight(&state.block).is_some_and(|active| {
        active.due() == Due::Operator || active.progress.stage.red_trunk().is_some()
    });
    match state.status {
        Standing::Done => Section::Done,
        Standing::Hold | Standing::Cancelled => Section::SetAside,
        _ if is_stopped || state.problem.is_some() || state.status == Standing::Unproven => {
            Section::NeedsYou
        }
        Standing::Doing | Standing::Elsewhere if state.driver != Some(HeldBy::Nobody) => {
            Section::InProgress
        }
        _ => Section::Waiting,
    }
}
