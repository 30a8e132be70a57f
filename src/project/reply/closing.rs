//! Finds the line that closes a message, such as `>>DONE`, among those that only quote or mention
//! one.

use super::markup::{fence, list_item};
use super::{Word, follow_ups};
use crate::project::source::lines_with_offsets;
use crate::text;

/// The marks of emphasis and of code that a line may be wrapped in.
const WRAPPING: [char; 3] = ['*', '_', '`'];
/// Each candidate is compared with the lines around it, so their number is bounded.
const MAX_CANDIDATES: usize = 100;
/// Words that, straight after `>>APPROVED`, show that the sentence is about the verdict and does
/// not give it.
#[rustfmt::skip]
const MENTIONING_WORDS: [&str; 13] = [
    "is", "was", "would", "will", "cannot", "can", "if", "only", "not", "once", "when", "unless",
    "means",
];

/// A message, split at its closing word.
pub(super) struct Closing<'m> {
    pub word: Word,
    /// All that comes before the closing line.
    pub above: &'m str,
    /// All that follows the word, less the marks that the line was wrapped in.
    pub rest: String,
}

/// A line that has `>>` and a reply word at its start, and so may be the closing line.
struct Candidate {
    /// The line's position in the message.
    index: usize,
    word: Word,
    /// The rest of the line.
    rest: String,
    form: Form,
}

/// How a line is formatted, plainest first. Of a message's candidates, only those in the plainest
/// form count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Plain,
    /// In bold, as a bullet or as a heading.
    Decorated,
    InBackticks,
    /// Fenced, or indented by four spaces.
    CodeBlock,
}

/// Splits a message at its one closing line. The error tells the sender why there is none, or that
/// there are several.
pub(super) fn find(message: &str) -> Result<Closing<'_>, String> {
    let ambiguous = || "more than one line starts with `>>` and a word".to_owned();
    let (starts, lines): (Vec<usize>, Vec<&str>) = lines_with_offsets(message)
        .map(|(at, line)| (at, line.trim_end()))
        .unzip();
    let candidates = find_candidates(&lines);
    if candidates.len() > MAX_CANDIDATES {
        return Err(ambiguous());
    }

    let (meant, quoted): (Vec<&Candidate>, Vec<&Candidate>) =
        candidates.iter().partition(|line| line.is_meant(&lines));
    let Some(closing) = meant.iter().min_by_key(|line| line.form) else {
        return Err(match quoted.last() {
            Some(line) => format!(
                "`>>{}` is only quoted or mentioned, and closes nothing",
                line.word
            ),
            None => why_no_candidate(&lines),
        });
    };
    let is_rival = |line: &&Candidate| {
        let takes_back = closing.word == Word::Approved && line.word == Word::Rejected;
        line.index > closing.index && (line.form == closing.form || takes_back)
    };
    // `>>TRANSLATED` is followed by the closing line that was meant.
    if closing.word != Word::Translated && meant.iter().any(is_rival) {
        return Err(ambiguous());
    }

    // The fences around a closing line belong to neither the text above it nor the text below.
    let mut first_line = closing.index;
    let mut below = &lines[closing.index + 1..];
    if closing.form == Form::CodeBlock {
        if first_line > 0 && is_fence(lines[first_line - 1]) {
            first_line -= 1;
        }
        if let Some(end) = below.iter().position(|line| is_fence(line)) {
            below = &below[..end];
        }
    }
    Ok(Closing {
        word: closing.word,
        above: &message[..starts[first_line]],
        rest: [&[closing.rest.as_str()], below].concat().join("\n"),
    })
}

/// Explains to the sender why no line of the message could be its closing line.
fn why_no_candidate(lines: &[&str]) -> String {
    let mut marked = lines
        .iter()
        .filter_map(|line| line.trim_start().strip_prefix(">>"));
    match marked.rfind(|rest| rest.starts_with(char::is_uppercase)) {
        Some(rest) => {
            let (word, _) = split_word(rest);
            format!("`{}` is not a reply word", text::clip(word, 40))
        }
        None => "no line starts with `>>`".to_owned(),
    }
}

/// Finds every line that may close the message, and notes which of them are in code blocks.
fn find_candidates(lines: &[&str]) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut open_fence: Option<&str> = None;
    let mut in_indented_block = false;
    for (index, line) in lines.iter().enumerate() {
        if !line.is_empty() {
            let follows_blank_line = index > 0 && lines[index - 1].is_empty();
            let is_indented = line.starts_with("    ") || line.starts_with('\t');
            in_indented_block = is_indented && (in_indented_block || follows_blank_line);
        }
        match (open_fence, fence(line)) {
            (Some(open), Some(marks)) if marks.starts_with(open) && marks == line.trim() => {
                open_fence = None
            }
            (None, Some(marks)) => open_fence = Some(marks),
            _ => {
                let Some(mut candidate) = read_line(index, line) else {
                    continue;
                };
                if open_fence.is_some() || in_indented_block {
                    candidate.form = Form::CodeBlock;
                }
                candidates.push(candidate);
            }
        }
    }
    candidates
}

