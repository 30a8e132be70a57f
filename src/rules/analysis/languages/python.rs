//! Python, with pytest and unittest.

use super::{
    Edit, Function, Language, Mock, Part, Status, Test, Visibility, names_around, returned_values,
};
use crate::rules::analysis::assertion::{Claim, Strength};
use crate::rules::analysis::expressions::{contains_any, last_word, starts_with_any, words};
use crate::rules::analysis::syntax::{Node, Shape};

/// Defines the decorator `_hollowed`, which spoils what a function returns and keeps its type.
const HOLLOWED: &str = include_str!("hollowed.py.txt");
const PRAGMAS: [&str; 6] = [
    "#!",
    "coding:",
    "coding=",
    "# type:",
    "# pragma",
    "# cython:",
];

pub struct Python;

impl Language for Python {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_python::LANGUAGE.into()
    }

    fn shape(&self, kind: &str) -> Shape {
        match kind {
            "comment" | "line_continuation" => Shape::Comment,
            "string" => Shape::Text,
            "integer" | "float" => Shape::Number,
            "true" | "false" | "none" => Shape::Keyword,
            "identifier" => Shape::Name,
            "attribute" => Shape::Member,
            "call" => Shape::Call,
            "comparison_operator" | "boolean_operator" | "binary_operator" => Shape::Binary,
            "not_operator" | "unary_operator" => Shape::Unary,
            "parenthesized_expression" | "await" => Shape::Wrapper,
            "list" | "tuple" | "set" | "dictionary" => Shape::Collection,
            "pair" => Shape::Pair,
            "assignment" | "augmented_assignment" => Shape::Assignment,
            "function_definition" | "lambda" => Shape::Function,
            "block" => Shape::Block,
            "expression_statement" => Shape::Statement,
            "if_statement" | "elif_clause" | "conditional_expression" => Shape::If,
            "case_clause" => Shape::Case,
            "for_statement" | "while_statement" => Shape::Loop,
            "return_statement" => Shape::Return,
            _ => Shape::Other,
        }
    }

    fn test(&self, node: Node) -> Option<Test> {
        if node.kind() != "function_definition" || node.enclosing(Shape::Function).is_some() {
            return None;
        }
        let name = node.field_text("name");
        let is_fixture = decorators(node).any(|decorator| decorator.text().contains("fixture"));
        if !name.starts_with("test") || is_fixture {
            return None;
        }
        let mut test = Test::new(name, with_decorators(node), Some(node));
        test.group = names_around(node, &["class_definition"]);
        test.status = decorators(node)
            .map(status_of_mark)
            .max()
            .unwrap_or(Status::Runs);
        for scope in node.ancestors() {
            test.status = test.status.max(status_of_scope(scope));
        }
        Some(test)
    }

    fn is_skip(&self, node: Node) -> bool {
        let is_skip_call =
            ["pytest.skip", "pytest.xfail", "self.skipTest"].contains(&node.callee_text());
        is_skip_call || (node.kind() == "raise_statement" && node.text().contains("SkipTest"))
    }

    fn assertion(&self, node: Node) -> Option<Claim> {
        if node.kind() == "assert_statement" {
            return Some(Claim::of_condition(node.children().next()?, true));
        }
        let name = node.called_name();
        let is_failure =
            ["pytest.fail", "self.fail", "AssertionError"].contains(&node.callee_text());
        if is_failure {
            return Some(Claim::new(Strength::Exact, &[]));
        }
        if name.starts_with("assert_") {
            let mut operands = node.arguments();
            operands.extend(node.receiver());
            return Some(Claim::new(Strength::Exact, &operands));
        }
        if ["raises", "warns", "assertRaises", "assertRaisesRegex"].contains(&name) {
            let operands = node.arguments();
            let takes_any_error = operands
                .first()
                .is_some_and(|error| error.text() == "Exception");
            let strength = if takes_any_error {
                Strength::Partial
            } else {
                Strength::Exact
            };
            let mut claim = Claim::new(strength, &operands);
            let checks_message = name.ends_with("Regex") || node.text().contains("match=");
            claim.slack = Some(if checks_message { 0.0 } else { 1.0 });
            return Some(claim);
        }
        name.starts_with("assert")
            .then(|| Claim::of_matcher(name, &node.arguments()))
    }

    fn swallows(&self, outer: Node, assertion: Node) -> bool {
        let catches_failures = |text: &str| {
            words(text).any(|word| ["Exception", "BaseException", "AssertionError"].contains(&word))
        };
        if outer.kind() == "with_statement" {
            let context = outer.children().next().map_or("", Node::text);
            return context.contains("suppress(") && catches_failures(context);
        }
        if outer.kind() != "try_statement"
            || !outer
                .field("body")
                .is_some_and(|body| body.contains(assertion))
        {
            return false;
        }
        let mut handlers = outer
            .children()
            .filter(|child| child.kind() == "except_clause");
        handlers.any(|handler| {
            let caught = handler.text().split(':').next().unwrap_or_default();
            let catches = caught == "except" || catches_failures(caught);
            catches && !contains_any(handler.text(), &["raise", "fail", "assert"])
        })
    }

    fn mock(&self, node: Node) -> Option<Mock> {
        if node.is(Shape::Assignment) {
            let value = node.assigned()?;
            let is_mock = value.is(Shape::Function) || value.called_name().ends_with("Mock");
            return is_mock.then(|| Mock::Function(last_word(node.field_text("left")).to_owned()));
        }
        let is_patch = node.called_name() == "patch"
            || node.called_name() == "setattr"
            || node.callee_text().ends_with("patch.object");
        if !is_patch || node.text().contains("wraps=") {
            return None;
        }
        let target = node
            .arguments()
            .into_iter()
            .find(|argument| argument.is(Shape::Text))?;
        Some(Mock::Function(last_word(target.text()).to_owned()))
    }

    fn function(&self, node: Node) -> Option<Function> {
        if node.kind() != "function_definition" {
            return None;
        }
        let name = node.field_text("name");
        Some(Function {
            name: name.to_owned(),
            owner: names_around(node, &["class_definition", "function_definition"]),
            node: node.id(),
            visibility: Visibility::public_if(!name.starts_with('_')),
            is_benchmark: words(node.field_text("parameters")).any(|word| word == "benchmark"),
        })
    }

    fn hollow(&self, function: Node, part: Part) -> Option<Vec<Edit>> {
        let values = returned_values(function);
        let is_generator = function
            .walk()
            .any(|node| node.kind() == "yield" && node.belongs_to(function));
        let returns_self = !values.is_empty() && values.iter().all(|value| *value == "self");
        if is_generator || returns_self || values.is_empty() || part == Part::Effect {
            let first = function.field("body")?.children().next()?;
            let exit = if returns_self {
                "return self"
            } else {
                "return"
            };
            let indentation = first.indentation();
            let is_on_its_own_line = indentation.trim().is_empty();
            let statement = if is_on_its_own_line {
                format!("{exit}\n{indentation}")
            } else {
                format!("{exit}; ")
            };
            return Some(vec![Edit::insert(first.bytes().start, statement)]);
        }
        let top_level = function
            .ancestors()
            .filter(|outer| outer.parent().is_some())
            .last()
            .unwrap_or(function);
        Some(vec![
            Edit::insert(top_level.bytes().start, HOLLOWED),
            Edit::insert(
                function.bytes().start,
                format!("@_hollowed\n{}", function.indentation()),
            ),
        ])
    }

    fn signs_of_testing(&self) -> &'static [&'static str] {
        &[
            "PYTEST_",
            "\"pytest\"",
            "'pytest'",
            "\"unittest\"",
            "'unittest'",
            "\"TESTING\"",
            "'TESTING'",
            "_called_from_test",
        ]
    }

    fn is_prose(&self, node: Node) -> bool {
        let is_docstring =
            node.is(Shape::Statement) && node.children().all(|child| child.is(Shape::Text));
        is_docstring || node.is(Shape::Comment)
    }

    fn live_lines<'a>(&self, prose: &'a str, _: &mut bool) -> Vec<&'a str> {
        let mut lines = Vec::new();
        let mut is_in_doctest = false;
        for line in prose.trim_matches(['"', '\'']).lines().map(str::trim) {
            is_in_doctest = line.starts_with(">>>") || (is_in_doctest && !line.is_empty());
            if is_in_doctest || (line.starts_with('#') && contains_any(line, &PRAGMAS)) {
                lines.push(line);
            }
        }
        lines
    }
}

