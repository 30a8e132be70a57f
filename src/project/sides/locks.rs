//! Gives a lock file back the packages that it has lost, and keeps those that it has gained.

use std::collections::{HashMap, HashSet};

use gix::bstr::ByteSlice;

use super::hunks::Comparison;

/// The top-level keys of `pnpm-lock.yaml` that have an entry for each package.
const PNPM_SECTIONS: [&str; 3] = ["importers:", "packages:", "snapshots:"];

/// The lines of a lock file that are about one package, or that head a list of packages.
struct Entry {
    /// What tells this entry from the others, in either version of the file.
    key: String,
    text: String,
}

/// Returns `new`, with the packages that only `old` has. Both are versions of the lock file called
/// `name`.
pub fn with_lost_packages(name: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    let entries = match name {
        "pnpm-lock.yaml" => pnpm_entries,
        "Cargo.lock" | "uv.lock" => toml_entries,
        _ => return Comparison::of(old, new).undoing(|hunk| hunk.new.is_empty()),
    };
    let old = entries(&old.to_str_lossy());
    let new = entries(&new.to_str_lossy());
    union(&old, &new).into_bytes()
}

/// Joins the entries of `new`, with each that only `old` has after the one that it followed there.
fn union(old: &[Entry], new: &[Entry]) -> String {
    let kept: HashSet<&str> = new.iter().map(|entry| entry.key.as_str()).collect();
    let mut lost_after: HashMap<&str, String> = HashMap::new();
    let mut last_kept = "";
    for entry in old {
        if kept.contains(entry.key.as_str()) {
            last_kept = &entry.key;
        } else {
            *lost_after.entry(last_kept).or_default() += &entry.text;
        }
    }

    let mut text = String::new();
    for entry in new {
        text += &entry.text;
        text += &lost_after.remove(entry.key.as_str()).unwrap_or_default();
    }
    text
}

/// Splits pnpm's lock file. All that is outside its lists of packages has the empty key, which both
/// versions have, so no lost setting comes back.
fn pnpm_entries(text: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut section = "";
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        let indent = line.len() - line.trim_start_matches(' ').len();
        if indent == 0 && !content.is_empty() {
            section = content;
        }
        let starts_an_entry = indent <= 2 && !content.is_empty();
        let key = match entries.last() {
            _ if !PNPM_SECTIONS.contains(&section) => String::new(),
            Some(entry) if !starts_an_entry => entry.key.clone(),
            _ => format!("{section} {}", content.trim_end_matches(" {}")),
        };
        match entries.last_mut() {
            Some(entry) if entry.key == key => entry.text += line,
            _ => entries.push(Entry {
                key,
                text: line.to_owned(),
            }),
        }
    }
    entries
}

/// Splits Cargo's or uv's lock file, in which each package begins with its name and its version.
fn toml_entries(text: &str) -> Vec<Entry> {
    const HEADING: &str = "\n[[package]]";
    let mut pieces = text.split(HEADING);
    let preamble = Entry {
        key: String::new(),
        text: pieces.next().unwrap_or_default().to_owned(),
    };
    let packages = pieces.map(|piece| Entry {
        key: piece.trim_start().lines().take(2).collect(),
        text: format!("{HEADING}{piece}"),
    });
    [preamble].into_iter().chain(packages).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_package_comes_back_beside_a_new_one() {
        let package = |name: &str| format!("\n[[package]]\nname = '{name}'\nversion = '1'\n");
        let cargo = |names: &[&str]| names.iter().map(|name| package(name)).collect::<String>();
        let cases = [
            (
                "Cargo.lock",
                cargo(&["a", "b"]),
                cargo(&["a", "c"]),
                cargo(&["a", "b", "c"]),
            ),
            (
                "pnpm-lock.yaml",
                "v: 9\nold: 1\nimporters:\n  a: {}\n  b:\n    x: 1\n".to_owned(),
                "v: 9\nimporters:\n  a:\n    y: 1\npackages:\n  y@1: {}\n".to_owned(),
                "v: 9\nimporters:\n  a:\n    y: 1\n  b:\n    x: 1\npackages:\n  y@1: {}\n"
                    .to_owned(),
            ),
        ];
        for (name, old, new, both) in cases {
            let text = with_lost_packages(name, old.as_bytes(), new.as_bytes());
            assert_eq!(text.to_str_lossy(), both);
        }
    }
}
