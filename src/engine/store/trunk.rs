//! The branch that blocks land on.

use std::sync::Arc;

use crate::error::{Error, OrLog, Result};
use crate::git::{CommitId, Repo};
use crate::project::{BranchPrefix, Project, Scaffold};

/// Where a team's trunk was at the last fetch.
pub const FETCHED_TRUNK: &str = "refs/tron/remote/trunk";
/// The git setting that names the trunk.
const SETTING: &str = "tron.trunk";
const USUAL_NAMES: [&str; 2] = ["main", "master"];

/// The trunk: its name, where it is, and the project that it holds. In a team it is the remote's,
/// as last fetched.
pub struct Trunk {
    repo: Arc<Repo>,
    pub scaffold: Arc<Scaffold>,
    pub name: String,
    /// The remote that coordinates a team's clones. None if there is no team.
    pub remote: Option<String>,
    /// If this trunk is a goal's branch, the branch that it is to be merged into.
    base: Option<String>,
}

impl Trunk {
    pub fn find(repo: Arc<Repo>) -> Result<Self> {
        let remote = repo.config("tron.remote");
        let name = find_name(&repo, remote.as_deref())?;
        let tip = find_tip(&repo, &name, remote.as_deref())?;
        let scaffold = Arc::new(Scaffold::new(repo.clone(), tip)?);
        Ok(Self {
            repo,
            scaffold,
            name,
            remote,
            base: None,
        })
    }

    /// The goal's branch `name` as a trunk. Its journal stays in this clone, so it has no team. The
    /// base is `known_base` if the branch has had one, and else the project's trunk or, where there
    /// is none, the branch that is checked out.
    pub fn of_goal(repo: Arc<Repo>, name: &str, known_base: Option<String>) -> Result<Self> {
        let usual = find_name(&repo, repo.config("tron.remote").as_deref())?;
        let is_missing = repo.config(SETTING).is_none()
            && repo.branch_tip(&usual)?.is_none()
            && repo
                .resolve(&format!("refs/remotes/origin/{usual}"))?
                .is_none();
        let checked_out = repo.branch_of(&repo.here);
        let base = match (known_base, checked_out) {
            (Some(base), _) => base,
            (None, Some(branch)) if is_missing => branch,
            (None, _) => usual,
        };
        let tip = repo.branch_tip(name)?.or(repo.branch_tip(&base)?);
        let scaffold = Scaffold::new(repo.clone(), tip)?.on_a_goal_branch();
        Ok(Self {
            repo,
            scaffold: Arc::new(scaffold),
            name: name.to_owned(),
            remote: None,
            base: Some(base),
        })
    }

    /// Whether this trunk is a goal's branch.
    pub fn is_a_goals(&self) -> bool {
        self.base.is_some()
    }

    /// The trunk's name, if it is a goal's branch.
    pub fn goal_branch(&self) -> Option<&str> {
        self.is_a_goals().then_some(&self.name)
    }

    /// The project's own trunk: this one, or the one that this goal's branch is for.
    pub fn base_name(&self) -> &str {
        self.base.as_deref().unwrap_or(&self.name)
    }

    /// What the branches of new blocks begin with. Where the settings cannot be read, this is the
    /// default prefix.
    pub fn branch_prefix(&self) -> BranchPrefix {
        let configured = || -> Result<BranchPrefix> {
            let Some(tip) = self.try_tip()? else {
                return Ok(BranchPrefix::default());
            };
            Ok(self.scaffold.workflow(tip)?.landing.branch_prefix.clone())
        };
        configured().or_log("read the settings").unwrap_or_default()
    }

