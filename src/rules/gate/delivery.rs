//! The facts about a block's branch and arena that the gate judges.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::git::{BlobId, Change, CommitId, ContentId};
use crate::project::{Spec, Workflow};

/// A block's branch, and how it differs from the trunk and from what was last checked.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub head: CommitId,
    pub content: ContentId,
    /// The trunk commit that the delivery is measured from.
    pub base: CommitId,
    /// What the branch changes since `base`.
    pub changes: Vec<Change>,
    /// The spec that is on the trunk now.
    pub spec_id: BlobId,
    pub spec: Arc<Spec>,
    /// A commit of the branch's own that carries the engine's trailers.
    pub forgery: Option<CommitId>,
    /// A commit of the branch's own that reverts one of the engine's.
    pub reversal: Option<CommitId>,
    /// The merge that the block is to finish, if the branch has left that commit behind or has
    /// merged something else since.
    pub lacks_merge: Option<CommitId>,
    /// The first secret that one of the branch's own commits adds.
    pub leak: Option<Leak>,
    /// The branch must merge the trunk in before its change can be told from the trunk's.
    pub behind: bool,
    /// The trunk's commit, if commits that were attested as this block's own have since reached the
    /// trunk some other way.
    pub absorbed: Option<CommitId>,
    /// The block's session log is committed.
    pub has_log: bool,
    /// What the branch has beyond the last commit that was cleared to land.
    pub drift: Drift,
    pub arena: ArenaStatus,
}

/// A secret in a commit. The secret itself is not here, so no message can repeat it.
#[derive(Clone, Debug)]
pub struct Leak {
    pub commit: CommitId,
    /// The file that has the secret. None if the commit's message has it.
    pub path: Option<PathBuf>,
    pub kind: LeakKind,
}

#[derive(Clone, Debug)]
pub enum LeakKind {
    /// A key or a token, by what a message calls it.
    KeyOrToken(&'static str),
    /// The content of the operator's ignored file at this path.
    OperatorsFile(String),
}

impl Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{}", path.display())?,
            None => f.write_str("the message")?,
        }
        write!(f, " in commit {} has ", self.commit.short())?;
        match &self.kind {
            LeakKind::KeyOrToken(name) => f.write_str(name),
            LeakKind::OperatorsFile(path) => write!(f, "content of the operator's own {path}"),
        }
    }
}

/// How a commit differs from a plain merge of a reviewed commit with the trunk.
#[derive(Clone, Debug, Default)]
pub struct Drift {
    /// The content that is neither side's, nor the resolution of a conflict between them.
    pub changes: Vec<Change>,
    /// Files that still have their conflict markers.
    pub unresolved: Vec<PathBuf>,
    /// Files whose conflicts were resolved by giving up something of one side's.
    pub dropped: Vec<PathBuf>,
    /// Files whose conflicts were resolved in any other way than by putting one side after the
    /// other. A person who merges may decide on that, but an agent's resolution needs a review.
    pub rewritten: Vec<PathBuf>,
    /// The files that the trunk's instructions for agents import. They do not count as docs for
    /// that reason.
    pub instructions: Vec<PathBuf>,
}

impl Drift {
    /// Whether nothing was added, left unresolved or dropped. Rewritten resolutions do not count.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.unresolved.is_empty() && self.dropped.is_empty()
    }

    pub fn extend(&mut self, more: Self) {
        self.changes.extend(more.changes);
        self.unresolved.extend(more.unresolved);
        self.dropped.extend(more.dropped);
        self.rewritten.extend(more.rewritten);
        self.instructions.extend(more.instructions);
    }

    /// Whether a wrap may change `path` with no review.
    pub(in crate::rules) fn is_doc(&self, workflow: &Workflow, path: &Path) -> bool {
        workflow.is_doc(path) && !self.instructions.iter().any(|orders| orders == path)
    }
}

/// What is amiss in an arena.
#[derive(Clone, Debug, Default)]
pub struct ArenaStatus {
    /// The arena's folder is there, and git does not know it as a worktree.
    pub is_unreadable: bool,
    /// Something other than the block's branch is checked out.
    pub off_branch: bool,
    /// A merge has been begun there, and not committed.
    pub is_merging: bool,
    pub uncommitted: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
}
