//! Questions about an expression that have the same answer in every language.

use super::syntax::{Node, Shape};

/// A string or a number, without the ways of spelling it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Literal {
    Text(String),
    Number(String),
}

impl Literal {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Text(text) | Self::Number(text) => text,
        }
    }
}

/// The two sides of a binary expression, and what stands between them.
pub struct Operation<'a> {
    pub left: Node<'a>,
    pub operator: Node<'a>,
    pub right: Node<'a>,
}

impl<'a> Node<'a> {
    /// The expression without the parentheses and the like around it.
    pub fn bare(self) -> Self {
        let mut node = self;
        while node.is(Shape::Wrapper)
            && let Some(inner) = node.children().next()
        {
            node = inner;
        }
        node
    }

    pub fn operation(self) -> Option<Operation<'a>> {
        if !self.is(Shape::Binary) {
            return None;
        }
        let mut parts = self.parts().filter(|part| !part.is(Shape::Comment));
        Some(Operation {
            left: parts.next()?.bare(),
            operator: parts.next()?,
            right: parts.last()?.bare(),
        })
    }

    /// What a call calls, as in `shop.total`.
    pub fn callee(self) -> Option<Self> {
        if !self.is(Shape::Call) {
            return None;
        }
        self.children().next()
    }

    pub fn callee_text(self) -> &'a str {
        self.callee().map_or("", Self::text)
    }

    /// The last word of what a call calls, as in `total`; nothing for another kind of node.
    pub fn called_name(self) -> &'a str {
        let callee = self.callee_text();
        last_word(callee.split("::<").next().unwrap_or(callee))
    }

    /// The object on which a call calls a method.
    pub fn receiver(self) -> Option<Self> {
        let callee = self.callee()?;
        if callee.is(Shape::Member) {
            callee.children().next()
        } else {
            None
        }
    }

    pub fn arguments(self) -> Vec<Self> {
        let list = self.field("arguments");
        list.into_iter().flat_map(Self::children).collect()
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.all(Shape::Name).map(Self::text)
    }

    pub fn number(self) -> Option<f64> {
        if !self.is(Shape::Number) {
            return None;
        }
        let digits = self.text().replace('_', "");
        digits.split(['u', 'i', 'f', 'n']).next()?.parse().ok()
    }

    pub fn literal(self) -> Option<Literal> {
        match self.shape() {
            Shape::Text => Some(Literal::Text(self.unquoted().to_owned())),
            Shape::Number => {
                let spelling = self.number().map(|number| number.to_string());
                Some(Literal::Number(
                    spelling.unwrap_or_else(|| self.text().to_owned()),
                ))
            }
            _ => None,
        }
    }

    pub fn literals(self) -> impl Iterator<Item = Literal> {
        self.walk().filter_map(Self::literal)
    }

    /// A string's content, without its prefix and quotes. Any other node's text is as it is.
    pub fn unquoted(self) -> &'a str {
        if !self.is(Shape::Text) {
            return self.text();
        }
        let quoted = self
            .text()
            .trim_start_matches(char::is_alphabetic)
            .trim_matches('#');
        let quote = quoted.chars().next().unwrap_or('"');
        quoted.trim_matches(quote)
    }

    /// Whether the expression is spelled out in full, so that no code has a say in its value.
    pub fn is_constant(self) -> bool {
        let is_key = |name: Node| {
            name.parent()
                .and_then(|pair| pair.field("key"))
                .is_some_and(|key| key.id() == name.id())
        };
        self.walk().all(|node| match node.shape() {
            Shape::Name => {
                is_key(node) || ["vec", "Some", "Ok", "to_string", "into"].contains(&node.text())
            }
            Shape::Text => !node.is_interpolated(),
            _ => true,
        })
    }

    fn is_interpolated(self) -> bool {
        self.text().starts_with(['f', '`']) && self.text().contains('{')
    }

    pub fn is_null(self) -> bool {
        ["None", "null", "undefined", "nil"].contains(&self.text())
    }

    /// The node's tokens, which stay the same when it is laid out, quoted or commented anew.
    pub fn fingerprint(self) -> String {
        let mut fingerprint = String::new();
        for token in self.walk().filter(|node| node.is_leaf()) {
            let is_layout =
                token.is(Shape::Comment) || [",", ";", "(", ")"].contains(&token.text());
            if !is_layout {
                fingerprint.push_str(token.unquoted());
                fingerprint.push(' ');
            }
        }
        fingerprint
    }

    /// The condition of the nearest `if` between this node and `limit`.
    pub fn guard(self, limit: Self) -> Option<Self> {
        let branch = self.enclosing(Shape::If)?;
        if limit.contains(branch) {
            branch.field("condition")
        } else {
            None
        }
    }

    /// The `return` statements of a function, without those of the functions inside it.
    pub fn own_returns(self) -> impl Iterator<Item = Self> {
        self.all(Shape::Return)
            .filter(move |exit| exit.belongs_to(self))
    }

    /// Whether `function` is the nearest function around this node.
    pub fn belongs_to(self, function: Self) -> bool {
        self.enclosing(Shape::Function)
            .is_some_and(|owner| owner.id() == function.id())
    }

    /// The left side of an assignment.
    pub fn target(self) -> Option<Self> {
        ["left", "name", "pattern"]
            .iter()
            .find_map(|field| self.field(field))
    }

    /// The right side of an assignment.
    pub fn assigned(self) -> Option<Self> {
        self.field("right").or_else(|| self.field("value"))
    }
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The words of a text, in the sense of identifiers.
pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|character| !is_word_character(character))
        .filter(|word| !word.is_empty())
}

pub fn last_word(text: &str) -> &str {
    words(text).next_back().unwrap_or_default()
}

pub fn contains_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}

pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
