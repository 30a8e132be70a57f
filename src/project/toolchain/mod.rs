//! Recognises a project's toolchain by its files, and says how its developers would set it up,
//! test it and check it.

mod cargo;
mod effects;
mod folder;
mod go;
mod just;
mod make;
mod node;
mod package;
mod python;
mod targets;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::Serialize;

use self::folder::Listing;
use self::package::Package;
use self::targets::Targets;
use crate::error::Result;

/// The commands that a project's files suggest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Toolchain {
    pub name: String,
    pub test: Option<String>,
    pub setup: Option<String>,
    /// The whole-project check: `test`, and then each of `lints`. None if there is no `test`.
    pub verify: Option<String>,
    /// The project's own linters and type checks.
    #[serde(skip)]
    pub lints: Vec<String>,
    /// What tests the packages without Make or just, if `test` goes through one of those.
    #[serde(skip)]
    pub direct_test: Option<String>,
}

/// One key of the `[gate]` table, with the command that is proposed for it.
pub struct GateCommand<'a> {
    pub key: &'static str,
    pub command: &'a str,
}

impl GateCommand<'_> {
    /// The key and its command as a line of TOML.
    pub fn line(&self) -> String {
        format!("{} = {}", self.key, toml::Value::from(self.command))
    }
}

impl Toolchain {
    /// That of the working tree at `top`. A project that has several, such as a Rust server with a
    /// web client, gets them joined.
    pub fn recognise(top: &Path) -> Result<Option<Self>> {
        let listing = Listing::of(top)?;
        let mut packages = package::find_all(&listing)?;
        // A package.json that only installs a formatter, say, is not how the project is tested.
        let is_any_tested = packages.iter().any(Package::is_tested);
        if is_any_tested {
            packages.retain(Package::is_tested);
        }

        let direct_test = joined(packages.iter().filter_map(Package::test_from_top));
        if let Some(targets) = Targets::find(&listing.top())? {
            targets.take_over(&mut packages);
        }
        if packages.is_empty() {
            return Ok(None);
        }

        let names = distinct(packages.iter().map(|package| package.name.to_owned()));
        let test = joined(packages.iter().filter_map(Package::test_from_top));
        let lints = distinct(packages.iter().flat_map(Package::lints_from_top));
        Ok(Some(Self {
            name: names.join(" and "),
            setup: joined(packages.iter().filter_map(Package::setup_from_top)),
            verify: whole_check(test.as_deref(), &lints),
            direct_test: if direct_test == test {
                None
            } else {
                direct_test
            },
            test,
            lints,
        }))
    }

    /// This toolchain, less one of its lints.
    pub fn without_lint(mut self, lint: &str) -> Self {
        self.lints.retain(|kept| kept != lint);
        self.verify = whole_check(self.test.as_deref(), &self.lints);
        self
    }

    /// This toolchain, with another command for its tests.
    pub fn with_test(mut self, test: &str) -> Self {
        self.test = Some(test.to_owned());
        self.verify = whole_check(Some(test), &self.lints);
        self
    }

    /// The commands for the `[gate]` table. A `verify` that only repeats `test` is for a compact
    /// project alone: there a planner may give a block a narrower test, and the whole suite must
    /// still pass when that block lands.
    pub fn gate_commands(&self, is_compact: bool) -> Vec<GateCommand<'_>> {
        let mut keys = vec![("test", &self.test), ("setup", &self.setup)];
        if is_compact || self.verify != self.test {
            keys.push(("verify", &self.verify));
        }
        let mut commands = Vec::new();
        for (key, command) in keys {
            if let Some(command) = command {
                commands.push(GateCommand { key, command });
            }
        }
        commands
    }
}

/// Joins `test` and `lints`. Lints alone are no whole-project check, since they run no test.
fn whole_check(test: Option<&str>, lints: &[String]) -> Option<String> {
    let mut parts = vec![test?.to_owned()];
    parts.extend_from_slice(lints);
    joined(parts.into_iter())
}

/// One command that runs all of `commands`, or None if there are none.
fn joined(commands: impl Iterator<Item = String>) -> Option<String> {
    let commands = distinct(commands);
    (!commands.is_empty()).then(|| commands.join(" && "))
}

fn distinct(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut found = Vec::new();
    for item in items {
        if !found.contains(&item) {
            found.push(item);
        }
    }
    found
}
