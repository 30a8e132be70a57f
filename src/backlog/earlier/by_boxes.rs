//! Tells a checklist's new boxes from those that a block has, in their own group or in the one that
//! they came from.

use std::collections::{HashMap, HashSet, VecDeque};
use std::iter::repeat_n;

use super::{Imported, Known, fingerprint, groups, wording};
use crate::backlog::{Backlog, Item};
use crate::project::Status;

/// The boxes that some blocks were imported with, by their fingerprints. Each accounts for one box
/// of today's list.
#[derive(Default)]
struct OldBoxes<'a>(HashMap<&'a str, VecDeque<&'a Imported>>);

struct Checkbox<'a> {
    text: &'a String,
    print: String,
    is_open: bool,
}

pub fn recognise<'a>(backlog: &Backlog, blocks: &[&'a Imported]) -> Vec<Known<'a>> {
    let homes: Vec<Vec<&Imported>> = groups::blocks_of_each(&backlog.items, blocks);
    let housed: HashSet<&String> = homes.iter().flatten().map(|block| &block.row).collect();
    let mut moved = OldBoxes::default();
    moved.add_unfinished(OldBoxes::of(
        blocks
            .iter()
            .copied()
            .filter(|block| !housed.contains(&block.row)),
    ));
    let mut arrivals: Vec<Vec<Checkbox<'_>>> = Vec::new();
    for (item, blocks) in backlog.items.iter().zip(&homes) {
        let mut own = OldBoxes::of(blocks.iter().copied());
        // Without its comment, a block is taken to hold the whole group.
        let is_whole: bool = blocks.iter().any(|block| block.criteria.is_empty());
        arrivals.push(if is_whole {
            Vec::new()
        } else {
            not_accounted_for(item, blocks, &mut own)
        });
        moved.add_unfinished(own);
    }
    let known = |(blocks, arrivals): (Vec<&'a Imported>, Vec<Checkbox<'_>>)| {
        let mut known = Known::default();
        for checkbox in arrivals {
            match moved.take_if(&checkbox.print, |_| true) {
                Some(block) => known.former_homes.push(block),
                None if checkbox.is_open => known.new_criteria.push(checkbox.text.clone()),
                None => {}
            }
        }
        Known {
            blocks: in_order(blocks),
            former_homes: in_order(known.former_homes),
            ..known
        }
    };
    homes.into_iter().zip(arrivals).map(known).collect()
}

/// The boxes of a group that its own blocks do not have. The order of the steps matters where boxes
/// share a fingerprint, as two of "Write tests" do, or "Support C" and "Support C++".
fn not_accounted_for<'i>(
    item: &'i Item,
    blocks: &[&Imported],
    own: &mut OldBoxes<'_>,
) -> Vec<Checkbox<'i>> {
    let checkbox = |(at, text): (usize, &'i String)| Checkbox {
        text,
        print: fingerprint(text),
        is_open: at < item.criteria.len(),
    };
    let mut boxes: Vec<Checkbox<'i>> = item
        .criteria
        .iter()
        .chain(&item.ticked)
        .enumerate()
        .map(checkbox)
        .collect();

    // A box that has been ticked since a done block's import is that block's.
    let mut ticks = HashMap::<String, usize>::new();
    boxes.retain(|Checkbox { print, is_open, .. }| {
        *is_open || {
            let ticked: usize = *ticks
                .entry(print.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            let is_new_to =
                |block: &Imported| ticked > block.ticked.get(print).copied().unwrap_or_default();
            own.take_if(print, |block| {
                block.status == Status::Done && is_new_to(block)
            })
            .is_none()
        }
    });
    // So is an open box that a block has word for word. Any other takes what is left.
    let wordings: HashSet<&String> = blocks.iter().flat_map(|block| &block.wordings).collect();
    boxes.retain(|it| {
        own.take_if(&it.print, |_| {
            it.is_open && wordings.contains(&wording(it.text))
        })
        .is_none()
    });
    boxes.retain(|it| own.take_if(&it.print, |_| true).is_none());
    boxes
}

impl<'a> OldBoxes<'a> {
    fn of(blocks: impl Iterator<Item = &'a Imported>) -> Self {
        let mut old = Self::default();
        for block in blocks {
            for (print, &count) in &block.criteria {
                old.0
                    .entry(print)
                    .or_default()
                    .extend(repeat_n(block, count));
            }
        }
        old
    }

    /// Once a block is done, the words of its boxes in another group are new work.
    fn add_unfinished(&mut self, more: Self) {
        for (print, blocks) in more.0 {
            self.0.entry(print).or_default().extend(
                blocks
                    .into_iter()
                    .filter(|block| block.status != Status::Done),
            );
        }
    }

    /// Uses up the first box with this fingerprint if its block is fit, and gives that block.
    fn take_if(
        &mut self,
        print: &str,
        is_fit: impl FnOnce(&Imported) -> bool,
    ) -> Option<&'a Imported> {
        self.0.get_mut(print)?.pop_front_if(|block| is_fit(block))
    }
}

/// In the order of their rows' ids, and each once.
fn in_order(mut blocks: Vec<&Imported>) -> Vec<&Imported> {
    blocks.sort_by_key(|block| (block.row.len(), &block.row));
    blocks.dedup_by_key(|block| &block.row);
    blocks
}
