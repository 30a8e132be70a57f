//! Finds the scripts that a shell command runs.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::project::instructions::resolve;

/// Programs and shell keywords that run the command that follows them.
#[rustfmt::skip]
const WRAPPERS: [&str; 15] = [
    "env", "exec", "time", "timeout", "nice", "uv", "poetry", "pdm", "npx", "run", "then", "do",
    "if", "!", "cross-env",
];
/// Programs whose first file is a script. The other files are that script's input.
#[rustfmt::skip]
const INTERPRETERS: [&str; 15] = [
    "sh", "bash", "zsh", "dash", ".", "source", "python", "node", "tsx", "ts-node", "deno", "bun",
    "ruby", "perl", "php",
];
/// Test runners. Every file that one is given is a test, or the runner's settings.
const RUNNERS: [&str; 10] = [
    "pytest", "mocha", "jest", "vitest", "ava", "tap", "tape", "bats", "make", "--test",
];
const SOURCE_FOLDERS: [&str; 2] = ["src", "lib"];
/// One of these, as a whole word in the path of a file that a test command names, shows that it is
/// there to test.
const CHECKING_WORDS: [&str; 7] = [
    "check", "checks", "suite", "suites", "runtests", "ci", "scripts",
];

/// The paths of the scripts that the shell command `command` runs, if it begins in `folder`. Some
/// may not exist.
pub fn scripts_named(command: &str, folder: &Path) -> Vec<PathBuf> {
    let mut folder = folder.to_owned();
    let mut scripts = Vec::new();
    let command = command.replace("sh -c ", ";");
    for simple_command in command.split([';', '&', '|', '(', ')', '{', '}', '\n', '`']) {
        let words = split_words(simple_command);
        let mut words = words
            .iter()
            .map(String::as_str)
            .skip_while(|word| precedes_program(word));
        let Some(program) = words.next() else {
            continue;
        };
        // A Makefile puts `@` before a command that it does not echo.
        let program = program.trim_start_matches('@');
        let name = program_name(program);
        let arguments: Vec<&str> = words.collect();
        let mut files = arguments
            .iter()
            .copied()
            .filter(|word| !word.starts_with('-') && !WRAPPERS.contains(word));

        let is_interpreter = INTERPRETERS.contains(&name);
        let starts_runner = RUNNERS.contains(&name)
            || (is_interpreter && arguments.iter().any(|word| RUNNERS.contains(word)));
        if name == "cd" {
            folder = resolve(&folder, files.next().unwrap_or_default());
        } else if starts_runner {
            // Python's doctests are in the code itself. A test among such files is known by its
            // name.
            if arguments.iter().any(|word| word.contains("doctest")) {
                continue;
            }
            for argument in files {
                // `file.py::name` selects one test of a file.
                let file = argument.split("::").next().unwrap_or(argument);
                scripts.push(resolve(&folder, file));
            }
        } else if is_interpreter {
            if let Some(script) = files.next() {
                scripts.push(resolve(&folder, script));
            }
        } else if program.contains('/') {
            scripts.push(resolve(&folder, program));
        }
    }
    scripts
}

/// Splits a simple command into words as a shell would or, if its quotes do not match, at spaces. A
/// command that is one quoted word, as after `sh -c`, is split again.
fn split_words(command: &str) -> Vec<String> {
    let at_spaces = |text: &str| text.split_whitespace().map(String::from).collect();
    let words: Vec<String> =
        shlex::split(command).unwrap_or_else(|| at_spaces(&command.replace(['\'', '"'], " ")));
    match &words[..] {
        [only] => at_spaces(only),
        _ => words,
    }
}

/// Whether a word can come before the program: a wrapper, a variable's assignment, an option or a
/// number.
fn precedes_program(word: &str) -> bool {
    WRAPPERS.contains(&word)
        || word.contains('=')
        || word.starts_with('-')
        || word.starts_with(|c: char| c.is_ascii_digit())
}

/// A program's file name. Every version of Python is `python`.
fn program_name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    if name.starts_with("python") {
        "python"
    } else {
        name
    }
}

/// Whether a file that a test command names is the product's all the same: a Python module, named
/// for its doctests. `is_in_a_package` is called only if the path does not settle it.
pub fn is_module(file: &Path, is_in_a_package: impl FnOnce() -> Result<bool>) -> Result<bool> {
    let path: String = file.to_string_lossy().to_lowercase();
    let is_a_check: bool = path
        .split(['/', '_', '-', '.'])
        .any(|word| CHECKING_WORDS.contains(&word));
    let is_in_the_source: bool = path.split('/').any(|part| SOURCE_FOLDERS.contains(&part));
    Ok(path.ends_with(".py") && !is_a_check && (is_in_the_source || is_in_a_package()?))
}

/// The test scripts that `text`, a script or a Makefile in `folder`, runs in turn. What a script
/// runs is as often the product as a test, so each path's name decides.
pub fn test_scripts_in(text: &str, folder: &Path) -> Vec<PathBuf> {
    let mut scripts: Vec<PathBuf> = scripts_named(text, folder);
    scripts.retain(|script| {
        let path: String = script.to_string_lossy().to_lowercase();
        let is_for_testing = ["test", "check", "suite", "spec", "ci/", "scripts/"]
            .iter()
            .any(|word| path.contains(word));
        let is_in_source = SOURCE_FOLDERS
            .iter()
            .any(|source| script.starts_with(folder.join(source)));
        is_for_testing && !is_in_source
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
