//! A second import adds what is new, and nothing else.

use insta::assert_snapshot;
use serde_json::json;

use super::{LAYOUT, Scratch, bead, reimport, summary, tasks};
use crate::files;

#[test]
fn a_new_item_waits_for_an_old_block_unless_that_was_cancelled() {
    let old = bead("a", "open", "task", &[]) + &bead("b", "open", "task", &[]);
    let scratch = Scratch::with(&[("issues.jsonl", &old)]);
    scratch.import("issues.jsonl");
    let register = files::read_text(&scratch.top().join(LAYOUT.register)).unwrap();
    scratch.write(LAYOUT.register, register.replacen("todo", "cancelled", 1));
    let new = bead("c", "open", "task", &[("blocks", "a"), ("blocks", "b")]);
    scratch.write("issues.jsonl", old.replace("Do b", "A new title") + &new);
    assert_snapshot!(summary(&scratch.import(".")), @"
    03 [c] Do c after 02
       * Do c
    out [a] already imported
    out [b] already imported
    ");
}

#[test]
fn a_group_may_be_renumbered_renamed_ticked_or_extended() {
    let scratch = Scratch::with(&[(
        "TODO.md",
        "## 1. Dig\n- [ ] 1.1 Beds\n- [ ] 1.2 Paths\n## 2. Sow\n- [ ] 2.1 Beans\n",
    )]);
    scratch.import("TODO.md");
    let text = "## 1. Buy\n- [ ] 1.1 Spade\n## 2. Dig\n- [x] 2.1 Beds\n- [ ] 2.2 Paths\n\
                - [ ] 2.3 Pond\n\
                ## 3. Plant\n- [ ] 3.1 Beans\n";
    scratch.write("TODO.md", text);
    assert_snapshot!(summary(&scratch.import("TODO.md")), @r#"
    03 [1] Buy
       * 1.1 Spade
    04 [2] Dig after 03,01
       * 2.3 Pond
    out [3] already imported, in block 02, Sow
    warning: TODO.md: the backlog puts the new 03 before block 01; to keep that order, edit its `depends on`
    warning: TODO.md: the backlog puts the new 04 before block 02; to keep that order, edit its `depends on`
    warning: TODO.md: block 01 still asks for what is ticked or crossed out now: "2.1 Beds"; edit or cancel it
    "#);
    assert_eq!(scratch.import("TODO.md").blocks, []);
}

#[test]
fn a_list_that_was_saved_with_its_accents_apart_is_not_new() {
    let scratch = Scratch::with(&[("TODO.md", "## Café\n- [ ] Crème brûlée\n")]);
    assert_eq!(scratch.import("TODO.md").blocks.len(), 1);
    scratch.write(
        "TODO.md",
        "## Cafe\u{301}\n- [ ] Cre\u{300}me bru\u{302}le\u{301}e\n",
    );
    assert_eq!(scratch.import("TODO.md").blocks, []);
}

#[test]
fn the_next_feature_of_ralph_starts_its_ids_again() {
    let plan = |branch| {
        json!({"branchName": branch, "userStories": [{"id": "US-001", "title": branch}]})
            .to_string()
    };
    let scratch = Scratch::with(&[("prd.json", &plan("beds"))]);
    scratch.import("prd.json");
    scratch.write("prd.json", plan("pots"));
    assert_eq!(scratch.import("prd.json").blocks.len(), 1);
    assert_eq!(scratch.import("prd.json").blocks, []);
}

#[test]
fn a_list_that_task_master_has_moved_to_a_tag_is_not_new() {
    let tasks = json!({"tasks": [{"id": 1, "title": "Dig"}]});
    let scratch = Scratch::with(&[("tasks.json", &tasks.to_string())]);
    scratch.import("tasks.json");
    scratch.write("tasks.json", json!({"master": tasks}).to_string());
    assert_eq!(scratch.import("tasks.json").blocks, []);
}

#[test]
fn a_renamed_group_is_known_by_all_of_its_blocks() {
    let text = "## Beds\n- [ ] Dig\n- [ ] Sow\n- [ ] ~~Pave~~ (won't do)\n";
    let scratch = Scratch::with(&[("TODO.md", text)]);
    scratch.import("TODO.md");
    let text = format!("{text}  - [ ] Keep the stones\n");
    scratch.write("TODO.md", &text);
    assert_snapshot!(summary(&scratch.import("TODO.md")), @r"
    02 [beds] Beds after 01
       * Keep the stones
    ");
    scratch.write("TODO.md", text.replace("Beds", "Borders"));
    assert_eq!(scratch.import("TODO.md").blocks, []);
}

#[test]
fn an_item_that_was_closed_meanwhile_is_named() {
    let scratch = Scratch::with(&[("issues.jsonl", &bead("a", "open", "task", &[]))]);
    scratch.import("issues.jsonl");
    scratch.write("issues.jsonl", bead("a", "closed", "task", &[]));
    assert_snapshot!(summary(&scratch.import("issues.jsonl")), @"
    out [a] finished
    warning: issues.jsonl: a needs no work now (finished), but block 01 is open; git tron drop 01 --cancel
    ");
}

#[test]
fn a_box_that_was_ticked_since_is_named_while_an_open_block_asks_for_it() {
    let scratch = Scratch::with(&[("TODO.md", "## Mend\n- [ ] Leak\n- [ ] Crash\n")]);
    scratch.import("TODO.md");
    scratch.write("TODO.md", "## Mend\n- [x] Leak\n- [ ] Crash\n");
    assert_snapshot!(summary(&scratch.import("TODO.md")), @r#"
    out [mend] already imported
    warning: TODO.md: block 01 still asks for what is ticked or crossed out now: "Leak"; edit or cancel it
    "#);
    let path: String = LAYOUT.spec(&"mend".parse().unwrap());
    scratch.write(
        &path,
        files::read_text(&scratch.top().join(&path))
            .unwrap()
            .replace("1. Leak\n", ""),
    );
    assert_eq!(scratch.import("TODO.md").warnings, [""; 0]);
}

#[test]
fn a_task_keeps_its_block_under_a_new_id_or_title_and_a_reused_id_gets_its_own() {
    let first = tasks(&[
        (1, "Dig", "Deep"),
        (2, "Sow", "In rows"),
        (3, "Add a pond", "Round"),
        (4, "Pick", ""),
    ]);
    let later = tasks(&[
        (2, "Plant", "In rows"),
        (3, "Add a gate", "Oak"),
        (4, "Pick beans", ""),
        (9, "Dig", "Deep"),
    ]);
    assert_snapshot!(reimport("tasks.json", &first.to_string(), &later.to_string()), @"
    05 [3] Add a gate
       * Add a gate
    out [2] already imported
    out [4] already imported
    out [9] already imported, in block 01, Dig
    warning: tasks.json (tag master): found no item for the open blocks 03 (Add a pond); cancel any that is no longer wanted
    ");
}

#[test]
fn a_story_that_is_put_before_another_takes_its_id_and_not_its_block() {
    let stories = |titles: &[&str]| {
        let story = |(at, title)| {
            let criteria = json!([title, "It compiles"]);
            json!({"id": format!("US-{at}"), "title": title, "acceptanceCriteria": criteria})
        };
        json!({"userStories": titles.iter().enumerate().map(story).collect::<Vec<_>>()}).to_string()
    };
    let first = stories(&["Dig", "Pick"]);
    let later = stories(&["Dig", "Sow", "Pick"]);
    assert_snapshot!(reimport("prd.json", &first, &later), @"
    03 [US-1] Sow after 01
       * Sow
       * It compiles
    out [US-0] already imported
    out [US-2] already imported, in block 02, Pick
    warning: prd.json: the backlog puts the new 03 before block 02; to keep that order, edit its `depends on`
    ");
}

#[test]
fn a_block_is_known_however_it_is_rewritten() {
    let scratch = Scratch::with(&[("tasks.json", &tasks(&[(1, "Dig", "Deep")]).to_string())]);
    let block = scratch.import("tasks.json").blocks.remove(0);
    for kept in [4, 3] {
        let head: Vec<&str> = block.text.lines().take(kept).skip(1).collect();
        scratch.write(
            &LAYOUT.spec(&block.name),
            format!("# Mine\n{}\n\n## Tasks\n\n1. Other\n", head.join("\n")),
        );
        assert_eq!(
            summary(&scratch.import("tasks.json")),
            "out [1] already imported\n"
        );
    }
}

#[test]
fn a_copied_task_is_not_new_in_another_tag_but_one_with_only_the_same_title_is() {
    let master = tasks(&[(1, "Set up", "The beds"), (2, "Sow", "Beans")]);
    let tags =
        json!({"master": master, "pots": tasks(&[(1, "Set up", "The pots"), (2, "Sow", "Beans")])});
    let scratch = Scratch::with(&[("tasks.json", &tags.to_string())]);
    scratch.import("tasks.json");
    let second = scratch.try_import("tasks.json", Some("pots")).unwrap();
    assert_eq!(
        second
            .sources
            .iter()
            .map(|entry| &entry.item)
            .collect::<Vec<_>>(),
        ["1"]
    );
}

#[test]
fn a_subtask_that_was_added_is_named() {
    let list =
        |subtasks| json!({"tasks": [{"id": 1, "title": "Beds", "subtasks": subtasks}]}).to_string();
    let dig = json!({"id": 1, "title": "Dig"});
    let sow = json!({"id": 2, "title": "Sow", "dependencies": [1]});
    let later =
        json!([{"id": 1, "title": "Dig", "status": "done"}, sow, {"id": 3, "title": "Water"}]);
    assert_snapshot!(reimport("tasks.json", &list(json!([dig, sow])), &list(later)), @r#"
    out [1] already imported
    warning: tasks.json (tag master): block 01 still asks for what is ticked or crossed out now: "1.1 Dig"; edit or cancel it
    warning: tasks.json (tag master): 1 has criteria that block 01 lacks: "1.3 Water"; add them to a block
    "#);
}

#[test]
fn a_box_that_moves_to_another_heading_is_not_built_twice() {
    let first = "## Now\n- [ ] Dig\n- [ ] Rake\n## Next\n- [ ] Sow\n- [ ] Water\n- [ ] Weed\n\
                 ## Someday\n- [ ] Pond\n";
    let later = "## Now\n- [ ] Rake\n- [ ] Sow\n- [ ] Net\n## Next\n- [ ] Water\n- [ ] Pond\n\
                 ## Won't do\n- [ ] Weed\n## Done\n- [x] Dig\n";
    assert_snapshot!(reimport("TODO.md", first, later), @r#"
    04 [now] Now after 01,02
       * Net
    out [next] already imported
    out [wont-do] already imported, in block 02, Next
    out [done] finished
    warning: TODO.md: the backlog puts the new 04 before block 02; to keep that order, edit its `depends on`
    warning: TODO.md: work of block 03 is wanted now, but the block is on hold; git tron retry 03
    warning: TODO.md: work of block 02 is put off now (under the heading "Won't do"); edit the block, or git tron drop 02 --hold
    warning: TODO.md: block 01 still asks for what is ticked or crossed out now: "Dig"; edit or cancel it
    "#);
}

#[test]
fn a_group_may_be_renamed_and_extended_at_once() {
    let first = "## Dig\n- [ ] Beds\n## Sow\n- [ ] Beans\n";
    let later = "## Dig\n- [ ] Beds\n## Plant\n- [ ] Beans\n- [ ] Peas\n";
    assert_snapshot!(reimport("TODO.md", first, later), @"
    03 [plant] Plant after 01,02
       * Peas
    out [dig] already imported
    ");
}

#[test]
fn the_words_of_a_finished_box_are_new_work_under_another_heading() {
    let scratch = Scratch::with(&[("TODO.md", "## Beds\n- [ ] Dig\n- [ ] Tidy up\n")]);
    scratch.import("TODO.md");
    scratch.finish_all();
    scratch.write("TODO.md", "## Pots\n- [ ] Fill\n- [ ] Tidy up\n");
    assert_eq!(
        summary(&scratch.import("TODO.md")),
        "02 [pots] Pots\n   * Fill\n   * Tidy up\n"
    );
}

#[test]
fn an_open_block_is_named_when_its_group_or_its_file_is_gone() {
    let first = "## Dig\n- [ ] Beds\n## Sow\n- [ ] Beans\n";
    assert_snapshot!(reimport("TODO.md", first, "# To do\n"), @"warning: TODO.md: found no item for the open blocks 01 (Dig), 02 (Sow); cancel any that is no longer wanted");
    let scratch = Scratch::with(&[("changes/pond/tasks.md", "## Dig\n- [ ] A hole\n")]);
    scratch.import(".");
    std::fs::create_dir(scratch.top().join("changes/archive")).unwrap();
    std::fs::rename(
        scratch.top().join("changes/pond"),
        scratch.top().join("changes/archive/pond"),
    )
    .unwrap();
    assert_snapshot!(summary(&scratch.import(".")), @"
    warning: passed over changes/archive, since what is there is not live
    warning: changes/pond/tasks.md is gone: found no item for the open blocks 01 (Dig (pond)); cancel any that is no longer wanted
    ");
}

#[test]
fn a_flat_list_that_was_built_as_one_block_is_not_imported_again() {
    let scratch = Scratch::with(&[("TODO.md", "## Mend\n- [ ] Leak\n- [ ] Crash\n")]);
    let block = scratch.import("TODO.md").blocks.remove(0);
    let as_one_block = block.text.replace("Mend", "Bugs").replace("mend", "bugs");
    scratch.write(&LAYOUT.spec(&"mend".parse().unwrap()), as_one_block);
    scratch.finish_all();
    scratch.write("TODO.md", "## Bugs\n- [ ] Leak\n- [ ] Crash\n- [ ] Hang\n");
    assert_snapshot!(summary(&scratch.import("TODO.md")), @r"
    02 [hang] Hang after 01
       * Hang
    out [leak] already imported, in block 01, Bugs
    out [crash] already imported, in block 01, Bugs
    ");
}
