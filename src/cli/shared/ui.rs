//! Writes to the terminal: results on stdout, as text or as JSON, and everything else on stderr.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::IsTerminal;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use console::style;
use miette::{GraphicalReportHandler, GraphicalTheme};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::{Engine, Notice, Notices};
use crate::error::{Context, Error, Kind, Result};
use crate::process::Runner;
use crate::project::BlockName;
use crate::state::{Event, PipelineEvent, Step};
use crate::{lifecycle, process, text};

/// The exit status of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(u8);

impl Exit {
    pub const DONE: Self = Self(0);

    /// Returns the status that stands for an error of this kind.
    pub fn failure(kind: Kind) -> Self {
        Self(kind.exit_status())
    }

    /// The status with which a command has ended that a relay ran for this process.
    pub fn relayed(status: u8) -> Self {
        Self(status)
    }

    /// Translates git's exit status. Git's 1 is an answer, as to `--exit-code`, and any other
    /// failure is taken for bad usage.
    pub fn of_git(status: i32) -> Self {
        match status {
            0 => Self::DONE,
            1 => Self::failure(Kind::Refused),
            _ => Self::failure(Kind::Invalid),
        }
    }

    /// Returns success if `ok`, and otherwise the status of an error of this kind.
    pub fn failure_unless(ok: bool, kind: Kind) -> Self {
        if ok { Self::DONE } else { Self::failure(kind) }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

/// Where a command's output goes, and in which form.
pub struct Ui {
    /// Whether stdout is kept for one JSON object.
    pub json: bool,
    /// The events that this command has recorded, for its JSON.
    events: Arc<Mutex<Vec<Event>>>,
}

impl Ui {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            events: Arc::default(),
        }
    }

    /// Opens the engine of the current folder, as [`Self::engine_at`] does.
    pub fn engine(&self) -> Result<Engine> {
        self.engine_at(Path::new("."))
    }

    /// Opens the engine of the pipeline that has the block `id`, which may be on a goal's branch.
    pub fn engine_for(&self, id: Option<&str>) -> Result<Engine> {
        self.engine()?.for_block(id)
    }

    /// Opens the engine of the repository around `dir`. Each event that the engine records is
    /// printed as it happens, unless the output is JSON, and is kept for [`Self::events`].
    pub fn engine_at(&self, dir: &Path) -> Result<Engine> {
        let json = self.json;
        let events = Arc::clone(&self.events);
        let listener = move |notice| match notice {
            Notice::Recorded(event) => {
                if !json && let Some(line) = event_line(&event) {
                    print(&line);
                }
                if event.describe().is_some() {
                    events.lock().push(*event);
                }
            }
            Notice::Busy { doing, .. } => {
                let line = format!("{}…", text::printable(&doing));
                eprint(&style(line).for_stderr().dim().to_string());
            }
            Notice::Activity { .. } => {}
            Notice::Warning(warning) => warn(&warning),
        };
        Engine::open(dir, Runner::default(), Notices::to(listener))
    }

    /// Opens the engine of the repository around `dir`, for a long command that prints what the
    /// engine is doing and not what it records. With a `goal_branch`, that is its trunk.
    pub fn narrating_engine(&self, dir: &Path, goal_branch: Option<&str>) -> Result<Engine> {
        let json: bool = self.json;
        let engine = Engine::open(
            dir,
            Runner::default(),
            Notices::to(move |notice| match notice {
                Notice::Busy { doing, .. } if json => eprint(&text::printable(&doing)),
                Notice::Busy { doing, .. } => print(&text::printable(&doing)),
                Notice::Warning(warning) => warn(&warning),
                Notice::Recorded(_) | Notice::Activity { .. } => {}
            }),
        )?;
        match goal_branch {
            Some(_) => engine.on_branch(goal_branch),
            None => Ok(engine),
        }
    }

    /// Prints what is not the result: to stdout, unless that is kept for JSON.
    pub fn say(&self, lines: &str) {
        if self.json {
            eprint(lines)
        } else {
            print(lines)
        }
    }

    /// Opens the engine for a lifecycle command, and starts to handle Ctrl-C. Only warnings are
    /// printed, since such a command says in its own words what it has recorded.
    pub fn lifecycle_engine(&self) -> Result<Engine> {
        on_interrupt(|| eprint("Interrupted, and nothing was recorded."))?;
        let listener = |notice| {
            if let Notice::Warning(warning) = notice {
                warn(&warning);
            }
        };
        Engine::open(
            &lifecycle::chosen_root().unwrap_or_else(|| ".".into()),
            Runner::default(),
            Notices::to(listener),
        )
    }

