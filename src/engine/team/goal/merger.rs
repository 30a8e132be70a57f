//! Brings other people's commits into a goal's branch: its base's, and a teammate's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;
use serde_json::json;

use super::blocks::NewBlock;
use super::{Upstream, origins, record};
use crate::engine::Notices;
use crate::engine::gate::{Gate, TestOptions};
use crate::engine::planning::BlockAdder;
use crate::engine::store::{Store, Trunk};
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Edit, Repo, TreeId};
use crate::project::{Register, Row};
use crate::rules::goal::feedback::Origin;
use crate::rules::goal::merge_registers;
use crate::rules::{Check, Standing, View};
use crate::state::{BranchEvent, Incoming, MergeJob, PipelineEvent};
use crate::text;

/// A merge in which the engine has settled what concerns its own files.
struct Merged {
    tree: TreeId,
    /// The files that are left for a worker.
    conflicts: Vec<PathBuf>,
}

/// Merges commits into the branch. A merge that is clean and green lands at once, and any other
/// becomes a block.
#[derive(Constructor)]
pub struct BranchMerger {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    store: Arc<Store>,
    gate: Arc<Gate>,
    upstream: Arc<Upstream>,
    adder: Arc<BlockAdder>,
    notices: Notices,
}

impl BranchMerger {
    /// Brings in `theirs`, the branch's tip on the remote. If this clone has nothing of its own to
    /// push, it follows the remote, even where someone has rewritten the branch.
    pub(super) fn take_in_teammates(&self, view: &View, theirs: CommitId) -> Result<()> {
        if view.state.shared_tip() == Some(view.project.commit) {
            return self.move_to(view, theirs, theirs);
        }
        self.take_in(view, theirs, &format!("the remote's {}", self.trunk.name))
    }

    /// Brings in `theirs`, which is the tip of `source`, unless the branch has it.
    pub(super) fn take_in(&self, view: &View, theirs: CommitId, source: &str) -> Result<()> {
        let tip = view.project.commit;
        if self.repo.contains(tip, theirs)? {
            return Ok(());
        }
        if self.repo.contains(theirs, tip)? {
            return self.move_to(view, theirs, theirs);
        }
        let origin = Origin::Merge { commit: theirs };
        let own = self.upstream.own_work(view, None)?;
        if let Some((row, _)) = origins(view, &own.rows)
            .iter()
            .find(|(_, it)| *it == origin)
        {
            let id = &row.id;
            self.notices.warn(format!(
                "{source} is not brought in, since {id} was set aside; git tron retry {id}"
            ));
            return Ok(());
        }

        self.notices.busy(None, format!("bringing in {source}"));
        let Merged { tree, conflicts } = self.merge(view, theirs)?;
        let mut failure = None;
        if conflicts.is_empty() {
            let message = format!("Merge {source} into {}\n", self.trunk.name);
            let merge = self.repo.write_commit(tree, &[tip, theirs], &message)?;
            failure = self.failure_of(view, merge)?;
            if failure.is_none() {
                return self.move_to(view, merge, theirs);
            }
            if self.is_red_base(view, theirs)? {
                let warning = format!("{source} fails its own tests, so it is not brought in yet");
                self.notices.warn(warning);
                return Ok(());
            }
        }

        let paths: Vec<String> = conflicts
            .iter()
            .map(|path| text::one_line(&path.to_string_lossy(), 300))
            .collect();
        let block = NewBlock {
            origin,
            title: format!("Merge {source} into {}", self.trunk.name),
            name: format!("merge-{}", tip.short()),
            facts: json!({"source": source, "conflicts": paths.join("\n"), "failure": failure}),
        };
        self.adder.add_for_feedback(view, &[block])?;
        self.keep_job_current(&self.store.view()?)
    }

    /// Whether `theirs` could not be merged with the branch by a forge, which knows nothing of the
    /// register's rows.
    pub(super) fn conflicts_with(&self, view: &View, theirs: CommitId) -> Result<bool> {
        let tip = view.project.commit;
        if self.repo.contains(tip, theirs)? {
            return Ok(false);
        }
        Ok(
            self.have_both_changed(view.project.layout.register, tip, theirs)?
                || !self.repo.merge(tip, theirs)?.conflicts.is_empty(),
        )
    }

    /// Gives a merge's block the commit that it starts from, if it has not begun and lacks a
    /// current one. Forgets the merge of a block that has been set aside.
    pub(super) fn keep_job_current(&self, view: &View) -> Result<()> {
        let tip = view.project.commit;
        let known = view.state.merge_job();
        let Some((row, theirs)) = self.unfinished_merge(view)? else {
            return match known {
                Some(_) => record(&self.store, BranchEvent::Settled),
                None => Ok(()),
            };
        };
        if let Some(job) = known.filter(|job| job.block == row.block) {
            let is_current = self.repo.commit(job.start)?.parents.first() == Some(&tip);
            if is_current || view.in_flight(&row.block).is_some() {
                return Ok(());
            }
        }

        let tree = self.merge(view, theirs)?.tree;
        let message = "Merge, with any conflicts marked\n";
        let start = self.repo.write_commit(tree, &[tip, theirs], message)?;
        let incoming = Incoming {
            commit: theirs,
            before: tip,
            job: Some(MergeJob {
                block: row.block.clone(),
                start,
            }),
        };
        self.store.transact(|tx| {
            tx.keep.push(start);
            tx.record(PipelineEvent::Branch(BranchEvent::Incoming(
                incoming.clone(),
            )));
            Ok(())
        })
    }

