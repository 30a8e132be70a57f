//! Recognises the items that an earlier import has made blocks of.
//!
//! A block may be edited at will, so it is known by two lines that an import writes into it:
//! `source:`, and a comment with fingerprints of what its item said then.

mod by_boxes;
mod by_ids;
pub mod changes;
mod groups;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::{Backlog, DONE_ALREADY, Format, HEADINGS_ABOVE, Item, STDIN, letters, limits, pattern};
use crate::error::Result;
use crate::project::{Layout, Register, Spec, Status};
use crate::{files, text};

/// What starts the line that names a block's backlog and item.
pub const SOURCE: &str = "source:";
/// What starts the line that says why a block arrived on hold.
pub const HELD: &str = "Imported on hold:";
/// What starts the comment with the fingerprints of a group's boxes.
const BOXES_COMMENT: &str = "<!-- imported boxes:";
/// What starts the comment with the fingerprints of a tracker item's title, of its description and
/// of each of its criteria.
const ITEM_COMMENT: &str = "<!-- imported item:";
/// What the section [`DONE_ALREADY`] is called in blocks that an older release imported.
const OLD_DONE_ALREADY: &str = "No longer to do";

/// A block in the register that an import wrote, which its `source:` line shows.
pub struct ImportedBlock {
    /// The id of the block's row.
    pub row: String,
    pub status: Status,
    /// The origin of the backlog that the block came from.
    origin: String,
    /// The id of the block's item, in lower case.
    id: String,
    /// The block's title as it is now.
    title: String,
    /// What the tracker's item said at the import. None for a checklist's block, and for a block
    /// that has lost its comment.
    item: Option<ItemFingerprints>,
    /// How many criteria with each fingerprint the block was imported with.
    criteria: HashMap<String, usize>,
    /// How many boxes with each fingerprint were already ticked at the import.
    ticked: HashMap<String, usize>,
    /// The letters of the headings that the block's group stood under.
    place: String,
    /// The criteria that the block has now, which the operator may have edited.
    tasks: Vec<Task>,
    /// The [`wording`] of each of `tasks`.
    wordings: HashSet<String>,
    /// Whether the import put the block on hold, whatever its status is now.
    arrived_on_hold: bool,
}

/// One entry under `## Tasks` in a block's file.
struct Task {
    fingerprint: String,
    first_line: String,
}

/// The fingerprints of what a tracker's item says, besides its criteria.
#[derive(Clone, PartialEq, Eq)]
struct ItemFingerprints {
    title: String,
    description: String,
}

/// What the register has of one item.
#[derive(Default)]
pub struct Known<'a> {
    /// The blocks that were made of the item.
    pub blocks: Vec<&'a ImportedBlock>,
    /// The blocks of other groups that have boxes which have since moved to this group.
    pub with_moved_boxes: Vec<&'a ImportedBlock>,
    /// The open boxes of a group that no block has.
    pub new_criteria: Vec<String>,
}

/// Every imported block, by its origin.
pub struct Earlier(BTreeMap<String, Vec<ImportedBlock>>);

impl ImportedBlock {
    /// Reads the block file `text`. Returns None if it has no `source:` line.
    fn read(row: &str, status: Status, text: &str) -> Option<Self> {
        let (origin, id) = rest_of_line(text, SOURCE)?.rsplit_once(' ')?;

        // An item's comment has the title and the description first, and then the criteria.
        let mut of_item = fingerprints_in(text, ITEM_COMMENT);
        let title = of_item.next();
        let description = of_item.next();
        let item = title
            .zip(description)
            .map(|(title, description)| ItemFingerprints { title, description });
        let criteria = fingerprints_in(text, BOXES_COMMENT).chain(of_item);

        let ticked = list_under(text, DONE_ALREADY).chain(list_under(text, OLD_DONE_ALREADY));
        let tasks = list_under(text, "Tasks").map(|task| Task {
            fingerprint: fingerprint(task),
            first_line: first_line(task).to_owned(),
        });
        Some(Self {
            row: row.to_owned(),
            status,
            origin: origin.to_owned(),
            id: id.to_lowercase(),
            title: Spec::title_of(text),
            item,
            criteria: count_each(criteria),
            ticked: count_each(ticked.map(fingerprint)),
            place: letters(section_under(text, HEADINGS_ABOVE)),
            tasks: tasks.collect(),
            wordings: list_under(text, "Tasks").map(wording).collect(),
            arrived_on_hold: rest_of_line(text, HELD).is_some(),
        })
    }

