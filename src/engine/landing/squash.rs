//! Landing each block as one commit, with its stamp and its review.

use std::sync::Arc;

use derive_more::Constructor;

use super::Strategy;
use super::describer::{Described, Describer};
use super::stack::Candidate;
use crate::engine::store::{Bookkeeper, Store};
use crate::error::{Error, Result};
use crate::git::{Edit, Repo};
use crate::project::Scaffold;
use crate::rules::{Input, Tested, View};
use crate::state::{Cause, Event, PipelineEvent};

/// Makes of each tested merge a commit with one parent, and with the same content.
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
        let (content, base) = (
            self.scaffold.content(tested.commit)?,
            tested_on.project.commit,
        );
        // The project's hook may be slow, so the messages are settled before the journal is locked.
        let mut descriptions = Vec::new();
        for candidate @ Candidate {
            block, delivery, ..
        } in green
        {
            let (active, landing) = (
                tested_on.active(block)?,
                candidate.landing(tested_on, [candidate.onto, candidate.merge], content),
            );
            let Some(mut steps) = candidate.steps(tested_on, tested, landing.clone())? else {
                return Ok(None);
            };
            match self.describer.describe(
                tested_on,
                active,
                delivery,
                &active.squashed_entry(&landing, &mut steps).record,
            )? {
                Described::As(description) => descriptions.push(description),
                Described::Refused(_) if green.len() > 1 => {
                    return Err(Error::refused(format!(
                        "the message of {block} was refused"
                    )));
                }
                Described::Refused(text) => {
                    let steps = self.store.apply(
                        block,
                        Input::Stopped {
                            cause: Cause::Message,
                            text: &text,
                        },
                    )?;
                    return Ok(Some(steps.into_iter().map(|step| step.of(block)).collect()));
                }
            }
        }
        self.store.transact(|tx| {
            let view = tx.view()?;
            view.check_steady()?;
            if self.scaffold.content(view.project.commit)? != self.scaffold.content(base)? {
                return Ok(None);
            }
            // What is owed already is older, and must not come on top of these stamps.
            let mut top =
                self.bookkeeper
                    .commit_owed(&view.project, view.project.commit, &view.state)?;
            let count = view.state.owed.len();
            let mut events =
                Vec::from_iter((count > 0).then(|| PipelineEvent::Booked { count }.into()));
            for (candidate, description) in green.iter().zip(&descriptions) {
                let active = view.still_at(&candidate.block, &candidate.at)?;
                let judge = |commit| {
                    let landing = candidate.landing(&view, [top, commit], content);
                    let steps = candidate.steps(&view, tested, landing.clone());
                    steps.map(|steps| {
                        steps.map(|mut steps| (active.squashed_entry(&landing, &mut steps), steps))
                    })
                };
                // The commit holds its own record, so the rules are asked once before it has an id,
                // and once after.
                let Some((entry, _)) = judge(candidate.merge)? else {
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
                        record.below(description)
                    })?;
                let Some((_, steps)) = judge(commit)? else {
                    return Ok(None);
                };
                events.extend(steps.into_iter().map(|step| step.of(&candidate.block)));
                tx.keep.push(candidate.delivery.head);
                top = commit;
            }
            if self.scaffold.content(top)? != content {
                return Ok(None);
            }
            tx.landing = Some((top, events.clone()));
            Ok(Some(events))
        })
    }
}
