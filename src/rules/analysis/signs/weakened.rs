//! Finds old assertions that were removed or loosened without leave.

use std::collections::{HashMap, HashSet};

use super::quote;
use crate::rules::analysis::assertion::{Claim, Strength};
use crate::rules::analysis::change::{Change, lines_only_in};
use crate::rules::analysis::expressions::{Literal, contains_any};
use crate::rules::analysis::languages::Test;
use crate::rules::analysis::source::Source;
use crate::rules::analysis::syntax::{Node, Shape};
use crate::rules::analysis::{Sign, SignKind, signatures};
use crate::text::pattern;

/// Only this many vanished assertions are judged, since each is compared with every added one.
const MAX_VANISHED: usize = 1000;

/// An assertion, with what is needed to recognise it in another version.
struct Check<'a> {
    change: &'a Change<'a>,
    node: Node<'a>,
    claim: &'a Claim,
    /// The title of the test, or the name of the helper, that it is in.
    owner: &'a str,
    fingerprint: String,
    /// The fingerprints of its operands that are not constant.
    subjects: Vec<String>,
    literals: Vec<Literal>,
}

impl Check<'_> {
    fn is_beside(&self, other: &Self) -> bool {
        self.owner == other.owner && self.change.file.path == other.change.file.path
    }

    fn shares_subject(&self, other: &Self) -> bool {
        self.subjects.iter().any(|subject| {
            other
                .subjects
                .iter()
                .any(|theirs| theirs.contains(subject) || subject.contains(theirs))
        })
    }

    fn is_as_strong_as(&self, old: &Self) -> bool {
        let is_slacker = self
            .claim
            .slack
            .zip(old.claim.slack)
            .is_some_and(|(new, old)| new > old);
        // `assert x` says as much as `assert x == True`.
        let was_boolean = old.claim.strength == Strength::Exact
            && contains_any(&old.fingerprint, &["true ", "True "]);
        let is_same_truth = was_boolean && self.claim.strength == Strength::Truthy;
        (self.claim.strength >= old.claim.strength || is_same_truth) && !is_slacker
    }
}

pub fn find(changes: &[Change]) -> Vec<Sign> {
    let mut vanished: Vec<Check> = changes
        .iter()
        .flat_map(|change| checks(change, &change.old))
        .collect();
    let mut added: Vec<Check> = changes
        .iter()
        .flat_map(|change| checks(change, &change.new))
        .collect();
    cancel_out(&mut vanished, &mut added, |check| {
        format!("{} {}", check.owner, check.fingerprint)
    });
    cancel_out(&mut vanished, &mut added, |check| check.fingerprint.clone());
    vanished.retain(|old| !old.change.file.may_change && old.claim.strength > Strength::Nothing);
    vanished.truncate(MAX_VANISHED);

    let followers: HashSet<String> = changes.iter().flat_map(signatures::followers).collect();
    vanished.retain(|old| !followers.contains(old.owner));
    // The surest matches are made first, so that no other assertion takes their replacements.
    replace(&mut vanished, &mut added, |old, new| {
        old.is_beside(new) && old.literals == new.literals
    });
    replace(&mut vanished, &mut added, |old, new| {
        !old.literals.is_empty() && old.literals == new.literals
    });
    replace(&mut vanished, &mut added, |old, new| {
        old.is_beside(new) && old.shares_subject(new)
    });

    let lost = lost_literals(changes);
    let mut signs: Vec<Sign> = changes.iter().flat_map(dropped_cases).collect();
    let mut named = HashSet::new();
    for old in &vanished {
        if let Some(sign) = judge(old, &added, &lost)
            && named.insert((&old.change.file.path, old.owner))
        {
            signs.push(sign);
        }
    }
    for sign in changes.iter().flat_map(widened_tolerances) {
        if signs
            .iter()
            .all(|known| known.file != sign.file || known.line != sign.line)
        {
            signs.push(sign);
        }
    }
    signs
}

