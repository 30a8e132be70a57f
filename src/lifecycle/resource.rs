//! What an agent can read of the lifecycle.

use std::fs;
use std::path::PathBuf;

use super::Call;
use super::store::Doc;
use crate::error::{Context, Result};

/// A document that the MCP server offers for reading. `description` says what each one holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    State,
    Cockpit,
    Adr,
    Conventions,
}

impl Resource {
    pub fn uri(self) -> String {
        format!("truenorth://{self}")
    }

    pub fn mime_type(self) -> &'static str {
        match self {
            Resource::State | Resource::Cockpit => "application/json",
            Resource::Adr | Resource::Conventions => "text/markdown",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Resource::State => {
                "The phase, the active task and group, the last handoff, \
                 and the test-first cycles. Read it first."
            }
            Resource::Cockpit => "The plan: every recorded task, with its verify command.",
            Resource::Adr => "The decision records in specs/adr/, joined.",
            Resource::Conventions => "The project's CONVENTIONS.md.",
        }
    }
}

impl Call<'_> {
    /// A resource's text. A resource whose files are absent reads as empty.
    pub fn resource(&self, resource: Resource) -> Result<String> {
        let json =
            |doc: Doc| serde_json::to_string_pretty(&self.read(doc)?).could_not("write JSON");
        match resource {
            Resource::State => json(Doc::State),
            Resource::Cockpit => json(Doc::Plan),
            Resource::Conventions => self.joined(vec![self.root.join("CONVENTIONS.md")]),
            Resource::Adr => self.joined(self.decision_records()),
        }
    }

    /// The Markdown files in `specs/adr/`. There are none if that folder cannot be read.
    fn decision_records(&self) -> Vec<PathBuf> {
        let Ok(entries) = fs::read_dir(self.root.join("specs/adr")) else {
            return Vec::new();
        };
        entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
            .collect()
    }

    /// Joins the texts of `files` in the order of their paths, and skips any that is missing.
    fn joined(&self, mut files: Vec<PathBuf>) -> Result<String> {
        // A link may not lead a client to files outside the project.
        files.retain(|file| {
            file.canonicalize()
                .is_ok_and(|real| real.is_file() && real.starts_with(&self.engine.repo.here.path))
        });
        files.sort();

        let mut texts = Vec::new();
        for file in &files {
            let bytes = fs::read(file).could_not(format_args!("read {}", file.display()))?;
            let text = String::from_utf8_lossy(&bytes);
            texts.push(text.trim_start_matches('\u{feff}').to_owned());
        }
        Ok(texts.join("\n\n"))
    }
}
