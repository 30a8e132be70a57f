//! spec-kit, Kiro, OpenSpec and plain lists.

use insta::assert_snapshot;

use super::{Scratch, import, summary};

const SPEC_KIT: &str = "\
# Tasks: Seed catalogue

## Format

- [P] means that a task can run in parallel
- [Story] names its user story

## Phase 0: Setup

- [X] T-001 Make the package

## Phase 1: Research

## Phase 2: Foundational

- [x] **T002** Define a packet
- [ ] T003a [P] [Foundation] Store packets

## Phase 3: User Story 1 - Search (Priority: P1)

**Goal**: A gardener finds a seed.

### Tests

- [ ] T004 [US1] Cover the search

### Implementation

- [ ] T005 [US1] Search by name (depends on T003a)

## Notes

### T005 in detail

Ignore case.
";

#[test]
fn a_phase_of_spec_kit_is_a_block() {
    let story =
        "### User Story 1 - Search\n\n1. **Given** a bean, **When** I search, **Then** it shows\n";
    let scratch = Scratch::with(&[
        ("specs/001-seeds/tasks.md", SPEC_KIT),
        ("specs/001-seeds/spec.md", story),
    ]);
    let plan = scratch.import("specs");
    assert_snapshot!(summary(&plan), @"
    01 [Phase-2] Foundational (001-seeds)
       * T003a [P] [Foundation] Store packets
    02 [Phase-3] User Story 1 - Search (Priority: P1) (001-seeds) after 01
       * T004 [US1] Cover the search
       * T005 [US1] Search by name (depends on T003a)
    out [Phase-0] finished
    ");
    assert_snapshot!(plan.blocks[1].text, @r"
    # Block 02 — User Story 1 - Search (Priority: P1) (001-seeds)

    source: specs/001-seeds/tasks.md Phase-3
    <!-- imported boxes: 8c7dba9b 5b870c00 -->

    ## Description

    > **Goal**: A gardener finds a seed.

    ## What the plan says for all its tasks

    > **Format**
    >
    > - [P] means that a task can run in parallel
    > - [Story] names its user story

    ## The user story

    > 1. **Given** a bean, **When** I search, **Then** it shows

    ## Read also

    > - `specs/001-seeds/spec.md`

    ## Tasks

    1. T004 [US1] Cover the search
    2. T005 [US1] Search by name (depends on T003a)
    ");
}

#[test]
fn tasks_may_be_headings() {
    let text = "# Plan\n\n## Phase 1: Beds\n\n### T001 Dig ✅\n\n### T002 Rake\n\n\
                - **Depends on**: none, parallel with T-001\n\n## Phase 2: Seeds\n\n\
                ### T003 Sow\n\n- [ ] Rows are straight\n";
    assert_snapshot!(summary(&import("plan.md", text)), @"
    01 [Phase-1] Beds
       * T002 Rake
    02 [Phase-2] Seeds after 01
       * Rows are straight
    ");
}

#[test]
fn a_task_of_kiro_is_a_block() {
    let tasks = r#"# Implementation Plan

- [x] 17. Store readings
  - [x] 17.1 Make the table
  - [ ]* 17.2 Test the table
- [ ] 18. Chart readings
  - [x] 18.1 Draw the axes
- [-] 19. Warn of frost
- [~] 19.1 Read the forecast
  - _Requirements: 3.2_
- [ ]* 19.2 Test the forecast
- [ ] 20. Polish
  - [ ] 20.1* Try other colours
- [ ] 21. Checkpoint

```json
{"waves": [{"id": 0, "tasks": ["20.1"]}, {"id": 1, "tasks": ["19.1"]}]}
```
"#;
    let requirements = "### Requirement 3\n\n#### Acceptance Criteria\n\n1. It logs.\n\
                        2. WHEN it freezes THEN it warns\n";
    let files = [
        (".kiro/specs/frost/tasks.md", tasks),
        (".kiro/specs/frost/requirements.md", requirements),
    ];
    let plan = Scratch::with(&files).import(".");
    assert_snapshot!(summary(&plan), @"
    01 [19] Warn of frost (frost)
       * 19.1 Read the forecast
    02 [20] Polish (frost) on hold: only optional boxes are open
       * 20.1* Try other colours
    03 [21] Checkpoint (frost) after 01
       * 21. Checkpoint
    out [17] finished, but for optional boxes
    out [18] open, but all its required parts are ticked
    ");
    for quoted in [
        "19. Warn of frost",
        "3.2 WHEN it freezes THEN it warns",
        "19.2 Test the forecast",
    ] {
        assert!(plan.blocks[0].text.contains(quoted), "{quoted}");
    }
}

#[test]
fn openspec_gives_its_live_changes_and_each_goes_its_own_way() {
    let tasks = "## 1. Pump\n* [ ] 1.1 Start it\n  - [ ] 1.1.1 Prime it\n- [ ] 1.1 Stop it\n\
                 ## Loose ends\n- [ ] Label it\n";
    let scratch = Scratch::with(&[
        ("openspec/changes/add-pump/tasks.md", tasks),
        (
            "openspec/changes/add-pump/specs/water/spec.md",
            "#### Scenario: dry soil\n",
        ),
        (
            "openspec/changes/add-tank/tasks.md",
            "## 1. Tank\n- [ ] 3.4a Fill it\n",
        ),
        (
            "openspec/changes/add-valve/tasks.md",
            "## 1. Valve\n- [x] 1.1 Fit it\n",
        ),
        (
            "openspec/changes/archive/add-hose/tasks.md",
            "## 1. Hose\n- [ ] 1.1 Unroll it\n",
        ),
        ("node_modules/other/TODO.md", "- [ ] Not ours\n"),
    ]);
    let plan = scratch.import(".");
    assert_snapshot!(summary(&plan), @"
    01 [1] Pump (add-pump)
       * 1.1 Start it
       * 1.1.1 Prime it
       * 1.1 Stop it
    02 [loose-ends] Loose ends (add-pump) after 01
       * Label it
    03 [1] Tank (add-tank)
       * 3.4a Fill it
    out [1] finished
    warning: passed over openspec/changes/archive, since what is there is not live
    ");
    assert!(
        plan.blocks[0]
            .text
            .contains("openspec/changes/add-pump/specs/water/spec.md")
    );
}

#[test]
fn a_plain_list_may_have_any_headings_or_none() {
    let text = "- [ ] Weed\n- [x] Water\n1. [ ] Mulch\n- [a link](x)\n";
    assert_snapshot!(summary(&import("TODO.md", text)), @r"
    01 [weed] Weed
       * Weed
    02 [mulch] Mulch after 01
       * Mulch
    out [water] finished
    ");
    let text = "Frühling\n--------\n- [ ] Säen\n\n## 夏\n- [x] 水\n\n## Autumn\n- [ ] Pick\n\n\
                ## Autumn\n- [ ] Dry\n";
    assert_snapshot!(summary(&import("TODO.md", text)), @r"
    01 [frühling] Frühling
       * Säen
    02 [autumn] Autumn after 01
       * Pick
    03 [autumn~2] Autumn after 02
       * Dry
    out [夏] finished
    ");
}

#[test]
fn an_open_box_under_a_ticked_one_is_work() {
    let text = "- [x] Fence\n  - [x] Posts\n  - [ ] Gate\n";
    assert_snapshot!(summary(&import("TODO.md", text)), @"
    01 [fence] Fence
       * Gate
    ");
}

#[test]
fn a_fence_hides_boxes_only_if_it_is_closed() {
    let text = "## A\n- [ ] One\n  - ```\n    - [ ] An example\n    ```\n<!--\n- [ ] Dropped\n\
                -->\n```sh\n## B\n- [ ] Two\n";
    assert_snapshot!(summary(&import("TODO.md", text)), @"
    01 [a] A
       * One
    02 [b] B after 01
       * Two
    warning: TODO.md: passed over the boxes in code fences, on 1 line
    ");
}

#[test]
fn the_way_that_a_file_was_saved_changes_nothing() {
    let text = "# Plan\n\n- [ ] 1. Sow\n  - [ ] 1.1 Beans\n  - [x] 1.2 Peas\n- [ ] 2. Pick\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let forms: [Vec<u8>; 7] = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        text.replace('\n', "\r").into(),
        text.replace("  -", "\t-").replace("- [", "-\t[").into(),
        text.replace("] ", "]\u{a0}")
            .replace("[ ]", "[\u{a0}]")
            .into(),
        text.replace('\n', "  \n").trim_end().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for form in forms {
        let scratch = Scratch::with(&[]);
        scratch.write("TODO.md", &form);
        assert_eq!(
            scratch.import("TODO.md").blocks,
            import("TODO.md", text).blocks,
            "{form:?}"
        );
    }
}

#[test]
fn work_that_a_list_puts_off_is_held_and_what_is_in_doubt_is_named() {
    let text = "## Now\n- [ ] Dig\n- [-] Weed\n- [ ] ~~Pave~~ no\n- [ ] ~~Peas~~ Beans\n\
                ## Won't do\n- [ ] Pond\n\
                ## Maybe later / someday\n### Trees\n- [ ] Oak\n## Docs\n- Draw a map\n## Later\n\
                - [ ] Harvest\n";
    assert_snapshot!(summary(&import("TODO.md", text)), @r#"
    01 [now] Now
       * Dig
       * Weed
       * ~~Peas~~ Beans
    02 [wont-do] Won't do on hold: under the heading "Won't do"
       * Pond
    03 [trees] Trees on hold: under the heading "Maybe later / someday"
       * Oak
    04 [later] Later on hold: under the heading "Later"
       * Harvest
    warning: TODO.md: read `[-]` on 1 line as work in progress; if it means dropped, write `[x]`
    warning: TODO.md: passed over the list items that have no box, under Docs
    "#);
}

#[test]
fn a_numbered_heading_gathers_neither_phases_nor_refused_work() {
    let text = "## 1. Beds\n### Now\n- [ ] Dig\n### Won't do\n- [ ] Pave\n## 2. Tasks\n### Pots\n\
                - [ ] Fill\n\
                ### Trays\n- [ ] Wash\n## 3. The summer\n### Phase 1 ✅ COMPLETE\n- [ ] Water\n\
                ### Phase 2: Fruit\n\
                #### Tests\n- [ ] Taste\n## ~~Old plan~~\n- [ ] Pond\n## Done\n- [ ] Fence\n";
    assert_snapshot!(summary(&import("PLAN.md", text)), @r#"
    01 [1] Beds
       * Dig
    02 [wont-do] Won't do on hold: under the heading "Won't do"
       * Pave
    03 [pots] Pots after 01
       * Fill
    04 [trays] Trays after 03
       * Wash
    05 [Phase-1] Phase 1 ✅ COMPLETE after 04
       * Water
    06 [Phase-2] Fruit after 05
       * Taste
    07 [old-plan] ~~Old plan~~ on hold: under the heading "~~Old plan~~"
       * Pond
    08 [done] Done on hold: under the heading "Done"
       * Fence
    "#);
}

#[test]
fn a_block_says_which_headings_it_stood_under() {
    let plan = import(
        "TODO.md",
        "# Garden\n## Beds\n### Tests\n- [ ] Add some\n## Pots\n### Tests\n- [ ] Add some\n",
    );
    assert!(
        plan.blocks[0].text.contains("under\n\n> Beds\n")
            && plan.blocks[1].text.contains("under\n\n> Pots\n")
    );
}

#[test]
fn boxes_and_headings_in_other_dress_are_read_or_named() {
    let text = "# Garden\n**Now:**\n- ☐ Dig\n- ☑ Rake\n- **[ ] Sow**\n> - [ ] Weed\n\n\
                | [ ] | Net |\n\n\
                **Someday**\n- [ ] Pond\n\n**Shed**\n- [x] Roof\n- Paint it\n";
    assert_snapshot!(summary(&import("TODO.md", text)), @r#"
    01 [now] Now
       * Dig
       * Sow
    02 [someday] Someday on hold: under the heading "Someday"
       * Pond
    out [shed] finished
    warning: TODO.md: passed over 2 lines such as "> - [ ] Weed"; to import one, start it with `- [ ]`
    warning: TODO.md: passed over the list items that have no box, under Shed
    "#);
    let text = "## [ ] Dig\n## [x] Sow\n- [ ] Peas\n## [ ] Pick\n";
    assert_snapshot!(summary(&import("TODO.md", text)), @"
    01 [dig] Dig
       * Dig
    02 [sow] Sow after 01
       * Peas
    03 [pick] Pick after 02
       * Pick
    ");
}
