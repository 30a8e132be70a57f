//! Work that its source holds back must not arrive ready, and no text may be lost in silence.

use insta::assert_snapshot;
use serde_json::json;

use super::{Scratch, bead, import, summary};
use crate::backlog::holds::is_put_off;
use crate::project::Status;

#[test]
fn a_gate_or_a_deferred_parent_holds_what_is_behind_it() {
    let issues = [
        bead("gate", "open", "gate", &[]),
        bead("gated", "open", "task", &[("blocks", "gate")]),
        bead("passed", "closed", "gate", &[]),
        bead("free", "open", "task", &[("blocks", "passed")]),
        bead("epic", "deferred", "epic", &[]),
        bead("child", "open", "task", &[("parent-child", "epic")]),
        bead("grandchild", "open", "task", &[("parent-child", "child")]),
        bead("pin", "pinned", "task", &[]),
        bead("stuck", "blocked", "task", &[]),
    ];
    assert_snapshot!(summary(&import("issues.jsonl", &issues.concat())), @r#"
    01 [gated] Do gated on hold: waiting for gate, which is an open gate
       * Do gated
    02 [free] Do free
       * Do free
    03 [child] Do child after 04 on hold: part of epic, which is deferred
       * Do child
    04 [grandchild] Do grandchild on hold: part of epic, which is deferred
       * Do grandchild
    05 [pin] Do pin on hold: pinned
       * Do pin
    06 [stuck] Do stuck on hold: blocked, and not by another item
       * Do stuck
    out [gate] an open gate
    out [passed] finished
    out [epic] deferred
    "#);
}

#[test]
fn what_a_roadmap_puts_off_is_held() {
    let roadmap = "## Export\n- [ ] Quote the cells\n- [ ] Write XLSX (future)\n\
         ## Phase 3: Sync (post-MVP)\n- [ ] Merge edits\n\
         ## Future Enhancements\n- [ ] Voice notes\n\
         ## Futures trading\n- [ ] Price a contract\n";
    assert_snapshot!(summary(&import("plan.md", roadmap)), @r#"
    01 [export] Export
       * Quote the cells
    02 [write-xlsx-future] Write XLSX (future) on hold: put off
       * Write XLSX (future)
    03 [Phase-3] Sync (post-MVP) on hold: under the heading "Phase 3: Sync (post-MVP)"
       * Merge edits
    04 [future-enhancements] Future Enhancements on hold: under the heading "Future Enhancements"
       * Voice notes
    05 [futures-trading] Futures trading after 01
       * Price a contract
    "#);
}

#[test]
fn a_legend_is_no_work_and_explains_the_marks() {
    let list = "# Jobs\n\n## Legend\n- [ ] Not started\n- [x] Finished\n- [d] Deferred\n- [o] In \
         progress\n\n## Export\n- [o] Quote the cells\n- [d] Write XLSX\n- [WIP] Write a header\n";
    assert_snapshot!(summary(&import("tasks.md", list)), @r#"
    01 [export] Export
       * Quote the cells
    02 [write-xlsx] Write XLSX on hold: put off
       * Write XLSX
    warning: tasks.md: passed over 1 line with a mark that is not known, such as "- [WIP] Write a header"; to import one, write `[ ]`
    "#);
}

#[test]
fn a_flat_list_of_features_is_a_block_for_each() {
    let list = "## Todo\n- [ ] Dark theme\n- [x] Passkeys\n- [ ] Export to PDF\n";
    assert_snapshot!(summary(&import("TODO.md", list)), @r#"
    01 [dark-theme] Dark theme
       * Dark theme
    02 [export-to-pdf] Export to PDF after 01
       * Export to PDF
    out [passkeys] finished
    "#);
}

#[test]
fn a_prd_may_be_a_bare_list() {
    let features = json!([
        {"description": "Read the notes.", "steps": ["Parse each row"], "passes": true},
        {"description": "Write CSV.", "steps": ["Quote the cells"], "passes": false},
    ]);
    assert_snapshot!(summary(&import("prd.json", &features.to_string())), @r#"
    01 [149cc876] Write CSV.
       * Quote the cells
    out [67b4cc5d] finished
    "#);
}

#[test]
fn each_block_has_what_the_plan_says_for_all() {
    let plan = "# Export\n\n**Spec:** docs/export.md\n\n## Rules for every task\n\n- Use no \
         library.\n\n### Task 1: Rows\n- [ ] Write them\n\n### Task 2: Header\n- [ ] Write it\n";
    let blocks = import("plan.md", plan).blocks;
    assert_eq!(blocks.len(), 2);
    for block in blocks {
        assert!(block.text.contains("docs/export.md"), "{}", block.text);
        assert!(block.text.contains("Use no library."), "{}", block.text);
    }
}

#[test]
fn a_bugfix_spec_and_nested_delta_specs_reach_the_worker() {
    let scratch = Scratch::with(&[
        (
            ".kiro/specs/name/bugfix.md",
            "2.1 WHEN it is empty THEN say so\n",
        ),
        (
            ".kiro/specs/name/tasks.md",
            "- [ ] 1. Fix it\n  - [ ] 1.1 Check\n    - _Requirements: 2.1_\n",
        ),
        (
            "openspec/changes/login/tasks.md",
            "## 1. Login\n- [ ] 1.1 Add the form\n",
        ),
        (
            "openspec/changes/login/specs/identity/auth/spec.md",
            "## ADDED\n",
        ),
    ]);
    let text_of = |path| scratch.import(path).blocks.remove(0).text;
    assert!(text_of(".kiro/specs/name").contains("THEN say so"));
    assert!(text_of("openspec/changes/login").contains("specs/identity/auth/spec.md"));
}

#[test]
fn input_that_would_fill_the_memory_is_refused() {
    let blank_lines = format!("- [ ] One\n{}", "\n".repeat(3_000_001));
    let empty_tasks = format!("{{\"tasks\": [{}{{}}]}}", "{},".repeat(1_000_000));
    for (path, text, what) in [
        ("TODO.md", blank_lines, "lines"),
        ("tasks.json", empty_tasks, "objects"),
    ] {
        let refusal = Scratch::with(&[(path, &text)]).refusal(path);
        assert!(refusal.contains(what), "{refusal}");
    }
}

#[test]
fn a_legend_may_stand_on_one_line() {
    let list = "Legend: `[ ]` open, `[x]` done, [~] in progress | `[-]` dropped\n\n## Export\n\
         - [~] Quote the cells\n- [-] Write XLSX\n";
    assert_eq!(
        summary(&import("TODO.md", list)),
        "01 [export] Export\n   * Quote the cells\n"
    );
}

#[test]
fn words_put_work_off_only_if_they_say_nothing_else() {
    for text in [
        "Post-1.0",
        "🔮 Long-Term Vision",
        "Future: plugins",
        "Backlog (unscheduled)",
        "**DEFERRED:** Export to PDF",
        "Passkeys (blocked: the lawyers)",
        "Backups #someday",
        "Sync — deferred to 2.0",
        "needs-decision",
    ] {
        assert!(is_put_off(text), "{text}");
    }
    for text in [
        "Future-proof the parser",
        "Deferred loading",
        "Blocked users",
        "Optional arguments",
        "Export (blocked by phase 2)",
        "Return `State: later`",
        "After the import",
    ] {
        assert!(!is_put_off(text), "{text}");
    }
}

/// The titles of the blocks that `text` gives, with a star on each that is held.
#[track_caller]
fn titles(path: &str, text: &str) -> String {
    let plan = import(path, text);
    let blocks = plan.blocks.iter().zip(&plan.sources);
    let titles = blocks.map(|(block, entry)| match block.status {
        Status::Hold => format!("{}*", entry.title),
        _ => entry.title.clone(),
    });
    titles.collect::<Vec<_>>().join(", ")
}

#[test]
fn prose_and_legends_put_work_off_too() {
    for (text, expected) in [
        (
            "## A\n**Status:** Deferred\n- [ ] a\n## B\n- [ ] b\n",
            "A*, B",
        ),
        ("## A\n> On hold until May.\n\n- [ ] a\n", "A*"),
        (
            "## A\nOut of scope: mobile.\nDeferred: none\n\n- [ ] a\n",
            "A",
        ),
        ("## A\n- [ ] a\n\n**Future work:**\n- [ ] b\n", "A, b*"),
        ("## A\n- Later\n  - [ ] b\n- [ ] a\n", "b*, A"),
        ("## A\n- [ ] a\n- [ ] b\n  - Deferred: ask first\n", "A, b*"),
        ("## A (P3, deferred)\n- [ ] a\n", "A (P3, deferred)*"),
        (
            "## Key\n- [ ] Open\n\n- [b] Blocked by upstream\n\n## A\n- [ ] a\n- [b] b\n",
            "A, b*",
        ),
        (
            "## Legend\n| mark | means |\n|--|--|\n| [ ] | Open |\n| [-] | Deferred |\n## A\n- [-] b\n",
            "b*",
        ),
    ] {
        assert_eq!(titles("plan.md", text), expected, "{text}");
    }
}

#[test]
fn a_tracker_may_hold_work_in_many_ways() {
    let beads = [
        bead("epic", "open", "epic", &[]),
        bead("child", "blocked", "task", &[("parent-child", "epic")]),
        bead("old", "closed", "task", &[]),
        bead("stale", "blocked", "task", &[("blocks", "old")]),
        bead("next", "blocked", "task", &[("blocks", "stale")]),
        bead("far", "open", "task", &[("blocks", "external:other:api")]),
    ];
    assert_eq!(
        titles("issues.jsonl", &beads.concat()),
        "Do child*, Do stale*, Do next, Do far*"
    );

    let subtasks = json!([{"id": 1, "status": "done"}, {"id": 2, "status": "deferred"}]);
    let tasks = json!({"tasks": [{"id": 1, "title": "Pay", "subtasks": subtasks}]});
    assert_eq!(titles("tasks.json", &tasks.to_string()), "Pay*");

    let issues = json!([
        {"number": 1, "title": "A", "body": "", "blockedBy": {"nodes": [{"number": 9, "state": "OPEN"}]}},
        {"number": 2, "title": "[Deferred] B", "body": ""},
        {"number": 3, "title": "C", "body": "", "labels": [{"name": "S-blocked"}]},
        {"number": 4, "title": "D", "body": "", "milestone": {"title": "Future"}},
    ]);
    assert_eq!(
        titles("issues.json", &issues.to_string()),
        "A*, [Deferred] B*, C*, D*"
    );
}

#[test]
fn closing_notes_and_unknown_fields_reach_the_worker() {
    let prd = json!({"rules": ["Use no library"], "userStories": [
        {"id": "1", "title": "Export", "technicalNotes": "Stream the rows"},
    ]});
    let text = import("prd.json", &prd.to_string()).blocks.remove(0).text;
    assert!(
        text.contains("Use no library") && text.contains("Stream the rows"),
        "{text}"
    );

    let plan = "- [ ] 1. Export\n\n## Notes\n- Keep the keys stable\n";
    let text = import("tasks.md", plan).blocks.remove(0).text;
    assert!(text.contains("Keep the keys stable"), "{text}");
}
