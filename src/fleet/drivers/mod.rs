//! The agent programs that we know how to run headless. Each prints one JSON event per line.

mod caches;
mod claude;
mod codex;
mod gemini;
mod opencode;
mod reading;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;

use self::reading::{ProgramDialogue, Reading};
use super::agent::{Agent, Answer, Request, with_model};
use super::stream::{self, Observer};
use crate::error::{Context, Error, Result};
use crate::process::{Command, Feed, Finished, Purpose, env};
use crate::state::Conversation;
use crate::text;

/// In the order that one is picked when none is chosen.
const DRIVERS: [&dyn Driver; 4] = [
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::OpenCode,
];

/// What is particular to one program.
trait Driver: Sync {
    /// The program's name.
    fn name(&self) -> &'static str;

    /// Every flag, for every turn: a resumed conversation forgets its permissions.
    fn args(&self, launch: &Launch<'_>) -> Vec<OsString>;

    /// What comes before a conversation's id, to open it for a person.
    fn reopening(&self) -> &'static str {
        "--resume"
    }

    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn prompt(&self, request: &Request<'_>) -> String {
        request.prompt.to_owned()
    }

    /// How it is sent messages in mid-turn, if any version of it can be.
    fn message_input(&self) -> Option<MessageInput> {
        None
    }

    fn read(&self, event: &Value, reading: &mut Reading);

    /// Reads a line of stderr.
    fn read_log(&self, _line: &str, _reading: &mut Reading) {}

    /// Adds what only the exit status tells.
    fn conclude(&self, _: &Finished, _: &mut Reading) {}
}

/// A way to give a program its prompt, and later messages, as lines on a stdin that stays open.
#[derive(Clone, Copy)]
struct MessageInput {
    /// The flag that turns it on. Old versions and wrappers lack it.
    flag: &'static str,
    line: fn(&str) -> String,
}

/// What a driver chooses its flags by.
struct Launch<'a> {
    request: &'a Request<'a>,
    model: Option<&'a str>,
    resume: Option<&'a str>,
    /// The program's `--help`, if it is one whose flags differ by version.
    help: &'a str,
}

pub struct Program {
    driver: &'static dyn Driver,
    path: PathBuf,
    model: Option<String>,
    help: OnceLock<String>,
}

pub fn names() -> String {
    DRIVERS.map(Driver::name).join(", ")
}

pub fn on_path() -> Vec<&'static str> {
    DRIVERS
        .map(Driver::name)
        .into_iter()
        .filter(|name| which::which(name).is_ok())
        .collect()
}

pub fn find(name: &str, model: Option<String>) -> Result<Program> {
    let unknown = || {
        Error::invalid(format!("`{name}` is not an agent that git tron knows")).help(format!(
            "use one of {}; or --agent-acp, or --agent-cmd",
            names()
        ))
    };
    let driver = DRIVERS
        .into_iter()
        .find(|driver| driver.name().eq_ignore_ascii_case(name))
        .ok_or_else(unknown)?;
    let missing = |_| {
        Error::invalid(format!("the agent `{name}` is not on PATH"))
            .help("install it, and run it once to log in")
    };
    Ok(Program {
        driver,
        path: which::which(driver.name()).map_err(missing)?,
        model,
        help: OnceLock::new(),
    })
}

/// The program and the arguments that open a conversation for a person, if its agent is one that
/// has a way.
pub(super) fn to_reopen(conversation: &Conversation) -> Option<(&'static str, Vec<OsString>)> {
    let driver = DRIVERS
        .into_iter()
        .find(|driver| conversation.agent.split(' ').nth(1) == Some(driver.name()))?;
    Some((
        driver.name(),
        option(
            driver.reopening(),
            Some(conversation.id.trim_start_matches('-')),
        ),
    ))
}

impl Program {
    /// What the program says to `--help`. It is asked once, in an empty home and with no keys.
    fn help(&self, request: &Request<'_>) -> Result<&str> {
        if let Some(help) = self.help.get() {
            return Ok(help);
        }
        let home = tempfile::tempdir().could_not("make a temporary folder")?;
        let mut variables = env::exact(&[]);
        variables.insert("HOME".into(), home.path().into());
        let command = Command::new(&self.path, home.path(), variables, Duration::from_secs(10));
        let finished = request.runner.run(
            Purpose::Agent,
            Command {
                args: words("--help"),
                ..command
            },
        )?;
        Ok(self.help.get_or_init(|| finished.stdout.text))
    }
}

impl Agent for Program {
    fn name(&self) -> String {
        with_model(self.driver.name(), self.model.as_deref())
    }

    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer> {
        let (driver, prompt) = (self.driver, self.driver.prompt(request));
        // The id comes from the journal, and must not pass for a flag.
        let resume = request.resume.map(|old| old.id.trim_start_matches('-'));
        let help = if driver.message_input().is_some() {
            self.help(request)?
        } else {
            ""
        };
        let args = driver.args(&Launch {
            request,
            model: self.model.as_deref(),
            resume,
            help,
        });
        let mut command = Command {
            args,
            stdin: &prompt,
            ..request.command(&self.path)
        };
        command.env.extend(
            driver
                .variables()
                .iter()
                .map(|&(name, value)| (name.into(), value.into())),
        );
        let mut dialogue = ProgramDialogue::new(driver, request.resume);
        if let Some(input) = driver
            .message_input()
            .filter(|input| help.contains(input.flag))
        {
            let (feed, stdin) = Feed::new().could_not("open the agent's input")?;
            feed.send_line((input.line)(&prompt));
            (command.open_stdin, dialogue.input) = (Some(stdin), Some((feed, input)));
        }
        stream::converse(request, command, &mut dialogue, observer)
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The sum of some of an object's numbers.
fn sum(object: &Value, keys: &[&str]) -> u64 {
    keys.iter()
        .filter_map(|key| object[key].as_u64())
        .fold(0, u64::saturating_add)
}

/// A tool's name with its command or file.
pub(super) fn action(tool: &str, input: &Value) -> String {
    let keys = [
        "command",
        "file_path",
        "filePath",
        "pattern",
        "path",
        "url",
        "query",
        "description",
    ];
    let subject = keys
        .iter()
        .find_map(|key| input[key].as_str())
        .unwrap_or_default();
    text::one_line(&format!("{tool} {subject}"), 200)
}

/// `flag value`, if there is a value.
fn option(flag: &str, value: Option<&str>) -> Vec<OsString> {
    value
        .into_iter()
        .flat_map(|value| [flag.into(), value.into()])
        .collect()
}

/// `flag folder`, for each folder.
fn each_folder<'p>(flag: &str, folders: impl IntoIterator<Item = &'p PathBuf>) -> Vec<OsString> {
    folders
        .into_iter()
        .flat_map(|folder| [flag.into(), folder.into()])
        .collect()
}

fn words(line: &str) -> Vec<OsString> {
    line.split_whitespace().map(OsString::from).collect()
}
