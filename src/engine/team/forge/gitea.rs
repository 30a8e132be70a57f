//! The client for Gitea and Forgejo.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::address::Address;
use super::http::{Http, escaped};
use super::token::Token;
use super::wire::{self, Comment, Permission, Pull, Status, Statuses, User};
use super::{Access, Forge, Proposed, PullRequest};
use crate::error::{Error, OrLog, Result};
use crate::git::CommitId;
use crate::rules::goal::feedback::{CheckRun, Remark, RemarkKind, end_of_log};
use crate::state::PullRequestState;
use crate::text::pattern;

/// What begins the title of a draft.
const DRAFT_PREFIX: &str = "WIP: ";
/// The most pages that are read of a list that has no links between them.
const MAX_PAGES: u32 = 50;

/// One repository on Gitea or Forgejo.
pub(super) struct Gitea {
    api: Http,
    /// The repository's path in the API.
    repo: String,
}

/// A team of an organization.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Team {
    id: u64,
    permission: String,
    /// The team's access to each part of a repository, such as `repo.code`.
    units_map: Option<HashMap<String, String>>,
}

#[derive(Default, Deserialize)]
struct Jobs {
    jobs: Option<Vec<Job>>,
}

/// A job of Gitea Actions.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    id: u64,
    head_sha: String,
    html_url: String,
}

impl Team {
    fn can_write(&self) -> bool {
        let on_code = self.units_map.as_ref().and_then(|map| map.get("repo.code"));
        wire::is_write_access(on_code.unwrap_or(&self.permission))
    }
}

impl Gitea {
    pub fn new(address: &Address, token: Token) -> Self {
        Self {
            api: Http::new(address.below_root("/api/v1"), Some(token)),
            repo: format!("/repos/{}/{}", address.owner, address.name),
        }
    }

    fn path(&self, below_the_repository: &str) -> String {
        format!("{}/{below_the_repository}", self.repo)
    }

    /// The jobs of Gitea Actions that have failed.
    fn failed_jobs(&self) -> Result<Vec<Job>> {
        let mut jobs: Vec<Job> = Vec::new();
        for page in 1..=MAX_PAGES {
            let path = self.path(&format!("actions/jobs?status=failure&limit=50&page={page}"));
            let more = self.api.get::<Jobs>(&path)?.jobs.unwrap_or_default();
            if more.is_empty() {
                break;
            }
            jobs.extend(more);
        }
        Ok(jobs)
    }

    /// Whether `login` is in one of `teams` that may write.
    fn access_through(&self, teams: &[Team], login: &str) -> Result<Access> {
        let mut access = Access::Reads;
        for team in teams.iter().filter(|team| team.can_write()) {
            let path = format!("/teams/{}/members/{}", team.id, escaped(login));
            match self.api.try_get(&path)?.status {
                200 => return Ok(Access::Writes),
                404 => {}
                _ => access = Access::Unknown,
            }
        }
        Ok(access)
    }
}

/// A title without the prefix that makes a draft.
fn ready_title(title: &str) -> &str {
    let prefix = pattern!(r"(?i)^\s*(WIP:|\[WIP\])\s*").find(title);
    &title[prefix.map_or(0, |prefix| prefix.end())..]
}

/// Reads a pull request. Older versions tell a draft by its title alone.
fn read(pull: Pull) -> PullRequest {
    let mut pull_request = pull.into_pull_request();
    let has_prefix = ready_title(&pull_request.title) != pull_request.title;
    if has_prefix && pull_request.state == PullRequestState::Open {
        pull_request.state = PullRequestState::Draft;
    }
    pull_request
}

impl Forge for Gitea {
    fn check_token(&self) -> Result<()> {
        let repository: Value = self.api.get(&self.repo)?;
        if repository["has_pull_requests"] == false {
            return Err(Error::operator("the repository takes no pull requests")
                .help("turn them on in its settings"));
        }
        Ok(())
    }

    fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>> {
        // Gitea cannot filter by branch, so of the closed ones only the latest page is read.
        let open = self.path("pulls?state=open&limit=50");
        let first = self.api.try_get(&open)?;
        if first.status == 404 {
            self.check_token()?;
            return Err(Error::unreachable(
                "the forge has not taken in the repository's first push yet",
            ));
        }
        let pages: Vec<Vec<Pull>> = self.api.pages(first, &open)?;
        let mut pulls: Vec<Pull> = pages.into_iter().flatten().collect();
        let closed = self.path("pulls?state=closed&sort=recentupdate&limit=50");
        pulls.extend(
            self.api
                .get::<Option<Vec<Pull>>>(&closed)?
                .unwrap_or_default(),
        );
        pulls.retain(|pull| pull.is_internal() && pull.head.label.as_deref() == Some(branch));
        Ok(pulls.into_iter().map(read).collect())
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.api
            .get(&self.path(&format!("pulls/{number}")))
            .map(read)
    }

