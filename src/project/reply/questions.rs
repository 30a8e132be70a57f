//! Reads the questions that a planner asks at once.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::markup::list_item;
use crate::text::{self, pattern};

/// The labels that introduce a recommended answer, longest first.
const LABELS: [&str; 4] = [
    "recommended answer",
    "my recommendation",
    "recommendation",
    "recommended",
];

/// One of a planner's questions, with the answer that the planner recommends, if it gave one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub recommended: Option<String>,
}

/// Reads one question from each numbered item or, if there are none, from each bullet. A text with
/// neither is a single question.
pub(super) fn find(text: &str) -> Vec<Question> {
    let text: String = without_emphasis(text);
    let has_numbers: bool = text
        .lines()
        .any(|line| is_numbered(line) && item_text(line).is_some());

    let mut items: Vec<String> = Vec::new();
    let mut before_items = String::new();
    for line in text.lines() {
        if is_numbered(line) == has_numbers
            && let Some(start) = question_start(line)
        {
            items.push(start.to_owned());
        } else {
            let current = items.last_mut().unwrap_or(&mut before_items);
            current.push('\n');
            current.push_str(line.trim());
        }
    }

    if items.is_empty() {
        return vec![read_question(&before_items)];
    }
    items.iter().map(|item| read_question(item)).collect()
}

fn is_numbered(line: &str) -> bool {
    line.trim_start_matches(['#', ' '])
        .starts_with(|c: char| c.is_ascii_digit())
}

/// The text of a list item that could start a question. An item that is nested, or that is a
/// recommendation, belongs to the question above it.
fn question_start(line: &str) -> Option<&str> {
    let text = item_text(line)?;
    let is_nested = line.starts_with("  ");
    let is_recommendation = find_label(text).is_some_and(|label| label.start <= 3);
    (!is_nested && !is_recommendation).then_some(text)
}

/// The text of a line that is a list item, even one that is set as a heading.
fn item_text(line: &str) -> Option<&str> {
    list_item(line.trim_start_matches('#'))
}

/// Finds a label such as `Recommended:`, and returns its bytes, sign included.
fn find_label(item: &str) -> Option<Range<usize>> {
    let lower: String = item.to_ascii_lowercase();
    LABELS
        .iter()
        .flat_map(|label| lower.match_indices(label))
        .find_map(|(at, label)| {
            let rest: &str = lower[at + label.len()..]
                .trim_start_matches(['*', '_', ' '])
                .strip_prefix([':', '='])?;
            Some(at..lower.len() - rest.len())
        })
}

/// A question, less a last paragraph of prose that asks nothing.
fn without_sign_off(question: &str) -> &str {
    let Some((asked, last)) = question.trim_end().rsplit_once("\n\n") else {
        return question;
    };
    let is_sign_off =
        !last.contains(['?', '`']) && last.lines().all(|line| item_text(line).is_none());
    if asked.contains('?') && is_sign_off {
        asked
    } else {
        question
    }
}

/// Splits one item into what it asks and what it recommends.
fn read_question(item: &str) -> Question {
    let Some(label) = find_label(item) else {
        return Question {
            text: one_paragraph(without_sign_off(item)),
            recommended: None,
        };
    };
    let asked = item[..label.start].trim_end();
    let after_label = item[label.end..].trim();

    // What follows the answer's paragraph, such as a sign-off, is no part of the answer.
    let mut answer: &str = after_label.split("\n\n").next().unwrap_or(after_label);
    if asked.ends_with('(') {
        answer = answer.strip_suffix(')').unwrap_or(answer);
    }
    let answer = text::one_line(answer, 1000);
    Question {
        text: one_paragraph(asked.trim_end_matches(['(', '-', '*', '—', ' ', '\n'])),
        recommended: (!answer.is_empty()).then_some(answer),
    }
}

/// Joins the lines of a question into one. The options that it lists keep a line each.
fn one_paragraph(question: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for line in question.lines() {
        match lines.last_mut() {
            Some(last) if list_item(line).is_none() => last.extend([" ", line]),
            _ => lines.push(line.to_owned()),
        }
    }
    let lines: Vec<String> = lines
        .iter()
        .map(|line| text::one_line(line, 1000))
        .collect();
    text::clip(lines.join("\n").trim(), 2000)
}

/// Removes the pairs of emphasis marks from a text. A Markdown parser is no use here, since it
/// would take the stars of `*.csv` for such marks too.
fn without_emphasis(markdown: &str) -> String {
    let bold = pattern!(r"\*\*([^\s/*](?:.*?[^\s/])??)\*\*(\W|$)");
    let italic = pattern!(r"(?m)(^|[\s(])[*_]([[:alnum:]](?:.*?[^\s/])??)[*_]([,.;:)]*(?:\s|$))");
    italic
        .replace_all(&bold.replace_all(markdown, "$1$2"), "$1$2$3")
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn questions_are_read_as_models_write_them() {
        for text in [
            "1. Which format? Recommended: CSV\n2. A header? Recommended: yes",
            "Two things:\n\n**1. Which format?**\n- **Recommended:** CSV\n\n**2. A \
             header?**\n   _Recommended answer_: yes",
            "1. Which format?\n*Recommended: CSV*\n\n2. A header?\n\n*Recommended: yes*\n\
             \nLet me know.",
            "**1.** Which format? **Recommended: CSV**\n**2.** A header? *Recommended:* **yes**",
            "- Which format? (recommended: CSV)\n- A header?\n- Recommendation: yes",
        ] {
            let read: Vec<_> = find(text)
                .into_iter()
                .map(|asked| (asked.text, asked.recommended.unwrap()))
                .collect();
            assert_eq!(
                read,
                [
                    ("Which format?".into(), "CSV".into()),
                    ("A header?".into(), "yes".into())
                ],
                "{text}"
            );
        }
        let asked =
            find("1. Hyphens? *Recommended: no*, only digits\n2. Which case?\n\nLet me know!");
        assert_eq!(
            (asked[0].recommended.as_deref(), &*asked[1].text),
            (Some("no, only digits"), "Which case?")
        );
        assert_eq!(
            find("1. Which\n   one?\n\n   - NaN\n   - text")[0].text,
            "Which one?\n- NaN\n- text"
        );
        assert_eq!(
            find("İs it so?"),
            [Question {
                text: "İs it so?".into(),
                recommended: None
            }]
        );
    }

    #[test]
    fn the_stars_and_underscores_of_code_stay() {
        for answer in [
            "*.csv",
            "only *.csv, *.tsv",
            "src/**/*.rs",
            "test_*.py",
            "`**kwargs`",
            "__init__.py",
            "f(x)",
        ] {
            for (opening, closing) in [("", ""), ("*", "*"), ("**", "**"), ("(", ")")] {
                let asked = find(&format!(
                    "1. Which of *.txt? {opening}Recommended: {answer}{closing}"
                ));
                assert_eq!(
                    asked,
                    [Question {
                        text: "Which of *.txt?".into(),
                        recommended: Some(answer.into())
                    }]
                );
            }
        }
    }
}
