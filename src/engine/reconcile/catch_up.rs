//! Catches the journal up with the trunk, as far as that takes no test.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Chains, MergeFinder};
use crate::engine::store::{self, CatchUp, Presence, Transaction, Trunk};
use crate::engine::team::amended_head;
use crate::error::{OrLog, Result};
use crate::files;
use crate::git::{Commit, CommitId, Repo};
use crate::project::{BlockName, Project, Register, Row, Scaffold, Status};
use crate::rules::trunk_moves::{self, TrunkMove};
use crate::rules::verdicts::{self, MovedCommits};
use crate::rules::{
    self, Decision, Facts, History, Input, LandingAfterMove, Need, Standing, Terms, View,
};
use crate::state::REVERT;
use crate::state::{Attested, BranchEvent, Journal, MARK, OutsideMerge, PipelineEvent, Step};

/// The file, among this clone's own, that names a commit at which the trunk was seen when only an
/// agent is likely to have put it there.
const SUSPECT: &str = "suspect";

/// Looks at the trunk at the start of every transaction.
///
/// The watcher closes a move that a crash cut short, asks the rules whether to accept a move that
/// the engine did not make, and notes what such a move brought and took away: verdicts, merges,
/// reverts. It adds findings, and writes no ref.
#[derive(Constructor)]
pub struct TrunkWatcher {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    trunk: Arc<Trunk>,
    journal: Arc<Journal>,
    presence: Arc<Presence>,
    merges: MergeFinder,
}

impl CatchUp for TrunkWatcher {
    fn catch_up(&self, tx: &mut Transaction) -> Result<()> {
        if tx.head.commit.is_none() {
            tx.note(PipelineEvent::Began);
        }
        // Close a move that a crash has cut short.
        match tx.state.moving.clone() {
            Some(planned) if self.repo.contains(tx.tip, planned.to)? => tx.complete_move(planned),
            Some(_) => tx.note(PipelineEvent::Stayed),
            None => {}
        }

        for (block, submitted) in tx.state.submitted() {
            if let Some(commit) = amended_head(&self.repo, submitted)? {
                tx.keep.push(commit);
                tx.note(Step::Amended { commit }.of(&block));
            }
        }

        if let Some(why) = self.grounds_to_accept(tx)? {
            self.accept(tx, why)?;
        }
        self.take_in_incoming(tx)
    }
}

impl TrunkWatcher {
    /// Notes the trunk's present commit as suspect, so that it will not pass later for a person's
    /// merge or commit.
    pub fn mark_as_suspect(&self) -> Result<()> {
        files::write(&self.repo.local(SUSPECT), self.trunk.tip()?.to_string())
    }

    /// Accepts the trunk where it is, for the reason `why`, and takes in what came and went with
    /// the move.
    pub fn accept(&self, tx: &mut Transaction, why: &str) -> Result<()> {
        let from = tx.state.trunk.filter(|&from| self.repo.has(from));
        tx.note(PipelineEvent::TrunkSeen {
            commit: tx.tip,
            why: why.to_owned(),
        });
        self.take_in_move(tx, from)
    }

    /// Takes in the verdicts of other people's commits, once the engine has brought those into a
    /// goal's branch.
    fn take_in_incoming(&self, tx: &mut Transaction) -> Result<()> {
        let Some(incoming) = tx.state.incoming().cloned() else {
            return Ok(());
        };
        if tx.moved().is_some() || !self.repo.contains(tx.tip, incoming.commit)? {
            return Ok(());
        }
        tx.note(PipelineEvent::Branch(BranchEvent::Settled));
        self.take_in_move(tx, Some(incoming.before))
    }

    /// Takes in what came and went with the trunk's move since `from`, which is None at the first
    /// look.
    fn take_in_move(&self, tx: &mut Transaction, from: Option<CommitId>) -> Result<()> {
        let moved = match from {
            Some(from) => self.commits_between(from, tx.tip)?,
            None => MovedCommits::default(),
        };
        let project = self.sound_project(tx.tip);
        let were_done = Arc::clone(&tx.state.verdicts);
        let register = project.as_ref().map(|project| &*project.register);
        self.import_verdicts(tx, from, &moved, register)?;
        let Some(project) = project else {
            return Ok(());
        };

        let view = tx.view()?;
        let rewritten = if moved.went.is_empty() { None } else { from };
        self.note_effects_in_flight(tx, &view, rewritten, &moved.came)?;
        for Row { block, .. } in view.standings().rows(Standing::Elsewhere) {
            let is_undone =
                were_done.contains_key(block) && !view.state.verdicts.contains_key(block);
            if is_undone {
                self.reopen(tx, &view, block)?;
            }
        }

        self.note_bookkeeping_merged(tx, &project.register)?;
        if let Some(from) = from {
            self.note_merges(tx, &project, from)?;
        }
        Ok(())
    }

