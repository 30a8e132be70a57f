//! Runs a test command so that its runners report each test, and gathers what they report.
//!
//! The user's command stays as it is. Runners are asked through variables that they or their
//! interpreters read, and those that print their results are simply listened to.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use derive_more::Constructor;
use nix::sys::stat::Mode;

use crate::engine::workspace::{Cell, Sandbox};
use crate::error::{Context, Error, OrLog, Result};
use crate::git::Repo;
use crate::process::env::Variables;
use crate::process::{Command, CommandObserver, Finished, Purpose, Runner, Stream};
use crate::project::paths::PathSet;
use crate::test_report::{Collector, TestReport, TestRunner, pipelines};
use crate::{files, text};

/// The folder, among this clone's own files, that holds the two files below.
const REPORTERS: &str = "reporters";
const NODE_PRELOAD: &str = "preload.cjs";
const PYTHON_PRELOAD: &str = "sitecustomize.py";
/// The name of the pipe that pytest writes its JUnit reports to. It is a pipe, so that one run of
/// pytest cannot overwrite the report of another.
///
/// pytest expands variables in the name. This one is set only while a test runs, so a pytest that a
/// test starts writes to another file, and its results are not taken for the project's.
const PYTEST_PIPE: &str = "pytest$PYTEST_CURRENT_TEST";
/// A larger report is not read.
const REPORT_BYTES: u64 = 256 << 20;

/// A line of shell that runs tests, and what it needs.
pub struct TestCommand<'a> {
    pub line: &'a str,
    pub dir: &'a Path,
    pub variables: Variables,
    pub timeout: Duration,
    /// None in a checkout of a person's own, where the command is theirs and is not confined.
    pub cell: Option<Cell<'a>>,
}

#[derive(Constructor)]
pub struct Recorder {
    repo: Arc<Repo>,
    runner: Runner,
    sandbox: Arc<Sandbox>,
}

impl Recorder {
    /// Runs a test command. `junit` names the JUnit files that the project's own runner writes.
    pub(super) fn run(
        &self,
        test: TestCommand<'_>,
        junit: &PathSet,
    ) -> Result<(Finished, TestReport)> {
        let scratch = tempfile::tempdir().could_not("make a folder for test reports")?;
        let reports: &Path = scratch.path();
        let mut variables: Variables = test.variables;
        // Our request would take the place of one that the project's settings make of pytest.
        if junit.is_empty() {
            self.ask_for_reports(&mut variables, reports)?;
        }
        let line: String = pipelines::guarded(test.line, reports);
        let mut command = Command::shell(&line, test.dir, variables, test.timeout);
        command.outputs.push(reports.to_owned());

        let junit_before: BTreeSet<FileVersion> = find_files(test.dir, junit);
        let mut collector = Collector::default();
        let (finished, pytest_xml) =
            while_reading_pipe(&reports.join(PYTEST_PIPE), || match &test.cell {
                Some(cell) => self.sandbox.run(cell, command, Some(&mut collector)),
                None => self
                    .runner
                    .run_observed(Purpose::Test, command, &mut collector),
            })?;

        // A runner that was killed may have left half a report. Its exit status tells the rest.
        if !pytest_xml.is_empty() {
            let read = collector.read_junit(TestRunner::Pytest, &pytest_xml);
            read.or_log("read pytest's report");
        }
        for path in files::list(reports)? {
            read_json_report(&path, &mut collector).or_log("read a runner's report");
        }
        // A build cache may still hold the JUnit files of an earlier run.
        for written in find_files(test.dir, junit).difference(&junit_before) {
            let read = read_bounded(&written.path)
                .and_then(|xml| collector.read_junit(TestRunner::Junit, &xml));
            read.or_log("read a gate.junit file");
        }
        let report: TestReport = collector.finish(finished.outcome, test.dir);
        Ok((finished, report))
    }

    /// Sets the variables that have runners write their reports into the folder `reports`, or
    /// print every test.
    fn ask_for_reports(&self, variables: &mut Variables, reports: &Path) -> Result<()> {
        let reporters: PathBuf = self.install_reporters()?;
        let preload = serde_json::Value::from(reporters.join(NODE_PRELOAD).to_string_lossy());
        let junit_option = format!("--junitxml={}", reports.join(PYTEST_PIPE).display());
        variables.insert("TRON_REPORTS".into(), reports.into());
        prepend(variables, "PYTHONPATH", reporters.into(), ":");
        prepend(
            variables,
            "PYTEST_ADDOPTS",
            text::shell_word(junit_option).into(),
            " ",
        );
        prepend(
            variables,
            "NODE_OPTIONS",
            format!("--require {preload}").into(),
            " ",
        );
        prepend(variables, "GOFLAGS", "-v".into(), " ");
        Ok(())
    }

