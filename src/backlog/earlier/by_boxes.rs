//! Finds the blocks of each of a checklist's groups, whose headings and boxes may have been moved about.

use std::collections::{HashMap, HashSet};

use super::{Imported, Known, fingerprint};
use crate::backlog::{Backlog, Item};
use crate::project::Status;

pub fn recognise<'a>(backlog: &Backlog, blocks: &[&'a Imported]) -> Vec<Known<'a>> {
    let prints_of = |item: &Item| item.criteria.iter().chain(&item.ticked).map(|it| fingerprint(it)).collect();
    let prints: Vec<HashSet<String>> = backlog.items.iter().map(prints_of).collect();
    let homes: Vec<Vec<&Imported>> = blocks_of_groups(&backlog.items, &prints, blocks);
    let mut strays: HashMap<&String, &Imported> = stray_boxes(&homes, &prints, blocks);
    let known = |(item, blocks): (&Item, Vec<&'a Imported>)| {
        let own: HashSet<&String> = blocks.iter().flat_map(|block| &block.criteria).collect();
        // Without its comment, a block is taken to hold the whole group.
        let is_whole: bool = blocks.iter().any(|block| block.criteria.is_empty());
        let mut known = Known::default();
        for (at, checkbox) in item.criteria.iter().chain(&item.ticked).enumerate().filter(|_| !is_whole) {
            let print: String = fingerprint(checkbox);
            if own.contains(&print) {
                continue;
            } else if let Some(block) = strays.remove(&print) {
                known.former_homes.push(block);
            } else if at < item.criteria.len() {
                known.new_criteria.push(checkbox.clone());
            }
        }
        Known { blocks, former_homes: in_order(known.former_homes), ..known }
    };
    backlog.items.iter().zip(homes).map(known).collect()
}

/// A group is known by its title, or else by its id or its boxes, so that it can be renumbered or renamed.
fn blocks_of_groups<'a>(items: &[Item], prints: &[HashSet<String>], blocks: &[&'a Imported]) -> Vec<Vec<&'a Imported>> {
    let groups: HashSet<(String, &str)> = items.iter().map(|item| (item.id.to_lowercase(), &*item.title)).collect();
    let titles: HashSet<&str> = groups.iter().map(|(_, title)| *title).collect();
    let (mut unchanged, mut renumbered) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    let (mut by_box, mut old_sizes) = (HashMap::<_, Vec<_>>::new(), HashMap::<&str, usize>::new());
    for &block in blocks {
        if groups.contains(&(block.id.clone(), &*block.title)) {
            unchanged.entry((block.id.clone(), block.title.clone())).or_default().push(block);
        } else if titles.contains(&*block.title) {
            renumbered.entry(&*block.title).or_default().push(block);
        } else {
            block.criteria.iter().for_each(|print| by_box.entry(print).or_default().push(block));
            *old_sizes.entry(&block.id).or_default() += block.criteria.len();
        }
    }
    let blocks_of = |(item, prints): (&Item, &HashSet<String>)| {
        let id: String = item.id.to_lowercase();
        let mut blocks = unchanged.remove(&(id.clone(), item.title.clone())).unwrap_or_default();
        blocks.extend(renumbered.get(&*item.title).into_iter().flatten());
        let mut shared = HashMap::<&str, Vec<&Imported>>::new();
        for &block in prints.iter().filter_map(|print| by_box.get(print)).flatten() {
            shared.entry(&block.id).or_default().push(block);
        }
        // One box in common, such as "Write tests", does not make a renamed group; most of either's boxes do.
        let is_renamed = |(old_id, hits): &(&str, Vec<&Imported>)| {
            let has_most_of = |boxes: usize| hits.len() * 2 > boxes;
            let is_mostly_old: bool = !item.criteria.is_empty() && has_most_of(item.criteria.len());
            *old_id == id || is_mostly_old || old_sizes.get(old_id).is_some_and(|&boxes| has_most_of(boxes))
        };
        blocks.extend(shared.into_iter().filter(is_renamed).flat_map(|(_, hits)| hits));
        in_order(blocks)
    };
    items.iter().zip(prints).map(blocks_of).collect()
}

/// The boxes that have left the group of their block. Once a block is done, the same words elsewhere are new work.
fn stray_boxes<'a>(
    homes: &[Vec<&Imported>],
    prints: &[HashSet<String>],
    blocks: &[&'a Imported],
) -> HashMap<&'a String, &'a Imported> {
    let mut at_home: HashSet<(&String, &String)> = HashSet::new();
    for (blocks, prints) in homes.iter().zip(prints) {
        for block in blocks {
            let kept = block.criteria.iter().filter(|print| prints.contains(*print));
            at_home.extend(kept.map(|print| (&block.row, print)));
        }
    }
    let unfinished = blocks.iter().filter(|block| block.status != Status::Done);
    let boxes = unfinished.flat_map(|&block| block.criteria.iter().map(move |print| (print, block)));
    boxes.filter(|(print, block)| !at_home.contains(&(&block.row, *print))).collect()
}

/// In the order of their rows' ids, and each once.
fn in_order(mut blocks: Vec<&Imported>) -> Vec<&Imported> {
    blocks.sort_by_key(|block| (block.row.len(), &block.row));
    blocks.dedup_by_key(|block| &block.row);
    blocks
}
