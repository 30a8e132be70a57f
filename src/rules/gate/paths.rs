//! What a delivery may touch.

use std::path::Path;

use crate::git::Change;
use crate::project::paths::is_under;
use crate::project::{BlockName, Layout, Spec};

/// The paths among `changes` that `block` may not touch in any way. A rename is a deletion and an
/// addition.
pub fn forbidden<'c>(
    layout: &Layout,
    block: &BlockName,
    spec: &Spec,
    changes: &'c [Change],
) -> Vec<&'c Path> {
    let own_log = layout.log(block);
    changes
        .iter()
        .filter(|change| change.path != Path::new(&own_log))
        .filter(|change| is_forbidden(layout, spec, change))
        .map(|change| &*change.path)
        .collect()
}

/// Whether a block with this spec may not make `change`, which is not to its own log.
fn is_forbidden(layout: &Layout, spec: &Spec, change: &Change) -> bool {
    let path = &*change.path;
    let adds_second_register = path == Path::new(layout.rival_register()) && change.old.is_none();
    let is_the_engines = is_under(path, &layout.engine_files()) || layout.is_verdict(path);
    if adds_second_register || is_the_engines || spec.protected.covers(path) {
        return true;
    }
    if !spec.editable.is_empty() {
        return !spec.editable.covers(path) && path != Path::new(layout.playbook);
    }

    // No reviewer's verdict covers the logs, so another block's is not to be written or rewritten.
    let is_anothers_log = layout.is_log(path)
        && (change.old.is_some() || path.to_string_lossy().ends_with("-session.md"));
    layout.is_scaffold(path) || is_anothers_log
}

/// The paths that [`forbidden`] refuses, as a list to show a worker.
pub fn off_limits(layout: &Layout, spec: &Spec) -> Vec<String> {
    if layout.is_compact() && spec.editable.is_empty() {
        let reserved = format!(
            "anything in {} but your log and {} (tips for later workers)",
            layout.home, layout.playbook
        );
        return [vec![reserved], spec.protected.patterns.clone()].concat();
    }
    let reserved = if spec.editable.is_empty() {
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
    reserved
        .into_iter()
        .map(shown)
        .chain(spec.protected.patterns.iter().cloned())
        .collect()
}
