//! How a block reached the trunk.

use serde::{Deserialize, Serialize};

use crate::git::{CommitId, ContentId};

/// The arrival of a block on the trunk, and the tests that it passed there.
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
    /// The last of the block's own commits, if `commit` squashes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<CommitId>,
}

/// A merge of a block that the engine did not make: a person's, or a pull request's.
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
        Landing {
            commit: self.commit,
            before: self.before,
            content,
            tests,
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
