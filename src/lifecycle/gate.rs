//! Runs the lifecycle's commands in the working tree, and the verify gate.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::FOLDER;
use super::{Call, Operation, check_text};
use crate::engine::gate::{Company, TestCommand};
use crate::engine::workspace::sandbox::relayed_git_dir;
use crate::engine::workspace::{Branches, Cell};
use crate::error::{Error, Result};
use crate::git::Worktree;
use crate::process::Purpose;
use crate::process::{Outcome, env};
use crate::rules::Trial;
use crate::text;

/// The first words that a caller's command may have, besides those that the project and the
/// operator add.
#[rustfmt::skip]
pub const RUNNERS: &[&str] = &[
    "sh", "bash", "test", "[", "true", "false", "make", "just", "cargo", "go", "node", "npm", "npx",
    "pnpm", "yarn", "bun", "deno", "python", "python3", "pytest", "uv", "poetry", "tox", "ruby",
    "bundle", "rake", "mvn", "./mvnw", "gradle", "./gradlew", "dotnet", "swift", "mix", "php",
    "composer", "ctest", "zig", "bazel", "vitest", "jest", "mocha", "ava", "playwright", "tsc",
    "bunx", "nox", "hatch", "pdm", "pipenv", "rspec", "phpunit", "pest", "bats", "cmake", "ninja",
    "meson", "task", "sbt", "lein", "stack", "cabal", "dune", "flutter", "dart",
];

/// The exit status that a command must end with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Expectation {
    Zero,
    Nonzero,
}

/// How a command ended, as the receipt reports it.
#[derive(Debug, Serialize)]
pub(super) struct GateReceipt {
    status: GateStatus,
    expectation: Expectation,
    duration_ms: u64,
    pub exit_code: Option<i32>,
}

/// Whether a command ended as it was expected to.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum GateStatus {
    Pass,
    Timeout,
    Failure,
}

/// Why a command's outcome is refused.
struct Failure {
    /// What the command did, in words that follow the command in a sentence.
    what_happened: &'static str,
    hint: &'static str,
}

impl Failure {
    /// Returns None if `trial` ended as expected.
    fn of(trial: &Trial, expectation: Expectation) -> Option<Self> {
        let failure = match (trial.outcome, expectation) {
            (Outcome::Red, _) if trial.report.ran_nothing() => Self {
                what_happened: "ran no test",
                hint: "see that the command finds the test, and that it is not skipped",
            },
            (Outcome::Green, Expectation::Zero) | (Outcome::Red, Expectation::Nonzero) => {
                return None;
            }
            (Outcome::TimedOut, _) => Self {
                what_happened: "timed out",
                hint: "a hang is no result: find what it waits for, or raise gate.timeout",
            },
            (Outcome::CouldNotStart, _) => Self {
                what_happened: "could not start",
                hint: "check the command, and that its program is installed",
            },
            (Outcome::Green, _) => Self {
                what_happened: "passed, and it must fail first",
                hint: "write a test of behaviour that is not there yet",
            },
            (Outcome::Red, _) => Self {
                what_happened: "failed",
                hint: "mend what the output shows, and try this step again",
            },
        };
        Some(failure)
    }
}

// The arguments of the operation that runs the verify gate. A doc comment here would become part of
// the tool's schema.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// The phase that is being verified, usually "review".
    #[schemars(length(min = 1, max = 200))]
    pub phase: String,
}

impl Operation for Verify {
    const NAME: &'static str = "truenorth_verify_gate";

    fn perform(self, call: &mut Call<'_>) -> Result<Value> {
        check_text("phase", &self.phase, 200)?;
        let commands = call.verify_commands()?;
        if commands.is_empty() {
            return Err(Error::invalid("there is no verify command").help(format!(
                "commit `verify` under [gate] in {}, set TRUENORTH_VERIFY_CMD, or record a task",
                call.engine.scaffold.layout.workflow
            )));
        }
        call.verify(&commands)?;
        Ok(json!({"passed": true, "phase": self.phase, "mode": "execute", "commands": commands}))
    }
}

