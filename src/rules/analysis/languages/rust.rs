//! Rust, with its own test harness and the attributes that build on it.

use std::borrow::Cow;

use super::{Edit, Function, Language, Part, Status, Test, Visibility, names_around};
use crate::rules::analysis::assertion::{Claim, Strength};
use crate::rules::analysis::expressions::{contains_any, last_word, starts_with_any, words};
use crate::rules::analysis::syntax::{Node, Shape};

/// A value is made up for types that are nested at most this deep.
const MAX_TYPE_DEPTH: usize = 4;

pub struct Rust;

impl Language for Rust {
    fn grammar(&self) -> tree_sitter::Language {
        tree_sitter_rust::LANGUAGE.into()
    }

    /// A macro's arguments are mere tokens to the parser, so assertions are shown to it as calls.
    fn prepare<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = text.replace("assert!(", "assert_(");
        let text = text.replace("assert_eq!(", "assert_eq_(");
        Cow::Owned(text.replace("assert_ne!(", "assert_ne_("))
    }

    fn shape(&self, kind: &str) -> Shape {
        match kind {
            "line_comment" | "block_comment" => Shape::Comment,
            "string_literal" | "raw_string_literal" | "char_literal" => Shape::Text,
            "integer_literal" | "float_literal" => Shape::Number,
            "boolean_literal" => Shape::Keyword,
            "identifier" | "field_identifier" | "type_identifier" | "self" => Shape::Name,
            "field_expression" => Shape::Member,
            "call_expression" | "macro_invocation" => Shape::Call,
            "binary_expression" => Shape::Binary,
            "unary_expression" => Shape::Unary,
            "parenthesized_expression" | "reference_expression" | "await_expression" => {
                Shape::Wrapper
            }
            "array_expression" | "tuple_expression" => Shape::Collection,
            "let_declaration"
            | "assignment_expression"
            | "compound_assignment_expr"
            | "const_item"
            | "static_item" => Shape::Assignment,
            "function_item" | "closure_expression" => Shape::Function,
            "block" => Shape::Block,
            "expression_statement" => Shape::Statement,
            "if_expression" => Shape::If,
            "match_arm" => Shape::Case,
            "for_expression" | "while_expression" | "loop_expression" => Shape::Loop,
            "return_expression" => Shape::Return,
            _ => Shape::Other,
        }
    }

    fn test(&self, node: Node) -> Option<Test> {
        if node.kind() != "function_item" || !attributes(node).any(marks_a_test) {
            return None;
        }
        let mut test = Test::new(node.field_text("name"), node, Some(node));
        test.group = names_around(node, &["mod_item"]);
        let all_attributes = node.ancestors().chain([node]).flat_map(attributes);
        test.status = all_attributes
            .map(status_of_attribute)
            .max()
            .unwrap_or(Status::Runs);
        if attributes(node).any(|attribute| attribute.starts_with("should_panic")) {
            test.is_checked_by_runner = true;
            // With `should_panic`, a comparison that fails makes the test pass.
            let compares = node.walk().any(|inner| inner.called_name() == "assert_eq");
            let names_the_panic = attributes(node).any(|attribute| attribute.contains("expected"));
            if compares && !names_the_panic {
                test.status = test.status.max(Status::ExpectedToFail);
            }
        }
        test.is_checked_by_runner |= node.field_text("return_type") == "bool";
        Some(test)
    }

    fn assertion(&self, node: Node) -> Option<Claim> {
        let name = node.called_name();
        match name {
            "assert" => Some(Claim::of_condition(*node.arguments().first()?, true)),
            "assert_eq" | "assert_ne" => Some(Claim::of_matcher(name, &node.arguments())),
            "panic" | "unreachable" => Some(Claim::new(Strength::Exact, &[])),
            "unwrap_err" | "expect_err" => Some(Claim::new(Strength::Partial, &[node.receiver()?])),
            _ if name.contains("assert") => {
                Some(Claim::new(Strength::Exact, &[node.children().last()?]))
            }
            _ => None,
        }
    }

    fn swallows(&self, outer: Node, _: Node) -> bool {
        let is_dropped = |parent: Node| {
            parent.is(Shape::Statement) || parent.field_text("pattern").starts_with('_')
        };
        outer.called_name() == "catch_unwind" && outer.parent().is_some_and(is_dropped)
    }

    fn function(&self, node: Node) -> Option<Function> {
        if node.kind() != "function_item" {
            return None;
        }
        let block = node.ancestors().find(|outer| outer.kind() == "impl_item");
        let implemented = block.map_or("", |block| block.field_text("trait"));
        let owner = block.map_or("", |block| block.field_text("type"));
        let is_public = node.text().starts_with("pub ") || !implemented.is_empty();
        Some(Function {
            name: node.field_text("name").to_owned(),
            owner: format!("{owner} {implemented}").trim().to_owned(),
            node: node.id(),
            visibility: Visibility::public_if(is_public),
            is_benchmark: attributes(node).any(|attribute| last_word(attribute) == "bench"),
        })
    }

    fn is_only_for_tests(&self, node: Node) -> bool {
        let is_for_tests = |attribute: &str| {
            marks_a_test(attribute) || starts_with_any(attribute, &["cfg(test)", "cfg(all(test"])
        };
        let is_module_of_tests =
            node.kind() == "mod_item" && ["test", "tests"].contains(&node.field_text("name"));
        let is_item = node.kind().ends_with("_item") && node.kind() != "attribute_item";
        is_module_of_tests || (is_item && attributes(node).any(is_for_tests))
    }

    fn hollow(&self, function: Node, _: Part) -> Option<Vec<Edit>> {
        let body = function.field("body")?;
        let has_modifiers = function
            .children()
            .any(|child| child.kind() == "function_modifiers");
        let value = match function.field("return_type") {
            None => String::new(),
            // Either constant may be just what the tests expect, so the real answer is negated.
            Some(result) if result.text() == "bool" && !has_modifiers => {
                return Some(vec![Edit::surround(body, "{ !(|| -> bool ", ")() }")]);
            }
            Some(result) if result.text() == "&mut Self" => "self".to_owned(),
            Some(result)
                if result.text() == "Self"
                    && function.field_text("parameters").contains("self")
                    && !function.field_text("parameters").starts_with("(&") =>
            {
                "self".to_owned()
            }
            Some(result) => wrong_value(result, MAX_TYPE_DEPTH)?,
        };
        // The body stays, so that nothing becomes unused under `#![deny(warnings)]`.
        Some(vec![Edit::begin(
            body,
            &format!("if true {{ return {value}; }}"),
        )])
    }

    fn signs_of_testing(&self) -> &'static [&'static str] {
        &[
            "cfg!(test)",
            "cfg!(not(test))",
            "RUST_TEST_",
            "NEXTEST",
            "CARGO_TARGET_TMPDIR",
        ]
    }

    fn live_lines<'a>(&self, prose: &'a str, is_in_example: &mut bool) -> Vec<&'a str> {
        if !starts_with_any(prose, &["///", "//!", "/**", "/*!"]) {
            return Vec::new();
        }
        let mut lines = Vec::new();
        for line in prose.lines() {
            let line = line.trim_start_matches(['/', '!', '*', ' ']).trim_end();
            let is_fence = starts_with_any(line, &["```", "~~~"]);
            if is_fence {
                *is_in_example = !*is_in_example;
            }
            if is_fence || *is_in_example {
                lines.push(line);
            }
        }
        lines
    }
}

