//! Reads the `name=value` fields that follow a closing word.

use std::ops::Range;

use crate::project::source::means_none;
use crate::text;

/// The names of the fields that one reply word takes.
#[derive(Clone, Copy)]
pub(super) struct FieldNames {
    /// The field that carries the reply's text.
    pub main: &'static str,
    /// The field, if there is one, that names a branch or a block in one word.
    pub subject: Option<&'static str>,
}

/// The values that follow a closing word.
pub(super) struct Fields<'r> {
    /// What stands between the word and its main field.
    pub before_main: &'r str,
    pub text: String,
    pub subject: Option<String>,
}

/// A text, split at one field.
pub(super) struct Split<'t> {
    /// What stands before the field's name.
    pub before: &'t str,
    /// All that follows the field's name and sign.
    pub value: &'t str,
}

/// Reads `rest`, the text after a closing word. If the main field is not named there, all that
/// comes before the subject field is the reply's text. An empty subject field is an error.
pub(super) fn read(rest: &str, names: FieldNames) -> Result<Fields<'_>, String> {
    let main = find_labels(rest, names.main, '=').next().or_else(|| {
        find_labels(rest, names.main, ':').find(|label| is_first_word(rest, label.start))
    });

    let mut subject = None;
    let mut text_end = rest.len();
    if let Some(name) = names.subject
        && let Some(label) = find_subject_label(rest, name, main.as_ref())
    {
        let value_end = match &main {
            Some(main) if label.start < main.start => main.start,
            _ => rest.len(),
        };
        let Some(value) = rest[label.end..value_end].split_whitespace().next() else {
            return Err(format!("`{name}=` is empty"));
        };
        subject = Some(text::clip(value.trim_matches(['`', '"', '\'', ',']), 200));
        if main.as_ref().is_none_or(|main| label.start >= main.end) {
            text_end = label.start;
        }
    }

    let text = match &main {
        Some(main) => &rest[main.end..text_end],
        None => rest[..text_end].trim_start_matches([' ', ':', '=', '.', '!', ',', '-', '—', '–']),
    };
    Ok(Fields {
        before_main: &rest[..main.map_or(0, |main| main.start)],
        text: text.trim().to_owned(),
        subject,
    })
}

/// Finds the label of the subject field `name`, given the label of the `main` field. In "set
/// branch=main in the config" the label is only prose, since this field's value is one word.
fn find_subject_label(rest: &str, name: &str, main: Option<&Range<usize>>) -> Option<Range<usize>> {
    find_labels(rest, name, '=').find(|label| {
        let value = rest[label.end..].lines().next().unwrap_or_default();
        let is_one_word = value.split_whitespace().count() == 1;
        let precedes_main = main.is_some_and(|main| label.start < main.start);
        is_one_word || is_first_word(rest, label.start) || precedes_main
    })
}

/// A field that holds a shell command, and the text that it stood in.
pub(super) struct CommandField {
    /// None if the field says that there is no command.
    pub command: Option<String>,
    /// The text, less the field.
    pub rest: String,
}

/// Takes the field `name` out of `rest`. Its command ends with its line, or at the field `main`. If
/// prose mentions the label too, the last one counts.
pub(super) fn take_command(rest: &str, name: &str, main: &str) -> Option<CommandField> {
    let label = find_labels(rest, name, '=').last()?;
    let line = rest[label.end..].lines().next().unwrap_or_default();
    let next_field = find_labels(line, main, '=').next();
    let length = next_field.map_or(line.len(), |field| field.start);
    let command = unquoted(line[..length].trim());
    Some(CommandField {
        command: (!means_none(command)).then(|| command.to_owned()),
        rest: format!("{}{}", &rest[..label.start], &rest[label.end + length..]),
    })
}

/// Strips the code span or the quotes that a model has put around a whole command.
fn unquoted(command: &str) -> &str {
    if let Some(span) = command.strip_prefix('`') {
        return span.split('`').next().unwrap_or(span);
    }
    for quote in ['"', '\''] {
        let inner = command
            .strip_prefix(quote)
            .and_then(|rest| rest.strip_suffix(quote));
        if let Some(inner) = inner
            && !inner.contains(quote)
        {
            return inner;
        }
    }
    command
}

/// Splits a text at the field `name`, if it has one. `name=` may follow any space, while `name:`,
/// or the name as a heading, must begin a line or a sentence.
pub(super) fn split_at<'t>(text: &'t str, name: &str) -> Option<Split<'t>> {
    let lower = text.to_ascii_lowercase();
    lower.match_indices(name).find_map(|(at, _)| {
        let before = text[..at].trim_end_matches(['*', '`']);
        let after = text[at + name.len()..].trim_start_matches('*');
        let lead = before.trim_end_matches([' ', '#', '-']);

        let begins_sentence = lead.is_empty() || lead.ends_with(['\n', '.', ';']);
        let value = if begins_sentence {
            after.strip_prefix(['=', ':', '\n'])?
        } else if before.ends_with(' ') {
            after.strip_prefix('=')?
        } else {
            return None;
        };
        Some(Split {
            before: lead.trim_end(),
            value: value.trim_start_matches('*').trim(),
        })
    })
}

/// Finds each label of a field, which is its `name` and then `sign`, perhaps in bold. A label comes
/// after a space on the closing word's own line, or at the start of a later line.
fn find_labels<'r>(
    rest: &'r str,
    name: &'r str,
    sign: char,
) -> impl Iterator<Item = Range<usize>> + 'r {
    let first_line_end = rest.find('\n').unwrap_or(rest.len());
    rest.match_indices(sign).filter_map(move |(sign_at, _)| {
        let name_end = rest[..sign_at].trim_end_matches('*').len();
        let name_start = name_end.checked_sub(name.len())?;
        if !rest.get(name_start..name_end)?.eq_ignore_ascii_case(name) {
            return None;
        }

        let start = rest[..name_start].trim_end_matches('*').len();
        let is_bold = start < name_start;
        let end = if is_bold {
            rest.len() - rest[sign_at + 1..].trim_start_matches('*').len()
        } else {
            sign_at + 1
        };
        let stands_apart = rest[..start]
            .ends_with(|c: char| c == '\n' || (start < first_line_end && c.is_whitespace()));
        stands_apart.then_some(start..end)
    })
}

/// Whether no letter or digit comes before offset `at`.
fn is_first_word(rest: &str, at: usize) -> bool {
    !rest[..at].chars().any(char::is_alphanumeric)
}
