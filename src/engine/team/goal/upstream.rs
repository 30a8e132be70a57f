//! The remote's side of a goal's branch: fetching it with its base, and pushing it.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::report::Span;
use crate::engine::store::Trunk;
use crate::engine::team::PrePush;
use crate::engine::team::pre_push::{CodePush, HookAnswer};
use crate::error::{Error, OrLog, Result};
use crate::git::{CommitId, Effort, Lock, Pushed, Repo, head_ref};
use crate::project::Project;
use crate::rules::View;
use crate::rules::goal::OwnWork;
use crate::text;

/// The prefix of the refs that hold the remote's branches, as last fetched for a goal.
pub(super) const FETCHED_HEADS: &str = "refs/tron/fetched/heads/";
/// The prefix of the leases on goals' branches: on the remote, and as last fetched.
pub(super) const LEASES: &str = "refs/tron/leases/";
pub(super) const FETCHED_LEASES: &str = "refs/tron/fetched/leases/";

/// Knows where a goal's branch and its base are, here and on the remote.
#[derive(Constructor)]
pub struct Upstream {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    pre_push: Arc<PrePush>,
}

impl Upstream {
    /// The remote: `tron.remote`, or else `origin`. None if there is neither.
    pub fn remote(&self) -> Option<String> {
        let origin = || {
            let url = self.repo.config("remote.origin.url");
            url.map(|_| "origin".to_owned())
        };
        self.repo.config("tron.remote").or_else(origin)
    }

    /// Whether this clone is one of a team's, in which all work goes to the remote.
    pub(super) fn is_team(&self) -> bool {
        self.repo.config("tron.remote").is_some()
    }

    /// Takes the lock that is held while this clone fetches or pushes for a goal.
    pub(super) fn lock(&self) -> Result<Lock> {
        self.repo.lock("goal-remote")
    }

    /// Fetches the branch, its base, and the leases. Without a remote this does nothing.
    pub(super) fn fetch(&self) -> Result<()> {
        self.fetch_heads(&[&self.trunk.name, self.trunk.base_name()])
    }

    /// Fetches every branch, so that a plan can keep clear of their ids.
    pub(super) fn fetch_all(&self) -> Result<()> {
        if self.repo.is_shallow() {
            self.fetch()
        } else {
            self.fetch_heads(&[""])
        }
    }

    /// Fetches the branches that begin with any of `stems`. With a pattern, a branch that the
    /// remote lacks is no error, and is pruned here.
    fn fetch_heads(&self, stems: &[&str]) -> Result<()> {
        let Some(remote) = self.remote() else {
            return Ok(());
        };
        let mut refspecs = vec![format!("+{LEASES}*:{FETCHED_LEASES}*")];
        for stem in stems {
            refspecs.push(format!("+{}*:{FETCHED_HEADS}{stem}*", head_ref(stem)));
        }
        self.repo
            .fetch(&remote, &refspecs, Effort::Full, &self.lock()?)
    }

    /// The branch's tip on the remote, as last fetched or pushed. None if it is not there.
    pub(super) fn remote_tip(&self) -> Result<Option<CommitId>> {
        self.fetched(&self.trunk.name)
    }

    pub(super) fn fetched(&self, branch: &str) -> Result<Option<CommitId>> {
        self.repo.resolve(&format!("{FETCHED_HEADS}{branch}"))
    }

    /// The base's tip. A branch that `is_shared` follows the remote's base, so that it takes along
    /// no commit that the operator has not pushed. Any other follows whichever is ahead.
    pub(super) fn base_tip(&self, is_shared: bool) -> Result<Option<CommitId>> {
        let base = self.trunk.base_name();
        let local = self.repo.branch_tip(base)?;
        let Some(fetched) = self.fetched(base)? else {
            return Ok(local);
        };
        Ok(Some(match local {
            Some(local) if !is_shared && !self.repo.contains(fetched, local)? => local,
            _ => fetched,
        }))
    }

