//! Catches up with a team. Its remote coordinates the clones: a decision counts once it is pushed.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::transaction::Transaction;
use super::{Engine, View};
use crate::error::{Error, Result};
use crate::git::{Lock, Moved, Oid, head_ref};
use crate::project::BlockName;
use crate::rules::join::join;
use crate::state::{Head, PipelineEvent, STATE_REF};
use crate::text;

/// What was last fetched. Fetching straight onto the journal's ref could destroy local verdicts.
pub(super) const REMOTE_TRUNK: &str = "refs/tron/remote/trunk";
pub(super) const REMOTE_STATE: &str = "refs/tron/remote/state";
pub(super) const REMOTE_BRANCHES: &str = "refs/tron/remote/branches/";

/// When this process last knew that the refs above were the remote's.
#[derive(Default)]
pub(super) struct Contact(Mutex<Option<Instant>>);

impl Contact {
    pub fn set(&self, level: bool) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = level.then(Instant::now);
    }

    /// One command's steps follow so closely that a fetch for each would only be slow. If the remote has moved
    /// after all, the push says so.
    fn is_recent(&self) -> bool {
        const RECENT: Duration = Duration::from_millis(100);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|last| last.elapsed() < RECENT)
    }
}

impl Engine {
    /// The journal's name on the remote. Some hosts accept only branches.
    pub(super) fn shared_ref(&self) -> String {
        let name = self.repo.config("tron.stateRef").unwrap_or_else(|| STATE_REF.to_owned());
        if name.starts_with("refs/") { name } else { head_ref(&name) }
    }

    /// A view for a command that only looks: in a team, as fresh as the remote allows.
    pub fn look(&self) -> Result<View<'_>> {
        if let Some(remote) = &self.remote {
            let (lock, can_do_without) = (self.journal.lock(&self.repo)?, self.repo.resolve(REMOTE_TRUNK)?.is_some());
            if let Err(error) = self.fetch(remote, can_do_without, &lock).and_then(|_| self.follow(&lock)) {
                self.warn(format!("showing what was last fetched: {}", error.message));
            }
        }
        self.view()
    }

    /// Fetches, and brings the local journal up to the remote's if it is only behind. Gives the remote's journal.
    pub(super) fn fetch(&self, remote: &str, briefly: bool, lock: &Lock) -> Result<Head> {
        // With a pattern, a ref that the remote lacks is no error, and is pruned here.
        let pairs = [
            (self.shared_ref(), REMOTE_STATE),
            (head_ref(&self.trunk), REMOTE_TRUNK),
            (head_ref(BlockName::BRANCH_PREFIX), REMOTE_BRANCHES),
        ];
        let refspecs = pairs.map(|(theirs, ours)| format!("+{theirs}*:{ours}*"));
        let mut theirs = Head::default();
        // The remote moves its refs one after the other, so a journal and a trunk that disagree get a second look.
        for second_look in [false, true] {
            if second_look || !self.contact.is_recent() {
                self.repo.fetch(remote, &refspecs, briefly, lock)?;
                self.contact.set(true);
            }
            let missing = || {
                Error::invalid(format!("`{remote}` has no branch {}", self.trunk))
                    .help(format!("git push {remote} {}", self.trunk))
            };
            let tip = self.repo.resolve(REMOTE_TRUNK)?.ok_or_else(missing)?;
            let Some(commit) = self.repo.resolve(REMOTE_STATE)? else { break };
            theirs = self
                .journal
                .read(&self.repo, commit)
                .map_err(|error| Error { message: format!("on `{remote}`, {}", error.message), ..error })?;
            if theirs.state.trunk.is_none_or(|recorded| recorded == tip) {
                break;
            }
        }
        let ours = self.repo.resolve(STATE_REF)?;
        if let Some(commit) = theirs.commit.filter(|&commit| Some(commit) != ours)
            && ours.map_or(Ok(true), |ours| self.repo.contains(commit, ours))?
        {
            self.repo.swap_own(STATE_REF, ours, Some(commit), lock)?;
            self.ring();
        }
        Ok(theirs)
    }

    /// The local trunk follows the remote's when it can. Nothing depends on it.
    pub(super) fn follow(&self, lock: &Lock) -> Result<Option<String>> {
        let (tip, name) = (self.tip()?, &self.trunk);
        Ok(match self.repo.branch_tip(name)? {
            Some(local) if local == tip => None,
            Some(local) if !self.repo.contains(tip, local)? => {
                Some(format!("{name} has commits that the team's lacks: git pull, then git push"))
            }
            Some(local) => match self.repo.fast_forward(name, local, tip, lock)? {
                Moved::Blocked(why) => Some(format!("{name} stays behind the team's: {why}")),
                Moved::Yes | Moved::Raced => None,
            },
            None => self.repo.swap(&head_ref(name), None, Some(tip), lock).map(|_| None)?,
        })
    }

    /// Begins a transaction on the team's state.
    pub(super) fn catch_up(&self, remote: &str, lock: &Lock) -> Result<Transaction<'_>> {
        let theirs = self.fetch(remote, false, lock)?;
        let (ours, tip) = (self.journal.head(&self.repo)?, self.tip()?);
        if ours.commit == theirs.commit {
            return Transaction::begin(self, ours, tip);
        }
        if ours.state.trunk.map_or(Ok(false), |recorded| self.has_unshared_verdicts(tip, recorded))? {
            return Err(Error::operator(format!("this clone has decisions from before it used `{remote}`"))
                .help("git tron sync"));
        }
        Transaction::begin(self, self.joined(ours, &theirs, false)?, tip)
    }

    pub(super) fn has_unshared_verdicts(&self, tip: Oid, recorded: Oid) -> Result<bool> {
        let commits = if self.repo.has(recorded) { self.repo.commits_since(tip, recorded)? } else { Vec::new() };
        let local =
            self.repo.branch_tip(&self.trunk)?.map_or(Ok(false), |local| self.repo.contains(local, recorded))?;
        Ok(local && commits.iter().any(|commit| commit.message.contains(crate::state::MARK)))
    }

    /// A journal that holds every event of both. It is not at any ref yet.
    pub(super) fn joined(&self, ours: Head, theirs: &Head, theirs_wins: bool) -> Result<Head> {
        let Some((here, there)) = ours.commit.zip(theirs.commit) else { return Ok(ours) };
        if self.repo.contains(here, there)? {
            return Ok(ours);
        }
        // Both keep commits of the trunk reachable, so their merge base need not be a journal's commit at all.
        let base = self.journal.common_head(&self.repo, here, there)?;
        let (state, clashes) = join(&base.state, &ours.state, &theirs.state);
        if !clashes.is_empty() && !theirs_wins {
            return Err(Error::operator(format!(
                "this clone and the team have both moved these on: {}",
                text::some_of(&clashes)
            ))
            .help("git tron sync --theirs takes the team's side for them; this clone's events and branches are kept"));
        }
        self.journal.write(&self.repo, theirs, state, &[PipelineEvent::Joined.into()], &[here])
    }
}
