//! Reads the recipes of a justfile, without running just.

use std::collections::BTreeMap;

use super::effects::words;
use super::folder::Folder;
use super::targets::{Target, Targets};
use crate::error::Result;
use crate::text::pattern;

pub(super) fn read(top: &Folder<'_>) -> Result<Option<Targets>> {
    let mut names = ["justfile", "Justfile", ".justfile", "JUSTFILE"].into_iter();
    let Some(file) = names.find(|file| top.has(file)) else {
        return Ok(None);
    };
    Ok(Some(Targets {
        name: "just",
        by_name: parse(&top.read(file)?),
    }))
}

fn parse(source: &str) -> BTreeMap<String, Target> {
    let header = pattern!(r#"^@?([\w-]+)((?:[^:"']|"[^"]*"|'[^']*')*):([^=#][^#]*)?(?:#.*)?$"#);
    let mut targets = BTreeMap::<String, Target>::new();
    let mut current: Option<String> = None;
    let mut asks_first = false;
    for line in source.lines().filter(|line| !line.trim().is_empty()) {
        if line.starts_with([' ', '\t']) {
            if let Some(target) = current.as_ref().and_then(|name| targets.get_mut(name)) {
                target.recipe.push(line.trim().to_owned());
            }
        } else if line.starts_with('[') {
            asks_first |= line.contains("confirm");
        } else if let Some(found) = header.captures(line) {
            let name = found[1].to_owned();
            let is_unattended = !asks_first && !needs_argument(&found[2]);
            let needs = found.get(3).map_or("", |needs| needs.as_str());
            let target = Target {
                command: is_unattended.then(|| format!("just {name}")),
                needs: words(needs).map(String::from).collect(),
                recipe: Vec::new(),
            };
            targets.insert(name.clone(), target);
            current = Some(name);
            asks_first = false;
        } else {
            current = None;
        }
    }
    targets
}

/// Whether a recipe with these `parameters` must be given one. Those without a default come first.
fn needs_argument(parameters: &str) -> bool {
    let first = parameters.split_whitespace().next();
    first.is_some_and(|first| !first.starts_with('*') && !first.contains('='))
}
