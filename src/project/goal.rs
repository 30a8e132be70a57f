//! A goal: what the operator asked for, and the blocks that were planned for it.

use super::BlockName;
use super::name::slug;
use super::source::normalize_newlines;
use super::spec::Directive;
use crate::error::{Error, Result};
use crate::text;

/// The heading that separates what the operator asked for from what was settled afterwards.
const SETTLED: &str = "\n\n## Settled while planning\n\n";

/// A goal, as one file in the layout's folder of goals has it. The file's first line lists the
/// blocks, and the rest is prose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Goal {
    /// The name of the goal's file, without `.md`.
    pub name: String,
    /// What the operator asked for.
    pub text: String,
    /// The operator's answers and wishes, one paragraph each.
    pub settled: Vec<String>,
    pub blocks: Vec<BlockName>,
}

impl Goal {
    pub const MAX_BYTES: usize = 256 << 10;

    /// The goal among `known` that has this text, or else a new one with a name of its own.
    pub fn find_or_new(text: &str, known: &[Self]) -> Result<Self> {
        let text: String = Self::check(text)?;
        if let Some(same) = known.iter().find(|goal| goal.text == text) {
            return Ok(same.clone());
        }
        let mut goal = Self {
            name: String::new(),
            text,
            settled: Vec::new(),
            blocks: Vec::new(),
        };
        let stem: String = slug(&goal.title()).unwrap_or_else(|| "goal".to_owned());
        goal.name = stem.clone();
        let mut number: u64 = 1;
        while known.iter().any(|other| other.name == goal.name) {
            number += 1;
            goal.name = format!("{stem}-{number}");
        }
        Ok(goal)
    }

    /// Returns a goal's text in the form in which it is stored. Refuses one that is empty or too
    /// long.
    pub fn check(text: &str) -> Result<String> {
        Self::check_length(text.len())?;
        // Our own heading is demoted, or the text would be split there when it is read back.
        let text = clean(text).replace(SETTLED, &SETTLED.replace("##", "###"));
        if text.is_empty() {
            return Err(Error::invalid("the goal is empty").help("git tron plan \"What you want\""));
        }
        Ok(text)
    }

    pub fn check_length(bytes: usize) -> Result<()> {
        if bytes <= Self::MAX_BYTES {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "a goal may have at most {} KiB",
            Self::MAX_BYTES >> 10
        ))
        .help("commit the long document, and name it in a short goal"))
    }

    /// Reads a goal's file. Any text is a goal; without a `blocks:` line at its top, the goal has
    /// no blocks.
    pub fn parse(name: &str, source: &str) -> Self {
        let source: String = clean(source);
        let (first, rest) = source.split_once('\n').unwrap_or((&source, ""));
        let listed: Option<&str> = Directive::find(first, "blocks").map(|blocks| blocks.value);
        let prose: &str = if first.to_lowercase().starts_with("blocks:") {
            rest
        } else {
            &source
        };
        let (text, settled) = prose.split_once(SETTLED).unwrap_or((prose, ""));
        Self {
            name: name.to_owned(),
            text: text.trim().to_owned(),
            settled: settled
                .split("\n\n")
                .filter(|item| !item.trim().is_empty())
                .map(String::from)
                .collect(),
            blocks: listed
                .unwrap_or_default()
                .split([',', ' '])
                .filter_map(|name| name.parse().ok())
                .collect(),
        }
    }

    /// The text of the goal's file.
    pub fn source(&self) -> String {
        let blocks: Vec<&str> = self.blocks.iter().map(BlockName::as_str).collect();
        format!("blocks: {}\n\n{}\n", blocks.join(", "), self.in_full())
    }

    /// The goal's text, followed by all that was settled.
    pub fn in_full(&self) -> String {
        if self.settled.is_empty() {
            return self.text.clone();
        }
        format!("{}{SETTLED}{}", self.text, self.settled.join("\n\n"))
    }

    /// Returns this goal with a note that quotes `later`, a goal for which some of this one's
    /// blocks were changed.
    pub fn amended_by(mut self, later: &Self) -> Self {
        let mut paragraphs = vec![later.text.as_str()];
        paragraphs.extend(later.settled.iter().map(String::as_str));
        let said: String = text::one_line(&paragraphs.join(" — "), 4000);
        self.settle(format!(
            "Later the operator asked for this, which holds where the two differ: {said}"
        ));
        self
    }

    /// Adds one paragraph to what is settled. A paragraph that was there already moves to the end,
    /// as the latest word.
    pub fn settle(&mut self, item: String) {
        self.settled.retain(|earlier| *earlier != item);
        self.settled.push(item);
    }

    /// The `title:` in the goal's front matter or, without one, the start of its first line of
    /// prose.
    pub fn title(&self) -> String {
        let (head, prose) = text::front_matter(&self.text).unwrap_or(("", &self.text));
        let given = head
            .lines()
            .filter_map(|line| Some(line.strip_prefix("title:")?.trim_matches([' ', '"', '\''])));
        let line = given
            .chain(prose.lines())
            .find(|line| line.contains(char::is_alphanumeric))
            .unwrap_or_default();
        text::one_line(line.trim_start_matches(['#', ' ']), 120)
    }
}

/// Removes unprintable characters and outer space, and makes every line end in `\n`.
fn clean(text: &str) -> String {
    text::printable(&normalize_newlines(text)).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_reads_back_as_it_was_written_whatever_its_text() {
        for text in [
            "Export CSV",
            "blocks: x\n\nmore",
            "a\n\n## Settled while planning\n\nb",
            "# 目標\r\n\r\nb\r\n",
        ] {
            let mut goal = Goal::find_or_new(text, &[]).unwrap();
            assert_eq!(Goal::parse(&goal.name, &goal.source()), goal);
            goal.blocks = vec!["one".parse().unwrap(), "two".parse().unwrap()];
            goal.settled = vec!["Which? This.".into(), "And? That.".into()];
            assert_eq!(
                Goal::parse(
                    &goal.name,
                    &format!("\u{feff}{}", goal.source().replace('\n', "\r\n"))
                ),
                goal
            );
        }
    }

    #[test]
    fn front_matter_gives_the_title_or_is_passed_over() {
        for text in [
            "---\ndate: today\ntitle: \"Export\"\n---\nProse",
            "---\ndate: today\n---\n\n# Export",
        ] {
            assert_eq!(Goal::find_or_new(text, &[]).unwrap().title(), "Export");
        }
    }

    #[test]
    fn the_same_text_is_the_same_goal_and_a_taken_name_is_numbered() {
        let known = [Goal::find_or_new("Export CSV", &[]).unwrap()];
        assert_eq!(
            Goal::find_or_new(" Export CSV\n", &known).unwrap().name,
            "export-csv"
        );
        assert_eq!(
            Goal::find_or_new("Export CSV!", &known).unwrap().name,
            "export-csv-2"
        );
        assert_eq!(Goal::find_or_new("../..", &known).unwrap().name, "goal");
    }
}
