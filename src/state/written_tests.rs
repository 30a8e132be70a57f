//! The tests that a block's tester has written, and the worker's objections to them.

use serde::{Deserialize, Serialize};

use crate::git::{BlobId, CommitId};

/// A tester's delivery, which has passed its gate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrittenTests {
    pub by: String,
    /// A person wrote the tests, so no agent is asked to change them unless the operator agrees.
    pub is_by_hand: bool,
    pub commit: CommitId,
    /// The trunk commit that the tests failed on.
    pub base: CommitId,
    /// The files that the worker may not change.
    pub files: Vec<WrittenFile>,
    /// Which test stands for which criterion, in the tester's words.
    pub evidence: String,
}

/// One file of a tester's, as it was delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrittenFile {
    pub path: String,
    /// None if the tester deleted the file.
    pub blob: Option<BlobId>,
}

/// The worker's latest objection to the tester's tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispute {
    pub reason: String,
    /// The block's branch when the worker objected. What follows it is the tester's work.
    pub commit: CommitId,
    /// How many objections the block has had, with this one.
    pub number: u32,
    /// None until the tester has answered.
    pub answer: Option<TestersAnswer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestersAnswer {
    pub text: String,
    /// The tester has changed its tests. Otherwise it stands by them.
    pub is_mended: bool,
}
