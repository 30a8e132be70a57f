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
/// Raised when the way that tests are run changes, so that no result from before stands for a run.
const KEY_VERSION: u32 = 2;

/// A file for each green result, with the end of its output, named by all that the result depends
/// on.
///
/// It holds only green, and only until the same test is seen to fail. It is this clone's alone, and
/// losing it costs nothing but time.
#[derive(Constructor)]
pub struct GreenCache {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
}

impl GreenCache {
    /// All that a result depends on besides its command: the content, the variables, `setup` and
    /// the included files.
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
        self.entry(key).exists()
    }

    /// What a green run printed, if there has been one.
    pub(super) fn output_of(&self, key: impl AsRef<[u8]>) -> Option<String> {
        let bytes = files::read(&self.entry(key)).or_log("read a cached result")??;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn note(&self, key: impl AsRef<[u8]>, outcome: Outcome, output: &str) {
        let entry = self.entry(key);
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

    fn entry(&self, key: impl AsRef<[u8]>) -> PathBuf {
        self.repo.local(FOLDER).join(text::sha256(key))
    }
}
