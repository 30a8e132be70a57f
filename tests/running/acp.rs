//! `--agent-acp`, with a scripted agent. `tests/installed` has real ones.

use crate::harness::*;

/// A project of one block, whose agent is a script that speaks ACP.
fn with_acp() -> Project {
    let p = Project::new(ONE);
    p.write_home("acp.sh", include_str!("../harness/acp.sh"));
    p.sh("git config tron.agentAcp 'sh ~/acp.sh'").ok();
    p
}

#[test]
fn it_delivers_in_one_conversation_and_a_replayed_reply_is_not_read() {
    let p = with_acp();
    p.tron("start").ok().says("4 agent turns, 120 tokens");
    assert_eq!(
        (
            p.read_home("acp").matches("session/load").count(),
            p.events("asked_again")
        ),
        (2, 0)
    );
    p.sh("cat .git/tron/transcripts/b01/*-DONE.md")
        .says("tool: sh agent.sh");
}

#[test]
fn a_program_that_is_signed_out_or_speaks_no_protocol_pauses_the_run() {
    let p = with_acp();
    p.write_home("signed-out", "");
    p.tron("start")
        .exits(3)
        .says("the run is paused")
        .says("Sign in first");
    p.tron("start --agent-acp 'echo usage'")
        .exits(3)
        .says("did not answer in the Agent Client Protocol");
    assert_eq!(p.events("walled"), 0);
}
