//! Words the journal's events, each after its time, for `log` and `show`.

use console::style;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::engine::report::Logged;
use crate::state::Event;
use crate::text;

/// Renders the headline of each event that has one.
pub fn headlines(events: &[Logged]) -> String {
    render(events, Event::headline)
}

/// Renders each event in full, on as many lines as it takes.
pub fn in_full(events: &[Logged]) -> String {
    render(events, |event| {
        let indented = text::indent(&event.describe()?, &" ".repeat(23));
        Some(indented.trim_start().to_owned())
    })
}

/// Renders each event as its time and what `describe` says. None from `describe` leaves it out.
fn render(events: &[Logged], describe: impl Fn(&Event) -> Option<String>) -> String {
    let mut lines = Vec::new();
    for logged in events {
        if let Some(words) = describe(&logged.event) {
            lines.push(format!("{}  {words}", local_time(logged.time)));
        }
    }
    lines.join("\n")
}

/// Renders a date and time in the local time zone, dimmed.
pub fn local_time(time: Timestamp) -> String {
    let local = time.to_zoned_datetime(TimeZone::system());
    style(local.strftime("%F %T")).dim().to_string()
}
