//! Reads a block file: its title, its directives and its criteria.

mod directive;
mod proof_level;
mod tests_by;

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

pub(super) use self::directive::Directive;
use self::directive::value_of;
pub use self::proof_level::ProofLevel;
pub use self::tests_by::TestsBy;
use super::paths::PathSet;
use super::source::{
    check_conflicts, lines_with_offsets, means_none, normalize_newlines, without_bom,
};
use crate::error::{Error, Result};
use crate::project::GateSettings;
use crate::text;

pub(super) const MAX_BYTES: usize = 1 << 20;
/// The keys of the directives that tell the engine how to check a block.
const KEYS: [&str; 13] = [
    "test",
    "dir",
    "trunk-test",
    "test-timeout",
    "protected-paths",
    "editable-paths",
    "test-first",
    "proof",
    "changes-tests",
    "tests-by",
    "worker",
    "shares",
    "revises",
];

/// A block file, parsed: what the block must deliver, and how the engine checks that.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The whole file, with plain line ends.
    pub text: String,
    pub title: String,
    pub test: Option<String>,
    pub trunk_test: Option<String>,
    /// The folder that `test` and `trunk_test` run in. None means the top of the repository.
    pub dir: Option<String>,
    /// The block's `test-timeout:`, if it has one.
    own_timeout: Option<Duration>,
    /// The paths of `protected-paths:`, which a delivery may not change.
    pub protected: PathSet,
    /// The paths of `editable-paths:`. If there are any, a delivery may change only those, its log
    /// and the playbook.
    pub editable: PathSet,
    pub test_first: bool,
    /// The block's own level of proof. None means the project's level.
    pub proof: Option<ProofLevel>,
    /// Who writes the block's tests. None means whoever the project says.
    pub tests_by: Option<TestsBy>,
    /// The existing tests that the block may change.
    pub changes_tests: PathSet,
    /// The block is for the senior agent from the start.
    pub is_for_senior: bool,
    /// The files to which the block only adds lines, as other blocks may at the same time.
    pub shares: PathSet,
    /// The name of the landed block that this one revises.
    pub revises: Option<String>,
    /// The numbered tasks or, if there are none, the whole text as one criterion. This is never
    /// empty.
    pub criteria: Vec<String>,
}

impl Spec {
    const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

    /// Parses the text of a block file. `file` is its path, for errors.
    pub fn parse(file: &str, source: &str) -> Result<Self> {
        let text = normalize_newlines(source);
        if text.trim().is_empty() {
            return Err(Error::invalid(format!("{file} is empty"))
                .help("give it a `test:` line and numbered `## Tasks`"));
        }
        check_conflicts(file, &text)?;

        // Editors and web pages put no-break spaces after `##` and `1.`, where Markdown wants plain
        // ones.
        let mut criteria = numbered_tasks(&text.replace('\u{a0}', " "));
        if criteria.is_empty() {
            criteria.push(text.clone());
        }

        let reader = DirectiveReader { file, text: &text };
        Ok(Self {
            title: Self::title_of(&text),
            test: reader.command("test"),
            trunk_test: reader.command("trunk-test"),
            test_first: reader.test_first()?,
            dir: reader.dir()?,
            own_timeout: reader.timeout()?,
            protected: reader.paths("protected-paths")?,
            editable: reader.paths("editable-paths")?,
            proof: reader.proof()?,
            tests_by: reader.tests_by()?,
            changes_tests: reader.paths("changes-tests")?,
            is_for_senior: reader.is_for_senior(),
            shares: reader.paths("shares")?,
            revises: reader.command("revises"),
            criteria,
            text,
        })
    }

    /// Returns this spec, with the project's test as its `test:` if it has none of its own.
    pub(super) fn with_default_test(self: Arc<Self>, project_test: Option<&str>) -> Arc<Self> {
        if self.test.is_some() || project_test.is_none() {
            return self;
        }
        Arc::new(Self {
            test: project_test.map(String::from),
            ..Self::clone(&self)
        })
    }

