//! Finds the group of a checklist that each block belongs to now, though it may have been
//! renumbered or renamed.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::{Imported, fingerprint};
use crate::backlog::{HEADINGS_ABOVE, Item, letters};
use crate::project::Status;

/// A box that more groups than this have, such as "Write tests", is looked up in the first of them
/// only.
const MOST_NAMESAKES: usize = 20;

/// For each item, the blocks that were made of it. No block is given to two.
pub fn blocks_of_each<'a>(items: &[Item], blocks: &[&'a Imported]) -> Vec<Vec<&'a Imported>> {
    let (groups, mut homes) = (Groups::new(items), vec![Vec::new(); items.len()]);
    for &block in blocks {
        groups
            .home_of(block)
            .into_iter()
            .for_each(|at| homes[at].push(block));
    }
    homes
}

/// What may lead from a block to a group.
#[derive(PartialEq, Eq, Hash)]
enum Clue {
    Box(String),
    Id(String),
    Title(String),
    TitleAndPlace(String, String),
}

struct Group<'a> {
    item: &'a Item,
    id: String,
    /// The letters of the headings that it stands under.
    place: String,
    /// The fingerprints of its boxes, open or ticked.
    boxes: HashSet<String>,
}

struct Groups<'a> {
    all: Vec<Group<'a>>,
    by_clue: HashMap<Clue, Vec<usize>>,
}

impl<'a> Groups<'a> {
    fn new(items: &'a [Item]) -> Self {
        let all: Vec<Group<'a>> = items.iter().map(Group::new).collect();
        let mut by_clue = HashMap::<Clue, Vec<usize>>::new();
        for (at, group) in all.iter().enumerate() {
            let boxes = group.boxes.iter().cloned().map(Clue::Box);
            for clue in boxes.chain(names(&group.id, &group.item.title, &group.place)) {
                by_clue.entry(clue).or_default().push(at);
            }
        }
        Self { all, by_clue }
    }

    /// Of the groups that `block` may have been made of, the one with most of its boxes, and then
    /// the most like it.
    fn home_of(&self, block: &Imported) -> Option<usize> {
        let with = |clue: Clue| {
            self.by_clue
                .get(&clue)
                .into_iter()
                .flatten()
                .copied()
                .take(MOST_NAMESAKES)
        };
        let mut shared = HashMap::<usize, usize>::new();
        for at in block.criteria.keys().cloned().map(Clue::Box).flat_map(with) {
            *shared.entry(at).or_default() += 1;
        }
        for at in names(&block.id, &block.title, &block.place)
            .into_iter()
            .flat_map(with)
        {
            shared.insert(
                at,
                block
                    .criteria
                    .keys()
                    .filter(|print| self.all[at].boxes.contains(*print))
                    .count(),
            );
        }
        let likeness = |&(at, boxes): &(usize, usize)| {
            let Group {
                item, id, place, ..
            } = &self.all[at];
            (
                boxes,
                item.title == block.title,
                *place == block.place,
                *id == block.id,
                Reverse(at),
            )
        };
        let possible = shared
            .into_iter()
            .filter(|&(at, boxes)| self.all[at].may_be_home_of(block, boxes));
        possible.max_by_key(likeness).map(|(at, _)| at)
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

    /// `shared` is how many of the block's boxes it has.
    fn may_be_home_of(&self, block: &Imported, shared: usize) -> bool {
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

fn names(id: &str, title: &str, place: &str) -> [Clue; 3] {
    [
        Clue::Id(id.into()),
        Clue::Title(title.into()),
        Clue::TitleAndPlace(title.into(), place.into()),
    ]
}
