//! `git tron hooks`: installs or removes the git hooks.

use serde_json::json;

use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::hooks::{Installation, Placement};
use crate::error::Result;

/// Install or remove the git hooks
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Go ahead even if other repositories may share the hooks folder
    #[arg(long, global = true)]
    shared: bool,
}

#[derive(Clone, Copy, clap::Subcommand)]
enum Action {
    /// Add pre-push, post-merge, post-commit and post-rewrite; hooks that were there keep working
    Install,
    /// Take them out, and put back what was there
    Uninstall,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    engine.caller.check_operator("change the hooks")?;
    let hooks = Installation::find(&engine.repo)?;
    let message = match args.action {
        Action::Install => {
            if !args.shared {
                hooks.check_not_shared("install")?;
            }
            engine.begin_journal()?;
            hooks.install()?;
            installed_message(&hooks)
        }
        Action::Uninstall => {
            if !args.shared && !hooks.is_absent() {
                hooks.check_not_shared("uninstall")?;
            }
            Installation::private(&engine.repo).uninstall()?;
            hooks.uninstall()?;
            format!("The hooks are out of {}.", hooks.dir.display())
        }
    };
    ui.result(
        &json!({"dir": hooks.dir.to_string_lossy(), "installed": hooks.missing().is_empty()}),
        || message,
    )
}

/// Says where the hooks now are, and to commit them if that folder is tracked.
pub fn installed_message(hooks: &Installation) -> String {
    let mut message = format!("The hooks are in {}.", hooks.dir.display());
    if matches!(hooks.placement, Placement::Tracked | Placement::Husky) {
        message += " Commit them to share them.";
    }
    message
}
