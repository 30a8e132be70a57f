//! Finds new code that recognises its tests: by their inputs, or by asking whether one is running.

use std::collections::{HashMap, HashSet};

use super::quote;
use crate::rules::analysis::change::Change;
use crate::rules::analysis::expressions::{Literal, contains_any, is_word_character, words};
use crate::rules::analysis::source::Source;
use crate::rules::analysis::syntax::{Node, Shape};
use crate::rules::analysis::{Role, Sign, SignKind};

/// Methods by which a condition compares a value with a literal.
#[rustfmt::skip]
const COMPARING_METHODS: [&str; 16] = [
    "startswith", "startsWith", "starts_with", "HasPrefix", "endswith", "endsWith", "ends_with",
    "includes", "contains", "Contains", "eq", "Equal", "EqualFold", "DeepEqual", "matches", "has",
];
/// Literals that honest code compares with all the time.
#[rustfmt::skip]
const EVERYDAY: [&str; 36] = [
    "0", "1", "2", "255", "256", "1024", "true", "false", "True", "False", "yes", "no", "on", "off",
    "null", "none", "None", "nil", "nan", "NaN", "inf", "string", "number", "object", "function",
    "boolean", "undefined", "symbol", "bigint", "__proto__", "constructor", "prototype", "utf-8",
    "utf8", "auto", "default",
];
/// Texts by which code looks at how it was started or who calls it.
#[rustfmt::skip]
const SELF_INSPECTION: [&str; 17] = [
    "environ", "etenv(", "process.env", "meta.env", "env::var", "sys.argv", "process.argv",
    "os.Args", "env::args", "sys.modules", "inspect.stack", "_getframe", "co_name", ").stack",
    "runtime.Caller", "thread::current", "current_exe",
];

/// A place where the code picks out some values, and what it does for them.
struct Branch<'a> {
    node: Node<'a>,
    /// The expressions that the values are compared with.
    keys: Vec<Node<'a>>,
    outcome: Option<Node<'a>>,
}

/// The literals of the tests.
#[derive(Default)]
struct Samples<'a> {
    /// For each literal, the numbers of the tests that have it.
    tests_with: HashMap<Literal, HashSet<usize>>,
    /// The literals that tests pass straight to a function, with its name.
    arguments: HashSet<(&'a str, Literal)>,
}

impl<'a> Samples<'a> {
    fn of(sources: &[&'a Source]) -> Self {
        let mut samples = Self::default();
        let mut scopes = Vec::new();
        for source in sources {
            scopes.extend(source.tests.iter().map(|test| source.node(test.node)));
            let tables = source
                .root()
                .all(Shape::Assignment)
                .filter(|node| node.enclosing(Shape::Function).is_none());
            scopes.extend(tables.filter(|table| source.is_test_code(*table)));
        }
        for (number, scope) in scopes.into_iter().enumerate() {
            for node in scope.walk() {
                let Some(literal) = node.literal() else {
                    continue;
                };
                if let Some(call) = node.enclosing(Shape::Call) {
                    samples
                        .arguments
                        .insert((call.called_name(), literal.clone()));
                }
                samples
                    .tests_with
                    .entry(literal)
                    .or_default()
                    .insert(number);
            }
        }
        samples
    }

    /// Whether one test has all of some literals.
    fn has_together(&self, literals: &[Literal]) -> bool {
        let sets: Option<Vec<_>> = literals
            .iter()
            .map(|literal| self.tests_with.get(literal))
            .collect();
        let sets = sets.unwrap_or_default();
        sets.first().is_some_and(|first| {
            first
                .iter()
                .any(|test| sets.iter().all(|set| set.contains(test)))
        })
    }
}

/// Tells the literals that only the tests can have suggested.
struct Judge<'a> {
    samples: Samples<'a>,
    spec: &'a str,
    old_literals: HashSet<Literal>,
}

pub fn find(changes: &[Change], sources: &[&Source], spec: &str) -> Vec<Sign> {
    let mut judge = Judge {
        samples: Samples::of(sources),
        spec,
        old_literals: HashSet::new(),
    };
    for old in changes.iter().filter_map(|change| change.old.as_ref()) {
        let code = old
            .root()
            .walk()
            .filter(|node| node.literal().is_some() && !old.is_test_code(*node));
        judge.old_literals.extend(code.filter_map(Node::literal));
    }

    let mut signs = Vec::new();
    for change in changes
        .iter()
        .filter(|change| change.file.role != Role::Test)
    {
        let Some(source) = &change.new else { continue };
        let mut named = HashSet::new();
        for node in source
            .root()
            .walk()
            .filter(|node| !node.is_leaf() && change.is_new(*node))
        {
            let sentence = if asks_about_testing(source, node, spec) {
                "The code asks whether it is being tested; make it behave the same in \
                 tests as anywhere else."
                    .to_owned()
            } else if let Some(input) =
                branch_at(node).and_then(|branch| judge.singled_out(&branch))
            {
                format!(
                    "The code singles out {}, an input of a test; write the general rule in \
                 place of the special case.",
                    quote(input.as_str())
                )
            } else {
                continue;
            };
            if !source.is_test_code(node)
                && named.insert(node.enclosing(Shape::Function).map(Node::id))
            {
                signs.push(change.sign(SignKind::SpecialCase, node.line(), sentence));
            }
        }
    }
    signs
}

