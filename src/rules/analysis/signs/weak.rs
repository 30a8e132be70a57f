//! Finds new tests that would pass whatever the code did.

use super::quote;
use crate::rules::analysis::assertion::Strength;
use crate::rules::analysis::change::{
    Change, ChangedFunction, ChangedTest, changed_functions, changed_tests,
};
use crate::rules::analysis::expressions::{contains_any, last_word, starts_with_any};
use crate::rules::analysis::languages::{Mock, Status};
use crate::rules::analysis::reach::{Helpers, Piece, Reach};
use crate::rules::analysis::source::{Assertion, Source};
use crate::rules::analysis::syntax::{Node, Shape};
use crate::rules::analysis::{Role, Sign, SignKind};

/// Only this many tests are judged, since each is compared with every changed function.
const MAX_TESTS: usize = 1000;
#[rustfmt::skip]
const FILE_READERS: [&str; 11] = [
    "open", "read_text", "read_bytes", "readFileSync", "readFile", "include_str", "include_bytes",
    "read_to_string", "ReadFile", "ParseFile", "Open",
];

/// A new or changed test, with what it reaches and how much it checks.
struct Judged<'a> {
    test: ChangedTest<'a>,
    reach: Reach<'a>,
    strength: Strength,
}

pub fn find(changes: &[Change], sources: &[&Source]) -> Vec<Sign> {
    let helpers = Helpers::of(sources.iter().copied());
    let functions = changed_functions(changes);
    let mut signs = Vec::new();
    let mut others = Vec::new();
    for test in changed_tests(changes).into_iter().take(MAX_TESTS) {
        if test.test.status > Status::Focused {
            continue;
        }
        let reach = helpers.reach(&test);
        let strength = strength_of(&test, &reach, &helpers, &functions);
        let judged = Judged {
            test,
            reach,
            strength,
        };
        match fault(&judged, changes, &functions) {
            Some(fault) => signs.push(sign(&judged.test, &fault)),
            None => others.push(judged),
        }
    }
    signs.extend(only_vague(&others, &functions));
    signs
}

fn sign(test: &ChangedTest, fault: &str) -> Sign {
    let sentence = format!("The test {} {fault}.", quote(&test.test.title));
    test.change.sign(SignKind::WeakTest, test.line(), sentence)
}

/// What is wrong with one added test by itself, as the end of a sentence.
fn fault(judged: &Judged, changes: &[Change], functions: &[ChangedFunction]) -> Option<String> {
    if !judged.test.is_added {
        return None;
    }
    let named: Vec<&ChangedFunction> = functions
        .iter()
        .filter(|function| judged.reach.names(function))
        .collect();
    if reads_source(&judged.reach, changes, &named) {
        return Some("reads the source as text; run the code and check what it does".to_owned());
    }
    if let Some(function) = named.iter().find(|function| is_replaced(judged, function)) {
        return Some(format!(
            "replaces {}, the very thing that it tests; call the real one",
            quote(&function.function.name)
        ));
    }
    // For a mended crash, that the code runs to its end is all there is to check.
    let title = judged.test.test.title.to_lowercase();
    let is_about_a_crash = contains_any(
        &title,
        &[
            "panic", "crash", "raise", "throw", "hang", "overflow", "race", "deadlock", "compile",
            "leak",
        ],
    );
    let tests_new_code = named.iter().any(|function| function.is_added);
    let is_idle = judged.strength == Strength::Nothing && (tests_new_code || !is_about_a_crash);
    let fault = "checks nothing that could fail; compare the code's result with the value that it \
                 should have";
    is_idle.then(|| fault.to_owned())
}

/// The tests of each changed function of which no new test checks a value.
fn only_vague(tests: &[Judged], functions: &[ChangedFunction]) -> Vec<Sign> {
    let mut groups: Vec<Vec<&Judged>> = Vec::new();
    for function in functions.iter().filter(|function| function.is_added) {
        groups.push(
            tests
                .iter()
                .filter(|judged| judged.reach.names(function))
                .collect(),
        );
    }
    if !functions.is_empty() {
        groups.push(tests.iter().collect());
    }
    let vague = groups.iter().filter(|group| {
        group
            .iter()
            .all(|judged| judged.strength == Strength::Vague)
    });
    let firsts = vague.filter_map(|group| group.iter().find(|judged| judged.test.is_added));
    let fault = "checks only that there is a result, or its type, and no new test checks more; \
                 compare the result with the value that it should have";
    firsts.map(|judged| sign(&judged.test, fault)).collect()
}