    /// Writes the files that Python and Node.js are to load, unless they are there already, and
    /// returns their folder. They outlast the run, since a daemon that it started may load them.
    fn install_reporters(&self) -> Result<PathBuf> {
        let folder: PathBuf = self.repo.local(REPORTERS);
        let sources: [(&str, &str); 2] = [
            (NODE_PRELOAD, include_str!("reporters/preload.cjs")),
            (PYTHON_PRELOAD, include_str!("reporters/sitecustomize.py")),
        ];
        for (name, source) in sources {
            if files::read_text(&folder.join(name))? != source {
                files::make_folder(&folder)?;
                files::replace(&folder.join(name), source.as_bytes())?;
            }
        }
        Ok(folder)
    }
}

impl CommandObserver for Collector {
    fn hear(&mut self, stream: Stream, line: &[u8]) {
        self.read_line(stream, line);
    }

    fn should_end(&mut self, _silence: Duration) -> bool {
        false
    }
}

/// Puts `value` in front of whatever the variable `name` holds.
fn prepend(variables: &mut Variables, name: &str, mut value: OsString, separator: &str) {
    if let Some(own) = variables.remove(&OsString::from(name)) {
        value.push(separator);
        value.push(own);
    }
    variables.insert(name.into(), value);
}

/// Makes a named pipe at `path`, and returns the result of `run` with all that was written to the
/// pipe meanwhile.
fn while_reading_pipe<T>(path: &Path, run: impl FnOnce() -> Result<T>) -> Result<(T, Vec<u8>)> {
    let action: &str = "read a test report from a pipe";
    nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR).could_not(action)?;
    // While this end is open, the reader waits for the next writer and sees no end of the file.
    let kept_open = File::options().read(true).write(true).open(path);
    let kept_open: File = kept_open.could_not(action)?;
    let mut pipe: File = File::open(path).could_not(action)?;
    std::thread::scope(|scope| {
        let reading = scope.spawn(move || {
            let mut bytes: Vec<u8> = Vec::new();
            let mut bounded = (&mut pipe).take(REPORT_BYTES);
            bounded.read_to_end(&mut bytes).could_not(action)?;
            io::copy(&mut pipe, &mut io::sink()).could_not(action)?;
            Ok(bytes)
        });
        let result: Result<T> = run();
        drop(kept_open);
        let bytes: Vec<u8> = super::join_test_thread(reading)?;
        Ok((result?, bytes))
    })
}

/// Reads a file named `RUNNER-….json`, as our reporters write them. Other files are passed over.
fn read_json_report(path: &Path, collector: &mut Collector) -> Result<()> {
    let name: String = files::name(path);
    let runner = name.split('-').next().unwrap_or_default().parse();
    match runner {
        Ok(runner) if name.ends_with(".json") && path.is_file() => {
            collector.read_jest_json(runner, &read_bounded(path)?)
        }
        _ => Ok(()),
    }
}

fn read_bounded(path: &Path) -> Result<Vec<u8>> {
    if path.metadata().is_ok_and(|file| file.len() > REPORT_BYTES) {
        return Err(Error::invalid(format!("{} is too large", path.display())));
    }
    Ok(files::read(path)?.unwrap_or_default())
}

/// A file, as it was written at one time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FileVersion {
    path: PathBuf,
    modified: Option<SystemTime>,
}

/// The files under `top` that `wanted` covers.
fn find_files(top: &Path, wanted: &PathSet) -> BTreeSet<FileVersion> {
    let mut found: BTreeSet<FileVersion> = BTreeSet::new();
    if wanted.is_empty() {
        return found;
    }
    let entries = walkdir::WalkDir::new(top)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules")
        .filter_map(|entry| entry.or_log("look for JUnit files"));
    for entry in entries {
        let relative: &Path = entry.path().strip_prefix(top).unwrap_or(entry.path());
        if entry.file_type().is_file() && wanted.covers(relative) {
            let metadata = entry.metadata().or_log("look at a JUnit file");
            found.insert(FileVersion {
                modified: metadata.and_then(|metadata| metadata.modified().ok()),
                path: entry.into_path(),
            });
        }
    }
    found
}
