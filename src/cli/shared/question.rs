//! Asks the person at the terminal.

use std::io::{BufRead, Write};
use std::os::fd::AsFd;

use console::style;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::ui;
use crate::error::{Context, Error, Result};

/// Asks until `read` accepts the answer. None for the default.
pub fn question<T>(
    text: &str,
    default: &str,
    read: impl Fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    loop {
        let (mut stdout, mut line) = (std::io::stdout(), String::new());
        let asked =
            write!(stdout, "{} [{default}] ", style(text).bold()).and_then(|()| stdout.flush());
        if asked
            .and_then(|()| std::io::stdin().read_line(&mut line))
            .could_not("read your answer")?
            == 0
        {
            return Err(input_ended());
        }
        match Some(line.trim())
            .filter(|line| !line.is_empty())
            .map(&read)
            .transpose()
        {
            Ok(answer) => return Ok(answer),
            Err(error) => ui::print(&format!("  {}", error.message)),
        }
    }
}

pub fn yes_or_no(text: &str, default: bool) -> Result<bool> {
    let read = |line: &str| match &*line.to_lowercase() {
        "y" | "yes" => Ok(true),
        "n" | "no" => Ok(false),
        _ => Err(Error::invalid("say yes or no")),
    };
    Ok(question(text, if default { "yes" } else { "no" }, read)?.unwrap_or(default))
}

/// Drops each Enter that was pressed during a wait, so that none answers a question which nobody
/// has seen yet.
pub fn discard_early_enters() -> Result<()> {
    const MOST: usize = 100;
    let mut stdin = std::io::stdin().lock();
    for _ in 0..MOST {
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
