//! What a confined command may do, in terms that every kind of sandbox can be given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files;

/// What a confined command may do with a path, and with all that is below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    /// The path holds secrets, and cannot be read.
    Hidden,
    /// The path is or holds the socket of a program that would act outside the sandbox.
    Unreachable,
}

/// The rules for one command. A path that no rule covers can be read, and not written. Of two rules
/// that cover a path, the one for the deeper folder holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// The paths have their links resolved, and are sorted with each folder before its content.
    paths: BTreeMap<PathBuf, Access>,
    /// Whether the command is cut off from the network, and gets a loopback of its own.
    pub is_offline: bool,
}

impl Policy {
    /// Sets the rule for `path`, in place of any earlier one. A path that does not exist gets none.
    pub fn set(&mut self, path: &Path, access: Access) {
        if let Ok(real) = path.canonicalize() {
            self.paths.insert(real, access);
        }
    }

    /// Opens `path` for reading or writing, with all that is below it but the secrets. Nothing that
    /// could be written becomes read-only.
    pub fn open(&mut self, path: &Path, access: Access) {
        if access == Access::Write {
            let real: PathBuf = files::real_path(path);
            self.paths
                .retain(|below, given| *given != Access::Read || !below.starts_with(&real));
        }
        if self.access_to(path) != Access::Write {
            self.set(path, access);
        }
    }

    /// The rules, with each folder before what is in it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.paths
            .iter()
            .map(|(path, access)| (path.as_path(), *access))
    }

    /// The paths that have a rule with this `access`.
    pub fn paths_with(&self, access: Access) -> impl Iterator<Item = &Path> {
        self.rules()
            .filter(move |(_, given)| *given == access)
            .map(|(path, _)| path)
    }

    /// What the rules allow at `path`.
    pub fn access_to(&self, path: &Path) -> Access {
        files::real_path(path)
            .ancestors()
            .find_map(|covering| self.paths.get(covering).copied())
            .unwrap_or(Access::Read)
    }

    /// A policy with these rules, whether or not their paths exist.
    #[cfg(test)]
    pub fn of(rules: &[(&str, Access)]) -> Self {
        Self {
            paths: rules
                .iter()
                .map(|(path, access)| (path.into(), *access))
                .collect(),
            is_offline: false,
        }
    }
}
