//! What a program's events add up to, whichever driver reads them.

use std::collections::HashMap;
use std::time::Duration;

use super::{Driver, MessageInput};
use crate::fleet::agent::{Answer, Tally};
use crate::fleet::failure::Failure;
use crate::fleet::stream::{self, Dialogue, Pieces, TurnEvent};
use crate::process::{Feed, Finished, Stream};
use crate::state::{Conversation, Usage};
use crate::text;

/// A silence this long, after a usage limit was logged, is the program's own wait for the reset.
const WAITING_FOR_A_RESET: Duration = Duration::from_secs(60);

/// What a turn's events have told so far.
#[derive(Debug, Default)]
pub(super) struct Reading {
    /// Those that have not been passed on yet.
    pub events: Vec<TurnEvent>,
    pub id: Option<String>,
    pub text: Pieces,
    /// The model has said or done something, so the conversation has had its prompt.
    pub has_begun: bool,
    /// The program has said that the turn ended well. Its exit then counts for nothing.
    pub is_complete: bool,
    /// What this turn used, and what the program counts over the whole conversation.
    pub used: Usage,
    pub running_total: Usage,
    /// The tokens of each request to the model, as input and output, by its id.
    pub requests: HashMap<String, [u64; 2]>,
    /// What each tool that is running was asked to do, by the id of its call.
    pub tools: HashMap<String, String>,
    /// The failure's text, and its HTTP status if that is known.
    pub error: Option<(String, Option<u64>)>,
    /// What kind of failure it is, where the program's own fields say.
    pub failure: Option<Failure>,
    /// A usage limit that the program has logged, and may be waiting out in silence.
    pub logged_limit: Option<String>,
    pub retried: bool,
    /// It reported an error, and then went on to answer.
    pub has_recovered: bool,
    pub denied: Vec<String>,
}

impl Reading {
    /// A whole message of the agent's.
    pub fn say(&mut self, message: &str) {
        self.text.end();
        self.say_piece(message);
        self.events.extend(self.text.end());
    }

    pub fn say_piece(&mut self, piece: &str) {
        self.has_begun = true;
        self.events.extend(self.text.add(piece));
    }

    pub fn begin_tool(&mut self, action: String) {
        self.has_begun = true;
        self.events.extend(
            self.text
                .end()
                .into_iter()
                .chain([TurnEvent::ToolBegan(action)]),
        );
    }

    pub fn log(&mut self, line: String) {
        self.events.push(TurnEvent::Log(line));
    }
}

pub(super) struct ProgramDialogue<'a> {
    driver: &'a dyn Driver,
    resumed: Option<&'a Conversation>,
    pub input: Option<(Feed, MessageInput)>,
    pub reading: Reading,
    /// The last that was passed on.
    tally: Tally,
    /// The program is waiting out a usage limit, which the run does better.
    is_stalled: bool,
}

impl<'a> ProgramDialogue<'a> {
    pub fn new(driver: &'a dyn Driver, resumed: Option<&'a Conversation>) -> Self {
        Self {
            driver,
            resumed,
            input: None,
            reading: Reading::default(),
            tally: Tally::default(),
            is_stalled: false,
        }
    }

    fn news(&mut self) -> Vec<TurnEvent> {
        let Reading {
            id,
            used,
            running_total,
            has_begun,
            is_complete,
            ..
        } = &self.reading;
        let resumed = self
            .resumed
            .filter(|old| id.as_ref().is_none_or(|id| *id == old.id));
        let before = resumed.map(|old| old.reported).unwrap_or_default();
        // A total that has fallen was begun again, or has lost a turn that was killed.
        let since = |now: u64, then: u64, seen: u64| {
            now.checked_sub(then)
                .unwrap_or(if seen > 0 { 0 } else { now })
        };
        let usage = used.at_least(Usage {
            turns: 0,
            tokens: since(running_total.tokens, before.tokens, used.tokens),
            microdollars: since(
                running_total.microdollars,
                before.microdollars,
                used.microdollars,
            ),
        });
        // The next total will include what a killed turn used, and that must not count twice.
        let mut reported = if running_total.is_zero() {
            before
        } else {
            *running_total
        };
        reported += if running_total.is_zero() {
            usage
        } else {
            Usage::default()
        };
        let id = id
            .clone()
            .filter(|_| *has_begun || *is_complete)
            .or(resumed.map(|old| old.id.clone()));
        let tally = Tally {
            usage,
            conversation: id.map(|id| (id, reported)),
        };
        let mut events = std::mem::take(&mut self.reading.events);
        if tally != self.tally {
            self.tally = tally.clone();
            events.push(TurnEvent::Tally(tally));
        }
        events
    }

    fn take_logged_limit(&mut self) {
        if let Some(cause) = self.reading.logged_limit.take() {
            self.reading.failure = Some(Failure::limit_in(&cause));
            (self.reading.error, self.is_stalled) = (Some((cause, None)), true);
        }
    }
}

impl Dialogue for ProgramDialogue<'_> {
    fn read(&mut self, stream: Stream, line: &[u8]) -> Vec<TurnEvent> {
        match (stream, serde_json::from_slice(line)) {
            (Stream::Stdout, Ok(event)) => {
                self.reading.logged_limit = None;
                self.driver.read(&event, &mut self.reading);
                self.reading.denied.truncate(10);
            }
            _ => {
                let line = stream::text_of(line);
                self.driver.read_log(&line, &mut self.reading);
                self.reading.log(line);
            }
        }
        // It does not exit while its input is open.
        self.input
            .take_if(|_| self.reading.is_complete || self.reading.error.is_some());
        self.news()
    }

    fn poll(&mut self, silence: Duration) -> Vec<TurnEvent> {
        if silence >= WAITING_FOR_A_RESET {
            self.take_logged_limit();
        }
        Vec::new()
    }

    fn is_over(&self) -> bool {
        self.reading.is_complete || self.is_stalled
    }

    fn takes_messages(&self) -> bool {
        self.input.is_some()
    }

    fn send(&mut self, message: &str) {
        self.input
            .iter()
            .for_each(|(feed, input)| feed.send_line((input.line)(message)));
    }

    fn conclude(&mut self, finished: &Finished) -> (Answer, Vec<TurnEvent>) {
        if finished.outcome == crate::process::Outcome::TimedOut {
            self.take_logged_limit();
        }
        self.driver.conclude(finished, &mut self.reading);
        let reading = &mut self.reading;
        let exit = Answer::of_exit(finished).filter(|_| !reading.is_complete);
        reading.events.extend(reading.text.end());
        // A program may exit 0 after a failure, so its own flag comes first.
        let answer = match (&reading.error, exit) {
            (Some((text, status)), _) => Answer::failed(
                reading
                    .failure
                    .unwrap_or_else(|| Failure::classify(text, *status)),
                text,
            ),
            (None, Some(exit)) if exit.failure == Some(Failure::Crashed) => Answer {
                failure: Some(Failure::classify(
                    text::last_bytes(&finished.stderr.text, 1000),
                    None,
                )),
                ..exit
            },
            (None, Some(exit)) => exit,
            (None, None) => Answer::said(reading.text.message.clone()),
        };
        (
            Answer {
                denied: reading.denied.clone(),
                ..answer
            },
            self.news(),
        )
    }
}
