//! What the board knows: every block, in the order that it is shown.

use std::collections::BTreeMap;

use crate::engine::Engine;
use crate::engine::live::steering::Pace;
use crate::engine::live::{GoalWork, LiveTurn, LiveTurns};
use crate::engine::report::{BlockState, HeldBy, Overview};
use crate::error::Result;
use crate::git::CommitId;
use crate::project::BlockName;
use crate::rules::{Due, Standing, View};

/// A heading of the board's list. The sections are shown in this order.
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

/// The pipeline as the board last read it.
pub struct Board {
    pub view: View,
    /// The state of the pipeline as a whole. Its list of blocks is empty, having been moved to
    /// `rows`.
    pub overview: Overview,
    pub rows: Vec<Row>,
    /// The turns that are under way.
    pub turns: BTreeMap<BlockName, LiveTurn>,
    /// All of the above but the turns is current for as long as this stays the same.
    pub version: Version,
}

/// One block of the list.
pub struct Row {
    pub section: Section,
    pub state: BlockState,
}

/// The few facts that show whether the board has to be read again.
#[derive(PartialEq, Eq)]
pub struct Version {
    pub journal: Option<CommitId>,
    trunk: Option<CommitId>,
    pace: Option<Pace>,
    pub goal_work: Option<GoalWork>,
}

impl Version {
    fn read(engine: &Engine) -> Result<Self> {
        let tips = engine.tips()?;
        let pace = engine.runs.steering.pace()?;
        Ok(Self {
            journal: tips.journal,
            trunk: tips.trunk,
            pace,
            goal_work: engine.runs.live.goal_work()?,
        })
    }
}

impl Board {
    pub fn read(engine: &Engine) -> Result<Self> {
        let version = Version::read(engine)?;
        let view = engine.view()?;
        let mut overview = engine.reports.reporter.overview(&view)?;
        overview.branches = engine.goal_branches()?;
        let mut rows: Vec<_> = overview
            .blocks
            .drain(..)
            .map(|state| Row {
                section: section_of(&view, &state),
                state,
            })
            .collect();
        rows.sort_by_key(|row| row.section);
        Ok(Self {
            turns: running_turns(&engine.runs.live, &view)?,
            view,
            overview,
            rows,
            version,
        })
    }

    /// Brings the board up to date. Returns false if the screen would look as it does.
    pub fn refresh(&mut self, engine: &Engine) -> Result<bool> {
        if self.version != Version::read(engine)? {
            *self = Self::read(engine)?;
            return Ok(true);
        }

        let live = &engine.runs.live;
        let had_turns = !self.turns.is_empty();
        self.turns = running_turns(live, &self.view)?;
        let mut has_changed: bool = had_turns || !self.turns.is_empty();

        for Row { section, state } in &mut self.rows {
            // A block with a turn under way is shown by that turn.
            if *section != Section::InProgress || self.turns.contains_key(&state.block) {
                continue;
            }
            let activity: Option<String> = live.between_turns(&state.block).map(String::from);
            if state.activity != activity {
                state.activity = activity;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Returns the index of a block's row.
    pub fn position(&self, block: &BlockName) -> Option<usize> {
        self.rows.iter().position(|row| row.state.block == *block)
    }
}

fn running_turns(live: &LiveTurns, view: &View) -> Result<BTreeMap<BlockName, LiveTurn>> {
    let turns = live.all()?.into_iter();
    Ok(turns.filter(|(_, turn)| turn.is_running(view)).collect())
}

/// Decides under which heading a block is listed.
fn section_of(view: &View, state: &BlockState) -> Section {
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
