//! The scaffold that people write, and the reply words that agents write.

mod abridged;
mod block;
mod committed;
mod flow;
mod goal;
pub mod instructions;
mod layout;
pub mod lint;
pub mod message;
mod name;
pub mod paths;
mod prompt;
mod prompt_values;
mod proof_level;
mod register;
mod reply;
mod scaffold;
pub mod seed;
pub mod sides;
mod table;
mod toolchain;
mod workflow;

use gix::bstr::ByteSlice;

pub use self::block::Spec;
pub use self::committed::{Project, ProjectFiles};
pub use self::flow::{Duty, Flow, GateKind, Phase};
pub use self::goal::Goal;
pub use self::layout::Layout;
pub use self::name::{BlockName, BranchPrefix};
pub use self::prompt::Prompts;
pub use self::prompt_values::{Doc, PlanValues, PromptValues, WallValues};
pub use self::proof_level::ProofLevel;
pub use self::register::{Register, Row, Status};
pub use self::reply::{Question, REPLY_BYTES, Reply, Role, Word};
pub use self::scaffold::Scaffold;
pub use self::toolchain::Toolchain;
pub use self::workflow::{GateSettings, PhaseOrder, Via, Workflow};
use crate::error::{Error, Result};

/// A file's text. A byte order mark stays, so that offsets are the file's own.
pub fn decode(file: &str, bytes: Vec<u8>) -> Result<String> {
    let not_utf8 = || Error::invalid(format!("{file} is not UTF-8 text")).help("save it as UTF-8");
    let text = String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        not_utf8().at(file, &String::from_utf8_lossy(error.as_bytes()), at..at + 3)
    })?;
    if text.contains('\0') {
        Err(not_utf8())
    } else {
        Ok(text)
    }
}

/// The refusal of a file that is past its limit.
fn too_large(file: &str, limit: usize) -> Error {
    Error::invalid(format!(
        "{file} is larger than the limit of {} MiB",
        limit >> 20
    ))
    .help("move the bulk to another file, and refer to it")
}

/// The refusal of a file that is a symbolic link. What it points to would be open to any delivery.
fn is_a_link(file: &str) -> Error {
    Error::invalid(format!("{file} is a symbolic link"))
        .help("put the file itself there, and link to it if you like")
}

/// The text after a byte order mark, and its offset.
fn without_bom(text: &str) -> (&str, usize) {
    let rest = text.trim_start_matches('\u{feff}');
    (rest, text.len() - rest.len())
}

/// Each line with its offset, whatever ends it.
fn lines_at(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split(['\n', '\r'])
        .map(move |line| (line.as_ptr().addr() - text.as_ptr().addr(), line))
}

/// Whether a line is one that git writes around a conflict. A row of `=` alone is also a Markdown
/// heading.
fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", ">>>>>>>"].iter().any(|marker| {
        line.strip_prefix(marker)
            .is_some_and(|r| r.is_empty() || r.starts_with(' '))
    })
}

/// Refuses a file with an unresolved merge conflict.
fn check_conflicts(file: &str, text: &str) -> Result<()> {
    let suspect: bool = text.as_bytes().find_byteset(b"<>").is_some();
    match suspect
        .then(|| lines_at(text).find(|(_, line)| is_conflict_marker(line)))
        .flatten()
    {
        Some((at, line)) => Err(Error::invalid(format!("{file} has merge conflict markers"))
            .at(file, text, at..at + line.len())
            .help("resolve the conflict: keep the lines that you want, and delete the markers")),
        None => Ok(()),
    }
}
