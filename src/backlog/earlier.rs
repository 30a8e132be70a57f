//! Recognises the items that an earlier import has made blocks of.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Backlog, Format, Item, STDIN, letters, pattern};
use crate::error::Result;
use crate::project::{Layout, Register, Spec, Status};
use crate::{files, text};

/// What starts the line that names a block's backlog and item.
pub const SOURCE: &str = "source:";
/// What starts the comment that lists a block's boxes, so that its criteria can be reworded and still be known.
pub const BOXES: &str = "<!-- imported boxes:";

/// A block with a `source:` line.
pub struct Imported {
    /// The id of its row.
    pub row: String,
    pub status: Status,
    origin: String,
    /// The id of its item, in lower case.
    id: String,
    title: String,
    boxes: Vec<String>,
    /// The letters of its criteria, as they are now.
    tasks: String,
}

impl Imported {
    /// Whether it was imported with this box, and still has it among its criteria.
    pub fn asks_for(&self, checkbox: &str) -> bool {
        self.boxes.contains(&fingerprint(checkbox)) && self.tasks.contains(&box_letters(checkbox))
    }
}

/// What the register has of one item.
#[derive(Default)]
pub struct Known<'a> {
    pub blocks: Vec<&'a Imported>,
    /// The boxes that have been added to a group since.
    pub new_criteria: Vec<String>,
}

/// Every imported block, by its origin.
pub struct Earlier(HashMap<String, Vec<Imported>>);

/// What a box is known by: its first line, less its markup and its number.
pub fn fingerprint(criterion: &str) -> String {
    text::sha256(box_letters(criterion))[..8].to_owned()
}

fn box_letters(criterion: &str) -> String {
    let line = criterion.lines().next().unwrap_or_default();
    letters(&pattern!(r"^\**(T-?\d+[a-z]?|\d+\.[\d.]*[a-z]?)\** ").replace(line, ""))
}

impl Earlier {
    pub fn read(top: &Path, layout: &Layout, register: &Register) -> Result<Self> {
        let mut blocks = HashMap::<_, Vec<_>>::new();
        for row in register.rows() {
            let text = files::read_text(&top.join(layout.spec(&row.block)))?;
            let after = |start: &str| text.lines().find_map(|line| line.strip_prefix(start)).unwrap_or_default().trim();
            let Some((origin, id)) = after(SOURCE).rsplit_once(' ') else { continue };
            blocks.entry(origin.to_owned()).or_default().push(Imported {
                row: row.id.clone(),
                status: row.status,
                origin: origin.to_owned(),
                id: id.to_lowercase(),
                title: Spec::title_of(&text),
                boxes: after(BOXES).trim_end_matches("-->").split_whitespace().map(String::from).collect(),
                tasks: letters(text.rsplit("\n## Tasks").next().unwrap_or_default()),
            });
        }
        Ok(Self(blocks))
    }

    /// What is known of each of a backlog's items.
    pub fn recognise(&self, backlog: &Backlog) -> Vec<Known<'_>> {
        let origins: Vec<&String> = self.0.keys().filter(|origin| may_be_the_same(backlog, origin)).collect();
        let mut blocks: Vec<&Imported> = origins.into_iter().flat_map(|origin| &self.0[origin]).collect();
        blocks.sort_by_key(|block| (block.origin != backlog.origin, block.row.len(), &block.row));
        if backlog.format == Format::Checklist { by_boxes(backlog, &blocks) } else { by_ids(backlog, &blocks) }
    }
}

/// Whether blocks from `origin` may be this backlog's. A pipe has no path, and an export of issues may lack their URLs.
fn may_be_the_same(backlog: &Backlog, origin: &str) -> bool {
    let is_piped = |origin: &str| origin.split(" (").next() == Some(STDIN);
    let part = |origin: &str| origin.split_once(" (").map(|(_, part)| part.to_owned());
    let is_repository = |origin: &str| pattern!(r"^[\w-]+\.[\w.-]+/[^/]+/[^/]+$").is_match(origin);
    origin == backlog.origin
        || (is_piped(origin) || is_piped(&backlog.origin)) && part(origin) == part(&backlog.origin)
        || backlog.format == Format::Github && is_repository(origin) != is_repository(&backlog.origin)
}

