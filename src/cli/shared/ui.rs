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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(u8);

impl Exit {
    pub const DONE: Self = Self(0);

    /// Git's 1 is an answer, as to `--exit-code`. Any other failure is taken for bad usage.
    pub fn of_git(status: i32) -> Self {
        Self::unless(
            status == 0,
            if status == 1 {
                Kind::Refused
            } else {
                Kind::Invalid
            },
        )
    }

    /// Success if `ok`, and otherwise the status of an error of this kind.
    pub fn unless(ok: bool, kind: Kind) -> Self {
        if ok {
            Self::DONE
        } else {
            Self(kind.exit_status())
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

/// Where a command's output goes, and in which form.
#[derive(Default)]
pub struct Ui {
    pub json: bool,
    /// What this command has recorded, for its JSON.
    pub(super) events: Arc<Mutex<Vec<Event>>>,
}

impl Ui {
    /// The engine of the repository around us, which tells what it records as it goes.
    pub fn engine(&self) -> Result<Engine> {
        self.engine_at(Path::new("."))
    }

    pub fn engine_at(&self, dir: &Path) -> Result<Engine> {
        let (json, events) = (self.json, Arc::clone(&self.events));
        Engine::open(
            dir,
            Runner::default(),
            Notices::to(move |notice| match notice {
                Notice::Recorded(event) => {
                    if let Some(line) = event_line(&event).filter(|_| !json) {
                        print(&line);
                    }
                    events.lock().extend(event.describe().map(|_| event));
                }
                Notice::Busy { doing, .. } => eprint(
                    &style(format!("{}…", text::printable(&doing)))
                        .for_stderr()
                        .dim()
                        .to_string(),
                ),
                Notice::Activity { .. } => {}
                Notice::Warning(warning) => warn(&warning),
            }),
        )
    }

    /// The engine of the repository at `dir`, for a long command that says what it is doing and not
    /// what it records.
    pub fn narrating_engine(&self, dir: &Path) -> Result<Engine> {
        let json: bool = self.json;
        Engine::open(
            dir,
            Runner::default(),
            Notices::to(move |notice| match notice {
                Notice::Busy { doing, .. } if json => eprint(&text::printable(&doing)),
                Notice::Busy { doing, .. } => print(&text::printable(&doing)),
                Notice::Warning(warning) => warn(&warning),
                Notice::Recorded(_) | Notice::Activity { .. } => {}
            }),
        )
    }

    /// Prints what is not the result: to stdout, unless that is kept for JSON.
    pub fn say(&self, lines: &str) {
        if self.json {
            eprint(lines)
        } else {
            print(lines)
        }
    }

    /// The engine for a lifecycle command, which says in its own words what it has recorded.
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

    /// Whether someone is there to be asked.
    pub fn is_attended(&self) -> bool {
        !self.json && std::io::stdout().is_terminal() && std::io::stdin().is_terminal()
    }

    pub fn events(&self) -> Value {
        json!(*self.events.lock())
    }

    /// The blocks that this command has recorded something about.
    pub fn blocks(&self) -> BTreeSet<BlockName> {
        let events = self.events.lock();
        events.iter().filter_map(Event::block).cloned().collect()
    }

    /// Prints the command's result.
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

    pub fn fail(&self, error: &Error) -> Exit {
        diagnose(error);
        if self.json {
            print(&json!({"ok": false, "error": error_json(error)}).to_string());
        }
        Exit::failure(error.kind)
    }
}

pub fn error_json(error: &Error) -> Value {
    let (file, line) = error
        .place
        .as_ref()
        .map(|place| (&place.file, place.line))
        .unzip();
    json!({"kind": error.kind, "message": error.message, "help": error.help, "file": file, "line": line})
}

pub fn diagnose(error: &Error) {
    let theme = if console::colors_enabled_stderr() {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    // Wrapping would break the commands that are there to be copied.
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
    let mut report = String::new();
    eprint(
        &handler
            .render_report(&mut report, error)
            .map_or_else(|_| error.in_full(), |()| report.trim_end().to_owned()),
    );
}

/// An event for a person to read; None for one that they need not.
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

/// The line that ends a command's output.
pub fn next(step: &(impl Display + ?Sized)) -> String {
    format!("{} {step}", style("Next:").cyan())
}

/// A reader that has gone away, such as `head`, is no error of ours.
pub fn print(lines: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{lines}");
}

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

/// On Ctrl-C or a request to end: kills agents and tests, runs `farewell`, and exits. The state
/// needs no tidying.
pub fn on_interrupt(farewell: impl FnOnce() + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).could_not("listen for Ctrl-C")?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            process::stop_everything();
            farewell();
            std::process::exit(128 + signal);
        }
    });
    Ok(())
}
