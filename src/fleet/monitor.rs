//! Follows one turn: writes its transcript, counts what it spends, shows it to other processes, and
//! passes on orders.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::agent::{Answer, Tally};
use super::brake::Brake;
use super::stream::{Observer, Order, Pulse, TurnEvent};
use crate::engine::Engine;
use crate::engine::briefs::Briefing;
use crate::engine::live::{EntryKind, LiveTurn, Transcript};
use crate::error::{OrLog, Result};
use crate::project::{BlockName, Role, Word};
use crate::state::{Conversation, Turn, Usage};
use crate::text;

/// How long a turn is given to end by itself once the budget is far exceeded. Many report their
/// cost as they end.
const GRACE: Duration = Duration::from_secs(1);
/// How much of the end of a tool's output a transcript has.
const OUTPUT_BYTES: usize = 4000;

/// The observer of any turn. It keeps the transcript and the tally.
pub(super) struct Monitor<'a> {
    engine: &'a Engine,
    brake: &'a Brake,
    /// A transcript is a local log, and no turn fails for want of one.
    transcript: Option<Transcript>,
    pub tally: Tally,
    activity: String,
    over_budget_since: Option<Instant>,
    /// The role to name as each of its tools is told to the operator, for a turn that no board
    /// shows.
    aloud: Option<Role>,
}

impl<'a> Monitor<'a> {
    pub fn new(
        engine: &'a Engine,
        brake: &'a Brake,
        block: Option<&BlockName>,
        word: Word,
        prompt: &str,
    ) -> Self {
        let transcript = engine.runs.live.begin_transcript(block, word, prompt);
        let transcript = transcript.inspect_err(|error| {
            engine
                .notices
                .warn(format!("this turn has no transcript: {error}"))
        });
        let (tally, activity) = Default::default();
        Self {
            engine,
            brake,
            transcript: transcript.ok(),
            tally,
            activity,
            over_budget_since: None,
            aloud: None,
        }
    }

    pub fn told_aloud(self, role: Role) -> Self {
        Self {
            aloud: Some(role),
            ..self
        }
    }

    /// Ends the transcript, and gives what the turn cost.
    pub fn end(&mut self, answer: &Answer) -> Usage {
        let (turn, usage) = (
            Usage {
                turns: 1,
                ..Usage::default()
            },
            Usage {
                turns: 1,
                ..self.tally.usage
            },
        );
        self.brake.spend(turn);
        let failure = answer
            .failure
            .map(|_| format!("; it failed: {}", answer.message))
            .unwrap_or_default();
        self.write(EntryKind::End, &format!("{usage}{failure}"));
        usage
    }

    fn write(&mut self, kind: EntryKind, text: &str) {
        if let Some(Err(error)) = self
            .transcript
            .as_mut()
            .map(|transcript| transcript.add(kind, text))
        {
            self.engine
                .notices
                .warn(format!("this turn's transcript ends early: {error}"));
            self.transcript = None;
        }
    }
}

impl Observer for Monitor<'_> {
    fn see(&mut self, event: TurnEvent) {
        let (kind, text) = match &event {
            TurnEvent::Text(text) => (EntryKind::Says, text.as_str()),
            TurnEvent::ToolBegan(action) => (EntryKind::Tool, action.as_str()),
            TurnEvent::ToolEnded { output, failed } => (
                if *failed {
                    EntryKind::Failed
                } else {
                    EntryKind::Result
                },
                text::last_bytes(output, OUTPUT_BYTES),
            ),
            TurnEvent::Log(line) => (EntryKind::Log, line.as_str()),
            TurnEvent::Sent(message) => (EntryKind::Told, message.as_str()),
            TurnEvent::Heard(_) => return,
            TurnEvent::Warning(warning) => return self.engine.notices.warn(warning),
            TurnEvent::Tally(tally) => {
                let usage = tally.usage.at_least(self.tally.usage);
                self.brake.spend(usage.since(self.tally.usage));
                self.tally = Tally {
                    usage,
                    conversation: tally.conversation.clone(),
                };
                return;
            }
        };
        let last_line = text.trim_end().lines().next_back().unwrap_or_default();
        if matches!(kind, EntryKind::Says | EntryKind::Tool | EntryKind::Log)
            && !last_line.is_empty()
        {
            self.activity = text::clip(last_line, 1000);
        }
        if let Some(role) = self.aloud.filter(|_| matches!(kind, EntryKind::Tool)) {
            self.engine
                .notices
                .busy(None, format!("  {role}: {}", text::one_line(text, 100)));
        }
        self.write(kind, text);
    }

    fn orders(&mut self, _: Pulse) -> Vec<Order> {
        let since = self
            .brake
            .is_far_over_budget()
            .then(|| *self.over_budget_since.get_or_insert_with(Instant::now));
        let cancel = || Order::Cancel("it was ended, far past the run's budget".to_owned());
        Vec::from_iter(
            since
                .filter(|since| since.elapsed() >= GRACE)
                .map(|_| cancel()),
        )
    }
}

/// The observer of a block's turn. It also keeps the turn in sight of other processes, and the
/// operator in touch with it.
pub(super) struct BlockMonitor<'a> {
    monitor: Monitor<'a>,
    briefing: &'a Briefing,
    /// The record of the turn, as far as it is known.
    turn: Turn,
    began: Timestamp,
    published: Option<LiveTurn>,
    /// The operator's messages that have gone to the program.
    sent: Vec<String>,
    /// The brake's count of changes to the state, when it was last read.
    changes_seen: Option<u64>,
}

