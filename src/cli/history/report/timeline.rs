//! Turns a block's events into spans on an axis that all blocks share.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::engine::report::Logged;
use crate::state::{Event, Step};

/// A longer silence, such as the night between two runs, is drawn as this many seconds.
const LONGEST_GAP: f64 = 1800.0;

/// How far along the axis each event is.
pub struct Clock {
    offsets: BTreeMap<Timestamp, f64>,
    length: f64,
    shortened: bool,
}

#[derive(Serialize)]
pub struct Span {
    /// A phase, or `wall`.
    kind: String,
    /// In percent of the axis.
    left: String,
    width: String,
    seconds: String,
}

impl Clock {
    pub fn new(history: &[Logged]) -> Self {
        let of_blocks = history
            .iter()
            .filter(|logged| matches!(logged.event, Event::Block { .. }));
        let mut offsets: BTreeMap<Timestamp, f64> =
            of_blocks.map(|logged| (logged.time, 0.0)).collect();
        let (mut length, mut last, mut shortened) = (0.0, None, false);
        for (&time, offset) in &mut offsets {
            let gap = time
                .duration_since(last.replace(time).unwrap_or(time))
                .as_secs_f64();
            shortened |= gap > LONGEST_GAP;
            length += gap.min(LONGEST_GAP);
            *offset = length;
        }
        // Room at the end for what is still going on.
        Self {
            offsets,
            length: (length * 1.02).max(0.001),
            shortened,
        }
    }

    pub fn describe(&self) -> Option<String> {
        let (first, last) = (
            self.offsets.first_key_value()?.0,
            self.offsets.last_key_value()?.0,
        );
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

    pub fn spans(&self, events: &[&Logged]) -> Vec<Span> {
        // What the block is in from each change on; None once it has ended.
        let (mut changes, mut phase) = (Vec::<(Timestamp, Option<&str>)>::new(), None);
        for Logged { time, event } in events {
            let Event::Block { step, .. } = event else {
                continue;
            };
            match step {
                Step::Entered { phase: entered, .. } => phase = Some(entered.as_str()),
                Step::Finished(_) | Step::Dropped { .. } => phase = None,
                Step::Walled(_)
                | Step::Halted(_)
                | Step::Answered { .. }
                | Step::Retried { .. }
                | Step::Permitted { .. }
                | Step::Translated { .. } => {}
                _ => continue,
            }
            changes.push((
                *time,
                if matches!(step, Step::Walled(_) | Step::Halted(_)) {
                    Some("wall")
                } else {
                    phase
                },
            ));
        }
        let percent = |time: Option<&Timestamp>| {
            time.and_then(|time| self.offsets.get(time))
                .map_or(100.0, |offset| 100.0 * offset / self.length)
        };
        let span = |(at, (start, kind)): (usize, &(Timestamp, Option<&str>))| {
            let end = changes.get(at + 1).map(|(end, _)| end);
            let seconds = end.map_or_else(
                || "still".to_owned(),
                |end| format!("{:.1} s", end.duration_since(*start).as_secs_f64()),
            );
            let (left, right) = (percent(Some(start)), percent(end));
            Some(Span {
                kind: (*kind)?.to_owned(),
                left: format!("{left:.3}"),
                width: format!("{:.3}", right - left),
                seconds,
            })
        };
        changes.iter().enumerate().filter_map(span).collect()
    }
}