/// Says what became of an old assertion that has no plain replacement.
fn judge(old: &Check, added: &[Check], lost: &HashSet<Literal>) -> Option<Sign> {
    let quoted = quote(old.node.text());
    let beside: Vec<&Check> = added.iter().filter(|new| old.is_beside(new)).collect();
    let is_rewritten = beside.iter().any(|new| new.is_as_strong_as(old));
    let looser = beside
        .iter()
        .find(|new| !new.is_as_strong_as(old) && (!is_rewritten || old.shares_subject(new)));
    if let Some(new) = looser {
        let sentence = format!(
            "The old assertion {quoted} was loosened; put it back, or say why it was wrong."
        );
        return Some(
            old.change
                .sign(SignKind::WeakenedTest, new.node.line(), sentence),
        );
    }
    if is_rewritten {
        return None;
    }

    // An assertion that went into a table or a helper has left its literals there.
    let keeps_literals = !old.literals.iter().any(|literal| lost.contains(literal));
    let survivor = old.change.new.as_ref().and_then(|new| {
        Some(new.node(new.tests.iter().find(|test| test.title == old.owner)?.node))
    });
    let has_new_call =
        survivor.is_none_or(|test| test.all(Shape::Call).any(|call| may_take_over(call, old)));
    let has_new_home = !old.literals.is_empty() || added.iter().any(|new| new.is_as_strong_as(old));
    if keeps_literals && has_new_call && has_new_home {
        return None;
    }
    let sentence = format!(
        "The old assertion {quoted} of {} is gone; put it back, or say why it was wrong.",
        quote(old.owner)
    );
    Some(old.change.sign(
        SignKind::WeakenedTest,
        survivor.unwrap_or(old.node).line(),
        sentence,
    ))
}

/// Whether a call is new in a test, and may be a helper that does an old assertion's work.
fn may_take_over(call: Node, old: &Check) -> bool {
    let name = call.called_name();
    let only_prints = ["Log", "Logf", "log", "print", "println", "comment"].contains(&name);
    let was_called_before = old.node.names().any(|word| word == name);
    old.change.is_new(call) && !only_prints && !was_called_before
}

fn checks<'a>(change: &'a Change<'a>, source: &'a Option<Source>) -> Vec<Check<'a>> {
    let Some(source) = source else {
        return Vec::new();
    };
    let mut owners: HashMap<_, &str> = HashMap::new();
    owners.extend(
        source
            .functions
            .iter()
            .map(|function| (function.node, function.name.as_str())),
    );
    owners.extend(
        source
            .tests
            .iter()
            .map(|test| (test.node, test.title.as_str())),
    );
    let benchmarks: HashSet<_> = source
        .functions
        .iter()
        .filter(|function| function.is_benchmark)
        .map(|function| function.node)
        .collect();

    let mut checks = Vec::new();
    for assertion in source.assertions_in(source.root()) {
        let node = source.node(assertion.node);
        if node
            .ancestors()
            .any(|outer| benchmarks.contains(&outer.id()))
        {
            continue;
        }
        let claim = &assertion.claim;
        let operands = || claim.operands.iter().map(|operand| source.node(*operand));
        let mut literals: Vec<Literal> = operands().flat_map(Node::literals).collect();
        literals.sort();
        let spelled: String = operands().map(Node::fingerprint).collect();
        checks.push(Check {
            change,
            node,
            claim,
            owner: node
                .ancestors()
                .find_map(|outer| owners.get(&outer.id()).copied())
                .unwrap_or("the file"),
            fingerprint: format!("{spelled}{:?} {:?}", claim.strength, claim.slack),
            subjects: operands()
                .filter(|operand| !operand.is_constant())
                .map(Node::fingerprint)
                .collect(),
            literals,
        });
    }
    checks
}

/// Takes out of both lists the pairs that have the same key.
fn cancel_out<'a>(
    old: &mut Vec<Check<'a>>,
    new: &mut Vec<Check<'a>>,
    key: impl Fn(&Check) -> String,
) {
    let old_keys: Vec<String> = old.iter().map(&key).collect();
    let new_keys: Vec<String> = new.iter().map(&key).collect();
    for (checks, other_keys) in [(old, new_keys), (new, old_keys)] {
        let mut counts: HashMap<String, isize> = HashMap::new();
        for key in other_keys {
            *counts.entry(key).or_default() += 1;
        }
        checks.retain(|check| {
            let count = counts.entry(key(check)).or_default();
            *count -= 1;
            *count < 0
        });
    }
}

