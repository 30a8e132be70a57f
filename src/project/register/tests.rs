//! Tests of reading and stamping the register.

use super::*;
use crate::project::BranchPrefix;

const HEAD: &str = "| id | block | depends on | status | branch |\n|--|--|--|--|--|\n";

/// Parses a register, and describes its rows or its error on one line.
fn summary(source: &str) -> String {
    match Register::parse("pipeline.md", source.to_owned()) {
        Ok(register) => {
            let row = |row: &Row| {
                let needs: Vec<&str> = register.needs(row).map(|need| need.id.as_str()).collect();
                format!(
                    "{} {} {} [{}]",
                    row.id,
                    row.block,
                    row.status,
                    needs.join(",")
                )
            };
            register
                .rows()
                .iter()
                .map(row)
                .collect::<Vec<_>>()
                .join("; ")
        }
        Err(error) => error.brief(),
    }
}

#[test]
fn a_file_as_people_type_it_reads_as_the_clean_one() {
    let clean = format!("{HEAD}| 01 | one | — | todo | — |\n| 02 | two | 01 | done | — |\n");
    for source in [
        clean.clone(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("{clean}Prose straight below.\n\n| other | table |\n|--|--|\n| a | b |\n"),
        format!(
            "{clean}| | | | | |\n\n<!--\n| 03 | parked | — | todo | — |\n-->\n\nRun `a | \
             b | c | d`.\n"
        ),
        format!("{HEAD}| 01 | one | | | |\n\n## Later\n\n{HEAD}| 02 | two | ONE | done | — |"),
        "Status | **ID** | Depends-On | Block\n--|--|--|--\nTODO | `01` | None | blocks/one.md\n\
         Done | 02 | 01; 01, | [two](blocks/two.md)\n"
            .to_owned(),
    ] {
        assert_eq!(
            summary(&source),
            "01 one todo []; 02 two done [01]",
            "{source}"
        );
    }
}

#[test]
fn a_broken_register_names_the_line_and_the_cause() {
    let first = "| 01 | one | — | todo | — |\n";
    let errors = [
        "| 02 | two | 03 | todo | — |\n| 03 | three | 02 | todo | — |",
        "| 02 | two | 02 | todo | — |",
        "| 02 | two | 1 | todo | — |",
        "| 01 | two | — | todo | — |",
        "| 02 | ONE | — | todo | — |",
        "| 02 | ../two | — | todo | — |",
        "| --x | two | — | todo | — |",
        "| 02 | two | — | finished | — |",
        "| 02 | two | — |",
        "\n| 02 | two | — | todo | — |",
        "<!-- later -->\n| 02 | two | — | todo | — |",
        "<<<<<<< HEAD\n| 02 | two | — | todo | — |",
    ]
    .map(|rest| summary(&format!("{HEAD}{first}{rest}\n")));
    insta::assert_snapshot!(errors.join("\n"), @r"
    pipeline.md:5: a dependency cycle runs through 02, 03
    pipeline.md:4: a dependency cycle runs through 02
    pipeline.md:4: 02 depends on `1`, an unknown id
    pipeline.md:4: duplicate id: an earlier row is `01` too
    pipeline.md:4: duplicate block: an earlier row is `ONE` too
    pipeline.md:4: the block name `../two` is not safe as a file or branch name
    pipeline.md:4: the id `--x` is not safe as a file or branch name
    pipeline.md:4: `finished` is not a status
    pipeline.md:4: this row has fewer cells than the header's 5
    pipeline.md:5: this row is cut off from the table, and would be ignored
    pipeline.md:5: this row is cut off from the table, and would be ignored
    pipeline.md:4: pipeline.md has merge conflict markers
    ");
    assert_eq!(
        summary(&HEAD.replace("depends on", "deps")),
        "pipeline.md:1: the table has no `depends on` column"
    );
    assert_eq!(
        summary("# Plan\n"),
        "pipeline.md:1: pipeline.md has no table of blocks"
    );
}

#[test]
fn the_longest_chain_fits_and_one_more_row_does_not() {
    let row = |n: usize| {
        format!(
            "| {n} | b{n} | {} | todo | - |\n",
            if n < MAX_ROWS {
                (n + 1).to_string()
            } else {
                "-".into()
            }
        )
    };
    let source = HEAD.to_owned() + &(1..=MAX_ROWS).map(row).collect::<String>();
    assert_eq!(
        Register::parse("pipeline.md", source.clone())
            .unwrap()
            .rows()
            .len(),
        MAX_ROWS
    );
    assert!(summary(&(source + &row(0))).contains("more than the limit"));
}

/// Builds tables cell by cell in random styles, so that the expected file is known without parsing
/// it.
#[test]
fn a_stamp_changes_only_its_own_cells() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut columns = ["id", "block", "depends on", "status", "branch", "notes"];
        random.shuffle(&mut columns);
        let newline = random.choice(["\n", "\r\n"]).unwrap();
        let pad = random.choice(["", " ", "  "]).unwrap();
        let edge = random.choice(["|", ""]).unwrap();
        let lead = random
            .choice(["", "\u{feff}", "# Plan é\n\ntodo | doing\n\n"])
            .unwrap();
        let todo = random.choice(["todo", "TODO", "`todo`", "—"]).unwrap();
        let none = random.choice(["—", "none", "`feat/x`"]).unwrap();
        let count = random.usize(3..8);
        let target = random.usize(0..3);
        let notes = if seed % 2 == 0 {
            r"todo \| é"
        } else {
            "todo é"
        };
        let file = |status: &str, branch: &str| {
            let line = |cells: [String; 6]| {
                format!(
                    "{edge}{pad}{}{pad}{edge}{newline}",
                    cells.join(&format!("{pad}|{pad}"))
                )
            };
            let row = |n: usize| {
                line(columns.map(|column| match column {
                    "id" => n.to_string(),
                    "block" => format!("b{n}"),
                    "status" => if n == target { status } else { todo }.to_owned(),
                    "branch" => if n == target { branch } else { none }.to_owned(),
                    "notes" => notes.to_owned(),
                    _ => "none".to_owned(),
                }))
            };
            let head = line(columns.map(String::from)) + &line(columns.map(|_| "---".to_owned()));
            format!(
                "{lead}{head}{}{newline}The end",
                (0..count).map(row).collect::<String>()
            )
        };
        let register = Register::parse("pipeline.md", file(todo, none)).unwrap();
        let stamped = register.stamped(
            [(&register.rows()[target], Status::Done)],
            &BranchPrefix::default(),
        );
        assert_eq!(
            stamped,
            file("done", &format!("feat/b{target}")),
            "seed {seed}"
        );
    }
}

