//! Parts the tests inside a Rust file from its code, by the file's syntax tree.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use gix::bstr::ByteSlice;
use tree_sitter::{Node, Parser};

/// Modules and `impl` blocks that are nested deeper than this are not looked into.
const DEEPEST: usize = 32;

/// The headers of the inline modules and `impl` blocks around an item, outermost first.
type Scope = Vec<String>;

/// One version of a Rust file. What does not parse is code.
#[derive(Default)]
pub struct RustFile<'a> {
    source: &'a [u8],
    /// The items that only a test build has, with their attributes and comments.
    tests: Vec<(Scope, Range<usize>)>,
    /// Each other `mod name;`.
    modules: Vec<(Scope, String, Range<usize>)>,
    /// Where each scope's last item ends.
    ends: BTreeMap<Scope, usize>,
    /// The doc comments that have examples, which are tests too.
    doctests: Vec<Vec<&'a [u8]>>,
    has_main: bool,
}

impl<'a> RustFile<'a> {
    pub fn parse(source: &'a [u8]) -> Self {
        let mut file = Self {
            source,
            ends: [(Scope::new(), source.len())].into(),
            ..Self::default()
        };
        let mut parser = Parser::new();
        if let Some(tree) = parser
            .set_language(&tree_sitter_rust::LANGUAGE.into())
            .ok()
            .and_then(|()| parser.parse(source, None))
        {
            file.read_items(tree.root_node(), &Scope::new());
        }
        file
    }

    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty() || !self.doctests.is_empty()
    }

    /// Whether it has every test of `other`'s as it is there, and no other item that is for tests.
    pub fn has_same_tests(&self, other: &Self) -> bool {
        self.test_texts().eq(other.test_texts()) && self.doctests == other.doctests
    }

    /// The file with its tests blanked out, so that each line of code keeps its number.
    pub fn code(&self) -> Vec<u8> {
        let mut code = self.source.to_vec();
        for (_, range) in self.tests.iter().rev() {
            code.splice(
                range.clone(),
                self.source[range.clone()]
                    .iter()
                    .copied()
                    .filter(|&byte| byte == b'\n'),
            );
        }
        code
    }

    pub fn has_same_code(&self, other: &Self) -> bool {
        let lines = |code: &[u8]| {
            code.lines()
                .filter(|line| !line.trim().is_empty())
                .map(<[u8]>::to_vec)
                .collect::<Vec<_>>()
        };
        lines(&self.code()) == lines(&other.code())
    }

    /// This file's code with the tests of `other`. Of the modules that only `other` declares, it
    /// gets those that are named in `modules`, since a test in a file that no `mod` leads to is
    /// never run.
    pub fn with_tests_of(&self, other: &Self, modules: &HashSet<String>) -> Vec<u8> {
        let is_missing = |(scope, name, _): &&(Scope, String, Range<usize>)| {
            modules.contains(name)
                && !self
                    .modules
                    .iter()
                    .any(|(own_scope, own, _)| own_scope == scope && own == name)
        };
        let declarations = other
            .modules
            .iter()
            .filter(is_missing)
            .map(|(scope, _, range)| (scope, range));
        let mut edits: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
        let mut added: Vec<_> = declarations.collect();
        if !self.test_texts().eq(other.test_texts()) {
            edits.extend(
                self.tests
                    .iter()
                    .map(|(_, range)| (range.clone(), Vec::new())),
            );
            added.extend(other.tests.iter().map(|(scope, range)| (scope, range)));
        }
        for (scope, range) in added {
            // A scope that this version lacks is made around the item.
            let shared = (0..=scope.len())
                .rev()
                .find_map(|depth| Some((depth, *self.ends.get(&scope[..depth])?)));
            let (depth, end) = shared.unwrap_or((0, self.source.len()));
            let opening: String = scope[depth..]
                .iter()
                .map(|header| format!("\n{header} {{"))
                .collect();
            let closing = "\n}".repeat(scope.len() - depth);
            edits.push((
                end..end,
                [
                    opening.as_bytes(),
                    b"\n",
                    &other.source[range.clone()],
                    closing.as_bytes(),
                    b"\n",
                ]
                .concat(),
            ));
        }
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut blended = self.source.to_vec();
        for (range, text) in edits.into_iter().rev() {
            blended.splice(range, text);
        }
        for (number, comment) in other
            .doctests
            .iter()
            .filter(|comment| !self.doctests.contains(comment))
            .enumerate()
        {
            blended.extend(comment.iter().flat_map(|line| [b"\n///", *line].concat()));
            blended.extend(format!("\nmod doctest_{number} {{}}\n").bytes());
        }
        if self.source.is_empty() && other.has_main {
            blended.extend(b"\nfn main() {}\n");
        }
        blended
    }

    fn test_texts(&self) -> impl Iterator<Item = (&Scope, &[u8])> {
        self.tests
            .iter()
            .map(|(scope, range)| (scope, &self.source[range.clone()]))
    }

    fn read_items(&mut self, list: Node<'_>, scope: &Scope) {
        let source = self.source;
        let text = |node: Node<'_>| &source[node.byte_range()];
        // Attributes and comments stand beside their item in the tree, and not inside it.
        let (mut start, mut is_test, mut comment) = (None, false, Vec::new());
        for node in list.named_children(&mut list.walk()) {
            let line = text(node).trim_end();
            if let Some(doc) = line
                .strip_prefix(b"///")
                .or_else(|| line.strip_prefix(b"//!"))
                .filter(|_| node.kind() == "line_comment")
            {
                comment.push(doc);
                start = start.or(line.starts_with(b"///").then_some(node.start_byte()));
                continue;
            }
            match node.kind() {
                "line_comment" | "block_comment" => continue,
                "attribute_item" => {
                    (start, is_test) = (
                        start.or(Some(node.start_byte())),
                        is_test || marks_a_test(line),
                    );
                    continue;
                }
                "inner_attribute_item" if scope.is_empty() && marks_a_test(line) => {
                    self.tests = vec![(Scope::new(), 0..source.len())];
                    return;
                }
                _ => {}
            }
            let range = start.take().unwrap_or(node.start_byte())..node.end_byte();
            let name = node
                .child_by_field_name("name")
                .map(|name| text(name).to_str_lossy().into_owned())
                .unwrap_or_default();
            self.note_examples(std::mem::take(&mut comment), is_test);
            match (node.kind(), node.child_by_field_name("body")) {
                _ if std::mem::take(&mut is_test) => self.tests.push((scope.clone(), range)),
                ("mod_item", None) => self.modules.push((scope.clone(), name, range)),
                ("mod_item" | "impl_item", Some(body))
                    if scope.len() < DEEPEST && text(body).ends_with(b"}") =>
                {
                    let header = source[node.start_byte()..body.start_byte()]
                        .trim()
                        .to_str_lossy()
                        .into_owned();
                    let header = if node.kind() == "mod_item" {
                        format!("mod {name}")
                    } else {
                        header
                    };
                    let inner = [scope.clone(), vec![header]].concat();
                    self.ends
                        .entry(inner.clone())
                        .or_insert(body.end_byte() - 1);
                    self.read_items(body, &inner);
                }
                ("function_item", _) => self.has_main |= scope.is_empty() && name == "main",
                _ => {}
            }
        }
        self.note_examples(comment, false);
    }

    /// Keeps the fenced parts of a doc comment.
    fn note_examples(&mut self, comment: Vec<&'a [u8]>, is_in_a_test: bool) {
        let fences: Vec<usize> = (0..comment.len())
            .filter(|&at| comment[at].trim().starts_with(b"```"))
            .collect();
        let examples = fences
            .as_chunks()
            .0
            .iter()
            .map(|&[first, last]| comment[first..=last].to_vec());
        self.doctests.extend(examples.filter(|_| !is_in_a_test));
    }
}

