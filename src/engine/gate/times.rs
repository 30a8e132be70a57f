//! Remembers how long each test command took when it was last green.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::OrLog;
use crate::git::Repo;
use crate::{files, text};

/// Notes that `command` took `time`. A failure to do so is only logged.
pub(super) fn note_time(repo: &Repo, command: &str, time: Duration) {
    files::write(&path_of(repo, command), time.as_millis().to_string())
        .or_log("note a test's time");
}

/// How long `command` took when it was last green in this clone. None if it never was.
pub fn last_time(repo: &Repo, command: &str) -> Option<Duration> {
    let millis: String = files::read_text(&path_of(repo, command)).or_log("read a test's time")?;
    millis.parse().ok().map(Duration::from_millis)
}

fn path_of(repo: &Repo, command: &str) -> PathBuf {
    repo.local("times").join(text::sha256(command))
}
