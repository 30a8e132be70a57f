//! What the changed lines alone show of a test file that could not be parsed.

use std::collections::HashSet;

use super::quote;
use crate::rules::analysis::change::{Change, lines_only_in};
use crate::rules::analysis::expressions::{contains_any, starts_with_any, words};
use crate::rules::analysis::{Role, Sign, SignKind};

#[rustfmt::skip]
const SKIP_MARKERS: [&str; 16] = [
    "@Disabled(", "@Ignore", "[Ignore", "(Skip =", "enabled = false", "markTestSkipped",
    "markTestIncomplete", "GTEST_SKIP", "DISABLED_", "XCTSkip(", "@tag :skip", ".skip(",
    "xit \"", "xit '", "xdescribe ", "xcontext ",
];
/// Fixtures and snapshots, which may quote assertions and have none.
const DATA_EXTENSIONS: [&str; 9] = [
    "json", "txt", "md", "snap", "golden", "toml", "yaml", "yml", "stderr",
];

pub fn find(changes: &[Change]) -> Vec<Sign> {
    let files: Vec<&Change> = changes
        .iter()
        .filter(|change| is_unparsed_test(change))
        .collect();
    let mut signs = Vec::new();
    let mut kept = HashSet::new();
    for change in &files {
        kept.extend(change.new_text().lines().map(str::trim));
    }
    for change in files {
        let added = lines_only_in(change.new_text(), change.old_text());
        for line in added.iter().filter(|line| is_skip(line.text)) {
            let sentence = format!(
                "{} skips a test; let it run and make it pass.",
                quote(line.text)
            );
            signs.push(change.sign(SignKind::SkippedTest, line.number, sentence));
        }

        let mut removed = lines_only_in(change.old_text(), change.new_text());
        removed.retain(|line| is_assertion(line.text) && !kept.contains(line.text));
        let replacements = added.iter().filter(|line| is_assertion(line.text)).count();
        if !change.file.may_change
            && removed.len() > replacements
            && let Some(line) = removed.first()
        {
            let sentence = format!(
                "The old assertion {} is gone; put it back, or say why it was wrong.",
                quote(line.text)
            );
            signs.push(change.sign(SignKind::WeakenedTest, line.number, sentence));
        }
    }
    signs
}

fn is_unparsed_test(change: &Change) -> bool {
    let extension = change.file.path.extension().unwrap_or_default();
    change.file.role == Role::Test
        && !change.is_parsed()
        && !DATA_EXTENSIONS.iter().any(|data| extension == *data)
}

fn is_comment(line: &str) -> bool {
    starts_with_any(line, &["//", "#", "/*", "*", "--"])
}

fn is_skip(line: &str) -> bool {
    let is_plain_skip = ["@Disabled", "skip", "pending"].contains(&line)
        || starts_with_any(line, &["skip \"", "skip '"]);
    let is_conditional = contains_any(line, &[" if ", " unless "]);
    !is_comment(line) && !is_conditional && (is_plain_skip || contains_any(line, &SKIP_MARKERS))
}

fn is_assertion(line: &str) -> bool {
    let prefixes = [
        "assert",
        "Assert",
        "ASSERT_",
        "EXPECT_",
        "XCTAssert",
        "refute",
        "should",
    ];
    let asserts = words(line).any(|word| {
        starts_with_any(word, &prefixes) || ["expect", "REQUIRE", "CHECK"].contains(&word)
    });
    asserts && !is_comment(line) && !starts_with_any(line, &["import ", "using ", "use ", "it "])
}
