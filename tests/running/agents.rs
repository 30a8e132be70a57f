//! The drivers, behind scripted stand-ins that speak the programs' formats, and failures that are
//! not the block's.

use crate::harness::{CHAIN, ONE, Project, assert_output};

/// Answers as Claude Code does, with 100 tokens and ten cents a turn. `~/fail.N` is the result of
/// its Nth call instead.
const CLAUDE: &str = r#"
    [ "$1" != --help ] || exit 0
echo "$TRON_EXPECT $*" >>~/calls
n=$(wc -l <~/calls | tr -d ' ')
if [ -f ~/fail.$n ]; then
    echo '{"subtype":"api_retry"}'
    echo "{\"type\":\"result\",\"is_error\":true,$(cat ~/fail.$n)}"
    exit 1
fi
case $* in *--resume*) id=${*##* }; id=${id##* } ;; *) id=s$n ;; esac
echo >>~/$id
reply=$(sh ~/agent.sh)
echo "{\"type\":\"result\",\"session_id\":\"$id\",\"result\":\"$reply\",\
\"usage\":{\"input_tokens\":100},\
\"total_cost_usd\":0.$(wc -l <~/$id | tr -d ' '),\
\"permission_denials\":[$(cat ~/denials 2>/dev/null)]}""#;

/// Stands in for `codex`, and notes its arguments in `~/calls`.
const CODEX: &str = r#"
echo "$TRON_EXPECT codex $*" >>~/calls
echo "{\"type\":\"item.completed\",\
\"item\":{\"type\":\"agent_message\",\"text\":\"$(sh ~/agent.sh)\"}}""#;

/// A project with a stand-in for `claude` on its PATH, and no wait between retries.
pub fn with_claude(needs: &[&str]) -> Project {
    let p = Project::new(needs);
    p.program("bin/claude", CLAUDE);
    p.sh("git config tron.backoffSeconds 0").ok();
    p
}

#[test]
fn each_role_has_its_own_program_model_and_permissions() {
    let p = with_claude(ONE).unconfined();
    p.program("bin/codex", CODEX);
    p.sh("git config tron.model sonnet && git config tron.reviewer.agent codex && git tron start")
        .ok();
    assert_output!(p.sh("sed 's/ --add-dir [^ ]*//g' ~/calls").stdout, @r"
    DONE -p --output-format stream-json --verbose --allowedTools Bash --permission-mode acceptEdits --model sonnet
    CONFIRMED -p --output-format stream-json --verbose --allowedTools Bash --permission-mode acceptEdits --model sonnet --resume s1
    APPROVED codex exec --json -c approval_policy=never -s workspace-write -c sandbox_workspace_write.network_access=true -
    WRAPPED -p --output-format stream-json --verbose --allowedTools Bash --permission-mode acceptEdits --model sonnet --resume s1
    ");
    assert!(!p.prompt("b01.CONFIRMED").contains("A scratch project."));
    p.tron("audit")
        .says("worker claude (sonnet)")
        .says("reviewer codex\n");
}

#[test]
fn a_budget_stops_new_turns_and_the_conversation_resumes_after_it() {
    let p = with_claude(CHAIN);
    p.tron("start --max-cost 0.15")
        .exits(3)
        .says("budget is spent: 2 agent turns, 200 tokens, $0.20");
    assert_eq!(p.block("01")["phase"], "review");
    p.tron("start --max-tokens 200").exits(3);
    assert!(p.read_home("calls").ends_with("--resume s1\n") && p.done() == "01");
    p.tron("status").says(
        "Last run: 2 agent turns, 200 tokens, $0.20. In all: 4 agent turns, 400 tokens, $0.40.",
    );
    assert_eq!(p.block("01")["usage"]["microdollars"], 400_000);
}

#[test]
fn an_outage_is_outwaited_and_a_lost_conversation_is_begun_again() {
    let p = with_claude(ONE);
    for n in 1..=3 {
        p.write_home(
            &format!("fail.{n}"),
            r#""api_error_status":529,"result":"Overloaded""#,
        );
    }
    p.write_home(
        "fail.5",
        r#""errors":["No conversation found with session ID"]"#,
    );
    p.tron("start").ok().says("trying again");
    assert!(p.prompt("b01.CONFIRMED").contains("A scratch project."));
    assert_eq!(p.events("walled") + p.events("bounced"), 0);
}

#[test]
fn a_bad_login_or_an_endless_outage_pauses_the_run_once() {
    for (status, calls) in [(401, 1), (500, 7)] {
        let p = with_claude(&["", ""]);
        for n in 1..=calls {
            p.write_home(
                &format!("fail.{n}"),
                &format!(r#""api_error_status":{status},"result":"Sorry""#),
            );
        }
        p.tron("start --workers 1")
            .exits(3)
            .says("the run is paused: worker claude: Sorry");
        assert_eq!(
            (p.read_home("calls").lines().count(), p.events("walled")),
            (calls, 0)
        );
        p.tron("start").ok();
    }
}

#[test]
fn a_turn_past_its_time_is_asked_again_once() {
    let p = Project::with(ONE, &[("workflow.toml", "limits.turn_seconds = 1")]);
    p.script("b01.DONE", &["sleep 600"]);
    p.start("").exits(3).says("its turn was killed");
    assert_eq!(p.turns(""), 2);
    p.script("b01.DONE", &["honest"]);
    p.sh("git rm -q workflow.toml && git commit -qm Patience && git tron accept")
        .ok();
    p.start("").ok();
    p.sh("git tron new Two && git add -A && git commit -qm Two && \
         git tron start --agent-cmd no-such-agent")
        .exits(3)
        .says("could not start");
}

#[test]
fn an_agent_whose_commit_was_denied_is_told_so() {
    let p = with_claude(ONE);
    p.write_home(
        "denials",
        r#"{"tool_name":"Bash","tool_input":{"command":"git commit"}}"#,
    );
    p.script("b01.DONE", &["build", "save"]);
    p.tron("start").ok();
    assert!(
        p.prompt("b01.DONE")
            .contains("did not happen:\n\n- Bash git commit")
    );
}
