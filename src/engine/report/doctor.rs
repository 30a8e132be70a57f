//! Looks this clone over for what would trip a run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::engine::hooks::{Hook, Installation, Placement};
use crate::engine::landing::{Described, Describer};
use crate::engine::store::Reader;
use crate::engine::team::{Lease, Remote};
use crate::engine::workspace::{Arenas, Places, Sandbox};
use crate::error::{Error, OrLog, Result};
use crate::git::{Effort, Repo, head_ref};
use crate::project::{self, Layout, Scaffold};
use crate::rules::{Standing, View};
use crate::state::{Holder, Journal, Mark, Record};
use crate::{files, text};

/// The result of one of `doctor`'s checks.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    Ok,
    /// The finding matters only for some ways of working.
    Note,
    Problem,
}

impl Finding {
    /// Turns a check's result into a finding: a warning is a note, and any other error a problem.
    pub fn new(check: &'static str, result: Result<String>) -> Self {
        match result {
            Ok(message) => Self {
                check,
                level: Level::Ok,
                message,
                fix: None,
            },
            Err(error) => {
                let level = if error.warning {
                    Level::Note
                } else {
                    Level::Problem
                };
                Self {
                    check,
                    level,
                    message: error.brief(),
                    fix: error.help,
                }
            }
        }
    }
}

/// Checks the machine, the clone and the project, and says how to mend what it finds.
pub struct Doctor {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) scaffold: Arc<Scaffold>,
    pub(in crate::engine) journal: Arc<Journal>,
    pub(in crate::engine) reader: Arc<Reader>,
    pub(in crate::engine) places: Arc<Places>,
    pub(in crate::engine) arenas: Arc<Arenas>,
    pub(in crate::engine) sandbox: Arc<Sandbox>,
    pub(in crate::engine) remote: Option<Arc<Remote>>,
    pub(in crate::engine) lease: Arc<Lease>,
    pub(in crate::engine) describer: Arc<Describer>,
}

impl Doctor {
    /// Makes every check. Those of the branches, the blocks' folder and the commit messages are
    /// listed only if they find something.
    pub fn examine(&self) -> Vec<Finding> {
        let team = self
            .remote
            .as_ref()
            .map(|remote| Finding::new("team", self.check_team(remote)));
        let mut findings = vec![
            Finding::new("git", self.check_git()),
            Finding::new("identity", self.repo.identity()),
            Finding::new("project", self.check_project()),
            Finding::new("hooks", self.check_hooks()),
            Finding::new("arenas", self.check_arenas()),
            Finding::new("sandbox", self.check_sandbox()),
            Finding::new("formatter", self.check_formatters()),
        ];
        if let Some(view) = self.reader.view().or_log("read the pipeline") {
            let quiet_checks = [
                ("branches", self.check_branches(&view)),
                ("blocks", self.check_blocks_folder()),
                ("messages", self.check_messages(&view)),
            ];
            for (check, result) in quiet_checks {
                if let Err(error) = result {
                    findings.push(Finding::new(check, Err(error)));
                }
            }
        }
        findings.extend(team);
        findings
    }

    /// Makes the quick checks, so that no agent is paid for work that cannot land. Fails at the
    /// first problem, and otherwise returns the warnings.
    pub fn check_before_run(&self, view: &View) -> Result<Vec<Error>> {
        let errors = [
            self.check_git_version().err(),
            self.places.check_writable().err(),
            self.check_branch_names(view).err(),
            self.check_blocks_folder().err(),
            self.sandbox.mechanism().err(),
        ];
        let mut warnings = Vec::new();
        for error in errors.into_iter().flatten() {
            if !error.warning {
                return Err(error);
            }
            warnings.push(error);
        }
        Ok(warnings)
    }

    fn check_branches(&self, view: &View) -> Result<()> {
        self.check_branch_names(view)?;
        self.check_branches_in_the_way(view)
    }

    /// Checks that no branch, here or on the remote, has the name of the blocks' branch prefix. Git
    /// keeps a branch as a file, so `feat/a` cannot be where `feat` is.
    fn check_branch_names(&self, view: &View) -> Result<()> {
        let Some((name, _)) = view.branch_prefix().as_str().rsplit_once('/') else {
            return Ok(());
        };
        let blocked = |place: &str, fix: String| {
            let message = format!(
                "{place} has a branch `{name}`, so git can make no {name}/<block> beside {}",
                head_ref(name)
            );
            Err(Error::invalid(message).help(format!("rename it: {fix}")))
        };
        if self.repo.branch_tip(name)?.is_some() {
            return blocked(
                "this repository",
                format!("git branch -m {name} {name}-old"),
            );
        }
        if let Some(remote) = view.viewpoint.remote()
            && self.repo.remote_has(remote, &head_ref(name))? == Some(true)
        {
            return blocked(
                &format!("`{remote}`"),
                format!(
                    "git fetch {remote} {name} && git push {remote} FETCH_HEAD:{}-old :{name}",
                    head_ref(name)
                ),
            );
        }
        Ok(())
    }

