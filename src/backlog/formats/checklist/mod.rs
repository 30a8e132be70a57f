//! Reads any Markdown checklist: spec-kit, Kiro, OpenSpec or a plain `TODO.md`.
//!
//! A group of boxes is an item, its open boxes are the criteria, and each group waits for the one
//! before it. Order is the only dependency that is read. Kiro's waves interleave its groups, and
//! spec-kit's closing section is free prose; going in order is slower than they allow, but never
//! too early.

mod legend;
mod outline;
mod titles;
mod warnings;

use std::collections::{HashMap, HashSet};

use self::outline::{Outline, OutlineBox};
use self::titles::{
    heads_rules, heads_separate_items, is_label, is_only_id_and_status, is_phase_id,
    names_whole_list, split_id,
};
use crate::backlog::syntax::markdown::{self, is_checkbox};
use crate::backlog::{
    Backlog, CONFLICT, DONE_ALREADY, Document, Format, HEADINGS_ABOVE, Item, SHARED_BYTES, Section,
    State, limits,
};
use crate::error::Result;
use crate::project::seed::slug;
use crate::text;

/// The most sections of general prose that each block is given.
const MOST_GENERAL: usize = 30;

/// Reads the checklist in `document`. Returns None if the document is no checklist.
pub fn read(document: &Document) -> Result<Option<Backlog>> {
    let box_count = document
        .text
        .lines()
        .filter(|line| is_checkbox(line))
        .count();
    limits::check_items(&document.name, box_count)?;
    let body = match text::front_matter(&document.text) {
        Some((head, body)) if !head.lines().any(is_checkbox) => body,
        _ => &document.text,
    };
    let mut lines = markdown::lines(body);
    legend::apply(&mut lines);
    let outline = Outline::read(&lines);

    if outline.boxes.is_empty() {
        // Whoever deletes each line when it is done is left with the headings.
        let is_emptied: bool = lines
            .iter()
            .all(|line| line.is_blank() || line.heading().is_some());
        return Ok(is_emptied.then(|| Backlog::new(Format::Checklist, &document.name, Vec::new())));
    }
    let has_conflict = lines
        .iter()
        .any(|line| !line.is_code && line.text.starts_with(CONFLICT));
    if has_conflict {
        let marker: &str = document
            .text
            .lines()
            .find(|line| line.starts_with(CONFLICT))
            .unwrap_or_default();
        return Err(document.error_in(marker, "this checklist has an unresolved merge conflict"));
    }

    let items = Checklist::new(&outline, &document.name).items();
    Ok(Some(Backlog {
        warnings: warnings::about(&document.name, &lines, &outline),
        ..Backlog::new(Format::Checklist, &document.name, items)
    }))
}

/// The heading or the box that a group is named after, by its position in the outline.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Head {
    Heading(usize),
    Box(usize),
}

/// The boxes that become one item.
struct Group {
    head: Head,
    /// The positions of the boxes in the outline. A box that heads the group is among them.
    members: Vec<usize>,
}

/// The heading that would head the group of some boxes.
#[derive(Clone, Copy)]
struct GroupHeading {
    at: usize,
    /// Whether the heading was chosen as a numbered phase or chapter.
    is_numbered: bool,
}

/// The boxes of one group, sorted by what they become in the group's block.
#[derive(Default)]
struct SortedBoxes {
    criteria: Vec<String>,
    ticked: Vec<String>,
    optional: Vec<String>,
    /// The group's subheadings that have both prose and open boxes under them, with that prose.
    subheadings: String,
}

/// Turns an outline into items. Headings and boxes are referred to by their positions in it.
struct Checklist<'a> {
    outline: &'a Outline,
    file: &'a str,
    /// The heading that is the title of the whole file, if there is one.
    title: Option<usize>,
    /// For each box, the boxes that are its parts.
    children: Vec<Vec<usize>>,
    /// The headings with no box, whose prose holds for every group.
    general_headings: Vec<usize>,
}

