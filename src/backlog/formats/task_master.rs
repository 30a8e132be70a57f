//! Task Master's `tasks.json`. A task is an item, and its open subtasks are the criteria.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::backlog::syntax::json::{Text, Texts};
use crate::backlog::{Backlog, DONE_ALREADY, Document, Format, Item, State, limits};
use crate::error::{Error, Result};
use crate::text;

const DEFAULT_TAG: &str = "master";

/// Which of a file's tags to read.
#[derive(Default)]
pub struct TagChoice {
    /// The one that the operator named.
    pub asked: Option<String>,
    /// The one that Task Master is working in.
    pub current: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a task")]
struct Task {
    id: Text,
    title: Text,
    description: Text,
    details: Text,
    test_strategy: Text,
    status: Text,
    dependencies: Texts,
    subtasks: Option<Vec<Task>>,
}

/// The tag that `.taskmaster/state.json` names.
pub fn current_tag(state: &Document) -> Result<Option<String>> {
    let mut fields: BTreeMap<String, Text> = state.parse(&state.text)?;
    Ok(fields.remove("currentTag").map(|tag| tag.0))
}

/// Reads the chosen tag, or every other if that one is empty. None if `fields`, the top of the
/// file, has no tasks.
pub fn read(
    document: &Document,
    fields: &BTreeMap<String, &RawValue>,
    tag: &TagChoice,
) -> Result<Option<Vec<Backlog>>> {
    let mut tags = BTreeMap::new();
    for (name, value) in fields {
        if value.get().starts_with('{') {
            let inner: BTreeMap<String, &RawValue> = document.parse(value.get())?;
            if let Some(tasks) = inner.get("tasks") {
                tags.insert(name.as_str(), items(document, tasks)?);
            }
        } else if name == "tasks" {
            // Task Master moves an untagged list to this tag, which must not make its tasks new.
            tags.insert(DEFAULT_TAG, items(document, value)?);
        }
    }
    if tags.is_empty() {
        return Ok(None);
    }
    if let Some(asked) = tag
        .asked
        .as_deref()
        .filter(|asked| !tags.contains_key(asked))
    {
        let known = text::some_of(&tags.keys().collect::<Vec<_>>());
        return Err(
            Error::invalid(format!("{} has no tag `{asked}`", document.name))
                .help(format!("it has {known}")),
        );
    }
    let has_tasks = |name: &&str| tags.get(name).is_some_and(|items| !items.is_empty());
    let chosen = tag
        .asked
        .as_deref()
        .or(tag.current.as_deref().filter(has_tasks))
        .or(Some(DEFAULT_TAG).filter(has_tasks));
    let (mut backlogs, mut warnings) = (Vec::new(), Vec::new());
    for (name, items) in tags {
        let open = items.iter().filter(|item| !item.state.is_out()).count();
        if chosen.is_none_or(|chosen| chosen == name) {
            backlogs.push(Backlog::new(
                Format::TaskMaster,
                &format!("{} (tag {name})", document.name),
                items,
            ));
        } else if open > 0 {
            let (open, word) = (text::count(open, "open task"), text::shell_word(name));
            warnings.push(format!(
                "passed over the tag {name}, which has {open}; --tag {word} imports it"
            ));
        }
    }
    if let Some(first) = backlogs.first_mut() {
        first.warnings = warnings;
    }
    Ok(Some(backlogs))
}

fn items(document: &Document, tasks: &RawValue) -> Result<Vec<Item>> {
    let read = |raw: &RawValue| {
        let task: Task = document.parse(raw.get())?;
        if task.id.0.is_empty() || task.title.0.is_empty() && task.description.0.is_empty() {
            return Err(
                document.error_in(raw.get(), "a Task Master task needs an `id` and a `title`")
            );
        }
        Ok(task)
    };
    let tasks: Vec<&RawValue> = document.parse(tasks.get())?;
    limits::check_items(&document.name, tasks.len())?;
    let tasks = tasks.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let finished = tasks.iter().flat_map(|task| {
        let subtasks = task
            .subtasks
            .iter()
            .flatten()
            .filter(|subtask| State::of(&subtask.status.0).is_out());
        subtasks.map(|subtask| address(task, &subtask.id.0))
    });
    let finished: HashSet<String> = finished.collect();
    let ids: HashSet<&str> = tasks.iter().map(|task| &*task.id.0).collect();
    Ok(tasks
        .iter()
        .map(|task| item(task, &ids, &finished))
        .collect())
}

/// The full address of one of a task's subtasks, such as `4.2`.
fn address(task: &Task, id: &str) -> String {
    if id.contains('.') {
        id.to_owned()
    } else {
        format!("{}.{id}", task.id.0)
    }
}

fn item(task: &Task, task_ids: &HashSet<&str>, finished_subtasks: &HashSet<String>) -> Item {
    let task_of = |address: &str| {
        address
            .split_once('.')
            .filter(|_| !task_ids.contains(address))
            .map_or(address, |(task, _)| task)
            .to_owned()
    };
    let subtasks = task.subtasks.as_deref().unwrap_or_default();
    let siblings: HashSet<String> = subtasks
        .iter()
        .map(|subtask| address(task, &subtask.id.0))
        .collect();
    let (mut criteria, mut ticked, mut implied_needs) = (Vec::new(), Vec::new(), Vec::new());
    let (mut done, mut deferred) = (String::new(), String::new());
    for subtask in subtasks {
        let name = format!(
            "{} {}",
            address(task, &subtask.id.0),
            text::one_line(&subtask.title.0, 1000)
        );
        match State::of(&subtask.status.0) {
            State::Out(reason) => {
                done += &format!("- {name} ({reason})\n");
                ticked.push(name);
            }
            State::Held(_) => deferred += &format!("- {name}\n"),
            State::Open => {
                let waits = subtask
                    .dependencies
                    .0
                    .iter()
                    .filter(|id| !finished_subtasks.contains(&address(task, id)));
                let (inside, outside): (Vec<_>, Vec<_>) =
                    waits.partition(|id| siblings.contains(&address(task, id)));
                implied_needs.extend(outside.into_iter().map(|id| task_of(id)));
                let inside: Vec<String> = inside.into_iter().map(|id| address(task, id)).collect();
                let after = if inside.is_empty() {
                    String::new()
                } else {
                    format!("\n(after {})", inside.join(", "))
                };
                let parts = [
                    name + &after,
                    subtask.description.0.clone(),
                    subtask.details.0.clone(),
                ];
                let parts: Vec<String> = parts
                    .into_iter()
                    .chain(check(subtask))
                    .filter(|part| !part.is_empty())
                    .collect();
                criteria.push(parts.join("\n\n"));
            }
        }
    }
    let state = match State::of(&task.status.0) {
        State::Out(reason) if !criteria.is_empty() => {
            State::Out(format!("{reason}, though with open subtasks"))
        }
        state => state,
    };
    if criteria.is_empty() {
        criteria.push(task.title.0.clone());
    }
    criteria.extend(check(task));
    let needs = task
        .dependencies
        .0
        .iter()
        .filter(|id| !finished_subtasks.contains(*id));
    Item {
        id: task.id.0.clone(),
        title: task.title.0.clone(),
        state,
        sections: vec![
            ("Description", task.description.0.clone()),
            ("Details", task.details.0.clone()),
            (DONE_ALREADY, done),
            ("Put off, and not part of this block", deferred),
        ],
        criteria,
        ticked,
        needs: needs.map(|id| task_of(id)).collect(),
        implied_needs,
        parent: None,
    }
}

fn check(task: &Task) -> Option<String> {
    Some(task.test_strategy.0.trim())
        .filter(|how| !how.is_empty())
        .map(|how| format!("It is verified as follows.\n{how}"))
}