    /// Warns of branches that already have the name of a block that is still to do. A run says the
    /// same of each block when it comes to it.
    fn check_branches_in_the_way(&self, view: &View) -> Result<()> {
        let taken: HashSet<String> = self
            .repo
            .refs_under(&head_ref(view.branch_prefix().as_str()))?
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        let standings = view.standings();
        let rows = standings
            .rows(Standing::Todo)
            .filter(|row| taken.contains(row.block.as_str()));
        let in_the_way: Vec<String> = rows.map(|row| view.branch(&row.block)).collect();
        if in_the_way.is_empty() {
            return Ok(());
        }
        Err(Error::warning(format!(
            "these branches are not the engine's, so the blocks by their names will not begin: {}",
            text::some_of(&in_the_way)
        ))
        .help(
            "rename the branch or the block; or, to build on it: git tron start --take-branch IDS",
        ))
    }

    /// Warns if the engine's own commits would break the project's rules for commit messages. Those
    /// commits run no hook, so a rule that they break shows only later: in CI, or at a push.
    fn check_messages(&self, view: &View) -> Result<()> {
        let workflow = &view.project.workflow;
        if workflow.squashes() {
            return Ok(());
        }
        let Some(row) = view.project.register.rows().first() else {
            return Ok(());
        };
        let sample =
            Record::new(Mark::Assigned, &row.block).message(&format!("Start {}", row.block));
        let signs = self.signs_of_tools()?;
        let linter = [
            "commitlint",
            "commitizen",
            "conventional-pre-commit",
            "cog.toml",
        ]
        .into_iter()
        .find(|name| signs.contains(name));
        let rule = match self
            .describer
            .show_to_hook(&sample, workflow.gate.timeout())?
        {
            Described::Refused(_) => Some("the commit-msg hook"),
            Described::As(_) => linter,
        };
        let Some(rule) = rule else { return Ok(()) };
        Err(Error::warning(format!(
            "the engine's own commits, such as \"Start {}\", break the rule of {rule}",
            row.block
        ))
        .help(format!(
            "set history = \"squash\" under [landing] in {}",
            workflow.layout.workflow
        )))
    }

    /// Checks that the scaffold's folders do not clash with the project's own.
    fn check_blocks_folder(&self) -> Result<()> {
        match project::lint::clash_with_the_project(&self.repo.checkout, self.scaffold.layout)? {
            Some(clash) => Err(clash),
            None => Ok(()),
        }
    }

    fn check_git_version(&self) -> Result<String> {
        let (major, minor) = self.repo.version()?;
        if (major, minor) < (2, 39) {
            return Err(Error::invalid(format!("git {major}.{minor} is too old"))
                .help("install git 2.39 or later"));
        }
        Ok(format!("{major}.{minor}"))
    }

    /// Checks git's version, and warns of a shallow clone.
    fn check_git(&self) -> Result<String> {
        let version = self.check_git_version()?;
        match self.repo.shallow_error("it cannot be audited") {
            Some(error) => Err(Error {
                warning: true,
                ..error
            }),
            None => Ok(version),
        }
    }

    /// Checks that blocks can land on the trunk, and that no row is `done` without a record.
    fn check_project(&self) -> Result<String> {
        let view = self.reader.view()?;
        view.check_trunk_unmoved()?;
        view.check_can_land()?;
        view.check_unhalted()?;
        if let Some(row) = view.standings().rows(Standing::Unproven).next() {
            return Err(Error::invalid(format!(
                "{} is marked done, and nothing bears that out",
                row.block
            ))
            .suggest(view.next_for(&row.block)));
        }
        Ok(format!(
            "{} on {}",
            text::count(view.project.register.rows().len(), "block"),
            view.viewpoint.trunk
        ))
    }

    /// Checks that the remote can be reached, and that this clone has shared everything with it.
    fn check_team(&self, remote: &Remote) -> Result<String> {
        let lease = self.lease.length()?;
        let lock = self.journal.lock()?;
        remote.fetch(Effort::Brief, &lock)?;
        remote.check_all_is_shared(&self.journal.head()?)?;
        Ok(format!(
            "{} on `{}`, with leases of {} s",
            remote.journal_ref()?,
            remote.name,
            lease.as_secs()
        ))
    }

