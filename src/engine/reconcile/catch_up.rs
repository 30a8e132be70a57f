//! Catches the journal up with the trunk, as far as that takes no test.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Chains, MergeFinder};
use crate::engine::store::{CatchUp, Presence, Transaction, Trunk};
use crate::engine::team::amended_head;
use crate::error::{OrLog, Result};
use crate::files;
use crate::git::{Commit, CommitId, Repo};
use crate::project::{BlockName, Project, Register, Scaffold, Status};
use crate::rules::trunk_moves::{self, TrunkMove};
use crate::rules::verdicts::{self, MovedCommits};
use crate::rules::{
    self, Decision, Facts, History, Input, LandingAfterMove, Need, Standing, Terms, View,
};
use crate::state::REVERT;
use crate::state::{Attested, Journal, MARK, OutsideMerge, PipelineEvent, Step};

/// Names a commit that the trunk was seen at when only an agent is likely to have put it there.
const SUSPECT: &str = "suspect";

/// Looks at the trunk at the start of every transaction.
///
/// It closes a move that a crash cut short, asks the rules whether to accept a move that the engine
/// did not make, and notes what such a move brought and took away: verdicts, merges, reverts. It
/// adds findings, and writes no ref.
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
        let grounds = match tx.state.trunk {
            Some(from) if from == tx.tip => None,
            Some(from) => {
                let moved = UnseenMove {
                    watcher: self,
                    tx,
                    from,
                };
                trunk_moves::grounds_to_accept(
                    &tx.state,
                    &self.presence.viewpoint(&tx.state)?,
                    &moved,
                )?
            }
            // What is done already can be adopted only once there is a register to read.
            None => self
                .sound_project(tx.tip)
                .map(|_| "the engine's first look"),
        };
        grounds.map_or(Ok(()), |why| self.accept(tx, why))
    }
}

impl TrunkWatcher {
    /// Sees to it that the trunk's present place will not pass, later on, for a person's merge or
    /// commit.
    pub fn mark_as_suspect(&self) -> Result<()> {
        files::write(&self.repo.local(SUSPECT), self.trunk.tip()?.to_string())
    }

    /// Accepts the trunk where it is, and takes in what came and went with the move.
    pub fn accept(&self, tx: &mut Transaction, why: &str) -> Result<()> {
        let from = tx.state.trunk.filter(|&from| self.repo.has(from));
        let moved = from.map_or_else(
            || Ok(MovedCommits::default()),
            |from| self.commits_between(from, tx.tip),
        )?;
        tx.note(PipelineEvent::TrunkSeen {
            commit: tx.tip,
            why: why.to_owned(),
        });
        let (project, were_done) = (self.sound_project(tx.tip), Arc::clone(&tx.state.verdicts));
        self.import_verdicts(
            tx,
            from,
            &moved,
            project.as_ref().map(|project| &*project.register),
        )?;
        let Some(project) = project else {
            return Ok(());
        };

        let (view, rewritten) = (tx.view()?, from.filter(|_| !moved.went.is_empty()));
        for block in view.state.in_flight.keys() {
            let (input, mut facts) = (Input::TrunkMoved { rewritten }, Facts::default());
            if let Decision::Need(Need::LandingAfterMove(landing)) =
                rules::decide(&view, block, input, &facts)?
            {
                facts.landing_fate = Some(self.fate(landing, tx.tip, &moved.came)?);
            }
            tx.note_steps(block, view.steps(block, input, &facts)?);
        }
        let is_undone = |block: &&BlockName| {
            were_done.contains_key(*block) && !view.state.verdicts.contains_key(*block)
        };
        for block in view
            .standings()
            .rows(Standing::Elsewhere)
            .map(|row| &row.block)
            .filter(is_undone)
        {
            self.reopen(tx, &view, block)?;
        }
        self.note_bookkeeping_merged(tx, &project.register)?;
        from.map_or(Ok(()), |from| self.note_merges(tx, &project, from))
    }

    /// None if the scaffold is missing or broken. That is for the command to report, and no reason
    /// to lose track.
    fn sound_project(&self, commit: CommitId) -> Option<Project> {
        self.scaffold
            .project(commit)
            .or_log("read the trunk's scaffold")
            .flatten()
    }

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

    /// `from` is where the journal last saw the trunk, if it has.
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
        if moved.went.is_empty()
            && !moved.came.iter().any(bears_on_verdicts)
            && (from.is_some() || !has_done_rows())
        {
            return Ok(());
        }
        let chains = Chains::read(&self.repo, &self.scaffold, tx.tip)?;
        let look = if from.is_none() {
            verdicts::Look::First
        } else {
            verdicts::Look::Later
        };
        verdicts::import(&tx.state, register, moved, look, &chains)?
            .into_iter()
            .for_each(|event| tx.note(event));
        Ok(())
    }

    fn fate(&self, landing: CommitId, tip: CommitId, came: &[Commit]) -> Result<LandingAfterMove> {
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
        let (mut work, mut builder) = (None, None);
        self.journal.walk(tx.head.commit, |decision| {
            for step in decision
                .events
                .iter()
                .rev()
                .filter_map(|event| event.step_of(block))
            {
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
        tx.note_steps(
            block,
            view.steps(
                block,
                Input::Undone {
                    work,
                    builder: &builder,
                },
                &Facts::default(),
            )?,
        );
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
        let Some(suspect) = suspect.filter(|_| self.is_start_known()) else {
            return Ok(false);
        };
        Ok(repo.contains(self.tx.tip, suspect)? && !repo.contains(self.from, suspect)?)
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
