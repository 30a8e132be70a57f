//! What a person would type next. Every command, and every refusal, ends with it.

use super::{Engine, View};
use crate::error::Result;
use crate::project::{BlockName, Word};
use crate::rules::{ActiveBlock, Due, Standing};
use crate::state::{Cause, Holder};

impl Engine {
    /// The next step for the pipeline as a whole.
    pub fn next_step(&self, view: &View<'_>) -> String {
        if let Err(stopped) = self.check_steady(view).and_then(|()| view.check_unhalted()) {
            return stopped.help.unwrap_or_default().replace('\n', "; ");
        }
        let board = view.board();
        let walled = view.active_blocks().find(|active| active.due() == Due::Operator);
        let is_open = |active: &ActiveBlock<'_>| !self.is_driven(view, active) && !view.is_a_teammates(active);
        let idle = view.active_blocks().find(is_open);
        let stuck = || board.rows(Standing::Unproven).chain(board.rows(Standing::Elsewhere)).next();
        match (walled.or(idle), view.ready(&board).next()) {
            (Some(active), _) => view.next_step(active.block),
            _ if view.active_blocks().any(|active| self.is_driven(view, &active)) => {
                "git tron log follows the work that is under way".to_owned()
            }
            (_, Some(row)) => take_on(&row.id),
            _ if let Some(active) = view.active_blocks().next() => view.next_step(active.block),
            _ if board.unblocked().next().is_some() => "git tron lint".to_owned(),
            _ => stuck()
                .map_or_else(|| "git tron new \"TITLE\" adds a block".to_owned(), |row| view.next_step(&row.block)),
        }
    }
}

impl View<'_> {
    /// The next step for one block.
    pub fn next_step(&self, block: &BlockName) -> String {
        let id = self.id_of(block);
        if let Some(progress) = self.state.in_flight.get(block) {
            let active = ActiveBlock::new(block, progress, &self.project.workflow);
            return match self.snag_in_pull_request(&active) {
                Ok(Some(snag)) => format!("git tron retry {id}, since {} {snag}", block.branch()),
                _ if self.is_a_teammates(&active) => {
                    format!("wait for {}, or git tron retry {id} to take it over", progress.builder)
                }
                _ => in_flight(id, &active),
            };
        }
        let (board, Some(row)) = (self.board(), self.project.register.row(block)) else {
            return "git tron next".to_owned();
        };
        match board.standing(row) {
            Standing::Todo => match board.waiting_on(row).next() {
                Some(need) => format!("git tron show {}, which has to be done first", need.id),
                None if self.project.spec(block).is_err() => "git tron lint".to_owned(),
                None => format!("git tron assign {id}"),
            },
            Standing::Elsewhere => format!("git tron retry {id}, to take it over"),
            Standing::Unproven => {
                format!("git tron adopt {id} --reason \"…\" if it is done, or git tron retry {id} to build it")
            }
            Standing::Doing | Standing::Done => "git tron next".to_owned(),
        }
    }

    /// Whether the block's next step can be taken only in another clone.
    fn is_a_teammates(&self, active: &ActiveBlock<'_>) -> bool {
        let engine = self.engine;
        let is_anyones = match active.due() {
            Due::Operator | Due::Outside => true,
            Due::Turn(Word::Approved) => matches!(active.progress.holder, Holder::Hand(_)),
            _ => false,
        };
        !is_anyones && !engine.is_local(&active.progress.holder).unwrap_or(true) && !engine.is_free(self, active)
    }

    /// Why it is no use to wait for a submitted block to be merged.
    fn snag_in_pull_request(&self, active: &ActiveBlock<'_>) -> Result<Option<&'static str>> {
        let (engine, trunk) = (self.engine, self.project.commit);
        let awaited = active.progress.submitted.is_some() && active.due() == Due::Outside && engine.remote.is_some();
        let Some(cleared) = active.progress.cleared.filter(|_| awaited) else { return Ok(None) };
        let Some(head) = engine.remote_branch(active.block) else {
            return Ok(Some("is gone, and the trunk lacks its work"));
        };
        Ok(if !engine.drift(cleared, engine.repo.fork_point(trunk, head)?, head)?.is_none_at_all() {
            Some("has changed after its review")
        } else {
            engine.merged(trunk, [head])?.is_none().then_some("conflicts with the trunk")
        })
    }
}

pub(super) fn take_on(id: &str) -> String {
    format!("git tron start, or git tron assign {id} to build it by hand")
}

fn in_flight(id: &str, active: &ActiveBlock<'_>) -> String {
    let progress = active.progress;
    match (active.due(), &progress.wall) {
        (Due::Outside, _) if progress.red.is_some() => {
            "run a block that mends it (git tron start --scope ID), or commit a corrected spec, \
             or git tron accept --reason \"…\""
                .to_owned()
        }
        (Due::Outside, _) if progress.outside.is_some() => "git tron sync, which tests its merge".to_owned(),
        (Due::Outside, _) => format!("git tron sync, once {} is merged", active.block.branch()),
        (_, Some(wall)) => past_a_wall(id, wall.cause),
        _ if matches!(progress.holder, Holder::Run(_)) => "git tron start".to_owned(),
        _ if progress.holder == Holder::Nobody && active.expected() == Word::Done => take_on(id),
        _ => by_hand(id, active),
    }
}

fn past_a_wall(id: &str, cause: Cause) -> String {
    match cause {
        Cause::Permission => format!("git tron answer {id} yes, or answer with what to change"),
        Cause::Unreviewed | Cause::Red => {
            format!("git tron retry {id} to take it through the gate, or git tron adopt {id} --reason \"…\"")
        }
        Cause::Undone => format!("git tron retry {id} to take it through the gate again, or git tron drop {id}"),
        Cause::Agent | Cause::Setup | Cause::Remote => format!("mend the cause, then git tron retry {id}"),
        _ => format!("git tron answer {id} \"…\", or git tron retry {id}, or git tron drop {id}"),
    }
}

fn by_hand(id: &str, active: &ActiveBlock<'_>) -> String {
    let claim = format!("git tron {} {id}", active.expected().to_string().to_lowercase());
    match active.expected() {
        _ if active.progress.conflict.is_some() => {
            format!("merge the trunk into its arena, resolve the conflicts, commit, then {claim}")
        }
        Word::Confirmed => format!("git tron confirm {id} --evidence \"…\", with one --evidence for each criterion"),
        Word::Approved => {
            format!("git tron review {id}, then git tron approve {id} or git tron reject {id} --findings \"…\"")
        }
        Word::Merged if active.progress.feedback.is_some() => {
            format!("mend that in its arena, with the trunk merged in, and commit; then {claim}")
        }
        Word::Merged if active.flow.after(active.phase()).is_some() => {
            format!("git tron land {id} --summary \"…\"; or {claim}, to wrap up afterwards")
        }
        Word::Merged => claim,
        Word::Wrapped => format!("commit {}, then {claim}; or {claim} --summary \"…\"", active.block.log_path()),
        _ if active.progress.landing.is_some() && active.progress.feedback.is_none() => claim,
        _ => format!("commit the work in its arena, then {claim}"),
    }
}
