//! Hooks that are set in git's config, as `hook.<name>.command`, since git 2.54.
//!
//! `core.hooksPath=/dev/null` does not stop those. Each has to be switched off by its name.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::Repo;
use super::settings::Setting;

/// The names of the configured hooks of every repository that this process has opened. One list
/// serves them all, since switching off a hook that is not there does nothing.
static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Adds the hooks that `repo` configures to those that [`disabling_settings`] switches off.
pub(super) fn remember_names(repo: &gix::Repository) {
    let config = repo.config_snapshot();
    let sections = config.sections_by_name("hook").into_iter().flatten();
    NAMES.lock().extend(
        sections.filter_map(|section| Some(section.header().subsection_name()?.to_string())),
    );
}

/// The settings that switch off every remembered hook.
pub(super) fn disabling_settings() -> Vec<Setting> {
    let disable = |name: &String| Setting::new(&format!("hook.{name}.enabled"), "false");
    NAMES.lock().iter().map(disable).collect()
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
