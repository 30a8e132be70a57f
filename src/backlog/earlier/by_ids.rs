//! Finds the block of each of a tracker's items.
//!
//! In doubt an item is new: a block too many is shown to the operator, and an item that is passed
//! over may be lost.

use std::collections::{HashMap, HashSet, VecDeque};

use strum::VariantArray;

use super::{Imported, ItemPrints, Known, count, fingerprint, is_piped, path_and_part, short_hash};
use crate::backlog::{Backlog, Format, Item, letters};
use crate::project::Status;

/// What a block and an item may have in common, the surest first.
#[derive(Clone, Copy, VariantArray)]
enum Likeness {
    Everything,
    /// It was renumbered.
    TitleAndDescription,
    /// It was given another title, and perhaps renumbered.
    Description,
    IdAndTitle,
    /// Its prefix was renamed.
    NumberAndTitle,
    /// It was renumbered, and described anew.
    Title,
    /// It was given another title, and perhaps described anew.
    Id,
}

/// A backlog, with what tells its items apart.
struct Tracker<'a> {
    backlog: &'a Backlog,
    prints: Vec<ItemPrints>,
    /// How often each description and criterion occurs. One that is repeated, as "It compiles" is,
    /// identifies nothing.
    uses: HashMap<String, usize>,
}

/// Gives each block to at most one item.
pub fn recognise<'a>(backlog: &Backlog, blocks: &[&'a Imported]) -> Vec<Known<'a>> {
    let tracker = Tracker::new(backlog);
    let mut known: Vec<Known<'a>> = backlog.items.iter().map(|_| Known::default()).collect();
    let mut taken: HashSet<&String> = HashSet::new();
    for &likeness in Likeness::VARIANTS {
        let mut free = HashMap::<_, VecDeque<&Imported>>::new();
        for &block in blocks
            .iter()
            .filter(|block| !taken.contains(&block.row) && tracker.may_go_by(likeness, block))
        {
            let by_its_heading = || ItemPrints {
                title: short_hash(&block.title),
                description: String::new(),
            };
            let prints: ItemPrints = block.item.clone().unwrap_or_else(by_its_heading);
            free.entry(likeness.key(&block.id, &prints))
                .or_default()
                .push_back(block);
        }
        for (at, known) in known
            .iter_mut()
            .enumerate()
            .filter(|(_, known)| known.blocks.is_empty())
        {
            let alike = free
                .get_mut(&likeness.key(&backlog.items[at].id.to_lowercase(), &tracker.prints[at]));
            if let Some(block) =
                alike.and_then(|alike| alike.pop_front_if(|it| tracker.is_enough(likeness, at, it)))
            {
                taken.insert(&block.row);
                known.blocks.push(block);
            }
        }
    }
    known
}

impl Likeness {
    fn key(self, id: &str, ItemPrints { title, description }: &ItemPrints) -> String {
        match self {
            Self::Everything => format!("{id} {title} {description}"),
            Self::TitleAndDescription => format!("{title} {description}"),
            Self::Description => description.clone(),
            Self::IdAndTitle => format!("{id} {title}"),
            Self::NumberAndTitle => format!("{} {title}", id.rsplit('-').next().unwrap_or(id)),
            Self::Title => title.clone(),
            Self::Id => id.to_owned(),
        }
    }
}

impl<'a> Tracker<'a> {
    fn new(backlog: &'a Backlog) -> Self {
        let prints: Vec<ItemPrints> = backlog.items.iter().map(ItemPrints::of).collect();
        let criteria = backlog
            .items
            .iter()
            .flat_map(|item| &item.criteria)
            .map(|criterion| fingerprint(criterion));
        Self {
            uses: count(
                prints
                    .iter()
                    .map(|it| it.description.clone())
                    .chain(criteria),
            ),
            backlog,
            prints,
        }
    }

    /// The other tools renumber their items, and give the id of a deleted one to the next.
    fn has_lasting_ids(&self) -> bool {
        matches!(self.backlog.format, Format::Github | Format::Beads)
    }

    /// Whether `block` may be found by this likeness.
    fn may_go_by(&self, likeness: Likeness, block: &Imported) -> bool {
        let Backlog { origin, format, .. } = self.backlog;
        // A pipe may bring another list each time, whose ids start at 1 again.
        let is_of_this_list: bool =
            block.origin == *origin && (self.has_lasting_ids() || !is_piped(origin));
        let may_be_renumbered: bool = is_of_this_list && !self.has_lasting_ids();
        match likeness {
            Likeness::Everything => true,
            Likeness::TitleAndDescription | Likeness::Description => may_be_renumbered,
            Likeness::IdAndTitle => {
                *format != Format::TaskMaster
                    || path_and_part(&block.origin).1 == path_and_part(origin).1
            }
            Likeness::NumberAndTitle | Likeness::Id => is_of_this_list,
            Likeness::Title => may_be_renumbered && block.status != Status::Done,
        }
    }

    /// Whether this likeness, which they have, makes `block` the block of the item at `at`.
    fn is_enough(&self, likeness: Likeness, at: usize, block: &Imported) -> bool {
        let (item, prints) = (&self.backlog.items[at], &self.prints[at]);
        let is_unique = |print: &String| self.uses.get(print) == Some(&1);
        match (likeness, &block.item) {
            (Likeness::Description, _) => {
                !letters(item.description()).is_empty() && is_unique(&prints.description)
            }
            (Likeness::Id, Some(then)) if !self.has_lasting_ids() => {
                let own: Vec<String> = item
                    .criteria
                    .iter()
                    .map(|it| fingerprint(it))
                    .filter(is_unique)
                    .collect();
                let kept: usize = own
                    .iter()
                    .filter(|print| block.criteria.contains_key(*print))
                    .count();
                let is_only_retitled: bool =
                    then.description == prints.description && block.status != Status::Done;
                kept * 2 > own.len()
                    || is_only_retitled && has_only_gained_or_lost_words(item, block)
            }
            _ => true,
        }
    }
}

fn has_only_gained_or_lost_words(item: &Item, block: &Imported) -> bool {
    let words =
        |title: &str| -> HashSet<String> { title.split_whitespace().map(letters).collect() };
    let (old, new) = (words(&block.title), words(&item.title));
    old.is_subset(&new) || new.is_subset(&old)
}
