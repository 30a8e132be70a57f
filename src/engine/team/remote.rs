//! Catches up with a team's remote.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::branches::FETCHED_BRANCHES;
use super::{RemoteBranches, amendments};
use crate::engine::store::{FETCHED_TRUNK, JournalWriter, Trunk};
use crate::error::{Error, Result};
use crate::git::{CommitId, Effort, Lock, Moved, Repo, head_ref, is_ref_name};
use crate::rules::join::join;
use crate::state::{Head, Journal, MARK, PipelineEvent, STATE_REF};
use crate::text;

/// The team's journal, as last fetched. Fetching straight onto our own ref could destroy local
/// verdicts.
pub(super) const FETCHED_STATE: &str = "refs/tron/remote/state";
/// A journal by the usual name that this clone does not use.
const FETCHED_OTHER: &str = "refs/tron/remote/other";

const STATE_SETTING: &str = "tron.stateRef";
/// The journal's usual name on a host that accepts only branches.
const STATE_BRANCH: &str = "tron/state";

/// One command's steps follow so closely that a fetch for each would only be slow. If the remote
/// has moved after all, the push says so.
const RECENT: Duration = Duration::from_millis(100);

/// How long pushes may fail as if they had lost a race, with the remote unchanged, before that
/// counts as a refusal.
const STANDSTILL: Duration = Duration::from_secs(8);

/// Each ref that was fetched, with its commit.
type Fetched = Vec<(String, CommitId)>;

/// What to do about a block that this clone and the team have both moved on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnClash {
    Refuse,
    TakeTheirs,
}

/// The remote that coordinates a team. This fetches from it, and keeps the local journal and trunk
/// up with it.
pub struct Remote {
    pub name: String,
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) trunk: Arc<Trunk>,
    pub(in crate::engine) journal: Arc<Journal>,
    pub(in crate::engine) writer: Arc<JournalWriter>,
    pub(in crate::engine) branches: Arc<RemoteBranches>,
    /// When this process last knew that what it had fetched was current.
    pub(in crate::engine) last_contact: Mutex<Option<Instant>>,
    /// What had been fetched when a push last lost a race, and when a push first lost one on that.
    pub(in crate::engine) last_race: Mutex<Option<(Fetched, Instant)>>,
}

impl Remote {
    /// The journal's name on the remote. Some hosts accept only branches.
    pub fn journal_ref(&self) -> Result<String> {
        let setting = self
            .repo
            .config(STATE_SETTING)
            .unwrap_or_else(|| STATE_REF.to_owned());
        let name = if setting.starts_with("refs/") {
            setting.clone()
        } else {
            head_ref(&setting)
        };
        let is_taken = name == head_ref(&self.trunk.name)
            || (name.starts_with(&head_ref(self.trunk.branch_prefix().as_str()))
                && name != head_ref(STATE_BRANCH));
        if is_ref_name(&name) && !is_taken {
            return Ok(name);
        }
        Err(Error::invalid(format!(
            "{STATE_SETTING} is `{setting}`, which cannot name the journal"
        ))
        .help(format!(
            "git config {STATE_SETTING} {}",
            head_ref(STATE_BRANCH)
        )))
    }

    /// Fetches, if the remote answers soon. Gives what keeps this clone from showing the team as it
    /// is.
    pub fn refresh(&self) -> Result<Option<String>> {
        let lock = self.journal.lock()?;
        let patience = if self.repo.resolve(FETCHED_TRUNK)?.is_some() {
            Effort::Brief
        } else {
            Effort::Full
        };
        Ok(
            match self
                .fetch(patience, &lock)
                .and_then(|_| self.update_local_trunk(&lock))
            {
                Err(error) => Some(format!(
                    "showing what was last fetched: {}",
                    error.in_full()
                )),
                Ok(_) if self.unshared_trunk(&self.journal.head()?)?.is_some() => Some(
                    "what this clone decided offline is not shown until: git tron sync".to_owned(),
                ),
                Ok(lag) => lag,
            },
        )
    }