impl<'a> Checklist<'a> {
    fn new(outline: &'a Outline, file: &'a str) -> Self {
        let mut children = vec![Vec::new(); outline.boxes.len()];
        for (at, checkbox) in outline.boxes.iter().enumerate() {
            if let Some(parent) = checkbox.parent {
                children[parent].push(at);
            }
        }
        // The file has a title if its first heading is its only one of level 1.
        let top_level: Vec<usize> = (0..outline.headings.len())
            .filter(|&at| outline.headings[at].level == 1)
            .collect();
        let with_boxes: HashSet<usize> = outline
            .boxes
            .iter()
            .flat_map(|it| outline.ancestry(it.heading))
            .collect();
        let first_with_a_box: usize = outline.boxes.first().map_or(0, |first| first.heading);
        let is_general = |&at: &usize| {
            let heading = &outline.headings[at];
            let is_in_other_work = |above: usize| {
                with_boxes.contains(&above) && split_id(&outline.headings[above].title).is_some()
            };
            // Further down, a list may be work that lacks its boxes, which gets a warning instead.
            let has_a_list: bool = heading
                .prose
                .lines()
                .any(|it| markdown::bullet(it).is_some());
            let is_advice: bool =
                (!has_a_list || is_from_a_tool(file)) && split_id(&heading.title).is_none();
            let is_for_all: bool = at < first_with_a_box
                || heads_rules(&heading.title)
                || is_advice && !outline.ancestry(at).any(is_in_other_work);
            is_for_all && !with_boxes.contains(&at) && !heading.is_put_off
        };
        Self {
            general_headings: (0..outline.headings.len())
                .filter(is_general)
                .take(MOST_GENERAL)
                .collect(),
            outline,
            file,
            title: (top_level == [1]).then_some(1),
            children,
        }
    }

    /// One item for each group. A repeated id gets a suffix such as `~2`, and each item waits for
    /// the one before it.
    fn items(&self) -> Vec<Item> {
        let mut items = Vec::new();
        let mut uses_of_id = HashMap::<String, usize>::new();
        let mut previous = None;
        for group in self.groups() {
            let mut item = self.item(&group);
            let uses = uses_of_id.entry(item.id.clone()).or_default();
            *uses += 1;
            if *uses > 1 {
                item.id = format!("{}~{uses}", item.id);
            }
            // A group that is optional, or probably finished, must not hold up the rest.
            if !matches!(item.state, State::Held(_)) {
                item.needs.extend(previous);
                previous = Some(item.id.clone());
            }
            items.push(item);
        }
        items
    }

    /// Divides the boxes into groups, in the order of the file. A part goes with its parent, and an
    /// open box that is put off is a group of its own.
    fn groups(&self) -> Vec<Group> {
        let group_headings: Vec<GroupHeading> = (0..self.outline.headings.len())
            .map(|at| self.group_heading(at))
            .collect();
        let mut groups = Vec::<Group>::new();
        let mut group_of_head = HashMap::new();
        let mut group_of_box = Vec::<usize>::new();
        for (at, checkbox) in self.outline.boxes.iter().enumerate() {
            let is_set_apart: bool = checkbox.is_put_off && !checkbox.is_ticked;
            let group = if let Some(parent) = checkbox.parent
                && !is_set_apart
            {
                group_of_box[parent]
            } else {
                let head = if is_set_apart {
                    Head::Box(at)
                } else {
                    self.head_of(at, group_headings[checkbox.heading])
                };
                let group = *group_of_head.entry(head).or_insert(groups.len());
                if group == groups.len() {
                    groups.push(Group {
                        head,
                        members: Vec::new(),
                    });
                }
                group
            };
            groups[group].members.push(at);
            group_of_box.push(group);
        }
        groups
    }

