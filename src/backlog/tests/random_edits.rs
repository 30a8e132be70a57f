//! However a list is edited between imports, each open box is in exactly one block.

use fastrand::Rng;

use super::Scratch;
use crate::project::Spec;

struct Group {
    heading: String,
    tasks: Vec<Task>,
}

struct Task {
    words: String,
    is_ticked: bool,
}

impl Task {
    fn open(words: String) -> Self {
        Self {
            words,
            is_ticked: false,
        }
    }
}

/// Writes `groups` as a checklist, whose headings may be numbered as phases.
fn markdown(groups: &[Group], is_numbered: bool) -> String {
    let mut text = String::new();
    for (number, Group { heading, tasks }) in (1..).zip(groups) {
        text += &if is_numbered {
            format!("## Phase {number}: {heading}\n")
        } else {
            format!("## {heading}\n")
        };
        for task in tasks {
            let mark = if task.is_ticked { "x" } else { " " };
            text += &format!("- [{mark}] {}\n", task.words);
        }
    }
    text
}

/// Makes one random edit: ticks, moves or adds a box, or renames, adds or shuffles groups.
fn edit(groups: &mut Vec<Group>, rng: &mut Rng) {
    let word = |rng: &mut Rng| (0..12).map(|_| rng.lowercase()).collect::<String>();
    let here = rng.usize(..groups.len());
    let there = rng.usize(..groups.len());
    let chosen = rng.choice(0..groups[here].tasks.len());
    match (rng.u8(..6), chosen) {
        (0, Some(at)) => groups[here].tasks[at].is_ticked = true,
        (1, Some(at)) => {
            let moved = groups[here].tasks.remove(at);
            groups[there].tasks.push(moved);
        }
        (2, _) => groups[here].heading = word(rng),
        (3, _) => {
            let heading = word(rng);
            let tasks = vec![Task::open(word(rng))];
            groups.insert(here, Group { heading, tasks });
        }
        (4, _) => rng.shuffle(groups),
        _ => groups[here].tasks.push(Task::open(word(rng))),
    }
}

#[test]
fn no_open_box_is_lost_or_imported_twice() {
    for seed in 0..40 {
        let scratch = Scratch::with(&[]);
        let mut rng = Rng::with_seed(seed);
        let is_numbered = seed % 2 == 0;
        let mut groups: Vec<Group> = vec![Group {
            heading: "Beds".into(),
            tasks: vec![Task::open("Dig".into()), Task::open("Sow".into())],
        }];
        let mut imported: Vec<String> = Vec::new();
        for _ in 0..12 {
            let text = markdown(&groups, is_numbered);
            scratch.write("TODO.md", &text);
            for block in scratch.import("TODO.md").blocks {
                imported.extend(Spec::parse("block.md", &block.text).unwrap().criteria);
            }

            for Task { words, is_ticked } in groups.iter().flat_map(|group| &group.tasks) {
                let times = imported
                    .iter()
                    .filter(|criterion| *criterion == words)
                    .count();
                assert!(
                    times == 1 || times == 0 && *is_ticked,
                    "seed {seed}: {words} is in {times} blocks of\n{text}"
                );
            }

            for _ in 0..rng.u8(1..4) {
                edit(&mut groups, &mut rng);
            }
        }
    }
}
