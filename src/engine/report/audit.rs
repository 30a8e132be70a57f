//! `audit`: checks every `done` against the trunk's history.

use std::collections::HashMap;
use std::sync::Arc;

use derive_more::Constructor;
use serde::Serialize;

use crate::engine::gate::{Gate, TestOptions};
use crate::engine::reconcile::Chains;
use crate::engine::store::{Reader, Trunk};
use crate::error::Result;
use crate::git::{BlobId, CommitId, Repo};
use crate::project::{BlockName, Project, Row, Scaffold, Status};
use crate::rules::Check;
use crate::rules::verdicts::TrunkRecords;
use crate::state::{Attention, Head, Journal, Mark, Record, Snapshot};

/// One `done` row, with the links of its chain that were found and those that were not.
#[derive(Debug, Serialize)]
pub struct Audited {
    pub id: String,
    pub block: BlockName,
    pub title: Option<String>,
    pub ok: bool,
    pub basis: Basis,
    /// The commit that carries the verdict.
    pub commit: Option<CommitId>,
    pub spec: Option<BlobId>,
    pub tests: Vec<String>,
    /// The commands that passed at the end of its train, and were not run on its own commit.
    pub train_tests: Vec<String>,
    /// What each check of the proof showed.
    pub proof: Vec<String>,
    /// What looked like a cut corner, and landed all the same. Only a clone with the journal knows.
    pub suspect: Vec<Attention>,
    pub confirmed: Option<usize>,
    pub tests_by: Option<String>,
    pub built_by: Option<String>,
    pub reviewed_by: Vec<String>,
    pub landing: Option<CommitId>,
    /// The last of the worker's own commits, if they were squashed.
    pub delivery: Option<CommitId>,
    pub log: Option<String>,
    /// Whether whoever built the block also reviewed it.
    pub self_review: bool,
    pub overrides: Vec<String>,
    /// The links of the chain that were not found. Empty if the row is `ok`.
    pub missing: Vec<String>,
}

/// What a row's `done` rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// A verdict that the engine stamped on the trunk.
    Verdict,
    /// The operator's override.
    Adopted,
    /// The block was done before the project used the engine.
    Predates,
    /// Nothing bears the status out.
    None,
}

/// Whether an audit also runs each done block's tests again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rerun {
    Yes,
    No,
}

/// Follows each `done` back to its proof. It needs only the trunk's history, so it works in a fresh
/// clone.
#[derive(Constructor)]
pub struct Auditor {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    trunk: Arc<Trunk>,
    journal: Arc<Journal>,
    reader: Arc<Reader>,
    gate: Arc<Gate>,
}

impl Auditor {
    /// Audits every `done` row of `commit`, or of the trunk.
    pub fn audit(&self, commit: Option<CommitId>, rerun: Rerun) -> Result<Vec<Audited>> {
        if let Some(error) = self
            .repo
            .shallow_error("an audit needs the trunk's whole history")
        {
            return Err(error);
        }
        let local_tip = self.repo.branch_tip(&self.trunk.name)?;
        let tip = match commit.or(local_tip) {
            Some(tip) => tip,
            None => self.trunk.tip()?,
        };

        // The trunk is read as a fresh clone would see it. This clone's journal is asked only which
        // blocks were done already when it began, and what was suspect in each.
        let fresh = self.reader.begin(Head::default(), tip)?;
        let journal = self.journal.head()?.state;
        let project = fresh.project()?;
        let chains = Chains::read(&self.repo, &self.scaffold, tip)?;
        let baseline = if chains.history().beginning.is_none() && journal.trunk.is_some() {
            &journal
        } else {
            &fresh.state
        };

        let done = project
            .register
            .rows()
            .iter()
            .filter(|row| row.status == Status::Done);
        let mut audited = done
            .map(|row| audit_row(&chains, &project, row, baseline))
            .collect::<Result<Vec<_>>>()?;
        for entry in &mut audited {
            entry.suspect = journal.attention_of(&entry.block);
            entry.suspect.retain(|item| item.kind.is_suspect());
        }
        if rerun == Rerun::Yes {
            self.rerun(&project, &mut audited)?;
        }
        Ok(audited)
    }

    /// Runs each audited block's own tests again, each command once, and adds every failure to what
    /// the block is missing.
    fn rerun(&self, project: &Project, audited: &mut [Audited]) -> Result<()> {
        let mut failures = HashMap::<String, Option<String>>::new();
        for entry in audited {
            let Some(spec) = project.sound_spec(&entry.block) else {
                continue;
            };
            let options = TestOptions {
                baseline: None,
                use_cache: false,
                ..TestOptions::for_block(project, &entry.block)
            };
            for check in Check::own(&spec, options.settings) {
                let failure = match failures.get(&check.command) {
                    Some(known) => known.clone(),
                    None => {
                        let checks = std::slice::from_ref(&check);
                        self.gate
                            .test(project.commit, checks, options)?
                            .failure_text()
                    }
                };
                if let Some(failure) = &failure {
                    entry.missing.push(format!("a green run: {failure}"));
                }
                failures.insert(check.command, failure);
            }
            entry.ok = entry.missing.is_empty();
        }
        Ok(())
    }
}

/// Audits one `done` row against the trunk's history. `baseline` says which blocks were done before
/// the project used the engine.
fn audit_row(
    chains: &Chains<'_>,
    project: &Project,
    Row { id, block, .. }: &Row,
    baseline: &Snapshot,
) -> Result<Audited> {
    let stamp = chains
        .history()
        .stamps
        .get(block)
        .filter(|(_, record)| record.is_done());
    let predates_engine = baseline
        .verdicts
        .get(block)
        .is_some_and(|verdict| verdict.at.is_none());
    let (basis, missing) = match stamp {
        Some((commit, record)) => {
            let basis = if record.mark == Mark::Adopted {
                Basis::Adopted
            } else {
                Basis::Verdict
            };
            (basis, chains.gaps(*commit, record)?)
        }
        None if predates_engine => (Basis::Predates, Vec::new()),
        None => (
            Basis::None,
            vec!["a verdict: the status was not stamped by the engine".to_owned()],
        ),
    };
    let record = stamp.map_or_else(
        || Record::new(Mark::Done, block),
        |(_, record)| record.clone(),
    );
    Ok(Audited {
        id: id.to_owned(),
        proof: record.proof_lines(),
        suspect: Vec::new(),
        log: record.log_path(project.layout),
        block: record.block,
        title: project.files.title(block),
        ok: missing.is_empty(),
        basis,
        commit: stamp.map(|(commit, _)| *commit),
        spec: record.spec,
        tests: record.tests,
        train_tests: record.train_tests,
        confirmed: record.confirmed,
        self_review: record
            .built_by
            .as_ref()
            .is_some_and(|builder| record.reviewed_by.contains(builder)),
        tests_by: record.tests_by,
        built_by: record.built_by,
        reviewed_by: record.reviewed_by,
        landing: record.landing,
        delivery: record.delivery,
        overrides: record.overrides,
        missing,
    })
}
