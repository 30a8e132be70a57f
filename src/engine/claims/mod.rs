//! What workers, reviewers and the architect say about a block: typed as commands, or as the reply
//! that ends a turn.

mod judge;
mod turns;

use std::sync::Arc;

pub use self::judge::{Judge, LOG_SUBJECT};
pub use self::turns::Turns;
use crate::engine::reconcile::Reconciler;
use crate::engine::store::{Presence, Store};
use crate::engine::workspace::{Arenas, Places};
use crate::error::{Error, Result};
use crate::files;
use crate::git::Repo;
use crate::project::{BlockName, REPLY_BYTES, Reply, Role, Word};
use crate::rules::{ActiveBlock, Caller, Input, Steps, View};
use crate::state::{Journal, Move, Step};
use crate::text;

/// The verbs that move a block on when they are typed, from `done` to `wrapped`.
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
    /// Acts on a typed reply, and gives the steps that it led to.
    pub fn say(&self, block: &BlockName, reply: &Reply) -> Result<Steps> {
        let (caller, role) = (&self.presence.caller, reply.word.role());
        caller.check_role(role, block)?;
        let (by, cut_short) = (self.presence.who()?, self.journal.head()?.state.moving);
        self.reconciler.reconcile()?;
        let mut view = self.store.view()?;
        if cut_short.map_or(Ok(false), |planned| {
            self.has_just_landed(&view, block, reply.word, &planned)
        })? {
            return Ok(Steps::new());
        }
        if view.active(block)?.awaits_permission()
            && reply.word == Word::Merged
            && *caller == Caller::Person
        {
            self.store.apply(
                block,
                Input::Answer {
                    by: &by,
                    text: "yes",
                },
            )?;
            view = self.store.view()?;
        }
        if role == Role::Architect {
            return self.store.apply(block, Input::Ruling { reply, by: &by });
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

    /// Claims the merge and the wrap, in the order that the block's flow has them, for as long as
    /// they stand.
    pub fn land(&self, block: &BlockName, summary: &str) -> Result<Steps> {
        let due = || -> Result<Option<Word>> {
            let view = self.store.view()?;
            let active = view
                .in_flight(block)
                .filter(|active| active.progress.stage.submitted().is_none());
            Ok(active
                .map(|active| active.expected())
                .filter(|word| matches!(word, Word::Merged | Word::Wrapped)))
        };
        let mut steps = self.say(block, &Reply::new(due()?.unwrap_or(Word::Merged), summary))?;
        while let Some(word) = due()?.filter(|_| !steps.iter().any(Step::is_setback)) {
            steps.extend(self.say(block, &Reply::new(word, summary))?);
        }
        Ok(steps)
    }

    /// Reads a whole message, as an agent would write it.
    pub fn read_reply(&self, block: &BlockName, message: &str) -> Result<Reply> {
        if message.len() > REPLY_BYTES {
            return Err(
                Error::invalid("the reply is longer than the limit of 1 MiB")
                    .help("keep to the `>>` line and its fields"),
            );
        }
        let view = self.store.view()?;
        let active = view.active(block)?;
        let any_role =
            [Role::Worker, Role::Reviewer, Role::Architect].map(|role| Reply::parse(message, role));
        any_role
            .into_iter()
            .find(Result::is_ok)
            .unwrap_or_else(|| Reply::parse(message, active.phase().role()))
            .map_err(|why| {
                Error::refused(format!("the reply is unreadable: {why}")).help(format!(
                    "have one line that starts with >>{}",
                    active.expected()
                ))
            })
    }

    /// Commits all that has changed in a block's arena, for a worker that has no shell to do it
    /// with.
    pub fn commit_work(&self, block: &BlockName, message: &str) -> Result<()> {
        self.presence.caller.check_role(Role::Worker, block)?;
        let view = self.store.view()?;
        self.arenas
            .open(&view, view.movable(block)?)?
            .commit_all(&text::printable(message))
    }

    /// Refuses unless a verdict on `block` is due, and is this caller's to seek.
    pub fn ready_for_review(&self, block: &BlockName) -> Result<View> {
        self.presence.caller.check_role(Role::Reviewer, block)?;
        self.reconciler.reconcile()?;
        let view = self.store.view()?;
        self.check_due(&view, block, Word::Approved)?;
        Ok(view)
    }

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
        Ok(matches!(word, Word::Merged | Word::Wrapped)
            && planned
                .then
                .iter()
                .any(|event| matches!(event.step_of(block), Some(Step::Cleared { .. })))
            && view
                .in_flight(block)
                .is_none_or(|active| active.expected() != word)
            && self.repo.contains(view.project.commit, planned.to)?)
    }

    /// A verdict is on the commit that the reviewer was shown.
    fn check_review_checkout(&self, active: ActiveBlock<'_>) -> Result<()> {
        let block = active.block;
        let shown = self
            .repo
            .worktree_at(&self.places.review(block))
            .and_then(|checkout| checkout.head());
        match shown.zip(active.progress.cleared) {
            Some((shown, cleared)) if !self.repo.contains(shown, cleared)? => Err(Error::refused(
                format!("{block} has a newer delivery than the one in the review checkout"),
            )
            .help(format!("git tron review {block}"))),
            _ => Ok(()),
        }
    }

    fn write_missing_log(&self, view: &View, active: ActiveBlock<'_>, summary: &str) -> Result<()> {
        let (block, arena, log) = (
            active.block,
            self.arenas.open(view, active)?,
            active.log_path(),
        );
        let path = arena.path.join(&log);
        if path.symlink_metadata().is_ok() || self.repo.branch_of(&arena) != Some(active.branch()) {
            return Ok(());
        }
        files::write(
            &path,
            format!("# {block}\n\n{}\n", text::printable(summary)),
        )?;
        judge::commit_log(&arena, active)
    }
}
