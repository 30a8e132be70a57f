//! The operator's verbs: the ways past a wall, a moved trunk and a halt.

use super::{Caller, Engine, View};
use crate::error::{Error, Result};
use crate::project::{BlockName, Reply, Role, Word};
use crate::rules::{self, Standing, Steps, Terms};
use crate::state::{Holder, Step};
use crate::text;

impl Engine {
    pub fn answer(&self, block: &BlockName, text: &str) -> Result<Steps> {
        let (by, reply) = (self.who()?, Reply::new(Word::Answer, text));
        if reply.text.is_empty() {
            return Err(Error::invalid("the answer is empty").help("say what to do, or use git tron retry"));
        }
        if matches!(self.caller, Caller::Agent { .. }) {
            return self.acting_as(Role::Architect, block).and_then(|()| self.rule(block, &reply, &by));
        }
        let was_merged = self
            .view()?
            .active(block)
            .is_ok_and(|active| active.progress.landing.as_ref().is_some_and(|landing| landing.outside));
        let steps = self.decide_on(block, |view| {
            view.active(block)?.answer(&by, &reply.text).map_err(|error| error.help(view.next_step(block)))
        })?;
        if was_merged {
            self.fetch_branch(block)?;
        }
        Ok(steps)
    }

    /// Applies the architect's reply to the wall that is before it.
    pub(super) fn rule(&self, block: &BlockName, reply: &Reply, by: &str) -> Result<Steps> {
        self.decide_on(block, |view| {
            let active = view.active(block)?;
            if active.progress.wall.as_ref().is_none_or(|wall| wall.operator && self.caller != Caller::Person) {
                return Err(
                    Error::refused(format!("no wall of {block} is before the architect")).help(view.next_step(block))
                );
            }
            Ok(active.rule(reply, by, &format!("{} agent", active.phase().role())))
        })
    }

    /// Lifts a wall, or takes over a block that is someone else's. With `fresh`, starts it again from the trunk.
    pub fn retry(&self, block: &BlockName, fresh: bool) -> Result<Steps> {
        self.operator_only("retry a block")?;
        let by = self.who()?;
        self.reconcile_with(true)?;
        let view = self.view()?;
        if view.state.in_flight.get(block).is_none_or(|progress| progress.red.is_some()) || fresh {
            self.check_reopenable(&view, block)?;
        }
        let was_local = view.active(block).map_or(Ok(false), |active| self.is_local(&active.progress.holder))?;
        if fresh {
            self.discard(&view, block)?;
        } else if view.active(block).is_ok_and(|active| !self.is_driven(&view, &active)) {
            self.clear_stale_locks(block);
        }
        let steps = self.decide_on(block, |view| {
            let active = view.active(block).ok();
            let holder = active.filter(|_| was_local).map_or(Holder::Nobody, |active| active.progress.holder.clone());
            Ok(match active {
                Some(active) if !fresh && was_local => active.retry(&by),
                Some(active) if !fresh => {
                    [vec![Step::Taken { holder, builder: None, ask: false }], active.retry(&by)].concat()
                }
                _ => {
                    let terms = Terms { holder, builder: by.clone(), ..Terms::default() };
                    let mut steps =
                        rules::assignment(block, view.project.spec_id(block), &view.project.workflow, &terms);
                    // Starting again takes nothing off the trunk.
                    steps.extend(active.and_then(|active| active.progress.landing.clone()).map(Step::Landed));
                    steps
                }
            })
        })?;
        if !fresh {
            self.fetch_branch(block)?;
        }
        let view = self.view()?;
        if let Some(active) = view.active(block).ok().filter(|active| matches!(active.progress.holder, Holder::Hand(_)))
        {
            self.open_arena(&view, &active)?;
        }
        Ok(steps)
    }

    /// Gives a block back to `todo`, and keeps its work.
    pub fn drop_block(&self, block: &BlockName) -> Result<Steps> {
        self.operator_only("drop a block")?;
        let by = self.who()?;
        self.reconcile()?;
        let view = self.view()?;
        self.check_reopenable(&view, block)?;
        self.discard(&view, block)?;
        self.decide_on(block, |_| Ok(rules::dropping(block, &by)))
    }

