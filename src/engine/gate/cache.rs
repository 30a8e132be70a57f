//! Remembers which tests were green.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use derive_more::Constructor;
use serde::{Deserialize, Serialize};

use crate::engine::workspace::{Masker, Mixture, included_files};
use crate::error::{Context, OrLog, Result};
use crate::git::Repo;
use crate::process::{Outcome, env};
use crate::project::{GateSettings, Scaffold};
use crate::rules::{Check, Trial};
use crate::test_report::TestReport;
use crate::{files, text};

const FOLDER: &str = "green";
/// The first part of every key. Raise it when the way that tests are run changes, so that no result
/// from before is reused.
const KEY_VERSION: u32 = 3;

/// The cache of green test results. Each result is a file that holds the run's report and the end
/// of its output, and is named by a hash of all that the result depends on.
///
/// A result stays only until the same test is seen to fail. The cache belongs to this clone alone,
/// and losing it costs nothing but time.
#[derive(Constructor)]
pub struct GreenCache {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    report: TestReport,
    output: String,
}

/// All that the results of tests on one mixture depend on, besides their commands.
#[derive(Clone)]
pub(super) struct CommitKey {
    /// The commit's files without the bookkeeping, and with it.
    content: String,
    tree: String,
    /// A hash of the edits that a mixture lays over those files.
    edits: String,
    /// The variables, the settings and the included files.
    surroundings: String,
}

impl CommitKey {
    /// The key of `check`. Only a check that sees the bookkeeping has to run again when that alone
    /// has changed.
    pub fn of(&self, check: &Check) -> String {
        let files: &str = if check.sees_bookkeeping {
            &self.tree
        } else {
            &self.content
        };
        format!(
            "{KEY_VERSION} {files} {} {}\n{}",
            self.edits, self.surroundings, check.command
        )
    }
}

impl GreenCache {
    pub(super) fn key(&self, mixture: &Mixture, gate: &GateSettings) -> Result<CommitKey> {
        let overlay = mixture.overlay(&self.repo)?;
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
        let variables: env::Variables = env::exact(&gate.env);
        Ok(CommitKey {
            content: self.scaffold.content(overlay.commit)?.to_string(),
            tree: self.repo.tree_of(overlay.commit)?.to_string(),
            edits: overlay.digest(),
            surroundings: format!(
                "{variables:?} {:?} {:?} {included:?} {}",
                gate.setup, gate.junit.patterns, gate.network
            ),
        })
    }

    /// Returns the green run that is cached under `key`, if there is one.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Trial> {
        let bytes = files::read(&self.entry_path(key)).or_log("read a cached result")??;
        let entry: Entry = serde_json::from_slice(&bytes).or_log("decode a cached result")?;
        Some(Trial {
            report: Arc::new(entry.report),
            output: entry.output,
            is_reused: true,
            ..Trial::ending_as(Outcome::Green)
        })
    }

    /// Caches a green result, or forgets the cached one if `trial` is not green. A failure to do so
    /// is only logged.
    pub fn note(&self, key: impl AsRef<[u8]>, trial: &Trial) {
        let path: PathBuf = self.entry_path(key);
        if !trial.is_green() {
            files::remove(&path).or_log("forget a cached result");
            return;
        }
        let entry = Entry {
            report: TestReport::clone(&trial.report),
            output: trial.output.clone(),
        };
        let json = serde_json::to_vec(&entry).could_not("encode a test's result");
        json.and_then(|json| files::write(&path, json))
            .or_log("cache a test's result");
    }

    /// Notes how long the project's suite, `command`, took.
    pub(super) fn note_time(&self, command: &str, time: Duration) {
        super::times::note_time(&self.repo, command, time);
    }

    /// What keeps the operator's secrets out of the output that is cached and recorded.
    pub(super) fn masker(&self, gate: &GateSettings) -> Result<Masker> {
        Masker::new(&self.repo, None, gate)
    }

    pub fn clear(&self) -> Result<()> {
        files::remove(&self.repo.local(FOLDER))
    }

    fn entry_path(&self, key: impl AsRef<[u8]>) -> PathBuf {
        self.repo.local(FOLDER).join(text::sha256(key))
    }
}
