//! The engine's side of a pull request's conversation: its replies, its walls, and the answers that
//! lift those.

use std::sync::Arc;

use derive_more::Constructor;

use super::listener::Conversation;
use super::{origins, record};
use crate::engine::store::Store;
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::{BlockName, Reply, Word};
use crate::rules::goal::OwnWork;
use crate::rules::goal::feedback::{Order, Origin, Remark, marked};
use crate::rules::goal::markdown::{fenced, inline};
use crate::rules::{ActiveBlock, Due, Facts, Input, Standing, View};
use crate::state::{BranchEvent, Cause, PipelineEvent};
use crate::text;

const USAGE: &str = "Write `/tron answer ID TEXT` to answer a block's wall, or `/tron fix TEXT` \
     to ask for a change.";

/// Posts each of the engine's comments once, and takes the answers to walls.
#[derive(Constructor)]
pub struct Replier {
    repo: Arc<Repo>,
    store: Arc<Store>,
}

impl Replier {
    /// Acts on each `/tron answer` that no clone has acted on, and says what came of it.
    pub(super) fn take_answers(&self, conversation: &Conversation) -> Result<()> {
        for remark in &conversation.heard {
            let key = format!("order {}", remark.origin());
            let response = match remark.order() {
                _ if conversation.posted.contains(&key) => None,
                Some(Order::Answer { id, .. }) => self.answer(conversation, remark, id, &key)?,
                Some(Order::Unknown) => Some(USAGE.to_owned()),
                Some(Order::Fix) | None => None,
            };
            if let Some(response) = response {
                let view = self.store.view()?;
                self.post(&view, conversation, &key, &response, Some(remark))?;
            }
        }
        Ok(())
    }

    /// Lifts the wall of the block `id` with the answer in `remark`, unless the journal has `key`
    /// as handled. Returns what to say to that, which is None if another clone may hold the block.
    fn answer(
        &self,
        conversation: &Conversation,
        remark: &Remark,
        id: &str,
        key: &str,
    ) -> Result<Option<String>> {
        let answered_key = format!("answered by {}", remark.origin());
        let thanks = format!("Block {} goes on with that answer.", inline(id, 100));
        // The answer is what the remark says in its writer's own words.
        let own_words = Remark {
            body: remark.words_of(&conversation.heard),
            ..remark.clone()
        };
        let Some(Order::Answer { text, .. }) = own_words.order() else {
            return Ok(Some(USAGE.to_owned()));
        };
        let by = format!(
            "{} on the pull request",
            text::one_line(&remark.author, 100)
        );
        let reply = Reply::new(Word::Answer, text);

        self.store.transact(|tx| {
            let view = tx.view()?;
            if view.state.has_handled(&answered_key) {
                return Ok(Some(thanks.clone()));
            }
            let Some(row) = view.project.register.find(id) else {
                return Ok(Some(format!("There is no block {}.", inline(id, 100))));
            };
            let active = view.in_flight(&row.block);
            let has_wall = active.is_some_and(|active| active.progress.stage.wall().is_some());
            let is_new = !view.state.has_handled(key);
            let mut mark = |key: &str| {
                let key = key.to_owned();
                tx.record(PipelineEvent::Branch(BranchEvent::Handled { key }));
            };
            if is_new && has_wall {
                mark(&answered_key);
                let text: &str = &reply.text;
                tx.decide(
                    &row.block,
                    Input::Answer { by: &by, text },
                    &Facts::default(),
                )?;
                return Ok(Some(thanks.clone()));
            }
            // An answer that came before its wall must not lift a later one.
            if is_new {
                mark(key);
            }
            let is_elsewhere = view.standings().standing(row) == Standing::Todo || has_wall;
            Ok((!is_elsewhere).then(|| format!("Block {} is at no wall.", inline(id, 100))))
        })
    }

