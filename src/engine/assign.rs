//! Takes a block on: a new one, or one whose holder is gone.

use std::path::PathBuf;

use serde::Serialize;

use super::{Engine, View};
use crate::error::{Error, Result};
use crate::project::{BlockName, Row};
use crate::rules::{self, Due, Standing, Terms, Way};
use crate::state::{Cause, Holder, Step};
use crate::text;

#[derive(Debug, Serialize)]
pub struct Assignment {
    pub id: String,
    pub block: BlockName,
    pub branch: String,
    pub arena: PathBuf,
    pub brief: String,
    pub next: String,
}

impl Engine {
    /// Gives the caller `block`, or the first that is ready, to drive by hand.
    pub fn assign(&self, block: Option<&BlockName>) -> Result<Assignment> {
        self.operator_only("assign a block")?;
        self.reconcile()?;
        let terms = Terms { holder: Holder::Hand(self.clone_id()?), builder: self.who()?, ..Terms::default() };
        let block = self.transact(|tx| {
            let view = tx.view()?;
            self.check_steady(&view)?;
            self.check_landing(&view)?;
            if let Some(way) = block.and_then(|block| view.way(block).ok()) {
                return self
                    .reassign(&view, &way, &terms)
                    .map(|steps| tx.record(way.block, steps))
                    .map(|()| way.block.clone());
            }
            let board = view.board();
            let row = match block {
                Some(block) => view.row(block)?,
                None => view.check_unhalted().and_then(|()| view.ready(&board).next().ok_or_else(nothing_ready))?,
            };
            view.check_ready(row)?;
            self.check_seats(&view)?;
            tx.record(
                &row.block,
                rules::assignment(&row.block, view.project.spec_id(&row.block), &view.project.workflow, &terms),
            );
            Ok(row.block.clone())
        })?;
        self.fetch_branch(&block)?;
        let view = self.view()?;
        let (way, id) = (view.way(&block)?, view.id_of(&block).to_owned());
        let again =
            |error: Error| error.help(format!("the block is yours; mend the cause, then: git tron assign {id}"));
        let arena = self.open_arena(&view, &way).map_err(again)?.path;
        let brief = self.brief_by_hand(&view, &way, &arena)?;
        Ok(Assignment { branch: block.branch(), next: view.next_step(&block), id, block, arena, brief })
    }

    /// A block in flight can be assigned again if nobody drives it, or if its arena was never finished or is gone.
    fn reassign(&self, view: &View<'_>, way: &Way<'_>, terms: &Terms) -> Result<rules::Steps> {
        if self.is_free(view, way) {
            return Ok(vec![Step::Taken {
                holder: terms.holder.clone(),
                builder: Some(terms.builder.clone()),
                ask: false,
            }]);
        }
        if matches!(way.flight.holder, Holder::Hand(_))
            && self.is_local(&way.flight.holder)?
            && !self.is_furnished(way.block)?
        {
            return Ok(Vec::new());
        }
        Err(Error::refused(format!("{} is already assigned, to {}", way.block, way.flight.builder))
            .help(view.next_step(way.block)))
    }

    fn check_seats(&self, view: &View<'_>) -> Result<()> {
        let limit = view.project.workflow.limits.max_parallel.get() as usize;
        let is_ours = |way: &Way<'_>| !self.is_free(view, way) && self.is_local(&way.flight.holder).unwrap_or(true);
        let seated: Vec<&str> =
            view.ways().filter(|way| way.holds_seat() && is_ours(way)).map(|way| view.id_of(way.block)).collect();
        if seated.len() < limit {
            return Ok(());
        }
        Err(Error::refused(format!(
            "max_parallel is {limit}, and these are being worked on: {}",
            text::some_of(&seated)
        ))
        .help("finish one or drop one, or raise max_parallel under [limits] in workflow.toml"))
    }

    /// Whether a block in flight is there for the taking. One that a person holds never is.
    pub fn is_free(&self, view: &View<'_>, way: &Way<'_>) -> bool {
        match &way.flight.holder {
            Holder::Nobody => true,
            Holder::Hand(_) => false,
            Holder::Run(run) => Some(run) != self.caller.run() && !self.is_live(run, &view.state),
        }
    }

    /// Takes `block` for this run. False if it is no longer to be had.
    pub fn take(&self, block: &BlockName, terms: &Terms) -> Result<bool> {
        let (taken, resumed) = self.transact(|tx| {
            let view = tx.view()?;
            self.check_steady(&view)?;
            let steps = match view.way(block) {
                Ok(way) if self.is_free(&view, &way) => {
                    let taken = Step::Taken {
                        holder: terms.holder.clone(),
                        builder: Some(terms.builder.clone()),
                        ask: terms.ask,
                    };
                    let lifted = is_worth_another_run(&way).then(|| Step::Retried { by: "a new run".to_owned() });
                    [taken].into_iter().chain(lifted).collect()
                }
                Err(_) if view.check_ready(view.row(block)?).is_ok() => {
                    rules::assignment(block, view.project.spec_id(block), &view.project.workflow, terms)
                }
                _ => return Ok((false, false)),
            };
            tx.renew_lease()?;
            tx.record(block, steps);
            Ok((true, view.state.flights.contains_key(block)))
        })?;
        if resumed {
            self.clear_stale_locks(block);
            self.fetch_branch(block)?;
        }
        Ok(taken)
    }

    /// Whether a run that takes this block has anything to do for it.
    pub fn can_resume(&self, way: &Way<'_>) -> bool {
        !matches!(way.due(), Due::Operator | Due::Outside) || is_worth_another_run(way)
    }

    pub(super) fn clear_stale_locks(&self, block: &BlockName) {
        if let Some(arena) = self.repo.worktree_at(&self.arena_path(block)) {
            arena.clear_locks(&self.repo.common_dir, &block.branch());
        }
    }
}

/// A wall that was the machine's fault needs no answer: starting again is the answer.
fn is_worth_another_run(way: &Way<'_>) -> bool {
    way.flight.wall.as_ref().is_some_and(|wall| matches!(wall.cause, Cause::Agent | Cause::Setup))
}

fn nothing_ready() -> Error {
    Error::refused("no block is ready").help("git tron status shows what each one waits on")
}

impl View<'_> {
    /// While the trunk is red from outside, only blocks that are named explicitly run.
    pub fn check_unhalted(&self) -> Result<()> {
        let Some((block, red)) = self.state.halt() else { return Ok(()) };
        Err(Error::operator(format!("the pipeline is halted: with {block} merged, {}", red.reason))
            .help(self.next_step(block)))
    }

    fn check_ready(&self, row: &Row) -> Result<()> {
        let (board, block) = (self.board(), &row.block);
        if board.standing(row) != Standing::Todo {
            return self.way(block).map(drop);
        }
        let waiting: Vec<&str> = board.waiting_on(row).map(|need| need.id.as_str()).collect();
        if !waiting.is_empty() {
            return Err(Error::refused(format!("{block} waits on {}", text::some_of(&waiting))).help("git tron next"));
        }
        self.project.spec(block).map(drop).map_err(|error| Error { kind: crate::error::Kind::Refused, ..error })
    }
}
