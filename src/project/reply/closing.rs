//! Finds the line that closes a message, among those that only quote or mention one.

use super::Word;
use crate::project::lines_at;
use crate::text;

/// The marks of emphasis and of code that a line may be wrapped in.
const WRAPPING: [char; 3] = ['*', '_', '`'];

pub(super) struct Closing<'m> {
    pub word: Word,
    pub above: &'m str,
    /// All that follows the word, less the marks that the line was wrapped in.
    pub rest: String,
}

/// A line that has `>>` and a word at its start.
struct Marked {
    index: usize,
    word: Word,
    /// The rest of the line.
    rest: String,
    form: Form,
}

/// How a line is set. Of the lines in a message, only those of the first form that it has count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Plain,
    /// In bold, as a bullet or as a heading.
    Dressed,
    InBackticks,
    /// Fenced, or indented by four spaces.
    CodeBlock,
}

pub(super) fn find(message: &str) -> Result<Closing<'_>, String> {
    let (starts, lines): (Vec<usize>, Vec<&str>) = lines_at(message)
        .map(|(at, line)| (at, line.trim_end()))
        .unzip();
    let all = marked_lines(&lines);
    // Each is compared with the lines around it, so their number is bounded.
    if all.len() > 100 {
        return Err("more than one line starts with `>>` and a word".to_owned());
    }
    let (meant, quoted): (Vec<&Marked>, Vec<&Marked>) =
        all.iter().partition(|line| line.is_meant(&lines));
    let Some(first) = meant.iter().min_by_key(|line| line.form) else {
        return Err(quoted.last().map_or_else(
            || why_none(&lines),
            |line| {
                format!(
                    "`>>{}` is only quoted or mentioned, and closes nothing",
                    line.word
                )
            },
        ));
    };
    let is_rival = |line: &&Marked| {
        let takes_back = first.word == Word::Approved && line.word == Word::Rejected;
        line.index > first.index && (line.form == first.form || takes_back)
    };
    if first.word != Word::Translated && meant.iter().any(is_rival) {
        return Err("more than one line starts with `>>` and a word".to_owned());
    }
    let (mut above, mut below) = (first.index, &lines[first.index + 1..]);
    if first.form == Form::CodeBlock {
        above -= usize::from(above > 0 && fence(lines[above - 1]).is_some());
        below = below
            .split(|line| fence(line).is_some())
            .next()
            .unwrap_or_default();
    }
    let rest = [&[first.rest.as_str()], below].concat().join("\n");
    Ok(Closing {
        word: first.word,
        above: &message[..starts[above]],
        rest,
    })
}

fn why_none(lines: &[&str]) -> String {
    let mut marked = lines
        .iter()
        .filter_map(|line| line.trim_start().strip_prefix(">>"));
    match marked.rfind(|rest| rest.starts_with(|c: char| c.is_uppercase())) {
        Some(rest) => format!(
            "`{}` is not a reply word",
            text::clip(split_word(rest).0, 40)
        ),
        None => "no line starts with `>>`".to_owned(),
    }
}

fn marked_lines(lines: &[&str]) -> Vec<Marked> {
    let (mut found, mut open_fence, mut is_indented) = (Vec::new(), None::<&str>, false);
    for (index, line) in lines.iter().enumerate() {
        let follows_a_gap = index > 0 && lines[index - 1].is_empty();
        let is_deep = line.starts_with("    ") || line.starts_with('\t');
        is_indented = if line.is_empty() {
            is_indented
        } else {
            is_deep && (is_indented || follows_a_gap)
        };
        match (open_fence, fence(line)) {
            (Some(open), Some(marks)) if marks.starts_with(open) && marks == line.trim() => {
                open_fence = None
            }
            (None, Some(marks)) => open_fence = Some(marks),
            _ => {
                let in_code = open_fence.is_some() || is_indented;
                let form = |form: Form| if in_code { Form::CodeBlock } else { form };
                found.extend(read_line(line).map(|(word, rest, own)| Marked {
                    index,
                    word,
                    rest,
                    form: form(own),
                }));
            }
        }
    }
    found
}

/// The marks of a line that opens or closes a fenced block.
fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|c| ['`', '~'].contains(c))?;
    let (marks, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (marks.len() >= 3 && !rest.contains('`')).then_some(marks)
}

