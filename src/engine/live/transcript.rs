//! A turn's transcript: its prompt, and then one entry for each thing that happened, written as it
//! happens.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use jiff::Timestamp;

use crate::error::{Context, Result};
use crate::{files, text};

/// The size of a transcript's entries past which only the turn's end is still written.
const MOST_BYTES: usize = 32 << 20;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, serde::Serialize,
)]
/// What an entry of a transcript tells of.
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// What the agent wrote.
    Says,
    /// A tool that the agent used.
    Tool,
    /// What came of using a tool.
    Result,
    /// A tool's failure.
    Failed,
    /// A line from the agent's program itself.
    Log,
    /// A message from the operator.
    Told,
    /// How the turn ended.
    End,
}

/// Writes one turn's transcript.
pub struct Transcript {
    pub path: PathBuf,
    file: File,
    /// Roughly how many bytes of entries have been added, counting those that were past the limit.
    written: usize,
}

impl Transcript {
    /// Creates the file at `path`, with the prompt at its top.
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

    /// Appends an entry: the time, `kind` and `text`, whose later lines are indented. Past the size
    /// limit, one note says so and only an `End` is written.
    pub fn add(&mut self, kind: EntryKind, text: &str) -> Result<()> {
        let was_full = self.written > MOST_BYTES;
        self.written = self.written.saturating_add(text.len() + 20);
        let is_full = self.written > MOST_BYTES;
        let text = if kind == EntryKind::End || !is_full {
            text
        } else if was_full {
            return Ok(());
        } else {
            "(The rest is past the limit of 32 MiB.)"
        };

        let time = Timestamp::now().strftime("%FT%T%.3fZ");
        let text = text::indent(&text::secrets::mask(text), "    ");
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
    /// Makes a reader that begins no more than `bytes` before the present end of the file.
    pub fn new(path: PathBuf, bytes: u64) -> Self {
        let size = path.metadata().map_or(0, |file| file.len());
        Self {
            path,
            offset: size.saturating_sub(bytes),
            entry: None,
        }
    }

    /// Returns the whole lines that have been written since the last call.
    pub fn read(&mut self) -> Result<Vec<TranscriptLine>> {
        let has_grown = self
            .path
            .metadata()
            .is_ok_and(|file| file.len() > self.offset);
        if !has_grown {
            return Ok(Vec::new());
        }

        let mut file = File::open(&self.path).could_not("open a transcript")?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.offset))
            .and_then(|_| file.read_to_end(&mut bytes))
            .could_not("read a transcript")?;
        // A last line that is still being written is left for the next call.
        let last_newline = bytes.iter().rposition(|&byte| byte == b'\n');
        bytes.truncate(last_newline.map_or(0, |last| last + 1));
        self.offset += bytes.len() as u64;

        let text = String::from_utf8_lossy(&bytes);
        Ok(text
            .lines()
            .filter_map(|line| self.parse_line(line))
            .collect())
    }

    /// Parses a line that begins an entry or, if it is indented, continues the last one. Returns
    /// None for a line that belongs to no entry.
    fn parse_line(&mut self, line: &str) -> Option<TranscriptLine> {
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
        let (time, kind) = self.entry?;
        Some(TranscriptLine {
            time,
            kind,
            text: text::printable(text),
        })
    }
}
