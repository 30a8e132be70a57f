//! Any Markdown checklist: spec-kit, Kiro, OpenSpec or a plain `TODO.md`.
//!
//! A group of boxes is an item, its open boxes are the criteria, and each group waits for the one
//! before it. Order is the only dependency that is read. Kiro's waves interleave its groups, and
//! spec-kit's closing section is free prose; going in order is slower than they allow, but never
//! too early.

mod doubts;
mod outline;

use std::collections::{HashMap, HashSet};

use self::outline::{Checkbox, Outline};
use super::{
    Backlog, CONFLICT, DONE_ALREADY, Document, Format, HEADINGS_ABOVE, Item, State, letters,
    limits, markdown, pattern,
};
use crate::error::Result;
use crate::project::seed::slug;
use crate::text;

/// What gathers some boxes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    Heading(usize),
    Box(usize),
}

/// None if the document is no checklist.
pub fn read(document: &Document) -> Result<Option<Backlog>> {
    let has_no_boxes = |head: &str| !head.lines().any(is_box);
    let body = text::front_matter(&document.text).filter(|(head, _)| has_no_boxes(head));
    limits::check_items(
        &document.name,
        document.text.lines().filter(|line| is_box(line)).count(),
    )?;
    let lines = markdown::lines(body.map_or(&document.text, |(_, body)| body));
    let outline = Outline::read(&lines);
    if outline.boxes.is_empty() {
        // Whoever deletes each line when it is done is left with the headings.
        let is_emptied: bool = lines
            .iter()
            .all(|line| line.is_blank() || line.heading().is_some());
        return Ok(is_emptied.then(|| Backlog::new(Format::Checklist, &document.name, Vec::new())));
    } else if lines
        .iter()
        .any(|line| !line.is_code && line.text.starts_with(CONFLICT))
    {
        let marker: &str = document
            .text
            .lines()
            .find(|line| line.starts_with(CONFLICT))
            .unwrap_or_default();
        return Err(document.error_in(marker, "this checklist has an unresolved merge conflict"));
    }
    let checklist = Checklist::new(&outline, &document.name);
    let (mut items, mut uses, mut previous) = (Vec::new(), HashMap::<String, usize>::new(), None);
    for (group, boxes) in checklist.groups() {
        let mut item = checklist.item(group, &boxes);
        let count = uses
            .entry(item.id.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if *count > 1 {
            item.id = format!("{}~{count}", item.id);
        }
        // A group that is optional, or probably finished, must not hold up the rest.
        if !matches!(item.state, State::Held(_)) {
            item.needs.extend(previous.replace(item.id.clone()));
        }
        items.push(item);
    }
    let warnings: Vec<String> = doubts::about(&document.name, &lines, &outline);
    Ok(Some(Backlog {
        warnings,
        ..Backlog::new(Format::Checklist, &document.name, items)
    }))
}

fn is_box(line: &str) -> bool {
    markdown::bullet(line)
        .is_some_and(|bullet| bullet.is_ticked.is_some() && !bullet.text.is_empty())
}

/// The id that a title starts with, such as `2` or `Phase 3` in any language, and the rest of it.
fn split_id(title: &str) -> Option<(&str, &str)> {
    let found = pattern!(r"^[*_]*(?:[^\x00-\x7f]+ )??((?:[^\s\d*]{1,16} ?)?\d+(?:\.\d+)*[a-z]?)(?:[*_]*(?:[.:)：]|\s+[-–—:]|\s|$)[*_]*)(.*)").captures(title)?;
    let (id, rest) = (found.get(1)?.as_str(), found.get(2)?.as_str());
    // In "Support 3 formats" the number is part of the title.
    let is_counted = !id.contains(' ')
        || rest.is_empty()
        || title[found.get(1)?.end()..found.get(2)?.start()].trim() != "";
    (is_counted || pattern!(r"(?i)^(phase|step|task|stage|part|milestone|sprint) ").is_match(id))
        .then(|| (id, rest.trim()))
}

/// Whether a heading only says that boxes follow.
fn is_a_label(title: &str) -> bool {
    [
        "tasks",
        "tasklist",
        "subtasks",
        "steps",
        "checklist",
        "acceptancecriteria",
    ]
    .contains(&&*letters(title))
}

fn is_a_whole_list(title: &str) -> bool {
    pattern!("^(implementation|project|work|task)?(roadmap|todos?|backlog|plan|tasks|phases|milestones|breakdown)$")
        .is_match(&letters(title))
}

/// Whether a heading says that the open boxes under it are not to be built, or not now.
fn puts_off(title: &str) -> bool {
    let words = pattern!(
        "^(later)?(someday|maybe|nicetohaves?|wishlist|icebox|deferred|parked|onhold|wont(do|fix)|not(doing|planned)|rejected|dropped|cancell?ed|abandoned|outofscope|nongoals)(later|or|someday|maybe|ideas|fornow)*$|^(done|completed)$"
    );
    words.is_match(&letters(split_id(title).map_or(title, |(_, rest)| rest)))
        && !is_a_marked_phase(title)
        || outline::is_struck_out(title)
}

/// Whether a heading is no more than a number and a status, as "Phase 1 ✅ COMPLETE" is.
fn is_a_marked_phase(title: &str) -> bool {
    split_id(title)
        .is_some_and(|(_, rest)| State::of(rest) == State::finished() || letters(rest).is_empty())
}

struct Checklist<'a> {
    outline: &'a Outline,
    file: &'a str,
    /// The heading that is the title of the whole file.
    title: Option<usize>,
    children: Vec<Vec<usize>>,
}

