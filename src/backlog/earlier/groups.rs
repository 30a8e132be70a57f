//! Finds the group of a checklist that each block belongs to now, though it may have been
//! renumbered or renamed.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::{ImportedBlock, fingerprint};
use crate::backlog::{HEADINGS_ABOVE, Item, letters};
use crate::project::Status;

/// How many of the groups that share a key are compared with a block. A box such as "Write tests"
/// may be in very many groups.
const MAX_GROUPS_PER_KEY: usize = 20;

/// For each item, the blocks that were made of it. No block is given to two items.
pub fn blocks_of_each<'a>(
    items: &[Item],
    blocks: &[&'a ImportedBlock],
) -> Vec<Vec<&'a ImportedBlock>> {
    let groups = Groups::new(items);
    let mut blocks_of_item = vec![Vec::new(); items.len()];
    for &block in blocks {
        if let Some(at) = groups.best_match(block) {
            blocks_of_item[at].push(block);
        }
    }
    blocks_of_item
}

/// How well a group matches a block. The fields are compared in order, and the greatest wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    shared_boxes: usize,
    has_same_title: bool,
    has_same_place: bool,
    has_same_id: bool,
    /// The group's position. Among equals, the first group wins.
    position: Reverse<usize>,
}

/// What a block and a group may have in common, by which candidates are looked up.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// The fingerprint of a box.
    Box(String),
    Id(String),
    Title(String),
    TitleAndPlace(String, String),
}

/// An item of a checklist, prepared for comparing with blocks.
struct Group<'a> {
    item: &'a Item,
    id: String,
    /// The letters of the headings that the group stands under.
    place: String,
    /// The fingerprints of the group's boxes, open or ticked.
    boxes: HashSet<String>,
}

/// The groups of a checklist, with the positions of those that have each key.
struct Groups<'a> {
    all: Vec<Group<'a>>,
    by_key: HashMap<Key, Vec<usize>>,
}

impl<'a> Groups<'a> {
    fn new(items: &'a [Item]) -> Self {
        let all: Vec<Group<'a>> = items.iter().map(Group::new).collect();
        let mut by_key = HashMap::<Key, Vec<usize>>::new();
        for (at, group) in all.iter().enumerate() {
            let boxes = group.boxes.iter().cloned().map(Key::Box);
            for key in boxes.chain(name_keys(&group.id, &group.item.title, &group.place)) {
                by_key.entry(key).or_default().push(at);
            }
        }
        Self { all, by_key }
    }

    /// The position of the group that `block` was most likely made of. None if no group is enough
    /// like the block.
    fn best_match(&self, block: &ImportedBlock) -> Option<usize> {
        // For each candidate, how many of the block's boxes it has.
        let mut shared = HashMap::<usize, usize>::new();
        for fingerprint in block.criteria.keys() {
            for at in self.with_key(&Key::Box(fingerprint.clone())) {
                *shared.entry(at).or_default() += 1;
            }
        }
        for key in name_keys(&block.id, &block.title, &block.place) {
            for at in self.with_key(&key) {
                let boxes = &self.all[at].boxes;
                let in_both = block.criteria.keys().filter(|hash| boxes.contains(*hash));
                shared.insert(at, in_both.count());
            }
        }

        let score = |&(at, shared_boxes): &(usize, usize)| {
            let group = &self.all[at];
            Score {
                shared_boxes,
                has_same_title: group.item.title == block.title,
                has_same_place: group.place == block.place,
                has_same_id: group.id == block.id,
                position: Reverse(at),
            }
        };
        let possible = shared
            .into_iter()
            .filter(|&(at, boxes)| self.all[at].may_be_source_of(block, boxes));
        possible.max_by_key(score).map(|(at, _)| at)
    }

    /// The positions of the first groups that have `key`.
    fn with_key(&self, key: &Key) -> impl Iterator<Item = usize> {
        let groups = self.by_key.get(key).into_iter().flatten();
        groups.copied().take(MAX_GROUPS_PER_KEY)
    }
}

impl<'a> Group<'a> {
    fn new(item: &'a Item) -> Self {
        let boxes = item
            .criteria
            .iter()
            .chain(&item.ticked)
            .map(|checkbox| fingerprint(checkbox))
            .collect();
        Self {
            item,
            id: item.id.to_lowercase(),
            place: letters(item.section(HEADINGS_ABOVE)),
            boxes,
        }
    }

    /// Whether `block` may have been made of this group, which has `shared` of the block's boxes.
    fn may_be_source_of(&self, block: &ImportedBlock, shared: usize) -> bool {
        let has_most_of = |boxes: usize| shared * 2 > boxes;
        if block.is_named_like(self.item) {
            true
        } else if block.status == Status::Done {
            // A mistake here would pass new work off as done, so every box has to be there.
            shared > 0 && shared == block.criteria.len()
        } else {
            // One box in common does not make a renamed group; most of either's boxes do.
            let is_mostly_old: bool =
                !self.item.criteria.is_empty() && has_most_of(self.item.criteria.len());
            shared > 0 && self.id == block.id || is_mostly_old || has_most_of(block.criteria.len())
        }
    }
}

/// The keys by which a group is found other than by its boxes.
fn name_keys(id: &str, title: &str, place: &str) -> [Key; 3] {
    [
        Key::Id(id.into()),
        Key::Title(title.into()),
        Key::TitleAndPlace(title.into(), place.into()),
    ]
}
