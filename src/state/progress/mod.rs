//! What the journal knows of a block in flight.

mod apply;
mod incidents;
mod stage;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::stage::Stage;
use super::{
    Attention, Branch, Cause, Conversation, Dispute, Holder, Landing, Place, Proof, Ruling,
    ShiftId, Unreadable, Usage, Wall, WrittenTests,
};
use crate::git::{BlobId, CommitId, ContentId};
use crate::project::PhaseOrder;

/// All that the journal knows of a block between its assignment and its end.
///
/// It changes only by [`Step`](super::Step)s, which the rules choose. The phase says which part of
/// the flow the block is in, and the stage what it is waiting for there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub holder: Holder,
    /// The name of the person or agent that builds the block.
    pub builder: String,
    #[serde(skip_serializing_if = "Branch::is_usual")]
    pub branch: Branch,
    /// The block follows the flow that wraps before it enters the window.
    pub wrap_first: bool,
    /// The block's merge needs the operator's permission.
    pub ask: bool,
    /// The operator has given that permission.
    pub permitted: bool,

    pub phase: String,
    /// The build gate passed, and the evidence is due.
    pub challenged: bool,
    #[serde(flatten)]
    pub stage: Stage,
    /// The number of the decision that brought the block into this phase, which is its place in the
    /// line for the window.
    pub since: u64,

    /// The turns taken in this phase.
    pub turns: u32,
    /// The claims refused in this phase.
    pub gate_fails: u32,
    /// How often the block was rejected, or sent back through the worker's fault.
    pub review_cycles: u32,
    /// How often the block was rejected in all. No answer or retry resets this.
    pub rejections: u32,
    /// The trunk's content when the branch last conflicted with it.
    pub conflict: Option<ContentId>,
    /// The [keys](Self::wall_key) of the walls that the architect has ruled on since the operator
    /// last did.
    pub ruled: Vec<String>,

    /// The tests that a tester has written for the worker to pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_tests: Option<WrittenTests>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispute: Option<Dispute>,

    pub attested: Option<Attested>,
    /// What the worker said in the claim that passed the gate.
    pub summary: String,
    /// The end of what the attested commit's test printed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// For each command that passed on the attested commit, one line on what its tests did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<String>,
    /// What was measured of the last claim, whether or not the claim stood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// What there is to look at in the last delivery.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub delivery_items: Vec<Attention>,
    /// What there is to know of the block's way so far, with one item for each kind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<Attention>,
    /// Where to begin reading the last delivery.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The spec under which the worker was asked about the suspect items of a proof, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub questioned: Option<BlobId>,
    /// What the worker said in its next claim after that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// The old tests that the operator has let the block change, besides those that its spec names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_tests: Vec<String>,
    pub evidence: Option<String>,
    /// Who approved the attested content, by phase.
    pub approvals: BTreeMap<String, String>,
    /// The approvals' sections of `reviews.md`, by phase, where those wait for the block's stamp.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reviews: BTreeMap<String, String>,
    /// The newest commit that adds nothing unreviewed to the attested one.
    pub cleared: Option<CommitId>,
    /// A commit of the trunk that the branch must have.
    pub needs: Option<CommitId>,
    /// Where the trunk was before each rewrite of it.
    pub stranded: Vec<CommitId>,
    pub landing: Option<Landing>,
    /// What the operator has waived for the block, as it will appear in the trailers.
    pub overrides: Vec<String>,

    /// Why the last claim was refused.
    pub feedback: Option<String>,
    /// The feedback says why the block was sent back to its first phase, and is no refusal that
    /// counts.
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
    /// What the worker wrote above its claim.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub report: String,
    /// The reviewers' notes for later.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<String>,
    /// The commit that was last rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<CommitId>,
    /// The commit that the reviewer of each phase last gave a verdict on.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reviewed: BTreeMap<String, CommitId>,
    /// The last rejection's phase and findings.
    pub findings: Option<(String, String)>,
    /// What the worker was denied in its last turn.
    pub denied: Vec<String>,
    pub rulings: Vec<Ruling>,
    /// The conversation that each seat can resume.
    pub conversations: BTreeMap<String, Conversation>,
    pub usage: Usage,
    /// The same cost, by the name of the agent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub usage_by: BTreeMap<String, Usage>,
    /// The shift that paid for the latest turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shift: Option<ShiftId>,
    /// What the worker failed at, if the senior agent has taken the block over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handed_over: Option<String>,
    /// The state of the test-first lifecycle in the block's arena.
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
    /// How many criteria the spec has.
    pub criteria: usize,
}

impl Progress {
    /// Whether the last claim was refused in build, under another version of the spec than `spec`.
    pub fn is_feedback_stale(&self, spec: Option<BlobId>) -> bool {
        let has_spec_changed = self
            .briefed_on
            .zip(spec)
            .is_some_and(|(then, now)| then != now);
        has_spec_changed && !self.sent_back && self.approvals.is_empty()
    }

    pub fn phase_order(&self) -> PhaseOrder {
        if self.wrap_first {
            PhaseOrder::WrapFirst
        } else {
            PhaseOrder::AsWritten
        }
    }

    /// A key that is equal for two walls if they are the same one: the same cause at the same
    /// point, or the same question.
    pub fn wall_key(&self, wall: &Wall) -> String {
        match wall.cause {
            Cause::Question => crate::text::one_line(&wall.text.to_lowercase(), 200),
            Cause::ReviewCycles | Cause::Dispute => wall.cause.to_string(),
            _ => format!(
                "{} in {}{}",
                wall.cause,
                self.phase,
                if self.challenged { "'s challenge" } else { "" }
            ),
        }
    }
}
