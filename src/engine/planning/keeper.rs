//! Puts an accepted plan on the trunk, or in the working tree.

use std::sync::Arc;

use derive_more::Constructor;

use super::scaffold_files::{FirstScaffold, PlannedFile, files_of, tree_with};
use super::{PlanTrials, Proposal};
use crate::engine::landing::{Described, Describer};
use crate::engine::store::{Bookkeeper, Store, Trunk};
use crate::engine::team::goal::OtherBranches;
use crate::error::{Error, Kind, Result};
use crate::files;
use crate::files::batch::{Batch, Wanted};
use crate::git::{CommitId, Repo, TreeId};
use crate::project::{Project, Via, lint};
use crate::rules::goal::markdown::in_a_commit;
use crate::rules::plan::Overtaken;
use crate::state::PipelineEvent;
use crate::text;

/// How often a plan is tested anew because the trunk has moved while it was tested.
const MOST_TRIALS: usize = 5;

/// The name of the record of a plan's files, while they are written into the working tree.
const BATCH: &str = "plan";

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
    trials: Arc<PlanTrials>,
    other_branches: Arc<OtherBranches>,
}

impl PlanKeeper {
    /// Commits the plan to the trunk. Where the trunk will not take it, or would turn red, the plan
    /// is left in the working tree. The inner error says that the pipeline has moved on in a way
    /// that the plan does not allow for.
    pub fn commit(&self, proposal: &Proposal) -> Result<Result<PlanLocation, Overtaken>> {
        match self.commit_to_trunk(proposal) {
            Ok(commit) => Ok(commit.map(|commit| PlanLocation::Committed { commit })),
            Err(error) if self.trunk.is_a_goals() => Err(error),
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
        self.write_into_working_tree(proposal)?;
        self.repo.batch(BATCH).keep()?;
        Ok(PlanLocation::InWorkingTree { why: None })
    }

    /// Takes out of the working tree a plan that was killed while it was written there, or while it
    /// was committed from there. Its draft is kept, so the same command writes it again.
    pub fn take_back_unfinished(&self) -> Result<()> {
        let _lock = self.repo.lock("scaffold")?;
        let batch: Batch = self.repo.batch(BATCH);
        if self.trunk.has_register()? {
            batch.settle()
        } else {
            batch.take_back()
        }
    }

    fn write_into_working_tree(&self, proposal: &Proposal) -> Result<()> {
        let Proposal {
            plan, goal, base, ..
        } = proposal;
        if self.trunk.is_a_goals() {
            let trunk = &self.trunk.name;
            let message = format!("a plan for {trunk} can only be committed there, or discarded");
            return Err(
                Error::operator(message).help("run this again, with --yes or on a terminal")
            );
        }
        let top = &self.repo.here.path;
        let _lock = self.repo.lock("scaffold")?;
        // The plan's rows are added to the working tree's register, and its `verify` to the working
        // tree's settings, so the edits to both are kept.
        let here = Project {
            register: Arc::new(lint::register(top, base.layout)?),
            ..base.clone()
        };
        let settings = files::read(&top.join(base.layout.workflow))?.unwrap_or_default();
        let planned: Vec<PlannedFile> = files_of(&here, settings, plan, goal)?;

        for PlannedFile { path, .. } in &planned {
            let keeps_edits = path == base.layout.register || path == base.layout.workflow;
            if !keeps_edits && self.is_uncommitted(base.commit, path)? {
                let problem = format!("the plan would overwrite {path}, which is not committed");
                let commit = proposal.view.project.commit.short();
                let help = format!("nothing was changed; git show {commit} has the plan");
                return Err(Error::refused(problem).help(help));
            }
        }

        let wanted = planned.iter().map(|file| Wanted {
            path: top.join(&file.path),
            text: file.text.as_deref(),
        });
        self.repo.batch(BATCH).write(&wanted.collect::<Vec<_>>())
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
        let body: String = in_a_commit(&body);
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

    /// Tests the plan on top of the trunk, and commits the very tree that was tested.
    fn add_to_trunk(
        &self,
        proposal: &Proposal,
        message: &str,
    ) -> Result<Result<CommitId, Overtaken>> {
        if proposal.base.workflow.landing.via == Via::PullRequest {
            return Err(Error::operator(
                "this project's trunk takes only pull requests",
            ));
        }
        for _ in 0..MOST_TRIALS {
            // A transaction catches up with the trunk, which in a team may have moved elsewhere.
            let now = self.store.transact(|tx| tx.view())?;
            now.check_trunk_unmoved()?;
            if let Some(overtaken) = proposal.plan.overtaken(&proposal.base, &now) {
                return Ok(Err(overtaken));
            }
            if self
                .other_branches
                .taken_names()?
                .clashes_with(&proposal.plan)
            {
                let why = "another goal has taken some of the plan's ids meanwhile; the engine \
                     gives them new ones, so only say that the plan is ready";
                return Ok(Err(Overtaken(why.to_owned())));
            }
            let tree = self.tested_tree(&now.project, proposal)?;
            if let Some(commit) = self.commit_if_current(tree, proposal, message)? {
                return Ok(Ok(commit));
            }
        }
        Err(Error::operator(
            "the trunk moved each time that the plan was tested",
        ))
    }

    /// Commits `tested` to the trunk. Returns None if the plan has been overtaken, or would now
    /// make another tree. One transaction both checks that and moves the trunk, so a run cannot
    /// come between.
    fn commit_if_current(
        &self,
        tested: TreeId,
        proposal: &Proposal,
        message: &str,
    ) -> Result<Option<CommitId>> {
        let Proposal {
            plan, goal, base, ..
        } = proposal;
        self.store.transact(|tx| {
            let now = tx.view()?;
            now.check_trunk_unmoved()?;
            let is_overtaken = plan.overtaken(base, &now).is_some()
                || self.other_branches.taken_names()?.clashes_with(plan);
            if is_overtaken || tree_with(&self.repo, &now.project, plan, goal)? != tested {
                return Ok(None);
            }
            // On a goal's branch, a new scaffold and the first plan become one commit.
            let parents: Vec<CommitId> = match now.state.lone_scaffold() {
                Some(scaffold) => self.repo.commit(scaffold)?.parents,
                None => vec![now.project.commit],
            };
            let commit: CommitId = self.repo.write_commit(tested, &parents, message)?;
            tx.move_trunk(commit, vec![planned_event(proposal).into()]);
            Ok(Some(commit))
        })
    }

    /// Returns the tree of `project` with the plan, unless that would turn the trunk red.
    fn tested_tree(&self, project: &Project, proposal: &Proposal) -> Result<TreeId> {
        let tree = tree_with(&self.repo, project, &proposal.plan, &proposal.goal)?;
        let commit = self.repo.write_scratch(tree, &[project.commit])?;
        self.trials
            .check_keeps_trunk_green(&self.trunk.project(commit)?)?;
        Ok(tree)
    }

    /// Commits a project's first plan, which goes in one commit with the scaffold.
    fn commit_with_scaffold(&self, proposal: &Proposal, message: &str) -> Result<CommitId> {
        let trunk = &self.trunk.name;
        if !self.trunk.is_checked_out_here() || self.trunk.remote.is_some() {
            return Err(Error::operator(format!(
                "the scaffold has to reach {trunk} first"
            )));
        }
        let layout = proposal.base.layout;
        let tip = self.trunk.tip()?;
        let with_scaffold =
            FirstScaffold::find(&self.repo, layout, tip)?.added_to(&self.repo, tip)?;
        self.tested_tree(&self.trunk.project(with_scaffold)?, proposal)?;

        // Once the plan is in the working tree, its files are part of the scaffold there.
        self.write_into_working_tree(proposal)?;
        let committed = FirstScaffold::find(&self.repo, layout, tip)
            .and_then(|scaffold| scaffold.commit(&self.repo, message));
        self.repo.batch(BATCH).keep()?;
        committed?;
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
