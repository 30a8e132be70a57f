//! Warns of the blocks whose items have changed since they were imported. An import changes no
//! existing block, so the operator has to act on these.

use std::collections::{HashMap, HashSet};

use super::{ImportedBlock, ItemFingerprints, Known, fingerprint, first_line};
use crate::backlog::{Backlog, Format, Item, State};
use crate::project::Status;
use crate::text;

/// Warns of each way in which the items now differ from the blocks that were made of them. `known`
/// has the blocks of each item.
pub fn since_the_import(backlog: &Backlog, known: &[Known<'_>]) -> Vec<String> {
    let items = || backlog.items.iter().zip(known);
    let live = items()
        .filter(|(item, _)| !item.state.is_out())
        .flat_map(|(_, known)| known.all_blocks());
    let still_wanted: HashSet<&String> = live.map(|block| &block.row).collect();
    let mut warnings: Vec<String> = Vec::new();
    for (item, known) in items() {
        let ticked: HashMap<String, &String> = only_ticked(item);
        for block in known.all_blocks().filter(|block| block.is_open()) {
            let id = &item.id;
            let row = &block.row;
            if let State::Out(reason) = &item.state
                && !still_wanted.contains(row)
            {
                warnings.push(format!(
                    "{id} needs no work now ({reason}), but block {row} is open; \
                     git tron drop {row} --cancel"
                ));
            } else {
                warnings.extend(newly_ticked(block, &ticked));
                warnings.extend(newly_held_or_wanted(block, item));
            }
        }
        if !item.state.is_out() {
            for block in &known.blocks {
                warnings.extend(added_criteria(block, item));
                warnings.extend(changed_since_built(block, item, known));
            }
        }
    }
    if backlog.format == Format::Checklist {
        warnings.extend(deleted_boxes(backlog, known));
    }
    warnings
}

/// Warns of `blocks`, the open blocks whose items were not found. None if there are none.
pub fn of_lost_items(blocks: &[&ImportedBlock]) -> Option<String> {
    if blocks.is_empty() {
        return None;
    }
    let named: Vec<String> = blocks
        .iter()
        .map(|block| format!("{} ({})", block.row, block.title))
        .collect();
    Some(format!(
        "found no item for the open blocks {}; cancel any that is no longer wanted",
        text::some_of(&named)
    ))
}

/// Warns of each old `todo` block that would have waited for a new one. `new_rows` has the row's id
/// for each new block, by the position of its item.
pub fn of_missing_links(
    backlog: &Backlog,
    known: &[Known<'_>],
    new_rows: &HashMap<usize, &String>,
) -> Vec<String> {
    let mut new_by_id = HashMap::new();
    let mut new_by_parent = HashMap::<String, Vec<&String>>::new();
    for (at, item) in backlog.items.iter().enumerate() {
        if item.state == State::Open
            && let Some(&row) = new_rows.get(&at)
        {
            new_by_id.insert(item.id.to_lowercase(), row);
            if let Some(parent) = &item.parent {
                new_by_parent
                    .entry(parent.to_lowercase())
                    .or_default()
                    .push(row);
            }
        }
    }

    let mut warnings = Vec::new();
    for (item, known) in backlog.items.iter().zip(known) {
        let Some(block) = known
            .blocks
            .iter()
            .find(|block| block.status == Status::Todo)
        else {
            continue;
        };
        let new_blockers = item
            .needs
            .iter()
            .chain(&item.implied_needs)
            .filter_map(|id| new_by_id.get(&id.to_lowercase()));
        let new_children = new_by_parent
            .get(&item.id.to_lowercase())
            .into_iter()
            .flatten();
        let new: Vec<_> = new_blockers.chain(new_children).collect();
        if !new.is_empty() && !item.state.is_out() {
            warnings.push(format!(
                "the backlog puts the new {} before block {}; \
                 to keep that order, edit its `depends on`",
                text::some_of(&new),
                block.row
            ));
        }
    }
    warnings
}

/// The item's ticked boxes by their fingerprints, less those that it also has open.
fn only_ticked(item: &Item) -> HashMap<String, &String> {
    let mut ticked: HashMap<String, &String> = item
        .ticked
        .iter()
        .map(|text| (fingerprint(text), text))
        .collect();
    for criterion in &item.criteria {
        ticked.remove(&fingerprint(criterion));
    }
    ticked
}

/// Warns if `block` still has criteria that are among the `ticked` boxes.
fn newly_ticked(block: &ImportedBlock, ticked: &HashMap<String, &String>) -> Option<String> {
    let boxes = block
        .unedited_tasks()
        .filter_map(|task| ticked.get(&task.fingerprint).copied());
    let boxes: String = quoted(boxes)?;
    Some(format!(
        "block {} still asks for what is ticked or crossed out now: {boxes}; edit or cancel it",
        block.row
    ))
}

/// Warns of each open block with criteria whose boxes are nowhere in the checklist now.
fn deleted_boxes(backlog: &Backlog, known: &[Known<'_>]) -> Vec<String> {
    // A box that has gained parts is the title of a group.
    let boxes = backlog.items.iter().flat_map(|item| {
        item.criteria
            .iter()
            .chain(&item.ticked)
            .chain([&item.title])
    });
    let present: HashSet<String> = boxes.map(|text| fingerprint(text)).collect();

    let mut seen: HashSet<&String> = HashSet::new();
    let mut warnings = Vec::new();
    for block in known.iter().flat_map(Known::all_blocks) {
        let is_first_visit = seen.insert(&block.row);
        if !is_first_visit || !block.is_open() {
            continue;
        }
        let gone = block
            .unedited_tasks()
            .filter(|task| !present.contains(&task.fingerprint))
            .map(|task| &task.first_line);
        if let Some(gone) = quoted(gone) {
            warnings.push(format!(
                "block {} still asks for what the list no longer does: {gone}; edit or cancel it",
                block.row
            ));
        }
    }
    warnings
}

/// Warns if `item` has been put on hold, or taken off it, since the import. This applies only to a
/// block that still has the status it arrived with, since any other was the operator's choice.
fn newly_held_or_wanted(block: &ImportedBlock, item: &Item) -> Option<String> {
    let row: &String = &block.row;
    match (&item.state, block.status, block.arrived_on_hold) {
        (State::Held(reason), Status::Todo, false) => Some(format!(
            "work of block {row} is put off now ({reason}); \
             edit the block, or git tron drop {row} --hold"
        )),
        (State::Open, Status::Hold, true) => Some(format!(
            "work of block {row} is wanted now, but the block is on hold; git tron retry {row}"
        )),
        _ => None,
    }
}

/// Warns of the criteria that a tracker's item has gained. The item gets no second block for them,
/// since new subtasks often only split up what its block asks for.
fn added_criteria(block: &ImportedBlock, item: &Item) -> Option<String> {
    if block.item.is_none() || block.status == Status::Cancelled {
        return None;
    }
    let tasks: HashSet<&String> = block.tasks.iter().map(|task| &task.fingerprint).collect();
    let is_added = |criterion: &&String| {
        let print: String = fingerprint(criterion);
        **criterion != item.title && !block.criteria.contains_key(&print) && !tasks.contains(&print)
    };
    let added: String = quoted(item.criteria.iter().filter(is_added))?;
    Some(format!(
        "{} has criteria that block {} lacks: {added}; add them to a block",
        item.id, block.row
    ))
}

/// Warns if an open item was matched to a done block though it has changed, since it may be new
/// work under an old name.
fn changed_since_built(block: &ImportedBlock, item: &Item, known: &Known<'_>) -> Option<String> {
    if block.status != Status::Done {
        return None;
    }
    let id = &item.id;
    let ImportedBlock { row, title, .. } = block;
    match &block.item {
        Some(imported) if imported.description != ItemFingerprints::of(item).description => {
            Some(format!(
                "{id} has another description than block {row} was built for; \
                 if it asks for more, add a block"
            ))
        }
        None if !known.new_criteria.is_empty() && !block.is_named_like(item) => Some(format!(
            "{id} has all the boxes of the done block {row} ({title}), \
             so only its others are imported"
        )),
        _ => None,
    }
}

/// Lists the first lines of `criteria` in quotation marks. None if there are no criteria.
fn quoted<'a>(criteria: impl Iterator<Item = &'a String>) -> Option<String> {
    let lines: Vec<String> = criteria
        .map(|criterion| format!("\"{}\"", text::one_line(first_line(criterion), 60)))
        .collect();
    (!lines.is_empty()).then(|| text::some_of(&lines))
}
