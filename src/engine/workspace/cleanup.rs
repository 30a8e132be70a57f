//! `gc`: removes what no block needs any more.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use serde::Serialize;

use super::salvage::SALVAGE;
use super::{Arenas, Places, Pool};
use crate::engine::gate::GreenCache;
use crate::engine::store::Reader;
use crate::error::{OrLog, Result};
use crate::files;
use crate::git::{Repo, head_ref};

/// The folder of agents' transcripts, among this clone's own files.
pub const TRANSCRIPTS: &str = "transcripts";
/// The folder of interrupted plans, among this clone's own files.
pub const DRAFT_PLANS: &str = "plans";

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub removed: Vec<PathBuf>,
    /// The salvage refs that there are. Those are never removed.
    pub salvage: Vec<String>,
}

/// Frees the disk of stale arenas, idle checkouts, bulky ignored files, cached results, old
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
    pub fn run(&self) -> Result<Collected> {
        let (view, mut removed) = (self.reader.view()?, Vec::new());
        for block in self.arenas.stale(&view)? {
            // It may have been assigned since we looked.
            if self.reader.view()?.in_flight(&block).is_none() {
                self.arenas.close(&view, &block)?;
                removed.push(self.places.arena(&block));
            }
        }
        for (name, _) in self
            .repo
            .refs_under(&head_ref(view.branch_prefix().as_str()))?
        {
            if let Some(block) = name
                .parse()
                .ok()
                .filter(|block| view.state.verdicts.contains_key(block))
            {
                self.arenas.retire_if_ours(&view, &block)?;
            }
        }
        self.cache.clear()?;
        for folder in files::list(&self.repo.local(TRANSCRIPTS))? {
            if !files::name(&folder)
                .parse()
                .is_ok_and(|block| view.in_flight(&block).is_some())
            {
                files::remove(&folder)?;
            }
        }
        files::remove(&self.places.bulky())?;
        self.remove_drafts()?;
        removed.extend(self.remove_checkouts()?);
        self.repo.tidy();
        let salvage = self
            .repo
            .refs_under(SALVAGE)?
            .into_iter()
            .map(|(name, _)| format!("{SALVAGE}{name}"))
            .collect();
        Ok(Collected { removed, salvage })
    }

    /// Removes the plans that were interrupted, and says whether there were any.
    pub fn remove_drafts(&self) -> Result<bool> {
        let folder: PathBuf = self.repo.local(DRAFT_PLANS);
        let had_some: bool = !files::list(&folder)?.is_empty();
        files::remove(&folder).map(|()| had_some)
    }

    /// Removes the engine's checkouts that nobody is using, and the folders that this leaves empty.
    pub fn remove_checkouts(&self) -> Result<Vec<PathBuf>> {
        let removed = self.pool.remove_idle()?;
        for folder in self.places.folders() {
            files::remove_if_empty(&folder).or_log("remove an empty folder");
        }
        Ok(removed)
    }
}
