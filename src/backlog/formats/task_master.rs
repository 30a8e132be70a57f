//! Reads Task Master's `tasks.json`. A task is an item, and its open subtasks are the criteria.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::backlog::syntax::json::{Text, Texts};
use crate::backlog::{Backlog, DONE_ALREADY, Document, Format, Item, Section, State, limits};
use crate::error::{Error, Result};
use crate::text;

const DEFAULT_TAG: &str = "master";

/// Which of a file's tags to read.
#[derive(Default)]
pub struct TagChoice {
    /// The tag that the operator named.
    pub asked: Option<String>,
    /// The tag that Task Master is working in.
    pub current: Option<String>,
}

/// A task or a subtask, as Task Master writes it.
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

/// Reads the chosen tag as one backlog. If no tag was asked for, and neither the current nor the
/// default tag has tasks, every tag is read. Returns None if `fields`, the top-level keys of the
/// file, hold no list of tasks.
pub fn read(
    document: &Document,
    fields: &BTreeMap<String, &RawValue>,
    tag: &TagChoice,
) -> Result<Option<Vec<Backlog>>> {
    let tags = items_by_tag(document, fields)?;
    if tags.is_empty() {
        return Ok(None);
    }
    if let Some(asked) = tag.asked.as_deref()
        && !tags.contains_key(asked)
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

    let mut backlogs = Vec::new();
    let mut warnings = Vec::new();
    for (name, items) in tags {
        let open = items.iter().filter(|item| !item.state.is_out()).count();
        if chosen.is_none_or(|chosen| chosen == name) {
            let origin = format!("{} (tag {name})", document.name);
            backlogs.push(Backlog::new(Format::TaskMaster, &origin, items));
        } else if open > 0 {
            let open = text::count(open, "open task");
            let word = text::shell_word(name);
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

/// The items of each tag among `fields`, the top-level keys of the file.
fn items_by_tag<'a>(
    document: &Document,
    fields: &'a BTreeMap<String, &RawValue>,
) -> Result<BTreeMap<&'a str, Vec<Item>>> {
    let mut tags = BTreeMap::new();
    for (name, value) in fields {
        if value.get().starts_with('{') {
            let inner: BTreeMap<String, &RawValue> = document.parse(value.get())?;
            if let Some(tasks) = inner.get("tasks") {
                tags.insert(name.as_str(), read_tasks(document, tasks)?);
            }
        } else if name == "tasks" {
            // Task Master moves an untagged list to this tag, which must not make its tasks new.
            tags.insert(DEFAULT_TAG, read_tasks(document, value)?);
        }
    }
    Ok(tags)
}

/// Makes an item of each task in `list`, which is the JSON array of one tag.
fn read_tasks(document: &Document, list: &RawValue) -> Result<Vec<Item>> {
    let raw_tasks: Vec<&RawValue> = document.parse(list.get())?;
    limits::check_items(&document.name, raw_tasks.len())?;
    let mut tasks = Vec::new();
    for raw in raw_tasks {
        let task: Task = document.parse(raw.get())?;
        if task.id.0.is_empty() || task.title.0.is_empty() && task.description.0.is_empty() {
            let message = "a Task Master task needs an `id` and a `title`";
            return Err(document.error_in(raw.get(), message));
        }
        tasks.push(task);
    }

    let index = TagIndex::new(&tasks);
    Ok(tasks.iter().map(|task| to_item(task, &index)).collect())
}

/// What is needed of all the tasks in a tag to resolve a dependency.
struct TagIndex<'a> {
    task_ids: HashSet<&'a str>,
    /// The addresses of the subtasks that are done or dropped, for which nothing need wait.
    finished_subtasks: HashSet<String>,
}

impl<'a> TagIndex<'a> {
    fn new(tasks: &'a [Task]) -> Self {
        let mut finished_subtasks = HashSet::new();
        for task in tasks {
            for subtask in task.subtasks.iter().flatten() {
                if State::of(&subtask.status.0).is_out() {
                    finished_subtasks.insert(address(task, &subtask.id.0));
                }
            }
        }
        Self {
            task_ids: tasks.iter().map(|task| &*task.id.0).collect(),
            finished_subtasks,
        }
    }

