//! A syntax tree that looks the same in every language, and is walked without recursion.

use std::ops::{ControlFlow, Range};

use tree_sitter::{ParseOptions, ParseState, Parser};

use super::languages::Language;

/// A longer file is most likely generated, and is not parsed.
const MAX_BYTES: usize = 1 << 20;
/// A deeper tree is given up. The limit bounds the work of looking into nested nodes.
const MAX_DEPTH: usize = 200;
/// How often the parser may report its progress, which it does every hundred steps.
const MAX_PROGRESS_REPORTS: usize = 50_000;

/// What a node is, in words that all the languages share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Comment,
    Text,
    Number,
    /// `true`, `false`, `null` and the like.
    Keyword,
    Name,
    Member,
    Call,
    Binary,
    Unary,
    /// A node that stands for the one expression inside it, such as parentheses or `await`.
    Wrapper,
    Collection,
    /// A key and its value in a map.
    Pair,
    Assignment,
    Function,
    Block,
    Statement,
    If,
    /// An arm of a `match` or a `switch`.
    Case,
    Loop,
    Return,
    Other,
}

/// A node's place in its tree. Nodes are numbered in the order of the text, parents first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

struct Entry {
    kind: u16,
    field: Option<u16>,
    shape: Shape,
    is_named: bool,
    bytes: Range<usize>,
    line: usize,
    parent: Option<usize>,
    previous: Option<usize>,
    /// The number of the first node that is not inside this one.
    end: usize,
}

/// One text, parsed.
pub struct Syntax {
    pub text: String,
    pub has_errors: bool,
    grammar: tree_sitter::Language,
    entries: Vec<Entry>,
}

impl Syntax {
    /// Parses a text, unless it is too long, too deep or too slow to parse.
    pub fn parse(text: &str, language: &dyn Language) -> Option<Self> {
        if text.len() > MAX_BYTES {
            return None;
        }
        let grammar = language.grammar();
        let tree = parse_within_budget(language.prepare(text).as_bytes(), &grammar)?;
        Some(Self {
            text: text.to_owned(),
            has_errors: tree.root_node().has_error(),
            entries: flatten(&tree, language)?,
            grammar,
        })
    }

    pub fn root(&self) -> Node<'_> {
        self.node(NodeId(0))
    }

    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node {
            syntax: self,
            index: id.0,
        }
    }
}

fn parse_within_budget(bytes: &[u8], grammar: &tree_sitter::Language) -> Option<tree_sitter::Tree> {
    let mut parser = Parser::new();
    parser.set_language(grammar).ok()?;
    let mut reports = 0;
    let mut on_progress = |_: &ParseState| {
        reports += 1;
        if reports > MAX_PROGRESS_REPORTS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut on_progress);
    let mut read = |offset: usize, _| bytes.get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(options))
}

fn flatten(tree: &tree_sitter::Tree, language: &dyn Language) -> Option<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut parents: Vec<usize> = Vec::new();
    let mut previous = None;
    let mut cursor = tree.walk();
    loop {
        let node = cursor.node();
        let index = entries.len();
        let shape = if node.is_named() {
            language.shape(node.kind())
        } else {
            Shape::Other
        };
        entries.push(Entry {
            kind: node.kind_id(),
            field: cursor.field_id().map(u16::from),
            shape,
            is_named: node.is_named(),
            bytes: node.byte_range(),
            line: node.start_position().row + 1,
            parent: parents.last().copied(),
            previous,
            end: index + 1,
        });

        let is_one_token = matches!(shape, Shape::Text | Shape::Comment);
        if !is_one_token && cursor.goto_first_child() {
            parents.push(index);
            previous = None;
            if parents.len() > MAX_DEPTH {
                return None;
            }
            continue;
        }
        previous = Some(index);
        while !cursor.goto_next_sibling() {
            let Some(parent) = parents.pop() else {
                return Some(entries);
            };
            cursor.goto_parent();
            entries[parent].end = entries.len();
            previous = Some(parent);
        }
    }
}

/// A node of a `Syntax`.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    syntax: &'a Syntax,
    index: usize,
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.syntax.entries[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub fn id(self) -> NodeId {
        NodeId(self.index)
    }

    /// The grammar's own name for the node.
    pub fn kind(self) -> &'a str {
        self.syntax
            .grammar
            .node_kind_for_id(self.entry().kind)
            .unwrap_or_default()
    }

    pub fn shape(self) -> Shape {
        self.entry().shape
    }

    pub fn is(self, shape: Shape) -> bool {
        self.shape() == shape
    }

    pub fn bytes(self) -> Range<usize> {
        self.entry().bytes.clone()
    }

    pub fn line(self) -> usize {
        self.entry().line
    }

    pub fn text(self) -> &'a str {
        self.syntax.text.get(self.bytes()).unwrap_or_default()
    }

    /// The text between the start of the node's line and the node.
    pub fn indentation(self) -> &'a str {
        let before = self
            .syntax
            .text
            .get(..self.bytes().start)
            .unwrap_or_default();
        before.rsplit('\n').next().unwrap_or_default()
    }

    pub fn parent(self) -> Option<Self> {
        Some(self.at(self.entry().parent?))
    }

    /// The nodes around this one, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    /// The nearest node of a shape around this one.
    pub fn enclosing(self, shape: Shape) -> Option<Self> {
        self.ancestors().find(|node| node.is(shape))
    }

    /// The siblings before this node, nearest first.
    pub fn earlier_siblings(self) -> impl Iterator<Item = Self> {
        let previous = |node: &Self| Some(node.at(node.entry().previous?));
        std::iter::successors(previous(&self), previous)
    }

    /// This node and all that is inside it, in the order of the text.
    pub fn walk(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().end).map(move |index| self.at(index))
    }

    /// The nodes of a shape in `walk`.
    pub fn all(self, shape: Shape) -> impl Iterator<Item = Self> {
        self.walk().filter(move |node| node.is(shape))
    }

    pub fn contains(self, other: Self) -> bool {
        (self.index..self.entry().end).contains(&other.index)
    }

    /// The children, with punctuation and keywords.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        let inside = move |index: usize| (index < self.entry().end).then(|| self.at(index));
        std::iter::successors(inside(self.index + 1), move |part| inside(part.entry().end))
    }

    /// The children, without punctuation, keywords and comments.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.parts()
            .filter(|part| part.entry().is_named && !part.is(Shape::Comment))
    }

    /// The child that has a role, by the grammar's name for the role.
    pub fn field(self, name: &str) -> Option<Self> {
        let field = u16::from(self.syntax.grammar.field_id_for_name(name)?);
        self.parts().find(|part| part.entry().field == Some(field))
    }

    /// The text of a `field`, or nothing.
    pub fn field_text(self, name: &str) -> &'a str {
        self.field(name).map_or("", Self::text)
    }

    pub fn is_leaf(self) -> bool {
        self.entry().end == self.index + 1
    }
}
