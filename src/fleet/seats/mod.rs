//! Puts agents in their seats: chooses who takes a turn, runs the turn, and records it.

mod aide;
mod backoff;
mod block_monitor;
mod block_turn;
mod choice;
mod control;
mod crew;
mod monitor;
mod shift;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use parking_lot::Mutex;

pub use self::aide::advise;
pub use self::backoff::AtALimit;
use self::backoff::Backoff;
pub use self::choice::{Choice, Launcher};
pub use self::control::{Budget, RunControl};
pub(super) use self::crew::OnDuty;
pub use self::crew::{Crew, Post};
pub(super) use self::monitor::Monitor;
pub(super) use self::shift::Relief;
pub use self::shift::Shift;
use super::agent::Request;
use crate::engine::Engine;
use crate::engine::live::steering::Pace;
use crate::error::{Error, Result};
use crate::git::Worktree;
use crate::process::env::Variables;
use crate::project::{Word, Workflow};
use crate::rules::Streaks;
use crate::{files, text};

/// Seats a crew's agents for the turns of one run.
pub(super) struct Seats<'a> {
    pub engine: &'a Engine,
    pub crew: &'a Crew,
    pub control: RunControl,
    at_a_limit: AtALimit,
    /// The blocks that have lately met a wall one after another, for each role.
    streaks: Mutex<Streaks>,
}

impl<'a> Seats<'a> {
    pub fn new(
        engine: &'a Engine,
        crew: &'a Crew,
        control: RunControl,
        at_a_limit: AtALimit,
    ) -> Self {
        Self {
            engine,
            crew,
            control,
            at_a_limit,
            streaks: Mutex::default(),
        }
    }

    /// Whether a new turn may start: the run is not stopped, paused or out of budget.
    pub fn may_begin_turn(&self) -> bool {
        self.control.no_more_turns().is_none()
            && self.engine.runs.steering.orders().pace != Pace::Paused
    }

    /// The waits for one turn whose program fails. `tron.backoffSeconds` sets the first.
    pub fn backoff(&self) -> Result<Backoff> {
        let seconds = self.engine.repo.number::<u32>("tron.backoffSeconds")?;
        let first_wait = Duration::from_secs(seconds.unwrap_or(15).into());
        Ok(Backoff::new(first_wait, self.at_a_limit, Timestamp::now()))
    }

    /// Warns that a turn failed for `cause`, and is tried again at `time`.
    pub fn warn_of_retry(&self, cause: &str, time: Timestamp) {
        let cause = text::one_line(cause, 200);
        self.engine
            .notices
            .warn(format!("{cause}; trying again {}", describe_time(time)));
    }

    /// Warns that a turn failed for `cause`, and that the other agent of its post takes it.
    pub fn warn_of_relief(&self, cause: &str, post: Post) {
        let cause = text::one_line(cause, 200);
        let other: String = self.crew.on_duty(post).name_as(&post.title());
        self.engine.notices.warn(format!(
            "{}; {other} takes over",
            cause.trim_end_matches('.')
        ));
    }

    /// A request for a turn in `dir` that is to end with `word`. The request names no block, and
    /// begins a new conversation.
    pub fn request(
        &self,
        word: Word,
        trunk: &'a str,
        dir: &'a Path,
        prompt: &'a str,
        workflow: &Arc<Workflow>,
    ) -> Result<Request<'a>> {
        let engine = self.engine;
        let worktree: Worktree = engine.repo.worktree_at(dir).ok_or_else(|| {
            let place = dir.display();
            Error::setup(format!("git no longer knows {place} as a worktree"))
        })?;
        let environments = &engine.workspace.environments;
        let variables: Variables = environments.for_agent(&worktree, &workflow.gate)?;
        let git_dirs = vec![engine.repo.common_dir.clone(), worktree.git_dir.clone()];

        // A sandbox may run no command at all if a folder that it is given is missing.
        let checkouts: PathBuf = engine.workspace.places.pool();
        files::make_folder(&checkouts)?;

        Ok(Request {
            block: None,
            branch: String::new(),
            word,
            trunk,
            dir,
            worktree,
            destination: None,
            workflow: workflow.clone(),
            variables,
            git_dirs,
            checkouts,
            prompt,
            claude_md: "",
            resume: None,
            timeout: workflow.limits.turn(),
            idle_limit: workflow.limits.idle(),
            max_dollars: self.control.dollars_left(),
            runner: &engine.runner,
            sandbox: &engine.workspace.sandbox,
        })
    }
}

/// Words `time` as "in 30 s" if it is near, and as "at 14:05:00" otherwise.
fn describe_time(time: Timestamp) -> String {
    let wait = Timestamp::now().duration_until(time);
    let seconds = wait.as_secs_f64().round().max(0.0);
    if seconds < 120.0 {
        format!("in {seconds} s")
    } else {
        format!("at {}", time_of_day(time))
    }
}

/// Words `time` in the local time zone, with the day of the week unless that is today.
fn time_of_day(time: Timestamp) -> String {
    let time = time.to_zoned_datetime(TimeZone::system());
    let is_today = time.date() == ZonedDateTime::now().date();
    let format = if is_today { "%H:%M:%S" } else { "%H:%M on %A" };
    time.strftime(format).to_string()
}
