//! Where a project keeps its scaffold and its bookkeeping.

use std::path::Path;

use super::BlockName;
use super::paths::is_under;

/// The paths of the files that mean something to the engine, from the top of the repository.
///
/// No other code spells them. The *scaffold* is what people write to direct the work; the *bookkeeping* is what the
/// engine and the workers write to record it. Everything that is not bookkeeping is a commit's *content*.
#[derive(Debug)]
pub struct Layout {
    pub register: &'static str,
    pub reviews: &'static str,
    pub workflow: &'static str,
    pub context: &'static str,
    pub principles: &'static str,
    pub playbook: &'static str,
    pub policy: &'static str,
    /// The folder of block files.
    pub blocks: &'static str,
    /// The folder of session logs.
    pub logs: &'static str,
    /// The folder that holds a project's own `prompts/` and `personas/`.
    pub custom: &'static str,
}

impl Layout {
    /// Everything at the top of the repository.
    pub const TOP_LEVEL: &'static Self = &Self {
        register: "pipeline.md",
        reviews: "reviews.md",
        workflow: "workflow.toml",
        context: "context.md",
        principles: "principles.md",
        playbook: "playbook.md",
        policy: "policy.md",
        blocks: "blocks",
        logs: "logs",
        custom: ".tron",
    };

    pub fn spec(&self, block: &BlockName) -> String {
        format!("{}/{block}.md", self.blocks)
    }

    pub fn log(&self, block: &BlockName) -> String {
        format!("{}/{block}-session.md", self.logs)
    }

    /// What only the engine writes. No delivery may touch these.
    pub fn engine_files(&self) -> [&'static str; 2] {
        [self.register, self.reviews]
    }

    /// What no delivery may touch, unless its `editable-paths:` opens it.
    pub fn scaffold(&self) -> [&'static str; 8] {
        let Self { register, reviews, blocks, workflow, context, policy, principles, custom, .. } = *self;
        [register, reviews, blocks, workflow, context, policy, principles, custom]
    }

    /// The documents that `start` needs, since every agent is told to read them.
    pub fn required_docs(&self) -> [&'static str; 2] {
        [self.context, self.principles]
    }

    pub fn is_scaffold(&self, path: &Path) -> bool {
        is_under(path, &self.scaffold())
    }

    pub fn is_log(&self, path: &Path) -> bool {
        path.parent() == Some(Path::new(self.logs)) && path.extension().is_some_and(|extension| extension == "md")
    }

    pub fn is_bookkeeping(&self, path: &Path) -> bool {
        self.engine_files().iter().any(|file| path == Path::new(file)) || self.is_log(path)
    }
}
