//! Makes a new block of the operator's sentence about one that has landed. No agent is asked.

use std::fmt::{self, Display};
use std::sync::Arc;

use derive_more::Constructor;

use super::BlockAdder;
use crate::engine::proof::Split;
use crate::engine::report::Changes;
use crate::engine::store::Store;
use crate::error::{Error, OrLog, Result};
use crate::git::Repo;
use crate::project::seed::{self, NewBlock};
use crate::project::{BlockName, Spec, Status, Via, lint, paths, slug};
use crate::rules::{Check, Standing, View, plan};

/// A revision that has been written, and is not yet part of the project.
pub struct Revision {
    /// The block that it revises.
    pub of: BlockName,
    pub block: NewBlock,
    /// The path that its file is to have.
    pub file: String,
}

/// A revision that has become part of the project.
pub struct KeptRevision {
    pub id: String,
    pub block: BlockName,
    /// False if the trunk takes only pull requests, so that the block is in the working tree.
    pub is_committed: bool,
}

/// Writes revisions, and commits them.
#[derive(Constructor)]
pub struct Reviser {
    repo: Arc<Repo>,
    store: Arc<Store>,
    changes: Arc<Changes>,
    adder: Arc<BlockAdder>,
}

impl Reviser {
    /// Writes the block that does `request` to `old`. Refuses unless that block is done.
    pub fn draft(&self, old: &BlockName, request: &str) -> Result<Revision> {
        let view: View = self.store.view()?;
        view.viewpoint.caller.check_operator("revise a block")?;
        let row = view.row(old)?;
        if view.standings().standing(row) != Standing::Done {
            let help: String = match view.in_flight(old) {
                Some(_) => format!("git tron tell {} \"…\" reaches its worker", row.id),
                None => format!("edit {}", view.project.layout.spec(old)),
            };
            return Err(
                Error::refused(format!("{old} is not done, so it has nothing to revise"))
                    .help(help),
            );
        }

        let (_, spec) = view.project.spec(old)?;
        // A block that was adopted, or done before the engine came, has no known change.
        let tests = self.test_files_of(&view, old, &spec);
        let tests: Vec<String> = tests.or_log("find a block's tests").unwrap_or_default();
        let text = plan::revision_of(old, &spec, &tests, &view.project.workflow.gate, request)?;

        let mut taken = self.adder.taken_names(&view)?;
        let id: String = taken.take_id();
        let wanted: String = slug(&format!("revise {old}")).unwrap_or_else(|| "revision".into());
        let name: BlockName = taken.take_name(&wanted, &id)?;
        Ok(Revision {
            of: old.clone(),
            file: view.project.layout.spec(&name),
            block: NewBlock {
                id,
                name,
                needs: vec![row.id.clone()],
                status: Status::Todo,
                text,
            },
        })
    }

    /// Commits `revision` to the trunk or, if that takes only pull requests, writes it into the
    /// working tree.
    pub fn keep(&self, revision: &Revision) -> Result<KeptRevision> {
        let view: View = self.store.transact(|tx| tx.view())?;
        let blocks: &[NewBlock] = std::slice::from_ref(&revision.block);
        let is_committed: bool = view.project.workflow.landing.via != Via::PullRequest;
        if is_committed {
            let sentence: String = format!("Plan a revision of {}", revision.of);
            self.adder.add(&view, blocks, &sentence)?;
        } else {
            let _lock = self.repo.lock("scaffold")?;
            let top = &self.repo.here.path;
            let layout = view.project.layout;
            let batch = self.repo.batch("revision");
            batch.settle()?;
            seed::add_blocks(top, layout, &lint::register(top, layout)?, blocks, &batch)?;
        }
        Ok(KeptRevision {
            id: revision.block.id.clone(),
            block: revision.block.name.clone(),
            is_committed,
        })
    }

    /// Returns a pattern for each file in which `block` has added or changed tests.
    fn test_files_of(&self, view: &View, block: &BlockName, spec: &Spec) -> Result<Vec<String>> {
        let workflow = &view.project.workflow;
        let span = self.changes.of(view, block)?;
        let checks: Vec<Check> = Check::build(spec, &workflow.gate);
        let commands: Vec<&str> = checks.iter().map(|check| check.command.as_str()).collect();
        let split = Split::new(&self.repo, workflow, &commands, span.from, span.to)?;
        let tests = split.parts.iter().filter(|part| {
            part.changes_tests && !part.changes_the_runner() && part.change.new.is_some()
        });
        let renames = self.repo.renames(span.to, view.project.commit)?;
        let names_now = tests.map(|part| {
            let rename = renames.iter().find(|(old, _)| old == part.path());
            rename.map_or(part.path(), |(_, new)| new)
        });
        Ok(names_now.map(|path| paths::pattern_for(path)).collect())
    }
}

impl Display for KeptRevision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, block, .. } = self;
        if self.is_committed {
            write!(f, "Committed {block} as block {id}.")
        } else {
            write!(f, "Wrote {block} as block {id}, in the working tree.")
        }
    }
}
