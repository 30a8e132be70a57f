//! Events in words, for the log and for progress.

use std::fmt::{self, Display};

use super::{Event, Holder, PipelineEvent, Step, TestRun, Wall};
use crate::text;

impl Event {
    /// The event with its block, on one line. None for the engine's own housekeeping.
    pub fn headline(&self) -> Option<String> {
        let words = text::one_line(&self.describe()?, 400);
        Some(match self {
            Event::Block { block, .. } => format!("{block}: {words}"),
            Event::Pipeline(_) => words,
        })
    }

    /// What happened, which may take several lines. None for the engine's own housekeeping.
    pub fn describe(&self) -> Option<String> {
        match self {
            Event::Block { step, .. } => describe_step(step),
            Event::Pipeline(event) => describe_pipeline(event),
        }
    }
}

fn describe_step(step: &Step) -> Option<String> {
    let with = |lead: String, rest: &str| {
        if rest.is_empty() {
            lead
        } else {
            format!("{lead}: {rest}")
        }
    };
    Some(match step {
        Step::Assigned {
            holder: Holder::Nobody,
            builder,
            ..
        } => format!("opened by {builder}"),
        Step::Assigned { builder, .. } => format!("assigned to {builder}"),
        Step::Taken {
            holder: Holder::Nobody,
            ..
        } => "released, for a run to take up".to_owned(),
        Step::Taken {
            builder: Some(builder),
            ..
        } => format!("taken up by {builder}"),
        Step::Taken { builder: None, .. } => "taken from its run by the operator".to_owned(),
        Step::Entered { phase, .. } => format!("now in {phase}"),
        Step::Turned(turn) => {
            let said = turn
                .reply
                .as_ref()
                .map(|reply| format!(" with {}", reply.word))
                .unwrap_or_default();
            let tokens = if turn.usage.tokens > 0 {
                format!(", {} tokens", turn.usage.tokens)
            } else {
                String::new()
            };
            let ending = match (&turn.cut_short, turn.failed) {
                (Some(_), _) => "was cut short".to_owned(),
                (None, true) => "failed".to_owned(),
                (None, false) => format!("ended{said}"),
            };
            format!(
                "the {}'s turn {ending} ({:.1} s{tokens})",
                turn.role,
                turn.millis as f64 / 1000.0
            )
        }
        Step::AskedAgain(unreadable) => format!("its reply is asked for again: {}", unreadable.why),
        Step::Told { by, text } => format!("told by {by}: {text}"),
        Step::Deferred { messages } => {
            format!(
                "its claim waits until the worker has had the operator's message:\n{}",
                messages.join("\n")
            )
        }
        Step::Translated { reply, .. } => format!("the architect read the reply as {}", reply.word),
        Step::Tested { runs, .. } if runs.is_empty() => return None,
        Step::Tested { commit, runs } => {
            format!(
                "tested {}: {}",
                commit.short(),
                runs.iter()
                    .map(TestRun::to_string)
                    .collect::<Vec<_>>()
                    .join("; ")
            )
        }
        Step::Attested {
            attested, summary, ..
        } => with(
            format!("passed the gate at {}", attested.commit.short()),
            summary,
        ),
        Step::Proved { proof } => format!("proof ({}):\n{}", proof.level, proof.lines().join("\n")),
        Step::Allowed { by, tests } => {
            format!("allowed by {by} to change {}", text::some_of(tests))
        }
        Step::Confirmed { evidence } => format!("confirmed:\n{evidence}"),
        Step::Bounced { reason, .. } => format!("bounced: {reason}"),
        Step::Conflicted { reason, .. } => reason.clone(),
        Step::Approved { by, summary, .. } => with(format!("approved by {by}"), summary),
        Step::Rejected { by, findings } => format!("rejected by {by}:\n{findings}"),
        Step::Voided { reason, .. } => format!("sent back: {reason}"),
        Step::Queued => "queued to land".to_owned(),
        Step::Permitted { by } => format!("merge allowed by {by}"),
        Step::Landed(landing) => format!("landed as {}", landing.commit.short()),
        Step::Submitted { commit } => format!("submitted {} for merging", commit.short()),
        Step::Amended { commit } => {
            format!("its branch on the remote was moved to {}", commit.short())
        }
        Step::MergedOutside(outside) => {
            format!("merged outside the engine, as {}", outside.commit.short())
        }
        Step::Halted(red) => format!("halted the pipeline: {}", red.reason),
        Step::Accepted { by, reason } => format!("red trunk accepted by {by}: {reason}"),
        Step::Unlanded => "its landing has left the trunk".to_owned(),
        Step::Walled(wall) => format!("wall: {wall}"),
        Step::Escalated { reason } => format!("escalated to the operator: {reason}"),
        Step::Answered { by, text, .. } => format!("answered by {by}: {text}"),
        Step::Retried { by } => format!("retried by {by}"),
        Step::Observed { what, .. } => what.clone(),
        Step::Adopted { by, reason } => format!("adopted by {by}: {reason}"),
        Step::Reverted { by } => format!("undone by {by}, and cancelled"),
        Step::Finished(_) => "done".to_owned(),
        Step::Dropped { reason } => format!("dropped {reason}"),
        Step::Continued
        | Step::Outdated { .. }
        | Step::Stranded { .. }
        | Step::Cleared { .. }
        | Step::Owed(_) => {
            return None;
        }
    })
}

