//! Runs an agent's program for one turn, and reads what it prints as a stream of events.

use std::time::{Duration, Instant};

use super::events::{Observer, Order, ProgramStatus, TurnEvent};
use super::{Answer, Failure, Request};
use crate::engine::workspace::sandbox::{AgentProgram, Cell};
use crate::error::Result;
use crate::process::{Command, CommandObserver, Finished, Outcome, Purpose, Stream};

/// How long a program that has answered, or has been asked to stop, is given to exit by itself.
const TIME_TO_EXIT: Duration = Duration::from_secs(3);

/// One turn's exchange with one kind of program: how to read its output, and how to write to it.
pub trait Dialogue {
    /// Reads one line of the program's output, and returns the events that the line tells of.
    fn read(&mut self, stream: Stream, line: &[u8]) -> Vec<TurnEvent>;

    /// Returns the events that are known by now, though no line told of them.
    fn poll(&mut self, _silence: Duration) -> Vec<TurnEvent> {
        Vec::new()
    }

    /// Whether the program has said all that it will.
    fn is_over(&self) -> bool {
        false
    }

    /// Whether the agent can be sent a message now.
    fn takes_messages(&self) -> bool {
        false
    }

    /// Gives the agent a message in mid-turn.
    fn send(&mut self, _message: &str) {}

    /// Asks the program to stop. False if there is no way to ask.
    fn cancel(&mut self) -> bool {
        false
    }

    /// Returns the answer and the last events, once the program has ended.
    fn conclude(&mut self, finished: &Finished) -> (Answer, Vec<TurnEvent>);
}

/// Runs `command`, which starts `program`, as a turn, and reads it with `dialogue`.
pub fn run_turn(
    request: &Request<'_>,
    program: AgentProgram<'_>,
    command: Command<'_>,
    dialogue: &mut dyn Dialogue,
    observer: &mut dyn Observer,
) -> Result<Answer> {
    let mut turn = RunningTurn {
        dialogue,
        observer,
        idle_limit: request.idle_limit,
        cut_short: None,
        ends_at: None,
    };
    let cell = Cell {
        destination: request.destination.clone(),
        agent: Some(program),
        ..Cell::new(Purpose::Agent, &request.worktree, &request.workflow.gate)
    };
    let finished = request.sandbox.run(&cell, command, Some(&mut turn))?;
    let (answer, last) = turn.dialogue.conclude(&finished);
    turn.pass_on(last);

    let was_ended = finished.outcome == Outcome::TimedOut || turn.ends_at.is_some();
    let looks_killed = matches!(answer.failure, Some(Failure::TimedOut | Failure::Crashed));
    // If we ended the program, our reason says more than its exit does.
    if was_ended
        && looks_killed
        && let Some(ours) = turn.cut_short
    {
        return Ok(Answer {
            denied: answer.denied,
            ..ours
        });
    }
    Ok(answer)
}

/// Stands between a running program and the turn's observer, and decides when to kill the program.
struct RunningTurn<'a> {
    dialogue: &'a mut dyn Dialogue,
    observer: &'a mut dyn Observer,
    idle_limit: Option<Duration>,
    /// The answer that says why we ended the turn, if we have.
    cut_short: Option<Answer>,
    /// When the program is killed if it has not exited.
    ends_at: Option<Instant>,
}

impl RunningTurn<'_> {
    fn pass_on(&mut self, events: Vec<TurnEvent>) {
        for event in events {
            self.observer.see(event);
        }
    }

    /// Ends the turn with `failure`, unless it is ending already. A program that can be asked to
    /// stop is given time to exit.
    fn cut_short_with(&mut self, failure: Failure, why: &str) {
        if self.ends_at.is_some() {
            return;
        }
        self.cut_short = Some(Answer::failed(failure, why));
        let now = Instant::now();
        let was_asked = self.dialogue.cancel();
        self.ends_at = Some(if was_asked { now + TIME_TO_EXIT } else { now });
    }
}

impl CommandObserver for RunningTurn<'_> {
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
            // A message that came as the agent answered has given it more to do.
            self.ends_at = None;
        }

        let status = ProgramStatus {
            silence,
            takes_messages: self.dialogue.takes_messages(),
        };
        for order in self.observer.orders(status) {
            match order {
                Order::Cancel(why) => self.cut_short_with(Failure::Cancelled, &why),
                Order::Send(message) => {
                    self.dialogue.send(&message);
                    self.observer.see(TurnEvent::Sent(message));
                }
            }
        }

        if self.idle_limit.is_some_and(|limit| silence >= limit) {
            self.cut_short_with(
                Failure::Silent,
                &format!(
                    "its turn was killed after {} s of silence",
                    silence.as_secs()
                ),
            );
        }
        self.ends_at.is_some_and(|end| Instant::now() >= end)
    }
}

/// A line of output as text, without its line end.
pub fn text_of(line: &[u8]) -> String {
    String::from_utf8_lossy(line)
        .trim_end_matches(['\r', '\n'])
        .to_owned()
}
