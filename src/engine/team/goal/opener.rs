//! Makes a goal's branch and, in a project that is new to the engine, the scaffold on it. Nothing
//! here touches the operator's checkout or settings.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use super::{Mandate, Upstream, record};
use crate::engine::Notices;
use crate::engine::planning::FirstScaffold;
use crate::engine::store::{Store, Trunk};
use crate::engine::workspace::{CheckoutKind, Pool};
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Edit, Lock, Moved, Repo, head_ref, is_ref_name};
use crate::project::{Layout, Toolchain, ignores, seed};
use crate::state::{BranchEvent, Journal, PipelineEvent, ref_segment};
use crate::{files, text};

/// The prefix of the refs that keep the journal of a branch whose name has been used again.
const PAST_JOURNALS: &str = "refs/tron/past-goals/";
const SCAFFOLD_MESSAGE: &str = "chore: set the project up for git tron\n";

/// What opening a goal's branch has made.
pub struct Opened {
    /// Where the branch was created, if it is new here and on the remote.
    created_at: Option<CommitId>,
    /// The commit that adds the scaffold, if the branch had none.
    scaffold: Option<CommitId>,
    /// The toolchain that the new scaffold's commands were guessed from.
    pub guessed: Option<Toolchain>,
}

impl Opened {
    pub fn has_new_scaffold(&self) -> bool {
        self.scaffold.is_some()
    }
}

/// Creates a goal's branch, and removes it again if nothing comes of it.
#[derive(Constructor)]
pub struct BranchOpener {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    journal: Arc<Journal>,
    store: Arc<Store>,
    pool: Arc<Pool>,
    upstream: Arc<Upstream>,
    notices: Notices,
}

impl BranchOpener {
    /// Makes the branch if this clone lacks it: from the remote's, or else from the base. A branch
    /// with no scaffold is given one. The engine has to be opened anew before [`Self::begin`].
    pub fn open(&self, mandate: &Mandate) -> Result<Opened> {
        self.check_name()?;
        let fetched = match mandate.goal {
            Some(_) => self.upstream.fetch_all(),
            None => self.upstream.fetch(),
        };
        match fetched {
            Err(error) if error.kind == Kind::Unreachable => self.notices.warn(error.message),
            other => other?,
        }

        let local = self.trunk.try_tip()?;
        let existing = local.or(self.upstream.remote_tip()?);
        let start = match existing {
            Some(tip) => tip,
            None => self.starting_point(mandate)?,
        };
        let mut opened = Opened {
            created_at: existing.is_none().then_some(start),
            scaffold: None,
            guessed: None,
        };
        if !self.trunk.scaffold.has_register(start)? {
            if mandate.goal.is_none() {
                let message = format!("{} has no blocks", self.trunk.name);
                return Err(Error::invalid(message).help("give it a goal: --goal \"GOAL\""));
            }
            self.add_scaffold(start, &mut opened)?;
        }

        let lock = self.journal.lock()?;
        self.retire_stale_journal(existing, &lock)?;
        self.move_branch(local, opened.scaffold.unwrap_or(start), &lock)?;
        Ok(opened)
    }

    /// Begins the branch's journal, unless it has one that knows all there is to know.
    pub fn begin(&self, opened: &Opened) -> Result<()> {
        let is_known = self.journal.head()?.state.goal_branch.is_some();
        if is_known && opened.scaffold.is_none() {
            return Ok(());
        }
        record(&self.store, self.opened_event(opened.scaffold))
    }

    /// Replaces the commit that adds the scaffold with one that has `settings` as its
    /// `workflow.toml`.
    pub fn replace_settings(&self, settings: &str) -> Result<()> {
        self.store.transact(|tx| {
            let Some(old) = tx.state.lone_scaffold() else {
                return Ok(());
            };
            let path = PathBuf::from(self.trunk.scaffold.layout.workflow);
            let edit = Edit::Write(self.repo.write_blob(settings.as_bytes())?);
            let tree = self.repo.edited_tree(old, &[(path, edit)])?;
            let parents = self.repo.commit(old)?.parents;
            let new = self.repo.write_commit(tree, &parents, SCAFFOLD_MESSAGE)?;
            let opened = PipelineEvent::Branch(self.opened_event(Some(new)));
            tx.move_trunk(new, vec![opened.into()]);
            Ok(())
        })
    }

    /// Takes back the scaffold, and a branch that was `opened` as a new one, if no plan and no
    /// block has come of them. Returns whether it did.
    pub fn take_back(&self, opened: &Opened) -> Result<bool> {
        let lock = self.journal.lock()?;
        let head = self.journal.head()?;
        let tip = self.trunk.tip()?;
        let before_scaffold = match head.state.lone_scaffold() {
            Some(scaffold) if scaffold == tip => self.repo.commit(tip)?.parents.first().copied(),
            _ => None,
        };
        let is_unused = opened.created_at == Some(before_scaffold.unwrap_or(tip))
            && head.state.in_flight.is_empty()
            && self.repo.checkout_of(&self.trunk.name)?.is_none();
        if is_unused {
            self.repo
                .swap(&head_ref(&self.trunk.name), Some(tip), None, &lock)?;
        } else if let Some(before) = before_scaffold {
            self.move_branch(Some(tip), before, &lock)?;
        } else {
            return Ok(false);
        }
        self.repo
            .swap(self.journal.ref_name(), head.commit, None, &lock)
    }

