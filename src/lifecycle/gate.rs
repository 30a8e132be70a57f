//! Runs the lifecycle's commands in the working tree, and the verify gate.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::FOLDER;
use super::{Call, Operation, bounded};
use crate::error::{Error, Result};
use crate::process::{Command, Outcome, env};
use crate::text;

/// The first words that a caller's command may have, besides those that the project and the
/// operator add.
#[rustfmt::skip]
pub const RUNNERS: &[&str] = &[
    "sh", "bash", "test", "[", "true", "false", "make", "just", "cargo", "go", "node", "npm", "npx", "pnpm", "yarn",
    "bun", "deno", "python", "python3", "pytest", "uv", "poetry", "tox", "ruby", "bundle", "rake", "mvn", "./mvnw",
    "gradle", "./gradlew", "dotnet", "swift", "mix", "php", "composer", "ctest", "zig", "bazel",
    "vitest", "jest", "mocha", "ava", "playwright", "tsc", "bunx", "nox", "hatch", "pdm", "pipenv", "rspec", "phpunit",
    "pest", "bats", "cmake", "ninja", "meson", "task", "sbt", "lein", "stack", "cabal", "dune", "flutter", "dart",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Expectation {
    Zero,
    Nonzero,
}

#[derive(Debug, Serialize)]
pub(super) struct GateReceipt {
    status: &'static str,
    expectation: Expectation,
    duration_ms: u64,
    pub exit_code: Option<i32>,
}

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
        bounded("phase", &self.phase, 200)?;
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
    /// The project's check, the block's test, and the active task's command: those of them that
    /// there are.
    pub(super) fn verify_commands(&self) -> Result<Vec<String>> {
        let chosen = std::env::var("TRUENORTH_VERIFY_CMD")
            .ok()
            .filter(|command| !command.trim().is_empty());
        let mut commands = Vec::from_iter(chosen.or(self.engine.workflow()?.gate.verify.clone()));
        if let Some(block) = &self.block {
            commands.extend(
                self.engine
                    .view()?
                    .project
                    .spec(block)?
                    .1
                    .test_command()
                    .filter(|test| !commands.contains(test)),
            );
        }
        if let Some(task) = self
            .active_task()?
            .filter(|task| !commands.contains(&task.verify_command))
        {
            self.check_allowed(&task.verify_command)?;
            commands.push(task.verify_command);
        }
        Ok(commands)
    }

    /// Runs `commands`, unless this very tree has passed them.
    pub(super) fn verify_unless_passed(&mut self, commands: &[String]) -> Result<()> {
        if commands.is_empty()
            || self
                .engine
                .testing
                .green_cache
                .is_green(self.cache_key(commands)?)
        {
            return Ok(());
        }
        self.verify(commands)
    }

    fn verify(&mut self, commands: &[String]) -> Result<()> {
        let (cache, key) = (&self.engine.testing.green_cache, self.cache_key(commands)?);
        cache.note(&key, Outcome::Red, "");
        for command in commands {
            self.run(command, Expectation::Zero)?;
        }
        cache.note(&key, Outcome::Green, "");
        self.write(
            &[],
            &format!("verify passed: {}", commands.join("; ")),
            None,
        )
    }

    /// A pass is bound to the commands and to the working tree, uncommitted files included, less
    /// the lifecycle's own.
    fn cache_key(&self, commands: &[String]) -> Result<Vec<u8>> {
        let repo = &self.engine.repo;
        let mut key = format!("{:?} {commands:?}", self.root).into_bytes();
        for file in repo.diff(repo.write_tree(None, &[])?, repo.here.snapshot(&[])?)? {
            if !file
                .path
                .parent()
                .is_some_and(|folder| folder.ends_with(FOLDER))
            {
                let mode = repo
                    .here
                    .path
                    .join(&file.path)
                    .symlink_metadata()
                    .map(|found| found.mode())
                    .ok();
                key.extend(
                    [
                        file.path.as_os_str().as_bytes(),
                        format!("\0{:?} {mode:?}", file.new).as_bytes(),
                    ]
                    .concat(),
                );
            }
        }
        Ok(key)
    }

    /// Refuses a caller's command that does not start with a known runner.
    pub fn check_allowed(&self, command: &str) -> Result<()> {
        let first = command.split_whitespace().next().unwrap_or_default();
        let added = [
            self.engine.workflow()?.gate.allow.clone(),
            listed("TRUENORTH_GATE_ALLOWLIST"),
        ]
        .concat();
        if RUNNERS.contains(&first)
            || added.iter().any(|word| word == first)
            || self.is_committed_script(first)?
        {
            return Ok(());
        }
        Err(Error::invalid(format!("`{}` is not an allowed first word for a command", text::clip(first, 100))).help(
            "start with a test runner such as cargo, npm, python3 or sh, or with a committed script; \
             or add it to gate.allow or TRUENORTH_GATE_ALLOWLIST",
        ))
    }

    /// Whether `word` is the path of a file that the project has committed.
    fn is_committed_script(&self, word: &str) -> Result<bool> {
        let (repo, here) = (&self.engine.repo, &self.engine.repo.here);
        let (Some(head), true) = (here.head(), word.contains('/')) else {
            return Ok(false);
        };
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

    /// Runs a command, and refuses unless it ends as expected.
    pub(super) fn run(&mut self, command: &str, expectation: Expectation) -> Result<()> {
        let gate = &self.engine.workflow()?.gate;
        let spec = self
            .block
            .as_ref()
            .map(|block| self.engine.view()?.project.spec(block))
            .transpose()?;
        let timeout = spec.map_or(gate.timeout(), |(_, spec)| spec.timeout);
        let mut variables = env::exact(&[gate.env.clone(), passed_variables()?].concat());
        if self.block.is_some() {
            variables = self.engine.workspace.environments.redirect(
                variables,
                &self.engine.repo.here,
                gate,
            )?;
        }
        self.engine.notices.busy(
            self.block.as_ref(),
            format!("running `{}`", text::one_line(command, 200)),
        );
        let finished = self.engine.testing.gate.run(
            Command::shell(command, &self.root, variables, timeout),
            gate,
        )?;
        let (status, failure) = match (finished.outcome, expectation) {
            (Outcome::Green, Expectation::Zero) | (Outcome::Red, Expectation::Nonzero) => {
                ("pass", None)
            }
            (Outcome::TimedOut, _) => (
                "timeout",
                Some((
                    "timed out",
                    "a hang is no result: find what it waits for, or raise gate.timeout",
                )),
            ),
            (Outcome::CouldNotStart, _) => (
                "failure",
                Some((
                    "could not start",
                    "check the command, and that its program is installed",
                )),
            ),
            (Outcome::Green, _) => (
                "failure",
                Some((
                    "passed, and it must fail first",
                    "write a test of behaviour that is not there yet",
                )),
            ),
            (Outcome::Red, _) => (
                "failure",
                Some((
                    "failed",
                    "mend what the output shows, and try this step again",
                )),
            ),
        };
        let (duration_ms, exit_code) = (finished.elapsed.as_millis() as u64, finished.code);
        (self.receipt.gate, self.excerpt) = (
            Some(GateReceipt {
                status,
                expectation,
                duration_ms,
                exit_code,
            }),
            finished.excerpt(),
        );
        let Some((how, hint)) = failure else {
            return Ok(());
        };
        let cause = format!(
            "`{command}` {how}{}",
            exit_code
                .map(|code| format!(" (exit status {code})"))
                .unwrap_or_default()
        );
        self.write(&[], &cause, None)?;
        Err(Error::refused(format!("{cause}\n{}", self.excerpt).trim_end()).help(hint))
    }
}

fn listed(variable: &str) -> Vec<String> {
    let list = std::env::var(variable).unwrap_or_default();
    list.split([',', ' '])
        .filter(|item| !item.is_empty())
        .map(String::from)
        .collect()
}

/// The variables that the server's own configuration adds. A command from an agent must not get a
/// secret that way.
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
    let names = listed("TRUENORTH_GATE_ENV_ALLOWLIST");
    match names.iter().find(|name| {
        SECRETS
            .iter()
            .any(|secret| name.to_uppercase().contains(secret))
    }) {
        Some(name) => Err(Error::invalid(format!(
            "TRUENORTH_GATE_ENV_ALLOWLIST names {name}, which looks like a credential"
        ))
        .help("take it off the list")),
        None => Ok(names),
    }
}