    /// Fetches, and brings the local journal up to the remote's if it is only behind. Gives the
    /// remote's journal.
    pub fn fetch(&self, patience: Effort, lock: &Lock) -> Result<Head> {
        if self
            .last_contact
            .lock()
            .is_none_or(|last| last.elapsed() >= RECENT)
        {
            self.fetch_refs(patience, lock)?;
        }
        let mut theirs = self.fetched_journal()?;
        // The remote moves its refs one after the other, so a journal and a trunk that disagree get
        // a second look.
        if theirs.state.trunk.is_some() && theirs.state.trunk != self.trunk.try_tip()? {
            self.fetch_refs(patience, lock)?;
            theirs = self.fetched_journal()?;
        }
        amendments::remember(&self.repo, &self.branches, &theirs.state, lock)?;
        let ours = self.journal.tip()?;
        if let Some(commit) = theirs.commit.filter(|&commit| Some(commit) != ours)
            && ours.map_or(Ok(true), |ours| self.repo.contains(commit, ours))?
        {
            self.writer.advance(ours, Some(commit), Vec::new(), lock)?;
        }
        Ok(theirs)
    }

    /// Has the next command fetch, whatever comes of the push that is about to be made.
    pub(super) fn expect_change(&self) {
        *self.last_contact.lock() = None;
    }

    /// Notes that a push seems to have lost a race. If nothing on the remote has moved, for some
    /// time, nobody won one.
    pub(super) fn has_stood_still_too_long(&self) -> Result<bool> {
        let (fetched, mut last) = (
            self.repo.refs_under("refs/tron/remote/")?,
            self.last_race.lock(),
        );
        let Some(waited) = last
            .as_ref()
            .filter(|(then, _)| *then == fetched)
            .map(|(_, since)| since.elapsed())
        else {
            *last = Some((fetched, Instant::now()));
            return Ok(false);
        };
        // Someone's push may be holding the remote's lock while its hooks run.
        std::thread::sleep(waited.min(STANDSTILL) / 4);
        Ok(last.take_if(|_| waited > STANDSTILL).is_some())
    }

    /// Notes what a push has just made of the remote's refs, which saves a fetch.
    pub(super) fn note_pushed(
        &self,
        refs: impl Iterator<Item = (String, Option<CommitId>)>,
        lock: &Lock,
    ) -> Result<()> {
        for (name, commit) in refs {
            self.repo
                .swap_own(&name, self.repo.resolve(&name)?, commit, lock)?;
        }
        *self.last_contact.lock() = Some(Instant::now());
        Ok(())
    }

    /// Moves the local trunk up to the remote's. Nothing depends on it, so this only says why it
    /// could not.
    pub(super) fn update_local_trunk(&self, lock: &Lock) -> Result<Option<String>> {
        let (tip, name) = (self.trunk.tip()?, &self.trunk.name);
        Ok(match self.repo.branch_tip(name)? {
            Some(local) if local == tip => None,
            Some(local) if !self.repo.contains(tip, local)? => Some(format!(
                "{name} has commits that the team's lacks: git pull, then git push"
            )),
            Some(local) => match self.repo.fast_forward(name, local, tip, lock)? {
                Moved::Blocked(why) => Some(format!("{name} stays behind the team's: {why}")),
                Moved::Yes | Moved::Raced => None,
            },
            None => self
                .repo
                .swap(&head_ref(name), None, Some(tip), lock)
                .map(|_| None)?,
        })
    }

    /// Refuses to go on while this clone has landed something that only `sync` can bring to the
    /// team.
    pub fn check_all_is_shared(&self, ours: &Head) -> Result<()> {
        let message = || {
            format!(
                "this clone has decisions from before it used `{}`",
                self.name
            )
        };
        self.unshared_trunk(ours)?.map_or(Ok(()), |_| {
            Err(Error::operator(message()).help("git tron sync"))
        })
    }

