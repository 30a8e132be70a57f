//! The signs of a lazy delivery that can be read from its source, one file for each kind.

mod skipped;
mod special;
mod unparsed;
mod weak;
mod weakened;

use super::change::Change;
use super::source::Source;
use super::{Role, Sign, UnchangedTest, is_benchmark};

/// Quoted source is cut to this many characters.
const MAX_QUOTE: usize = 70;

pub fn find(changes: &[Change], spec: &str, unchanged: &[UnchangedTest]) -> Vec<Sign> {
    let parse = |file: &UnchangedTest| Source::parse(&file.path, Role::Test, &file.text);
    let unchanged: Vec<Source> = unchanged.iter().filter_map(parse).collect();
    let changed = changes.iter().filter_map(|change| change.new.as_ref());
    let sources: Vec<&Source> = changed.chain(&unchanged).collect();

    let mut signs = skipped::find(changes);
    signs.extend(weak::find(changes, &sources));
    signs.extend(special::find(changes, &sources, spec));
    signs.extend(weakened::find(changes));
    signs.extend(unparsed::find(changes));
    signs.retain(|sign| !is_benchmark(&sign.file));
    signs.sort_by_key(|sign| (sign.kind, sign.file.clone(), sign.line));
    signs.dedup_by_key(|sign| (sign.kind, sign.file.clone(), sign.line));
    signs
}

/// A piece of source on one short line, between backticks.
fn quote(source: &str) -> String {
    let words: Vec<&str> = source.split_whitespace().take(MAX_QUOTE).collect();
    let line = words.join(" ").replace('`', "'");
    let mut short: String = line.chars().take(MAX_QUOTE).collect();
    if short.len() < line.len() {
        short.push('…');
    }
    format!("`{short}`")
}
