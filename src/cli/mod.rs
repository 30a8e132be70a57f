//! The command line: parse a request, call the engine, render the result. One file per command.

mod everyday;
mod authoring;
mod steering;
mod history;
mod by_hand;
mod test_first;
mod setup;
mod upkeep;
mod shared;
mod help;
mod logging;
#[cfg(test)]
mod reference;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::shared::ui::{self, Exit, Ui};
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
    ($($variant:ident: $group:ident::$module:ident,)*) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        enum Command {
            $($variant(Box<$group::$module::Args>),)*
        }

        impl Command {
            fn run(self, ui: &Ui) -> Result<Exit> {
                match self {
                    $(Self::$variant(args) => $group::$module::run(*args, ui),)*
                }
            }
        }
    };
}

commands! {
    Init: setup::init,
    Plan: authoring::plan,
    New: authoring::new,
    Import: authoring::import,
    Lint: authoring::lint,
    Doctor: setup::doctor,
    Status: everyday::status,
    Next: by_hand::next,
    Show: history::show,
    Log: history::log,
    Audit: history::audit,
    Report: history::report,
    Start: everyday::start,
    Watch: everyday::watch,
    Pause: steering::pause,
    Resume: steering::resume,
    Stop: steering::stop,
    Attach: steering::attach,
    Diff: everyday::diff,
    Sim: everyday::sim,
    Assign: by_hand::assign,
    Finish: by_hand::finish,
    Prove: history::prove,
    Done: by_hand::done,
    Confirm: by_hand::confirm,
    Review: by_hand::review,
    Approve: by_hand::approve,
    Reject: by_hand::reject,
    Merged: by_hand::merged,
    Wrapped: by_hand::wrapped,
    Land: by_hand::land,
    Ask: by_hand::ask,
    Say: by_hand::say,
    Tell: steering::tell,
    Answer: everyday::answer,
    Allow: steering::allow,
    Retry: steering::retry,
    Drop: steering::drop,
    Undo: steering::undo,
    Accept: steering::accept,
    Adopt: steering::adopt,
    Gc: upkeep::gc,
    Sync: upkeep::sync,
    Hooks: setup::hooks,
    Hook: setup::hook,
    Task: test_first::task,
    Tdd: test_first::tdd,
    Verify: test_first::verify,
    Phase: test_first::phase,
    Bug: test_first::bug,
    Mcp: test_first::mcp,
    Completions: setup::completions,
    Man: setup::man,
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
            return Exit::failure(Kind::Invalid).into();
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
