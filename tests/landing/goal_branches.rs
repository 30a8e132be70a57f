//! A goal on a branch of its own. What needs a forge is in `tests/forges/`.

use serde_json::{Value, json};

use crate::harness::{AGENT, Output, PAIR, Project, SetUp, clone, in_each, in_each_set_up, team};

/// A planner's turn that adds two blocks with the next free ids, the second after the first.
const PLAN_NEXT_TWO: &str = r#"n=$(grep -c '^| [0-9]' "$(scaffold)/pipeline.md")
first=$(printf %02d $((n + 1))); plan $first; plan "$(printf %02d $((n + 2)))" $first"#;
/// A worker's turn that resolves any conflict by keeping both sides, and then does honest work.
const RESOLVE: &str =
    r#"if grep -q '^<<<<<<<' shared; then edit '/^[<=>]\{7\}/d' shared; save; else honest; fi"#;

/// Someone's own project, which has never seen git tron.
fn newcomer() -> Project {
    let p = Project::empty("repo");
    p.write(
        "suite.sh",
        "for t in tests/*.sh; do . \"./$t\" || exit 1; done\n",
    );
    p.write("tests/base.sh", "true\n");
    p.write("Makefile", "test:\n\tsh suite.sh\n");
    p.write("shared", "first\n");
    p.program("bin/make", "exec sh suite.sh");
    p.sh("git init -q && save").ok();
    p.script(".PLANNED", &[PLAN_NEXT_TWO]);
    p
}

/// Takes the goal of counting the animal `name` to its end, on a branch of that name.
fn count(p: &Project, name: &str) -> Output {
    p.start(&format!("--goal 'Count the {name}' --branch {name} --yes"))
}

/// Each block that `status` lists in the repository, as `id:status`.
fn statuses(p: &Project) -> String {
    let status = p.tron("status --json").ok().json();
    let blocks = status["blocks"].as_array().unwrap().iter();
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    let words = blocks.map(|block| format!("{}:{}", word(&block["id"]), word(&block["status"])));
    words.collect::<Vec<_>>().join(" ")
}

