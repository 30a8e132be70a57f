//! Finds a goal's pull request, opens it, and keeps its body and its state current.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Mandate, Upstream, describe_goal, record};
use crate::engine::report::Reporter;
use crate::engine::store::{Store, Trunk};
use crate::engine::team::forge::{
    Forge, ForgeFinder, Found, Proposed, PullRequest, Submitted, Submitter,
};
use crate::error::{Error, Kind, OrLog, Result};
use crate::git::Repo;
use crate::rules::View;
use crate::rules::goal::OwnWork;
use crate::state::{BranchEvent, PullRequestLink, PullRequestState};

/// The key under which the journal notes that the draft was made ready. If a person makes it a
/// draft again, it stays one.
const MADE_READY: &str = "ready";

/// Keeps the journal and the forge agreed on a goal's pull request.
pub struct Tracker {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) trunk: Arc<Trunk>,
    pub(in crate::engine) store: Arc<Store>,
    pub(in crate::engine) reporter: Arc<Reporter>,
    pub(in crate::engine) upstream: Arc<Upstream>,
    pub(in crate::engine) finder: Arc<ForgeFinder>,
    pub(in crate::engine) submitter: Submitter,
    /// The remote's forge, once it has been looked for.
    pub(in crate::engine) found: Mutex<Option<Found>>,
}

impl Tracker {
    /// The forge, if it has been found already.
    pub(super) fn known_forge(&self) -> Option<Arc<dyn Forge>> {
        match &*self.found.lock() {
            Some(Found::Forge(forge)) => Some(forge.clone()),
            _ => None,
        }
    }

    /// The forge that has the branch's pull request, or is to have it. None if there is to be none,
    /// or if `landing.submit` stands in for the forge.
    pub(super) fn forge(&self, view: &View, mandate: &Mandate) -> Result<Option<Arc<dyn Forge>>> {
        let link = view.state.pull_request();
        let has_submit = view.project.workflow.landing.submit.is_some();
        let is_needed = link.is_some_and(|link| link.number.is_some())
            || (mandate.wants_pull_request && !has_submit);
        let Some(remote) = self.upstream.remote() else {
            if mandate.wants_pull_request {
                return Err(Error::invalid("there is no remote for the pull request")
                    .help("git remote add origin URL"));
            }
            return Ok(None);
        };
        // Someone else may have opened a pull request for a branch that is on the remote.
        if !is_needed && !mandate.wants_pull_request && self.upstream.remote_tip()?.is_none() {
            return Ok(None);
        }

        let known: Option<Found> = self.found.lock().clone();
        let found = match known.map_or_else(|| self.finder.find(&remote), Ok) {
            Ok(found) => found,
            Err(error) if !is_needed && error.kind == Kind::Unreachable => Found::Unknown(error),
            Err(error) => return Err(error),
        };
        *self.found.lock() = Some(found.clone());
        match found {
            Found::Forge(forge) => Ok(Some(forge)),
            Found::NoToken(why) | Found::Unknown(why) if is_needed => Err(why),
            Found::NoToken(why) | Found::Unknown(why) => {
                tracing::warn!("no forge is asked about the pull request: {why}");
                Ok(None)
            }
        }
    }

    /// Reads the branch's pull request, and records how it stands. None if the branch has none.
    pub(super) fn read(
        &self,
        forge: &dyn Forge,
        view: &View,
        mandate: &Mandate,
    ) -> Result<Option<PullRequest>> {
        let number = view.state.pull_request().and_then(|link| link.number);
        let known = number
            .map(|number| forge.pull_request(number))
            .transpose()?;
        let current = match known {
            Some(known) if known.state != PullRequestState::Closed => Some(known),
            // A closed one may have a successor.
            Some(closed) => {
                let found = self.search(forge, view)?;
                Some(found.filter(|new| !new.state.has_ended()).unwrap_or(closed))
            }
            None if mandate.wants_pull_request => self.search(forge, view)?,
            None => self
                .search(forge, view)
                .or_log("find a pull request")
                .flatten(),
        };
        if let Some(pull_request) = &current {
            self.note(view, pull_request.link())?;
        }
        Ok(current)
    }

