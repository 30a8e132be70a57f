//! Sums up all that `setup` would read in a checkout.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Preparer, included_files};
use crate::error::{Context, Result};
use crate::git::Worktree;
use crate::project::GateSettings;
use crate::project::installers::{self, Sources};
use crate::{files, text};

impl Preparer {
    /// A hash of the command `setup`, its variables, and what it reads among the `paths` of
    /// `worktree`. None if what it reads is not known.
    pub(in crate::engine::workspace) fn hash_of_inputs(
        &self,
        setup: &str,
        worktree: &Worktree,
        paths: &[&Path],
        gate: &GateSettings,
    ) -> Result<Option<String>> {
        let top = &worktree.path;
        let sources = Sources {
            paths,
            read: &|path| files::read_text(&top.join(path)),
        };
        let Some(mut inputs) = installers::inputs_of(setup, &sources)? else {
            return Ok(None);
        };
        inputs.files.extend(included_files(&self.repo)?);

        let variables = self.environments.for_setup(worktree, gate)?;
        let mut summary = format!(
            "{setup:?} {variables:?} {:?} {:?} {:?}",
            gate.keep, inputs.layout, inputs.lines
        );
        for path in &inputs.files {
            summary += &format!("\n{path:?} {}", describe(&top.join(path))?);
        }
        Ok(Some(text::sha256(summary)))
    }
}

/// The mode of `file`, and a hash of its content. Empty if it is no file.
fn describe(file: &Path) -> Result<String> {
    if !file.is_file() {
        return Ok(String::new());
    }
    let metadata = file
        .metadata()
        .could_not(format_args!("look at {}", file.display()))?;
    let hash = text::sha256(files::read(file)?.unwrap_or_default());
    Ok(format!("{:o} {hash}", metadata.mode()))
}
