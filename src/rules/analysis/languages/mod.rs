//! What differs from one language to the next. Another language is one file, and a line in `of`.

mod go;
mod javascript;
mod python;
mod rust;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use super::assertion::Claim;
use super::expressions::contains_any;
use super::syntax::{Node, NodeId, Shape};

/// How a language spells tests, assertions, mocks and functions.
pub trait Language {
    fn grammar(&self) -> tree_sitter::Language;

    /// The text for the parser to read. Every token must stay at its offset.
    fn prepare<'a>(&self, text: &'a str) -> Cow<'a, str> {
        Cow::Borrowed(text)
    }

    /// The shape of one of the grammar's kinds of node.
    fn shape(&self, kind: &str) -> Shape;

    /// The test that a node declares.
    fn test(&self, node: Node) -> Option<Test>;

    /// Whether a node, inside a test, skips that test when it is reached.
    fn is_skip(&self, _node: Node) -> bool {
        false
    }

    /// What a node claims, if it is an assertion.
    fn assertion(&self, node: Node) -> Option<Claim>;

    /// Whether `outer` catches and drops the failure of an assertion inside it.
    fn swallows(&self, outer: Node, assertion: Node) -> bool;

    /// What a node replaces with a mock.
    fn mock(&self, _node: Node) -> Option<Mock> {
        None
    }

    /// The function with a name that a node declares.
    fn function(&self, node: Node) -> Option<Function>;

    /// Whether a node and all inside it are left out of the product, though in one of its files.
    fn is_only_for_tests(&self, _node: Node) -> bool {
        false
    }

    /// Edits that make a function useless, and leave it compiling.
    fn hollow(&self, function: Node, part: Part) -> Option<Vec<Edit>>;

    /// Texts by which a condition asks whether a test is running.
    fn signs_of_testing(&self) -> &'static [&'static str];

    /// Whether a node is only for people to read.
    fn is_prose(&self, node: Node) -> bool {
        node.is(Shape::Comment)
    }

    /// The lines of a piece of prose that a tool obeys or runs. `is_in_example` carries an open
    /// example over to the next piece.
    fn live_lines<'a>(&self, prose: &'a str, is_in_example: &mut bool) -> Vec<&'a str>;
}

/// The language of a file.
pub fn of(path: &Path) -> Option<&'static dyn Language> {
    Some(match path.extension()?.to_str()? {
        "py" => &python::Python,
        "js" | "jsx" | "mjs" | "cjs" => &javascript::JavaScript::Plain,
        "ts" | "mts" | "cts" => &javascript::JavaScript::Typed,
        "tsx" => &javascript::JavaScript::TypedWithJsx,
        "rs" => &rust::Rust,
        "go" => &go::Go,
        _ => return None,
    })
}

/// Whether the runner runs a test, from the best case to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Runs,
    /// The test is skipped on some platforms, or without some package.
    Conditional,
    /// The test runs, and keeps the others from running.
    Focused,
    ExpectedToFail,
    ReturnsEarly,
    Skipped,
}

impl Status {
    /// The status of a test that is skipped on a condition. A condition that is constant, or waits
    /// for a variable that nobody sets, is no real one.
    pub fn skipped_if(condition: Option<Node>) -> Self {
        let Some(condition) = condition else {
            return Self::Skipped;
        };
        let is_opt_in = contains_any(
            condition.text(),
            &["environ", "etenv(", ".env.", "env::var"],
        );
        let is_constant = condition.is_constant() && !condition.text().contains("sys.");
        if is_opt_in || is_constant {
            Self::Skipped
        } else {
            Self::Conditional
        }
    }
}

pub struct Test {
    /// The name that the runner reports, without those of the groups around it.
    pub title: String,
    /// The classes, modules or suites around the test.
    pub group: String,
    /// The test, with its decorators if they are inside it in the tree.
    pub node: NodeId,
    pub function: Option<NodeId>,
    pub status: Status,
    /// Whether the runner itself checks something, such as that the test panics.
    pub is_checked_by_runner: bool,
}

impl Test {
    fn new(title: &str, node: Node, function: Option<Node>) -> Self {
        Self {
            title: title.to_owned(),
            group: String::new(),
            node: node.id(),
            function: function.map(Node::id),
            status: Status::Runs,
            is_checked_by_runner: false,
        }
    }
}

pub struct Function {
    pub name: String,
    /// The class or type of a method.
    pub owner: String,
    pub node: NodeId,
    pub visibility: Visibility,
    pub is_benchmark: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Private,
    Public,
    /// The function is all that its module exports, and each importer picks a name for it.
    DefaultExport,
}

impl Visibility {
    fn public_if(is_public: bool) -> Self {
        if is_public {
            Self::Public
        } else {
            Self::Private
        }
    }
}

pub enum Mock {
    Function(String),
    /// A whole module, by the last word of its path.
    Module(String),
    /// Whatever a loaded module exports.
    Exports,
}

/// The part of a function's work that a hollowing spoils, where the language leaves a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Result,
    Effect,
}

/// A replacement for some bytes of a file.
pub struct Edit {
    pub bytes: Range<usize>,
    pub text: String,
}

impl Edit {
    fn insert(offset: usize, text: impl Into<String>) -> Self {
        Self {
            bytes: offset..offset,
            text: text.into(),
        }
    }

    /// Puts a statement first in a block that has braces.
    fn begin(block: Node, statement: &str) -> Self {
        Self::insert(block.bytes().start + 1, format!(" {statement} "))
    }

    /// Puts texts before and after a node.
    fn surround(node: Node, before: &str, after: &str) -> Self {
        Self {
            bytes: node.bytes(),
            text: format!("{before}{}{after}", node.text()),
        }
    }
}

/// The names of the nodes of some kinds around a node, as one text.
fn names_around(node: Node, kinds: &[&str]) -> String {
    let groups = node
        .ancestors()
        .filter(|outer| kinds.contains(&outer.kind()));
    let names: Vec<&str> = groups.map(|group| group.field_text("name")).collect();
    names.join(" ")
}

/// The values that a function of an untyped language returns.
fn returned_values(function: Node<'_>) -> Vec<&str> {
    let values = function
        .own_returns()
        .filter_map(|exit| exit.children().next());
    values
        .filter(|value| !value.is_null())
        .map(Node::text)
        .collect()
}
