//! What an assertion claims, and how much that says about a value.

use super::expressions::{Operation, contains_any};
use super::syntax::{Node, NodeId, Shape};

/// How much an assertion says, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// It cannot fail.
    Nothing,
    /// The value is there, has some type, or is no error.
    Vague,
    /// The value is truthy, which is exact for a boolean and vague for all else.
    Truthy,
    /// The value contains something, is within a bound, or differs from another.
    Partial,
    Exact,
}

/// What an assertion says, whatever the words of its library.
#[derive(Clone, Debug)]
pub struct Claim {
    pub strength: Strength,
    /// The expressions that it speaks of, without its message.
    pub operands: Vec<NodeId>,
    /// Its bound or tolerance, as a number that grows as it lets more values pass.
    pub slack: Option<f64>,
}

/// Matchers, in lower case and without punctuation, that any value of the right type satisfies.
#[rustfmt::skip]
const VAGUE_MATCHERS: [&str; 26] = [
    "notnone", "notnil", "notnull", "notbenull", "nottobenull", "nottobeundefined",
    "notbeundefined", "tobedefined", "isdefined", "instance", "typeof", "istype", "exist",
    "notempty", "notzero", "noerror", "iferror", "doesnotthrow", "notthrow", "nottothrow",
    "notpanic", "implements", "isobject", "isfunction", "isstring", "isnumber",
];
#[rustfmt::skip]
const PARTIAL_MATCHERS: [&str; 20] = [
    "not", "contain", "include", "tomatchobject", "regex", "greater", "less", "above", "below",
    "least", "most", "startswith", "endswith", "subset", "almost", "close", "delta", "epsilon",
    "length", "property",
];
/// Functions that ask only about a value's type or presence.
#[rustfmt::skip]
const VAGUE_QUESTIONS: [&str; 10] = [
    "isinstance", "callable", "hasattr", "isArray", "is_ok", "is_some", "is_finite", "isFinite",
    "isInteger", "bool",
];
#[rustfmt::skip]
const PARTIAL_QUESTIONS: [&str; 16] = [
    "contains", "Contains", "includes", "startswith", "endswith", "startsWith", "endsWith",
    "starts_with", "ends_with", "HasPrefix", "HasSuffix", "test", "search", "any", "is_err",
    "isclose",
];

/// Functions that make some values equal which were not.
#[rustfmt::skip]
const BLURRING: [&str; 14] = [
    "lower", "upper", "casefold", "toLowerCase", "toUpperCase", "to_lowercase", "to_uppercase",
    "ToLower", "ToUpper", "strip", "trim", "TrimSpace", "round", "abs",
];

impl Claim {
    pub fn new(strength: Strength, operands: &[Node]) -> Self {
        Self {
            strength,
            operands: operands.iter().map(|operand| operand.bare().id()).collect(),
            slack: None,
        }
    }

    /// The claim that a condition is true, or that it is false.
    pub fn of_condition(condition: Node, is_true: bool) -> Self {
        let mut alternatives = Vec::new();
        let mut claims = Vec::new();
        let mut pending = vec![(condition, is_true)];
        while let Some((node, is_true)) = pending.pop() {
            let node = node.bare();
            let is_negation = node.is(Shape::Unary) && node.text().starts_with(['!', 'n']);
            if is_negation && let Some(inner) = node.children().next() {
                pending.push((inner, !is_true));
            } else if let Some(operation) = node.operation() {
                let is_or = ["||", "or"].contains(&operation.operator.text());
                let is_and = ["&&", "and"].contains(&operation.operator.text());
                if !is_or && !is_and {
                    claims.push(Self::of_comparison(&operation, is_true));
                    continue;
                }
                if is_or == is_true {
                    alternatives.push(operation);
                } else {
                    pending.push((operation.left, is_true));
                    pending.push((operation.right, is_true));
                }
            } else {
                claims.push(Self::of_truth(node, is_true));
            }
        }
        for Operation { left, right, .. } in alternatives {
            let has_way_out = left.is(Shape::Keyword) || right.is(Shape::Keyword);
            let strength = if has_way_out {
                Strength::Nothing
            } else {
                Strength::Partial
            };
            claims.push(Self::new(strength, &[left, right]));
        }
        Self::all_of(claims)
    }

    fn all_of(claims: Vec<Self>) -> Self {
        let mut whole = Self::new(Strength::Nothing, &[]);
        for claim in claims {
            whole.strength = whole.strength.max(claim.strength);
            whole.slack = whole.slack.or(claim.slack);
            whole.operands.extend(claim.operands);
        }
        whole
    }

    fn of_truth(value: Node, is_true: bool) -> Self {
        let question = value.called_name();
        let denies_absence =
            !is_true && ["is_empty", "is_none", "is_err", "isNaN", "is_nan"].contains(&question);
        let strength = if denies_absence || (is_true && VAGUE_QUESTIONS.contains(&question)) {
            Strength::Vague
        } else if PARTIAL_QUESTIONS.contains(&question) {
            Strength::Partial
        } else if !is_true || contains_any(question, &["Equal", "equal", "matches"]) {
            Strength::Exact
        } else {
            Strength::Truthy
        };
        Self::new(strength, &[value])
    }

