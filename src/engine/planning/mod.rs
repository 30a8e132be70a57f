//! Plans: reading one from a planner's checkout, checking it, and putting it on the trunk.

mod adder;
mod drafts;
mod keeper;
mod reviser;
mod scaffold_files;
mod trials;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use derive_more::Constructor;

pub use self::adder::BlockAdder;
pub use self::drafts::Drafts;
pub use self::keeper::{PlanKeeper, PlanLocation};
pub use self::reviser::{Reviser, Revision};
pub(in crate::engine) use self::scaffold_files::FirstScaffold;
use self::scaffold_files::tree_with;
pub use self::trials::PlanTrials;
use crate::engine::gate::{Company, Gate, TestOptions};
use crate::engine::store::{Reader, Trunk};
use crate::engine::team::goal::OtherBranches;
use crate::engine::workspace::{Checkout, CheckoutKind, Mixture, Pool};
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Edit, Ignored, Repo, Worktree};
use crate::process::Outcome;
use crate::project::{self, BlockName, Goal, Project, Scaffold};
use crate::rules::plan::{self, Plan};
use crate::rules::{Check, View};
use crate::text;

/// How long a planned test is given to show that it starts. A test that is still running after this
/// has started.
const START_TIMEOUT: Duration = Duration::from_secs(20);

/// A plan that has passed the engine's checks.
pub struct Proposal {
    pub plan: Plan,
    /// The goal, with the plan's blocks.
    pub goal: Goal,
    /// The project that the planner was given.
    pub base: Project,
    /// The pipeline as it would be with the plan.
    pub view: View,
    /// What the plan's reviewer noted, and did not reject it for.
    pub notes: Vec<String>,
}

/// Reads what a planner has written, and finds what is wrong with it. It records nothing.
#[derive(Constructor)]
pub struct PlanReader {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    trunk: Arc<Trunk>,
    reader: Arc<Reader>,
    pool: Arc<Pool>,
    gate: Arc<Gate>,
    other_branches: Arc<OtherBranches>,
}

impl PlanReader {
    /// Returns the pipeline to plan from. That is the trunk's or, until the trunk has a scaffold,
    /// the trunk with the working tree's scaffold added.
    pub fn base(&self) -> Result<View> {
        let layout = self.scaffold.layout;
        let here = &self.repo.here;
        let tip = self.trunk.tip()?;
        if self.trunk.has_register()? {
            let changed = here.status(Ignored::Skip)?.changed;
            let is_edited = changed
                .iter()
                .any(|path| path == Path::new(layout.register));
            if is_edited && !self.trunk.is_a_goals() {
                return Err(Error::refused(format!(
                    "{} has changes that are not committed",
                    layout.register
                ))
                .help("commit or discard them first: a plan is made from the trunk"));
            }
            let view: View = self.reader.view()?;
            view.check_trunk_unmoved()?;
            return Ok(view);
        }

        let scaffold = FirstScaffold::find(&self.repo, layout, tip)?;
        self.view_at(scaffold.added_to(&self.repo, tip)?)
    }

    /// A checkout of the view's project, in which its tests can be run. What is done there is
    /// thrown away.
    pub fn checkout(&self, view: &View) -> Result<Checkout> {
        self.pool.lend(
            CheckoutKind::Review,
            view.project.commit,
            None,
            &view.project.workflow.gate,
        )
    }

    /// Reads and checks the plan in `checkout`, which was lent for `base`, and which sets `verify`
    /// if there is one. The inner error lists the plan's faults, for the planner to mend.
    pub fn read(
        &self,
        base: &Project,
        goal: &Goal,
        verify: Option<&str>,
        checkout: &Checkout,
    ) -> Result<Result<Proposal, Vec<String>>> {
        let proposal: Proposal = match self.extract_proposal(base, goal, verify, checkout) {
            Err(fault) if fault.kind == Kind::Invalid => return Ok(Err(vec![fault.in_full()])),
            other => other?,
        };
        let Proposal { plan, view, .. } = &proposal;
        let commit: CommitId = view.project.commit;
        let exists = |path: &str| {
            self.repo
                .file_in(commit, path)
                .is_ok_and(|blob| blob.is_some())
        };
        let mut faults: Vec<String> = plan::faults(view, plan, &exists);

        // Each test command is tried once, unless its block is still to make what it runs.
        let mut tried: Vec<String> = Vec::new();
        for planned in &plan.blocks {
            if plan::may_make_its_test(view, planned, &exists) {
                continue;
            }
            let Some(check) = Check::test(&planned.spec, &view.project.workflow.gate) else {
                continue;
            };
            if tried.contains(&check.command) {
                continue;
            }
            let is_to_make_its_folder: bool = match planned.spec.dir.as_deref() {
                Some(dir) => !self.repo.has_path(commit, Path::new(dir))?,
                None => false,
            };
            if is_to_make_its_folder || tried.len() >= 20 {
                continue;
            }
            faults.extend(self.fault_in_starting(&view.project, &planned.block, &check)?);
            tried.push(check.command);
        }
        Ok(if faults.is_empty() {
            Ok(proposal)
        } else {
            Err(faults)
        })
    }

