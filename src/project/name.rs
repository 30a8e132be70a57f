//! Block names, which also name files, folders and branches.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BlockName(String);

/// Refuses a name or an id that is unsafe as a path, a ref or an argument.
pub(super) fn check(what: &str, name: &str) -> Result<(), Error> {
    let has_safe_dots = || !(name.contains("..") || name.ends_with('.') || name.ends_with(".lock"));
    let safe = name.len() <= 100
        && name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '+'))
        && (!name.contains('.') || has_safe_dots());
    if safe {
        return Ok(());
    }
    let message = match name {
        "" => format!("this row has no {what}"),
        _ => format!(
            "the {what} `{}` is not safe as a file or branch name",
            text::one_line(name, 120)
        ),
    };
    Err(Error::invalid(message)
        .help("start with a letter or a digit, and use up to 100 letters, digits, `-`, `_`, `+` and inner single dots"))
}

impl BlockName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for BlockName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        check("block name", &name).map(|()| Self(name))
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

/// What the branch of a block begins with.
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
            && format!("{prefix}x")
                .split('/')
                .all(|part| check("prefix", part).is_ok());
        if is_sound {
            Ok(Self(prefix))
        } else {
            Err("a branch prefix is a plain name that ends in `/`, `-` or `_`, such as \"tron/\"")
        }
    }
}
