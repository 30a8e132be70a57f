//! Finds, in a failed command's output, the path that its sandbox denied it.

use std::path::Path;

use super::{Access, Policy};
use crate::text;

/// How programs pass on the system's refusal, in lower case.
const REFUSALS: [&str; 7] = [
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "permissionerror",
    "erofs",
    "eacces",
    "eperm",
];
/// How many lines above a refusal may have its path. Cargo, for one, gives the cause below.
const LINES_ABOVE: usize = 3;

/// A note that names the denied path and the setting that would allow it. None if `output` shows no
/// sign of a denial.
pub(super) fn explain(policy: &Policy, output: &str) -> Option<String> {
    let lines: Vec<&str> = output.lines().collect();
    for (index, line) in lines.iter().enumerate().rev() {
        let lower: String = line.to_lowercase();
        let is_refusal: bool = REFUSALS.iter().any(|words| lower.contains(words));
        // A hidden folder may look empty.
        let is_absence: bool = lower.contains("no such file");
        if !is_refusal && !is_absence {
            continue;
        }
        let nearby: &[&str] = &lines[index.saturating_sub(LINES_ABOVE)..=index];
        for path in nearby.iter().rev().flat_map(|line| paths_in(line)) {
            match policy.access_to(path) {
                Access::Hidden => return Some(note("read", "tron.sandboxRead", path)),
                Access::Unreachable => return Some(note("reach", "tron.sandboxWrite", path)),
                Access::Read if is_refusal => {
                    return Some(note("write to", "tron.sandboxWrite", path));
                }
                Access::Read | Access::Write => {}
            }
        }
    }
    None
}

/// The absolute paths in a line, the last first: a line often begins with the program's own path.
fn paths_in(line: &str) -> impl Iterator<Item = &Path> {
    let ends_a_path = |c: char| c.is_whitespace() || "'\"`‘’“”:,()[]".contains(c);
    line.rsplit(ends_a_path)
        .filter(|word| word.starts_with('/') && !word.starts_with("//") && word.len() > 1)
        .map(Path::new)
}

fn note(verb: &str, setting: &str, path: &Path) -> String {
    let denial: String = format!(
        "git tron: the sandbox does not let this command {verb} {}.",
        path.display()
    );
    // Only a path that exists can be opened to the sandbox.
    let existing: &Path = path.ancestors().find(|path| path.exists()).unwrap_or(path);
    let would_open_home: bool = std::env::home_dir().is_some_and(|home| home.starts_with(existing));
    if !would_open_home {
        return format!(
            "{denial} If it has to, the operator can allow that: git config --add {setting} {}",
            text::shell_word(existing)
        );
    }
    let first_missing: &Path = path
        .ancestors()
        .take_while(|it| *it != existing)
        .last()
        .unwrap_or(path);
    format!(
        "{denial} If it has to, the operator can make {0} and allow that: git config --add \
         {setting} {0}. If the name differs each time, begin the command with HOME=$TMPDIR.",
        text::shell_word(first_missing)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_home_folder_is_never_suggested() {
        let home = std::env::home_dir().unwrap();
        let wanted = home.join(".made-up-tool");
        let advice = note("write to", "tron.sandboxWrite", &wanted.join("cache/x"));
        assert!(advice.contains(&format!("tron.sandboxWrite {}.", wanted.display())));
    }

    #[test]
    fn the_denied_path_is_found_as_programs_word_it() {
        let policy = Policy::of(&[("/no/arena", Access::Write), ("/no/.aws", Access::Hidden)]);
        let cases = [
            (
                "/bin/sh: 1: cannot create /no/x: Read-only file system",
                "write to /no/x.",
            ),
            (
                "OSError: [Errno 30] Read-only file system: '/no/x'",
                "write to /no/x.",
            ),
            (
                "Error: EACCES: permission denied, mkdir '/no/x'",
                "write to /no/x.",
            ),
            (
                "failed to open `/no/x`\n\nCaused by:\n  Permission denied",
                "write to /no/x.",
            ),
            (
                "cat: /no/.aws/config: No such file or directory",
                "read /no/.aws/config.",
            ),
        ];
        for (output, expected) in cases {
            assert!(
                explain(&policy, output).unwrap().contains(expected),
                "{output}"
            );
        }
        for output in [
            "/no/arena/run.sh: Permission denied",
            "cat: /no/x: No such file or directory",
            "GET https://example.com: permission denied",
        ] {
            assert_eq!(explain(&policy, output), None);
        }
    }
}
