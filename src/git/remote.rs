//! Fetching and pushing.

use std::process::Output;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::command::Git;
use super::{CommitId, Lock, Repo};
use crate::error::{Error, OrLog, Result};

const TIMEOUT: Duration = Duration::from_secs(300);
/// The pauses between attempts to reach a remote.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_times(4);

/// How hard to try to reach a remote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Once, and not for long: for a command that can do without.
    Brief,
    Full,
}

/// The outcome of a push that reached the remote.
#[derive(Debug, PartialEq, Eq)]
pub enum Pushed {
    Yes,
    /// Someone else seems to have pushed first. The text is what the remote said.
    Raced(String),
    /// The remote's policy, or a hook, turned down `refs`, and `said` is its explanation. If `refs`
    /// is empty, the push was turned down as a whole.
    Refused {
        refs: Vec<String>,
        said: String,
    },
}

impl Repo {
    /// Uploads the files of Git LFS that `commit` needs, if the repository uses that.
    pub fn upload_lfs_files(&self, remote: &str, commit: CommitId) -> Result<()> {
        if self.common_dir.join("lfs/objects").is_dir() && which::which("git-lfs").is_ok() {
            let push = self
                .git()
                .args(["lfs", "push", remote, &commit.to_string()]);
            push.timeout(Duration::from_secs(3600)).run()?;
        }
        Ok(())
    }

    /// Whether the remote has a ref by this full name. None if it does not answer soon.
    pub fn remote_has(&self, remote: &str, name: &str) -> Result<Option<bool>> {
        let git = self
            .git()
            .args(["ls-remote", "--", remote, name])
            .shielded(None)
            .timeout(Duration::from_secs(10));
        let output = git.output()?;
        let has_it = String::from_utf8_lossy(&output.stdout)
            .lines()
            .any(|line| line.ends_with(&format!("\t{name}")));
        Ok(output.status.success().then_some(has_it))
    }

    /// The addresses of `remote`: the one that git uses, and then the one that is written in the
    /// settings, which `url.*.insteadOf` may have replaced. They may hold a password.
    pub fn remote_urls(&self, remote: &str) -> Vec<String> {
        let git = self.git().args(["ls-remote", "--get-url", "--", remote]);
        let used = git.line().or_log("read the remote's address");
        let written = self.config(&format!("remote.{remote}.url"));
        used.into_iter().chain(written).collect()
    }

    /// The password that git's credential helpers have for `url`. None if they have none: nobody is
    /// asked for one.
    pub fn stored_password(&self, url: &str) -> Option<String> {
        let git = self
            .git()
            .args(["-c", "core.askPass=", "-c", "credential.interactive=false"])
            .args(["credential", "fill"])
            .env("GIT_ASKPASS", "")
            .env("SSH_ASKPASS", "")
            .input(format!("url={url}\n\n"))
            .timeout(Duration::from_secs(30));
        let output = git.output().or_log("ask git for a password")?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let mut lines = answer.lines();
        lines.find_map(|line| line.strip_prefix("password=").map(String::from))
    }

    /// Fetches `refspecs` and drops the local refs among them that the remote no longer has.
    pub fn fetch(
        &self,
        remote: &str,
        refspecs: &[String],
        effort: Effort,
        lock: &Lock,
    ) -> Result<()> {
        if !remote.contains(['/', ':']) && self.config(&format!("remote.{remote}.url")).is_none() {
            return Err(Error::invalid(format!(
                "tron.remote is `{remote}`, and there is no such remote"
            ))
            .help("git remote -v lists them"));
        }
        let git = self
            .git()
            .args([
                "fetch",
                "--quiet",
                "--prune",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-auto-gc",
            ])
            .args(["--no-recurse-submodules", "--", remote])
            .args(refspecs);
        let (timeout, pauses) = match effort {
            Effort::Brief => (Duration::from_secs(10), BACKOFF.with_max_times(0)),
            Effort::Full => (TIMEOUT, BACKOFF),
        };
        run_with_retries(
            remote,
            &git.shielded(Some(lock)).timeout(timeout),
            pauses,
            |output| output.status.success().then_some(()),
        )
    }

