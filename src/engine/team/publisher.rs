//! Publishes a decision in a team, by one atomic push.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::branches::FETCHED_BRANCHES;
use super::pre_push::{CodePush, HookAnswer};
use super::remote::FETCHED_STATE;
use super::{OnClash, PrePush, Remote, RemoteBranches};
use crate::engine::Notices;
use crate::engine::store::{
    Bookkeeper, FETCHED_TRUNK, JournalWriter, Published, Publisher, Reader, Transaction, Trunk,
};
use crate::error::{Error, OrLog, Result};
use crate::git::{CommitId, Effort, Lock, Pushed, Repo, head_ref};
use crate::project::BlockName;
use crate::rules::{Facts, Input, LandingAfterMove};
use crate::state::{Event, Head, Journal, PipelineEvent, Snapshot, Step};
use crate::text;

/// Pushes the journal, the trunk and the blocks' branches together, all or none. A clone that loses
/// the race fetches and decides again, so each block is built once and landed once.
pub struct TeamPublisher {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) trunk: Arc<Trunk>,
    pub(in crate::engine) journal: Arc<Journal>,
    pub(in crate::engine) reader: Arc<Reader>,
    pub(in crate::engine) writer: Arc<JournalWriter>,
    pub(in crate::engine) bookkeeper: Arc<Bookkeeper>,
    pub(in crate::engine) remote: Arc<Remote>,
    pub(in crate::engine) branches: Arc<RemoteBranches>,
    pub(in crate::engine) pre_push: Arc<PrePush>,
    pub(in crate::engine) notices: Notices,
}

/// What to push for the blocks' branches.
#[derive(Default)]
struct BranchUpdates {
    refspecs: Vec<String>,
    /// The refs that may be rewritten, each with where it must be.
    replacing: Vec<(String, CommitId)>,
    /// The new branches that keep what other people had pushed to those.
    orphans: Vec<String>,
}

impl Publisher for TeamPublisher {
    fn begin(&self, lock: &Lock) -> Result<Transaction> {
        let theirs = self.remote.fetch(Effort::Full, lock)?;
        let (ours, tip) = (self.journal.head()?, self.trunk.tip()?);
        if ours.commit == theirs.commit {
            return self.reader.begin(ours, tip);
        }
        self.remote.check_all_is_shared(&ours)?;
        self.begin_joined(
            self.remote.join_journals(ours, &theirs, OnClash::Refuse)?,
            &theirs.state,
            tip,
        )
    }

    fn publish(&self, tx: Transaction, lock: &Lock) -> Result<Published> {
        let published = self.push(tx, lock)?;
        // The checkout follows last: the less there is between fetch and push, the fewer races are
        // lost.
        if published.is_yes() {
            self.remote.update_local_trunk(lock)?;
        }
        Ok(published)
    }
}

impl TeamPublisher {
    /// Begins a transaction on a joined journal. It may bring landings from a trunk that was given
    /// up for the team's, and those are taken back.
    pub(super) fn begin_joined(
        &self,
        joined: Head,
        theirs: &Snapshot,
        tip: CommitId,
    ) -> Result<Transaction> {
        let mut tx = self.reader.begin(joined, tip)?;
        let (view, mut lost) = (tx.view()?, Vec::new());
        for block in view
            .state
            .landed()
            .filter(|block| !theirs.has_landed(block))
        {
            let active = view.in_flight(block);
            let landing = active
                .and_then(|active| active.progress.landing.as_ref())
                .map(|landing| landing.commit);
            let at = landing.or_else(|| view.state.verdicts.get(block)?.at);
            if at.map_or(Ok(true), |at| self.repo.contains(tip, at))? {
                continue;
            }
            self.notices.warn(format!(
                "{block} landed on a trunk that the team does not have, so it is not done"
            ));
            let facts = Facts {
                landing_fate: Some(LandingAfterMove::Lost),
                ..Facts::default()
            };
            match active {
                Some(_) => tx.note_steps(
                    block,
                    view.steps(block, Input::TrunkMoved { rewritten: None }, &facts)?,
                ),
                None => lost.push(block.clone()),
            }
        }
        if !lost.is_empty() {
            tx.note(PipelineEvent::Imported {
                gained: Vec::new(),
                lost,
            });
        }
        Ok(tx)
    }

