//! `git tron completions`: prints a shell's completion script.

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::cli::Cli;
use crate::cli::shared::ui::{Exit, Ui};
use crate::error::Result;

/// Lets git's own completion for bash, which looks for `_git_tron`, use ours.
const BASH_GIT_COMPLETION: &str = r#"
complete -F _tron -o bashdefault -o default git-tron
_git_tron() {
    local COMP_WORDS=(tron "${COMP_WORDS[@]:2}") COMP_CWORD=$((COMP_CWORD - 1))
    _tron tron "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
}
"#;

/// Print a completion script for a shell
///
/// It completes `tron`. In bash it completes `git tron` too, if git's own completion is loaded.
#[derive(clap::Args)]
pub struct Args {
    /// The shell to print it for
    shell: Shell,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut Cli::command().name("tron"),
        "tron",
        &mut script,
    );
    let mut script = String::from_utf8_lossy(&script).into_owned();
    if args.shell == Shell::Bash {
        script += BASH_GIT_COMPLETION;
    }
    ui.result(&json!({"script": script}), || script.clone())
}
