//! The branch that blocks land on.

use std::sync::Arc;

use crate::error::OrLog;
use crate::error::{Error, Result};
use crate::git::{CommitId, Repo};
use crate::project::BranchPrefix;
use crate::project::{Project, Scaffold};

/// Where a team's trunk was at the last fetch.
pub const FETCHED_TRUNK: &str = "refs/tron/remote/trunk";
const SETTING: &str = "tron.trunk";
const USUAL_NAMES: [&str; 2] = ["main", "master"];

/// The trunk: its name, where it is, and the project that it holds. In a team it is the remote's,
/// as last fetched.
pub struct Trunk {
    repo: Arc<Repo>,
    pub scaffold: Arc<Scaffold>,
    pub name: String,
    /// The remote that coordinates a team's clones.
    pub remote: Option<String>,
}

impl Trunk {
    pub fn find(repo: Arc<Repo>) -> Result<Self> {
        let remote = repo.config("tron.remote");
        let name = name(&repo, remote.as_deref())?;
        let scaffold = Arc::new(Scaffold::new(
            repo.clone(),
            tip(&repo, &name, remote.as_deref())?,
        )?);
        Ok(Self {
            repo,
            scaffold,
            name,
            remote,
        })
    }

    /// What the branches of new blocks begin with.
    pub fn branch_prefix(&self) -> BranchPrefix {
        let workflow = self
            .try_tip()
            .and_then(|tip| tip.map(|tip| self.scaffold.workflow(tip)).transpose());
        workflow
            .or_log("read the settings")
            .flatten()
            .map(|workflow| workflow.landing.branch_prefix.clone())
            .unwrap_or_default()
    }

    /// In a repository that has no trunk by the usual names, sets the branch that is checked out,
    /// and gives its name. It counts from the next time that the engine is opened.
    pub fn choose_if_missing(&self) -> Result<Option<String>> {
        let is_missing =
            self.repo.config(SETTING).is_none() && self.repo.branch_tip(&self.name)?.is_none();
        let here = self.repo.branch_of(&self.repo.here);
        let chosen = here.filter(|branch| is_missing && !USUAL_NAMES.contains(&branch.as_str()));
        chosen
            .map(|branch| self.repo.set_config(SETTING, &branch).map(|()| branch))
            .transpose()
    }

    /// Takes back what `choose_if_missing` chose.
    pub fn forget_choice(&self) -> Result<()> {
        self.repo.unset_config(SETTING)
    }

    /// Whether the command was run in a checkout of its branch.
    pub fn is_checked_out_here(&self) -> bool {
        self.repo.branch_of(&self.repo.here).as_ref() == Some(&self.name)
    }

    /// Where it is, unless it has no commit yet.
    pub fn try_tip(&self) -> Result<Option<CommitId>> {
        tip(&self.repo, &self.name, self.remote.as_deref())
    }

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

    pub fn has_register(&self) -> Result<bool> {
        self.try_tip()?
            .map_or(Ok(false), |tip| self.scaffold.has_register(tip))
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

    fn has_uncommitted_register(&self) -> bool {
        self.repo
            .here
            .path
            .join(self.scaffold.layout.register)
            .exists()
    }
}

fn tip(repo: &Repo, name: &str, remote: Option<&str>) -> Result<Option<CommitId>> {
    let fetched = remote
        .map(|_| repo.resolve(FETCHED_TRUNK))
        .transpose()?
        .flatten();
    fetched.map_or_else(|| repo.branch_tip(name), |fetched| Ok(Some(fetched)))
}

fn name(repo: &Repo, remote: Option<&str>) -> Result<String> {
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