/// The attributes of an item, without their `#[` and `]`.
fn attributes(item: Node<'_>) -> impl Iterator<Item = &str> {
    let preamble = item
        .earlier_siblings()
        .take_while(|node| node.kind() == "attribute_item" || node.is(Shape::Comment));
    preamble
        .filter_map(|node| node.children().next())
        .map(Node::text)
}

fn marks_a_test(attribute: &str) -> bool {
    let path = attribute.split(['(', '=']).next().unwrap_or_default();
    [
        "test",
        "rstest",
        "test_case",
        "quickcheck",
        "wasm_bindgen_test",
    ]
    .contains(&last_word(path))
}

fn status_of_attribute(attribute: &str) -> Status {
    let is_never_built = attribute.starts_with("cfg(")
        && contains_any(
            attribute,
            &[
                "any()",
                "(false)",
                "(FALSE)",
                "not(test)",
                "never",
                "disabled",
                "skip",
                "ignore",
            ],
        );
    let is_sometimes_ignored =
        attribute.starts_with("cfg_attr") && words(attribute).any(|word| word == "ignore");
    let is_always_ignored = is_sometimes_ignored && contains_any(attribute, &["(test,", "all(),"]);
    if attribute.starts_with("ignore") || is_never_built || is_always_ignored {
        Status::Skipped
    } else if is_sometimes_ignored && !attribute.contains("miri") {
        Status::Conditional
    } else {
        Status::Runs
    }
}

