//! Block names, which also name files, folders and branches.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::text;

/// A block's name, checked to be safe in a path, in a ref and as an argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BlockName(String);

/// Refuses a name or an id that is unsafe as a path, a ref or an argument. `what` is what the error
/// calls it, such as "block name".
pub(super) fn check(what: &str, name: &str) -> Result<(), Error> {
    if is_safe(name) {
        return Ok(());
    }
    let message = match name {
        "" => format!("this row has no {what}"),
        _ => format!(
            "the {what} `{}` is not safe as a file or branch name",
            text::one_line(name, 120)
        ),
    };
    Err(Error::invalid(message).help(
        "start with a letter or a digit, and use up to 100 letters, digits, `-`, `_`, \
         `+` and inner single dots",
    ))
}

fn is_safe(name: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '+');
    name.len() <= 100
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(is_allowed)
        && !name.contains("..")
        && !name.ends_with('.')
        && !name.ends_with(".lock")
}

/// Joins the first words of a title with hyphens, in lower case. Returns None if they would not
/// make a name, or could pass for an id.
pub fn slug(title: &str) -> Option<String> {
    const MAX_BYTES: usize = 40;
    let title = title.to_lowercase().replace(['\'', '’'], "");
    let words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());

    let mut slug = String::new();
    for word in words {
        if slug.len() + word.len() >= MAX_BYTES {
            break;
        }
        if !slug.is_empty() {
            slug.push('-');
        }
        slug.push_str(word);
    }

    let is_reserved = ["all", "none", "readme"].contains(&slug.as_str());
    (slug.contains(char::is_alphabetic) && !is_reserved).then_some(slug)
}

impl BlockName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for BlockName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        check("block name", &name)?;
        Ok(Self(name))
    }
}

impl std::str::FromStr for BlockName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        name.to_owned().try_into()
    }
}

impl Display for BlockName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The text that comes before a block's name in the name of its branch, such as `feat/`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct BranchPrefix(String);

impl BranchPrefix {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn branch(&self, block: &BlockName) -> String {
        format!("{}{block}", self.0)
    }

    /// The block that a branch is named after, or None if the branch is not named like a block's.
    pub fn block_of(&self, branch: &str) -> Option<BlockName> {
        branch.strip_prefix(&self.0)?.parse().ok()
    }
}

impl Default for BranchPrefix {
    fn default() -> Self {
        Self("feat/".to_owned())
    }
}

impl TryFrom<String> for BranchPrefix {
    type Error = &'static str;

    fn try_from(prefix: String) -> Result<Self, Self::Error> {
        let is_sound = prefix.ends_with(['/', '-', '_'])
            && !prefix.starts_with("orphan/")
            && !prefix.starts_with("refs/")
            && format!("{prefix}x").split('/').all(is_safe);
        if is_sound {
            Ok(Self(prefix))
        } else {
            Err("a branch prefix is a plain name that ends in `/`, `-` or `_`, such as \"tron/\"")
        }
    }
}
