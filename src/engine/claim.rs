//! Judges a reply. A person's typed verb and an agent's `>>` line both come here.

use super::gate::{Check, Trial};
use super::{Caller, Engine, View};
use crate::error::{Context, Error, Result};
use crate::project::{BlockName, GateKind, REPLY_BYTES, Reply, Role, Word};
use crate::rules::{ActiveBlock, Checkpoint, Steps};
use crate::state::{Cause, Step};
use crate::text;

impl Engine {
    /// Acts on a typed reply, and gives the steps that it led to.
    pub fn say(&self, block: &BlockName, reply: &Reply) -> Result<Steps> {
        self.acting_as(reply.word.role(), block)?;
        let (by, cut_short) = (self.who()?, self.journal.head(&self.repo)?.state.moving);
        self.reconcile()?;
        let mut view = self.view()?;
        // This very claim was killed as it landed, and reconciling has finished it.
        if let Some(moving) = cut_short.filter(|_| matches!(reply.word, Word::Merged | Word::Wrapped))
            && moving.then.iter().any(|event| matches!(event.step_of(block), Some(Step::Cleared { .. })))
            && self.repo.contains(view.project.commit, moving.to)?
            && view.active(block).map_or(true, |active| active.expected() != reply.word)
        {
            return Ok(Steps::new());
        }
        let asked = view.active(block)?.progress.wall.as_ref().is_some_and(|wall| wall.cause == Cause::Permission);
        if asked && reply.word == Word::Merged && self.caller == Caller::Person {
            self.answer(block, "yes")?;
            view = self.view()?;
        }
        if reply.word.role() == Role::Architect {
            return self.rule(block, reply, &by);
        }
        let active = self.hold(&view, block)?;
        active.admit(reply.word).map_err(|error| error.help(view.next_step(block)))?;
        if reply.word.role() == Role::Reviewer {
            self.check_reviewer(&view, &active)?;
            self.check_review_checkout(&active)?;
        }
        if active.phase().gate() == Some(GateKind::Wrapped)
            && reply.word == active.phase().word
            && !reply.text.is_empty()
        {
            self.write_missing_log(&view, &active, &reply.text)?;
        }
        let steps = self.judge(block, reply, &by)?;
        if reply.word.role() == Role::Reviewer && self.review_path(block).exists() {
            self.salvage_and_remove(&view, block, &self.review_path(block))?;
        }
        Ok(steps)
    }

    /// Reads a whole message. One that is unreadable is only refused: whoever typed it is there to type it again.
    pub fn read_reply(&self, block: &BlockName, message: &str) -> Result<Reply> {
        if message.len() > REPLY_BYTES {
            return Err(Error::invalid("the reply is longer than the limit of 1 MiB")
                .help("keep to the `>>` line and its fields"));
        }
        let view = self.view()?;
        let active = view.active(block)?;
        let roles = [active.phase().role(), Role::Worker, Role::Reviewer, Role::Architect];
        let readable = roles.into_iter().find_map(|role| Reply::parse(message, role).ok());
        readable.map_or_else(|| Reply::parse(message, active.phase().role()), Ok).map_err(|why| {
            Error::refused(format!("the reply is unreadable: {why}"))
                .help(format!("have one line that starts with >>{}", active.expected()))
        })
    }

    /// Commits all that has changed in a block's arena, for a worker that has no shell to do it with.
    pub fn commit_work(&self, block: &BlockName, message: &str) -> Result<()> {
        self.acting_as(Role::Worker, block)?;
        let view = self.view()?;
        self.open_arena(&view, &self.hold(&view, block)?)?.commit_all(&text::printable(message))
    }

    /// Claims the merge and the wrap, in the order that the block's flow has them, for as long as they stand.
    pub fn land(&self, block: &BlockName, summary: &str) -> Result<Steps> {
        let due = || -> Result<Option<Word>> {
            let view = self.view()?;
            let active = view.active(block).ok().filter(|active| active.progress.submitted.is_none());
            Ok(active.map(|active| active.expected()).filter(|word| matches!(word, Word::Merged | Word::Wrapped)))
        };
        let mut steps = self.say(block, &Reply::new(due()?.unwrap_or(Word::Merged), summary))?;
        while let Some(word) = due()?.filter(|_| !steps.iter().any(Step::is_setback)) {
            steps.extend(self.say(block, &Reply::new(word, summary))?);
        }
        Ok(steps)
    }

