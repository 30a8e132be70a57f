//! The MCP server, over raw JSON-RPC.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::harness::{ONE, Project, wait_for};

/// A running MCP server, and our end of the conversation with it.
struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
    sent: u64,
}

impl Client {
    fn spawn(p: &Project, variables: &str) -> Self {
        let mut command = p.command(
            &p.home,
            &format!("TRUENORTH_ROOT=~/repo {variables} exec git-tron mcp"),
        );
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            replies: BufReader::new(server.stdout.take().unwrap()),
            server,
            sent: 0,
        }
    }

    fn connect(p: &Project, variables: &str) -> Self {
        let mut client = Self::spawn(p, variables);
        client.request(
            "initialize",
            json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {},
                "clientInfo": {"name": "test", "version": "1"},
            }),
        );
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        (&mut self.replies)
            .lines()
            .map(|line| line.unwrap().parse().unwrap())
            .find(wanted)
            .unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let id = self.sent;
        self.send(json!({"id": id, "method": method, "params": params}));
        self.receive(|message| message["id"] == id)
    }

    fn attempt(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.attempt(tool, arguments);
        reply["result"]["content"][0]["text"]
            .as_str()
            .and_then(|text| text.parse().ok())
            .unwrap_or_else(|| panic!("{reply}"))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait();
    }
}

#[test]
fn the_tools_state_their_limits() {
    let p = Project::new(ONE);
    let tools = Client::connect(&p, "").request("tools/list", json!({}))["result"]["tools"].take();
    let names: Vec<&str> = tools
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect();
    let lifecycle = "truenorth_record_task truenorth_tdd_cycle truenorth_verify_gate \
         truenorth_advance_phase truenorth_record_bug";
    assert_eq!(
        names.join(" "),
        format!(
            "{lifecycle} tron_status tron_next tron_assign tron_say tron_tell tron_answer tron_diff"
        )
    );
    assert_eq!(
        tools[0]["inputSchema"]["properties"]["task_name"]["maxLength"],
        200
    );
    assert_eq!(
        tools[1]["inputSchema"]["properties"]["step"]["enum"],
        json!(["red", "green", "refactor"])
    );
    assert_eq!(tools[2]["inputSchema"]["additionalProperties"], false);
}

#[test]
fn results_have_receipts_and_each_failure_its_code() {
    let p = Project::new(ONE);
    let mut mcp = Client::connect(&p, "");
    assert_eq!(
        mcp.attempt(
            "truenorth_verify_gate",
            json!({"phase": "review", "mode": "execute"})
        )["result"]["isError"],
        true
    );
    assert_eq!(
        mcp.attempt("truenorth_verify_gate", json!({"phase": "review"}))["error"]["code"],
        -32602
    );
    assert_eq!(
        mcp.attempt(
            "truenorth_record_task",
            json!({"task_name": "é".repeat(201), "verify_command": "true"})
        )["error"]["code"],
        -32602
    );
    let task = mcp.call(
        "truenorth_record_task",
        json!({
            "task_name": "é".repeat(200),
            "verify_command": "sh -c 'echo why; exit 4'",
            "epic_id": "9",
        }),
    );
    assert_eq!(
        [&task["group_kind"], &task["receipt"]["changes"][0]["path"]],
        ["epic", ".agent/tasks/release-plan.json"]
    );
    let error = mcp.attempt("truenorth_verify_gate", json!({"phase": "review"}))["error"].take();
    assert_eq!(
        (
            &error["code"],
            &error["data"]["diagnostic_excerpt"],
            &error["data"]["receipt"]["gate"]["exit_code"]
        ),
        (&json!(-32600), &json!("why"), &json!(4))
    );
    let bug = |link: &str, status: &str| {
        json!({
            "id": "7",
            "external_link": link,
            "status": status,
            "linked_ref": "9",
        })
    };
    mcp.call("truenorth_record_bug", bug("https://example.com/7", "open"));
    assert_eq!(
        mcp.call(
            "truenorth_record_bug",
            bug("https://example.com/7", "in-progress")
        )["status"],
        "in-progress"
    );
    for link in ["https://example.com/8", "not a link"] {
        assert_eq!(
            mcp.attempt("truenorth_record_bug", bug(link, "closed"))["error"]["code"],
            -32602
        );
    }
    let mut careless = Client::connect(&p, "TRUENORTH_GATE_ENV_ALLOWLIST=API_KEY");
    assert!(
        careless
            .attempt("truenorth_verify_gate", json!({"phase": "review"}))
            .to_string()
            .contains("credential")
    );
}

#[test]
fn an_edit_from_outside_is_announced() {
    let p = Project::new(ONE);
    let mut mcp = Client::connect(&p, "");
    p.write("specs/adr/2.md", "Second");
    p.write("specs/adr/1.md", "First");
    mcp.receive(|message| {
        message["method"] == "notifications/resources/updated"
            && message["params"]["uri"] == "truenorth://adr"
    });
    assert_eq!(
        mcp.request(
            "resources/read",
            json!({
                "uri": "truenorth://adr",
            })
        )["result"]["contents"][0]["text"],
        "First\n\nSecond"
    );
}

