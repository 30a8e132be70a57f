//! JavaScript and TypeScript, with Jest, Vitest, Mocha, Chai, tape, AVA and `node:test`.

use super::{
    Edit, Function, Language, Mock, Part, Status, Test, Visibility, names_around, returned_values,
};
use crate::rules::analysis::assertion::Claim;
use crate::rules::analysis::expressions::{contains_any, last_word, starts_with_any, words};
use crate::rules::analysis::syntax::{Node, Shape};

/// Defines `__hollowed`, which spoils what a function returns and keeps its type.
const HOLLOWED: &str = include_str!("hollowed.ts.txt");
const TESTS: [&str; 8] = [
    "test", "it", "specify", "tape", "xit", "xtest", "fit", "xspecify",
];
const SUITES: [&str; 6] = [
    "describe",
    "suite",
    "context",
    "xdescribe",
    "fdescribe",
    "xcontext",
];
/// The usual names of the object that a runner gives to a test.
const CONTEXTS: [&str; 8] = ["t", "st", "s2t", "sst", "tt", "tap", "assert", "ctx"];
/// Methods of that object, and of `test`, that neither assert nor declare a test.
#[rustfmt::skip]
const CHORES: [&str; 19] = [
    "end", "plan", "comment", "log", "teardown", "diagnostic", "timeout", "timeoutAfter", "pass",
    "before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll", "extend", "use", "step",
    "onFinish",
];
#[rustfmt::skip]
const PRAGMAS: [&str; 11] = [
    "@ts-", "<reference", "@jsx", "-environment", "istanbul ", "c8 ", "v8 ignore", "__PURE__",
    "webpack", "@flow", "sourceMappingURL",
];

#[derive(PartialEq, Eq)]
pub enum JavaScript {
    Plain,
    Typed,
    TypedWithJsx,
}

impl Language for JavaScript {
    fn grammar(&self) -> tree_sitter::Language {
        match self {
            Self::Plain => tree_sitter_javascript::LANGUAGE.into(),
            Self::Typed => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::TypedWithJsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
        }
    }

    fn shape(&self, kind: &str) -> Shape {
        match kind {
            "comment" => Shape::Comment,
            "string" | "template_string" | "regex" => Shape::Text,
            "number" => Shape::Number,
            "true" | "false" | "null" | "undefined" => Shape::Keyword,
            "identifier"
            | "property_identifier"
            | "shorthand_property_identifier"
            | "shorthand_property_identifier_pattern"
            | "type_identifier"
            | "this" => Shape::Name,
            "member_expression" => Shape::Member,
            "call_expression" | "new_expression" => Shape::Call,
            "binary_expression" => Shape::Binary,
            "unary_expression" => Shape::Unary,
            "parenthesized_expression"
            | "await_expression"
            | "as_expression"
            | "non_null_expression" => Shape::Wrapper,
            "array" | "object" => Shape::Collection,
            "pair" => Shape::Pair,
            "variable_declarator" | "assignment_expression" | "augmented_assignment_expression" => {
                Shape::Assignment
            }
            "function_declaration"
            | "function_expression"
            | "arrow_function"
            | "method_definition"
            | "generator_function"
            | "generator_function_declaration" => Shape::Function,
            "statement_block" => Shape::Block,
            "expression_statement" => Shape::Statement,
            "if_statement" | "ternary_expression" => Shape::If,
            "switch_case" => Shape::Case,
            "for_statement" | "for_in_statement" | "while_statement" => Shape::Loop,
            "return_statement" => Shape::Return,
            _ => Shape::Other,
        }
    }

    fn test(&self, node: Node) -> Option<Test> {
        if !declares_test(node) {
            return None;
        }
        let arguments = node.arguments();
        let function = arguments
            .iter()
            .copied()
            .find(|argument| argument.is(Shape::Function));
        let mut test = Test::new(arguments.first()?.unquoted(), node, function);
        let is_pending = arguments.len() == 1 && function.is_none();
        test.status = if is_pending {
            Status::Skipped
        } else {
            status_of_call(node)
        };
        for outer in node
            .ancestors()
            .filter(|outer| declares_suite(*outer) || declares_test(*outer))
        {
            test.status = test.status.max(status_of_call(outer));
            test.group
                .extend(outer.arguments().first().map(|title| title.unquoted()));
        }
        // A test fails if its `done` is never called, or is called with an error.
        let takes_done =
            function.is_some_and(|function| function.names().any(|name| name == "done"));
        let checks_types = contains_any(
            node.text(),
            &["@ts-expect-error", "expectTypeOf", "satisfies "],
        );
        test.is_checked_by_runner = takes_done || checks_types || function.is_none();
        Some(test)
    }

    fn is_skip(&self, node: Node) -> bool {
        ["this.skip", "t.skip", "t.todo", "ctx.skip", "context.skip"].contains(&node.callee_text())
    }

