//! Handles what workers, reviewers and the architect say about a block, whether it is typed as a
//! command or is the reply that ends a turn.

mod judge;
mod turns;

use std::sync::Arc;

pub use self::judge::Judge;
pub use self::turns::Turns;
use crate::engine::proof::changed_old_tests;
use crate::engine::reconcile::Reconciler;
use crate::engine::store::{Presence, Store};
use crate::engine::workspace::{Arenas, Masker, Places};
use crate::error::{Error, Result};
use crate::files;
use crate::git::Repo;
use crate::project::{BlockName, REPLY_BYTES, Reply, Role, Word};
use crate::rules::Facts;
use crate::rules::{ActiveBlock, Caller, Input, Steps, View};
use crate::state::{Journal, Move, Step};
use crate::text;

/// Carries out the typed commands that move a block on, from `done` to `wrapped`.
///
/// Whoever types a command is there to type it again. So a verb that is not theirs, or not due, is
/// refused here at no cost to the block, and only the rest goes on to the [`Judge`].
pub struct Claims {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) journal: Arc<Journal>,
    pub(in crate::engine) presence: Arc<Presence>,
    pub(in crate::engine) store: Arc<Store>,
    pub(in crate::engine) reconciler: Arc<Reconciler>,
    pub(in crate::engine) places: Arc<Places>,
    pub(in crate::engine) arenas: Arc<Arenas>,
    pub(in crate::engine) judge: Arc<Judge>,
}

impl Claims {
    /// Acts on a typed reply, and returns the steps that it led to. There are none if the same
    /// claim was killed while it landed, and its landing has now been finished.
    pub fn say(&self, block: &BlockName, reply: &Reply) -> Result<Steps> {
        let caller = &self.presence.caller;
        let role: Role = caller.role_in_saying(reply.word);
        caller.check_role(role, block)?;
        let by = self.presence.who()?;

        let interrupted_move = self.journal.head()?.state.moving;
        self.reconciler.reconcile()?;
        let mut view = self.store.view()?;
        let masker = Masker::new(&self.repo, Some(block), &view.project.workflow.gate)?;
        let reply = &Reply {
            text: masker.mask(&reply.text),
            above: masker.mask(&reply.above),
            ..reply.clone()
        };
        if let Some(planned) = interrupted_move
            && self.has_just_landed(&view, block, reply.word, &planned)?
        {
            return Ok(Steps::new());
        }

        // A person who claims the merge thereby gives the permission that it was waiting for.
        if view.active(block)?.awaits_permission()
            && reply.word == Word::Merged
            && *caller == Caller::Person
        {
            let permission = Input::Answer {
                by: &by,
                text: "yes",
            };
            self.store.apply(block, permission)?;
            view = self.store.view()?;
        }
        if role == Role::Architect {
            let facts = Facts {
                changed_tests: changed_old_tests(&self.repo, &view, block)?,
                ..Facts::default()
            };
            return self
                .store
                .decide(block, Input::Ruling { reply, by: &by }, &facts);
        }

        let active = self.check_due(&view, block, reply.word)?;
        if role == Role::Reviewer {
            self.check_review_checkout(active)?;
        } else if active.is_wrapping()
            && reply.word == active.phase().word
            && !reply.text.is_empty()
        {
            self.write_missing_log(&view, active, &reply.text)?;
        }
        let steps = self.judge.judge(block, reply, &by)?;
        if role == Role::Reviewer && self.places.review(block).exists() {
            self.arenas.close_review(&view, block)?;
        }
        Ok(steps)
    }

    /// Claims the merge and the wrap, in the order that the block's flow has them, and stops at the
    /// first setback.
    pub fn land(&self, block: &BlockName, summary: &str) -> Result<Steps> {
        let first = self.landing_word_due(block)?.unwrap_or(Word::Merged);
        let mut steps = self.say(block, &Reply::new(first, summary))?;
        while let Some(word) = self.landing_word_due(block)? {
            if steps.iter().any(Step::is_setback) {
                break;
            }
            steps.extend(self.say(block, &Reply::new(word, summary))?);
        }
        Ok(steps)
    }

    /// Returns `MERGED` or `WRAPPED` if the block expects that word next. Returns None if it
    /// expects another, is not in flight, or waits for its pull request.
    fn landing_word_due(&self, block: &BlockName) -> Result<Option<Word>> {
        let view = self.store.view()?;
        let Some(active) = view.in_flight(block) else {
            return Ok(None);
        };
        if active.progress.stage.submitted().is_some() {
            return Ok(None);
        }
        let word = active.expected();
        Ok(matches!(word, Word::Merged | Word::Wrapped).then_some(word))
    }