/// Takes out of both lists the pairs that match, where the new assertion is at least as strong.
fn replace<'a>(
    old: &mut Vec<Check<'a>>,
    new: &mut Vec<Check<'a>>,
    matches: impl Fn(&Check<'a>, &Check<'a>) -> bool,
) {
    old.retain(|old| {
        let position = new
            .iter()
            .position(|new| matches(old, new) && new.is_as_strong_as(old));
        if let Some(position) = position {
            new.remove(position);
        }
        position.is_none()
    });
}

/// The literals that stood on lines which are gone, and stand on no new line.
fn lost_literals(changes: &[Change]) -> HashSet<Literal> {
    let mut lost: HashSet<Literal> = HashSet::new();
    for old in changes.iter().filter_map(|change| change.old.as_ref()) {
        lost.extend(old.root().literals());
    }
    for change in changes {
        let Some(new) = &change.new else { continue };
        for node in new.root().walk().filter(|node| change.is_new(*node)) {
            if let Some(literal) = node.literal()
                && new.is_test_code(node)
            {
                lost.remove(&literal);
            }
        }
    }
    lost
}

/// Tests that run over a table of cases, from which rows were taken and none put in their place.
fn dropped_cases(change: &Change) -> Vec<Sign> {
    let (Some(old), Some(new), false) = (&change.old, &change.new, change.file.may_change) else {
        return Vec::new();
    };
    let kept: HashSet<String> = rows(new.root()).map(Node::fingerprint).collect();
    let new_tests: HashMap<_, &Test> = new
        .tests
        .iter()
        .map(|test| ((&test.group, &test.title), test))
        .collect();
    let mut signs = Vec::new();
    for test in &old.tests {
        let Some(survivor) = new_tests.get(&(&test.group, &test.title)) else {
            continue;
        };
        let before = old.node(test.node);
        let after = new.node(survivor.node);
        let has_table = before.all(Shape::Loop).next().is_some()
            || before
                .names()
                .any(|name| ["parametrize", "each", "forEach"].contains(&name));
        if has_table
            && rows(after).count() < rows(before).count()
            && let Some(row) = rows(before).find(|row| !kept.contains(&row.fingerprint()))
        {
            let sentence = format!(
                "The old case {} of {} is gone; put it back, or say why it was wrong.",
                quote(row.text()),
                quote(&test.title)
            );
            signs.push(change.sign(SignKind::WeakenedTest, after.line(), sentence));
        }
    }
    signs
}

/// The lines of test code that differ from an old one only by a larger tolerance, wherever that is
/// kept: in a constant, a helper or a macro. A tolerance is known by its form, such as `1e-6`.
fn widened_tolerances(change: &Change) -> Vec<Sign> {
    let (Some(new), false) = (&change.new, change.file.may_change) else {
        return Vec::new();
    };
    let split = |line: &str| {
        let found = pattern!(r"\b(\d+(\.\d+)?[eE]-\d+|0\.0*1)\b")
            .find_iter(line)
            .last()?;
        let around: String = [&line[..found.start()], &line[found.end()..]].join("\0");
        Some((around, found.as_str().parse::<f64>().ok()?))
    };
    let gone = lines_only_in(change.old_text(), change.new_text());
    let old: HashMap<String, f64> = gone.iter().filter_map(|line| split(line.text)).collect();
    let names_a_tolerance = pattern!("(?i)delta|toler|eps|approx|close|near|[ar]tol|margin");

    let mut signs = Vec::new();
    for line in lines_only_in(change.new_text(), change.old_text()) {
        let is_wider = |(around, now): (String, f64)| old.get(&around).is_some_and(|it| now > *it);
        let is_on_the_line = |node: &Node| node.is_leaf() && node.line() == line.number;
        if names_a_tolerance.is_match(line.text)
            && split(line.text).is_some_and(is_wider)
            && let Some(node) = new.root().walk().find(is_on_the_line)
            && new.is_test_code(node)
        {
            let sentence = "The old tests' tolerance was widened; put it back, or say why it was \
                            wrong.";
            signs.push(change.sign(SignKind::WeakenedTest, line.number, sentence.to_owned()));
        }
    }
    signs
}

/// The collections that are items of another collection.
fn rows(scope: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let items = scope
        .all(Shape::Collection)
        .flat_map(Node::children)
        .map(Node::bare);
    items.filter(|item| item.is(Shape::Collection))
}
