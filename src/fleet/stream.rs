//! A turn as a stream of events, whatever the program behind it prints.

use std::time::{Duration, Instant};

use super::agent::{Answer, Request, Tally};
use super::failure::Failure;
use crate::error::Result;
use crate::process::{Command, CommandObserver, Finished, Outcome, Purpose, Stream};

/// How long a program that has answered, or has been asked to stop, is given to exit by itself.
const TIME_TO_EXIT: Duration = Duration::from_secs(3);

/// Something that has happened in a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TurnEvent {
    /// What the agent wrote, in whole lines.
    Text(String),
    /// The tool, with its command or its file.
    ToolBegan(String),
    ToolEnded {
        output: String,
        failed: bool,
    },
    /// A line that is the program's own, and not the agent's.
    Log(String),
    /// A message for the agent was handed to its program.
    Sent(String),
    /// The agent has had this message.
    Heard(String),
    Tally(Tally),
    /// Something that the operator should hear of.
    Warning(String),
}

/// What an observer wants of a turn under way.
pub enum Order {
    /// Give the agent this message, if the program allows it.
    Send(String),
    /// End the turn, for this reason.
    Cancel(String),
}

/// Whoever follows a turn.
pub trait Observer {
    fn see(&mut self, event: TurnEvent);

    /// Asked several times a second.
    fn orders(&mut self, program: Pulse) -> Vec<Order>;
}

/// How a turn's program is doing.
#[derive(Clone, Copy, Debug)]
pub struct Pulse {
    pub silence: Duration,
    pub takes_messages: bool,
}

/// One turn's exchange with one kind of program.
pub trait Dialogue {
    fn read(&mut self, stream: Stream, line: &[u8]) -> Vec<TurnEvent>;

    /// What is known by now, and was printed in no line.
    fn poll(&mut self, _silence: Duration) -> Vec<TurnEvent> {
        Vec::new()
    }

    /// Whether the program has said all that it will.
    fn is_over(&self) -> bool {
        false
    }

    fn takes_messages(&self) -> bool {
        false
    }

    fn send(&mut self, _message: &str) {}

    /// Asks the program to stop. False if there is no way to ask.
    fn cancel(&mut self) -> bool {
        false
    }

    /// The answer, now that the program has ended, and the last events.
    fn conclude(&mut self, finished: &Finished) -> (Answer, Vec<TurnEvent>);
}

/// Runs `command` as a turn, and reads it with `dialogue`.
pub fn converse(
    request: &Request<'_>,
    command: Command<'_>,
    dialogue: &mut dyn Dialogue,
    observer: &mut dyn Observer,
) -> Result<Answer> {
    let mut turn = Turn {
        dialogue,
        observer,
        idle_limit: request.idle_limit,
        cut_short: None,
        ends_at: None,
    };
    let finished = request.runner.attend(Purpose::Agent, command, &mut turn)?;
    let (answer, last) = turn.dialogue.conclude(&finished);
    turn.pass_on(last);
    let was_ended = finished.outcome == Outcome::TimedOut || turn.ends_at.is_some();
    Ok(match (answer.failure, turn.cut_short) {
        (Some(Failure::TimedOut | Failure::Crashed), Some(cut)) if was_ended => Answer {
            denied: answer.denied,
            ..cut
        },
        _ => answer,
    })
}

struct Turn<'a> {
    dialogue: &'a mut dyn Dialogue,
    observer: &'a mut dyn Observer,
    idle_limit: Option<Duration>,
    /// Why we have ended it, as the answer to give.
    cut_short: Option<Answer>,
    /// When the program is killed if it has not exited.
    ends_at: Option<Instant>,
}

impl Turn<'_> {
    fn pass_on(&mut self, events: Vec<TurnEvent>) {
        events
            .into_iter()
            .for_each(|event| self.observer.see(event));
    }

    fn cut(&mut self, failure: Failure, why: &str) {
        if self.ends_at.is_none() {
            self.cut_short = Some(Answer::failed(failure, why));
            self.ends_at = Some(
                Instant::now()
                    + if self.dialogue.cancel() {
                        TIME_TO_EXIT
                    } else {
                        Duration::ZERO
                    },
            );
        }
    }
}

impl CommandObserver for Turn<'_> {
    fn hear(&mut self, stream: Stream, line: &[u8]) {
        let events = self.dialogue.read(stream, line);
        self.pass_on(events);
    }

    fn should_end(&mut self, silence: Duration) -> bool {
        let events = self.dialogue.poll(silence);
        self.pass_on(events);
        if self.dialogue.is_over() {
            self.ends_at.get_or_insert(Instant::now() + TIME_TO_EXIT);
        } else if self.cut_short.is_none() {
            // A message that came as it answered has given it more to do.
            self.ends_at = None;
        }
        for order in self.observer.orders(Pulse {
            silence,
            takes_messages: self.dialogue.takes_messages(),
        }) {
            match order {
                Order::Cancel(why) => self.cut(Failure::Cancelled, &why),
                Order::Send(message) => {
                    self.dialogue.send(&message);
                    self.observer.see(TurnEvent::Sent(message));
                }
            }
        }
        if self.idle_limit.is_some_and(|limit| silence >= limit) {
            self.cut(
                Failure::TimedOut,
                &format!(
                    "its turn was killed after {} s of silence",
                    silence.as_secs()
                ),
            );
        }
        self.ends_at.is_some_and(|end| Instant::now() >= end)
    }
}

/// A line of output as text, less its line end.
pub fn text_of(line: &[u8]) -> String {
    String::from_utf8_lossy(line)
        .trim_end_matches(['\r', '\n'])
        .to_owned()
}

/// Gathers the final message of a program that sends text in small pieces.
#[derive(Debug, Default)]
pub struct Pieces {
    pub message: String,
    /// How much of the end of the message is not in any event yet.
    unsaid: usize,
    /// A tool has been used since, so the next piece begins another message.
    is_complete: bool,
}

impl Pieces {
    /// Adds a piece, and gives the lines that it completes.
    pub fn add(&mut self, piece: &str) -> Option<TurnEvent> {
        if std::mem::take(&mut self.is_complete) {
            self.message.clear();
        }
        self.message += piece;
        let kept = crate::text::last_bytes(&self.message, crate::project::REPLY_BYTES).len();
        self.message.drain(..self.message.len() - kept);
        self.unsaid = kept.min(self.unsaid + piece.len());
        let (lines, rest) = self.message[kept - self.unsaid..].rsplit_once('\n')?;
        self.unsaid = rest.len();
        Some(TurnEvent::Text(lines.to_owned()))
    }

    /// Takes the program's own word for what the final message is.
    pub fn set(&mut self, message: &str) {
        let message = crate::text::last_bytes(message, crate::project::REPLY_BYTES).to_owned();
        *self = Self {
            message,
            unsaid: 0,
            is_complete: true,
        };
    }

    /// Ends the message, and gives its last line if that had no line end.
    pub fn end(&mut self) -> Option<TurnEvent> {
        self.is_complete = true;
        let rest = &self.message[self.message.len() - std::mem::take(&mut self.unsaid)..];
        (!rest.is_empty()).then(|| TurnEvent::Text(rest.to_owned()))
    }
}
