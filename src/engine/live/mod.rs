//! The turns that are under way in this clone: what each has done and spent so far, for any process
//! to see.
//!
//! None of this is the pipeline's state. It is kept in `.git/tron/`, and reaches the journal when
//! the turn ends or, if its run was killed, when the next run takes the block. The flags on blocks,
//! and the orders that steer a run, are kept there too.

mod flag;
pub mod steering;
mod transcript;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::flag::Flag;
pub use self::transcript::{EntryKind, Transcript, TranscriptLine, TranscriptReader};
use super::workspace::TRANSCRIPTS;
use crate::error::{Context, OrLog, Result};
use crate::files;
use crate::git::{Lock, Repo};
use crate::project::{BlockName, Word};
use crate::rules::View;
use crate::state::{Turn, Usage};

const FOLDER: &str = "live";

/// A turn that has not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveTurn {
    /// What to record of the turn if it never ends.
    pub turn: Turn,
    pub transcript: PathBuf,
    /// The last thing that the agent did, on one line.
    pub activity: String,
    pub began: Timestamp,
    /// When the agent's program last printed anything.
    pub heard: Timestamp,
    /// Whether the agent's program can be given a message in the middle of the turn.
    pub takes_messages: bool,
}

impl LiveTurn {
    /// Returns what the turn has spent so far. It does not add to the count of turns until it ends.
    pub fn spent(&self) -> Usage {
        Usage {
            turns: 0,
            ..self.turn.usage
        }
    }

    /// Whether the turn's run is still alive. If it is not, the run was killed.
    pub fn is_running(&self, view: &View) -> bool {
        self.turn
            .run
            .as_ref()
            .is_some_and(|run| view.viewpoint.live_runs.contains(run))
    }
}

/// What an agent may be doing for a goal, while no block has a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum GoalWork {
    #[strum(to_string = "a plan is being made")]
    Planning,
    #[strum(to_string = "the result is being compared with the goal")]
    Judging,
}

impl GoalWork {
    fn lock_name(self) -> &'static str {
        match self {
            Self::Planning => "goal-planning",
            Self::Judging => "goal-judging",
        }
    }
}

/// Keeps one file for each block whose turn is under way, and the transcripts of all turns.
#[derive(Constructor)]
pub struct LiveTurns {
    repo: Arc<Repo>,
}

impl LiveTurns {
    /// Writes the file that shows other processes the turn under way on `block`.
    pub fn publish(&self, block: &BlockName, turn: &LiveTurn) -> Result<()> {
        files::make_folder(&self.repo.local(FOLDER))?;
        files::replace(
            &self.path(block),
            &serde_json::to_vec(turn).could_not("write JSON")?,
        )
    }

    /// Takes the lock that a run holds from a turn's brief to its record, and so waits for any turn
    /// of `block` to end.
    pub fn lock_turn(&self, block: &BlockName) -> Result<Lock> {
        self.repo.lock(&format!("turn-{block}"))
    }

    /// Shows other processes that `work` is under way, until the lock is dropped.
    pub fn show_goal_work(&self, work: GoalWork) -> Result<Lock> {
        self.repo.lock_shared(work.lock_name())
    }

    /// What is being done for a goal in this clone. None if nothing is.
    pub fn goal_work(&self) -> Result<Option<GoalWork>> {
        for work in [GoalWork::Planning, GoalWork::Judging] {
            if self.repo.try_lock(work.lock_name())?.is_none() {
                return Ok(Some(work));
            }
        }
        Ok(None)
    }

    /// Says what is being done with a block between its turns, where the journal does not. Returns
    /// None if no flag tells of anything.
    pub fn between_turns(&self, block: &BlockName) -> Option<&'static str> {
        if Flag::Seized.is_raised(&self.repo, block) {
            Some("the operator has it")
        } else if Flag::SettingUp.is_raised(&self.repo, block) {
            Some("running setup")
        } else {
            None
        }
    }

    /// Removes the file that [`Self::publish`] wrote.
    pub fn withdraw(&self, block: &BlockName) -> Result<()> {
        files::remove(&self.path(block))
    }

    /// Returns the turn that was published for `block`, even if its run has been killed since.
    /// Returns None if there is none, or if it cannot be read.
    pub fn get(&self, block: &BlockName) -> Option<LiveTurn> {
        let bytes = files::read(&self.path(block)).or_log("read a turn under way")??;
        serde_json::from_slice(&bytes).or_log("read a turn under way")
    }

    pub fn all(&self) -> Result<BTreeMap<BlockName, LiveTurn>> {
        let mut turns = BTreeMap::new();
        for path in files::list(&self.repo.local(FOLDER))? {
            if let Some(name) = files::name(&path).strip_suffix(".json")
                && let Ok(block) = name.parse::<BlockName>()
                && let Some(turn) = self.get(&block)
            {
                turns.insert(block, turn);
            }
        }
        Ok(turns)
    }

    /// Begins the transcript of a turn. With no block, the transcript belongs to the project as a
    /// whole.
    pub fn begin_transcript(
        &self,
        block: Option<&BlockName>,
        word: Word,
        prompt: &str,
    ) -> Result<Transcript> {
        let name = format!(
            "{}-{word}.md",
            Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f")
        );
        Transcript::begin(self.transcripts_folder(block).join(name), prompt)
    }

    /// A block's transcripts, oldest first.
    pub fn transcripts(&self, block: &BlockName) -> Result<Vec<PathBuf>> {
        let mut found = files::list(&self.transcripts_folder(Some(block)))?;
        found.sort();
        Ok(found)
    }

    fn transcripts_folder(&self, block: Option<&BlockName>) -> PathBuf {
        self.repo
            .local(TRANSCRIPTS)
            .join(block.map_or(".project", BlockName::as_str))
    }

    fn path(&self, block: &BlockName) -> PathBuf {
        self.repo.local(FOLDER).join(format!("{block}.json"))
    }
}
