//! The command line: parse a request, call the engine, render the result. One file per command.

mod accept;
mod adopt;
mod allow;
mod answer;
mod approve;
mod ask;
mod assign;
mod attach;
mod audit;
mod bug;
mod choice;
mod completions;
mod confirm;
mod crew;
mod diff;
mod doctor;
mod done;
mod drop;
mod finish;
mod follow;
mod gc;
mod help;
mod hook;
mod hooks;
mod import;
mod init;
mod land;
mod lint;
mod log;
mod logging;
mod man;
mod mcp;
mod merged;
mod new;
mod next;
mod pause;
mod phase;
mod plan;
mod prove;
mod question;
#[cfg(test)]
mod reference;
mod reject;
mod report;
mod resume;
mod retry;
mod review;
mod say;
mod show;
mod sim;
mod start;
mod status;
mod stop;
mod sync;
mod table;
mod task;
mod tdd;
mod tell;
mod ui;
mod undo;
mod verb;
mod verify;
mod watch;
mod wrapped;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::ui::{Exit, Ui};
use crate::error::{Error, Kind, Result};

/// Has coding agents build a goal or a backlog, and tests and reviews each piece before it lands
#[derive(Parser)]
#[command(name = "git-tron", bin_name = "git tron", version, max_term_width = 110, after_help = AFTER_HELP)]
struct Cli {
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
New here? `git tron sim project-goal` shows a whole run with scripted agents, and `git tron COMMAND -h` tells of one command.

Exit status: 0 done, 1 refused by a gate or a rule, 2 bad usage or a broken project, 3 the operator is needed.";

/// Declares each command once: its variant, and the module with its `Args` and its `run`.
macro_rules! commands {
    ($($variant:ident: $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        enum Command {
            $($variant(Box<$module::Args>),)*
        }

        impl Command {
            fn run(self, ui: &Ui) -> Result<Exit> {
                match self {
                    $(Self::$variant(args) => $module::run(*args, ui),)*
                }
            }
        }
    };
}

commands! {
    Init: init,
    Plan: plan,
    New: new,
    Import: import,
    Lint: lint,
    Doctor: doctor,
    Status: status,
    Next: next,
    Show: show,
    Log: log,
    Audit: audit,
    Report: report,
    Start: start,
    Watch: watch,
    Pause: pause,
    Resume: resume,
    Stop: stop,
    Attach: attach,
    Diff: diff,
    Sim: sim,
    Assign: assign,
    Finish: finish,
    Prove: prove,
    Done: done,
    Confirm: confirm,
    Review: review,
    Approve: approve,
    Reject: reject,
    Merged: merged,
    Wrapped: wrapped,
    Land: land,
    Ask: ask,
    Say: say,
    Tell: tell,
    Answer: answer,
    Allow: allow,
    Retry: retry,
    Drop: drop,
    Undo: undo,
    Accept: accept,
    Adopt: adopt,
    Gc: gc,
    Sync: sync,
    Hooks: hooks,
    Hook: hook,
    Task: task,
    Tdd: tdd,
    Verify: verify,
    Phase: phase,
    Bug: bug,
    Mcp: mcp,
    Completions: completions,
    Man: man,
}

/// Every command, with its help. A run builds only the one that it is for.
fn in_full() -> clap::Command {
    let mut command = Cli::command();
    command.build();
    command
}

pub fn main() -> ExitCode {
    logging::start();
    let cli = match Cli::try_parse().map_err(|quick| {
        help::grouped(in_full())
            .try_get_matches()
            .err()
            .unwrap_or(quick)
    }) {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() && std::env::args_os().any(|arg| arg == "--json") => {
            return Ui {
                json: true,
                ..Ui::default()
            }
            .fail(&Error::invalid(
                usage.to_string().trim_start_matches("error: ").trim_end(),
            ))
            .into();
        }
        // Git answers `git tron --help` itself, from a man page that may not be installed.
        Err(usage) if usage.use_stderr() => {
            let text = usage.render();
            let text = if console::colors_enabled_stderr() {
                text.ansi().to_string()
            } else {
                text.to_string()
            };
            let (body, last) = text
                .trim_end()
                .split_at(text.trim_end().rfind('\n').unwrap_or(0));
            ui::eprint(&format!("{body}{}", last.replace("--help", "-h")));
            return Exit::unless(false, Kind::Invalid).into();
        }
        Err(help) => help.exit(),
    };
    let ui = Ui {
        json: cli.json,
        ..Ui::default()
    };
    cli.command
        .run(&ui)
        .unwrap_or_else(|error| ui.fail(&error))
        .into()
}
