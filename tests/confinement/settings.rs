//! Choosing a sandbox, and what the operator is told when one fails or is in the way.

use super::{confined, in_each_sandbox};
use crate::harness::{assert_lands, assert_refused};

#[test]
fn with_no_sandbox_that_works_no_agent_runs_and_sim_still_does() {
    let p = confined("bubblewrap", "");
    p.program("bin/bwrap", "echo 'no user namespaces' >&2; exit 1");
    p.start("")
        .exits(3)
        .says("no user namespaces")
        .says("git config tron.sandbox off");
    p.tron("doctor").says("there is no sandbox");
    assert_eq!(p.turns(""), 0);
    p.tron("sim project-01").ok();

    p.sh("git config tron.sandbox chroot").ok();
    p.start("").exits(2).says("tron.sandbox is `chroot`");
}

#[test]
#[cfg(target_os = "linux")]
fn auto_takes_landlock_if_bubblewrap_fails_and_doctor_says_what_that_cannot_stop() {
    let p = confined("auto", "");
    p.program("bin/bwrap", "exit 1");
    p.tron("doctor").ok().says("landlock confines").says("mode");
    assert_lands(&p, "touch ~/escaped; honest");
    assert!(!p.home.join("escaped").exists());
}

#[test]
fn a_sandbox_that_does_not_start_is_nobodys_fault() {
    let p = confined("auto", "");
    let wrapper = "[ -e ~/notes/broken ] && { echo no container >&2; exit 1; }
                   echo \"$TRON_SANDBOX_WRITE\" | grep -qxF \"$PWD\" && exec \"$@\"";
    p.program("bin/wrapper", wrapper);
    p.sh("git config tron.sandboxCmd wrapper").ok();
    p.script("b01.DONE", &["honest; touch ~/notes/broken"]);
    p.start("")
        .exits(3)
        .says("the sandbox of the test command did not start: no container");
    assert_eq!(p.events("bounced") + p.events("walled"), 0);

    p.sh("rm ~/notes/broken").ok();
    p.start("").ok();
    assert_eq!((p.done().as_str(), p.turns("DONE")), ("01", 1));
}

#[test]
fn a_denied_path_is_named_with_the_setting_that_opens_it() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        p.sh("mkdir ~/data").ok();
        let work = "build; echo 'touch ~/data/db' >>tests/b01.sh; save";
        let advice = format!(
            "git config --add tron.sandboxWrite {}/data",
            p.home.display()
        );
        assert_refused(&p, work, "");
        assert!(p.prompt("b01.DONE").contains(&advice));

        p.sh(&format!("{advice} && git tron retry 01")).ok();
        p.start("").ok();
    });
}

#[test]
fn sandbox_read_opens_one_secret() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        p.sh(
            "mkdir ~/.ssh; echo host >~/.ssh/known_hosts; echo key >~/.ssh/id
              git config tron.sandboxRead '~/.ssh/known_hosts'",
        )
        .ok();
        assert_lands(&p, "cat ~/.ssh/known_hosts ~/.ssh/id >~/notes/read; honest");
        assert_eq!(p.read_home("notes/read"), "host\n");
    });
}