    fn assertion(&self, node: Node) -> Option<Claim> {
        if node.kind() == "throw_statement" && node.parent()?.parent()?.is(Shape::If) {
            return Some(Claim::of_condition(
                node.enclosing(Shape::If)?.field("condition")?,
                false,
            ));
        }
        if !node.is(Shape::Call) && !node.is(Shape::Member) {
            return None;
        }
        let parent = node.parent()?;
        let is_inside_chain = parent.is(Shape::Member) || parent.is(Shape::Call);
        if is_inside_chain {
            return None;
        }
        let chain = Chain::ending_at(node);
        let (first, rest) = chain.words.split_first()?;
        let mut operands = node.arguments();
        if *first == "expect" && !rest.is_empty() {
            let subject = chain.first_call.filter(|call| call.id() != node.id())?;
            operands.insert(0, *subject.arguments().first()?);
            return Some(Claim::of_matcher(&rest.concat(), &operands));
        }
        if let Some(position) = rest.iter().position(|word| *word == "should") {
            operands.insert(0, chain.first_call.unwrap_or(node));
            return Some(Claim::of_matcher(&rest[position + 1..].concat(), &operands));
        }
        let name = node.called_name();
        let is_chore = CHORES.contains(&name)
            || ["test", "skip", "todo"].contains(&name)
            || rest.contains(&"mock");
        let is_required_here = crate::text::pattern!(r#"^require\(['"](node:)?assert\b[^)]*\)\."#)
            .is_match(node.text());
        let is_method = (CONTEXTS.contains(first) || is_required_here) && !is_chore;
        let is_imported = rest.is_empty()
            && [
                "ok",
                "equal",
                "strictEqual",
                "deepEqual",
                "deepStrictEqual",
                "throws",
            ]
            .contains(first);
        (node.is(Shape::Call) && (is_method || is_imported))
            .then(|| Claim::of_matcher(name, &operands))
    }

    fn swallows(&self, outer: Node, assertion: Node) -> bool {
        // tape's assertions report a failure without throwing.
        let throws = starts_with_any(assertion.text(), &["expect", "assert"]);
        let is_tried = outer.kind() == "try_statement"
            && outer
                .field("body")
                .is_some_and(|body| body.contains(assertion));
        let drops = |handler: Node| {
            !contains_any(
                handler.text(),
                &["throw", "expect", "assert", "fail", "done", "reject"],
            )
        };
        throws && is_tried && outer.field("handler").is_some_and(drops)
    }

    fn mock(&self, node: Node) -> Option<Mock> {
        if node.is(Shape::Assignment) {
            let value = node.assigned()?;
            let target = node.target()?;
            let replaces_member = value.is(Shape::Function) && target.is(Shape::Member);
            if !replaces_member
                && !starts_with_any(
                    value.text(),
                    &["jest.fn(", "vi.fn(", "sinon.stub()", "mock.fn("],
                )
            {
                return None;
            }
            return Some(match last_word(target.text()) {
                "exports" if target.text() != "module.exports" => Mock::Exports,
                name => Mock::Function(name.to_owned()),
            });
        }
        if !node.is(Shape::Call) {
            return None;
        }
        let arguments = node.arguments();
        let target = arguments
            .iter()
            .find(|argument| argument.is(Shape::Text))?
            .unquoted();
        let is_stubbed = contains_any(node.parent()?.text(), &[".mock", ".and.return"]);
        match node.called_name() {
            "spyOn" if is_stubbed => Some(Mock::Function(target.to_owned())),
            "stub" | "replace" if node.callee_text().starts_with("s") => {
                Some(Mock::Function(target.to_owned()))
            }
            "method" if arguments.len() > 2 => Some(Mock::Function(target.to_owned())),
            "mock" | "doMock" if !contains_any(node.text(), &["Actual", "importOriginal"]) => {
                let path = target.trim_end_matches(".js").trim_end_matches(".ts");
                Some(Mock::Module(last_word(path).to_owned()))
            }
            _ => None,
        }
    }

    fn function(&self, node: Node) -> Option<Function> {
        if !node.is(Shape::Function) {
            return None;
        }
        let parent = node.parent()?;
        let holder = match parent.shape() {
            Shape::Assignment => parent.target().map_or("", Node::text),
            Shape::Pair => parent.field_text("key"),
            _ if parent.kind().ends_with("field_definition") => parent.field_text("name"),
            _ => "",
        };
        let is_default = holder == "module.exports"
            || (parent.kind() == "export_statement" && parent.text().starts_with("export default"));
        let name = match (node.field_text("name"), last_word(holder)) {
            ("", "") if is_default => "default",
            ("", "") => return None,
            ("", name) | (name, _) => name,
        };
        let is_public = node.enclosing(Shape::Function).is_none() && !name.starts_with(['_', '#']);
        Some(Function {
            name: name.to_owned(),
            owner: names_around(node, &["class_declaration", "function_declaration"]),
            node: node.id(),
            visibility: if is_default {
                Visibility::DefaultExport
            } else {
                Visibility::public_if(is_public)
            },
            is_benchmark: false,
        })
    }

    fn hollow(&self, function: Node, part: Part) -> Option<Vec<Edit>> {
        let body = function.field("body")?;
        let is_typed = *self != Self::Plain;
        let values = returned_values(function);
        let has_keyword = |keyword: &str| function.parts().any(|part| part.kind() == keyword);
        let returns_this = !values.is_empty() && values.iter().all(|value| *value == "this");
        let spoils_effect =
            values.is_empty() || returns_this || has_keyword("*") || part == Part::Effect;
        if body.is(Shape::Block) && spoils_effect {
            let value = match (returns_this, is_typed && !has_keyword("set")) {
                (true, _) => " this",
                (false, true) => " undefined as never",
                (false, false) => "",
            };
            // A compiler cannot see that the condition always holds, so the rest is not dead to it.
            return Some(vec![Edit::begin(
                body,
                &format!("if (Math.PI > 0) return{value};"),
            )]);
        }

        let closure = if has_keyword("async") {
            "async () =>"
        } else {
            "() =>"
        };
        let wrapped = if body.is(Shape::Block) {
            Edit::surround(body, &format!("{{ return __hollowed({closure} "), "); }")
        } else {
            Edit::surround(body, &format!("__hollowed({closure} "), ")")
        };
        let helper = if is_typed {
            HOLLOWED.to_owned()
        } else {
            HOLLOWED
                .replace("<T>(run: () => T): T", "(run)")
                .replace(": any", "")
        };
        let end_of_file = function.ancestors().last()?.bytes().end;
        Some(vec![wrapped, Edit::insert(end_of_file, helper)])
    }

    fn signs_of_testing(&self) -> &'static [&'static str] {
        &[
            "JEST_WORKER_ID",
            "env.VITEST",
            "NODE_TEST_CONTEXT",
            "typeof jest",
            "typeof describe",
            "typeof it ",
            "global.it",
            "globalThis.describe",
            "npm_lifecycle_event",
        ]
    }

