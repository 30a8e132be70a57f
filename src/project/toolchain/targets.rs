//! Chooses, among the targets of a Makefile or a justfile, those that test and check the project.

use std::collections::BTreeMap;

use super::effects::{mentions, needs_more_than_a_checkout, only_checks, words};
use super::folder::Folder;
use super::package::Package;
use super::{just, make};
use crate::error::Result;

/// The targets that run a project's tests. The first that is a pure check is taken.
const TEST_TARGETS: [&str; 6] = [
    "test",
    "tests",
    "check",
    "test-unit",
    "unit-test",
    "unittest",
];

#[rustfmt::skip]
const LINT_TARGETS: [&str; 12] = [
    "lint", "typecheck", "type-check", "mypy", "vet", "clippy", "fmt-check", "format-check",
    "check-fmt", "check-format", "check-types", "check",
];

/// Names that give a target away, even when its recipe is only the call of a script.
#[rustfmt::skip]
const NOT_CHECKS: [&str; 8] =
    ["fix", "lint-fix", "fmt", "format", "deploy", "publish", "upload", "watch"];

/// One target of a Makefile, or one recipe of a justfile.
#[derive(Default)]
pub(super) struct Target {
    /// The command that runs the target. None if it cannot be run unattended.
    pub command: Option<String>,
    /// The targets that run before this one.
    pub needs: Vec<String>,
    pub recipe: Vec<String>,
}

/// The targets at the top of a project.
pub(super) struct Targets {
    /// The name of the tool that runs the targets.
    pub name: &'static str,
    pub by_name: BTreeMap<String, Target>,
}

impl Targets {
    /// Reads the justfile or the Makefile. Of a project with both, the one with tests is taken.
    pub fn find(top: &Folder<'_>) -> Result<Option<Self>> {
        let mut found: Vec<Self> = [just::read(top)?, make::read(top)?]
            .into_iter()
            .flatten()
            .collect();
        found.sort_by_key(|targets| targets.test_target(&[]).is_none());
        Ok(found.into_iter().next())
    }

    /// Puts the targets first among `packages`, in place of the commands that they run themselves.
    /// The packages keep their `setup`, since a target assumes a checkout that is set up.
    pub fn take_over(&self, packages: &mut Vec<Package>) {
        let test = self.test_target(packages);
        let mut already_run = test.map(|test| self.steps(test)).unwrap_or_default();
        if test.is_some() {
            drop_tests_run_by(&already_run.join("\n"), packages);
        }

        let mut lints = Vec::new();
        for name in LINT_TARGETS {
            let steps = self.steps(name);
            let adds_a_step = steps.iter().any(|step| !already_run.contains(step));
            if adds_a_step && self.is_check(name) && self.works_in_a_checkout(name, packages) {
                lints.extend(self.command(name));
                already_run.extend(steps);
            }
        }
        let already_run = already_run.join("\n");
        for package in packages.iter_mut().filter(|package| package.is_at_top()) {
            package.lints.retain(|lint| !already_run.contains(lint));
        }

        let has_tests = test.is_some() || packages.iter().any(Package::is_tested);
        if has_tests && (test.is_some() || !lints.is_empty()) {
            let package = Package {
                name: self.name,
                test: test.and_then(|test| self.command(test)),
                lints,
                ..Package::default()
            };
            packages.insert(0, package);
        }
    }

    /// The target for the tests. It is what the developers type, so it comes before the commands of
    /// `packages`, unless only those would work on a clean checkout.
    fn test_target(&self, packages: &[Package]) -> Option<&'static str> {
        let has_other_tests = packages.iter().any(Package::is_tested);
        let is_fit = |name: &&str| {
            if !has_other_tests {
                return true;
            }
            // Beside a known toolchain, `check` is as likely to run only the linters.
            *name != "check" && self.works_in_a_checkout(name, packages)
        };
        TEST_TARGETS
            .into_iter()
            .filter(is_fit)
            .find(|name| self.is_check(name))
    }

    fn command(&self, name: &str) -> Option<String> {
        self.by_name.get(name)?.command.clone()
    }

    /// Whether a target does something, and all that it does is to check.
    fn is_check(&self, name: &str) -> bool {
        let reached = self.reach(name);
        let steps = self.steps(name);
        let has_a_prerequisite = self
            .by_name
            .get(name)
            .is_some_and(|target| !target.needs.is_empty());
        self.command(name).is_some()
            && (has_a_prerequisite || !steps.is_empty())
            && steps.iter().all(|step| only_checks(step))
            && !reached.iter().any(|name| NOT_CHECKS.contains(name))
    }

    /// Whether a target needs no more than the `setup` of `packages` gives it.
    fn works_in_a_checkout(&self, name: &str, packages: &[Package]) -> bool {
        let recipe = self.steps(name).join("\n");
        let needs_entering = |package: &Package| package.is_at_top() && package.has_own_environment;
        let enters_environment = mentions(&recipe, &["uv", "uvx", "poetry"]);
        let misses_its_tools = packages.iter().any(needs_entering) && !enters_environment;
        !misses_its_tools && !needs_more_than_a_checkout(&recipe)
    }

    /// The lines of every recipe that runs when `name` does.
    fn steps(&self, name: &str) -> Vec<&str> {
        let targets = self
            .reach(name)
            .into_iter()
            .filter_map(|name| self.by_name.get(name));
        targets
            .flat_map(|target| &target.recipe)
            .map(String::as_str)
            .collect()
    }

    /// The names of all the targets that run when `name` does, with `name` itself.
    fn reach(&self, name: &str) -> Vec<&str> {
        let mut reached = Vec::new();
        let mut waiting = vec![name];
        while let Some(name) = waiting.pop() {
            let Some((name, target)) = self.by_name.get_key_value(name) else {
                continue;
            };
            if reached.contains(&name.as_str()) {
                continue;
            }
            reached.push(name.as_str());
            waiting.extend(target.needs.iter().map(String::as_str));
            for step in &target.recipe {
                if matches!(words(step).next(), Some("make" | "just")) {
                    waiting.extend(words(step));
                }
            }
        }
        reached
    }
}

/// Takes away the test command of each package whose tests `recipe` runs. With one tested package
/// at the top, the recipe is taken to be for that one, whatever script it calls.
fn drop_tests_run_by(recipe: &str, packages: &mut [Package]) {
    let at_top = packages
        .iter()
        .filter(|package| package.is_at_top())
        .count();
    for package in packages {
        let is_run = if package.is_at_top() {
            at_top == 1 || mentions(recipe, package.programs)
        } else {
            let dir = package.dir.to_string_lossy();
            words(recipe).any(|word| word.trim_start_matches("./").trim_end_matches('/') == dir)
        };
        if is_run {
            package.test = None;
        }
    }
}
