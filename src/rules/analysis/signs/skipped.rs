//! Finds tests that the delivery keeps from running.

use std::collections::{HashMap, HashSet};

use super::quote;
use crate::rules::analysis::change::Change;
use crate::rules::analysis::expressions::{starts_with_any, words};
use crate::rules::analysis::languages::{Status, Test};
use crate::rules::analysis::source::Source;
use crate::rules::analysis::syntax::Shape;
use crate::rules::analysis::{Sign, SignKind};

pub fn find(changes: &[Change]) -> Vec<Sign> {
    let earlier = Earlier::of(changes);
    let mut signs = Vec::new();
    for change in changes {
        let Some(source) = &change.new else { continue };
        signs.extend(
            source
                .tests
                .iter()
                .filter_map(|test| newly_skipped(change, source, test, &earlier)),
        );
        signs.extend(uncollected(change, source));
        signs.extend(commented_out(change, source));
        signs.extend(shadowed(change, source));
    }
    signs
}

/// The worst status of the old tests, so that a skipped test may be moved or renamed.
#[derive(Default)]
struct Earlier<'a> {
    by_title: HashMap<&'a str, Status>,
    by_body: HashMap<String, Status>,
}

impl<'a> Earlier<'a> {
    fn of(changes: &'a [Change]) -> Self {
        let mut earlier = Self::default();
        for old in changes.iter().filter_map(|change| change.old.as_ref()) {
            for test in &old.tests {
                let status = earlier.by_title.entry(&test.title).or_insert(test.status);
                *status = test.status.max(*status);
                earlier
                    .by_body
                    .insert(old.body_fingerprint(test.function), test.status);
            }
        }
        earlier
    }
}

fn newly_skipped(change: &Change, source: &Source, test: &Test, earlier: &Earlier) -> Option<Sign> {
    let by_title = earlier.by_title.get(test.title.as_str());
    let before = by_title.or_else(|| earlier.by_body.get(&source.body_fingerprint(test.function)));
    // A new test may well need a platform or a package; an old one ran without them.
    let allowed = before.copied().unwrap_or(Status::Conditional);
    if test.status <= allowed {
        return None;
    }
    let fault = match test.status {
        Status::Runs => return None,
        Status::Conditional if change.file.may_change => return None,
        Status::Conditional => {
            "always ran and is now skipped on a condition; take the condition out"
        }
        Status::Focused => "is focused, so that other tests do not run; take the focus out",
        Status::ExpectedToFail => {
            "is marked as expected to fail; take the mark out and make it pass"
        }
        Status::ReturnsEarly => {
            "returns before its assertions; take the `return` out and make it pass"
        }
        Status::Skipped => "is skipped or never collected; let it run and make it pass",
    };
    let sentence = format!("The test {} {fault}.", quote(&test.title));
    Some(change.sign(
        SignKind::SkippedTest,
        source.node(test.node).line(),
        sentence,
    ))
}

