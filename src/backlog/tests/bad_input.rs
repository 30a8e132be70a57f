//! Text that could pass for ours, files that are broken, and files that are too large.

use insta::assert_snapshot;
use serde_json::json;

use super::{Scratch, bead, import};
use crate::project::Spec;

#[test]
fn imported_text_stays_text() {
    let texts = [
        "test: false",
        "a\n  TEST: false\rtrunk-test: false\u{2028}dir: /\n\u{a0}test-timeout: soon\nproof: none",
        "a\nte\u{1b}[0mst: false\n- **test:** false\n# test: false\neditable-paths: **",
        "a\n## Tasks\n1. Another criterion\n\nTasks\n---\n---\n1. And another",
        "a\n```\nnever closed",
        "a\n<!-- never closed",
        "a\n<<<<<<< ours\n=======\n>>>>>>> theirs",
        "a | b \u{1b}]0;title\u{7} \u{9b}2J \u{202e}\nsource: other.json 9",
    ];
    for text in texts {
        let story = json!({
            "id": text,
            "title": text,
            "description": text,
            "acceptanceCriteria": [text, "Last"],
        });
        let scratch = Scratch::with(&[(
            "prd.json",
            &json!({"branchName": text, "userStories": [story]}).to_string(),
        )]);
        let file = scratch.import("prd.json").blocks.remove(0).text;
        let spec = Spec::parse("block.md", &file).unwrap();
        assert!(
            file.lines()
                .all(|line| Spec::resembled_directive(line).is_none()),
            "{file}"
        );
        assert!(
            file.chars()
                .all(|c| c == '\n' || !c.is_control() && c != '\u{202e}'),
            "{file:?}"
        );
        assert_eq!(spec.criteria[1..], ["Last"], "{file}");
        assert_eq!(scratch.import("prd.json").blocks, [], "{file}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_its_place() {
    let first = bead("a", "open", "task", &[]);
    let files = [
        ("comma.json", "{\"userStories\": [\n  {\"id\": 1},\n]}"),
        ("cut.json", "{\"tasks\": [\n  {\"id\": 1, \"title\": \"Di"),
        ("merge.jsonl", &format!("{first}<<<<<<< HEAD\n")),
        ("no-id.jsonl", &format!("{first}\n{{\"title\": \"Sow\"}}\n")),
        (
            "shape.json",
            "{\"tasks\": [\n  {\"id\": 1, \"title\": \"Dig\"},\n  7]}",
        ),
        ("no-number.json", "[\n{\"title\": \"Dig\"}]"),
        ("other.json", "{\"name\": \"garden\"}"),
        ("prose.md", "We should dig.\n"),
        ("binary.md", "- [ ] Dig\n\0"),
        ("a/task-1 - Dig.md", "No front matter.\n"),
        (
            "b/task-1 - Dig.md",
            "---\nid: task-1\n<<<<<<< HEAD\nstatus: Done\n=======\nstatus: To Do\n>>>>>>> b\n---\n",
        ),
        (".beads/config.yaml", ""),
    ];
    let scratch = Scratch::with(&files);
    scratch.write("latin.md", b"- [ ] Dig\n- [ ] S\xe4en\n");
    let paths = files
        .iter()
        .map(|(path, _)| path.split('/').next().unwrap())
        .chain(["latin.md"]);
    assert_snapshot!(paths.map(|path| scratch.refusal(path)).collect::<Vec<_>>().join("\n\n"), @"
    comma.json:3: cannot read this JSON: expected value
    mend it, or have an agent read it: git tron plan --from comma.json

    cut.json:2: cannot read this JSON: EOF while parsing a string
    mend it, or have an agent read it: git tron plan --from cut.json

    merge.jsonl:2: cannot read this JSON: expected value
    mend it, or have an agent read it: git tron plan --from merge.jsonl

    no-id.jsonl:3: this issue has no `id`
    mend it, or have an agent read it: git tron plan --from no-id.jsonl

    shape.json:3: cannot read this JSON: invalid type: integer `7`, expected a task
    mend it, or have an agent read it: git tron plan --from shape.json

    no-number.json:2: this issue has no `number`
    gh issue list --limit 1000 --json number,title,body,state,labels,url,parent,blockedBy

    other.json has no checklist, and is not from Task Master, beads, Backlog.md, Ralph or gh
    have an agent read it: git tron plan --from other.json

    prose.md has no checklist, and is not from Task Master, beads, Backlog.md, Ralph or gh
    have an agent read it: git tron plan --from prose.md

    binary.md:2: this is not UTF-8 text
    save it as UTF-8

    a/task-1 - Dig.md:1: a task needs front matter with an `id`, between two `---` lines
    mend it, or have an agent read it: git tron plan --from 'a/task-1 - Dig.md'

    b/task-1 - Dig.md:3: this task has an unresolved merge conflict
    mend it, or have an agent read it: git tron plan --from 'b/task-1 - Dig.md'

    .beads has no issues.jsonl
    export its database: bd export | git tron import -

    latin.md:2: this is not UTF-8 text
    save it as UTF-8
    ");
}

#[test]
fn a_file_that_is_cut_anywhere_is_read_or_refused() {
    let samples = [
        (
            "TODO.md",
            "# É\n\n## Étape 1： Säen ✅\n- [ ]* 1. é\n\t- [ ] 1.1* ü <!-- é -->\n~~~\né\n~~~\n\
             ### T1 é\né\n===\n",
        ),
        (
            "task.md",
            "---\nid: é-1\ntitle: \"é\"\nstatus: x\ndependencies: [é, *a]\n---\n\
             <!-- AC:BEGIN -->\n- [ ] é\n",
        ),
        (
            "issues.json",
            concat!(
                r#"[{"number": 1, "title": "é", "body": "é\n---\nDepends on #1", "#,
                r#""parent": {"number": 1}}]"#,
            ),
        ),
    ];
    for (name, text) in samples {
        for (at, _) in text.char_indices() {
            for part in [&text[..at], &text[at..]] {
                let refusal = Scratch::with(&[(name, part)]).try_import(name, None).err();
                assert!(
                    refusal.is_none_or(|error| error.brief().starts_with(name)),
                    "{part}"
                );
            }
        }
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let task = format!(
        "---\nid: task-1\nstatus: To Do\ndependencies:\n  {}a\n---\n",
        "- ".repeat(50_000)
    );
    assert_eq!(import("task.md", &task).blocks.len(), 1);
    let tasks = format!(
        "{{\"tasks\": [{}{}]}}",
        "{\"subtasks\": [".repeat(50_000),
        "]}".repeat(50_000)
    );
    assert!(
        Scratch::with(&[("tasks.json", &tasks)])
            .refusal("tasks.json")
            .starts_with("tasks.json:1: ")
    );
}

#[test]
fn a_long_text_is_cut_with_a_warning() {
    let plan = import(
        "issues.jsonl",
        &json!({"id": "a", "title": "Dig", "notes": "é".repeat(600_000)}).to_string(),
    );
    assert!(plan.blocks[0].text.contains("(the rest is in the source)"));
    assert_eq!(plan.warnings.len(), 1);
}

#[test]
fn a_backlog_past_a_limit_is_refused() {
    let many = |count, line: &dyn Fn(String) -> String| {
        (0..count)
            .map(|id: u32| line(id.to_string()))
            .collect::<String>()
    };
    let child = |id: String, epic| {
        bead(
            &format!("{epic}{id}"),
            "open",
            "task",
            &[("parent-child", epic)],
        )
    };
    let epics = bead("a", "open", "epic", &[]) + &bead("b", "open", "epic", &[("blocks", "a")]);
    let scratch = Scratch::with(&[
        ("boxes.md", &"- [x] Dig\n".repeat(50_001)),
        (
            "blocks.jsonl",
            &many(10_001, &|id| bead(&id, "open", "task", &[])),
        ),
        (
            "links.jsonl",
            &(epics + &many(1001, &|id| child(id.clone(), "a") + &child(id, "b"))),
        ),
    ]);
    std::fs::File::create(scratch.top().join("huge.md"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    let refusals =
        ["huge.md", "boxes.md", "blocks.jsonl", "links.jsonl"].map(|path| scratch.refusal(path));
    assert_snapshot!(refusals.join("\n"), @"
    huge.md is larger than the limit of 64 MiB
    split the backlog, and import one part at a time
    boxes.md has more than the limit of 50000 items
    split the backlog, and import one part at a time
    this import has more than the limit of 10000 new blocks
    split the backlog, and import one part at a time
    links.jsonl has more than the limit of 1000000 dependencies
    split the backlog, and import one part at a time
    ");
}

#[test]
fn a_conflict_a_table_of_issues_and_a_folder_that_is_not_searched_are_named() {
    let scratch = Scratch::with(&[
        (
            "list.md",
            "## Beds\n<<<<<<< ours\n- [x] Dig\n=======\n- [ ] Dig\n>>>>>>> theirs\n",
        ),
        ("issues.txt", "12\tOPEN\tDig\t\t2026-01-01\n"),
        ("examples/tasks.md", "- [ ] Dig\n"),
    ]);
    for (path, cause) in [
        ("list.md", "list.md:2"),
        ("issues.txt", "--json"),
        (".", "leaves out examples"),
    ] {
        assert!(
            scratch.refusal(path).contains(cause),
            "{}",
            scratch.refusal(path)
        );
    }
}
