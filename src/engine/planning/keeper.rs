//! Puts an accepted plan on the trunk, or in the working tree.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Proposal, files_of, tree_with, uncommitted_scaffold};
use crate::engine::landing::{Described, Describer};
use crate::engine::store::{Bookkeeper, Store, Trunk};
use crate::error::{Error, Kind, Result};
use crate::files;
use crate::git::{CommitId, Repo};
use crate::project::{Project, Via, lint};
use crate::rules::plan::Overtaken;
use crate::state::PipelineEvent;
use crate::text;

/// Where a plan is.
#[derive(Debug)]
pub enum Kept {
    Committed {
        commit: CommitId,
    },
    /// `why` says what stopped a commit that was asked for.
    InWorkingTree {
        why: Option<String>,
    },
}

/// Commits plans, and records what is said about goals.
#[derive(Constructor)]
pub struct PlanKeeper {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    store: Arc<Store>,
    bookkeeper: Arc<Bookkeeper>,
    describer: Arc<Describer>,
}

impl PlanKeeper {
    /// Commits the plan to the trunk. Where the trunk will not take it, it is left in the working
    /// tree.
    pub fn commit(&self, proposal: &Proposal) -> Result<Result<Kept, Overtaken>> {
        let committed =
            self.message(proposal)
                .and_then(|message| match self.trunk.has_register()? {
                    true => self.add_to_trunk(proposal, &message),
                    false => self.commit_with_scaffold(proposal, &message).map(Ok),
                });
        match committed {
            Ok(commit) => Ok(commit.map(|commit| Kept::Committed { commit })),
            Err(obstacle) if matches!(obstacle.kind, Kind::Operator | Kind::Unreachable) => {
                self.leave(proposal).map(|_| {
                    Ok(Kept::InWorkingTree {
                        why: Some(obstacle.message),
                    })
                })
            }
            Err(error) => Err(error),
        }
    }

    /// Writes the plan into the working tree, and overwrites nothing that is not committed.
    pub fn leave(
        &self,
        Proposal {
            plan,
            goal,
            base,
            view,
            ..
        }: &Proposal,
    ) -> Result<Kept> {
        let (top, _lock) = (&self.repo.here.path, self.repo.lock("scaffold")?);
        let here = Project {
            register: Arc::new(lint::register(top, base.layout)?),
            ..base.clone()
        };
        let planned: Vec<(String, Option<String>)> = files_of(&here, plan, goal)?;
        for (path, _) in planned
            .iter()
            .filter(|(path, _)| path != base.layout.register)
        {
            let plain = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).replace('\r', "");
            let known = self
                .repo
                .file_in(base.commit, path)?
                .map(|blob| self.repo.read(blob))
                .transpose()?
                .map(plain);
            if files::read(&top.join(path))?
                .map(plain)
                .is_some_and(|text| Some(text) != known)
            {
                return Err(Error::refused(format!(
                    "the plan would overwrite {path}, which is not committed"
                ))
                .help(format!(
                    "nothing was changed; git show {} has the plan",
                    view.project.commit.short()
                )));
            }
        }
        for (path, text) in planned {
            let path = top.join(path);
            files::make_folder(path.parent().unwrap_or(top))?;
            text.map_or_else(
                || files::remove(&path),
                |text| files::replace(&path, text.as_bytes()),
            )?;
        }
        Ok(Kept::InWorkingTree { why: None })
    }

    /// Adds an event about a goal to the journal.
    pub fn record(&self, event: &PipelineEvent) -> Result<()> {
        self.store.transact(|tx| {
            tx.record(event.clone());
            Ok(())
        })
    }

    /// The first wording that the project's commit-msg hook takes.
    fn message(
        &self,
        Proposal {
            goal, base, plan, ..
        }: &Proposal,
    ) -> Result<String> {
        let sentence: String = format!("Plan: {}", goal.title());
        let usual: String = self
            .bookkeeper
            .convention(self.trunk.tip()?)?
            .subject("chore", &sentence);
        let lines = plan
            .blocks
            .iter()
            .map(|planned| text::one_line(&format!("{} {}", planned.id, planned.title), 68));
        let body: String = lines.map(|line| format!("\n- {line}")).collect();
        let mut refusal = String::new();
        for subject in [usual, "chore: plan the next blocks".to_owned()] {
            let draft: String = format!("{subject}\n{body}\n");
            match self
                .describer
                .show_to_hook(&draft, base.workflow.gate.timeout())?
            {
                Described::As(message) => return Ok(message),
                Described::Refused(said) => refusal = said,
            }
        }
        Err(Error::operator(format!(
            "the commit-msg hook refused its message: {refusal}"
        )))
    }

    /// One transaction checks that no block of the plan has begun and moves the trunk, so a run
    /// cannot come between.
    fn add_to_trunk(
        &self,
        proposal @ Proposal {
            plan, goal, base, ..
        }: &Proposal,
        message: &str,
    ) -> Result<Result<CommitId, Overtaken>> {
        if base.workflow.landing.via == Via::PullRequest {
            return Err(Error::operator(
                "this project's trunk takes only pull requests",
            ));
        }
        self.store.transact(|tx| {
            let now = tx.view()?;
            now.check_steady()?;
            if let Some(overtaken) = plan.overtaken(base, &now) {
                return Ok(Err(overtaken));
            }
            let tree = tree_with(&self.repo, &now.project, plan, goal)?;
            let commit: CommitId = self
                .repo
                .write_commit(tree, &[now.project.commit], message)?;
            tx.landing = Some((commit, vec![event_of(proposal).into()]));
            Ok(Ok(commit))
        })
    }

    /// The first plan of a project goes in one commit with the scaffold.
    fn commit_with_scaffold(&self, proposal: &Proposal, message: &str) -> Result<CommitId> {
        let (here, trunk) = (&self.repo.here, &self.trunk.name);
        if !self.trunk.is_checked_out_here() || self.trunk.remote.is_some() {
            return Err(Error::operator(format!(
                "the scaffold has to reach {trunk} first"
            )));
        }
        self.leave(proposal)?;
        here.commit_files(&uncommitted_scaffold(here, proposal.base.layout)?, message)?;
        self.record(&event_of(proposal))?;
        self.trunk.tip()
    }
}

fn event_of(Proposal { plan, goal, .. }: &Proposal) -> PipelineEvent {
    PipelineEvent::Planned {
        goal: goal.name.clone(),
        blocks: plan
            .blocks
            .iter()
            .map(|planned| planned.block.clone())
            .collect(),
    }
}
