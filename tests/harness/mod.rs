//! Scratch projects. Each has a private HOME and an environment that holds nothing of the machine's
//! but a few tools.

mod one_block;
mod output;
mod samples;
mod set_up;
mod terminal;
mod tools;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub use self::one_block::{assert_lands, assert_refused, one_block};
pub(crate) use self::output::assert_output;
pub use self::output::{Output, REDACTIONS, Running, wait_for};
pub use self::samples::{clone, compact, team};
pub use self::set_up::{SetUp, in_each, in_each_set_up};
pub use self::terminal::Terminal;
pub use self::tools::real_git;

/// A backlog of one block. A backlog lists, for each block, the ids that it depends on.
pub const ONE: &[&str] = &[""];
/// A backlog of two blocks that do not depend on each other.
pub const PAIR: &[&str] = &["", ""];
/// A backlog of two blocks, of which the second depends on the first.
pub const CHAIN: &[&str] = &["", "01"];
/// The flag that seats the scripted agent, `agent.sh`.
pub const AGENT: &str = "--agent-cmd 'sh \"$HOME/agent.sh\"'";

/// The ways of landing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// What a plain `start` does. That is a merge, unless the project's settings say otherwise.
    Merge,
    /// `start --train`.
    Train,
    /// One commit for each block.
    Squash,
}

/// A scratch repository inside a home folder of its own. Both are deleted when this is dropped.
pub struct Project {
    /// HOME for every command. Tests and scripted agents leave files here to signal to each other.
    pub home: PathBuf,
    /// The operator's checkout.
    pub repo: PathBuf,
    set_up: SetUp,
    _scratch: tempfile::TempDir,
}

/// The text of a block file with two criteria, and with `directives` such as `test: true`.
pub fn spec(directives: &str) -> String {
    format!(
        "# A block\n\n{directives}\n\n## Tasks\n\n1. Add its file.\n2. The suite stays green.\n"
    )
}

/// Whether the git under test can keep refs in a reftable.
pub fn has_reftable() -> bool {
    Project::empty("probe")
        .sh("git init --ref-format=reftable")
        .status
        == 0
}

/// The fenced blocks of one language in a page.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{}/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(&format!("{language}\n")))
        .map(String::from)
        .collect()
}

impl Project {
    /// Makes a home folder with git's settings and the scripted agent, and in it an empty `folder`
    /// for the repository.
    pub fn empty(folder: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let project = Self {
            repo: home.join(folder),
            home,
            set_up: SetUp::Classic,
            _scratch: scratch,
        };
        fs::create_dir_all(&project.repo).unwrap();
        fs::create_dir(project.home.join("prompts")).unwrap();
        let settings = "[user]\nname = Operator\nemail = operator@example.com\n[init]\n\
             defaultBranch = main\n[gc]\nautoDetach = false\n[maintenance]\nautoDetach = false\n\
             [pull]\nrebase = false\n[core]\nfsync = none\n";
        // Scripted agents and tests leave notes in the home folder, and some reach into the
        // repository on purpose. The tests of confinement take that leave back.
        let sandbox = std::env::var("TRON_TEST_SANDBOX").unwrap_or("auto".into());
        let settings = format!("{settings}[tron]\nsandbox = {sandbox}\nsandboxWrite = ~\n");
        project.write_home(".gitconfig", &settings);
        project.write_home("agent.sh", include_str!("agent.sh"));
        project.write_home("work.sh", include_str!("work.sh"));
        project.write_home("turns", "");
        project.write_home("suite-runs", "");
        project
    }

    /// Turns the sandbox off, for a test of what holds in a checkout that shares the repository's
    /// refs and settings.
    pub fn unconfined(self) -> Self {
        self.sh("git config --global tron.sandbox off").ok();
        self
    }

    /// A project as [`Project::with`] makes it, with no further files.
    pub fn new(needs: &[&str]) -> Self {
        Self::with(needs, &[])
    }

    /// A committed project in the classic set-up, with a block for each of `needs`. Block `b01`,
    /// with the id `01`, depends on `needs[0]`, and so on. `files` are pairs of a path and its
    /// text, which add to the usual files or replace them.
    pub fn with(needs: &[&str], files: &[(&str, &str)]) -> Self {
        SetUp::Classic.project(needs, files)
    }

    /// Fills an empty project as [`Project::with`] does. `init_flags` go to `git init`.
    pub fn seed(self, init_flags: &str, needs: &[&str], files: &[(&str, &str)]) -> Self {
        self.seed_as(SetUp::Classic, init_flags, needs, files)
    }

