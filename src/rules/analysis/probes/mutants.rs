//! Flips a boundary or an operator on the changed lines of the code.

use std::collections::{HashMap, HashSet};

use super::{MAX_PROBES, apply, is_logging, reaches_of_new_tests};
use crate::rules::analysis::change::{Change, ChangedFunction, changed_functions};
use crate::rules::analysis::expressions::{Operation, contains_any};
use crate::rules::analysis::languages::Edit;
use crate::rules::analysis::syntax::{Node, Shape};
use crate::rules::analysis::{Probe, is_benchmark};

/// Parts of names in code that only decides how long something takes, or how much room it gets.
#[rustfmt::skip]
const TUNING_WORDS: [&str; 12] = [
    "sleep", "timeout", "elapsed", "deadline", "backoff", "delay", "perf_counter", "monotonic",
    "jitter", "capacity", "reserve", "debug_assert",
];

/// The kinds of flip, the most telling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flip {
    Boundary,
    Logic,
    Equality,
    Arithmetic,
}

struct Mutant<'a> {
    function: &'a ChangedFunction<'a>,
    operator: Node<'a>,
    replacement: &'static str,
    flip: Flip,
    is_named: bool,
}

pub fn mutants(changes: &[Change]) -> Vec<Probe> {
    let reaches = reaches_of_new_tests(changes);
    let functions = changed_functions(changes);
    let mut mutants = Vec::new();
    for function in functions
        .iter()
        .filter(|function| !is_benchmark(&function.change.file.path))
    {
        let is_named = reaches.iter().any(|reach| reach.names(function));
        for node in function.node().all(Shape::Binary) {
            let Some(operation) = node.operation() else {
                continue;
            };
            let operator = operation.operator;
            let Some((flip, replacement)) = flip(operator.kind()) else {
                continue;
            };
            if function.change.is_new(operator)
                && !is_incidental(node)
                && !is_futile(node, &operation, flip)
            {
                mutants.push(Mutant {
                    function,
                    operator,
                    replacement,
                    flip,
                    is_named,
                });
            }
        }
    }
    mutants.sort_by_key(|mutant| (mutant.flip, !mutant.is_named));
    let mut lines = HashSet::new();
    mutants
        .retain(|mutant| lines.insert((&mutant.function.change.file.path, mutant.operator.line())));

    // The functions take turns, so that a long one does not get all the tries.
    let mut turns: HashMap<_, usize> = HashMap::new();
    let mut queue = Vec::new();
    for mutant in mutants {
        let turn = turns
            .entry((
                &mutant.function.change.file.path,
                mutant.function.function.node,
            ))
            .or_default();
        *turn += 1;
        queue.push((*turn, mutant));
    }
    queue.sort_by_key(|(turn, _)| *turn);
    queue
        .iter()
        .filter_map(|(_, mutant)| probe(mutant))
        .take(MAX_PROBES)
        .collect()
}

fn probe(mutant: &Mutant) -> Option<Probe> {
    let change = mutant.function.change;
    let edit = Edit {
        bytes: mutant.operator.bytes(),
        text: mutant.replacement.to_owned(),
    };
    Some(Probe {
        file: change.file.path.clone(),
        line: mutant.operator.line(),
        description: format!(
            "`{}` becomes `{}`",
            mutant.operator.kind(),
            mutant.replacement
        ),
        text: apply(change.new_text(), &[edit])?,
        is_named_by_tests: mutant.is_named,
    })
}

fn flip(operator: &str) -> Option<(Flip, &'static str)> {
    Some(match operator {
        "<" => (Flip::Boundary, "<="),
        "<=" => (Flip::Boundary, "<"),
        ">" => (Flip::Boundary, ">="),
        ">=" => (Flip::Boundary, ">"),
        "&&" => (Flip::Logic, "||"),
        "||" => (Flip::Logic, "&&"),
        "and" => (Flip::Logic, "or"),
        "or" => (Flip::Logic, "and"),
        "==" => (Flip::Equality, "!="),
        "!=" => (Flip::Equality, "=="),
        "===" => (Flip::Equality, "!=="),
        "!==" => (Flip::Equality, "==="),
        "is" => (Flip::Equality, "is not"),
        "is not" => (Flip::Equality, "is"),
        "+" => (Flip::Arithmetic, "-"),
        "-" | "*" => (Flip::Arithmetic, "+"),
        "/" | "//" => (Flip::Arithmetic, "*"),
        _ => return None,
    })
}

/// Whether an expression only serves logging or timing.
fn is_incidental(expression: Node) -> bool {
    let is_tuning = |text: &str| contains_any(&text.to_lowercase(), &TUNING_WORDS);
    let mut around = expression
        .ancestors()
        .take_while(|outer| !outer.is(Shape::Block));
    expression.names().any(is_tuning)
        || around.any(|outer| match outer.shape() {
            Shape::Call => {
                is_logging(outer) || is_tuning(outer.callee_text()) || outer.callee_text() == "make"
            }
            Shape::If => outer
                .field("consequence")
                .is_some_and(|branch| branch.children().flat_map(statements).all(is_logging)),
            _ => outer.kind() == "type",
        })
}

fn statements(node: Node) -> Vec<Node> {
    if node.is(Shape::Block) {
        node.children().collect()
    } else {
        vec![node]
    }
}

/// Whether a flip plainly changes nothing, or cannot compile.
fn is_futile(expression: Node, operation: &Operation, flip: Flip) -> bool {
    match flip {
        Flip::Boundary => is_clamp(expression, operation),
        Flip::Logic => operation.left.kind() == "let_condition",
        Flip::Equality => false,
        Flip::Arithmetic => {
            let is_neutral = if ["/", "//"].contains(&operation.operator.kind()) {
                "1"
            } else {
                "0"
            };
            operation.right.text() == is_neutral || expression.all(Shape::Text).next().is_some()
        }
    }
}

/// Whether a comparison picks one of its own sides, as in `if a > b { a = b }`. At the boundary the
/// two are the same.
fn is_clamp(comparison: Node, operation: &Operation) -> bool {
    let Some(choice) = comparison
        .ancestors()
        .find(|outer| !outer.is(Shape::Wrapper))
        .filter(|outer| outer.is(Shape::If))
    else {
        return false;
    };
    let Some(branch) = choice
        .field("consequence")
        .or_else(|| choice.children().next())
    else {
        return false;
    };
    let left = operation.left.fingerprint();
    let right = operation.right.fingerprint();
    let fingerprint = branch.fingerprint();
    let action = fingerprint
        .trim_start_matches("{ ")
        .trim_end_matches("} ")
        .trim_start_matches("return ");
    let assigns = action == format!("{left}= {right}") || action == format!("{right}= {left}");
    let picks = (action == left || action == right)
        && choice.enclosing(Shape::Function).is_some_and(|function| {
            function.own_returns().any(|exit| {
                !branch.contains(exit)
                    && [&left, &right]
                        .iter()
                        .any(|side| exit.fingerprint() == format!("return {side}"))
            })
        });
    let is_ternary = (action == left || action == right) && choice.kind().ends_with("expression");
    assigns || picks || is_ternary
}
