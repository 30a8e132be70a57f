//! Generates `docs/commands.md` from the commands themselves, and checks that it is current.

use clap::{Arg, Command};

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from src/cli by: UPDATE_DOCS=1 cargo test reference -->

`ID` is a block's id or name. Every command takes `--json`; [scripting](scripting.md) has the shapes and exit statuses.
";

fn describe(argument: &Arg) -> String {
    let choices: Vec<String> = argument
        .get_possible_values()
        .iter()
        .map(|value| format!("`{}`", value.get_name()))
        .collect();
    let choices = Some(format!("One of {}", choices.join(", ")))
        .filter(|_| argument.get_action().takes_values() && !choices.is_empty());
    let help: Vec<String> = argument
        .get_help()
        .map(ToString::to_string)
        .into_iter()
        .chain(choices)
        .collect();
    let default = argument
        .get_default_values()
        .first()
        .filter(|_| argument.get_action().takes_values());
    let default = default
        .map(|value| format!(" [default: {}]", value.display()))
        .unwrap_or_default();
    let short = argument
        .get_short()
        .map(|letter| format!("`-{letter}`, "))
        .unwrap_or_default();
    format!("| {short}`{argument}` | {}{default} |\n", help.join(". "))
}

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
    let rows: String = arguments.map(describe).collect();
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

fn sections(command: &Command) -> String {
    command
        .get_subcommands()
        .filter(|inner| inner.get_name() != "help")
        .map(section)
        .collect()
}

#[test]
fn the_command_reference_is_current() {
    let cli = super::in_full();
    let (page, path) = (
        INTRODUCTION.to_owned() + &sections(&cli),
        concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md"),
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "run: UPDATE_DOCS=1 cargo test reference"
    );
}
