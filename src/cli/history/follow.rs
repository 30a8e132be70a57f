//! `git tron log --follow`: prints events, and what agents do, as they happen.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use console::style;
use jiff::Timestamp;
use serde_json::json;

use super::events;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::Engine;
use crate::engine::live::{LiveTurns, TranscriptLine, TranscriptReader};
use crate::engine::report::Logged;
use crate::error::Result;
use crate::project::BlockName;
use crate::rules::View;

/// How long to sleep between two looks for news.
const TICK: Duration = Duration::from_millis(200);
/// How often a team's remote is asked for news.
pub const FETCH_EVERY: Duration = Duration::from_secs(10);
/// How much is shown of a turn that is under way already.
const RECENT_BYTES: u64 = 4000;

/// A line to print, with the time by which it is sorted.
struct TimedLine {
    time: Timestamp,
    text: String,
}

/// Prints the last `earlier` events, and then all that follows, until stdout is closed. With
/// `only`, it prints only what concerns that block.
pub fn follow(engine: &Engine, ui: &Ui, only: Option<&BlockName>, earlier: usize) -> Result<Exit> {
    let is_wanted = |block: Option<&BlockName>| only.is_none() || block == only;
    let reporter = &engine.reports.reporter;
    let mut seen_tip = engine.tips()?.journal;
    let mut new_events = reporter.history(only, earlier)?;
    let view = engine.view()?;
    let mut blocks: Vec<BlockName> = view.state.in_flight.keys().cloned().collect();
    let mut last_fetch = Instant::now();
    let mut transcripts = Transcripts::open(&engine.runs.live, &view)?;

    loop {
        let event_blocks = new_events.iter().filter_map(|logged| logged.event.block());
        blocks.extend(event_blocks.cloned());
        blocks.sort();
        blocks.dedup();

        let mut lines = Vec::new();
        for block in blocks.iter().filter(|block| is_wanted(Some(block))) {
            for line in transcripts.read_new_lines(block)? {
                lines.push(activity_line(ui, block, &line));
            }
        }
        for logged in &new_events {
            if is_wanted(logged.event.block()) {
                lines.push(event_line(ui, logged));
            }
        }
        lines.sort_by_key(|line| line.time);
        for line in &lines {
            let written = writeln!(std::io::stdout(), "{}", line.text);
            if written.is_err() {
                return Ok(Exit::DONE);
            }
        }

        if !new_events.is_empty() {
            blocks = engine.view()?.state.in_flight.into_keys().collect();
        }
        std::thread::sleep(TICK);
        if engine.trunk.remote.is_some() && last_fetch.elapsed() > FETCH_EVERY {
            engine.fresh_view()?;
            last_fetch = Instant::now();
        }

        let tip = engine.tips()?.journal;
        new_events = if tip == seen_tip {
            Vec::new()
        } else {
            reporter.history_between(seen_tip, tip)?
        };
        seen_tip = tip;
    }
}

/// The blocks' transcripts, and how far each has been read.
struct Transcripts<'a> {
    live: &'a LiveTurns,
    readers: BTreeMap<PathBuf, TranscriptReader>,
}

impl<'a> Transcripts<'a> {
    /// Skips all that has been written so far, except the end of each turn that is under way.
    fn open(live: &'a LiveTurns, view: &View) -> Result<Self> {
        let mut readers = BTreeMap::new();
        for row in view.project.register.rows() {
            let paths: Vec<PathBuf> = live.transcripts(&row.block)?;
            for path in &paths {
                let is_under_way =
                    paths.last() == Some(path) && view.is_being_worked_on(&row.block);
                let shown: u64 = if is_under_way { RECENT_BYTES } else { 0 };
                readers.insert(path.clone(), TranscriptReader::new(path.clone(), shown));
            }
        }
        Ok(Self { live, readers })
    }

    /// Reads what a block's transcripts have gained. A new transcript is read from its start.
    fn read_new_lines(&mut self, block: &BlockName) -> Result<Vec<TranscriptLine>> {
        let mut lines = Vec::new();
        for path in self.live.transcripts(block)? {
            let reader = self
                .readers
                .entry(path.clone())
                .or_insert_with(|| TranscriptReader::new(path, u64::MAX));
            lines.extend(reader.read()?);
        }
        Ok(lines)
    }
}

/// Renders an event of the journal, as JSON or as text.
fn event_line(ui: &Ui, logged: &Logged) -> TimedLine {
    let text = if ui.json {
        json!(logged).to_string()
    } else {
        events::headlines(std::slice::from_ref(logged))
    };
    TimedLine {
        time: logged.time,
        text,
    }
}

/// Renders a line of an agent's transcript, as JSON or as text.
fn activity_line(ui: &Ui, block: &BlockName, line: &TranscriptLine) -> TimedLine {
    let TranscriptLine { time, kind, text } = line;
    let text = if ui.json {
        json!({"time": time, "event": "activity", "block": block, "kind": kind, "text": text})
            .to_string()
    } else {
        let label = style(format!("{kind}>")).dim();
        format!("{}  {block} {label} {text}", events::local_time(*time))
    };
    TimedLine { time: *time, text }
}
