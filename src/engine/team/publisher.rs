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
use crate::engine::workspace::SecretFinder;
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
    /// The new branches that keep what other people had pushed to the rewritten refs.
    orphans: Vec<String>,
}

/// A branch on the remote that a push would move.
struct BranchMove {
    /// The block whose branch it is. None for the trunk.
    block: Option<BlockName>,
    branch: String,
    from: CommitId,
    to: CommitId,
}

impl Publisher for TeamPublisher {
    fn begin(&self, lock: &Lock) -> Result<Transaction> {
        let theirs = self.remote.fetch(Effort::Full, lock)?;
        let ours = self.journal.head()?;
        let tip = self.trunk.tip()?;
        if ours.commit == theirs.commit {
            return self.reader.begin(ours, tip);
        }
        self.remote.check_all_is_shared(&ours)?;
        let joined = self.remote.join_journals(ours, &theirs, OnClash::Refuse)?;
        self.begin_joined(joined, &theirs.state, tip)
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
    /// Begins a transaction on a journal that was joined with the team's, whose state is `theirs`.
    /// The journal may bring landings from a local trunk that was given up for the team's, and
    /// those are taken back.
    pub(super) fn begin_joined(
        &self,
        joined: Head,
        theirs: &Snapshot,
        tip: CommitId,
    ) -> Result<Transaction> {
        let mut tx = self.reader.begin(joined, tip)?;
        let view = tx.view()?;
        let mut lost = Vec::new();
        for block in view.state.landed() {
            if theirs.has_landed(block) {
                continue;
            }
            let active = view.in_flight(block);
            let landing = active
                .and_then(|active| active.progress.landing.as_ref())
                .map(|landing| landing.commit);
            let Some(landed_at) = landing.or_else(|| view.state.verdicts.get(block)?.at) else {
                continue;
            };
            if self.repo.contains(tip, landed_at)? {
                continue;
            }
            self.notices.warn(format!(
                "{block} landed on a trunk that the team does not have, so it is not done"
            ));
            let facts = Facts {
                landing_after_move: Some(LandingAfterMove::Lost),
                ..Facts::default()
            };
            if active.is_some() {
                let steps = view.steps(block, Input::TrunkMoved { rewritten: None }, &facts)?;
                tx.note_steps(block, steps);
            } else {
                lost.push(block.clone());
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

    /// Pushes the transaction's journal, trunk and branches, and then has the local journal follow.
    /// The local trunk is left as it is.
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
        self.hold_back_secrets(&tx, &mut branches)?;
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
        let journal_ref = self.remote.journal_ref()?;
        if let Some(commit) = next.commit {
            refspecs.push(format!("{commit}:{journal_ref}"));
        }

        let remote = &self.remote.name;
        self.remote.expect_change();
        match self.repo.push(remote, &refspecs, &replacing, lock)? {
            Pushed::Yes => {}
            Pushed::Raced(said) => {
                let is_really_refused = self.remote.wait_out_standstill()?;
                if is_really_refused {
                    return self.put_up_walls(&tx, self.refusal(&tx, &[], &said)?, lock);
                }
                return Ok(Published::Raced);
            }
            Pushed::Refused { refs, said } => {
                return self.put_up_walls(&tx, self.refusal(&tx, &refs, &said)?, lock);
            }
        }

        for orphan in orphans {
            self.notices.warn(format!(
                "someone else had pushed to the block's branch; \
                 their commits are on `{remote}` as {orphan}"
            ));
        }
        let mut pushed = vec![
            (FETCHED_TRUNK.to_owned(), Some(trunk)),
            (FETCHED_STATE.to_owned(), next.commit),
        ];
        for (block, head) in branches {
            pushed.push((format!("{FETCHED_BRANCHES}{block}"), Some(head)));
        }
        self.remote.note_pushed(pushed.into_iter(), lock)?;
        self.writer
            .advance(self.journal.tip()?, next.commit, tx.events, lock)?;
        Ok(Published::Yes)
    }

    /// Takes each branch that has a secret out of `branches`. Unfinished work is pushed before the
    /// gate has seen it.
    fn hold_back_secrets(
        &self,
        tx: &Transaction,
        branches: &mut BTreeMap<BlockName, CommitId>,
    ) -> Result<()> {
        for (block, head) in branches.clone() {
            let gate = &tx.project()?.workflow.gate;
            let finder = SecretFinder::new(&self.repo, tx.tip, Some(&block), gate)?;
            if let Some(leak) = finder.first_up_to(head)? {
                self.notices
                    .warn(format!("the branch of {block} is not pushed: {leak}"));
                branches.remove(&block);
            }
        }
        Ok(())
    }

    /// Looks up what the project's pre-push hook says of the push. Returns None if the push can go
    /// ahead, and otherwise what has to happen first, such as running the hook. Unfinished work
    /// that the hook refuses is taken out of `branches`.
    fn consult_hook(
        &self,
        tx: &Transaction,
        trunk: CommitId,
        branches: &mut BTreeMap<BlockName, CommitId>,
        lock: &Lock,
    ) -> Result<Option<Published>> {
        for BranchMove {
            block,
            branch,
            from,
            to,
        } in self.branch_moves(trunk, branches)?
        {
            if !self.pre_push.carries_code(from, to)? {
                continue;
            }
            let push = CodePush {
                name: head_ref(&branch),
                from,
                commit: to,
            };
            let said = match self.pre_push.answer(&push)? {
                Some(HookAnswer::Allowed) => continue,
                Some(HookAnswer::Refused(said)) => said,
                None => return Ok(Some(self.after_running_hook(tx, push)?)),
            };

            // Unfinished work is pushed only for whoever may take the block over, and its turn is
            // recorded without it.
            if let Some(block) = block
                && !tx.events.iter().any(is_claim)
            {
                branches.remove(&block);
                continue;
            }

            self.pre_push.forget(&push)?;
            let error = Error::operator(format!(
                "the project's own pre-push hook refuses {} for {branch}: {said}",
                to.short()
            ))
            .help(
                "it ran on a clean checkout of that commit; mend what it objects to, \
                 or answer with what the worker is to change",
            );
            return self.put_up_walls(tx, error, lock).map(Some);
        }
        Ok(None)
    }

    /// The moves that pushing `trunk` and `branches` would make on the remote, the trunk's first.
    fn branch_moves(
        &self,
        trunk: CommitId,
        branches: &BTreeMap<BlockName, CommitId>,
    ) -> Result<Vec<BranchMove>> {
        let fetched = self.trunk.tip()?;
        let mut moves = vec![BranchMove {
            block: None,
            branch: self.trunk.name.clone(),
            from: fetched,
            to: trunk,
        }];
        for (block, &head) in branches {
            // A branch that goes along with its own landing brings nothing that the trunk does not.
            if !self.repo.contains(trunk, head)? {
                moves.push(BranchMove {
                    block: Some(block.clone()),
                    branch: self.branches.name(block),
                    from: self.branches.tip(block)?.unwrap_or(fetched),
                    to: head,
                });
            }
        }
        Ok(moves)
    }

    /// Asks the store to run the hook for `push` with the journal unlocked, and then to decide
    /// again.
    fn after_running_hook(&self, tx: &Transaction, push: CodePush) -> Result<Published> {
        let hook = self.pre_push.clone();
        let remote = self.remote.name.clone();
        let workflow = tx.project()?.workflow;
        let run_hook = move || hook.run(&remote, &push, &workflow.gate);
        Ok(Published::After(Box::new(run_hook)))
    }

    /// What to push so that the remote has `branches`. Commits that someone else pushed to one of
    /// them are kept on a branch under `orphan/`.
    fn branch_updates(
        &self,
        state: &Snapshot,
        branches: &BTreeMap<BlockName, CommitId>,
    ) -> Result<BranchUpdates> {
        let mut updates = BranchUpdates::default();
        for (block, &head) in branches {
            let name = head_ref(&self.branches.name(block));
            updates.refspecs.push(format!("{head}:{name}"));
            let local = match state.in_flight.get(block) {
                Some(progress) => progress.branch.name(block),
                None => self.branches.name(block),
            };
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

    /// The error for a push of which the remote turned down `refs`, with the words `said`. An empty
    /// `refs` means that it is not known which.
    fn refusal(&self, tx: &Transaction, refs: &[String], said: &str) -> Result<Error> {
        let trunk = &self.trunk.name;
        let journal = self.remote.journal_ref()?;
        let moves_trunk = tx.state.trunk != Some(tx.tip);
        let is_trunk_refused = moves_trunk && (refs.is_empty() || refs.contains(&head_ref(trunk)));

        let refusal_of = |what: &str| {
            let remote = &self.remote.name;
            Error::operator(format!("`{remote}` refuses the push of {what}: {said}"))
        };
        Ok(if is_trunk_refused {
            refusal_of(trunk).help(
                "if the trunk is protected, use git tron start --branch NAME --pr, or get \
                 landing.via = \"pull-request\" into its workflow.toml",
            )
        } else if refs.contains(&journal) {
            refusal_of(&journal).help(
                "if it takes only branches, in every clone: \
                 git config tron.stateRef refs/heads/tron/state",
            )
        } else {
            refusal_of(&text::some_of(refs)).help("mend what it objects to, then git tron retry")
        })
    }

    /// Records a wall, in place of the `refused` decision, on each block that it would have landed
    /// or pushed. Then fails with `error`, unless the push of the walls has to be tried again.
    fn put_up_walls(&self, refused: &Transaction, error: Error, lock: &Lock) -> Result<Published> {
        let landed = refused
            .landing
            .iter()
            .flat_map(|landing| &landing.then)
            .filter_map(Event::block);
        let blocks: Vec<&BlockName> = landed
            .chain(refused.branches.iter().map(|(block, _)| block))
            .collect();
        if blocks.is_empty() {
            return Err(error);
        }
        let mut walls = self.reader.begin(refused.head.clone(), refused.tip)?;
        let text = error.in_full();
        for block in blocks {
            walls.decide(block, Input::PushRefused { text: &text }, &Facts::default())?;
        }

        let published = self.push(walls, lock);
        match published.or_log("record the refusal as a wall") {
            Some(Published::Yes) | None => Err(error),
            Some(not_yet) => Ok(not_yet),
        }
    }
}

/// Whether the event accepts a commit as a block's delivery.
fn is_claim(event: &Event) -> bool {
    matches!(
        event,
        Event::Block {
            step: Step::Attested { .. } | Step::Cleared { .. },
            ..
        }
    )
}