    /// Fills an empty project in the given set-up, and commits. `files` have their classic paths,
    /// and go where the set-up keeps them. `init_flags` go to `git init`.
    pub fn seed_as(
        mut self,
        set_up: SetUp,
        init_flags: &str,
        needs: &[&str],
        files: &[(&str, &str)],
    ) -> Self {
        self.set_up = set_up;
        self.write(
            "suite.sh",
            "echo >>\"$HOME/suite-runs\"\nfor t in tests/*.sh; do . \"./$t\" || exit 1; done\n",
        );
        self.write("tests/base.sh", "true\n");

        let git_init = format!("git init -q {init_flags}");
        let commit = "git add -A && git commit -qm Seed";
        match set_up {
            SetUp::NewUser => {
                self.sh(&format!("{git_init} && git tron init --compact"))
                    .ok();
                self.write_home("evidence-with-done", "");
                self.write_backlog(needs, files);
                self.sh(commit).ok();
            }
            SetUp::Classic => {
                self.write(
                    "pipeline.md",
                    "# Plan\n\n| id | block | depends on | status | branch |\n|--|--|--|--|--|\n",
                );
                self.write("workflow.toml", set_up::without_proof(""));
                self.write("context.md", "A scratch project.\n");
                self.write("principles.md", "Commit only on your branch.\n");
                self.write_backlog(needs, files);
                self.sh(&format!("{git_init} && {commit}")).ok();
            }
        }
        self
    }

    /// Adds a row to the register and a block file for each of `needs`, and then writes `files`.
    fn write_backlog(&self, needs: &[&str], files: &[(&str, &str)]) {
        let register_path = self.set_up.path("pipeline.md");
        let mut register = fs::read_to_string(self.repo.join(&register_path)).unwrap();
        for (number, needs) in (1..).zip(needs) {
            register += &format!("| {number:02} | b{number:02} | {needs} | todo | — |\n");
            let block_path = self.set_up.path(&format!("blocks/b{number:02}.md"));
            self.write(&block_path, spec("test: sh suite.sh"));
        }
        self.write(&register_path, register);

        for &(path, text) in files {
            if self.set_up == SetUp::NewUser && path == "workflow.toml" {
                self.add_settings(text);
            } else if path == "workflow.toml" {
                self.write(path, set_up::without_proof(text));
            } else {
                self.write(&self.set_up.path(path), text);
            }
        }
    }

    /// Writes a file in the repository's checkout.
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Writes a file in the home folder.
    pub fn write_home(&self, path: &str, text: &str) {
        self.write(self.home.join(path).to_str().unwrap(), text);
    }

    /// Reads a file in the home folder; a missing one is empty.
    pub fn read_home(&self, path: &str) -> String {
        fs::read_to_string(self.home.join(path)).unwrap_or_default()
    }

    /// Writes an executable shell script, relative to the home folder. `bin/` there comes first on
    /// PATH.
    pub fn program(&self, path: &str, script: &str) {
        // Written by another process: a file that one of our threads has open for writing cannot be
        // executed.
        self.write_home("program.txt", &format!("#!/bin/sh\n{script}\n"));
        self.sh_in(
            &self.home,
            &format!("mkdir -p \"$(dirname '{path}')\" && cp program.txt '{path}'"),
        )
        .ok();
        fs::set_permissions(self.home.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Gives the scripted agent shell to run in place of honest work, one step for each turn of
    /// `seat`. A seat is a block and the word expected of it, such as `b01.DONE`. The last step
    /// repeats.
    pub fn script(&self, seat: &str, steps: &[&str]) {
        for (number, step) in (1..).zip(steps) {
            self.write_home(&format!("script/{seat}.{number}"), step);
        }
    }

    /// Prepares `script` to run in `dir`, with the functions of `work.sh` and a bare environment.
    pub fn command(&self, dir: &Path, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &format!(". \"$HOME/work.sh\"\n{script}")])
            .current_dir(dir)
            .stdin(Stdio::null());
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TZ", "UTC");
        command.env("GIT_CEILING_DIRECTORIES", self.home.parent().unwrap());
        command.env(
            "PATH",
            format!(
                "{}:{}",
                self.home.join("bin").display(),
                tools::folder().display()
            ),
        );
        command
    }

    /// Runs `script` in the repository, and waits for it.
    pub fn sh(&self, script: &str) -> Output {
        self.sh_in(&self.repo, script)
    }

    /// Runs `script` in `dir`, and waits for it.
    pub fn sh_in(&self, dir: &Path, script: &str) -> Output {
        Running::start(self.command(dir, script).process_group(0), &self.home).finish()
    }

    /// Starts a script, and does not wait for it.
    pub fn spawn(&self, script: &str) -> Running {
        Running::start(
            self.command(&self.repo, script).process_group(0),
            &self.home,
        )
    }

    /// Runs `git tron` in the repository. The shell splits `args`.
    pub fn tron(&self, args: &str) -> Output {
        self.sh(&format!("git tron {args}"))
    }

