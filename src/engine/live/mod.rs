//! The turns that are under way in this clone: what each has done and spent so far, for any process
//! to see.
//!
//! None of it is state. It is in `.git/tron/`, and reaches the journal when the turn ends or, if
//! its run was killed, when the next run takes the block.

mod flag;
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
    /// What to record of it if it never does.
    pub turn: Turn,
    pub transcript: PathBuf,
    /// The last thing that its agent did, on one line.
    pub activity: String,
    pub began: Timestamp,
    /// When its program last printed anything.
    pub heard: Timestamp,
    pub takes_messages: bool,
}

impl LiveTurn {
    /// What it has spent so far. It does not count as a turn yet.
    pub fn spent(&self) -> Usage {
        Usage {
            turns: 0,
            ..self.turn.usage
        }
    }

    /// False if its run was killed.
    pub fn is_running(&self, view: &View) -> bool {
        self.turn
            .run
            .as_ref()
            .is_some_and(|run| view.viewpoint.live_runs.contains(run))
    }
}

/// Keeps one file for each block whose turn is under way, and the transcripts of all turns.
#[derive(Constructor)]
pub struct LiveTurns {
    repo: Arc<Repo>,
}

impl LiveTurns {
    pub fn publish(&self, block: &BlockName, turn: &LiveTurn) -> Result<()> {
        files::make_folder(&self.repo.local(FOLDER))?;
        files::replace(
            &self.path(block),
            &serde_json::to_vec(turn).could_not("write JSON")?,
        )
    }

    /// Held from a turn's brief to its record.
    pub fn lock_turn(&self, block: &BlockName) -> Result<Lock> {
        self.repo.lock(&format!("turn-{block}"))
    }

    /// What is being done with a block between its turns, where the journal does not say.
    pub fn between_turns(&self, block: &BlockName) -> Option<&'static str> {
        [
            (Flag::Seized, "the operator has it"),
            (Flag::SettingUp, "running setup"),
        ]
        .into_iter()
        .find_map(|(flag, words)| flag.is_raised(&self.repo, block).then_some(words))
    }

    pub fn withdraw(&self, block: &BlockName) -> Result<()> {
        files::remove(&self.path(block))
    }

    pub fn get(&self, block: &BlockName) -> Option<LiveTurn> {
        let bytes = files::read(&self.path(block)).or_log("read a turn under way")??;
        serde_json::from_slice(&bytes).or_log("read a turn under way")
    }

    pub fn all(&self) -> Result<BTreeMap<BlockName, LiveTurn>> {
        let blocks = files::list(&self.repo.local(FOLDER))?
            .into_iter()
            .filter_map(|path| {
                files::name(&path)
                    .strip_suffix(".json")?
                    .parse::<BlockName>()
                    .ok()
            });
        Ok(blocks
            .filter_map(|block| self.get(&block).map(|turn| (block, turn)))
            .collect())
    }

    /// Begins the transcript of a turn. With no block it is the project's own.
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
