//! The scaffold as one commit has it.

use std::sync::Arc;

use super::{BlockName, Layout, Prompts, Register, Row, Spec, Workflow, block};
use crate::error::{Error, Result};
use crate::git::{BlobId, CommitId};
use crate::project::Goal;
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

    fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)>;

    /// None if its file is missing, or has no heading.
    fn title(&self, block: &BlockName) -> Option<String>;
    /// One of the core docs, cut to fit a prompt.
    fn doc(&self, file: &str) -> Result<Option<String>>;

    fn goals(&self) -> Result<Vec<Goal>>;
}

impl Project {
    /// The row that someone means by `name`.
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

    pub fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)> {
        self.files
            .spec(block)
            .map(|(id, spec)| (id, spec.with_default_test(&self.workflow.gate)))
    }

    /// A block's spec, unless its file is missing or broken. `status` and `lint` say which.
    pub fn sound_spec(&self, block: &BlockName) -> Option<Arc<Spec>> {
        self.spec(block).ok().map(|(_, spec)| spec)
    }

    /// The findings that a reviewer may let pass.
    pub fn tolerated_findings(&self) -> Result<String> {
        let policy = self.files.doc(self.layout.policy)?.unwrap_or_default();
        Ok(block::directive(&policy, "findings")
            .map_or("none", |(value, _)| value)
            .to_owned())
    }
}