impl<'a> Checklist<'a> {
    fn new(outline: &'a Outline, file: &'a str) -> Self {
        let mut children = vec![Vec::new(); outline.boxes.len()];
        for (at, checkbox) in outline.boxes.iter().enumerate() {
            checkbox
                .parent
                .into_iter()
                .for_each(|parent| children[parent].push(at));
        }
        let top_level: Vec<usize> = (0..outline.headings.len())
            .filter(|&at| outline.headings[at].level == 1)
            .collect();
        Self {
            outline,
            file,
            title: (top_level == [1]).then_some(1),
            children,
        }
    }

    /// Each group with its boxes, in the order of the file.
    fn groups(&self) -> Vec<(Group, Vec<usize>)> {
        let headings: Vec<_> = (0..self.outline.headings.len())
            .map(|at| self.gathering_heading(at))
            .collect();
        let (mut groups, mut places, mut place_of_box) =
            (Vec::new(), HashMap::new(), Vec::<usize>::new());
        for (at, checkbox) in self.outline.boxes.iter().enumerate() {
            let (heading, is_numbered) = headings[checkbox.heading];
            let has_children = !self.children[at].is_empty();
            let is_numbered_task = checkbox
                .number()
                .is_some_and(|number| !number.contains('.'));
            let has_no_heading = heading == 0 || Some(heading) == self.title;
            let leads = is_numbered_task && (has_children || !is_numbered)
                || (has_children || checkbox.is_a_heading) && has_no_heading;
            let group = if leads {
                Group::Box(at)
            } else {
                Group::Heading(heading)
            };
            let place = checkbox
                .parent
                .map(|parent| place_of_box[parent])
                .unwrap_or_else(|| {
                    *places.entry(group).or_insert_with(|| {
                        groups.push((group, Vec::new()));
                        groups.len() - 1
                    })
                });
            groups[place].1.push(at);
            place_of_box.push(place);
        }
        groups
    }

    /// The heading whose group takes the boxes under `heading`, and whether it is numbered.
    ///
    /// That is the outermost phase, or else the outermost numbered heading, or else the nearest
    /// that says what the work is. No group reaches across a heading that puts work off.
    fn gathering_heading(&self, heading: usize) -> (usize, bool) {
        let title = |at: usize| &*self.outline.headings[at].title;
        let mut above: Vec<usize> = self.outline.ancestry(heading).collect();
        above.truncate(
            above
                .iter()
                .position(|&at| puts_off(title(at)))
                .map_or(usize::MAX, |at| at + 1),
        );
        let numbered = above.iter().rev().filter(|&&at| Some(at) != self.title);
        let mut numbered = numbered.filter_map(|&at| Some((at, split_id(title(at))?)));
        let is_a_phase = |id: &str| pattern!(r"(?i)^(phase|stage|milestone|sprint) ").is_match(id);
        let phase = numbered.clone().find(|(_, (id, _))| is_a_phase(id));
        // The chapter "5. Tasks" of a longer document is no more a piece of work than "Tasks" is.
        let chapter = numbered
            .find(|(at, (_, rest))| *at == heading || !is_a_label(rest) && !is_a_whole_list(rest));
        let nearest = above.iter().copied().find(|&at| !is_a_label(title(at)));
        phase
            .or(chapter)
            .map_or((nearest.unwrap_or_default(), false), |(at, _)| (at, true))
    }