    fn live_lines<'a>(&self, prose: &'a str, _: &mut bool) -> Vec<&'a str> {
        prose
            .lines()
            .filter(|line| contains_any(line, &PRAGMAS))
            .collect()
    }
}

/// A chain of members and calls, such as `expect(x).not.toBe(y)`.
struct Chain<'a> {
    /// The names, from left to right, without what is in the arguments.
    words: Vec<&'a str>,
    first_call: Option<Node<'a>>,
}

impl<'a> Chain<'a> {
    fn ending_at(last: Node<'a>) -> Self {
        let mut chain = Self {
            words: Vec::new(),
            first_call: None,
        };
        for link in std::iter::successors(Some(last), |link| link.children().next()) {
            match link.shape() {
                Shape::Call => chain.first_call = Some(link),
                Shape::Member => chain.words.push(link.field_text("property")),
                _ => {
                    chain.words.push(link.text());
                    break;
                }
            }
        }
        chain.words.reverse();
        chain
    }
}

/// The words of a call that is a statement of its own, such as `it.each(cases)(title, body)`.
fn words_of_declaration(node: Node<'_>) -> Vec<&str> {
    let is_continued = node.parent().is_some_and(|parent| parent.is(Shape::Call));
    if node.kind() != "call_expression" || is_continued {
        return Vec::new();
    }
    Chain::ending_at(node).words
}

fn declares_test(node: Node) -> bool {
    let words = words_of_declaration(node);
    let Some((first, rest)) = words.split_first() else {
        return false;
    };
    let is_subtest = CONTEXTS.contains(first) && rest.first() == Some(&"test");
    #[rustfmt::skip]
    let modifiers = [
        "skip", "only", "todo", "each", "for", "concurrent", "serial", "failing", "fails", "skipIf",
        "runIf", "sequential",
    ];
    is_subtest || (TESTS.contains(first) && rest.iter().all(|word| modifiers.contains(word)))
}

fn declares_suite(node: Node) -> bool {
    words_of_declaration(node)
        .first()
        .is_some_and(|word| SUITES.contains(word))
}

/// What the modifiers and the options of a call do to the tests that it declares.
fn status_of_call(call: Node) -> Status {
    let chain = Chain::ending_at(call);
    let mut status = Status::Runs;
    for word in &chain.words {
        let found = match *word {
            "skip" | "todo" | "xit" | "xtest" | "xspecify" | "xdescribe" | "xcontext" => {
                Status::Skipped
            }
            "only" | "fit" | "fdescribe" => Status::Focused,
            "failing" | "fails" => Status::ExpectedToFail,
            "skipIf" | "runIf" => {
                Status::skipped_if(chain.first_call.and_then(|call| call.arguments().pop()))
            }
            _ => Status::Runs,
        };
        status = status.max(found);
    }
    let objects = call
        .arguments()
        .into_iter()
        .filter(|argument| argument.kind() == "object");
    for option in objects.flat_map(Node::children) {
        let value = option.field("value");
        let is_on = value.is_some_and(|value| value.text() != "false");
        match words(option.text()).next() {
            Some("skip" | "todo") if is_on => status = status.max(Status::skipped_if(value)),
            Some("only") if is_on => status = status.max(Status::Focused),
            _ => {}
        }
    }
    status
}
