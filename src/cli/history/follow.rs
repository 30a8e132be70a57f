//! `log --follow`: events, and what agents do, as they happen.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use console::style;
use serde_json::json;

use super::log;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::Engine;
use crate::engine::live::{TranscriptLine, TranscriptReader};
use crate::engine::report::Logged;
use crate::error::Result;
use crate::project::BlockName;
use crate::state::Event;

const TICK: Duration = Duration::from_millis(200);
/// How often a team's remote is asked for news.
pub const FETCH_EVERY: Duration = Duration::from_secs(10);
/// How much is shown of a turn that is under way already.
const RECENT_BYTES: u64 = 4000;

/// Prints the last `earlier` events, and then all that follows, until nobody reads it.
pub fn follow(engine: &Engine, ui: &Ui, only: Option<&BlockName>, earlier: usize) -> Result<Exit> {
    let is_wanted = |block: Option<&BlockName>| only.is_none() || block == only;
    let (mut seen, mut events) = (
        engine.tips()?[0],
        engine.reports.reporter.history(only, earlier)?,
    );
    let view = engine.view()?;
    let mut blocks: Vec<BlockName> = view.state.in_flight.keys().cloned().collect();
    let (mut readers, mut fetched) = (BTreeMap::<PathBuf, TranscriptReader>::new(), Instant::now());
    for block in view.project.register.rows().iter().map(|row| &row.block) {
        let paths: Vec<PathBuf> = engine.runs.live.transcripts(block)?;
        let latest: Option<PathBuf> = paths
            .last()
            .filter(|_| view.is_being_worked_on(block))
            .cloned();
        for path in paths {
            let shown: u64 = if latest.as_ref() == Some(&path) {
                RECENT_BYTES
            } else {
                0
            };
            readers.insert(path.clone(), TranscriptReader::new(path, shown));
        }
    }
    loop {
        let mut timed = Vec::new();
        blocks.extend(
            events
                .iter()
                .filter_map(|logged| logged.event.block())
                .cloned(),
        );
        blocks.sort();
        blocks.dedup();
        for block in blocks.iter().filter(|block| is_wanted(Some(block))) {
            for path in engine.runs.live.transcripts(block)? {
                let reader = readers
                    .entry(path.clone())
                    .or_insert_with(|| TranscriptReader::new(path, u64::MAX));
                timed.extend(
                    reader
                        .read()?
                        .iter()
                        .map(|line| (line.time, activity(ui, block, line))),
                );
            }
        }
        timed.extend(
            events
                .iter()
                .filter(|logged| is_wanted(logged.event.block()))
                .map(|logged| (logged.time, event(ui, logged))),
        );
        timed.sort_by_key(|(time, _)| *time);
        if timed
            .iter()
            .try_for_each(|(_, line)| writeln!(std::io::stdout(), "{line}"))
            .is_err()
        {
            return Ok(Exit::DONE);
        }
        if !events.is_empty() {
            blocks = engine.view()?.state.in_flight.into_keys().collect();
        }
        std::thread::sleep(TICK);
        if engine.trunk.remote.is_some() && fetched.elapsed() > FETCH_EVERY {
            fetched = engine.fresh_view().map(|_| Instant::now())?;
        }
        let tip = engine.tips()?[0];
        events = if tip == seen {
            Vec::new()
        } else {
            engine.reports.reporter.history_between(seen, tip)?
        };
        seen = tip;
    }
}

fn event(ui: &Ui, logged: &Logged) -> String {
    if ui.json {
        json!(logged).to_string()
    } else {
        log::render(std::slice::from_ref(logged), Event::headline)
    }
}

fn activity(
    ui: &Ui,
    block: &BlockName,
    TranscriptLine { time, kind, text }: &TranscriptLine,
) -> String {
    if ui.json {
        return json!({"time": time, "event": "activity", "block": block, "kind": kind, "text": text}).to_string();
    }
    format!(
        "{}  {block} {} {text}",
        log::clock(*time),
        style(format!("{kind}>")).dim()
    )
}
