//! What the operator has asked of the runs in this clone: to pause, to go on, to stop.
//!
//! None of it is state. Each run has a file in `.git/tron/steering/`, which it reads whenever it is
//! woken.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use serde::{Deserialize, Serialize};

use super::store::Presence;
use crate::error::{Context, Error, OrLog, Result};
use crate::files;
use crate::git::Repo;
use crate::state::RunId;

const FOLDER: &str = "steering";

/// What a run has been asked to do since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Orders {
    pub pace: Pace,
    /// Each takes the place of the run's own flag.
    pub workers: Option<usize>,
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pace {
    #[default]
    Running,
    /// It begins no turn.
    Paused,
    /// It begins no block, and ends when those in flight have.
    Stopping,
}

/// Passes orders from any process to the runs.
#[derive(Constructor)]
pub struct Steering {
    repo: Arc<Repo>,
    presence: Arc<Presence>,
}

impl Steering {
    /// Lets the calling run be steered, and clears away the files of runs that are over.
    pub fn enlist(&self) -> Result<()> {
        let _lock = self.repo.lock(FOLDER)?;
        self.listed()?
            .iter()
            .filter(|run| !self.presence.is_alive_here(run))
            .try_for_each(|run| files::remove(&self.path(run)))?;
        self.presence
            .caller
            .run()
            .map_or(Ok(()), |run| self.write(run, Orders::default()))
    }

    /// The orders for the calling run.
    pub fn orders(&self) -> Orders {
        self.presence
            .caller
            .run()
            .map(|run| self.read(run))
            .unwrap_or_default()
    }

    /// How the other runs of this clone are going, if there are any. One that works speaks for all.
    pub fn pace(&self) -> Result<Option<Pace>> {
        Ok(self
            .others()?
            .iter()
            .map(|run| self.read(run).pace)
            .min_by_key(|pace| *pace != Pace::Running))
    }

    /// Gives every run these orders, on top of its earlier ones. Gives the number of runs.
    pub fn steer(&self, new: Orders) -> Result<usize> {
        self.presence.caller.check_operator("steer a run")?;
        let (_lock, runs) = (self.repo.lock(FOLDER)?, self.others()?);
        if runs.is_empty() {
            return Err(Error::refused("no run is under way in this clone")
                .help("git tron start begins one"));
        }
        for run in &runs {
            let Orders {
                workers,
                max_cost,
                max_tokens,
                ..
            } = self.read(run);
            self.write(
                run,
                Orders {
                    workers: new.workers.or(workers),
                    max_cost: new.max_cost.or(max_cost),
                    max_tokens: new.max_tokens.or(max_tokens),
                    ..new
                },
            )?;
        }
        self.presence.wake_runs();
        Ok(runs.len())
    }

    fn others(&self) -> Result<Vec<RunId>> {
        let is_another = |run: &RunId| {
            Some(run) != self.presence.caller.run() && self.presence.is_alive_here(run)
        };
        Ok(self.listed()?.into_iter().filter(is_another).collect())
    }

    fn listed(&self) -> Result<Vec<RunId>> {
        Ok(files::list(&self.repo.local(FOLDER))?
            .iter()
            .filter_map(|path| files::name(path).try_into().ok())
            .collect())
    }

    fn read(&self, run: &RunId) -> Orders {
        let bytes = files::read(&self.path(run))
            .or_log("read a run's orders")
            .flatten();
        bytes
            .and_then(|bytes| serde_json::from_slice(&bytes).or_log("read a run's orders"))
            .unwrap_or_default()
    }

    fn write(&self, run: &RunId, orders: Orders) -> Result<()> {
        files::make_folder(&self.repo.local(FOLDER))?;
        files::replace(
            &self.path(run),
            &serde_json::to_vec(&orders).could_not("write JSON")?,
        )
    }

    fn path(&self, run: &RunId) -> PathBuf {
        self.repo.local(FOLDER).join(run.as_str())
    }
}
