//! What `start` asks on a terminal before it begins. Each question has a flag, which skips it.

use console::style;

use super::{Args, scope};
use crate::cli::shared::question::{question, yes_or_no};
use crate::cli::shared::ui;
use crate::engine::Engine;
use crate::error::{Error, Result};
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
        ui::print(&format!(
            "{ready} ready, and {resumed} in flight. Asking the aide…"
        ));
        let advice = fleet::advise(engine, &defaults.crew).unwrap_or_else(|error| {
            ui::warn(&format!("the aide could not be asked: {error}"));
            None
        });
        if let Some(advice) = advice {
            let first = advice
                .subject
                .map(|block| format!(" (start with {block})"))
                .unwrap_or_default();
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
        let number = |line: &str| {
            line.parse()
                .map_err(|_| Error::invalid("give a whole number, 1 or more"))
        };
        args.workers = question("How many workers?", &defaults.workers.to_string(), number)?;
    }
    if !args.ask_before_merge {
        args.ask_before_merge = yes_or_no("Ask before each merge?", false)?;
    }
    if args.crew.agent.model.is_none() {
        let default = [Role::Worker, Role::Reviewer]
            .map(|role| defaults.crew.name(role))
            .join(", ");
        let models = |line: &str| {
            Ok(line
                .split([',', ' '])
                .filter(|model| !model.is_empty())
                .map(String::from)
                .collect::<Vec<_>>())
        };
        let mut models = question(
            "Models: one name for all, or the worker's, a comma and the reviewer's?",
            &default,
            models,
        )?
        .into_iter()
        .flatten();
        args.crew.agent.model = models.next();
        args.crew.reviewer_model = args.crew.reviewer_model.take().or(models.next());
    }
    Ok(())
}
