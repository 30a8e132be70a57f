//! A block in flight, and what each step does to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Branch;
use super::{
    Cause, Conversation, Holder, Landing, Pending, Proof, Ruling, Stage, Step, Turn, Unreadable,
    Usage, Wall,
};
use crate::git::{BlobId, CommitId, ContentId};
use crate::project::{PhaseOrder, Role};

/// All that the journal knows of a block between its assignment and its end.
///
/// It changes only by [`Step`]s, which the rules choose. The phase says which part of the flow the
/// block is in, and the stage what it is waiting for there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub holder: Holder,
    pub builder: String,
    #[serde(skip_serializing_if = "Branch::is_usual")]
    pub branch: Branch,
    /// It walks the flow that wraps ahead of the window.
    pub wrap_first: bool,
    /// Its merge needs the operator's word, and whether that was given.
    pub ask: bool,
    pub permitted: bool,

    pub phase: String,
    /// The build gate passed, and the evidence is due.
    pub challenged: bool,
    #[serde(flatten)]
    pub stage: Stage,
    /// The decision that brought it into this phase: its place in the line for the window.
    pub since: u64,

    pub turns: u32,
    pub gate_fails: u32,
    pub review_cycles: u32,
    /// The trunk's content at its last conflict.
    pub conflict: Option<ContentId>,
    /// The walls that the architect has ruled on since the operator last did.
    pub ruled: Vec<String>,

    pub attested: Option<Attested>,
    pub summary: String,
    /// The end of what the attested commit's test printed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// What was measured of its last claim, whether or not that stood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// The old tests that the operator has let it change, besides those that its spec names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_tests: Vec<String>,
    pub evidence: Option<String>,
    /// Who approved the attested content, by phase.
    pub approvals: BTreeMap<String, String>,
    /// Their sections of `reviews.md`, where those wait for its stamp.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reviews: BTreeMap<String, String>,
    /// The newest commit that adds nothing unreviewed to the attested one.
    pub cleared: Option<CommitId>,
    /// A commit of the trunk that the branch must have.
    pub needs: Option<CommitId>,
    /// Where the trunk was before each rewrite of it.
    pub stranded: Vec<CommitId>,
    pub landing: Option<Landing>,
    pub overrides: Vec<String>,

    /// Why its last claim was refused.
    pub feedback: Option<String>,
    /// The feedback is why it was sent back to its first phase, and is no refusal that counts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sent_back: bool,
    /// The spec that the worker's last turn was briefed on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub briefed_on: Option<BlobId>,
    /// The last turn's message, if that is to be asked for again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<Unreadable>,
    /// Why the last turn was ended early, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<String>,
    /// The operator's messages that the worker has not had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unheard: Vec<String>,
    /// What the worker wrote above its claim, and the reviewers' notes for later.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub report: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<String>,
    /// The commit that was last rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<CommitId>,
    /// The last rejection's phase and findings.
    pub findings: Option<(String, String)>,
    /// What the worker was denied in its last turn.
    pub denied: Vec<String>,
    pub rulings: Vec<Ruling>,
    pub conversations: BTreeMap<String, Conversation>,
    pub usage: Usage,
    pub lifecycle: serde_json::Value,
    /// The test-first cycles that the engine saw go from red to green.
    pub test_first: Vec<String>,
}

/// What the build gate saw.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attested {
    pub commit: CommitId,
    /// The trunk commit that the delivery is measured from.
    pub base: CommitId,
    pub content: ContentId,
    pub spec: BlobId,
    pub criteria: usize,
}

