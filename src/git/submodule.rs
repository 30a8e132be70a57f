//! Submodules in linked worktrees. Each worktree has its own clones of them.

use std::time::Duration;

use super::command::Git;
use super::{Repo, Worktree};
use crate::error::{OrLog, Result};

const TIMEOUT: Duration = Duration::from_secs(900);

impl Repo {
    /// Checks out the submodules that a worktree's commit names, cloning from the primary checkout's where it can.
    pub fn update_submodules(&self, worktree: &Worktree) -> Result<()> {
        if !worktree.path.join(".gitmodules").exists() {
            return Ok(());
        }
        let _lock = self.lock("submodules")?;
        worktree.git().args(["submodule", "--quiet", "init"]).run()?;
        let names = worktree.git().args(["config", "--file=.gitmodules", "--name-only", "--get-regexp", r"\.url$"]);
        let mut local = worktree.git().args(["-c", "protocol.file.allow=always"]);
        for key in names.line().unwrap_or_default().lines() {
            let name = key.trim_start_matches("submodule.").trim_end_matches(".url");
            let copy = self.common_dir.join("modules").join(name);
            // Only our own copies are trusted with the file protocol, never an address from `.gitmodules`.
            let copy = if copy.is_dir() && !name.contains("..") { copy } else { "/dev/null".into() };
            local = local.args(["-c".to_owned(), format!("{key}={}", copy.display())]);
        }
        local
            .args(["submodule", "--quiet", "update", "--force"])
            .timeout(TIMEOUT)
            .run()
            .or_log("clone submodules locally");
        // From here on they talk to their real remotes, so that a push reaches those who will need the commit.
        let rehome = r#"git remote set-url origin "$(git -C "$toplevel" config "submodule.$name.url")""#;
        worktree.git().args(["submodule", "--quiet", "foreach", rehome]).run()?;
        worktree
            .git()
            .args(["submodule", "--quiet", "update", "--init", "--recursive", "--force"])
            .timeout(TIMEOUT)
            .run()?;
        worktree.in_each_submodule("git clean -ffdxq").run().map(drop)
    }
}

impl Worktree {
    /// Whether a submodule holds changes, or unpushed commits of its own, that would go with this worktree.
    pub fn submodules_hold_work(&self) -> bool {
        let work = "git status --porcelain; if git reflog --format=%gs | grep -q ^commit; then \
                    git rev-list -1 HEAD --branches --not --remotes; fi";
        self.git_dir.join("modules").exists() && !self.in_each_submodule(work).run().is_ok_and(|found| found.is_empty())
    }

    /// Writes each submodule's history beside it, as `<name>.bundle`: their git folders go with the worktree's.
    pub fn bundle_submodules(&self) -> Result<()> {
        self.in_each_submodule(r#"git bundle create --quiet "$PWD.bundle" HEAD --branches"#).run().map(drop)
    }

    fn in_each_submodule(&self, script: &str) -> Git<'_> {
        self.git().args(["submodule", "--quiet", "foreach", "--recursive", script])
    }
}
