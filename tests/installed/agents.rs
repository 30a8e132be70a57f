//! The real agent programs, from the folder `TRON_TEST_AGENTS`, against a scripted model that
//! relays each turn to the scripted agent.

use std::os::unix::process::CommandExt;

use crate::harness::{CHAIN, ONE, Output, Project, Running, wait_for};

/// Points each program at `$URL`, with a dummy key and no telemetry.
const SETTINGS: &str = r#"
export SHELL=/bin/bash MOCK_KEY=dummy ANTHROPIC_API_KEY=dummy ANTHROPIC_BASE_URL=$URL
export DISABLE_AUTOUPDATER=1 DISABLE_TELEMETRY=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
export GEMINI_API_KEY=dummy GOOGLE_GEMINI_BASE_URL=$URL
export OPENCODE_CONFIG=~/opencode.json npm_config_offline=true
for part in AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD; do
    export "OPENCODE_DISABLE_$part=1"
done
mkdir -p ~/.gemini
echo '{"security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": false},
    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}' >~/.gemini/settings.json
echo '{"autoupdate": false, "share": "disabled", "enabled_providers": ["mock"],
    "provider": {"mock": {"models": {"m": {}},
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "'$URL'/v1", "apiKey": "dummy"}}}}' >~/opencode.json
cat >"$CODEX_HOME/config.toml" <<END
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
[model_providers.mock]
name = "mock"
base_url = "$URL/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
END"#;

/// What the mock model does with a prompt.
enum Model {
    PlaysTheScriptedAgent,
    /// Follows the lines of the prompt that begin with `%`.
    FollowsThePrompt,
}

/// Runs `git tron start` with the real agent programs, against a mock model on loopback.
fn start(p: &Project, flags: &str, model: Model) -> Output {
    crate::assert_offline();
    let python = which::which("python3").unwrap();
    let server = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/installed/model_server.py"
    );
    let path = format!(
        "$PATH:{}:/usr/local/bin:/usr/bin:/bin",
        std::env::var("TRON_TEST_AGENTS").unwrap()
    );
    let relay = match model {
        Model::PlaysTheScriptedAgent => "MODEL_RELAY='sh ~/agent.sh </dev/null'",
        Model::FollowsThePrompt => "",
    };
    let serve = format!(
        "PATH={path} {relay} exec '{}' -B '{server}' ~/port",
        python.display()
    );
    let _server = Running::start(p.command(&p.home, &serve).process_group(0), &p.home);
    wait_for("the model listen", || !p.read_home("port").is_empty());
    // Codex runs no commands when its own folder is under the system's temporary one.
    let codex = tempfile::tempdir_in("/var/tmp").unwrap();
    let url = format!("http://127.0.0.1:{}", p.read_home("port"));
    let codex = codex.path().display();
    p.sh(&format!(
        "export PATH={path} CODEX_HOME={codex} URL={url}{SETTINGS}\ngit tron start {flags}"
    ))
}

#[test]
fn each_delivers_while_the_other_reviews() {
    for [(worker, model), (reviewer, other)] in [
        [("claude", "sonnet"), ("codex", "mock")],
        [("codex", "mock"), ("claude", "sonnet")],
    ] {
        let p = Project::new(CHAIN);
        start(
            &p,
            &format!(
                "--agent {worker} --model {model} --reviewer-agent {reviewer} \
                 --reviewer-model {other}"
            ),
            Model::PlaysTheScriptedAgent,
        )
        .ok();
        p.assert_done("01 02");
        // Each turn is two requests of 110 tokens, however the program counts them.
        assert_eq!(p.block("02")["usage"]["tokens"], 4 * 220, "{worker}");
    }
}

#[test]
fn a_usage_limit_pauses_the_run_and_costs_no_attempt() {
    for agent in ["claude --model sonnet", "codex --model mock"] {
        let p = Project::with(CHAIN, &[(".tron/personas/worker.md", "%http limit")]);
        start(&p, &format!("--agent {agent}"), Model::FollowsThePrompt)
            .exits(3)
            .says("the run is paused")
            .says("limit");
        assert_eq!((p.events("turned"), p.events("walled")), (1, 0), "{agent}");
    }
}

#[test]
fn two_programs_deliver_over_the_agent_client_protocol() {
    for flags in [
        "--agent-acp 'gemini --acp --skip-trust -m gemini-2.5-pro'",
        "--agent-acp 'opencode acp' --model mock/m",
    ] {
        let p = Project::new(ONE);
        start(&p, flags, Model::PlaysTheScriptedAgent).ok();
        p.assert_done("01");
        assert_eq!(p.events("turned"), 4, "{flags}");
        assert!(
            p.block("01")["usage"]["tokens"].as_u64().unwrap() >= 4 * 110,
            "{flags}"
        );
    }
}

#[test]
fn a_message_reaches_claude_code_in_mid_turn() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &["touch ~/began; await told; honest"]);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            p.await_file("began");
            wait_for("it listen", || {
                p.read_home("repo/.git/tron/live/b01.json")
                    .contains("\"takes_messages\":true")
            });
            p.tron("tell 01 Keep it short").ok().says("in this turn");
            wait_for("it sent", || {
                p.sh("grep -rq told: .git/tron/transcripts").status == 0
            });
            p.write_home("told", "");
        });
        start(
            &p,
            "--agent claude --model sonnet",
            Model::PlaysTheScriptedAgent,
        )
        .ok();
    });
    assert_eq!((p.events("turned"), p.events("deferred")), (4, 0));
}
