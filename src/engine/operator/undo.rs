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
use crate::state::{TestKind, TestRun};
use crate::text;

/// How often it is built and tested again because the trunk moved meanwhile.
const ATTEMPTS: usize = 8;

#[derive(Debug, Serialize)]
pub struct Undone {
    pub commit: CommitId,
    /// Where the trunk takes only pull requests, the branch that has the commit.
    pub branch: Option<String>,
    pub tests: Vec<TestRun>,
    /// The ids of the done blocks that depended on it.
    pub dependents: Vec<String>,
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
            let explain = |error: Error| match &dependents[..] {
                _ if error.help.is_some() => error,
                [] => error.help("nothing was changed; add a block that takes it out"),
                ids => error.help(format!(
                    "nothing was changed; undo first what depends on it: {}",
                    text::some_of(ids)
                )),
            };
            let (reverted, tests) = self.revert_and_test(&view, block).map_err(|error| {
                explain(Error {
                    message: format!("{block} cannot be undone: {}", error.message),
                    ..error
                })
            })?;
            if let Some((commit, branch)) = self.publish(&view, block, reverted)? {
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

    fn revert_and_test(&self, view: &View, block: &BlockName) -> Result<(CommitId, Vec<TestRun>)> {
        let (trunk, options) = (
            view.project.commit,
            TestOptions::for_block(&view.project, block),
        );
        let landings = self.changes.landings(trunk, block)?;
        let unknown = || {
            Error::refused("the engine did not land it, and does not know its commits")
                .help("revert them with git, and mark it `cancelled` in the register")
        };
        let before = landings.last().ok_or_else(unknown)?.from;
        let reverted = landings.iter().try_fold(trunk, |onto, span| {
            self.changes.apply(
                Span {
                    from: span.to,
                    to: span.from,
                },
                onto,
            )
        })?;
        let mut tested = self
            .gate
            .test(reverted, &undo::checks(view, block), options)?;
        // Its own test may be the project's whole suite. If that was red before the block came, it
        // is not.
        if let Some(spec) = view
            .project
            .sound_spec(block)
            .filter(|_| tested.runs.is_empty())
        {
            let own: Vec<Check> = Check::build(&spec)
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
        tested
            .failure
            .map_or(Ok((reverted, tested.runs)), |failure| {
                Err(Error::refused(format!("without it, {failure}")))
            })
    }

    /// The project's usual wording, unless its commit-msg hook takes only git's own, as linters do
    /// with any rules.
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

    /// Gives the commit, and its branch if the trunk is not ours to move. None if the trunk has
    /// moved since the test.
    fn publish(
        &self,
        view: &View,
        block: &BlockName,
        reverted: CommitId,
    ) -> Result<Option<(CommitId, Option<String>)>> {
        let ((steps, entry), trunk) = (
            undo::record(block, &self.presence.who()?),
            view.project.commit,
        );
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
                    record.below(&subject)
                })?;
        if view.project.workflow.landing.via == Via::PullRequest {
            let branch = format!("undo/{block}-{}", commit.short());
            self.repo.swap(
                &head_ref(&branch),
                None,
                Some(commit),
                &self.repo.lock("branches")?,
            )?;
            return Ok(Some((commit, Some(branch))));
        }
        self.store.transact(|tx| {
            let now = tx.view()?;
            undo::check(&now, block)?;
            if now.project.commit != trunk {
                return Ok(None);
            } else if now
                .state
                .owed
                .iter()
                .any(|owed| owed.record.block == *block)
            {
                return Err(Error::operator(format!(
                    "the stamp of {block} is not on the trunk yet"
                ))
                .help("git tron sync says what is in its way"));
            }
            tx.landing = Some((
                commit,
                steps.iter().map(|step| step.clone().of(block)).collect(),
            ));
            Ok(Some((commit, None)))
        })
    }
}
