//! Opens a goal's branch for `plan --branch` and `start --branch`.

use std::path::Path;

use super::guesses::without_wrong_guesses;
use super::suite::{try_the_suite, with_setup_help};
use crate::cli::shared::ui::{self, Ui};
use crate::engine::Engine;
use crate::engine::team::goal::{Mandate, Opened};
use crate::error::{OrLog, Result};
use crate::project::seed;

/// A goal's branch that is ready to be planned for and built on. If this is dropped before anything
/// has come of a new branch, the branch is removed again.
pub struct OpenBranch {
    engine: Engine,
    opened: Opened,
    /// What was found wrong when a new project's tests were tried.
    pub suite_problems: Vec<String>,
}

impl OpenBranch {
    /// Makes the branch `name` if need be. A project that has no scaffold is given one there, and
    /// its tests are tried.
    pub fn open(dir: &Path, name: &str, mandate: &Mandate, ui: &Ui) -> Result<Self> {
        let before = ui.narrating_engine(dir, Some(name))?;
        before.caller.check_operator("work on a goal's branch")?;
        before.repo.identity()?;
        let opened: Opened = before.goal.opener.open(mandate)?;
        let engine = before.on_branch(Some(name))?;
        engine.goal.opener.begin(&opened)?;

        let mut branch = Self {
            engine,
            opened,
            suite_problems: Vec::new(),
        };
        branch.engine.goal.courier.check(mandate)?;
        if branch.opened.has_new_scaffold() {
            ui.say(&format!(
                "This project is new to git tron, so its files go in .tron/, on {name} only."
            ));
            let tried = branch.try_the_guesses();
            tried.map_err(|error| with_setup_help(error, &branch.engine))?;
            branch.suite_problems = try_the_suite(&branch.engine, ui)?;
        }
        Ok(branch)
    }

    /// Takes the commands that were guessed wrongly out of the new scaffold.
    fn try_the_guesses(&self) -> Result<()> {
        let Some(guessed) = &self.opened.guessed else {
            return Ok(());
        };
        let project = self.engine.view()?.project;
        let kept = without_wrong_guesses(&self.engine, &project, guessed.clone())?;
        if kept == *guessed {
            return Ok(());
        }
        let settings = seed::settings(project.layout, &kept);
        self.engine.goal.opener.replace_settings(&settings)
    }
}

impl Drop for OpenBranch {
    fn drop(&mut self) {
        match self.engine.goal.opener.take_back(&self.opened) {
            Ok(true) if self.opened.has_new_scaffold() => {
                let removed = self.engine.upkeep.cleanup.remove_checkouts();
                removed.or_log("remove the checkouts");
            }
            Ok(_) => {}
            Err(error) => ui::warn(&error.in_full()),
        }
    }
}
