//! The formats whose items have ids, statuses and dependencies.

use insta::assert_snapshot;
use serde_json::json;

use super::{Scratch, bead, import, summary};

#[test]
fn task_master_compares_ids_as_text() {
    let text = r#"{"tasks": [
      {"id": 1, "title": "Dig", "status": "done", "subtasks": [{"id": 1, "title": "Left", "status": "pending"}]},
      {"id": "2", "title": "Sow", "status": "in-progress", "dependencies": [1], "testStrategy": "Count them.",
       "subtasks": [{"id": 2.1, "title": "Beans", "status": "done"},
                    {"id": 2.10, "title": "Peas", "status": "pending", "dependencies": [1]},
                    {"id": 3, "title": "Leeks", "status": "pending", "dependencies": ["2.10"]}]},
      {"id": 3, "title": "Pick", "status": "blocked", "dependencies": [2, 9], "details": null, "subtasks": null},
      {"id": 4, "title": "Dry", "status": "deferred",
       "subtasks": [{"id": 1, "title": "Hang", "dependencies": ["2.3"]}]},
      {"id": 5, "title": "Sell", "status": "cancelled"}]}"#;
    assert_snapshot!(summary(&import("tasks/tasks.json", text)), @"");
}

#[test]
fn task_master_gives_one_tag() {
    let tag = |title| json!({"tasks": [{"id": 1, "title": title, "status": "pending"}], "metadata": {}});
    let tags = json!({"master": {"tasks": []}, "beds": tag("Dig"), "pots": tag("Fill")}).to_string();
    let file = (".taskmaster/tasks/tasks.json", &*tags);
    assert_eq!(Scratch::with(&[file]).import(".").blocks.len(), 2, "an empty master gives way to all the others");
    let scratch = Scratch::with(&[file, (".taskmaster/state.json", r#"{"currentTag": "pots"}"#)]);
    assert_snapshot!(summary(&scratch.import(".taskmaster")), @"");
    assert_eq!(scratch.try_import(".", Some("beds")).unwrap().sources[0].title, "Dig");
    assert!(scratch.try_import(".", Some("lawn")).is_err_and(|error| error.in_full().contains("beds, master, pots")));
}

#[test]
fn beads_passes_blockers_through_epics() {
    let lines = [
        r#"{"_type": "memory", "key": "soil", "value": "It is clay."}"#.to_owned() + "\n\n",
        bead("g-1", "open", "task", &[("related", "g-3"), ("blocks", "g-gone")]),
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
    assert_snapshot!(summary(&import(".beads/issues.jsonl", &lines.concat())), @"");
}

#[test]
fn beads_has_criteria_in_two_places_and_its_people_stay_out() {
    let first = json!({"id": "g-1", "title": "Sow", "priority": 3, "owner": "sam@example.com",
                       "description": "Why.\n\n## Acceptance Criteria\n- In rows\n- [x] Bought\n\n## Notes\n- No"});
    let second = json!({"id": "g-2", "title": "Dig", "priority": 0, "acceptance_criteria": "1. Deep\n2. Level"});
    let plan = import("issues.jsonl", &format!("{first}\n{second}"));
    assert_snapshot!(summary(&plan), @"");
    assert!(!plan.blocks[1].text.contains("example.com"));
}

#[test]
fn a_cycle_is_broken_and_reported() {
    let waits = |id, other| bead(id, "open", "task", &[("blocks", other)]);
    let lines = [waits("a", "b"), waits("b", "c"), waits("c", "a"), waits("d", "d")];
    assert_snapshot!(summary(&import("issues.jsonl", &lines.concat())), @"");
}

#[test]
fn backlog_md_reads_front_matter_that_is_not_valid_yaml() {
    let sow = "---\nid: SEED-2\ntitle: >-\n  Sow the\n  beans\nstatus: Doing\nassignee: @sam\n\
               dependencies:\n\t- task-1\n\t- seed-10\n---\n\n## Kriterien\n<!-- AC:BEGIN -->\n- [x] #1 Bought\n\
               - [ ] #2 In rows\n<!-- AC:END -->\n\n## Definition of Done\n- [ ] #1 Swept\n";
    let dig = "\u{feff}---\r\nid: SEED-10\r\ntitle: Dig: deep\r\nstatus: To Do\r\ndependencies: [task-3]\r\n---\r\n\
               ## Acceptance Criteria\r\n- [ ] Level\r\n";
    let task = |id, status, more| format!("---\nid: {id}\ntitle: 007\nstatus: '{status}'\n{more}---\n");
    let scratch = Scratch::with(&[
        ("backlog/config.yml", "statuses: [\"To Do\", \"Doing\", \"Harvested\"]\n"),
        ("backlog/tasks/seed-2 - Sow.md", sow),
        ("backlog/tasks/seed-2.1 - Soak.md", &task("SEED-2.1", "To Do", "parent_task_id: task-2\n")),
        ("backlog/tasks/seed-3 - Plan.md", &task("SEED-3", "Harvested", "")),
        ("backlog/tasks/seed-10 - Dig.md", dig),
        ("backlog/tasks/readme.md", "One file for each task.\n"),
        ("backlog/completed/seed-1 - Buy.md", &task("SEED-1", "To Do", "")),
        ("backlog/drafts/draft-1 - Dream.md", &task("DRAFT-1", "To Do", "")),
    ]);
    assert_snapshot!(summary(&scratch.import("backlog")), @"");
}

#[test]
fn backlog_md_keeps_both_tasks_of_a_repeated_id() {
    let task = |title| format!("---\nid: task-1\ntitle: {title}\nstatus: Blocked\n---\n");
    let scratch = Scratch::with(&[
        (".backlog/config.yml", "statuses:\n  - To Do\n  - Done\n  - Blocked\n"),
        (".backlog/tasks/task-1 - Dig.md", &task("Dig")),
        (".backlog/tasks/task-1 - Sow.md", &task("Sow")),
    ]);
    assert_eq!(scratch.import(".").blocks.len(), 2);
    assert_eq!(scratch.import(".").blocks, []);
}

#[test]
fn ralph_goes_by_priority_unless_it_has_dependencies() {
    let story = |id, priority, passes| json!({"id": id, "title": "Work", "priority": priority, "passes": passes, "acceptanceCriteria": ["It grows"]});
    let stories =
        [story("US-002", 10, false), story("US-000", 2, false), story("US-001", 2, true), story("US-003", 10, false)];
    assert_snapshot!(summary(&import("prd.json", &json!({"userStories": stories}).to_string())), @"");
    let stories = json!({"stories": [{"id": "A", "title": "Dig", "status": "open"}, {"id": "B", "title": "Buy"},
                                     {"id": "C", "title": "Sow", "dependsOn": ["A"]}, {"id": "D", "status": "done"}]});
    assert_snapshot!(summary(&import("prd.json", &stories.to_string())), @"");
}

#[test]
fn github_issues_wait_for_their_blockers_and_not_for_what_they_mention() {
    let url = |repository, number| format!("https://github.com/sam/{repository}/issues/{number}");
    let blockers = json!({"totalCount": 2, "nodes": [{"number": 1, "state": "OPEN", "url": url("garden", 1)},
                                                     {"number": 2, "state": "OPEN", "url": url("shed", 2)}]});
    let mut issues = json!([
        {"number": 6, "title": "Why clay?", "labels": [{"name": "type: question"}]},
        {"number": 5, "title": "Sell", "state": "CLOSED", "stateReason": "NOT_PLANNED"},
        {"number": 4, "title": "Pick", "body": "Depends on #2 and #3.\r\n\r\n- [ ] Basket is full"},
        {"number": 3, "title": "Water", "body": null, "blockedBy": blockers},
        {"number": 2, "title": "Sow", "body": "Like #1, and not blocked by #3."},
        {"number": 1, "title": "Dig", "state": "OPEN"},
    ]);
    issues
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|issue| issue["url"] = url("garden", issue["number"].as_u64().unwrap()).into());
    assert_snapshot!(summary(&import("issues.json", &issues.to_string())), @"");
}

#[test]
fn a_thin_export_of_issues_is_warned_of() {
    let issues: Vec<_> = (1..=30).map(|number| json!({"number": number, "title": "Weed"})).collect();
    assert_snapshot!(import("issues.json", &json!(issues).to_string()).warnings.join("\n"), @"");
}