    /// In a repository that has no trunk by the usual names, makes the branch that is checked out
    /// the trunk, and gives its name. The choice counts from the next time that the engine is
    /// opened.
    pub fn choose_if_missing(&self) -> Result<Option<String>> {
        let is_missing =
            self.repo.config(SETTING).is_none() && self.repo.branch_tip(&self.name)?.is_none();
        let Some(branch) = self.repo.branch_of(&self.repo.here) else {
            return Ok(None);
        };
        if !is_missing || USUAL_NAMES.contains(&branch.as_str()) {
            return Ok(None);
        }
        self.repo.set_config(SETTING, &branch)?;
        Ok(Some(branch))
    }

    /// Takes back what `choose_if_missing` chose.
    pub fn forget_choice(&self) -> Result<()> {
        self.repo.unset_config(SETTING)
    }

    /// Whether the command was run in a checkout of the trunk.
    pub fn is_checked_out_here(&self) -> bool {
        self.repo.branch_of(&self.repo.here).as_ref() == Some(&self.name)
    }

    /// The trunk's newest commit. None if the branch does not exist yet.
    pub fn try_tip(&self) -> Result<Option<CommitId>> {
        find_tip(&self.repo, &self.name, self.remote.as_deref())
    }

    /// The trunk's newest commit. Where there is none, the error says how to make one.
    pub fn tip(&self) -> Result<CommitId> {
        if let Some(tip) = self.try_tip()? {
            return Ok(tip);
        }
        if self.repo.rev_parse("HEAD")?.is_some() {
            return Err(Error::invalid(format!(
                "there is no branch `{}` to be the trunk",
                self.name
            ))
            .help(format!(
                "name the trunk with git config {SETTING} NAME, or make it: git branch {}",
                self.name
            )));
        }
        let first = if self.has_uncommitted_register() {
            ""
        } else {
            "git tron init adds a scaffold; then: "
        };
        Err(
            Error::invalid("this repository has no commit yet").help(format!(
                "{first}git add -A && git commit -m \"Start the project\""
            )),
        )
    }

    /// Whether the trunk has a register, and so a pipeline.
    pub fn has_register(&self) -> Result<bool> {
        match self.try_tip()? {
            Some(tip) => self.scaffold.has_register(tip),
            None => Ok(false),
        }
    }

    /// The project as one of the trunk's commits has it.
    pub fn project(&self, commit: CommitId) -> Result<Project> {
        self.scaffold.project(commit)?.ok_or_else(|| {
            let error = Error::invalid(format!(
                "{} has no {}",
                self.name, self.scaffold.layout.register
            ));
            error.help(if self.has_uncommitted_register() {
                "the engine reads the scaffold from the trunk: commit it there"
            } else {
                "git tron init sets a project up"
            })
        })
    }

    /// Whether the current worktree has a register on disk. This is asked only when the trunk has
    /// none.
    fn has_uncommitted_register(&self) -> bool {
        self.repo
            .here
            .path
            .join(self.scaffold.layout.register)
            .exists()
    }
}

/// In a team, the remote's trunk as last fetched. Otherwise, and before the first fetch, the local
/// branch `name`.
fn find_tip(repo: &Repo, name: &str, remote: Option<&str>) -> Result<Option<CommitId>> {
    if remote.is_some()
        && let Some(fetched) = repo.resolve(FETCHED_TRUNK)?
    {
        return Ok(Some(fetched));
    }
    repo.branch_tip(name)
}

/// The trunk's name: the setting, or a local branch with one of the usual names, or the remote's
/// default branch, or else `main`.
fn find_name(repo: &Repo, remote: Option<&str>) -> Result<String> {
    if let Some(name) = repo.config(SETTING) {
        return Ok(name);
    }
    for name in USUAL_NAMES {
        if repo.branch_tip(name)?.is_some() {
            return Ok(name.to_owned());
        }
    }
    let prefix = format!("refs/remotes/{}/", remote.unwrap_or("origin"));
    let default = repo.symbolic_target(&format!("{prefix}HEAD"));
    Ok(default
        .as_deref()
        .and_then(|target| target.strip_prefix(&prefix))
        .unwrap_or("main")
        .to_owned())
}
