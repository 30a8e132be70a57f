use console::style;
use serde_json::json;

use super::ui::{Exit, Ui};
use crate::engine::Logged;
use crate::error::Result;
use crate::text;

/// List the journal's events, oldest first
#[derive(clap::Args)]
pub struct Args {
    /// Only this block's
    id: Option<String>,
    /// Only the last N [default: 200, and with --json all]
    #[arg(short = 'n', long, value_name = "N")]
    max_count: Option<usize>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    let block = args.id.map(|id| engine.look()?.block(Some(&id))).transpose()?;
    if block.is_none() && engine.remote.is_some() {
        engine.look()?;
    }
    let events = engine.history(block.as_ref(), args.max_count.unwrap_or(if ui.json { usize::MAX } else { 200 }))?;
    ui.result(&json!({"events": events}), || {
        if events.is_empty() { "Nothing has happened yet.".to_owned() } else { render(&events, false) }
    })
}

/// One line for each event or, `in_full`, as many as it takes.
pub fn render(events: &[Logged], in_full: bool) -> String {
    let zone = jiff::tz::TimeZone::system();
    let line = |Logged { time, event }: &Logged| {
        let words = if in_full {
            text::indent(&event.describe()?, &" ".repeat(23)).trim_start().to_owned()
        } else {
            event.headline()?
        };
        Some(format!("{}  {words}", style(time.to_zoned_datetime(zone.clone()).strftime("%F %T")).dim()))
    };
    events.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}
