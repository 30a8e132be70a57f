//! Chooses what someone should do next.

use crate::next_action::{BlockAction, ClaimWord, NextAction, Preparation};
use crate::project::{BlockName, Row, Word};
use crate::rules::{ActiveBlock, Due, Standing, Standings, View};
use crate::state::{Cause, Holder, Proof, Stage};

impl View {
    /// The next step for the pipeline as a whole: what is stuck comes first, then what is under
    /// way, then what is new.
    pub fn next(&self) -> NextAction {
        let obstacle = self
            .check_trunk_unmoved()
            .err()
            .or_else(|| self.check_unhalted().err());
        if let Some(action) = obstacle.and_then(|error| error.next) {
            return *action;
        }
        let under_way = || {
            self.active_blocks()
                .filter(|active| !self.is_set_aside(active.block))
        };
        let is_running = |active: &ActiveBlock<'_>| self.viewpoint.is_another_run(active.holder());
        let walled = under_way().find(|active| active.due() == Due::Operator);
        let idle =
            || under_way().find(|active| !is_running(active) && !self.is_held_by_teammate(active));
        let standings = self.standings();
        if let Some(active) = walled.or_else(idle) {
            self.next_for(active.block)
        } else if under_way().any(|active| is_running(&active)) {
            NextAction::FollowRun
        } else if let Some(row) = self.ready(&standings).next() {
            BlockAction::StartOrAssign.on(&row.id)
        } else if let Some(active) = under_way().next() {
            self.next_for(active.block)
        } else if standings.unblocked().next().is_some() {
            NextAction::Lint
        } else {
            let stuck = first_stuck_row(&standings);
            stuck.map_or(NextAction::AddBlock, |row| self.next_for(&row.block))
        }
    }

    /// The next step for one block.
    pub fn next_for(&self, block: &BlockName) -> NextAction {
        let id = self.id_of(block);
        if self.is_set_aside(block) {
            return BlockAction::BringBack.on(id);
        }
        if let Some(active) = self.in_flight(block) {
            return self.next_in_flight(id, active);
        }
        let Some(row) = self.project.register.row(block) else {
            return NextAction::FindNextBlock;
        };

        let standings = self.standings();
        match standings.standing(row) {
            Standing::Todo => match standings.waiting_on(row).next() {
                Some(need) if standings.standing(need).is_set_aside() => {
                    BlockAction::BringBack.on(&need.id)
                }
                Some(need) => BlockAction::FinishFirst.on(&need.id),
                None if self.project.sound_spec(block).is_none() => NextAction::Lint,
                None => BlockAction::Assign.on(id),
            },
            Standing::Elsewhere => BlockAction::TakeOver.on(id),
            Standing::Unproven => BlockAction::AdoptOrBuild.on(id),
            Standing::Doing | Standing::Done | Standing::Hold | Standing::Cancelled => {
                NextAction::FindNextBlock
            }
        }
    }

    /// The next step for a block in flight, whose row has the id `id`.
    fn next_in_flight(&self, id: &str, active: ActiveBlock<'_>) -> NextAction {
        if self.is_held_by_teammate(&active) {
            let builder = active.progress.builder.clone();
            return BlockAction::WaitForTeammate { builder }.on(id);
        }
        if active.can_go_on() {
            if let Some(need) = self.unmet_dependencies(active).first() {
                return BlockAction::FinishFirst.on(&need.id);
            }
            if self.viewpoint.is_another_run(active.holder()) {
                return NextAction::FollowRun;
            }
        }
        next_at_stage(id, &active)
    }

    /// Whether the block's next step can be taken only in another clone.
    fn is_held_by_teammate(&self, active: &ActiveBlock<'_>) -> bool {
        let holder = active.holder();
        let is_anyones = match active.due() {
            Due::Operator | Due::Outside => true,
            Due::Turn(Word::Approved) => matches!(holder, Holder::Hand(_)),
            _ => false,
        };
        !is_anyones && !self.viewpoint.is_local(holder) && !self.viewpoint.is_vacant(holder)
    }
}

