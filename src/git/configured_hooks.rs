//! Hooks that are set in git's config, as `hook.<name>.command`, since git 2.54.
//!
//! `core.hooksPath=/dev/null` does not stop those. Each has to be switched off by its name.

use std::collections::BTreeSet;
use std::ffi::OsString;

use parking_lot::Mutex;

use super::Repo;

/// The names of the configured hooks of every repository that this process has opened. One list
/// serves them all, since switching off a hook that is not there does nothing.
static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Adds the hooks that `repo` configures to those that [`disabling_variables`] switches off.
pub(super) fn remember_names(repo: &gix::Repository) {
    let config = repo.config_snapshot();
    let sections = config.sections_by_name("hook").into_iter().flatten();
    NAMES.lock().extend(
        sections.filter_map(|section| Some(section.header().subsection_name()?.to_string())),
    );
}

/// The environment variables that switch off every remembered hook. They are numbered to follow the
/// settings that our own environment carries.
pub(super) fn disabling_variables() -> Vec<(OsString, OsString)> {
    let names = NAMES.lock();
    if names.is_empty() {
        return Vec::new();
    }

    let first: usize = std::env::var("GIT_CONFIG_COUNT")
        .ok()
        .and_then(|count| count.parse().ok())
        .unwrap_or(0);
    let mut variables = Vec::new();
    let mut set = |name: String, value: String| variables.push((name.into(), value.into()));
    for (index, name) in (first..).zip(names.iter()) {
        set(
            format!("GIT_CONFIG_KEY_{index}"),
            format!("hook.{name}.enabled"),
        );
        set(format!("GIT_CONFIG_VALUE_{index}"), "false".to_owned());
    }
    set(
        "GIT_CONFIG_COUNT".to_owned(),
        (first + names.len()).to_string(),
    );
    variables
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
