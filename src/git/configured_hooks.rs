//! Hooks that are set in git's config, as `hook.<name>.command`, since git 2.54.
//!
//! `core.hooksPath=/dev/null` does not stop those. Each has to be switched off by its name.

use std::collections::BTreeSet;
use std::ffi::OsString;

use parking_lot::Mutex;

use super::Repo;

/// The names in the repositories that this process has opened. To switch off a hook that is not
/// there does nothing.
static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(super) fn note(repo: &gix::Repository) {
    let config = repo.config_snapshot();
    let sections = config.sections_by_name("hook").into_iter().flatten();
    NAMES.lock().extend(
        sections.filter_map(|section| Some(section.header().subsection_name()?.to_string())),
    );
}

/// The variables that switch them all off, on top of the settings that our own environment carries.
pub(super) fn switches() -> Vec<(String, OsString)> {
    let names = NAMES.lock();
    let first: usize = std::env::var("GIT_CONFIG_COUNT")
        .ok()
        .and_then(|count| count.parse().ok())
        .unwrap_or(0);
    let pairs = (first..).zip(names.iter()).flat_map(|(at, name)| {
        [
            (
                format!("GIT_CONFIG_KEY_{at}"),
                format!("hook.{name}.enabled").into(),
            ),
            (format!("GIT_CONFIG_VALUE_{at}"), "false".into()),
        ]
    });
    let count = (
        "GIT_CONFIG_COUNT".to_owned(),
        (first + names.len()).to_string().into(),
    );
    pairs.chain((!names.is_empty()).then_some(count)).collect()
}

impl Repo {
    /// Whether the config sets a hook for this event.
    pub fn has_configured_hook(&self, event: &str) -> bool {
        let repo = self.gix();
        let config = repo.config_snapshot();
        let mut sections = config.sections_by_name("hook").into_iter().flatten();
        sections.any(|section| {
            section
                .values("event")
                .iter()
                .any(|name| name.as_slice() == event.as_bytes())
        })
    }
}
