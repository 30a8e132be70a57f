//! Go, with its `testing` package and testify.

use super::{Edit, Function, Language, Mock, Part, Status, Test, Visibility};
use crate::rules::analysis::assertion::{Claim, Strength};
use crate::rules::analysis::expressions::{contains_any, last_word, starts_with_any};
use crate::rules::analysis::syntax::{Node, Shape};

const FAILURES: [&str; 6] = ["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];
const PRAGMAS: [&str; 6] = [
    "//go:",
    "// +build",
    "//export",
    "//line",
    "#cgo",
    "#include",
];

pub struct Go;

impl Language for Go {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_go::LANGUAGE.into()
    }

    fn shape(&self, kind: &str) -> Shape {
        match kind {
            "comment" => Shape::Comment,
            "interpreted_string_literal" | "raw_string_literal" | "rune_literal" => Shape::Text,
            "int_literal" | "float_literal" => Shape::Number,
            "true" | "false" | "nil" => Shape::Keyword,
            "identifier" | "field_identifier" | "type_identifier" => Shape::Name,
            "selector_expression" => Shape::Member,
            "call_expression" => Shape::Call,
            "binary_expression" => Shape::Binary,
            "unary_expression" => Shape::Unary,
            "parenthesized_expression" | "literal_element" => Shape::Wrapper,
            "literal_value" => Shape::Collection,
            "keyed_element" => Shape::Pair,
            "short_var_declaration" | "assignment_statement" | "var_spec" | "const_spec" => {
                Shape::Assignment
            }
            "function_declaration" | "method_declaration" | "func_literal" => Shape::Function,
            "block" | "statement_list" => Shape::Block,
            "expression_statement" => Shape::Statement,
            "if_statement" => Shape::If,
            "expression_case" => Shape::Case,
            "for_statement" => Shape::Loop,
            "return_statement" => Shape::Return,
            _ => Shape::Other,
        }
    }

    fn test(&self, node: Node) -> Option<Test> {
        if !node.is(Shape::Function) {
            return None;
        }
        let name = node.field_text("name");
        let rest = name
            .strip_prefix("Test")
            .or_else(|| name.strip_prefix("Fuzz"));
        let is_example = name.starts_with("Example") && node.text().contains("utput:");
        let is_test =
            rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase) && rest != "Main");
        if !is_test && !is_example {
            return None;
        }
        let mut test = Test::new(name, node, Some(node));
        test.group = last_word(node.field_text("receiver")).to_owned();
        test.is_checked_by_runner = !name.starts_with("Test");
        let header = node
            .parent()?
            .parts()
            .take_while(|part| part.is(Shape::Comment));
        for tags in header.filter_map(|comment| comment.text().strip_prefix("//go:build")) {
            if contains_any(
                tags,
                &["ignore", "never", "skip", "disabled", "todo", "wip"],
            ) {
                test.status = Status::Skipped;
            }
        }
        Some(test)
    }

    fn is_skip(&self, node: Node) -> bool {
        let is_on_a_test = node
            .receiver()
            .is_some_and(|receiver| receiver.text() == "t" || receiver.text().ends_with("T()"));
        is_on_a_test && ["Skip", "Skipf", "SkipNow"].contains(&node.called_name())
    }

    fn assertion(&self, node: Node) -> Option<Claim> {
        if node.is(Shape::If) {
            let statements = node
                .field("consequence")?
                .children()
                .flat_map(Node::children);
            let fails = statements
                .filter_map(|statement| statement.children().next())
                .any(is_failure);
            return fails.then_some(Claim::of_condition(node.field("condition")?, false));
        }
        if is_failure(node) {
            let branch = node
                .enclosing(Shape::If)
                .and_then(|branch| branch.field("consequence"));
            let is_counted = branch.is_some_and(|branch| {
                node.ancestors()
                    .nth(2)
                    .is_some_and(|block| block.id() == branch.id())
            });
            return (!is_counted).then(|| Claim::new(Strength::Exact, &[]));
        }
        let receiver = node.receiver()?.text();
        let is_testify = ["assert", "require", "is", "suite"].contains(&receiver)
            || receiver.ends_with("Require()");
        let is_suite = receiver == "s"
            && starts_with_any(
                node.called_name(),
                &["Equal", "True", "False", "Not", "NoError"],
            );
        if !(is_testify || is_suite) || ["New", "Run", "T"].contains(&node.called_name()) {
            return None;
        }
        let mut operands = node.arguments();
        operands.retain(|operand| operand.text() != "t");
        Some(Claim::of_matcher(node.called_name(), &operands))
    }

    /// Go's failures are no panics, so `recover` cannot swallow them.
    fn swallows(&self, _: Node, _: Node) -> bool {
        false
    }

    fn mock(&self, node: Node) -> Option<Mock> {
        let is_replacement =
            node.is(Shape::Assignment) && node.assigned()?.text().starts_with("func(");
        is_replacement.then(|| Mock::Function(last_word(node.field_text("left")).to_owned()))
    }

    fn function(&self, node: Node) -> Option<Function> {
        if !node.is(Shape::Function) {
            return None;
        }
        let name = node.field("name")?.text();
        Some(Function {
            name: name.to_owned(),
            owner: last_word(node.field_text("receiver")).to_owned(),
            node: node.id(),
            visibility: Visibility::public_if(name.starts_with(char::is_uppercase)),
            is_benchmark: node.field_text("parameters").contains("testing.B"),
        })
    }

    fn hollow(&self, function: Node, _: Part) -> Option<Vec<Edit>> {
        let body = function.field("body")?;
        let mut values = Vec::new();
        match function.field("result") {
            // Either constant may be just what the tests expect, so the real answer is negated.
            Some(result) if result.text() == "bool" => {
                return Some(vec![Edit::surround(body, "{ return !func() bool ", "() }")]);
            }
            Some(list) if list.kind() == "parameter_list" => {
                for result in list.children() {
                    let names = result
                        .children()
                        .filter(|child| child.kind() == "identifier")
                        .count();
                    let value = wrong_value(result.field_text("type"));
                    values.extend(std::iter::repeat_n(value, names.max(1)));
                }
            }
            Some(result) => values.push(wrong_value(result.text())),
            None => {}
        }
        // The body stays, so that no import or variable becomes unused.
        Some(vec![Edit::begin(
            body,
            &format!("if true {{ return {} }};", values.join(", ")),
        )])
    }

    fn signs_of_testing(&self) -> &'static [&'static str] {
        &["testing.Testing()", "Lookup(\"test.", "\"_test.go\""]
    }

    fn live_lines<'a>(&self, prose: &'a str, is_in_example: &mut bool) -> Vec<&'a str> {
        *is_in_example |= starts_with_any(prose, &["// Output:", "// Unordered output:"]);
        if *is_in_example || contains_any(prose, &PRAGMAS) {
            vec![prose]
        } else {
            Vec::new()
        }
    }
}

/// Whether a node is a call such as `t.Errorf(…)`.
fn is_failure(node: Node) -> bool {
    let is_on_a_test = node.receiver().is_some_and(|receiver| {
        ["t", "tb", "tt", "test"].contains(&receiver.text()) || receiver.text().ends_with("T()")
    });
    is_on_a_test && FAILURES.contains(&node.called_name())
}

/// An expression of a type, with a value that no test is likely to expect.
fn wrong_value(of_type: &str) -> String {
    let base = of_type.trim_end_matches(char::is_numeric);
    match base {
        "error" => "nil".to_owned(),
        "bool" => "true".to_owned(),
        "string" | "any" | "interface{}" => "\"?\"".to_owned(),
        "int" | "uint" | "byte" | "rune" | "time.Duration" => "113".to_owned(),
        "float" => "0.113".to_owned(),
        _ if base.starts_with("[]") => format!("make({of_type}, 1)"),
        _ if base.starts_with("map[") => format!("{of_type}{{}}"),
        _ => match of_type.strip_prefix('*') {
            Some(pointee) => format!("new({pointee})"),
            None => format!("*new({of_type})"),
        },
    }
}