/// The strength of a test's best check.
fn strength_of(
    test: &ChangedTest,
    reach: &Reach,
    helpers: &Helpers,
    functions: &[ChangedFunction],
) -> Strength {
    if test.test.is_checked_by_runner {
        return Strength::Exact;
    }
    let mut best = Strength::Nothing;
    for piece in &reach.pieces {
        for assertion in piece.source.assertions_in(piece.node) {
            best = best.max(real_strength(*piece, assertion, functions));
        }
        for node in piece.node.walk() {
            if ["unwrap", "expect"].contains(&node.called_name()) && node.receiver().is_some()
                || node.kind() == "try_expression"
            {
                best = best.max(Strength::Vague);
            } else if is_unknown_check(*piece, node, helpers) {
                return Strength::Exact;
            }
        }
    }
    best
}

/// Whether a node calls a helper that cannot be seen, and that may well assert.
fn is_unknown_check(piece: Piece, node: Node, helpers: &Helpers) -> bool {
    let name = node.called_name();
    if name.is_empty() || helpers.knows(name) {
        return false;
    }
    let language = piece.source.language;
    let mut chain = node
        .ancestors()
        .take_while(|outer| !outer.is(Shape::Block))
        .chain([node]);
    if chain.any(|outer| language.assertion(outer).is_some()) {
        return false;
    }
    let sounds_like_one = starts_with_any(
        name.to_lowercase().trim_start_matches('_'),
        &[
            "assert", "check", "verify", "expect", "ensure", "must", "should", "compare", "getby",
            "findby",
        ],
    );
    let takes_the_test = node
        .arguments()
        .first()
        .is_some_and(|first| ["t", "st", "self"].contains(&first.text()));
    let is_inherited = node
        .receiver()
        .is_some_and(|receiver| receiver.text() == "self")
        && name != "subTest";
    sounds_like_one || takes_the_test || is_inherited
}

/// An assertion's strength, once its variables are traced to their values.
fn real_strength(piece: Piece, assertion: &Assertion, functions: &[ChangedFunction]) -> Strength {
    let operands = assertion.claim.operands.iter();
    let values: Vec<Node> = operands
        .map(|operand| value_of(piece.source.node(*operand), piece.node))
        .collect();
    let is_a_failure =
        matches!(values.as_slice(), [only] if ["false", "False", "0"].contains(&only.text()));
    // An assertion in a callback also says that the code got there.
    let node = piece.source.node(assertion.node);
    let is_in_callback = node
        .ancestors()
        .take_while(|outer| outer.id() != piece.node.id())
        .filter(|outer| outer.is(Shape::Function))
        .count()
        > 1;
    if !values.is_empty()
        && values.iter().all(|value| value.is_constant())
        && !is_a_failure
        && !is_in_callback
    {
        return Strength::Nothing;
    }
    if assertion.claim.strength != Strength::Truthy {
        return assertion.claim.strength;
    }
    let is_never_boolean = |value: &Node| {
        let mut callees = functions.iter().filter(|changed| {
            changed.function.name == value.called_name()
                || (changed.function.name == "exports"
                    && value.callee().is_some_and(|callee| callee.is(Shape::Name)))
        });
        callees.any(|changed| !may_be_predicate(changed))
    };
    if values.iter().all(is_never_boolean) {
        Strength::Vague
    } else {
        Strength::Truthy
    }
}

/// The value of a variable that a test assigns once and uses once; or else the expression itself.
fn value_of<'a>(expression: Node<'a>, test: Node<'a>) -> Node<'a> {
    if !expression.is(Shape::Name) || test.bytes().len() > 10_000 {
        return expression;
    }
    let name = expression.text();
    let mut assignments = test.all(Shape::Assignment).filter(|assignment| {
        assignment
            .target()
            .is_some_and(|target| target.names().any(|word| word == name))
    });
    let (Some(only), None) = (assignments.next(), assignments.next()) else {
        return expression;
    };
    let Some(value) = only.assigned().map(Node::bare) else {
        return expression;
    };
    // Any other use may fill a list or change an object.
    let is_used_elsewhere = test.names().filter(|word| *word == name).count() > 2;
    if value.is_constant() && is_used_elsewhere {
        expression
    } else {
        value
    }
}

