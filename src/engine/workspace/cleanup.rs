//! `gc`: removes what no block needs any more.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use serde::Serialize;

use super::salvage::SALVAGE;
use super::{Arenas, CheckoutKind, Places, Pool};
use crate::engine::gate::GreenCache;
use crate::engine::store::Reader;
use crate::error::{OrLog, Result};
use crate::files;
use crate::git::{Repo, head_ref};
use crate::project::BlockName;
use crate::rules::View;
use crate::state::{Journal, goal_branches};

/// The folder of agents' transcripts, among this clone's own files.
pub const TRANSCRIPTS: &str = "transcripts";
/// The folder of interrupted plans, among this clone's own files.
pub const DRAFT_PLANS: &str = "plans";

/// What `gc` has removed, and what it has left.
#[derive(Debug, Default, Serialize)]
pub struct Collected {
    /// The folders of the arenas and checkouts that were removed.
    pub removed: Vec<PathBuf>,
    /// The salvage refs that there are. Those are never removed.
    pub salvage: Vec<String>,
    /// The folders of workers' bulky ignored files that are left.
    pub kept: Vec<PathBuf>,
}

/// Frees the disk of stale arenas, idle checkouts, cached results, old
/// transcripts and drafts.
#[derive(Constructor)]
pub struct Cleanup {
    repo: Arc<Repo>,
    reader: Arc<Reader>,
    places: Arc<Places>,
    arenas: Arc<Arenas>,
    pool: Arc<Pool>,
    cache: Arc<GreenCache>,
}

impl Cleanup {
    /// Removes all that is no longer needed.
    pub fn run(&self) -> Result<Collected> {
        let view = self.reader.view()?;
        let mut removed = self.remove_stale_arenas(&view)?;
        self.retire_finished_branches(&view)?;
        self.cache.clear()?;
        self.remove_old_transcripts(&view)?;
        self.remove_drafts()?;
        removed.extend(self.remove_checkouts()?);
        self.repo.tidy();

        let salvage_refs = self.repo.refs_under(SALVAGE)?;
        let salvage = salvage_refs
            .iter()
            .map(|(name, _)| format!("{SALVAGE}{name}"))
            .collect();
        let kept: Vec<PathBuf> = files::list(&self.places.bulky())?;
        Ok(Collected {
            removed,
            salvage,
            kept,
        })
    }

    /// Deletes the bulky ignored files that were taken out of arenas. There is no other copy of
    /// them.
    pub fn remove_kept_files(&self) -> Result<()> {
        files::remove(&self.places.bulky())
    }

    /// Removes the arenas of blocks that are not in flight, and gives their paths.
    fn remove_stale_arenas(&self, view: &View) -> Result<Vec<PathBuf>> {
        let mut removed = Vec::new();
        for block in self.arenas.stale(view)? {
            // The block may have been assigned since `view` was read.
            if self.reader.view()?.in_flight(&block).is_none()
                && !self.is_in_flight_elsewhere(&block)?
            {
                self.arenas.close(view, &block)?;
                removed.push(self.places.arena(&block));
            }
        }
        Ok(removed)
    }

    /// Whether any of this clone's journals has the block in flight. The project's trunk and the
    /// goals' branches keep their arenas and transcripts side by side.
    fn is_in_flight_elsewhere(&self, block: &BlockName) -> Result<bool> {
        let mut journals = vec![Journal::new(self.repo.clone(), None)];
        for branch in goal_branches(&self.repo)? {
            if self.repo.branch_tip(&branch)?.is_some() {
                journals.push(Journal::new(self.repo.clone(), Some(&branch)));
            }
        }
        for journal in journals {
            if journal.head()?.state.in_flight.contains_key(block) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Retires each block that is done and still has a branch.
    fn retire_finished_branches(&self, view: &View) -> Result<()> {
        let prefix = head_ref(view.branch_prefix().as_str());
        for (name, _) in self.repo.refs_under(&prefix)? {
            if let Ok(block) = name.parse()
                && view.state.verdicts.contains_key(&block)
            {
                self.arenas.retire_if_ours(view, &block)?;
            }
        }
        Ok(())
    }

    /// Removes all transcripts but those of the blocks in flight.
    fn remove_old_transcripts(&self, view: &View) -> Result<()> {
        for folder in files::list(&self.repo.local(TRANSCRIPTS))? {
            let block = files::name(&folder).parse();
            let is_in_flight = match block {
                Ok(block) => {
                    view.in_flight(&block).is_some() || self.is_in_flight_elsewhere(&block)?
                }
                Err(_) => false,
            };
            if !is_in_flight {
                files::remove(&folder)?;
            }
        }
        Ok(())
    }

    /// Removes the plans that were interrupted, and says whether there were any.
    pub fn remove_drafts(&self) -> Result<bool> {
        let folder: PathBuf = self.repo.local(DRAFT_PLANS);
        let had_some: bool = !files::list(&folder)?.is_empty();
        files::remove(&folder)?;
        Ok(had_some)
    }

    /// Removes the idle checkouts that a finished run would otherwise leave, each with its own
    /// copy of the dependencies. The next run finds a test checkout for each of the `workers`, and
    /// one spare arena.
    pub fn trim_checkouts(&self, workers: usize) -> Result<()> {
        self.pool.remove_idle(|kind, number| match kind {
            CheckoutKind::Gate => number <= workers,
            CheckoutKind::Spare => number == 1,
            CheckoutKind::Review | CheckoutKind::Reading => false,
        })?;
        Ok(())
    }

    /// Removes the engine's checkouts that nobody is using, and the folders that this leaves empty.
    /// Gives the paths of the checkouts.
    pub fn remove_checkouts(&self) -> Result<Vec<PathBuf>> {
        let removed = self.pool.remove_idle(|_, _| false)?;
        for folder in self.places.folders() {
            files::remove_if_empty(&folder).or_log("remove an empty folder");
        }
        Ok(removed)
    }
}
