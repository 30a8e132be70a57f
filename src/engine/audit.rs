//! Follows each `done` back through the trunk's history: spec, tests, evidence, review, landing and wrap.

use std::collections::HashSet;

use serde::Serialize;

use super::Engine;
use super::gate::{Check, Trial};
use super::transaction::Transaction;
use crate::error::Result;
use crate::git::{BlobId, Change, CommitId, Folder};
use crate::project::paths::{LOGS, REGISTER, REVIEWS, is_bookkeeping};
use crate::project::{BlockName, Project, Status, Word};
use crate::rules::{self, History, REVERT};
use crate::state::{Head, MARK, Mark, Record, Snapshot};

#[derive(Debug, Serialize)]
pub struct Audited {
    pub id: String,
    pub block: BlockName,
    pub ok: bool,
    pub basis: Basis,
    /// The commit that carries the verdict.
    pub commit: Option<CommitId>,
    pub spec: Option<BlobId>,
    pub tests: Vec<String>,
    pub confirmed: Option<usize>,
    pub built_by: Option<String>,
    pub reviewed_by: Vec<String>,
    pub landing: Option<CommitId>,
    pub log: Option<String>,
    pub self_review: bool,
    pub overrides: Vec<String>,
    pub missing: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Verdict,
    /// The operator's override.
    Adopted,
    /// It was done before the engine came.
    Predates,
    None,
}

/// The trunk's history, ready for checking one record after another.
pub(super) struct Chains<'e> {
    engine: &'e Engine,
    tip: CommitId,
    pub history: History,
    /// What the tip has. Nearly every record is borne out there, without a look at its own commit.
    approvals: HashSet<String>,
    logs: Folder,
}

impl<'e> Chains<'e> {
    pub fn read(engine: &'e Engine, tip: CommitId) -> Result<Self> {
        let repo = &engine.repo;
        let logs = repo.folder(repo.tree_of(tip)?)?.folder(LOGS).map(|logs| repo.folder(logs)).transpose()?;
        let (mut history, reviews) =
            (History::read(&repo.commits_mentioning(tip, &[MARK, REVERT])?), reviews(engine, tip)?);
        settle_rivals(engine, tip, &mut history)?;
        // A host that squashes the bookkeeping's pull request may drop its messages, so there the file has the records.
        for record in Record::all_in(&reviews).into_iter().rev() {
            history.stamps.entry(record.block.clone()).or_insert((tip, record));
        }
        if history.beginning.is_none() && !history.stamps.is_empty() {
            let first = repo.first_to_add(tip, REVIEWS, MARK)?;
            history.beginning = first
                .and_then(|first| Some((*first.parents.first()?, Record::all_in(&reviews).first()?.unproven.clone())));
        }
        Ok(Self { engine, tip, history, approvals: headings(&reviews), logs: logs.unwrap_or_default() })
    }

    /// What is missing from the chain that `record`, in `commit`, claims.
    pub fn gaps(&self, commit: CommitId, record: &Record) -> Result<Vec<String>> {
        let (Engine { repo, scaffold, .. }, block) = (self.engine, &record.block);
        if record.mark == Mark::Adopted {
            return Ok(Vec::from_iter(record.overrides.is_empty().then(|| "a reason for the adoption".to_owned())));
        }
        let mut spec_matches = false;
        for at in [Some(self.tip), Some(commit), record.landing].into_iter().flatten().filter(|&at| repo.has(at)) {
            spec_matches = spec_matches || (record.spec.is_some() && scaffold.spec_id(repo, at, block)? == record.spec);
        }
        let approval = rules::review_heading(block, Word::Approved);
        let reviewed =
            self.approvals.contains(&approval) || headings(&reviews(self.engine, commit)?).contains(&approval);
        let logged = match &record.log {
            Some(log) => {
                self.logs.file(log.trim_start_matches("logs/")).is_some() || repo.file_in(commit, log)?.is_some()
            }
            None => true,
        };
        let links = [
            (spec_matches, "a spec that matches the block's file"),
            (record.content.is_some(), "the content that was tested"),
            (record.confirmed.is_some(), "evidence for its criteria"),
            (!record.reviewed_by.is_empty() && reviewed, "an approval in reviews.md"),
            (record.landing.is_some(), "a landing"),
            (!record.landing.is_some_and(|at| self.history.is_reverted(at)), "its landing, which was reverted"),
            (!self.was_rewritten_away(commit, record)?, "its work, which a rewrite of the trunk has lost"),
            (logged, "its session log"),
        ];
        Ok(links.into_iter().filter(|(holds, _)| !holds).map(|(_, link)| link.to_owned()).collect())
    }

    /// A rebase keeps a stamp even when it drops the work below it. Then landing that work again would change
    /// something. Only a clone that still has the old landing can tell.
    fn was_rewritten_away(&self, stamp: CommitId, record: &Record) -> Result<bool> {
        let repo = &self.engine.repo;
        let Some(landing) = record.landing.filter(|&landing| repo.has(landing)) else { return Ok(false) };
        let before = repo.commit(landing)?.parents.first().copied();
        let Some(before) = before.filter(|_| !repo.contains(stamp, landing).unwrap_or(true)) else { return Ok(false) };
        let tree = repo.tree_of(stamp)?;
        let again = repo.merge(repo.write_scratch(tree, &[before])?, landing)?;
        let is_lost = |change: &Change| !is_bookkeeping(&change.path) && !again.conflicts.contains(&change.path);
        Ok(repo.diff(tree, again.tree)?.iter().any(is_lost))
    }
}