    /// Decides whether the top-level box `at` heads a group of its own, or joins that of `heading`.
    fn head_of(&self, at: usize, heading: GroupHeading) -> Head {
        let checkbox = &self.outline.boxes[at];
        let has_children = !self.children[at].is_empty();
        let has_whole_number = checkbox
            .number()
            .is_some_and(|number| !number.contains('.'));
        let has_no_heading = heading.at == 0 || Some(heading.at) == self.title;

        let is_numbered_task = has_whole_number && (has_children || !heading.is_numbered);
        let serves_as_heading = has_no_heading && (has_children || checkbox.is_a_heading);
        if is_numbered_task || serves_as_heading || self.is_in_a_flat_list(checkbox) {
            Head::Box(at)
        } else {
            Head::Heading(heading.at)
        }
    }

    /// Whether a box is one of a list of separate things: it stands under no heading, under one
    /// such as "To do", or under the title of a file such as `TODO.md`. The tools' own `tasks.md`
    /// lists the steps of one piece of work.
    fn is_in_a_flat_list(&self, checkbox: &OutlineBox) -> bool {
        let heading: &str = &self.outline.headings[checkbox.heading].title;
        let is_within_work = |at: usize| {
            at != 0
                && Some(at) != self.title
                && split_id(&self.outline.headings[at].title).is_some()
        };
        let file: &str = self.file.rsplit('/').next().unwrap_or_default();
        let is_the_whole_file: bool = Some(checkbox.heading) == self.title
            && heads_separate_items(file.split('.').next().unwrap_or_default());
        (checkbox.heading == 0 || heads_separate_items(heading) || is_the_whole_file)
            && checkbox.number().is_none()
            && !self.outline.ancestry(checkbox.heading).any(is_within_work)
            && !is_from_a_tool(self.file)
    }

    /// What the file says for all the work of the group at `head`: the prose of the headings that
    /// the group stands under, of the sections before the first box, and of any section of rules.
    fn shared_prose(&self, head: Head) -> String {
        let headings = &self.outline.headings;
        let mut above: Vec<usize> = self.outline.ancestry(self.heading_of(head)).collect();
        above.extend(&self.general_headings);
        above.retain(|&at| head != Head::Heading(at) && !headings[at].prose.trim().is_empty());
        above.sort_unstable();
        above.dedup();

        let mut prose = String::new();
        for at in above {
            if prose.len() > SHARED_BYTES {
                break;
            }
            if at != 0 && Some(at) != self.title {
                prose += &format!("\n## {}\n", headings[at].title);
            }
            prose += &text::clip(&headings[at].prose, SHARED_BYTES);
        }
        if prose.len() > SHARED_BYTES {
            let start: String = text::clip(&prose, SHARED_BYTES);
            return format!("{start}\n\nRead the rest in `{}`.", self.file);
        }
        prose
    }

    /// Finds the heading whose group takes the boxes under `heading`.
    ///
    /// This is the outermost phase, or else the outermost numbered heading, or else the nearest
    /// heading that says what the work is. No group reaches across a heading that puts work off.
    fn group_heading(&self, heading: usize) -> GroupHeading {
        let title = |at: usize| &*self.outline.headings[at].title;
        let mut above: Vec<usize> = self.outline.ancestry(heading).collect();
        if let Some(last) = above
            .iter()
            .position(|&at| self.outline.headings[at].is_put_off)
        {
            above.truncate(last + 1);
        }

        let mut numbered = above
            .iter()
            .rev()
            .filter(|&&at| Some(at) != self.title)
            .filter_map(|&at| Some((at, split_id(title(at))?)));
        let phase = numbered.clone().find(|(_, title)| is_phase_id(title.id));
        // The chapter "5. Tasks" of a longer document is no more a piece of work than "Tasks" is.
        let chapter = numbered.find(|(at, title)| {
            *at == heading || !is_label(title.rest) && !names_whole_list(title.rest)
        });
        if let Some((at, _)) = phase.or(chapter) {
            return GroupHeading {
                at,
                is_numbered: true,
            };
        }

        let nearest = above.iter().copied().find(|&at| !is_label(title(at)));
        GroupHeading {
            at: nearest.unwrap_or_default(),
            is_numbered: false,
        }
    }

