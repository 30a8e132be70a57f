//! `git tron man`: writes the man pages.

use std::path::{Path, PathBuf};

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
    let dir = match args.dir {
        Some(dir) => dir,
        None => default_dir().could_not("find this program")?,
    };
    write_pages(&dir).could_not(format_args!("write to {}", dir.display()))?;
    ui.result(&json!({"dir": dir.to_string_lossy()}), || {
        format!("The man pages are in {}.", dir.display())
    })
}

/// Returns `share/man/man1` beside the folder that holds this program.
fn default_dir() -> std::io::Result<PathBuf> {
    // Man looks beside the folders on PATH, and the program may be there only as a link.
    let program = which::which("git-tron").or_else(|_| std::env::current_exe())?;
    let prefix = program.ancestors().nth(2).unwrap_or(&program);
    Ok(prefix.join("share/man/man1"))
}

fn write_pages(dir: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(dir)?;
    clap_mangen::generate_to(Cli::command().display_name("git-tron"), dir)
}