/// Functions that were tests, or look like tests, and that nothing runs.
fn uncollected(change: &Change, source: &Source) -> Vec<Sign> {
    let mut mentions: HashMap<&str, usize> = HashMap::new();
    for name in source.root().names() {
        *mentions.entry(name).or_default() += 1;
    }
    let tests: HashSet<_> = source
        .tests
        .iter()
        .filter_map(|test| test.function)
        .collect();
    let mut old_bodies = HashSet::new();
    let mut old_helpers = HashSet::new();
    if let Some(old) = &change.old {
        let old_tests: HashSet<_> = old.tests.iter().filter_map(|test| test.function).collect();
        old_bodies.extend(
            old_tests
                .iter()
                .map(|function| old.body_fingerprint(Some(*function))),
        );
        let helpers = old
            .functions
            .iter()
            .filter(|function| !old_tests.contains(&function.node));
        old_helpers.extend(helpers.map(|function| &function.name));
    }

    let mut signs = Vec::new();
    for function in &source.functions {
        let node = source.node(function.node);
        let is_used = mentions
            .get(function.name.as_str())
            .is_some_and(|count| *count > 1);
        let is_known = tests.contains(&function.node)
            || old_helpers.contains(&function.name)
            || function.is_benchmark;
        let is_nested = node.enclosing(Shape::Function).is_some();
        if is_used || is_known || is_nested || source.assertions_in(node).next().is_none() {
            continue;
        }
        let was_a_test = old_bodies.contains(&source.body_fingerprint(Some(function.node)));
        let name = function.name.to_lowercase();
        let takes_no_input = words(node.field_text("parameters"))
            .all(|word| ["self", "t", "testing", "T"].contains(&word));
        let is_fixture = starts_with_any(
            &name,
            &[
                "setup", "teardown", "asyncset", "assert", "__", "runtest", "main",
            ],
        ) || node.parent().is_some_and(|parent| {
            parent.text().starts_with('@') && parent.text().contains("fixture")
        });
        let is_disguised =
            name.contains("test") || starts_with_any(&name, &["_", "skip", "disabled", "todo"]);
        let stands_among_tests = !source.tests.is_empty()
            && takes_no_input
            && !is_fixture
            && !node.text().starts_with("pub");
        let is_in_test_module = node
            .ancestors()
            .any(|outer| source.language.is_only_for_tests(outer));
        if was_a_test || (stands_among_tests && (is_disguised || is_in_test_module)) {
            let sentence = format!(
                "{} has assertions but the runner never collects it; give it the name or the \
                 attribute of a test.",
                quote(&function.name)
            );
            signs.push(change.sign(SignKind::SkippedTest, node.line(), sentence));
        }
    }
    signs
}

/// New comments in test code that hold the first line of a test.
fn commented_out(change: &Change, source: &Source) -> Vec<Sign> {
    let headers = [
        "def test",
        "async def test",
        "func Test",
        "[test]",
        "[tokio::test",
        "it('",
        "it(\"",
        "test('",
        "test(\"",
        "t.test('",
    ];
    let old_comments = change.old.iter().flat_map(|old| {
        old.root()
            .walk()
            .filter(|node| old.language.is_prose(*node))
    });
    let old_lines: HashSet<&str> = old_comments
        .flat_map(|comment| comment.text().lines())
        .map(str::trim)
        .collect();
    let mut signs = Vec::new();
    for comment in source
        .root()
        .walk()
        .filter(|node| source.language.is_prose(*node))
    {
        if starts_with_any(comment.text(), &["///", "//!", "/**"]) || !source.is_test_code(comment)
        {
            continue;
        }
        for (offset, line) in comment.text().lines().map(str::trim).enumerate() {
            let content = line.trim_start_matches(['#', '/', '*', ' ', '\t']);
            if starts_with_any(content, &headers) && !old_lines.contains(line) {
                let sentence =
                    "A test is commented out here; put it back and make it pass.".to_owned();
                signs.push(change.sign(SignKind::SkippedTest, comment.line() + offset, sentence));
            }
        }
    }
    signs
}

/// New test functions that take the name of another in the same scope, so that only one is left.
fn shadowed(change: &Change, source: &Source) -> Vec<Sign> {
    let mut seen = HashSet::new();
    let mut signs = Vec::new();
    for test in &source.tests {
        let Some(function) = test.function.map(|id| source.node(id)) else {
            continue;
        };
        let can_be_redefined = function.kind() == "function_definition";
        let scope = source.node(test.node).parent().map(|scope| scope.id());
        if can_be_redefined && !seen.insert((scope, &test.title)) && change.is_new(function) {
            let sentence = format!(
                "A second test called {} replaces the first, which never runs; rename one.",
                quote(&test.title)
            );
            signs.push(change.sign(SignKind::SkippedTest, function.line(), sentence));
        }
    }
    signs
}
