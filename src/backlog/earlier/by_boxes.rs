//! Tells a checklist's new boxes from those that a block already has, whether they are still in
//! that block's group or have moved to another.

use std::collections::{HashMap, HashSet, VecDeque};
use std::iter::repeat_n;

use super::{ImportedBlock, Known, fingerprint, groups, wording};
use crate::backlog::{Backlog, Item};
use crate::project::Status;

/// The boxes that some blocks were imported with: for each fingerprint, one entry of the block for
/// each such box. An entry accounts for one box of today's list, and is then used up.
#[derive(Default)]
struct OldBoxes<'a>(HashMap<&'a str, VecDeque<&'a ImportedBlock>>);

/// A box of the checklist as it is today.
struct CurrentBox<'a> {
    text: &'a String,
    fingerprint: String,
    is_open: bool,
}

/// For each group of `backlog`, finds which of `blocks` have its boxes, and which boxes are new.
pub fn recognise<'a>(backlog: &Backlog, blocks: &[&'a ImportedBlock]) -> Vec<Known<'a>> {
    let own_blocks: Vec<Vec<&ImportedBlock>> = groups::blocks_of_each(&backlog.items, blocks);

    // An old box that is not in its block's group may have moved to another.
    let matched: HashSet<&String> = own_blocks
        .iter()
        .flatten()
        .map(|block| &block.row)
        .collect();
    let without_group = blocks
        .iter()
        .copied()
        .filter(|block| !matched.contains(&block.row));
    let mut moved = OldBoxes::default();
    moved.add_unfinished(OldBoxes::of(without_group));

    let mut unmatched_boxes: Vec<Vec<CurrentBox<'_>>> = Vec::new();
    for (item, blocks) in backlog.items.iter().zip(&own_blocks) {
        let mut own = OldBoxes::of(blocks.iter().copied());
        // Without its comment, a block is taken to hold the whole group.
        let holds_whole_group: bool = blocks.iter().any(|block| block.criteria.is_empty());
        let unmatched = if holds_whole_group {
            Vec::new()
        } else {
            match_with_own_blocks(item, blocks, &mut own)
        };
        unmatched_boxes.push(unmatched);
        moved.add_unfinished(own);
    }

    // A block that was made of a whole list has that list's boxes, even once it is done.
    let lists: HashSet<&String> = backlog
        .items
        .iter()
        .filter_map(|it| it.list.as_ref())
        .collect();
    let mut of_lists = OldBoxes::of(blocks.iter().copied().filter(|it| lists.contains(&it.id)));

    let mut known = Vec::new();
    let matches = own_blocks.into_iter().zip(unmatched_boxes);
    for (item, (blocks, unmatched)) in backlog.items.iter().zip(matches) {
        let mut with_moved_boxes = Vec::new();
        let mut new_criteria = Vec::new();
        for checkbox in unmatched {
            let is_its_list = |block: &ImportedBlock| item.list.as_ref() == Some(&block.id);
            let block = moved.take(&checkbox.fingerprint);
            match block.or_else(|| of_lists.take_if(&checkbox.fingerprint, is_its_list)) {
                Some(block) => with_moved_boxes.push(block),
                None if checkbox.is_open => new_criteria.push(checkbox.text.clone()),
                None => {}
            }
        }
        known.push(Known {
            blocks: in_row_order(blocks),
            with_moved_boxes: in_row_order(with_moved_boxes),
            new_criteria,
        });
    }
    known
}

/// Uses up an entry of `own` for each box of `item` that its `blocks` have, and returns the other
/// boxes. The order of the steps matters where boxes share a fingerprint, as two of "Write tests"
/// do, or "Support C" and "Support C++".
fn match_with_own_blocks<'i>(
    item: &'i Item,
    blocks: &[&ImportedBlock],
    own: &mut OldBoxes<'_>,
) -> Vec<CurrentBox<'i>> {
    let mut boxes: Vec<CurrentBox<'i>> = Vec::new();
    for (at, text) in item.criteria.iter().chain(&item.ticked).enumerate() {
        boxes.push(CurrentBox {
            text,
            fingerprint: fingerprint(text),
            is_open: at < item.criteria.len(),
        });
    }

    // First, a box that has been ticked since a done block's import belongs to that block.
    let mut tick_counts = HashMap::<String, usize>::new();
    boxes.retain(|checkbox| {
        if checkbox.is_open {
            return true;
        }
        let ticks = tick_counts.entry(checkbox.fingerprint.clone()).or_default();
        *ticks += 1;
        let taken = own.take_if(&checkbox.fingerprint, |block| {
            let at_import = block
                .ticked
                .get(&checkbox.fingerprint)
                .copied()
                .unwrap_or_default();
            block.status == Status::Done && *ticks > at_import
        });
        taken.is_none()
    });

    // Next, an open box is matched if a block has it word for word.
    let wordings: HashSet<&String> = blocks.iter().flat_map(|block| &block.wordings).collect();
    boxes.retain(|checkbox| {
        let taken = own.take_if(&checkbox.fingerprint, |_| {
            checkbox.is_open && wordings.contains(&wording(checkbox.text))
        });
        taken.is_none()
    });

    // Last, any other box takes an entry that is left.
    boxes.retain(|checkbox| own.take(&checkbox.fingerprint).is_none());
    boxes
}

impl<'a> OldBoxes<'a> {
    fn of(blocks: impl Iterator<Item = &'a ImportedBlock>) -> Self {
        let mut old = Self::default();
        for block in blocks {
            for (fingerprint, &count) in &block.criteria {
                old.0
                    .entry(fingerprint)
                    .or_default()
                    .extend(repeat_n(block, count));
            }
        }
        old
    }

    /// Adds the boxes of `more` whose blocks are not done. Once a block is done, the words of its
    /// boxes in another group are new work.
    fn add_unfinished(&mut self, more: Self) {
        for (fingerprint, mut blocks) in more.0 {
            blocks.retain(|block| block.status != Status::Done);
            self.0.entry(fingerprint).or_default().extend(blocks);
        }
    }

    /// Uses up the first box with this fingerprint, and returns its block.
    fn take(&mut self, fingerprint: &str) -> Option<&'a ImportedBlock> {
        self.0.get_mut(fingerprint)?.pop_front()
    }

    /// Uses up the first box with this fingerprint if `accepts` its block, and returns that block.
    fn take_if(
        &mut self,
        fingerprint: &str,
        accepts: impl FnOnce(&ImportedBlock) -> bool,
    ) -> Option<&'a ImportedBlock> {
        self.0
            .get_mut(fingerprint)?
            .pop_front_if(|block| accepts(block))
    }
}

/// Sorts blocks by the ids of their rows, and removes repeats.
fn in_row_order(mut blocks: Vec<&ImportedBlock>) -> Vec<&ImportedBlock> {
    blocks.sort_by_key(|block| (block.row.len(), &block.row));
    blocks.dedup_by_key(|block| &block.row);
    blocks
}
