//! `--agent-cmd`: a line of shell, with the prompt on stdin and the reply on stdout.

use std::time::Duration;

use serde::Deserialize;
use tempfile::NamedTempFile;

use super::agent::{Agent, Answer, Request, Tally, with_model};
use super::failure::{self, Failure};
use super::stream::{self, Dialogue, Observer, TurnEvent};
use crate::error::{Context, Result};
use crate::process::{Finished, Outcome, Stream};
use crate::state::Usage;
use crate::{files, text};

/// `EX_TEMPFAIL`, by which the command says to wait and try again.
const TRY_LATER: i32 = 75;
const USAGE_BYTES: u64 = 1 << 20;

/// It has no memory, so each of its prompts stands alone.
pub struct ShellAgent {
    pub command: String,
    pub model: Option<String>,
}

impl Agent for ShellAgent {
    fn name(&self) -> String {
        // The command line may hold a key, and the name is committed.
        with_model("agent-cmd", self.model.as_deref())
    }

    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer> {
        let usage_file =
            NamedTempFile::with_prefix("tron-usage-").could_not("make the file for TRON_USAGE")?;
        let mut command = request.shell_command(&self.command, self.model.as_deref());
        command
            .env
            .insert("TRON_USAGE".into(), usage_file.path().into());
        stream::converse(
            request,
            command,
            &mut ShellDialogue {
                usage_file,
                usage: Usage::default(),
            },
            observer,
        )
    }
}

struct ShellDialogue {
    usage_file: NamedTempFile,
    usage: Usage,
}

/// One of the objects in the file that `TRON_USAGE` names.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reported {
    #[serde(alias = "total_tokens")]
    tokens: Option<u64>,
    input_tokens: u64,
    output_tokens: u64,
    #[serde(alias = "cost", alias = "cost_usd", alias = "total_cost_usd")]
    dollars: f64,
    microdollars: u64,
}

impl ShellDialogue {
    /// The sum of what the command has reported, up to the first thing that is no report, and what
    /// is wrong with that.
    fn reported(&self) -> (Usage, Option<String>) {
        let (mut total, path) = (Usage::default(), self.usage_file.path());
        if path.metadata().is_ok_and(|file| file.len() > USAGE_BYTES) {
            return (
                total,
                Some("it is larger than the limit of 1 MiB".to_owned()),
            );
        }
        let text = match files::read_text(path) {
            Ok(text) => text,
            Err(error) => return (total, Some(error.message)),
        };
        for report in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'))
            .into_iter::<Reported>()
        {
            let report = match report {
                Ok(report) => report,
                Err(error) => return (total, Some(error.to_string())),
            };
            let tokens = report
                .tokens
                .unwrap_or(report.input_tokens.saturating_add(report.output_tokens));
            let microdollars = report
                .microdollars
                .max(Usage::microdollars_in(report.dollars));
            total += Usage {
                turns: 0,
                tokens,
                microdollars,
            };
        }
        (total, None)
    }
}

impl Dialogue for ShellDialogue {
    fn read(&mut self, stream: Stream, line: &[u8]) -> Vec<TurnEvent> {
        let line = stream::text_of(line);
        vec![if stream == Stream::Stdout {
            TurnEvent::Text(line)
        } else {
            TurnEvent::Log(line)
        }]
    }

    /// The file may be half written, so what was counted once stays counted.
    fn poll(&mut self, _: Duration) -> Vec<TurnEvent> {
        let usage = self.reported().0.at_least(self.usage);
        let is_new = std::mem::replace(&mut self.usage, usage) != usage;
        Vec::from_iter(is_new.then_some(TurnEvent::Tally(Tally {
            usage,
            conversation: None,
        })))
    }

    fn conclude(&mut self, finished: &Finished) -> (Answer, Vec<TurnEvent>) {
        let mut events = self.poll(Duration::ZERO);
        let unread = |why| {
            format!(r#"TRON_USAGE was not read, and takes JSON such as {{"tokens": 1200}}: {why}"#)
        };
        events.extend(self.reported().1.map(|why| TurnEvent::Warning(unread(why))));
        let Some(mut answer) = Answer::of_exit(finished) else {
            return (Answer::said(reply(finished)), events);
        };
        if finished.outcome == Outcome::CouldNotStart {
            answer.message += "\nIt runs in another checkout, so name a script that is not committed by its absolute path.";
        } else if answer.failure == Some(Failure::Crashed) {
            // What it printed earlier is the agent's work, which may be about anything.
            let last = [&finished.stdout, &finished.stderr]
                .map(|tail| last_line(&tail.text))
                .join("\n");
            answer.failure = Some(match Failure::classify(&last, None) {
                _ if finished.code == Some(TRY_LATER) => {
                    failure::reset_time(&last, &jiff::ZonedDateTime::now())
                        .map_or(Failure::Transient, |at| Failure::Limit(Some(at)))
                }
                limit @ Failure::Limit(_) => limit,
                _ => Failure::Crashed,
            });
        }
        (answer, events)
    }
}

fn last_line(output: &str) -> &str {
    text::last_bytes(output.trim_end().lines().last().unwrap_or_default(), 2000)
}

fn reply(Finished { stdout, .. }: &Finished) -> String {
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
