//! Recognizes the files that agent programs read as instructions. They look like docs, and they
//! steer every later agent.

use std::path::{Component, Path, PathBuf};

/// The instruction files that agent programs look for at the top of a repository. They may import
/// others.
pub const ENTRY_POINTS: [&str; 5] = [
    "AGENTS.md",
    "CLAUDE.md",
    "GEMINI.md",
    ".claude/CLAUDE.md",
    ".github/copilot-instructions.md",
];

/// Whether an agent program may read the file at `path` as instructions, at any depth.
pub fn is_instruction(path: &Path) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 11] = [
        "agents", "agent", "claude", "gemini", "qwen", "codex", "crush", "warp", "skill",
        "conventions", "copilot-instructions",
    ];
    let parts: Vec<String> = path
        .iter()
        .map(|part| part.to_string_lossy().to_lowercase())
        .collect();
    let Some(name) = parts.last() else {
        return false;
    };
    // Each program has a hidden folder or file of its own, and new programs keep coming.
    let is_hidden = parts
        .iter()
        .any(|part| part.starts_with('.') && part != ".changeset");
    let stem = name.split('.').next().unwrap_or_default();
    let has_known_ending = [".instructions.md", ".prompt.md", ".agent.md", ".mdc"]
        .iter()
        .any(|ending| name.ends_with(ending));
    is_hidden || NAMES.contains(&stem) || has_known_ending
}

/// The paths that a text imports, as `@docs/rules.md`.
pub fn imports(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
        .filter_map(|word| word.strip_prefix('@'))
        .map(|path| path.trim_end_matches(['.', ',', ')', ';', ':']))
}

/// The path from the repository's top that `name` means in `folder`.
pub fn resolve(folder: &Path, name: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for part in Path::new(name).components() {
        match part {
            Component::ParentDir => {
                path.pop();
            }
            Component::Normal(name) => path.push(name),
            _ => {}
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standing_orders_are_told_from_docs() {
        for orders in [
            "AGENTS.md",
            "lib/claude.md",
            "CLAUDE.local.md",
            ".cursor/rules/a.md",
            "docs/x.instructions.md",
        ] {
            assert!(is_instruction(Path::new(orders)), "{orders}");
        }
        for doc in [
            "README.md",
            "docs/user-agents.md",
            ".changeset/brave-owls.md",
        ] {
            assert!(!is_instruction(Path::new(doc)), "{doc}");
        }
    }
}
