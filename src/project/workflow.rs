//! `workflow.toml`: what a project decides for every machine that runs it.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::BranchPrefix;
use super::flow::{Flow, WrittenPhase};
use super::message::MessageTemplate;
use super::paths::{PathSet, TestPaths, is_under};
use super::{Layout, Prompts, ProofLevel, instructions, without_bom};
use crate::error::{Error, Result};

/// A project's settings: its limits, its gate, its way of landing, and the phases that its blocks
/// go through.
#[derive(Clone, Debug)]
pub struct Workflow {
    pub layout: &'static Layout,
    pub limits: Limits,
    pub gate: GateSettings,
    pub landing: LandingSettings,
    /// The worker gives its evidence and its log with its claim.
    pub is_lean: bool,
    flow: Flow,
    wrap_first: Flow,
}

/// Which order a block takes its phases in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhaseOrder {
    AsWritten,
    /// The wrap comes ahead of the window, so that the engine can land alone: for the train and for
    /// pull requests.
    WrapFirst,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    version: Option<Spanned<u32>>,
    #[serde(rename = "name")]
    _name: String,
    flow: Option<Spanned<FlowName>>,
    limits: Limits,
    gate: GateSettings,
    landing: LandingSettings,
    phase: Vec<Spanned<WrittenPhase>>,
}

/// The flows that are built in.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FlowName {
    Default,
    Lean,
}

/// A whole number of 1 or more.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "i64")]
pub struct Limit(NonZeroU32);

impl Limit {
    const fn of(number: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(number - 1))
    }

    pub fn get(self) -> u32 {
        self.0.get()
    }
}

impl TryFrom<i64> for Limit {
    type Error = &'static str;

    fn try_from(number: i64) -> Result<Self, Self::Error> {
        u32::try_from(number)
            .ok()
            .and_then(NonZeroU32::new)
            .map(Self)
            .ok_or("a limit is a whole number of 1 or more")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub phase_turns: Limit,
    pub review_cycles: Limit,
    pub gate_fails: Limit,
    pub max_parallel: Limit,
    pub turn_seconds: Limit,
    /// How long an agent's program may print nothing.
    idle_seconds: Option<Limit>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            phase_turns: Limit::of(40),
            review_cycles: Limit::of(2),
            gate_fails: Limit::of(2),
            max_parallel: Limit::of(2),
            turn_seconds: Limit::of(900),
            idle_seconds: None,
        }
    }
}

impl Limits {
    pub fn idle(&self) -> Option<Duration> {
        self.idle_seconds
            .map(|seconds| Duration::from_secs(seconds.get().into()))
    }

