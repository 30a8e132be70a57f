//! The scaffold as one commit has it.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::git::{BlobId, CommitId};
use crate::project::spec::Directive;
use crate::project::{BlockName, Goal, Layout, Prompts, Register, Row, Spec, Workflow};
use crate::text;

/// A project's register, settings, prompts and block files, as of one commit.
///
/// A commit never changes, so a project is a value: asking it the same thing twice gives the same
/// answer, and the rules may hold one. The engine always reads it from the trunk, and never from a
/// delivery.
#[derive(Clone)]
pub struct Project {
    pub commit: CommitId,
    pub layout: &'static Layout,
    pub register: Arc<Register>,
    pub workflow: Arc<Workflow>,
    pub prompts: Arc<Prompts>,
    pub files: Arc<dyn ProjectFiles>,
}

/// The files that are read only when they are asked for, since a register may have a hundred
/// thousand blocks.
pub trait ProjectFiles: Send + Sync {
    /// The blob of a block's file. It names the version of the spec that a verdict is bound to.
    fn spec_id(&self, block: &BlockName) -> Option<BlobId>;

    /// A block's file, parsed, with its blob. A missing or broken file is an error.
    fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)>;

    /// A block's title. None if the block's file is missing, or has no heading.
    fn title(&self, block: &BlockName) -> Option<String>;
    /// The text of a document such as `context.md`, cut to fit a prompt. None if there is no such
    /// file.
    fn doc(&self, file: &str) -> Result<Option<String>>;

    fn goals(&self) -> Result<Vec<Goal>>;
}

impl Project {
    /// The row with this id or block name, in any case. An unknown name is an error.
    pub fn find(&self, name: &str) -> Result<&Row> {
        self.register.find(name).ok_or_else(|| {
            Error::invalid(format!(
                "the trunk's {} has no block `{}`",
                self.layout.register,
                text::one_line(name, 120)
            ))
            .help("git tron status lists the blocks; a new one counts once it is committed")
        })
    }

    pub fn spec_id(&self, block: &BlockName) -> Option<BlobId> {
        self.files.spec_id(block)
    }

    /// A block's spec, with its blob. A spec with no `test:` gets the project's.
    pub fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)> {
        let (id, spec) = self.files.spec(block)?;
        let project_test = self.workflow.gate.test.as_deref();
        Ok((id, spec.with_default_test(project_test)))
    }

    /// A block's spec, unless its file is missing or broken. `status` and `lint` say which.
    pub fn sound_spec(&self, block: &BlockName) -> Option<Arc<Spec>> {
        self.spec(block).ok().map(|(_, spec)| spec)
    }

    /// The findings that a reviewer may let pass: the `findings:` line of `policy.md`, or "none".
    pub fn tolerated_findings(&self) -> Result<String> {
        let policy = self.files.doc(self.layout.policy)?.unwrap_or_default();
        let findings = Directive::find(&policy, "findings").map_or("none", |line| line.value);
        Ok(findings.to_owned())
    }
}