/// An expression of a type, with a value that no test is likely to expect.
fn wrong_value(of_type: Node, depth: usize) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    if of_type.kind() == "tuple_type" {
        let values: Option<Vec<String>> = of_type
            .children()
            .map(|part| wrong_value(part, depth))
            .collect();
        return Some(format!("({},)", values?.join(", ")));
    }
    if of_type.kind() == "reference_type" {
        return (of_type.field_text("type") == "str").then(|| "\"?\"".to_owned());
    }
    let argument = of_type
        .field("type_arguments")
        .and_then(|list| list.children().next());
    let inner = argument.and_then(|argument| wrong_value(argument, depth));
    let name = last_word(of_type.field("type").unwrap_or(of_type).text());
    Some(match name {
        _ if of_type.kind() == "unit_type" => "()".to_owned(),
        _ if of_type.kind() == "array_type" || of_type.kind() == "pointer_type" => return None,
        "u8" | "u16" | "u32" | "u64" | "u128" | "usize" => "113".to_owned(),
        "i8" | "i16" | "i32" | "i64" | "i128" | "isize" => "113".to_owned(),
        "f32" | "f64" => "0.113".to_owned(),
        "char" => "'\\u{7}'".to_owned(),
        "String" | "Cow" | "PathBuf" | "OsString" => "\"?\".into()".to_owned(),
        "Option" => format!("Some({})", inner?),
        "Result" if argument.is_none() => "Ok(())".to_owned(),
        "Result" => format!("Ok({})", inner?),
        "Box" | "Rc" | "Arc" => format!("({}).into()", inner?),
        "Vec" | "VecDeque" => format!("[{}].into()", inner.unwrap_or_default()),
        "HashMap" | "BTreeMap" | "HashSet" | "BTreeSet" | "Duration" => {
            "Default::default()".to_owned()
        }
        _ => return wrong_struct(of_type, depth),
    })
}

/// A value of a struct that the same file declares, if each of its fields has a wrong value.
fn wrong_struct(of_type: Node, depth: usize) -> Option<String> {
    let name = match of_type.text() {
        "Self" => of_type
            .ancestors()
            .find(|outer| outer.kind() == "impl_item")?
            .field_text("type"),
        name => name,
    };
    let mut items = of_type.ancestors().last()?.children();
    let item =
        items.find(|item| item.kind() == "struct_item" && item.field_text("name") == name)?;
    let is_field =
        |child: &Node| !["attribute_item", "visibility_modifier"].contains(&child.kind());
    let mut fields = Vec::new();
    for (position, field) in item.field("body")?.children().filter(is_field).enumerate() {
        // Fields get less depth, so that nested structs cannot multiply the text.
        let depth = depth.min(2);
        fields.push(if field.kind() == "field_declaration" {
            format!(
                "{}: {}",
                field.field_text("name"),
                wrong_value(field.field("type")?, depth)?
            )
        } else {
            format!("{position}: {}", wrong_value(field, depth)?)
        });
    }
    Some(format!("{name} {{ {} }}", fields.join(", ")))
}
