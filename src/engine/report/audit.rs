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
use crate::state::{Head, Journal, Mark, Record, Snapshot};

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
    /// What each check of the proof showed.
    pub proof: Vec<String>,
    pub confirmed: Option<usize>,
    pub built_by: Option<String>,
    pub reviewed_by: Vec<String>,
    pub landing: Option<CommitId>,
    /// The last of the worker's own commits, if they were squashed.
    pub delivery: Option<CommitId>,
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
        let tip = commit
            .or(self.repo.branch_tip(&self.trunk.name)?)
            .map_or_else(|| self.trunk.tip(), Ok)?;
        // As a fresh clone would see it. Only what was done when a journal began is for that
        // journal to say.
        let (fresh, journal) = (
            self.reader.begin(Head::default(), tip)?,
            self.journal.head()?.state,
        );
        let (project, chains) = (
            fresh.project()?,
            Chains::read(&self.repo, &self.scaffold, tip)?,
        );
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
        if rerun == Rerun::Yes {
            self.rerun(&project, &mut audited)?;
        }
        Ok(audited)
    }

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
                let run = || {
                    self.gate
                        .test(project.commit, std::slice::from_ref(&check), options)
                };
                let failure = failures
                    .get(&check.command)
                    .cloned()
                    .map_or_else(|| run().map(|tested| tested.failure), Ok)?;
                entry.missing.extend(
                    failure
                        .iter()
                        .map(|failure| format!("a green run: {failure}")),
                );
                failures.insert(check.command, failure);
            }
            entry.ok = entry.missing.is_empty();
        }
        Ok(())
    }
}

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
    let (basis, missing) = match stamp {
        Some((commit, record)) => (
            if record.mark == Mark::Adopted {
                Basis::Adopted
            } else {
                Basis::Verdict
            },
            chains.gaps(*commit, record)?,
        ),
        None if baseline
            .verdicts
            .get(block)
            .is_some_and(|verdict| verdict.at.is_none()) =>
        {
            (Basis::Predates, Vec::new())
        }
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
        block: record.block,
        title: project.files.title(block),
        ok: missing.is_empty(),
        basis,
        commit: stamp.map(|(commit, _)| *commit),
        spec: record.spec,
        tests: record.tests,
        proof: record.proof,
        confirmed: record.confirmed,
        self_review: record
            .built_by
            .as_ref()
            .is_some_and(|builder| record.reviewed_by.contains(builder)),
        built_by: record.built_by,
        reviewed_by: record.reviewed_by,
        landing: record.landing,
        delivery: record.delivery,
        log: record.log,
        overrides: record.overrides,
        missing,
    })
}
