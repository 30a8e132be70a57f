//! However a list is edited between imports, each open box is in exactly one block.

use fastrand::Rng;

use super::Scratch;
use crate::project::Spec;

/// A heading, and each box with whether it is ticked.
type Group = (String, Vec<(String, bool)>);

fn markdown(groups: &[Group], is_numbered: bool) -> String {
    let mut text = String::new();
    for (number, (heading, boxes)) in (1..).zip(groups) {
        text += &if is_numbered {
            format!("## Phase {number}: {heading}\n")
        } else {
            format!("## {heading}\n")
        };
        text.extend(boxes.iter().map(|(words, is_ticked)| {
            format!("- [{}] {words}\n", if *is_ticked { "x" } else { " " })
        }));
    }
    text
}

fn edit(groups: &mut Vec<Group>, rng: &mut Rng) {
    let word = |rng: &mut Rng| (0..12).map(|_| rng.lowercase()).collect::<String>();
    let (here, there) = (rng.usize(..groups.len()), rng.usize(..groups.len()));
    let chosen = rng.choice(0..groups[here].1.len());
    match (rng.u8(..6), chosen) {
        (0, Some(at)) => groups[here].1[at].1 = true,
        (1, Some(at)) => {
            let moved = groups[here].1.remove(at);
            groups[there].1.push(moved);
        }
        (2, _) => groups[here].0 = word(rng),
        (3, _) => groups.insert(here, (word(rng), vec![(word(rng), false)])),
        (4, _) => rng.shuffle(groups),
        _ => groups[here].1.push((word(rng), false)),
    }
}

#[test]
fn no_open_box_is_lost_or_imported_twice() {
    for seed in 0..40 {
        let (scratch, mut rng) = (Scratch::with(&[]), Rng::with_seed(seed));
        let mut groups: Vec<Group> = vec![(
            "Beds".into(),
            vec![("Dig".into(), false), ("Sow".into(), false)],
        )];
        let mut imported: Vec<String> = Vec::new();
        for _ in 0..12 {
            let text = markdown(&groups, seed % 2 == 0);
            scratch.write("TODO.md", &text);
            for block in scratch.import("TODO.md").blocks {
                imported.extend(Spec::parse("block.md", &block.text).unwrap().criteria);
            }
            for (words, is_ticked) in groups.iter().flat_map(|(_, boxes)| boxes) {
                let times = imported
                    .iter()
                    .filter(|criterion| *criterion == words)
                    .count();
                assert!(
                    times == 1 || times == 0 && *is_ticked,
                    "seed {seed}: {words} is in {times} blocks of\n{text}"
                );
            }
            (0..rng.u8(1..4)).for_each(|_| edit(&mut groups, &mut rng));
        }
    }
}
