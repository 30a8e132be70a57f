//! What an agent can read of the lifecycle.

use std::fs;
use std::path::{Path, PathBuf};

use super::Call;
use super::store::Doc;
use crate::error::{Context, Result};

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
                "The phase, the active task and group, the last handoff, and the test-first cycles. Read it first."
            }
            Resource::Cockpit => "The plan: every recorded task, with its verify command.",
            Resource::Adr => "The decision records in specs/adr/, joined.",
            Resource::Conventions => "The project's CONVENTIONS.md.",
        }
    }
}

impl Call<'_> {
    /// A resource's text. One whose files are absent reads as empty.
    pub fn resource(&self, resource: Resource) -> Result<String> {
        let json =
            |doc: Doc| serde_json::to_string_pretty(&self.read(doc)?).could_not("write JSON");
        match resource {
            Resource::State => json(Doc::State),
            Resource::Cockpit => json(Doc::Plan),
            Resource::Conventions => self.joined(vec![self.root.join("CONVENTIONS.md")]),
            Resource::Adr => {
                let files = fs::read_dir(self.root.join("specs/adr"))
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path());
                self.joined(
                    files
                        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
                        .collect(),
                )
            }
        }
    }

    fn joined(&self, mut files: Vec<PathBuf>) -> Result<String> {
        // A link may not lead a client to files outside the project.
        files.retain(|file| {
            file.canonicalize()
                .is_ok_and(|real| real.is_file() && real.starts_with(&self.engine.repo.here.path))
        });
        files.sort();
        let read = |file: &Path| fs::read(file).could_not(format_args!("read {}", file.display()));
        let texts = files.iter().map(|file| {
            Ok(String::from_utf8_lossy(&read(file)?)
                .trim_start_matches('\u{feff}')
                .to_owned())
        });
        Ok(texts.collect::<Result<Vec<_>>>()?.join("\n\n"))
    }
}