    /// How long the block's tests may run: its own limit, or else five minutes or `gate.timeout`,
    /// whichever is longer.
    pub fn timeout(&self, gate: &GateSettings) -> Duration {
        self.own_timeout
            .unwrap_or(gate.timeout().max(Self::DEFAULT_TIMEOUT))
    }

    /// The block's own level of proof, or else the project's.
    pub fn proof_level(&self, gate: &GateSettings) -> ProofLevel {
        self.proof.unwrap_or(gate.proof)
    }

    /// Who writes the block's tests: its own choice, or else the project's.
    pub fn test_writer(&self, gate: &GateSettings) -> TestsBy {
        self.tests_by.unwrap_or(gate.tests_by)
    }

    /// The block's `test:`, as a command to run at the top of a checkout.
    pub fn test_command(&self) -> Option<String> {
        self.test
            .as_deref()
            .map(|command| self.in_block_dir(command))
    }

    /// The block's `trunk-test:`, as a command to run at the top of a checkout.
    pub fn trunk_test_command(&self) -> Option<String> {
        self.trunk_test
            .as_deref()
            .map(|command| self.in_block_dir(command))
    }

    /// Puts a `cd` to the block's `dir:`, if it has one, before `command`.
    fn in_block_dir(&self, command: &str) -> String {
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

    /// The lines that say what the block asks for: all but blank lines and the directives that say
    /// how the engine checks it.
    pub fn prose(&self) -> Vec<&str> {
        let is_prose = |line: &&str| {
            !line.trim().is_empty() && KEYS.iter().all(|key| value_of(line, key).is_none())
        };
        self.text.lines().filter(is_prose).collect()
    }

    /// The line of the directive `key`, as it is written. None if the file has no such directive.
    pub fn directive_line(&self, key: &str) -> Option<String> {
        let directive = Directive::find(&self.text, key)?;
        Some(self.text.get(directive.span)?.trim().to_owned())
    }

    /// The paths on the `files:` line, where a planner says what the block will edit.
    pub fn listed_files(&self) -> Vec<String> {
        Directive::find(&self.text, "files")
            .map(|files| files.globs())
            .unwrap_or_default()
    }

    /// The value of the `feedback:` line, on which the engine says what it wrote the block for.
    pub fn feedback(&self) -> Option<&str> {
        Directive::find(&self.text, "feedback").map(|line| line.value)
    }

    /// Whether the block has numbered tasks. Without them the whole text is its one criterion.
    pub fn has_tasks(&self) -> bool {
        self.criteria.first() != Some(&self.text)
    }

    /// The key of the directive that a line is, or could be mistaken for.
    pub fn resembled_directive(line: &str) -> Option<&'static str> {
        let (name, _) = line.split_once(':')?;
        let name = name
            .trim_matches(|c: char| !c.is_alphabetic())
            .to_lowercase();
        let name = name.replace(['_', ' '], "-");
        KEYS.into_iter()
            .find(|key| key.trim_end_matches('s') == name.trim_end_matches('s'))
    }

    /// Returns the first heading of a block file, which need not be valid otherwise, or an empty
    /// string. A leading `Block 07 — ` is left out, since the id is shown beside a title anyway.
    pub fn title_of(text: &str) -> String {
        let heading = lines_with_offsets(without_bom(text))
            .find_map(|(_, line)| line.strip_prefix('#')?.strip_prefix([' ', '\u{a0}']));
        let heading = heading.unwrap_or_default().replace('\u{a0}', " ");
        let heading = heading.trim();
        if let Some(rest) = heading.strip_prefix("Block ")
            && let Some((id, title)) = rest.split_once(" — ")
            && !id.contains(' ')
        {
            return title.to_owned();
        }
        heading.to_owned()
    }

