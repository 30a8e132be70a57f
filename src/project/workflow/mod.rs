//! Reads `workflow.toml`: what a project decides for every machine that runs it.

mod flow;
pub mod message;

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use self::flow::RawPhase;
pub use self::flow::{Duty, Flow, GateKind, Phase};
use self::message::MessageTemplate;
use super::paths::{PathSet, TestPaths, is_under};
use super::source::without_bom;
use super::{BranchPrefix, Layout, Prompts, ProofLevel, TestsBy, instructions};
use crate::error::{Error, Result};

/// A project's settings: its limits, its gate, its way of landing, and the phases that its blocks
/// go through.
#[derive(Clone, Debug)]
pub struct Workflow {
    pub layout: &'static Layout,
    pub limits: Limits,
    pub gate: GateSettings,
    pub landing: LandingSettings,
    /// Whether the flow is the lean one, in which the worker gives its evidence and its log with
    /// its claim.
    pub is_lean: bool,
    /// Whether these are the settings of a goal's branch, and not of the project's trunk.
    pub is_goal_branch: bool,
    flow: Flow,
    /// The phases of `flow`, in the order of [`PhaseOrder::WrapFirst`].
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

/// `workflow.toml` as it is written, before the checks that serde cannot make.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RawWorkflow {
    version: Option<Spanned<u32>>,
    #[serde(rename = "name")]
    _name: String,
    flow: Option<Spanned<FlowName>>,
    limits: Limits,
    gate: GateSettings,
    landing: LandingSettings,
    phase: Vec<Spanned<RawPhase>>,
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

/// The `[limits]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// How many turns a block may take in one phase.
    pub phase_turns: Limit,
    /// How often a block may be rejected, or sent back because it changed after its review.
    pub review_cycles: Limit,
    /// How many of a block's claims may be refused in one phase.
    pub gate_fails: Limit,
    /// How many blocks are worked on at once.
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
    /// How long an agent's program may print nothing. None if the project does not say.
    pub fn idle(&self) -> Option<Duration> {
        self.idle_seconds
            .map(|seconds| Duration::from_secs(seconds.get().into()))
    }

    /// How long one turn may take.
    pub fn turn(&self) -> Duration {
        Duration::from_secs(self.turn_seconds.get().into())
    }
}

/// The `[gate]` table, which says how deliveries are tested.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GateSettings {
    /// The test of a block that has no `test:` of its own.
    pub test: Option<String>,
    /// A command that checks the whole project, before a block is reviewed and when it lands.
    pub verify: Option<String>,
    regression: Option<bool>,
    /// A command that prepares a checkout, for example by installing its dependencies.
    pub setup: Option<String>,
    /// The build caches, which are kept when a checkout is used again.
    pub keep: Vec<String>,
    /// The names of more variables to pass on to tests.
    pub env: Vec<String>,
    /// More programs that a lifecycle command may start with.
    pub allow: Vec<String>,
    /// Whether green results are used again.
    pub cache: bool,
    /// Whether confined tests can reach the network.
    pub network: bool,
    /// Whether only one test command runs at a time.
    serial: bool,
    /// How many test commands may run at a time.
    lanes: Option<Limit>,
    /// A copy of `limits.max_parallel`, which the default number of lanes follows.
    #[serde(skip)]
    max_parallel: usize,
    /// The JUnit files that the project's test runner writes.
    pub junit: PathSet,
    /// The paths that count as documentation.
    pub docs: PathSet,
    /// The level of a block that has no `proof:` of its own.
    pub proof: ProofLevel,
    /// Who writes the tests of a block that does not say.
    pub tests_by: TestsBy,
    /// The paths of the project's tests. None leaves that to each language's conventions.
    pub tests: Option<TestPaths>,
    /// How long the third check of a proof may take.
    proof_seconds: u32,
    /// How many runs of the tests a proof may spend on wrong versions of the code.
    pub proof_runs: usize,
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
            network: true,
            serial: false,
            lanes: None,
            max_parallel: 0,
            junit: PathSet::default(),
            docs: PathSet::try_from(vec!["*.md".to_owned(), "docs/".to_owned()])
                .unwrap_or_default(),
            proof: ProofLevel::Auto,
            tests_by: TestsBy::Worker,
            tests: None,
            proof_seconds: 120,
            proof_runs: 8,
            timeout: Limit::of(300),
        }
    }
}

impl GateSettings {
    /// Whether a landing also runs the tests of finished blocks. By default it does so only if
    /// there is no `verify` command.
    pub fn regression(&self) -> bool {
        self.regression.unwrap_or(self.verify.is_none())
    }

