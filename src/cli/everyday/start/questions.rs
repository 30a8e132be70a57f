//! What `start` asks on a terminal before it begins. Each question has a flag, which skips it.

use console::style;

use super::{Args, parse_scope};
use crate::cli::shared::question::{DefaultAnswer, question, yes_or_no};
use crate::cli::shared::ui;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::fleet::{self, Crew, RunOptions};
use crate::project::Role;
use crate::text;

/// Asks for what the flags leave open, and writes the answers into `args`. Nothing is asked if
/// there is no block to work on.
pub fn ask(engine: &Engine, defaults: &RunOptions, args: &mut Args) -> Result<()> {
    let view = engine.view()?;
    let standings = view.standings();
    let ready = view.ready(&standings).count();
    let in_flight = view.state.in_flight.len();
    if ready == 0 && in_flight == 0 {
        return Ok(());
    }

    if args.scope.is_none() {
        let ready = text::count(ready, "block");
        ui::print(&format!(
            "{ready} ready, and {in_flight} in flight. Asking the aide…"
        ));
        print_advice(engine, &defaults.crew);
        args.scope = question("Scope: which blocks?", "all", |line| {
            let names: Vec<String> = line.split(',').map(String::from).collect();
            parse_scope(&view, &names)?;
            Ok(names)
        })?;
    }
    if args.workers.is_none() {
        let number = |line: &str| {
            line.parse()
                .map_err(|_| Error::invalid("give a whole number, 1 or more"))
        };
        args.workers = question("How many workers?", &defaults.workers.to_string(), number)?;
    }
    if !args.ask_before_merge {
        args.ask_before_merge = yes_or_no("Ask before each merge?", DefaultAnswer::No)?;
    }
    if args.crew.agent.model.is_none() {
        let mut models = ask_for_models(&defaults.crew)?.into_iter();
        args.crew.agent.model = models.next();
        if args.crew.reviewer_model.is_none() {
            args.crew.reviewer_model = models.next();
        }
    }
    Ok(())
}

/// Asks the aide what to start with, and prints its advice. A failure is only a warning.
fn print_advice(engine: &Engine, crew: &Crew) {
    let advice = match fleet::advise(engine, crew) {
        Ok(Some(advice)) => advice,
        Ok(None) => return,
        Err(error) => {
            ui::warn(&format!("the aide could not be asked: {error}"));
            return;
        }
    };
    let first = match advice.subject {
        Some(block) => format!(" (start with {block})"),
        None => String::new(),
    };
    ui::print(&format!(
        "{}{first}\n{}",
        style("The aide advises").bold(),
        text::indent(&text::clip(&advice.text, 2000), "  ")
    ));
}

/// Returns the models that the operator names, the worker's first. An empty list keeps the
/// defaults.
fn ask_for_models(defaults: &Crew) -> Result<Vec<String>> {
    let default = [Role::Worker, Role::Reviewer]
        .map(|role| defaults.name(role))
        .join(", ");
    let prompt = "Models: one name for all, or the worker's, a comma and the reviewer's?";
    let answer = question(prompt, &default, |line| Ok(line.to_owned()))?.unwrap_or_default();
    let models = answer.split([',', ' ']).filter(|model| !model.is_empty());
    Ok(models.map(String::from).collect())
}
