//! What a test reaches: itself, and the helpers and constants of the test code that it names.

use std::collections::{HashMap, HashSet};

use super::change::{ChangedFunction, ChangedTest};
use super::expressions::{starts_with_any, words};
use super::languages::Visibility;
use super::source::Source;
use super::syntax::{Node, Shape};

/// A test is followed into at most this many helpers.
const MAX_HELPERS: usize = 32;

/// A piece of test code.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub source: &'a Source,
    pub node: Node<'a>,
}

/// The functions, macros and constants of the test code, by name.
pub struct Helpers<'a>(HashMap<&'a str, Vec<Piece<'a>>>);

impl<'a> Helpers<'a> {
    pub fn of(sources: impl Iterator<Item = &'a Source>) -> Self {
        let mut helpers: HashMap<&str, Vec<Piece>> = HashMap::new();
        for source in sources {
            let mut add = |name: &'a str, node: Node<'a>| {
                if source.is_test_code(node) {
                    helpers
                        .entry(name)
                        .or_default()
                        .push(Piece { source, node });
                }
            };
            for function in &source.functions {
                add(&function.name, source.node(function.node));
            }
            for node in source.root().walk() {
                let is_constant =
                    node.is(Shape::Assignment) && node.enclosing(Shape::Function).is_none();
                let is_definition = is_constant || node.kind() == "macro_definition";
                if is_definition && let Some(target) = node.target() {
                    add(target.text(), node);
                }
            }
        }
        Self(helpers)
    }

    pub fn knows(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn reach(&self, test: &ChangedTest<'a>) -> Reach<'a> {
        let mut pieces = vec![Piece {
            source: test.source,
            node: test.node(),
        }];
        let mut names = HashSet::new();
        let mut next = 0;
        while let Some(&piece) = pieces.get(next) {
            next += 1;
            for name in piece.node.names() {
                if !names.insert(name) || pieces.len() > MAX_HELPERS {
                    continue;
                }
                let namesakes = self.0.get(name).map_or(&[][..], Vec::as_slice);
                let local = namesakes
                    .iter()
                    .find(|helper| std::ptr::eq(helper.source, piece.source));
                let shared = namesakes
                    .iter()
                    .find(|helper| !helper.node.is(Shape::Assignment));
                let is_inside = |helper: &Piece| {
                    std::ptr::eq(helper.source, piece.source) && piece.node.contains(helper.node)
                };
                pieces.extend(local.or(shared).filter(|helper| !is_inside(helper)));
            }
        }
        Reach { pieces, names }
    }
}

pub struct Reach<'a> {
    /// The test, and then its helpers.
    pub pieces: Vec<Piece<'a>>,
    names: HashSet<&'a str>,
}

impl<'a> Reach<'a> {
    pub fn nodes(&self) -> impl Iterator<Item = Node<'a>> {
        self.pieces.iter().flat_map(|piece| piece.node.walk())
    }

    /// Whether the test names a function of the product, and for a method its type as well.
    pub fn names(&self, changed: &ChangedFunction) -> bool {
        let function = changed.function;
        if function.visibility == Visibility::DefaultExport {
            let stem = changed
                .change
                .file
                .path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy();
            return self.nodes().any(|node| imports(node, &stem))
                || self.names.contains(function.name.as_str()) && function.name != "exports";
        }
        // Many types have a method of such a name, so the name alone says nothing.
        let is_common = [
            "new", "from", "get", "set", "Get", "Set", "String", "Error", "len", "next", "default",
            "parse", "into", "add", "fmt",
        ]
        .contains(&function.name.as_str());
        let names_owner = words(&function.owner)
            .next()
            .is_none_or(|owner| self.names.contains(owner));
        self.names.contains(function.name.as_str()) && (names_owner || !is_common)
    }
}

/// Whether a node is a `require` of the module whose file has a stem.
fn imports(node: Node, stem: &str) -> bool {
    if node.callee_text() != "require" {
        return false;
    }
    let path = node.arguments().first().map_or("", |path| path.unquoted());
    let is_package_root = stem == "index" && words(path).next().is_none();
    starts_with_any(path, &["./", ".."])
        && (is_package_root || words(path).any(|word| word == stem))
}