fn describe_pipeline(event: &PipelineEvent) -> Option<String> {
    Some(match event {
        PipelineEvent::Began => "the journal begins".to_owned(),
        PipelineEvent::TrunkSeen { commit, why } => {
            format!("the trunk is at {}: {why}", commit.short())
        }
        PipelineEvent::Imported { gained, lost } => {
            let gained: Vec<_> = gained.iter().map(|(block, _)| block).collect();
            let gained = (!gained.is_empty())
                .then(|| format!("verdicts found on the trunk: {}", text::some_of(&gained)));
            let lost =
                (!lost.is_empty()).then(|| format!("no longer done: {}", text::some_of(lost)));
            gained
                .into_iter()
                .chain(lost)
                .collect::<Vec<_>>()
                .join("; ")
        }
        PipelineEvent::Advised { .. } => "the aide was asked for advice".to_owned(),
        PipelineEvent::Consulted { goal, by, usage } => {
            format!("the {by} worked on the goal {goal}: {usage}")
        }
        PipelineEvent::Planned { goal, blocks } => {
            format!("planned for the goal {goal}: {}", text::some_of(blocks))
        }
        PipelineEvent::GoalJudged {
            goal,
            met: true,
            text,
        } => format!("the goal {goal} is met: {text}"),
        PipelineEvent::GoalJudged { goal, text, .. } => {
            format!("the goal {goal} is not met yet: {text}")
        }
        PipelineEvent::Joined => "joined with a journal that was kept offline".to_owned(),
        PipelineEvent::Lifecycle { what } => what.clone(),
        PipelineEvent::Moving(_)
        | PipelineEvent::Moved { .. }
        | PipelineEvent::Stayed
        | PipelineEvent::Booked { .. }
        | PipelineEvent::Leased { .. } => return None,
    })
}

impl Display for TestRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            Some(_) => write!(f, "{} {}", self.command, self.outcome)?,
            None => write!(
                f,
                "{} `{}` {}",
                self.kind,
                text::one_line(&self.command, 120),
                self.outcome
            )?,
        }
        match (self.reused, self.excused) {
            (true, _) => f.write_str(" (reused)"),
            (_, true) => f.write_str(" (warning: it fails on the trunk too)"),
            _ => write!(f, " ({:.1} s)", self.millis as f64 / 1000.0),
        }
    }
}

impl Display for Wall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.cause, self.text)?;
        self.escalation
            .iter()
            .try_for_each(|reason| write!(f, "\nThe architect: {reason}"))
    }
}
