//! The agent programs that we know how to run headless. Each prints one JSON event per line.

mod claude;
mod codex;
mod gemini;
mod opencode;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::agent::{Agent, Answer, Failure, Request, with_model};
use crate::error::{Error, Result};
use crate::process::{Command, Finished, Outcome, Purpose};
use crate::project::REPLY_BYTES;
use crate::state::{Conversation, Usage};
use crate::text;

/// In the order that one is picked when none is chosen.
const DRIVERS: [&dyn Driver; 4] = [&claude::Claude, &codex::Codex, &gemini::Gemini, &opencode::OpenCode];

trait Driver: Sync {
    /// The program's name.
    fn name(&self) -> &'static str;

    /// Every flag, for every turn: a resumed conversation forgets its permissions.
    fn args(&self, request: &Request<'_>, model: Option<&str>, resume: Option<&str>) -> Vec<OsString>;

    fn read(&self, event: &Value, reading: &mut Reading);

    /// Adds what only the exit status or stderr tells.
    fn conclude(&self, _: &Finished, _: &mut Reading) {}
}

/// What a turn's events have told so far.
#[derive(Debug, Default)]
struct Reading {
    id: Option<String>,
    message: String,
    /// What this turn used, and what the program counts over the whole conversation instead.
    used: Usage,
    running_total: Usage,
    /// The failure's text, and its HTTP status if that is known.
    error: Option<(String, Option<u64>)>,
    /// What kind of failure it is, where the driver knows better than the text says.
    failure: Option<Failure>,
    retried: bool,
    denied: Vec<String>,
}

pub struct Program {
    driver: &'static dyn Driver,
    path: PathBuf,
    model: Option<String>,
}

pub fn names() -> String {
    DRIVERS.map(Driver::name).join(", ")
}

pub fn on_path() -> Vec<&'static str> {
    DRIVERS.map(Driver::name).into_iter().filter(|name| which::which(name).is_ok()).collect()
}

pub fn find(name: &str, model: Option<String>) -> Result<Program> {
    let unknown = || {
        Error::invalid(format!("`{name}` is not an agent that git tron knows"))
            .help(format!("use one of {}, or --agent-cmd", names()))
    };
    let driver = DRIVERS.into_iter().find(|driver| driver.name().eq_ignore_ascii_case(name)).ok_or_else(unknown)?;
    let missing =
        |_| Error::invalid(format!("the agent `{name}` is not on PATH")).help("install it, and run it once to log in");
    Ok(Program { driver, path: which::which(driver.name()).map_err(missing)?, model })
}

impl Agent for Program {
    fn name(&self) -> String {
        with_model(self.driver.name(), self.model.as_deref())
    }

    fn turn(&self, request: &Request<'_>) -> Result<Answer> {
        // The id comes from the journal, and must not pass for a flag.
        let resume = request.resume.map(|old| old.id.trim_start_matches('-'));
        let (driver, reading) = (self.driver, Arc::new(Mutex::new(Reading::default())));
        let shared = Arc::clone(&reading);
        let lines = Box::new(move |line: &[u8]| read_line(driver, line, &mut shared.lock()));
        let command = Command {
            args: driver.args(request, self.model.as_deref(), resume),
            lines: Some(lines),
            ..request.command(&self.path)
        };
        let finished = request.runner.run(Purpose::Agent, command)?;
        let reading = std::mem::take(&mut *reading.lock());
        Ok(answer(driver, reading, &finished, request.resume))
    }
}

fn read_line(driver: &dyn Driver, line: &[u8], reading: &mut Reading) {
    if let Ok(event) = serde_json::from_slice(line) {
        driver.read(&event, reading);
        reading.message.drain(..reading.message.len() - text::last_bytes(&reading.message, REPLY_BYTES).len());
        reading.denied.truncate(10);
    }
}

fn answer(driver: &dyn Driver, mut reading: Reading, finished: &Finished, resumed: Option<&Conversation>) -> Answer {
    driver.conclude(finished, &mut reading);
    let Reading { id, message, mut used, running_total, error, failure, denied, .. } = reading;
    let before = resumed.filter(|old| Some(&old.id) == id.as_ref()).map(|old| old.reported).unwrap_or_default();
    // A total that has fallen was begun again, and one that is missing was not reported this time.
    let since = |now: u64, then: u64| now.checked_sub(then).unwrap_or(now);
    used += Usage {
        turns: 0,
        tokens: since(running_total.tokens, before.tokens),
        microdollars: since(running_total.microdollars, before.microdollars),
    };
    let reported = if running_total.is_zero() { before } else { running_total };
    let exit = Answer::of(finished);
    // A program may exit 0 after a failure, so its own flag comes first.
    let (failure, message) = match (error, finished.outcome) {
        (Some((text, status)), _) => (failure.or(Some(classify(&text, status))), text),
        (None, Outcome::Green) => (None, message),
        (None, Outcome::Red) => (Some(classify(&finished.stderr.text, None)), exit.message),
        (None, _) => (exit.failure, exit.message),
    };
    let message = if failure.is_some() { text::clip(&message, 2000) } else { message };
    Answer {
        message,
        failure,
        conversation: id.map(|id| (id, reported)),
        usage: used,
        denied,
        transcript: exit.transcript,
    }
}

/// The programs pass on their vendors' errors as text, so the text is most of what there is to go by.
fn classify(text: &str, status: Option<u64>) -> Failure {
    const FORGOTTEN: &[&str] =
        &["no conversation found", "no rollout found", "error resuming session", "session not found"];
    #[rustfmt::skip]
    const FATAL: &[&str] = &[
        "usage limit", "usage_limit", "hit your limit", "limit reached", "credit balance", "quota exceeded",
        "insufficient_quota", "daily quota", "billing", "unauthorized", "authenticat", "api key", "auth method",
        "/login", "not logged in", "model not found", "modelnotfound",
    ];
    #[rustfmt::skip]
    const TRANSIENT: &[&str] = &[
        "rate limit", "too many requests", "overloaded", "high demand", "temporar", "unavailable", "status 5",
        "connect", "timed out", "timeout", "fetch failed", "network",
    ];
    let text = text.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match status {
        _ if says(FORGOTTEN) => Failure::Forgotten,
        Some(401..=404) => Failure::Fatal,
        _ if says(FATAL) && !says(&["rate limit reached"]) => Failure::Fatal,
        Some(408 | 429 | 500..) => Failure::Transient,
        _ if says(TRANSIENT) => Failure::Transient,
        _ => Failure::Crashed,
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn sum(numbers: &[&Value]) -> u64 {
    numbers.iter().filter_map(|number| number.as_u64()).fold(0, u64::saturating_add)
}

/// A tool's name with its command or file, for telling an agent what it was denied.
fn action(tool: &Value, input: &Value) -> String {
    let subject = ["command", "file_path", "filePath"].iter().find_map(|key| input[key].as_str()).unwrap_or_default();
    text::one_line(&format!("{} {subject}", string(tool)), 200)
}

/// `flag value`, if there is a value.
fn option(flag: &str, value: Option<&str>) -> Vec<OsString> {
    value.into_iter().flat_map(|value| [flag.into(), value.into()]).collect()
}

fn words(line: &str) -> Vec<OsString> {
    line.split(' ').map(OsString::from).collect()
}
