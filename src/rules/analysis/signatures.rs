//! Finds the inline Rust tests that had to change because a private function's signature did.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::Role;
use super::change::Change;
use super::languages::{Function, Visibility};
use super::source::Source;
use super::syntax::{Node, Shape};

/// A test whose only change is in the arguments of such functions.
struct Follower<'a> {
    title: &'a str,
    before: Node<'a>,
    after: Node<'a>,
}

/// The `old` text of a Rust file, with each test that only follows a signature as it is in `new`.
pub fn following_signatures(path: &Path, old: &str, new: &str) -> String {
    let mut text: String = old.to_owned();
    let parse = |text: &str| Source::parse(path, Role::Mixed, text);
    let Some((old, new)) = parse(old).zip(parse(new)) else {
        return text;
    };
    let mut found: Vec<Follower<'_>> = find(&old, &new);
    // The last test is replaced first, so that none moves the bytes of another.
    found.sort_by_key(|follower| follower.before.bytes().start);
    found.dedup_by_key(|follower| follower.before.bytes().start);
    for follower in found.iter().rev() {
        if text.get(follower.before.bytes()) == Some(follower.before.text()) {
            text.replace_range(follower.before.bytes(), follower.after.text());
        }
    }
    text
}

/// The titles of the tests that only follow a signature.
pub(super) fn followers(change: &Change) -> Vec<String> {
    let (Some(old), Some(new), Role::Mixed) = (&change.old, &change.new, change.file.role) else {
        return Vec::new();
    };
    let found = find(old, new).into_iter();
    found.map(|follower| follower.title.to_owned()).collect()
}

fn find<'a>(old: &'a Source, new: &'a Source) -> Vec<Follower<'a>> {
    let resigned = with_new_signatures(old, new);
    let old_tests: HashMap<_, _> = old
        .tests
        .iter()
        .map(|test| ((&test.group, &test.title), old.node(test.node)))
        .collect();
    let mut found: Vec<Follower<'a>> = Vec::new();
    for test in &new.tests {
        let Some(&before) = old_tests.get(&(&test.group, &test.title)) else {
            continue;
        };
        let after = new.node(test.node);
        let is_changed = before.fingerprint() != after.fingerprint();
        if is_changed
            && tokens_outside_calls(before, &resigned) == tokens_outside_calls(after, &resigned)
        {
            found.push(Follower {
                title: &test.title,
                before,
                after,
            });
        }
    }
    found
}

/// The names of the private functions whose signatures differ between two versions.
fn with_new_signatures<'a>(old: &'a Source, new: &'a Source) -> HashSet<&'a str> {
    let signature = |source: &Source, function: &Function| {
        let parts =
            ["parameters", "return_type"].map(|field| source.node(function.node).field(field));
        parts.map(|part| part.map(Node::fingerprint))
    };
    let private = old
        .product_functions()
        .filter(|function| function.visibility == Visibility::Private);
    let before: HashMap<_, _> = private
        .map(|function| ((&function.owner, &function.name), signature(old, function)))
        .collect();
    let is_resigned = |function: &&Function| {
        before
            .get(&(&function.owner, &function.name))
            .is_some_and(|before| *before != signature(new, function))
    };
    new.product_functions()
        .filter(is_resigned)
        .map(|function| function.name.as_str())
        .collect()
}

/// A test's tokens, without the arguments of some functions and the unwrapping of their results.
fn tokens_outside_calls<'a>(test: Node<'a>, functions: &HashSet<&str>) -> Vec<&'a str> {
    let mut tokens = Vec::new();
    let mut hidden_until = 0;
    for token in test
        .walk()
        .filter(|node| node.is_leaf() && !node.is(Shape::Comment))
    {
        if token.bytes().start < hidden_until || token.text() == "," {
            continue;
        }
        tokens.push(token.text());
        if !functions.contains(token.text()) {
            continue;
        }
        if let Some(call) = token
            .enclosing(Shape::Call)
            .filter(|call| call.called_name() == token.text())
        {
            let unwrapping = call
                .ancestors()
                .nth(1)
                .filter(|outer| outer.called_name() == "unwrap");
            hidden_until = unwrapping.unwrap_or(call).bytes().end;
        } else if let Some(arguments) = token.parent().and_then(|list| {
            list.parts()
                .find(|part| part.bytes().start == token.bytes().end)
        }) {
            // Inside a macro, a call is only a name with a group of tokens after it.
            hidden_until = arguments.bytes().end;
        }
    }
    tokens
}
