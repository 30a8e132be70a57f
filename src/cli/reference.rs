//! Generates `docs/commands.md` from the commands themselves, and checks that it is current.

use clap::{Arg, Command};

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from src/cli by: UPDATE_DOCS=1 cargo test reference -->

`ID` is a block's id or name. Every command takes `--json`; [scripting](reference/scripting.md) has the \
shapes and exit statuses.
";

/// Renders one argument as a row of its command's table.
fn argument_row(argument: &Arg) -> String {
    let takes_values = argument.get_action().takes_values();
    let choices: Vec<String> = argument
        .get_possible_values()
        .iter()
        .map(|value| format!("`{}`", value.get_name()))
        .collect();

    let mut help: Vec<String> = Vec::new();
    help.extend(argument.get_help().map(ToString::to_string));
    if takes_values && !choices.is_empty() {
        help.push(format!("One of {}", choices.join(", ")));
    }
    let default = match argument.get_default_values().first() {
        Some(value) if takes_values => format!(" [default: {}]", value.display()),
        _ => String::new(),
    };
    let short = match argument.get_short() {
        Some(letter) => format!("`-{letter}`, "),
        None => String::new(),
    };
    format!("| {short}`{argument}` | {}{default} |\n", help.join(". "))
}

/// Renders a command's section of the page, followed by those of its subcommands.
fn section(command: &Command) -> String {
    let usage = command
        .clone()
        .render_usage()
        .to_string()
        .replace("Usage: ", "")
        .replace("\n       ", "\n    ");
    let about = command
        .get_long_about()
        .or(command.get_about())
        .map(ToString::to_string)
        .unwrap_or_default();
    let arguments = command
        .get_arguments()
        .filter(|argument| !["help", "json"].contains(&argument.get_id().as_str()));
    let rows: String = arguments.map(argument_row).collect();
    let table = if rows.is_empty() {
        rows
    } else {
        format!("\n| argument | meaning |\n|---|---|\n{rows}")
    };
    let name = command
        .get_bin_name()
        .unwrap_or_default()
        .trim_start_matches("git tron ");
    format!(
        "\n## {name}\n\n{about}\n\n    {usage}\n{table}{}",
        sections(command)
    )
}

/// Renders a section for each subcommand of `command`.
fn sections(command: &Command) -> String {
    command
        .get_subcommands()
        .filter(|inner| inner.get_name() != "help")
        .map(section)
        .collect()
}

#[test]
fn the_command_reference_is_current() {
    let cli = super::build_all_commands();
    let page = INTRODUCTION.to_owned() + &sections(&cli);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "run: UPDATE_DOCS=1 cargo test reference"
    );
}
