//! The documents beside a `tasks.md`, in which spec-kit, Kiro and OpenSpec keep what the tasks are
//! for.

use std::collections::{BTreeSet, HashMap};

use crate::backlog::syntax::markdown::{self, Line};
use crate::backlog::{Backlog, Document, Item, SHARED_BYTES, pattern};
use crate::text;

/// The names of the companions, in the order in which to read them. OpenSpec adds
/// `specs/*/spec.md`.
pub const NAMES: [&str; 5] = [
    "proposal.md",
    "spec.md",
    "requirements.md",
    "plan.md",
    "design.md",
];

/// Points every item to the companions, and quotes the requirements and the user story that it
/// names.
pub fn attach(backlog: &mut Backlog, companions: &[Document]) {
    let lines_of = |name: &str| {
        let found = companions
            .iter()
            .find(|document| document.name.rsplit('/').next() == Some(name));
        markdown::lines(found.map_or("", |document| &document.text))
    };
    let (requirements, stories) = (
        requirements(&lines_of("requirements.md")),
        stories(&lines_of("spec.md")),
    );
    let list: String = companions
        .iter()
        .map(|document| format!("- `{}`\n", document.name))
        .collect();
    for item in backlog.items.iter_mut().filter(|item| !item.state.is_out()) {
        let story = story_number(&item.title)
            .and_then(|number| stories.get(number))
            .cloned()
            .unwrap_or_default();
        let cited = cited(item)
            .into_iter()
            .filter_map(|(of, at)| Some(format!("- {of}.{at} {}\n", requirements.get(&(of, at))?)));
        let cited = cited.collect();
        item.sections.extend([
            ("The user story", story),
            ("The requirements that it cites", cited),
            ("Read also", list.clone()),
        ]);
    }
}

/// The numbers in lines such as `_Requirements: 3.2, 4.1_`.
fn cited(item: &Item) -> BTreeSet<(u32, u32)> {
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
        .filter_map(|number| Some((number[1].parse().ok()?, number[2].parse().ok()?)))
        .collect()
}

/// Kiro's criteria, by the number of the requirement and their number within it.
fn requirements(lines: &[Line]) -> HashMap<(u32, u32), String> {
    let (mut found, mut requirement) = (HashMap::new(), None);
    for line in lines {
        if let Some((_, title)) = line.heading().filter(|(level, _)| *level <= 3) {
            requirement = pattern!(r"\d+")
                .find(title)
                .and_then(|number| number.as_str().parse().ok());
        } else if let Some(requirement) = requirement
            && let Some((number, text)) = line.text.split_once(". ")
            && let Ok(number) = number.parse()
        {
            found.insert((requirement, number), text::clip(text, SHARED_BYTES));
        }
    }
    found
}

/// spec-kit's user stories with their scenarios, by number.
fn stories(lines: &[Line]) -> HashMap<String, String> {
    let sections = lines.chunk_by(|_, next| next.heading().is_none_or(|(level, _)| level > 3));
    let story = |section: &[Line]| {
        let number = story_number(section[0].heading()?.1)?.to_owned();
        let story = section[1..]
            .iter()
            .filter(|line| line.text != "---")
            .flat_map(|line| [&line.text, "\n"]);
        Some((number, text::clip(&story.collect::<String>(), SHARED_BYTES)))
    };
    sections.filter_map(story).collect()
}

fn story_number(title: &str) -> Option<&str> {
    Some(
        pattern!(r"(?i)\b(?:user story |US-?)(\d+)")
            .captures(title)?
            .get(1)?
            .as_str(),
    )
}
