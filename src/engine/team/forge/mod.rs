//! The site that hosts a remote's pull requests: GitHub, or Gitea and Forgejo.

mod address;
mod finder;
mod gitea;
mod github;
mod http;
mod patience;
mod submit;
mod token;
mod wire;

use std::time::Duration;

pub use self::finder::{ForgeFinder, Found};
pub use self::patience::Patience;
pub use self::submit::{Submitted, Submitter};
use crate::error::Result;
use crate::git::CommitId;
use crate::rules::goal::description::Description;
use crate::rules::goal::feedback::{CheckRun, Remark};
use crate::state::{PullRequestLink, PullRequestState};

/// A pull request, as the forge has it now.
#[derive(Clone, Debug)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub state: PullRequestState,
    pub title: String,
    pub body: String,
    /// The last commit of its branch. None if the forge does not say.
    pub head: Option<CommitId>,
    /// The id by which GitHub's GraphQL knows it.
    node_id: String,
}

/// A pull request that is to be opened.
pub struct Proposed<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub description: &'a Description,
    pub is_draft: bool,
}

/// Whether someone may write to the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Writes,
    Reads,
    /// The forge does not tell the token's owner.
    Unknown,
}

/// One repository on a forge. A forge that is down or rate-limited gives errors of the kind
/// `Unreachable`, and no call waits for it to come back.
pub trait Forge: Send + Sync {
    /// Fails unless the token can see the repository.
    fn check_token(&self) -> Result<()>;

    /// The repository's own pull requests from `branch`: the open ones, and the latest of the
    /// others. A fork's branch of the same name is not among them.
    fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>>;

    fn pull_request(&self, number: u64) -> Result<PullRequest>;

    fn open(&self, proposed: &Proposed<'_>) -> Result<PullRequest>;

    fn set_body(&self, number: u64, body: &str) -> Result<()>;

    /// Makes a draft ready for review.
    fn mark_ready(&self, pull_request: &PullRequest) -> Result<()>;

    fn checks(&self, commit: CommitId) -> Result<Vec<CheckRun>>;

    /// The end of the log of a check on `commit`. Empty if the forge has none.
    fn log(&self, commit: CommitId, check: &CheckRun) -> Result<String>;

    /// Every comment, submitted review and line comment.
    fn remarks(&self, number: u64) -> Result<Vec<Remark>>;

    /// Posts a comment: in the thread of `in_reply_to`, where the forge has such a thing.
    fn comment(&self, number: u64, body: &str, in_reply_to: Option<&Remark>) -> Result<()>;

    fn access(&self, login: &str) -> Result<Access>;

    /// How much longer the forge has asked to be left alone. Zero unless it is rate-limited.
    fn rest(&self) -> Duration;

    /// `words` with the token taken out, for text that is about to be stored or posted.
    fn without_token(&self, words: &str) -> String;
}

impl PullRequest {
    pub fn link(&self) -> PullRequestLink {
        PullRequestLink {
            number: Some(self.number),
            url: Some(self.url.clone()),
            state: self.state,
        }
    }
}

impl dyn Forge + '_ {
    /// Opens the pull request or, if its branch has an open one, brings that one's body up to date.
    pub fn open_or_update(&self, proposed: &Proposed<'_>) -> Result<PullRequest> {
        let mut known = self.pull_requests(proposed.branch)?.into_iter();
        let Some(open) = known.find(|known| !known.state.has_ended()) else {
            return self.open(proposed);
        };
        self.update_body(&open, proposed.description)?;
        Ok(open)
    }

    /// Replaces the engine's part of the body, unless that would change nothing.
    pub fn update_body(&self, pull_request: &PullRequest, new: &Description) -> Result<()> {
        let body = self.without_token(&new.within(&pull_request.body));
        if body.trim() == pull_request.body.replace("\r\n", "\n").trim() {
            return Ok(());
        }
        self.set_body(pull_request.number, &body)
    }
}