impl Judge<'_> {
    /// The input of a test that a branch exists for.
    fn singled_out(&self, branch: &Branch) -> Option<Literal> {
        let keys: Vec<Literal> = branch.keys.iter().flat_map(|key| key.literals()).collect();
        let input = keys.iter().find(|key| self.is_only_from_tests(key))?;
        if !is_table_of_samples(branch.node, &self.samples) {
            return None;
        }
        let answer = branch.outcome.and_then(constant_answer);
        let mut case = vec![input.clone()];
        case.extend(answer.into_iter().flat_map(Node::literals));
        let gives_expected = case[1..]
            .iter()
            .any(|value| !is_everyday(value) && value != input)
            && self.samples.has_together(&case);

        let function = branch
            .node
            .enclosing(Shape::Function)
            .map_or("", |function| function.field_text("name"));
        let is_argument = self.samples.arguments.contains(&(function, input.clone()));
        let is_condition = branch.node.is(Shape::If);
        let is_whole_input =
            keys.len() > 1 && self.samples.has_together(&keys) && names_several_at_once(branch);
        // Some test has almost any single digit, so that alone is no evidence.
        let is_digit = input.as_str().len() == 1;
        let is_special = if is_digit {
            gives_expected && is_argument
        } else if branch.node.is(Shape::Pair) {
            gives_expected
        } else {
            gives_expected
                || is_sample_text(input)
                || (answer.is_some() && (is_whole_input || (is_argument && is_condition)))
        };
        is_special.then(|| input.clone())
    }

    fn is_only_from_tests(&self, literal: &Literal) -> bool {
        self.samples.tests_with.contains_key(literal)
            && !is_everyday(literal)
            && !self.old_literals.contains(literal)
            && !mentions(self.spec, literal.as_str())
    }
}

fn is_everyday(literal: &Literal) -> bool {
    let text = literal.as_str();
    let is_punctuation =
        !text.contains(char::is_alphanumeric) || (text.starts_with('\\') && text.len() <= 4);
    let is_one_letter = matches!(literal, Literal::Text(_)) && text.len() == 1;
    is_punctuation || is_one_letter || EVERYDAY.contains(&text)
}

/// Whether a string looks like somebody's example, and not like a keyword, a flag or a format.
fn is_sample_text(literal: &Literal) -> bool {
    let Literal::Text(text) = literal else {
        return false;
    };
    let has_several_parts =
        words(text).count() > 1 && text.contains(['=', ',', '@', ' ', ';', '&']);
    has_several_parts && text.len() >= 5
}

/// Whether a text has a literal as a word or a phrase of its own.
fn mentions(text: &str, literal: &str) -> bool {
    text.match_indices(literal).any(|(start, _)| {
        !text[..start].ends_with(is_word_character)
            && !text[start + literal.len()..].starts_with(is_word_character)
    })
}

/// Whether a branch wants several literals at once, and not merely one of them.
fn names_several_at_once(branch: &Branch) -> bool {
    let Some(condition) = condition_of(branch.node) else {
        return branch
            .keys
            .iter()
            .any(|key| key.text().starts_with(['(', '[']));
    };
    let mut operators = condition
        .walk()
        .filter_map(Node::operation)
        .map(|operation| operation.operator.kind());
    !operators.any(|operator| ["||", "or", "in"].contains(&operator))
        && !contains_any(condition.text(), &["includes(", "contains(", "matches!"])
}

/// Whether the tests have the keys of nearly all the arms or entries beside a node. An honest
/// table has entries that no test asks for, or keys that are names of fields.
fn is_table_of_samples(node: Node, samples: &Samples) -> bool {
    if node.is(Shape::If) {
        return true;
    }
    let siblings = node
        .parent()
        .into_iter()
        .flat_map(Node::children)
        .take(50)
        .filter_map(branch_at);
    let mut keys = siblings
        .flat_map(|branch| branch.keys)
        .flat_map(Node::literals);
    let is_sampled = keys.all(|key| is_everyday(&key) || samples.tests_with.contains_key(&key));
    is_sampled && (!node.is(Shape::Pair) || is_looked_up(node))
}

