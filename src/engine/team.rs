//! Several clones on one pipeline. The remote coordinates them: a decision counts once it is pushed.

use std::time::Duration;

use super::transaction::Transaction;
use super::{Engine, View};
use crate::error::{Error, Result};
use crate::git::{Lock, Moved, Oid, Pushed, head_ref};
use crate::project::{BlockName, Via};
use crate::rules::join::join;
use crate::state::{Cause, Event, Head, PipelineEvent, STATE_REF};
use crate::text;

const LEASE_SETTING: &str = "tron.leaseSeconds";
/// What was last fetched. Fetching straight onto the journal's ref could destroy local verdicts.
pub(super) const REMOTE_TRUNK: &str = "refs/tron/remote/trunk";
const REMOTE_STATE: &str = "refs/tron/remote/state";
const REMOTE_BRANCHES: &str = "refs/tron/remote/branches/";
const BOOKKEEPING_BRANCH: &str = "tron/bookkeeping";

impl Engine {
    /// The journal's name on the remote. Some hosts accept only branches.
    fn shared_ref(&self) -> String {
        let name = self.repo.config("tron.stateRef").unwrap_or_else(|| STATE_REF.to_owned());
        if name.starts_with("refs/") { name } else { head_ref(&name) }
    }

    pub fn lease(&self) -> Result<Duration> {
        let Some(setting) = self.repo.config(LEASE_SETTING) else { return Ok(Duration::from_secs(120)) };
        let seconds = setting.parse::<std::num::NonZeroU32>();
        let bad =
            |_| Error::invalid(format!("{LEASE_SETTING} is `{setting}`")).help("set it to a whole number of seconds");
        Ok(Duration::from_secs(seconds.map_err(bad)?.get().into()))
    }

