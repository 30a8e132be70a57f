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
const BOXES: &str = "<!-- imported boxes:";
/// What starts the comment with those of a tracker item's title, its description and each of its
/// criteria.
const ITEM: &str = "<!-- imported item:";
/// What the section [`DONE_ALREADY`] is called in blocks that an older release imported.
const OLD_DONE_ALREADY: &str = "No longer to do";

/// A block with a `source:` line.
pub struct Imported {
    /// The id of its row.
    pub row: String,
    pub status: Status,
    origin: String,
    /// The id of its item, in lower case.
    id: String,
    /// Its title as it is now.
    title: String,
    /// None for a checklist's block, and for one that has lost its comment.
    item: Option<ItemPrints>,
    /// How many criteria with each fingerprint it was imported with.
    criteria: HashMap<String, usize>,
    /// How many boxes with each fingerprint were ticked by then.
    ticked: HashMap<String, usize>,
    /// The letters of the headings that its group stood under.
    place: String,
    /// The fingerprint and the first line of each criterion that it has now.
    tasks: Vec<(String, String)>,
    /// The [`wording`] of each of those.
    wordings: HashSet<String>,
    arrived_on_hold: bool,
}

/// The fingerprints of what a tracker's item says, besides its criteria.
#[derive(Clone, PartialEq, Eq)]
struct ItemPrints {
    title: String,
    description: String,
}

/// What the register has of one item.
#[derive(Default)]
pub struct Known<'a> {
    /// The blocks that were made of it.
    pub blocks: Vec<&'a Imported>,
    /// The blocks of other groups that have boxes which have been moved to this one.
    pub former_homes: Vec<&'a Imported>,
    /// The open boxes of a group that no block has.
    pub new_criteria: Vec<String>,
}

/// Every imported block, by its origin.
pub struct Earlier(BTreeMap<String, Vec<Imported>>);

impl Imported {
    fn read(row: &str, status: Status, text: &str) -> Option<Self> {
        let after = |start: &str| {
            text.lines()
                .find_map(|line| line.strip_prefix(start))
                .map(str::trim)
        };
        let prints = |start: &str| {
            after(start)
                .unwrap_or_default()
                .trim_end_matches("-->")
                .split_whitespace()
        };
        let (origin, id) = after(SOURCE)?.rsplit_once(' ')?;
        let mut of_item = prints(ITEM).map(String::from);
        let section = |heading: &str| {
            let rest: &str = text
                .split_once(&format!("\n## {heading}\n"))
                .unwrap_or_default()
                .1;
            rest.split("\n## ").next().unwrap_or_default()
        };
        let entries = |heading: &str| {
            pattern!(r"\n(\d+[.)]|(> )?[-*+]) +")
                .split(section(heading))
                .skip(1)
        };
        Some(Self {
            row: row.to_owned(),
            status,
            origin: origin.to_owned(),
            id: id.to_lowercase(),
            title: Spec::title_of(text),
            item: of_item
                .next()
                .zip(of_item.next())
                .map(|(title, description)| ItemPrints { title, description }),
            criteria: count(prints(BOXES).map(String::from).chain(of_item)),
            ticked: count(
                entries(DONE_ALREADY)
                    .chain(entries(OLD_DONE_ALREADY))
                    .map(fingerprint),
            ),
            place: letters(section(HEADINGS_ABOVE)),
            tasks: entries("Tasks")
                .map(|task| (fingerprint(task), first_line(task).to_owned()))
                .collect(),
            wordings: entries("Tasks").map(wording).collect(),
            arrived_on_hold: after(HELD).is_some(),
        })
    }

    /// Whether it is still to be built, and has not begun.
    fn is_open(&self) -> bool {
        matches!(self.status, Status::Todo | Status::Hold)
    }

    /// Those of its `tasks` that it was imported with.
    fn unedited_tasks(&self) -> impl Iterator<Item = &(String, String)> {
        self.tasks
            .iter()
            .filter(|(print, _)| self.criteria.contains_key(print))
    }

    /// Whether it has this group's title. An id that is no number was made from the title, and
    /// outlasts an edit.
    fn is_named_like(&self, group: &Item) -> bool {
        self.title == group.title
            || self.id == group.id.to_lowercase() && !self.id.contains(char::is_numeric)
    }
}

impl ItemPrints {
    fn of(item: &Item) -> Self {
        Self {
            title: short_hash(&item.title),
            description: short_hash(&letters(item.description())),
        }
    }
}

impl<'a> Known<'a> {
    /// Every block that has some of the item's work.
    pub fn all_blocks(&self) -> impl Iterator<Item = &'a Imported> {
        self.blocks.iter().chain(&self.former_homes).copied()
    }

    /// Why the item needs no new block, if it does not. It names the blocks where that may be a
    /// surprise.
    pub fn why_not_new(&self, item: &Item) -> Option<String> {
        let first: &Imported = self
            .all_blocks()
            .next()
            .filter(|_| self.new_criteria.is_empty())?;
        let is_as_it_was = |block: &&Imported| block.id == item.id.to_lowercase();
        Some(match self.blocks.iter().any(is_as_it_was) {
            true => "already imported".to_owned(),
            false => format!("already imported, in block {}, {}", first.row, first.title),
        })
    }
}

