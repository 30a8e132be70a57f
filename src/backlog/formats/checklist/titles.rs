//! What the wording of a heading or a box says: its id, and whether it is work to do now.

use crate::backlog::holds::is_put_off;
use crate::backlog::{State, letters, pattern};

/// A title such as "Phase 3: Search", in its two parts.
#[derive(Clone, Copy)]
pub struct NumberedTitle<'a> {
    /// The number with any word before it, such as `2` or `Phase 3`, in any language.
    pub id: &'a str,
    pub rest: &'a str,
}

/// Splits off the id that a title starts with. None if the title starts with no id.
pub fn split_id(title: &str) -> Option<NumberedTitle<'_>> {
    let found = pattern!(concat!(
        r"^[*_]*(?:[^\x00-\x7f]+ )??",
        r"((?:[^\s\d*]{1,16} ?)?\d+(?:\.\d+)*[a-z]?)",
        r"(?:[*_]*(?:[.:)：]|\s+[-–—:]|\s|$)[*_]*)",
        r"(.*)",
    ))
    .captures(title)?;
    let id = found.get(1)?;
    let rest = found.get(2)?;
    let separator = title[id.end()..rest.start()].trim();
    let id = id.as_str();
    let rest = rest.as_str();

    // In "Support 3 formats" the number is part of the title.
    let is_id = !id.contains(' ')
        || rest.is_empty()
        || !separator.is_empty()
        || pattern!(r"(?i)^(phase|step|task|stage|part|milestone|sprint) ").is_match(id);
    is_id.then(|| NumberedTitle {
        id,
        rest: rest.trim(),
    })
}

/// Whether an id is that of a phase or the like, such as `Phase 3` or `Sprint 2`.
pub fn is_phase_id(id: &str) -> bool {
    pattern!(r"(?i)^(phase|stage|milestone|sprint) ").is_match(id)
}

/// Whether a heading only says that boxes follow.
pub fn is_label(title: &str) -> bool {
    let labels = [
        "tasks",
        "tasklist",
        "subtasks",
        "steps",
        "checklist",
        "acceptancecriteria",
    ];
    labels.contains(&&*letters(title))
}

/// Whether a heading names the whole list and not a piece of work, as "Project roadmap" does.
pub fn names_whole_list(title: &str) -> bool {
    pattern!(concat!(
        "^(implementation|project|work|task)?",
        "(roadmap|todos?|backlog|plan|tasks|phases|milestones|breakdown)$",
    ))
    .is_match(&letters(title))
}

/// Whether a heading says that the open boxes under it are not to be built, or not now.
pub fn puts_work_off(title: &str) -> bool {
    let words = pattern!(concat!(
        "^(later)?(someday|maybe|nicetohaves?|wishlist|icebox|deferred|parked|onhold|",
        "wont(do|fix|implement|build)|not(doing|planned)|rejected|dropped|cancell?ed|abandoned|outofscope|",
        "nongoals)(later|or|someday|maybe|ideas|fornow)*$|^(done|completed)$",
    ));
    let without_id = split_id(title).map_or(title, |numbered| numbered.rest);
    let says_so = words.is_match(&letters(without_id)) && !is_only_id_and_status(title);
    // In a title, a comma may set a remark apart, as in "(P3, deferred)".
    says_so || title.split(", ").any(is_put_off) || is_put_off(without_id) || is_struck_out(title)
}

/// Whether a heading is over a list of separate things, and not over the steps of one.
pub fn heads_separate_items(title: &str) -> bool {
    pattern!(concat!(
        "^(planned|upcoming|missing|open|known|new|project)?",
        "(roadmap|todos?|todolist|backlog|features?|featurerequests|bugs|issues|improvements|enhancements)$|",
        "^((high|medium|low)priority|upcoming|planned|nextup|upnext)$",
    ))
    .is_match(&letters(title))
}

/// Whether a heading is over what holds for all of a plan's tasks.
pub fn heads_rules(title: &str) -> bool {
    pattern!(r"(?i)\b(rules?|constraints?|conventions?|guidelines?|principles|ground|definition of done|notes|important|context|strategy)\b")
        .is_match(title)
}

/// Whether a heading is no more than a number and a status, as "Phase 1 ✅ COMPLETE" is.
pub fn is_only_id_and_status(title: &str) -> bool {
    split_id(title).is_some_and(|NumberedTitle { rest, .. }| {
        State::of(rest) == State::finished() || letters(rest).is_empty()
    })
}

/// Whether all of a text is crossed out, but for a remark such as "(won't do)".
pub fn is_struck_out(text: &str) -> bool {
    pattern!(concat!(
        r"(?i)^~~[^~]+~~[\s:,–—-]*",
        r"(\(.*\)|no|nope|(dropped|won.?t|not needed|no longer|cancell?ed|obsolete)\b.*)?\.?$",
    ))
    .is_match(text.trim())
}