    /// The id of the task that `address` is in: `4` for `4.2`, unless a task has the id `4.2`.
    fn task_of(&self, address: &str) -> String {
        match address.split_once('.') {
            Some((task, _)) if !self.task_ids.contains(address) => task.to_owned(),
            _ => address.to_owned(),
        }
    }
}

/// The full address of one of a task's subtasks, such as `4.2`.
fn address(task: &Task, id: &str) -> String {
    if id.contains('.') {
        id.to_owned()
    } else {
        format!("{}.{id}", task.id.0)
    }
}

/// Makes an item of `task`. The item waits for any other task that an open subtask waits for.
fn to_item(task: &Task, index: &TagIndex<'_>) -> Item {
    let mut item = Item {
        id: task.id.0.clone(),
        title: task.title.0.clone(),
        ..Item::default()
    };
    for id in &task.dependencies.0 {
        if !index.finished_subtasks.contains(id) {
            item.needs.push(index.task_of(id));
        }
    }

    let subtasks = task.subtasks.as_deref().unwrap_or_default();
    let siblings: HashSet<String> = subtasks
        .iter()
        .map(|subtask| address(task, &subtask.id.0))
        .collect();
    let mut done = String::new();
    let mut deferred = String::new();
    for subtask in subtasks {
        let title = text::one_line(&subtask.title.0, 1000);
        let name = format!("{} {title}", address(task, &subtask.id.0));
        match State::of(&subtask.status.0) {
            State::Out(reason) => {
                done += &format!("- {name} ({reason})\n");
                item.ticked.push(name);
            }
            State::Held(_) | State::Barrier(_) => deferred += &format!("- {name}\n"),
            State::Blocked if subtask.dependencies.0.is_empty() => {
                deferred += &format!("- {name}\n")
            }
            State::Open | State::Blocked => {
                let mut after: Vec<String> = Vec::new();
                for id in &subtask.dependencies.0 {
                    let needed = address(task, id);
                    if index.finished_subtasks.contains(&needed) {
                        continue;
                    }
                    if siblings.contains(&needed) {
                        after.push(needed);
                    } else {
                        item.implied_needs.push(index.task_of(id));
                    }
                }
                item.criteria.push(subtask_criterion(subtask, name, &after));
            }
        }
    }

    item.state = match State::of(&task.status.0) {
        State::Out(reason) if !item.criteria.is_empty() => {
            State::Out(format!("{reason}, though with open subtasks"))
        }
        State::Open if item.criteria.is_empty() && !deferred.is_empty() => {
            State::Held("all that is left of it is put off".into())
        }
        state => state,
    };
    if item.criteria.is_empty() {
        item.criteria.push(task.title.0.clone());
    }
    item.criteria.extend(test_strategy(task));
    item.sections = vec![
        Section::new("Description", task.description.0.clone()),
        Section::new("Details", task.details.0.clone()),
        Section::new(DONE_ALREADY, done),
        Section::new("Put off, and not part of this block", deferred),
    ];
    item
}

/// Words an open subtask as a criterion that starts with `name`. `after` has the addresses of the
/// other subtasks of its task that it waits for.
fn subtask_criterion(subtask: &Task, mut name: String, after: &[String]) -> String {
    if !after.is_empty() {
        name += &format!("\n(after {})", after.join(", "));
    }
    let mut parts: Vec<String> = vec![
        name,
        subtask.description.0.clone(),
        subtask.details.0.clone(),
    ];
    parts.extend(test_strategy(subtask));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

/// Words a task's test strategy as a criterion. None if the task has no test strategy.
fn test_strategy(task: &Task) -> Option<String> {
    let how = task.test_strategy.0.trim();
    if how.is_empty() {
        return None;
    }
    Some(format!("It is verified as follows.\n{how}"))
}
