//! Recognises changes that have nothing to prove: those to comments, layout and benchmarks.

use std::path::Path;

use super::Role;
use super::expressions::{starts_with_any, words};
use super::source::Source;
use super::syntax::{Node, Shape};

/// Whether two texts differ only in comments, docstrings and layout. An example that is run and a
/// pragma are no comments. A text that cannot be parsed is taken to have changed.
pub fn changes_only_comments(path: &Path, old: &str, new: &str) -> bool {
    let read = |text| Some(meaning(&parse_cleanly(path, text)?, |_| false));
    old == new || read(old).is_some_and(|before| Some(before) == read(new))
}

/// Whether two texts differ only in benchmarks, the imports that those need, and comments. For a
/// file that is added or deleted, the other text is empty.
pub fn changes_only_benchmarks(path: &Path, old: &str, new: &str) -> bool {
    if is_benchmark(path) {
        return true;
    }
    let (Some(old), Some(new)) = (parse_cleanly(path, old), parse_cleanly(path, new)) else {
        return false;
    };
    let benchmarks = |source: &Source| -> Vec<String> {
        let functions = source
            .functions
            .iter()
            .filter(|function| function.is_benchmark);
        functions
            .map(|function| source.node(function.node).fingerprint())
            .collect()
    };
    let rest = |source: &Source| {
        meaning(source, |node| {
            let is_header = ["import_declaration", "package_clause"].contains(&node.kind());
            is_header
                || node.text() == "#[bench]"
                || source
                    .language
                    .function(node)
                    .is_some_and(|function| function.is_benchmark)
        })
    };
    benchmarks(&old) != benchmarks(&new) && rest(&old) == rest(&new)
}

/// Whether a path holds only benchmarks, by its name or its folder's.
pub fn is_benchmark(path: &Path) -> bool {
    let names = ["bench", "benches", "benchmark", "benchmarks"];
    let folders = path.parent().into_iter().flatten();
    let mut outside_source = folders.take_while(|folder| *folder != "src");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_suffix = words(&name).skip(1).any(|word| names.contains(&word));
    has_suffix || outside_source.any(|folder| names.iter().any(|name| folder == *name))
}

fn parse_cleanly(path: &Path, text: &str) -> Option<Source> {
    Source::parse(path, Role::Code, text).filter(|source| !source.syntax.has_errors)
}

/// A text's tokens and blocks, without its prose and the nodes that are left out.
fn meaning(source: &Source, is_left_out: impl Fn(Node) -> bool) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut hidden_until = 0;
    let mut is_in_example = false;
    for node in source.root().walk().skip(1) {
        if node.bytes().start < hidden_until {
            continue;
        }
        if is_left_out(node) {
            hidden_until = node.bytes().end;
        } else if source.language.is_prose(node) {
            hidden_until = node.bytes().end;
            let lines = source.language.live_lines(node.text(), &mut is_in_example);
            tokens.extend(lines.into_iter().map(str::to_owned));
        } else if node.is(Shape::Block) {
            // In Python, only this count shows that a statement has left its block.
            let statements = node
                .children()
                .filter(|child| !source.language.is_prose(*child));
            tokens.push(format!("block of {}", statements.count()));
        } else if node.is_leaf() {
            is_in_example = false;
            if !is_layout(source, node) {
                tokens.push(node.text().to_owned());
            }
        }
    }
    tokens
}

/// Whether a token is a line break, or a comma that a formatter adds after the last item of a list.
fn is_layout(source: &Source, token: Node) -> bool {
    let rest = source
        .syntax
        .text
        .get(token.bytes().end..)
        .unwrap_or_default();
    let is_last = token.text() == "," && starts_with_any(rest.trim_start(), &[")", "]", "}"]);
    let is_significant = token
        .parent()
        .is_some_and(|list| list.kind().starts_with("tuple") || list.kind() == "subscript");
    token.text() == "\n" || (is_last && !is_significant)
}
