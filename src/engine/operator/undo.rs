//! `undo`: reverts a block that is done.

use std::sync::Arc;

use serde::Serialize;

use crate::engine::gate::{Gate, TestOptions};
use crate::engine::landing::{Described, Describer};
use crate::engine::reconcile::Reconciler;
use crate::engine::report::{Changes, Span};
use crate::engine::store::{Bookkeeper, Presence, Store};
use crate::error::{Error, Result};
use crate::git::{CommitId, Edit, Repo, head_ref};
use crate::project::{BlockName, Via};
use crate::rules::{Check, View, undo};
use crate::state::{Folding, TestKind, TestRun};
use crate::text;

/// How often a revert is built and tested again because the trunk moved meanwhile.
const ATTEMPTS: usize = 8;

/// The result of undoing a block.
#[derive(Debug, Serialize)]
pub struct Undone {
    pub commit: CommitId,
    /// Where the trunk takes only pull requests, the branch that has the commit.
    pub branch: Option<String>,
    pub tests: Vec<TestRun>,
    /// The ids of the done blocks that depended on the undone one.
    pub dependents: Vec<String>,
}

/// A revert's commit, and where it was put.
struct Published {
    commit: CommitId,
    /// The branch that has the commit, or None if the trunk does.
    branch: Option<String>,
}

/// Takes a block's changes back in one commit, which is tested like any landing before the trunk
/// moves to it.
pub struct Undoer {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) presence: Arc<Presence>,
    pub(in crate::engine) store: Arc<Store>,
    pub(in crate::engine) reconciler: Arc<Reconciler>,
    pub(in crate::engine) bookkeeper: Arc<Bookkeeper>,
    pub(in crate::engine) describer: Arc<Describer>,
    pub(in crate::engine) gate: Arc<Gate>,
    pub(in crate::engine) changes: Arc<Changes>,
}

impl Undoer {
    pub fn undo(&self, block: &BlockName) -> Result<Undone> {
        self.presence.caller.check_operator("undo a block")?;
        self.reconciler.reconcile()?;
        let _window = self.repo.lock("window")?;
        for _ in 0..ATTEMPTS {
            let view = self.store.view()?;
            undo::check(&view, block)?;
            let dependents: Vec<String> = undo::dependents(&view, block)
                .into_iter()
                .map(|row| row.id.clone())
                .collect();
            let (reverted, tests) = self
                .revert_and_test(&view, block)
                .map_err(|error| explain_failure(error, block, &dependents))?;
            if let Some(Published { commit, branch }) = self.publish(&view, block, reverted)? {
                return Ok(Undone {
                    commit,
                    branch,
                    tests,
                    dependents,
                });
            }
        }
        Err(Error::operator(format!(
            "the trunk moved during each of {ATTEMPTS} attempts"
        ))
        .help("run this again when it is quieter"))
    }

    /// Writes a scratch commit of the trunk without the block's changes, and tests it. Returns the
    /// commit and its test runs, and refuses if one is red.
    fn revert_and_test(&self, view: &View, block: &BlockName) -> Result<(CommitId, Vec<TestRun>)> {
        let trunk = view.project.commit;
        let options = TestOptions::for_block(&view.project, block);
        let landings = self.changes.landings(trunk, block)?;
        let unknown = || {
            Error::refused("the engine did not land it, and does not know its commits")
                .help("revert them with git, and mark it `cancelled` in the register")
        };
        let before = landings.last().ok_or_else(unknown)?.from;
        let mut reverted = trunk;
        for span in &landings {
            let backwards = Span {
                from: span.to,
                to: span.from,
            };
            reverted = self.changes.apply(backwards, reverted)?;
        }
        let mut tested = self
            .gate
            .test(reverted, &undo::checks(view, block), options)?;
        // With no other test, the block's own is run, since it may be the project's whole suite. If
        // it was red before the block came, it is not the suite, and the baseline excuses it.
        if let Some(spec) = view.project.sound_spec(block)
            && tested.results.is_empty()
        {
            let own: Vec<Check> = Check::test(&spec, options.settings)
                .into_iter()
                .map(|check| Check {
                    kind: TestKind::Regression,
                    ..check
                })
                .collect();
            tested = self.gate.test(
                reverted,
                &own,
                TestOptions {
                    baseline: Some(before),
                    ..options
                },
            )?;
        }
        match &tested.failure {
            Some(failure) => Err(Error::refused(format!("without it, {failure}"))),
            None => Ok((reverted, tested.runs())),
        }
    }

    /// Chooses the revert's subject. That is the project's usual wording, unless its commit-msg
    /// hook takes only git's own `Revert "…"`, which linters accept under any rules.
    fn subject(&self, view: &View, title: &str) -> Result<String> {
        let usual: String = self
            .bookkeeper
            .convention(view.project.commit)?
            .subject("chore", &format!("Undo {title}"));
        for subject in [
            usual.clone(),
            format!("Revert \"{}\"", text::one_line(title, 60)),
        ] {
            if let Described::As(_) = self
                .describer
                .show_to_hook(&subject, view.project.workflow.gate.timeout())?
            {
                return Ok(subject);
            }
        }
        Ok(usual)
    }

    /// Commits the files of `reverted` with the block's record, and moves the trunk there. Where
    /// the trunk takes only pull requests, it makes a branch instead. Returns None if the trunk has
    /// moved since the test.
    fn publish(
        &self,
        view: &View,
        block: &BlockName,
        reverted: CommitId,
    ) -> Result<Option<Published>> {
        let (steps, entry) = undo::record(block, &self.presence.who()?);
        let trunk = view.project.commit;
        let title = view
            .project
            .files
            .title(block)
            .unwrap_or_else(|| block.to_string());
        let subject: String = self.subject(view, &title)?;
        let edits = self
            .repo
            .diff_commits(trunk, reverted)?
            .into_iter()
            .map(|change| (change.path, Edit::AsIn(reverted)));
        let commit =
            self.bookkeeper
                .commit_with(view, trunk, edits.collect(), &entry, |record| {
                    record.below(&subject, Folding::Narrow)
                })?;

        if view.project.workflow.landing.via == Via::PullRequest {
            let branch = format!("undo/{block}-{}", commit.short());
            self.repo.swap(
                &head_ref(&branch),
                None,
                Some(commit),
                &self.repo.lock("branches")?,
            )?;
            return Ok(Some(Published {
                commit,
                branch: Some(branch),
            }));
        }
        self.store.transact(|tx| {
            let now = tx.view()?;
            undo::check(&now, block)?;
            if now.project.commit != trunk {
                return Ok(None);
            }
            let owed = &now.state.owed;
            if owed.iter().any(|entry| entry.record.block == *block) {
                return Err(Error::operator(format!(
                    "the stamp of {block} is not on the trunk yet"
                ))
                .help("git tron sync says what is in its way"));
            }
            let events = steps.iter().map(|step| step.clone().of(block)).collect();
            tx.move_trunk(commit, events);
            Ok(Some(Published {
                commit,
                branch: None,
            }))
        })
    }
}

/// Rewords `error` to say that `block` cannot be undone, and adds advice if it has none.
/// `dependents` are the ids of the done blocks that depend on it.
fn explain_failure(error: Error, block: &BlockName, dependents: &[String]) -> Error {
    let error = Error {
        message: format!("{block} cannot be undone: {}", error.message),
        ..error
    };
    if error.help.is_some() {
        error
    } else if dependents.is_empty() {
        error.help("nothing was changed; add a block that takes it out")
    } else {
        let ids = text::some_of(dependents);
        error.help(format!(
            "nothing was changed; undo first what depends on it: {ids}"
        ))
    }
}
