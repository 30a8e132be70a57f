//! A second import adds what is new, and nothing else.

use insta::assert_snapshot;
use serde_json::json;

use super::{LAYOUT, Scratch, bead, summary};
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
    let scratch =
        Scratch::with(&[("TODO.md", "## 1. Dig\n- [ ] 1.1 Beds\n- [ ] 1.2 Paths\n## 2. Sow\n- [ ] 2.1 Beans\n")]);
    scratch.import("TODO.md");
    let text = "## 1. Buy\n- [ ] 1.1 Spade\n## 2. Dig\n- [x] 2.1 Beds\n- [ ] 2.2 Paths\n- [ ] 2.3 Pond\n\
                ## 3. Plant\n- [ ] 3.1 Beans\n";
    scratch.write("TODO.md", text);
    assert_snapshot!(summary(&scratch.import("TODO.md")), @r#"
    03 [1] Buy
       * 1.1 Spade
    04 [2] Dig after 03,01
       * 2.3 Pond
    out [3] already imported
    warning: TODO.md: block 01 still asks for what is ticked now: "2.1 Beds"; edit or cancel it
    "#);
    assert_eq!(scratch.import("TODO.md").blocks, []);
}

#[test]
fn a_list_that_was_saved_with_its_accents_apart_is_not_new() {
    let scratch = Scratch::with(&[("TODO.md", "## Café\n- [ ] Crème brûlée\n")]);
    assert_eq!(scratch.import("TODO.md").blocks.len(), 1);
    scratch.write("TODO.md", "## Cafe\u{301}\n- [ ] Cre\u{300}me bru\u{302}le\u{301}e\n");
    assert_eq!(scratch.import("TODO.md").blocks, []);
}

#[test]
fn the_next_feature_of_ralph_starts_its_ids_again() {
    let plan = |branch| json!({"branchName": branch, "userStories": [{"id": "US-001", "title": branch}]}).to_string();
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
    assert_snapshot!(summary(&scratch.import("issues.jsonl")), @r"
    out [a] finished
    warning: issues.jsonl: a is out now (finished), but its block is open; git tron drop 01 --cancel
    ");
}

#[test]
fn a_box_that_was_ticked_since_is_named_while_an_open_block_asks_for_it() {
    let scratch = Scratch::with(&[("TODO.md", "## Bugs\n- [ ] Leak\n- [ ] Crash\n")]);
    scratch.import("TODO.md");
    scratch.write("TODO.md", "## Bugs\n- [x] Leak\n- [ ] Crash\n");
    assert_snapshot!(summary(&scratch.import("TODO.md")), @r#"
    out [bugs] already imported
    warning: TODO.md: block 01 still asks for what is ticked now: "Leak"; edit or cancel it
    "#);
    let path: String = LAYOUT.spec(&"bugs".parse().unwrap());
    scratch.write(&path, files::read_text(&scratch.top().join(&path)).unwrap().replace("1. Leak\n", ""));
    assert_eq!(scratch.import("TODO.md").warnings, [""; 0]);
}
