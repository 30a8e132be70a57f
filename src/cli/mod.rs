//! The command line: parse a request, call the engine, render the result. Each command has a file
//! of its own, in the folder of its group on the page that `git tron -h` shows.

mod authoring;
mod by_hand;
mod everyday;
mod help;
mod history;
mod logging;
#[cfg(test)]
mod reference;
mod seat;
mod setup;
mod shared;
mod steering;
mod test_first;
mod upkeep;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::shared::ui::{self, Exit, Ui};
use crate::error::{Error, Kind, Result};

/// Has coding agents build a goal or a backlog, and tests and reviews each piece before it lands
#[derive(Parser)]
#[command(name = "git-tron", bin_name = "git tron", version)]
#[command(max_term_width = 110, after_help = AFTER_HELP)]
struct Cli {
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
New here? `git tron sim project-goal` shows a whole run with scripted agents, and \
`git tron COMMAND -h` tells of one command.

Exit status: 0 done, 1 refused by a gate or a rule, 2 bad usage or a broken project, \
3 the operator is needed.";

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
    Tested: by_hand::tested,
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
    Revise: steering::revise,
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

/// Builds every command, with its help. An ordinary call builds only the command that was typed.
fn build_all_commands() -> clap::Command {
    let mut command = Cli::command();
    command.build();
    command
}

/// Runs the command that was typed, and returns its exit status.
pub fn main() -> ExitCode {
    if let Some(error) = crate::process::sandbox::launch_if_asked() {
        ui::eprint(&format!("Landlock could not confine the command: {error}"));
        return ExitCode::FAILURE;
    }
    logging::start();
    let cli = match parse_arguments() {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() => return report_bad_usage(&usage).into(),
        Err(help) => help.exit(),
    };

    let ui = Ui::new(cli.json);
    let exit = seat::pass_on(&cli.command).and_then(|relayed| match relayed {
        Some(exit) => Ok(exit),
        None => cli.command.run(&ui),
    });
    exit.unwrap_or_else(|error| ui.fail(&error)).into()
}

/// Parses the command line. Clap reports a request for help as an error too, so after an error the
/// line is parsed again with every command built and with the grouped help page.
fn parse_arguments() -> Result<Cli, clap::Error> {
    Cli::try_parse().map_err(|first_error| {
        let second_try = help::grouped(build_all_commands()).try_get_matches();
        second_try.err().unwrap_or(first_error)
    })
}

/// Prints clap's complaint about the command line, also as JSON if `--json` is on it.
fn report_bad_usage(usage: &clap::Error) -> Exit {
    let wants_json = std::env::args_os().any(|arg| arg == "--json");
    if wants_json {
        let message = usage.to_string();
        let error = Error::invalid(message.trim_start_matches("error: ").trim_end());
        return Ui::new(wants_json).fail(&error);
    }

    let rendered = usage.render();
    let text = if console::colors_enabled_stderr() {
        rendered.ansi().to_string()
    } else {
        rendered.to_string()
    };
    let text = text.trim_end();

    // Git answers `git tron --help` itself, from a man page that may not be installed. So the last
    // line suggests `-h` instead.
    let (body, last_line) = text.split_at(text.rfind('\n').unwrap_or(0));
    ui::eprint(&format!("{body}{}", last_line.replace("--help", "-h")));
    Exit::failure(Kind::Invalid)
}