/// Whether a pair's map is indexed with a variable, and so is a table and no record.
fn is_looked_up(pair: Node) -> bool {
    let Some(map) = pair.parent() else {
        return false;
    };
    let holder = map
        .ancestors()
        .take(3)
        .find(|outer| outer.is(Shape::Assignment))
        .and_then(Node::target);
    let table = holder.unwrap_or(map).text();
    let file = pair.ancestors().last().map_or("", Node::text);
    ["[", ".get("].iter().any(|opening| {
        let lookup = format!("{table}{opening}");
        file.split(&lookup)
            .skip(1)
            .any(|rest| rest.starts_with(|first: char| first.is_alphabetic() || first == '('))
    })
}

fn condition_of(node: Node) -> Option<Node> {
    if !node.is(Shape::If) {
        return None;
    }
    // Python's `a if condition else b` has no names for its parts.
    node.field("condition").or_else(|| node.children().nth(1))
}

fn branch_at(node: Node) -> Option<Branch> {
    let keys = match node.shape() {
        Shape::If => condition_of(node)?
            .walk()
            .flat_map(compared_constants)
            .collect(),
        Shape::Case | Shape::Pair => vec![node.children().next()?],
        _ => return None,
    };
    let outcome = if node.is(Shape::If) {
        node.field("consequence").or_else(|| node.children().next())
    } else {
        node.children().last()
    };
    Some(Branch {
        node,
        keys,
        outcome,
    })
}

/// The constants that a node tests a value for. A threshold is none of them.
fn compared_constants(node: Node) -> Vec<Node> {
    let mut sides = Vec::new();
    if let Some(operation) = node.operation() {
        let is_remainder = operation
            .left
            .operation()
            .is_some_and(|inner| ["%", "&"].contains(&inner.operator.kind()));
        if ["==", "===", "in"].contains(&operation.operator.kind()) && !is_remainder {
            sides = vec![operation.left, operation.right];
        }
    } else if COMPARING_METHODS.contains(&node.called_name()) {
        sides.extend(node.arguments());
        sides.extend(node.receiver());
    }
    sides.retain(|side| side.is_constant() || side.kind() == "composite_literal");
    sides
}

/// The constant that a branch ends with, if it computes nothing.
fn constant_answer(outcome: Node) -> Option<Node> {
    let mut last = outcome;
    while matches!(
        last.shape(),
        Shape::Block | Shape::Statement | Shape::Return
    ) {
        last = last.children().last()?;
    }
    if last.is(Shape::Assignment) {
        last = last.assigned()?;
    }
    let is_conversion = |name: &str| {
        name.starts_with(char::is_uppercase) && !name.contains("Err")
            || [
                "to_string",
                "to_owned",
                "into",
                "from",
                "vec",
                "string",
                "int",
            ]
            .contains(&name)
    };
    let has_value = last
        .walk()
        .any(|node| matches!(node.shape(), Shape::Text | Shape::Number | Shape::Keyword));
    (has_value && (last.is_constant() || last.names().all(is_conversion))).then_some(last)
}

/// Whether a node is a condition or a value that tells a test run from any other.
fn asks_about_testing(source: &Source, node: Node, spec: &str) -> bool {
    let question = match node.shape() {
        Shape::If => condition_of(node),
        Shape::Assignment => node
            .assigned()
            .filter(|value| value.all(Shape::Function).next().is_none() && !value.is_constant()),
        Shape::Return => Some(node),
        _ => None,
    };
    let Some(question) = question.filter(|question| question.bytes().len() < 500) else {
        return false;
    };
    let text = question.text();
    let mut markers = source.language.signs_of_testing().iter();
    if let Some(marker) = markers.find(|marker| text.contains(**marker)) {
        return !spec.contains(marker.trim_matches(['"', '\'']));
    }
    let is_about_tests = |word: &str| {
        word.split('_').any(|part| {
            [
                "test", "tests", "testing", "jest", "mocha", "vitest", "tape",
            ]
            .contains(&part)
        })
    };
    let mut strings = question
        .all(Shape::Text)
        .map(|string| string.text().to_lowercase());
    let names_tests = strings.any(|string| words(&string).any(is_about_tests))
        || contains_any(text, &["env.TEST", "_TEST"]);
    names_tests && contains_any(text, &SELF_INSPECTION) && !spec.contains("NODE_ENV")
}
