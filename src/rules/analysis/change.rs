//! The two versions of a file, and which of its lines, tests and functions are new.

use std::collections::{HashMap, HashSet};

use super::languages::{Function, Test};
use super::source::Source;
use super::syntax::Node;
use super::{ChangedFile, Sign, SignKind};

pub struct Change<'a> {
    pub file: &'a ChangedFile,
    pub old: Option<Source>,
    pub new: Option<Source>,
    new_lines: HashSet<usize>,
}

/// A line of a text, trimmed.
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
}

impl<'a> Change<'a> {
    pub fn of(file: &'a ChangedFile) -> Self {
        let parse = |text: &Option<String>| Source::parse(&file.path, file.role, text.as_ref()?);
        let mut change = Self {
            file,
            old: parse(&file.old),
            new: parse(&file.new),
            new_lines: HashSet::new(),
        };
        // One version's tree is of no use without the other's: all of it would seem new, or gone.
        if change.old.is_some() != file.old.is_some() || change.new.is_some() != file.new.is_some()
        {
            change.old = None;
            change.new = None;
        }
        let added = lines_only_in(change.new_text(), change.old_text());
        change.new_lines = added.iter().map(|line| line.number).collect();
        change
    }

    pub fn old_text(&self) -> &'a str {
        self.file.old.as_deref().unwrap_or_default()
    }

    pub fn new_text(&self) -> &'a str {
        self.file.new.as_deref().unwrap_or_default()
    }

    pub fn is_parsed(&self) -> bool {
        self.old.is_some() || self.new.is_some()
    }

    /// Whether a node of the new version starts on a line that the old version did not have.
    pub fn is_new(&self, node: Node) -> bool {
        self.new_lines.contains(&node.line())
    }

    pub fn sign(&self, kind: SignKind, line: usize, sentence: String) -> Sign {
        Sign {
            kind,
            file: self.file.path.clone(),
            line,
            sentence,
        }
    }
}

/// The lines that `text` has more often than `other`. Moving or indenting a line is no change.
pub fn lines_only_in<'a>(text: &'a str, other: &str) -> Vec<Line<'a>> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for line in other.lines() {
        *counts.entry(line.trim()).or_default() += 1;
    }
    let mut lines = Vec::new();
    for (index, text) in text.lines().map(str::trim).enumerate() {
        match counts.get_mut(text) {
            Some(count) if *count > 0 => *count -= 1,
            _ => lines.push(Line {
                number: index + 1,
                text,
            }),
        }
    }
    lines
}

pub struct ChangedTest<'a> {
    pub change: &'a Change<'a>,
    pub source: &'a Source,
    pub test: &'a Test,
    /// Whether no old test had its title or its body.
    pub is_added: bool,
}

impl<'a> ChangedTest<'a> {
    pub fn node(&self) -> Node<'a> {
        self.source.node(self.test.node)
    }

    pub fn line(&self) -> usize {
        self.node().line()
    }
}

/// The tests that are new or changed. A test that only moved is neither.
pub fn changed_tests<'a>(changes: &'a [Change<'a>]) -> Vec<ChangedTest<'a>> {
    let mut old_tests = HashSet::new();
    let mut old_bodies = HashSet::new();
    for old in changes.iter().filter_map(|change| change.old.as_ref()) {
        for test in &old.tests {
            old_tests.insert(old.node(test.node).fingerprint());
            old_bodies.insert(old.body_fingerprint(test.function));
        }
    }
    let mut changed = Vec::new();
    for change in changes {
        let Some(source) = &change.new else { continue };
        let earlier = change.old.iter().flat_map(|old| &old.tests);
        let old_titles: HashSet<_> = earlier.map(|test| (&test.group, &test.title)).collect();
        for test in &source.tests {
            if old_tests.contains(&source.node(test.node).fingerprint()) {
                continue;
            }
            let has_old_title = old_titles.contains(&(&test.group, &test.title));
            let is_added =
                !has_old_title && !old_bodies.contains(&source.body_fingerprint(test.function));
            changed.push(ChangedTest {
                change,
                source,
                test,
                is_added,
            });
        }
    }
    changed
}

pub struct ChangedFunction<'a> {
    pub change: &'a Change<'a>,
    pub source: &'a Source,
    pub function: &'a Function,
    /// Whether no old function had its name.
    pub is_added: bool,
}

impl<'a> ChangedFunction<'a> {
    pub fn node(&self) -> Node<'a> {
        self.source.node(self.function.node)
    }
}

/// The product's functions that are new or changed. A function that only moved is neither.
pub fn changed_functions<'a>(changes: &'a [Change<'a>]) -> Vec<ChangedFunction<'a>> {
    let mut old_bodies: HashMap<&str, HashSet<String>> = HashMap::new();
    for old in changes.iter().filter_map(|change| change.old.as_ref()) {
        for function in old.product_functions() {
            old_bodies
                .entry(&function.name)
                .or_default()
                .insert(code_of(old, function));
        }
    }
    let mut changed = Vec::new();
    for change in changes {
        let Some(source) = &change.new else { continue };
        for function in source.product_functions() {
            let namesakes = old_bodies.get(function.name.as_str());
            if !namesakes.is_some_and(|bodies| bodies.contains(&code_of(source, function))) {
                changed.push(ChangedFunction {
                    change,
                    source,
                    function,
                    is_added: namesakes.is_none(),
                });
            }
        }
    }
    changed
}

/// The fingerprint of a function's body, without its docstring.
fn code_of(source: &Source, function: &Function) -> String {
    let parts = source
        .node(function.node)
        .field("body")
        .into_iter()
        .flat_map(Node::parts);
    parts
        .filter(|part| !source.language.is_prose(*part))
        .map(Node::fingerprint)
        .collect()
}
