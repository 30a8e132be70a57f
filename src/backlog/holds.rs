//! Finds the work that a backlog holds back with no status that says so: by its words, or by what
//! it belongs to or waits for.

use std::collections::HashMap;

use super::{Item, State, one_word, pattern};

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
        "needs (a )?(decision|discussion)|blocked|optional (enhancements?|features?|extras))",
        "( (and|work|ideas?|plans?|enhancements?|features?|improvements?|considerations?|items|",
        "directions?|extensions?|roadmap|backlog|releases?|versions?|goals?|phases?|tasks|todos?|",
        "scope|vision|maybe))*( (to|until|for|on) .*)?$|^ideas$",
    ));
    let text: String = crate::text::clip(text, SEARCHED_BYTES).to_lowercase();
    let prose = pattern!("`[^`]*`").replace_all(&text, "code");
    let mut parts = pattern!(r"[()\[\]]|:[*_]* | [-–—] | #").split(&prose);
    parts.any(|part| {
        let words = part.split(|c: char| !c.is_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        phrase.is_match(&words.join(" "))
    })
}

/// Holds each open item that is a part of one that is put off, or that waits for something which is
/// held back and gets no block to wait for, such as a gate.
pub(super) fn pass_on(items: &mut [Item]) {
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
