//! Removes what no block needs any more.

use std::fs;
use std::path::PathBuf;

use serde::Serialize;

use super::gate::CACHE;
use super::salvage::SALVAGE;
use super::{Engine, Pool, View};
use crate::error::Result;
use crate::git::{Worktree, head_ref};
use crate::project::BlockName;

/// The folder of agents' transcripts, among this clone's own files.
pub const TRANSCRIPTS: &str = "transcripts";

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub removed: Vec<PathBuf>,
    /// The salvage refs that there are. Those are never removed.
    pub salvage: Vec<String>,
}

impl Engine {
    pub fn gc(&self) -> Result<Collected> {
        self.operator_only("collect garbage")?;
        self.reconcile()?;
        let (view, mut removed) = (self.view()?, Vec::new());
        for block in self.stale_arenas(&view)? {
            // It may have been assigned since we looked.
            if !self.view()?.state.in_flight.contains_key(&block) {
                self.close_arena(&view, &block)?;
                removed.push(self.arena_path(&block));
            }
        }
        for (name, _) in self.repo.refs_under(&head_ref(BlockName::BRANCH_PREFIX))? {
            if let Some(block) = name.parse().ok().filter(|block| view.state.verdicts.contains_key(block)) {
                self.retire(&view, &block)?;
            }
        }
        for checkout in
            self.repo.worktrees()?.into_iter().filter(|worktree| worktree.path.parent() == Some(&self.pools()))
        {
            let _no_reuse = self.repo.lock(&Pool::Spare.to_string())?;
            if let Some(_idle) = self.repo.try_lock(&checkout.path.file_name().unwrap_or_default().to_string_lossy())? {
                self.repo.remove_worktree(&checkout.path)?;
                removed.push(checkout.path);
            }
        }
        let _ = fs::remove_dir_all(self.repo.local(CACHE));
        for folder in fs::read_dir(self.repo.local(TRANSCRIPTS)).into_iter().flatten().flatten() {
            if folder
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok())
                .is_none_or(|block| !view.state.in_flight.contains_key(&block))
            {
                let _ = fs::remove_dir_all(folder.path());
            }
        }
        for empty in [self.pools(), self.arenas.join(".reviews"), self.arenas.clone()] {
            let _ = fs::remove_dir(empty);
        }
        self.repo.tidy();
        let salvage = self.repo.refs_under(SALVAGE)?.into_iter().map(|(name, _)| format!("{SALVAGE}{name}")).collect();
        Ok(Collected { removed, salvage })
    }

    /// The blocks that git has an arena or a review checkout for, and that are not in flight.
    pub(super) fn stale_arenas(&self, view: &View<'_>) -> Result<Vec<BlockName>> {
        let block_of = |worktree: Worktree| {
            let block = worktree.path.file_name()?.to_str()?.parse().ok()?;
            self.is_own(view, &worktree, &block).then_some(block)
        };
        let blocks = self.repo.worktrees()?.into_iter().filter_map(block_of);
        Ok(blocks.filter(|block| !view.state.in_flight.contains_key(block)).collect())
    }
}
