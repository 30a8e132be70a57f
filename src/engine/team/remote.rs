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
/// A journal on the remote, as last fetched, under whichever of the two usual names this clone does
/// not use.
const FETCHED_OTHER: &str = "refs/tron/remote/other";

/// The git setting that names the journal's ref on the remote.
const STATE_SETTING: &str = "tron.stateRef";
/// The journal's usual name on a host that accepts only branches.
const STATE_BRANCH: &str = "tron/state";

/// How long a fetch counts as current. One command's steps follow so closely that a fetch for each
/// would only be slow. If the remote has moved after all, the push says so.
const FETCH_LIFETIME: Duration = Duration::from_millis(100);

/// How long pushes may fail as if they had lost a race, with the remote unchanged, before that
/// counts as a refusal.
const MAX_STANDSTILL: Duration = Duration::from_secs(8);

/// A series of pushes that seemed to lose a race, while nothing on the remote moved.
pub(in crate::engine) struct Standstill {
    /// Each ref that had been fetched, with its commit.
    fetched: Vec<(String, CommitId)>,
    /// When the first of those pushes failed.
    since: Instant,
}

/// What to do about a block that this clone and the team have both moved on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnClash {
    /// Fail, and name the blocks.
    Refuse,
    /// Take the team's state of those blocks.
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
    /// The state of the remote when a push last seemed to lose a race.
    pub(in crate::engine) last_race: Mutex<Option<Standstill>>,
}

impl Remote {
    /// The journal's ref on the remote. It can be configured, since some hosts accept only
    /// branches. A name that the trunk or a block's branch may have is refused.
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
        let is_a_blocks_branch = || {
            let prefix = head_ref(self.trunk.branch_prefix().as_str());
            name.starts_with(&prefix) && name != head_ref(STATE_BRANCH)
        };
        let is_taken = name == head_ref(&self.trunk.name) || is_a_blocks_branch();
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

    /// Fetches for a command that only looks, if the remote answers soon. Gives a warning if
    /// anything keeps this clone from showing the team as it is.
    pub fn refresh(&self) -> Result<Option<String>> {
        let lock = self.journal.lock()?;
        let effort = if self.repo.resolve(FETCHED_TRUNK)?.is_some() {
            Effort::Brief
        } else {
            Effort::Full
        };
        let updated = self
            .fetch(effort, &lock)
            .and_then(|_| self.update_local_trunk(&lock));
        let trunk_warning = match updated {
            Ok(warning) => warning,
            Err(error) => {
                let cause = error.in_full();
                return Ok(Some(format!("showing what was last fetched: {cause}")));
            }
        };

        if self.unshared_trunk(&self.journal.head()?)?.is_some() {
            let warning = "what this clone decided offline is not shown until: git tron sync";
            return Ok(Some(warning.to_owned()));
        }
        Ok(trunk_warning)
    }

    /// Fetches, and brings the local journal up to the remote's if it is only behind. Gives the
    /// remote's journal.
    pub fn fetch(&self, effort: Effort, lock: &Lock) -> Result<Head> {
        let last_contact = *self.last_contact.lock();
        if last_contact.is_none_or(|last| last.elapsed() >= FETCH_LIFETIME) {
            self.fetch_refs(effort, lock)?;
        }
        let mut theirs = self.fetched_journal()?;
        // The remote moves its refs one after the other, so a journal and a trunk that disagree get
        // a second look.
        if theirs.state.trunk.is_some() && theirs.state.trunk != self.trunk.try_tip()? {
            self.fetch_refs(effort, lock)?;
            theirs = self.fetched_journal()?;
        }

        amendments::remember(&self.repo, &self.branches, &theirs.state, lock)?;
        let ours = self.journal.tip()?;
        let is_behind = match (ours, theirs.commit) {
            (_, None) => false,
            (None, Some(_)) => true,
            (Some(here), Some(there)) => here != there && self.repo.contains(there, here)?,
        };
        if is_behind {
            self.writer.advance(ours, theirs.commit, Vec::new(), lock)?;
        }
        Ok(theirs)
    }

    /// Has the next command fetch, whatever comes of the push that is about to be made.
    pub(super) fn expect_change(&self) {
        *self.last_contact.lock() = None;
    }

