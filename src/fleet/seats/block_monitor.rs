//! Follows a block's turn: shows it to other processes, and passes on the operator's orders.

use jiff::Timestamp;

use super::Seats;
use super::control::RunControl;
use super::monitor::Monitor;
use crate::engine::Engine;
use crate::engine::briefs::Briefing;
use crate::engine::live::LiveTurn;
use crate::error::{OrLog, Result};
use crate::fleet::agent::{Answer, Observer, Order, ProgramStatus, Resumable, Tally, TurnEvent};
use crate::project::Role;
use crate::state::{Conversation, Turn, Usage};
use crate::text;

/// The observer of a block's turn. Besides what a [`Monitor`] does, it keeps the turn in sight of
/// other processes, and the operator in touch with it.
pub(super) struct BlockMonitor<'a> {
    engine: &'a Engine,
    control: &'a RunControl,
    monitor: Monitor<'a>,
    briefing: &'a Briefing,
    /// The record of the turn, as far as it is known. Until the turn ends, the record is that of a
    /// turn whose run was stopped.
    turn: Turn,
    began: Timestamp,
    /// What other processes were last shown of the turn.
    published: Option<LiveTurn>,
    /// The operator's messages that have gone to the program.
    sent: Vec<String>,
    /// The run's count of changes to the state, when the state was last read.
    changes_seen: Option<u64>,
}

impl<'a> BlockMonitor<'a> {
    /// Begins to follow a turn that the agent named `by` takes.
    pub fn new(seats: &'a Seats<'a>, briefing: &'a Briefing, prompt: &str, by: &str) -> Self {
        let engine: &Engine = seats.engine;
        let control: &RunControl = &seats.control;
        let turn = Turn {
            role: briefing.role,
            seat: briefing.seat.clone(),
            by: by.to_owned(),
            run: engine.caller.run().cloned(),
            shift: seats.crew.shift.id.clone(),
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
        let monitor = Monitor::new(
            &engine.runs.live,
            &engine.notices,
            control,
            Some(&briefing.block),
            briefing.word,
            prompt,
        );
        let sent = briefing.messages.clone();
        Self {
            engine,
            control,
            monitor,
            briefing,
            turn,
            began: Timestamp::now(),
            published: None,
            sent,
            changes_seen: None,
        }
    }

    /// Stops following the turn, and returns its record for the journal.
    pub fn end(mut self, answer: &Answer) -> Result<Turn> {
        self.monitor.end(answer);
        if self.published.is_some() {
            self.engine.runs.live.withdraw(&self.briefing.block)?;
        }
        Ok(Turn {
            failed: answer.failure.is_some(),
            denied: answer.denied.clone(),
            cut_short: None,
            ..self.so_far()
        })
    }

    /// The record of the turn, with what it has used until now.
    fn so_far(&self) -> Turn {
        let Tally {
            usage,
            conversation,
        } = self.monitor.tally.clone();
        let conversation = conversation.map(|Resumable { id, reported }| Conversation {
            id,
            agent: self.turn.by.clone(),
            dir: self.briefing.dir.clone(),
            spec: Some(self.briefing.spec),
            reported,
        });
        let elapsed = self.began.duration_until(Timestamp::now());
        Turn {
            usage: Usage { turns: 1, ..usage },
            millis: elapsed.as_millis().try_into().unwrap_or_default(),
            conversation,
            ..self.turn.clone()
        }
    }

    /// Shows the turn to other processes, if it is a run's and has changed since it was last shown.
    fn publish(&mut self, status: ProgramStatus) {
        let transcript = self.monitor.transcript.as_ref();
        let live = LiveTurn {
            turn: self.so_far(),
            transcript: transcript
                .map(|transcript| transcript.path.clone())
                .unwrap_or_default(),
            activity: text::one_line(&self.monitor.activity, 300),
            began: self.began,
            heard: Timestamp::now()
                .checked_sub(status.silence)
                .unwrap_or(self.began),
            takes_messages: status.takes_messages,
        };

        let engine = self.engine;
        let block = &self.briefing.block;
        let is_news = self
            .published
            .as_ref()
            .is_none_or(|old| has_changed(old, &live));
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

    /// What the pipeline's state now asks of this turn: to end, or to pass on the operator's new
    /// messages.
    fn orders_in_state(&mut self, status: ProgramStatus) -> Result<Vec<Order>> {
        let view = self.engine.view()?;
        let block = &self.briefing.block;
        let Ok(active) = view.held(block) else {
            if view.in_flight(block).is_none() {
                return Ok(Vec::new());
            }
            let why = "the operator took the block from the run";
            return Ok(vec![Order::Cancel(why.to_owned())]);
        };
        if !status.takes_messages || self.briefing.role != Role::Worker {
            return Ok(Vec::new());
        }

        let new: Vec<String> = active
            .progress
            .unheard
            .iter()
            .filter(|message| !self.sent.contains(message))
            .cloned()
            .collect();
        let orders = new
            .iter()
            .map(|message| Order::Send(from_the_operator(message)))
            .collect();
        self.sent.extend(new);
        Ok(orders)
    }
}

/// Whether `new` differs from `old` in a way that is worth showing.
fn has_changed(old: &LiveTurn, new: &LiveTurn) -> bool {
    old.activity != new.activity
        || old.turn.usage != new.turn.usage
        || old.turn.conversation.is_some() != new.turn.conversation.is_some()
        || old.takes_messages != new.takes_messages
        || old.heard.duration_until(new.heard).as_secs() > 0
}

/// Words one of the operator's messages for the agent.
fn from_the_operator(message: &str) -> String {
    let quoted = text::indent(message, "> ");
    format!(
        "A message from the operator. It binds you and the reviewer as the spec does. Act on it, \
         and close your turn as you were told to.\n\n{quoted}"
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

    fn orders(&mut self, status: ProgramStatus) -> Vec<Order> {
        let could_take_messages = self
            .published
            .as_ref()
            .is_some_and(|live| live.takes_messages);
        self.publish(status);
        let mut orders = self.monitor.orders(status);

        let changes = Some(self.control.changes());
        let state_may_differ = self.changes_seen != changes;
        self.changes_seen = changes;
        if state_may_differ || status.takes_messages != could_take_messages {
            let more = self.orders_in_state(status).or_log("look for orders");
            orders.extend(more.unwrap_or_default());
        }
        orders
    }
}