    pub fn turn(&self) -> Duration {
        Duration::from_secs(self.turn_seconds.get().into())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GateSettings {
    /// The test of a block that has no `test:` of its own.
    pub test: Option<String>,
    pub verify: Option<String>,
    regression: Option<bool>,
    pub setup: Option<String>,
    pub keep: Vec<String>,
    pub env: Vec<String>,
    pub allow: Vec<String>,
    pub cache: bool,
    pub serial: bool,
    pub docs: PathSet,
    /// The level of a block that has no `proof:` of its own.
    pub proof: ProofLevel,
    /// None leaves the test side to the conventions.
    pub tests: Option<TestPaths>,
    /// How long the third check may take.
    proof_seconds: u32,
    /// The seconds that `verify` and `setup` may take.
    timeout: Limit,
}

impl Default for GateSettings {
    fn default() -> Self {
        Self {
            test: None,
            verify: None,
            regression: None,
            setup: None,
            keep: ["target", "node_modules", ".venv"].map(String::from).into(),
            env: Vec::new(),
            allow: Vec::new(),
            cache: true,
            serial: false,
            docs: PathSet::try_from(vec!["*.md".to_owned(), "docs/".to_owned()])
                .unwrap_or_default(),
            proof: ProofLevel::None,
            tests: None,
            proof_seconds: 120,
            timeout: Limit::of(300),
        }
    }
}

impl GateSettings {
    pub fn regression(&self) -> bool {
        self.regression.unwrap_or(self.verify.is_none())
    }

    /// Whether a path is one of the build caches, or is in one.
    pub fn is_cache(&self, path: &Path) -> bool {
        self.caches()
            .any(|cache| path.starts_with(cache) || path.iter().any(|part| part == cache))
    }

    /// Whether a folder is above one of the build caches.
    pub fn holds_cache(&self, folder: &Path) -> bool {
        self.caches().any(|cache| cache.starts_with(folder))
    }

    fn caches(&self) -> impl Iterator<Item = &Path> {
        self.keep
            .iter()
            .map(|cache| Path::new(cache.trim_start_matches("./").trim_matches('/')))
    }

    pub fn proof_time(&self) -> Duration {
        Duration::from_secs(self.proof_seconds.into())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.get().into())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LandingSettings {
    pub auto_merge: bool,
    pub train: bool,
    pub via: Via,
    pub submit: Option<String>,
    pub history: HistoryStyle,
    message: Option<Spanned<MessageTemplate>>,
    pub branch_prefix: BranchPrefix,
}

impl Default for LandingSettings {
    fn default() -> Self {
        Self {
            auto_merge: true,
            train: false,
            via: Via::Merge,
            submit: None,
            history: HistoryStyle::Merge,
            message: None,
            branch_prefix: BranchPrefix::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    Merge,
    PullRequest,
}

impl LandingSettings {
    pub fn message(&self) -> Option<&MessageTemplate> {
        self.message.as_ref().map(Spanned::get_ref)
    }
}

/// What a block leaves in the trunk's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HistoryStyle {
    /// Its own commits, a merge, and a commit for each stamp and review.
    Merge,
    /// One commit.
    Squash,
}

impl Workflow {
    /// An empty text gives the defaults.
    pub fn parse(source: &str, prompts: &Prompts) -> Result<Self> {
        let (source, layout) = (without_bom(source).0, prompts.layout);
        let file = layout.workflow;
        let mut written: Written = toml::from_str(source).map_err(|error| {
            let help = if error.message().starts_with("unknown field `flow`") {
                "move it to the top of the file, above every [table]"
            } else {
                "mend the line or remove it: every key is optional"
            };
            Error::invalid(error.message())
                .at(file, source, error.span().unwrap_or_default())
                .help(help)
        })?;
        if let Some(version) = written.version.filter(|version| *version.get_ref() != 1) {
            let error = Error::invalid(format!(
                "this git tron does not know version {} of {file}",
                version.get_ref()
            ));
            return Err(error
                .at(file, source, version.span())
                .help("write `version = 1`, or upgrade git tron"));
        }
        for command in [
            &mut written.gate.test,
            &mut written.gate.verify,
            &mut written.gate.setup,
            &mut written.landing.submit,
        ] {
            command.take_if(|command| command.trim().is_empty());
        }
        if let Some(name) = written.flow.as_ref().filter(|_| !written.phase.is_empty()) {
            let error =
                Error::invalid("`flow` names a built-in flow, and there are [[phase]] tables too");
            return Err(error
                .at(file, source, name.span())
                .help("keep one or the other"));
        }
        if let Some(message) = written
            .landing
            .message
            .as_ref()
            .filter(|_| written.landing.history != HistoryStyle::Squash)
        {
            let error = Error::invalid(
                "`message` is the message of a squashed block, and blocks are merged",
            );
            return Err(error
                .at(file, source, message.span())
                .help("add history = \"squash\" under [landing]"));
        }
        let is_lean = written
            .flow
            .is_some_and(|name| *name.get_ref() == FlowName::Lean);
        let flow = if written.phase.is_empty() {
            let built_in = if is_lean {
                include_str!("lean-flow.toml")
            } else {
                include_str!("default-flow.toml")
            };
            Self::parse(built_in, prompts)?.flow
        } else {
            Flow::check(source, &written.phase, prompts)?
        };
        let Written {
            limits,
            gate,
            landing,
            ..
        } = written;
        Ok(Self {
            layout,
            limits,
            gate,
            landing,
            is_lean,
            wrap_first: flow.wrapping_first(),
            flow,
        })
    }

    pub fn flow(&self, order: PhaseOrder) -> &Flow {
        match order {
            PhaseOrder::AsWritten => &self.flow,
            PhaseOrder::WrapFirst => &self.wrap_first,
        }
    }

    /// The order that these settings call for. A run may still choose the train.
    pub fn phase_order(&self) -> PhaseOrder {
        if self.landing.train
            || self.is_lean
            || self.squashes()
            || self.landing.via == Via::PullRequest
        {
            PhaseOrder::WrapFirst
        } else {
            PhaseOrder::AsWritten
        }
    }

    pub fn squashes(&self) -> bool {
        self.landing.history == HistoryStyle::Squash
    }

    /// Whether a wrap may change `path` with no review. The scaffold and agents' standing orders
    /// are Markdown too.
    pub fn is_doc(&self, path: &Path) -> bool {
        self.gate.docs.covers_strictly(path)
            && !self.layout.is_scaffold(path)
            && !is_under(path, &[self.layout.playbook])
            && !instructions::is_instruction(path)
    }
}
