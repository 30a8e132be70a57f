//! Works out which files of the scaffold go into a plan's commit.

use std::path::PathBuf;

use crate::error::Result;
use crate::files;
use crate::git::{CommitId, Edit, FileVersion, Ignored, Repo, TreeId, Worktree};
use crate::project::{Goal, Layout, Project, decode, ignores, settings};
use crate::rules::plan::Plan;

/// A file that a plan writes or removes.
pub(super) struct PlannedFile {
    pub path: String,
    /// The file's new text, or None if it is removed.
    pub text: Option<String>,
}

/// Lists the files that a plan writes into `project` or removes from it. The register is last.
/// `old_settings` is the content of the `workflow.toml` that a `verify` would be added to.
pub(super) fn files_of(
    project: &Project,
    old_settings: Vec<u8>,
    plan: &Plan,
    goal: &Goal,
) -> Result<Vec<PlannedFile>> {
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
    if let Some(verify) = &plan.verify
        && project.workflow.gate.verify.is_none()
    {
        let source = decode(layout.workflow, old_settings)?;
        add(
            layout.workflow.to_owned(),
            Some(settings::with_verify(&source, verify)?),
        );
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
    let old_settings = content_in(repo, project.commit, project.layout.workflow)?;
    for file in files_of(project, old_settings, plan, goal)? {
        let edit = match file.text {
            Some(text) => Edit::Write(repo.write_blob(text.as_bytes())?),
            None => Edit::Remove,
        };
        edits.push((PathBuf::from(file.path), edit));
    }
    if project.workflow.is_goal_branch {
        edits.extend(union_attributes(repo, project)?);
    }
    repo.edited_tree(project.commit, &edits)
}

/// The edit that has git keep both sides' lines when it merges the register and the notes for
/// agents, so that the branches of two goals merge cleanly. None if the project says so already.
fn union_attributes(repo: &Repo, project: &Project) -> Result<Option<(PathBuf, Edit)>> {
    let layout: &Layout = project.layout;
    let path = format!("{}.gitattributes", layout.home);
    let mut content: Vec<u8> = content_in(repo, project.commit, &path)?;
    let old = String::from_utf8_lossy(&content).into_owned();
    for file in [layout.register, layout.context, layout.playbook] {
        let pattern = format!("/{} ", layout.name_of(file));
        if old.lines().any(|line| line.starts_with(&pattern)) {
            continue;
        }
        if !content.is_empty() && !content.ends_with(b"\n") {
            content.push(b'\n');
        }
        content.extend(format!("{pattern}merge=union\n").bytes());
    }
    if content == old.as_bytes() || repo.has_link(project.commit, path.as_ref())? {
        return Ok(None);
    }
    Ok(Some((path.into(), Edit::Write(repo.write_blob(&content)?))))
}

/// The content of the file at `path` in `commit`, which is empty if there is none.
fn content_in(repo: &Repo, commit: CommitId, path: &str) -> Result<Vec<u8>> {
    match repo.file_in(commit, path)? {
        Some(blob) => repo.read(blob),
        None => Ok(Vec::new()),
    }
}

/// What a project's first plan takes from the working tree into its commit.
pub struct FirstScaffold {
    layout: &'static Layout,
    /// The files that are committed as they are.
    files: Vec<PathBuf>,
    /// The checkers' ignore files in which the operator has uncommitted edits too. Each is the
    /// trunk's version, with only the engine's lines added.
    shared_files: Vec<FileVersion>,
}

impl FirstScaffold {
    /// Looks at the working tree, for a trunk that is at `tip`.
    pub fn find(repo: &Repo, layout: &'static Layout, tip: CommitId) -> Result<Self> {
        let here = &repo.here;
        let mut scaffold = Self {
            layout,
            files: uncommitted_scaffold(here, layout)?,
            shared_files: Vec::new(),
        };
        for path in ignores::known_files() {
            let on_disk = files::read(&here.path.join(path))?.unwrap_or_default();
            let committed = content_in(repo, tip, path)?;
            let has_new_lines = ignores::lists_engine_files(&on_disk, layout)
                && !ignores::lists_engine_files(&committed, layout);
            if !has_new_lines || here.path.join(path).is_symlink() || here.ignores(path) {
                continue;
            }
            let wanted = ignores::with_engine_files(&committed, layout);
            if wanted == on_disk && here.staged_content(path)? == committed {
                scaffold.files.push(path.into());
            } else {
                let blob = repo.write_blob(&wanted)?;
                scaffold.shared_files.push(FileVersion { path, blob });
            }
        }
        Ok(scaffold)
    }

    /// Writes a scratch commit of `tip` with the scaffold added.
    pub fn added_to(&self, repo: &Repo, tip: CommitId) -> Result<CommitId> {
        let mut edits = Vec::new();
        for path in &self.files {
            let bytes = files::read(&repo.here.path.join(path))?.unwrap_or_default();
            edits.push((path.clone(), Edit::Write(repo.write_blob(&bytes)?)));
        }
        for FileVersion { path, blob } in &self.shared_files {
            edits.push((path.into(), Edit::Write(*blob)));
        }
        repo.write_edited(tip, &edits)
    }

    /// Commits the scaffold on the branch that is checked out.
    pub fn commit(&self, repo: &Repo, message: &str) -> Result<()> {
        let here = &repo.here;
        here.commit_files_and(&self.files, &self.shared_files, message)?;
        // The index gets the engine's lines too, or the operator's next commit would remove them.
        for &FileVersion { path, .. } in &self.shared_files {
            let staged = ignores::with_engine_files(&here.staged_content(path)?, self.layout);
            let blob = repo.write_blob(&staged)?;
            here.stage(&FileVersion { path, blob })?;
        }
        Ok(())
    }
}

/// Lists the files of a scaffold that has never been committed. Of those that git ignores, it has
/// only the settings and the Markdown files, which the engine cannot do without.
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
    let is_needed = |path: &PathBuf| super::is_markdown(path) || path.ends_with(layout.workflow);
    Ok(here
        .files_in(&places, Ignored::List)?
        .into_iter()
        .chain(staged)
        .filter(|path| here.path.join(path).is_file())
        .filter(|path| is_needed(path) || !here.ignores(&path.to_string_lossy()))
        .collect())
}