    /// Tries the test of a planned `block`, and returns a fault if it does not even start.
    fn fault_in_starting(
        &self,
        project: &Project,
        block: &BlockName,
        check: &Check,
    ) -> Result<Option<String>> {
        let brief_check = Check {
            timeout: START_TIMEOUT,
            ..check.clone()
        };
        let options = TestOptions::new(project);
        let trial = self.gate.try_out(
            &Mixture::of(project.commit),
            &brief_check,
            options,
            Company::Any,
        )?;
        if trial.outcome != Outcome::CouldNotStart {
            return Ok(None);
        }
        let command = text::one_line(&check.command, 200);
        let said = text::one_line(&trial.output, 300);
        Ok(Some(format!(
            "the test of {block}, `{command}`, does not start: {said}\n\
             name a command that runs here, or put the script that the block is to write on its \
             `files:` line"
        )))
    }

    /// A commit, on top of `base`, of all that is in a planner's checkout.
    pub fn snapshot(&self, base: &Project, worktree: &Worktree) -> Result<CommitId> {
        self.repo
            .write_scratch(worktree.snapshot(&[])?, &[base.commit])
    }

    /// Makes a proposal of what the planner changed in `checkout`. Only the register, the specs and
    /// a new context file are taken; any other file is listed in the plan as not taken.
    fn extract_proposal(
        &self,
        base: &Project,
        goal: &Goal,
        verify: Option<&str>,
        checkout: &Checkout,
    ) -> Result<Proposal> {
        let repo = &self.repo;
        let layout = base.layout;
        let written: CommitId = self.snapshot(base, &checkout.worktree)?;
        let is_a_spec = |path: &Path| {
            path.parent() == Some(Path::new(layout.blocks))
                && path.extension().is_some_and(|end| end == "md")
        };

        let mut edits = Vec::new();
        let mut context = None;
        let mut not_taken = Vec::new();
        for change in repo.diff_commits(base.commit, written)? {
            match change.new {
                _ if change.path == Path::new(layout.register) || is_a_spec(&change.path) => {
                    edits.push((change.path, Edit::AsIn(written)))
                }
                Some(blob) if change.path == Path::new(layout.context) && change.old.is_none() => {
                    context = Some(project::decode(layout.context, repo.read(blob)?)?);
                }
                // A file that `setup` made, such as a Cargo.lock, is not the planner's doing.
                _ if change.old.is_none() && checkout.was_lent_with(&change.path) => {}
                _ => not_taken.push(text::one_line(&change.path.to_string_lossy(), 200)),
            }
        }

        let proposed: Project = self
            .scaffold
            .project(repo.write_edited(base.commit, &edits)?)?
            .ok_or_else(|| {
                Error::invalid(format!("{} is gone", layout.register))
                    .help("put it back, and add your rows")
            })?;
        for (path, _) in edits.iter().filter(|(path, _)| is_a_spec(path)) {
            let has_a_row: bool = path
                .file_stem()
                .is_some_and(|name| proposed.register.find(&name.to_string_lossy()).is_some());
            if !has_a_row && repo.has_path(written, path)? && !repo.has_path(base.commit, path)? {
                return Err(Error::invalid(format!(
                    "{} has no row in {}",
                    path.display(),
                    layout.register
                ))
                .help("add one, or remove the file"));
            }
        }

        let base_view = self.reader.draft()?.view_of(base.clone())?;
        let mut plan = Plan::take(&base_view, &proposed)?;
        let taken = self.other_branches.taken_names()?;
        taken.renumber(&mut plan, &base.register)?;
        plan.context = context;
        plan.verify = verify.map(String::from);
        plan.not_taken.extend(not_taken);
        let goal: Goal = plan.serving(goal);
        let planned: CommitId =
            repo.write_scratch(tree_with(repo, base, &plan, &goal)?, &[base.commit])?;
        Ok(Proposal {
            view: self.view_at(planned)?,
            base: base.clone(),
            plan,
            goal,
            notes: Vec::new(),
        })
    }

    /// Returns the pipeline as it would be if the trunk were at `commit`.
    fn view_at(&self, commit: CommitId) -> Result<View> {
        self.reader.draft()?.view_of(self.trunk.project(commit)?)
    }
}