/// Whether an attribute makes its item a test, or part of the test build alone.
fn marks_a_test(attribute: &[u8]) -> bool {
    let attribute: String = attribute
        .to_str_lossy()
        .chars()
        .filter(|c| !c.is_whitespace())
        .collect();
    let inside = attribute
        .trim_start_matches(['#', '!', '['])
        .trim_end_matches(']');
    let (path, arguments) = inside.split_once('(').unwrap_or((inside, ""));
    match path.rsplit("::").next().unwrap_or(path) {
        "test" | "rstest" | "test_case" | "quickcheck" | "wasm_bindgen_test" => true,
        "cfg" => {
            let all = arguments.strip_prefix("all(").unwrap_or_default();
            let mut depth = 0_i32;
            let mut conditions = all.split(|c: char| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth < 0 || (depth == 0 && c == ',')
            });
            arguments == "test)" || conditions.any(|condition| condition == "test")
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str =
        "fn old() {}\n#[cfg(test)]\nmod tests { fn was() {} }\nmod inner {\n    fn code() {}\n}\n";
    const NEW: &str = r##"mod added;
/// ```
/// example();
/// ```
fn new() { let _ = r#"#[cfg(test)] mod not_one { "#; }
#[cfg(not(test))]
fn real() {}
mod inner {
    #[tokio::test]
    // A comment: }
    async fn nested() {}
}
#[cfg(all(unix, test))]
mod tests { fn is() { '}'; } }
"##;

    #[test]
    fn code_and_tests_are_parted_and_joined_again() {
        let [old, new] = [OLD, NEW].map(|source| RustFile::parse(source.as_bytes()));
        let blends = [
            old.with_tests_of(&new, &["added".to_owned()].into()),
            new.with_tests_of(&old, &HashSet::new()),
        ];
        insta::assert_snapshot!(blends.join(&b"-----\n"[..]).to_str_lossy().replace("\n\n", "\n"), @r##"
        fn old() {}
        mod inner {
            fn code() {}
        #[tokio::test]
            // A comment: }
            async fn nested() {}
        }
        mod added;
        #[cfg(all(unix, test))]
        mod tests { fn is() { '}'; } }
        /// ```
        /// example();
        /// ```
        mod doctest_0 {}
        -----
        mod added;
        /// ```
        /// example();
        /// ```
        fn new() { let _ = r#"#[cfg(test)] mod not_one { "#; }
        #[cfg(not(test))]
        fn real() {}
        mod inner {
            
        }

        #[cfg(test)]
        mod tests { fn was() {} }
        "##);
        assert_eq!(new.code().lines().count(), NEW.lines().count());
    }

    #[test]
    fn any_text_can_be_parsed() {
        for text in [
            "mod a {".repeat(20_000),
            "(".repeat(100_000),
            "#[test]".into(),
            "impl { #[test] fn".into(),
        ] {
            let file = RustFile::parse(text.as_bytes());
            assert_eq!(file.with_tests_of(&file, &HashSet::new()), text.as_bytes());
        }
    }
}
