//! `git tron init`: adds the scaffold and the hooks to a project, and begins its journal.

use std::path::Path;

use serde_json::{Value, json};

use super::hooks;
use crate::cli::shared::question::{DefaultAnswer, yes_or_no};
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::hooks::Installation;
use crate::error::{Error, OrLog, Result};
use crate::project::lint;
use crate::project::{Layout, Prompts, Toolchain, Workflow, ignores, seed};
use crate::{files, text};

/// Set a project up: add the files that are missing, install the hooks, and begin the journal
///
/// It proposes the commands that set a checkout up, test it and lint it, for Cargo, Go, npm, pnpm,
/// Yarn, Bun, uv, Poetry, pip, Make and just.
#[derive(clap::Args)]
pub struct Args {
    /// Keep everything in .tron/, land each block as one commit, and give it two agent turns
    #[arg(long)]
    compact: bool,
    /// Leave the hooks alone
    #[arg(long)]
    no_hooks: bool,
}

/// What `--compact` prints in a project whose scaffold is at the top already.
const HOW_TO_BECOME_COMPACT: &str = "\
This project has its scaffold at the top, and nothing was moved. For the rest of --compact, \
set in workflow.toml:
    flow = \"lean\"         # above every [table]
    [landing]
    history = \"squash\"
With no block in flight, git mv can move the scaffold, reviews.md and logs/ into .tron/.";

/// What setting a project up has done.
struct Initialized {
    /// The step to suggest next.
    next: &'static str,
    json: Value,
    prose: String,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let done: Initialized = set_up(args, Path::new("."), ui)?;
    ui.result(&done.json, || {
        format!("{}\n{}", done.prose, ui::next_step(done.next))
    })
}

/// Does what `init --compact` does in `dir`, and prints what that was.
pub fn compact(dir: &Path, ui: &Ui) -> Result<()> {
    let args = Args {
        compact: true,
        no_hooks: false,
    };
    let done = set_up(args, dir, ui)?;
    ui.say(&done.prose);
    Ok(())
}

/// Adds the missing files to the project around `dir`, installs the hooks and begins the journal.
fn set_up(args: Args, dir: &Path, ui: &Ui) -> Result<Initialized> {
    let mut engine = ui.engine_at(dir)?;
    engine.caller.check_operator("set a project up")?;
    engine.repo.identity()?;
    let chosen_trunk: Option<String> = engine.trunk.choose_if_missing()?;
    if let Some(branch) = &chosen_trunk {
        ui::warn(&format!(
            "there is no main or master, so tron.trunk is now set to {branch}"
        ));
        engine = ui.engine_at(dir)?;
    }
    let top = &engine.repo.here.path.clone();
    if *top == engine.repo.common_dir {
        return Err(
            Error::invalid("this repository is bare").help("run this in one of its worktrees")
        );
    }
    let layout = choose_layout(&args, &engine, ui)?;

    // This is the first call of git. If git refuses the repository, as it does another user's,
    // nothing is written.
    let hooks = Installation::find(&engine.repo)?;
    let toolchain = Toolchain::recognise(top)?;
    let added = seed::add_missing(top, layout, toolchain.as_ref())?;
    let ignore_files = ignores::exclude_engine_files(&engine.repo.here, layout)?;
    let gate_advice = match &toolchain {
        Some(toolchain) => describe_gate_commands(toolchain, top, layout, &added)?,
        None => None,
    };
    if layout.is_compact() && engine.repo.here.ignores(layout.register) {
        ui::warn(&format!(
            "git ignores {}, and it has to be committed: add !{} to .gitignore",
            layout.register, layout.home
        ));
    }

    engine = ui.engine_at(dir)?;
    let hooks = if args.no_hooks {
        None
    } else {
        install_unless_shared(hooks)?
    };
    engine.begin_journal()?;

    let next = suggest_next(layout, toolchain.as_ref(), &added);
    let json = json!({
        "added": added,
        "ignore_files": ignore_files,
        "hooks": hooks.as_ref().map(|hooks| hooks.dir.to_string_lossy()),
        "toolchain": toolchain,
        "next": next,
    });
    let mut lines = Vec::new();
    if added.is_empty() {
        lines.push("No file was missing.".to_owned());
    } else {
        lines.push(format!("Added {}.", added.join(", ")));
    }
    if !ignore_files.is_empty() {
        lines.push(format!(
            "Listed git tron's files in {}, so that they fail no check of yours.",
            ignore_files.join(", ")
        ));
    }
    lines.extend(gate_advice);
    if args.compact && !layout.is_compact() {
        lines.push(HOW_TO_BECOME_COMPACT.to_owned());
    }
    lines.extend(hooks.as_ref().map(hooks::installed_message));

    Ok(Initialized {
        next,
        json,
        prose: lines.join("\n"),
    })
}