    pub(super) fn push(&self, mut tx: Transaction, lock: &Lock) -> Result<Published> {
        if tx.is_idle() && tx.head.commit == self.repo.resolve(FETCHED_STATE)? {
            return Ok(Published::Yes);
        }
        let mut trunk = tx.tip;
        if let Some(planned) = self.bookkeeper.moves(&tx)?.into_iter().next() {
            trunk = planned.to;
            tx.complete_move(planned);
        }
        let mut branches: BTreeMap<BlockName, CommitId> = tx.branches.iter().cloned().collect();
        if let Some(not_yet) = self.consult_hook(&tx, trunk, &mut branches, lock)? {
            return Ok(not_yet);
        }
        let next = if tx.events.is_empty() {
            tx.head.clone()
        } else {
            self.journal.extend(&tx.head, &tx.events, &tx.keep)?
        };
        let BranchUpdates {
            mut refspecs,
            replacing,
            orphans,
        } = self.branch_updates(&tx.state, &branches)?;
        // The trunk goes along even when it stays: if it has moved on the remote, the decision was
        // made on stale facts.
        refspecs.push(format!("{trunk}:{}", head_ref(&self.trunk.name)));
        let (remote, journal_ref) = (&self.remote.name, self.remote.journal_ref()?);
        refspecs.extend(next.commit.map(|commit| format!("{commit}:{journal_ref}")));

        self.remote.expect_change();
        match self.repo.push(remote, &refspecs, &replacing, lock)? {
            Pushed::Yes => {}
            Pushed::Raced(said) if self.remote.has_stood_still_too_long()? => {
                return self.put_up_walls(&tx, self.refusal(&tx, &[], &said)?, lock);
            }
            Pushed::Raced(_) => return Ok(Published::Raced),
            Pushed::Refused { refs, said } => {
                return self.put_up_walls(&tx, self.refusal(&tx, &refs, &said)?, lock);
            }
        }
        for orphan in orphans {
            self.notices.warn(format!(
                "someone else had pushed to the block's branch; their commits are on `{remote}` as {orphan}"
            ));
        }
        let pushed = [
            (FETCHED_TRUNK.to_owned(), Some(trunk)),
            (FETCHED_STATE.to_owned(), next.commit),
        ];
        let branches = branches
            .iter()
            .map(|(block, &head)| (format!("{FETCHED_BRANCHES}{block}"), Some(head)));
        self.remote
            .note_pushed(pushed.into_iter().chain(branches), lock)?;
        self.writer
            .advance(self.journal.tip()?, next.commit, tx.events, lock)?;
        Ok(Published::Yes)
    }

    /// What has to happen before the push, for the sake of the project's pre-push hook. None if it
    /// can go ahead.
    fn consult_hook(
        &self,
        tx: &Transaction,
        trunk: CommitId,
        branches: &mut BTreeMap<BlockName, CommitId>,
        lock: &Lock,
    ) -> Result<Option<Published>> {
        let fetched = self.trunk.tip()?;
        let mut moves = vec![(None, self.trunk.name.clone(), fetched, trunk)];
        // A branch that goes along with its own landing brings nothing that the trunk does not.
        for (block, &head) in branches.iter() {
            if !self.repo.contains(trunk, head)? {
                moves.push((
                    Some(block.clone()),
                    self.branches.name(block),
                    self.branches.tip(block)?.unwrap_or(fetched),
                    head,
                ));
            }
        }
        let is_claim = |event: &Event| {
            matches!(
                event,
                Event::Block {
                    step: Step::Attested { .. } | Step::Cleared { .. },
                    ..
                }
            )
        };
        for (block, branch, old, commit) in moves {
            let push = CodePush {
                name: head_ref(&branch),
                commit,
            };
            let answer = if self.pre_push.carries_code(old, commit)? {
                self.pre_push.answer(&push)?
            } else {
                continue;
            };
            match (answer, block) {
                (Some(HookAnswer::Allowed), _) => {}
                (None, _) => {
                    let (hook, remote, workflow) = (
                        self.pre_push.clone(),
                        self.remote.name.clone(),
                        tx.project()?.workflow,
                    );
                    return Ok(Some(Published::After(Box::new(move || {
                        hook.run(&remote, &push, &workflow.gate)
                    }))));
                }
                // Unfinished work is pushed only for whoever may take the block over, and its turn
                // is recorded without it.
                (Some(HookAnswer::Refused(_)), Some(block)) if !tx.events.iter().any(is_claim) => {
                    branches.remove(&block);
                }
                (Some(HookAnswer::Refused(said)), _) => {
                    self.pre_push.forget(&push)?;
                    let error = Error::operator(format!("the project's own pre-push hook refuses {} for {branch}: {said}", commit.short()))
                    .help("it ran on a clean checkout of that commit; mend what it objects to, or answer with what the worker is to change");
                    return self.put_up_walls(tx, error, lock).map(Some);
                }
            }
        }
        Ok(None)
    }