impl<'a> BlockMonitor<'a> {
    pub fn new(
        engine: &'a Engine,
        brake: &'a Brake,
        briefing: &'a Briefing,
        prompt: &str,
        by: String,
    ) -> Self {
        let turn = Turn {
            role: briefing.role,
            seat: briefing.seat.clone(),
            by,
            run: engine.caller.run().cloned(),
            usage: Usage::default(),
            millis: 0,
            conversation: None,
            reply: None,
            failed: true,
            denied: Vec::new(),
            spec: Some(briefing.spec),
            heard: briefing.messages.clone(),
            cut_short: Some("its run was stopped".to_owned()),
        };
        let monitor = Monitor::new(engine, brake, Some(&briefing.block), briefing.word, prompt);
        let sent = briefing.messages.clone();
        Self {
            monitor,
            briefing,
            turn,
            began: Timestamp::now(),
            published: None,
            sent,
            changes_seen: None,
        }
    }

    /// The turn as the journal is to have it.
    pub fn end(mut self, answer: &Answer) -> Result<Turn> {
        self.monitor.end(answer);
        if self.published.is_some() {
            self.monitor
                .engine
                .runs
                .live
                .withdraw(&self.briefing.block)?;
        }
        Ok(Turn {
            failed: answer.failure.is_some(),
            denied: answer.denied.clone(),
            cut_short: None,
            ..self.so_far()
        })
    }

    fn so_far(&self) -> Turn {
        let (
            Tally {
                usage,
                conversation,
            },
            Briefing { dir, spec, .. },
        ) = (self.monitor.tally.clone(), self.briefing);
        let agent = self.turn.by.clone();
        Turn {
            usage: Usage { turns: 1, ..usage },
            millis: self
                .began
                .duration_until(Timestamp::now())
                .as_millis()
                .try_into()
                .unwrap_or_default(),
            conversation: conversation.map(|(id, reported)| Conversation {
                id,
                agent,
                dir: dir.clone(),
                spec: Some(*spec),
                reported,
            }),
            ..self.turn.clone()
        }
    }

    fn publish(
        &mut self,
        Pulse {
            silence,
            takes_messages,
        }: Pulse,
    ) {
        let (
            Monitor {
                engine,
                transcript,
                activity,
                ..
            },
            block,
        ) = (&self.monitor, &self.briefing.block);
        let live = LiveTurn {
            turn: self.so_far(),
            transcript: transcript
                .as_ref()
                .map(|transcript| transcript.path.clone())
                .unwrap_or_default(),
            activity: text::one_line(activity, 300),
            began: self.began,
            heard: Timestamp::now().checked_sub(silence).unwrap_or(self.began),
            takes_messages,
        };
        let is_news = self.published.as_ref().is_none_or(|old| {
            let facts = |live: &LiveTurn| {
                (
                    live.turn.usage,
                    live.turn.conversation.is_some(),
                    live.takes_messages,
                )
            };
            old.activity != live.activity
                || facts(old) != facts(&live)
                || old.heard.duration_until(live.heard).as_secs() > 0
        });
        if is_news && engine.caller.run().is_some() {
            engine
                .runs
                .live
                .publish(block, &live)
                .or_log("show a turn under way");
            engine.notices.activity(block, &live.activity);
            self.published = Some(live);
        }
    }

    /// What the state now asks of this turn.
    fn orders_in_state(&mut self, takes_messages: bool) -> Result<Vec<Order>> {
        let view = self.monitor.engine.view()?;
        if view.in_flight(&self.briefing.block).is_some()
            && view.held(&self.briefing.block).is_err()
        {
            return Ok(vec![Order::Cancel(
                "the operator took the block from the run".to_owned(),
            )]);
        }
        let is_listening = takes_messages && self.briefing.role == Role::Worker;
        let unheard = view
            .held(&self.briefing.block)
            .into_iter()
            .flat_map(|active| &active.progress.unheard);
        let new: Vec<String> = unheard
            .filter(|message| is_listening && !self.sent.contains(message))
            .cloned()
            .collect();
        self.sent.extend(new.iter().cloned());
        Ok(new
            .iter()
            .map(|message| Order::Send(from_the_operator(message)))
            .collect())
    }
}

fn from_the_operator(message: &str) -> String {
    let quoted = text::indent(message, "> ");
    format!(
        "A message from the operator. It binds you and the reviewer as the spec does. Act on it, and close your turn as you were told to.\n\n{quoted}"
    )
}

impl Observer for BlockMonitor<'_> {
    fn see(&mut self, event: TurnEvent) {
        if let TurnEvent::Heard(heard) = &event {
            let is_among = |message: &&String| heard.contains(&from_the_operator(message));
            self.turn
                .heard
                .extend(self.sent.iter().filter(is_among).cloned());
        }
        self.monitor.see(event);
    }

    fn orders(&mut self, pulse: Pulse) -> Vec<Order> {
        let could_take_messages = self
            .published
            .as_ref()
            .is_some_and(|live| live.takes_messages);
        self.publish(pulse);
        let (mut orders, changes) = (
            self.monitor.orders(pulse),
            Some(self.monitor.brake.changes()),
        );
        if std::mem::replace(&mut self.changes_seen, changes) != changes
            || pulse.takes_messages != could_take_messages
        {
            orders.extend(
                self.orders_in_state(pulse.takes_messages)
                    .or_log("look for orders")
                    .unwrap_or_default(),
            );
        }
        orders
    }
}
