//! Words a pull request's title and body.

use super::markdown::{self, fenced, inline};
use crate::project::Goal;
use crate::rules::opening::{GoalOutcome, GoalStanding, Opening, Sight};
use crate::state::{Account, Usage};
use crate::text::{self, pattern};

/// The line above the engine's part of a body.
const BEGIN: &str = "<!-- git-tron: begin -->";
/// The start of the line below the engine's part. A digest of each line of that part follows, which
/// later tells the engine's lines from those that a person has put among them.
const END: &str = "<!-- git-tron: end";
/// The size that the engine's part is kept under. GitHub takes 65,536 characters in all.
const MAX_BYTES: usize = 40_000;
/// The most entries that any one list shows.
const SHOWN: usize = 30;

/// A pull request's title, and the engine's part of its body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub title: String,
    pub body: String,
}

/// A block that has passed the gate and its review.
pub struct BuiltBlock {
    pub id: String,
    pub title: String,
    pub account: Account,
    /// The commands that were green.
    pub tests: Vec<String>,
    /// What each check of the proof showed.
    pub proof: Vec<String>,
}

/// All that a pull request tells.
#[derive(Default)]
pub struct Contents<'a> {
    pub goals: &'a [Goal],
    pub opening: Opening,
    pub built: Vec<BuiltBlock>,
    /// One line for each block that is not done.
    pub not_done: Vec<String>,
    pub usage: Usage,
}

impl Contents<'_> {
    /// Words the pull request. With no goal, its title is that of its only block, or `fallback`.
    pub fn describe(&self, fallback: &str) -> Description {
        let title = match (self.goals, &self.built[..]) {
            ([goal, ..], _) => goal.title(),
            ([], [block]) if self.not_done.is_empty() => markdown::title(&block.title),
            _ => markdown::title(fallback),
        };
        let mut body = String::new();
        for bytes_of_evidence in [3000, 600, 0] {
            body = self.body(bytes_of_evidence);
            if body.len() <= MAX_BYTES {
                break;
            }
        }
        Description { title, body }
    }

    /// The parts that the body begins with, as every account of the work does.
    fn opening(&self) -> Vec<String> {
        let opening: &Opening = &self.opening;
        let mut parts: Vec<String> = Vec::new();
        for goal in opening.goals.iter().take(3) {
            parts.push(format!(
                "**{}** {}",
                goal.heading(),
                inline(&goal.title, 200)
            ));
            if !goal.text.trim().is_empty() {
                parts.push(fenced(&goal.text, 3000));
            }
        }
        let is_met = |goal: &GoalStanding| goal.outcome == GoalOutcome::Met;
        if opening.goals.iter().any(is_met) && !self.not_done.is_empty() {
            let blocks: String = text::count(self.not_done.len(), "block");
            parts.push(format!("**Not done:** {blocks}, listed below."));
        }
        if !opening.needs_you.is_empty() {
            let errands = opening.needs_you.iter();
            let lines: Vec<String> = errands
                .map(|it| format!("{}: {}", it.id, it.text))
                .collect();
            parts.extend(["## Needs the operator".to_owned(), list(&lines)]);
        }

        let mut lines: Vec<String> = opening.read_first.iter().map(Sight::to_string).collect();
        if opening.more > 0 {
            lines.push(format!("and {} more, under their blocks", opening.more));
        }
        if !lines.is_empty() {
            parts.extend(["## Read first".to_owned(), list(&lines)]);
        } else if !self.built.is_empty() {
            parts.push("## Read first\n\nNothing in these blocks stands out.".to_owned());
        }
        parts
    }

    fn body(&self, bytes_of_evidence: usize) -> String {
        let mut parts: Vec<String> = self.opening();
        if !self.goals.is_empty() {
            parts.push("## Goal".to_owned());
        }
        for goal in self.goals.iter().take(3) {
            let words = markdown::without_markers(&text::clip(&goal.text, 3000));
            parts.push(text::indent(&words, "> "));
        }

        if !self.built.is_empty() {
            parts.push("## Blocks".to_owned());
        }
        if bytes_of_evidence > 0 {
            for block in &self.built {
                parts.push(block.section(bytes_of_evidence));
            }
        } else {
            let headings: Vec<String> = self.built.iter().map(BuiltBlock::heading).collect();
            parts.push(list(&headings));
            parts.push("`git tron audit` shows the proof of each block.".to_owned());
        }

        if !self.not_done.is_empty() {
            parts.push("## Not done".to_owned());
            parts.push(list(&self.not_done));
        }
        parts.push("## Cost".to_owned());
        parts.push(format!("{}.", self.usage));
        parts.join("\n\n")
    }
}

