//! The events of the journal. Their JSON is a stored format: add to it, and never change what is
//! there.

use serde::{Deserialize, Serialize};

use super::{
    Attention, Attested, Branch, BranchEvent, Dispute, Holder, Landing, OutsideMerge, OwedEntry,
    Place, Proof, RedTrunk, RunId, ShiftId, TestersAnswer, Turn, Unreadable, Verdict, Wall,
    WrittenTests,
};
use crate::git::{BlobId, CommitId, ContentId};
use crate::process::Outcome;
use crate::project::{BlockName, Reply};
use crate::test_report::TestCounts;

/// One line of the journal: something that happened to a block, or to the whole pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Event {
    Block {
        block: BlockName,
        #[serde(flatten)]
        step: Step,
    },
    Pipeline(PipelineEvent),
}

/// Something that happened to one block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Step {
    /// The block is put in flight, with none of its earlier progress.
    Assigned {
        holder: Holder,
        builder: String,
        wrap_first: bool,
        ask: bool,
        #[serde(default, skip_serializing_if = "Branch::is_usual")]
        branch: Branch,
    },
    /// The block has a new holder, which may be nobody. A `builder` of None leaves the builder as
    /// it was.
    Taken {
        holder: Holder,
        builder: Option<String>,
        ask: bool,
    },
    /// The block enters a phase. `queued` is set where the engine is to try the phase itself.
    Entered {
        phase: String,
        queued: bool,
    },
    /// An agent's turn ended. Its reply waits to be judged.
    Turned(Box<Turn>),
    /// The agent's reply could not be read, and the same seat is to be asked once more.
    AskedAgain(Unreadable),
    /// The operator has a message for the worker, which binds the reviewer too.
    Told {
        by: String,
        text: String,
    },
    /// A claim was made before the worker had these messages, and has to be made again.
    Deferred {
        messages: Vec<String>,
    },
    /// The architect read the reply that the engine could not.
    Translated {
        reply: Reply,
        by: String,
    },
    /// The reply asked for another turn.
    Continued,
    Tested {
        commit: CommitId,
        runs: Vec<TestRun>,
    },
    /// A tester's tests have passed their gate.
    TestsWritten(Box<WrittenTests>),
    /// The worker says that one of the tester's tests is wrong.
    Disputed(Dispute),
    DisputeAnswered(TestersAnswer),
    /// The tests were run on mixtures of the delivery and its base.
    Proved {
        proof: Box<Proof>,
    },
    /// The operator or the architect lets the block change these old tests.
    Allowed {
        by: String,
        tests: Vec<String>,
        /// The leave is the architect's, and no person has seen it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        architect: bool,
    },
    /// The build gate passed. `output` is the end of what its test printed.
    Attested {
        attested: Attested,
        summary: String,
        challenge: bool,
        /// What the worker wrote above its claim.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        report: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        output: String,
        /// For each command that passed, one line on what its tests did.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        results: Vec<String>,
        /// All that there is to look at in the delivery, by its proof and by the files it changes.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attention: Vec<Attention>,
        /// Where the delivery's largest change of code begins.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        place: Option<Place>,
    },
    /// The reviewers' words would make `verify` fail, so `reviews.md` gets only their verdicts.
    ReviewsWithheld,
    /// The worker has given evidence for every criterion.
    Confirmed {
        evidence: String,
    },
    /// A claim was refused. `reopens` withdraws the attestation that was awaiting its evidence.
    Bounced {
        reason: String,
        reopens: bool,
    },
    /// A claim was sent back with the suspect items of its proof, which was made under this `spec`.
    /// That happens once to a block, and is not counted against it.
    Questioned {
        reason: String,
        spec: BlobId,
    },
    /// The branch does not merge with a trunk that has this content.
    Conflicted {
        content: ContentId,
        reason: String,
    },
    Approved {
        by: String,
        summary: String,
        /// The reviewer's notes for later.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        follow_ups: Vec<String>,
        /// The approval's section of `reviews.md`, if that is to wait for the block's stamp.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        review: Option<String>,
    },
    Rejected {
        by: String,
        findings: String,
    },
    /// What was attested and approved no longer stands.
    Voided {
        reason: String,
        costs_cycle: bool,
    },
    /// Nothing more is taken from the block's branch until it has this commit of the trunk.
    Outdated {
        trunk: CommitId,
    },
    /// The trunk was at this commit, and has been rewritten. The block's branch may have started
    /// from there.
    Stranded {
        trunk: CommitId,
    },
    /// The verdict covers this later commit too: it adds only the trunk, resolved conflicts or
    /// docs.
    Cleared {
        commit: CommitId,
    },
    /// The block waits for the lander.
    Queued,
    /// The operator agreed to the merge.
    Permitted {
        by: String,
    },
    Landed(Landing),
    /// The block's pull request is open, with its branch at this commit.
    Submitted {
        commit: CommitId,
    },
    /// Someone has moved the block's branch on the remote since it was submitted.
    Amended {
        commit: CommitId,
    },
    MergedOutside(OutsideMerge),
    /// The trunk is red with this block merged from outside.
    Halted(RedTrunk),
    /// The operator lifted the halt.
    Accepted {
        by: String,
        reason: String,
    },
    /// The block's landing is no longer on the trunk.
    Unlanded,
    Walled(Wall),
    /// The block's wall passes from the architect to the operator.
    Escalated {
        reason: String,
    },
    /// The block's wall is answered: by the operator if `operator` is set, and else by the
    /// architect.
    Answered {
        by: String,
        text: String,
        operator: bool,
    },
    /// The senior agent takes the block from a worker that has met this `failure`. Any wall is
    /// lifted, and the counters are reset.
    HandedOver {
        senior: String,
        failure: String,
    },
    /// The block's wall is lifted with no answer, and its counters are reset.
    Retried {
        by: String,
    },
    /// The lifecycle took a step in the block's arena. `state` is the block's own lifecycle state
    /// afterwards.
    Observed {
        what: String,
        state: serde_json::Value,
        test_first: Option<String>,
    },
    /// This entry is still to be committed to the trunk's bookkeeping.
    Owed(Box<OwedEntry>),
    /// The block is about to be done on the operator's word alone.
    Adopted {
        by: String,
        reason: String,
    },
    Finished(Verdict),
    /// The operator has taken the block off the trunk again.
    Reverted {
        by: String,
    },
    Dropped {
        reason: String,
    },
}

