//! Finds all that was changed for one goal.

use std::path::PathBuf;

use super::{Changes, Span};
use crate::error::{OrLog, Result};
use crate::git::{CommitId, Edit};
use crate::project::{BlockName, Goal};
use crate::rules::View;
use crate::rules::goal::feedback::Origin;
use crate::text;

/// The most blocks of a goal whose changes are joined.
const MOST_BLOCKS: usize = 60;

/// What the blocks of a goal have changed together, less the engine's own files.
pub struct GoalChange {
    /// The trunk's commit from before the first of them landed.
    pub base: CommitId,
    /// One line for each changed file.
    pub files: String,
    pub patch: String,
}

impl Changes {
    /// Finds what the landed blocks of `goal` and the blocks that amend them have changed, with the
    /// patch cut to `limit` bytes. None if none has landed.
    pub fn of_goal(&self, view: &View, goal: &Goal, limit: usize) -> Result<Option<GoalChange>> {
        let mut landings: Vec<Span> = Vec::new();
        for block in with_later_changes(view, &goal.blocks)
            .iter()
            .take(MOST_BLOCKS)
        {
            landings.extend(self.landings(view.project.commit, block)?);
        }
        let landings: Vec<Span> = self.oldest_first(landings)?;
        let Some((first, last)) = landings.first().zip(landings.last()) else {
            return Ok(None);
        };

        // Other work may have landed in between. It is left out, unless the goal's builds on it.
        let joined = landings
            .iter()
            .try_fold(first.from, |onto, &span| self.apply(span, onto));
        let to: CommitId = joined.or_log("join a goal's landings").unwrap_or(last.to);
        let to: CommitId = self.without_own_files(
            view,
            Span {
                from: first.from,
                to,
            },
        )?;
        let patch: String = text::printable(&self.repo.whole_patch(first.from, to)?);
        Ok(Some(GoalChange {
            base: first.from,
            files: self.repo.diffstat(first.from, to)?,
            patch: text::clip(&patch, limit),
        }))
    }

    fn oldest_first(&self, landings: Vec<Span>) -> Result<Vec<Span>> {
        let mut ranked: Vec<(usize, Span)> = Vec::new();
        for span in &landings {
            let mut earlier: usize = 0;
            for other in &landings {
                earlier += usize::from(self.repo.contains(span.to, other.to)?);
            }
            ranked.push((earlier, *span));
        }
        ranked.sort_by_key(|(earlier, _)| *earlier);
        Ok(ranked.into_iter().map(|(_, span)| span).collect())
    }

    /// A scratch commit with the change of `span`, less that to the scaffold and the bookkeeping.
    fn without_own_files(&self, view: &View, span: Span) -> Result<CommitId> {
        let layout = view.project.layout;
        let changes = self.repo.diff_commits(span.from, span.to)?;
        let own = changes.into_iter().map(|change| change.path);
        let edits: Vec<(PathBuf, Edit)> = own
            .filter(|path| layout.is_bookkeeping(path) || layout.is_scaffold(path))
            .map(|path| (path, Edit::AsIn(span.from)))
            .collect();
        self.repo.write_edited(span.to, &edits)
    }
}

/// `blocks`, followed by the blocks that revise them, and those for their pull request's feedback.
/// The rows of the latter come directly after the goal's.
fn with_later_changes(view: &View, blocks: &[BlockName]) -> Vec<BlockName> {
    let mut all: Vec<BlockName> = blocks.to_vec();
    let mut follows_the_goal: bool = false;
    let rows = view.project.register.rows().iter();
    for row in rows.skip_while(|row| !blocks.contains(&row.block)) {
        if all.contains(&row.block) {
            follows_the_goal = true;
            continue;
        }
        let origin: Option<Origin> = view
            .project
            .sound_spec(&row.block)
            .and_then(|spec| Origin::of(&spec));
        let is_a_change: bool = match origin {
            // What a merge brings is other people's work.
            Some(Origin::Merge { .. }) => continue,
            Some(_) => follows_the_goal,
            None => view
                .revised_by(&row.block)
                .is_some_and(|old| all.contains(old)),
        };
        follows_the_goal = is_a_change;
        if is_a_change {
            all.push(row.block.clone());
        }
    }
    all
}