/// The first of `lines` as a Markdown list of plain text, with a count of the rest.
fn list(lines: &[String]) -> String {
    let shown = lines.iter().take(SHOWN);
    let mut items: Vec<String> = shown
        .map(|line| format!("- {}", inline(line, 700)))
        .collect();
    if lines.len() > SHOWN {
        items.push(format!("- and {} more", lines.len() - SHOWN));
    }
    items.join("\n")
}

impl BuiltBlock {
    fn heading(&self) -> String {
        format!("{} {}", self.id, self.title)
    }

    /// The block's part of the body. Unless it has something to look at, it shows as one line,
    /// which opens to the rest.
    fn section(&self, limit: usize) -> String {
        let tested = self.tests.iter().map(|test| format!("passed: {test}"));
        let proof: Vec<String> = tested.chain(self.proof.iter().cloned()).collect();
        let items = self.account.attention.iter();
        let items: Vec<String> = items.map(ToString::to_string).collect();
        let state: &str = if items.is_empty() { "" } else { " open" };
        let heading: String = markdown::in_html(&self.heading(), 200);
        let mut parts = vec![format!("<details{state}><summary>{heading}</summary>")];
        let labelled = [
            ("To look at", &items.join("\n")),
            ("Summary", &self.account.summary),
            ("Evidence", &self.account.evidence),
            ("Proof", &proof.join("\n")),
        ];
        for (label, words) in labelled {
            if !words.trim().is_empty() {
                parts.push(format!("{label}:\n\n{}", fenced(words, limit)));
            }
        }
        parts.push("</details>".to_owned());
        parts.join("\n\n")
    }
}

impl Description {
    /// The body `old` with the engine's part replaced, or added. All that people wrote is kept:
    /// what they put inside that part moves below it.
    pub fn within(&self, old: &str) -> String {
        let digests: String = self.body.lines().filter_map(digest).collect();
        let part = format!("{BEGIN}\n\n{}\n\n{END} {digests} -->", self.body);
        let old = old.replace("\r\n", "\n");

        let closing = pattern!(r"<!-- git-tron: end ([0-9a-f]*) -->").captures(&old);
        let closing = closing.and_then(|found| found.get(0).zip(found.get(1)));
        let Some((closing, old_digests)) = closing else {
            let kept = old.replace(BEGIN, "");
            return format!("{}\n\n{part}", kept.trim_end()).trim().to_owned();
        };
        let before_closing = &old[..closing.start()];
        let (above, old_part) = before_closing
            .split_once(BEGIN)
            .unwrap_or(("", before_closing));
        let old_digests = old_digests.as_str().as_bytes();
        let is_a_persons = |line: &&str| {
            digest(line).is_some_and(|digest| {
                let mut ours = old_digests.chunks(DIGEST_LENGTH);
                !ours.any(|known| known == digest.as_bytes())
            })
        };
        let added: Vec<&str> = old_part.lines().filter(is_a_persons).collect();
        let moved = if added.is_empty() {
            String::new()
        } else {
            format!("\n\n{}", added.join("\n"))
        };
        format!("{above}{part}{moved}{}", &old[closing.end()..])
    }
}

const DIGEST_LENGTH: usize = 6;

/// A few hex digits that stand for a line. None for a blank one.
fn digest(line: &str) -> Option<String> {
    let line = line.trim();
    (!line.is_empty()).then(|| text::sha256(line)[..DIGEST_LENGTH].to_owned())
}
