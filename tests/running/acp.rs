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

#[test]
fn a_program_that_wants_to_authenticate_is_given_the_chosen_method() {
    for (setting, method) in [
        (":", "cached_token"),
        ("git config tron.acpAuth browser", "browser"),
    ] {
        let p = with_acp();
        p.write_home("wants-login", "");
        p.sh(&format!("{setting}; git tron start")).ok();
        assert!(
            p.read_home("acp")
                .contains(&format!(r#""methodId":"{method}""#))
        );
    }

    let p = with_acp();
    p.write_home("wants-login", "");
    p.sh("git config tron.acpAuth other; git tron start")
        .exits(3)
        .says("it offers only browser, cached_token");
}

#[test]
fn a_limit_or_an_outage_pauses_the_run_however_it_is_reported() {
    let limit = r#"send '"id":'$id',"error":{"code":-32003,"message":"No more for now",
        "data":{"resetsAt":"2099-01-01T10:00:00.000Z"}}'"#;
    let as_text = r#"say 'unexpected status 503 Service Unavailable'
        result '"stopReason":"end_turn"'"#;
    for (turn, said) in [
        (&*limit.replace('\n', ""), "The limit resets"),
        (as_text, "status 503"),
    ] {
        let p = with_acp();
        p.write_home("acp-turn.sh", turn);
        p.sh("git config tron.backoffSeconds 0; git tron start")
            .exits(3)
            .says("the run is paused")
            .says(said);
        assert_eq!(p.events("walled") + p.events("asked_again"), 0);
    }
}

#[test]
fn a_message_ends_with_its_id_and_not_at_a_late_tool_update() {
    let p = with_acp();
    p.write_home(
        "acp-turn.sh",
        r#"piece() { update '"sessionUpdate":"agent_message_chunk","messageId":"'$1'","content":{"type":"text","text":"'"$2"'"}'; }
        reply=$(sh "$HOME/agent.sh" </dev/null)
        update '"sessionUpdate":"tool_call","toolCallId":"t","title":"a server"'
        piece one 'All is well.'
        piece two '>>'
        update '"sessionUpdate":"tool_call_update","toolCallId":"t","status":"completed"'
        piece two "${reply#>>}"
        result '"stopReason":"end_turn"'"#,
    );
    p.tron("start").ok();
    assert_eq!(p.events("asked_again"), 0);
}
