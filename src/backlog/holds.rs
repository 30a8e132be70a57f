//! Finds the work that a backlog holds back with no status that says so: by its words, or by what
//! it belongs to or waits for.

use std::collections::{HashMap, HashSet};

use super::{Item, State, letters, one_word, pattern};

/// A depth beyond any real hierarchy, which ends the walk up a loop of parents.
const MAX_DEPTH: usize = 32;

/// How much of a text is searched for words that put it off.
const SEARCHED_BYTES: usize = 1000;

/// Whether a heading, a box or a label puts its work off. One of its parts must say only that, as
/// in "Future work", "Sync (deferred to 2.0)" or "Blocked: the API". "Deferred loading" does not.
pub(super) fn is_put_off(text: &str) -> bool {
    let phrase = pattern!(concat!(
        "^(possible |potential |planned |other |ideas for (the )?|for (the )?)?",
        "(future|later|long ?term|eventually|someday|down the (road|line)|stretch|unscheduled|",
        "(post|beyond|after)( the)? (mvp|launch|v?[0-9][0-9 ]*)|post release|deferred|postponed|",
        "on hold|parked|parking lot|icebox|not now|nice to haves?|out of scope|under consideration|",
        "not (scheduled|in scope)|needs (a )?(decision|discussion)|blocked|optional (enhancements?|features?|extras))",
        "( (and|work|ideas?|plans?|enhancements?|features?|improvements?|considerations?|items|",
        "directions?|extensions?|roadmap|backlog|releases?|versions?|goals?|phases?|tasks|todos?|",
        "scope|vision|maybe))*( (to|until|for|on) .*)?$|^ideas$",
    ));
    let text: String = crate::text::clip(text, SEARCHED_BYTES).to_lowercase();
    let prose = pattern!("`[^`]*`").replace_all(&text, "code");
    let mut parts = pattern!(r"[()\[\]]|(:[*_]*|\*\*) | [-–—] | #").split(&prose);
    text.contains('⏸')
        || parts.any(|part| {
            let words = part.split(|c: char| !c.is_alphanumeric());
            let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
            phrase.is_match(&words.join(" "))
        })
}

/// Whether a `line` of prose says that the work which it describes is put off, as "Status:
/// deferred" and "On hold until May" do.
pub(super) fn says_it_is_put_off(line: &str) -> bool {
    if let Some(label) = pattern!(r"(?i)^\W*status[*_ ]*:").find(line) {
        return is_put_off(&line[label.end()..]);
    }
    let opening = pattern!(
        r"(?i)^\W*(deferred|postponed|on hold|parked)[*_]*(\.|:[*_]* +\w| (until|to|for) )"
    );
    opening.is_match(line) && !letters(line).ends_with("none")
}

/// What a tracker's `labels` make of an open item. A prefix such as `status:` or `S-` does not
/// count.
pub(super) fn state_by_labels<'a>(labels: impl IntoIterator<Item = &'a str>) -> State {
    let mut state = State::Open;
    for label in labels {
        let label: &str = label.rsplit([':', '/']).next().unwrap_or(label).trim();
        let label: &str = label.strip_prefix("S-").unwrap_or(label);
        let word: String = letters(label);
        let is_no_work: bool =
            ["question", "discussion", "duplicate", "invalid", "wontfix"].contains(&&*word);
        if word.starts_with("blocked") {
            state = State::Blocked;
        } else if is_no_work || is_put_off(label) || matches!(State::of(label), State::Held(_)) {
            return State::Held(format!("labelled {label}"));
        }
    }
    state
}

/// Settles the state of each item that says it is blocked, or whose title puts it off.
fn settle_own_states(items: &mut [Item]) {
    let unfinished = items.iter().filter(|item| !item.state.is_out());
    let unfinished: HashSet<String> = unfinished.map(|item| item.id.to_lowercase()).collect();
    for item in items {
        let is_explained = |need: &String| unfinished.contains(&one_word(need).to_lowercase());
        item.state = match item.state {
            State::Blocked if item.needs.iter().any(is_explained) => State::Open,
            State::Blocked => State::Held("blocked, and not by another item".into()),
            State::Open if is_put_off(&item.title) => State::Held("put off".into()),
            _ => continue,
        };
    }
}

/// Holds each open item that is a part of one that is put off, or that waits for something which is
/// held back and gets no block to wait for, such as a gate.
pub(super) fn pass_on(items: &mut [Item]) {
    settle_own_states(items);
    let by_id: HashMap<String, &Item> = items.iter().map(|it| (it.id.to_lowercase(), it)).collect();
    let find = |id: &String| by_id.get(&one_word(id).to_lowercase()).copied();
    let reason_for = |item: &Item| -> Option<String> {
        let parents = std::iter::successors(item.parent.as_ref().and_then(find), |parent| {
            parent.parent.as_ref().and_then(find)
        });
        let parents: Vec<&Item> = parents.take(MAX_DEPTH).collect();
        for parent in &parents {
            if let State::Held(why) | State::Barrier(why) = &parent.state {
                return Some(format!("part of {}, which is {why}", parent.id));
            }
        }
        let needs = parents.iter().flat_map(|it| &it.needs).chain(&item.needs);
        needs.filter_map(find).find_map(|need| match &need.state {
            State::Barrier(why) => Some(format!("waiting for {}, which is {why}", need.id)),
            _ => None,
        })
    };

    let is_open = |item: &&Item| item.state == State::Open;
    let reasons = items
        .iter()
        .map(|item| Some(item).filter(is_open).and_then(reason_for));
    let reasons: Vec<Option<String>> = reasons.collect();
    for (item, reason) in items.iter_mut().zip(reasons) {
        if let Some(reason) = reason {
            item.state = State::Held(reason);
        } else if let State::Barrier(why) = &item.state {
            item.state = State::Out(why.clone());
        }
    }
}
