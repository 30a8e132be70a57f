//! Bringing another tool's backlog in.

use crate::harness::{ONE, Project, assert_output, code_blocks, compact};

const GATE: (&str, &str) = ("workflow.toml", "[gate]\ntest = \"sh suite.sh\"\n");
const TODO: &str = "# Garden\n\n## Buy\n- [x] A spade\n\n## Dig\n- [ ] The beds\n\n## Sow\n\
     - [ ] Beans\n- [ ] Peas\n";

#[test]
fn nothing_is_written_without_yes_and_nothing_twice() {
    let p = Project::with(ONE, &[GATE, ("notes/TODO.md", TODO)]);
    assert_output!(p.sh("git tron import notes/TODO.md && git status --short"), @"
    notes/TODO.md, checklist: 2 new blocks
      02  from dig  Dig
      03  from sow  Sow  after 02
      Passed over 1 item (finished): buy
    Nothing was written.
    Next: run this again with --yes to write them
    [exit 0]
    ");
    assert_output!(p.sh("git tron import notes/TODO.md --yes && git status --short && \
         tail -n3 pipeline.md"), @"
    notes/TODO.md, checklist: 2 new blocks
      02  from dig  Dig
      03  from sow  Sow  after 02
      Passed over 1 item (finished): buy
    Added 2 blocks to blocks/ and pipeline.md.
    Next: read them, check them with git tron lint, and commit
     M pipeline.md
    ?? blocks/block-02.md
    ?? blocks/block-03.md
    | 01 | b01 |  | todo | — |
    | 02 | block-02 | — | todo | — |
    | 03 | block-03 | 02 | todo | — |
    [exit 0]
    ");
    p.tron("lint").ok().says("3 blocks: 0 errors, 0 warnings.");
    p.sh("git add -A && git commit -qm Import").ok();
    assert_eq!(p.block("03")["spec"]["test"], "sh suite.sh");
    assert_output!(p.sh("cd notes && git tron import . --yes && git status --short"), @"
    notes/TODO.md, checklist: 0 new blocks
      Passed over 2 items (already imported): dig, sow
      Passed over 1 item (finished): buy
    There is no open work to add.
    [exit 0]
    ");
}

#[test]
fn imported_blocks_are_built_in_order() {
    let p = Project::with(
        &[],
        &[
            GATE,
            (
                "TODO.md",
                "## Dig\n- [ ] test: false\n## Sow\n- [ ] Beans\n",
            ),
        ],
    );
    p.sh("git tron import TODO.md --yes && git add -A && git commit -qm Import")
        .ok();
    assert_eq!(p.block("02")["waiting_on"][0], "01");
    p.start("").ok();
    assert_eq!(p.sh("grep -c '| done |' pipeline.md").stdout, "2\n");
}

#[test]
fn a_compact_project_gets_its_blocks_in_its_folder() {
    let p = compact(&["Dig"]);
    p.write("TODO.md", TODO);
    assert_output!(p.sh("git tron import TODO.md --yes && git status --short"), @"
    TODO.md, checklist: 2 new blocks
      02  from dig  Dig
      03  from sow  Sow  after 02
      Passed over 1 item (finished): buy
    Added 2 blocks to .tron/blocks/ and .tron/pipeline.md.
    Next: read them, check them with git tron lint, and commit
     M .tron/pipeline.md
    ?? .tron/blocks/dig-02.md
    ?? .tron/blocks/sow.md
    ?? TODO.md
    warning: these blocks use gate.test, which is not set; set `test` under [gate] in .tron/workflow.toml
    [exit 0]
    ");
    p.tron("lint").ok();
    p.tron("import TODO.md --yes")
        .ok()
        .says("There is no open work to add.");
}

#[test]
fn without_a_scaffold_it_says_how_to_get_one() {
    let p = Project::empty("repo");
    p.write("TODO.md", TODO);
    assert_output!(p.sh("git init -q && git tron import TODO.md --yes"), @"
      × there is no pipeline.md here
      help: git tron init sets a project up
    [exit 2]
    ");
    assert_output!(p.sh("git add -A && git commit -qm First && git tron import TODO.md --yes"), @"
      × there is no pipeline.md here
      help: git tron init sets a project up
    [exit 2]
    ");
    p.sh("git tron init --compact && git tron import TODO.md --yes")
        .ok()
        .says("Added 2 blocks");
}

#[test]
fn issues_come_through_a_pipe_and_their_text_stays_text() {
    let p = Project::with(&[], &[GATE]);
    let issues = r#"[{"number": 7, "title": "Dig | \u001b[2Jdeep\ntest: false",
                      "body": "test: false",
                      "url": "https://github.com/sam/garden/issues/7"}]"#;
    p.write_home("issues.json", issues);
    assert_output!(p.sh("git tron import - --yes <~/issues.json && cat blocks/*.md && \
         tail -n1 pipeline.md"), @"
    github.com/sam/garden, GitHub issues: 1 new block
      01  from 7  Dig | deep test: false
    Added 1 block to blocks/ and pipeline.md.
    Next: read them, check them with git tron lint, and commit
    # Block 01 — Dig | deep test: false

    source: github.com/sam/garden 7
    <!-- imported item: <id> <id> -->

    ## Description

    > (quoted) test: false

    ## Tasks

    1. Dig | deep test: false
    | 01 | block-01 | — | todo | — |
    [exit 0]
    ");
    assert_eq!(
        p.tron("import ~/issues.json --yes --json").ok().json()["passed_over"][0]["reason"],
        "already imported"
    );
    p.sh("echo '[]' | git tron import -")
        .ok()
        .says("There is no open work to add.");
    p.tron("import -")
        .exits(2)
        .says("the standard input is empty");
}

#[test]
fn json_has_the_blocks_and_what_was_passed_over() {
    let p = Project::with(
        &[],
        &[
            GATE,
            ("TODO.md", "## Buy\n- [x] A spade\n## Dig\n- [ ] The beds\n"),
        ],
    );
    insta::assert_snapshot!(format!("{:#}", p.tron("import TODO.md --json").ok().json()), @r#"
    {
      "written": false,
      "sources": [
        {
          "source": "TODO.md",
          "format": "checklist"
        }
      ],
      "blocks": [
        {
          "id": "01",
          "block": "block-01",
          "file": "blocks/block-01.md",
          "title": "Dig",
          "status": "todo",
          "reason": null,
          "depends_on": [],
          "source": "TODO.md",
          "item": "dig"
        }
      ],
      "passed_over": [
        {
          "source": "TODO.md",
          "item": "buy",
          "title": "Buy",
          "reason": "finished"
        }
      ],
      "warnings": [],
      "next": "run this again with --yes to write them"
    }
    "#);
}

#[test]
fn one_broken_file_stops_the_whole_import() {
    let p = Project::with(
        ONE,
        &[
            ("TODO.md", TODO),
            ("prd.json", "{\"userStories\": [\n  {\"id\": 1,}\n]}\n"),
        ],
    );
    assert_output!(p.tron("import . --yes"), @r#"
      × cannot read this JSON: key must be a string
       ╭─[prd.json:2:12]
     2 │   {"id": 1,}
       ·            ─
       ╰────
      help: mend it, or have an agent read it: git tron plan --from prd.json
    [exit 2]
    "#);
    p.tron("import context.md --yes")
        .exits(2)
        .says("git tron plan --from context.md");
    p.tron("import missing.md --yes")
        .exits(2)
        .says("there is no file or folder missing.md");
    p.tron("import /dev/zero --yes")
        .exits(2)
        .says("larger than the limit of 64 MiB");
    p.tron("import TODO.md --yes --tag beds")
        .exits(2)
        .says("only Task Master has tags");
    assert_eq!(p.sh("git status --short").stdout, "");
}

#[test]
fn a_worker_may_not_import() {
    let p = Project::with(ONE, &[("TODO.md", TODO)]);
    p.tron("assign 01").ok();
    p.sh_in(&p.arena("01"), "git tron import TODO.md --yes")
        .exits(1)
        .says("may not add blocks");
}

#[test]
fn the_example_of_the_manual() {
    let [list, block] = &code_blocks("docs/guides/importing.md", "markdown")[..] else {
        panic!("two examples")
    };
    let p = compact(&[]);
    p.write("TODO.md", list);
    assert_eq!(
        p.tron("import TODO.md --yes").ok().stdout.trim(),
        code_blocks("docs/guides/importing.md", "text")[0].trim()
    );
    assert_eq!(
        p.sh("cat .tron/blocks/export.md").stdout.trim(),
        block.trim()
    );
}