    fn item(&self, group: Group, members: &[usize]) -> Item {
        let Outline { headings, boxes } = self.outline;
        let (title, mut prose, home) = match group {
            Group::Heading(at) => (&*headings[at].title, headings[at].prose.clone(), at),
            Group::Box(at) if members.len() > 1 => (
                &*boxes[at].text,
                criterion(&boxes[at], None),
                boxes[at].heading,
            ),
            Group::Box(at) => (&*boxes[at].text, String::new(), boxes[at].heading),
        };
        let (mut criteria, mut ticked, mut optional) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = HashSet::from([home]);
        for &at in members
            .iter()
            .filter(|&&at| group != Group::Box(at) || members.len() == 1)
        {
            let checkbox = &boxes[at];
            let between: Vec<usize> = self
                .outline
                .ancestry(checkbox.heading)
                .take_while(|&at| at != home)
                .collect();
            if checkbox.is_ticked || self.has_only_ticked_parts(at) && self.is_nested(at) {
                ticked.push(checkbox.text.clone());
            } else if checkbox.is_optional {
                optional.push(criterion(checkbox, None));
            } else {
                for heading in between
                    .iter()
                    .rev()
                    .filter(|&&at| seen.insert(at))
                    .map(|&at| &headings[at])
                {
                    if !heading.prose.trim().is_empty() {
                        prose += &format!("\n## {}\n{}", heading.title, heading.prose);
                    }
                }
                let under = between
                    .iter()
                    .map(|&at| &*headings[at].title)
                    .find(|title| split_id(title).is_some());
                let parent = checkbox
                    .parent
                    .filter(|&parent| group != Group::Box(parent));
                criteria.push(criterion(
                    checkbox,
                    parent.map(|parent| &*boxes[parent].text).or(under),
                ));
            }
        }
        let state = match group {
            _ if !criteria.is_empty() => self.state_under(home),
            Group::Box(at) if boxes[at].is_ticked && !optional.is_empty() => {
                State::Out("finished, but for optional boxes".into())
            }
            _ if !optional.is_empty() => {
                criteria.append(&mut optional);
                State::Held("only optional boxes are open".into())
            }
            Group::Box(at) if !boxes[at].is_ticked && !boxes[at].is_optional => {
                criteria.push(boxes[at].text.clone());
                match (self.has_only_ticked_parts(at), self.is_nested(at)) {
                    (true, true) => {
                        State::Out("open, but all its required parts are ticked".into())
                    }
                    // Only their numbers make these boxes its parts, which is too little to drop an
                    // open box for.
                    (true, false) => {
                        State::Held("open, but all its required parts are ticked".into())
                    }
                    (false, _) => self.state_under(home),
                }
            }
            _ => State::finished(),
        };
        let (id, title) = self.id_and_title(title);
        let optional = optional
            .iter()
            .map(|text| format!("- {}\n", text::indent(text, "  ").trim()))
            .collect();
        let done = ticked
            .iter()
            .map(|text| format!("- {}\n", text::one_line(text, 200)))
            .collect();
        let sections = vec![
            ("Description", prose),
            (HEADINGS_ABOVE, self.headings_above(group, home)),
            (DONE_ALREADY, done),
            ("Optional", optional),
        ];
        Item {
            id,
            title,
            state,
            sections,
            criteria,
            ticked,
            ..Item::default()
        }
    }

    /// What tells one group "Tests" from another: the headings above it, outermost first, but for
    /// the file's title.
    fn headings_above(&self, group: Group, home: usize) -> String {
        let above = self
            .outline
            .ancestry(home)
            .filter(|&at| group != Group::Heading(at) && Some(at) != self.title);
        let titles = above.map(|at| &*self.outline.headings[at].title);
        let mut titles: Vec<&str> = titles
            .filter(|title| !title.is_empty() && !is_a_label(title))
            .collect();
        titles.reverse();
        titles.join(" / ")
    }

    /// The state of an open box, which a heading above it may have put off.
    fn state_under(&self, heading: usize) -> State {
        let mut titles = self
            .outline
            .ancestry(heading)
            .map(|at| &self.outline.headings[at].title);
        let title: Option<&String> = titles.find(|title| puts_off(title));
        title.map_or(State::Open, |title| {
            State::Held(format!("under the heading \"{title}\""))
        })
    }

    fn has_only_ticked_parts(&self, at: usize) -> bool {
        let mut parts = self.children[at]
            .iter()
            .map(|&child| &self.outline.boxes[child]);
        parts.clone().any(|part| part.is_ticked)
            && parts.all(|part| part.is_ticked || part.is_optional)
    }

    fn is_nested(&self, at: usize) -> bool {
        self.children[at]
            .iter()
            .all(|&child| self.outline.boxes[child].indent > self.outline.boxes[at].indent)
    }

    fn id_and_title(&self, written: &str) -> (String, String) {
        let mut path = self.file.rsplit('/');
        let (file, folder) = (path.next().unwrap_or_default(), path.next());
        let written = if written.is_empty() { file } else { written };
        let (id, title) = match split_id(written) {
            Some((id, rest)) => (
                id.replace(' ', "-"),
                if is_a_marked_phase(written) {
                    written
                } else {
                    rest
                },
            ),
            None => (
                slug(written).unwrap_or_else(|| text::sha256(written)[..8].to_owned()),
                written,
            ),
        };
        // Every feature has a "Setup", so the title says whose it is.
        let feature = folder
            .filter(|_| file.eq_ignore_ascii_case("tasks.md"))
            .map(|folder| format!(" ({folder})"));
        (id, title.replace("**", "") + &feature.unwrap_or_default())
    }
}

fn criterion(checkbox: &Checkbox, under: Option<&str>) -> String {
    let under = under
        .map(|title| format!("\n\nThis is part of: {title}"))
        .unwrap_or_default();
    format!("{}\n{}{under}", checkbox.text, checkbox.details.trim_end())
}