#[test]
fn a_long_gate_blocks_nothing_and_cancelling_kills_it() {
    let p = Project::new(ONE);
    let mut mcp = Client::connect(
        &p,
        "TRUENORTH_VERIFY_CMD='echo $$ >~/new; mv ~/new ~/pid; exec sleep 6000'",
    );
    mcp.send(json!({
        "id": 99,
        "method": "tools/call",
        "params": {"name": "truenorth_verify_gate", "arguments": {"phase": "review"}},
    }));
    p.await_file("pid");
    mcp.call(
        "truenorth_advance_phase",
        json!({"from_phase": "Discover", "to_phase": "DESIGN", "artifacts_summary": "Read."}),
    );
    mcp.send(json!({"method": "notifications/cancelled", "params": {"requestId": 99}}));
    wait_for("the gate end", || p.sh("kill -0 $(cat ~/pid)").status != 0);
}

#[test]
fn an_agent_with_no_shell_takes_a_test_first_block_to_done() {
    let p = Project::with(
        ONE,
        &[(
            "blocks/b01.md",
            &crate::harness::spec("test: test -f a\ntest-first: required"),
        )],
    );
    let mut mcp = Client::connect(&p, "");
    assert_eq!(mcp.call("tron_next", json!({}))["id"], "01");
    let arena = mcp.call("tron_assign", json!({}))["arena"].take();
    let cycle = |step: &str| {
        json!({
            "step": step,
            "failing_test_cmd": "test -f a",
            "files_to_modify": ["a"],
            "block": "01",
        })
    };
    mcp.call("truenorth_tdd_cycle", cycle("red"));
    p.write(&format!("{}/a", arena.as_str().unwrap()), "");
    mcp.call("truenorth_tdd_cycle", cycle("green"));
    let claimed = mcp.call(
        "tron_say",
        json!({"id": "01", "reply": ">>DONE", "commit": "Add a"}),
    );
    assert!(
        claimed["brief"]
            .as_str()
            .unwrap()
            .contains("2. The suite stays green.")
    );
    for reply in [
        ">>CONFIRMED evidence=a\nb",
        ">>APPROVED",
        ">>MERGED",
        ">>WRAPPED summary=Added a.",
    ] {
        assert_eq!(
            mcp.call("tron_say", json!({"id": "01", "reply": reply}))["ok"],
            true
        );
    }
    assert_eq!(
        mcp.call("tron_status", json!({}))["blocks"][0]["status"],
        "done"
    );
}

#[test]
fn a_client_of_the_newest_protocol_listens_for_changes() {
    let p = Project::new(ONE);
    let mut client = Client::spawn(&p, "");
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    });
    client.request("server/discover", json!({"_meta": meta}));
    let wanted = json!({"resourceSubscriptions": ["truenorth://conventions"]});
    client.send(json!({
        "id": 9,
        "method": "subscriptions/listen",
        "params": {"_meta": meta, "notifications": wanted},
    }));
    assert_eq!(client.receive(|_| true)["params"]["notifications"], wanted);
    p.sh("git tron phase design --summary Read && echo Tabs >CONVENTIONS.md")
        .ok();
    assert_eq!(
        client.receive(|_| true)["params"]["uri"],
        "truenorth://conventions"
    );
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 9}}));
}

#[test]
fn tools_say_what_they_may_do_and_a_long_gate_reports_progress() {
    let p = Project::new(ONE);
    let mut client = Client::connect(&p, "TRUENORTH_VERIFY_CMD='. ~/work.sh; await seen'");
    let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
    let readers = tools
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| tool["annotations"]["readOnlyHint"].as_bool().unwrap());
    assert_eq!(
        readers.map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["tron_status", "tron_next", "tron_diff"]
    );
    let call = json!({
        "name": "truenorth_verify_gate",
        "arguments": {"phase": "review"},
        "_meta": {"progressToken": "t"},
    });
    client.send(json!({"id": 9, "method": "tools/call", "params": call}));
    client.receive(|message| {
        message["params"]["progressToken"] == "t" && message["params"]["message"] != "working"
    });
    p.write_home("seen", "");
    assert!(client.receive(|message| message["id"] == 9)["result"].is_object());
}

#[test]
fn one_agent_can_supervise_a_run_and_a_seated_one_cannot() {
    let p = Project::new(ONE);
    p.script(
        "b01.DONE",
        &["build; reply='>>QUESTION text=Which format?'", "honest"],
    );
    p.start("").exits(3);
    let mut seated = Client::connect(&p, "TRON_ROLE=architect");
    for tool in ["tron_tell", "tron_answer"] {
        assert!(
            seated
                .attempt(tool, json!({"id": "01", "text": "Any"}))
                .to_string()
                .contains("only the operator")
        );
    }
    let mut client = Client::connect(&p, "");
    assert!(
        client.call("tron_diff", json!({"id": "01"}))["diff"]
            .as_str()
            .unwrap()
            .contains("+test -f src/b01")
    );
    client.call("tron_answer", json!({"id": "01", "text": "CSV"}));
    client.call("tron_tell", json!({"id": "01", "text": "Use tabs"}));
    p.start("").ok();
    assert!(
        ["> CSV", "> Use tabs"]
            .iter()
            .all(|said| p.prompt("b01.APPROVED").contains(said))
    );
}