/// Two sides of a merge may each have stamped a block, and git lists either first. A `done` that no later stamp took
/// back stands, if the merge kept it in the register.
fn settle_rivals(engine: &Engine, tip: CommitId, history: &mut History) -> Result<()> {
    let repo = &engine.repo;
    let register = repo.file_in(tip, REGISTER)?.and_then(|blob| engine.scaffold.register(repo, blob).ok());
    let is_marked_done = |block: &BlockName| {
        register.as_ref().and_then(|register| register.row(block)).is_some_and(|row| row.status == Status::Done)
    };
    for (block, earlier) in history.earlier.iter().filter(|(block, _)| is_marked_done(block)) {
        let Some(at) = earlier.iter().position(|(_, record)| record.is_done()) else { continue };
        let mut rivals = history.stamps.get(block).into_iter().chain(&earlier[..at]);
        if rivals.all(|(rival, _)| repo.contains(*rival, earlier[at].0).is_ok_and(|follows| !follows)) {
            history.stamps.insert(block.clone(), earlier[at].clone());
        }
    }
    Ok(())
}

pub(super) fn reviews(engine: &Engine, commit: CommitId) -> Result<String> {
    let bytes = engine.repo.file_in(commit, REVIEWS)?.map(|blob| engine.repo.read(blob)).transpose()?;
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).replace("\r\n", "\n"))
}

fn headings(reviews: &str) -> HashSet<String> {
    reviews.lines().filter(|line| line.starts_with("## ")).map(String::from).collect()
}

impl Engine {
    /// Audits every `done` row of `commit`, or of the trunk. With `rerun`, their tests are run again there.
    pub fn audit(&self, commit: Option<CommitId>, rerun: bool) -> Result<Vec<Audited>> {
        if let Some(error) = self.repo.shallow_error("an audit needs the trunk's whole history") {
            return Err(error);
        }
        let tip = commit.map_or_else(|| self.repo.branch_tip(&self.trunk)?.map_or_else(|| self.tip(), Ok), Ok)?;
        // As a fresh clone would see it. Only what was done when a journal began is for that journal to say.
        let fresh = Transaction::begin(self, Head::default(), tip)?;
        let (project, chains, journal) =
            (fresh.project()?, Chains::read(self, tip)?, self.journal.head(&self.repo)?.state);
        let baseline =
            if chains.history.beginning.is_none() && journal.trunk.is_some() { &journal } else { &fresh.state };
        let mut audited = Vec::new();
        for row in project.register.rows().iter().filter(|row| row.status == Status::Done) {
            audited.push(self.audit_block(&chains, &row.id, &row.block, baseline)?);
        }
        if rerun {
            self.rerun(&project, &mut audited)?;
        }
        Ok(audited)
    }

    fn audit_block(&self, chains: &Chains<'_>, id: &str, block: &BlockName, baseline: &Snapshot) -> Result<Audited> {
        let stamp = chains.history.stamps.get(block).filter(|(_, record)| record.is_done());
        let (basis, missing) = match stamp {
            Some((commit, record)) => (
                if record.mark == Mark::Adopted { Basis::Adopted } else { Basis::Verdict },
                chains.gaps(*commit, record)?,
            ),
            None if baseline.verdicts.get(block).is_some_and(|verdict| verdict.at.is_none()) => {
                (Basis::Predates, Vec::new())
            }
            None => (Basis::None, vec!["a verdict: the status was not stamped by the engine".to_owned()]),
        };
        let record = stamp.map_or_else(|| Record::new(Mark::Done, block), |(_, record)| record.clone());
        Ok(Audited {
            id: id.to_owned(),
            block: record.block,
            ok: missing.is_empty(),
            basis,
            commit: stamp.map(|(commit, _)| *commit),
            spec: record.spec,
            tests: record.tests,
            confirmed: record.confirmed,
            self_review: record.built_by.as_ref().is_some_and(|builder| record.reviewed_by.contains(builder)),
            built_by: record.built_by,
            reviewed_by: record.reviewed_by,
            landing: record.landing,
            log: record.log,
            overrides: record.overrides,
            missing,
        })
    }

    fn rerun(&self, project: &Project<'_>, audited: &mut [Audited]) -> Result<()> {
        let (gate, mut failures) = (&project.workflow.gate, std::collections::HashMap::<String, Option<String>>::new());
        for entry in audited {
            let Ok((_, spec)) = project.spec(&entry.block) else { continue };
            for check in Check::distinct(Check::own(&spec, gate)) {
                if !failures.contains_key(&check.command) {
                    let trial = Trial { gate, block: Some(&entry.block), trunk: None, reuse: false };
                    failures.insert(
                        check.command.clone(),
                        self.test(project.commit, std::slice::from_ref(&check), trial)?.failure,
                    );
                }
                entry.missing.extend(
                    failures.get(&check.command).into_iter().flatten().map(|failure| format!("a green run: {failure}")),
                );
            }
            entry.ok = entry.missing.is_empty();
        }
        Ok(())
    }
}