    /// Whether someone is at a terminal, and so can be asked a question.
    pub fn is_interactive(&self) -> bool {
        !self.json && std::io::stdout().is_terminal() && std::io::stdin().is_terminal()
    }

    /// Returns the events that this command has recorded, as a JSON array.
    pub fn events(&self) -> Value {
        json!(*self.events.lock())
    }

    /// Returns the blocks that this command has recorded an event about.
    pub fn affected_blocks(&self) -> BTreeSet<BlockName> {
        let events = self.events.lock();
        events.iter().filter_map(Event::block).cloned().collect()
    }

    /// Prints the command's result: `data` with `--json`, and otherwise the text from `prose`.
    pub fn result(&self, data: &impl Serialize, prose: impl FnOnce() -> String) -> Result<Exit> {
        let output = if self.json {
            serde_json::to_string(data).could_not("write JSON")?
        } else {
            prose()
        };
        if !output.is_empty() {
            print(output.trim_end());
        }
        Ok(Exit::DONE)
    }

    /// Prints the error that ends a command, and returns the exit status for it.
    pub fn fail(&self, error: &Error) -> Exit {
        diagnose(error);
        if self.json {
            print(&json!({"ok": false, "error": error_json(error)}).to_string());
        }
        Exit::failure(error.kind)
    }
}

/// Returns an error in the shape that `--json` gives it.
pub fn error_json(error: &Error) -> Value {
    let place = error.place.as_ref();
    json!({
        "kind": error.kind,
        "message": error.message,
        "help": error.help,
        "file": place.map(|place| &place.file),
        "line": place.map(|place| place.line),
    })
}

/// Prints an error or a warning on stderr, with its help and its place in a file.
pub fn diagnose(error: &Error) {
    let theme = if console::colors_enabled_stderr() {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    // Wrapping would break the commands that are there to be copied.
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
    let mut report = String::new();
    match handler.render_report(&mut report, error) {
        Ok(()) => eprint(report.trim_end()),
        Err(_) => eprint(&error.in_full()),
    }
}

/// Words an event for a person. Returns None for an event that they need not see.
pub fn event_line(event: &Event) -> Option<String> {
    let words = text::indent(&event.describe()?, "    ")
        .trim_start()
        .to_owned();
    Some(match event {
        Event::Block {
            step: Step::Entered { .. } | Step::Turned(_),
            ..
        } => return None,
        Event::Pipeline(
            PipelineEvent::Began
            | PipelineEvent::TrunkSeen { .. }
            | PipelineEvent::Advised { .. }
            | PipelineEvent::Consulted { .. }
            | PipelineEvent::Planned { .. }
            | PipelineEvent::GoalJudged { .. },
        ) => {
            return None;
        }
        Event::Block {
            block,
            step: Step::Confirmed { .. },
        } => {
            format!("{}: gave evidence for every criterion", style(block).bold())
        }
        Event::Block {
            block,
            step: Step::Finished(_),
        } => format!("{}: {}", style(block).bold(), style(words).green()),
        Event::Block { block, step } if step.is_setback() => {
            format!("{}: {}", style(block).bold(), style(words).yellow())
        }
        Event::Block { block, .. } => format!("{}: {words}", style(block).bold()),
        Event::Pipeline(_) => words,
    })
}

/// Renders the `Next:` line that ends a command's output.
pub fn next_step(step: &(impl Display + ?Sized)) -> String {
    format!("{} {step}", style("Next:").cyan())
}

/// Prints to stdout. A reader that has gone away, such as `head`, is no error of ours.
pub fn print(lines: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{lines}");
}

/// Prints to stderr, and ignores a failure to write as [`print`] does.
pub fn eprint(lines: &str) {
    let _ = writeln!(std::io::stderr().lock(), "{lines}");
}

pub fn warn(warning: &str) {
    eprint(&format!(
        "{} {}",
        style("warning:").for_stderr().yellow(),
        text::printable(warning)
    ));
}

/// On Ctrl-C or SIGTERM: kills agents and tests, runs `last_words`, and exits. The pipeline's state
/// needs no tidying.
pub fn on_interrupt(last_words: impl FnOnce() + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).could_not("listen for Ctrl-C")?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            process::stop_everything();
            last_words();
            std::process::exit(128 + signal);
        }
    });
    Ok(())
}