    /// Finds the open pull request of the branch, or else one that was for its own commits. A
    /// branch's name may have been used before.
    fn search(&self, forge: &dyn Forge, view: &View) -> Result<Option<PullRequest>> {
        let mut candidates = forge.pull_requests(&self.trunk.name)?;
        candidates.sort_by_key(|found| (found.state.has_ended(), u64::MAX - found.number));
        let tips = [Some(view.project.commit), self.upstream.remote_tip()?];
        let base = self.upstream.base_tip(true)?;
        for found in candidates {
            let is_for_our_commits = match found.head {
                Some(head) => {
                    self.repo.any_contains(tips.into_iter().flatten(), head)?
                        && !self.repo.any_contains(base, head)?
                }
                None => false,
            };
            if !found.state.has_ended() || is_for_our_commits {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Records `link`, unless the journal says so already.
    fn note(&self, view: &View, link: PullRequestLink) -> Result<()> {
        if view.state.pull_request() == Some(&link) {
            return Ok(());
        }
        record(&self.store, BranchEvent::PullRequest(link))
    }

    /// Records that a pull request which `landing.submit` opened is merged, once the base has all
    /// of the branch's own work.
    pub(super) fn note_merge_of_submitted(&self, view: &View, own: &OwnWork<'_>) -> Result<()> {
        match view.state.pull_request() {
            Some(link) if link.number.is_none() && own.rows.is_empty() => {
                let merged = PullRequestLink {
                    state: PullRequestState::Merged,
                    ..link.clone()
                };
                self.note(view, merged)
            }
            _ => Ok(()),
        }
    }

    /// Opens the pull request, as a draft unless the branch's work is complete.
    pub(super) fn open(
        &self,
        forge: &dyn Forge,
        view: &View,
        own: &OwnWork<'_>,
    ) -> Result<PullRequest> {
        let opened = forge.open(&Proposed {
            branch: &self.trunk.name,
            base: self.trunk.base_name(),
            description: &describe_goal(&self.repo, &self.reporter, own)?,
            is_draft: !own.is_complete(),
        })?;
        self.note(view, opened.link())?;
        Ok(opened)
    }

    /// Brings the body up to date, and makes a draft ready once the branch's work is complete.
    pub(super) fn update(&self, forge: &dyn Forge, number: u64, own: &OwnWork<'_>) -> Result<()> {
        let view = own.view();
        // The body is read as late as can be, since a person may be editing it.
        let pull_request = forge.pull_request(number)?;
        // A clone that has done no work knows less than the body says, such as what planning cost.
        if !view.state.spent.is_zero() {
            forge.update_body(
                &pull_request,
                &describe_goal(&self.repo, &self.reporter, own)?,
            )?;
        }

        let is_draft = pull_request.state == PullRequestState::Draft;
        if is_draft && own.is_complete() && !view.state.has_handled(MADE_READY) {
            forge.mark_ready(&pull_request)?;
            let key = MADE_READY.to_owned();
            record(&self.store, BranchEvent::Handled { key })?;
            let ready = PullRequestLink {
                state: PullRequestState::Open,
                ..pull_request.link()
            };
            self.note(view, ready)?;
        }
        Ok(())
    }

    /// Runs `landing.submit`, if the project has one, unless it has run for the branch as it is.
    pub(super) fn submit(&self, own: &OwnWork<'_>) -> Result<()> {
        let view = own.view();
        let workflow = &view.project.workflow;
        let state = if own.is_complete() {
            PullRequestState::Open
        } else {
            PullRequestState::Draft
        };
        let key = format!("submitted {} as {state}", view.project.commit);
        let Some(submit) = &workflow.landing.submit else {
            return Ok(());
        };
        if view.state.has_handled(&key) {
            return Ok(());
        }

        let proposed = Proposed {
            branch: &self.trunk.name,
            base: self.trunk.base_name(),
            description: &describe_goal(&self.repo, &self.reporter, own)?,
            is_draft: state == PullRequestState::Draft,
        };
        let timeout = workflow.gate.timeout();
        let dir = &self.repo.checkout;
        let url = match self.submitter.run(submit, &proposed, None, dir, timeout)? {
            Submitted::Yes { url } => url,
            Submitted::Failed(failure) => {
                return Err(Error::operator(failure).help("mend that, and run this again"));
            }
        };
        record(&self.store, BranchEvent::Handled { key })?;
        let old_url = view.state.pull_request().and_then(|link| link.url.clone());
        let link = PullRequestLink {
            number: None,
            url: old_url.or(url),
            state,
        };
        self.note(view, link)
    }
}
