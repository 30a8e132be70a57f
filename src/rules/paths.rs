//! What a delivery may touch.

use std::path::Path;

use crate::git::Change;
use crate::project::paths::{self, PLAYBOOK, REGISTER, REVIEWS, SCAFFOLD};
use crate::project::{BlockName, Spec};

/// The changes that `block` may not make, of whatever kind: a rename is a deletion and an addition.
pub fn forbidden<'c>(block: &BlockName, spec: &Spec, changes: &'c [Change]) -> Vec<&'c Path> {
    let own_log = block.log_path();
    let is_forbidden = |change: &&Change| {
        let path = &*change.path;
        if path == Path::new(&own_log) {
            false
        } else if paths::is_under(path, &[REGISTER, REVIEWS]) || spec.protected.covers(path) {
            true
        } else if !spec.editable.is_empty() {
            !spec.editable.covers(path) && path != Path::new(PLAYBOOK)
        } else {
            // No reviewer's verdict covers the logs, so another block's is not to be written or rewritten.
            let anothers_log =
                paths::is_log(path) && (change.old.is_some() || path.to_string_lossy().ends_with("-session.md"));
            paths::is_under(path, &SCAFFOLD) || anothers_log
        }
    };
    changes.iter().filter(is_forbidden).map(|change| &*change.path).collect()
}

/// The same rule, as a list to show a worker.
pub fn off_limits(spec: &Spec) -> Vec<String> {
    let scaffold = if spec.editable.is_empty() { &SCAFFOLD[..] } else { &[REGISTER, REVIEWS] };
    let shown = |name: &&str| {
        if name.ends_with(".md") || name.ends_with(".toml") { (*name).to_owned() } else { format!("{name}/") }
    };
    scaffold.iter().map(shown).chain(spec.protected.patterns.iter().cloned()).collect()
}