impl Progress {
    pub(super) fn apply(&mut self, step: &Step, decision: u64) {
        let leaves_the_reply = matches!(
            step,
            Step::Taken { .. }
                | Step::Tested { .. }
                | Step::Proved { .. }
                | Step::Allowed { .. }
                | Step::Told { .. }
                | Step::Observed { .. }
                | Step::Owed(_)
                | Step::Stranded { .. }
        );
        if !leaves_the_reply {
            self.stage
                .end_work_if(|stage| matches!(stage, Stage::Replied(_)));
        }
        if matches!(
            step,
            Step::Entered { .. }
                | Step::Attested { .. }
                | Step::Walled(_)
                | Step::Escalated { .. }
                | Step::Answered { .. }
                | Step::Translated { .. }
                | Step::Retried { .. }
        ) {
            (self.unreadable, self.cut_short) = (None, None);
        }
        match step.clone() {
            Step::Assigned {
                holder,
                builder,
                wrap_first,
                ask,
                branch,
            } => {
                *self = Self {
                    holder,
                    builder,
                    wrap_first,
                    ask,
                    branch,
                    usage: self.usage,
                    ..Self::default()
                };
            }
            Step::Taken {
                holder,
                builder,
                ask,
            } => {
                self.holder = holder;
                self.builder = builder.unwrap_or_else(|| self.builder.clone());
                self.ask |= ask;
            }
            Step::Entered { phase, queued } => {
                (self.phase, self.since, self.conflict) = (phase, decision, None);
                (self.challenged, self.turns, self.gate_fails) = (false, 0, 0);
                self.stage.set_work(if queued {
                    Stage::Queued
                } else {
                    Stage::Working
                });
            }
            Step::Turned(turn) => self.end_turn(*turn),
            Step::AskedAgain(unreadable) => self.unreadable = Some(unreadable),
            Step::Told { text, .. } => {
                self.rulings.push(Ruling {
                    matter: String::new(),
                    by: "operator".into(),
                    text: text.clone(),
                });
                self.unheard.push(text);
            }
            Step::Deferred { .. } => self.challenged = false,
            Step::Translated { reply, by } => {
                self.lift_wall_for_architect();
                self.stage.set_work(Stage::Replied(Pending { reply, by }));
            }
            Step::Proved { proof } => self.proof = Some(*proof),
            Step::Allowed { by, tests } => {
                let new: Vec<String> = tests
                    .into_iter()
                    .filter(|test| !self.allowed_tests.contains(test))
                    .collect();
                self.overrides.extend(
                    (!new.is_empty())
                        .then(|| format!("{by} allowed changes to {}", new.join(", "))),
                );
                self.allowed_tests.extend(new);
                if self.proof.take_if(|proof| proof.needs_leave()).is_some() {
                    self.feedback = None;
                }
            }
            Step::Attested {
                attested,
                summary,
                challenge,
                report,
                output,
            } => {
                (self.output, self.report) = (output, report);
                self.denied.clear();
                self.proof
                    .take_if(|proof| proof.commit != Some(attested.commit));
                if self
                    .attested
                    .as_ref()
                    .is_none_or(|old| (old.content, old.spec) != (attested.content, attested.spec))
                {
                    self.withdraw();
                }
                (self.cleared, self.attested) = (Some(attested.commit), Some(attested));
                (self.summary, self.challenged, self.feedback) = (summary, challenge, None);
            }
            Step::Confirmed { evidence } => {
                (self.evidence, self.feedback) = (Some(evidence), None);
                self.denied.clear();
            }
            Step::Bounced { reason, reopens } => {
                self.gate_fails = self.gate_fails.saturating_add(1);
                (self.feedback, self.sent_back) = (Some(reason), false);
                self.stage.end_work_if(|stage| *stage == Stage::Queued);
                self.challenged &= !reopens;
            }
            Step::Conflicted { content, reason } => {
                (self.conflict, self.feedback, self.sent_back) =
                    (Some(content), Some(reason), false);
                self.stage.end_work_if(|stage| *stage == Stage::Queued);
            }
            Step::Approved {
                by,
                follow_ups,
                review,
                ..
            } => {
                self.reviews
                    .extend(review.map(|section| (self.phase.clone(), section)));
                self.follow_ups.extend(follow_ups);
                self.approvals.insert(self.phase.clone(), by);
                self.findings.take_if(|(phase, _)| *phase == self.phase);
                self.feedback = None;
            }
            Step::Rejected { findings, .. } => {
                self.approvals.remove(&self.phase);
                self.reviews.remove(&self.phase);
                self.rejected = self.attested.as_ref().map(|attested| attested.commit);
                self.review_cycles = self.review_cycles.saturating_add(1);
                (self.findings, self.feedback) = (Some((self.phase.clone(), findings)), None);
                self.stage
                    .lift_wall_if(|wall| wall.cause == Cause::Permission);
            }
            Step::Voided {
                reason,
                costs_cycle,
            } => {
                self.withdraw();
                self.review_cycles = self.review_cycles.saturating_add(costs_cycle.into());
                (self.attested, self.cleared, self.feedback) = (None, None, Some(reason));
                self.sent_back = true;
            }
            Step::Cleared { commit } => (self.cleared, self.feedback) = (Some(commit), None),
            Step::Outdated { trunk } => self.needs = Some(trunk),
            Step::Stranded { trunk } => self.stranded.push(trunk),
            Step::Queued => self.stage.set_work(Stage::Queued),
            Step::Permitted { .. } => {
                self.permitted = true;
                self.stage.lift_wall_if(|_| true);
            }
            Step::Landed(landing) => {
                self.landing = Some(landing);
                self.stage.end_outside_merge();
            }
            Step::Submitted { commit } | Step::Amended { commit } => {
                self.stage.set_work(Stage::Submitted(commit))
            }
            Step::MergedOutside(merge) => {
                let resume = if *self.stage.work() == Stage::Queued {
                    Stage::Queued
                } else {
                    Stage::Working
                };
                self.stage = Stage::MergedOutside {
                    merge,
                    red: None,
                    resume: Box::new(resume),
                };
            }
            Step::Halted(halt) => {
                if let Stage::MergedOutside { red, .. } = &mut self.stage {
                    *red = Some(halt);
                }
            }
            Step::Accepted { by, reason } => self
                .overrides
                .push(format!("a red trunk was accepted by {by}: {reason}")),
            Step::Unlanded => {
                self.landing = None;
                self.stage.end_outside_merge();
                self.stage
                    .lift_wall_if(|wall| matches!(wall.cause, Cause::Unreviewed | Cause::Red));
            }
            Step::Walled(wall) => self.stage.raise_wall(wall),
            Step::Escalated { reason } => {
                if let Some(wall) = self.stage.wall().cloned() {
                    self.stage.raise_wall(Wall {
                        operator: true,
                        escalation: Some(reason),
                        ..wall
                    });
                }
            }
            Step::Answered { text, operator, .. } => {
                let matter = self
                    .stage
                    .wall()
                    .map(|wall| crate::text::clip(&wall.text, 2000))
                    .unwrap_or_default();
                self.rulings.push(Ruling {
                    matter,
                    by: if operator { "operator" } else { "architect" }.into(),
                    text,
                });
                if operator {
                    self.lift_wall_for_operator()
                } else {
                    self.lift_wall_for_architect()
                }
                self.reset_counters();
            }
            Step::Retried { .. } => {
                self.lift_wall_for_operator();
                self.reset_counters();
                self.stage
                    .end_work_if(|stage| matches!(stage, Stage::Submitted(_)));
            }
            Step::Observed {
                state, test_first, ..
            } => {
                self.lifecycle = state;
                self.test_first
                    .extend(test_first.filter(|cycle| !self.test_first.contains(cycle)));
            }
            Step::Continued | Step::Tested { .. } | Step::Owed(_) => {}
            // The snapshot forgets the block at these.
            Step::Adopted { .. }
            | Step::Finished(_)
            | Step::Dropped { .. }
            | Step::Reverted { .. } => {}
        }
    }

