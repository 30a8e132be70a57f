//! Finds the scripts that a shell command runs.

use std::path::{Path, PathBuf};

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
const RUNNERS: [&str; 10] = ["pytest", "mocha", "jest", "vitest", "ava", "tap", "tape", "bats", "make", "--test"];

/// The paths of the scripts that `command` runs, if it begins in `folder`. Some may not exist.
pub fn scripts_named(command: &str, folder: &Path) -> Vec<PathBuf> {
    let (mut folder, mut scripts) = (folder.to_owned(), Vec::new());
    let command = command.replace("sh -c ", ";");
    for simple in command.split([';', '&', '|', '(', ')', '{', '}', '\n', '`']) {
        let words = shlex::split(simple)
            .unwrap_or_else(|| simple.replace(['\'', '"'], " ").split_whitespace().map(String::from).collect());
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
        let Some(program) = words.next().map(|word| word.trim_start_matches('@')) else { continue };
        let arguments: Vec<&str> = words.collect();
        let name = program.rsplit('/').next().unwrap_or(program);
        let name = if name.starts_with("python") { "python" } else { name };
        let mut files = arguments.iter().copied().filter(|word| !word.starts_with('-') && !WRAPPERS.contains(word));
        if name == "cd" {
            folder = resolve(&folder, files.next().unwrap_or_default());
        } else if RUNNERS.contains(&name)
            || (INTERPRETERS.contains(&name) && arguments.iter().any(|word| RUNNERS.contains(word)))
        {
            // Python's doctests are in the code itself, and the project's settings may be what turns them on. A test
            // among such files is known by its name.
            let has_doctests = arguments.iter().any(|word| word.contains("doctest"));
            let may_be_code = |file: &str| {
                has_doctests || (file.ends_with(".py") && file.split('/').any(|part| ["src", "lib"].contains(&part)))
            };
            let files = files.filter_map(|word| word.split("::").next()).filter(|file| !may_be_code(file));
            scripts.extend(files.map(|file| resolve(&folder, file)));
        } else if INTERPRETERS.contains(&name) {
            scripts.extend(files.next().map(|script| resolve(&folder, script)));
        } else if program.contains('/') {
            scripts.push(resolve(&folder, program));
        }
    }
    scripts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_what_is_run_and_not_what_is_looked_at() {
        let named = |command: &str| crate::text::some_of_paths(&scripts_named(command, Path::new("")));
        assert_eq!(named("A=1 timeout 9 bash -e ./ci/run.sh src/a.c && test -f src/b && grep x src/c"), "ci/run.sh");
        assert_eq!(named("cd 'my api' && sh -c 'bin/check || python3 ../all.py'"), "my api/bin/check, all.py");
        assert_eq!(named("uv run pytest -q checks/a.py::one checks/b.py"), "checks/a.py, checks/b.py");
        assert_eq!(named("pytest --doctest-modules src/a.py"), "");
        assert_eq!(named("pytest checks/a.py src/pkg/a.py"), "checks/a.py");
    }
}
