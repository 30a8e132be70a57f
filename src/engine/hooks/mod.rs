//! What the git hooks do. They only bring forward what the next command would do, so nothing depends on their firing.

mod install;

pub use self::install::{Installation, Placement};
use super::gate::{Check, Trial};
use super::{Caller, Engine};
use crate::error::{Error, Result};
use crate::git::{CommitId, head_ref};
use crate::project::paths::REGISTER;
use crate::project::{BlockName, Row};
use crate::rules::Board;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    PrePush,
    PostMerge,
    PostCommit,
    PostRewrite,
}

/// Whether the git that fired this hook is the engine's own, which holds the journal's lock.
pub fn is_own_git() -> bool {
    std::env::var_os(crate::git::ENGINE_MARK).is_some()
}

impl Engine {
    /// Takes in a move of the trunk that a person has just made. Gives the rows that it made ready.
    pub fn after_move(&self, hook: Hook) -> Result<Vec<Row>> {
        let repo = &self.repo;
        if repo.branch_of(&repo.here).as_ref() != Some(&self.trunk) {
            return Ok(Vec::new());
        } else if self.caller != Caller::Person {
            self.suspect_trunk();
            return Ok(Vec::new());
        }
        let before = self.journal.head(repo)?.state;
        let at_stake = || -> Result<bool> {
            let under_way = !before.in_flight.is_empty() || !before.owed.is_empty();
            Ok(self.remote.is_none()
                && (under_way || !repo.refs_under(&head_ref(BlockName::BRANCH_PREFIX))?.is_empty()))
        };
        let (tip, Some(recorded)) = (self.tip()?, before.trunk) else { return Ok(Vec::new()) };
        if !(hook == Hook::PostMerge || (recorded != tip && at_stake()?)) {
            return Ok(Vec::new());
        }
        let (unsettled, has_register) = self.transact(|tx| {
            if tx.moved().is_some() {
                let previous = repo.previous_tip(&self.trunk)?.or(repo.commit(tx.tip)?.parents.first().copied());
                if previous == tx.state.trunk {
                    tx.see_trunk("moved by the operator")?;
                }
            }
            let unsettled = tx.state.in_flight.values().any(|progress| progress.outside.is_some());
            Ok((unsettled || tx.state.verdicts != before.verdicts, repo.file_in(tx.tip, REGISTER)?.is_some()))
        })?;
        if !has_register {
            return Ok(Vec::new());
        }
        if unsettled {
            self.reconcile()?;
        }
        let view = self.view()?;
        self.check_steady(&view)?;
        view.check_unhalted()?;
        if view.state.verdicts == before.verdicts {
            return Ok(Vec::new());
        }
        let (board, then) = (view.board(), Board::new(&view.project.register, &before));
        Ok(view.ready(&board).filter(|row| then.waiting_on(row).next().is_some()).cloned().collect())
    }

    /// Judges what a push would send. `updates` is git's list: a local ref and commit, then a remote ref and commit.
    pub fn before_push(&self, updates: &str) -> Result<()> {
        for line in updates.lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let [.., local, commit, remote, _] = fields[..] else { continue };
            let commit = commit.parse::<CommitId>().ok().filter(|commit| !commit.is_null());
            let Some((commit, branch)) = commit.zip(remote.strip_prefix("refs/heads/")) else { continue };
            if branch == self.trunk {
                self.check_pushed_trunk(commit)?;
            }
            if let Some(block) =
                BlockName::of_branch(branch).or_else(|| BlockName::of_branch(local.strip_prefix("refs/heads/")?))
            {
                self.check_pushed_block(&block, commit)?;
            }
        }
        Ok(())
    }

    fn check_pushed_trunk(&self, commit: CommitId) -> Result<()> {
        if self.repo.file_in(commit, REGISTER)?.is_none() {
            return Ok(());
        }
        if self.remote.is_none() && self.view().is_ok() {
            self.reconcile()?;
        }
        if let Ok(view) = self.view() {
            view.check_unhalted()?;
            if view.moved == Some(commit) {
                self.check_steady(&view)?;
            }
        }
        // A shallow clone cannot audit, but its journal has vouched for what it could see.
        let unproven: Vec<String> = if self.repo.is_shallow() {
            self.unproven_in(commit)?
                .iter()
                .map(|block| format!("{block} is marked done, and lacks a verdict"))
                .collect()
        } else {
            let failed = self.audit(Some(commit), false)?.into_iter().filter(|audited| !audited.ok);
            failed
                .map(|audited| format!("{} is marked done, and lacks {}", audited.block, audited.missing.join(", ")))
                .collect()
        };
        if unproven.is_empty() {
            return Ok(());
        }
        Err(Error::refused(format!("{} fails its audit: {}", self.trunk, crate::text::some_of(&unproven)))
            .help("git tron retry ID builds such a block; git tron adopt ID --reason \"…\" takes your word for it"))
    }

    fn unproven_in(&self, commit: CommitId) -> Result<Vec<BlockName>> {
        let (state, project) = (self.view()?.state, self.scaffold.project(&self.repo, commit)?);
        let rows = project.iter().flat_map(|project| project.register.rows());
        let unproven =
            rows.filter(|row| row.status == crate::project::Status::Done && !state.verdicts.contains_key(&row.block));
        Ok(unproven.map(|row| row.block.clone()).collect())
    }

    fn check_pushed_block(&self, block: &BlockName, commit: CommitId) -> Result<()> {
        let Some(view) = self.view().ok().filter(|view| view.project.register.row(block).is_some()) else {
            return Ok(());
        };
        let Ok((_, spec)) = view.project.spec(block) else { return Ok(()) };
        match self.test(commit, &Check::build(&spec), Trial::of(&view, block))?.failure {
            Some(failure) => Err(Error::refused(format!("at {} of {block}, {failure}", commit.short()))
                .help("mend it and commit; git push --no-verify pushes it as it is")),
            None => Ok(()),
        }
    }
}
