//! What the operator has asked of the runs in this clone: to pause, to go on, to stop.
//!
//! Orders are not the pipeline's state. Each run has a file in `.git/tron/steering/`, which it
//! reads whenever it is woken.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use serde::{Deserialize, Serialize};

use crate::engine::store::Presence;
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
    /// This limit and the two below each replace the run's own flag. None leaves the flag in force.
    pub workers: Option<usize>,
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
}

/// Whether a run is to begin new work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pace {
    #[default]
    Running,
    /// The run begins no turn.
    Paused,
    /// The run begins no block, and ends when those in flight have.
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
    pub fn register_run(&self) -> Result<()> {
        let _lock = self.repo.lock(FOLDER)?;
        for run in self.runs_with_orders()? {
            if !self.presence.is_alive_here(&run) {
                files::remove(&self.path(&run))?;
            }
        }
        if let Some(run) = self.presence.caller.run() {
            self.write(run, Orders::default())?;
        }
        Ok(())
    }

    /// Gives the calling run the orders that `earlier` has had, such as a `stop` from before the
    /// calling run began.
    pub fn take_over_orders(&self, earlier: &RunId) -> Result<()> {
        let _lock = self.repo.lock(FOLDER)?;
        match self.presence.caller.run() {
            Some(run) => self.write(run, self.read(earlier)),
            None => Ok(()),
        }
    }

    /// The orders for the calling run.
    pub fn orders(&self) -> Orders {
        self.presence
            .caller
            .run()
            .map(|run| self.read(run))
            .unwrap_or_default()
    }

    /// Returns the pace of the other runs of this clone, or None if there are none. It is `Running`
    /// if any of them is running.
    pub fn pace(&self) -> Result<Option<Pace>> {
        let runs = self.other_live_runs()?;
        let paces = runs.iter().map(|run| self.read(run).pace);
        Ok(paces.min_by_key(|pace| *pace != Pace::Running))
    }

    /// Gives every run these orders, on top of its earlier ones. Returns the number of runs, and
    /// refuses if there is none.
    pub fn steer(&self, new: Orders) -> Result<usize> {
        self.presence.caller.check_operator("steer a run")?;
        let _lock = self.repo.lock(FOLDER)?;
        let runs = self.other_live_runs()?;
        if runs.is_empty() {
            return Err(Error::refused("no run is under way in this clone")
                .help("git tron start begins one"));
        }
        for run in &runs {
            let old = self.read(run);
            let merged = Orders {
                workers: new.workers.or(old.workers),
                max_cost: new.max_cost.or(old.max_cost),
                max_tokens: new.max_tokens.or(old.max_tokens),
                ..new
            };
            self.write(run, merged)?;
        }
        self.presence.wake_runs();
        Ok(runs.len())
    }

    /// Lists the live runs of this clone, other than the caller.
    fn other_live_runs(&self) -> Result<Vec<RunId>> {
        let is_another = |run: &RunId| {
            Some(run) != self.presence.caller.run() && self.presence.is_alive_here(run)
        };
        Ok(self
            .runs_with_orders()?
            .into_iter()
            .filter(is_another)
            .collect())
    }

    /// Lists the runs that have a file of orders, whether or not they are alive.
    fn runs_with_orders(&self) -> Result<Vec<RunId>> {
        Ok(files::list(&self.repo.local(FOLDER))?
            .iter()
            .filter_map(|path| files::name(path).try_into().ok())
            .collect())
    }

    /// Reads a run's orders. A file that is missing or unreadable gives the defaults.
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