    /// What the branch in `view` has that its base has not. `named` is as in [`OwnWork::new`].
    pub fn own_work<'v>(&self, view: &'v View, named: Option<&str>) -> Result<OwnWork<'v>> {
        let is_shared = self.is_team() || view.state.shared_tip().is_some();
        let base = self.project_at(self.base_tip(is_shared)?);
        OwnWork::new(view, base.as_ref(), named)
    }

    /// What the branch in `view` has that the base in this clone has not, which is what `status`
    /// has to add to the base's own blocks.
    pub fn work_not_pulled<'v>(&self, view: &'v View) -> Result<OwnWork<'v>> {
        let base = self.trunk.base_name();
        let tip = self.repo.branch_tip(base)?.or(self.fetched(base)?);
        OwnWork::new(view, self.project_at(tip).as_ref(), None)
    }

    /// All that merging the branch would change: from where it last met its base, to its tip.
    pub fn whole_change(&self) -> Result<Span> {
        let Some(to) = self.trunk.try_tip()? else {
            let name = text::one_line(&self.trunk.name, 200);
            return Err(Error::invalid(format!("there is no branch `{name}`"))
                .help("git tron status lists the goals' branches"));
        };
        let base = self.trunk.base_name();
        let mut from: Option<CommitId> = None;
        for tip in [self.repo.branch_tip(base)?, self.fetched(base)?] {
            let Some(tip) = tip else { continue };
            let fork = self.repo.fork_point(tip, to)?;
            if !self.repo.any_contains(from, fork)? {
                from = Some(fork);
            }
        }
        let from = from.ok_or_else(|| Error::invalid(format!("there is no branch `{base}`")))?;
        Ok(Span { from, to })
    }

    /// The project at `commit`. None if it has no scaffold, or a broken one.
    fn project_at(&self, commit: Option<CommitId>) -> Option<Project> {
        let project = self.trunk.scaffold.project(commit?);
        project.or_log("read the base's scaffold").flatten()
    }

    /// Pushes the branch as `project` has it, if the project's pre-push hook allows. The push is
    /// never forced.
    pub(super) fn push(&self, remote: &str, project: &Project) -> Result<()> {
        let branch = &self.trunk.name;
        let old = self.remote_tip()?.or(self.base_tip(true)?);
        let push = CodePush {
            from: old.unwrap_or(project.commit),
            name: head_ref(branch),
            commit: project.commit,
        };
        self.consult_hook(remote, &push, project)?;

        let lock = self.lock()?;
        let refspec = format!("{}:{}", push.commit, push.name);
        match self.repo.push(remote, &[refspec], &[], &lock)? {
            Pushed::Yes => {}
            Pushed::Raced(said) => {
                let message = format!("someone else has just pushed to {branch}: {said}");
                return Err(Error::unreachable(message));
            }
            Pushed::Refused { said, .. } => {
                let message = format!("the remote refuses the push of {branch}: {said}");
                return Err(Error::operator(message).help("mend that, and run this again"));
            }
        }
        let fetched = format!("{FETCHED_HEADS}{branch}");
        self.repo
            .swap_own(&fetched, self.remote_tip()?, Some(push.commit), &lock)?;
        Ok(())
    }

    /// Fails if the project's own pre-push hook refuses `push`.
    fn consult_hook(&self, remote: &str, push: &CodePush, project: &Project) -> Result<()> {
        if let Some(old) = self.remote_tip()?
            && !self.pre_push.carries_code(old, push.commit)?
        {
            return Ok(());
        }
        if self.pre_push.answer(push)?.is_none() {
            self.pre_push.run(remote, push, &project.workflow.gate)?;
        }
        let Some(HookAnswer::Refused(said)) = self.pre_push.answer(push)? else {
            return Ok(());
        };
        let branch = &self.trunk.name;
        let message = format!("the project's own pre-push hook refuses {branch}: {said}");
        Err(Error::operator(message)
            .help("it ran on a clean checkout of the branch; mend what it objects to"))
    }
}
