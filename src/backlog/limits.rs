//! How much one import takes. Each limit is checked before the work that it bounds.

use std::io::Read;

use crate::error::{Context, Error, Result};

/// The size of one file, or of the standard input.
const BYTES: u64 = 64 << 20;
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
