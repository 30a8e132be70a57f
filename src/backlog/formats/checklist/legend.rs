//! Finds a checklist's key to its own marks, which looks like work and is none.

use std::collections::{HashMap, HashSet};

use crate::backlog::syntax::markdown::Line;
use crate::backlog::{State, holds, letters, pattern};

/// The most marks that a legend on one line is read for.
const MOST_MARKS: usize = 20;

/// A line of a legend, such as `- [~] In progress`.
struct Entry<'a> {
    mark: &'a str,
    meaning: &'a str,
}

/// Takes the legend out of `lines`, and rewrites each box whose mark it explains as one that needs
/// no explaining: ticked if it is finished or dropped, `[>]` if it is put off, and otherwise
/// open.
pub fn apply(lines: &mut Vec<Line>) {
    let is_legend: Vec<bool> = legend_lines(lines);
    let mut replacements: HashMap<String, &str> = HashMap::new();
    for (line, &is_entry) in lines
        .iter()
        .zip(&is_legend)
        .filter(|(line, _)| !line.is_code)
    {
        let entries: Vec<Entry<'_>> = if is_entry {
            entry_in(line).into_iter().collect()
        } else {
            entries_on_one_line(&line.text)
        };
        for Entry { mark, meaning } in entries {
            if !["", "x", "X"].contains(&mark.trim()) {
                replacements.insert(format!("[{mark}]"), plain_box_for(meaning));
            }
        }
    }

    let mut is_legend = is_legend.into_iter();
    lines.retain(|_| is_legend.next() != Some(true));
    for line in lines.iter_mut().filter(|line| !line.is_code) {
        let Some(mark) = entry_in(line).map(|entry| format!("[{}]", entry.mark)) else {
            continue;
        };
        if let Some(plain) = replacements.get(&mark) {
            line.text = line.text.replacen(&mark, plain, 1);
        }
    }
}

/// For each line, whether it is an entry of a legend: one under a heading that says so, or one of a
/// run of entries whose marks all differ and whose texts only name a status.
fn legend_lines(lines: &[Line]) -> Vec<bool> {
    let mut is_legend: Vec<bool> = Vec::new();
    let mut is_announced: bool = false;
    let may_be_in_a_run = |line: &Line| line.is_blank() || entry_in(line).is_some();
    for run in lines.chunk_by(|one, next| may_be_in_a_run(one) && may_be_in_a_run(next)) {
        // Work may follow a legend after no more than a blank line.
        let mut length: usize = 0;
        let mut marks: HashSet<&str> = HashSet::new();
        let mut statuses: usize = 0;
        for line in run {
            if let Some(entry) = entry_in(line) {
                let is_a_status: bool = is_a_status(entry.meaning);
                if !(is_a_status || is_announced) || !marks.insert(entry.mark) {
                    break;
                }
                statuses += usize::from(is_a_status);
            }
            length += 1;
        }
        let ends_cleanly: bool = length == run.len() || length > 0 && run[length - 1].is_blank();
        let is_a_key: bool = marks.len() >= 2 && statuses > 0 && ends_cleanly;
        for (at, line) in run.iter().enumerate() {
            is_legend.push(is_a_key && at < length && !line.is_blank());
        }

        // The head of a table stands between a legend's heading and its entries.
        let is_prose = |line: &&Line| !line.is_blank() && !line.text.starts_with('|');
        if let Some(first) = run.iter().find(is_prose) {
            let announcement = pattern!(
                "^(task|status|progress|checkbox)?(legend|key|markers|symbols)$|^howto(read|use)this"
            );
            is_announced = announcement.is_match(&letters(&first.text));
        }
    }
    is_legend
}

/// The entries of a legend such as "Key: `[x]` done, `[-]` dropped". There are none unless `text`
/// has several marks, each with a status.
fn entries_on_one_line(text: &str) -> Vec<Entry<'_>> {
    if text.matches('[').nth(1).is_none() {
        return Vec::new();
    }
    let entry = pattern!(r"\[([^\]]{0,2})\]`?\s*[-–—=:]?\s*([^\[]+)");
    let found = entry.captures_iter(text).take(MOST_MARKS).map(|found| {
        let (_, [mark, meaning]) = found.extract();
        Entry { mark, meaning }
    });
    let entries: Vec<Entry<'_>> = found.filter(|entry| is_a_status(entry.meaning)).collect();
    if entries.len() < 2 {
        Vec::new()
    } else {
        entries
    }
}

fn entry_in(line: &Line) -> Option<Entry<'_>> {
    if line.is_code || !line.text.contains('[') {
        return None;
    }
    let found = pattern!(r"^\s*(?:[-*+|]\s+)?`?\[([^\]]{0,2})\]`?\s+[-–—=:|]?\s*([^|]+)")
        .captures(&line.text)?;
    // `[P]` says that a task may run in parallel, and nothing of its state.
    let mark: &str = found.get(1)?.as_str();
    let meaning: &str = found.get(2)?.as_str();
    (mark != "P").then_some(Entry { mark, meaning })
}

/// The words of `meaning` before any remark, as in "Blocked (needs a decision)".
fn status_in(meaning: &str) -> String {
    let end = pattern!(r"[(/,:]| [-–—] ").find(meaning);
    letters(end.map_or(meaning, |end| &meaning[..end.start()]))
}

fn is_a_status(meaning: &str) -> bool {
    let open = pattern!(
        "^(task)?(not(yet)?(started|done)(yet)?|todo|open|pending|planned|inprogress|inreview|wip|started|partial|incomplete)$"
    );
    open.is_match(&status_in(meaning)) || plain_box_for(meaning) != "[ ]"
}

fn plain_box_for(meaning: &str) -> &'static str {
    let status: String = status_in(meaning);
    match State::of(&status) {
        State::Out(_) => "[x]",
        _ if ["skipped", "dropped", "abandoned", "rejected"].contains(&&*status) => "[x]",
        State::Open if !status.starts_with("blockedby") && !holds::is_put_off(meaning) => "[ ]",
        _ => "[>]",
    }
}