    /// Makes an item of `group`, whose criteria are the group's open boxes.
    fn item(&self, group: &Group) -> Item {
        let Outline { headings, boxes } = self.outline;
        let heading = self.heading_of(group.head);
        let title = match group.head {
            Head::Heading(at) => &headings[at].title,
            Head::Box(at) => &boxes[at].text,
        };
        let prose = match group.head {
            Head::Heading(at) => headings[at].prose.clone(),
            Head::Box(at) if group.members.len() > 1 => criterion(&boxes[at], None),
            Head::Box(_) => String::new(),
        };

        let SortedBoxes {
            mut criteria,
            ticked,
            mut optional,
            subheadings,
        } = self.sort_boxes(group);
        let state = match group.head {
            _ if !criteria.is_empty() => self.state_under(heading),
            Head::Box(at) if boxes[at].is_ticked && !optional.is_empty() => {
                State::Out("finished, but for optional boxes".into())
            }
            Head::Box(at) if boxes[at].is_put_off && !optional.is_empty() => {
                criteria.append(&mut optional);
                State::Held("put off".into())
            }
            _ if !optional.is_empty() => {
                criteria.append(&mut optional);
                State::Held("only optional boxes are open".into())
            }
            Head::Box(at) if !boxes[at].is_ticked && !boxes[at].is_optional => {
                criteria.push(boxes[at].text.clone());
                self.state_without_open_parts(at)
            }
            _ => State::finished(),
        };

        let optional = optional
            .iter()
            .map(|text| format!("- {}\n", text::indent(text, "  ").trim()))
            .collect();
        let done = ticked
            .iter()
            .map(|text| format!("- {}\n", text::one_line(text, 200)))
            .collect();
        let sections = vec![
            Section::new("Description", prose + &subheadings),
            Section::new(HEADINGS_ABOVE, self.headings_above(group.head)),
            Section::new(
                "What the plan says for all its tasks",
                self.shared_prose(group.head),
            ),
            Section::new(DONE_ALREADY, done),
            Section::new("Optional", optional),
        ];
        let (id, title) = self.id_and_title(title);
        let list: Option<String> = match group.head {
            Head::Box(_) => Some(self.id_and_title(&headings[heading].title).0.to_lowercase()),
            Head::Heading(_) => None,
        };
        Item {
            id,
            title,
            state,
            sections,
            criteria,
            ticked,
            list,
            ..Item::default()
        }
    }

    /// The heading that is `head`, or that the box which is `head` stands under.
    fn heading_of(&self, head: Head) -> usize {
        match head {
            Head::Heading(at) => at,
            Head::Box(at) => self.outline.boxes[at].heading,
        }
    }

    /// Sorts the boxes of `group` into ticked ones, optional ones and criteria. A box that heads
    /// the group counts only if it has no parts.
    fn sort_boxes(&self, group: &Group) -> SortedBoxes {
        let Outline { headings, boxes } = self.outline;
        let own_heading = self.heading_of(group.head);
        let mut sorted = SortedBoxes::default();
        let mut seen_headings = HashSet::from([own_heading]);
        for &at in &group.members {
            let checkbox = &boxes[at];
            if group.head == Head::Box(at) && group.members.len() > 1 {
                continue;
            }
            if checkbox.is_ticked || self.has_only_ticked_parts(at) && self.has_indented_parts(at) {
                sorted.ticked.push(checkbox.text.clone());
                continue;
            }
            if checkbox.is_optional {
                sorted.optional.push(criterion(checkbox, None));
                continue;
            }

            // The headings between the box and the group's own, from the inside out.
            let between: Vec<usize> = self
                .outline
                .ancestry(checkbox.heading)
                .take_while(|&at| at != own_heading)
                .collect();
            for &at in between.iter().rev() {
                let is_new = seen_headings.insert(at);
                let heading = &headings[at];
                if is_new && !heading.prose.trim().is_empty() {
                    sorted.subheadings += &format!("\n## {}\n{}", heading.title, heading.prose);
                }
            }

            let part_of = match checkbox.parent {
                Some(parent) if group.head != Head::Box(parent) => Some(&*boxes[parent].text),
                _ => between
                    .iter()
                    .map(|&at| &*headings[at].title)
                    .find(|title| split_id(title).is_some()),
            };
            sorted.criteria.push(criterion(checkbox, part_of));
        }
        sorted
    }