/// Something that happened to the pipeline as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum PipelineEvent {
    Began,
    /// The trunk is at `commit`, by a move that the engine did not make and does not object to.
    TrunkSeen {
        commit: CommitId,
        why: String,
    },
    /// Verdicts that the trunk's history gained and lost.
    Imported {
        gained: Vec<(BlockName, Verdict)>,
        lost: Vec<BlockName>,
    },
    /// The engine is about to move the trunk. Whoever finds this unfinished settles it.
    Moving(Move),
    /// The move that `Moving` announced was made.
    Moved {
        to: CommitId,
    },
    /// The move that `Moving` announced was not made.
    Stayed,
    /// The oldest `count` owed entries are on the trunk, or no longer needed.
    Booked {
        count: usize,
    },
    /// A run renews its lease on its blocks. An `until` of None gives the lease up.
    Leased {
        run: RunId,
        until: Option<jiff::Timestamp>,
    },
    /// The aide took a turn, which belongs to no block.
    Advised {
        run: ShiftId,
        usage: super::Usage,
    },
    /// A turn of a planner or of a reviewer, about a goal.
    Consulted {
        goal: String,
        by: String,
        usage: super::Usage,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shift: Option<ShiftId>,
    },
    /// A plan for a goal is on the trunk.
    Planned {
        goal: String,
        blocks: Vec<BlockName>,
    },
    /// A reviewer has compared the trunk with a goal.
    GoalJudged {
        goal: String,
        met: bool,
        text: String,
        /// The trunk's commit that was judged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        commit: Option<CommitId>,
    },
    /// Something happened to the goal's branch that this journal is for.
    Branch(BranchEvent),
    /// The commit's second parent is a journal that was kept apart from this one.
    Joined,
    /// A lifecycle step outside any arena.
    Lifecycle {
        what: String,
    },
}

/// A move of the trunk that the engine is about to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub from: CommitId,
    pub to: CommitId,
    /// The events to record once the trunk has moved.
    pub then: Vec<Event>,
}

/// The result of one test command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    pub kind: TestKind,
    pub command: String,
    pub outcome: Outcome,
    pub millis: u64,
    /// The command was not run, since an earlier green result stood for it.
    pub reused: bool,
    /// The command is a regression test that fails on the trunk too.
    pub excused: bool,
    /// How many green regression tests this one line stands for, if it is more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// What the runner reported. None if it is unknown, or if no test got to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
    /// The names of the first few tests that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<String>,
}

/// Why a command is run: it is the block's `test:` or `trunk-test:`, the project's `verify`, or the
/// test of a block that has landed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TestKind {
    Test,
    TrunkTest,
    Verify,
    Regression,
}

impl TestRun {
    /// A green run that took no time, for the caller to fill in.
    pub fn green(kind: TestKind, command: &str) -> Self {
        Self {
            kind,
            command: command.to_owned(),
            outcome: Outcome::Green,
            millis: 0,
            reused: false,
            excused: false,
            count: None,
            tests: None,
            failed: Vec::new(),
        }
    }
}

impl Event {
    pub fn block(&self) -> Option<&BlockName> {
        if let Event::Block { block, .. } = self {
            Some(block)
        } else {
            None
        }
    }

    /// The event's step, if the event is about the block `wanted`.
    pub fn step_of(&self, wanted: &BlockName) -> Option<&Step> {
        match self {
            Event::Block { block, step } if block == wanted => Some(step),
            _ => None,
        }
    }
}

impl Step {
    /// Whether the step says that a claim did not stand.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Step::Bounced { .. }
                | Step::Questioned { .. }
                | Step::Conflicted { .. }
                | Step::Voided { .. }
                | Step::Deferred { .. }
        )
    }

    /// Whether the step sends the block back, or stops it.
    pub fn is_setback(&self) -> bool {
        self.is_refusal()
            || matches!(
                self,
                Step::Rejected { .. } | Step::Walled(_) | Step::Escalated { .. } | Step::Halted(_)
            )
    }

    /// This step as an event about `block`.
    pub fn of(self, block: &BlockName) -> Event {
        Event::Block {
            block: block.clone(),
            step: self,
        }
    }
}

impl From<PipelineEvent> for Event {
    fn from(event: PipelineEvent) -> Self {
        Event::Pipeline(event)
    }
}