    fn of_comparison(operation: &Operation, is_true: bool) -> Self {
        let Operation { left, right, .. } = *operation;
        match operation.operator.kind() {
            "==" | "===" | "is" => Self::of_equality(left, right, is_true),
            "!=" | "!==" | "is not" => Self::of_equality(left, right, !is_true),
            "<" | "<=" => Self::of_bound(left, right, is_true),
            ">" | ">=" => Self::of_bound(left, right, !is_true),
            "instanceof" => Self::new(Strength::Vague, &[left, right]),
            _ => Self::new(Strength::Partial, &[left, right]),
        }
    }

    /// The claim that two values are equal, or that they differ.
    pub fn of_equality(left: Node, right: Node, are_equal: bool) -> Self {
        let sides = [left, right];
        let is_type = |side: &Node| {
            side.text().starts_with("typeof ") || ["type", "TypeOf"].contains(&side.called_name())
        };
        let is_absence = |side: &Node| side.is_null() || ["\"\"", "''"].contains(&side.text());
        let is_error = sides.iter().any(|side| side.text() == "err");
        let strength = if are_equal && left.text() == right.text() {
            Strength::Nothing
        } else if sides.iter().any(is_type) || right.text().starts_with("expect.any") {
            Strength::Vague
        } else if sides.iter().any(is_absence) {
            // That an error is absent says as little as that a value is present.
            if are_equal == is_error {
                Strength::Vague
            } else {
                Strength::Exact
            }
        } else if are_equal && right.called_name() != "approx" && !is_blurred(left, right) {
            Strength::Exact
        } else if !are_equal && is_length(left) && right.text() == "0" {
            Strength::Vague
        } else {
            Strength::Partial
        };
        let mut claim = Self::new(strength, &sides);
        if right.called_name() == "approx" {
            claim.slack = tolerance(right.arguments().get(1).copied()).or(Some(1e-6));
        }
        claim
    }

    /// The claim that a value is below a bound, or above it.
    fn of_bound(value: Node, bound: Node, is_below: bool) -> Self {
        let is_merely_positive = !is_below && bound.number() == Some(0.0);
        let strength = if is_merely_positive {
            Strength::Vague
        } else {
            Strength::Partial
        };
        let slack = bound
            .number()
            .map(|bound| if is_below { bound } else { -bound });
        Self {
            slack,
            ..Self::new(strength, &[value, bound])
        }
    }

    /// The claim of a library's matcher, such as `assertEqual`, `not.toBeNull` or `InDelta`.
    pub fn of_matcher(matcher: &str, operands: &[Node]) -> Self {
        let mut matcher = matcher.to_lowercase().replace("assert", "");
        matcher.retain(char::is_alphanumeric);
        let matcher = matcher.as_str();
        let Some(&first) = operands.first() else {
            return Self::new(Strength::Exact, &[]);
        };
        let pair = operands.get(..2).unwrap_or(operands);

        match matcher {
            "" | "ok" | "true" | "truthy" | "tobetruthy" | "tobeok" | "isok" => {
                return Self::of_condition(first, true);
            }
            "notok" | "false" | "falsy" | "tobefalsy" => return Self::of_condition(first, false),
            "tobea" | "tobean" | "isarray" => return Self::new(Strength::Vague, &[first]),
            "nil" if first.text() == "err" => return Self::new(Strength::Vague, &[first]),
            "notnil" if first.text() == "err" => return Self::new(Strength::Partial, &[first]),
            "in" | "match" | "tomatch" | "len" | "error" => {
                return Self::new(Strength::Partial, pair);
            }
            _ => {}
        }
        if contains_any(matcher, &VAGUE_MATCHERS) {
            return Self::new(Strength::Vague, &[first]);
        }
        if contains_any(matcher, &["throw", "raises", "reject"]) {
            let names_the_error = operands.len() > 1 || matcher.contains("raises");
            let strength = if names_the_error {
                Strength::Exact
            } else {
                Strength::Partial
            };
            return Self::new(strength, pair);
        }
        let Some(&second) = operands.get(1) else {
            return Self::new(Strength::Exact, pair);
        };
        if contains_any(matcher, &["greater", "above", "less", "below"]) {
            return Self::of_bound(first, second, contains_any(matcher, &["less", "below"]));
        }
        if contains_any(matcher, &["almost", "close", "delta", "epsilon"]) {
            let slack = tolerance(operands.get(2).copied()).or(Some(1e-7));
            return Self {
                slack,
                ..Self::new(Strength::Partial, pair)
            };
        }
        let is_negated = matcher.contains("not") || matcher == "ne";
        let is_equality =
            matcher.ends_with("equal") || matcher.ends_with("tobe") || matcher == "ne";
        if is_equality || !contains_any(matcher, &PARTIAL_MATCHERS) {
            return Self::of_equality(first, second, !is_negated);
        }
        Self::new(Strength::Partial, pair)
    }
}

/// Whether both sides of a comparison go through the same function that hides differences.
fn is_blurred(left: Node, right: Node) -> bool {
    left.called_name() == right.called_name() && BLURRING.contains(&left.called_name())
}

fn is_length(node: Node) -> bool {
    node.called_name() == "len" || node.text().ends_with(".length")
}

/// The difference that an argument allows. A whole number counts decimal places, unless its
/// keyword says that it is a difference.
fn tolerance(argument: Option<Node>) -> Option<f64> {
    let argument = argument?;
    let number = argument.walk().find_map(Node::number)?;
    let is_difference = contains_any(argument.text(), &[".", "e-", "delta", "abs", "rel"]);
    Some(if is_difference {
        number
    } else {
        10_f64.powf(-number)
    })
}
