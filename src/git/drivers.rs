//! Keeps our own git commands from running a delivery's code through the operator's settings.
//!
//! A filter or a merge driver is often a script of the project's, named by a relative path. In an
//! arena that path leads to the agent's copy. So our commands there run the operator's copy.

use std::path::Path;

use parking_lot::Mutex;

use super::settings::Setting;
use crate::text;

/// The settings whose values git runs in a worktree, each as its section and its name.
const COMMANDS: [(&str, &str); 6] = [
    ("filter", "clean"),
    ("filter", "smudge"),
    ("filter", "process"),
    ("merge", "driver"),
    ("diff", "textconv"),
    ("diff", "command"),
];

/// The settings that name a script by a relative path, with that path made absolute.
static ANCHORED: Mutex<Vec<Setting>> = Mutex::new(Vec::new());

/// Notes each of the repository's drivers that names a file of the operator's `checkout`.
pub(super) fn remember(repo: &gix::Repository, checkout: &Path) {
    let config = repo.config_snapshot();
    let mut anchored: Vec<Setting> = Vec::new();
    for (kind, name) in COMMANDS {
        for section in config.sections_by_name(kind).into_iter().flatten() {
            let driver = section.header().subsection_name();
            if let Some((driver, command)) = driver.zip(section.value(name))
                && let Some(command) = anchor(&command.to_string(), checkout)
            {
                anchored.push(Setting::new(&format!("{kind}.{driver}.{name}"), &command));
            }
        }
    }
    *ANCHORED.lock() = anchored;
}

/// The settings that our commands in a linked worktree get, on top of the operator's.
pub(super) fn safe_settings() -> Vec<Setting> {
    let mut settings: Vec<Setting> = ANCHORED.lock().clone();
    settings.push(Setting::new("core.fsmonitor", "false"));
    settings
}

/// `command` with each word that names a file of `checkout` made absolute. None if no word does.
fn anchor(command: &str, checkout: &Path) -> Option<String> {
    let anchor_word = |word: &str| {
        let path: &Path = Path::new(word.trim_matches(['"', '\'']));
        let looks_like_a_path: bool = word.contains(['/', '.']) && path.is_relative();
        if looks_like_a_path && checkout.join(path).is_file() {
            text::shell_word(checkout.join(path))
        } else {
            word.to_owned()
        }
    };
    let words: Vec<String> = command.split(' ').map(anchor_word).collect();
    let anchored: String = words.join(" ");
    (anchored != command).then_some(anchored)
}
