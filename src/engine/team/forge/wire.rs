//! The JSON that the forges send. Gitea copies most of GitHub's, so one set of types reads both.
//! Only what the engine uses is listed, and nearly all of it may be missing or null.

use serde::Deserialize;

use super::PullRequest;
use crate::rules::goal::feedback::{
    CheckRun, CheckState, Place, Remark, RemarkKind, ReviewVerdict,
};
use crate::state::PullRequestState;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct User {
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Pull {
    number: u64,
    html_url: String,
    state: String,
    title: Option<String>,
    body: Option<String>,
    draft: Option<bool>,
    merged_at: Option<String>,
    node_id: Option<String>,
    pub head: Side,
    base: Side,
}

/// The branch that a pull request is from, or the one that it is for.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Side {
    /// On Gitea, the branch's name even after the branch is deleted.
    pub label: Option<String>,
    #[serde(rename = "ref")]
    pub branch: Option<String>,
    sha: Option<String>,
    repo: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
}

/// A comment in the conversation, a review, or a line comment.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Comment {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
    html_url: Option<String>,
    /// A review's verdict.
    state: Option<String>,
    dismissed: Option<bool>,
    /// How many line comments a review has. Only Gitea says.
    pub comments_count: Option<u64>,
    pub pull_request_review_id: Option<u64>,
    path: Option<String>,
    pub line: Option<u64>,
    pub original_line: Option<u64>,
    pub position: Option<u64>,
    pub original_position: Option<u64>,
    diff_hunk: Option<String>,
    in_reply_to_id: Option<u64>,
    /// Who marked a line comment as resolved. Only Gitea says.
    resolver: Option<User>,
}

/// One page of a commit's statuses.
#[derive(Default, Deserialize)]
pub(super) struct Statuses {
    pub statuses: Option<Vec<Status>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    context: String,
    /// GitHub's word for the result.
    state: Option<String>,
    /// Gitea's word for the result.
    status: Option<String>,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Permission {
    permission: String,
}

impl Permission {
    pub fn can_write(&self) -> bool {
        is_write_access(&self.permission)
    }
}

pub(super) fn is_write_access(word: &str) -> bool {
    matches!(word, "write" | "maintain" | "admin" | "owner")
}

impl Pull {
    /// Whether the pull request is from a branch of the repository itself, and not of a fork.
    pub fn is_internal(&self) -> bool {
        let id = |side: &Side| side.repo.as_ref().map(|repo| repo.id);
        id(&self.head) == id(&self.base)
    }

    pub fn into_pull_request(self) -> PullRequest {
        let state = if self.merged_at.is_some() {
            PullRequestState::Merged
        } else if self.state == "closed" {
            PullRequestState::Closed
        } else if self.draft == Some(true) {
            PullRequestState::Draft
        } else {
            PullRequestState::Open
        };
        PullRequest {
            number: self.number,
            url: self.html_url,
            state,
            title: self.title.unwrap_or_default(),
            body: self.body.unwrap_or_default(),
            head: self.head.sha.and_then(|sha| sha.parse().ok()),
            node_id: self.node_id.unwrap_or_default(),
        }
    }
}

impl Comment {
    /// Whether this is a review that has been submitted, and not one that is being written or has
    /// only been asked for.
    pub fn is_submitted(&self) -> bool {
        !matches!(self.state.as_deref(), Some("PENDING" | "REQUEST_REVIEW"))
    }

    /// Clears the dismissal of each of `reviews` that is followed by a request for changes from the
    /// same person. Gitea dismisses the earlier review then, though its requests still stand.
    pub fn restore_superseded(reviews: &mut [Self]) {
        let mut still_asking: Vec<String> = Vec::new();
        for review in reviews.iter_mut().rev() {
            let read = review.to_remark(RemarkKind::Review);
            if still_asking.contains(&read.author) {
                review.dismissed = None;
            } else if read.verdict == ReviewVerdict::RequestsChanges && !read.is_settled {
                still_asking.push(read.author);
            }
        }
    }

    /// Reads a comment in the conversation, or a review.
    pub fn to_remark(&self, kind: RemarkKind) -> Remark {
        let user: User = self.user.clone().unwrap_or_default();
        let verdict = match self.state.as_deref() {
            Some("APPROVED") => ReviewVerdict::Approves,
            Some("CHANGES_REQUESTED" | "REQUEST_CHANGES") => ReviewVerdict::RequestsChanges,
            _ => ReviewVerdict::Neither,
        };
        Remark {
            kind,
            id: self.id,
            is_by_a_bot: user.kind.as_deref() == Some("Bot") || user.login.ends_with("[bot]"),
            author: user.login,
            body: self.body.clone().unwrap_or_default(),
            url: self.html_url.clone().unwrap_or_default(),
            verdict,
            review: None,
            place: None,
            is_settled: self.dismissed == Some(true)
                || self.state.as_deref() == Some("DISMISSED")
                || self.resolver.is_some(),
        }
    }

    /// Reads a comment on `line`, which is part of `review`.
    pub fn to_line_remark(&self, line: Option<u64>, review: Option<&Self>) -> Remark {
        let own = self.to_remark(RemarkKind::Line);
        let review: Option<Remark> = review.map(|review| review.to_remark(RemarkKind::Review));
        let place = Place {
            path: self.path.clone().unwrap_or_default(),
            line,
            hunk: self.diff_hunk.clone().unwrap_or_default(),
            thread: self.in_reply_to_id,
        };
        Remark {
            place: Some(place),
            review: review.as_ref().map(|review| review.id),
            verdict: review.as_ref().map_or(own.verdict, |review| review.verdict),
            is_settled: own.is_settled || review.is_some_and(|review| review.is_settled),
            ..own
        }
    }
}

impl Status {
    pub fn into_check(self) -> CheckRun {
        CheckRun {
            name: self.context,
            state: check_state(self.state.or(self.status).as_deref()),
            summary: self.description.unwrap_or_default(),
            url: self.target_url.unwrap_or_default(),
            job: None,
        }
    }
}

/// Reads a status's state, or a check run's conclusion. An unknown word decides nothing.
pub(super) fn check_state(word: Option<&str>) -> CheckState {
    match word {
        Some("success") => CheckState::Passed,
        Some("failure" | "error" | "timed_out" | "startup_failure") => CheckState::Failed,
        _ => CheckState::Undecided,
    }
}
