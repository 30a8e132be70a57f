//! Recognises a Go module or workspace.

use super::folder::Folder;
use super::package::{Members, Package};
use crate::error::Result;
use crate::text;

pub(super) fn recognise(folder: &Folder<'_>) -> Result<Option<Package>> {
    let modules = used_modules(&folder.read("go.work")?);
    if modules.is_empty() && !folder.has("go.mod") {
        return Ok(None);
    }
    if !folder.is_top() && !folder.has_file_named(|name| name.ends_with("_test.go")) {
        return Ok(None);
    }

    // Go refuses to work on a module that the workspace above it does not use.
    let is_left_out = modules.is_empty() && folder.is_below("go.work");
    let go = if is_left_out { "GOWORK=off go" } else { "go" };
    Ok(Some(Package {
        name: "Go",
        test: Some(format!("{go} test {}", patterns(&modules))),
        setup: Some(format!("{go} mod download")),
        programs: &["go", "gotestsum", "ginkgo"],
        members: Members {
            included: modules.iter().map(|dir| globset::escape(dir)).collect(),
            excluded: Vec::new(),
        },
        ..Package::default()
    }))
}

/// The patterns for every package of `modules`. `./...` alone stops at the edge of a module.
fn patterns(modules: &[String]) -> String {
    if modules.is_empty() {
        return "./...".to_owned();
    }
    let pattern = |dir: &String| match dir.as_str() {
        "." => "./...".to_owned(),
        dir => text::shell_word(format!("./{dir}/...")),
    };
    modules.iter().map(pattern).collect::<Vec<_>>().join(" ")
}

/// The folders that the `use` directives of a `go.work` name, less those outside the workspace.
fn used_modules(work: &str) -> Vec<String> {
    let mut modules = Vec::new();
    let directives = text::pattern!(r"(?m)^\s*use\b\s*(?:\(([^)]*)\)|(.+))");
    let work = text::pattern!(r"//.*").replace_all(work, "");
    for directive in directives.captures_iter(&work) {
        let lists = directive.iter().skip(1).flatten();
        for line in lists.flat_map(|list| list.as_str().lines()) {
            let dir = line.trim().trim_matches(['"', '`']);
            let is_outside = dir.starts_with("..") || dir.starts_with('/');
            if !dir.is_empty() && !is_outside {
                let dir = dir.trim_end_matches('/').trim_start_matches("./");
                modules.push(dir.to_owned());
            }
        }
    }
    modules
}
