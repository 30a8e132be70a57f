//! Submodules in linked worktrees. Each worktree has its own clones of them.

use std::path::Path;
use std::time::Duration;

use crate::error::{OrLog, Result};
use crate::git::command::{Git, fields};
use crate::git::{Repo, Worktree};

const TIMEOUT: Duration = Duration::from_secs(900);
const GITMODULES: &str = ".gitmodules";

/// One entry of `.gitmodules`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submodule {
    name: String,
    pub path: String,
}

/// The submodules that the checkout at `top` lists.
pub fn submodules_in(top: &Path) -> Result<Vec<Submodule>> {
    if !top.join(GITMODULES).exists() {
        return Ok(Vec::new());
    }
    // `git config` fails if the file lists none.
    let listed = Git::new(top)
        .args([
            "config",
            "-z",
            "--file",
            GITMODULES,
            "--get-regexp",
            r"^submodule\..*\.path$",
        ])
        .output()?;
    Ok(fields(&listed.stdout)
        .filter_map(parse_submodule)
        .filter(|listed| top.join(&listed.path).is_dir())
        .collect())
}

/// Parses one `submodule.<name>.path` setting, as `git config -z` prints it.
fn parse_submodule(field: &[u8]) -> Option<Submodule> {
    let (key, path) = str::from_utf8(field).ok()?.split_once('\n')?;
    let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
    Some(Submodule {
        name: name.into(),
        path: path.into(),
    })
}

impl Repo {
    /// Checks out one submodule of a worktree, and cleans it. It is cloned from the operator's copy
    /// if there is one.
    pub fn update_submodule(&self, worktree: &Worktree, submodule: &Submodule) -> Result<()> {
        let _lock = self.lock("submodules")?;
        let section = format!("submodule.{}", submodule.name);
        let url = worktree
            .git()
            .args(["config", "--get", &format!("{section}.url")]);
        let was_registered = url.output()?.status.success();
        let updated = self.clone_submodule(worktree, submodule);
        // All worktrees share the settings, and the operator's own `git submodule update` would now
        // fail too.
        if updated.is_err() && !was_registered {
            worktree
                .git()
                .args(["config", "--remove-section", &section])
                .run()
                .or_log("unregister a submodule");
        }
        updated
    }

    /// Registers and checks out a submodule: first from the operator's copy, if there is one, and
    /// then from its real remote for whatever is still missing.
    fn clone_submodule(
        &self,
        worktree: &Worktree,
        Submodule { name, path }: &Submodule,
    ) -> Result<()> {
        let run = |settings: &[String], args: &[&str]| {
            let git = worktree
                .git()
                .args(settings)
                .args(["submodule", "--quiet"])
                .args(args);
            git.args(["--", path]).timeout(TIMEOUT).run()
        };
        run(&[], &["init"])?;

        let key = format!("submodule.{name}.url");
        let copy = self.common_dir.join("modules").join(name);
        let inside = worktree.path.join(path);
        // Only our own copies are trusted with the file protocol, never an address from
        // `.gitmodules`.
        if copy.is_dir() && !name.contains("..") {
            let local = [
                "-c",
                "protocol.file.allow=always",
                "-c",
                &format!("{key}={}", copy.display()),
            ];
            run(&local.map(String::from), &["update", "--force"])
                .or_log("clone a submodule locally");
        }
        // From here on the submodule talks to its real remote, so that a push reaches those who
        // will need the commit.
        if inside.join(".git").exists() {
            let url = worktree.git().args(["config", "--get", &key]).line()?;
            Git::new(&inside)
                .args(["remote", "set-url", "--", "origin", &url])
                .run()?;
        }
        run(&[], &["update", "--init", "--recursive", "--force"])?;
        Ok(())
    }
}

impl Worktree {
    /// Removes all that is not tracked from this worktree's submodules.
    pub fn clean_submodules(&self) -> Result<()> {
        self.in_each_submodule("git clean -ffdxq").run()?;
        Ok(())
    }

    /// Whether a submodule holds changes, or unpushed commits of its own, that would go with this
    /// worktree.
    pub fn submodules_hold_work(&self) -> bool {
        let work = "git status --porcelain; if git reflog --format=%gs | grep -q ^commit; then \
                    git rev-list -1 HEAD --branches --not --remotes; fi";
        self.git_dir.join("modules").exists()
            && !self
                .in_each_submodule(work)
                .run()
                .is_ok_and(|found| found.is_empty())
    }

    /// Writes each submodule's history beside it, as `<name>.bundle`: their git folders go with the
    /// worktree's.
    pub fn bundle_submodules(&self) -> Result<()> {
        self.in_each_submodule(r#"git bundle create --quiet "$PWD.bundle" HEAD --branches"#)
            .run()?;
        Ok(())
    }

    /// A command that runs the shell `script` in every submodule, nested ones too.
    fn in_each_submodule(&self, script: &str) -> Git<'_> {
        self.git()
            .args(["submodule", "--quiet", "foreach", "--recursive", script])
    }
}
