//! Finds the scripts that a shell command runs.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::project::instructions::resolve;

/// These run the command that follows them.
#[rustfmt::skip]
const WRAPPERS: [&str; 15] = [
    "env", "exec", "time", "timeout", "nice", "uv", "poetry", "pdm", "npx", "run", "then", "do", "if", "!", "cross-env",
];
/// The first file that these are given is a script. The rest is its input.
#[rustfmt::skip]
const INTERPRETERS: [&str; 15] = [
    "sh", "bash", "zsh", "dash", ".", "source", "python", "node", "tsx", "ts-node", "deno", "bun", "ruby", "perl", "php",
];
/// Every file that these are given is a test, or their settings.
const RUNNERS: [&str; 10] = [
    "pytest", "mocha", "jest", "vitest", "ava", "tap", "tape", "bats", "make", "--test",
];
const SOURCE_FOLDERS: [&str; 2] = ["src", "lib"];
/// One of these, as a whole word in the path of a file that a test command names, shows that it is
/// there to test.
const CHECKING_WORDS: [&str; 7] = [
    "check", "checks", "suite", "suites", "runtests", "ci", "scripts",
];

/// The paths of the scripts that `command` runs, if it begins in `folder`. Some may not exist.
pub fn scripts_named(command: &str, folder: &Path) -> Vec<PathBuf> {
    let (mut folder, mut scripts) = (folder.to_owned(), Vec::new());
    let command = command.replace("sh -c ", ";");
    for simple in command.split([';', '&', '|', '(', ')', '{', '}', '\n', '`']) {
        let words = shlex::split(simple).unwrap_or_else(|| {
            simple
                .replace(['\'', '"'], " ")
                .split_whitespace()
                .map(String::from)
                .collect()
        });
        let words: Vec<&str> = match &words[..] {
            [only] => only.split_whitespace().collect(),
            words => words.iter().map(String::as_str).collect(),
        };
        let is_preamble = |word: &&str| {
            WRAPPERS.contains(word)
                || word.contains('=')
                || word.starts_with('-')
                || word.starts_with(|c: char| c.is_ascii_digit())
        };
        let mut words = words.into_iter().skip_while(is_preamble);
        let Some(program) = words.next().map(|word| word.trim_start_matches('@')) else {
            continue;
        };
        let arguments: Vec<&str> = words.collect();
        let name = program.rsplit('/').next().unwrap_or(program);
        let name = if name.starts_with("python") {
            "python"
        } else {
            name
        };
        let mut files = arguments
            .iter()
            .copied()
            .filter(|word| !word.starts_with('-') && !WRAPPERS.contains(word));
        if name == "cd" {
            folder = resolve(&folder, files.next().unwrap_or_default());
        } else if RUNNERS.contains(&name)
            || (INTERPRETERS.contains(&name) && arguments.iter().any(|word| RUNNERS.contains(word)))
        {
            // Python's doctests are in the code itself. A test among such files is known by its
            // name.
            if !arguments.iter().any(|word| word.contains("doctest")) {
                scripts.extend(
                    files
                        .filter_map(|word| word.split("::").next())
                        .map(|file| resolve(&folder, file)),
                );
            }
        } else if INTERPRETERS.contains(&name) {
            scripts.extend(files.next().map(|script| resolve(&folder, script)));
        } else if program.contains('/') {
            scripts.push(resolve(&folder, program));
        }
    }
    scripts
}

/// Whether a file that a test command names is the product's all the same: a Python module, named
/// for its doctests.
pub fn is_module(file: &Path, is_in_a_package: impl FnOnce() -> Result<bool>) -> Result<bool> {
    let path: String = file.to_string_lossy().to_lowercase();
    let is_a_check: bool = path
        .split(['/', '_', '-', '.'])
        .any(|word| CHECKING_WORDS.contains(&word));
    let is_in_the_source: bool = path.split('/').any(|part| SOURCE_FOLDERS.contains(&part));
    Ok(path.ends_with(".py") && !is_a_check && (is_in_the_source || is_in_a_package()?))
}

/// The scripts that a script or a Makefile in `folder` runs in turn. Such a one is as often the
/// product as its runner, so its name decides.
pub fn test_scripts_in(text: &str, folder: &Path) -> Vec<PathBuf> {
    let mut scripts: Vec<PathBuf> = scripts_named(text, folder);
    scripts.retain(|script| {
        let path: String = script.to_string_lossy().to_lowercase();
        ["test", "check", "suite", "spec", "ci/", "scripts/"]
            .iter()
            .any(|word| path.contains(word))
            && !SOURCE_FOLDERS
                .iter()
                .any(|source| script.starts_with(folder.join(source)))
    });
    scripts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_what_is_run_and_not_what_is_looked_at() {
        let named =
            |command: &str| crate::text::some_of_paths(&scripts_named(command, Path::new("")));
        assert_eq!(
            named("A=1 timeout 9 bash -e ./ci/run.sh src/a.c && test -f src/b && grep x src/c"),
            "ci/run.sh"
        );
        assert_eq!(
            named("cd 'my api' && sh -c 'bin/check || python3 ../all.py'"),
            "my api/bin/check, all.py"
        );
        assert_eq!(
            named("uv run pytest -q checks/a.py::one checks/b.py"),
            "checks/a.py, checks/b.py"
        );
        assert_eq!(named("pytest --doctest-modules src/a.py"), "");
    }

    #[test]
    fn a_python_file_is_a_module_by_its_place_unless_its_name_is_a_checks() {
        let is = |path: &str, in_package| is_module(Path::new(path), || Ok(in_package)).unwrap();
        assert!(
            is("src/pkg/a.py", false) && is("api/lib/a.py", false) && is("shop/checkout.py", true)
        );
        assert!(!is("run.py", false) && !is("src/run.sh", true));
        assert!(
            !is("checks/a.py", true)
                && !is("shop/run_checks.py", true)
                && !is("src/suite.py", false)
        );
    }
}
