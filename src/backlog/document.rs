//! The text of one input file, and errors that point at a place in it.

use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};
use crate::text;

/// What stands for a path when the backlog came through a pipe.
pub const STDIN: &str = "stdin";

/// A file's text, with `\n` for every line end.
pub struct Document {
    /// The file's path, relative to the top of the repository if the file is inside it.
    pub name: String,
    pub text: String,
}

impl Document {
    /// Reads UTF-8, or the UTF-16 that a byte order mark announces. Accents are joined to their
    /// letters, so that a second import knows an item however an editor has saved it.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let text: String = text
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .nfc()
            .collect();
        let document = Self {
            name: text::one_line(name, 4000),
            text,
        };

        let is_not_text = |c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER;
        if let Some(at) = document.text.find(is_not_text) {
            let error = document.error_at(at, "this is not UTF-8 text");
            return Err(error.help("save it as UTF-8"));
        }
        super::limits::check_lines(&document.name, &document.text)?;
        Ok(document)
    }

    /// An error that points at the byte offset `at` of this document's text.
    pub fn error_at(&self, at: usize, message: impl Into<String>) -> Error {
        Error::invalid(message)
            .at(&self.name, &self.text, at..at + 1)
            .help(format!("mend it, or {}", plan_from_hint(&self.name)))
    }

    /// An error that points at the start of `part`, which is a slice of this document's text.
    pub fn error_in(&self, part: &str, message: &str) -> Error {
        self.error_at(self.offset_of(part), message)
    }

    /// The byte offset of `part`, which is a slice of this document's text.
    pub fn offset_of(&self, part: &str) -> usize {
        let start = self.text.as_ptr().addr();
        part.as_ptr().addr().saturating_sub(start)
    }
}

/// The hint for a file that no reader understands: have `git tron plan` read it instead.
pub fn plan_from_hint(file: &str) -> String {
    let file = if file == STDIN {
        "FILE".to_owned()
    } else {
        text::shell_word(file)
    };
    format!("have an agent read it: git tron plan --from {file}")
}