    /// Warns of lines that were probably meant as directives and are not read as such, and of a
    /// missing test.
    pub fn warnings(&self, file: &str) -> Vec<Error> {
        let mut warnings: Vec<Error> = lines_with_offsets(&self.text)
            .filter_map(|(at, line)| self.ignored_directive_warning(file, at, line))
            .take(20)
            .collect();
        if self.proof.is_none()
            && let Some(proof) = Directive::find(&self.text, "proof")
        {
            warnings.push(
                Error::warning("this is not read as a `proof:` directive")
                    .at(file, &self.text, proof.span)
                    .help("write one word: auto, required, refactor, report or none"),
            );
        }
        if !self.is_for_senior
            && let Some(worker) = Directive::find(&self.text, "worker")
            && !worker.value.contains(' ')
        {
            warnings.push(
                Error::warning("this is not read as a `worker:` directive")
                    .at(file, &self.text, worker.span)
                    .help("write `worker: senior`, or leave the line out for the usual worker"),
            );
        }
        if self.test.is_none() {
            warnings.push(
                Error::warning(format!(
                    "{file} has no test, so the engine cannot check its delivery"
                ))
                .help(
                    "add a line such as `test: cargo test`, or set `test` under [gate] \
                     for all blocks",
                ),
            );
        }
        warnings
    }

    /// The warning for the line at offset `at`, if it is a misspelt directive or repeats an earlier
    /// one.
    fn ignored_directive_warning(&self, file: &str, at: usize, line: &str) -> Option<Error> {
        let key = Self::resembled_directive(line)?;
        let first = lines_with_offsets(&self.text).find(|(_, line)| value_of(line, key).is_some());
        let warning = match first {
            None => {
                Error::warning(format!("this is not read as a `{key}:` directive")).help(format!(
                    "start the line with exactly `{key}:`, with no bullet, emphasis or backticks"
                ))
            }
            Some((first_at, _)) if first_at < at && value_of(line, key).is_some() => {
                Error::warning(format!("only the first `{key}:` line counts"))
                    .help("join the two into one")
            }
            Some(_) => return None,
        };
        Some(warning.at(file, &self.text, at..at + line.len()))
    }
}

/// Reads the value of each directive from one block file, and points errors at the directive's
/// line.
struct DirectiveReader<'a> {
    file: &'a str,
    text: &'a str,
}

impl DirectiveReader<'_> {
    fn command(&self, key: &str) -> Option<String> {
        Directive::find(self.text, key).map(|command| command.value.to_owned())
    }

    /// Whether the file says `test-first: required`.
    fn test_first(&self) -> Result<bool> {
        let Some(Directive { value, span }) = Directive::find(self.text, "test-first") else {
            return Ok(false);
        };
        if value.eq_ignore_ascii_case("required") {
            return Ok(true);
        }
        if means_none(value) || value.eq_ignore_ascii_case("optional") {
            return Ok(false);
        }
        Err(
            Error::invalid("`test-first:` takes `required` or `optional`")
                .at(self.file, self.text, span)
                .help("test-first: required"),
        )
    }

    /// The folder of `dir:`. None means the top of the repository.
    fn dir(&self) -> Result<Option<String>> {
        let Some(Directive { value, span }) = Directive::find(self.text, "dir") else {
            return Ok(None);
        };
        let dir = normalize_dir(value).ok_or_else(|| {
            Error::invalid("`dir:` takes a folder inside the repository")
                .at(self.file, self.text, span)
                .help("give its path from the top: dir: packages/api")
        })?;
        Ok((!dir.is_empty()).then_some(dir))
    }

    fn timeout(&self) -> Result<Option<Duration>> {
        let Some(Directive { value, span }) = Directive::find(self.text, "test-timeout") else {
            return Ok(None);
        };
        let seconds = value.parse::<NonZeroU64>().map_err(|_| {
            Error::invalid("`test-timeout:` takes a whole number of seconds, 1 or more")
                .at(self.file, self.text, span)
                .help("for five minutes: test-timeout: 300")
        })?;
        Ok(Some(Duration::from_secs(seconds.get())))
    }

    fn paths(&self, key: &str) -> Result<PathSet> {
        let Some(directive) = Directive::find(self.text, key) else {
            return Ok(PathSet::default());
        };
        PathSet::try_from(directive.globs()).map_err(|error| {
            error
                .at(self.file, self.text, directive.span)
                .help("list paths or globs, with commas between them")
        })
    }

    fn tests_by(&self) -> Result<Option<TestsBy>> {
        let Some(Directive { value, span }) = Directive::find(self.text, "tests-by") else {
            return Ok(None);
        };
        let seat: TestsBy = value.parse().map_err(|error: Error| {
            error
                .at(self.file, self.text, span)
                .help("for example, write `tests-by: tester`")
        })?;
        Ok(Some(seat))
    }

    /// Whether the file says `worker: senior`. Any other such line may be prose about a worker.
    fn is_for_senior(&self) -> bool {
        Directive::find(self.text, "worker")
            .is_some_and(|worker| worker.value.eq_ignore_ascii_case("senior"))
    }

    fn proof(&self) -> Result<Option<ProofLevel>> {
        let Some(Directive { value, span }) = Directive::find(self.text, "proof") else {
            return Ok(None);
        };
        // "Proof: the page loads" is prose, and `Spec::warnings` says so.
        if value.contains(' ') {
            return Ok(None);
        }
        let level = value.parse().map_err(|error: Error| {
            error
                .at(self.file, self.text, span)
                .help("for example, write `proof: required`")
        })?;
        Ok(Some(level))
    }
}

