//! Separates the tests inside a Rust file from its code, by the file's syntax tree.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use gix::bstr::ByteSlice;
use tree_sitter::{Node, Parser};

/// Modules and `impl` blocks that are nested deeper than this are not looked into.
const MAX_DEPTH: usize = 32;

/// The headers of the inline modules and `impl` blocks around an item, outermost first.
type Scope = Vec<String>;

/// Where an item is in its file.
struct Item {
    scope: Scope,
    /// The item's bytes, with its attributes and doc comments.
    range: Range<usize>,
}

/// A `mod name;` declaration.
struct Module {
    name: String,
    item: Item,
}

/// A replacement for some bytes of a file.
struct Edit {
    range: Range<usize>,
    text: Vec<u8>,
}

/// The attributes and doc comments that have been read, and belong to the next item. In the syntax
/// tree they stand beside their item, and not inside it.
#[derive(Default)]
struct Preamble<'a> {
    /// The offset of the first of them.
    start: Option<usize>,
    marks_a_test: bool,
    /// The lines of the doc comments, without their `///` or `//!`.
    doc_lines: Vec<&'a [u8]>,
}

/// One version of a Rust file. What does not parse is code.
#[derive(Default)]
pub struct RustFile<'a> {
    source: &'a [u8],
    /// The items that only a test build has, with their attributes and comments.
    tests: Vec<Item>,
    /// The `mod name;` declarations that are not only for tests.
    modules: Vec<Module>,
    /// Where each scope's last item ends.
    ends: BTreeMap<Scope, usize>,
    /// The lines of each fenced example in a doc comment. Examples are tests too.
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
        let language = parser.set_language(&tree_sitter_rust::LANGUAGE.into());
        if language.is_ok()
            && let Some(tree) = parser.parse(source, None)
        {
            file.read_items(tree.root_node(), &Scope::new());
        }
        file
    }

    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty() || !self.doctests.is_empty()
    }

    /// Whether both versions have exactly the same test items and doc examples.
    pub fn has_same_tests(&self, other: &Self) -> bool {
        self.test_texts().eq(other.test_texts()) && self.doctests == other.doctests
    }

    /// Whether this version has each test item and doc example of `other`, unchanged.
    pub fn has_all_tests_of(&self, other: &Self) -> bool {
        let has_item = |theirs| self.test_texts().any(|own| own == theirs);
        other.test_texts().all(has_item)
            && other
                .doctests
                .iter()
                .all(|theirs| self.doctests.contains(theirs))
    }

    /// The file's test items, one after another.
    pub fn test_text(&self) -> Vec<u8> {
        let items: Vec<&[u8]> = self.test_texts().map(|(_, text)| text).collect();
        items.join(&b'\n')
    }

    /// The file with its tests blanked out, so that each line of code keeps its number.
    pub fn code(&self) -> Vec<u8> {
        let mut code = self.source.to_vec();
        for Item { range, .. } in self.tests.iter().rev() {
            let test = &self.source[range.clone()];
            let newlines = test.iter().copied().filter(|&byte| byte == b'\n');
            code.splice(range.clone(), newlines);
        }
        code
    }

    /// Whether both versions are the same apart from their test items and blank lines.
    pub fn has_same_code(&self, other: &Self) -> bool {
        let lines = |code: &[u8]| {
            code.lines()
                .filter(|line| !line.trim().is_empty())
                .map(<[u8]>::to_vec)
                .collect::<Vec<_>>()
        };
        lines(&self.code()) == lines(&other.code())
    }

    /// Returns this file's code with the tests of `other` in place of its own. Of the modules that
    /// only `other` declares, the result gets those that are named in `modules`, since a test in a
    /// file that no `mod` leads to is never run.
    pub fn with_tests_of(&self, other: &Self, modules: &HashSet<String>) -> Vec<u8> {
        let mut edits: Vec<Edit> = Vec::new();
        for module in &other.modules {
            if modules.contains(&module.name) && !self.declares(module) {
                edits.push(self.insertion(other, &module.item));
            }
        }
        if !self.test_texts().eq(other.test_texts()) {
            for test in &self.tests {
                edits.push(Edit {
                    range: test.range.clone(),
                    text: Vec::new(),
                });
            }
            for test in &other.tests {
                edits.push(self.insertion(other, test));
            }
        }

        // The last edit is made first, so that none moves the range of another.
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let mut blended = self.source.to_vec();
        for edit in edits.into_iter().rev() {
            blended.splice(edit.range, edit.text);
        }

        // Each example that this version lacks becomes the doc comment of an empty module.
        let missing_examples = other
            .doctests
            .iter()
            .filter(|example| !self.doctests.contains(example));
        for (number, example) in missing_examples.enumerate() {
            for line in example {
                blended.extend(b"\n///");
                blended.extend(*line);
            }
            blended.extend(format!("\nmod doctest_{number} {{}}\n").bytes());
        }
        if self.source.is_empty() && other.has_main {
            blended.extend(b"\nfn main() {}\n");
        }
        blended
    }

    /// Whether this version declares a module of the same name in the same scope.
    fn declares(&self, module: &Module) -> bool {
        self.modules
            .iter()
            .any(|own| own.item.scope == module.item.scope && own.name == module.name)
    }

    /// The edit that copies an item of `other` to the end of the same scope in this version. A
    /// scope that this version lacks is made around the item.
    fn insertion(&self, other: &Self, item: &Item) -> Edit {
        let scope = &item.scope;
        let deepest_shared = (0..=scope.len())
            .rev()
            .find_map(|depth| Some((depth, *self.ends.get(&scope[..depth])?)));
        let (depth, end) = deepest_shared.unwrap_or((0, self.source.len()));
        let missing_headers = &scope[depth..];

        let mut text = Vec::new();
        for header in missing_headers {
            text.extend(format!("\n{header} {{").bytes());
        }
        text.push(b'\n');
        text.extend(&other.source[item.range.clone()]);
        text.extend("\n}".repeat(missing_headers.len()).bytes());
        text.push(b'\n');
        Edit {
            range: end..end,
            text,
        }
    }

    /// The scope and the text of each test item.
    fn test_texts(&self) -> impl Iterator<Item = (&Scope, &[u8])> {
        self.tests
            .iter()
            .map(|test| (&test.scope, &self.source[test.range.clone()]))
    }

    /// Records the tests, modules and doc examples among the children of `list`, which is the whole
    /// file or the body of `scope`.
    fn read_items(&mut self, list: Node<'_>, scope: &Scope) {
        let mut preamble = Preamble::default();
        for node in list.named_children(&mut list.walk()) {
            let text = self.text_of(node).trim_end();
            match node.kind() {
                "line_comment" => {
                    if let Some(doc) = text.strip_prefix(b"///") {
                        preamble.doc_lines.push(doc);
                        preamble.start.get_or_insert(node.start_byte());
                    } else if let Some(doc) = text.strip_prefix(b"//!") {
                        preamble.doc_lines.push(doc);
                    }
                }
                "block_comment" => {}
                "attribute_item" => {
                    preamble.start.get_or_insert(node.start_byte());
                    preamble.marks_a_test |= marks_a_test(text);
                }
                // `#![cfg(test)]` makes the whole file one test item.
                "inner_attribute_item" if scope.is_empty() && marks_a_test(text) => {
                    self.tests = vec![Item {
                        scope: Scope::new(),
                        range: 0..self.source.len(),
                    }];
                    return;
                }
                _ => {
                    self.read_item(node, &preamble, scope);
                    preamble = Preamble::default();
                }
            }
        }
        self.record_examples(&preamble.doc_lines);
    }

    /// Records one item, and looks inside it if it is an inline module or an `impl` block.
    fn read_item(&mut self, node: Node<'_>, preamble: &Preamble<'a>, scope: &Scope) {
        let item = Item {
            scope: scope.clone(),
            range: preamble.start.unwrap_or(node.start_byte())..node.end_byte(),
        };
        if preamble.marks_a_test {
            self.tests.push(item);
            return;
        }
        self.record_examples(&preamble.doc_lines);

        let name = match node.child_by_field_name("name") {
            Some(name) => self.text_of(name).to_str_lossy().into_owned(),
            None => String::new(),
        };
        match (node.kind(), node.child_by_field_name("body")) {
            ("mod_item", None) => self.modules.push(Module { name, item }),
            ("mod_item", Some(body)) => self.read_body(body, scope, format!("mod {name}")),
            ("impl_item", Some(body)) => {
                let header = self.source[node.start_byte()..body.start_byte()].trim();
                self.read_body(body, scope, header.to_str_lossy().into_owned());
            }
            ("function_item", _) if scope.is_empty() && name == "main" => self.has_main = true,
            _ => {}
        }
    }

    /// Reads the items in the braces that follow `header`, unless those are nested too deep or
    /// never closed.
    fn read_body(&mut self, body: Node<'_>, outer: &Scope, header: String) {
        if outer.len() >= MAX_DEPTH || !self.text_of(body).ends_with(b"}") {
            return;
        }
        let mut scope = outer.clone();
        scope.push(header);
        self.ends
            .entry(scope.clone())
            .or_insert(body.end_byte() - 1);
        self.read_items(body, &scope);
    }

    fn text_of(&self, node: Node<'_>) -> &'a [u8] {
        &self.source[node.byte_range()]
    }

    /// Records each fenced part of a doc comment as a doctest.
    fn record_examples(&mut self, comment: &[&'a [u8]]) {
        let fences: Vec<usize> = (0..comment.len())
            .filter(|&at| comment[at].trim().starts_with(b"```"))
            .collect();
        let (pairs, _unclosed) = fences.as_chunks();
        for &[first, last] in pairs {
            self.doctests.push(comment[first..=last].to_vec());
        }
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
        "cfg" => cfg_requires_test(arguments),
        _ => false,
    }
}

/// Whether a `cfg` holds only in a test build: it is `test`, or an `all(…)` that lists `test`.
/// `arguments` is all that follows `cfg(`, with no spaces.
fn cfg_requires_test(arguments: &str) -> bool {
    let Some(all) = arguments.strip_prefix("all(") else {
        return arguments == "test)";
    };
    // Split at the commas of `all(…)` itself, and at its closing parenthesis.
    let mut depth = 0_i32;
    let mut conditions = all.split(|c: char| {
        match c {
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
        depth < 0 || (depth == 0 && c == ',')
    });
    conditions.any(|condition| condition == "test")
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
        let both = blends.join(&b"-----\n"[..]);
        insta::assert_snapshot!(both.to_str_lossy().replace("\n\n", "\n"), @r##"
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