    fn end_turn(&mut self, turn: Turn) {
        self.usage += turn.usage;
        self.turns = self
            .turns
            .saturating_add((!turn.failed && turn.role != Role::Architect).into());
        self.cut_short = turn.cut_short;
        if turn.role == Role::Worker {
            self.denied = turn.denied;
            self.unheard
                .retain(|message| turn.failed || !turn.heard.contains(message));
            if self.is_feedback_stale(turn.spec) {
                self.feedback = None;
            }
            self.briefed_on = turn.spec;
        }
        if let Some(reply) = turn.reply {
            self.unreadable = None;
            self.stage
                .set_work(Stage::Replied(Pending { reply, by: turn.by }));
        }
        match turn.conversation {
            Some(conversation) => self.conversations.insert(turn.seat, conversation),
            None => self.conversations.remove(&turn.seat),
        };
    }

    /// Whether its last claim was refused in build, under another spec than this one.
    pub fn is_feedback_stale(&self, spec: Option<BlobId>) -> bool {
        !self.sent_back
            && self.approvals.is_empty()
            && self
                .briefed_on
                .zip(spec)
                .is_some_and(|(then, now)| then != now)
    }

    pub fn phase_order(&self) -> PhaseOrder {
        if self.wrap_first {
            PhaseOrder::WrapFirst
        } else {
            PhaseOrder::AsWritten
        }
    }

    /// What makes two walls the same one: the same cause at the same point, or the same question.
    pub fn wall_key(&self, wall: &Wall) -> String {
        match wall.cause {
            Cause::Question => crate::text::one_line(&wall.text.to_lowercase(), 200),
            Cause::ReviewCycles => wall.cause.to_string(),
            _ => format!(
                "{} in {}{}",
                wall.cause,
                self.phase,
                if self.challenged { "'s challenge" } else { "" }
            ),
        }
    }

    /// The architect's ruling is remembered, so that the same wall goes to the operator if it comes
    /// again.
    fn lift_wall_for_architect(&mut self) {
        if let Some(wall) = self.stage.lift_wall_if(|_| true) {
            self.ruled.push(self.wall_key(&wall));
        }
    }

    fn lift_wall_for_operator(&mut self) {
        self.stage.lift_wall_if(|_| true);
        self.ruled.clear();
    }

    fn reset_counters(&mut self) {
        (self.turns, self.gate_fails, self.review_cycles) = (0, 0, 0);
    }

    fn withdraw(&mut self) {
        self.approvals.clear();
        self.reviews.clear();
        self.follow_ups.clear();
        (self.evidence, self.permitted) = (None, false);
    }
}
