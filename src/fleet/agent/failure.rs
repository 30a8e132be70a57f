//! Why a turn gave no reply, and when a usage limit resets.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex_lite::{Captures, Regex};

use crate::text::pattern;

/// Why a turn gave no reply. None of these is the block's fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A rate limit or an outage, which may pass within minutes.
    Transient,
    /// A usage limit, with the time that it resets if the program says.
    Limit(Option<Timestamp>),
    /// The account has no credit left, or has reached its cap on spending.
    NoCredit,
    /// A bad login or a missing program: every other turn would fail too, until a person acts.
    Fatal,
    /// The turn ran out of time.
    TimedOut,
    /// We ended the turn because the program printed nothing for too long.
    Silent,
    /// We ended the turn, for a budget or for the operator.
    Cancelled,
    /// The conversation to resume is gone.
    Forgotten,
    /// The program failed in any other way.
    Crashed,
}

// The phrases, in lower case, by which the programs and their vendors report each kind of failure.
const FORGOTTEN: &[&str] = &[
    "no conversation found",
    "no rollout found",
    "error resuming session",
    "session not found",
];
const LIMIT: &[&str] = &[
    "usage limit",
    "usage_limit_reached",
    "hit your limit",
    "session limit",
    "hour limit reached",
    "5-hour limit",
    "weekly limit",
    "daily quota",
    "exhausted your capacity",
    "quota will reset",
];
const NO_CREDIT: &[&str] = &[
    "credit balance",
    "insufficient_quota",
    "quota exceeded. check your plan",
    "out of credits",
    "insufficient credits",
    "credits exhausted",
    "spend cap",
    "spend limit",
    "spending limit",
];
const NO_ACCESS: &[&str] = &[
    "401 unauthorized",
    "failed to authenticate",
    "authentication required",
    "authentication failed",
    "invalid api key",
    "incorrect api key",
    "api key not valid",
    "api key is missing",
    "set an auth method",
    "run /login",
    "not logged in",
    "token could not be refreshed",
    "token has expired",
    "sign in again",
    "model not found",
    "modelnotfounderror",
    "providermodelnotfounderror",
    "providerautherror",
];
const TRANSIENT: &[&str] = &[
    "rate limit",
    "too many requests",
    "overloaded",
    "at capacity",
    "high demand",
    "temporarily unavailable",
    "service unavailable",
    "server error",
    "bad gateway",
    "gateway timeout",
    "connection error",
    "connection refused",
    "connection reset",
    "unable to connect",
    "cannot connect",
    "stream disconnected",
    "error sending request",
    "request timed out",
    "fetch failed",
    "network error",
    "socket hang up",
    "upstream connect error",
    "econnreset",
    "econnrefused",
    "etimedout",
    "enotfound",
];

impl Failure {
    /// A usage limit, with the time of its reset if `text` gives one.
    pub fn limit_in(text: &str) -> Self {
        Self::Limit(reset_time(text, &ZonedDateTime::now()))
    }

    /// The kind of a failure that a program has reported, by its HTTP status where that says
    /// enough. The programs pass on their vendors' errors as text, so for the rest there are only
    /// the words.
    pub fn classify(text: &str, status: Option<u64>) -> Self {
        let lower = console::strip_ansi_codes(text).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| has_phrase(&lower, phrase));
        let status = status.or_else(|| capture(&HTTP_STATUS, &lower)?[1].parse().ok());
        match status {
            _ if says(FORGOTTEN) => Self::Forgotten,
            Some(402) => Self::NoCredit,
            None | Some(400 | 403 | 429) if says(NO_CREDIT) => Self::NoCredit,
            Some(401..=404) => Self::Fatal,
            None | Some(429) if says(LIMIT) => Self::limit_in(text),
            Some(408 | 429 | 500..) => Self::Transient,
            None | Some(400) if says(NO_ACCESS) => Self::Fatal,
            None if says(TRANSIENT) => Self::Transient,
            _ => Self::Crashed,
        }
    }

    /// The failure that `message` reports, if it is a program's error in the place of a reply. An
    /// agent's own words may be about outages too, so the report must be among the last lines, and
    /// begin as errors do.
    pub fn reported_in(message: &str) -> Option<Self> {
        if message.contains(">>") {
            return None;
        }
        let opening = pattern!(concat!(
            r"(?i)^\W*(?:[\w ]{0,30}\b(?:error|failed|exceeded)\b ?:|unexpected status|",
            r"exceeded retry|stream disconnected|rate limit (?:reached|exceeded)|quota exceeded|",
            r"you(?:.ve| have)? (?:hit|reached|exhausted|exceeded) |credit balance|invalid api key|",
            r"your (?:workspace|access token|credit|account)|we.re currently|selected model is|",
            r"[\w -]{0,20}limit reached|not logged in|[45]\d\d [a-z ]{1,30}$|request timed out\W*$)|",
            r"stream disconnected before completion:"
        ));
        let lines = message.lines().rev().filter(|line| !line.trim().is_empty());
        let mut reports = lines.take(3).filter(|line| opening.is_match(line));
        reports.find_map(|line| match Self::classify(line, None) {
            Self::Crashed | Self::Forgotten => None,
            failure => Some(failure),
        })
    }

    /// Whether the agent is out of service for now, so that another could stand in for it.
    pub fn is_outage(self) -> bool {
        matches!(self, Self::Transient | Self::Limit(_) | Self::NoCredit)
    }
}

