//! One version of one file, with its tests, assertions and functions picked out.

use std::collections::HashMap;
use std::path::Path;

use super::Role;
use super::assertion::{Claim, Strength};
use super::languages::{self, Function, Language, Status, Test};
use super::syntax::{Node, NodeId, Shape, Syntax};

pub struct Assertion {
    pub node: NodeId,
    pub claim: Claim,
}

pub struct Source {
    pub language: &'static dyn Language,
    pub syntax: Syntax,
    pub tests: Vec<Test>,
    pub functions: Vec<Function>,
    role: Role,
    /// The assertions of the test code, by their nodes.
    assertions: HashMap<NodeId, Assertion>,
}

impl Source {
    /// Parses a file, if its language is known and its size is sane.
    pub fn parse(path: &Path, role: Role, text: &str) -> Option<Self> {
        let language = languages::of(path)?;
        let mut source = Self {
            language,
            syntax: Syntax::parse(text, language)?,
            tests: Vec::new(),
            functions: Vec::new(),
            role,
            assertions: HashMap::new(),
        };
        let mut tests = Vec::new();
        let mut functions = Vec::new();
        let mut assertions = HashMap::new();
        for node in source.root().walk().filter(|node| !node.is_leaf()) {
            functions.extend(language.function(node));
            if role == Role::Code {
                continue;
            }
            if let Some(mut test) = language.test(node) {
                test.status = test.status.max(source.status_from_body(&test));
                tests.push(test);
            }
            if let Some(mut claim) = language.assertion(node)
                && source.is_test_code(node)
            {
                if source.is_defused(node) {
                    claim.strength = Strength::Nothing;
                }
                assertions.insert(
                    node.id(),
                    Assertion {
                        node: node.id(),
                        claim,
                    },
                );
            }
        }
        source.tests = tests;
        source.functions = functions;
        source.assertions = assertions;
        Some(source)
    }

    pub fn root(&self) -> Node<'_> {
        self.syntax.root()
    }

    pub fn node(&self, id: NodeId) -> Node<'_> {
        self.syntax.node(id)
    }

    pub fn is_test_code(&self, node: Node) -> bool {
        match self.role {
            Role::Code => false,
            Role::Test => true,
            Role::Mixed => node
                .ancestors()
                .chain([node])
                .any(|outer| self.language.is_only_for_tests(outer)),
        }
    }

    pub fn assertions_in<'a>(&'a self, scope: Node<'a>) -> impl Iterator<Item = &'a Assertion> {
        scope
            .walk()
            .filter_map(|node| self.assertions.get(&node.id()))
    }

    /// The functions that are part of the product.
    pub fn product_functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| {
            !function.is_benchmark && !self.is_test_code(self.node(function.node))
        })
    }

    /// The fingerprint of a test's or a function's body, which a new name leaves as it is.
    pub fn body_fingerprint(&self, function: Option<NodeId>) -> String {
        let body = function.and_then(|function| self.node(function).field("body"));
        body.map(Node::fingerprint).unwrap_or_default()
    }

    /// Whether an assertion's failure is caught, or it stands under a condition that never holds.
    fn is_defused(&self, assertion: Node) -> bool {
        assertion.ancestors().any(|outer| {
            let is_dead = outer.is(Shape::If)
                && outer
                    .field("consequence")
                    .is_some_and(|branch| branch.contains(assertion))
                && outer.field("condition").is_some_and(|condition| {
                    ["false", "False", "0"].contains(&condition.bare().text())
                });
            is_dead || self.language.swallows(outer, assertion)
        })
    }

    /// What a test's own statements do to keep the rest of it from running.
    fn status_from_body(&self, test: &Test) -> Status {
        let Some(function) = test.function.map(|id| self.node(id)) else {
            return Status::Runs;
        };
        let last_check = function
            .walk()
            .filter(|node| self.language.assertion(*node).is_some())
            .last();
        let mut status = Status::Runs;
        for node in function.walk() {
            let is_skip = self.language.is_skip(node);
            let precedes_a_check =
                last_check.is_some_and(|check| check.bytes().start >= node.bytes().end);
            let is_early_return =
                node.is(Shape::Return) && precedes_a_check && node.belongs_to(function);
            if !is_skip && !is_early_return {
                continue;
            }
            let mut scopes = node
                .ancestors()
                .take_while(|outer| function.contains(*outer));
            let handler = scopes.find(|outer| {
                outer.is(Shape::Case)
                    || [
                        "except_clause",
                        "catch_clause",
                        "let_declaration",
                        "communication_case",
                    ]
                    .contains(&outer.kind())
            });
            let found = match handler {
                Some(handler)
                    if is_skip
                        && !handler.text().contains("Import")
                        && !handler.text().contains("NotFound")
                        && self.guards_checks(handler) =>
                {
                    Status::Skipped
                }
                Some(_) => Status::Conditional,
                None if asks_the_same(node.guard(function), last_check) => Status::Skipped,
                None => Status::skipped_if(node.guard(function)),
            };
            if is_skip {
                status = status.max(found);
            } else if found == Status::Skipped {
                status = status.max(Status::ReturnsEarly);
            }
        }
        status
    }

    /// Whether a handler belongs to a `try` that has assertions, whose failures it would catch.
    fn guards_checks(&self, handler: Node) -> bool {
        let tried = handler
            .parent()
            .and_then(|statement| statement.field("body"));
        tried.is_some_and(|body| {
            body.walk()
                .any(|node| self.language.assertion(node).is_some())
        })
    }
}

/// Whether a `condition` makes the very call that a later `check` is about, so that the test can
/// end just where it would fail.
fn asks_the_same(condition: Option<Node>, check: Option<Node>) -> bool {
    let Some((condition, check)) = condition.zip(check) else {
        return false;
    };
    let mut asked = condition
        .all(Shape::Call)
        .filter(|it| !it.arguments().is_empty());
    condition.bytes().end <= check.bytes().start
        && asked.any(|call| call.called_name() != "len" && check.text().contains(call.text()))
}