    /// Whether the block is still to be built, and has not begun.
    fn is_open(&self) -> bool {
        matches!(self.status, Status::Todo | Status::Hold)
    }

    /// The criteria that the block was imported with, and still has.
    fn unedited_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks
            .iter()
            .filter(|task| self.criteria.contains_key(&task.fingerprint))
    }

    /// Whether the block has the title of `group`. An id that is no number was made from the title,
    /// so it counts too, and outlasts an edit of the block's title.
    fn is_named_like(&self, group: &Item) -> bool {
        self.title == group.title
            || self.id == group.id.to_lowercase() && !self.id.contains(char::is_numeric)
    }
}

impl ItemFingerprints {
    fn of(item: &Item) -> Self {
        Self {
            title: short_hash(&item.title),
            description: short_hash(&letters(item.description())),
        }
    }
}

impl<'a> Known<'a> {
    /// Every block that has some of the item's work.
    pub fn all_blocks(&self) -> impl Iterator<Item = &'a ImportedBlock> {
        self.blocks.iter().chain(&self.with_moved_boxes).copied()
    }

    /// Why `item` needs no new block, or None if it needs one. The reason names the old block if
    /// that has another id than the item, which may be a surprise.
    pub fn why_not_new(&self, item: &Item) -> Option<String> {
        let first: &ImportedBlock = self.all_blocks().next()?;
        if !self.new_criteria.is_empty() {
            return None;
        }
        let has_same_id = self
            .blocks
            .iter()
            .any(|block| block.id == item.id.to_lowercase());
        if has_same_id {
            Some("already imported".to_owned())
        } else {
            Some(format!(
                "already imported, in block {}, {}",
                first.row, first.title
            ))
        }
    }
}

impl Earlier {
    /// Reads the file of every block in `register`, and keeps those that were imported.
    pub fn read(top: &Path, layout: &Layout, register: &Register) -> Result<Self> {
        let mut blocks = BTreeMap::<_, Vec<_>>::new();
        for row in register.rows() {
            let text: String = files::read_text(&top.join(layout.spec(&row.block)))?;
            if let Some(block) = ImportedBlock::read(&row.id, row.status, &text) {
                blocks.entry(block.origin.clone()).or_default().push(block);
            }
        }
        Ok(Self(blocks))
    }

    /// For each of a backlog's items, finds the blocks that earlier imports made of it.
    pub fn recognise(&self, backlog: &Backlog) -> Vec<Known<'_>> {
        let alike = self
            .0
            .iter()
            .filter(|(origin, _)| may_be_same_backlog(backlog, origin));
        let mut blocks: Vec<&ImportedBlock> = alike.flat_map(|(_, blocks)| blocks).collect();
        // The backlog's own blocks are matched first, in the order of their rows' ids.
        blocks.sort_by_key(|block| (block.origin != backlog.origin, block.row.len(), &block.row));
        match backlog.format {
            Format::Checklist => by_boxes::recognise(backlog, &blocks),
            _ => by_ids::recognise(backlog, &blocks),
        }
    }

    /// The open blocks from this backlog that stand for none of its items. A piped backlog has no
    /// such blocks, since a pipe may bring another list each time.
    pub fn without_an_item(&self, backlog: &Backlog, known: &[Known<'_>]) -> Vec<&ImportedBlock> {
        if is_piped(&backlog.origin) {
            return Vec::new();
        }
        let found: HashSet<&String> = known
            .iter()
            .flat_map(Known::all_blocks)
            .map(|block| &block.row)
            .collect();
        let blocks = self.0.get(&backlog.origin).into_iter().flatten();
        blocks
            .filter(|block| block.is_open() && !found.contains(&block.row))
            .collect()
    }

    /// Each checklist that is no longer at its path, with its open blocks. OpenSpec finishes a
    /// change by moving it.
    pub fn without_a_file(
        &self,
        top: &Path,
    ) -> impl Iterator<Item = (&String, Vec<&ImportedBlock>)> {
        let gone = self
            .0
            .iter()
            .filter(|(origin, _)| origin.ends_with(".md") && !top.join(origin).exists());
        gone.map(|(origin, blocks)| {
            let open = blocks.iter().filter(|block| block.is_open()).collect();
            (origin, open)
        })
    }
}

