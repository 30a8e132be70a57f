//! The commands that a confined agent types, which run outside for its seat.

use super::{confine, confined, in_each_sandbox};
use crate::harness::{PAIR, SetUp, assert_lands};

#[test]
fn a_worker_uses_its_roles_commands_and_sees_what_they_commit() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        let work = "build; mv src/b01 later; git tron tdd red 'sh suite.sh'; mv later src/b01
                    git tron tdd green; save; cd src; git tron prove && git tron diff --stat &&
                    git tron done && git log -1 --format=%s && git status --short";
        p.script("b01.DONE", &[&format!("{{ {work}; }} >~/notes/said 2>&1")]);
        p.start("").ok();
        p.assert_done("01");
        let said = p.read_home("notes/said");
        assert!(said.contains("src/b01 "), "{said}");
        assert!(said.ends_with("Add the session log of b01\n"), "{said}");
    });
}

#[test]
fn a_worker_cannot_leave_its_seat_by_any_variable_or_option() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        let tries = [
            "env -u TRON_ROLE -u TRON_EXPECT git tron drop 01",
            "env -i PATH=$PATH HOME=$HOME git tron hooks uninstall",
            "git tron done; TRON_ROLE=reviewer git tron approve",
            "git tron diff --output=$HOME/escaped",
            "git tron tdd red 'sh -c \"! touch ~/escaped\"'",
            "git tron prove --base main --test 'touch ~/escaped'",
            "git tron report --output ~/escaped",
        ];
        assert_lands(&p, &format!("honest; {}", tries.join("; ")));
        assert_eq!(p.turns("APPROVED"), 1);
        assert!(!p.home.join("escaped").exists());
        assert!(p.repo.join(".git/hooks/pre-push").exists());
    });
}

#[test]
fn one_seat_cannot_use_the_relay_of_another() {
    in_each_sandbox(|sandbox| {
        let p = confine(SetUp::NewUser.project(PAIR, &[]), sandbox);
        p.script("b01.APPROVED", &["pwd >~/notes/seat; await notes/tried"]);
        let borrow = "await notes/seat; socket=$(cd $(cat ~/notes/seat) && git rev-parse --git-dir)
            (cd $(cat ~/notes/seat); git tron reject No) || touch ~/notes/refused
            cat $socket/tron-relay >$(git rev-parse --git-dir)/tron-relay
            git tron reject No; touch ~/notes/tried; honest";
        p.script("b02.DONE", &[borrow]);
        p.start("--workers 2").ok();
        assert!(p.home.join("notes/refused").exists());
        assert_eq!(p.events("rejected"), 0);
    });
}

#[test]
fn mcp_works_with_only_the_variables_that_an_agent_program_passes_on() {
    in_each_sandbox(|sandbox| {
        let p = confined(sandbox, "");
        let requests = [
            r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}"#,
            r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
            r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"tron_say","arguments":{"reply":">>DONE summary=a","commit":"Over MCP"}}}"#,
        ];
        p.write_home("requests", &(requests.join("\n") + "\n"));
        let work = "build; touch ~/notes/replies
            { cat ~/requests; until grep -q '\"id\":2' ~/notes/replies; do sleep 0.02; done; } |
                env -i PATH=$PATH HOME=$HOME TMPDIR=$TMPDIR git tron mcp >~/notes/replies
            { git log --format=%s; git status --short; } >~/notes/log";
        p.script("b01.DONE", &[work]);
        p.start("").ok();
        p.assert_done("01");
        assert!(p.read_home("notes/log").contains("Over MCP"));
    });
}
