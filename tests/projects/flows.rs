//! A project's own phases, personas and prompts.

use crate::harness::{ONE, Project};

/// The default flow with the audit that the manual adds.
fn audited() -> String {
    let default = include_str!("../../src/project/default-flow.toml")
        .replace("next = \"merge\"", "next = \"audit\"");
    format!(
        "version = 1\nname = \"audited\"\n{default}{}",
        crate::harness::code_blocks("docs/reference/flows.md", "toml")[0]
    )
}

#[test]
fn a_second_verdict_must_be_on_the_content_that_lands() {
    for flow in ["", "--train"] {
        let p = Project::with(ONE, &[("workflow.toml", &audited())]);
        p.script(
            "b01.APPROVED",
            &[":", "reply='>>REJECTED findings=1. add more'", ":"],
        );
        p.script("b01.DONE", &["honest", "touch src/more; save"]);
        p.start(flow).ok();
        assert!(p.prompt("b01.APPROVED").contains("You are the auditor"));
        assert_eq!(
            p.tron("audit --json").json()["blocks"][0]["reviewed_by"][0],
            "auditor agent-cmd"
        );
        assert_eq!(
            p.sh("grep phase: reviews.md | cut -c10-").stdout,
            "review\naudit\nreview\naudit\n"
        );
    }
}

#[test]
fn lint_prints_the_flow() {
    insta::assert_snapshot!(Project::with(ONE, &[("workflow.toml", &audited())]).tron("lint \
         --mermaid"), @r#"
    flowchart LR
      p0["build (worker)"]
      p1["review (reviewer)"]
      p2["audit (auditor)"]
      subgraph window
        p3["merge (worker)"]
        p4["wrap (worker)"]
      end
      p0 -->|DONE, CONFIRMED| p1
      p1 -->|APPROVED| p2
      p1 -.->|REJECTED| p0
      p2 -->|APPROVED| p3
      p2 -.->|REJECTED| p0
      p3 -->|MERGED| p4
      p4 -->|WRAPPED| landed
    [exit 0]
    "#);
}

#[test]
fn personas_and_prompts_can_be_added_and_replaced() {
    let workflow = audited().replace("\"auditor\"", "\"skeptic\"");
    let files = [
        ("workflow.toml", &*workflow),
        (".tron/personas/skeptic.md", "Doubt {{ block }}."),
        (".tron/prompts/wrap_assign.md", "Write {{ log }}."),
    ];
    let p = Project::with(ONE, &files);
    p.start("").ok();
    assert!(
        p.prompt("b01.APPROVED").contains("Doubt b01.")
            && p.prompt("b01.WRAPPED")
                .contains("Write logs/b01-session.md.")
    );
    for broken in ["Fine.\n{% if %}", "Fine.\n{{ no_such_name }}"] {
        p.write(".tron/prompts/fix.md", broken);
        p.tron("lint").exits(2).says(".tron/prompts/fix.md:2");
    }
}