    fn opened_event(&self, scaffold: Option<CommitId>) -> BranchEvent {
        BranchEvent::Opened {
            base: self.trunk.base_name().to_owned(),
            scaffold,
        }
    }

    /// Refuses a name that git does not allow, or that the trunk or the blocks' branches need.
    fn check_name(&self) -> Result<()> {
        let name = &self.trunk.name;
        let prefix = self.trunk.branch_prefix();
        let is_allowed = is_ref_name(&head_ref(name))
            && !name.starts_with(['-', '+'])
            && !name.starts_with("refs/")
            && !["HEAD", "@"].contains(&name.as_str());
        let problem = if !is_allowed {
            "git allows no such name"
        } else if name == self.trunk.base_name() {
            "it is the project's trunk"
        } else if [prefix.as_str(), "orphan/"].contains(&format!("{name}/").as_str()) {
            "git could then make no branch for a block"
        } else {
            return Ok(());
        };
        let name = text::one_line(name, 200);
        Err(
            Error::invalid(format!("`{name}` cannot be a goal's branch: {problem}"))
                .help("choose another name for --branch"),
        )
    }

    /// The commit of the base that a new branch starts from.
    fn starting_point(&self, mandate: &Mandate) -> Result<CommitId> {
        let base = self.trunk.base_name();
        let Some(tip) = self.upstream.base_tip(self.upstream.is_team())? else {
            let message = format!("there is no commit on {base} to start the branch from");
            return Err(Error::invalid(message).help("commit the project first"));
        };
        let is_ahead = self
            .upstream
            .fetched(base)?
            .is_some_and(|known| known != tip);
        if mandate.wants_pull_request && is_ahead {
            self.notices.warn(format!(
                "{base} has commits that are not pushed, so the pull request will have them too"
            ));
        }
        Ok(tip)
    }

    /// Writes a commit on `start` that adds a scaffold: the one that the operator has made and not
    /// committed, or else what `init --compact` would write.
    fn add_scaffold(&self, start: CommitId, opened: &mut Opened) -> Result<()> {
        let layout: &Layout = Layout::COMPACT;
        let tree = if self.repo.here.path.join(layout.register).is_file() {
            let scaffold = FirstScaffold::find(&self.repo, layout, start)?;
            self.repo.tree_of(scaffold.added_to(&self.repo, start)?)?
        } else {
            let gate = &self.trunk.scaffold.default_workflow()?.gate;
            let checkout = self.pool.lend(CheckoutKind::Reading, start, None, gate)?;
            let top = &checkout.worktree.path;
            opened.guessed = Toolchain::recognise(top)?;
            let mut paths: Vec<String> = seed::add_missing(top, layout, opened.guessed.as_ref())?;
            let ignore_files = ignores::exclude_engine_files(&checkout.worktree, layout)?;
            paths.extend(ignore_files.into_iter().map(String::from));

            let mut edits = Vec::new();
            for path in paths {
                let bytes = files::read(&top.join(&path))?.unwrap_or_default();
                edits.push((path.into(), Edit::Write(self.repo.write_blob(&bytes)?)));
            }
            self.repo.edited_tree(start, &edits)?
        };
        opened.scaffold = Some(self.repo.write_commit(tree, &[start], SCAFFOLD_MESSAGE)?);
        Ok(())
    }

    /// Puts away the journal of an earlier branch of this name. `existing` is the tip of the branch
    /// that has the name now, if one has.
    fn retire_stale_journal(&self, existing: Option<CommitId>, lock: &Lock) -> Result<()> {
        let head = self.journal.head()?;
        let Some(commit) = head.commit else {
            return Ok(());
        };
        let is_stale = match existing.zip(head.state.trunk) {
            Some((tip, last)) => head.state.has_ended() && !self.repo.contains(tip, last)?,
            None => existing.is_none(),
        };
        if is_stale {
            let kept = format!("{PAST_JOURNALS}{}/{commit}", ref_segment(&self.trunk.name));
            self.repo.swap(&kept, None, Some(commit), lock)?;
            self.repo
                .swap(self.journal.ref_name(), Some(commit), None, lock)?;
        }
        Ok(())
    }

    /// Moves the branch to `to`, or with no `from` creates it there.
    fn move_branch(&self, from: Option<CommitId>, to: CommitId, lock: &Lock) -> Result<()> {
        let name = &self.trunk.name;
        let moved = match from {
            Some(from) if from == to => Moved::Yes,
            Some(from) => self.repo.fast_forward(name, from, to, lock)?,
            None if self.repo.swap(&head_ref(name), None, Some(to), lock)? => Moved::Yes,
            None => Moved::Raced,
        };
        match moved {
            Moved::Yes => Ok(()),
            Moved::Raced => {
                Err(Error::operator(format!("{name} has just moved")).help("run this again"))
            }
            Moved::Blocked(why) => Err(Error::operator(format!("{name} cannot move: {why}"))),
        }
    }
}