/// What follows `start` on the first line of `text` that starts with it.
fn rest_of_line<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| line.strip_prefix(start))
        .map(str::trim)
}

/// The fingerprints in the comment that begins with `start`. There are none if it is missing.
fn fingerprints_in(text: &str, start: &str) -> impl Iterator<Item = String> {
    let comment = rest_of_line(text, start).unwrap_or_default();
    comment
        .trim_end_matches("-->")
        .split_whitespace()
        .map(String::from)
}

/// The text of the section `## heading` of a block file, which is empty if there is none.
fn section_under<'a>(text: &'a str, heading: &str) -> &'a str {
    let (_, rest) = text
        .split_once(&format!("\n## {heading}\n"))
        .unwrap_or_default();
    rest.split("\n## ").next().unwrap_or_default()
}

/// The entries of the list, quoted or not, in the section `## heading` of a block file.
fn list_under<'a>(text: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    pattern!(r"\n(\d+[.)]|(> )?[-*+]) +")
        .split(section_under(text, heading))
        .skip(1)
}

/// The comment by which a later import knows the block of `item`.
pub fn fingerprint_comment(format: Format, item: &Item) -> String {
    let mut words: Vec<String> = if format == Format::Checklist {
        vec![BOXES_COMMENT.into()]
    } else {
        let ItemFingerprints { title, description } = ItemFingerprints::of(item);
        vec![ITEM_COMMENT.into(), title, description]
    };
    for criterion in item.criteria.iter().take(limits::ITEMS) {
        words.push(fingerprint(criterion));
    }
    format!("{} -->", words.join(" "))
}

/// What a criterion is known by: a hash of its first line, without its markup and its number.
fn fingerprint(criterion: &str) -> String {
    short_hash(&letters(&without_number(first_line(criterion))))
}

/// All that a criterion says, without its number and its spaces. This tells apart criteria that
/// have one fingerprint.
fn wording(criterion: &str) -> String {
    without_number(criterion).split_whitespace().collect()
}

fn short_hash(text: &str) -> String {
    text::sha256(text)[..8].to_owned()
}

fn first_line(criterion: &str) -> &str {
    criterion.lines().next().unwrap_or_default()
}

/// Removes a leading number such as `T012` or `2.1`, which changes when a list is renumbered.
fn without_number(criterion: &str) -> Cow<'_, str> {
    pattern!(r"^\**(T-?\d+[a-z]?|\d+\.[\d.]*[a-z]?)\** ").replace(criterion, "")
}

/// How often each fingerprint occurs.
fn count_each(fingerprints: impl Iterator<Item = String>) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for fingerprint in fingerprints {
        *counts.entry(fingerprint).or_default() += 1;
    }
    counts
}

/// The parts of an origin such as `tasks.json (tag master)`.
struct Origin<'a> {
    path: &'a str,
    /// What follows the opening parenthesis: Task Master's tag, or Ralph's branch.
    qualifier: Option<&'a str>,
}

impl<'a> Origin<'a> {
    fn parse(origin: &'a str) -> Self {
        match origin.split_once(" (") {
            Some((path, qualifier)) => Self {
                path,
                qualifier: Some(qualifier),
            },
            None => Self {
                path: origin,
                qualifier: None,
            },
        }
    }
}

fn is_piped(origin: &str) -> bool {
    Origin::parse(origin).path == STDIN
}

/// Whether blocks from `origin` may be this backlog's. A pipe has no path, an export of issues may
/// lack their URLs, and one tag of Task Master may be a copy of another.
fn may_be_same_backlog(backlog: &Backlog, origin: &str) -> bool {
    if origin == backlog.origin {
        return true;
    }
    let ours = Origin::parse(&backlog.origin);
    let theirs = Origin::parse(origin);
    let either_is_piped = is_piped(origin) || is_piped(&backlog.origin);
    if either_is_piped && ours.qualifier == theirs.qualifier {
        return true;
    }

    let is_repository = |origin: &str| pattern!(r"^[\w-]+\.[\w.-]+/[^/]+/[^/]+$").is_match(origin);
    match backlog.format {
        Format::Github => is_repository(origin) != is_repository(&backlog.origin),
        Format::TaskMaster => ours.path == theirs.path,
        _ => false,
    }
}