    /// Makes blocks done on the operator's word, which the record keeps.
    pub fn adopt(&self, block: &BlockName, reason: &str) -> Result<Steps> {
        self.operator_only("adopt a block")?;
        let (by, reason) = (self.who()?, given(reason)?);
        self.reconcile()?;
        // A block that the journal holds done, and whose proof has left the trunk, needs the operator's word as well.
        let proven = !self.view()?.state.verdicts.contains_key(block)
            || self.audit(None, false)?.iter().all(|audited| audited.ok || audited.block != *block);
        let steps = self.decide_on(block, |view| {
            self.check_steady(view)?;
            if proven && view.board().standing(view.row(block)?) == Standing::Done {
                return view.active(block).map(|_| Steps::new());
            }
            view.check_not_the_halt(block)?;
            Ok(rules::adoption(block, view.project.spec_id(block), view.project.commit, &by, &reason))
        })?;
        self.retire(&self.view()?, block).map(|()| steps)
    }

    /// Accepts the trunk where it is and, given a reason, red as it is. False if there was nothing to accept.
    pub fn accept(&self, reason: Option<&str>) -> Result<bool> {
        self.operator_only("accept a move of the trunk")?;
        let (by, reason) = (self.who()?, reason.map(given).transpose()?);
        let moved = self.transact(|tx| {
            let why =
                format!("accepted by {by}{}", reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default());
            tx.moved().map_or(Ok(false), |_| tx.see_trunk(&why).map(|()| true))
        })?;
        self.reconcile()?;
        self.transact(|tx| {
            let view = tx.view()?;
            let Some(reason) = &reason else { return view.check_unhalted().map(|()| moved) };
            for active in view.active_blocks() {
                tx.record(active.block, active.accept_red(&by, reason));
                active.progress.outside.iter().try_for_each(|outside| tx.resume_from_merge(&active, outside))?;
            }
            Ok(moved || view.state.halt().is_some())
        })
    }

    fn decide_on(&self, block: &BlockName, decide: impl Fn(&View<'_>) -> Result<Steps>) -> Result<Steps> {
        self.transact(|tx| {
            let steps = decide(&tx.view()?)?;
            tx.record(block, steps.clone());
            Ok(steps)
        })
    }

    /// Refuses to start over a block that has not begun, is done, or is what halts the pipeline.
    fn check_reopenable(&self, view: &View<'_>, block: &BlockName) -> Result<()> {
        match view.board().standing(view.row(block)?) {
            Standing::Todo | Standing::Done => view.active(block).map(drop),
            _ => view.check_not_the_halt(block),
        }
    }

    /// Removes the arena and the branch, and keeps what they held.
    fn discard(&self, view: &View<'_>, block: &BlockName) -> Result<()> {
        if let Ok(active) = view.active(block)
            && self.is_driven(view, &active)
            && self.is_local(&active.progress.holder)?
            && active.progress.wall.is_none()
        {
            return Err(
                Error::refused(format!("a running git tron start is working on {block}")).help("stop that run first")
            );
        }
        let branch = block.branch();
        if let Some(other) = self.repo.checkout_of(&branch)?.filter(|checkout| checkout.path != self.arena_path(block))
        {
            return Err(Error::operator(format!("{branch} is checked out in {}", other.path.display()))
                .help("switch to another branch there"));
        }
        self.fetch_branch(block)?;
        self.close_arena(view, block)?;
        let delivered = view.active(block).ok().and_then(|active| active.progress.cleared);
        if let Some(tip) = self.repo.branch_tip(&branch)?.or(delivered) {
            self.orphan_branch(view, block, tip)?;
        }
        if let Some(remote) = self.remote.as_ref().filter(|_| self.remote_branch(block).is_some()) {
            self.warn(format!("{branch} is deleted on `{remote}` too, which closes its pull request if it has one"));
        }
        self.delete_remote_branch(block)
    }
}

impl View<'_> {
    fn check_not_the_halt(&self, block: &BlockName) -> Result<()> {
        match self.state.in_flight.get(block) {
            Some(progress) if progress.red.is_some() => self.check_unhalted(),
            _ => Ok(()),
        }
    }
}

fn given(reason: &str) -> Result<String> {
    let reason = text::one_line(reason, 400);
    if reason.is_empty() {
        Err(Error::invalid("the reason is empty").help("say why: it goes on the record"))
    } else {
        Ok(reason)
    }
}