impl Earlier {
    pub fn read(top: &Path, layout: &Layout, register: &Register) -> Result<Self> {
        let mut blocks = BTreeMap::<_, Vec<_>>::new();
        for row in register.rows() {
            let text: String = files::read_text(&top.join(layout.spec(&row.block)))?;
            if let Some(block) = Imported::read(&row.id, row.status, &text) {
                blocks.entry(block.origin.clone()).or_default().push(block);
            }
        }
        Ok(Self(blocks))
    }

    /// What is known of each of a backlog's items.
    pub fn recognise(&self, backlog: &Backlog) -> Vec<Known<'_>> {
        let alike = self
            .0
            .iter()
            .filter(|(origin, _)| may_be_the_same(backlog, origin));
        let mut blocks: Vec<&Imported> = alike.flat_map(|(_, blocks)| blocks).collect();
        blocks.sort_by_key(|block| (block.origin != backlog.origin, block.row.len(), &block.row));
        match backlog.format {
            Format::Checklist => by_boxes::recognise(backlog, &blocks),
            _ => by_ids::recognise(backlog, &blocks),
        }
    }

    /// The open blocks from this backlog that stand for none of its items. A pipe may bring another
    /// list each time.
    pub fn without_an_item(&self, backlog: &Backlog, known: &[Known<'_>]) -> Vec<&Imported> {
        let found: HashSet<&String> = known
            .iter()
            .flat_map(Known::all_blocks)
            .map(|block| &block.row)
            .collect();
        let blocks = self
            .0
            .get(&backlog.origin)
            .filter(|_| !is_piped(&backlog.origin))
            .into_iter()
            .flatten();
        blocks
            .filter(|block| block.is_open() && !found.contains(&block.row))
            .collect()
    }

    /// Each checklist that is no longer at its path, with its open blocks. OpenSpec finishes a
    /// change by moving it.
    pub fn without_a_file(&self, top: &Path) -> impl Iterator<Item = (&String, Vec<&Imported>)> {
        let gone = self
            .0
            .iter()
            .filter(|(origin, _)| origin.ends_with(".md") && !top.join(origin).exists());
        gone.map(|(origin, blocks)| {
            (
                origin,
                blocks.iter().filter(|block| block.is_open()).collect(),
            )
        })
    }
}

/// The comment by which a later import knows the block of `item`.
pub fn comment(format: Format, item: &Item) -> String {
    let criteria = item
        .criteria
        .iter()
        .take(limits::ITEMS)
        .map(|criterion| fingerprint(criterion));
    let ItemPrints { title, description } = ItemPrints::of(item);
    let start: Vec<String> = if format == Format::Checklist {
        vec![BOXES.into()]
    } else {
        vec![ITEM.into(), title, description]
    };
    format!(
        "{} -->",
        start
            .into_iter()
            .chain(criteria)
            .collect::<Vec<_>>()
            .join(" ")
    )
}

/// What a criterion is known by: its first line, less its markup and its number.
fn fingerprint(criterion: &str) -> String {
    short_hash(&letters(&without_number(first_line(criterion))))
}

/// All that a criterion says, less its number and its spaces. It tells apart those that have one
/// fingerprint.
fn wording(criterion: &str) -> String {
    without_number(criterion).split_whitespace().collect()
}

fn short_hash(text: &str) -> String {
    text::sha256(text)[..8].to_owned()
}

fn first_line(criterion: &str) -> &str {
    criterion.lines().next().unwrap_or_default()
}

fn without_number(criterion: &str) -> Cow<'_, str> {
    pattern!(r"^\**(T-?\d+[a-z]?|\d+\.[\d.]*[a-z]?)\** ").replace(criterion, "")
}

fn count(prints: impl Iterator<Item = String>) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    prints.for_each(|print| *counts.entry(print).or_default() += 1);
    counts
}

/// An origin's path, and the tag or branch that it names after that.
fn path_and_part(origin: &str) -> (&str, Option<&str>) {
    origin
        .split_once(" (")
        .map_or((origin, None), |(path, part)| (path, Some(part)))
}

fn is_piped(origin: &str) -> bool {
    path_and_part(origin).0 == STDIN
}

/// Whether blocks from `origin` may be this backlog's. A pipe has no path, an export of issues may
/// lack their URLs, and one tag of Task Master may be a copy of another.
fn may_be_the_same(backlog: &Backlog, origin: &str) -> bool {
    let (ours, theirs) = (path_and_part(&backlog.origin), path_and_part(origin));
    let is_repository = |origin: &str| pattern!(r"^[\w-]+\.[\w.-]+/[^/]+/[^/]+$").is_match(origin);
    origin == backlog.origin
        || (is_piped(origin) || is_piped(&backlog.origin)) && ours.1 == theirs.1
        || backlog.format == Format::Github
            && is_repository(origin) != is_repository(&backlog.origin)
        || backlog.format == Format::TaskMaster && ours.0 == theirs.0
}