    /// Starts a run in `dir`, and does not wait for it.
    pub fn launch_in(&self, dir: &Path, flags: &str) -> Running {
        let script = format!("echo $$ >\"$HOME/engine.pid\"; exec git-tron start {AGENT} {flags}");
        Running::start(self.command(dir, &script).process_group(0), &self.home)
    }

    /// Starts a run with the scripted agent, and does not wait for it.
    pub fn launch(&self, flags: &str) -> Running {
        self.launch_in(&self.repo, flags)
    }

    /// Runs `git tron start` with the scripted agent, to its end.
    pub fn start(&self, flags: &str) -> Output {
        self.launch(flags).finish()
    }

    /// Runs `start` so that blocks land in the given way. If they are to be squashed and the
    /// project does not say so yet, this commits that setting first.
    pub fn start_by(&self, way: Way) -> Output {
        if way == Way::Squash {
            let settings = self.on_trunk(&self.set_up.path("workflow.toml"));
            if !settings.unwrap_or_default().contains("squash") {
                self.sh(
                    "{ echo 'landing.history = \"squash\"'; cat workflow.toml; } >new; \
                         mv new workflow.toml; git add -A; git commit -qm Squash",
                )
                .ok();
            }
        }
        self.start(if way == Way::Train { "--train" } else { "" })
    }

    /// The path of the arena of the block with this id.
    pub fn arena(&self, id: &str) -> PathBuf {
        self.repo
            .with_added_extension("tron")
            .join(format!("b{id}"))
    }

    /// Runs `script` in a block's arena, as a person would.
    pub fn work(&self, id: &str, script: &str) -> Output {
        self.sh_in(&self.arena(id), &format!("TRON_BLOCK=b{id}\n{script}"))
    }

    /// Assigns a block by hand, does `work`, and takes it through its review.
    pub fn approved(&self, id: &str, work: &str) {
        self.tron(&format!("assign {id}")).ok();
        self.work(
            id,
            &format!(
                "{work}\nsave && git tron done && \
             git tron confirm --evidence a b && git tron approve"
            ),
        )
        .ok();
    }

    /// Gives the repository a bare `origin`, with the trunk as its upstream.
    pub fn add_origin(&self) {
        self.sh(
            "git clone -q --bare . ../origin.git && git remote add origin \"$HOME/origin.git\"",
        )
        .ok();
        self.sh("git fetch -q origin && git branch -q -u origin/main")
            .ok();
    }

    /// What `git tron show --json` says of a block.
    pub fn block(&self, id: &str) -> Value {
        self.tron(&format!("show {id} --json")).ok().json()
    }

    /// The text of a file on the trunk, or None if the trunk has no such file.
    pub fn on_trunk(&self, path: &str) -> Option<String> {
        let shown = self.sh(&format!("git show 'main:{path}'"));
        (shown.status == 0).then_some(shown.stdout)
    }

    /// The ids that the trunk's register marks as done, with spaces between them.
    pub fn done(&self) -> String {
        let register = self
            .on_trunk(".tron/pipeline.md")
            .or_else(|| self.on_trunk("pipeline.md"))
            .unwrap();
        register
            .lines()
            .filter(|line| line.contains("| done |"))
            .filter_map(|line| line.split(' ').nth(1))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// How many turns were taken in seats whose name contains `seat`. An empty `seat` counts all.
    pub fn turns(&self, seat: &str) -> usize {
        self.read_home("turns")
            .lines()
            .filter(|line| line.contains(seat))
            .count()
    }

    /// The prompt of the latest turn in `seat`, or an empty string if it had no turn.
    pub fn prompt(&self, seat: &str) -> String {
        self.read_home(&format!("prompts/{seat}"))
    }

    /// How many of the journal's events are of this kind.
    pub fn events(&self, kind: &str) -> usize {
        self.tron("log --json").ok().json()["events"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["event"] == kind)
            .count()
    }

    /// Waits until a file of this name is in the home folder.
    pub fn await_file(&self, name: &str) {
        wait_for(name, || self.home.join(name).exists());
    }

    /// Checks that every commit that the trunk has pointed at passes `check` in a fresh export.
    #[track_caller]
    pub fn assert_trunk_always(&self, check: &str) {
        let export =
            "rm -rf ../export && mkdir ../export && git archive $commit | tar -xC ../export";
        let each = format!("{export} && (cd ../export && {check}) || exit 1");
        self.sh(&format!(
            "for commit in $(git log -g --format=%H main); do {each}; done"
        ))
        .ok();
    }

    /// Checks that these blocks are done and no others, that the audit agrees, and that the
    /// checkout is in step.
    #[track_caller]
    pub fn assert_done(&self, ids: &str) {
        assert_eq!(self.done(), ids);
        self.tron("audit").ok();
        assert_eq!(self.sh("git status --porcelain").stdout, "");
    }
}