/// Whether `text` has `phrase` on its own. A phrase that is part of a path or a longer name is no
/// message.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || "/\\_-".contains(c);
    text.match_indices(phrase).any(|(at, _)| {
        let before = &text[..at];
        let after = &text[at + phrase.len()..];
        let after = after.strip_prefix('.').unwrap_or(after);
        !before.ends_with(joins) && !after.starts_with(joins)
    })
}

/// A regular expression that is compiled on first use. A faulty one matches nothing.
type Pattern = LazyLock<Option<Regex>>;

static HTTP_STATUS: Pattern =
    LazyLock::new(|| Regex::new(r"\b(?:status|api error):? ([45]\d\d)\b").ok());
/// Matches a reset given as Unix seconds (group 1), or as an ISO 8601 instant (group 2).
static INSTANT: Pattern = LazyLock::new(|| {
    Regex::new(r"(?i)(?:reached\||resets?(?:[_ ]?at)?\W+)(?:(\d{10})\b|(\d{4}-[\dT:.+-]*\dZ?))")
        .ok()
});
/// Matches a reset given as a wait, such as "try again in 2 hours and 5 minutes".
static AFTER: Pattern = LazyLock::new(|| {
    Regex::new(
        r"(?i)(?:resets?|try again|retry) (?:in|after) ((?:\d+ ?[dhms][a-z]*[ ,]*(?:and )?)+)",
    )
    .ok()
});
/// Matches a reset given as a time of day, such as "resets Jan 3 at 9am (UTC)".
static CLOCK: Pattern = LazyLock::new(|| {
    let day = r"(?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)[a-z]*,? (?:(?<year>\d{4}),? )?(?:at )?)?";
    let time = concat!(
        r"(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d))?)?",
        r" ?(?<half>[ap]m)?(?: \((?<zone>[\w/+-]+)\))?"
    );
    Regex::new(&format!(
        r"(?i)(?:resets?|try again) (?:at |on )?{day}{time}"
    ))
    .ok()
});

fn capture<'t>(pattern: &Pattern, text: &'t str) -> Option<Captures<'t>> {
    pattern.as_ref()?.captures(text)
}

/// When a limit resets, in the ways that the programs say it: an instant, a wait, or a time of day.
/// None if `text` does not say.
pub fn reset_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Some(found) = capture(&INSTANT, text) {
        let in_seconds = || Timestamp::from_second(found.get(1)?.as_str().parse().ok()?).ok();
        return in_seconds().or_else(|| found.get(2)?.as_str().parse().ok());
    }
    if let Some(found) = capture(&AFTER, text) {
        let wait = found[1].replace("and ", "");
        let wait: jiff::Span = wait.trim_end_matches([' ', ',']).parse().ok()?;
        return now.checked_add(wait).ok().map(|then| then.timestamp());
    }
    next_occurrence(&capture(&CLOCK, text)?, now)
}

/// The next moment that fits a match of [`CLOCK`].
fn next_occurrence(found: &Captures<'_>, now: &ZonedDateTime) -> Option<Timestamp> {
    let part = |name: &str| found.name(name).map(|part| part.as_str());
    let time = time_of_day(found)?;
    let now = part("zone")
        .and_then(|zone| now.in_tz(zone).ok())
        .unwrap_or_else(|| now.clone());

    let year = part("year").map_or_else(|| now.year().to_string(), String::from);
    let (date, period) = match part("month").zip(part("day")) {
        Some((month, day)) => {
            let date = Date::strptime("%b %d %Y", format!("{month} {day} {year}")).ok()?;
            (date, jiff::Span::new().years(1))
        }
        None => (now.date(), jiff::Span::new().days(1)),
    };
    let then = date
        .to_datetime(time)
        .to_zoned_datetime(now.time_zone().clone())
        .ok()?;

    // A time that has only just passed is not the next day's.
    let is_past = now.duration_since(&then) > SignedDuration::from_mins(15);
    if is_past && part("year").is_none() {
        return Some(then.checked_add(period).ok()?.timestamp());
    }
    Some(then.timestamp())
}