    /// How many tests may run at a time, in a process that runs this many `workers`. By default
    /// every worker and every processor gets a lane.
    pub fn lanes(&self, workers: usize) -> usize {
        if self.serial {
            return 1;
        }
        if let Some(lanes) = self.lanes {
            return lanes.get() as usize;
        }
        let processors: usize = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: usize = if workers > 0 {
            workers
        } else {
            self.max_parallel
        };
        workers.max(processors)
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

    /// How long `verify` and `setup` may take.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.get().into())
    }
}

/// The `[landing]` table, which says how approved blocks reach the trunk.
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

/// Whether the engine moves the trunk itself, or submits a pull request.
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
    /// The block's own commits, a merge, and a commit for each stamp and review.
    Merge,
    /// One commit.
    Squash,
}

impl RawWorkflow {
    fn parse(file: &str, source: &str) -> Result<Self> {
        toml::from_str(source).map_err(|error| {
            let help = if error.message().starts_with("unknown field `flow`") {
                "move it to the top of the file, above every [table]"
            } else {
                "mend the line or remove it: every key is optional"
            };
            Error::invalid(error.message())
                .at(file, source, error.span().unwrap_or_default())
                .help(help)
        })
    }

    /// Refuses an unknown version, and settings that contradict each other.
    fn check(&self, file: &str, source: &str) -> Result<()> {
        if let Some(version) = &self.version
            && *version.get_ref() != 1
        {
            let message = format!(
                "this git tron does not know version {} of {file}",
                version.get_ref()
            );
            return Err(Error::invalid(message)
                .at(file, source, version.span())
                .help("write `version = 1`, or upgrade git tron"));
        }
        if let Some(name) = &self.flow
            && !self.phase.is_empty()
        {
            let error =
                Error::invalid("`flow` names a built-in flow, and there are [[phase]] tables too");
            return Err(error
                .at(file, source, name.span())
                .help("keep one or the other"));
        }
        if let Some(message) = &self.landing.message
            && self.landing.history != HistoryStyle::Squash
        {
            let error = Error::invalid(
                "`message` is the message of a squashed block, and blocks are merged",
            );
            return Err(error
                .at(file, source, message.span())
                .help("add history = \"squash\" under [landing]"));
        }
        Ok(())
    }

    /// Treats a command that is only white space as not set.
    fn drop_blank_commands(&mut self) {
        for command in [
            &mut self.gate.test,
            &mut self.gate.verify,
            &mut self.gate.setup,
            &mut self.landing.submit,
        ] {
            command.take_if(|command| command.trim().is_empty());
        }
    }
}

impl Workflow {
    /// Parses and checks `workflow.toml`. An empty text gives the defaults.
    pub fn parse(source: &str, prompts: &Prompts) -> Result<Self> {
        let source = without_bom(source);
        let layout = prompts.layout;
        let mut raw = RawWorkflow::parse(layout.workflow, source)?;
        raw.check(layout.workflow, source)?;
        raw.drop_blank_commands();
        raw.gate.max_parallel = raw.limits.max_parallel.get() as usize;

        let is_lean = raw
            .flow
            .is_some_and(|name| *name.get_ref() == FlowName::Lean);
        let flow = if !raw.phase.is_empty() {
            Flow::check(source, &raw.phase, prompts)?
        } else if is_lean {
            Self::parse(include_str!("../lean-flow.toml"), prompts)?.flow
        } else {
            Self::parse(include_str!("../default-flow.toml"), prompts)?.flow
        };
        Ok(Self {
            layout,
            limits: raw.limits,
            gate: raw.gate,
            landing: raw.landing,
            is_lean,
            is_goal_branch: false,
            wrap_first: flow.wrapping_first(),
            flow,
        })
    }

    /// These settings as they hold on a goal's branch. The engine lands there by itself, with one
    /// commit for each block, however the project's trunk is reached.
    pub fn on_a_goal_branch(mut self) -> Self {
        self.is_goal_branch = true;
        self.landing.via = Via::Merge;
        self.landing.history = HistoryStyle::Squash;
        self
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

    /// Whether a wrap may change `path` with no review. The scaffold, the playbook and agents'
    /// instruction files are Markdown too, but do not count as docs.
    pub fn is_doc(&self, path: &Path) -> bool {
        self.gate.docs.covers_strictly(path)
            && !self.layout.is_scaffold(path)
            && !is_under(path, &[self.layout.playbook])
            && !instructions::is_instruction(path)
    }
}
