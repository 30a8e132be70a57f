//! The client for GitHub and GitHub Enterprise.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::address::Address;
use super::http::{Http, escaped};
use super::token::Token;
use super::wire::{self, Comment, Permission, Pull, Status, Statuses};
use super::{Access, Forge, Proposed, PullRequest};
use crate::error::{Error, OrLog, Result};
use crate::git::CommitId;
use crate::rules::goal::feedback::{CheckRun, Remark, RemarkKind, end_of_log};
use crate::text;

/// Only GraphQL can make a draft ready.
const MARK_READY: &str = "mutation($id: ID!) { markPullRequestReadyForReview(input: \
     {pullRequestId: $id}) { clientMutationId } }";

/// One repository on GitHub.
pub(super) struct Github {
    api: Http,
    graphql: Http,
    owner: String,
    /// The repository's path in the API.
    repo: String,
}

/// One page of a commit's check runs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Runs {
    check_runs: Vec<Run>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Option<RunOutput>,
}

#[derive(Default, Deserialize)]
struct RunOutput {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

/// What a check run says of one line.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotation {
    path: String,
    start_line: u64,
    message: Option<String>,
}

impl Github {
    pub fn new(address: &Address, token: Token) -> Self {
        let (rest, graphql) = if address.is_githubs_own() {
            let api = format!("https://api.{}", address.host());
            (api.clone(), api)
        } else {
            (address.below_root("/api/v3"), address.below_root("/api"))
        };
        Self {
            api: Http::new(rest, Some(token.clone())),
            graphql: Http::new(graphql, Some(token)),
            owner: address.owner.clone(),
            repo: format!("/repos/{}/{}", address.owner, address.name),
        }
    }

    fn path(&self, below_the_repository: &str) -> String {
        format!("{}/{below_the_repository}", self.repo)
    }

    fn comments(&self, list: &str) -> Result<Vec<Comment>> {
        self.api.list(&self.path(&format!("{list}?per_page=100")))
    }

    /// The check runs of a commit. Some tokens may not read those, and then none is known.
    fn check_runs(&self, commit: CommitId) -> Result<Vec<Run>> {
        let path = self.path(&format!("commits/{commit}/check-runs?per_page=100"));
        let first = self.api.try_get(&path)?;
        if matches!(first.status, 403 | 404) {
            first.check().or_log("read the check runs");
            return Ok(Vec::new());
        }
        let pages: Vec<Runs> = self.api.pages(first, &path)?;
        Ok(pages.into_iter().flat_map(|page| page.check_runs).collect())
    }
}

impl Run {
    fn into_check(self) -> CheckRun {
        let output = self.output.unwrap_or_default();
        let parts = [output.title, output.summary, output.text];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        CheckRun {
            name: self.name,
            state: wire::check_state(self.conclusion.as_deref()),
            summary: parts.join("\n\n"),
            url: self.html_url.unwrap_or_default(),
            job: Some(self.id),
        }
    }
}

impl Forge for Github {
    fn check_token(&self) -> Result<()> {
        self.api.try_get(&self.path("pulls?per_page=1"))?.check()
    }

    fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let head = escaped(&format!("{}:{branch}", self.owner));
        let path = self.path(&format!("pulls?head={head}&state=all&per_page=100"));
        let mut pulls: Vec<Pull> = self.api.list(&path)?;
        pulls.retain(|pull| pull.is_internal() && pull.head.branch.as_deref() == Some(branch));
        Ok(pulls.into_iter().map(Pull::into_pull_request).collect())
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        let pull: Pull = self.api.get(&self.path(&format!("pulls/{number}")))?;
        Ok(pull.into_pull_request())
    }

    fn open(&self, proposed: &Proposed<'_>) -> Result<PullRequest> {
        let create = |is_draft: bool| {
            let new = json!({
                "title": proposed.description.title,
                "body": proposed.description.within(""),
                "head": proposed.branch,
                "base": proposed.base,
                "draft": is_draft,
            });
            self.api.post(&self.path("pulls"), &new)
        };
        let mut answer = create(proposed.is_draft)?;
        // Some plans have no drafts.
        if answer.status == 422 && proposed.is_draft {
            answer = create(false)?;
        }
        Ok(answer.json::<Pull>()?.into_pull_request())
    }

    fn set_body(&self, number: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("pulls/{number}"));
        self.api.patch(&path, &json!({"body": body}))?.check()
    }

    fn mark_ready(&self, pull_request: &PullRequest) -> Result<()> {
        let call = json!({"query": MARK_READY, "variables": {"id": pull_request.node_id}});
        let answer: Value = self.graphql.post("/graphql", &call)?.json()?;
        match answer["errors"].get(0) {
            None => Ok(()),
            Some(error) => Err(Error::operator(format!(
                "the pull request stays a draft: {}",
                text::one_line(&error["message"].to_string(), 300)
            ))),
        }
    }

    fn checks(&self, commit: CommitId) -> Result<Vec<CheckRun>> {
        let path = self.path(&format!("commits/{commit}/status?per_page=100"));
        let pages: Vec<Statuses> = self.api.pages(self.api.try_get(&path)?, &path)?;
        let statuses = pages.into_iter().filter_map(|page| page.statuses).flatten();
        let runs = self.check_runs(commit)?.into_iter().map(Run::into_check);
        Ok(statuses.map(Status::into_check).chain(runs).collect())
    }

    fn log(&self, _: CommitId, check: &CheckRun) -> Result<String> {
        let Some(job) = check.job else {
            return Ok(String::new());
        };
        // Only a job of GitHub Actions has a log, and any check run may have annotations.
        let path = self.path(&format!("check-runs/{job}/annotations?per_page=30"));
        let annotations = self.api.try_get(&path)?.json::<Vec<Annotation>>();
        let mut lines: Vec<String> = Vec::new();
        for note in annotations.or_log("read annotations").unwrap_or_default() {
            let message = text::one_line(&note.message.unwrap_or_default(), 300);
            lines.push(format!("{}:{}: {message}", note.path, note.start_line));
        }
        let log = self
            .api
            .try_get(&self.path(&format!("actions/jobs/{job}/logs")))?;
        if log.check().or_log("read a job's log").is_some() {
            lines.push(end_of_log(&log.body));
        }
        Ok(lines.join("\n"))
    }

    fn remarks(&self, number: u64) -> Result<Vec<Remark>> {
        let mut remarks: Vec<Remark> = Vec::new();
        for comment in self.comments(&format!("issues/{number}/comments"))? {
            remarks.push(comment.to_remark(RemarkKind::Comment));
        }
        // The line comments are read first, so that each one's review is in the later list.
        let on_lines = self.comments(&format!("pulls/{number}/comments"))?;
        let reviews = self.comments(&format!("pulls/{number}/reviews"))?;
        for review in reviews.iter().filter(|review| review.is_submitted()) {
            remarks.push(review.to_remark(RemarkKind::Review));
        }
        for comment in on_lines {
            let mut reviews = reviews.iter();
            let review = reviews.find(|review| Some(review.id) == comment.pull_request_review_id);
            if review.is_none_or(Comment::is_submitted) {
                let line = comment.line.or(comment.original_line);
                remarks.push(comment.to_line_remark(line, review));
            }
        }
        Ok(remarks)
    }

    fn comment(&self, number: u64, body: &str, in_reply_to: Option<&Remark>) -> Result<()> {
        let comment = json!({"body": body});
        if let Some(remark) = in_reply_to
            && let Some(place) = &remark.place
        {
            let top = place.thread.unwrap_or(remark.id);
            let path = self.path(&format!("pulls/{number}/comments/{top}/replies"));
            let replied = self.api.post(&path, &comment)?.check();
            // A reply is refused while its sender is writing a review, or if the thread is gone.
            if replied.or_log("reply in a thread").is_some() {
                return Ok(());
            }
        }
        let path = self.path(&format!("issues/{number}/comments"));
        self.api.post(&path, &comment)?.check()
    }

    fn access(&self, login: &str) -> Result<Access> {
        let path = self.path(&format!("collaborators/{}/permission", escaped(login)));
        let answer = self.api.try_get(&path)?;
        Ok(match answer.status {
            403 => Access::Unknown,
            404 => Access::Reads,
            _ if answer.json::<Permission>()?.can_write() => Access::Writes,
            _ => Access::Reads,
        })
    }

    fn rest(&self) -> Duration {
        self.api.rest().max(self.graphql.rest())
    }

    fn without_token(&self, words: &str) -> String {
        self.api.without_token(words)
    }
}
