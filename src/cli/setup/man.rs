use std::path::PathBuf;

use clap::CommandFactory;
use serde_json::json;

use crate::cli::Cli;
use crate::cli::shared::ui::{Exit, Ui};
use crate::error::{Context, Result};

/// Install the man pages, so that `git tron --help` works
#[derive(clap::Args)]
pub struct Args {
    /// Where to write them [default: share/man/man1 beside the program's own folder, where man
    /// looks]
    dir: Option<PathBuf>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    // Man looks beside the folders on PATH, and the program may be there only as a link.
    let program = || which::which("git-tron").or_else(|_| std::env::current_exe());
    let beside = || {
        program().map(|program| {
            program
                .ancestors()
                .nth(2)
                .unwrap_or(&program)
                .join("share/man/man1")
        })
    };
    let dir = args
        .dir
        .map_or_else(beside, Ok)
        .could_not("find this program")?;
    let written = std::fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command().display_name("git-tron"), &dir));
    written.could_not(format_args!("write to {}", dir.display()))?;
    ui.result(&json!({"dir": dir.to_string_lossy()}), || {
        format!("The man pages are in {}.", dir.display())
    })
}
