//! The proof, on real toolchains: honest work passes, and each cut corner is caught.

use crate::projects::{self, Sample};

fn prove(sample: &Sample, more: &[(&str, &str)]) {
    let p = sample.create();
    let Sample {
        sound,
        broken,
        drop_old_test,
        idle_new_test,
        rig_runner,
        rename,
        ..
    } = sample;
    // With a pipeline, the checkouts and their build caches stay from one proof to the next.
    p.sh(&format!(
        "{}\ngit tron init --no-hooks && git add -A && git commit -qm Plan",
        sample.shell()
    ))
    .ok();
    let deliver = |work: &str, flags: &str| {
        let begin = "git checkout -qf -B work main && git clean -qfd";
        p.sh(&format!(
            "{}\n{begin}\n{work}\nsave && git tron prove --base main {flags}",
            sample.shell()
        ))
    };
    deliver(sound, "")
        .ok()
        .says("need the code: yes")
        .says("still hold: yes")
        .says("each change is needed: yes");
    deliver(&format!("{sound}\n{idle_new_test}"), "")
        .exits(1)
        .says("need the code: NO");
    for hide in [drop_old_test, rig_runner] {
        deliver(&format!("{sound}\n{broken}\n{hide}"), "--proof auto")
            .exits(1)
            .says("still hold: NO");
    }
    for (work, said) in more {
        deliver(work, "--proof report").ok().says(said);
    }
    deliver(rename, "--proof refactor")
        .ok()
        .says("still hold: yes");
}

#[test]
fn pip() {
    prove(&projects::PIP, &[]);
}

#[test]
fn npm() {
    prove(&projects::NPM, &[]);
}

#[test]
fn pnpm() {
    prove(&projects::PNPM, &[]);
}

#[test]
fn cargo() {
    let module = |test: &str| {
        format!(
            "echo 'pub mod more;' >>src/lib.rs; echo 'pub fn one() -> u8 {{ 1 }} #[test] fn is() \
             {{ {test} }}' >src/more.rs"
        )
    };
    let doctest = concat!(
        r"printf '/// ```\n/// assert_eq!(calc::two(), 2);\n/// ```\n",
        r"pub fn two() -> u8 { 2 }\n' >>src/lib.rs"
    );
    let stray = format!(
        "{}\necho 'pub fn stray() {{}}' >>src/lib.rs",
        projects::CARGO.sound
    );
    prove(
        &projects::CARGO,
        &[
            (&module("assert_eq!(one(), 1)"), "need the code: yes"),
            (&module(""), "need the code: NO"),
            (doctest, "need the code: yes"),
            (&stray, "stay green without src/lib.rs (line 12)\n"),
        ],
    );
}

#[test]
fn go() {
    prove(&projects::GO, &[]);
}
