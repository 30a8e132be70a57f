//! The formats whose items have ids, statuses and dependencies.

use insta::assert_snapshot;
use serde_json::json;

use super::{Scratch, bead, import, summary};

#[test]
fn task_master_compares_ids_as_text() {
    let text = r#"{"tasks": [
      {"id": 1, "title": "Dig", "status": "done",
       "subtasks": [{"id": 1, "title": "Left", "status": "pending"}]},
      {"id": "2", "title": "Sow", "status": "in-progress", "dependencies": [1],
       "testStrategy": "Count them.",
       "subtasks": [{"id": 2.1, "title": "Beans", "status": "done"},
                    {"id": 2.10, "title": "Peas", "status": "pending", "dependencies": [1]},
                    {"id": 3, "title": "Leeks", "status": "pending", "dependencies": ["2.10"]}]},
      {"id": 3, "title": "Pick", "status": "blocked", "dependencies": [2, 9],
       "details": null, "subtasks": null},
      {"id": 4, "title": "Dry", "status": "deferred",
       "subtasks": [{"id": 1, "title": "Hang", "dependencies": ["2.3"]}]},
      {"id": 5, "title": "Sell", "status": "cancelled"}]}"#;
    let plan = import("tasks/tasks.json", text);
    assert!(plan.blocks[0].text.contains("2.3 Leeks\n   (after 2.10)"));
    assert_snapshot!(summary(&plan), @"
    01 [2] Sow
       * 2.10 Peas
       * 2.3 Leeks
       * It is verified as follows.
    02 [3] Pick after 01
       * Pick
    03 [4] Dry after 01 on hold: deferred
       * 4.1 Hang
    out [1] finished, though with open subtasks
    out [5] cancelled
    warning: tasks/tasks.json (tag master): 3 depends on 9, which this backlog lacks; its block will not wait
    ");
}

