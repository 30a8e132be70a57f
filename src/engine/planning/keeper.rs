//! Puts an accepted plan on the trunk, or in the working tree.

use std::sync::Arc;

use derive_more::Constructor;

use super::Proposal;
use super::scaffold_files::{PlannedFile, files_of, tree_with, uncommitted_scaffold};
use crate::engine::landing::{Described, Describer};
use crate::engine::store::{Bookkeeper, Store, Trunk};
use crate::error::{Error, Kind, Result};
use crate::files;
use crate::git::{CommitId, Repo};
use crate::project::{Project, Via, lint};
use crate::rules::plan::Overtaken;
use crate::state::PipelineEvent;
use crate::text;

/// Where an accepted plan was put.
#[derive(Debug)]
pub enum PlanLocation {
    Committed {
        commit: CommitId,
    },
    /// The plan is in the working tree. If a commit was asked for, `why` says what stopped it.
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
    /// Commits the plan to the trunk. Where the trunk will not take it, the plan is left in the
    /// working tree. The inner error says that the pipeline has moved on in a way that the plan
    /// does not allow for.
    pub fn commit(&self, proposal: &Proposal) -> Result<Result<PlanLocation, Overtaken>> {
        match self.commit_to_trunk(proposal) {
            Ok(commit) => Ok(commit.map(|commit| PlanLocation::Committed { commit })),
            Err(obstacle) if matches!(obstacle.kind, Kind::Operator | Kind::Unreachable) => {
                self.leave(proposal)?;
                let why = Some(obstacle.message);
                Ok(Ok(PlanLocation::InWorkingTree { why }))
            }
            Err(error) => Err(error),
        }
    }

    /// Commits the plan, together with the scaffold if the trunk has none yet.
    fn commit_to_trunk(&self, proposal: &Proposal) -> Result<Result<CommitId, Overtaken>> {
        let message = self.message(proposal)?;
        if self.trunk.has_register()? {
            self.add_to_trunk(proposal, &message)
        } else {
            self.commit_with_scaffold(proposal, &message).map(Ok)
        }
    }

    /// Writes the plan into the working tree. Refuses if that would overwrite anything that is not
    /// committed.
    pub fn leave(&self, proposal: &Proposal) -> Result<PlanLocation> {
        let Proposal {
            plan, goal, base, ..
        } = proposal;
        let top = &self.repo.here.path;
        let _lock = self.repo.lock("scaffold")?;
        // The plan's rows are added to the working tree's register, so its edits are kept.
        let here = Project {
            register: Arc::new(lint::register(top, base.layout)?),
            ..base.clone()
        };
        let planned: Vec<PlannedFile> = files_of(&here, plan, goal)?;

        for PlannedFile { path, .. } in &planned {
            if path != base.layout.register && self.is_uncommitted(base.commit, path)? {
                let problem = format!("the plan would overwrite {path}, which is not committed");
                let commit = proposal.view.project.commit.short();
                let help = format!("nothing was changed; git show {commit} has the plan");
                return Err(Error::refused(problem).help(help));
            }
        }

        for file in planned {
            let path = top.join(file.path);
            files::make_folder(path.parent().unwrap_or(top))?;
            match file.text {
                Some(text) => files::replace(&path, text.as_bytes())?,
                None => files::remove(&path)?,
            }
        }
        Ok(PlanLocation::InWorkingTree { why: None })
    }

    /// Whether the working tree has a file at `path` that differs from the one in `commit`, other
    /// than in its line endings.
    fn is_uncommitted(&self, commit: CommitId, path: &str) -> Result<bool> {
        let plain = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).replace('\r', "");
        let committed = match self.repo.file_in(commit, path)? {
            Some(blob) => Some(plain(self.repo.read(blob)?)),
            None => None,
        };
        let on_disk = files::read(&self.repo.here.path.join(path))?.map(plain);
        Ok(on_disk.is_some() && on_disk != committed)
    }

    /// Adds an event about a goal to the journal.
    pub fn record(&self, event: &PipelineEvent) -> Result<()> {
        self.store.transact(|tx| {
            tx.record(event.clone());
            Ok(())
        })
    }

    /// Words the plan's commit, and returns the first wording that the project's commit-msg hook
    /// takes.
    fn message(&self, proposal: &Proposal) -> Result<String> {
        let Proposal {
            goal, base, plan, ..
        } = proposal;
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

    /// Commits the plan on top of the trunk. One transaction both checks that no block of the plan
    /// has begun and moves the trunk, so a run cannot come between.
    fn add_to_trunk(
        &self,
        proposal: &Proposal,
        message: &str,
    ) -> Result<Result<CommitId, Overtaken>> {
        let Proposal {
            plan, goal, base, ..
        } = proposal;
        if base.workflow.landing.via == Via::PullRequest {
            return Err(Error::operator(
                "this project's trunk takes only pull requests",
            ));
        }
        self.store.transact(|tx| {
            let now = tx.view()?;
            now.check_trunk_unmoved()?;
            if let Some(overtaken) = plan.overtaken(base, &now) {
                return Ok(Err(overtaken));
            }
            let tree = tree_with(&self.repo, &now.project, plan, goal)?;
            let commit: CommitId = self
                .repo
                .write_commit(tree, &[now.project.commit], message)?;
            tx.move_trunk(commit, vec![planned_event(proposal).into()]);
            Ok(Ok(commit))
        })
    }

    /// Commits a project's first plan, which goes in one commit with the scaffold.
    fn commit_with_scaffold(&self, proposal: &Proposal, message: &str) -> Result<CommitId> {
        let here = &self.repo.here;
        let trunk = &self.trunk.name;
        if !self.trunk.is_checked_out_here() || self.trunk.remote.is_some() {
            return Err(Error::operator(format!(
                "the scaffold has to reach {trunk} first"
            )));
        }
        self.leave(proposal)?;
        here.commit_files(&uncommitted_scaffold(here, proposal.base.layout)?, message)?;
        self.record(&planned_event(proposal))?;
        self.trunk.tip()
    }
}

fn planned_event(Proposal { plan, goal, .. }: &Proposal) -> PipelineEvent {
    PipelineEvent::Planned {
        goal: goal.name.clone(),
        blocks: plan
            .blocks
            .iter()
            .map(|planned| planned.block.clone())
            .collect(),
    }
}