    /// The reason to accept the trunk where it is. None if it has not moved, or if its move is not
    /// to be accepted.
    fn grounds_to_accept(&self, tx: &Transaction) -> Result<Option<&'static str>> {
        let Some(from) = tx.state.trunk else {
            // What is done already can be adopted only once there is a register to read.
            let has_project = self.sound_project(tx.tip).is_some();
            return Ok(has_project.then_some("the engine's first look"));
        };
        if from == tx.tip {
            return Ok(None);
        }
        let is_mended = |commit: CommitId| store::was_taken_back_to(&self.repo, commit);
        if tx.head.commit.is_some_and(is_mended) && self.repo.contains(tx.tip, from)? {
            return Ok(Some("the journal lost its last decisions"));
        }
        let moved = UnseenMove {
            watcher: self,
            tx,
            from,
        };
        let viewpoint = self.presence.viewpoint(&tx.state)?;
        trunk_moves::grounds_to_accept(&tx.state, &viewpoint, &moved)
    }

    /// Notes what the trunk's move means for each block in flight. `rewritten` is the old tip, if
    /// the move took commits away, and `came` has the commits that it brought.
    fn note_effects_in_flight(
        &self,
        tx: &mut Transaction,
        view: &View,
        rewritten: Option<CommitId>,
        came: &[Commit],
    ) -> Result<()> {
        for block in view.state.in_flight.keys() {
            let input = Input::TrunkMoved { rewritten };
            let mut facts = Facts::default();
            let decision = rules::decide(view, block, input, &facts)?;
            if let Decision::Need(Need::LandingAfterMove(landing)) = decision {
                facts.landing_after_move = Some(self.landing_after_move(landing, tx.tip, came)?);
            }
            tx.note_steps(block, view.steps(block, input, &facts)?);
        }
        Ok(())
    }

    /// The project at `commit`. None if the scaffold is missing or broken: that is for the command
    /// to report, and no reason to lose track of the trunk.
    fn sound_project(&self, commit: CommitId) -> Option<Project> {
        self.scaffold
            .project(commit)
            .or_log("read the trunk's scaffold")
            .flatten()
    }

    /// The commits that a move of the trunk brought, and those that it took away.
    fn commits_between(&self, from: CommitId, to: CommitId) -> Result<MovedCommits> {
        let went = if self.repo.contains(to, from)? {
            Vec::new()
        } else {
            self.repo.commits_since(to, from)?
        };
        Ok(MovedCommits {
            came: self.repo.commits_since(from, to)?,
            went,
        })
    }

    /// Notes the verdicts that the trunk's move has brought or taken away. `from` is where the
    /// journal last saw the trunk, if it has.
    fn import_verdicts(
        &self,
        tx: &mut Transaction,
        from: Option<CommitId>,
        moved: &MovedCommits,
        register: Option<&Register>,
    ) -> Result<()> {
        // Reading the whole history is slow, and most moves are a person's ordinary commits.
        let bears_on_verdicts =
            |commit: &Commit| commit.message.contains(MARK) || commit.message.contains(REVERT);
        let has_done_rows = || {
            register
                .into_iter()
                .flat_map(Register::rows)
                .any(|row| row.status == Status::Done)
        };
        let may_change_verdicts = !moved.went.is_empty()
            || moved.came.iter().any(bears_on_verdicts)
            || (from.is_none() && has_done_rows())
            || self.has_new_verdict_file(tx, register)?;
        if !may_change_verdicts {
            return Ok(());
        }
        let chains = Chains::read(&self.repo, &self.scaffold, tx.tip)?;
        let look = if from.is_none() {
            verdicts::Look::First
        } else {
            verdicts::Look::Later
        };
        for event in verdicts::import(&tx.state, register, moved, look, &chains)? {
            tx.note(event);
        }
        Ok(())
    }

    /// Whether a row that says `done` has a verdict file, and the journal has no verdict for it. A
    /// goal's branch that was squashed brings its verdicts in no message.
    fn has_new_verdict_file(&self, tx: &Transaction, register: Option<&Register>) -> Result<bool> {
        for row in register.into_iter().flat_map(Register::rows) {
            if row.status == Status::Done && !tx.state.verdicts.contains_key(&row.block) {
                let path = self.scaffold.layout.verdict(&row.block);
                if self.repo.file_in(tx.tip, &path)?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// What has become of the commit `landing`, now that the commits `came` have brought the trunk
    /// to `tip`.
    fn landing_after_move(
        &self,
        landing: CommitId,
        tip: CommitId,
        came: &[Commit],
    ) -> Result<LandingAfterMove> {
        Ok(if History::read(came).is_reverted(landing) {
            LandingAfterMove::Reverted
        } else if self.repo.contains(tip, landing)? {
            LandingAfterMove::Kept
        } else {
            LandingAfterMove::Lost
        })
    }

    /// Puts a block back in flight, if this journal saw it delivered, after the trunk has gone back
    /// to before its end.
    fn reopen(&self, tx: &mut Transaction, view: &View, block: &BlockName) -> Result<()> {
        // Walk back to the block's assignment, and keep the newest commit that was delivered.
        let mut work = None;
        let mut builder = None;
        self.journal.walk(tx.head.commit, |decision| {
            let newest_first = decision.events.iter().rev();
            for step in newest_first.filter_map(|event| event.step_of(block)) {
                match step {
                    Step::Cleared { commit }
                    | Step::Attested {
                        attested: Attested { commit, .. },
                        ..
                    }
                    | Step::MergedOutside(OutsideMerge { head: commit, .. }) => {
                        work = work.or(Some(*commit))
                    }
                    Step::Assigned { builder: name, .. } => builder = Some(name.clone()),
                    _ => {}
                }
            }
            builder.is_none()
        })?;
        let Some((work, builder)) = work.zip(builder) else {
            return Ok(());
        };
        let input = Input::Undone {
            work,
            builder: &builder,
        };
        tx.note_steps(block, view.steps(block, input, &Facts::default())?);
        Ok(())
    }

    /// Forgets the owed entries that have reached the trunk by pull request.
    fn note_bookkeeping_merged(&self, tx: &mut Transaction, register: &Register) -> Result<()> {
        if tx.state.owed.is_empty() || tx.may_write_trunk() {
            return Ok(());
        }
        let count = verdicts::entries_on_the_trunk(
            &tx.state.owed,
            register,
            &self.scaffold.reviews(tx.tip)?,
        );
        if count > 0 {
            tx.note(PipelineEvent::Booked { count });
        }
        Ok(())
    }

    /// Notes the blocks that the move has merged. Their tests come later, with no lock.
    fn note_merges(&self, tx: &mut Transaction, project: &Project, from: CommitId) -> Result<()> {
        for (block, merge) in self.merges.find(project, &tx.state, from)? {
            let builder = self.repo.commit(merge.head)?.committer;
            let terms = Terms {
                holder: self.presence.by_hand()?,
                builder,
                ..Terms::default()
            };
            let input = Input::MergedOutside {
                merge: &merge,
                terms: &terms,
            };
            tx.keep.push(merge.head);
            tx.note_steps(&block, tx.view()?.steps(&block, input, &Facts::default())?);
        }
        Ok(())
    }
}

/// A move from `from` to the transaction's tip that neither the engine nor a hook has seen.
struct UnseenMove<'a> {
    watcher: &'a TrunkWatcher,
    tx: &'a Transaction,
    from: CommitId,
}

impl TrunkMove for UnseenMove<'_> {
    fn tip(&self) -> CommitId {
        self.tx.tip
    }

    fn is_start_known(&self) -> bool {
        self.watcher.repo.has(self.from)
    }

    fn is_fast_forward(&self) -> Result<bool> {
        self.watcher.repo.contains(self.tx.tip, self.from)
    }

    fn is_to_upstream(&self) -> Result<bool> {
        Ok(self.watcher.repo.upstream_tip(&self.watcher.trunk.name)? == Some(self.tx.tip))
    }

    fn is_suspect(&self) -> Result<bool> {
        let repo = &self.watcher.repo;
        let suspect = files::read_text(&repo.local(SUSPECT))?
            .parse::<CommitId>()
            .ok();
        let Some(suspect) = suspect else {
            return Ok(false);
        };
        Ok(self.is_start_known()
            && repo.contains(self.tx.tip, suspect)?
            && !repo.contains(self.from, suspect)?)
    }

    fn only_merges(&self) -> Result<Option<Vec<(BlockName, OutsideMerge)>>> {
        let Some(project) = self.watcher.sound_project(self.tx.tip) else {
            return Ok(None);
        };
        self.watcher
            .merges
            .find_if_that_is_all(&project, &self.tx.state, self.from)
    }
}
