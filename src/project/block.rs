//! A block file: its directives and its criteria.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::paths::PathSet;
use super::register::is_none;
use super::{GateSettings, ProofLevel, check_conflicts, lines_at, without_bom};
use crate::error::{Error, Result};
use crate::text;

pub(super) const MAX_BYTES: usize = 1 << 20;
const KEYS: [&str; 9] = [
    "test",
    "dir",
    "trunk-test",
    "test-timeout",
    "protected-paths",
    "editable-paths",
    "test-first",
    "proof",
    "changes-tests",
];

#[derive(Clone, Debug)]
pub struct Spec {
    /// The whole file, with plain line ends.
    pub text: String,
    pub title: String,
    pub test: Option<String>,
    pub trunk_test: Option<String>,
    /// The folder that those two are run in, if it is not the top.
    pub dir: Option<String>,
    pub timeout: Duration,
    pub protected: PathSet,
    pub editable: PathSet,
    pub test_first: bool,
    /// None leaves it to the project.
    pub proof: Option<ProofLevel>,
    /// The old tests that it may change.
    pub changes_tests: PathSet,
    /// Never empty.
    pub criteria: Vec<String>,
}

impl Spec {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

    pub fn parse(file: &str, source: &str) -> Result<Self> {
        let text = without_bom(source)
            .0
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        if text.trim().is_empty() {
            return Err(Error::invalid(format!("{file} is empty"))
                .help("give it a `test:` line and numbered `## Tasks`"));
        }
        check_conflicts(file, &text)?;
        let command = |key: &str| directive(&text, key).map(|(value, _)| value.to_owned());
        let timeout = directive(&text, "test-timeout").map(|(value, span)| {
            let seconds = value.parse::<std::num::NonZeroU64>().map_err(|_| {
                let error =
                    Error::invalid("`test-timeout:` takes a whole number of seconds, 1 or more");
                error
                    .at(file, &text, span)
                    .help("for five minutes: test-timeout: 300")
            })?;
            Ok(Duration::from_secs(seconds.get()))
        });
        let paths = |key: &str| match directive(&text, key) {
            Some((value, span)) => PathSet::try_from(globs(value)).map_err(|error| {
                error
                    .at(file, &text, span)
                    .help("list paths or globs, with commas between them")
            }),
            None => Ok(PathSet::default()),
        };
        let test_first = match directive(&text, "test-first") {
            Some((value, _)) if value.eq_ignore_ascii_case("required") => true,
            Some((value, span)) if !is_none(value) && !value.eq_ignore_ascii_case("optional") => {
                let error = Error::invalid("`test-first:` takes `required` or `optional`");
                return Err(error.at(file, &text, span).help("test-first: required"));
            }
            _ => false,
        };
        let dir = directive(&text, "dir").map(|(value, span)| {
            folder(value).ok_or_else(|| {
                Error::invalid("`dir:` takes a folder inside the repository")
                    .at(file, &text, span)
                    .help("give its path from the top: dir: packages/api")
            })
        });
        // "Proof: the page loads" is prose, and `warnings` says so.
        let proof = directive(&text, "proof")
            .filter(|(value, _)| !value.contains(' '))
            .map(|(value, span)| {
                value.parse().map_err(|error: Error| {
                    error
                        .at(file, &text, span)
                        .help("for example, write `proof: required`")
                })
            });
        // Editors and web pages put no-break spaces after `##` and `1.`, where Markdown wants plain
        // ones.
        let markdown = text.replace('\u{a0}', " ");

        Ok(Self {
            title: title(&text),
            test: command("test"),
            trunk_test: command("trunk-test"),
            dir: dir.transpose()?.filter(|dir| !dir.is_empty()),
            timeout: timeout.transpose()?.unwrap_or(Self::DEFAULT_TIMEOUT),
            protected: paths("protected-paths")?,
            editable: paths("editable-paths")?,
            test_first,
            proof: proof.transpose()?,
            changes_tests: paths("changes-tests")?,
            criteria: Some(criteria(&markdown))
                .filter(|found| !found.is_empty())
                .unwrap_or_else(|| vec![text.clone()]),
            text,
        })
    }

    /// Itself, with the project's test if it has none of its own.
    pub(super) fn with_default_test(self: Arc<Self>, gate: &GateSettings) -> Arc<Self> {
        if self.test.is_some() || gate.test.is_none() {
            self
        } else {
            Arc::new(Self {
                test: gate.test.clone(),
                ..Self::clone(&self)
            })
        }
    }

    /// Its `test:`, as a command to run at the top of a checkout.
    pub fn test_command(&self) -> Option<String> {
        self.test
            .as_deref()
            .map(|command| self.in_its_folder(command))
    }

