//! Object ids. Each kind has a type of its own, so that a tree can never be passed where a commit
//! is meant.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Defines a wrapper around an object id that is displayed, parsed and serialized as hex.
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(pub(super) gix::ObjectId);

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(hex: &str) -> Result<Self> {
                let id = gix::ObjectId::from_hex(hex.as_bytes());
                id.map(Self).map_err(|_| Error::system(format!("`{hex}` is no object id")))
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(hex: String) -> Result<Self> {
                hex.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }
    };
}

id_type! {
    /// Names a commit.
    CommitId
}

id_type! {
    /// Names a folder, with all that is in it.
    TreeId
}

id_type! {
    /// Names one version of a file. The blob of a block's file is what binds a verdict to a spec.
    BlobId
}

id_type! {
    /// Names what a tree holds apart from the bookkeeping: the id that it would have without the
    /// register, the reviews and the session logs. Two commits with the same content give the same
    /// test results. No such object is stored.
    ContentId
}

/// How many hex digits an abbreviated id has.
const SHORT: usize = 8;

impl CommitId {
    pub fn short(self) -> String {
        self.0.to_hex_with_len(SHORT).to_string()
    }

    /// Whether this is the all-zero id, which git gives to hooks for a ref that does not exist.
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }
}

impl BlobId {
    pub fn short(self) -> String {
        self.0.to_hex_with_len(SHORT).to_string()
    }
}
