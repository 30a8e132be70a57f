//! Reads what follows a closing word.

use std::ops::Range;

use crate::text;

pub(super) struct Fields<'r> {
    /// What stands between the word and its main field.
    pub passed_over: &'r str,
    pub text: String,
    pub subject: Option<String>,
}

/// `main` is the field that carries the text. Without it, all that follows the word is the text.
pub(super) fn read<'r>(
    rest: &'r str,
    main: &str,
    other: Option<&str>,
) -> Result<Fields<'r>, String> {
    let main_at = names(rest, main, '=')
        .chain(names(rest, main, ':').filter(|at| is_first(rest, at.start)))
        .next();
    let comes_first =
        |at: &Range<usize>| main_at.as_ref().is_some_and(|main| at.start < main.start);
    // In "set branch=main in the config" it is prose: the value of this field is one word.
    let is_a_field = |at: &Range<usize>| {
        let words = rest[at.end..]
            .lines()
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .count();
        words == 1 || is_first(rest, at.start) || comes_first(at)
    };
    let other_at = other.and_then(|name| names(rest, name, '=').find(is_a_field));
    let subject = other_at.as_ref().map(|at| {
        let end = main_at
            .as_ref()
            .filter(|_| comes_first(at))
            .map_or(rest.len(), |main| main.start);
        let value = rest[at.end..end].split_whitespace().next();
        value.ok_or_else(|| format!("`{}=` is empty", other.unwrap_or_default()))
    });
    let subject = subject
        .transpose()?
        .map(|name| text::clip(name.trim_matches(['`', '"', '\'', ',']), 200));
    let start = main_at.as_ref().map_or(0, |at| at.end);
    let end = other_at
        .map(|at| at.start)
        .filter(|&at| at >= start)
        .unwrap_or(rest.len());
    let passed_over = &rest[..main_at.as_ref().map_or(0, |at| at.start)];
    let text = match main_at {
        Some(_) => &rest[start..end],
        None => rest[..end].trim_start_matches([' ', ':', '=', '.', '!', ',', '-', '—', '–']),
    };
    Ok(Fields {
        text: text.trim().to_owned(),
        subject,
        passed_over,
    })
}

/// What stands before the field `name` in a text, and what follows it. With `:` the name must begin
/// a line or a sentence.
pub(super) fn split_at<'t>(text: &'t str, name: &str) -> Option<(&'t str, &'t str)> {
    let lower = text.to_ascii_lowercase();
    lower.match_indices(name).find_map(|(at, _)| {
        let (before, after) = (
            text[..at].trim_end_matches(['*', '`']),
            text[at + name.len()..].trim_start_matches('*'),
        );
        let lead = before.trim_end_matches([' ', '#', '-']);
        let begins = lead.is_empty() || lead.ends_with(['\n', '.', ';']);
        let value = after
            .strip_prefix('=')
            .filter(|_| begins || before.ends_with(' '))
            .or(after.strip_prefix([':', '\n']).filter(|_| begins))?;
        Some((lead.trim_end(), value.trim_start_matches('*').trim()))
    })
}

/// Each place where a field is named: after a space on the word's own line, or at the start of a
/// later one. The name may be in bold.
fn names<'r>(rest: &'r str, name: &'r str, sign: char) -> impl Iterator<Item = Range<usize>> + 'r {
    let first_line = rest.find('\n').unwrap_or(rest.len());
    rest.match_indices(sign).filter_map(move |(at, _)| {
        let name_end = rest[..at].trim_end_matches('*').len();
        let name_start = name_end.checked_sub(name.len())?;
        rest.get(name_start..name_end)
            .filter(|found| found.eq_ignore_ascii_case(name))?;
        let start = rest[..name_start].trim_end_matches('*').len();
        let is_apart = rest[..start]
            .ends_with(|c: char| c == '\n' || (start < first_line && c.is_whitespace()));
        let end = if start < name_start {
            rest.len() - rest[at + 1..].trim_start_matches('*').len()
        } else {
            at + 1
        };
        is_apart.then_some(start..end)
    })
}

fn is_first(rest: &str, at: usize) -> bool {
    !rest[..at].chars().any(char::is_alphanumeric)
}
