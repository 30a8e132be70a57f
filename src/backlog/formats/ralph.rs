//! Reads Ralph's `prd.json`. A story is an item, and relies on those before it unless the file has
//! `dependsOn`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::backlog::syntax::json::{Text, Texts};
use crate::backlog::{
    Backlog, Document, Format, Item, SHARED_BYTES, Section, State, letters, limits,
};
use crate::error::Result;
use crate::text::{self, pattern};

/// A whole `prd.json`. The stories are parsed one by one later, so that an error can point at one.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Plan<'a> {
    #[serde(borrow, alias = "stories")]
    user_stories: Vec<&'a RawValue>,
    #[serde(default)]
    branch_name: Text,
    #[serde(default)]
    description: Text,
    #[serde(default)]
    quality_gates: Text,
    /// The fields that have no meaning to the import, as Markdown.
    #[serde(skip)]
    other_fields: String,
}

/// One user story, as Ralph writes it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a story")]
struct Story {
    id: Text,
    title: Text,
    description: Text,
    #[serde(alias = "acceptance_criteria")]
    acceptance_criteria: Texts,
    steps: Texts,
    category: Text,
    priority: Text,
    passes: Text,
    #[serde(alias = "completed", alias = "done")]
    complete: Text,
    status: Text,
    notes: Text,
    #[serde(alias = "depends_on", alias = "dependencies", alias = "blockedBy")]
    depends_on: Texts,
    blocked: Text,
    #[serde(alias = "skipped")]
    skip: Text,
    deferred: Text,
    /// The fields that have no meaning to the import, as Markdown.
    #[serde(skip)]
    other_fields: String,
}

impl Story {
    /// The story's priority as a number, of which the lowest goes first. A story without one goes
    /// last.
    fn rank(&self) -> f64 {
        let number = self.priority.0.trim_start_matches(['P', 'p']);
        number.parse().unwrap_or(f64::INFINITY)
    }
}

/// Reads the stories of a `prd.json`, in the order of their priorities.
pub fn read(document: &Document) -> Result<Backlog> {
    let is_a_bare_list: bool = document.text.trim_start().starts_with('[');
    let plan: Plan<'_> = if is_a_bare_list {
        Plan {
            user_stories: document.parse(&document.text)?,
            ..Plan::default()
        }
    } else {
        Plan {
            other_fields: other_fields(document, &document.text)?,
            ..document.parse(&document.text)?
        }
    };
    limits::check_items(&document.name, plan.user_stories.len())?;
    let mut stories = Vec::new();
    for raw in &plan.user_stories {
        let mut story: Story = document.parse(raw.get())?;
        story.other_fields = other_fields(document, raw.get())?;
        if story.title.0.is_empty() {
            story.title.0 = text::one_line(&story.description.0, 120);
        }
        if is_a_bare_list && story.id.0.is_empty() && !story.title.0.is_empty() {
            story.id.0 = text::sha256(&story.title.0)[..8].to_owned();
        }
        if story.id.0.is_empty() {
            return Err(document.error_in(raw.get(), "this story has no `id`"));
        }
        stories.push(story);
    }
    stories.sort_by(|one, other| one.rank().total_cmp(&other.rank()));

    let goes_in_order = stories.iter().all(|story| story.depends_on.0.is_empty());
    let mut items = Vec::<Item>::new();
    for story in stories {
        let mut item = to_item(story, &plan);
        if goes_in_order && let Some(previous) = items.last() {
            item.implied_needs.push(previous.id.clone());
        }
        items.push(item);
    }

    // Each feature overwrites the same file and starts its ids again, so only the branch tells them
    // apart.
    let origin = match &*plan.branch_name.0 {
        "" => document.name.clone(),
        branch => format!("{} (branch {branch})", document.name),
    };
    Ok(Backlog::new(Format::Ralph, &origin, items))
}

/// Words the fields of the JSON `object` that a worker would otherwise never see.
fn other_fields(document: &Document, object: &str) -> Result<String> {
    let known = pattern!(concat!(
        "^((user)?stories|project|branchname|description|qualitygates|id|title|acceptancecriteria|",
        "steps|category|priority|passes|completed?|done|status|notes|dependson|dependencies|",
        "blocked(by)?|skip(ped)?|deferred)$",
    ));
    let fields: BTreeMap<String, &RawValue> = document.parse(object)?;
    let mut prose = String::new();
    for (name, value) in fields
        .iter()
        .filter(|(name, _)| !known.is_match(&letters(name)))
    {
        let Text(value) = document.parse(value.get())?;
        if !value.is_empty() {
            prose += &format!("{name}:\n{value}\n\n");
        }
    }
    Ok(prose)
}

/// Makes an item of `story`, which also quotes what `plan` says about all its stories.
fn to_item(story: Story, plan: &Plan<'_>) -> Item {
    let is_set = |flag: &Text| flag.0.eq_ignore_ascii_case("true");
    let state = if is_set(&story.passes) || is_set(&story.complete) {
        State::finished()
    } else if is_set(&story.skip) || is_set(&story.deferred) {
        State::Held("put off".into())
    } else if is_set(&story.blocked) {
        State::Blocked
    } else {
        State::of(&story.status.0)
    };
    let feature = [&plan.description.0, &plan.other_fields]
        .map(|it| text::clip(it, SHARED_BYTES))
        .join("\n\n");
    let checks = text::clip(&plan.quality_gates.0, SHARED_BYTES);
    Item {
        id: story.id.0,
        title: story.title.0,
        state,
        sections: vec![
            Section::new("Description", story.description.0),
            Section::new("Category", story.category.0),
            Section::new("Notes", story.notes.0),
            Section::new("More about it", story.other_fields),
            Section::new("The feature that this is part of", feature),
            Section::new("Checks that every story should pass", checks),
        ],
        criteria: [story.acceptance_criteria.0, story.steps.0].concat(),
        needs: story.depends_on.0,
        ..Item::default()
    }
}
