//! `tron.notify`: a command that is told, as JSON on stdin, of walls, halts and the run's end.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::Summary;
use crate::engine::Engine;
use crate::error::OrLog;
use crate::process::{Command, Outcome, Purpose, Runner, env};
use crate::rules::{Due, View};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Notifier<'a> {
    engine: &'a Engine,
    /// What stood at the last look.
    known: BTreeSet<String>,
    /// A thread of its own sends, in order, so that a slow command holds no block up. It ends with
    /// its failures.
    courier: Option<(Sender<String>, JoinHandle<Vec<String>>)>,
}

impl<'a> Notifier<'a> {
    pub fn new(engine: &'a Engine, view: &View) -> Self {
        let courier = engine.repo.config("tron.notify").map(|command| {
            let ((sender, messages), dir) =
                (mpsc::channel::<String>(), engine.repo.primary.clone());
            let runner = engine.runner.clone();
            let send = move |message: String| send(&runner, &command, &dir, &message);
            (
                sender,
                std::thread::spawn(move || messages.into_iter().filter_map(send).collect()),
            )
        });
        let mut notifier = Self {
            engine,
            known: BTreeSet::new(),
            courier,
        };
        // Old walls were told of when they came. A halt may have come from a hook, which tells
        // nobody.
        notifier.known = notifier.walls(view);
        notifier
    }

    pub fn look(&mut self, view: &View) {
        let Some((sender, _)) = &self.courier else {
            return;
        };
        let (halt, mut matters) = (
            view.check_steady()
                .and_then(|()| view.check_unhalted())
                .err(),
            self.walls(view),
        );
        matters.extend(
            halt.map(|halt| self.message("halt", json!({"text": halt.message, "next": halt.help}))),
        );
        for new in matters.difference(&self.known) {
            sender.send(new.clone()).or_log("queue a notification");
        }
        self.known = matters;
    }

    pub fn end(mut self, view: &View, summary: &Summary) {
        self.look(view);
        let message = self.message("end", json!(summary));
        let Some((sender, courier)) = self.courier else {
            return;
        };
        sender.send(message).or_log("queue a notification");
        drop(sender);
        if let Some(failure) = courier
            .join()
            .unwrap_or_else(|_| vec!["its thread died".to_owned()])
            .first()
        {
            self.engine
                .notices
                .warn(format!("tron.notify failed: {failure}"));
        }
    }

    /// The walls that are the operator's now.
    fn walls(&self, view: &View) -> BTreeSet<String> {
        let walls = view
            .active_blocks()
            .filter(|active| {
                active.due() == Due::Operator && !view.viewpoint.is_another_run(active.holder())
            })
            .filter_map(|active| {
                let (wall, next) = (active.progress.stage.wall()?, view.next_for(active.block));
                Some(self.message(
                    "wall",
                    json!({
                        "id": view.id_of(active.block),
                        "block": active.block,
                        "cause": wall.cause,
                        "text": wall.to_string(),
                        "next": next,
                    }),
                ))
            });
        walls.collect()
    }

    fn message(&self, event: &str, fields: Value) -> String {
        let mut message =
            json!({"event": event, "repository": self.engine.repo.primary.to_string_lossy()});
        if let (Some(message), Value::Object(fields)) = (message.as_object_mut(), fields) {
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
