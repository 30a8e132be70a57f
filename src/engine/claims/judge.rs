//! Gathers what the rules need in order to judge a reply.

use std::path::Path;
use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::gate::{Gate, Inspector, TestOptions};
use crate::engine::landing::Lander;
use crate::engine::proof::Prover;
use crate::engine::store::Store;
use crate::error::Result;
use crate::git::{Repo, Worktree};
use crate::project::{BlockName, Reply, Scaffold};
use crate::rules::{self, ActiveBlock, Decision, Facts, Input, Need, Steps};
use crate::{files, text};

/// How the subject begins where the engine commits a log for its worker.
pub const LOG_SUBJECT: &str = "Add the session log of";

/// Checks what a reply claims, and records what follows.
///
/// It decides nothing. It asks the rules, fetches the fact that they want, and asks again; all of
/// that with no lock. Once they want no more, the store asks them a last time, under the lock.
#[derive(Constructor)]
pub struct Judge {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    store: Arc<Store>,
    inspector: Arc<Inspector>,
    gate: Arc<Gate>,
    prover: Arc<Prover>,
    lander: Arc<Lander>,
}

impl Judge {
    pub fn judge(&self, block: &BlockName, reply: &Reply, by: &str) -> Result<Steps> {
        let view = self.store.view()?;
        let active = view.movable(block)?;
        let (at, mut facts) = (active.checkpoint(), Facts::default());
        let input = Input::Reply { at: &at, reply, by };
        while let Decision::Need(need) = rules::decide(&view, block, input, &facts)? {
            match need {
                Need::LogCommitted { stand_in: None } => {
                    facts.log_committed = self.commit_hidden_log(active).map(|()| true)?
                }
                Need::LogCommitted {
                    stand_in: Some(summary),
                } => {
                    facts.log_committed =
                        self.commit_session_log(active, &summary).map(|()| true)?
                }
                Need::Delivery(arena) => {
                    facts.delivery = Some(self.inspector.inspect(&view, active, arena)?)
                }
                Need::BuildTests { commit, checks } => {
                    facts.tested = Some(self.gate.test(
                        commit,
                        &checks,
                        TestOptions::for_block(&view.project, block),
                    )?);
                }
                Need::Proof(plan) => {
                    let (tested, proof) = self.prover.prove(&plan, active.workflow, Some(block))?;
                    (facts.tested, facts.proof) = (Some(tested), proof);
                }
                Need::Lander => return self.lander.land_claimed(&view, active),
                other => return Err(other.unexpected()),
            }
        }
        self.store.decide(block, input, &facts)
    }

    /// Commits the worker's log or, where it has written none, its summaries so far.
    fn commit_session_log(&self, active: ActiveBlock<'_>, summary: &str) -> Result<()> {
        const HEADING: &str = "What the worker said of its work:";
        let (branch, log) = (active.branch(), active.log_path());
        let arena = self
            .repo
            .checkout_of(&branch)?
            .filter(|arena| !arena.is_merging());
        let Some((arena, tip)) = arena.zip(self.repo.branch_tip(&branch)?) else {
            return Ok(());
        };
        let (path, said) = (
            arena.path.join(&log),
            text::indent(
                if summary.is_empty() {
                    "Nothing."
                } else {
                    summary
                },
                "> ",
            ),
        );
        if Path::new(&log)
            .ancestors()
            .any(|part| arena.path.join(part).is_symlink())
        {
            return Ok(());
        }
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

    /// Many projects ignore `logs/`, and then a worker's `git add -A` passes over its log.
    fn commit_hidden_log(&self, active: ActiveBlock<'_>) -> Result<()> {
        let (branch, log) = (active.branch(), active.log_path());
        let Some((arena, tip)) = self
            .repo
            .checkout_of(&branch)?
            .zip(self.repo.branch_tip(&branch)?)
        else {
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

pub(super) fn commit_log(arena: &Worktree, active: ActiveBlock<'_>) -> Result<()> {
    arena.commit_files(
        &[active.log_path().into()],
        &format!("{LOG_SUBJECT} {}", active.block),
    )
}
