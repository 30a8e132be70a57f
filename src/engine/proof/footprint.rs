//! Describes each file that a delivery changes, for the list of what to look at.

use super::{Part, Prover, Split};
use crate::error::Result;
use crate::project::Workflow;
use crate::project::sides::Side;
use crate::project::sides::hunks::Comparison;
use crate::rules::ProofPlan;
use crate::rules::footprint::TouchedFile;

impl Prover {
    /// Describes the files of a plan's delivery, other than the engine's own.
    pub fn footprint(&self, plan: &ProofPlan, workflow: &Workflow) -> Result<Vec<TouchedFile>> {
        let split: Split<'_> = self.split(plan, workflow)?;
        let layout = workflow.layout;
        let parts = split.parts.iter();
        parts
            .filter(|part| !layout.is_bookkeeping(part.path()))
            .map(|part| split.describe(part))
            .collect()
    }
}

impl Split<'_> {
    fn describe(&self, part: &Part) -> Result<TouchedFile> {
        let old: Vec<u8> = self.text(part.change.old)?.unwrap_or_default();
        let new: Vec<u8> = self.text(part.change.new)?.unwrap_or_default();
        let hunks = Comparison::of(&old, &new).hunks;
        let loses_lines: bool = hunks.iter().any(|hunk| !hunk.old.is_empty());
        Ok(TouchedFile {
            path: part.path().clone(),
            line: hunks.first().map_or(1, |hunk| hunk.new.start + 1),
            size: hunks.iter().map(|hunk| hunk.new.len()).sum(),
            changes_code: part.changes_code,
            changes_the_runner: part.changes_the_runner(),
            changes_dependencies: part.changes_code && part.is_about_dependencies(),
            rewrites_tests: part.side == Side::Test && part.had_tests && loses_lines,
        })
    }
}
