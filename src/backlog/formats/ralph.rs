//! Ralph's `prd.json`. A story is an item, and relies on those before it unless the file has
//! `dependsOn`.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::backlog::syntax::json::{Text, Texts};
use crate::backlog::{Backlog, Document, Format, Item, SHARED_BYTES, State, limits};
use crate::error::Result;
use crate::text;

#[derive(Deserialize)]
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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a story")]
struct Story {
    id: Text,
    title: Text,
    description: Text,
    #[serde(alias = "acceptance_criteria")]
    acceptance_criteria: Texts,
    priority: Text,
    passes: Text,
    status: Text,
    notes: Text,
    depends_on: Texts,
}

pub fn read(document: &Document) -> Result<Backlog> {
    let plan: Plan<'_> = document.parse(&document.text)?;
    limits::check_items(&document.name, plan.user_stories.len())?;
    let read = |raw: &&RawValue| {
        let story: Story = document.parse(raw.get())?;
        if story.id.0.is_empty() {
            Err(document.error_in(raw.get(), "this story has no `id`"))
        } else {
            Ok(story)
        }
    };
    let mut stories = plan
        .user_stories
        .iter()
        .map(read)
        .collect::<Result<Vec<_>>>()?;
    let priority = |story: &Story| {
        story
            .priority
            .0
            .trim_start_matches(['P', 'p'])
            .parse()
            .unwrap_or(f64::INFINITY)
    };
    stories.sort_by(|one, other| priority(one).total_cmp(&priority(other)));
    let goes_in_order = stories.iter().all(|story| story.depends_on.0.is_empty());
    let mut items = Vec::<Item>::new();
    for story in stories {
        let previous = items
            .last()
            .filter(|_| goes_in_order)
            .map(|item| item.id.clone());
        items.push(Item {
            id: story.id.0,
            title: story.title.0,
            state: if story.passes.0.eq_ignore_ascii_case("true") {
                State::finished()
            } else {
                State::of(&story.status.0)
            },
            sections: vec![
                ("Description", story.description.0),
                ("Notes", story.notes.0),
                (
                    "The feature that this is part of",
                    text::clip(&plan.description.0, SHARED_BYTES),
                ),
                (
                    "Checks that every story should pass",
                    text::clip(&plan.quality_gates.0, SHARED_BYTES),
                ),
            ],
            criteria: story.acceptance_criteria.0,
            ticked: Vec::new(),
            needs: story.depends_on.0,
            implied_needs: previous.into_iter().collect(),
            parent: None,
        });
    }
    // Each feature overwrites the same file and starts its ids again, so only the branch tells them
    // apart.
    let origin = match &*plan.branch_name.0 {
        "" => document.name.clone(),
        branch => format!("{} (branch {branch})", document.name),
    };
    Ok(Backlog::new(Format::Ralph, &origin, items))
}
