//! `tron.notify`: a command that is told, as JSON on stdin, of walls, halts and the run's end.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::summary::Summary;
use crate::engine::Engine;
use crate::error::OrLog;
use crate::process::{Command, Outcome, Purpose, Runner, env};
use crate::rules::{Due, View};

/// How long the command may take over one notification.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Tells the `tron.notify` command of each new thing that needs the operator.
pub(super) struct Notifier<'a> {
    engine: &'a Engine,
    /// The notifications of the walls and the halt that stood at the last look. None of them is
    /// sent again while it stands.
    known: BTreeSet<String>,
    /// None if `tron.notify` is not set.
    queue: Option<Queue>,
}

/// Sends notifications in order, on a thread of its own, so that a slow command holds no block up.
struct Queue {
    sender: Sender<String>,
    /// The thread returns what went wrong with each notification that failed.
    thread: JoinHandle<Vec<String>>,
}

impl Queue {
    /// Starts the thread that runs `command` in `dir` for each notification.
    fn start(runner: Runner, command: String, dir: PathBuf) -> Self {
        let (sender, messages) = mpsc::channel::<String>();
        let thread = std::thread::spawn(move || {
            let mut failures = Vec::new();
            for message in messages {
                if let Some(failure) = send(&runner, &command, &dir, &message) {
                    failures.push(failure);
                }
            }
            failures
        });
        Self { sender, thread }
    }

    fn push(&self, message: String) {
        self.sender.send(message).or_log("queue a notification");
    }

    /// Waits until everything is sent, and returns the failures.
    fn finish(self) -> Vec<String> {
        drop(self.sender);
        self.thread
            .join()
            .unwrap_or_else(|_| vec!["its thread died".to_owned()])
    }
}

impl<'a> Notifier<'a> {
    /// A notifier for a run that begins at `view`.
    pub fn new(engine: &'a Engine, view: &View) -> Self {
        let queue = engine.repo.config("tron.notify").map(|command| {
            Queue::start(engine.runner.clone(), command, engine.repo.primary.clone())
        });
        let mut notifier = Self {
            engine,
            known: BTreeSet::new(),
            queue,
        };
        // Old walls were told of when they came. A halt may have come from a hook, which tells
        // nobody.
        notifier.known = notifier.walls(view);
        notifier
    }

    /// Sends a notification for each wall or halt that is new in `view`.
    pub fn look(&mut self, view: &View) {
        let Some(queue) = &self.queue else {
            return;
        };
        let halt = view
            .check_trunk_unmoved()
            .err()
            .or_else(|| view.check_unhalted().err());
        let mut standing = self.walls(view);
        if let Some(halt) = halt {
            let fields = json!({"text": halt.message, "next": halt.help});
            standing.insert(self.message("halt", fields));
        }

        for new in standing.difference(&self.known) {
            queue.push(new.clone());
        }
        self.known = standing;
    }

    /// Tells of the run's end, waits until everything is sent, and warns of the first failure.
    pub fn end(mut self, view: &View, summary: &Summary) {
        self.look(view);
        let message = self.message("end", json!(summary));
        let Some(queue) = self.queue else {
            return;
        };
        queue.push(message);

        let failures = queue.finish();
        if let Some(failure) = failures.first() {
            self.engine
                .notices
                .warn(format!("tron.notify failed: {failure}"));
        }
    }

    /// A notification for each wall that waits for the operator, apart from other runs' walls.
    fn walls(&self, view: &View) -> BTreeSet<String> {
        let mut messages = BTreeSet::new();
        for active in view.active_blocks() {
            if active.due() != Due::Operator || view.viewpoint.is_another_run(active.holder()) {
                continue;
            }
            let Some(wall) = active.progress.stage.wall() else {
                continue;
            };
            let fields = json!({
                "id": view.id_of(active.block),
                "block": active.block,
                "cause": wall.cause,
                "text": wall.to_string(),
                "next": view.next_for(active.block),
            });
            messages.insert(self.message("wall", fields));
        }
        messages
    }

    /// A notification as a line of JSON, with the event's name, the repository and `fields`.
    fn message(&self, event: &str, fields: Value) -> String {
        let mut message =
            json!({"event": event, "repository": self.engine.repo.primary.to_string_lossy()});
        if let Value::Object(message) = &mut message
            && let Value::Object(fields) = fields
        {
            message.extend(fields);
        }
        format!("{message}\n")
    }
}

/// Runs the command for one message. Gives what went wrong, if anything did.
fn send(runner: &Runner, command: &str, dir: &Path, message: &str) -> Option<String> {
    let command = Command {
        stdin: message,
        ..Command::shell(command, dir, env::inherited(), TIMEOUT)
    };
    match runner.run(Purpose::Notification, command) {
        Ok(finished) if finished.outcome == Outcome::Green => None,
        Ok(finished) => Some(format!("{} {}", finished.outcome, finished.excerpt())),
        Err(error) => Some(error.message),
    }
}