#[test]
fn empty_cells_take_a_stamp_and_a_new_row_goes_last() {
    let register =
        Register::parse("pipeline.md", format!("{HEAD}| 01 | one | |  ||\nProse.\n")).unwrap();
    let stamped = register.stamped(
        [(&register.rows()[0], Status::Doing)],
        &BranchPrefix::default(),
    );
    assert_eq!(
        stamped,
        format!("{HEAD}| 01 | one | | doing |feat/one|\nProse.\n")
    );
    let longer = register.with_row("02", &"two".parse().unwrap(), &["01"]);
    assert_eq!(
        longer,
        format!("{HEAD}| 01 | one | |  ||\n| 02 | two | 01 | todo | — |\nProse.\n")
    );
}

#[test]
fn no_damage_makes_the_parser_panic() {
    let clean: Vec<char> = format!(
        "{HEAD}| 01 | one | — | todo | — |\n| 02 | two | 01 | todo | — |\n| 03 | \
         three | | todo | |\n| 04 | four | 03 | todo | — |\n"
    )
    .chars()
    .collect();
    for seed in 0..5000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut damaged = clean.clone();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..damaged.len());
            let replacement = random
                .choice(['|', '\n', '\r', '\\', '`', 'é', '>', ' ', '\t', '\u{a0}'])
                .unwrap();
            if random.bool() {
                damaged[at] = replacement;
            } else {
                damaged.remove(at);
            }
        }
        if let Ok(register) = Register::parse("pipeline.md", damaged.into_iter().collect()) {
            for row in register.rows() {
                assert!(
                    register
                        .stamped([(row, Status::Done)], &BranchPrefix::default())
                        .contains("done"),
                    "seed {seed}"
                );
            }
        }
    }
}

/// The Markdown parser makes up only 2^18 missing cells in one table.
#[test]
fn rows_are_never_lost_when_too_many_cells_are_left_out() {
    let head = format!(
        "| id | block | depends on | status |{}\n{}|\n",
        " x |".repeat(512),
        "|--".repeat(516)
    );
    let register = |count: usize| {
        let rows: String = (0..count)
            .map(|n| format!("| {n} | b{n} | - | todo |\n"))
            .collect();
        Register::parse("pipeline.md", format!("{head}{rows}"))
    };
    assert_eq!(register(512).unwrap().rows().len(), 512);
    assert_eq!(
        register(600).unwrap_err().brief(),
        "pipeline.md:515: this row has fewer cells than the header's 516"
    );
}
