//! Remembers which tests were green.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::workspace::included_files;
use crate::error::{OrLog, Result};
use crate::git::{CommitId, Repo};
use crate::process::{Outcome, env};
use crate::project::{GateSettings, Scaffold};
use crate::{files, text};

const FOLDER: &str = "green";
/// The first part of every key. Raise it when the way that tests are run changes, so that no result
/// from before is reused.
const KEY_VERSION: u32 = 2;

/// The cache of green test results. Each result is a file that holds the end of the test's output,
/// and is named by a hash of all that the result depends on.
///
/// A result stays only until the same test is seen to fail. The cache belongs to this clone alone,
/// and losing it costs nothing but time.
#[derive(Constructor)]
pub struct GreenCache {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
}

impl GreenCache {
    /// Describes all that a test's result depends on besides its command: the commit's content, the
    /// variables, `setup` and the included files.
    pub(super) fn key(
        &self,
        commit: CommitId,
        gate: &GateSettings,
        variables: &env::Variables,
    ) -> Result<String> {
        let mut included = Vec::new();
        for file in included_files(&self.repo)? {
            let path = self.repo.checkout.join(&file);
            let bytes = if path.is_file() {
                files::read(&path)?
            } else {
                None
            };
            included.push((text::sha256(bytes.unwrap_or_default()), file));
        }
        Ok(format!(
            "{KEY_VERSION} {} {variables:?} {:?} {included:?}\n",
            self.scaffold.content(commit)?,
            gate.setup
        ))
    }

    pub fn is_green(&self, key: impl AsRef<[u8]>) -> bool {
        self.entry_path(key).exists()
    }

    /// Returns the end of what the green run under `key` printed, or None if none is cached.
    pub(super) fn output_of(&self, key: impl AsRef<[u8]>) -> Option<String> {
        let bytes = files::read(&self.entry_path(key)).or_log("read a cached result")??;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Caches a green result, or forgets the cached one if `outcome` is not green. A failure to do
    /// so is only logged.
    pub fn note(&self, key: impl AsRef<[u8]>, outcome: Outcome, output: &str) {
        let entry = self.entry_path(key);
        let noted = if outcome == Outcome::Green {
            files::write(&entry, output)
        } else {
            files::remove(&entry)
        };
        noted.or_log("cache a test's result");
    }

    pub fn clear(&self) -> Result<()> {
        files::remove(&self.repo.local(FOLDER))
    }

    fn entry_path(&self, key: impl AsRef<[u8]>) -> PathBuf {
        self.repo.local(FOLDER).join(text::sha256(key))
    }
}