    /// Says of each item of feedback which commit has dealt with it, once `pushed` has that commit.
    pub(super) fn post_replies(
        &self,
        own: &OwnWork<'_>,
        conversation: &Conversation,
        pushed: CommitId,
    ) -> Result<()> {
        let view = own.view();
        for (row, origin) in origins(view, &own.rows) {
            let verdict = view.state.verdicts.get(&row.block);
            // A block that the operator has adopted has no commit to point at.
            let built = verdict.filter(|verdict| verdict.delivery.is_some());
            let Some(commit) = built.and_then(|verdict| verdict.at) else {
                continue;
            };
            let mut heard = conversation.heard.iter();
            let remark = heard.find(|remark| remark.origin() == origin);
            let what = match (&origin, remark) {
                (Origin::Merge { .. }, _) => continue,
                (_, Some(remark)) => format!("[This]({}) is addressed", remark.url),
                (Origin::Check { .. }, None) => "A failed check is addressed".to_owned(),
                (Origin::Remark { .. }, None) => "A comment is addressed".to_owned(),
            };
            if self.repo.contains(pushed, commit)? {
                let title = view.project.files.title(&row.block).unwrap_or_default();
                let block = inline(&format!("{} {title}", row.id), 200);
                let words = format!("{what} in {commit}, by block {block}.");
                self.post(view, conversation, &origin.reply_key(), &words, remark)?;
            }
        }
        Ok(())
    }

    /// Replies to each comment for which a worker has found nothing to change, with what the worker
    /// said. Returns the blocks of those comments, which are to be cancelled.
    pub(super) fn post_answers(
        &self,
        view: &View,
        conversation: &Conversation,
    ) -> Result<Vec<BlockName>> {
        let mut answered: Vec<BlockName> = Vec::new();
        for active in view.active_blocks() {
            let Some((remark, answer)) = answer_without_a_change(&active, view, conversation)
            else {
                continue;
            };
            let words = format!(
                "Nothing was changed for [this]({}). The worker says:\n\n{}\n\n\
                 If something should change, write `/tron fix TEXT`.",
                remark.url,
                fenced(answer, 8000)
            );
            self.post(
                view,
                conversation,
                &remark.origin().reply_key(),
                &words,
                Some(remark),
            )?;
            answered.push(active.block.clone());
        }
        Ok(answered)
    }

    /// Posts each wall that waits for a person.
    pub(super) fn post_walls(&self, view: &View, conversation: &Conversation) -> Result<()> {
        for active in view.active_blocks() {
            let Some(wall) = active.progress.stage.wall() else {
                continue;
            };
            if active.due() != Due::Operator || view.is_set_aside(active.block) {
                continue;
            }
            if answer_without_a_change(&active, view, conversation).is_some() {
                continue;
            }
            let id = view.id_of(active.block);
            let title = view.project.files.title(active.block).unwrap_or_default();
            // The same question after an answer is a new wall.
            let digest = text::sha256(format!("{} {wall}", active.progress.rulings.len()));
            let key = format!("wall {} {}", active.block, &digest[..12]);
            let words = format!(
                "Block {} has stopped, and needs an answer.\n\n{}\n\n\
                 Anyone with write access can give one in a comment: `/tron answer {id} TEXT`",
                inline(&format!("{id} {title}"), 200),
                fenced(&wall.to_string(), 8000)
            );
            self.post(view, conversation, &key, &words, None)?;
        }
        Ok(())
    }

    /// Posts `words`, unless a comment with this key has been posted. The journal remembers that
    /// too, so a comment that someone deletes stays deleted.
    fn post(
        &self,
        view: &View,
        conversation: &Conversation,
        key: &str,
        words: &str,
        in_reply_to: Option<&Remark>,
    ) -> Result<()> {
        let posted_key = format!("posted {key}");
        if conversation.posted.contains(key) || view.state.has_handled(&posted_key) {
            return Ok(());
        }
        let Conversation { forge, number, .. } = conversation;
        forge.comment(*number, &marked(key, words), in_reply_to)?;
        record(&self.store, BranchEvent::Handled { key: posted_key })
    }
}

/// The comment that the block `active` was made for, and its worker's answer, if that worker has
/// found that nothing needs to change. None if the comment insists on a change.
fn answer_without_a_change<'a>(
    active: &ActiveBlock<'a>,
    view: &View,
    conversation: &'a Conversation,
) -> Option<(&'a Remark, &'a str)> {
    let wall = active.progress.stage.wall()?;
    let origin: Origin = Origin::of(&*view.project.sound_spec(active.block)?)?;
    let remark: &Remark = conversation.heard.iter().find(|it| it.origin() == origin)?;
    (wall.cause == Cause::Satisfied && !remark.insists()).then_some((remark, &wall.text))
}
