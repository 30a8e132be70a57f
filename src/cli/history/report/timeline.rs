//! Turns a block's events into spans on an axis that all blocks share.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::engine::report::Logged;
use crate::state::{Event, Step};
use crate::text;

/// A longer silence, such as the night between two runs, is drawn as this many seconds.
const LONGEST_GAP: f64 = 1800.0;

/// The time axis that all blocks share. Distances on it are in seconds.
pub struct Timeline {
    /// How far along the axis each event is.
    offsets: BTreeMap<Timestamp, f64>,
    length: f64,
    /// Whether any silence was cut to [`LONGEST_GAP`].
    shortened: bool,
}

/// One bar of the timeline: a stretch that a block spent in one phase, or at a wall.
#[derive(Serialize)]
pub struct Span {
    /// A phase, or `wall`.
    kind: String,
    /// Where the bar begins, in percent of the axis, as `width` is too.
    left: String,
    width: String,
    /// How long the stretch lasted, or `still` if it has not ended.
    seconds: String,
}

/// A moment at which a block's bar changes.
struct Change<'a> {
    time: Timestamp,
    /// The phase, or `wall`, that the block is in from then on. None once the block has ended.
    kind: Option<&'a str>,
}

impl Timeline {
    pub fn new(history: &[Logged]) -> Self {
        let of_blocks = history
            .iter()
            .filter(|logged| matches!(logged.event, Event::Block { .. }));
        let mut offsets: BTreeMap<Timestamp, f64> =
            of_blocks.map(|logged| (logged.time, 0.0)).collect();
        let mut length = 0.0;
        let mut previous = None;
        let mut shortened = false;
        for (&time, offset) in &mut offsets {
            let gap = time.duration_since(previous.unwrap_or(time)).as_secs_f64();
            previous = Some(time);
            shortened |= gap > LONGEST_GAP;
            length += gap.min(LONGEST_GAP);
            *offset = length;
        }
        // The axis has room at the end for what is still going on.
        Self {
            offsets,
            length: (length * 1.02).max(0.001),
            shortened,
        }
    }

    /// Says which period the axis covers. Returns None if no block has an event yet.
    pub fn describe(&self) -> Option<String> {
        let (first, _) = self.offsets.first_key_value()?;
        let (last, _) = self.offsets.last_key_value()?;
        let note = if self.shortened {
            ", with silences cut to half an hour"
        } else {
            ""
        };
        Some(format!(
            "From {} to {} UTC{note}",
            first.strftime("%F %T"),
            last.strftime("%F %T")
        ))
    }

    /// Turns the events of one block into its bars.
    pub fn spans(&self, events: &[&Logged]) -> Vec<Span> {
        let changes = changes(events);
        let mut spans = Vec::new();
        for (index, change) in changes.iter().enumerate() {
            let Some(kind) = change.kind else { continue };
            let end = changes.get(index + 1).map(|next| next.time);
            let seconds = match end {
                Some(end) => text::duration(end.duration_since(change.time).unsigned_abs()),
                None => "still".to_owned(),
            };
            let left = self.percent(change.time);
            let right = end.map_or(100.0, |end| self.percent(end));
            spans.push(Span {
                kind: kind.to_owned(),
                left: format!("{left:.3}"),
                width: format!("{:.3}", right - left),
                seconds,
            });
        }
        spans
    }

    /// Returns how far along the axis the event at `time` is.
    fn percent(&self, time: Timestamp) -> f64 {
        let offset = self.offsets.get(&time);
        offset.map_or(100.0, |offset| 100.0 * offset / self.length)
    }
}

/// Picks out the events at which a block enters a phase, meets or leaves a wall, or ends.
fn changes<'a>(events: &[&'a Logged]) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    let mut phase = None;
    for Logged { time, event } in events {
        let Event::Block { step, .. } = event else {
            continue;
        };
        let kind = match step {
            Step::Entered { phase: entered, .. } => {
                phase = Some(entered.as_str());
                phase
            }
            Step::Finished(_) | Step::Dropped { .. } => {
                phase = None;
                None
            }
            Step::Walled(_) | Step::Halted(_) => Some("wall"),
            Step::Answered { .. }
            | Step::Retried { .. }
            | Step::HandedOver { .. }
            | Step::Permitted { .. }
            | Step::Translated { .. } => phase,
            _ => continue,
        };
        changes.push(Change { time: *time, kind });
    }
    changes
}
