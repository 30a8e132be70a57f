//! Sets a project up for its first plan, and takes that back if no plan comes of it.

use std::path::{Path, PathBuf};

use crate::cli::init;
use crate::cli::ui::{self, Ui};
use crate::engine::Engine;
use crate::engine::hooks::Installation;
use crate::engine::report::Level;
use crate::error::Result;
use crate::project::{Layout, lint};
use crate::{files, text};

/// What `init --compact` has just added.
pub struct SetUp {
    /// Each file, as it was written.
    files: Vec<(PathBuf, Option<Vec<u8>>)>,
    has_added_hooks: bool,
}

impl SetUp {
    /// None if the project has a scaffold already.
    pub fn if_needed(engine: &Engine, dir: &Path, ui: &Ui) -> Result<Option<Self>> {
        let top: &Path = &engine.repo.here.path;
        let has_scaffold: bool = top.join(Layout::COMPACT.register).exists() || lint::has_register_at_the_top(top);
        if engine.trunk.has_register()? || has_scaffold {
            return Ok(None);
        }
        let has_no_hooks = || Installation::find(&engine.repo).map(|hooks| hooks.is_absent());
        let had_none: bool = has_no_hooks()?;
        let added = init::compact(dir, ui)?.into_iter().map(|file| top.join(file));
        let files = added.map(|path| files::read(&path).map(|bytes| (path, bytes))).collect::<Result<_>>()?;
        Ok(Some(Self { files, has_added_hooks: had_none && !has_no_hooks()? }))
    }

    /// Removes it all, unless someone has begun to use it meanwhile.
    pub fn take_back(self, engine: &Engine, ui: &Ui) -> Result<()> {
        for (path, written) in &self.files {
            if files::read(path)? != *written {
                return Ok(());
            }
        }
        if engine.trunk.has_register()? {
            return Ok(());
        }
        self.files.iter().try_for_each(|(path, _)| files::remove(path))?;
        let layout: &Layout = Layout::COMPACT;
        for folder in [layout.blocks, layout.home] {
            files::remove_if_empty(&engine.repo.here.path.join(folder))?;
        }
        if self.has_added_hooks {
            Installation::find(&engine.repo)?.uninstall()?;
        }
        engine.cleanup.remove_checkouts()?;
        ui.say("With no plan, the files and hooks that were just added are removed again.");
        Ok(())
    }
}

/// Does what `doctor --run` does, and gives what it found wrong.
pub fn try_the_suite(engine: &Engine, ui: &Ui) -> Result<Vec<String>> {
    let view = engine.plan_reader.base()?;
    if view.project.workflow.gate.test.is_none() {
        ui.say("No test command was recognised, so the planner will give each block one.");
        return Ok(Vec::new());
    }
    // If `setup` fails, no block can be built, and no agent need be paid to find that out.
    engine.plan_reader.checkout(&view, view.project.commit).map_err(|error| {
        error.help(format!(
            "install what it needs, or mend `setup` in {}; then run this again",
            view.project.layout.workflow
        ))
    })?;
    let (sound, problems): (Vec<_>, Vec<_>) =
        engine.dry_run.examine(&view).into_iter().partition(|finding| finding.level == Level::Ok);
    sound.iter().for_each(|finding| ui.say(&format!("The gate works: {}.", text::one_line(&finding.message, 300))));
    for finding in &problems {
        ui::warn(
            &[Some(finding.message.as_str()), finding.fix.as_deref()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n"),
        );
    }
    Ok(problems.into_iter().map(|finding| finding.message).collect())
}