impl Call<'_> {
    /// The commands of the verify gate, each once: the project's check, the block's test and the
    /// active task's command, as far as they exist.
    pub(super) fn verify_commands(&self) -> Result<Vec<String>> {
        let from_environment = std::env::var("TRUENORTH_VERIFY_CMD")
            .ok()
            .filter(|command| !command.trim().is_empty());
        let from_workflow = self.engine.workflow()?.gate.verify.clone();
        let mut commands = Vec::from_iter(from_environment.or(from_workflow));

        if let Some(block) = &self.block {
            let (_, spec) = self.engine.view()?.project.spec(block)?;
            if let Some(test) = spec.test_command()
                && !commands.contains(&test)
            {
                commands.push(test);
            }
        }
        if let Some(task) = self.active_task()?
            && !commands.contains(&task.verify_command)
        {
            self.check_allowed(&task.verify_command)?;
            commands.push(task.verify_command);
        }
        Ok(commands)
    }

    /// Runs `commands`, unless this very working tree has passed them.
    pub(super) fn verify_unless_passed(&mut self, commands: &[String]) -> Result<()> {
        if commands.is_empty() {
            return Ok(());
        }
        let key = self.cache_key(commands)?;
        if self.engine.testing.green_cache.get(key).is_some() {
            return Ok(());
        }
        self.verify(commands)
    }

    /// Runs `commands`, all of which must pass. The cache says red until they have, so that a
    /// failure cancels an earlier pass.
    fn verify(&mut self, commands: &[String]) -> Result<()> {
        let cache = &self.engine.testing.green_cache;
        let key = self.cache_key(commands)?;
        cache.note(&key, &Trial::ending_as(Outcome::Red));
        for command in commands {
            self.run(command, Expectation::Zero)?;
        }
        cache.note(&key, &Trial::ending_as(Outcome::Green));

        let event = format!("verify passed: {}", commands.join("; "));
        self.write(&[], &event, None)
    }

    /// The key under which a pass is cached. It covers the commands and every file of the working
    /// tree, committed or not, except the lifecycle's own.
    fn cache_key(&self, commands: &[String]) -> Result<Vec<u8>> {
        let repo = &self.engine.repo;
        let empty_tree = repo.write_tree(None, &[])?;
        let working_tree = repo.here.snapshot(&[])?;

        let mut key = format!("{:?} {commands:?}", self.root).into_bytes();
        for file in repo.diff(empty_tree, working_tree)? {
            let is_ours = file
                .path
                .parent()
                .is_some_and(|folder| folder.ends_with(FOLDER));
            if is_ours {
                continue;
            }
            let metadata = repo.here.path.join(&file.path).symlink_metadata();
            let mode = metadata.map(|found| found.mode()).ok();
            key.extend(file.path.as_os_str().as_bytes());
            key.extend(format!("\0{:?} {mode:?}", file.new).as_bytes());
        }
        Ok(key)
    }

    /// Refuses a caller's command unless its first word is a known runner, is allowed by the
    /// project or the operator, or is a committed script.
    pub fn check_allowed(&self, command: &str) -> Result<()> {
        let first = command.split_whitespace().next().unwrap_or_default();
        let added = [
            self.engine.workflow()?.gate.allow.clone(),
            words_in_variable("TRUENORTH_GATE_ALLOWLIST"),
        ]
        .concat();
        if RUNNERS.contains(&first)
            || added.iter().any(|word| word == first)
            || self.is_committed_script(first)?
        {
            return Ok(());
        }

        let first = text::clip(first, 100);
        let error = Error::invalid(format!(
            "`{first}` is not an allowed first word for a command"
        ));
        Err(error.help(
            "start with a test runner such as cargo, npm, python3 or sh, \
             or with a committed script; or add it to gate.allow or TRUENORTH_GATE_ALLOWLIST",
        ))
    }

    /// Whether `word` is the path of a file that the project has committed.
    fn is_committed_script(&self, word: &str) -> Result<bool> {
        let repo = &self.engine.repo;
        let here = &repo.here;
        let Some(head) = here.head() else {
            return Ok(false);
        };
        if !word.contains('/') {
            return Ok(false);
        }

        let below_top = self
            .root
            .strip_prefix(&here.path)
            .unwrap_or(Path::new(""))
            .join(word);
        let path: PathBuf = below_top
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let stays_inside = path
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        Ok(stays_inside && repo.file_in(head, &path.to_string_lossy())?.is_some())
    }

    /// Runs `command`, notes in the receipt how it ended, and refuses unless that was as expected.
    pub(super) fn run(&mut self, command: &str, expectation: Expectation) -> Result<()> {
        // A failure counts only if no other test ran meanwhile, since they may have shared a port.
        let company: Company = match expectation {
            Expectation::Zero => Company::Any,
            Expectation::Nonzero => Company::Alone,
        };
        let mut trial: Trial = self.run_in_root(command, company)?;
        if trial.may_have_clashed() {
            trial = self.run_in_root(command, Company::Alone)?;
        }
        let failure = Failure::of(&trial, expectation);
        let status = match trial.outcome {
            _ if failure.is_none() => GateStatus::Pass,
            Outcome::TimedOut => GateStatus::Timeout,
            _ => GateStatus::Failure,
        };
        self.receipt.gate = Some(GateReceipt {
            status,
            expectation,
            duration_ms: trial.elapsed.as_millis() as u64,
            exit_code: trial.exit_code,
        });
        self.excerpt = trial.excerpt;

        let Some(failure) = failure else {
            return Ok(());
        };
        let mut cause = format!("`{command}` {}", failure.what_happened);
        if let Some(code) = trial.exit_code {
            cause += &format!(" (exit status {code})");
        }
        self.write(&[], &cause, None)?;
        Err(Error::refused(format!("{cause}\n{}", self.excerpt).trim_end()).help(failure.hint))
    }

    /// Runs `command` in the working tree, with the project's variables and time limit or, in an
    /// arena, with the block's.
    fn run_in_root(&self, command: &str, company: Company) -> Result<Trial> {
        let engine = self.engine;
        let gate = &engine.workflow()?.gate;
        let timeout = match &self.block {
            Some(block) => {
                let (_, spec) = engine.view()?.project.spec(block)?;
                spec.timeout(gate)
            }
            None => gate.timeout(),
        };
        let mut variables = env::exact(&[gate.env.clone(), passed_variables()?].concat());
        if self.block.is_some() {
            variables =
                engine
                    .workspace
                    .environments
                    .redirect(variables, &engine.repo.here, gate)?;
        }

        let doing = format!("running `{}`", text::one_line(command, 200));
        engine.notices.busy(self.block.as_ref(), doing);
        let worktree: Option<Worktree> = self.worktree_to_confine();
        let mut cell = worktree
            .as_ref()
            .map(|it| Cell::new(Purpose::Test, it, gate));
        if let (Some(cell), Some(block)) = (&mut cell, &self.block) {
            cell.destination = Some(Branches::destination(engine.view()?.active(block)?));
        }
        let command = TestCommand {
            line: command,
            dir: &self.root,
            variables,
            timeout,
            cell,
        };
        engine.testing.gate.run(command, gate, company)
    }

    /// The checkout of the engine's that commands run in. None if they run in a person's own.
    fn worktree_to_confine(&self) -> Option<Worktree> {
        let engine = self.engine;
        if relayed_git_dir().is_some() {
            return Some(engine.repo.here.clone());
        }
        let arena: PathBuf = engine.workspace.places.arena(self.block.as_ref()?);
        if !self.root.starts_with(&arena) {
            return None;
        }
        engine.repo.worktree_at(&arena)
    }
}

/// The words of an environment variable, which commas or spaces separate.
fn words_in_variable(variable: &str) -> Vec<String> {
    let list = std::env::var(variable).unwrap_or_default();
    list.split([',', ' '])
        .filter(|item| !item.is_empty())
        .map(String::from)
        .collect()
}

/// The names of the variables that the server's own configuration passes to commands. A name that
/// looks like a credential is refused, since a command from an agent must not get a secret that
/// way.
fn passed_variables() -> Result<Vec<String>> {
    const SECRETS: [&str; 8] = [
        "KEY",
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "CREDENTIAL",
        "AUTH",
        "COOKIE",
    ];
    let names = words_in_variable("TRUENORTH_GATE_ENV_ALLOWLIST");
    let looks_secret = |name: &&String| {
        SECRETS
            .iter()
            .any(|word| name.to_uppercase().contains(word))
    };
    match names.iter().find(looks_secret) {
        Some(name) => Err(Error::invalid(format!(
            "TRUENORTH_GATE_ENV_ALLOWLIST names {name}, which looks like a credential"
        ))
        .help("take it off the list")),
        None => Ok(names),
    }
}
