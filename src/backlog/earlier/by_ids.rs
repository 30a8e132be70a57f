//! Finds the block of each of a tracker's items.
//!
//! In doubt, an item counts as new: a block too many is shown to the operator, and an item that is
//! passed over may be lost.

use std::collections::{HashMap, HashSet, VecDeque};

use strum::VariantArray;

use super::{
    ImportedBlock, ItemFingerprints, Known, Origin, count_each, fingerprint, is_piped, short_hash,
};
use crate::backlog::{Backlog, Format, Item, letters};
use crate::project::Status;

/// What a block and an item may have in common, the surest first.
#[derive(Clone, Copy, VariantArray)]
enum MatchBy {
    /// The id, the title and the description are all unchanged.
    Everything,
    /// The item was renumbered.
    TitleAndDescription,
    /// The item was given another title, and perhaps renumbered.
    Description,
    /// The item was described anew.
    IdAndTitle,
    /// The prefix of the item's id was renamed.
    NumberAndTitle,
    /// The item was renumbered, and described anew.
    Title,
    /// The item was given another title, and perhaps described anew.
    Id,
}

/// A backlog, with what tells its items apart.
struct Tracker<'a> {
    backlog: &'a Backlog,
    /// The fingerprints of each item.
    fingerprints: Vec<ItemFingerprints>,
    /// How often the fingerprint of each description and criterion occurs. A text that is repeated,
    /// as "It compiles" is, identifies nothing.
    uses: HashMap<String, usize>,
}

/// For each item of `backlog`, finds its block among `blocks`. The rules of [`MatchBy`] are tried
/// in turn, and each block goes to at most one item.
pub fn recognise<'a>(backlog: &Backlog, blocks: &[&'a ImportedBlock]) -> Vec<Known<'a>> {
    let tracker = Tracker::new(backlog);
    let mut known: Vec<Known<'a>> = backlog.items.iter().map(|_| Known::default()).collect();
    let mut taken: HashSet<&String> = HashSet::new();
    for &rule in MatchBy::VARIANTS {
        let mut free_blocks = HashMap::<_, VecDeque<&ImportedBlock>>::new();
        for &block in blocks {
            if !taken.contains(&block.row) && tracker.allows(rule, block) {
                let key = rule.key(&block.id, &fingerprints_of(block));
                free_blocks.entry(key).or_default().push_back(block);
            }
        }

        for (at, known) in known.iter_mut().enumerate() {
            if !known.blocks.is_empty() {
                continue;
            }
            let key = rule.key(
                &backlog.items[at].id.to_lowercase(),
                &tracker.fingerprints[at],
            );
            let Some(candidates) = free_blocks.get_mut(&key) else {
                continue;
            };
            let found = candidates.pop_front_if(|block| tracker.confirms(rule, at, block));
            if let Some(block) = found {
                taken.insert(&block.row);
                known.blocks.push(block);
            }
        }
    }
    known
}

/// What a block's item said at the import. A block that has lost its comment has only its own title
/// to go by.
fn fingerprints_of(block: &ImportedBlock) -> ItemFingerprints {
    block.item.clone().unwrap_or_else(|| ItemFingerprints {
        title: short_hash(&block.title),
        description: String::new(),
    })
}

impl MatchBy {
    /// The text that is equal for a block and an item that match by this rule.
    fn key(self, id: &str, ItemFingerprints { title, description }: &ItemFingerprints) -> String {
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
        let fingerprints: Vec<ItemFingerprints> =
            backlog.items.iter().map(ItemFingerprints::of).collect();
        let criteria = backlog
            .items
            .iter()
            .flat_map(|item| &item.criteria)
            .map(|criterion| fingerprint(criterion));
        let descriptions = fingerprints.iter().map(|item| item.description.clone());
        Self {
            uses: count_each(descriptions.chain(criteria)),
            backlog,
            fingerprints,
        }
    }

    /// Whether an id always means the same item. Tools other than GitHub and beads renumber their
    /// items, and give the id of a deleted one to the next.
    fn has_lasting_ids(&self) -> bool {
        matches!(self.backlog.format, Format::Github | Format::Beads)
    }

    /// Whether `rule` may be used to find the item of `block`.
    fn allows(&self, rule: MatchBy, block: &ImportedBlock) -> bool {
        let Backlog { origin, format, .. } = self.backlog;
        // A pipe may bring another list each time, whose ids start at 1 again.
        let is_of_this_list: bool =
            block.origin == *origin && (self.has_lasting_ids() || !is_piped(origin));
        let may_be_renumbered: bool = is_of_this_list && !self.has_lasting_ids();
        match rule {
            MatchBy::Everything => true,
            MatchBy::TitleAndDescription | MatchBy::Description => may_be_renumbered,
            MatchBy::IdAndTitle => {
                *format != Format::TaskMaster
                    || Origin::parse(&block.origin).qualifier == Origin::parse(origin).qualifier
            }
            MatchBy::NumberAndTitle | MatchBy::Id => is_of_this_list,
            MatchBy::Title => may_be_renumbered && block.status != Status::Done,
        }
    }

    /// Whether `block` really belongs to the item at `at`, given that they match by `rule`. A
    /// description must be unique, and an id that may have been reused needs more in common.
    fn confirms(&self, rule: MatchBy, at: usize, block: &ImportedBlock) -> bool {
        let item = &self.backlog.items[at];
        let description = &self.fingerprints[at].description;
        match (rule, &block.item) {
            (MatchBy::Description, _) => {
                !letters(item.description()).is_empty() && self.is_unique(description)
            }
            (MatchBy::Id, Some(imported)) if !self.has_lasting_ids() => {
                let is_only_retitled: bool =
                    imported.description == *description && block.status != Status::Done;
                self.has_most_criteria_in(item, block)
                    || is_only_retitled && title_only_gained_or_lost_words(item, block)
            }
            _ => true,
        }
    }

    /// Whether exactly one description or criterion in the backlog has this fingerprint.
    fn is_unique(&self, fingerprint: &str) -> bool {
        self.uses.get(fingerprint) == Some(&1)
    }

    /// Whether `block` was imported with more than half of the criteria that only `item` has.
    fn has_most_criteria_in(&self, item: &Item, block: &ImportedBlock) -> bool {
        let unique: Vec<String> = item
            .criteria
            .iter()
            .map(|criterion| fingerprint(criterion))
            .filter(|fingerprint| self.is_unique(fingerprint))
            .collect();
        let kept: usize = unique
            .iter()
            .filter(|fingerprint| block.criteria.contains_key(*fingerprint))
            .count();
        kept * 2 > unique.len()
    }
}

fn title_only_gained_or_lost_words(item: &Item, block: &ImportedBlock) -> bool {
    let words =
        |title: &str| -> HashSet<String> { title.split_whitespace().map(letters).collect() };
    let old = words(&block.title);
    let new = words(&item.title);
    old.is_subset(&new) || new.is_subset(&old)
}