/// Decides where the scaffold goes. A scaffold that is there already stays where it is, and for a
/// new project the person at the terminal is asked.
fn choose_layout(args: &Args, engine: &Engine, ui: &Ui) -> Result<&'static Layout> {
    let top = &engine.repo.here.path;
    let is_at_the_top = lint::has_register_at_the_top(top);
    let is_new = Layout::in_folder(top).is_none() && !engine.trunk.has_register()?;

    if is_at_the_top {
        if top.join(Layout::COMPACT.register).exists() {
            // This refuses a project that has two registers.
            lint::register(top, Layout::TOP_LEVEL)?;
        }
        return Ok(Layout::TOP_LEVEL);
    }
    if args.compact || engine.layout_here().is_compact() {
        return Ok(Layout::COMPACT);
    }
    if is_new && ui.is_interactive() {
        let offer = "Keep everything in .tron/, and land each block as one commit?";
        if yes_or_no(offer, DefaultAnswer::Yes)? {
            return Ok(Layout::COMPACT);
        }
    }
    Ok(Layout::TOP_LEVEL)
}

/// Installs the hooks and returns them. If other repositories may share their folder, it only
/// warns, and returns None.
fn install_unless_shared(hooks: Installation) -> Result<Option<Installation>> {
    if let Err(shared) = hooks.check_not_shared("install") {
        ui::warn(&format!(
            "the hooks were not installed: {}",
            shared.in_full()
        ));
        return Ok(None);
    }
    hooks.install()?;
    Ok(Some(hooks))
}

/// Says what to do next, given the files that were `added`.
fn suggest_next(layout: &Layout, toolchain: Option<&Toolchain>, added: &[String]) -> &'static str {
    let has_new_register = added.iter().any(|file| file == layout.register);
    let has_test = toolchain.is_some_and(|toolchain| toolchain.test.is_some());
    if added.is_empty() {
        "git tron status"
    } else if !has_new_register {
        "commit the new files, then git tron status"
    } else if layout.is_compact() {
        "git tron start --goal \"WHAT YOU WANT\"; or add blocks with git tron import or \
         git tron new, and commit"
    } else if has_test {
        "describe the project in context.md, add a block with git tron new \"TITLE\", commit, \
         and try the gate with git tron doctor --run"
    } else {
        "describe the project in context.md, add a block with git tron new \"TITLE\" \
         --test \"COMMAND\", and commit"
    }
}

/// Lists the toolchain's commands for `[gate]`: those that were just written, or those that the
/// project's own settings lack. Returns None if there are none.
fn describe_gate_commands(
    toolchain: &Toolchain,
    top: &Path,
    layout: &'static Layout,
    added: &[String],
) -> Result<Option<String>> {
    let file = layout.workflow;
    let mut settings = toolchain.gate_commands(layout.is_compact());
    let was_just_written = added.iter().any(|added| added == file);
    if !was_just_written {
        let source = files::read_text(&top.join(file))?;
        let workflow = Workflow::parse(&source, &Prompts::built_in(layout));
        let Some(workflow) = workflow.or_log("read the settings") else {
            return Ok(None);
        };
        settings.retain(|setting| match setting.key {
            "test" => workflow.gate.test.is_none(),
            "verify" => workflow.gate.verify.is_none(),
            _ => workflow.gate.setup.is_none(),
        });
    }
    if settings.is_empty() {
        return Ok(None);
    }

    let lines: Vec<String> = settings
        .iter()
        .map(|setting| format!("    {}", text::printable(&setting.line())))
        .collect();
    let has = if was_just_written {
        "now has"
    } else {
        "could have"
    };
    Ok(Some(format!(
        "This project uses {}, so under [gate] {file} {has}:\n{}",
        toolchain.name,
        lines.join("\n")
    )))
}
