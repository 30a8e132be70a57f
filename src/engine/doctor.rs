//! Looks this clone over for what would trip a run.

use std::fs;

use serde::Serialize;

use super::Engine;
use super::hooks::{Hook, Installation, Placement};
use crate::error::{Error, Result};
use crate::project::paths::REGISTER;
use crate::text;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    Ok,
    /// It matters only for some ways of working.
    Note,
    Problem,
}

impl Finding {
    pub fn new(check: &'static str, result: Result<String>) -> Self {
        match result {
            Ok(message) => Self { check, level: Level::Ok, message, fix: None },
            Err(error) => {
                let level = if error.warning { Level::Note } else { Level::Problem };
                Self { check, level, message: error.brief(), fix: error.help }
            }
        }
    }
}

impl Engine {
    pub fn doctor(&self) -> Vec<Finding> {
        let team = self.remote.as_ref().map(|remote| Finding::new("team", self.check_team(remote)));
        let findings = [
            Finding::new("git", self.check_git()),
            Finding::new("identity", self.repo.identity()),
            Finding::new("project", self.check_project()),
            Finding::new("hooks", self.check_hooks()),
            Finding::new("arenas", self.check_arenas()),
            Finding::new("formatter", self.check_formatters()),
        ];
        findings.into_iter().chain(team).collect()
    }

    fn check_git(&self) -> Result<String> {
        let (major, minor) = self.repo.version()?;
        if (major, minor) < (2, 39) {
            return Err(Error::invalid(format!("git {major}.{minor} is too old")).help("install git 2.39 or later"));
        }
        let shallow = self.repo.shallow_error("it cannot be audited").map(|error| Error { warning: true, ..error });
        shallow.map_or(Ok(format!("{major}.{minor}")), Err)
    }

    fn check_project(&self) -> Result<String> {
        let view = self.view()?;
        self.check_steady(&view)?;
        self.check_landing(&view)?;
        view.check_unhalted()?;
        if let Some(row) = view.board().rows(crate::rules::Standing::Unproven).next() {
            return Err(Error::invalid(format!("{} is marked done, and nothing bears that out", row.block))
                .help(view.next_step(&row.block)));
        }
        Ok(format!("{} on {}", text::count(view.project.register.rows().len(), "block"), self.trunk))
    }

    fn check_team(&self, remote: &str) -> Result<String> {
        let (lease, lock) = (self.lease()?, self.journal.lock(&self.repo)?);
        self.fetch(remote, true, &lock)?;
        self.check_shared(remote, &self.journal.head(&self.repo)?)?;
        Ok(format!("{} on `{remote}`, with leases of {} s", self.shared_ref()?, lease.as_secs()))
    }

    fn check_hooks(&self) -> Result<String> {
        let hooks = Installation::find(&self.repo)?;
        let (missing, dir) = (hooks.missing(), hooks.dir.display());
        if !missing.is_empty() {
            let flag = if hooks.placement == Placement::Shared { " --shared" } else { "" };
            return Err(Error::invalid(format!(
                "missing from {dir}, or displaced by another tool's: {}",
                text::some_of(&missing)
            ))
            .help(format!("git tron hooks install{flag}")));
        }
        if which::which("git-tron").is_err() {
            return Err(
                Error::invalid("git-tron is not on PATH, so the hooks do nothing").help("add its folder to PATH")
            );
        }
        // Git LFS adds its hook only where there is none.
        if self.read(".gitattributes").contains("filter=lfs") && !hooks.runs(Hook::PrePush, "lfs") {
            return Err(Error::invalid("this repository uses Git LFS, whose pre-push hook is missing")
                .help("git tron hooks uninstall && git lfs install && git tron hooks install"));
        }
        Ok(format!("installed in {dir}"))
    }

    fn check_arenas(&self) -> Result<String> {
        let Ok(view) = self.view() else { return Ok("none to check".to_owned()) };
        let stale = self.stale_arenas(&view)?;
        if !stale.is_empty() {
            return Err(Error::invalid(format!(
                "stale arenas, of blocks that are not in flight: {}",
                text::some_of(&stale)
            ))
            .help("git tron gc saves what they hold, and removes them"));
        }
        for active in
            view.active_blocks().filter(|active| matches!(active.progress.holder, crate::state::Holder::Hand(_)))
        {
            if self.is_local(&active.progress.holder)? && self.existing_arena(active.block)?.is_none() {
                let fix = format!("git tron assign {}", view.id_of(active.block));
                return Err(Error::invalid(format!("the arena of {} is gone", active.block)).help(fix));
            }
        }
        Ok(format!("none is stale in {}", self.arenas.display()))
    }

    /// A stamp changes a cell's width, and then a formatter's check of the table fails.
    fn check_formatters(&self) -> Result<String> {
        let names = fs::read_dir(&self.repo.primary).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let names = names.map(|name| name.to_string_lossy().into_owned()).collect::<Vec<_>>().join("\n");
        let signs = [names, self.read("package.json"), self.read(".pre-commit-config.yaml")].concat();
        let formatters =
            [("prettier", ".prettierignore"), ("markdownlint", ".markdownlintignore"), ("dprint", "dprint.json")];
        let ignores =
            |file: &str| self.read(file).lines().any(|line| line.contains(REGISTER) || line.trim().ends_with("*.md"));
        match formatters.into_iter().find(|(name, file)| signs.contains(name) && !ignores(file)) {
            Some((name, file)) => {
                Err(Error::invalid(format!("{name} would trip on the bookkeeping files that the engine writes"))
                    .help(format!("exclude pipeline.md, reviews.md and logs/ in {file}")))
            }
            None => Ok("none would trip on the bookkeeping".to_owned()),
        }
    }

    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.repo.primary.join(file)).unwrap_or_default()).into_owned()
    }
}
