//! A turn's transcript: its prompt, and then one entry for each thing that happened, written as it happens.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use jiff::ZonedDateTime;

use crate::error::{Context, Result};
use crate::{files, text};

/// Nothing is written past this.
const MOST_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, serde::Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// What the agent wrote.
    Says,
    /// A tool that it used, and what came of that.
    Tool,
    Result,
    Failed,
    /// A line that is the program's own.
    Log,
    /// A message from the operator.
    Told,
    /// How the turn ended.
    End,
}

pub struct Transcript {
    pub path: PathBuf,
    file: File,
    written: usize,
}

impl Transcript {
    pub(super) fn begin(path: PathBuf, prompt: &str) -> Result<Self> {
        // Every line of the prompt is indented, so none can pass for an entry.
        files::write(&path, format!("# The prompt\n\n{}\n\n# The turn\n\n", text::indent(prompt, "    ")))?;
        let file = File::options().append(true).open(&path).could_not("open the transcript")?;
        Ok(Self { path, file, written: 0 })
    }

    pub fn add(&mut self, kind: EntryKind, text: &str) -> Result<()> {
        let was_full = self.written > MOST_BYTES;
        self.written = self.written.saturating_add(text.len() + 20);
        let text = match (was_full, self.written > MOST_BYTES) {
            _ if kind == EntryKind::End => text,
            (true, _) => return Ok(()),
            (false, true) => "(The rest is past the limit of 32 MiB.)",
            (false, false) => text,
        };
        let (time, text) = (ZonedDateTime::now().strftime("%H:%M:%S"), text::indent(text, "    "));
        let entry = format!("{time} {kind}: {}\n", text.strip_prefix("    ").unwrap_or(&text));
        self.file.write_all(entry.as_bytes()).could_not("write the transcript")
    }
}
