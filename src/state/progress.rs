//! A block in flight: all that is known of it between its assignment and its end.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Step, Usage};
use crate::git::{BlobId, CommitId, ContentId};
use crate::project::{Reply, Role};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub holder: Holder,
    pub builder: String,
    /// It walks the flow that wraps ahead of the window.
    pub wrap_first: bool,
    /// Its merge needs the operator's word, and whether that was given.
    pub ask: bool,
    pub permitted: bool,

    pub phase: String,
    /// The build gate passed, and the evidence is due.
    pub challenged: bool,
    /// The lander may take it without a word from the worker.
    pub queued: bool,
    /// The decision that brought it into this phase: its place in the line for the window.
    pub since: u64,
    pub wall: Option<Wall>,
    pub pending: Option<Pending>,

    pub turns: u32,
    pub gate_fails: u32,
    pub review_cycles: u32,
    /// The trunk's content at its last conflict.
    pub conflict: Option<ContentId>,
    /// The walls that the architect has ruled on since the operator last did.
    pub ruled: Vec<String>,

    pub attested: Option<Attested>,
    pub summary: String,
    pub evidence: Option<String>,
    /// Who approved the attested content, by phase.
    pub approvals: BTreeMap<String, String>,
    /// The newest commit that adds nothing unreviewed to the attested one.
    pub cleared: Option<CommitId>,
    /// A commit of the trunk that the branch must have.
    pub needs: Option<CommitId>,
    /// Where the trunk was before each rewrite of it.
    pub stranded: Vec<CommitId>,
    pub landing: Option<Landing>,
    /// Its branch on the remote as last seen, while it waits for a pull request to be merged.
    pub submitted: Option<CommitId>,
    /// A merge from outside that is yet to be found green.
    pub outside: Option<OutsideMerge>,
    pub red: Option<RedTrunk>,
    pub overrides: Vec<String>,

    /// Why its last claim was refused.
    pub feedback: Option<String>,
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

/// Who drives a block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// Any `start` may take it.
    #[default]
    Nobody,
    /// A person, in the clone with this id.
    Hand(String),
    Run(RunId),
}

/// One `git tron start`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RunId(String);

