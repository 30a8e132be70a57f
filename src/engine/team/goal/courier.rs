//! Carries a goal's work to its pull request, and the team's work and feedback back.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::listener::Conversation;
use super::{
    BranchLease, BranchMerger, Listener, Mandate, Replier, Tracker, Triage, Upstream, record,
};
use crate::engine::planning::BlockAdder;
use crate::engine::store::{Store, Trunk};
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Repo};
use crate::project::BlockName;
use crate::rules::View;
use crate::state::BranchEvent;

const DEFAULT_POLL_SECONDS: u32 = 30;

/// Why the courier looks at the remote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A command has just begun, and brings in all that the base has gained.
    Start,
    /// A later look. It brings the base in only to end a conflict, since each push restarts the
    /// pull request's checks.
    Poll,
}

/// What a look at the remote has found.
#[derive(Default)]
pub struct Collected {
    /// Another clone is at work on the branch, so nothing was changed.
    pub is_held_elsewhere: bool,
    /// Why the remote or the forge could not be read. What needs neither was done all the same.
    pub outage: Option<Error>,
    /// The blocks of comments that have been answered without a change, which are to be cancelled.
    pub needless: Vec<BlockName>,
}

/// Does all that a goal's branch needs from outside. Each call works out from the branch, the
/// journal and the forge what is still to be done, so any of them may be cut short and made again.
pub struct Courier {
    pub lease: BranchLease,
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) trunk: Arc<Trunk>,
    pub(in crate::engine) store: Arc<Store>,
    pub(in crate::engine) upstream: Arc<Upstream>,
    pub(in crate::engine) merger: BranchMerger,
    pub(in crate::engine) adder: Arc<BlockAdder>,
    pub(in crate::engine) tracker: Tracker,
    pub(in crate::engine) listener: Listener,
    pub(in crate::engine) triage: Triage,
    pub(in crate::engine) replier: Replier,
}

impl Courier {
    /// How long to wait between two looks: `tron.pollSeconds`, or its default.
    pub fn poll_interval(&self) -> Result<Duration> {
        let seconds = self.repo.number::<NonZeroU32>("tron.pollSeconds")?;
        let seconds = seconds.map_or(DEFAULT_POLL_SECONDS, NonZeroU32::get);
        Ok(Duration::from_secs(seconds.into()))
    }

    /// How much longer the forge has asked to be left alone.
    pub fn rest(&self) -> Duration {
        let forge = self.tracker.known_forge();
        forge.map_or(Duration::ZERO, |forge| forge.rest())
    }

    /// Fails, before any agent is paid, if the pull request could never be opened.
    pub fn check(&self, mandate: &Mandate) -> Result<()> {
        self.poll_interval()?;
        if !mandate.wants_pull_request {
            return Ok(());
        }
        let checked = match self.tracker.forge(&self.store.view()?, mandate) {
            Ok(Some(forge)) => forge.check_token(),
            Ok(None) => Ok(()),
            Err(error) => Err(error),
        };
        match checked {
            // An outage is waited for later, while the blocks go on.
            Err(error) if error.kind == Kind::Unreachable => Ok(()),
            checked => checked,
        }
    }

    /// Takes in what has happened elsewhere: the pull request's state, a teammate's commits,
    /// answers to walls, feedback, and the base's new commits. No run may be under way on the
    /// branch.
    pub fn collect(&self, mandate: &Mandate, occasion: Occasion) -> Result<Collected> {
        let (conversation, outage) = match self.look(mandate) {
            Err(error) if error.kind == Kind::Unreachable => (None, Some(error)),
            looked => (looked?, None),
        };
        let mut collected = Collected {
            outage,
            ..Collected::default()
        };
        let view = self.current_view()?;
        if view.state.has_ended() || view.state.lone_scaffold().is_some() {
            return Ok(collected);
        }
        view.check_trunk_unmoved()?;

        let mut take_in = || -> Result<bool> {
            if let Some(conversation) = &conversation {
                collected.needless = self.replier.post_answers(&view, conversation)?;
            }
            self.take_in_all(mandate, occasion, conversation.as_ref())
        };
        match take_in() {
            Ok(may_work) => collected.is_held_elsewhere = !may_work,
            Err(error) if error.kind == Kind::Unreachable => collected.outage = Some(error),
            Err(error) => return Err(error),
        }
        Ok(collected)
    }

