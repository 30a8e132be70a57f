//! Reads the questions that a planner asks at once.

use serde::{Deserialize, Serialize};

use super::closing::list_item;
use crate::text::{self, pattern};

/// What a recommendation is introduced by, longest first.
const LABELS: [&str; 4] = [
    "recommended answer",
    "my recommendation",
    "recommendation",
    "recommended",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub recommended: Option<String>,
}

/// One for each numbered item or, with none, for each bullet. Any other text is a single question.
pub(super) fn find(text: &str) -> Vec<Question> {
    let text: String = without_emphasis(text);
    let is_numbered = |line: &str| {
        line.trim_start_matches(['#', ' '])
            .starts_with(|c: char| c.is_ascii_digit())
    };
    let has_numbers: bool = text
        .lines()
        .any(|line| is_numbered(line) && item(line).is_some());
    let mut items: Vec<String> = Vec::new();
    let mut before = String::new();
    for line in text.lines() {
        let begins = item(line)
            .filter(|rest| !line.starts_with("  ") && label(rest).is_none_or(|at| at.start > 3));
        match (
            begins.filter(|_| is_numbered(line) == has_numbers),
            items.last_mut(),
        ) {
            (Some(rest), _) => items.push(rest.to_owned()),
            (None, last) => last.unwrap_or(&mut before).extend(["\n", line.trim()]),
        }
    }
    if items.is_empty() {
        vec![split(&before)]
    } else {
        items.iter().map(|item| split(item)).collect()
    }
}

fn item(line: &str) -> Option<&str> {
    list_item(line.trim_start_matches('#'))
}

/// Where `Recommended:` stands.
fn label(item: &str) -> Option<std::ops::Range<usize>> {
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
    let parts = question.trim_end().rsplit_once("\n\n");
    let is_sign_off =
        |last: &str| !last.contains(['?', '`']) && last.lines().all(|line| item(line).is_none());
    parts
        .filter(|(asked, last)| asked.contains('?') && is_sign_off(last))
        .map_or(question, |(asked, _)| asked)
}

fn split(item: &str) -> Question {
    let Some(at) = label(item) else {
        return Question {
            text: paragraph(without_sign_off(item)),
            recommended: None,
        };
    };
    let (asked, answer) = (item[..at.start].trim_end(), item[at.end..].trim());
    // What follows its paragraph, such as a sign-off, is no part of it.
    let answer: &str = answer.split("\n\n").next().unwrap_or(answer);
    let answer: &str = if asked.ends_with('(') {
        answer.strip_suffix(')').unwrap_or(answer)
    } else {
        answer
    };
    let asked: &str = asked.trim_end_matches(['(', '-', '*', '—', ' ', '\n']);
    let recommended = Some(text::one_line(answer, 1000)).filter(|answer| !answer.is_empty());
    Question {
        text: paragraph(asked),
        recommended,
    }
}

/// A question with no blank line in it. The options that it lists keep a line each.
fn paragraph(question: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for line in question.lines() {
        match lines.last_mut().filter(|_| list_item(line).is_none()) {
            Some(last) => last.extend([" ", line]),
            None => lines.push(line.to_owned()),
        }
    }
    text::clip(
        lines
            .iter()
            .map(|line| text::one_line(line, 1000))
            .collect::<Vec<_>>()
            .join("\n")
            .trim(),
        2000,
    )
}

/// The text less its pairs of emphasis marks. A Markdown parser would also take the stars of
/// `*.csv` for some.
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
            "Two things:\n\n**1. Which format?**\n- **Recommended:** CSV\n\n**2. A header?**\n   _Recommended answer_: yes",
            "1. Which format?\n*Recommended: CSV*\n\n2. A header?\n\n*Recommended: yes*\n\nLet me know.",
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