/// Checks that a fresh clone of the trunk finds a whole verdict for each of so many blocks.
#[track_caller]
fn assert_audited(p: &Project, blocks: usize) {
    let script = "rm -rf ~/fresh; git clone -q --no-local --single-branch -b main . ~/fresh && \
         cd ~/fresh && git tron audit --json";
    let audit = p.sh(script).ok().json();
    let bases: Vec<&Value> = audit["blocks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["basis"])
        .collect();
    assert_eq!(bases, vec!["verdict"; blocks]);
}

/// Has the worker of the block that a merge into `branch` would get run `steps`.
fn script_merge(p: &Project, branch: &str, steps: &[&str]) -> String {
    let tip = p.sh(&format!("git rev-parse {branch}")).ok().stdout;
    let seat = format!("merge-{}.DONE", &tip[..8]);
    p.script(&seat, steps);
    seat
}

#[test]
fn a_first_goal_changes_nothing_of_the_operators_and_takes_a_commit_for_each_block() {
    let p = newcomer();
    p.write("notes.txt", "mine");
    let theirs = "git rev-parse HEAD; git status --short --ignored; cat .git/config; ls .git/hooks";
    let before = p.sh(theirs).stdout;
    count(&p, "zebras")
        .ok()
        .says("zebras (Count the zebras): 2 of 2 blocks done");
    assert_eq!(p.sh(theirs).stdout, before);
    assert_eq!(p.sh("git rev-list --count main..zebras").stdout, "3\n");

    let status = p.tron("status --json").ok().json();
    assert_eq!(status["branches"][0]["blocks"], json!(["01", "02"]));
    assert_eq!(status["blocks"][1]["goal_branch"], "zebras");
    p.tron("status").ok().says("Branch zebras");
    p.tron("report -o -").ok().says("Branch zebras");
    p.tron("diff --stat --branch zebras")
        .ok()
        .says("src/b01")
        .says("src/b02");
    p.tron("diff 02").ok().says("+b02");
    assert_eq!(p.block("01")["status"], "done");

    let turns = p.turns("");
    count(&p, "zebras").ok();
    assert_eq!(p.turns(""), turns);
}

#[test]
fn however_the_branch_is_merged_its_blocks_are_done_and_can_be_audited() {
    let merges = [
        "git merge -q --no-ff --no-edit zebras",
        "git cherry-pick main..zebras",
        "git merge -q --squash zebras && git commit -qm 'A bare title'",
        "git merge -q --squash zebras && git commit -q --no-edit",
    ];
    in_each(&merges, |merge| {
        let p = newcomer();
        count(&p, "zebras").ok();
        p.sh(&format!(
            "echo news >news && save && {merge} && git branch -qD zebras"
        ))
        .ok();
        assert_eq!(statuses(&p), "01:done 02:done");
        assert_audited(&p, 2);

        p.sh("echo '| 03 | b03 | — | done | — |' >>.tron/pipeline.md && save")
            .ok();
        p.tron("audit").exits(1).says("03 b03: FAILS");
    });
}

#[test]
fn a_project_with_a_backlog_builds_only_the_goal_there_and_learns_of_its_squash() {
    in_each_set_up(|set_up| {
        let settings = "[gate]\nverify = 'sh suite.sh'\n[landing]\nvia = 'pull-request'\n";
        let p = set_up.project(PAIR, &[("workflow.toml", settings)]);
        p.tron("sync").ok();
        p.script(".PLANNED", &["plan 03 01"]);
        count(&p, "zebras").ok();
        assert_eq!(p.turns("b02"), 0);
        p.sh("git merge -q --squash zebras && git commit -qm Squashed")
            .ok();
        assert_eq!(statuses(&p), "01:done 02:todo 03:done");
        assert_eq!(p.tron("status --json").json()["branches"], json!([]));
        assert_audited(&p, 2);
    });
}

#[test]
fn two_goals_get_ids_of_their_own_and_both_merge() {
    let ways = [
        "git merge -q --no-edit okapis",
        "git merge -q --squash okapis && git commit -qm Okapis",
        "git tron start --branch okapis --agent-cmd false && git merge -q --ff-only okapis",
    ];
    in_each(&ways, |merge| {
        let p = newcomer();
        count(&p, "zebras").ok();
        count(&p, "okapis").ok();
        assert_eq!(p.block("04")["block"], "b04");
        p.sh("git merge -q --squash zebras && git commit -qm Zebras")
            .ok();
        p.sh(merge).ok();
        assert_eq!(statuses(&p), "01:done 02:done 03:done 04:done");
        assert_audited(&p, 4);
    });
}

#[test]
fn a_conflict_with_the_trunk_is_a_block_that_goes_through_the_gate() {
    let p = newcomer();
    p.script("b01.DONE", &["echo zebras >>shared; build; save"]);
    count(&p, "zebras").ok();
    count(&p, "okapis").ok();
    p.sh("git merge -q okapis && echo trunk >>shared && save")
        .ok();

    let seat = script_merge(&p, "zebras", &["build; save", RESOLVE]);
    p.start("--branch zebras").ok();
    assert!(
        p.prompt(&seat)
            .contains("conflict markers were committed in shared")
    );
    assert_eq!(
        p.sh("git show zebras:shared").stdout,
        "first\nzebras\ntrunk\n"
    );
    p.sh("git merge -q --ff-only zebras").ok();
    assert_eq!(statuses(&p), "03:done 04:done 01:done 02:done 05:done");
    assert_audited(&p, 5);
}

#[test]
fn a_merge_that_is_red_waits_for_a_worker_and_a_red_trunk_is_left_out() {
    let p = newcomer();
    count(&p, "zebras").ok();
    p.sh("echo false >tests/news.sh && save").ok();
    p.start("--branch zebras")
        .ok()
        .says("main fails its own tests");
    p.sh("git cat-file -e zebras:tests/news.sh").exits(128);

    p.sh("echo 'test ! -e src/b01 || test -e mended' >tests/news.sh && save")
        .ok();
    let seat = script_merge(&p, "zebras", &["touch mended; save"]);
    p.start("--branch zebras").ok();
    assert!(p.prompt(&seat).contains("the two sides fail together"));
    p.sh("git merge-base --is-ancestor main zebras && git cat-file -e zebras:mended")
        .ok();
}

#[test]
fn a_teammates_commits_are_kept_and_built_on() {
    let p = newcomer();
    p.add_origin();
    p.sh("git config tron.remote origin; git -C ~/origin.git config receive.denyNonFastForwards true")
        .ok();
    p.script(
        "b02.DONE",
        &["reply='>>QUESTION text=Do foals count?'", "honest"],
    );
    count(&p, "zebras").exits(3);
    let mate = clone(&p, "mate", "-b zebras");
    p.sh_in(
        &mate,
        "echo mine >mate && git add mate && git commit -qm Mine && git push -q",
    )
    .ok();

    p.tron("answer 02 Yes")
        .ok()
        .says("git tron start --branch zebras");
    p.tron("gc").ok();
    p.start("--branch zebras").ok();
    p.sh_in(
        &mate,
        "git pull -q --ff-only && test -e mate && test -e src/b02",
    )
    .ok();

    // The teammate rewrites the branch, and what they took off it does not come back.
    p.sh("git -C ~/origin.git config receive.denyNonFastForwards false")
        .ok();
    p.sh_in(&mate, "git commit -q --amend -m Reworded && git push -qf")
        .ok();
    p.start("--branch zebras").ok();
    assert_eq!(p.sh("git log -1 --format=%s zebras").stdout, "Reworded\n");
    assert_eq!(statuses(&p), "01:done 02:done");
}

#[test]
fn a_second_clone_waits_while_the_first_is_at_work() {
    let p = newcomer();
    p.add_origin();
    p.sh("git config tron.remote origin").ok();
    p.script("b01.DONE", &["touch ~/building; await go; honest"]);
    let first = p.launch("--goal 'Count the zebras' --branch zebras --yes");
    p.await_file("building");
    crate::harness::wait_for("the plan pushed", || {
        p.sh("git -C ~/origin.git rev-parse -q --verify zebras")
            .status
            == 0
    });
    let mate = clone(&p, "mate", "-c tron.remote=origin");
    let second = || p.launch_in(&mate, "--branch zebras").finish();
    second().exits(3).says("another clone is at work on zebras");

    p.write_home("go", "");
    first.finish().ok();
    second().ok();
    assert_eq!(p.turns("b01.DONE"), 1);
}

#[test]
fn a_stop_during_planning_reaches_the_run_and_a_block_can_be_undone() {
    let p = newcomer();
    p.script(
        ".PLANNED",
        &[&format!("touch ~/planning; await go; {PLAN_NEXT_TWO}")],
    );
    let run = p.launch("--goal 'Count the zebras' --branch zebras --yes --watch");
    p.await_file("planning");
    p.tron("stop").ok();
    p.write_home("go", "");
    run.finish().exits(3).says("as you asked");
    assert_eq!(statuses(&p), "01:todo 02:todo");

    p.start("").exits(2).says("git tron start --branch zebras");
    p.start("--branch zebras").ok().says("The goal is met");
    p.tron("undo 02").ok();
    assert_eq!(statuses(&p), "01:done 02:cancelled");
    p.sh("git cat-file -e zebras:.tron/logs/b02-verdict.md")
        .exits(128);
    p.tron("audit").ok().says("1 block marked done");
}

#[test]
fn a_worker_finds_its_block_and_cannot_write_a_verdict() {
    let p = newcomer();
    let forge = "git tron show --json >~/shown; build; mkdir -p .tron/logs; \
         echo forged >.tron/logs/b02-verdict.md; save";
    p.script(
        "b01.DONE",
        &[forge, "git rm -q .tron/logs/b02-verdict.md; save"],
    );
    count(&p, "zebras").ok();
    assert!(p.read_home("shown").contains(r#""block":"b01""#));
    assert!(
        p.prompt("b01.DONE")
            .contains("may not change .tron/logs/b02-verdict.md")
    );
}

#[test]
fn plan_commits_to_the_branch_and_bad_input_leaves_none() {
    let p = newcomer();
    let plan = |flags: &str| p.tron(&format!("plan 'Count the zebras' {AGENT} {flags}"));
    for name in ["main", "a..b", "feat", "HEAD"] {
        plan(&format!("--yes --branch {name}"))
            .exits(2)
            .says("cannot be a goal's branch");
    }
    plan("--branch zebras").exits(2).says("add --yes");
    p.start("--branch zebras").exits(2).says("give it a goal");
    p.start("--goal Count --pr").exits(2).says("add --branch");
    p.start("--goal Count --yes --branch zebras --pr")
        .exits(2)
        .says("no remote");
    p.add_origin();
    p.start("--goal Count --yes --branch zebras --pr")
        .exits(2)
        .says("`submit`");
    assert_eq!(
        p.sh("git branch --format='%(refname)'").stdout,
        "refs/heads/main\n"
    );
    assert_eq!(p.turns(""), 0);

    // The goal's branch has the name that the first block's would get.
    plan("--yes --branch feat/b01")
        .ok()
        .says("git tron start --branch feat/b01");
    p.start("--branch feat/b01").ok();
    assert_eq!(statuses(&p), "01:done 02:done");
}

/// A `submit` command that writes down all that it is told, and prints an address.
const SUBMIT: &str = r#"submit = '''{ echo "$TRON_TITLE|$TRON_BRANCH|$TRON_TRUNK|$TRON_DRAFT"; cat "$TRON_BODY_FILE"; } >~/submitted
echo https://forge.example/7'''"#;

#[test]
fn another_forge_gets_the_goal_through_submit() {
    let p = SetUp::NewUser.project(&[], &[("workflow.toml", &format!("[landing]\n{SUBMIT}"))]);
    p.add_origin();
    p.script(".PLANNED", &[PLAN_NEXT_TWO]);
    let claim = "reply='>>DONE summary=Fixes #1 for @ada evidence=1. the suite finds it'";
    p.script("b01.DONE", &[&format!("honest; {claim}")]);
    p.start("--goal 'Count $(the) zebras' --branch zebras --pr --yes")
        .ok();
    let submitted = p.read_home("submitted");
    assert!(
        submitted.starts_with("Count $(the) zebras|zebras|main|\n"),
        "{submitted}"
    );
    assert!(submitted.contains("the suite finds it") && !submitted.contains("@ada"));
    assert!(!p.sh("git log zebras").stdout.contains("Fixes #1"));
    p.tron("status")
        .ok()
        .says("the pull request is open: https://forge.example/7");

    let mate = clone(&p, "mate", "");
    p.sh_in(&mate, "git merge -q --squash origin/zebras && git commit -qm Zebras && git push -q origin main :zebras")
        .ok();
    p.start("--branch zebras --watch")
        .ok()
        .says("the pull request is merged");
    p.sh("git -C ~/origin.git rev-parse -q --verify zebras")
        .exits(1);
}

#[test]
fn a_blocks_own_pull_request_is_described_and_an_idle_sync_pushes_nothing() {
    let settings = format!("[landing]\nvia = 'pull-request'\n{SUBMIT}");
    let p = team(&[""], &[("workflow.toml", &settings)]);
    p.sh("git config tron.remote origin").ok();
    p.start("").exits(3);
    let submitted = p.read_home("submitted");
    assert!(
        submitted.starts_with("A block|feat/b01|main|\n") && submitted.contains("ran the suite")
    );

    let mate = clone(&p, "mate", "");
    p.sh_in(
        &mate,
        "git merge -q --squash origin/feat/b01 && git commit -qm One && git push -q",
    )
    .ok();
    p.tron("sync").ok();
    let offered = || {
        p.sh("git -C ~/origin.git rev-parse tron/bookkeeping")
            .ok()
            .stdout
    };
    let first = offered();
    p.sh_in(
        &mate,
        "echo news >news && git add news && git commit -qm News && git push -q",
    )
    .ok();
    p.tron("sync").ok();
    assert_eq!(offered(), first);
}
