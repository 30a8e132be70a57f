//! Asks the person at the terminal.

use std::io::Write;

use console::style;

use super::ui;
use crate::error::{Context, Error, Result};

/// Asks until `read` accepts the answer. None for the default.
pub fn question<T>(text: &str, default: &str, read: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    loop {
        let (mut stdout, mut line) = (std::io::stdout(), String::new());
        let asked = write!(stdout, "{} [{default}] ", style(text).bold()).and_then(|()| stdout.flush());
        if asked.and_then(|()| std::io::stdin().read_line(&mut line)).could_not("read your answer")? == 0 {
            return Err(Error::operator("the input ended, so nothing was started")
                .help("a flag answers each question; -h lists them"));
        }
        match Some(line.trim()).filter(|line| !line.is_empty()).map(&read).transpose() {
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
