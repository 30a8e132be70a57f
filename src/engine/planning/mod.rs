//! Plans: reading one from a planner's checkout, checking it, and putting it on the trunk.

mod drafts;
mod keeper;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use derive_more::Constructor;

pub use self::drafts::Drafts;
pub use self::keeper::{Kept, PlanKeeper};
use crate::engine::gate::{Gate, TestOptions};
use crate::engine::store::{Reader, Trunk};
use crate::engine::workspace::{Checkout, CheckoutKind, Pool};
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Edit, Ignored, Repo, Worktree};
use crate::process::Outcome;
use crate::project::{self, Goal, Layout, Project, Scaffold};
use crate::rules::plan::{self, Plan};
use crate::rules::{Check, View};
use crate::{files, text};

/// A test that is still running after this has started.
const TRIAL: Duration = Duration::from_secs(20);

/// A plan that has passed the engine's checks.
pub struct Proposal {
    pub plan: Plan,
    /// The goal, with the plan's blocks.
    pub goal: Goal,
    /// The project that the planner was given.
    pub base: Project,
    /// The pipeline as it would be with the plan.
    pub view: View,
    /// What its reviewer noted, and did not reject it for.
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
}

impl PlanReader {
    /// The pipeline to plan from: the trunk's or, until that has a scaffold, the trunk with the
    /// working tree's.
    pub fn base(&self) -> Result<View> {
        let (layout, here, tip) = (self.scaffold.layout, &self.repo.here, self.trunk.tip()?);
        if self.trunk.has_register()? {
            if here
                .status(Ignored::Skip)?
                .changed
                .iter()
                .any(|path| path == Path::new(layout.register))
            {
                return Err(Error::refused(format!(
                    "{} has changes that are not committed",
                    layout.register
                ))
                .help("commit or discard them first: a plan is made from the trunk"));
            }
            let view: View = self.reader.view()?;
            return view.check_steady().map(|()| view);
        }
        let edits = uncommitted_scaffold(here, layout)?.into_iter().map(|path| {
            let bytes: Vec<u8> = files::read(&here.path.join(&path))?.unwrap_or_default();
            Ok((path, Edit::Write(self.repo.write_blob(&bytes)?)))
        });
        self.view_at(
            self.repo
                .write_edited(tip, &edits.collect::<Result<Vec<_>>>()?)?,
        )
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

    /// The plan in `checkout`, which was lent for `base`, or its faults.
    pub fn read(
        &self,
        base: &Project,
        goal: &Goal,
        checkout: &Checkout,
    ) -> Result<Result<Proposal, Vec<String>>> {
        let proposal: Proposal = match self.take(base, goal, &checkout.worktree) {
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
        let mut tried: Vec<String> = Vec::new();
        for planned in plan
            .blocks
            .iter()
            .filter(|planned| !plan::may_make_its_test(view, planned, &exists))
        {
            let Some(check) = Check::build(&planned.spec)
                .pop()
                .filter(|check| !tried.contains(&check.command))
            else {
                continue;
            };
            let is_to_make_its_folder: bool = planned.spec.dir.is_some()
                && !self.repo.has_path(
                    commit,
                    Path::new(planned.spec.dir.as_deref().unwrap_or_default()),
                )?;
            if is_to_make_its_folder || tried.len() >= 20 {
                continue;
            }
            let trial = self.gate.try_out(
                commit,
                &Check {
                    timeout: TRIAL,
                    ..check.clone()
                },
                TestOptions::new(&view.project),
            )?;
            if trial.outcome == Outcome::CouldNotStart {
                let (command, said) = (
                    text::one_line(&check.command, 200),
                    text::one_line(&trial.output, 300),
                );
                faults.push(format!(
                    "the test of {}, `{command}`, does not start: {said}\nname a command that runs here, or put the script that the block is to write on its `files:` line",
                    planned.block
                ));
            }
            tried.push(check.command);
        }
        Ok(if faults.is_empty() {
            Ok(proposal)
        } else {
            Err(faults)
        })
    }

    /// A commit, on top of `base`, of all that is in a planner's checkout.
    pub fn snapshot(&self, base: &Project, worktree: &Worktree) -> Result<CommitId> {
        self.repo
            .write_scratch(worktree.snapshot(&[])?, &[base.commit])
    }

    fn take(&self, base: &Project, goal: &Goal, worktree: &Worktree) -> Result<Proposal> {
        let (repo, layout) = (&self.repo, base.layout);
        let left: CommitId = self.snapshot(base, worktree)?;
        let is_a_spec = |path: &Path| {
            path.parent() == Some(Path::new(layout.blocks))
                && path.extension().is_some_and(|end| end == "md")
        };
        let (mut edits, mut context, mut not_taken) = (Vec::new(), None, Vec::new());
        for change in repo.diff_commits(base.commit, left)? {
            match change.new {
                _ if change.path == Path::new(layout.register) || is_a_spec(&change.path) => {
                    edits.push((change.path, Edit::AsIn(left)))
                }
                Some(blob) if change.path == Path::new(layout.context) && change.old.is_none() => {
                    context = Some(project::decode(layout.context, repo.read(blob)?)?);
                }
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
            if !has_a_row && repo.has_path(left, path)? && !repo.has_path(base.commit, path)? {
                return Err(Error::invalid(format!(
                    "{} has no row in {}",
                    path.display(),
                    layout.register
                ))
                .help("add one, or remove the file"));
            }
        }
        let mut plan = Plan {
            context,
            ..Plan::take(&self.reader.draft()?.view_of(base.clone())?, &proposed)?
        };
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

    fn view_at(&self, commit: CommitId) -> Result<View> {
        self.reader.draft()?.view_of(self.trunk.project(commit)?)
    }
}

/// The files that a plan writes into `project`, and with None those that it removes. The register
/// is last.
fn files_of(project: &Project, plan: &Plan, goal: &Goal) -> Result<Vec<(String, Option<String>)>> {
    let layout: &Layout = project.layout;
    let specs = plan
        .blocks
        .iter()
        .map(|planned| (layout.spec(&planned.block), Some(planned.spec.text.clone())));
    let mut files: Vec<(String, Option<String>)> = specs.collect();
    files.extend(plan.removed.iter().map(|block| (layout.spec(block), None)));
    if project.files.doc(layout.context)?.is_none() {
        files.extend(
            plan.context
                .clone()
                .map(|text| (layout.context.to_owned(), Some(text))),
        );
    }
    let goals: Vec<Goal> = plan.amended_goals(project, goal)?;
    files.extend(
        goals
            .iter()
            .chain([goal])
            .map(|goal| (layout.goal(&goal.name), Some(goal.source()))),
    );
    files.push((
        layout.register.to_owned(),
        Some(plan.applied_to(&project.register, layout.register)?),
    ));
    Ok(files)
}

fn tree_with(
    repo: &Repo,
    project: &Project,
    plan: &Plan,
    goal: &Goal,
) -> Result<crate::git::TreeId> {
    let edits = files_of(project, plan, goal)?
        .into_iter()
        .map(|(path, text)| {
            Ok((
                PathBuf::from(path),
                text.map_or(Ok(Edit::Remove), |text| {
                    repo.write_blob(text.as_bytes()).map(Edit::Write)
                })?,
            ))
        });
    repo.edited_tree(project.commit, &edits.collect::<Result<Vec<_>>>()?)
}

/// The files of a scaffold that has never been committed.
fn uncommitted_scaffold(here: &Worktree, layout: &Layout) -> Result<Vec<PathBuf>> {
    let places: Vec<PathBuf> = layout
        .scaffold()
        .into_iter()
        .chain([layout.playbook])
        .map(PathBuf::from)
        .collect();
    let staged = here
        .status(Ignored::Skip)?
        .staged
        .into_iter()
        .filter(|path| layout.is_scaffold(path));
    Ok(here
        .files_in(&places, Ignored::List)?
        .into_iter()
        .chain(staged)
        .filter(|path| here.path.join(path).is_file() && !here.ignores(&path.to_string_lossy()))
        .collect())
}