    pub fn trunk_test_command(&self) -> Option<String> {
        self.trunk_test
            .as_deref()
            .map(|command| self.in_its_folder(command))
    }

    fn in_its_folder(&self, command: &str) -> String {
        let Some(dir) = &self.dir else {
            return command.to_owned();
        };
        let dir = text::shell_word(if dir.starts_with('-') {
            format!("./{dir}")
        } else {
            dir.clone()
        });
        // In `cd x && a; b`, `b` would run at the top if the folder were gone.
        let is_one_chain = !command.replace("&&", "").contains([';', '|', '&', '\n']);
        if is_one_chain {
            format!("cd {dir} && {command}")
        } else {
            format!("cd {dir} && sh -c {}", text::shell_word(command))
        }
    }

    /// What it asks for, without the directives that say how the engine checks it.
    pub fn prose(&self) -> Vec<&str> {
        let is_prose = |line: &&str| {
            !line.trim().is_empty() && KEYS.iter().all(|key| value_of(line, key).is_none())
        };
        self.text.lines().filter(is_prose).collect()
    }

    /// The paths on its `files:` line, where a planner says what the block will edit.
    pub fn listed_files(&self) -> Vec<String> {
        directive(&self.text, "files")
            .map(|(value, _)| globs(value))
            .unwrap_or_default()
    }

    /// Whether it has numbered tasks. Without them the whole text is its one criterion.
    pub fn has_tasks(&self) -> bool {
        self.criteria.first() != Some(&self.text)
    }

    /// The key of the directive that a line is, or could be mistaken for.
    pub fn resembled_directive(line: &str) -> Option<&'static str> {
        let name = line
            .split_once(':')?
            .0
            .trim_matches(|c: char| !c.is_alphabetic())
            .to_lowercase();
        let name = name.replace(['_', ' '], "-");
        KEYS.into_iter()
            .find(|key| key.trim_end_matches('s') == name.trim_end_matches('s'))
    }

    /// The title of a block file, which need not be sound.
    pub fn title_of(text: &str) -> String {
        title(text)
    }

    /// Lines that were probably meant as directives and are not, and a missing test.
    pub fn warnings(&self, file: &str) -> Vec<Error> {
        let near_miss = |(at, line): (usize, &str)| {
            let key = Self::resembled_directive(line)?;
            let first = lines_at(&self.text)
                .find(|(_, line)| value_of(line, key).is_some())
                .map(|(at, _)| at);
            let warning = match first {
                None => Error::warning(format!("this is not read as a `{key}:` directive"))
                    .help(format!("start the line with exactly `{key}:`, with no bullet, emphasis or backticks")),
                Some(first) if first < at && value_of(line, key).is_some() => {
                    Error::warning(format!("only the first `{key}:` line counts")).help("join the two into one")
                }
                Some(_) => return None,
            };
            Some(warning.at(file, &self.text, at..at + line.len()))
        };
        let mut warnings: Vec<Error> = lines_at(&self.text)
            .filter_map(near_miss)
            .take(20)
            .collect();
        if let Some((_, span)) = directive(&self.text, "proof").filter(|_| self.proof.is_none()) {
            let warning = Error::warning("this is not read as a `proof:` directive")
                .at(file, &self.text, span);
            warnings.push(warning.help("write one word: required, refactor, report or none"));
        }
        if self.test.is_none() {
            warnings.push(
                Error::warning(format!("{file} has no test, so the engine cannot check its delivery"))
                    .help("add a line such as `test: cargo test`, or set `test` under [gate] for all blocks"),
            );
        }
        warnings
    }
}

/// A folder's path in its plain form, which is empty for the top. None if it leads out of the
/// repository.
pub(super) fn folder(written: &str) -> Option<String> {
    let written = written.trim_matches(['"', '\'']).replace('\\', "/");
    let parts: Vec<&str> = written
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    (!written.starts_with(['/', '~']) && !parts.contains(&"..")).then(|| parts.join("/"))
}

/// A block file's first heading, without its `Block 07 — `, since the id is shown beside a title
/// anyway.
pub(super) fn title(source: &str) -> String {
    let heading = lines_at(without_bom(source).0)
        .find_map(|(_, line)| line.strip_prefix('#')?.strip_prefix([' ', '\u{a0}']));
    let heading = heading.unwrap_or_default().replace('\u{a0}', " ");
    let parts = heading
        .trim()
        .strip_prefix("Block ")
        .and_then(|rest| rest.split_once(" — "));
    parts
        .filter(|(id, _)| !id.contains(' '))
        .map_or(heading.trim(), |(_, title)| title)
        .to_owned()
}

fn value_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (name, value) = line.trim_start().split_once(':')?;
    name.eq_ignore_ascii_case(key).then_some(value.trim())
}

