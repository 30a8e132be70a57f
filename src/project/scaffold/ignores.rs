//! Keeps the project's whole-tree checkers, such as `prettier --check .`, off the engine's files.
//! Agents and the engine write those in no checker's style, and they must not turn the trunk red.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;
use crate::git::{Ignored, Worktree};
use crate::project::Layout;

/// A checker that reads Markdown or TOML, and has an ignore file in the syntax of `.gitignore`.
struct Checker {
    /// The words that the checker's settings have in their names, and its users in their commands.
    names: &'static [&'static str],
    ignore_file: &'static str,
}

const CHECKERS: [Checker; 6] = [
    Checker {
        names: &["prettier", "oxfmt"],
        ignore_file: ".prettierignore",
    },
    Checker {
        names: &["markdownlint"],
        ignore_file: ".markdownlintignore",
    },
    Checker {
        names: &["remarkrc", "remark-cli", "remarkignore"],
        ignore_file: ".remarkignore",
    },
    Checker {
        names: &["textlint"],
        ignore_file: ".textlintignore",
    },
    Checker {
        names: &["alexrc", "\"alex\":", "alexignore"],
        ignore_file: ".alexignore",
    },
    Checker {
        names: &["secretlint"],
        ignore_file: ".secretlintignore",
    },
];

/// The files at the top of a project that name the tools which it depends on or runs.
#[rustfmt::skip]
const TOOL_LISTS: [&str; 14] = [
    "package.json", "package.yaml", "Makefile", "makefile", "GNUmakefile", "justfile", "Justfile",
    ".justfile", "Taskfile.yml", ".pre-commit-config.yaml", "lefthook.yml", "mise.toml",
    "pyproject.toml", "tox.ini",
];

const HEADING: &str = "# Written by git tron and its agents";

/// The ignore file of every checker that is known, from the top of a project.
pub fn known_files() -> impl Iterator<Item = &'static str> {
    CHECKERS.iter().map(|checker| checker.ignore_file)
}

/// Lists the engine's files in the ignore file of each checker that the project uses. Returns the
/// ignore files that this changed.
pub fn exclude_engine_files(here: &Worktree, layout: &Layout) -> Result<Vec<&'static str>> {
    let evidence = names_of_tools(here)?;
    let mut changed = Vec::new();
    for Checker { names, ignore_file } in CHECKERS {
        let path = here.path.join(ignore_file);
        // A link usually leads to .gitignore, which must not list the engine's files.
        if path.is_symlink() || !names.iter().any(|name| evidence.contains(name)) {
            continue;
        }
        let old = files::read(&path)?.unwrap_or_default();
        let new = with_engine_files(&old, layout);
        if new != old {
            files::replace(&path, &new)?;
            changed.push(ignore_file);
        }
    }
    Ok(changed)
}

/// All the text in which a project would name a checker: the names of the files at its top, and the
/// content of those that list tools or run them.
fn names_of_tools(here: &Worktree) -> Result<String> {
    let mut paths = here.tracked_files()?;
    paths.extend(here.files_in(&[PathBuf::from(".")], Ignored::Skip)?);
    let mut evidence = String::new();
    for path in paths {
        let folder = path.parent().unwrap_or(&path);
        if folder == Path::new("") || folder == Path::new(".config") {
            evidence += &format!("{}\n", path.display());
        }
        let lists_tools = TOOL_LISTS.iter().any(|name| path == Path::new(name))
            || folder == Path::new(".github/workflows");
        let path = here.path.join(&path);
        if lists_tools && path.is_file() {
            evidence += &files::read_text(&path)?;
        }
    }
    Ok(evidence)
}

/// Whether the ignore file `content` lists all of the engine's files.
pub fn lists_engine_files(content: &[u8], layout: &Layout) -> bool {
    missing_patterns(content, layout).is_empty()
}

/// The ignore file `content`, followed by the engine's files that it does not list yet.
pub fn with_engine_files(content: &[u8], layout: &Layout) -> Vec<u8> {
    let missing = missing_patterns(content, layout);
    if missing.is_empty() {
        return content.to_vec();
    }
    let has_crlf = content.windows(2).any(|pair| pair == b"\r\n");
    let line_end = if has_crlf { "\r\n" } else { "\n" };

    let mut added = String::new();
    if !content.is_empty() && !content.ends_with(b"\n") {
        added += line_end;
    }
    for line in [HEADING.to_owned()].into_iter().chain(missing) {
        added += &line;
        added += line_end;
    }
    [content, added.as_bytes()].concat()
}

fn missing_patterns(content: &[u8], layout: &Layout) -> Vec<String> {
    let content = String::from_utf8_lossy(content);
    let is_listed = |pattern: &String| {
        let mut lines = content.lines();
        lines.any(|line| line.trim().trim_matches('/') == pattern.trim_matches('/'))
    };
    let mut patterns = patterns(layout);
    patterns.retain(|pattern| !is_listed(pattern));
    patterns
}

/// The engine's files, as patterns in the syntax of `.gitignore`.
pub fn patterns(layout: &Layout) -> Vec<String> {
    let mut patterns = vec![format!("/{}/", layout.custom)];
    if !layout.is_compact() {
        let files = [
            layout.register,
            layout.reviews,
            layout.workflow,
            layout.context,
            layout.principles,
            layout.playbook,
            layout.policy,
        ];
        patterns.extend(files.map(|file| format!("/{file}")));
        patterns.extend([layout.blocks, layout.logs].map(|folder| format!("/{folder}/*.md")));
    }
    patterns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_engines_files_are_added_once_with_the_files_own_line_ends() {
        let added = with_engine_files(b"a\r\n\xff", Layout::COMPACT);
        assert_eq!(
            added,
            b"a\r\n\xff\r\n# Written by git tron and its agents\r\n/.tron/\r\n"
        );
        assert_eq!(with_engine_files(&added, Layout::COMPACT), added);
        assert!(lists_engine_files(b".tron\n", Layout::COMPACT));
        assert!(!lists_engine_files(b".tron\n", Layout::TOP_LEVEL));
    }
}
