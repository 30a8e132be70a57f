//! The list of tools, and how results and errors cross the wire.

use rmcp::ErrorData;
use rmcp::model::ToolAnnotations;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::blocks;
use super::next_action::as_tool_calls;
use crate::engine::Engine;
use crate::error::{Error, Kind, Result};
use crate::lifecycle::{Advance, Call, Cycle, Operation, RecordBug, RecordTask, Verify};

/// Runs a tool with the arguments that the client sent.
type Handler = Box<dyn FnOnce(&Engine, Value) -> Result<CallToolResult, ErrorData> + Send>;

/// A tool that the server offers.
pub(super) struct ServedTool {
    /// The name, description and schema that the client is shown.
    pub definition: Tool,
    pub handler: Handler,
}

/// The most that a tool does, which a host may ask its user about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// The tool adds to the record.
    Records,
    /// The tool runs a command of the project's or the caller's, which may do anything.
    Runs,
}

impl Effect {
    /// The hints by which MCP tells a host of this effect.
    fn annotations(self) -> ToolAnnotations {
        let runs = self == Self::Runs;
        ToolAnnotations::new()
            .read_only(self == Self::Reads)
            .idempotent(self == Self::Reads)
            .destructive(runs)
            .open_world(runs)
    }
}

/// Every tool, in the order in which the client sees them.
pub(super) fn all() -> Vec<ServedTool> {
    vec![
        lifecycle_tool::<RecordTask>(
            Effect::Records,
            "Add a task to the plan, with the command that proves it done, \
             and make it the active task.",
        ),
        lifecycle_tool::<Cycle>(
            Effect::Runs,
            "Take the next step of a test-first cycle. The server runs the test: \
             it must fail for red, and pass for green and for refactor. \
             Refactor may be skipped. Each group has its own cycle.",
        ),
        lifecycle_tool::<Verify>(
            Effect::Runs,
            "Run the project's verify command and the active task's. \
             It passes only on an exit status of 0 that the server saw.",
        ),
        lifecycle_tool::<Advance>(
            Effect::Runs,
            "Go from the recorded phase to the next. Leaving review runs the verify gate, \
             unless this working tree has passed it.",
        ),
        lifecycle_tool::<RecordBug>(
            Effect::Records,
            "Record, or update, a reference to a bug in an external tracker.",
        ),
        block_tool(
            "tron_status",
            Effect::Reads,
            "List the pipeline's blocks, with each one's status, phase, arena and wall.",
            blocks::status,
        ),
        block_tool(
            "tron_next",
            Effect::Reads,
            "Name the block that is ready to start next.",
            blocks::next,
        ),
        block_tool(
            "tron_assign",
            Effect::Runs,
            "Take a block. Gives its arena, the folder to edit in, and its brief.",
            blocks::assign,
        ),
        block_tool(
            "tron_say",
            Effect::Runs,
            "Make a claim about an assigned block, which the engine then checks. \
             Gives what came of it, and the brief for the next step.",
            blocks::say,
        ),
        block_tool(
            "tron_tell",
            Effect::Records,
            "Give a block's worker a message, which binds its reviewer too.",
            blocks::tell,
        ),
        block_tool(
            "tron_answer",
            Effect::Runs,
            "Answer the wall that a block is stopped at. \
             Asked about a merge, \"yes\" lets it land.",
            blocks::answer,
        ),
        block_tool(
            "tron_diff",
            Effect::Reads,
            "Show a block's change, before or after it has landed, up to 64 KiB.",
            blocks::diff,
        ),
    ]
}

/// A tool that performs the lifecycle operation `O`. Its errors carry the call's receipt.
fn lifecycle_tool<O: Operation + DeserializeOwned + JsonSchema + 'static>(
    effect: Effect,
    description: &'static str,
) -> ServedTool {
    tool(O::NAME, effect, description, |engine, operation: O| {
        let mut call = Call::new(engine);
        call.perform(operation)
            .map_err(|error| rpc_error(&error, Some(&call)))
    })
}

/// A tool that drives blocks by calling `run`.
fn block_tool<A: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    effect: Effect,
    description: &'static str,
    run: fn(&Engine, A) -> Result<Value>,
) -> ServedTool {
    tool(name, effect, description, move |engine, arguments| {
        run(engine, arguments).map_err(|error| rpc_error(&error, None))
    })
}

/// A tool that parses its arguments as `A`, calls `run`, and returns the JSON as text. Arguments
/// that do not parse give a failed result, and not an error of the protocol.
fn tool<A: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    effect: Effect,
    description: &'static str,
    run: impl FnOnce(&Engine, A) -> Result<Value, ErrorData> + Send + 'static,
) -> ServedTool {
    let handler = move |engine: &Engine, arguments: Value| match serde_json::from_value(arguments) {
        Ok(arguments) => {
            let result = run(engine, arguments)?.to_string();
            Ok(CallToolResult::success(vec![ContentBlock::text(result)]))
        }
        Err(error) => {
            let message = format!("the arguments do not fit {name}: {error}");
            Ok(CallToolResult::error(vec![ContentBlock::text(message)]))
        }
    };
    let definition = Tool::new(name, description, JsonObject::new())
        .with_input_schema::<A>()
        .with_annotations(effect.annotations());
    ServedTool {
        definition,
        handler: Box::new(handler),
    }
}

/// Turns our error into the protocol's, with the receipt and output of `call` if there was one.
/// Some hosts show only the message, so the message has the cause and the hint too.
pub(super) fn rpc_error(error: &Error, call: Option<&Call<'_>>) -> ErrorData {
    let error = match &error.next {
        Some(next) => error.clone().help(as_tool_calls(next)),
        None => error.clone(),
    };
    let hints = Vec::from_iter(&error.help);
    let data = json!({
        "remediation_hints": hints,
        "diagnostic_excerpt": call.map(|call| &call.excerpt),
        "receipt": call.map(|call| &call.receipt),
    });
    match error.kind {
        Kind::Invalid => ErrorData::invalid_params(error.in_full(), Some(data)),
        Kind::Refused | Kind::Operator | Kind::Setup | Kind::RedTrunk => {
            ErrorData::invalid_request(error.in_full(), Some(data))
        }
        Kind::Unreachable | Kind::Sandbox | Kind::System => {
            ErrorData::internal_error(error.in_full(), Some(data))
        }
    }
}
