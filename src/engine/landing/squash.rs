//! Lands each block as one commit, which also holds its stamp and its review.

use std::sync::Arc;

use derive_more::Constructor;

use super::Strategy;
use super::describer::{Described, Describer, Wording};
use super::stack::Candidate;
use crate::engine::store::{Bookkeeper, Store};
use crate::error::{Error, Result};
use crate::git::{ContentId, Edit, Repo};
use crate::project::Scaffold;
use crate::rules::goal::markdown::in_a_commit;
use crate::rules::{Input, Tested, View};
use crate::state::{Cause, Event, Landing, PipelineEvent};

/// Turns each tested merge into a commit with one parent and the same content.
#[derive(Constructor)]
pub struct SquashStrategy {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    store: Arc<Store>,
    bookkeeper: Arc<Bookkeeper>,
    describer: Arc<Describer>,
}

impl Strategy for SquashStrategy {
    fn capacity(&self) -> usize {
        usize::MAX
    }

    fn publish(
        &self,
        tested_on: &View,
        green: &[Candidate],
        tested: &Tested,
    ) -> Result<Option<Vec<Event>>> {
        let content = self.scaffold.content(tested.commit)?;

        // The project's hook may be slow, so the messages are settled before the journal is locked.
        let mut wordings = Vec::new();
        for candidate in green {
            let block = &candidate.block;
            let active = tested_on.active(block)?;
            let landing = candidate.landing(tested_on, candidate.onto, candidate.merge, content);
            let Some(mut steps) = candidate.steps(tested_on, tested, landing.clone())? else {
                return Ok(None);
            };
            let record = active.squashed_entry(&landing, &mut steps).record;
            match self
                .describer
                .describe(tested_on, active, &candidate.delivery, &record)?
            {
                Described::As(mut wording) => {
                    if active.workflow.is_goal_branch {
                        wording.description = in_a_commit(&wording.description);
                    }
                    wordings.push(wording);
                }
                Described::Refused(_) if green.len() > 1 => {
                    let problem = format!("the message of {block} was refused");
                    return Err(Error::refused(problem));
                }
                Described::Refused(text) => {
                    let stop = Input::Stopped {
                        cause: Cause::Message,
                        text: &text,
                    };
                    let steps = self.store.apply(block, stop)?;
                    return Ok(Some(steps.into_iter().map(|step| step.of(block)).collect()));
                }
            }
        }
        self.commit_stack(tested_on, green, &wordings, tested, content)
    }
}

impl SquashStrategy {
    /// Writes one commit for each of `green`, with the message at the same index of `wordings`,
    /// and moves the trunk to the last. Returns None if the result would not be what
    /// was tested, or if the rules now object to a block.
    fn commit_stack(
        &self,
        tested_on: &View,
        green: &[Candidate],
        wordings: &[Wording],
        tested: &Tested,
        content: ContentId,
    ) -> Result<Option<Vec<Event>>> {
        let base = tested_on.project.commit;
        self.store.transact(|tx| {
            let view = tx.view()?;
            view.check_trunk_unmoved()?;
            let trunk = view.project.commit;
            if self.scaffold.content(trunk)? != self.scaffold.content(base)? {
                return Ok(None);
            }

            // What is owed already is older, and must not come on top of these stamps.
            let mut top = self
                .bookkeeper
                .commit_owed(&view.project, trunk, &view.state)?;
            let mut events: Vec<Event> = Vec::new();
            let count = view.state.owed.len();
            if count > 0 {
                events.push(PipelineEvent::Booked { count }.into());
            }

            for (candidate, wording) in green.iter().zip(wordings) {
                let active = view.still_at(&candidate.block, &candidate.at)?;
                let is_mid_train: bool = self.scaffold.content(candidate.merge)? != content;
                let decide_landing = |commit| -> Result<Option<_>> {
                    let landing = Landing {
                        is_mid_train,
                        ..candidate.landing(&view, top, commit, content)
                    };
                    let Some(mut steps) = candidate.steps(&view, tested, landing.clone())? else {
                        return Ok(None);
                    };
                    let entry = active.squashed_entry(&landing, &mut steps);
                    Ok(Some((entry, steps)))
                };
                // The commit holds its own record, so the rules are asked once before it has an id,
                // and once after.
                let Some((entry, _)) = decide_landing(candidate.merge)? else {
                    return Ok(None);
                };
                let changes = self.repo.diff_commits(candidate.onto, candidate.merge)?;
                let edits = changes
                    .into_iter()
                    .map(|change| (change.path, Edit::AsIn(candidate.merge)))
                    .collect();
                let commit = self
                    .bookkeeper
                    .commit_with(&view, top, edits, &entry, |record| {
                        record.below(&wording.description, wording.folding)
                    })?;
                let Some((_, steps)) = decide_landing(commit)? else {
                    return Ok(None);
                };
                events.extend(steps.into_iter().map(|step| step.of(&candidate.block)));
                tx.keep.push(candidate.delivery.head);
                top = commit;
            }

            // `verify` has seen the bookkeeping too, so with one that must be the same as well.
            // Only a verdict file differs, by the lines of its record that tell of those very
            // tests.
            let is_as_tested: bool = match view.project.workflow.gate.verify {
                Some(_) => {
                    let changes = self.repo.diff_commits(tested.commit, top)?;
                    let layout = view.project.layout;
                    changes.iter().all(|change| layout.is_verdict(&change.path))
                }
                None => self.scaffold.content(top)? == content,
            };
            if !is_as_tested {
                return Ok(None);
            }
            tx.move_trunk(top, events.clone());
            Ok(Some(events))
        })
    }
}