/// The value on the first line that starts with `key:`, unless it is empty, and that line's bytes.
pub(super) fn directive<'a>(text: &'a str, key: &str) -> Option<(&'a str, Range<usize>)> {
    let (value, span) =
        lines_at(text).find_map(|(at, line)| Some((value_of(line, key)?, at..at + line.len())))?;
    Some((unticked(value), span)).filter(|(value, _)| !value.is_empty())
}

/// A value that is one code span, without its backticks.
fn unticked(value: &str) -> &str {
    let ticks = &value[..value.len() - value.trim_start_matches('`').len()];
    let inner = value
        .strip_prefix(ticks)
        .and_then(|rest| rest.strip_suffix(ticks));
    inner
        .filter(|inner| !inner.contains(ticks))
        .map_or(value, str::trim)
}

/// Splits at the commas that are not inside `{a,b}`.
fn globs(value: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let parts = value.split(|c: char| {
        depth = if c == '{' {
            depth + 1
        } else {
            depth.saturating_sub(usize::from(c == '}'))
        };
        c == ',' && depth == 0
    });
    parts
        .map(|part| part.trim().trim_matches(['`', '"']))
        .filter(|part| !is_none(part))
        .map(String::from)
        .collect()
}

/// The top-level numbered items under the `Tasks` heading.
fn criteria(text: &str) -> Vec<String> {
    let (mut section, mut lists, mut found) = (None, Vec::new(), Vec::new());
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                let name = text[range].trim_matches(|c: char| !c.is_alphanumeric());
                let is_tasks = name.eq_ignore_ascii_case("tasks");
                section = if is_tasks {
                    Some(level)
                } else {
                    section.filter(|&tasks| tasks < level)
                };
            }
            Event::Start(Tag::List(first_number)) => lists.push(first_number.is_some()),
            Event::End(TagEnd::List(_)) => drop(lists.pop()),
            Event::Start(Tag::Item) if section.is_some() && lists == [true] => {
                let item = text[range]
                    .trim_start()
                    .trim_start_matches(|c: char| c.is_ascii_digit());
                found.push(item.get(1..).unwrap_or_default().trim().to_owned());
            }
            _ => {}
        }
    }
    found.retain(|item| !item.is_empty());
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(text: &str) -> Spec {
        Spec::parse("b.md", text).unwrap()
    }

    #[test]
    fn the_first_line_with_a_key_gives_its_value() {
        let parsed = spec(
            "\u{feff}trunk-test: `a` && `b`\r\n  TEST: `echo a:b`\r\ntest: no\r\ntest-timeout: 7\r\n",
        );
        assert_eq!(parsed.test.as_deref(), Some("echo a:b"));
        assert_eq!(parsed.trunk_test.as_deref(), Some("`a` && `b`"));
        assert_eq!(parsed.timeout, Duration::from_secs(7));
        assert_eq!(
            spec("protected-paths: `a`, *.{c,h},").protected.patterns,
            ["a", "*.{c,h}"]
        );
    }

    #[test]
    fn criteria_are_the_top_level_numbered_tasks() {
        let text = "1. no\n\n## TASKS:\n1. one\n   1. inner\n\n### More\n\n1) two\n\n- no\n\n## Notes\n\n1. no\n";
        assert_eq!(spec(text).criteria, ["one\n   1. inner", "two"]);
        assert_eq!(
            spec("##\u{a0}Tasks\n1.\u{a0}a\n2.\u{a0}b").criteria,
            ["a", "b"]
        );
        assert_eq!(
            spec("## Task\n\nProse.\n").criteria,
            ["## Task\n\nProse.\n"]
        );
    }

    #[test]
    fn a_broken_directive_names_its_line() {
        for bad in [
            "test-timeout: 0",
            "test-timeout: 5m",
            "editable-paths: [",
            "test-first: yes",
            ">>>>>>> main",
        ] {
            assert!(
                Spec::parse("b.md", &format!("# B\n{bad}\n"))
                    .unwrap_err()
                    .brief()
                    .starts_with("b.md:2: "),
                "{bad}"
            );
        }
    }

    #[test]
    fn near_misses_are_warned_of() {
        let warnings =
            spec("**test:** a\n- Trunk_Test: b\ntest-timeout: 1\ntest-timeout: 2\nWe test: it\n")
                .warnings("b.md");
        insta::assert_snapshot!(warnings.iter().map(Error::brief).collect::<Vec<_>>().join("\n"), @r"
        b.md:1: this is not read as a `test:` directive
        b.md:2: this is not read as a `trunk-test:` directive
        b.md:4: only the first `test-timeout:` line counts
        b.md has no test, so the engine cannot check its delivery
        ");
    }
}