    /// The titles of the headings above a group, outermost first, without the file's title. They
    /// tell one group called "Tests" from another.
    fn headings_above(&self, head: Head) -> String {
        let mut titles: Vec<&str> = self
            .outline
            .ancestry(self.heading_of(head))
            .filter(|&at| head != Head::Heading(at) && Some(at) != self.title)
            .map(|at| &*self.outline.headings[at].title)
            .filter(|title| !title.is_empty() && !is_label(title))
            .collect();
        titles.reverse();
        titles.join(" / ")
    }

    /// The state of open work under `heading`: on hold if this heading or one above puts work off.
    fn state_under(&self, heading: usize) -> State {
        for at in self.outline.ancestry(heading) {
            let heading = &self.outline.headings[at];
            if heading.is_put_off {
                return State::Held(format!("under the heading \"{}\"", heading.title));
            }
        }
        State::Open
    }

    /// The state of a group that the open box `at` heads, and that has no other open box.
    fn state_without_open_parts(&self, at: usize) -> State {
        if !self.has_only_ticked_parts(at) {
            return self.state_under(self.outline.boxes[at].heading);
        }
        let reason = "open, but all its required parts are ticked".to_owned();
        if self.has_indented_parts(at) {
            State::Out(reason)
        } else {
            // Only their numbers make these boxes its parts, which is too little to drop an open
            // box for.
            State::Held(reason)
        }
    }

    /// Whether the box `at` has a ticked part, and no open part that is required.
    fn has_only_ticked_parts(&self, at: usize) -> bool {
        let mut parts = self.children[at]
            .iter()
            .map(|&child| &self.outline.boxes[child]);
        parts.clone().any(|part| part.is_ticked)
            && parts.all(|part| part.is_ticked || part.is_optional)
    }

    /// Whether every part of the box `at` is indented under it, and not tied to it by number alone.
    fn has_indented_parts(&self, at: usize) -> bool {
        self.children[at]
            .iter()
            .all(|&child| self.outline.boxes[child].indent > self.outline.boxes[at].indent)
    }

    /// The id and the title of an item, from the text of its head as `written`. Without a number,
    /// the id is made from that text. Without any text, the file's name is used.
    fn id_and_title(&self, written: &str) -> (String, String) {
        let mut path = self.file.rsplit('/');
        let file = path.next().unwrap_or_default();
        let folder = path.next();
        let written = if written.is_empty() { file } else { written };

        let numbered = split_id(written);
        let id = match numbered {
            Some(numbered) => numbered.id.replace(' ', "-"),
            None => slug(written).unwrap_or_else(|| text::sha256(written)[..8].to_owned()),
        };
        let title = match numbered {
            Some(numbered) if !is_only_id_and_status(written) => numbered.rest,
            _ => written,
        };

        let mut title = title.replace("**", "");
        // Every feature has a "Setup", so the title says whose it is.
        if let Some(feature) = folder
            && file.eq_ignore_ascii_case("tasks.md")
        {
            title += &format!(" ({feature})");
        }
        (id, title)
    }
}

/// Whether `file` has the name under which spec-kit, Kiro and OpenSpec write their tasks.
fn is_from_a_tool(file: &str) -> bool {
    file.to_lowercase().ends_with("tasks.md")
}

/// Words a box and its details as a criterion. `part_of` is the title of the box or numbered
/// heading that it belongs to within its group.
fn criterion(checkbox: &OutlineBox, part_of: Option<&str>) -> String {
    let mut criterion = format!("{}\n{}", checkbox.text, checkbox.details.trim_end());
    if let Some(title) = part_of {
        criterion += &format!("\n\nThis is part of: {title}");
    }
    criterion
}
