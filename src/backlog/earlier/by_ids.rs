//! Finds the block of each of a tracker's items.

use std::collections::{HashMap, HashSet};

use super::{Imported, ItemPrints, Known, fingerprint, is_piped, path_and_part, short_hash};
use crate::backlog::{Backlog, Format, Item, letters};
use crate::project::Status;

/// What a block and an item may have in common.
#[derive(Clone, Copy)]
enum Likeness {
    IdAndTitle,
    /// Its prefix was renamed.
    NumberAndTitle,
    /// It was renumbered.
    Title,
    /// It was given another title.
    Id,
}

/// Gives each block to at most one item, by the surest likeness first.
pub fn recognise<'a>(backlog: &Backlog, blocks: &[&'a Imported]) -> Vec<Known<'a>> {
    let mut known: Vec<Known<'a>> = backlog.items.iter().map(|_| Known::default()).collect();
    let mut taken: HashSet<&String> = HashSet::new();
    for likeness in [Likeness::IdAndTitle, Likeness::NumberAndTitle, Likeness::Title, Likeness::Id] {
        let mut free = HashMap::<_, Vec<&Imported>>::new();
        for &block in blocks.iter().filter(|block| !taken.contains(&block.row)) {
            let title: String = block.item.as_ref().map_or_else(|| short_hash(&block.title), |it| it.title.clone());
            free.entry(likeness.key(&block.id, title)).or_default().push(block);
        }
        for (item, known) in backlog.items.iter().zip(&mut known).filter(|(_, known)| known.blocks.is_empty()) {
            let key = likeness.key(&item.id.to_lowercase(), short_hash(&item.title));
            let Some(alike) = free.get_mut(&key) else { continue };
            if let Some(at) = alike.iter().position(|block| likeness.is_enough(backlog, item, block)) {
                let block: &Imported = alike.remove(at);
                taken.insert(&block.row);
                known.blocks.push(block);
            }
        }
    }
    known
}

impl Likeness {
    fn key(self, id: &str, title: String) -> (String, String) {
        match self {
            Self::IdAndTitle => (id.to_owned(), title),
            Self::NumberAndTitle => (id.rsplit('-').next().unwrap_or(id).to_owned(), title),
            Self::Title => (String::new(), title),
            Self::Id => (id.to_owned(), String::new()),
        }
    }

    /// Whether this likeness makes `block` the block of `item`.
    fn is_enough(self, backlog: &Backlog, item: &Item, block: &Imported) -> bool {
        // The other tools renumber their items, and give the id of a deleted one to the next.
        let has_lasting_ids: bool = matches!(backlog.format, Format::Github | Format::Beads);
        // Two piped lists that both count from 1 are rarely one list.
        let is_the_same_list: bool = block.origin == backlog.origin && (has_lasting_ids || !is_piped(&block.origin));
        let is_of_another_tag: bool = path_and_part(&block.origin).1 != path_and_part(&backlog.origin).1;
        let is_a_copy = || block.item == Some(ItemPrints::of(item));
        match self {
            Self::IdAndTitle => !(backlog.format == Format::TaskMaster && is_of_another_tag) || is_a_copy(),
            Self::NumberAndTitle => is_the_same_list,
            Self::Title => is_the_same_list && !has_lasting_ids && (block.status != Status::Done || is_a_copy()),
            Self::Id => is_the_same_list && (has_lasting_ids || is_akin(item, block)),
        }
    }
}

/// Whether an item with a new title has kept its description, most of its criteria, or nearly all its title's words.
fn is_akin(item: &Item, block: &Imported) -> bool {
    let Some(then) = &block.item else { return true };
    let words = |title: &str| -> HashSet<String> { title.split_whitespace().map(letters).collect() };
    let (old, new) = (words(&block.title), words(&item.title));
    let kept: usize = item.criteria.iter().filter(|it| block.criteria.contains(&fingerprint(it))).count();
    (!item.description().trim().is_empty() && then.description == ItemPrints::of(item).description)
        || kept * 2 > item.criteria.len()
        || old.intersection(&new).count() * 4 >= old.len().min(new.len()) * 3
}