    fn open(&self, proposed: &Proposed<'_>) -> Result<PullRequest> {
        let prefix = if proposed.is_draft { DRAFT_PREFIX } else { "" };
        let new = json!({
            "title": format!("{prefix}{}", proposed.description.title),
            "body": proposed.description.within(""),
            "head": proposed.branch,
            "base": proposed.base,
        });
        self.api.post(&self.path("pulls"), &new)?.json().map(read)
    }

    fn set_body(&self, number: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("pulls/{number}"));
        self.api.patch(&path, &json!({"body": body}))?.check()
    }

    fn mark_ready(&self, pull_request: &PullRequest) -> Result<()> {
        let path = self.path(&format!("pulls/{}", pull_request.number));
        let title = ready_title(&pull_request.title);
        self.api.patch(&path, &json!({"title": title}))?.check()
    }

    fn checks(&self, commit: CommitId) -> Result<Vec<CheckRun>> {
        // This list has no link to its next page, so it is read until a page adds nothing.
        let mut checks: Vec<CheckRun> = Vec::new();
        for page in 1..=MAX_PAGES {
            let path = self.path(&format!("commits/{commit}/status?limit=50&page={page}"));
            let found: Option<Statuses> = self.api.get(&path)?;
            let statuses = found.and_then(|found| found.statuses).unwrap_or_default();
            let mut more: Vec<CheckRun> = statuses.into_iter().map(Status::into_check).collect();
            more.retain(|new| checks.iter().all(|known| known.name != new.name));
            if more.is_empty() {
                break;
            }
            checks.extend(more);
        }
        Ok(checks)
    }

    fn log(&self, commit: CommitId, check: &CheckRun) -> Result<String> {
        // Only Gitea's own Actions have a log here. A status's link is never followed.
        let Some(at) = check.url.find("/actions/runs/") else {
            return Ok(String::new());
        };
        let listed = self
            .failed_jobs()
            .or_log("list the jobs")
            .unwrap_or_default();
        let is_the_checks = |job: &&Job| {
            job.head_sha == commit.to_string() && job.html_url.ends_with(&check.url[at..])
        };
        let Some(job) = listed.iter().find(is_the_checks) else {
            return Ok(String::new());
        };
        let log = self
            .api
            .try_get(&self.path(&format!("actions/jobs/{}/logs", job.id)))?;
        Ok(match log.check().or_log("read a job's log") {
            Some(()) => end_of_log(&log.body),
            None => String::new(),
        })
    }

    fn remarks(&self, number: u64) -> Result<Vec<Remark>> {
        let list = |path: String| self.api.list::<Comment>(&self.path(&path));
        let mut remarks: Vec<Remark> = Vec::new();
        for comment in list(format!("issues/{number}/comments"))? {
            remarks.push(comment.to_remark(RemarkKind::Comment));
        }
        let mut reviews: Vec<Comment> = list(format!("pulls/{number}/reviews"))?;
        Comment::restore_superseded(&mut reviews);
        for review in reviews {
            if !review.is_submitted() {
                continue;
            }
            remarks.push(review.to_remark(RemarkKind::Review));
            if review.comments_count == Some(0) {
                continue;
            }
            for comment in list(format!("pulls/{number}/reviews/{}/comments", review.id))? {
                let positions = [comment.position, comment.original_position];
                let line = positions.into_iter().flatten().find(|&line| line > 0);
                remarks.push(comment.to_line_remark(line, Some(&review)));
            }
        }
        Ok(remarks)
    }

    fn comment(&self, number: u64, body: &str, _: Option<&Remark>) -> Result<()> {
        let path = self.path(&format!("issues/{number}/comments"));
        self.api.post(&path, &json!({"body": body}))?.check()
    }

    fn access(&self, login: &str) -> Result<Access> {
        let path = self.path(&format!("collaborators/{}/permission", escaped(login)));
        let direct = self.api.try_get(&path)?;
        let is_told = direct.is_success();
        if is_told && direct.json::<Permission>()?.can_write() {
            return Ok(Access::Writes);
        }

        // Gitea tells only administrators, and leaves out what someone may do through a team.
        let teams = self.api.try_get(&self.path("teams"))?;
        let belongs_to_a_user = teams.status == 405;
        if belongs_to_a_user && is_told {
            return Ok(Access::Reads);
        }
        if belongs_to_a_user {
            // In a user's repository, those who can be assigned are those who can write.
            let writers: Vec<User> = self.api.list(&self.path("assignees"))?;
            let is_writer = writers.iter().any(|user| user.login == login);
            return Ok(if is_writer {
                Access::Writes
            } else {
                Access::Reads
            });
        }
        if !teams.is_success() {
            return Ok(Access::Unknown);
        }
        let teams: Vec<Team> = teams.json::<Option<_>>()?.unwrap_or_default();
        Ok(match self.access_through(&teams, login)? {
            Access::Reads if !is_told => Access::Unknown,
            access => access,
        })
    }

    fn rest(&self) -> Duration {
        self.api.rest()
    }

    fn without_token(&self, words: &str) -> String {
        self.api.without_token(words)
    }
}