    /// Makes this the one clone that works on the branch. Returns false if another is at work on
    /// it. Where the branch is not shared, or the remote cannot be reached, work goes on.
    pub fn claim(&self, mandate: &Mandate) -> Result<bool> {
        if !self.is_shared(&self.store.view()?, mandate) {
            return Ok(true);
        }
        match self.lease.take() {
            Err(error) if error.kind == Kind::Unreachable => {
                tracing::warn!("the branch is worked on without a lease: {error}");
                Ok(true)
            }
            taken => taken,
        }
    }

    /// Keeps this clone's claim on the branch alive. Fails if another clone has taken it over.
    pub fn renew_claim(&self) -> Result<()> {
        if self.lease.renew_if_due()? {
            return Ok(());
        }
        let branch = &self.trunk.name;
        Err(Error::operator(format!(
            "another clone has begun to work on {branch} too"
        )))
    }

    /// Takes the answers to walls, pushes the branch, and brings its pull request up to date. This
    /// moves no branch here, so a run may be under way.
    pub fn publish(&self, mandate: &Mandate) -> Result<()> {
        if !self.is_shared(&self.store.view()?, mandate) {
            return Ok(());
        }
        let conversation = self.look(mandate)?;
        if self.store.view()?.state.has_ended() {
            return Ok(());
        }
        if let Some(conversation) = &conversation {
            self.replier.take_answers(conversation)?;
        }
        let view = self.store.view()?;
        let own = self.upstream.own_work(&view, mandate.goal.as_deref())?;
        if own.rows.is_empty() || view.state.lone_scaffold().is_some() {
            return Ok(());
        }

        // A wall is posted even if the push is refused, and the refusal is reported after it.
        let pushed = self.push(&view);
        let Some(remote_tip) = self.upstream.remote_tip()? else {
            return pushed;
        };
        let conversation = match (conversation, self.tracker.forge(&view, mandate)?) {
            (Some(conversation), _) => conversation,
            (None, Some(forge)) if mandate.wants_pull_request => {
                pushed.clone()?;
                if self.upstream.base_tip(true)? == Some(remote_tip) {
                    return Ok(());
                }
                let number = self.tracker.open(&*forge, &view, &own)?.number;
                self.listener.read(forge, number)?
            }
            (None, None) if mandate.wants_pull_request || view.state.pull_request().is_some() => {
                return pushed.and_then(|()| self.tracker.submit(&own));
            }
            (None, _) => return pushed,
        };
        self.replier.post_walls(&view, &conversation)?;
        self.replier.post_replies(&own, &conversation, remote_tip)?;
        if remote_tip == view.project.commit {
            self.tracker
                .update(&*conversation.forge, conversation.number, &own)?;
        }
        pushed
    }

    /// Whether the branch goes to the remote.
    fn is_shared(&self, view: &View, mandate: &Mandate) -> bool {
        mandate.wants_pull_request || view.state.pull_request().is_some() || self.upstream.is_team()
    }

    /// The newest state, with all that the engine has found on the branch recorded.
    fn current_view(&self) -> Result<View> {
        self.store.transact(|tx| tx.view())
    }