/// Returns a folder's path in its plain form, which is empty for the top of the repository, or None
/// if the path leads out of the repository.
pub(super) fn normalize_dir(written: &str) -> Option<String> {
    let written = written.trim_matches(['"', '\'']).replace('\\', "/");
    let parts: Vec<&str> = written
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    if written.starts_with(['/', '~']) || parts.contains(&"..") {
        return None;
    }
    Some(parts.join("/"))
}

/// The top-level numbered items under the `Tasks` heading.
fn numbered_tasks(text: &str) -> Vec<String> {
    // The level of the `Tasks` heading, while the parser is in its section.
    let mut tasks_level = None;
    // For each list that the parser is in, outermost first, whether it is numbered.
    let mut open_lists = Vec::new();
    let mut tasks = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                let name = text[range].trim_matches(|c: char| !c.is_alphanumeric());
                if name.eq_ignore_ascii_case("tasks") {
                    tasks_level = Some(level);
                } else if tasks_level.is_some_and(|tasks_level| level <= tasks_level) {
                    tasks_level = None;
                }
            }
            Event::Start(Tag::List(first_number)) => open_lists.push(first_number.is_some()),
            Event::End(TagEnd::List(_)) => {
                open_lists.pop();
            }
            Event::Start(Tag::Item) if tasks_level.is_some() && open_lists == [true] => {
                let after_number = text[range]
                    .trim_start()
                    .trim_start_matches(|c: char| c.is_ascii_digit());
                // The number is followed by `.` or `)`.
                let task = after_number.get(1..).unwrap_or_default().trim();
                if !task.is_empty() {
                    tasks.push(task.to_owned());
                }
            }
            _ => {}
        }
    }
    tasks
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
            "\u{feff}trunk-test: `a` && `b`\r\n  TEST: `echo a:b`\r\ntest: no\r\n\
             test-timeout: 7\r\n",
        );
        assert_eq!(parsed.test.as_deref(), Some("echo a:b"));
        assert_eq!(parsed.trunk_test.as_deref(), Some("`a` && `b`"));
        assert_eq!(parsed.own_timeout, Some(Duration::from_secs(7)));
        assert_eq!(
            spec("protected-paths: `a`, *.{c,h},").protected.patterns,
            ["a", "*.{c,h}"]
        );
    }

    #[test]
    fn criteria_are_the_top_level_numbered_tasks() {
        let text = "1. no\n\n## TASKS:\n1. one\n   1. inner\n\n### More\n\n1) two\n\n- no\n\n## \
                    Notes\n\n1. no\n";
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
        let briefs: Vec<_> = warnings.iter().map(Error::brief).collect();
        insta::assert_snapshot!(briefs.join("\n"), @r"
        b.md:1: this is not read as a `test:` directive
        b.md:2: this is not read as a `trunk-test:` directive
        b.md:4: only the first `test-timeout:` line counts
        b.md has no test, so the engine cannot check its delivery
        ");
    }
}
