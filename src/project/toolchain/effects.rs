//! Judges a shell command by its words: whether it only checks, and what it needs in order to run.

/// Words that show that a command edits files, sends something out, or never ends.
#[rustfmt::skip]
const EFFECTS: [&str; 19] = [
    "--fix", "--fix-only", "--write", "--apply", "--apply-unsafe", "--in-place", "--watch",
    "--watchAll", "watch", "watchexec", "nodemon", "ptw", "entr", "deploy", "publish", "push",
    "upload", "pre-commit", "fix",
];
/// Programs and subcommands that rewrite files unless they are told only to check.
const FORMATTERS: [&str; 6] = ["fmt", "format", "black", "isort", "rustfmt", "tidy"];
const CHECK_FLAGS: [&str; 6] = [
    "--check",
    "--check-only",
    "--diff",
    "-diff",
    "-check",
    "--dry-run",
];
/// Programs that write or watch when they are given `-w` or `-i`.
#[rustfmt::skip]
const SHORT_FLAG_WRITERS: [&str; 13] = [
    "gofmt", "gofumpt", "goimports", "prettier", "shfmt", "tsc", "vitest", "mocha", "sed",
    "clang-format", "yapf", "autopep8", "codespell",
];
/// Programs that need more of the machine than a checkout and its `setup` provide.
#[rustfmt::skip]
const OUTSIDE_TOOLS: [&str; 8] =
    ["docker", "docker-compose", "podman", "vagrant", "kubectl", "sudo", "tox", "nox"];

/// The words of a command, without their quotes and brackets.
pub(super) fn words(command: &str) -> impl Iterator<Item = &str> {
    command
        .split(|c: char| c.is_whitespace() || "\"'`()&;|@".contains(c))
        .filter(|word| !word.is_empty())
}

/// Whether `command` has one of `programs` among its words, by any path.
pub(super) fn mentions(command: &str, programs: &[&str]) -> bool {
    words(command).any(|word| {
        let name = word.rsplit('/').next().unwrap_or(word);
        programs.contains(&name)
    })
}

/// Whether `command` leaves the source as it is, sends nothing out, and comes to an end.
pub(super) fn only_checks(command: &str) -> bool {
    !command.split(['&', ';', '|', '\n']).any(has_effect)
}

fn has_effect(step: &str) -> bool {
    let has = |wanted: &[&str]| words(step).any(|word| wanted.contains(&word));
    let only_prints = matches!(words(step).next(), Some("echo" | "printf" | "#"));
    let formats = has(&FORMATTERS) && !has(&CHECK_FLAGS);
    let writes = mentions(step, &SHORT_FLAG_WRITERS) && has(&["-w", "-i"]);
    !only_prints && (has(&EFFECTS) || formats || writes)
}

/// Whether `command` needs a container, root, or an environment that was made by hand.
pub(super) fn needs_more_than_a_checkout(command: &str) -> bool {
    mentions(command, &OUTSIDE_TOOLS) || command.contains("env/bin/")
}