    /// The local trunk, if it has commits of the engine's that the team's lacks.
    pub(super) fn unshared_trunk(&self, ours: &Head) -> Result<Option<CommitId>> {
        let Some((recorded, local)) = ours
            .state
            .trunk
            .zip(self.repo.branch_tip(&self.trunk.name)?)
        else {
            return Ok(None);
        };
        let tip = self.trunk.tip()?;
        if recorded == tip || !self.repo.contains(local, recorded)? {
            return Ok(None);
        }
        let commits = self.repo.commits_since(tip, recorded)?;
        Ok(commits
            .iter()
            .any(|commit| commit.message.contains(MARK))
            .then_some(local))
    }

    /// A journal that holds every event of both. It is not at any ref yet.
    pub(super) fn join_journals(
        &self,
        ours: Head,
        theirs: &Head,
        on_clash: OnClash,
    ) -> Result<Head> {
        let Some((here, there)) = ours.commit.zip(theirs.commit) else {
            return Ok(ours);
        };
        if self.repo.contains(here, there)? {
            return Ok(ours);
        }
        // Both keep commits of the trunk reachable, so their merge base need not be a journal's
        // commit at all.
        let base = self.journal.common_head(here, there)?;
        let (state, clashes) = join(&base.state, &ours.state, &theirs.state);
        if !clashes.is_empty() && on_clash == OnClash::Refuse {
            let message = format!(
                "this clone and the team have both moved these on: {}",
                text::some_of(&clashes)
            );
            return Err(Error::operator(message).help(
                "git tron sync --theirs takes the team's side for them; this clone's events and branches are kept",
            ));
        }
        self.journal
            .write(theirs, state, &[PipelineEvent::Joined.into()], &[here])
    }

    fn fetch_refs(&self, patience: Effort, lock: &Lock) -> Result<()> {
        // With a pattern, a ref that the remote lacks is no error, and is pruned here.
        let pairs = [
            (self.journal_ref()?, FETCHED_STATE),
            (self.other_journal_ref()?, FETCHED_OTHER),
            (head_ref(&self.trunk.name), FETCHED_TRUNK),
            (
                head_ref(self.trunk.branch_prefix().as_str()),
                FETCHED_BRANCHES,
            ),
        ];
        self.repo.fetch(
            &self.name,
            &pairs.map(|(theirs, ours)| format!("+{theirs}*:{ours}*")),
            patience,
            lock,
        )?;
        *self.last_contact.lock() = Some(Instant::now());
        Ok(())
    }

    fn fetched_journal(&self) -> Result<Head> {
        let (remote, trunk) = (&self.name, &self.trunk.name);
        if self.repo.resolve(FETCHED_TRUNK)?.is_none() {
            let error = Error::invalid(format!("`{remote}` has no branch {trunk}"));
            return Err(error.help(format!("git push {remote} {trunk}")));
        }
        self.check_one_journal()?;
        let Some(commit) = self.repo.resolve(FETCHED_STATE)? else {
            return Ok(Head::default());
        };
        self.journal.read(commit).map_err(|error| Error {
            message: format!("on `{remote}`, {error}"),
            ..error
        })
    }

    /// The usual name for a journal that this clone is not set to.
    fn other_journal_ref(&self) -> Result<String> {
        Ok(if self.journal_ref()? == STATE_REF {
            head_ref(STATE_BRANCH)
        } else {
            STATE_REF.to_owned()
        })
    }

    /// Refuses to keep a second journal beside the team's. A clone that has all of the old one may
    /// move it.
    fn check_one_journal(&self) -> Result<()> {
        let Some(other) = self.repo.resolve(FETCHED_OTHER)? else {
            return Ok(());
        };
        let is_moving = || {
            self.journal
                .tip()?
                .map_or(Ok(false), |ours| self.repo.contains(ours, other))
        };
        if self.repo.config(STATE_SETTING).is_some()
            && (self.repo.resolve(FETCHED_STATE)?.is_some() || is_moving()?)
        {
            return Ok(());
        }
        let name = self.other_journal_ref()?;
        Err(Error::invalid(format!(
            "the team keeps its journal in {name} on `{}`",
            self.name
        ))
        .help(format!("git config {STATE_SETTING} {name}")))
    }
}
