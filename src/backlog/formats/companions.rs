//! Adds to a checklist's items from the documents beside its `tasks.md`, in which spec-kit, Kiro
//! and OpenSpec keep what the tasks are for.

use std::collections::{BTreeSet, HashMap};

use crate::backlog::syntax::markdown::{self, Line};
use crate::backlog::{Backlog, Document, Item, SHARED_BYTES, Section, pattern};
use crate::text;

/// The names of the companions, in the order in which to read them. OpenSpec adds
/// each `spec.md` under `specs/`.
pub const NAMES: [&str; 6] = [
    "proposal.md",
    "spec.md",
    "requirements.md",
    "bugfix.md",
    "plan.md",
    "design.md",
];

/// The number of a criterion in Kiro's `requirements.md`, such as `3.2`.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct CriterionNumber {
    requirement: u32,
    criterion: u32,
}

/// Points every item to the companions, and quotes the requirements and the user story that it
/// names.
pub fn attach(backlog: &mut Backlog, companions: &[Document]) {
    let lines_of = |name: &str| {
        let found = companions
            .iter()
            .find(|document| document.name.rsplit('/').next() == Some(name));
        markdown::lines(found.map_or("", |document| &document.text))
    };
    let mut requirements = requirements(&lines_of("requirements.md"));
    requirements.extend(numbered_in_full(&lines_of("bugfix.md")));
    let stories = stories(&lines_of("spec.md"));
    let list: String = companions
        .iter()
        .map(|document| format!("- `{}`\n", document.name))
        .collect();

    for item in backlog.items.iter_mut().filter(|item| !item.state.is_out()) {
        let story = story_number(&item.title)
            .and_then(|number| stories.get(number))
            .cloned()
            .unwrap_or_default();
        let mut cited = String::new();
        for number in cited_numbers(item) {
            if let Some(text) = requirements.get(&number) {
                cited += &format!("- {}.{} {text}\n", number.requirement, number.criterion);
            }
        }
        item.sections.extend([
            Section::new("The user story", story),
            Section::new("The requirements that it cites", cited),
            Section::new("Read also", list.clone()),
        ]);
    }
}

/// The numbers that an item cites, in lines such as `_Requirements: 3.2, 4.1_`.
fn cited_numbers(item: &Item) -> BTreeSet<CriterionNumber> {
    let texts = item
        .criteria
        .iter()
        .map(String::as_str)
        .chain([item.description()]);
    let lines = texts
        .flat_map(|text| text.lines())
        .filter(|line| line.contains("Requirements"));
    let numbers = lines.flat_map(|line| pattern!(r"(\d+)\.(\d+)").captures_iter(line));
    numbers
        .filter_map(|number| {
            Some(CriterionNumber {
                requirement: number[1].parse().ok()?,
                criterion: number[2].parse().ok()?,
            })
        })
        .collect()
}

/// The text of each criterion in Kiro's `requirements.md`, by its number.
fn requirements(lines: &[Line]) -> HashMap<CriterionNumber, String> {
    let mut found = HashMap::new();
    let mut requirement = None;
    for line in lines {
        if let Some((_, title)) = line.heading().filter(|(level, _)| *level <= 3) {
            requirement = pattern!(r"\d+")
                .find(title)
                .and_then(|number| number.as_str().parse().ok());
        } else if let Some(requirement) = requirement
            && let Some((number, text)) = line.text.split_once(". ")
            && let Ok(criterion) = number.parse()
        {
            let number = CriterionNumber {
                requirement,
                criterion,
            };
            found.insert(number, text::clip(text, SHARED_BYTES));
        }
    }
    found
}

/// The text of each criterion in Kiro's `bugfix.md`, where a line begins with its whole number.
fn numbered_in_full(lines: &[Line]) -> impl Iterator<Item = (CriterionNumber, String)> {
    lines.iter().filter_map(|line| {
        let found = pattern!(r"^[-*\s]*(\d+)\.(\d+)[.*]* (.+)").captures(&line.text)?;
        let number = CriterionNumber {
            requirement: found[1].parse().ok()?,
            criterion: found[2].parse().ok()?,
        };
        Some((number, text::clip(&found[3], SHARED_BYTES)))
    })
}

/// The user stories in spec-kit's `spec.md`, with their scenarios, by number.
fn stories(lines: &[Line]) -> HashMap<String, String> {
    let mut stories = HashMap::new();
    for section in lines.chunk_by(|_, next| next.heading().is_none_or(|(level, _)| level > 3)) {
        if let Some((_, title)) = section[0].heading()
            && let Some(number) = story_number(title)
        {
            let story: String = section[1..]
                .iter()
                .filter(|line| line.text != "---")
                .flat_map(|line| [&line.text, "\n"])
                .collect();
            stories.insert(number.to_owned(), text::clip(&story, SHARED_BYTES));
        }
    }
    stories
}

/// The number in a title that names "User Story 2" or "US2".
fn story_number(title: &str) -> Option<&str> {
    let found = pattern!(r"(?i)\b(?:user story |US-?)(\d+)").captures(title)?;
    Some(found.get(1)?.as_str())
}
