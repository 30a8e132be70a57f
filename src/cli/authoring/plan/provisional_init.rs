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
use crate::project::{Layout, ignores, lint, seed};

/// The name of the file, among this clone's own, that holds a [`ProvisionalInit`], so that it can
/// be taken back after an interruption too.
const RECORD: &str = "first-plan";

/// The name of the file that holds a [`Beginning`], while the project is being set up.
const BEGINNING: &str = "first-plan-begun";

/// The project as it was before it was set up. A command that finds this finishes the set-up.
#[derive(Serialize, Deserialize)]
struct Beginning {
    top: PathBuf,
    /// The files of the scaffold that were not there.
    missing: Vec<PathBuf>,
    ignore_files: Contents,
    hooks: Contents,
    had_no_hooks: bool,
    /// No branch was the trunk, so setting up has to name one.
    lacked_a_trunk: bool,
}

/// What `init --compact` has added for a first plan.
#[derive(Serialize, Deserialize)]
pub struct ProvisionalInit {
    /// The checkout that has the scaffold.
    top: PathBuf,
    scaffold: Contents,
    /// The checkers' ignore files that the engine's files were added to.
    #[serde(default)]
    ignore_files: Vec<EditedFile>,
    /// The hooks' files before and after ours were added, or None if ours were not added. This is
    /// stored, so it stays a pair.
    hooks: Option<(Contents, Contents)>,
    /// Whether `tron.trunk` was set.
    has_named_the_trunk: bool,
}

/// A file of the project's own that setting up has written to.
#[derive(Serialize, Deserialize)]
struct EditedFile {
    path: PathBuf,
    /// None if the file was not there.
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

/// Some files, as they were at one time. None stands for a file that was not there.
#[derive(Serialize, Deserialize)]
struct Contents(Vec<(PathBuf, Option<Vec<u8>>)>);

impl ProvisionalInit {
    /// Sets the project up, unless it has a scaffold already. Returns true if it did.
    pub fn add_if_needed(engine: &Engine, dir: &Path, ui: &Ui) -> Result<bool> {
        let top: &Path = &engine.repo.here.path;
        let Some(before) = Beginning::find_or_note(engine)? else {
            return Ok(false);
        };
        let hooks = Installation::find(&engine.repo)?;
        for folder in [top, &hooks.dir] {
            files::remove_leftovers(folder)?;
        }
        init::compact(dir, ui)?;
        let hooks_after = Contents::of(hooks.files())?;
        let has_added_hooks = before.had_no_hooks && !hooks.is_absent();

        let mut ignore_files = Vec::new();
        for (path, before) in before.ignore_files.0 {
            let after = files::read(&path)?;
            if after != before {
                ignore_files.push(EditedFile {
                    path,
                    before,
                    after,
                });
            }
        }

        let set_up = Self {
            top: top.to_owned(),
            scaffold: Contents::of(before.missing.into_iter())?,
            ignore_files,
            hooks: has_added_hooks.then_some((before.hooks, hooks_after)),
            has_named_the_trunk: before.lacked_a_trunk,
        };
        set_up.save(&engine.repo)?;
        files::remove(&engine.repo.local(BEGINNING))?;
        Ok(true)
    }

    /// Writes a file of the scaffold again, in such a way that this is not taken for the operator's
    /// edit.
    pub fn rewrite(repo: &Repo, path: &Path, bytes: &[u8]) -> Result<()> {
        files::replace(path, bytes)?;
        let Some(mut set_up) = Self::load(repo)? else {
            return Ok(());
        };
        for (added, content) in &mut set_up.scaffold.0 {
            if added == path {
                *content = Some(bytes.to_vec());
            }
        }
        set_up.save(repo)
    }

    fn save(&self, repo: &Repo) -> Result<()> {
        match serde_json::to_vec(self).or_log("note what was added for a first plan") {
            Some(record) => files::write(&repo.local(RECORD), record),
            None => Ok(()),
        }
    }

    fn load(repo: &Repo) -> Result<Option<Self>> {
        let record: Option<Vec<u8>> = files::read(&repo.local(RECORD))?;
        Ok(record.and_then(|record| serde_json::from_slice(&record).or_log("read what was added")))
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
        match Self::load(&engine.repo)? {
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

    /// Removes the scaffold, its lines in ignore files, the hooks,
    /// the choice of trunk and the engine's checkouts.
    fn remove(self, engine: &Engine) -> Result<()> {
        for (path, _) in &self.scaffold.0 {
            files::remove(path)?;
        }
        for EditedFile { path, before, .. } in &self.ignore_files {
            match before {
                Some(bytes) => files::replace(path, bytes)?,
                None => files::remove(path)?,
            }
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
        if self.has_named_the_trunk && engine.repo.config("tron.trunk").is_some() {
            engine.trunk.forget_choice()?;
        }
        engine.upkeep.cleanup.remove_checkouts()?;
        Ok(())
    }

    /// Whether someone has edited what was written, or has had git track the scaffold.
    fn is_in_use(&self, repo: &Repo) -> Result<bool> {
        if let Some((_, after)) = &self.hooks
            && after.have_changed()?
        {
            return Ok(true);
        }
        for EditedFile { path, after, .. } in &self.ignore_files {
            if files::read(path)? != *after {
                return Ok(true);
            }
        }
        Ok(repo.here.tracks(Layout::COMPACT.home)? || self.scaffold.have_changed()?)
    }
}

impl Beginning {
    /// The beginning of a set-up that was killed, or else of the one that is due. None if the
    /// project has a scaffold.
    fn find_or_note(engine: &Engine) -> Result<Option<Self>> {
        if engine.trunk.has_register()? {
            return Ok(None);
        }
        let top: &Path = &engine.repo.here.path;
        let record: PathBuf = engine.repo.local(BEGINNING);
        let saved = files::read(&record)?;
        let saved =
            saved.and_then(|it| serde_json::from_slice::<Self>(&it).or_log("read a set-up"));
        if let Some(saved) = saved.filter(|saved| saved.top == top) {
            return Ok(Some(saved));
        }
        if top.join(Layout::COMPACT.register).exists() || lint::has_register_at_the_top(top) {
            return Ok(None);
        }

        let hooks = Installation::find(&engine.repo)?;
        let scaffold = seed::paths(Layout::COMPACT).map(|file| top.join(file));
        let beginning = Self {
            top: top.to_owned(),
            missing: scaffold
                .filter(|it| it.symlink_metadata().is_err())
                .collect(),
            ignore_files: Contents::of(ignores::known_files().map(|file| top.join(file)))?,
            hooks: Contents::of(hooks.files())?,
            had_no_hooks: hooks.is_absent(),
            lacked_a_trunk: engine.repo.config("tron.trunk").is_none()
                && engine.trunk.try_tip()?.is_none(),
        };
        if let Some(json) = serde_json::to_vec(&beginning).or_log("note the start of a set-up") {
            files::write(&record, json)?;
        }
        Ok(Some(beginning))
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