    /// Fetches, and reads the pull request. Gives its conversation, if it is open.
    fn look(&self, mandate: &Mandate) -> Result<Option<Conversation>> {
        let view = self.store.view()?;
        let fetched = self.upstream.fetch();
        if self.is_shared(&view, mandate) {
            fetched?;
        } else if let Some(outage) = split_outage(fetched)? {
            tracing::warn!("the branch goes on with what was last fetched: {outage}");
            return Ok(None);
        }

        let Some(forge) = self.tracker.forge(&view, mandate)? else {
            let own = self.upstream.own_work(&view, None)?;
            self.tracker.note_merge_of_submitted(&view, &own)?;
            return Ok(None);
        };
        match self.tracker.read(&*forge, &view, mandate)? {
            Some(found) if !found.state.has_ended() => {
                self.listener.read(forge, found.number).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Does the part of [`Self::collect`] that changes the branch. Returns false if that was
    /// needed, and another clone is at work on the branch.
    fn take_in_all(
        &self,
        mandate: &Mandate,
        occasion: Occasion,
        conversation: Option<&Conversation>,
    ) -> Result<bool> {
        self.merger.keep_job_current(&self.current_view()?)?;
        let view = self.current_view()?;
        if let Some(theirs) = self.teammates_commit(&view)? {
            // To follow the remote changes nothing there, so it needs no claim.
            if !self.repo.contains(theirs, view.project.commit)? && !self.claim(mandate)? {
                return Ok(false);
            }
            self.merger.take_in_teammates(&view, theirs)?;
            self.merger.keep_job_current(&self.current_view()?)?;
        }
        self.note_if_level(&self.current_view()?)?;

        if let Some(conversation) = conversation {
            let may_work = self.take_feedback(mandate, conversation)?;
            if !may_work {
                return Ok(false);
            }
        }

        let view = self.current_view()?;
        let is_shared = self.is_shared(&view, mandate);
        let Some(base) = self.upstream.base_tip(is_shared)? else {
            return Ok(true);
        };
        let is_due = view.state.merge_job().is_none()
            && !self.repo.contains(view.project.commit, base)?
            && (occasion == Occasion::Start || self.merger.conflicts_with(&view, base)?);
        if is_due {
            if !self.claim(mandate)? {
                return Ok(false);
            }
            self.merger.take_in(&view, base, self.trunk.base_name())?;
        }
        Ok(true)
    }

    /// Adds a block for each new item of feedback, and takes the answers to walls. Returns false if
    /// there are such items, and another clone is at work on the branch.
    fn take_feedback(&self, mandate: &Mandate, conversation: &Conversation) -> Result<bool> {
        let view = self.current_view()?;
        // A merge's block starts from the branch as it is, so nothing is added before it lands.
        if view.state.merge_job().is_none() {
            let own = self.upstream.own_work(&view, None)?;
            let tip = view.project.commit;
            let pushed = self.upstream.remote_tip()?.filter(|&pushed| pushed == tip);
            let blocks = self.triage.new_blocks(&own, conversation, pushed)?;
            if !blocks.is_empty() && !self.claim(mandate)? {
                return Ok(false);
            }
            self.adder.add_for_feedback(&view, &blocks)?;
        }
        let view = self.current_view()?;
        self.triage
            .raise_walls(&self.upstream.own_work(&view, None)?)?;
        self.replier.take_answers(conversation)?;
        Ok(true)
    }

    /// The branch's tip on the remote, if someone else has moved it there and it can be taken in
    /// now.
    fn teammates_commit(&self, view: &View) -> Result<Option<CommitId>> {
        let tip = view.project.commit;
        let shared = view.state.shared_tip();
        let Some(theirs) = self.upstream.remote_tip()? else {
            return Ok(None);
        };
        // A commit that someone has taken off the remote's branch is not pushed again.
        let is_news = theirs != tip && (shared == Some(tip) || !self.repo.contains(tip, theirs)?);
        Ok((is_news && view.state.merge_job().is_none()).then_some(theirs))
    }

    /// Pushes the branch, unless the remote has it, or has commits that are still to be taken in.
    fn push(&self, view: &View) -> Result<()> {
        let tip = view.project.commit;
        let shared = view.state.shared_tip();
        let is_ahead = match self.upstream.remote_tip()? {
            Some(theirs) => {
                shared != Some(tip) && theirs != tip && self.repo.contains(tip, theirs)?
            }
            None => true,
        };
        if is_ahead && let Some(remote) = self.upstream.remote() {
            self.upstream.push(&remote, &view.project)?;
        }
        self.note_if_level(view)
    }

    /// Records that the remote's branch is where this clone's is, if that is news.
    fn note_if_level(&self, view: &View) -> Result<()> {
        let commit = view.project.commit;
        let shared = view.state.shared_tip();
        if shared != Some(commit) && self.upstream.remote_tip()? == Some(commit) {
            record(&self.store, BranchEvent::Shared { commit })?;
        }
        Ok(())
    }

    /// Whether the remote's branch has commits that [`Self::collect`] is still to take in.
    pub fn has_commits_to_take_in(&self) -> Result<bool> {
        let view = self.store.view()?;
        Ok(!view.state.has_ended() && self.teammates_commit(&view)?.is_some())
    }
}

/// Separates an outage, which is given as a value, from any other error.
fn split_outage(result: Result<()>) -> Result<Option<Error>> {
    match result {
        Ok(()) => Ok(None),
        Err(error) if error.kind == Kind::Unreachable => Ok(Some(error)),
        Err(error) => Err(error),
    }
}