    fn branch_updates(
        &self,
        state: &Snapshot,
        branches: &BTreeMap<BlockName, CommitId>,
    ) -> Result<BranchUpdates> {
        let mut updates = BranchUpdates::default();
        for (block, &head) in branches {
            let name = head_ref(&self.branches.name(block));
            updates.refspecs.push(format!("{head}:{name}"));
            let local = state.in_flight.get(block).map_or_else(
                || self.branches.name(block),
                |progress| progress.branch.name(block),
            );
            // The journal in the same push says that the block is ours, but someone may have added
            // to its branch.
            let Some(theirs) = self.branches.tip(block)? else {
                continue;
            };
            if !self.repo.contains(head, theirs)? && !self.repo.past_tips(&local).contains(&theirs)
            {
                let orphan = format!("orphan/{block}-{}", theirs.short());
                updates
                    .refspecs
                    .push(format!("{theirs}:{}", head_ref(&orphan)));
                updates.orphans.push(orphan);
            }
            updates.replacing.push((name, theirs));
        }
        Ok(updates)
    }

    /// The error for a push of which the remote turned down `refs`, saying this.
    fn refusal(&self, tx: &Transaction, refs: &[String], said: &str) -> Result<Error> {
        let (trunk, journal) = (&self.trunk.name, self.remote.journal_ref()?);
        let moves_trunk = tx.state.trunk != Some(tx.tip);
        let (what, help) = if refs.contains(&journal)
            && !(moves_trunk && refs.contains(&head_ref(trunk)))
        {
            (
                journal,
                "if it takes only branches, in every clone: git config tron.stateRef refs/heads/tron/state",
            )
        } else if moves_trunk && (refs.is_empty() || refs.contains(&head_ref(trunk))) {
            (
                trunk.clone(),
                "if the trunk is protected, get landing.via = \"pull-request\" into its workflow.toml",
            )
        } else {
            (
                text::some_of(refs),
                "mend what it objects to, then git tron retry",
            )
        };
        Ok(Error::operator(format!(
            "`{}` refuses the push of {what}: {said}",
            self.remote.name
        ))
        .help(help))
    }

    /// A refusal that concerns blocks is their wall, recorded in place of the decision. Either way
    /// it is an error.
    fn put_up_walls(&self, refused: &Transaction, error: Error, lock: &Lock) -> Result<Published> {
        let landed = refused
            .landing
            .iter()
            .flat_map(|(_, events)| events)
            .filter_map(Event::block);
        let blocks: Vec<&BlockName> = landed
            .chain(refused.branches.iter().map(|(block, _)| block))
            .collect();
        if blocks.is_empty() {
            return Err(error);
        }
        let mut walls = self.reader.begin(refused.head.clone(), refused.tip)?;
        for block in blocks {
            walls.decide(
                block,
                Input::PushRefused {
                    text: &error.in_full(),
                },
                &Facts::default(),
            )?;
        }
        match self
            .push(walls, lock)
            .or_log("record the refusal as a wall")
        {
            Some(Published::Yes) | None => Err(error),
            Some(not_yet) => Ok(not_yet),
        }
    }
}
