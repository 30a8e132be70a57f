//! Takes a block on: a new one, or one whose holder is gone.

use std::path::PathBuf;

use serde::Serialize;

use super::{Engine, View};
use crate::error::{Error, OrLog, Result};
use crate::project::{BlockName, Row};
use crate::rules::{self, ActiveBlock, Due, Standing, Terms};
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
            if let Some(active) = block.and_then(|block| view.active(block).ok()) {
                return self
                    .reassign(&view, &active, &terms)
                    .map(|steps| tx.record(active.block, steps))
                    .map(|()| active.block.clone());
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
        let (active, id) = (view.active(&block)?, view.id_of(&block).to_owned());
        let again =
            |error: Error| error.help(format!("the block is yours; mend the cause, then: git tron assign {id}"));
        let arena = self.open_arena(&view, &active).map_err(again)?.path;
        let brief = self.brief_by_hand(&view, &active, &arena)?;
        Ok(Assignment { branch: block.branch(), next: view.next_step(&block), id, block, arena, brief })
    }

    /// A block in flight can be assigned again if nobody drives it, or if its arena was never finished or is gone.
    fn reassign(&self, view: &View<'_>, active: &ActiveBlock<'_>, terms: &Terms) -> Result<rules::Steps> {
        if self.is_free(view, active) {
            return Ok(vec![Step::Taken {
                holder: terms.holder.clone(),
                builder: Some(terms.builder.clone()),
                ask: false,
            }]);
        }
        if matches!(active.progress.holder, Holder::Hand(_))
            && self.is_local(&active.progress.holder)?
            && !self.is_prepared(active.block)?
        {
            return Ok(Vec::new());
        }
        Err(Error::refused(format!("{} is already assigned, to {}", active.block, active.progress.builder))
            .help(view.next_step(active.block)))
    }

    fn check_seats(&self, view: &View<'_>) -> Result<()> {
        let limit = view.project.workflow.limits.max_parallel.get() as usize;
        let is_ours = |active: &ActiveBlock<'_>| {
            !self.is_free(view, active) && self.is_local(&active.progress.holder).unwrap_or(true)
        };
        let seated: Vec<&str> = view
            .active_blocks()
            .filter(|active| active.holds_seat() && is_ours(active))
            .map(|active| view.id_of(active.block))
            .collect();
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
    pub fn is_free(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> bool {
        match &active.progress.holder {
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
            let steps = match view.active(block) {
                Ok(active) if self.is_free(&view, &active) => {
                    let taken = Step::Taken {
                        holder: terms.holder.clone(),
                        builder: Some(terms.builder.clone()),
                        ask: terms.ask,
                    };
                    let lifted = is_worth_another_run(&active).then(|| Step::Retried { by: "a new run".to_owned() });
                    [taken].into_iter().chain(lifted).collect()
                }
                Err(_) if view.check_ready(view.row(block)?).is_ok() => {
                    rules::assignment(block, view.project.spec_id(block), &view.project.workflow, terms)
                }
                _ => return Ok((false, false)),
            };
            tx.renew_lease()?;
            tx.record(block, steps);
            Ok((true, view.state.in_flight.contains_key(block)))
        })?;
        if resumed {
            self.clear_stale_locks(block);
            self.fetch_branch(block)?;
        }
        Ok(taken)
    }

    /// Whether a run that takes this block has anything to do for it.
    pub fn can_resume(&self, active: &ActiveBlock<'_>) -> bool {
        !matches!(active.due(), Due::Operator | Due::Outside) || is_worth_another_run(active)
    }

    pub(super) fn clear_stale_locks(&self, block: &BlockName) {
        if let Some(arena) = self.repo.worktree_at(&self.arena_path(block)) {
            arena.clear_locks(&self.repo.common_dir, &block.branch()).or_log("clear locks");
        }
    }
}

/// A wall that was the machine's fault needs no answer: starting again is the answer.
fn is_worth_another_run(active: &ActiveBlock<'_>) -> bool {
    active.progress.wall.as_ref().is_some_and(|wall| matches!(wall.cause, Cause::Agent | Cause::Setup))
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
            return self.active(block).map(drop);
        }
        let waiting: Vec<&str> = board.waiting_on(row).map(|need| need.id.as_str()).collect();
        if !waiting.is_empty() {
            return Err(Error::refused(format!("{block} waits on {}", text::some_of(&waiting))).help("git tron next"));
        }
        self.project.spec(block).map(drop).map_err(|error| Error { kind: crate::error::Kind::Refused, ..error })
    }
}
