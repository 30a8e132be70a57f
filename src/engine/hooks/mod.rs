//! The git hooks: putting them in place, and what they do.

mod install;

use std::sync::Arc;

pub use self::install::{Installation, Placement};
use crate::engine::gate::{Gate, TestOptions};
use crate::engine::reconcile::{Reconciler, TrunkWatcher};
use crate::engine::report::{Auditor, Rerun};
use crate::engine::store::{Store, Trunk};
use crate::error::{Error, OrLog, Result};
use crate::git::{CommitId, Repo, head_ref};
use crate::project::{BlockName, Row, Scaffold, Status};
use crate::rules::{Caller, Check, Standings, View};
use crate::state::{Journal, Snapshot};
use crate::text;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::Display, strum::VariantArray,
)]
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

/// Answers git's hooks. They only bring forward what the next command would do, so nothing depends
/// on their firing.
pub struct Hooks {
    pub(in crate::engine) caller: Caller,
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) scaffold: Arc<Scaffold>,
    pub(in crate::engine) trunk: Arc<Trunk>,
    pub(in crate::engine) journal: Arc<Journal>,
    pub(in crate::engine) store: Arc<Store>,
    pub(in crate::engine) watcher: Arc<TrunkWatcher>,
    pub(in crate::engine) reconciler: Arc<Reconciler>,
    pub(in crate::engine) gate: Arc<Gate>,
    pub(in crate::engine) auditor: Arc<Auditor>,
}

impl Hooks {
    /// Takes in a move of the trunk that a person has just made. Gives the rows that it made ready.
    pub fn after_move(&self, hook: Hook) -> Result<Vec<Row>> {
        if !self.trunk.is_checked_out_here() {
            return Ok(Vec::new());
        } else if self.caller != Caller::Person {
            return self.watcher.mark_as_suspect().map(|()| Vec::new());
        }
        let (before, tip) = (self.journal.head()?.state, self.trunk.tip()?);
        let Some(recorded) = before.trunk else {
            return Ok(Vec::new());
        };
        if hook != Hook::PostMerge && (recorded == tip || !self.is_anything_at_stake(&before)?) {
            return Ok(Vec::new());
        }
        let after = self.vouch_for_move()?;
        if !self.trunk.has_register()? {
            return Ok(Vec::new());
        }
        if after.verdicts != before.verdicts
            || after
                .in_flight
                .values()
                .any(|block| block.stage.outside_merge().is_some())
        {
            self.reconciler.reconcile()?;
        }
        let view = self.store.view()?;
        view.check_steady()?;
        view.check_unhalted()?;
        if view.state.verdicts == before.verdicts {
            return Ok(Vec::new());
        }
        let (standings, then) = (
            view.standings(),
            Standings::new(&view.project.register, &before),
        );
        Ok(view
            .ready(&standings)
            .filter(|row| then.waiting_on(row).next().is_some())
            .cloned()
            .collect())
    }

    /// Judges what a push would send. `updates` is git's list: a local ref and commit, then a
    /// remote ref and commit.
    pub fn before_push(&self, updates: &str) -> Result<()> {
        for line in updates.lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let [.., local, commit, remote, _] = fields[..] else {
                continue;
            };
            let commit = Some(commit.parse::<CommitId>()?).filter(|commit| !commit.is_null());
            let Some((commit, branch)) = commit.zip(remote.strip_prefix("refs/heads/")) else {
                continue;
            };
            if branch == self.trunk.name {
                self.check_pushed_trunk(commit)?;
            }
            self.check_pushed_block([branch, local.trim_start_matches("refs/heads/")], commit)?;
        }
        Ok(())
    }

    /// With nothing under way, an ordinary commit can wait to be seen by the next command, and the
    /// hook is quick.
    fn is_anything_at_stake(&self, state: &Snapshot) -> Result<bool> {
        let has_branches = || {
            self.repo
                .refs_under(&head_ref(self.trunk.branch_prefix().as_str()))
                .map(|refs| !refs.is_empty())
        };
        Ok(self.trunk.remote.is_none()
            && (!state.in_flight.is_empty() || !state.owed.is_empty() || has_branches()?))
    }

    /// Accepts the trunk's last move, if it began where the journal has the trunk. Gives the state
    /// afterwards.
    fn vouch_for_move(&self) -> Result<Snapshot> {
        self.store.transact(|tx| {
            if tx.moved().is_some() {
                let parent = self.repo.commit(tx.tip)?.parents.first().copied();
                if self.repo.previous_tip(&self.trunk.name)?.or(parent) == tx.state.trunk {
                    self.watcher.accept(tx, "moved by the operator")?;
                }
            }
            Ok(tx.state.clone())
        })
    }

    /// A trunk that has no pipeline, or a broken one, is no reason to refuse a push.
    fn view_if_sound(&self) -> Option<View> {
        self.store.view().or_log("read the pipeline")
    }

    fn check_pushed_trunk(&self, commit: CommitId) -> Result<()> {
        if !self.scaffold.has_register(commit)? {
            return Ok(());
        }
        if self.trunk.remote.is_none() && self.view_if_sound().is_some() {
            self.reconciler.reconcile()?;
        }
        if let Some(view) = self.view_if_sound() {
            view.check_unhalted()?;
            if view.moved == Some(commit) {
                view.check_steady()?;
            }
        }
        let unproven = self.unproven_in(commit)?;
        if unproven.is_empty() {
            return Ok(());
        }
        Err(Error::refused(format!("{} fails its audit: {}", self.trunk.name, text::some_of(&unproven)))
            .help("git tron retry ID builds such a block; git tron adopt ID --reason \"…\" takes your word for it"))
    }

    /// What each `done` of `commit` lacks. A shallow clone cannot audit, but its journal has
    /// vouched for what it saw.
    fn unproven_in(&self, commit: CommitId) -> Result<Vec<String>> {
        let lacks = |block: &BlockName, missing: &str| {
            format!("{block} is marked done, and lacks {missing}")
        };
        if !self.repo.is_shallow() {
            let failed = self
                .auditor
                .audit(Some(commit), Rerun::No)?
                .into_iter()
                .filter(|audited| !audited.ok);
            return Ok(failed
                .map(|audited| lacks(&audited.block, &audited.missing.join(", ")))
                .collect());
        }
        let (state, register) = (self.store.view()?.state, self.scaffold.register_in(commit)?);
        let done = register
            .iter()
            .flat_map(|register| register.rows())
            .filter(|row| row.status == Status::Done);
        Ok(done
            .filter(|row| !state.verdicts.contains_key(&row.block))
            .map(|row| lacks(&row.block, "a verdict"))
            .collect())
    }

    /// `names` are the branch's, there and here.
    fn check_pushed_block(&self, names: [&str; 2], commit: CommitId) -> Result<()> {
        let Some(view) = self.view_if_sound() else {
            return Ok(());
        };
        let (project, Some(block)) = (
            &view.project,
            &names.iter().find_map(|name| view.block_on(name)),
        ) else {
            return Ok(());
        };
        let Some(spec) = project
            .register
            .row(block)
            .and_then(|_| project.sound_spec(block))
        else {
            return Ok(());
        };
        match self
            .gate
            .test(
                commit,
                &Check::build(&spec),
                TestOptions::for_block(project, block),
            )?
            .failure
        {
            Some(failure) => Err(Error::refused(format!(
                "at {} of {block}, {failure}",
                commit.short()
            ))
            .help("mend it and commit; git push --no-verify pushes it as it is")),
            None => Ok(()),
        }
    }
}
