use serde_json::json;

use super::hooks;
use super::ui::{self, Exit, Ui};
use crate::engine::hooks::Installation;
use crate::error::Result;
use crate::project::seed;

/// Set a project up: add the files that are missing, install the hooks, and begin the journal
#[derive(clap::Args)]
pub struct Args {
    /// Leave the hooks alone
    #[arg(long)]
    no_hooks: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let mut engine = ui.engine()?;
    engine.caller.check_operator("set a project up")?;
    engine.repo.identity()?;
    if let Some(branch) = engine.trunk.choose_if_missing()? {
        ui::warn(&format!("there is no main or master, so tron.trunk is now set to {branch}"));
        engine = ui.engine()?;
    }
    let added = seed::add_missing(&engine.repo.here.path)?;
    let mut hooks = Some(Installation::find(&engine.repo)?).filter(|_| !args.no_hooks);
    if let Some(Err(shared)) = hooks.as_ref().map(|hooks| hooks.check_not_shared("install")) {
        ui::warn(&format!("the hooks were not installed: {}", shared.in_full()));
        hooks = None;
    }
    hooks.as_ref().map(Installation::install).transpose()?;
    engine.begin_journal()?;
    let next = match added.iter().any(|file| file == engine.scaffold.layout.register) {
        true => {
            "describe the project in context.md, add a block with git tron new \"TITLE\" --test \"COMMAND\", and commit"
        }
        false if added.is_empty() => "git tron status",
        false => "commit the new files, then git tron status",
    };
    let result =
        json!({"added": added, "hooks": hooks.as_ref().map(|hooks| hooks.dir.to_string_lossy()), "next": next});
    ui.result(&result, || {
        let files =
            if added.is_empty() { "No file was missing.".to_owned() } else { format!("Added {}.", added.join(", ")) };
        [Some(files), hooks.as_ref().map(hooks::installed), Some(ui::next(next))]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n")
    })
}