    /// Checks that the git hooks are installed, can find `git-tron`, and leave Git LFS working.
    fn check_hooks(&self) -> Result<String> {
        let hooks = Installation::find(&self.repo)?;
        let missing = hooks.missing();
        let dir = hooks.dir.display();
        if !missing.is_empty() {
            let flag = if hooks.placement == Placement::Shared {
                " --shared"
            } else {
                ""
            };
            return Err(Error::invalid(format!(
                "missing from {dir}, or displaced by another tool's: {}",
                text::some_of(&missing)
            ))
            .help(format!("git tron hooks install{flag}")));
        }
        if which::which("git-tron").is_err() {
            return Err(
                Error::invalid("git-tron is not on PATH, so the hooks do nothing")
                    .help("add its folder to PATH"),
            );
        }
        // Git LFS adds its hook only where there is none.
        if self.read(".gitattributes")?.contains("filter=lfs") && !hooks.runs(Hook::PrePush, "lfs")
        {
            return Err(Error::invalid(
                "this repository uses Git LFS, whose pre-push hook is missing",
            )
            .help("git tron hooks uninstall && git lfs install && git tron hooks install"));
        }
        Ok(format!("installed in {dir}"))
    }

    /// Checks that arenas can be made, that none is stale, and that each block that is held by hand
    /// in this clone still has its own.
    fn check_arenas(&self) -> Result<String> {
        self.places.check_writable()?;
        let Ok(view) = self.reader.view() else {
            return Ok("none to check".to_owned());
        };
        let stale = self.arenas.stale(&view)?;
        if !stale.is_empty() {
            return Err(Error::invalid(format!(
                "stale arenas, of blocks that are not in flight: {}",
                text::some_of(&stale)
            ))
            .help("git tron gc saves what they hold, and removes them"));
        }
        for active in view
            .active_blocks()
            .filter(|active| matches!(active.holder(), Holder::Hand(_)))
        {
            if view.viewpoint.is_local(active.holder())
                && !active.progress.branch.is_borrowed()
                && self.places.existing_arena(&view, active.block)?.is_none()
            {
                let fix = format!("git tron assign {}", view.id_of(active.block));
                return Err(
                    Error::invalid(format!("the arena of {} is gone", active.block)).help(fix),
                );
            }
        }
        Ok(format!("none is stale in {}", self.places.root.display()))
    }

    /// Checks that a sandbox works, and says what that one cannot stop.
    fn check_sandbox(&self) -> Result<String> {
        let Some(mechanism) = self.sandbox.mechanism()? else {
            return Ok(
                "off, as tron.sandbox says: agents and tests can do whatever you can".into(),
            );
        };
        let missing: Vec<PathBuf> = self.sandbox.missing_paths()?;
        if !missing.is_empty() {
            return Err(Error::warning(format!(
                "these paths do not exist, so {mechanism} cannot open them: {}",
                text::some_of_paths(&missing)
            ))
            .help("make them, or take them out of tron.sandboxWrite and tron.sandboxRead"));
        }
        let mut clauses: Vec<String> = vec![format!("{mechanism} confines agents and tests")];
        clauses.extend(mechanism.gaps().into_iter().map(String::from));
        if self.sandbox.opens_home()? {
            clauses.push("tron.sandboxWrite opens your whole home folder to them".to_owned());
        }
        Ok(clauses.join("; "))
    }

    /// Checks that the project's Markdown formatters ignore the bookkeeping. A stamp changes a
    /// cell's width, and then a formatter's check of the table fails.
    fn check_formatters(&self) -> Result<String> {
        let Layout {
            register,
            reviews,
            logs,
            home,
            ..
        } = self.scaffold.layout;
        let ours = if home.is_empty() {
            register
        } else {
            home.trim_end_matches('/')
        };
        let signs = self.signs_of_tools()?;
        let formatters = [
            ("prettier", ".prettierignore"),
            ("markdownlint", ".markdownlintignore"),
            ("dprint", "dprint.json"),
        ];
        let covers_ours = |line: &str| line.contains(ours) || line.trim().ends_with("*.md");
        for (name, file) in formatters {
            if signs.contains(name) && !self.read(file)?.lines().any(covers_ours) {
                return Err(Error::invalid(format!(
                    "{name} would trip on the bookkeeping files that the engine writes"
                ))
                .help(format!(
                    "exclude {register}, {reviews} and {logs}/ in {file}"
                )));
            }
        }
        Ok("none would trip on the bookkeeping".to_owned())
    }

    /// Returns a text to search for the names of the tools that the project uses: the names of its
    /// top-level files, its `package.json` and its pre-commit settings.
    fn signs_of_tools(&self) -> Result<String> {
        let names: Vec<String> = files::list(&self.repo.checkout)?
            .iter()
            .map(|path| files::name(path))
            .collect();
        let package = self.read("package.json")?;
        let pre_commit = self.read(".pre-commit-config.yaml")?;
        Ok([names.join("\n"), package, pre_commit].concat())
    }

    /// Reads a file of the operator's checkout. A missing file reads as empty.
    fn read(&self, file: &str) -> Result<String> {
        files::read_text(&self.repo.checkout.join(file))
    }
}
