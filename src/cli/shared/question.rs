//! Asks the person at the terminal.

use std::io::{BufRead, Write};
use std::os::fd::AsFd;

use console::style;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::ui;
use crate::error::{Context, Error, Result};

/// Asks until `parse` accepts the answer. Returns None for an empty answer, which takes the
/// default.
pub fn question<T>(
    text: &str,
    default: &str,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    loop {
        let line = prompt_for_line(text, default).could_not("read your answer")?;
        if line.is_empty() {
            return Err(input_ended());
        }
        let line = line.trim();
        if line.is_empty() {
            return Ok(None);
        }
        match parse(line) {
            Ok(answer) => return Ok(Some(answer)),
            Err(error) => ui::print(&format!("  {}", error.message)),
        }
    }
}

/// Prints the question, and reads one line with its newline. The line is empty if stdin has ended.
fn prompt_for_line(text: &str, default: &str) -> std::io::Result<String> {
    let mut stdout = std::io::stdout();
    write!(stdout, "{} [{default}] ", style(text).bold())?;
    stdout.flush()?;

    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    Ok(line)
}

/// The answer to a yes-or-no question that Enter alone gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultAnswer {
    Yes,
    No,
}

/// Asks a yes-or-no question, and returns true for yes.
pub fn yes_or_no(text: &str, default: DefaultAnswer) -> Result<bool> {
    let parse = |line: &str| match &*line.to_lowercase() {
        "y" | "yes" => Ok(true),
        "n" | "no" => Ok(false),
        _ => Err(Error::invalid("say yes or no")),
    };
    let default_is_yes = default == DefaultAnswer::Yes;
    let answer = question(text, if default_is_yes { "yes" } else { "no" }, parse)?;
    Ok(answer.unwrap_or(default_is_yes))
}

/// Drops each Enter that was pressed during a wait, so that none answers a question which nobody
/// has seen yet.
pub fn discard_early_enters() -> Result<()> {
    const MAX_ENTERS: usize = 100;
    let mut stdin = std::io::stdin().lock();
    for _ in 0..MAX_ENTERS {
        let waiting = poll(
            &mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)],
            PollTimeout::ZERO,
        );
        if waiting.could_not("look at the terminal")? == 0 {
            break;
        }
        match stdin.fill_buf().could_not("read your answer")? {
            b"\n" => stdin.consume(1),
            b"" => return Err(input_ended()),
            _ => break,
        }
    }
    Ok(())
}

fn input_ended() -> Error {
    Error::operator("the input ended, so nothing was started")
        .help("--yes takes the default for each question")
}
