//! What a worker writes while it resolves a conflict is reviewed, like any other change.

use crate::harness::{Output, PAIR, Project};

/// Has both blocks add two lines and an `end` to one file, and block 02 resolve the conflict with
/// the shell `resolve`. Returns the attempt to land block 02.
fn land_after(resolve: &str) -> (Project, Output) {
    let p = Project::with(PAIR, &[("list", "top\n")]);
    p.approved("01", r"build; wrap; printf 'a\nb\nend\n' >>list");
    p.approved("02", r"build; wrap; printf 'x\ny\nend\n' >>list");
    p.tron("land 01 --summary Done").ok();
    p.work("02", &format!("git merge -q main; {resolve}; save"))
        .ok();
    let landing = p.tron("land 02 --summary Done");
    (p, landing)
}

/// Shell that gives the file these lines below its first.
fn writing(lines: &str) -> String {
    format!(r"printf '%s\n' top {lines} >list")
}

#[test]
fn one_side_after_the_other_lands_in_any_style_of_markers() {
    for lines in ["a b x y end", "x y, '' a b end", "a b end x y end"] {
        let (p, landing) = land_after(&writing(lines));
        landing.ok();
        p.assert_done("01 02");
    }
}

#[test]
fn any_other_resolution_needs_only_a_new_claim_and_its_review() {
    for lines in ["x y 'if false' a b fi end", "a x b y end", "a b x y a end"] {
        let (p, landing) = land_after(&writing(lines));
        landing.exits(1).says("you need only claim DONE again");
        assert_eq!(p.done(), "01", "{lines}");
        p.work(
            "02",
            "git tron done && git tron confirm --evidence a b && git tron approve",
        )
        .ok();
        p.tron("land 02 --summary Done").ok();
        p.assert_done("01 02");
    }
}
