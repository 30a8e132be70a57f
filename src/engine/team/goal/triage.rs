//! Finds the feedback on a pull request that has no block yet, and drafts one for each item.

use std::sync::Arc;

use derive_more::Constructor;
use serde_json::{Value, json};

use super::blocks::NewBlock;
use super::listener::Conversation;
use super::origins;
use crate::engine::store::Store;
use crate::engine::team::forge::Forge;
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::Row;
use crate::rules::goal::OwnWork;
use crate::rules::goal::feedback::{
    ATTEMPTS_AT_A_CHECK, CheckRun, CheckState, Origin, Remark, RemarkKind,
};
use crate::rules::goal::markdown::without_closing_words;
use crate::rules::{Facts, Input, Standing};
use crate::text;

/// The most blocks that one look at the feedback adds. The rest wait for the next.
const MOST_BLOCKS: usize = 20;
/// The most commits that are searched for a pass of a check that has failed again.
const MOST_COMMITS: usize = 50;

/// Turns failed checks, and remarks that ask for a change, into drafts of blocks.
#[derive(Constructor)]
pub struct Triage {
    repo: Arc<Repo>,
    store: Arc<Store>,
}

impl Triage {
    /// Drafts a block for each new item. Checks are looked at only on `pushed`, which is the
    /// branch's tip if the remote has that too.
    pub(super) fn new_blocks(
        &self,
        own: &OwnWork<'_>,
        conversation: &Conversation,
        pushed: Option<CommitId>,
    ) -> Result<Vec<NewBlock>> {
        let known: Vec<(&Row, Origin)> = origins(own.view(), &own.rows);
        let forge = &*conversation.forge;
        let mut blocks: Vec<NewBlock> = Vec::new();
        if let Some(commit) = pushed {
            let mut checks: Vec<CheckRun> = forge.checks(commit)?;
            checks.retain(|check| check.state == CheckState::Failed);
            // Two workflows, as for a push and for its pull request, may report under one name.
            checks.sort_by(|one, other| one.name.cmp(&other.name));
            checks.dedup_by(|one, other| one.name == other.name);
            for check in checks.iter().take(MOST_BLOCKS) {
                if let Some(attempt) = self.next_attempt(own, &known, forge, check, commit)? {
                    blocks.push(check_block(forge, check, commit, attempt)?);
                }
            }
        }

        for remark in &conversation.heard {
            let origin = remark.origin();
            let is_new = known.iter().all(|(_, other)| *other != origin)
                && !conversation.posted.contains(&origin.reply_key());
            if is_new && remark.is_request(&conversation.heard) {
                blocks.push(remark_block(remark, &conversation.heard));
            }
        }
        blocks.truncate(MOST_BLOCKS);
        Ok(blocks)
    }

    /// Which attempt a block for `check`, failed on `commit`, would be. None if the failure has its
    /// block, or if the last block for that check is still to be built. Only a pass starts the
    /// count again.
    fn next_attempt(
        &self,
        own: &OwnWork<'_>,
        known: &[(&Row, Origin)],
        forge: &dyn Forge,
        check: &CheckRun,
        commit: CommitId,
    ) -> Result<Option<u32>> {
        let digest = check.digest();
        let last = known.iter().rev().find_map(|(row, origin)| match origin {
            Origin::Check {
                check,
                commit,
                attempt,
            } if *check == digest => Some((row, *commit, *attempt)),
            _ => None,
        });
        let Some((row, failed_at, attempt)) = last else {
            return Ok(Some(1));
        };
        let standing = own.view().standings().standing(row);
        if failed_at == commit || !matches!(standing, Standing::Done | Standing::Cancelled) {
            return Ok(None);
        }

        let mut earlier: CommitId = commit;
        for _ in 0..MOST_COMMITS {
            if earlier == failed_at {
                break;
            }
            let Some(parent) = self.repo.commit(earlier)?.parents.first().copied() else {
                break;
            };
            earlier = parent;
            let mut runs = forge.checks(earlier)?;
            runs.retain(|run| run.name == check.name);
            let has = |state: CheckState| runs.iter().any(|run| run.state == state);
            if has(CheckState::Passed) && !has(CheckState::Failed) {
                return Ok(Some(1));
            }
            if !self.repo.contains(earlier, failed_at)? {
                break;
            }
        }
        Ok(Some(attempt.saturating_add(1)))
    }

    /// Stops, before it begins, each block for a check that has used up its attempts.
    pub(super) fn raise_walls(&self, own: &OwnWork<'_>) -> Result<()> {
        let view = own.view();
        let standings = view.standings();
        for (row, origin) in origins(view, &own.rows) {
            if !origin.begins_at_a_wall() || standings.standing(row) != Standing::Todo {
                continue;
            }
            let text = format!(
                "it has failed again after {ATTEMPTS_AT_A_CHECK} attempts to mend it. {} has what \
                 it said. What should be tried next?",
                view.project.layout.spec(&row.block)
            );
            let input = Input::CheckStaysRed { text: &text };
            self.store.decide(&row.block, input, &Facts::default())?;
        }
        Ok(())
    }
}

fn check_block(
    forge: &dyn Forge,
    check: &CheckRun,
    commit: CommitId,
    attempt: u32,
) -> Result<NewBlock> {
    let summary = format!("{}\n{}", text::clip(&check.summary, 4000), check.url);
    let name = without_closing_words(&text::one_line(&check.name, 100));
    Ok(NewBlock {
        origin: Origin::Check {
            check: check.digest(),
            commit,
            attempt,
        },
        title: format!("Make the check {name} pass"),
        name: format!("check-{}-{}", commit.short(), &check.digest()[..4]),
        facts: json!({
            "name": name,
            "commit": commit.short(),
            "attempt": attempt,
            "summary": summary.trim(),
            "log": forge.log(commit, check)?.trim(),
        }),
    })
}

fn remark_block(remark: &Remark, heard: &[Remark]) -> NewBlock {
    let context: Vec<Value> = heard
        .iter()
        .filter(|other| remark.follows(other) && !other.body.trim().is_empty())
        .take(10)
        .map(|other| json!({"author": other.author, "words": other.words_of(heard)}))
        .collect();
    let author = &remark.author;
    let (title, stem) = match (&remark.place, remark.kind) {
        (Some(place), _) => (
            format!("Address {author}'s comment on {}", place.path),
            "line",
        ),
        (None, RemarkKind::Review) => (format!("Address {author}'s review"), "review"),
        (None, _) => (format!("Address {author}'s comment"), "comment"),
    };
    let place = remark.place.as_ref();
    let whereabouts = place.map(|place| match place.line {
        Some(line) => format!("line {line} of {}", place.path),
        None => place.path.clone(),
    });
    NewBlock {
        origin: remark.origin(),
        title,
        name: format!("{stem}-{}", remark.id),
        facts: json!({
            "author": author,
            "words": remark.words_of(heard),
            "place": whereabouts,
            "hunk": place.map(|place| text::last_lines(&place.hunk, 1000)),
            "context": context,
        }),
    }
}
