//! Reads Ralph's `prd.json`. A story is an item, and relies on those before it unless the file has
//! `dependsOn`.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::backlog::syntax::json::{Text, Texts};
use crate::backlog::{Backlog, Document, Format, Item, SHARED_BYTES, Section, State, limits};
use crate::error::Result;
use crate::text;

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
    depends_on: Texts,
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
        document.parse(&document.text)?
    };
    limits::check_items(&document.name, plan.user_stories.len())?;
    let mut stories = Vec::new();
    for raw in &plan.user_stories {
        let mut story: Story = document.parse(raw.get())?;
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

/// Makes an item of `story`, which also quotes what `plan` says about all its stories.
fn to_item(story: Story, plan: &Plan<'_>) -> Item {
    let is_set = |flag: &Text| flag.0.eq_ignore_ascii_case("true");
    let state = if is_set(&story.passes) || is_set(&story.complete) {
        State::finished()
    } else {
        State::of_item(&story.status.0, &story.depends_on.0)
    };
    let feature = text::clip(&plan.description.0, SHARED_BYTES);
    let checks = text::clip(&plan.quality_gates.0, SHARED_BYTES);
    Item {
        id: story.id.0,
        title: story.title.0,
        state,
        sections: vec![
            Section::new("Description", story.description.0),
            Section::new("Category", story.category.0),
            Section::new("Notes", story.notes.0),
            Section::new("The feature that this is part of", feature),
            Section::new("Checks that every story should pass", checks),
        ],
        criteria: [story.acceptance_criteria.0, story.steps.0].concat(),
        needs: story.depends_on.0,
        ..Item::default()
    }
}
