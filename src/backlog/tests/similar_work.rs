//! New work that resembles old work is imported, or named in a warning.

use insta::assert_snapshot;
use serde_json::json;

use super::{LAYOUT, Scratch, reimport, summary, tasks};

/// What a second import makes of `later`, once the blocks of `first` are done.
fn after_building(path: &str, first: &str, later: &str) -> String {
    let scratch = Scratch::with(&[(path, first)]);
    scratch.import(path);
    scratch.finish_all();
    assert_eq!(
        summary(&scratch.import(path))
            .lines()
            .find(|line| !line.starts_with("out")),
        None
    );
    scratch.write(path, later);
    let second = summary(&scratch.import(path));
    scratch.finish_all();
    assert_eq!(
        scratch.import(path).blocks,
        [],
        "a third import adds nothing"
    );
    second
}

#[test]
fn a_task_with_the_id_and_some_words_of_a_finished_one_is_new() {
    let first = tasks(&[
        (1, "Set up", ""),
        (2, "Add the big bean bed", "East"),
        (3, "Fix leaks", "The hose"),
    ]);
    let later = tasks(&[
        (1, "Set up a pump", ""),
        (2, "Add the big pea bed", "West"),
        (3, "Fix leaks", "The pond"),
    ]);
    assert_snapshot!(after_building("tasks.json", &first.to_string(), &later.to_string()), @"
    04 [1] Set up a pump
       * Set up a pump
    05 [2] Add the big pea bed
       * Add the big pea bed
    out [3] already imported
    warning: tasks.json (tag master): 3 has another description than block 03 was built for; if it asks for more, add a block
    ");
}

#[test]
fn what_every_story_says_does_not_make_two_stories_one() {
    let story = |id, title| {
        let criteria = [title, "It compiles", "The tests pass"];
        json!({
            "id": id,
            "title": title,
            "description": "To be written",
            "acceptanceCriteria": criteria,
        })
    };
    let stories =
        |second| json!({"userStories": [story("US-1", "Dig"), story("US-2", second)]}).to_string();
    assert_snapshot!(after_building("prd.json", &stories("Sow"), &stories("Pave")), @"
    03 [US-2] Pave after 01
       * Pave
       * It compiles
       * The tests pass
    out [US-1] already imported
    ");
}

#[test]
fn a_task_is_followed_by_its_description_through_a_new_title_and_id() {
    let first = tasks(&[(1, "Dig", "The beds")]);
    let later = tasks(&[(1, "Dig", "The pond"), (2, "Turn the soil", "The beds")]);
    assert_snapshot!(reimport("tasks.json", &first.to_string(), &later.to_string()), @"
    02 [1] Dig
       * Dig
    out [2] already imported, in block 01, Dig
    ");
}

#[test]
fn a_new_group_keeps_the_chores_that_a_finished_one_had_too() {
    let group = |name| format!("## 1. {name}\n- [ ] Make {name}\n- [ ] Sweep\n- [ ] Lock up\n");
    assert_snapshot!(after_building("TODO.md", &group("Beds"), &group("Pots")), @"
    02 [1] Pots
       * Make Pots
       * Sweep
       * Lock up
    ");
}

#[test]
fn a_group_with_every_box_of_a_finished_one_is_taken_for_it_and_says_so() {
    let later = "## Borders\n- [ ] Dig\n- [ ] Edge\n";
    assert_snapshot!(after_building("TODO.md", "## Beds\n- [ ] Dig\n", later), @"
    02 [borders] Borders after 01
       * Edge
    warning: TODO.md: borders has all the boxes of the done block 01 (Beds), so only its others are imported
    ");
}

#[test]
fn groups_with_one_title_are_told_apart_by_the_headings_above_them() {
    let part = |name| format!("## {name}\n### Tests\n- [ ] Write them\n");
    let scratch = Scratch::with(&[("TODO.md", &part("Beds"))]);
    scratch.import("TODO.md");
    scratch.finish_all();
    scratch.write("TODO.md", part("Pots") + &part("Beds"));
    let blocks = scratch.import("TODO.md").blocks;
    assert!(
        blocks.len() == 1 && blocks[0].text.contains("> Pots"),
        "{blocks:?}"
    );
    assert_eq!(scratch.import("TODO.md").blocks, []);
}

#[test]
fn a_heading_that_is_used_again_does_not_take_the_block_of_its_renamed_group() {
    let later = "## Unreleased\n- [ ] Sweep\n## Spring\n- [ ] Dig\n- [ ] Sweep\n";
    assert_snapshot!(after_building("TODO.md", "## Unreleased\n- [ ] Dig\n- [ ] Sweep\n", later), @"
    02 [unreleased] Unreleased
       * Sweep
    out [spring] already imported, in block 01, Unreleased
    ");
}

#[test]
fn each_old_box_accounts_for_one_of_those_that_look_like_it() {
    let first = "## Work\n- [ ] Support C\n- [ ] Use 1.10\n- [ ] Beds\n  - [ ] Test it\n";
    let later = "## Work\n- [ ] Support C++\n- [ ] Support C\n- [ ] Use 1.10\n- [ ] Use 11.0\n\
                 - [ ] Pots\n  - [ ] Test it\n- [ ] Beds\n  - [ ] Test it\n";
    assert_snapshot!(reimport("TODO.md", first, later), @"
    02 [work] Work after 01
       * Support C++
       * Use 11.0
       * Pots
       * Test it
    ");
    let scratch = Scratch::with(&[("TODO.md", first)]);
    scratch.import("TODO.md");
    scratch.write("TODO.md", later);
    assert!(
        scratch.import("TODO.md").blocks[0]
            .text
            .contains("This is part of: Pots")
    );
}

#[test]
fn a_chore_that_was_ticked_and_written_down_again_is_new() {
    let first = "## Care\n- [x] Mow\n- [ ] Mow\n";
    let later = "## Care\n- [x] Mow\n- [x] Mow\n- [ ] Mow\n";
    assert_snapshot!(after_building("TODO.md", first, later), @"
    02 [care] Care after 01
       * Mow
    ");
}

#[test]
fn a_box_that_was_deleted_or_reworded_is_named_while_an_open_block_asks_for_it() {
    let first = "## Beds\n- [ ] Dig\n- [ ] Rake\n- [ ] Sow\n";
    assert_snapshot!(reimport("TODO.md", first, "## Beds\n- [ ] Dig\n- [ ] Sow peas\n"), @r#"
    02 [beds] Beds after 01
       * Sow peas
    warning: TODO.md: block 01 still asks for what the list no longer does: "Rake", "Sow"; edit or cancel it
    "#);
}

#[test]
fn a_done_block_that_lists_its_ticked_boxes_under_the_older_heading_is_not_imported_again() {
    let scratch = Scratch::with(&[("TODO.md", "## Care\n- [x] Mow\n- [ ] Mow\n")]);
    let block = scratch.import("TODO.md").blocks.remove(0);
    scratch.write(
        &LAYOUT.spec(&block.name),
        block
            .text
            .replace("Done or dropped already", "No longer to do"),
    );
    scratch.finish_all();
    assert_eq!(
        summary(&scratch.import("TODO.md")),
        "out [care] already imported\n"
    );
}
