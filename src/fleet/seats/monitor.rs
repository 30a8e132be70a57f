//! Follows any turn: writes its transcript, counts what it spends, and ends it if the run is far
//! over its budget.

use std::time::{Duration, Instant};

use super::control::RunControl;
use crate::engine::Notices;
use crate::engine::live::{EntryKind, LiveTurns, Transcript};
use crate::fleet::agent::{Answer, Observer, Order, ProgramStatus, Tally, TurnEvent};
use crate::project::{BlockName, Role, Word};
use crate::state::Usage;
use crate::text;

/// How long a turn is given to end by itself once the budget is far exceeded. Many report their
/// cost as they end.
const GRACE: Duration = Duration::from_secs(1);
/// How much of the end of a tool's output a transcript has.
const OUTPUT_BYTES: usize = 4000;

/// The observer of any turn, which keeps the transcript and the tally.
pub struct Monitor<'a> {
    notices: &'a Notices,
    control: &'a RunControl,
    /// None if the transcript could not be written. A transcript is a local log, and no turn fails
    /// for want of one.
    pub(super) transcript: Option<Transcript>,
    pub tally: Tally,
    /// The last line that the agent said or its program logged, or the last tool that it used.
    pub(super) activity: String,
    over_budget_since: Option<Instant>,
    /// If set, each tool that the agent uses is told to the operator, under this role's name.
    announce_tools_as: Option<Role>,
}

impl<'a> Monitor<'a> {
    /// Begins the transcript of a turn that has `prompt`, and is to end with `word`.
    pub fn new(
        live: &LiveTurns,
        notices: &'a Notices,
        control: &'a RunControl,
        block: Option<&BlockName>,
        word: Word,
        prompt: &str,
    ) -> Self {
        let transcript = live.begin_transcript(block, word, prompt);
        if let Err(error) = &transcript {
            notices.warn(format!("this turn has no transcript: {error}"));
        }
        Self {
            notices,
            control,
            transcript: transcript.ok(),
            tally: Tally::default(),
            activity: String::new(),
            over_budget_since: None,
            announce_tools_as: None,
        }
    }

    /// Has the operator told of each tool that the agent uses, for a turn that no board shows.
    pub fn announcing_tools(self, role: Role) -> Self {
        Self {
            announce_tools_as: Some(role),
            ..self
        }
    }

    /// Ends the transcript, and returns what the turn cost.
    pub fn end(&mut self, answer: &Answer) -> Usage {
        // The tokens and dollars were counted as they came.
        self.control.spend(Usage {
            turns: 1,
            ..Usage::default()
        });

        let usage = Usage {
            turns: 1,
            ..self.tally.usage
        };
        let ending = match answer.failure {
            Some(_) => format!("{usage}; it failed: {}", answer.message),
            None => usage.to_string(),
        };
        self.write(EntryKind::End, &ending);
        usage
    }

    /// Charges the run for what `tally` adds to the one before. What was counted once stays
    /// counted.
    fn count(&mut self, tally: &Tally) {
        let usage = tally.usage.at_least(self.tally.usage);
        self.control.spend(usage.since(self.tally.usage));
        self.tally = Tally {
            usage,
            conversation: tally.conversation.clone(),
        };
    }

    /// Adds an entry to the transcript. After an error, no more is written.
    fn write(&mut self, kind: EntryKind, text: &str) {
        let Some(transcript) = &mut self.transcript else {
            return;
        };
        if let Err(error) = transcript.add(kind, text) {
            self.notices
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
            TurnEvent::ToolEnded { output, failed } => {
                let kind = if *failed {
                    EntryKind::Failed
                } else {
                    EntryKind::Result
                };
                (kind, text::last_bytes(output, OUTPUT_BYTES))
            }
            TurnEvent::Log(line) => (EntryKind::Log, line.as_str()),
            TurnEvent::Sent(message) => (EntryKind::Told, message.as_str()),
            TurnEvent::Heard(_) => return,
            TurnEvent::Warning(warning) => return self.notices.warn(warning),
            TurnEvent::Tally(tally) => return self.count(tally),
        };

        let last_line = text.trim_end().lines().next_back().unwrap_or_default();
        if matches!(kind, EntryKind::Says | EntryKind::Tool | EntryKind::Log)
            && !last_line.is_empty()
        {
            self.activity = text::clip(last_line, 1000);
        }
        if let Some(role) = self.announce_tools_as
            && matches!(kind, EntryKind::Tool)
        {
            self.notices
                .busy(None, format!("  {role}: {}", text::one_line(text, 100)));
        }
        self.write(kind, text);
    }

    fn orders(&mut self, _: ProgramStatus) -> Vec<Order> {
        if !self.control.is_far_over_budget() {
            return Vec::new();
        }
        let since = self.over_budget_since.get_or_insert_with(Instant::now);
        if since.elapsed() < GRACE {
            return Vec::new();
        }
        vec![Order::Cancel(
            "it was ended, far past the run's budget".to_owned(),
        )]
    }
}