    /// Pushes all of `refspecs` or none, and runs no hook. `replacing` names the refs that may be
    /// rewritten, each with where it must be.
    pub fn push(
        &self,
        remote: &str,
        refspecs: &[String],
        replacing: &[(String, CommitId)],
        lock: &Lock,
    ) -> Result<Pushed> {
        let leases = replacing
            .iter()
            .map(|(name, old)| format!("--force-with-lease={name}:{old}"));
        let git = self
            .git()
            .args(["push", "--atomic", "--porcelain", "--no-follow-tags"])
            .args(leases);
        run_with_retries(
            remote,
            &git.args(["--", remote])
                .args(refspecs)
                .shielded(Some(lock))
                .timeout(TIMEOUT),
            BACKOFF,
            parse_push,
        )
    }
}

/// Runs `git`, with pauses in between, until `answer` returns Some for its output. A command that
/// timed out is not run again. Running out of attempts means that the remote is unreachable.
fn run_with_retries<T>(
    remote: &str,
    git: &Git<'_>,
    pauses: ExponentialBuilder,
    answer: impl Fn(&Output) -> Option<T>,
) -> Result<T> {
    let mut pauses = pauses.build();
    loop {
        let output = git.output()?;
        if let Some(answer) = answer(&output) {
            return Ok(answer);
        }
        let was_killed = output.status.code().is_none();
        let pause = if was_killed { None } else { pauses.next() };
        let Some(pause) = pause else {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(Error::unreachable(format!(
                "the remote `{remote}` cannot be reached: {}",
                said.trim()
            ))
            .help("nothing is lost: run this again when it is back"));
        };
        std::thread::sleep(pause);
    }
}

/// What a push came to, or None if it never reached the remote.
fn parse_push(output: &Output) -> Option<Pushed> {
    const RACES: [&str; 8] = [
        "stale info",
        "non-fast-forward",
        "fetch first",
        "cannot lock ref",
        "failed to update ref",
        "atomic transaction failed",
        "incorrect old value",
        "reference already exists",
    ];
    if output.status.success() {
        return Some(Pushed::Yes);
    }

    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    let rejected: Vec<Rejection<'_>> = stdout.lines().filter_map(parse_rejection).collect();
    // A push that is turned down as a whole leaves no line per ref, and exit status 1.
    if rejected.is_empty() && output.status.code() != Some(1) {
        return None;
    }

    let mut refs: Vec<String> = Vec::new();
    let mut said: Vec<&str> = Vec::new();
    for rejection in &rejected {
        // The other refs of an atomic push are rejected only because one of these was.
        if !rejection.reason.contains("atomic push fail") {
            refs.push(rejection.name.to_owned());
            said.push(rejection.reason);
        }
    }
    said.extend(
        stderr
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with("error: failed to push")),
    );
    said.dedup();
    let said = said.join("\n");

    // The remote words a ref that can never be made, such as `feat/a` beside `feat`, as it does a
    // lost race.
    let is_permanent = [
        "exists; cannot create",
        "Permission denied",
        "No space left",
    ]
    .iter()
    .any(|words| said.contains(words));
    let is_race = !is_permanent
        && rejected
            .iter()
            .any(|rejection| RACES.iter().any(|race| rejection.reason.contains(race)));
    Some(if is_race {
        Pushed::Raced(said)
    } else {
        Pushed::Refused { refs, said }
    })
}

/// A ref that a push did not update.
struct Rejection<'a> {
    name: &'a str,
    reason: &'a str,
}

/// Parses a line of `git push --porcelain`. None unless it is `!<tab>from:to<tab>reason`.
fn parse_rejection(line: &str) -> Option<Rejection<'_>> {
    let (_from, rest) = line.strip_prefix("!\t")?.split_once(':')?;
    let (name, reason) = rest.split_once('\t')?;
    Some(Rejection { name, reason })
}
