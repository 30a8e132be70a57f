//! `--agent-cmd`: a line of shell, with the prompt on stdin and the reply on stdout.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::engine::workspace::sandbox::AgentProgram;
use crate::error::{Context, Result};
use crate::fleet::agent::dialogue::{self, Dialogue};
use crate::fleet::agent::{
    Agent, Answer, Failure, Observer, Request, Tally, TurnEvent, name_with_model, reset_time,
};
use crate::process::{Finished, Outcome, Stream, Tail};
use crate::state::Usage;
use crate::{files, text};

/// `EX_TEMPFAIL`, by which the command says to wait and try again.
const TRY_LATER: i32 = 75;
/// The size past which the usage file is not read.
const MAX_USAGE_BYTES: u64 = 1 << 20;

/// An agent that is a shell command. The command has no memory, so each of its prompts stands
/// alone.
pub struct ShellAgent {
    pub command: String,
    pub model: Option<String>,
}

impl Agent for ShellAgent {
    fn name(&self) -> String {
        // The command line may hold a key, and the name is committed.
        name_with_model("agent-cmd", self.model.as_deref())
    }

    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer> {
        let usage_file =
            NamedTempFile::with_prefix("tron-usage-").could_not("make the file for TRON_USAGE")?;
        let mut command = request.shell_command(&self.command, self.model.as_deref());
        command
            .env
            .insert("TRON_USAGE".into(), usage_file.path().into());
        command.outputs.push(usage_file.path().to_owned());
        let mut dialogue = ShellDialogue {
            usage_file,
            usage: Usage::default(),
        };
        dialogue::run_turn(
            request,
            AgentProgram::Shell(&self.command),
            command,
            &mut dialogue,
            observer,
        )
    }
}

/// One turn's exchange with a shell command.
struct ShellDialogue {
    /// The file that `TRON_USAGE` names, to which the command may write what it has used.
    usage_file: NamedTempFile,
    /// The usage that was last passed on.
    usage: Usage,
}

/// One of the objects in the file that `TRON_USAGE` names.
#[derive(Default, Deserialize)]
#[serde(default)]
struct UsageReport {
    #[serde(alias = "total_tokens")]
    tokens: Option<u64>,
    input_tokens: u64,
    output_tokens: u64,
    #[serde(alias = "cost", alias = "cost_usd", alias = "total_cost_usd")]
    dollars: f64,
    microdollars: u64,
}

impl UsageReport {
    fn usage(&self) -> Usage {
        let in_and_out = self.input_tokens.saturating_add(self.output_tokens);
        Usage {
            turns: 0,
            tokens: self.tokens.unwrap_or(in_and_out),
            microdollars: self.microdollars.max(Usage::microdollars_in(self.dollars)),
        }
    }
}

/// What could be read from the usage file.
#[derive(Default)]
struct UsageRead {
    /// The sum of the reports, up to the first thing that is no report.
    total: Usage,
    /// Why the rest of the file was not read. None if all of it was.
    problem: Option<String>,
}

/// Adds up the reports in the usage file at `path`.
fn read_usage(path: &Path) -> UsageRead {
    let mut read = UsageRead::default();
    if path
        .metadata()
        .is_ok_and(|file| file.len() > MAX_USAGE_BYTES)
    {
        read.problem = Some("it is larger than the limit of 1 MiB".to_owned());
        return read;
    }
    let text = match files::read_text(path) {
        Ok(text) => text,
        Err(error) => {
            read.problem = Some(error.message);
            return read;
        }
    };

    let json = text.trim_start_matches('\u{feff}');
    for report in serde_json::Deserializer::from_str(json).into_iter::<UsageReport>() {
        match report {
            Ok(report) => read.total += report.usage(),
            Err(error) => {
                read.problem = Some(error.to_string());
                break;
            }
        }
    }
    read
}

impl Dialogue for ShellDialogue {
    fn read(&mut self, stream: Stream, line: &[u8]) -> Vec<TurnEvent> {
        let line = dialogue::text_of(line);
        match stream {
            Stream::Stdout => vec![TurnEvent::Text(line)],
            Stream::Stderr => vec![TurnEvent::Log(line)],
        }
    }

    /// Reads the usage file. The file may be half written, so what was counted once stays counted.
    fn poll(&mut self, _: Duration) -> Vec<TurnEvent> {
        let usage = read_usage(self.usage_file.path())
            .total
            .at_least(self.usage);
        if usage == self.usage {
            return Vec::new();
        }
        self.usage = usage;
        vec![TurnEvent::Tally(Tally {
            usage,
            conversation: None,
        })]
    }

    fn conclude(&mut self, finished: &Finished) -> (Answer, Vec<TurnEvent>) {
        let mut events = self.poll(Duration::ZERO);
        if let Some(why) = read_usage(self.usage_file.path()).problem {
            events.push(TurnEvent::Warning(format!(
                r#"TRON_USAGE was not read, and takes JSON such as {{"tokens": 1200}}: {why}"#
            )));
        }

        let Some(mut answer) = Answer::from_failed_exit(finished) else {
            return (Answer::said(reply_in(&finished.stdout)), events);
        };
        if finished.outcome == Outcome::CouldNotStart {
            answer.message += "\nIt runs in another checkout, so name a script that is not \
                               committed by its absolute path.";
        } else if answer.failure == Some(Failure::Crashed) {
            answer.failure = Some(classify_failure(finished));
        }
        (answer, events)
    }
}

/// Tells a limit or a passing fault from a crash, by a failed command's exit status and last lines.
fn classify_failure(finished: &Finished) -> Failure {
    // What the command printed earlier is the agent's work, which may be about anything.
    let last = [&finished.stdout, &finished.stderr]
        .map(|tail| last_line(&tail.text))
        .join("\n");
    if finished.code == Some(TRY_LATER) {
        return match reset_time(&last, &jiff::ZonedDateTime::now()) {
            Some(reset) => Failure::Limit(Some(reset)),
            None => Failure::Transient,
        };
    }
    match Failure::classify(&last, None) {
        failure @ (Failure::Limit(_) | Failure::NoCredit) => failure,
        _ => Failure::Crashed,
    }
}

fn last_line(output: &str) -> &str {
    text::last_bytes(output.trim_end().lines().last().unwrap_or_default(), 2000)
}

/// The agent's reply in `stdout`. If the start was dropped and the rest has no reply word, a note
/// says so.
fn reply_in(stdout: &Tail) -> String {
    if !stdout.cut {
        return stdout.text.clone();
    }
    // The first line of a tail is only the end of one, and what came before it is not read.
    let rest = stdout.text.split_once('\n').unwrap_or_default().1;
    let why = if rest.contains(">>") {
        ""
    } else {
        "(The reply was past the limit of 1 MiB, and only its end was read.)"
    };
    format!("{rest}{why}")
}
