//! The git hooks: putting them in place, and what they do.

mod install;

use std::sync::Arc;

pub use self::install::{Hook, Installation, Placement};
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
        }
        if self.caller != Caller::Person {
            self.watcher.mark_as_suspect()?;
            return Ok(Vec::new());
        }

        let before = self.journal.head()?.state;
        let tip = self.trunk.tip()?;
        let Some(recorded) = before.trunk else {
            return Ok(Vec::new());
        };
        if hook != Hook::PostMerge && (recorded == tip || !self.has_work_under_way(&before)?) {
            return Ok(Vec::new());
        }

        let after = self.accept_operators_move()?;
        if !self.trunk.has_register()? {
            return Ok(Vec::new());
        }
        let has_outside_merge = after
            .in_flight
            .values()
            .any(|progress| progress.stage.outside_merge().is_some());
        if after.verdicts != before.verdicts || has_outside_merge {
            self.reconciler.reconcile()?;
        }
        let view = self.store.view()?;
        view.check_trunk_unmoved()?;
        view.check_unhalted()?;
        if view.state.verdicts == before.verdicts {
            return Ok(Vec::new());
        }

        let standings = view.standings();
        let old_standings = Standings::new(&view.project.register, &before);
        let newly_ready = view
            .ready(&standings)
            .filter(|row| old_standings.waiting_on(row).next().is_some());
        Ok(newly_ready.cloned().collect())
    }

    /// Refuses a push of a trunk that fails its audit, or of a block that fails its tests. Each
    /// line of `updates` is git's: a local ref and commit, then a remote ref and commit.
    pub fn before_push(&self, updates: &str) -> Result<()> {
        for line in updates.lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let [.., local, commit, remote, _] = fields[..] else {
                continue;
            };
            let commit = commit.parse::<CommitId>()?;
            let is_deletion = commit.is_null();
            if is_deletion {
                continue;
            }
            let Some(branch) = remote.strip_prefix("refs/heads/") else {
                continue;
            };
            if branch == self.trunk.name {
                self.check_pushed_trunk(commit)?;
            }
            self.check_pushed_block(branch, local.trim_start_matches("refs/heads/"), commit)?;
        }
        Ok(())
    }

    /// Whether a clone with no team has any work under way. With none, an ordinary commit can wait
    /// to be seen by the next command, and the hook is quick.
    fn has_work_under_way(&self, state: &Snapshot) -> Result<bool> {
        if self.trunk.remote.is_some() {
            return Ok(false);
        }
        if !state.in_flight.is_empty() || !state.owed.is_empty() {
            return Ok(true);
        }
        let prefix = head_ref(self.trunk.branch_prefix().as_str());
        Ok(!self.repo.refs_under(&prefix)?.is_empty())
    }

    /// Accepts the trunk's last move, if it began where the journal has the trunk. Gives the state
    /// afterwards.
    fn accept_operators_move(&self) -> Result<Snapshot> {
        self.store.transact(|tx| {
            if tx.moved().is_some() {
                let parent = self.repo.commit(tx.tip)?.parents.first().copied();
                let began_at = self.repo.previous_tip(&self.trunk.name)?.or(parent);
                if began_at == tx.state.trunk {
                    self.watcher.accept(tx, "moved by the operator")?;
                }
            }
            Ok(tx.state.clone())
        })
    }

    /// The pipeline's state. None if the trunk has no pipeline, or a broken one, which is no reason
    /// to refuse a push.
    fn view_if_sound(&self) -> Option<View> {
        self.store.view().or_log("read the pipeline")
    }

    /// Refuses to push the trunk at `commit` during a halt, after a move that the engine has not
    /// accepted, or with a `done` that lacks its proof.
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
                view.check_trunk_unmoved()?;
            }
        }
        let unproven = self.unproven_in(commit)?;
        if unproven.is_empty() {
            return Ok(());
        }
        let trunk = &self.trunk.name;
        let message = format!("{trunk} fails its audit: {}", text::some_of(&unproven));
        Err(Error::refused(message).help(
            "git tron retry ID builds such a block; \
             git tron adopt ID --reason \"…\" takes your word for it",
        ))
    }

    /// A sentence for each block that `commit` marks as done without proof, saying what it lacks. A
    /// shallow clone cannot audit, but its journal has vouched for what it saw.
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
        let state = self.store.view()?.state;
        let register = self.scaffold.register_in(commit)?;
        let done = register
            .iter()
            .flat_map(|register| register.rows())
            .filter(|row| row.status == Status::Done);
        Ok(done
            .filter(|row| !state.verdicts.contains_key(&row.block))
            .map(|row| lacks(&row.block, "a verdict"))
            .collect())
    }

    /// Refuses to push `commit` if either name is that of a block's branch, and the block's tests
    /// fail there.
    fn check_pushed_block(
        &self,
        remote_branch: &str,
        local_branch: &str,
        commit: CommitId,
    ) -> Result<()> {
        let Some(view) = self.view_if_sound() else {
            return Ok(());
        };
        let Some(block) = view
            .block_on(remote_branch)
            .or_else(|| view.block_on(local_branch))
        else {
            return Ok(());
        };
        let project = &view.project;
        if project.register.row(&block).is_none() {
            return Ok(());
        }
        let Some(spec) = project.sound_spec(&block) else {
            return Ok(());
        };

        let checks = Vec::from_iter(Check::test(&spec, &project.workflow.gate));
        let options = TestOptions::for_block(project, &block);
        let Some(failure) = self.gate.test(commit, &checks, options)?.failure else {
            return Ok(());
        };
        let message = format!("at {} of {block}, {failure}", commit.short());
        Err(Error::refused(message)
            .help("mend it and commit; git push --no-verify pushes it as it is"))
    }
}
