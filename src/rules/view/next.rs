//! Chooses what someone should do next.

use crate::rules::{ActiveBlock, Due, Standing, View};
use crate::next_action::{BlockAction, ClaimWord, NextAction, Preparation};
use crate::project::{BlockName, Word};
use crate::state::{Cause, Holder, Proof, Stage};

impl View {
    /// The next step for the pipeline as a whole: what is stuck comes first, then what is under
    /// way, then what is new.
    pub fn next(&self) -> NextAction {
        if let Some(action) = self
            .check_steady()
            .and_then(|()| self.check_unhalted())
            .err()
            .and_then(|stop| stop.next)
        {
            return *action;
        }
        let under_way = || {
            self.active_blocks()
                .filter(|active| !self.is_set_aside(active.block))
        };
        let is_running = |active: &ActiveBlock<'_>| self.viewpoint.is_another_run(active.holder());
        let walled = under_way().find(|active| active.due() == Due::Operator);
        let idle =
            || under_way().find(|active| !is_running(active) && !self.is_a_teammates(active));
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
            let stuck = standings
                .rows(Standing::Unproven)
                .chain(standings.rows(Standing::Elsewhere));
            let awaited = standings
                .rows(Standing::Todo)
                .flat_map(|row| standings.waiting_on(row));
            let stuck = stuck
                .chain(awaited.filter(|need| standings.standing(need).is_set_aside()))
                .next();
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
            if self.is_a_teammates(&active) {
                return BlockAction::WaitForTeammate {
                    builder: active.progress.builder.clone(),
                }
                .on(id);
            }
            let first = self
                .unmet_dependencies(active)
                .into_iter()
                .find(|_| active.can_go_on());
            if first.is_none()
                && active.can_go_on()
                && self.viewpoint.is_another_run(active.holder())
            {
                return NextAction::FollowRun;
            }
            return first.map_or_else(
                || in_flight(id, &active),
                |need| BlockAction::FinishFirst.on(&need.id),
            );
        }
        let (standings, Some(row)) = (self.standings(), self.project.register.row(block)) else {
            return NextAction::FindNextBlock;
        };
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

    /// Whether the block's next step can be taken only in another clone.
    fn is_a_teammates(&self, active: &ActiveBlock<'_>) -> bool {
        let holder = active.holder();
        let is_anyones = match active.due() {
            Due::Operator | Due::Outside => true,
            Due::Turn(Word::Approved) => matches!(holder, Holder::Hand(_)),
            _ => false,
        };
        !is_anyones && !self.viewpoint.is_local(holder) && !self.viewpoint.is_vacant(holder)
    }
}

fn in_flight(id: &str, active: &ActiveBlock<'_>) -> NextAction {
    match (&active.progress.stage, active.holder()) {
        (Stage::MergedOutside { red: Some(_), .. }, _) => NextAction::MendTrunk,
        (Stage::MergedOutside { .. }, _) => NextAction::TestOutsideMerge,
        (Stage::Submitted(_), _) => NextAction::AwaitPullRequest {
            id: id.to_owned(),
            branch: active.workflow.landing.branch_prefix.branch(active.block),
        },
        (Stage::Walled { wall, .. }, _)
            if matches!(wall.cause, Cause::Question | Cause::GateFails)
                && active
                    .progress
                    .proof
                    .as_ref()
                    .is_some_and(Proof::needs_leave) =>
        {
            BlockAction::AllowTests.on(id)
        }
        (Stage::Walled { wall, .. }, _) => past_a_wall(wall.cause).on(id),
        (_, Holder::Run(_)) => NextAction::StartRun,
        (_, Holder::Nobody) if active.expected() == Word::Done => BlockAction::StartOrAssign.on(id),
        _ => by_hand(active).on(id),
    }
}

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

fn by_hand(active: &ActiveBlock<'_>) -> BlockAction {
    let (progress, word) = (active.progress, active.expected());
    if progress.branch.is_borrowed() && progress.conflict.is_none() {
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
        Word::Merged => ClaimWord::Merged,
        Word::Wrapped => ClaimWord::Wrapped,
        _ => ClaimWord::Done,
    };
    BlockAction::Claim { word, after }
}