fn read_line(line: &str) -> Option<(Word, String, Form)> {
    let (dress, rest) = line.trim_start().split_once(">>")?;
    let (lead, opening) = dress.split_at(dress.trim_end_matches(WRAPPING).len());
    let is_a_heading = lead.ends_with(' ') && lead.trim_end().chars().all(|c| c == '#');
    if !lead.is_empty() && !is_a_heading && list_item(lead) != Some("") {
        return None;
    }
    let inner = rest.trim_start();
    let bare = inner.trim_start_matches(WRAPPING);
    let (name, rest) = split_word(bare);
    // `>> done.txt` appends to a file.
    let mut after = rest.chars();
    if after.next().is_some_and(|c| "./-".contains(c))
        && after.next().is_some_and(char::is_alphanumeric)
    {
        return None;
    }
    let opening = format!("{opening}{}", &inner[..inner.len() - bare.len()]);
    let closing: String = opening.chars().rev().collect();
    let (word, form) = (
        name.trim_end_matches('_').parse().ok()?,
        form_of(dress, &opening),
    );
    let rest = &bare[name.trim_end_matches('_').len()..];
    let unwrapped = match (
        rest.strip_prefix(&closing),
        rest.strip_suffix(&closing),
        rest.split_once(&closing),
    ) {
        _ if opening.is_empty() => rest.to_owned(),
        // Prose that goes on after the backticks is about the word.
        (Some(after), ..) if form == Form::InBackticks && !begins_a_value(after) => return None,
        (Some(after), ..) | (_, Some(after), _) => after.to_owned(),
        (.., Some((_, after))) if form == Form::InBackticks && after != "." => return None,
        (.., Some((inside, after))) => format!("{inside}{after}"),
        (.., None) => rest.to_owned(),
    };
    Some((word, unwrapped, form))
}

fn form_of(dress: &str, opening: &str) -> Form {
    match (dress, opening) {
        ("", "") => Form::Plain,
        _ if opening.contains('`') => Form::InBackticks,
        _ => Form::Dressed,
    }
}

fn begins_a_value(text: &str) -> bool {
    let (name, rest) = split_word(text.trim_start());
    rest.starts_with(['=', ':'])
        || (name.is_empty() && (rest.is_empty() || rest.starts_with(['.', '-', '—', '–'])))
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(text.len()),
    )
}

/// The text of a line that is a bullet or a numbered item.
pub(super) fn list_item(line: &str) -> Option<&str> {
    let (marker, text) = line.trim_start().split_once(' ')?;
    let number = marker
        .strip_suffix(['.', ')'])
        .is_some_and(|digits| digits.parse::<u32>().is_ok());
    (number || ["-", "*", "+", "•"].contains(&marker)).then_some(text.trim_start())
}

impl Marked {
    /// Whether its sender says it, and does not just show it. With a verdict, any doubt is a no: it
    /// is asked for again.
    fn is_meant(&self, lines: &[&str]) -> bool {
        let is_text = |line: &&&str| !line.is_empty() && fence(line).is_none();
        let (before, after) = (
            lines[..self.index].iter().rfind(is_text),
            &lines[self.index + 1..],
        );
        if self.form == Form::CodeBlock {
            let is_outside = |line: &&str| fence(line).is_some() || !line.starts_with([' ', '\t']);
            let is_fenced = after.iter().any(|line| fence(line).is_some());
            let end = after.iter().position(|line| {
                if is_fenced {
                    fence(line).is_some()
                } else {
                    is_outside(line)
                }
            });
            let ends_the_message = !after[end.unwrap_or(after.len())..]
                .iter()
                .any(|line| is_text(&line));
            let is_a_redirection = lines[self.index].trim_start().starts_with(">> ");
            return ends_the_message
                && !is_a_redirection
                && (!self.word.is_a_verdict() || before.is_none());
        }
        if !self.word.is_a_verdict() {
            return true;
        }
        #[rustfmt::skip]
        const ABOUT_IT: [&str; 13] =
            ["is", "was", "would", "will", "cannot", "can", "if", "only", "not", "once", "when", "unless", "means"];
        let is_mentioned = self.rest.starts_with('?')
            || (self.word == Word::Approved
                && ABOUT_IT.contains(&split_word(self.rest.trim_start()).0));
        let next_paragraph = after
            .iter()
            .skip_while(|line| !line.is_empty())
            .find(is_text);
        let leads_in = before.is_some_and(|line| {
            let is_a_label = line.split_whitespace().count() <= 3
                || line.starts_with('#')
                || list_item(line).is_some();
            !is_a_label && line.ends_with(|c: char| c.is_alphanumeric() || ":,".contains(c))
        });
        let is_in_a_sentence = leads_in
            && next_paragraph
                .is_some_and(|line| line.starts_with(char::is_lowercase) && !begins_a_value(line));
        let is_doubtful = match self.form {
            _ if self.word != Word::Approved => false,
            Form::Plain => false,
            _ => {
                let is_its_own = |line: &&str| {
                    list_item(line).is_some()
                        || begins_a_value(line)
                        || super::follow_ups::is_one(line)
                };
                !after.iter().filter(is_text).all(is_its_own)
                    || (self.form == Form::InBackticks && leads_in)
            }
        };
        !is_mentioned && !is_in_a_sentence && !is_doubtful
    }
}
