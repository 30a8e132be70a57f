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
    let safe = name.len() <= 100
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '+'))
        && !(name.contains("..") || name.ends_with('.') || name.ends_with(".lock"));
    if safe {
        return Ok(());
    }
    let message = match name {
        "" => format!("this row has no {what}"),
        _ => format!("the {what} `{}` is not safe as a file or branch name", text::one_line(name, 120)),
    };
    Err(Error::invalid(message)
        .help("start with a letter or a digit, and use up to 100 letters, digits, `-`, `_`, `+` and inner single dots"))
}

impl BlockName {
    pub const BRANCH_PREFIX: &str = "feat/";

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn branch(&self) -> String {
        format!("{}{}", Self::BRANCH_PREFIX, self.0)
    }

    pub fn of_branch(branch: &str) -> Option<Self> {
        branch.strip_prefix(Self::BRANCH_PREFIX)?.parse().ok()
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
