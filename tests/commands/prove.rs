//! `prove`, in an arena and in a repository that has no pipeline.

use crate::harness::{ONE, Output, Project, assert_output};

/// Proves `work`, on a branch of a repository that has never heard of us.
fn prove(work: &str, flags: &str) -> Output {
    let p = Project::empty("repo");
    let files = [
        (
            "lib/price.sh",
            "# The price.\n# In coins.\nprice() { echo 5; }\n",
        ),
        ("tests/price.sh", ". lib/price.sh\ntest $(price) = 5\n"),
        ("run", "for t in tests/*.sh; do sh $t || exit 1; done\n"),
        ("package.json", r#"{"scripts": {"test": "sh run"}}"#),
    ];
    for (path, text) in files {
        p.write(path, text);
    }
    let tidy = "test \"$(ls -d ../repo*; git worktree list | wc -l | tr -d ' '; \
         git for-each-ref refs/tron)\" = '../repo\n1' || exit 9";
    let prove =
        format!("git tron prove --base main --test 'sh run' {flags} 2>/dev/null; status=$?");
    p.sh(&format!(
        "git init -q && save && git switch -qc work && {{ {work}\n}} && save; {prove}; \
         {tidy}; exit $status"
    ))
}

/// Shell that adds a function, and a test that needs it.
const TAX: &str =
    "echo 'tax() { echo 1; }' >lib/tax.sh; echo '. lib/tax.sh; test $(tax) = 1' >tests/tax.sh";

#[test]
fn any_branch_of_any_repository() {
    assert_output!(prove(TAX, ""), @"
    <id> against <id>, by `sh run`
      the new tests need the code: yes; they fail on the code as it was
      the old tests still hold: yes; as they were, they pass on the new code
      each change is needed: yes; the tests fail without any one of them (1 tried)
    [exit 0]
    ");
    let regression =
        format!("{TAX}; echo 'price() {{ echo 6; }}' >lib/price.sh; rm tests/price.sh");
    assert_output!(prove(&regression, ""), @"
    <id> against <id>, by `sh run`
      the new tests need the code: yes; they fail on the code as it was
      the old tests still hold: NO; as they were, they fail on the new code

    the old tests do not hold: as they were, they fail on the new code.
    The tests in tests/price.sh were changed or left out. Mend the code so that the old tests pass as they were, and undo what weakens them. If they must change, because the spec asks for other behaviour, name them with --changes-tests
    [exit 1]
    ");
    prove(&regression, "--changes-tests tests/price.sh").ok();
    prove(&regression, "--proof report")
        .ok()
        .says("still hold: NO");
    prove("echo false >tests/red.sh", "--proof report")
        .exits(1)
        .says("is red");
    assert_eq!(
        prove("echo true >tests/more.sh", "--json").ok().json()["proof"]["new_tests"]["result"],
        "not_applicable"
    );
}

#[test]
fn a_renamed_module_takes_its_tests_along_and_hides_no_regression() {
    let rename = "git mv lib/price.sh lib/cost.sh; sed 's,lib/price,lib/cost,' tests/price.sh \
         >tests/cost.sh; rm tests/price.sh";
    prove(rename, "").ok().says("still hold: yes");
    let in_place = "git mv lib/price.sh lib/cost.sh; sed -i.old 's,lib/price,lib/cost,; \
         s/5/6/' tests/price.sh lib/cost.sh; rm */*.old";
    prove(in_place, "").exits(1).says("still hold: NO");
}

#[test]
fn a_new_dependency_is_there_for_both_sides_and_proves_nothing() {
    let add =
        r#"echo '{"scripts": {"test": "sh run"}, "dependencies": {"left": "1"}}' >package.json"#;
    let needs_it = "echo 'grep -q left package.json' >tests/left.sh";
    prove(&format!("{add}; {needs_it}; {TAX}"), "").ok();
    prove(
        &format!("{add}; {needs_it}; echo '# handled' >>lib/price.sh"),
        "",
    )
    .exits(1)
    .says("need the code: NO");
    prove(&format!("{add}; {needs_it}"), "")
        .ok()
        .says("need the code: yes");
}

#[test]
fn a_worker_can_check_before_it_claims() {
    let p = Project::new(ONE);
    p.tron("assign").ok();
    let before = p.sh("git rev-parse refs/tron/state").stdout;
    let as_an_agent = "TRON_ROLE=worker git tron prove";
    p.work(
        "01",
        &format!("build; git add src; git commit -qm Code; {as_an_agent}"),
    )
    .exits(1)
    .says("only what is committed");
    p.work("01", &format!("save; {as_an_agent}")).ok();
    assert_eq!(p.sh("git rev-parse refs/tron/state").stdout, before);
}
