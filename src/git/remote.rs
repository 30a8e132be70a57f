//! Fetching and pushing.

use std::process::Output;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::command::Git;
use super::{CommitId, Lock, Repo};
use crate::error::{Error, Result};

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

#[derive(Debug, PartialEq, Eq)]
pub enum Pushed {
    Yes,
    /// Someone else seems to have pushed first. This is what the remote said.
    Raced(String),
    /// The remote's policy, or a hook, turned down these refs (none named: the whole push), saying
    /// this.
    Refused {
        refs: Vec<String>,
        said: String,
    },
}

impl Repo {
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

    /// Fetches `refspecs` and drops the local refs among them that the remote no longer has.
    pub fn fetch(
        &self,
        remote: &str,
        refspecs: &[String],
        patience: Effort,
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
        let (timeout, pauses) = match patience {
            Effort::Brief => (Duration::from_secs(10), BACKOFF.with_max_times(0)),
            Effort::Full => (TIMEOUT, BACKOFF),
        };
        persist(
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
        persist(
            remote,
            &git.args(["--", remote])
                .args(refspecs)
                .shielded(Some(lock))
                .timeout(TIMEOUT),
            BACKOFF,
            pushed,
        )
    }
}

/// Runs `git` until `answer` makes something of its output. One that timed out is not run again.
fn persist<T>(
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
        let Some(pause) = pauses.next().filter(|_| output.status.code().is_some()) else {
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
fn pushed(output: &Output) -> Option<Pushed> {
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
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    let rejected: Vec<(&str, &str)> = stdout
        .lines()
        .filter_map(|line| {
            line.strip_prefix("!\t")?
                .split_once(':')?
                .1
                .split_once('\t')
        })
        .collect();
    // A push that is turned down as a whole leaves no line per ref, and exit status 1.
    if rejected.is_empty() && output.status.code() != Some(1) {
        return None;
    }
    let causes = rejected
        .iter()
        .filter(|(_, reason)| !reason.contains("atomic push fail"));
    let (refs, mut said): (Vec<String>, Vec<&str>) = causes
        .map(|&(name, reason)| (name.to_owned(), reason))
        .unzip();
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
    let is_for_good = [
        "exists; cannot create",
        "Permission denied",
        "No space left",
    ]
    .iter()
    .any(|words| said.contains(words));
    let is_race = !is_for_good
        && rejected
            .iter()
            .any(|(_, reason)| RACES.iter().any(|race| reason.contains(race)));
    Some(if is_race {
        Pushed::Raced(said)
    } else {
        Pushed::Refused { refs, said }
    })
}
