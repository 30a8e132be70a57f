use std::path::Path;

use serde_json::json;

use super::hooks;
use super::ui::{self, Exit, Ui};
use crate::engine::hooks::Installation;
use crate::error::{Error, OrLog, Result};
use crate::project::{Layout, Prompts, Toolchain, Workflow, seed};
use crate::{files, text};

/// Set a project up: add the files that are missing, install the hooks, and begin the journal
///
/// In a Cargo, npm, pnpm, uv, pip or Go project it proposes the commands that set a checkout up and test it.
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
    let (top, layout) = (&engine.repo.here.path, engine.scaffold.layout);
    if *top == engine.repo.common_dir {
        return Err(Error::invalid("this repository is bare").help("run this in one of its worktrees"));
    }
    let toolchain = Toolchain::recognise(top)?;
    let added = seed::add_missing(top, toolchain.as_ref())?;
    let proposal = toolchain.as_ref().map(|toolchain| proposal(toolchain, top, layout, &added)).transpose()?.flatten();
    let mut hooks = Some(Installation::find(&engine.repo)?).filter(|_| !args.no_hooks);
    if let Some(Err(shared)) = hooks.as_ref().map(|hooks| hooks.check_not_shared("install")) {
        ui::warn(&format!("the hooks were not installed: {}", shared.in_full()));
        hooks = None;
    }
    hooks.as_ref().map(Installation::install).transpose()?;
    engine.begin_journal()?;
    let next = match added.iter().any(|file| file == engine.scaffold.layout.register) {
        true if toolchain.as_ref().is_some_and(|toolchain| toolchain.test.is_some()) => {
            "describe the project in context.md, add a block with git tron new \"TITLE\", commit, and try the gate with git tron doctor --run"
        }
        true => {
            "describe the project in context.md, add a block with git tron new \"TITLE\" --test \"COMMAND\", and commit"
        }
        false if added.is_empty() => "git tron status",
        false => "commit the new files, then git tron status",
    };
    let result = json!({"added": added, "hooks": hooks.as_ref().map(|hooks| hooks.dir.to_string_lossy()), "toolchain": toolchain, "next": next});
    ui.result(&result, || {
        let files =
            if added.is_empty() { "No file was missing.".to_owned() } else { format!("Added {}.", added.join(", ")) };
        [Some(files), proposal, hooks.as_ref().map(hooks::installed), Some(ui::next(next))]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n")
    })
}

/// Tells of the toolchain's commands: those that were just written, or those that the project's own settings lack.
fn proposal(toolchain: &Toolchain, top: &Path, layout: &'static Layout, added: &[String]) -> Result<Option<String>> {
    let (name, file, mut settings) = (&toolchain.name, layout.workflow, toolchain.settings());
    let is_written = added.iter().any(|added| added == file);
    if !is_written {
        let written = files::read_text(&top.join(file))?;
        let gate =
            Workflow::parse(&written, &Prompts::built_in(layout)).or_log("read the settings").map(|own| own.gate);
        settings.retain(|(key, _)| {
            gate.as_ref().is_some_and(|gate| if *key == "test" { &gate.test } else { &gate.setup }.is_none())
        });
    }
    let lines: Vec<String> = settings.iter().map(|(_, line)| format!("    {}", text::printable(line))).collect();
    let how = if is_written { format!("{file} now has") } else { format!("{file} could have") };
    Ok((!lines.is_empty()).then(|| format!("This project uses {name}, so under [gate] {how}:\n{}", lines.join("\n"))))
}