    /// Checks what a reply claims, and records what follows.
    pub fn judge(&self, block: &BlockName, reply: &Reply, by: &str) -> Result<Steps> {
        let view = self.view()?;
        let active = self.hold(&view, block)?;
        let (checkpoint, phase, Reply { word, text, subject }) = (active.checkpoint(), active.phase(), reply);
        let wrong_branch = subject.as_ref().filter(|named| **named != block.branch());
        let wrong_branch = wrong_branch
            .map(|named| format!("the claim names `{named}`, but the block's branch is {}", block.branch()));
        if let Some(fault) = active.admit(*word).err().map(|error| error.message).or(wrong_branch) {
            return self.settle(block, &checkpoint, |active| active.bounce(fault.clone()));
        }
        match word {
            Word::Working => return self.settle(block, &checkpoint, |_| vec![Step::Continued]),
            Word::Question => {
                return self.settle(block, &checkpoint, |active| vec![active.wall(Cause::Question, text)]);
            }
            Word::Rejected => return self.settle(block, &checkpoint, |active| active.reject(by, text)),
            _ => {}
        }
        if phase.gate() == Some(GateKind::Wrapped) {
            self.commit_hidden_log(&active)?;
        }
        // A run's train has a lander of its own; everyone else lands what they claim.
        if phase.land && !(active.progress.wrap_first && self.caller.run().is_some()) {
            return self.land_claimed(&view, &active);
        }
        let (spec_id, spec) = view.project.spec(block)?;
        let delivery = self.inspect(&view, &active, spec_id, *word == phase.word && phase.gate().is_some())?;
        if active.objection(*word, &spec, &delivery).is_some() {
            return self
                .settle(block, &checkpoint, |active| active.objection(*word, &spec, &delivery).unwrap_or_default());
        }
        match word {
            Word::Confirmed => self.settle(block, &checkpoint, |active| active.confirm(&spec, text)),
            Word::Approved => self.settle(block, &checkpoint, |active| active.approve(by, text)),
            _ if !phase.builds() => self.settle(block, &checkpoint, |active| active.clear(delivery.head)),
            _ => {
                let tested = self.test(delivery.head, &Check::build(&spec), Trial::of(&view, block))?;
                self.settle(block, &checkpoint, |active| {
                    let verdict = tested
                        .failure
                        .clone()
                        .map_or_else(|| active.attest(&spec, &delivery, text), |red| active.bounce(red));
                    [Step::Tested { commit: delivery.head, runs: tested.runs.clone() }]
                        .into_iter()
                        .chain(verdict)
                        .collect()
                })
            }
        }
    }

    /// Records what `decide` makes of the block, if it is still at `cue`. Facts are gathered outside the lock.
    pub(super) fn settle(
        &self,
        block: &BlockName,
        checkpoint: &Checkpoint,
        decide: impl Fn(&ActiveBlock<'_>) -> Steps,
    ) -> Result<Steps> {
        self.transact(|tx| {
            let view = tx.view()?;
            let steps = decide(&self.still_at(&view, block, checkpoint)?);
            tx.record(block, steps.clone());
            Ok(steps)
        })
    }

    /// The block's way, unless it has moved on from `cue`, or changed hands.
    pub(super) fn still_at<'v>(
        &self,
        view: &'v View<'_>,
        block: &BlockName,
        checkpoint: &Checkpoint,
    ) -> Result<ActiveBlock<'v>> {
        self.check_steady(view)?;
        let active = view.active(block)?;
        if active.checkpoint() == *checkpoint {
            return Ok(active);
        }
        // A wall or a new holder makes the better explanation.
        self.hold(view, block)?;
        Err(Error::refused(format!("another command moved {block} on meanwhile")).help(view.next_step(block)))
    }

    /// A verdict is on the commit that the reviewer was shown.
    fn check_review_checkout(&self, active: &ActiveBlock<'_>) -> Result<()> {
        let shown = self.repo.worktree_at(&self.review_path(active.block)).and_then(|checkout| checkout.head());
        match shown.zip(active.progress.cleared) {
            Some((shown, cleared)) if !self.repo.contains(shown, cleared)? => Err(Error::refused(format!(
                "{} has a newer delivery than the one in the review checkout",
                active.block
            ))
            .help(format!("git tron review {}", active.block))),
            _ => Ok(()),
        }
    }

    fn write_missing_log(&self, view: &View<'_>, active: &ActiveBlock<'_>, summary: &str) -> Result<()> {
        let (arena, log) = (self.open_arena(view, active)?, active.block.log_path());
        let path = arena.path.join(&log);
        if path.symlink_metadata().is_ok() || self.repo.branch_of(&arena) != Some(active.block.branch()) {
            return Ok(());
        }
        path.parent().map_or(Ok(()), std::fs::create_dir_all).could_not("make the logs folder")?;
        std::fs::write(&path, format!("# {}\n\n{}\n", active.block, text::printable(summary)))
            .could_not("write the session log")?;
        arena.commit_file(&log, &format!("Add the session log of {}", active.block))
    }

    /// Many projects ignore `logs/`, and then a worker's `git add -A` passes over its log.
    fn commit_hidden_log(&self, active: &ActiveBlock<'_>) -> Result<()> {
        let (branch, log) = (active.block.branch(), active.block.log_path());
        let Some((arena, tip)) = self.repo.checkout_of(&branch)?.zip(self.repo.branch_tip(&branch)?) else {
            return Ok(());
        };
        if arena.path.join(&log).is_file() && self.repo.file_in(tip, &log)?.is_none() && arena.ignores(&log) {
            arena.commit_file(&log, &format!("Add the session log of {}", active.block))?;
        }
        Ok(())
    }
}
