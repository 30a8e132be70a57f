//! How a block reached the trunk.

use serde::{Deserialize, Serialize};

use crate::git::{CommitId, ContentId};

/// The arrival of a block on the trunk, and the tests that it passed there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub commit: CommitId,
    /// The trunk's commit before the landing.
    pub before: CommitId,
    /// The content that was tested.
    pub content: ContentId,
    /// The commands that were green on that content.
    pub tests: Vec<String>,
    /// `commit` is in the middle of a train, and only the train's last commit has that content.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mid_train: bool,
    /// Someone other than the engine made the merge.
    pub outside: bool,
    /// For a merge from outside, the trunk just before the block: see [`OutsideMerge::onto`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub onto: Option<CommitId>,
    /// The last of the block's own commits, if `commit` squashes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<CommitId>,
}

/// A merge of a block that the engine did not make: a person's, or a pull request's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutsideMerge {
    /// The trunk commit that brought the block in.
    pub commit: CommitId,
    /// The trunk's commit before the whole move.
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
    /// This merge as a landing, in which `tests` were green on `content`.
    pub fn landing(&self, content: ContentId, tests: Vec<String>) -> Landing {
        Landing {
            commit: self.commit,
            before: self.before,
            content,
            tests,
            is_mid_train: false,
            outside: true,
            onto: self.onto,
            delivery: None,
        }
    }
}

/// Why the pipeline is halted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedTrunk {
    /// The trunk's content when it was found red.
    pub content: ContentId,
    pub reason: String,
}
