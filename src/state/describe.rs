//! Events in words, for the log and for progress.

use std::fmt::{self, Display};
use std::time::Duration;

use super::{Event, Holder, PipelineEvent, Step, TestRun, Turn, Verdict, Wall};
use crate::project::BlockName;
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
    let with_detail = |lead: String, rest: &str| {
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
        Step::Turned(turn) => describe_turn(turn),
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
            let runs: Vec<String> = runs.iter().map(TestRun::to_string).collect();
            format!("tested {}: {}", commit.short(), runs.join("; "))
        }
        Step::Attested {
            attested, summary, ..
        } => with_detail(
            format!("passed the gate at {}", attested.commit.short()),
            summary,
        ),
        Step::Proved { proof } => {
            let mut lines: Vec<String> = proof.lines();
            lines.extend(proof.attention.iter().map(ToString::to_string));
            format!("proof ({}):\n{}", proof.level, lines.join("\n"))
        }
        Step::TestsWritten(tests) => {
            let files: Vec<&str> = tests.files.iter().map(|file| &*file.path).collect();
            format!("tests written by {}: {}", tests.by, text::some_of(&files))
        }
        Step::Disputed(dispute) => with_detail("disputed a test".to_owned(), &dispute.reason),
        Step::DisputeAnswered(answer) => {
            let what: &str = if answer.is_mended {
                "mended"
            } else {
                "stands by"
            };
            with_detail(format!("the tester {what} its tests"), &answer.text)
        }
        Step::Allowed { by, tests, .. } => {
            format!("allowed by {by} to change {}", text::some_of(tests))
        }
        Step::Confirmed { evidence } => format!("confirmed:\n{evidence}"),
        Step::Bounced { reason, .. } => format!("bounced: {reason}"),
        Step::Conflicted { reason, .. } => reason.clone(),
        Step::Approved { by, summary, .. } => with_detail(format!("approved by {by}"), summary),
        Step::Rejected { by, findings } => format!("rejected by {by}:\n{findings}"),
        Step::Voided { reason, .. } | Step::Questioned { reason, .. } => {
            format!("sent back: {reason}")
        }
        Step::ReviewsWithheld => {
            "the review's text is left out of reviews.md, since verify fails on it".to_owned()
        }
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
        Step::HandedOver { senior, .. } => format!("taken over by {senior}"),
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

fn describe_turn(turn: &Turn) -> String {
    let ending = if turn.cut_short.is_some() {
        "was cut short".to_owned()
    } else if turn.failed {
        "failed".to_owned()
    } else if let Some(reply) = &turn.reply {
        format!("ended with {}", reply.word)
    } else {
        "ended".to_owned()
    };
    let time: String = text::duration(Duration::from_millis(turn.millis));
    let tokens = match turn.usage.tokens {
        0 => String::new(),
        tokens => format!(", {} tokens", text::quantity(tokens)),
    };
    format!("the {}'s turn {ending} ({time}{tokens})", turn.role)
}

fn describe_import(gained: &[(BlockName, Verdict)], lost: &[BlockName]) -> String {
    let mut parts = Vec::new();
    if !gained.is_empty() {
        let blocks: Vec<_> = gained.iter().map(|(block, _)| block).collect();
        parts.push(format!(
            "verdicts found on the trunk: {}",
            text::some_of(&blocks)
        ));
    }
    if !lost.is_empty() {
        parts.push(format!("no longer done: {}", text::some_of(lost)));
    }
    parts.join("; ")
}

fn describe_pipeline(event: &PipelineEvent) -> Option<String> {
    Some(match event {
        PipelineEvent::Began => "the journal begins".to_owned(),
        PipelineEvent::TrunkSeen { commit, why } => {
            format!("the trunk is at {}: {why}", commit.short())
        }
        PipelineEvent::Imported { gained, lost } => describe_import(gained, lost),
        PipelineEvent::Advised { .. } => "the aide was asked for advice".to_owned(),
        PipelineEvent::Consulted {
            goal, by, usage, ..
        } => {
            format!("the {by} worked on the goal {goal}: {usage}")
        }
        PipelineEvent::Planned { goal, blocks } => {
            format!("planned for the goal {goal}: {}", text::some_of(blocks))
        }
        PipelineEvent::GoalJudged {
            goal,
            met: true,
            text,
            ..
        } => format!("the goal {goal} is met: {text}"),
        PipelineEvent::GoalJudged { goal, text, .. } => {
            format!("the goal {goal} is not met yet: {text}")
        }
        PipelineEvent::Branch(event) => return event.describe(),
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
        if let Some(counts) = self.tests {
            write!(f, ", {counts}")?;
        }
        if self.reused {
            f.write_str(" (reused)")
        } else if self.excused {
            f.write_str(" (warning: it fails on the trunk too)")
        } else {
            write!(
                f,
                " ({})",
                text::duration(Duration::from_millis(self.millis))
            )
        }
    }
}

impl Display for Wall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.cause, self.text)?;
        if let Some(reason) = &self.escalation {
            write!(f, "\nThe architect: {reason}")?;
        }
        Ok(())
    }
}
