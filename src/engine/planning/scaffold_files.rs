//! Works out which files of the scaffold go into a plan's commit.

use std::path::PathBuf;

use crate::error::Result;
use crate::git::{Edit, Ignored, Repo, TreeId, Worktree};
use crate::project::{Goal, Layout, Project};
use crate::rules::plan::Plan;

/// A file that a plan writes or removes.
pub(super) struct PlannedFile {
    pub path: String,
    /// The file's new text, or None if it is removed.
    pub text: Option<String>,
}

/// Lists the files that a plan writes into `project` or removes from it. The register is last.
pub(super) fn files_of(project: &Project, plan: &Plan, goal: &Goal) -> Result<Vec<PlannedFile>> {
    let layout: &Layout = project.layout;
    let mut files = Vec::new();
    let mut add = |path, text| files.push(PlannedFile { path, text });

    for planned in &plan.blocks {
        add(layout.spec(&planned.block), Some(planned.spec.text.clone()));
    }
    for block in &plan.removed {
        add(layout.spec(block), None);
    }
    if project.files.doc(layout.context)?.is_none()
        && let Some(context) = &plan.context
    {
        add(layout.context.to_owned(), Some(context.clone()));
    }
    let amended: Vec<Goal> = plan.amended_goals(project, goal)?;
    for goal in amended.iter().chain([goal]) {
        add(layout.goal(&goal.name), Some(goal.source()));
    }
    let register = plan.applied_to(&project.register, layout.register)?;
    add(layout.register.to_owned(), Some(register));
    Ok(files)
}

/// Writes the tree of `project` with the plan applied.
pub(super) fn tree_with(
    repo: &Repo,
    project: &Project,
    plan: &Plan,
    goal: &Goal,
) -> Result<TreeId> {
    let mut edits = Vec::new();
    for file in files_of(project, plan, goal)? {
        let edit = match file.text {
            Some(text) => Edit::Write(repo.write_blob(text.as_bytes())?),
            None => Edit::Remove,
        };
        edits.push((PathBuf::from(file.path), edit));
    }
    repo.edited_tree(project.commit, &edits)
}

/// Lists the files of a scaffold that has never been committed, less those that git ignores.
pub(super) fn uncommitted_scaffold(here: &Worktree, layout: &Layout) -> Result<Vec<PathBuf>> {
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
