//! Gathers what the rules need in order to judge a reply.

use std::path::Path;
use std::sync::Arc;

use crate::engine::gate::{Gate, Inspector, TestOptions};
use crate::engine::landing::{LOG_SUBJECT, Lander};
use crate::engine::proof::Prover;
use crate::engine::store::Store;
use crate::engine::workspace::Branches;
use crate::error::{OrLog, Result};
use crate::git::{Repo, Worktree};
use crate::project::{BlockName, Reply, Scaffold};
use crate::rules::{self, ActiveBlock, Decision, Facts, Input, Need, Steps};
use crate::{files, text};

/// Checks what a reply claims, and records what follows.
///
/// The judge decides nothing. It asks the rules, fetches the fact that they want, and asks again;
/// all of that with no lock. Once they want no more, the store asks them a last time, under the
/// lock.
pub struct Judge {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) scaffold: Arc<Scaffold>,
    pub(in crate::engine) store: Arc<Store>,
    pub(in crate::engine) branches: Arc<Branches>,
    pub(in crate::engine) inspector: Arc<Inspector>,
    pub(in crate::engine) gate: Arc<Gate>,
    pub(in crate::engine) prover: Arc<Prover>,
    pub(in crate::engine) lander: Arc<Lander>,
}

impl Judge {
    /// Judges the `reply` that `by` gave about `block`, and returns the steps that were recorded.
    pub fn judge(&self, block: &BlockName, reply: &Reply, by: &str) -> Result<Steps> {
        let view = self.store.view()?;
        let active = view.movable(block)?;
        let workflow = active.workflow;
        let at = active.checkpoint();
        let mut facts = Facts::default();
        let input = Input::Reply { at: &at, reply, by };
        let options = TestOptions::for_block(&view.project, block);
        while let Decision::Need(need) = rules::decide(&view, block, input, &facts)? {
            match need {
                Need::LogCommitted { stand_in } => {
                    match stand_in {
                        Some(summary) => self.commit_session_log(active, &summary)?,
                        None => self.commit_ignored_log(active)?,
                    }
                    facts.log_committed = true;
                }
                Need::Delivery(arena) => {
                    facts.delivery = Some(self.inspector.inspect(&view, active, arena)?)
                }
                Need::BuildTests { commit, checks } => {
                    facts.tested = Some(self.gate.test(commit, &checks, options)?);
                }
                Need::Proof(plan) => {
                    let (tested, proof) = self.prover.prove(&plan, workflow, Some(block))?;
                    facts.tested = Some(tested);
                    facts.proof = proof;
                }
                Need::TestFiles(plan) => {
                    facts.test_files = Some(self.prover.test_files(&plan, workflow)?);
                }
                Need::Footprint(plan) => {
                    facts.footprint = Some(self.prover.footprint(&plan, workflow)?);
                }
                Need::TesterChanges(plan) => {
                    facts.tester_changes = Some(self.prover.tester_changes(&plan, workflow)?);
                }
                Need::TesterRuns(plan) => {
                    facts.tester_runs = Some(self.prover.tester_runs(&plan, workflow, block)?);
                }
                Need::ChangedTesterFiles(plan, tests) => {
                    let changed = self.prover.changed_tester_files(&plan, &tests, workflow)?;
                    facts.changed_tester_files = Some(changed);
                }
                Need::UnalteredRun(plan, tests) => {
                    let run = self.prover.unaltered_run(&plan, &tests, workflow, block)?;
                    facts.unaltered_run = Some(run);
                }
                Need::OnBase { commit, check } => {
                    facts.on_base = Some(self.gate.try_baseline(commit, &check, options)?);
                }
                Need::OnTrunk { commit, check } => {
                    let base = facts.delivery.as_ref().map(|delivery| delivery.base);
                    facts.on_trunk = if base == Some(commit) {
                        facts.on_base.clone()
                    } else {
                        Some(self.gate.try_baseline(commit, &check, options)?)
                    };
                }
                Need::TrunkMergedIn => {
                    // If the merge fails, the rules ask the worker for it.
                    let merged = self.branches.merge_trunk_in(&view, active);
                    merged.or_log("merge the trunk into a block's branch");
                    facts = Facts {
                        log_committed: facts.log_committed,
                        trunk_merge_tried: true,
                        ..Facts::default()
                    };
                }
                Need::ReviewVerified(entry) => {
                    facts.review_passes_verify =
                        Some(self.lander.can_write_to_trunk(&view, &entry)?);
                }
                Need::Lander => return self.lander.land_claimed(&view, active),
                other => return Err(other.unexpected()),
            }
        }
        self.store.decide(block, input, &facts)
    }

    /// Commits the worker's log or, if it has written none, a log made of its summaries so far.
    /// Does nothing if the arena is missing or in a merge, or if the log's path goes through a
    /// link.
    fn commit_session_log(&self, active: ActiveBlock<'_>, summary: &str) -> Result<()> {
        const HEADING: &str = "What the worker said of its work:";
        let branch = active.branch();
        let log = active.log_path();
        let arena = self
            .repo
            .checkout_of(&branch)?
            .filter(|arena| !arena.is_merging());
        let Some((arena, tip)) = arena.zip(self.repo.branch_tip(&branch)?) else {
            return Ok(());
        };
        let is_behind_a_link = Path::new(&log)
            .ancestors()
            .any(|part| arena.path.join(part).is_symlink());
        if is_behind_a_link {
            return Ok(());
        }

        let path = arena.path.join(&log);
        let said = if summary.is_empty() {
            "Nothing."
        } else {
            summary
        };
        let said = text::indent(said, "> ");
        let written = files::read_text(&path)?;
        if written.is_empty() {
            files::write(
                &path,
                format!("# {}\n\n{HEADING}\n\n{said}\n", active.block),
            )?;
        } else if written.contains(HEADING) && !summary.is_empty() && !written.contains(&said) {
            files::write(&path, format!("{written}\n\n{said}\n"))?;
        } else if self.scaffold.has_log(tip, active.block)? {
            return Ok(());
        }
        commit_log(&arena, active)
    }

    /// Commits the worker's log if git ignores it. Many projects ignore `logs/`, and then a
    /// worker's `git add -A` passes over its log.
    fn commit_ignored_log(&self, active: ActiveBlock<'_>) -> Result<()> {
        let branch = active.branch();
        let log = active.log_path();
        let arena = self.repo.checkout_of(&branch)?;
        let tip = self.repo.branch_tip(&branch)?;
        let Some((arena, tip)) = arena.zip(tip) else {
            return Ok(());
        };
        if arena.path.join(&log).is_file()
            && !self.scaffold.has_log(tip, active.block)?
            && arena.ignores(&log)
        {
            commit_log(&arena, active)?;
        }
        Ok(())
    }
}

/// Commits the block's session log in `arena`, and no other file.
pub(super) fn commit_log(arena: &Worktree, active: ActiveBlock<'_>) -> Result<()> {
    arena.commit_files(
        &[active.log_path().into()],
        &format!("{LOG_SUBJECT} {}", active.block),
    )
}