#[test]
fn task_master_gives_one_tag() {
    let tag =
        |title| json!({"tasks": [{"id": 1, "title": title, "status": "pending"}], "metadata": {}});
    let tags =
        json!({"master": {"tasks": []}, "beds": tag("Dig"), "pots": tag("Fill")}).to_string();
    let file = (".taskmaster/tasks/tasks.json", &*tags);
    assert_eq!(
        Scratch::with(&[file]).import(".").blocks.len(),
        2,
        "an empty master gives way to all the others"
    );
    let scratch = Scratch::with(&[
        file,
        (".taskmaster/state.json", r#"{"currentTag": "pots"}"#),
    ]);
    assert_snapshot!(summary(&scratch.import(".taskmaster")), @"
    01 [1] Fill
       * Fill
    warning: .taskmaster/tasks/tasks.json (tag pots): passed over the tag beds, which has 1 open task; --tag beds imports it
    ");
    assert_eq!(
        scratch.try_import(".", Some("beds")).unwrap().sources[0].title,
        "Dig"
    );
    assert!(
        scratch
            .try_import(".", Some("lawn"))
            .is_err_and(|error| error.in_full().contains("beds, master, pots"))
    );
}

#[test]
fn beads_passes_blockers_through_epics() {
    let lines = [
        r#"{"_type": "memory", "key": "soil", "value": "It is clay."}"#.to_owned() + "\n\n",
        bead(
            "g-1",
            "open",
            "task",
            &[("related", "g-3"), ("blocks", "g-gone")],
        ),
        bead("g-2", "open", "epic", &[("blocks", "g-1")]),
        bead("g-3", "in_progress", "bug", &[("parent-child", "g-2")]),
        bead("g-4", "triage", "feature", &[("blocks", "g-2")]),
        bead("g-5", "open", "chore", &[("waits-for", "g-2")]),
        bead("g-6", "open", "task", &[("conditional-blocks", "g-1")]),
        bead("g-7", "tombstone", "task", &[]),
        bead("g-8", "open", "message", &[]),
        bead("g-9", "open", "task", &[]),
        bead("g-9", "closed", "task", &[]),
    ];
    assert_snapshot!(summary(&import(".beads/issues.jsonl", &lines.concat())), @"
    01 [g-1] Do g-1
       * Do g-1
    02 [g-3] Do g-3 after 01
       * Do g-3
    03 [g-4] Do g-4 after 01,02
       * Do g-4
    04 [g-5] Do g-5 after 02
       * Do g-5
    05 [g-6] Do g-6 after 01 on hold: only needed if g-1 fails
       * Do g-6
    out [g-2] of the type epic
    out [g-7] deleted
    out [g-8] of the type message
    out [g-9] finished
    warning: .beads/issues.jsonl: g-1 depends on g-gone, which this backlog lacks; its block will not wait
    ");
}

#[test]
fn beads_has_criteria_in_two_places_and_its_people_stay_out() {
    let description = "Why.\n\n## Acceptance Criteria\n- In rows\n- [x] Bought\n\n## Notes\n- No";
    let first = json!({"id": "g-1", "title": "Sow", "priority": 3, "owner": "sam@example.com",
                       "description": description});
    let second = json!({"id": "g-2", "title": "Dig", "priority": 0,
                        "acceptance_criteria": "1. Deep\n2. Level"});
    let plan = import("issues.jsonl", &format!("{first}\n{second}"));
    assert_snapshot!(summary(&plan), @"
    01 [g-2] Dig
       * Deep
       * Level
    02 [g-1] Sow
       * In rows
    ");
    assert!(!plan.blocks[1].text.contains("example.com"));
}

#[test]
fn a_cycle_is_broken_and_reported() {
    let waits = |id, other| bead(id, "open", "task", &[("blocks", other)]);
    let lines = [
        waits("a", "b"),
        waits("b", "c"),
        waits("c", "a"),
        waits("d", "d"),
    ];
    assert_snapshot!(summary(&import("issues.jsonl", &lines.concat())), @"
    01 [a] Do a after 02
       * Do a
    02 [b] Do b after 03
       * Do b
    03 [c] Do c
       * Do c
    04 [d] Do d
       * Do d
    warning: issues.jsonl: broke a dependency cycle: d depends on itself
    warning: issues.jsonl: broke a dependency cycle by dropping the link from c to a
    ");
}

#[test]
fn backlog_md_reads_front_matter_that_is_not_valid_yaml() {
    let sow = "---\nid: SEED-2\ntitle: >-\n  Sow the\n  beans\nstatus: Doing\nassignee: @sam\n\
               dependencies:\n\t- task-1\n\t- seed-10\n---\n\n## Kriterien\n<!-- AC:BEGIN -->\n\
               - [x] #1 Bought\n\
               - [ ] #2 In rows\n<!-- AC:END -->\n\n## Definition of Done\n- [ ] #1 Swept\n";
    let dig = "\u{feff}---\r\nid: SEED-10\r\ntitle: Dig: deep\r\nstatus: To Do\r\n\
               dependencies: [task-3]\r\n---\r\n\
               ## Acceptance Criteria\r\n- [ ] Level\r\n";
    let task =
        |id, status, more| format!("---\nid: {id}\ntitle: 007\nstatus: '{status}'\n{more}---\n");
    let scratch = Scratch::with(&[
        (
            "backlog/config.yml",
            "statuses: [\"To Do\", \"Doing\", \"Harvested\"]\n",
        ),
        ("backlog/tasks/seed-2 - Sow.md", sow),
        (
            "backlog/tasks/seed-2.1 - Soak.md",
            &task("SEED-2.1", "To Do", "parent_task_id: task-2\n"),
        ),
        (
            "backlog/tasks/seed-3 - Plan.md",
            &task("SEED-3", "Harvested", ""),
        ),
        ("backlog/tasks/seed-10 - Dig.md", dig),
        ("backlog/tasks/readme.md", "One file for each task.\n"),
        (
            "backlog/completed/seed-1 - Buy.md",
            &task("SEED-1", "To Do", ""),
        ),
        (
            "backlog/drafts/draft-1 - Dream.md",
            &task("DRAFT-1", "To Do", ""),
        ),
    ]);
    assert_snapshot!(summary(&scratch.import("backlog")), @"
    01 [SEED-2] Sow the beans after 02,03
       * In rows
    02 [SEED-2.1] 007 after 03
       * 007
    03 [SEED-10] Dig: deep
       * Level
    out [SEED-1] finished
    out [SEED-3] finished
    warning: passed over backlog/drafts, since what is there is not live
    ");
}

#[test]
fn backlog_md_keeps_both_tasks_of_a_repeated_id() {
    let task = |title| format!("---\nid: task-1\ntitle: {title}\nstatus: Blocked\n---\n");
    let scratch = Scratch::with(&[
        (
            ".backlog/config.yml",
            "statuses:\n  - To Do\n  - Done\n  - Blocked\n",
        ),
        (".backlog/tasks/task-1 - Dig.md", &task("Dig")),
        (".backlog/tasks/task-1 - Sow.md", &task("Sow")),
    ]);
    assert_eq!(scratch.import(".").blocks.len(), 2);
    assert_eq!(scratch.import(".").blocks, []);
}

#[test]
fn ralph_goes_by_priority_unless_it_has_dependencies() {
    let story = |id, priority, passes| {
        json!({"id": id, "title": "Work", "priority": priority, "passes": passes,
               "acceptanceCriteria": ["It grows"]})
    };
    let stories = [
        story("US-002", 10, false),
        story("US-000", 2, false),
        story("US-001", 2, true),
        story("US-003", 10, false),
    ];
    let prd = json!({"userStories": stories}).to_string();
    assert_snapshot!(summary(&import("prd.json", &prd)), @"
    01 [US-000] Work
       * It grows
    02 [US-002] Work after 01
       * It grows
    03 [US-003] Work after 02
       * It grows
    out [US-001] finished
    ");
    let stories = json!({"stories": [
        {"id": "A", "title": "Dig", "status": "open"},
        {"id": "B", "title": "Buy"},
        {"id": "C", "title": "Sow", "dependsOn": ["A"]},
        {"id": "D", "status": "done"},
    ]});
    assert_snapshot!(summary(&import("prd.json", &stories.to_string())), @"
    01 [A] Dig
       * Dig
    02 [B] Buy
       * Buy
    03 [C] Sow after 01
       * Sow
    out [D] finished
    ");
}

#[test]
fn github_issues_wait_for_their_blockers_and_not_for_what_they_mention() {
    let url = |repository, number| format!("https://github.com/sam/{repository}/issues/{number}");
    let blockers = json!({"totalCount": 2, "nodes": [
        {"number": 1, "state": "OPEN", "url": url("garden", 1)},
        {"number": 2, "state": "OPEN", "url": url("shed", 2)},
    ]});
    let mut issues = json!([
        {"number": 6, "title": "Why clay?", "labels": [{"name": "type: question"}]},
        {"number": 5, "title": "Sell", "state": "CLOSED", "stateReason": "NOT_PLANNED"},
        {"number": 4, "title": "Pick", "body": "Depends on #2 and #3.\r\n\r\n- [ ] Basket is full"},
        {"number": 3, "title": "Water", "body": null, "blockedBy": blockers},
        {"number": 2, "title": "Sow", "body": "Like #1, and not blocked by #3."},
        {"number": 1, "title": "Dig", "state": "reopened"},
    ]);
    for issue in issues.as_array_mut().unwrap() {
        issue["url"] = url("garden", issue["number"].as_u64().unwrap()).into();
    }
    assert_snapshot!(summary(&import("issues.json", &issues.to_string())), @r"
    01 [1] Dig
       * Dig
    02 [2] Sow
       * Sow
    03 [3] Water after 01 on hold: blocked by github.com/sam/shed#2, which is not in this backlog
       * Water
    04 [4] Pick after 02,03
       * Basket is full
    05 [6] Why clay? on hold: labelled question
       * Why clay?
    out [5] closed as not planned
    warning: github.com/sam/garden: 3 depends on github.com/sam/shed#2, which this backlog lacks; its block will not wait
    ");
}

#[test]
fn a_thin_export_of_issues_is_warned_of() {
    let issues: Vec<_> = (1..=30)
        .map(|number| json!({"number": number, "title": "Weed"}))
        .collect();
    assert_snapshot!(import("issues.json", &json!(issues).to_string()).warnings.join("\n"), @"
    issues.json: gh stops at 30 issues, so there may be more; give it --limit 1000
    issues.json: no issue has a `body`, so each title is the whole spec; use gh issue list --limit 1000 --json number,title,body,state,labels,url,parent,blockedBy
    ");
}

#[test]
fn statements_about_the_reporter_are_no_criteria_and_a_link_is_a_reference() {
    let issue = |number: u32, body: &str| {
        let url = format!("https://github.com/o/r/issues/{number}");
        json!({"number": number, "title": "Mend it", "body": body, "url": url})
    };
    let issues = json!([
        issue(
            1,
            "- [ ] I've searched the issues\n- [ ] Yes, I am willing to submit a PR"
        ),
        issue(
            2,
            "- [ ] I can export my notes\n\nDepends on https://github.com/O/r/issues/1"
        ),
        issue(
            3,
            "Blocked by [the export](https://github.com/o/r/issues/2), \
             https://github.com/o/other/issues/1"
        ),
    ]);
    assert_snapshot!(summary(&import("issues.json", &issues.to_string())), @"
    01 [1] Mend it
       * Mend it
    02 [2] Mend it after 01
       * I can export my notes
    03 [3] Mend it after 02
       * Mend it
    ");
}

#[test]
fn a_bead_brings_its_comments_and_its_epics_criteria_and_may_be_deferred() {
    let in_epic = json!([{"depends_on_id": "e", "type": "parent-child"}]);
    let beads = [
        json!({"id": "e", "title": "Garden", "issue_type": "epic",
               "acceptance_criteria": "It blooms"}),
        json!({"id": "a", "title": "Dig", "defer_until": "2001-01-01T00:00:00Z",
               "dependencies": in_epic,
               "comments": [{"author": "ann@example.com", "text": "Not by the wall"}]}),
        json!({"id": "b", "title": "Sow", "defer_until": "2999-01-01T00:00:00Z"}),
    ];
    let plan = import(
        "issues.jsonl",
        &beads.map(|bead| format!("{bead}\n")).concat(),
    );
    assert_snapshot!(summary(&plan), @"
    01 [a] Dig
       * Dig
    02 [b] Sow on hold: deferred until 2999-01-01T00:00:00Z
       * Sow
    out [e] of the type epic
    ");
    let text: &str = &plan.blocks[0].text;
    assert!(
        text.contains("> Not by the wall")
            && text.contains("> It blooms")
            && !text.contains("ann@"),
        "{text}"
    );
}

#[test]
fn an_issue_that_says_it_blocks_another_comes_first() {
    let issue = |number: u8, body: &str| json!({"number": number, "title": "Dig", "body": body});
    let issues = json!([
        issue(1, "The building blocks #2 lists"),
        issue(2, ""),
        issue(3, "Urgent. Blocks #1 and #2")
    ]);
    let plan = import("issues.json", &issues.to_string());
    assert_eq!(
        plan.blocks
            .iter()
            .map(|block| block.needs.join(","))
            .collect::<Vec<_>>(),
        ["03", "03", ""]
    );
}