/// Reads one line by itself. Returns None unless it starts with `>>` and a reply word, perhaps in a
/// heading, a list item, emphasis or backticks.
fn read_line(index: usize, line: &str) -> Option<Candidate> {
    let (prefix, after_arrows) = line.trim_start().split_once(">>")?;
    let (marker, outer_marks) = prefix.split_at(prefix.trim_end_matches(WRAPPING).len());
    let is_heading = marker.ends_with(' ') && marker.trim_end().chars().all(|c| c == '#');
    if !marker.is_empty() && !is_heading && list_item(marker) != Some("") {
        return None;
    }

    let after_arrows = after_arrows.trim_start();
    let from_word = after_arrows.trim_start_matches(WRAPPING);
    let inner_marks = &after_arrows[..after_arrows.len() - from_word.len()];
    let (name, after_name) = split_word(from_word);
    // `>> done.txt` appends to a file.
    let is_file_name = after_name
        .strip_prefix(['.', '/', '-'])
        .is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
    if is_file_name {
        return None;
    }
    // Underscores at the end of the word close its emphasis.
    let name = name.trim_end_matches('_');
    let word = name.parse().ok()?;

    let opening = format!("{outer_marks}{inner_marks}");
    let form = if prefix.is_empty() && opening.is_empty() {
        Form::Plain
    } else if opening.contains('`') {
        Form::InBackticks
    } else {
        Form::Decorated
    };
    let rest = without_closing_marks(&from_word[name.len()..], &opening, form)?;
    Some(Candidate {
        index,
        word,
        rest,
        form,
    })
}

/// Removes from `rest`, the text after a reply word, the marks that close `opening`. Returns None
/// if prose goes on after closing backticks, since such a line is only about the word.
fn without_closing_marks(rest: &str, opening: &str, form: Form) -> Option<String> {
    if opening.is_empty() {
        return Some(rest.to_owned());
    }
    let closing: String = opening.chars().rev().collect();
    if let Some(after) = rest.strip_prefix(&closing) {
        if form == Form::InBackticks && !begins_a_value(after) {
            return None;
        }
        return Some(after.to_owned());
    }
    if let Some(inside) = rest.strip_suffix(&closing) {
        return Some(inside.to_owned());
    }
    match rest.split_once(&closing) {
        Some((_, after)) if form == Form::InBackticks && after != "." => None,
        Some((inside, after)) => Some(format!("{inside}{after}")),
        None => Some(rest.to_owned()),
    }
}

/// Whether a text can follow a reply word as its value, and is not the rest of a sentence: it is
/// empty, or starts with a field such as `summary=`, a full stop or a dash.
fn begins_a_value(text: &str) -> bool {
    let (name, rest) = split_word(text.trim_start());
    rest.starts_with(['=', ':'])
        || (name.is_empty() && (rest.is_empty() || rest.starts_with(['.', '-', '—', '–'])))
}

/// Splits a text after its leading letters, digits and underscores.
fn split_word(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}

fn is_fence(line: &str) -> bool {
    fence(line).is_some()
}

/// Whether a line says something, and so is neither empty nor a fence.
fn is_text(line: &str) -> bool {
    !line.is_empty() && !is_fence(line)
}

/// Whether a line is a sentence that goes on in the next line, and not a label such as "Verdict:".
fn is_unfinished_sentence(line: &str) -> bool {
    let is_label =
        line.split_whitespace().count() <= 3 || line.starts_with('#') || list_item(line).is_some();
    !is_label && line.ends_with(|c: char| c.is_alphanumeric() || ":,".contains(c))
}

/// Whether no text follows the code block that `below`, the remaining lines of a message, begin in.
fn code_block_ends_message(below: &[&str]) -> bool {
    let closing_fence = below.iter().position(|line| is_fence(line));
    let end =
        closing_fence.or_else(|| below.iter().position(|line| !line.starts_with([' ', '\t'])));
    !below[end.unwrap_or(below.len())..]
        .iter()
        .any(|line| is_text(line))
}

impl Candidate {
    /// Whether the sender says this line, and does not just show it. `lines` is the whole message.
    /// With a verdict, any doubt is a no: the verdict is asked for again.
    fn is_meant(&self, lines: &[&str]) -> bool {
        let previous = lines[..self.index]
            .iter()
            .copied()
            .rfind(|line| is_text(line));
        let below = &lines[self.index + 1..];

        if self.form == Form::CodeBlock {
            let is_redirection = lines[self.index].trim_start().starts_with(">> ");
            let is_quoted_verdict = self.word.is_a_verdict() && previous.is_some();
            return code_block_ends_message(below) && !is_redirection && !is_quoted_verdict;
        }
        if !self.word.is_a_verdict() {
            return true;
        }

        let follows_unfinished_sentence = previous.is_some_and(is_unfinished_sentence);
        let next_paragraph = below
            .iter()
            .skip_while(|line| !line.is_empty())
            .find(|line| is_text(line));
        let sentence_goes_on = next_paragraph
            .is_some_and(|line| line.starts_with(char::is_lowercase) && !begins_a_value(line));
        if self.is_only_mentioned() || (follows_unfinished_sentence && sentence_goes_on) {
            return false;
        }
        if self.word != Word::Approved || self.form == Form::Plain {
            return true;
        }

        // An approval with markup on it counts only if all the text below belongs to it.
        if self.form == Form::InBackticks && follows_unfinished_sentence {
            return false;
        }
        below.iter().filter(|line| is_text(line)).all(|line| {
            list_item(line).is_some() || begins_a_value(line) || follow_ups::is_follow_up(line)
        })
    }

    /// Whether the rest of the line speaks about the word, as in `>>APPROVED? No.` or `>>APPROVED
    /// would be wrong`.
    fn is_only_mentioned(&self) -> bool {
        let (next_word, _) = split_word(self.rest.trim_start());
        self.rest.starts_with('?')
            || (self.word == Word::Approved && MENTIONING_WORDS.contains(&next_word))
    }
}
