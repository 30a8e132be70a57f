//! A turn's transcript: its prompt, and then one entry for each thing that happened, written as it
//! happens.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use jiff::Timestamp;

use crate::error::{Context, Result};
use crate::{files, text};

/// Nothing is written past this.
const MOST_BYTES: usize = 32 << 20;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, serde::Serialize,
)]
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
        files::write(
            &path,
            format!(
                "# The prompt\n\n{}\n\n# The turn\n\n",
                text::indent(prompt, "    ")
            ),
        )?;
        let file = File::options()
            .append(true)
            .open(&path)
            .could_not("open the transcript")?;
        Ok(Self {
            path,
            file,
            written: 0,
        })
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
        let (time, text) = (
            Timestamp::now().strftime("%FT%T%.3fZ"),
            text::indent(text, "    "),
        );
        let entry = format!(
            "{time} {kind}: {}\n",
            text.strip_prefix("    ").unwrap_or(&text)
        );
        self.file
            .write_all(entry.as_bytes())
            .could_not("write the transcript")
    }
}

/// One line of one entry.
pub struct TranscriptLine {
    pub time: Timestamp,
    pub kind: EntryKind,
    pub text: String,
}

/// Reads a transcript's entries as they are written. The prompt is left out.
pub struct TranscriptReader {
    path: PathBuf,
    offset: u64,
    /// The entry that the next line may belong to.
    entry: Option<(Timestamp, EntryKind)>,
}

impl TranscriptReader {
    /// It begins no more than `bytes` before the present end.
    pub fn new(path: PathBuf, bytes: u64) -> Self {
        Self {
            offset: path
                .metadata()
                .map_or(0, |file| file.len().saturating_sub(bytes)),
            path,
            entry: None,
        }
    }

    /// The whole lines that have come since the last call.
    pub fn read(&mut self) -> Result<Vec<TranscriptLine>> {
        if !self
            .path
            .metadata()
            .is_ok_and(|file| file.len() > self.offset)
        {
            return Ok(Vec::new());
        }
        let (mut file, mut bytes) = (
            File::open(&self.path).could_not("open a transcript")?,
            Vec::new(),
        );
        file.seek(SeekFrom::Start(self.offset))
            .and_then(|_| file.read_to_end(&mut bytes))
            .could_not("read a transcript")?;
        bytes.truncate(
            bytes
                .iter()
                .rposition(|&byte| byte == b'\n')
                .map_or(0, |last| last + 1),
        );
        self.offset += bytes.len() as u64;
        let read_line = |line: &str| {
            let text = match line.strip_prefix("    ") {
                Some(more) => more,
                None => {
                    let (heading, text) = line.split_once(": ")?;
                    self.entry = heading
                        .split_once(' ')
                        .and_then(|(time, kind)| time.parse().ok().zip(kind.parse().ok()));
                    text
                }
            };
            self.entry.map(|(time, kind)| TranscriptLine {
                time,
                kind,
                text: text::printable(text),
            })
        };
        Ok(String::from_utf8_lossy(&bytes)
            .lines()
            .filter_map(read_line)
            .collect())
    }
}