/// Gives each block to at most one item: first by number and title, which survive a new prefix and tell repeated ids
/// apart, and then by id alone, which survives a new title.
fn by_ids<'a>(backlog: &Backlog, blocks: &[&'a Imported]) -> Vec<Known<'a>> {
    type Key = fn(&str, &str) -> (String, String);
    let number_and_title: Key = |id, title| (id.rsplit('-').next().unwrap_or(id).to_owned(), title.to_owned());
    let id_and_title: Key = |id, title| (id.to_owned(), title.to_owned());
    let id_alone: Key = |id, _| (id.to_owned(), String::new());
    // Two piped lists that both count from 1 are rarely one list, unless they are this project's issues.
    let has_lasting_ids =
        !backlog.origin.starts_with(STDIN) || matches!(backlog.format, Format::Github | Format::Beads);
    let mut known: Vec<Known<'a>> = backlog.items.iter().map(|_| Known::default()).collect();
    let mut taken = HashSet::new();
    for (key, needs_same_origin) in [(id_and_title, false), (number_and_title, true), (id_alone, true)] {
        let is_candidate = |block: &Imported| !needs_same_origin || has_lasting_ids && block.origin == backlog.origin;
        let mut free = HashMap::<_, Vec<_>>::new();
        for block in blocks.iter().rev().filter(|block| is_candidate(block) && !taken.contains(&block.row)) {
            free.entry(key(&block.id, &block.title)).or_default().push(*block);
        }
        for (item, known) in backlog.items.iter().zip(&mut known).filter(|(_, known)| known.blocks.is_empty()) {
            if let Some(block) = free.get_mut(&key(&item.id.to_lowercase(), &item.title)).and_then(Vec::pop) {
                taken.insert(&block.row);
                known.blocks.push(block);
            }
        }
    }
    known
}

/// A group is known by its title, or else by its id or its boxes, so that it can be renumbered or renamed.
fn by_boxes<'a>(backlog: &Backlog, blocks: &[&'a Imported]) -> Vec<Known<'a>> {
    let groups: HashSet<(String, &str)> =
        backlog.items.iter().map(|item| (item.id.to_lowercase(), &*item.title)).collect();
    let titles: HashSet<&str> = groups.iter().map(|(_, title)| *title).collect();
    let (mut unchanged, mut moved) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    let mut by_box = HashMap::<_, Vec<_>>::new();
    for &block in blocks {
        if groups.contains(&(block.id.clone(), &*block.title)) {
            unchanged.entry((block.id.clone(), block.title.clone())).or_default().push(block);
        } else if titles.contains(&*block.title) {
            moved.entry(&*block.title).or_default().push(block);
        } else {
            block.boxes.iter().for_each(|print| by_box.entry(&**print).or_default().push(block));
        }
    }
    let recognise = |item: &Item| {
        let id = item.id.to_lowercase();
        let prints: Vec<String> = item.criteria.iter().map(|criterion| fingerprint(criterion)).collect();
        let mut blocks = unchanged.remove(&(id.clone(), item.title.clone())).unwrap_or_default();
        blocks.extend(moved.get(&*item.title).into_iter().flatten());
        // One box in common, such as "Write tests", does not make a renamed group; most of them do.
        let mut shared = HashMap::<&str, Vec<&Imported>>::new();
        for &block in prints.iter().filter_map(|print| by_box.get(&**print)).flatten() {
            shared.entry(&block.id).or_default().push(block);
        }
        let renamed = shared.into_iter().filter(|(old_id, hits)| *old_id == id || hits.len() * 2 > prints.len());
        blocks.extend(renamed.flat_map(|(_, hits)| hits));
        blocks.sort_by_key(|block| (block.row.len(), &block.row));
        blocks.dedup_by_key(|block| &block.row);
        let old: HashSet<&String> = blocks.iter().flat_map(|block| &block.boxes).collect();
        // Without its comment, a block is taken to hold the whole group.
        let is_whole = blocks.iter().any(|block| block.boxes.is_empty());
        let new = item.criteria.iter().zip(&prints).filter(|(_, print)| !is_whole && !old.contains(print));
        Known { new_criteria: new.map(|(criterion, _)| criterion.clone()).collect(), blocks }
    };
    backlog.items.iter().map(recognise).collect()
}
