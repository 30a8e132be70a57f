//! Hollows out each new or changed function, so that it gives a wrong value of the right type.

use super::{MAX_PROBES, apply, is_logging, reaches_of_new_tests};
use crate::rules::analysis::change::{Change, ChangedFunction, changed_functions};
use crate::rules::analysis::languages::{Part, Visibility};
use crate::rules::analysis::reach::Reach;
use crate::rules::analysis::syntax::{Node, Shape};
use crate::rules::analysis::{Probe, is_benchmark};

/// Constructors and entry points, which crash every test when hollow, and texts for debugging.
#[rustfmt::skip]
const NEVER_HOLLOWED: [&str; 11] = [
    "__init__", "__new__", "__post_init__", "constructor", "init", "main", "__repr__", "__hash__",
    "__del__", "GoString", "drop",
];

pub fn hollowings(changes: &[Change]) -> Vec<Probe> {
    let reaches = reaches_of_new_tests(changes);
    let mut candidates = Vec::new();
    for changed in changed_functions(changes) {
        let callers: Vec<&Reach> = reaches
            .iter()
            .filter(|reach| reach.names(&changed))
            .collect();
        if is_worth_hollowing(&changed, !callers.is_empty()) {
            candidates.push((changed, callers));
        }
    }
    candidates.sort_by_key(|(changed, callers)| {
        let is_private = changed.function.visibility == Visibility::Private;
        (callers.is_empty(), is_private, !changed.is_added)
    });
    let probes = candidates
        .iter()
        .filter_map(|(changed, callers)| hollow(changed, callers));
    probes.take(MAX_PROBES).collect()
}

fn hollow(changed: &ChangedFunction, callers: &[&Reach]) -> Option<Probe> {
    let name = &changed.function.name;
    let nodes = callers.iter().flat_map(|reach| reach.nodes());
    let mut calls = nodes.filter(|node| node.called_name() == name).peekable();
    // Tests that never look at the result may well check what else the function does.
    let is_called_for_effect = calls.peek().is_some() && calls.all(is_result_dropped);
    let part = if is_called_for_effect {
        Part::Effect
    } else {
        Part::Result
    };
    let edits = changed.source.language.hollow(changed.node(), part)?;
    Some(Probe {
        file: changed.change.file.path.clone(),
        line: changed.node().line(),
        description: format!("`{name}` is hollowed out"),
        text: apply(changed.change.new_text(), &edits)?,
        is_named_by_tests: !callers.is_empty(),
    })
}

fn is_result_dropped(call: Node) -> bool {
    let user = call.ancestors().find(|outer| !outer.is(Shape::Wrapper));
    user.is_some_and(|user| user.is(Shape::Statement))
}

/// Whether it would mean anything if the tests stayed green without a function's work.
fn is_worth_hollowing(changed: &ChangedFunction, is_named: bool) -> bool {
    let function = changed.function;
    let is_for_debugging = function.owner.ends_with("Debug");
    if NEVER_HOLLOWED.contains(&function.name.as_str())
        || is_for_debugging
        || is_benchmark(&changed.change.file.path)
    {
        return false;
    }
    let Some(body) = changed.node().field("body") else {
        return false;
    };
    if !body.is(Shape::Block) {
        return !is_logging(body);
    }
    let list = body
        .children()
        .find(|child| child.kind() == "statement_list")
        .unwrap_or(body);
    let is_idle = |statement: &Node| {
        changed.source.language.is_prose(*statement)
            || is_logging(*statement)
            || ["pass", "..."].contains(&statement.text())
    };
    let work: Vec<Node> = list
        .children()
        .filter(|statement| !is_idle(statement))
        .collect();
    match work.as_slice() {
        [] => false,
        [only] => {
            is_named
                || only.walk().any(|node| {
                    matches!(
                        node.shape(),
                        Shape::Call | Shape::Binary | Shape::If | Shape::Case | Shape::Loop
                    )
                })
        }
        _ => true,
    }
}
