//! How much one import takes. Each limit is checked before the work that it bounds.

use std::io::Read;

use crate::error::{Context, Error, Result};

/// The size of one file, or of the standard input.
const BYTES: u64 = 64 << 20;
/// The lines of one file, with those inside its JSON strings. Each takes memory, however short it
/// is.
const LINES: usize = 3_000_000;
/// The values of one JSON file, and the objects among them.
const VALUES: usize = 4_000_000;
const OBJECTS: usize = 1_000_000;
/// The items of one backlog, finished or not, or the boxes of one checklist.
pub const ITEMS: usize = 50_000;
/// The blocks that one import writes.
const BLOCKS: usize = 10_000;
/// The dependencies within one backlog. A link between two epics stands for one between each pair
/// of their children.
const LINKS: usize = 1_000_000;

/// The hint for a backlog that is over any limit.
const SPLIT: &str = "split the backlog, and import one part at a time";

/// Reads all of `input`, and refuses it once it passes the size limit, since it may be endless.
pub fn read(name: &str, input: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input
        .take(BYTES + 1)
        .read_to_end(&mut bytes)
        .could_not(format_args!("read {name}"))?;
    if bytes.len() as u64 > BYTES {
        return Err(Error::invalid(format!(
            "{name} is larger than the limit of {} MiB",
            BYTES >> 20
        ))
        .help(SPLIT));
    }
    Ok(bytes)
}

/// Refuses the file `name` if its `text` has too many lines.
pub fn check_lines(name: &str, text: &str) -> Result<()> {
    let ends = text.matches(['\n', '\u{2028}', '\u{2029}']).count();
    let escaped = [r"\n", r"\r", r"\u000", r"\u202"].map(|end| text.matches(end).count());
    check(name, ends + escaped.iter().sum::<usize>(), LINES, "lines")
}

/// Refuses the file `name` if its `json` has too many values.
pub fn check_values(name: &str, json: &str) -> Result<()> {
    check(name, json.matches(',').count(), VALUES, "values")?;
    check(name, json.matches('{').count(), OBJECTS, "objects")
}

/// Refuses the backlog `name` if `count` items are too many.
pub fn check_items(name: &str, count: usize) -> Result<()> {
    check(name, count, ITEMS, "items")
}

/// Refuses an import if `count` new blocks are too many.
pub fn check_blocks(count: usize) -> Result<()> {
    check("this import", count, BLOCKS, "new blocks")
}

/// Refuses the backlog `name` if `count` dependencies are too many.
pub fn check_links(name: &str, count: usize) -> Result<()> {
    check(name, count, LINKS, "dependencies")
}

fn check(name: &str, count: usize, limit: usize, things: &str) -> Result<()> {
    if count > limit {
        return Err(Error::invalid(format!(
            "{name} has more than the limit of {limit} {things}"
        ))
        .help(SPLIT));
    }
    Ok(())
}