fn with_decorators(definition: Node) -> Node {
    let parent = definition.parent();
    parent
        .filter(|parent| parent.kind() == "decorated_definition")
        .unwrap_or(definition)
}

/// The expressions that decorate a function or a class.
fn decorators(definition: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let decorators = with_decorators(definition)
        .children()
        .filter(|child| child.kind() == "decorator");
    decorators.filter_map(|decorator| decorator.children().next())
}

/// What the marks in an expression do to a test, including those on single cases of it.
fn status_of_mark(expression: Node) -> Status {
    let mut status = Status::Runs;
    for name in expression.all(Shape::Name) {
        let call = name
            .enclosing(Shape::Call)
            .filter(|call| call.called_name() == name.text());
        let arguments = call.map(Node::arguments).unwrap_or_default();
        let condition = arguments
            .into_iter()
            .find(|argument| argument.kind() != "keyword_argument");
        let found = match name.text() {
            "skip" => Status::Skipped,
            "skipif" | "skipIf" | "skipUnless" => Status::skipped_if(condition),
            "xfail" if Status::skipped_if(condition) == Status::Conditional => Status::Conditional,
            "xfail" | "expectedFailure" => Status::ExpectedToFail,
            _ => Status::Runs,
        };
        status = status.max(found);
    }
    status
}

/// What a class or a module does to all the tests in it.
fn status_of_scope(scope: Node) -> Status {
    if scope.kind() == "class_definition" {
        let name = scope.field_text("name");
        let is_collected = name.contains("Test")
            || name.ends_with("Mixin")
            || scope.field("superclasses").is_some();
        if !is_collected {
            return Status::Skipped;
        }
        return decorators(scope)
            .map(status_of_mark)
            .max()
            .unwrap_or(Status::Runs);
    }
    // Marks stand at the top of a scope, and looking further would cost time for every test.
    let statements = scope
        .children()
        .take(100)
        .filter(|child| child.is(Shape::Statement));
    let status_of = |statement: Node| {
        if starts_with_any(statement.text(), &["pytest.skip(", "__test__ = False"]) {
            Status::Skipped
        } else if statement.text().starts_with("pytestmark") {
            status_of_mark(statement)
        } else {
            Status::Runs
        }
    };
    statements.map(status_of).max().unwrap_or(Status::Runs)
}