/// The first row that only the operator can move on: an unproven one, one that is under way
/// elsewhere, or a dependency that is set aside.
fn first_stuck_row<'a>(standings: &Standings<'a>) -> Option<&'a Row> {
    let awaited_and_set_aside = standings
        .rows(Standing::Todo)
        .flat_map(|row| standings.waiting_on(row))
        .filter(|need| standings.standing(need).is_set_aside());
    standings
        .rows(Standing::Unproven)
        .chain(standings.rows(Standing::Elsewhere))
        .chain(awaited_and_set_aside)
        .next()
}

/// The next step for a block in flight that waits for no other block, run or clone.
fn next_at_stage(id: &str, active: &ActiveBlock<'_>) -> NextAction {
    let proof = active.progress.proof.as_ref();
    let needs_permission = proof.is_some_and(Proof::needs_permission_to_change_tests);
    match (&active.progress.stage, active.holder()) {
        (Stage::MergedOutside { red: Some(_), .. }, _) => NextAction::MendTrunk,
        (Stage::MergedOutside { .. }, _) => NextAction::TestOutsideMerge,
        (Stage::Submitted(_), _) => NextAction::AwaitPullRequest {
            id: id.to_owned(),
            branch: active.workflow.landing.branch_prefix.branch(active.block),
        },
        (Stage::Walled { wall, .. }, _)
            if matches!(wall.cause, Cause::Question | Cause::GateFails) && needs_permission =>
        {
            BlockAction::AllowTests.on(id)
        }
        (Stage::Walled { wall, .. }, _) => past_a_wall(wall.cause).on(id),
        (_, Holder::Run(_)) => NextAction::StartRun,
        (_, Holder::Nobody) if matches!(active.expected(), Word::Tested | Word::Done) => {
            BlockAction::StartOrAssign.on(id)
        }
        _ => by_hand(active).on(id),
    }
}

/// What the operator should do about a wall with this cause.
fn past_a_wall(cause: Cause) -> BlockAction {
    match cause {
        Cause::Permission => BlockAction::AllowMerge,
        Cause::Unreviewed | Cause::Red => BlockAction::ReviewOrAdopt,
        Cause::Undone => BlockAction::RetryOrDrop,
        Cause::Satisfied => BlockAction::AdoptAsSatisfied,
        Cause::Agent | Cause::Setup | Cause::Remote | Cause::Message => BlockAction::MendAndRetry,
        _ => BlockAction::AnswerWall,
    }
}

/// What a person who drives the block should do next: usually a claim, and what must come before
/// it.
fn by_hand(active: &ActiveBlock<'_>) -> BlockAction {
    let progress = active.progress;
    let word = active.expected();
    if progress.branch.is_borrowed() && progress.conflict.is_none() && word != Word::Tested {
        return BlockAction::Finish {
            is_built: word != Word::Done,
        };
    }

    let after = match word {
        _ if progress.conflict.is_some() => Preparation::ResolveConflicts,
        Word::Confirmed => return BlockAction::Confirm,
        Word::Approved => return BlockAction::Review,
        Word::Merged if progress.feedback.is_some() => Preparation::MendLanding,
        Word::Merged if active.flow.after(active.phase()).is_some() => Preparation::LandAndWrap,
        Word::Merged => Preparation::Nothing,
        Word::Wrapped => Preparation::CommitLog {
            path: active.log_path(),
        },
        _ if progress.landing.is_some() && progress.feedback.is_none() => Preparation::Nothing,
        _ => Preparation::CommitWork,
    };
    let word = match word {
        Word::Tested => ClaimWord::Tested,
        Word::Merged => ClaimWord::Merged,
        Word::Wrapped => ClaimWord::Wrapped,
        _ => ClaimWord::Done,
    };
    BlockAction::Claim { word, after }
}