    /// A view for a command that only looks: in a team, as fresh as the remote allows.
    pub fn look(&self) -> Result<View<'_>> {
        if let Some(remote) = &self.remote
            && let Err(error) =
                self.fetch(remote, self.repo.resolve(REMOTE_TRUNK)?.is_some(), &self.journal.lock(&self.repo)?)
        {
            self.warn(format!("showing what was last fetched: {}", error.message));
        }
        self.view()
    }

    /// Fetches, and brings the local journal and trunk up to the remote's where they are only behind. Gives the
    /// remote's journal.
    fn fetch(&self, remote: &str, briefly: bool, lock: &Lock) -> Result<Head> {
        // With a pattern, a ref that the remote lacks is no error, and is pruned here.
        let pairs = [
            (self.shared_ref(), REMOTE_STATE),
            (head_ref(&self.trunk), REMOTE_TRUNK),
            (head_ref(BlockName::BRANCH_PREFIX), REMOTE_BRANCHES),
        ];
        let refspecs = pairs.map(|(theirs, ours)| format!("+{theirs}*:{ours}*"));
        let mut theirs = Head::default();
        // The remote moves its refs one after the other, so a journal and a trunk that disagree get a second look.
        for _ in 0..2 {
            self.repo.fetch(remote, &refspecs, briefly, lock)?;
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
            self.repo.swap(STATE_REF, ours, Some(commit), lock)?;
            self.ring();
        }
        self.follow(lock)?;
        Ok(theirs)
    }

    /// The local trunk follows the remote's when it can. Nothing depends on it.
    fn follow(&self, lock: &Lock) -> Result<Option<String>> {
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

    fn has_unshared_verdicts(&self, tip: Oid, recorded: Oid) -> Result<bool> {
        let commits = if self.repo.has(recorded) { self.repo.commits_since(tip, recorded)? } else { Vec::new() };
        let local =
            self.repo.branch_tip(&self.trunk)?.map_or(Ok(false), |local| self.repo.contains(local, recorded))?;
        Ok(local && commits.iter().any(|commit| commit.message.contains(crate::state::MARK)))
    }

    /// A journal that holds every event of both. It is not at any ref yet.
    fn joined(&self, ours: Head, theirs: &Head, theirs_wins: bool) -> Result<Head> {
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

    /// Joins this clone's journal and trunk to the team's, and offers the bookkeeping where the trunk is protected.
    /// Gives what the operator should know.
    pub fn sync(&self, theirs_wins: bool) -> Result<Vec<String>> {
        self.operator_only("sync")?;
        let Some(remote) = &self.remote else {
            return self.reconcile().map(|()| vec!["This clone has no tron.remote, so nothing was pushed.".to_owned()]);
        };
        self.share(remote, theirs_wins)?;
        self.reconcile()?;
        let lock = self.journal.lock(&self.repo)?;
        let mut notes = Vec::from_iter(self.follow(&lock)?);
        let tx = Transaction::begin(self, self.journal.head(&self.repo)?, self.tip()?)?;
        if !tx.state.owed.is_empty() && tx.project()?.workflow.landing.via == Via::PullRequest {
            let refspec = format!("+{}:{}", tx.book(tx.tip, &tx.state)?, head_ref(BOOKKEEPING_BRANCH));
            if let Pushed::Refused { said, .. } = self.repo.push(remote, &[refspec], &[], &lock)? {
                return Err(Error::operator(format!("`{remote}` refuses {BOOKKEEPING_BRANCH}: {said}")));
            }
            notes.push(format!("The stamps and reviews are on {BOOKKEEPING_BRANCH}: merge it by pull request."));
        }
        Ok(notes)
    }

    /// Publishes what was decided offline, with the commits that it put on the local trunk.
    fn share(&self, remote: &str, theirs_wins: bool) -> Result<()> {
        let lock = self.journal.lock(&self.repo)?;
        let theirs = self.fetch(remote, false, &lock)?;
        let (ours, mut tip) = (self.journal.head(&self.repo)?, self.tip()?);
        if ours.commit == theirs.commit {
            return Ok(());
        }
        let (recorded, local) = (ours.state.trunk.unwrap_or(tip), self.repo.branch_tip(&self.trunk)?.unwrap_or(tip));
        let head = self.joined(ours, &theirs, theirs_wins)?;
        if self.has_unshared_verdicts(tip, recorded)? {
            if !self.repo.contains(local, tip)? {
                return Err(Error::operator(format!("{0} here and {0} on `{remote}` have both moved", self.trunk))
                    .help(format!(
                        "git pull --no-rebase {remote} {}, keep each side's stamps, then git tron sync",
                        self.trunk
                    )));
            }
            tip = local;
        }
        let mut tx = Transaction::begin(self, head, tip)?;
        for block in tx.state.flights.keys().filter(|block| !theirs.state.flights.contains_key(*block)) {
            tx.branches.extend(self.repo.branch_tip(&block.branch())?.map(|head| (block.clone(), head)));
        }
        let published = tx.publish(remote, &lock)?;
        published.then_some(()).ok_or_else(|| Error::operator("the team moved on meanwhile").help("git tron sync"))
    }

    /// The block's branch on the remote, as last fetched.
    pub(super) fn remote_branch(&self, block: &BlockName) -> Option<Oid> {
        self.remote.as_ref().and_then(|_| self.repo.resolve(&format!("{REMOTE_BRANCHES}{block}")).ok()?)
    }

    /// Makes the local branch what the block's last holder pushed, keeping whatever else it had.
    pub(super) fn fetch_branch(&self, block: &BlockName) -> Result<()> {
        let branch = block.branch();
        let Some(pushed) = self.remote_branch(block) else { return Ok(()) };
        if let Some(local) = self.repo.branch_tip(&branch)? {
            let lock = self.repo.lock(&format!("arena-{block}"))?;
            if self.repo.contains(local, pushed)?
                || (self.repo.contains(pushed, local)?
                    && self.repo.fast_forward(&branch, local, pushed, &lock)? == Moved::Yes)
            {
                return Ok(());
            }
            drop(lock);
            let view = self.view()?;
            self.warn(format!("{branch} here has gone another way than the team's, which takes its place"));
            self.close_arena(&view, block)?;
            self.orphan_branch(&view, block, local)?;
        }
        self.repo.swap(&head_ref(&branch), None, Some(pushed), &self.repo.lock("branches")?).map(drop)
    }

    /// Deletes a finished block's pushed branch, if the trunk has all of it.
    pub(super) fn retire_remote_branch(&self, view: &View<'_>, block: &BlockName) -> Result<()> {
        match self.remote_branch(block) {
            Some(pushed) if self.repo.contains(view.project.commit, pushed)? => self.delete_remote_branch(block),
            _ => Ok(()),
        }
    }

    /// A remote that refuses is left with a branch too many, and no harm.
    pub(super) fn delete_remote_branch(&self, block: &BlockName) -> Result<()> {
        let Some((remote, pushed)) = self.remote.as_ref().zip(self.remote_branch(block)) else { return Ok(()) };
        let lock = self.journal.lock(&self.repo)?;
        let name = head_ref(&block.branch());
        self.repo.push(remote, &[format!(":{name}")], &[(name, pushed)], &lock)?;
        self.repo.swap(&format!("{REMOTE_BRANCHES}{block}"), Some(pushed), None, &lock).map(drop)
    }

    /// Extends this run's hold on its blocks or, with `keep` false, gives it up.
    pub fn tend_lease(&self, keep: bool) -> Result<()> {
        let Some(run) = self.caller.run().filter(|_| self.remote.is_some()) else { return Ok(()) };
        self.transact(|tx| {
            match tx.state.leases.contains_key(run) {
                true if keep => tx.renew_lease()?,
                true => tx.decide(PipelineEvent::Leased { run: run.clone(), until: None }),
                false => {}
            }
            Ok(())
        })
    }
}

impl Transaction<'_> {
    /// Renews this run's lease once a third of it has passed, and forgets those that ran out long ago.
    pub fn renew_lease(&mut self) -> Result<()> {
        let Some(run) = self.engine.caller.run().filter(|_| self.engine.remote.is_some()) else { return Ok(()) };
        let (now, lease) = (jiff::Timestamp::now(), self.engine.lease()?);
        let after = |span: Duration| now.checked_add(span).unwrap_or(now);
        if self.state.leases.get(run).is_some_and(|&until| until > after(lease * 2 / 3)) {
            return Ok(());
        }
        let lapsed = self
            .state
            .leases
            .iter()
            .filter(|&(other, &until)| other != run && now.duration_since(until).as_hours() > 24);
        for run in lapsed.map(|(run, _)| run.clone()).collect::<Vec<_>>() {
            self.note(PipelineEvent::Leased { run, until: None });
        }
        self.decide(PipelineEvent::Leased { run: run.clone(), until: Some(after(lease)) });
        Ok(())
    }

    /// Pushes the decision with the trunk and the branches that it names, all or none. False if a race was lost.
    pub fn publish(mut self, remote: &str, lock: &Lock) -> Result<bool> {
        let (engine, repo) = (self.engine, &self.engine.repo);
        if self.is_idle() && self.head.commit == repo.resolve(REMOTE_STATE)? {
            return Ok(true);
        }
        let (mut trunk, landed) = (self.tip, self.landing.iter().flat_map(|(_, events)| events));
        let blocks = landed.filter_map(|event| if let Event::Block { block, .. } = event { Some(block) } else { None });
        let exposed: Vec<BlockName> = blocks.chain(self.branches.iter().map(|(block, _)| block)).cloned().collect();
        if let Some(moving) = self.moves()?.into_iter().next() {
            trunk = moving.to;
            self.note(PipelineEvent::Moved { to: moving.to });
            moving.then.into_iter().for_each(|event| self.note(event));
        }
        let next = if self.events.is_empty() {
            self.head.clone()
        } else {
            engine.journal.extend(repo, &self.head, &self.events, &self.keep)?
        };
        // The trunk goes along even when it stays: if it has moved on the remote, the decision was made on stale facts.
        let mut refspecs = vec![format!("{trunk}:{}", head_ref(&engine.trunk))];
        refspecs.extend(next.commit.map(|commit| format!("{commit}:{}", engine.shared_ref())));
        let (mut replacing, mut orphans) = (Vec::new(), Vec::new());
        for (block, head) in self.branches.iter().cloned().collect::<std::collections::BTreeMap<_, _>>() {
            let name = head_ref(&block.branch());
            refspecs.push(format!("{head}:{name}"));
            // The journal in the same push says that the block is ours, but someone may have added to its branch.
            let Some(theirs) = engine.remote_branch(&block) else { continue };
            if !repo.contains(head, theirs)? && !repo.has_been_at(&block.branch(), theirs) {
                orphans.push(format!("orphan/{block}-{}", theirs.short()));
                refspecs.extend(orphans.last().map(|orphan| format!("{theirs}:{}", head_ref(orphan))));
            }
            replacing.push((name, theirs));
        }
        match repo.push(remote, &refspecs, &replacing, lock)? {
            Pushed::Raced => Ok(false),
            Pushed::Refused { refs, said } => self.refused(remote, &exposed, &refs, &said, lock),
            Pushed::Yes => {
                for orphan in orphans {
                    engine.warn(format!(
                        "someone else had pushed to the block's branch; their commits are on `{remote}` as {orphan}"
                    ));
                }
                repo.swap(REMOTE_TRUNK, repo.resolve(REMOTE_TRUNK)?, Some(trunk), lock)?;
                let local = repo.resolve(STATE_REF)?;
                engine.advance(local, &next, self.events, lock)?;
                engine.follow(lock).map(|_| true)
            }
        }
    }

    /// A refusal that concerns blocks is their wall, recorded in place of the decision. Either way it is an error.
    fn refused(&self, remote: &str, blocks: &[BlockName], refs: &[String], said: &str, lock: &Lock) -> Result<bool> {
        let (engine, trunk) = (self.engine, &self.engine.trunk);
        let moves_trunk = self.state.trunk != Some(self.tip);
        let (what, help) = if refs.contains(&engine.shared_ref()) && !(moves_trunk && refs.contains(&head_ref(trunk))) {
            (
                engine.shared_ref(),
                "if it takes only branches, in every clone: git config tron.stateRef refs/heads/tron/state",
            )
        } else if moves_trunk && (refs.is_empty() || refs.contains(&head_ref(trunk))) {
            (trunk.clone(), "if the trunk is protected, set landing.via = \"pull-request\" in workflow.toml")
        } else {
            (text::some_of(refs), "mend what it objects to, then git tron retry")
        };
        let error = Error::operator(format!("`{remote}` refuses the push of {what}: {said}")).help(help);
        let mut walls = Transaction::begin(engine, self.head.clone(), self.tip)?;
        for block in blocks {
            if let Some(way) = walls.view()?.way(block).ok().filter(|way| way.flight.wall.is_none()) {
                walls.record(block, vec![way.wall(Cause::Remote, &error.in_full())]);
            }
        }
        if !blocks.is_empty() && !walls.publish(remote, lock).unwrap_or(true) {
            return Ok(false);
        }
        Err(error)
    }
}