    /// The block that is still to make a merge, with the commit that it is to bring in.
    fn unfinished_merge<'v>(&self, view: &'v View) -> Result<Option<(&'v Row, CommitId)>> {
        let standings = view.standings();
        let own = self.upstream.own_work(view, None)?;
        for (row, origin) in origins(view, &own.rows) {
            if let Origin::Merge { commit } = origin
                && matches!(standings.standing(row), Standing::Todo | Standing::Doing)
                && self.repo.has(commit)
                && !self.repo.contains(view.project.commit, commit)?
            {
                return Ok(Some((row, commit)));
            }
        }
        Ok(None)
    }

    /// Moves the branch to `to`, which has the commits up to `theirs`.
    fn move_to(&self, view: &View, to: CommitId, theirs: CommitId) -> Result<()> {
        let before = view.project.commit;
        self.store.transact(|tx| {
            tx.view()?.check_trunk_unmoved()?;
            if tx.tip != before {
                let message = format!("{} moved during a merge into it", self.trunk.name);
                return Err(Error::operator(message).help("run this again"));
            }
            let incoming = BranchEvent::Incoming(Incoming {
                commit: theirs,
                before,
                job: None,
            });
            tx.keep.push(before);
            tx.move_trunk(to, vec![PipelineEvent::Branch(incoming).into()]);
            Ok(())
        })
    }

    /// Merges `theirs` with the branch. The registers are merged row by row. Where both sides have
    /// added a file of the scaffold, as two first goals do, theirs is kept.
    fn merge(&self, view: &View, theirs: CommitId) -> Result<Merged> {
        let repo = &self.repo;
        let layout = view.project.layout;
        let ours = view.project.commit;
        let base = repo.fork_point(ours, theirs)?;
        let merge = repo.merge(ours, theirs)?;

        let mut edits: Vec<(PathBuf, Edit)> = Vec::new();
        if self.have_both_changed(layout.register, ours, theirs)?
            && let Some(register) = self.merged_register(view, base, theirs)?
        {
            let blob = repo.write_blob(register.as_bytes())?;
            edits.push((layout.register.into(), Edit::Write(blob)));
        }
        let mut conflicts = Vec::new();
        for path in merge.conflicts {
            let is_set_up = path.parent() == Some(Path::new(layout.home));
            if edits.iter().any(|(settled, _)| *settled == path) {
                continue;
            } else if !layout.is_scaffold(&path) && !layout.is_log(&path) {
                conflicts.push(path);
            } else if is_set_up && !repo.has_path(base, &path)? {
                edits.push((path, Edit::AsIn(theirs)));
            } else {
                let branch = &self.trunk.name;
                let message = format!(
                    "{branch} conflicts with {} in {}, which no worker may change",
                    theirs.short(),
                    path.display()
                );
                let help = format!("merge that commit into {branch} by hand, and run this again");
                return Err(Error::operator(message).help(help));
            }
        }
        let tree = repo.edited_tree(repo.write_scratch(merge.tree, &[ours])?, &edits)?;
        Ok(Merged { tree, conflicts })
    }

    /// The text of the register with both sides' rows. None if `theirs` has no register.
    fn merged_register(
        &self,
        view: &View,
        base: CommitId,
        theirs: CommitId,
    ) -> Result<Option<String>> {
        let scaffold = &self.trunk.scaffold;
        let Some(their_register) = scaffold.register_in(theirs)? else {
            return Ok(None);
        };
        let old: Option<Arc<Register>> = scaffold.register_in(base)?;
        let merged = merge_registers(
            view.project.layout.register,
            old.as_deref(),
            &view.project.register,
            &their_register,
            view.branch_prefix(),
        );
        merged.map(Some)
    }

    /// Whether both commits have changed the file at `path` since they forked, and differently.
    fn have_both_changed(&self, path: &str, ours: CommitId, theirs: CommitId) -> Result<bool> {
        let before = self
            .repo
            .file_in(self.repo.fork_point(ours, theirs)?, path)?;
        let here = self.repo.file_in(ours, path)?;
        let there = self.repo.file_in(theirs, path)?;
        Ok(here != before && there != before && here != there)
    }

    /// Says how `commit` fails the landing tests. None if it passes them.
    fn failure_of(&self, view: &View, commit: CommitId) -> Result<Option<String>> {
        let project = self.trunk.project(commit)?;
        let mut checks: Vec<Check> = Check::project(&project.workflow.gate);
        for check in Check::landing(view, []) {
            if checks.iter().all(|known| known.command != check.command) {
                checks.push(check);
            }
        }
        let options = TestOptions {
            baseline: Some(view.project.commit),
            ..TestOptions::new(&project)
        };
        self.test(commit, &checks, options)
    }

    /// Whether `theirs` is the base's commit, and fails the project's tests by itself. A goal's
    /// pull request is not the place to mend that.
    fn is_red_base(&self, view: &View, theirs: CommitId) -> Result<bool> {
        if self.upstream.remote_tip()? == Some(theirs) {
            return Ok(false);
        }
        let checks = Check::project(&view.project.workflow.gate);
        let options = TestOptions {
            baseline: None,
            ..TestOptions::new(&view.project)
        };
        let fork = self.repo.fork_point(view.project.commit, theirs)?;
        // A test command that only the branch's own blocks made work says nothing of the base.
        Ok(self.test(theirs, &checks, options)?.is_some()
            && self.test(fork, &checks, options)?.is_none())
    }

    /// Says how `commit` fails `checks`, or the `setup` that they need. None if it passes.
    fn test(
        &self,
        commit: CommitId,
        checks: &[Check],
        options: TestOptions<'_>,
    ) -> Result<Option<String>> {
        match self.gate.test(commit, checks, options) {
            Err(error) if error.kind == Kind::Setup => Ok(Some(error.message)),
            tested => Ok(tested?.failure_text()),
        }
    }
}
