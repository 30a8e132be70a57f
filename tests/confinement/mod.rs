//! What a confined agent or test cannot do, what it still can, and the secrets that never land.

mod git_inside;
mod relay;
mod secrets;
mod settings;
mod ways_out;

use std::panic::RefUnwindSafe;

use crate::harness::{Project, in_each, one_block};

/// Runs `test` with the name of each sandbox that this machine has.
#[track_caller]
fn in_each_sandbox(test: impl Fn(&'static str) + RefUnwindSafe) {
    let sandboxes: &[&str] = if cfg!(target_os = "macos") {
        &["seatbelt"]
    } else if which::which("bwrap").is_ok() {
        &["bubblewrap", "landlock"]
    } else {
        &["landlock"]
    };
    in_each(sandboxes, test);
}

/// A new user's project with one block, in `sandbox`.
fn confined(sandbox: &str, settings: &str) -> Project {
    confine(one_block("test: sh suite.sh", settings, &[]), sandbox)
}

/// Leaves agents and tests only what the scripted agent needs of the home folder, and `~/notes`.
fn confine(p: Project, sandbox: &str) -> Project {
    p.sh(&format!(
        "mkdir ~/notes; git config --global tron.sandbox {sandbox}
         git config --global --unset-all tron.sandboxWrite
         for path in notes prompts turns suite-runs; do
             git config --global --add tron.sandboxWrite \"~/$path\"
         done"
    ))
    .ok();
    p
}
