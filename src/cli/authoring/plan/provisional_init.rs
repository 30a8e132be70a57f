//! Sets a project up for its first plan, and takes that back if no plan comes of it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cli::setup::init;
use crate::cli::shared::ui::Ui;
use crate::engine::Engine;
use crate::engine::hooks::Installation;
use crate::error::{OrLog, Result};
use crate::files;
use crate::git::Repo;
use crate::project::{Layout, lint};

/// The name of the file, among this clone's own, that holds a [`ProvisionalInit`], so that it can
/// be taken back after an interruption too.
const RECORD: &str = "first-plan";

/// What `init --compact` has added for a first plan.
#[derive(Serialize, Deserialize)]
pub struct ProvisionalInit {
    /// The checkout that has the scaffold.
    top: PathBuf,
    scaffold: Contents,
    /// The hooks' files before and after ours were added, or None if ours were not added. This is
    /// stored, so it stays a pair.
    hooks: Option<(Contents, Contents)>,
    /// Whether `tron.trunk` was set.
    has_named_the_trunk: bool,
}

/// Some files, as they were at one time. None stands for a file that was not there.
#[derive(Serialize, Deserialize)]
struct Contents(Vec<(PathBuf, Option<Vec<u8>>)>);

impl ProvisionalInit {
    /// Sets the project up, unless it has a scaffold already. Returns true if it did.
    pub fn add_if_needed(engine: &Engine, dir: &Path, ui: &Ui) -> Result<bool> {
        let top: &Path = &engine.repo.here.path;
        let has_scaffold: bool =
            top.join(Layout::COMPACT.register).exists() || lint::has_register_at_the_top(top);
        if engine.trunk.has_register()? || has_scaffold {
            return Ok(false);
        }
        let hooks = Installation::find(&engine.repo)?;
        let had_no_hooks = hooks.is_absent();
        let hooks_before = Contents::of(hooks.files())?;
        let done: init::Initialized = init::compact(dir, ui)?;
        let scaffold = Contents::of(done.added.iter().map(|file| top.join(file)))?;
        let hooks_after = Contents::of(hooks.files())?;
        let has_added_hooks = had_no_hooks && !hooks.is_absent();

        let set_up = Self {
            top: top.to_owned(),
            scaffold,
            hooks: has_added_hooks.then_some((hooks_before, hooks_after)),
            has_named_the_trunk: done.has_named_the_trunk,
        };
        if let Some(record) =
            serde_json::to_vec(&set_up).or_log("note what was added for a first plan")
        {
            files::write(&engine.repo.local(RECORD), record)?;
        }
        Ok(true)
    }

    /// Whether something was added for a first plan that has not been made yet.
    pub fn is_pending(repo: &Repo) -> bool {
        repo.local(RECORD).exists()
    }

    /// Makes what was added for a first plan, if anything, the project's own, by deleting the
    /// record.
    pub fn keep(repo: &Repo) -> Result<()> {
        files::remove(&repo.local(RECORD))
    }

    /// Removes what was added for a first plan, if anything, unless someone has begun to use it.
    pub fn take_back(engine: &Engine, ui: &Ui) -> Result<()> {
        let record: Option<Vec<u8>> = files::read(&engine.repo.local(RECORD))?;
        let set_up = record.and_then(|record| {
            serde_json::from_slice::<Self>(&record).or_log("read what was added")
        });
        match set_up {
            None => {}
            Some(set_up) if set_up.top != engine.repo.here.path => return Ok(()),
            Some(_) if engine.trunk.has_register()? => {}
            Some(set_up) if set_up.is_in_use(&engine.repo)? => {
                ui.say(
                    "The files and hooks that were added for a first plan stay, since you \
                     have begun to use them.",
                );
            }
            Some(set_up) => {
                set_up.remove(engine)?;
                ui.say("The files and hooks that were added for a first plan are removed again.");
            }
        }
        Self::keep(&engine.repo)
    }

    /// Removes the scaffold, the hooks, the choice of trunk and the engine's checkouts.
    fn remove(self, engine: &Engine) -> Result<()> {
        for (path, _) in &self.scaffold.0 {
            files::remove(path)?;
        }
        let layout: &Layout = Layout::COMPACT;
        for folder in [layout.blocks, layout.home] {
            files::remove_if_empty(&engine.repo.here.path.join(folder))?;
        }
        if let Some((before, _)) = self.hooks {
            Installation::find(&engine.repo)?.uninstall()?;
            // `uninstall` cannot tell an empty file of husky's from one that we made.
            for (path, bytes) in &before.0 {
                let was_empty = bytes.as_ref().is_some_and(Vec::is_empty);
                if was_empty && !path.exists() {
                    files::write(path, "")?;
                }
            }
        }
        if self.has_named_the_trunk {
            engine.trunk.forget_choice()?;
        }
        engine.upkeep.cleanup.remove_checkouts()?;
        Ok(())
    }

    /// Whether someone has edited the hooks or the scaffold, or has had git track the scaffold.
    fn is_in_use(&self, repo: &Repo) -> Result<bool> {
        if let Some((_, after)) = &self.hooks
            && after.have_changed()?
        {
            return Ok(true);
        }
        Ok(repo.here.tracks(Layout::COMPACT.home)? || self.scaffold.have_changed()?)
    }
}

impl Contents {
    /// Reads each of these files as it is now.
    fn of(paths: impl Iterator<Item = PathBuf>) -> Result<Self> {
        paths
            .map(|path| files::read(&path).map(|bytes| (path, bytes)))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Whether any of the files is now other than it was.
    fn have_changed(&self) -> Result<bool> {
        let now = Self::of(self.0.iter().map(|(path, _)| path.clone()))?;
        Ok(now.0 != self.0)
    }
}
