//! What a delivery may touch.

use std::path::Path;

use crate::git::Change;
use crate::project::paths::is_under;
use crate::project::{BlockName, Layout, Spec};

/// The changes that `block` may not make, of whatever kind: a rename is a deletion and an addition.
pub fn forbidden<'c>(
    layout: &Layout,
    block: &BlockName,
    spec: &Spec,
    changes: &'c [Change],
) -> Vec<&'c Path> {
    let own_log = layout.log(block);
    let is_forbidden = |change: &&Change| {
        let path = &*change.path;
        let is_a_second_register =
            path == Path::new(layout.rival_register()) && change.old.is_none();
        if path == Path::new(&own_log) {
            false
        } else if is_a_second_register
            || is_under(path, &layout.engine_files())
            || spec.protected.covers(path)
        {
            true
        } else if !spec.editable.is_empty() {
            !spec.editable.covers(path) && path != Path::new(layout.playbook)
        } else {
            // No reviewer's verdict covers the logs, so another block's is not to be written or
            // rewritten.
            let is_anothers_log = layout.is_log(path)
                && (change.old.is_some() || path.to_string_lossy().ends_with("-session.md"));
            layout.is_scaffold(path) || is_anothers_log
        }
    };
    changes
        .iter()
        .filter(is_forbidden)
        .map(|change| &*change.path)
        .collect()
}

/// The same rule, as a list to show a worker.
pub fn off_limits(layout: &Layout, spec: &Spec) -> Vec<String> {
    if layout.is_compact() && spec.editable.is_empty() {
        let ours = format!(
            "anything in {} but your log and {} (tips for later workers)",
            layout.home, layout.playbook
        );
        return [vec![ours], spec.protected.patterns.clone()].concat();
    }
    let ours = if spec.editable.is_empty() {
        layout.scaffold().to_vec()
    } else {
        layout.engine_files().to_vec()
    };
    let shown = |name: &str| {
        if [layout.blocks, layout.custom].contains(&name) {
            format!("{name}/")
        } else {
            name.into()
        }
    };
    ours.into_iter()
        .map(shown)
        .chain(spec.protected.patterns.iter().cloned())
        .collect()
}
