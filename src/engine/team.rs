//! Catches up with a team. Its remote coordinates the clones: a decision counts once it is pushed.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::transaction::Transaction;
use super::{Engine, View};
use crate::error::{Error, Result};
use crate::git::{CommitId, Lock, Moved, Patience, head_ref, is_ref_name};
use crate::project::BlockName;
use crate::rules::join::join;
use crate::state::{Head, MARK, PipelineEvent, STATE_REF};
use crate::text;

/// What was last fetched. Fetching straight onto the journal's ref could destroy local verdicts.
pub(super) const REMOTE_TRUNK: &str = "refs/tron/remote/trunk";
pub(super) const REMOTE_STATE: &str = "refs/tron/remote/state";
/// A journal by the usual name that this clone does not use.
const REMOTE_OTHER: &str = "refs/tron/remote/other";
pub(super) const REMOTE_BRANCHES: &str = "refs/tron/remote/branches/";

const STATE_SETTING: &str = "tron.stateRef";
/// The journal's usual name on a host that accepts only branches.
const STATE_BRANCH: &str = "tron/state";

/// When this process last knew that the refs above were the remote's.
#[derive(Default)]
pub(super) struct Contact(Mutex<Option<Instant>>);

impl Contact {
    pub fn set(&self, level: bool) {
        *self.0.lock() = level.then(Instant::now);
    }

    /// One command's steps follow so closely that a fetch for each would only be slow. If the remote has moved
    /// after all, the push says so.
    fn is_recent(&self) -> bool {
        const RECENT: Duration = Duration::from_millis(100);
        self.0.lock().is_some_and(|last| last.elapsed() < RECENT)
    }
}

impl Engine {
    /// The journal's name on the remote. Some hosts accept only branches.
    pub(super) fn shared_ref(&self) -> Result<String> {
        let setting = self.repo.config(STATE_SETTING).unwrap_or_else(|| STATE_REF.to_owned());
        let name = if setting.starts_with("refs/") { setting.clone() } else { head_ref(&setting) };
        if is_ref_name(&name) && name != head_ref(&self.trunk) && !name.starts_with(&head_ref(BlockName::BRANCH_PREFIX))
        {
            return Ok(name);
        }
        Err(Error::invalid(format!("{STATE_SETTING} is `{setting}`, which cannot name the journal"))
            .help(format!("git config {STATE_SETTING} {}", head_ref(STATE_BRANCH))))
    }

    /// The usual name for a journal that this clone is not set to.
    fn other_ref(&self) -> Result<String> {
        Ok(if self.shared_ref()? == STATE_REF { head_ref(STATE_BRANCH) } else { STATE_REF.to_owned() })
    }

    /// Refuses to keep a second journal beside the team's. A clone that has all of the old one may move it.
    fn check_one_journal(&self, remote: &str) -> Result<()> {
        let Some(other) = self.repo.resolve(REMOTE_OTHER)? else { return Ok(()) };
        let is_moving = || self.repo.resolve(STATE_REF)?.map_or(Ok(false), |ours| self.repo.contains(ours, other));
        if self.repo.config(STATE_SETTING).is_some() && (self.repo.resolve(REMOTE_STATE)?.is_some() || is_moving()?) {
            return Ok(());
        }
        let name = self.other_ref()?;
        Err(Error::invalid(format!("the team keeps its journal in {name} on `{remote}`"))
            .help(format!("git config {STATE_SETTING} {name}")))
    }

    /// A view for a command that only looks: in a team, as fresh as the remote allows.
    pub fn look(&self) -> Result<View<'_>> {
        self.fetch_briefly()?.into_iter().for_each(|caveat| self.warn(caveat));
        self.view()
    }

    /// Fetches, if the remote answers soon. Gives what keeps this clone from showing the team as it is.
    pub(super) fn fetch_briefly(&self) -> Result<Option<String>> {
        let Some(remote) = &self.remote else { return Ok(None) };
        let (lock, can_do_without) = (self.journal.lock(&self.repo)?, self.repo.resolve(REMOTE_TRUNK)?.is_some());
        Ok(match self.fetch(remote, can_do_without, &lock).and_then(|_| self.follow(&lock)) {
            Err(error) => Some(format!("showing what was last fetched: {}", error.in_full())),
            Ok(lag) => match self.check_shared(remote, &self.journal.head(&self.repo)?) {
                Err(_) => Some("what this clone decided offline is not shown until: git tron sync".to_owned()),
                Ok(()) => lag,
            },
        })
    }

    /// Fetches, and brings the local journal up to the remote's if it is only behind. Gives the remote's journal.
    pub(super) fn fetch(&self, remote: &str, briefly: bool, lock: &Lock) -> Result<Head> {
        // With a pattern, a ref that the remote lacks is no error, and is pruned here.
        let pairs = [
            (self.shared_ref()?, REMOTE_STATE),
            (self.other_ref()?, REMOTE_OTHER),
            (head_ref(&self.trunk), REMOTE_TRUNK),
            (head_ref(BlockName::BRANCH_PREFIX), REMOTE_BRANCHES),
        ];
        let refspecs = pairs.map(|(theirs, ours)| format!("+{theirs}*:{ours}*"));
        let mut theirs = Head::default();
        // The remote moves its refs one after the other, so a journal and a trunk that disagree get a second look.
        for second_look in [false, true] {
            if second_look || !self.contact.is_recent() {
                self.repo.fetch(remote, &refspecs, if briefly { Patience::Brief } else { Patience::Full }, lock)?;
                self.contact.set(true);
            }
            let missing = || {
                Error::invalid(format!("`{remote}` has no branch {}", self.trunk))
                    .help(format!("git push {remote} {}", self.trunk))
            };
            let tip = self.repo.resolve(REMOTE_TRUNK)?.ok_or_else(missing)?;
            self.check_one_journal(remote)?;
            let Some(commit) = self.repo.resolve(REMOTE_STATE)? else { break };
            theirs = self
                .journal
                .read(&self.repo, commit)
                .map_err(|error| Error { message: format!("on `{remote}`, {}", error.message), ..error })?;
            if theirs.state.trunk.is_none_or(|recorded| recorded == tip) {
                break;
            }
        }
        self.remember_amendments(&theirs.state, lock)?;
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
        self.check_shared(remote, &ours)?;
        let mut tx = Transaction::begin(self, self.joined(ours, &theirs, false)?, tip)?;
        tx.forget_left_behind(&theirs.state).map(|()| tx)
    }

    pub(super) fn check_shared(&self, remote: &str, ours: &Head) -> Result<()> {
        let message = || format!("this clone has decisions from before it used `{remote}`");
        self.unshared_trunk(ours)?.map_or(Ok(()), |_| Err(Error::operator(message()).help("git tron sync")))
    }

    /// The local trunk, if it has commits of the engine's that the team's lacks.
    pub(super) fn unshared_trunk(&self, ours: &Head) -> Result<Option<CommitId>> {
        let Some((recorded, local)) = ours.state.trunk.zip(self.repo.branch_tip(&self.trunk)?) else { return Ok(None) };
        let tip = self.tip()?;
        if recorded == tip || !self.repo.contains(local, recorded)? {
            return Ok(None);
        }
        let commits = self.repo.commits_since(tip, recorded)?;
        Ok(commits.iter().any(|commit| commit.message.contains(MARK)).then_some(local))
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