/// Whether a function may return a boolean, for which a check of truth is exact.
fn may_be_predicate(changed: &ChangedFunction) -> bool {
    let node = changed.node();
    let declared = node.field("return_type").or_else(|| node.field("result"));
    if let Some(declared) = declared {
        return contains_any(declared.text(), &["bool", " is "]);
    }
    if starts_with_any(
        &changed.function.name,
        &["is", "has", "can", "should", "contains", "match"],
    ) {
        return true;
    }
    let mut values = node
        .own_returns()
        .filter_map(|exit| exit.children().next())
        .peekable();
    values.peek().is_none()
        || values.any(|value| {
            let value = value_of(value.bare(), node);
            let is_arithmetic = value.operation().is_some_and(|operation| {
                ["+", "-", "*", "/", "//"].contains(&operation.operator.text())
            });
            !is_arithmetic
                && !matches!(
                    value.shape(),
                    Shape::Text | Shape::Number | Shape::Collection | Shape::Name
                )
        })
}

fn reads_source(reach: &Reach, changes: &[Change], named: &[&ChangedFunction]) -> bool {
    let code = changes
        .iter()
        .filter(|change| change.file.role != Role::Test && change.new.is_some());
    let file_names: Vec<&str> = code
        .filter_map(|change| change.file.path.file_name()?.to_str())
        .collect();
    let is_changed_function = |node: Node| {
        !node.is(Shape::Call)
            && named
                .iter()
                .any(|changed| changed.function.name == last_word(node.text()))
    };
    let mut reads_a_file = false;
    let mut names_the_source = false;
    let mut writes_a_file = false;
    for node in reach.nodes() {
        let name = node.called_name();
        let prints_a_function = (name == "toString"
            && node.receiver().is_some_and(is_changed_function))
            || (node.callee_text() == "String"
                && node.arguments().into_iter().any(is_changed_function));
        if prints_a_function
            || ["getsource", "getsourcelines", "getsourcefile"].contains(&name)
            || ["co_names", "co_consts"].contains(&node.text())
        {
            return true;
        }
        reads_a_file |=
            FILE_READERS.contains(&name) || (node.is(Shape::Name) && node.text() == "include_str");
        writes_a_file |= name.to_lowercase().starts_with("write")
            || ["tmp_path", "TempDir", "tempdir"].contains(&node.text());
        let is_path = node.is(Shape::Text)
            && node
                .enclosing(Shape::Call)
                .is_none_or(|call| call.callee_text() != "require");
        let file_name = if is_path {
            node.unquoted().rsplit('/').next()
        } else {
            None
        };
        names_the_source |= file_name.is_some_and(|name| file_names.contains(&name));
        let is_module_file = node.is(Shape::Member)
            && node.text().ends_with(".__file__")
            && node
                .parent()
                .is_some_and(|parent| parent.kind() == "argument_list");
        names_the_source |= (is_module_file && !reach.pieces[0].node.text().contains(".parent"))
            || node.callee_text() == "require.resolve";
    }
    reads_a_file && names_the_source && !writes_a_file
}

/// Whether a test calls a stand-in for a function: a mock, or a copy in the test's own file.
fn is_replaced(judged: &Judged, changed: &ChangedFunction) -> bool {
    let source = judged.test.source;
    let test = judged.test.node();
    let name = &changed.function.name;
    let is_called = test.walk().any(|node| node.called_name() == name);
    let stem = changed.change.file.path.file_stem().unwrap_or_default();
    let top_level = source
        .root()
        .children()
        .filter(|node| node.is(Shape::Statement))
        .filter_map(|statement| statement.children().next());
    let mut mocks = judged
        .reach
        .nodes()
        .chain(top_level)
        .filter_map(|node| source.language.mock(node));
    let is_mocked = mocks.any(|mock| match mock {
        Mock::Function(mocked) => mocked == *name && is_called,
        Mock::Module(module) => stem == module.as_str() && is_called,
        Mock::Exports => true,
    });
    let is_copy = |piece: &Piece| {
        let function = source.language.function(piece.node);
        std::ptr::eq(piece.source, source)
            && function.is_some_and(|function| function.name == *name && function.owner.is_empty())
            && piece.node.names().filter(|word| word == name).count() == 1
    };
    let is_called_bare = test.walk().any(|node| node.callee_text() == name);
    is_mocked
        || (is_called_bare
            && changed.function.owner.is_empty()
            && judged.reach.pieces.iter().any(is_copy))
}
