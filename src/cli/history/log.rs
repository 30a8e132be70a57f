use console::style;
use serde_json::json;

use super::follow;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::report::Logged;
use crate::error::Result;
use crate::state::Event;
use crate::text;

/// List the journal's events, oldest first
#[derive(clap::Args)]
pub struct Args {
    /// Only this block's
    id: Option<String>,
    /// Only the last N [default: 200, and with --json all]
    #[arg(short = 'n', long, value_name = "N")]
    max_count: Option<usize>,
    /// Go on printing events, and what agents do, as they happen; with --json, one object on each
    /// line
    #[arg(long, short)]
    follow: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    let block = args
        .id
        .map(|id| engine.block_in(&engine.fresh_view()?, Some(&id)))
        .transpose()?;
    if block.is_none() && engine.trunk.remote.is_some() {
        engine.fresh_view()?;
    }
    if args.follow {
        return follow::follow(&engine, ui, block.as_ref(), args.max_count.unwrap_or(10));
    }
    let events = engine.reports.reporter.history(
        block.as_ref(),
        args.max_count
            .unwrap_or(if ui.json { usize::MAX } else { 200 }),
    )?;
    ui.result(&json!({"events": events}), || {
        if events.is_empty() {
            "Nothing has happened yet.".to_owned()
        } else {
            render(&events, Event::headline)
        }
    })
}

/// Each event in full, on as many lines as it takes.
pub fn render_in_full(events: &[Logged]) -> String {
    render(events, |event| {
        Some(
            text::indent(&event.describe()?, &" ".repeat(23))
                .trim_start()
                .to_owned(),
        )
    })
}

pub fn render(events: &[Logged], words: impl Fn(&Event) -> Option<String>) -> String {
    let line =
        |Logged { time, event }: &Logged| Some(format!("{}  {}", clock(*time), words(event)?));
    events
        .iter()
        .filter_map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn clock(time: jiff::Timestamp) -> String {
    style(
        time.to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%F %T"),
    )
    .dim()
    .to_string()
}
