//! Where a project keeps its scaffold and its bookkeeping.

use std::path::Path;

use super::is_under;
use crate::error::Error;
use crate::project::BlockName;

/// The paths of the files that mean something to the engine, from the top of the repository.
///
/// No other code spells them. The *scaffold* is what people write to direct the work; the
/// *bookkeeping* is what the engine and the workers write to record it. Everything that is not
/// bookkeeping is a commit's *content*.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    /// The folder that all the others are in, with its slash. It is empty for the top.
    pub home: &'static str,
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
    /// The folder of goals that blocks were planned for.
    pub goals: &'static str,
}

impl Layout {
    /// What follows a block's name in the name of its verdict file.
    pub const VERDICT_SUFFIX: &'static str = "-verdict.md";

    /// Everything at the top of the repository.
    pub const TOP_LEVEL: &'static Self = &Self {
        home: "",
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
        goals: ".tron/goals",
    };

    /// Everything in one folder. Nothing else at the top is ours.
    pub const COMPACT: &'static Self = &Self {
        home: ".tron/",
        register: ".tron/pipeline.md",
        reviews: ".tron/reviews.md",
        workflow: ".tron/workflow.toml",
        context: ".tron/context.md",
        principles: ".tron/principles.md",
        playbook: ".tron/playbook.md",
        policy: ".tron/policy.md",
        blocks: ".tron/blocks",
        logs: ".tron/logs",
        custom: ".tron",
        goals: ".tron/goals",
    };

    /// The layout of a working tree, if it has a register.
    pub fn in_folder(top: &Path) -> Option<&'static Self> {
        [Self::COMPACT, Self::TOP_LEVEL]
            .into_iter()
            .find(|layout| top.join(layout.register).is_file())
    }

    pub fn is_compact(&self) -> bool {
        self == Self::COMPACT
    }

    /// Makes one of the layout's paths relative to `home`.
    pub fn name_of<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(self.home).unwrap_or(path)
    }

    /// The path of the other layout's register, which a project must not have as well.
    pub fn rival_register(&self) -> &'static str {
        if self.is_compact() {
            Self::TOP_LEVEL.register
        } else {
            Self::COMPACT.register
        }
    }

    /// The error for a project that has a register in both layouts' places.
    pub(in crate::project) fn two_registers() -> Error {
        Error::invalid(format!(
            "there is a register in both {} and {}",
            Self::TOP_LEVEL.register,
            Self::COMPACT.register
        ))
        .help("keep one: move the other's rows and block files to it, and remove that")
    }

    /// The path of a block's file.
    pub fn spec(&self, block: &BlockName) -> String {
        format!("{}/{block}.md", self.blocks)
    }

    /// The path of a goal's file.
    pub fn goal(&self, name: &str) -> String {
        format!("{}/{name}.md", self.goals)
    }

    /// The path of a block's session log.
    pub fn log(&self, block: &BlockName) -> String {
        format!("{}/{block}-session.md", self.logs)
    }

    /// The path of the file that holds a block's reviews and its record, if it was built on a
    /// goal's branch. With a file for each block, two such branches do not conflict.
    pub fn verdict(&self, block: &BlockName) -> String {
        format!("{}/{block}{}", self.logs, Self::VERDICT_SUFFIX)
    }

    /// Whether `path` is a block's verdict file, which only the engine writes.
    pub fn is_verdict(&self, path: &Path) -> bool {
        self.is_log(path) && path.to_string_lossy().ends_with(Self::VERDICT_SUFFIX)
    }

    /// The files that only the engine writes. No delivery may touch these.
    pub fn engine_files(&self) -> [&'static str; 2] {
        [self.register, self.reviews]
    }

    /// The files and folders that no delivery may touch, unless its `editable-paths:` opens them.
    pub fn scaffold(&self) -> [&'static str; 8] {
        let Self {
            register,
            reviews,
            blocks,
            workflow,
            context,
            policy,
            principles,
            custom,
            ..
        } = *self;
        [
            register, reviews, blocks, workflow, context, policy, principles, custom,
        ]
    }

    /// The documents that `start` needs, since every agent is told to read them. A compact project
    /// has its own `AGENTS.md`.
    pub fn required_docs(&self) -> Vec<&'static str> {
        if self.is_compact() {
            Vec::new()
        } else {
            vec![self.context, self.principles]
        }
    }

    /// Whether `path` is in the scaffold. Session logs and the playbook are not, even when they lie
    /// in `.tron/`.
    pub fn is_scaffold(&self, path: &Path) -> bool {
        is_under(path, &self.scaffold()) && !self.is_log(path) && path != Path::new(self.playbook)
    }

    /// Whether `path` is a Markdown file directly in the folder of session logs.
    pub fn is_log(&self, path: &Path) -> bool {
        path.parent() == Some(Path::new(self.logs))
            && path.extension().is_some_and(|extension| extension == "md")
    }

    /// Whether `path` is the register, `reviews.md` or a session log.
    pub fn is_bookkeeping(&self, path: &Path) -> bool {
        self.engine_files()
            .iter()
            .any(|file| path == Path::new(file))
            || self.is_log(path)
    }
}