impl RunId {
    pub fn new(clone: &str) -> Self {
        Self(format!("{clone}-{:08x}", fastrand::u32(..)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_of(&self, clone: &str) -> bool {
        self.0.split_once('-').is_some_and(|(own, _)| own == clone)
    }
}

impl TryFrom<String> for RunId {
    type Error = &'static str;

    /// It names a file, and may come from another clone.
    fn try_from(id: String) -> Result<Self, Self::Error> {
        id.chars().all(|c| c.is_ascii_hexdigit() || c == '-').then_some(Self(id)).ok_or("not a run's id")
    }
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub commit: CommitId,
    /// The trunk before it.
    pub before: CommitId,
    /// The content that was tested, and the commands that were green on it.
    pub content: ContentId,
    pub tests: Vec<String>,
    pub outside: bool,
    /// As in [`OutsideMerge`], for a merge from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub onto: Option<CommitId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutsideMerge {
    /// The trunk commit that brought the block in, and the trunk before the move.
    pub commit: CommitId,
    pub before: CommitId,
    /// The trunk just before the block. The move may have brought other work too.
    #[serde(default)]
    pub onto: Option<CommitId>,
    /// The commit of the block that was merged.
    pub head: CommitId,
    /// What was merged is what was approved.
    pub approved: bool,
}

impl OutsideMerge {
    pub fn landing(&self, content: ContentId, tests: Vec<String>) -> Landing {
        Landing { commit: self.commit, before: self.before, content, tests, outside: true, onto: self.onto }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedTrunk {
    /// The trunk's content when it was found red.
    pub content: ContentId,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wall {
    pub cause: Cause,
    pub text: String,
    /// The architect is past it: it is the operator's.
    pub operator: bool,
    pub escalation: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[strum(to_string = "a question")]
    Question,
    #[strum(to_string = "an unreadable reply")]
    Unreadable,
    #[strum(to_string = "too many refused claims")]
    GateFails,
    #[strum(to_string = "too many review cycles")]
    ReviewCycles,
    #[strum(to_string = "too many turns")]
    Turns,
    #[strum(to_string = "the agent program failed")]
    Agent,
    #[strum(to_string = "its checkout could not be set up")]
    Setup,
    #[strum(to_string = "merged without approval")]
    Unreviewed,
    #[strum(to_string = "merged red")]
    Red,
    #[strum(to_string = "its landing was taken off the trunk")]
    Undone,
    #[strum(to_string = "it could not be handed to the remote")]
    Remote,
    #[strum(to_string = "ready to merge")]
    Permission,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    pub matter: String,
    pub by: String,
    pub text: String,
}

/// A recorded reply that has not been judged yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub reply: Reply,
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub role: Role,
    /// Names the conversation: a persona, or a verdict phase.
    pub seat: String,
    pub by: String,
    pub run: Option<RunId>,
    pub usage: Usage,
    pub millis: u64,
    pub conversation: Option<Conversation>,
    /// None if there is nothing to judge.
    pub reply: Option<Reply>,
    /// The program failed, so the turn does not count against the block.
    pub failed: bool,
    /// What the program would not let the agent do.
    pub denied: Vec<String>,
}

/// What it takes to resume an agent's conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    pub agent: String,
    pub dir: PathBuf,
    /// The spec that it was briefed on.
    pub spec: Option<BlobId>,
    /// The totals last reported, by a program that counts over the whole conversation.
    pub reported: Usage,
}

impl Progress {
    pub(super) fn apply(&mut self, step: &Step, decision: u64) {
        let leaves_the_reply = matches!(
            step,
            Step::Taken { .. } | Step::Tested { .. } | Step::Observed { .. } | Step::Owed(_) | Step::Stranded { .. }
        );
        if !leaves_the_reply {
            self.pending = None;
        }
        match step.clone() {
            Step::Assigned { holder, builder, wrap_first, ask } => {
                *self = Self { holder, builder, wrap_first, ask, usage: self.usage, ..Self::default() };
            }
            Step::Taken { holder, builder, ask } => {
                self.holder = holder;
                self.builder = builder.unwrap_or_else(|| self.builder.clone());
                self.ask |= ask;
            }
            Step::Entered { phase, queued } => {
                (self.phase, self.queued, self.since) = (phase, queued, decision);
                (self.challenged, self.turns, self.gate_fails) = (false, 0, 0);
                (self.conflict, self.submitted) = (None, None);
            }
            Step::Turned(turn) => {
                let turn = *turn;
                self.usage += turn.usage;
                self.turns = self.turns.saturating_add((!turn.failed && turn.role != Role::Architect).into());
                if turn.role == Role::Worker {
                    self.denied = turn.denied;
                }
                self.pending = turn.reply.map(|reply| Pending { reply, by: turn.by });
                match turn.conversation {
                    Some(conversation) => self.conversations.insert(turn.seat, conversation),
                    None => self.conversations.remove(&turn.seat),
                };
            }
            Step::Translated { reply, by } => {
                self.lift_wall(false);
                self.pending = Some(Pending { reply, by });
            }
            Step::Attested { attested, summary, challenge } => {
                if self.attested.as_ref().is_none_or(|old| (old.content, old.spec) != (attested.content, attested.spec))
                {
                    self.withdraw();
                }
                (self.cleared, self.attested) = (Some(attested.commit), Some(attested));
                (self.summary, self.challenged, self.feedback) = (summary, challenge, None);
            }
            Step::Confirmed { evidence } => (self.evidence, self.feedback) = (Some(evidence), None),
            Step::Bounced { reason, reopens } => {
                self.gate_fails = self.gate_fails.saturating_add(1);
                (self.feedback, self.queued) = (Some(reason), false);
                self.challenged &= !reopens;
            }
            Step::Conflicted { content, reason } => {
                (self.conflict, self.feedback, self.queued) = (Some(content), Some(reason), false);
            }
            Step::Approved { by, .. } => {
                self.approvals.insert(self.phase.clone(), by);
                self.findings.take_if(|(phase, _)| *phase == self.phase);
                self.feedback = None;
            }
            Step::Rejected { findings, .. } => {
                self.approvals.remove(&self.phase);
                self.review_cycles = self.review_cycles.saturating_add(1);
                (self.findings, self.feedback) = (Some((self.phase.clone(), findings)), None);
                self.wall.take_if(|wall| wall.cause == Cause::Permission);
            }
            Step::Voided { reason, costs_cycle } => {
                self.withdraw();
                self.review_cycles = self.review_cycles.saturating_add(costs_cycle.into());
                (self.attested, self.cleared, self.feedback) = (None, None, Some(reason));
            }
            Step::Cleared { commit } => (self.cleared, self.feedback) = (Some(commit), None),
            Step::Outdated { trunk } => self.needs = Some(trunk),
            Step::Stranded { trunk } => self.stranded.push(trunk),
            Step::Queued => self.queued = true,
            Step::Permitted { .. } => (self.permitted, self.wall) = (true, None),
            Step::Landed(landing) => (self.landing, self.outside, self.red) = (Some(landing), None, None),
            Step::Submitted { commit } => (self.submitted, self.queued) = (Some(commit), false),
            Step::Amended { commit } => self.submitted = Some(commit),
            Step::MergedOutside(outside) => (self.outside, self.wall, self.submitted) = (Some(outside), None, None),
            Step::Halted(red) => self.red = Some(red),
            Step::Accepted { by, reason } => self.overrides.push(format!("a red trunk was accepted by {by}: {reason}")),
            Step::Unlanded => {
                (self.landing, self.outside, self.red) = (None, None, None);
                self.wall.take_if(|wall| matches!(wall.cause, Cause::Unreviewed | Cause::Red));
            }
            Step::Walled(wall) => self.wall = Some(wall),
            Step::Escalated { reason } => {
                self.wall = self.wall.take().map(|wall| Wall { operator: true, escalation: Some(reason), ..wall });
            }
            Step::Answered { text, operator, .. } => {
                let matter = self.wall.as_ref().map(|wall| crate::text::clip(&wall.text, 2000)).unwrap_or_default();
                self.rulings.push(Ruling { matter, by: if operator { "operator" } else { "architect" }.into(), text });
                self.lift_wall(operator);
                self.reset_counters();
            }
            Step::Retried { .. } => {
                self.lift_wall(true);
                self.reset_counters();
                self.submitted = None;
            }
            Step::Observed { state, test_first, .. } => {
                self.lifecycle = state;
                self.test_first.extend(test_first.filter(|cycle| !self.test_first.contains(cycle)));
            }
            Step::Continued | Step::Tested { .. } | Step::Owed(_) => {}
            // These end the flight.
            Step::Adopted { .. } | Step::Finished(_) | Step::Dropped { .. } => {}
        }
    }

    /// What makes two walls the same one: the same cause at the same point, or the same question.
    pub fn wall_key(&self, wall: &Wall) -> String {
        match wall.cause {
            Cause::Question => crate::text::one_line(&wall.text.to_lowercase(), 200),
            Cause::ReviewCycles => wall.cause.to_string(),
            _ => format!("{} in {}{}", wall.cause, self.phase, if self.challenged { "'s challenge" } else { "" }),
        }
    }

    fn lift_wall(&mut self, by_operator: bool) {
        match self.wall.take() {
            _ if by_operator => self.ruled.clear(),
            Some(wall) => self.ruled.push(self.wall_key(&wall)),
            None => {}
        }
    }

    fn reset_counters(&mut self) {
        (self.turns, self.gate_fails, self.review_cycles) = (0, 0, 0);
    }

    fn withdraw(&mut self) {
        self.approvals.clear();
        (self.evidence, self.permitted) = (None, false);
    }
}
