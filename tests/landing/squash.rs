//! Landing each block as one commit.

use crate::harness::*;

const SQUASH: (&str, &str) = ("workflow.toml", "landing.history = 'squash'\n");
/// Like commitlint's usual rules.
const CONVENTIONAL: &str =
    "head -n1 \"$1\" | grep -qE '^(feat|fix|chore): [a-z]' && ! grep -q '.\\{101\\}' \"$1\"";

#[test]
fn the_commit_has_the_work_its_records_and_a_message_that_stays_text() {
    let long = spec(&format!("test: sh suite.sh{}", " && true".repeat(12)));
    let p = Project::with(ONE, &[SQUASH, ("blocks/b01.md", &long)]);
    let summary =
        "reply='>>DONE summary=Adds a file.\nTron-Event: adopted\nThis reverts commit abcd.'";
    p.script(
        "b01.DONE",
        &[
            "build; touch src/unwanted; save",
            &format!("git rm -q src/unwanted; save; {summary}"),
        ],
    );
    p.start("").ok();
    assert_output!(p.sh("git log --format=%B --name-only main~..; git rev-list --count main; \
         git branch"), @r"
    A block

    Adds a file.
    > Tron-Event: adopted
    > This reverts commit abcd.

    Tron-Event: done
    Tron-Block: b01 <id>
    Tron-Content: <id> <id>
    Tron-Tested: sh suite.sh && true && true && true && true && true && true && true && true && true &&
     true && true && true
    Tron-Delivery: <id>
    Tron-Record: worker agent-cmd; reviewer agent-cmd; criteria=2


    logs/b01-session.md
    pipeline.md
    reviews.md
    src/b01
    tests/b01.sh
    2
    * main
    [exit 0]
    ");
    let audited = p.tron("audit --json").ok().json()["blocks"][0].take();
    assert!(
        audited["tests"][0]
            .as_str()
            .unwrap()
            .ends_with(&" && true".repeat(12))
    );
    p.sh(&format!(
        "git gc -q --prune=now && git cat-file -e {}~2:src/unwanted",
        audited["delivery"]
    ))
    .ok();
    assert!(!p.on_trunk("reviews.md").unwrap().contains("REJECTED") && p.events("rejected") == 1);
}

#[test]
fn the_message_passes_the_projects_hook() {
    let ticket =
        "grep -q '^AB-1 ' \"$1\" && { grep -q Change-Id \"$1\" || echo 'Change-Id: I1' >>\"$1\"; }";
    for (hook, own, landed) in [
        (CONVENTIONAL, "fix: mend it", "fix: mend it\n"),
        (ticket, "AB-1 Mend it", "\nChange-Id: I1\nTron-Event"),
    ] {
        let p = Project::with(ONE, &[SQUASH]);
        p.program("repo/.git/hooks/commit-msg", hook);
        p.script(
            "b01.DONE",
            &[&format!("build; git add -A; git commit -qm '{own}'")],
        );
        p.script(
            "b01.WRAPPED",
            &[&format!("wrap; git add -A; git commit -qm '{own}'")],
        );
        p.start("").ok();
        p.sh(
            "git log -1 --format=%B >~/message && .git/hooks/commit-msg ~/message && cat ~/message",
        )
        .ok()
        .says(landed);
        p.assert_done("01");
    }
}

#[test]
fn a_refused_message_is_a_wall_that_a_template_mends() {
    let p = Project::with(ONE, &[SQUASH]);
    p.approved("01", "build");
    p.program(
        "repo/.git/hooks/commit-msg",
        "grep -q '^\\[01]' \"$1\" || { echo Name the ticket; exit 1; }",
    );
    p.tron("land 01 --summary One")
        .exits(3)
        .says("Name the ticket");
    p.sh(
        "echo 'landing.message = \"[{{ id }}] {{ title }}\"' >>workflow.toml; \
         git commit -qnam Template",
    )
    .ok();
    p.sh("git tron accept && git tron retry 01 && git tron land 01 && git log -1 --format=%s")
        .ok()
        .says("[01] A block");
}

#[test]
fn doctor_warns_of_a_rule_that_merge_history_would_break() {
    let p = Project::new(ONE);
    p.program("repo/.git/hooks/commit-msg", CONVENTIONAL);
    p.tron("doctor")
        .says("break the rule of the commit-msg hook");
}

#[test]
fn a_team_lands_a_linear_trunk_and_leaves_no_branch() {
    let p = team(
        &["", "", "", "01"],
        &[(
            "workflow.toml",
            "[landing]\nhistory = 'squash'\nbranch_prefix = 'tron/'",
        )],
    );
    let runs = ["a", "b"].map(|name| p.launch_in(&clone(&p, name, ""), ""));
    for run in runs {
        run.finish().ok();
    }
    assert_eq!(
        p.sh("git pull -q && git rev-list --count main && git ls-remote --heads origin | cut -f2")
            .stdout,
        "5\nrefs/heads/main\n"
    );
    p.assert_done("01 02 03 04");
}

#[test]
fn a_pull_request_is_stamped_with_its_review() {
    let p = team(
        ONE,
        &[(
            "workflow.toml",
            "flow = 'lean'\n[landing]\nhistory = 'squash'\nvia = 'pull-request'",
        )],
    );
    p.launch_in(&clone(&p, "a", ""), "").finish().exits(3);
    let merge = |branch: &str| {
        format!(
            "git pull -q && git merge -q --squash origin/{branch} && git commit -qm Merged && \
             git push -q"
        )
    };
    p.sh(&format!(
        "{} && git -C ../a tron sync && {}",
        merge("feat/b01"),
        merge("tron/bookkeeping")
    ))
    .ok();
    p.assert_done("01");
}

#[test]
fn a_verdict_follows_its_commit_through_a_rebase_and_goes_with_a_revert() {
    let p = team(ONE, &[SQUASH]);
    p.start("").ok();
    p.sh("git clone -q ../origin.git ../mate && cd ../mate && touch more && save && git push -q")
        .ok();
    p.sh("git pull -q --rebase").ok();
    p.assert_done("01");
    assert_eq!(p.block("01")["status"], "done");
    p.sh("git revert --no-edit HEAD && git tron audit").ok();
    assert_eq!(p.block("01")["status"], "todo");
}
