//! What `start` asks on a terminal before it begins. Each question has a flag, which skips it.

use std::io::Write;

use console::style;

use super::{Args, scope};
use crate::cli::ui;
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::fleet::{self, RunOptions};
use crate::project::Role;
use crate::text;

pub fn ask(engine: &Engine, defaults: &RunOptions, args: &mut Args) -> Result<()> {
    let view = engine.view()?;
    let standings = view.standings();
    let ready = view.ready(&standings).count();
    if ready == 0 && view.state.in_flight.is_empty() {
        return Ok(());
    }
    if args.scope.is_none() {
        let (ready, resumed) = (text::count(ready, "block"), view.state.in_flight.len());
        ui::print(&format!("{ready} ready, and {resumed} in flight. Asking the aide…"));
        let advice = fleet::advise(engine, &defaults.crew).unwrap_or_else(|error| {
            ui::warn(&format!("the aide could not be asked: {error}"));
            None
        });
        if let Some(advice) = advice {
            let first = advice.subject.map(|block| format!(" (start with {block})")).unwrap_or_default();
            ui::print(&format!(
                "{}{first}\n{}",
                style("The aide advises").bold(),
                text::indent(&text::clip(&advice.text, 2000), "  ")
            ));
        }
        args.scope = question("Scope: which blocks?", "all", |line| {
            let names: Vec<String> = line.split(',').map(String::from).collect();
            scope(&view, &names).map(|_| names)
        })?;
    }
    if args.workers.is_none() {
        let number = |line: &str| line.parse().map_err(|_| Error::invalid("give a whole number, 1 or more"));
        args.workers = question("How many workers?", &defaults.workers.to_string(), number)?;
    }
    if !args.ask_before_merge {
        let yes_or_no = |line: &str| match &*line.to_lowercase() {
            "y" | "yes" => Ok(true),
            "n" | "no" => Ok(false),
            _ => Err(Error::invalid("say yes or no")),
        };
        args.ask_before_merge = question("Ask before each merge?", "no", yes_or_no)?.unwrap_or_default();
    }
    if args.agent.model.is_none() {
        let default = [Role::Worker, Role::Reviewer].map(|role| defaults.crew.name(role)).join(", ");
        let models = |line: &str| {
            Ok(line.split([',', ' ']).filter(|model| !model.is_empty()).map(String::from).collect::<Vec<_>>())
        };
        let mut models = question("Models: one for all, or the worker's and the reviewer's?", &default, models)?
            .into_iter()
            .flatten();
        args.agent.model = models.next();
        args.reviewer_model = args.reviewer_model.take().or(models.next());
    }
    Ok(())
}

/// Asks until `read` accepts the answer. None for the default.
fn question<T>(text: &str, default: &str, read: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    loop {
        let (mut stdout, mut line) = (std::io::stdout(), String::new());
        let asked = write!(stdout, "{} [{default}] ", style(text).bold()).and_then(|()| stdout.flush());
        if asked.and_then(|()| std::io::stdin().read_line(&mut line)).could_not("read your answer")? == 0 {
            return Err(Error::operator("the input ended, so nothing was started").help("--yes takes the defaults"));
        }
        match Some(line.trim()).filter(|line| !line.is_empty()).map(&read).transpose() {
            Ok(answer) => return Ok(answer),
            Err(error) => ui::print(&format!("  {}", error.message)),
        }
    }
}
