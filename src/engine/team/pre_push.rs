//! Runs the project's own pre-push hook for the engine's pushes.
//!
//! Git would run it for every decision, in the operator's checkout, with the journal locked. Often
//! it is the whole test suite. So the engine pushes with hooks off, and runs it beforehand, once
//! for each new content, on a checkout of that.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::Notices;
use crate::engine::hooks::{Hook, Installation};
use crate::engine::workspace::{Cell, CheckoutKind, Environments, Pool, Sandbox};
use crate::error::{Error, Result};
use crate::git::{CommitId, ContentId, ENGINE_MARK, Repo, Worktree};
use crate::process::{Command, Outcome, Purpose};
use crate::project::{GateSettings, Scaffold};

/// Has git run the hook for a push of `$2` to the branch `$3` of the remote `$1`. A dry run gives
/// every kind of hook just what a push would, and Git LFS uploads its files from one.
const DRY_RUN: &str = r#"git push --dry-run --quiet --no-follow-tags -- "$1" "+$2:$3""#;
/// The same for a confined hook, which has no credentials. The push goes to a stand-in for the
/// remote, which has the branch at `$4`.
const DRY_RUN_CONFINED: &str = r#"set -e
stand_in=$TMPDIR/remote.git
git init --quiet --bare --template= --object-format="$(git rev-parse --show-object-format)" "$stand_in"
git rev-parse --path-format=absolute --git-path objects >"$stand_in/objects/info/alternates"
git --git-dir="$stand_in" update-ref "$3" "$4"
git config --unset-all "remote.$1.pushurl" || true
git config "remote.$1.pushurl" "$stand_in"
GIT_LFS_SKIP_PUSH=1 git push --dry-run --quiet --no-follow-tags -- "$1" "+$2:$3"
"#;

/// A branch on the remote that a push would give new content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodePush {
    /// The branch's full ref name.
    pub name: String,
    /// Where the remote has the branch or, for a new branch, the trunk.
    pub from: CommitId,
    pub commit: CommitId,
}

/// What the hook has said of a push.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum HookAnswer {
    Allowed,
    /// The hook refuses, with these words.
    Refused(String),
}

/// What an answer of the hook holds for: this content, on the branch with this full ref name.
#[derive(PartialEq, Eq, Hash)]
struct AnswerKey {
    name: String,
    content: ContentId,
}

/// Runs the project's pre-push hook, and remembers its answers for as long as this process lives.
pub struct PrePush {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    pool: Arc<Pool>,
    environments: Arc<Environments>,
    sandbox: Arc<Sandbox>,
    notices: Notices,
    answers: Mutex<HashMap<AnswerKey, HookAnswer>>,
}

impl PrePush {
    pub fn new(
        repo: Arc<Repo>,
        scaffold: Arc<Scaffold>,
        pool: Arc<Pool>,
        environments: Arc<Environments>,
        sandbox: Arc<Sandbox>,
        notices: Notices,
    ) -> Self {
        Self {
            repo,
            scaffold,
            pool,
            environments,
            sandbox,
            notices,
            answers: Mutex::default(),
        }
    }

    /// Whether moving a branch of the remote from `old` to `new` changes anything but the
    /// bookkeeping.
    pub(super) fn carries_code(&self, old: CommitId, new: CommitId) -> Result<bool> {
        Ok(old != new && self.scaffold.content(old)? != self.scaffold.content(new)?)
    }

    /// What the hook has said of `push`, or None if it is still to be run. A project with no hook
    /// allows every push.
    pub(super) fn answer(&self, push: &CodePush) -> Result<Option<HookAnswer>> {
        let key = self.key(push)?;
        let known = self.answers.lock().get(&key).cloned();
        if known.is_none() && !self.project_has_hook()? {
            return Ok(Some(HookAnswer::Allowed));
        }
        Ok(known)
    }

    /// Forgets the answer for `push`, so that the hook is asked again next time. The operator may
    /// have mended the cause by then.
    pub(super) fn forget(&self, push: &CodePush) -> Result<()> {
        let key = self.key(push)?;
        self.answers.lock().remove(&key);
        Ok(())
    }

    /// Runs the hook on a clean checkout of the pushed commit, and remembers its answer. The
    /// journal must not be locked.
    pub(super) fn run(&self, remote: &str, push: &CodePush, gate: &GateSettings) -> Result<()> {
        let checkout = self
            .pool
            .lend(CheckoutKind::Gate, push.commit, None, gate)?;
        self.notices
            .busy(None, "running the project's pre-push hook");
        let command: Command<'_> = self.command(remote, push, &checkout.worktree, gate)?;
        let cell = Cell::new(Purpose::Hook, &checkout.worktree, gate);
        let finished = self.sandbox.run(&cell, command, None)?;
        let said = finished.excerpt();
        let said: Vec<&str> = said
            .lines()
            .filter(|line| !line.starts_with("error: failed to push"))
            .collect();
        let answer = match (finished.outcome, finished.code) {
            (Outcome::Green, _) => HookAnswer::Allowed,
            (Outcome::TimedOut, _) => {
                HookAnswer::Refused("it took longer than gate.timeout".to_owned())
            }
            (_, Some(128)) => {
                return Err(Error::unreachable(format!(
                    "the remote `{remote}` cannot be reached: {}",
                    said.join("\n")
                )));
            }
            _ => HookAnswer::Refused(said.join("\n")),
        };
        let key = self.key(push)?;
        self.answers.lock().insert(key, answer);
        Ok(())
    }

    /// The command that has git run the hook for `push` in `worktree`.
    fn command<'w>(
        &self,
        remote: &str,
        push: &CodePush,
        worktree: &'w Worktree,
        gate: &GateSettings,
    ) -> Result<Command<'w>> {
        let (script, mut variables) = if self.sandbox.is_on() {
            self.repo.upload_lfs_files(remote, push.commit)?;
            (
                DRY_RUN_CONFINED,
                self.environments.for_setup(worktree, gate)?,
            )
        } else {
            (DRY_RUN, self.environments.for_agent(worktree, gate)?)
        };
        variables.extend([
            (ENGINE_MARK.into(), "1".into()),
            ("GIT_TERMINAL_PROMPT".into(), "0".into()),
        ]);
        let mut command = Command::shell(script, &worktree.path, variables, gate.timeout());
        let commit: String = push.commit.to_string();
        let from: String = push.from.to_string();
        let args: [&str; 5] = ["pre-push", remote, &commit, &push.name, &from];
        command.args.extend(args.map(Into::into));
        Ok(command)
    }

    fn key(&self, push: &CodePush) -> Result<AnswerKey> {
        Ok(AnswerKey {
            name: push.name.clone(),
            content: self.scaffold.content(push.commit)?,
        })
    }

    fn project_has_hook(&self) -> Result<bool> {
        Ok(self.repo.has_configured_hook("pre-push")
            || Installation::find(&self.repo)?.has_the_projects_own(Hook::PrePush)?)
    }
}