    /// Parses a whole message, as an agent would write it, into a reply of any role. If it is none,
    /// the error says what is wrong with it for the role whose turn it is.
    pub fn read_reply(&self, block: &BlockName, message: &str) -> Result<Reply> {
        if message.len() > REPLY_BYTES {
            return Err(
                Error::invalid("the reply is longer than the limit of 1 MiB")
                    .help("keep to the `>>` line and its fields"),
            );
        }
        let view = self.store.view()?;
        let active = view.active(block)?;
        for role in [Role::Worker, Role::Tester, Role::Reviewer, Role::Architect] {
            if let Ok(reply) = Reply::parse(message, role) {
                return Ok(reply);
            }
        }
        Reply::parse(message, active.phase().role()).map_err(|why| {
            let help = format!("have one line that starts with >>{}", active.expected());
            Error::refused(format!("the reply is unreadable: {why}")).help(help)
        })
    }

    /// Commits all that has changed in a block's arena, for a worker that has no shell to do it
    /// with.
    pub fn commit_work(&self, block: &BlockName, message: &str) -> Result<()> {
        let caller: &Caller = &self.presence.caller;
        caller.check_role(caller.role_in_saying(Word::Working), block)?;
        let view = self.store.view()?;
        self.arenas
            .open(&view, view.movable(block)?)?
            .commit_all(&text::printable(message))
    }

    /// Returns a fresh view if a verdict on `block` is due and the caller may give it, and refuses
    /// otherwise.
    pub fn ready_for_review(&self, block: &BlockName) -> Result<View> {
        self.presence.caller.check_role(Role::Reviewer, block)?;
        self.reconciler.reconcile()?;
        let view = self.store.view()?;
        self.check_due(&view, block, Word::Approved)?;
        Ok(view)
    }

    /// Returns the block if the caller may say `word` about it now, and refuses otherwise.
    fn check_due<'v>(
        &self,
        view: &'v View,
        block: &BlockName,
        word: Word,
    ) -> Result<ActiveBlock<'v>> {
        let active = view.movable(block)?;
        active
            .check_word(word)
            .map_err(|error| error.suggest(view.next_for(block)))?;
        // While `start` drives a block, a typed verdict counts only from the reviewer's own
        // checkout.
        let is_seated = self.presence.caller.is_agent() && self.places.is_in_a_reviewers_checkout();
        if word.role() == Role::Reviewer
            && view.viewpoint.is_another_run(active.holder())
            && !is_seated
        {
            return Err(Error::refused(format!(
                "a running git tron start holds {block}, and seats its own reviewer"
            ))
            .help("let that run go on, or stop it first"));
        }
        Ok(active)
    }

    /// Whether this very claim was killed as it landed, and reconciling has now finished its move.
    fn has_just_landed(
        &self,
        view: &View,
        block: &BlockName,
        word: Word,
        planned: &Move,
    ) -> Result<bool> {
        let is_landing_claim = matches!(word, Word::Merged | Word::Wrapped);
        let move_clears_block = planned
            .then
            .iter()
            .any(|event| matches!(event.step_of(block), Some(Step::Cleared { .. })));
        if !is_landing_claim || !move_clears_block {
            return Ok(false);
        }
        let has_moved_on = view
            .in_flight(block)
            .is_none_or(|active| active.expected() != word);
        Ok(has_moved_on && self.repo.contains(view.project.commit, planned.to)?)
    }

    /// Refuses if the review checkout lacks the newest delivery, because a verdict is on the commit
    /// that the reviewer was shown.
    fn check_review_checkout(&self, active: ActiveBlock<'_>) -> Result<()> {
        let block = active.block;
        let shown = self
            .repo
            .worktree_at(&self.places.review(block))
            .and_then(|checkout| checkout.head());
        if let Some(shown) = shown
            && let Some(cleared) = active.progress.cleared
            && !self.repo.contains(shown, cleared)?
        {
            let problem =
                format!("{block} has a newer delivery than the one in the review checkout");
            return Err(Error::refused(problem).help(format!("git tron review {block}")));
        }
        Ok(())
    }

    /// Commits `summary` as the block's session log, unless the arena has a log already or is not
    /// on the block's branch.
    fn write_missing_log(&self, view: &View, active: ActiveBlock<'_>, summary: &str) -> Result<()> {
        let block = active.block;
        let arena = self.arenas.open(view, active)?;
        let path = arena.path.join(active.log_path());
        let is_behind_a_link: bool = files::real_path(&path) != path;
        if path.symlink_metadata().is_ok()
            || is_behind_a_link
            || self.repo.branch_of(&arena) != Some(active.branch())
        {
            return Ok(());
        }
        files::write(
            &path,
            format!("# {block}\n\n{}\n", text::printable(summary)),
        )?;
        judge::commit_log(&arena, active)
    }
}
