use std::path::Path;

use serde_json::{Value, json};

use super::hooks;
use crate::cli::shared::question;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::hooks::Installation;
use crate::error::{Error, OrLog, Result};
use crate::project::lint;
use crate::project::{Layout, Prompts, Toolchain, Workflow, seed};
use crate::{files, text};

/// Set a project up: add the files that are missing, install the hooks, and begin the journal
///
/// In a Cargo, npm, pnpm, uv, pip or Go project it proposes the commands that set a checkout up and
/// test it.
#[derive(clap::Args)]
pub struct Args {
    /// Keep everything in .tron/, land each block as one commit, and give it two agent turns
    #[arg(long)]
    compact: bool,
    /// Leave the hooks alone
    #[arg(long)]
    no_hooks: bool,
}

const COMPACT_KEYS: &str = "\
This project has its scaffold at the top, and nothing was moved. For the rest of --compact, set in workflow.toml:
    flow = \"lean\"         # above every [table]
    [landing]
    history = \"squash\"
With no block in flight, git mv can move the scaffold, reviews.md and logs/ into .tron/.";

/// What setting a project up came to.
pub struct Done {
    /// The files that were missing, from the top of the project.
    pub added: Vec<String>,
    /// Whether `tron.trunk` was set.
    pub has_named_the_trunk: bool,
    next: &'static str,
    json: Value,
    prose: String,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let done: Done = set_up(args, Path::new("."), ui)?;
    ui.result(&done.json, || {
        format!("{}\n{}", done.prose, ui::next_step(done.next))
    })
}

/// Does what `init --compact` does, and says what that was.
pub fn compact(dir: &Path, ui: &Ui) -> Result<Done> {
    set_up(
        Args {
            compact: true,
            no_hooks: false,
        },
        dir,
        ui,
    )
    .inspect(|done| ui.say(&done.prose))
}

fn set_up(args: Args, dir: &Path, ui: &Ui) -> Result<Done> {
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
    let is_at_the_top = lint::has_register_at_the_top(top);
    let is_new = Layout::in_folder(top).is_none() && !engine.trunk.has_register()?;
    let offer = "Keep everything in .tron/, and land each block as one commit?";
    let is_compact = !is_at_the_top
        && (args.compact
            || engine.layout_here().is_compact()
            || (is_new && ui.is_interactive() && question::yes_or_no(offer, true)?));
    let layout = if is_compact {
        Layout::COMPACT
    } else {
        Layout::TOP_LEVEL
    };
    if is_at_the_top && top.join(Layout::COMPACT.register).exists() {
        lint::register(top, layout)?;
    }
    // This is the first call of git. If git refuses the repository, as it does another user's,
    // nothing is written.
    let mut hooks = Some(Installation::find(&engine.repo)?).filter(|_| !args.no_hooks);
    let toolchain = Toolchain::recognise(top)?;
    let added = seed::add_missing(top, layout, toolchain.as_ref())?;
    let proposal = toolchain
        .as_ref()
        .map(|toolchain| proposal(toolchain, top, layout, &added))
        .transpose()?
        .flatten();
    if is_compact && engine.repo.here.ignores(layout.register) {
        ui::warn(&format!(
            "git ignores {}, and it has to be committed: add !{} to .gitignore",
            layout.register, layout.home
        ));
    }
    engine = ui.engine_at(dir)?;
    if let Some(Err(shared)) = hooks
        .as_ref()
        .map(|hooks| hooks.check_not_shared("install"))
    {
        ui::warn(&format!(
            "the hooks were not installed: {}",
            shared.in_full()
        ));
        hooks = None;
    }
    hooks.as_ref().map(Installation::install).transpose()?;
    engine.begin_journal()?;
    let next = match added.iter().any(|file| file == layout.register) {
        true if is_compact => {
            "git tron start --goal \"WHAT YOU WANT\"; or add blocks with git tron import or git tron new, and commit"
        }
        true if toolchain
            .as_ref()
            .is_some_and(|toolchain| toolchain.test.is_some()) =>
        {
            "describe the project in context.md, add a block with git tron new \"TITLE\", commit, and try the gate with git tron doctor --run"
        }
        true => {
            "describe the project in context.md, add a block with git tron new \"TITLE\" --test \"COMMAND\", and commit"
        }
        false if added.is_empty() => "git tron status",
        false => "commit the new files, then git tron status",
    };
    let json = json!({"added": added, "hooks": hooks.as_ref().map(|hooks| hooks.dir.to_string_lossy()), "toolchain": toolchain, "next": next});

    let files = if added.is_empty() {
        "No file was missing.".to_owned()
    } else {
        format!("Added {}.", added.join(", "))
    };
    let keys = (args.compact && !is_compact).then(|| COMPACT_KEYS.to_owned());
    let lines = [
        Some(files),
        proposal,
        keys,
        hooks.as_ref().map(hooks::installed),
    ];
    let prose: String = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    Ok(Done {
        added,
        has_named_the_trunk: chosen_trunk.is_some(),
        next,
        json,
        prose,
    })
}

/// Tells of the toolchain's commands: those that were just written, or those that the project's own
/// settings lack.
fn proposal(
    toolchain: &Toolchain,
    top: &Path,
    layout: &'static Layout,
    added: &[String],
) -> Result<Option<String>> {
    let (name, file, mut settings) = (&toolchain.name, layout.workflow, toolchain.settings());
    let is_written = added.iter().any(|added| added == file);
    if !is_written {
        let written = files::read_text(&top.join(file))?;
        let gate = Workflow::parse(&written, &Prompts::built_in(layout))
            .or_log("read the settings")
            .map(|own| own.gate);
        settings.retain(|(key, _)| {
            gate.as_ref().is_some_and(|gate| {
                if *key == "test" {
                    &gate.test
                } else {
                    &gate.setup
                }
                .is_none()
            })
        });
    }
    let lines: Vec<String> = settings
        .iter()
        .map(|(_, line)| format!("    {}", text::printable(line)))
        .collect();
    let how = if is_written {
        format!("{file} now has")
    } else {
        format!("{file} could have")
    };
    Ok((!lines.is_empty()).then(|| {
        format!(
            "This project uses {name}, so under [gate] {how}:\n{}",
            lines.join("\n")
        )
    }))
}