    /// Notes that a push seems to have lost a race, and waits a little if it is not the first.
    /// Returns true once nothing on the remote has moved for so long that nobody can have won: then
    /// the push was really refused.
    pub(super) fn wait_out_standstill(&self) -> Result<bool> {
        let fetched = self.repo.refs_under("refs/tron/remote/")?;
        let mut last_race = self.last_race.lock();
        let waited = match &*last_race {
            Some(standstill) if standstill.fetched == fetched => standstill.since.elapsed(),
            _ => {
                *last_race = Some(Standstill {
                    fetched,
                    since: Instant::now(),
                });
                return Ok(false);
            }
        };

        // Someone's push may be holding the remote's lock while its hooks run.
        std::thread::sleep(waited.min(MAX_STANDSTILL) / 4);
        let is_too_long = waited > MAX_STANDSTILL;
        if is_too_long {
            *last_race = None;
        }
        Ok(is_too_long)
    }

    /// Sets the fetched `refs` to what a push has just made of the remote's, which saves a fetch.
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

    /// Moves the local trunk up to the remote's. Nothing depends on that, so where it cannot be
    /// done this gives a warning and no error.
    pub(super) fn update_local_trunk(&self, lock: &Lock) -> Result<Option<String>> {
        let tip = self.trunk.tip()?;
        let name = &self.trunk.name;
        let Some(local) = self.repo.branch_tip(name)? else {
            self.repo.swap(&head_ref(name), None, Some(tip), lock)?;
            return Ok(None);
        };
        if local == tip {
            return Ok(None);
        }
        if !self.repo.contains(tip, local)? {
            return Ok(Some(format!(
                "{name} has commits that the team's lacks: git pull, then git push"
            )));
        }
        match self.repo.fast_forward(name, local, tip, lock)? {
            Moved::Blocked(why) => Ok(Some(format!("{name} stays behind the team's: {why}"))),
            Moved::Yes | Moved::Raced => Ok(None),
        }
    }

    /// Refuses to go on while this clone has landed something that only `sync` can bring to the
    /// team.
    pub fn check_all_is_shared(&self, ours: &Head) -> Result<()> {
        if self.unshared_trunk(ours)?.is_none() {
            return Ok(());
        }
        let name = &self.name;
        let message = format!("this clone has decisions from before it used `{name}`");
        Err(Error::operator(message).help("git tron sync"))
    }

    /// The local trunk, if it has commits of the engine's that the team's lacks.
    pub(super) fn unshared_trunk(&self, ours: &Head) -> Result<Option<CommitId>> {
        let Some(local) = self.repo.branch_tip(&self.trunk.name)? else {
            return Ok(None);
        };
        let Some(recorded) = ours.state.trunk else {
            return Ok(None);
        };
        let tip = self.trunk.tip()?;
        if recorded == tip || !self.repo.contains(local, recorded)? {
            return Ok(None);
        }
        let commits = self.repo.commits_since(tip, recorded)?;
        let has_engine_commits = commits.iter().any(|commit| commit.message.contains(MARK));
        Ok(has_engine_commits.then_some(local))
    }

    /// Gives a journal that holds every event of `ours` and `theirs`. No ref points at it yet.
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
                "git tron sync --theirs takes the team's side for them; \
                 this clone's events and branches are kept",
            ));
        }
        self.journal
            .write(theirs, state, &[PipelineEvent::Joined.into()], &[here])
    }

    /// Fetches the journal, the trunk and the blocks' branches into `refs/tron/remote/`.
    fn fetch_refs(&self, effort: Effort, lock: &Lock) -> Result<()> {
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
        let refspecs = pairs.map(|(theirs, ours)| format!("+{theirs}*:{ours}*"));
        self.repo.fetch(&self.name, &refspecs, effort, lock)?;
        *self.last_contact.lock() = Some(Instant::now());
        Ok(())
    }

    /// The team's journal as last fetched, or an empty one if the team has none yet.
    fn fetched_journal(&self) -> Result<Head> {
        let remote = &self.name;
        let trunk = &self.trunk.name;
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

    /// Of the journal's two usual names, the one that this clone is not set to use.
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
        let has_all_of_it = || match self.journal.tip()? {
            Some(ours) => self.repo.contains(ours, other),
            None => Ok(false),
        };
        if self.repo.config(STATE_SETTING).is_some()
            && (self.repo.resolve(FETCHED_STATE)?.is_some() || has_all_of_it()?)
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