/// The time of day in a match of [`CLOCK`]. None for a bare number, with neither minutes nor am or
/// pm.
fn time_of_day(found: &Captures<'_>) -> Option<Time> {
    let number = |name: &str| found.name(name)?.as_str().parse::<i8>().ok();
    let hour = number("hour")?;
    let minute = number("minute");
    let hour = match found.name("half") {
        Some(half) if half.as_str().eq_ignore_ascii_case("pm") => hour % 12 + 12,
        Some(_) => hour % 12,
        None if minute.is_some() => hour,
        None => return None,
    };
    // A time that is given to the minute may mean the end of that minute.
    let second = number("second").unwrap_or(59);
    Time::new(hour, minute.unwrap_or(0), second, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_comes_before_words_and_a_path_is_no_word() {
        for (text, status, kind) in [
            (
                "cannot open src/billing/usage_limit_reached.py",
                None,
                Failure::Crashed,
            ),
            (
                "Traceback: billing.py, authenticate(), network/overloaded.rs, timeout",
                None,
                Failure::Crashed,
            ),
            (
                "the prompt mentions a usage limit and is too long",
                Some(400),
                Failure::Crashed,
            ),
            (
                "You exceeded your current quota, please check your plan and billing details",
                Some(429),
                Failure::Transient,
            ),
            ("The model is at capacity.", None, Failure::Transient),
            (
                "unexpected status 503: usage limit service",
                None,
                Failure::Transient,
            ),
            (
                "You have exhausted your daily quota on this model.",
                Some(429),
                Failure::Limit(None),
            ),
            ("Invalid API key · Please run /login", None, Failure::Fatal),
            ("Your workspace is out of credits.", None, Failure::NoCredit),
            (
                "You hit your spend cap set in your workspace.",
                Some(429),
                Failure::NoCredit,
            ),
            (
                "Your access token could not be refreshed.",
                None,
                Failure::Fatal,
            ),
        ] {
            assert_eq!(Failure::classify(text, status), kind, "{text}");
        }
    }

    #[test]
    fn an_error_in_place_of_a_reply_is_told_from_work_on_errors() {
        for (text, kind) in [
            (
                "stream disconnected before completion: error sending request",
                Failure::Transient,
            ),
            (
                "Ran into this error: Server error: try later.\n\nPlease retry.",
                Failure::Transient,
            ),
            (
                "Reading the parser.\nAPI Error: 529 Overloaded",
                Failure::Transient,
            ),
            ("You've hit your usage limit.", Failure::Limit(None)),
            ("Your workspace is out of credits.", Failure::NoCredit),
            ("5-hour limit reached", Failure::Limit(None)),
            ("Not logged in · Please run /login", Failure::Fatal),
            ("503 Service Unavailable", Failure::Transient),
            ("Error: socket hang up", Failure::Transient),
            (
                "I will read it.stream disconnected before completion: reset",
                Failure::Transient,
            ),
        ] {
            assert_eq!(Failure::reported_in(text), Some(kind), "{text}");
        }
        for text in [
            "I added the rate limit, and a connection error is retried.",
            "Network error: connection refused is now retried.\n>>DONE summary=retries",
            "Error: the spec names no file.",
        ] {
            assert_eq!(Failure::reported_in(text), None, "{text}");
        }
    }

    #[test]
    fn the_ways_of_saying_when_a_limit_resets() {
        let now: ZonedDateTime = "2026-12-26T19:00:00[UTC]".parse().unwrap();
        for (text, expected) in [
            ("or try again at 8:51 PM.", "2026-12-26T20:51:59Z"),
            (
                "try again at Jan 2nd, 2027 12:05 AM.",
                "2027-01-02T00:05:59Z",
            ),
            (
                "You've hit your limit · resets 3pm (UTC)",
                "2026-12-27T15:00:59Z",
            ),
            ("resets Jan 3 at 9am", "2027-01-03T09:00:59Z"),
            (
                "usage limit reached, resets at 18:55",
                "2026-12-26T18:55:59Z",
            ),
            (
                "Your quota will reset after 2h3m4s.",
                "2026-12-26T21:03:04Z",
            ),
            (
                "Try again in 1 day, 2 hours and 5 minutes",
                "2026-12-27T21:05:00Z",
            ),
            (
                "Claude AI usage limit reached|1798315200",
                "2026-12-26T20:00:00Z",
            ),
            (r#"{"resets_at": 1798315200}"#, "2026-12-26T20:00:00Z"),
            (
                r#"{"resetsAt":"2026-12-26T20:00:00.000Z","meter":5}"#,
                "2026-12-26T20:00:00Z",
            ),
            (
                "resets at 2026-12-26T22:00:00+01:00.",
                "2026-12-26T21:00:00Z",
            ),
        ] {
            assert_eq!(reset_time(text, &now), expected.parse().ok(), "{text}");
        }
        for text in [
            "try again later",
            "resets 3 times",
            "resets at 99:99",
            "try again in 99999999999999999999 days",
        ] {
            assert_eq!(reset_time(text, &now), None, "{text}");
        }
    }
}
