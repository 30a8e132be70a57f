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

type Handler = Box<dyn FnOnce(&Engine, Value) -> Result<CallToolResult, ErrorData> + Send>;

/// The most that a tool does, which a host may ask its user about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// It adds to the record.
    Records,
    /// It runs a command of the project's or the caller's, which may do anything.
    Runs,
}

impl Effect {
    fn annotations(self) -> ToolAnnotations {
        let runs = self == Self::Runs;
        ToolAnnotations::new()
            .read_only(self == Self::Reads)
            .idempotent(self == Self::Reads)
            .destructive(runs)
            .open_world(runs)
    }
}

pub(super) fn all() -> Vec<(Tool, Handler)> {
    vec![
        operation::<RecordTask>(
            Effect::Records,
            "Add a task to the plan, with the command that proves it done, and make it the active task.",
        ),
        operation::<Cycle>(
            Effect::Runs,
            "Take the next step of a test-first cycle. The server runs the test: it must fail for red, and pass for \
             green and for refactor. Refactor may be skipped. Each group has its own cycle.",
        ),
        operation::<Verify>(
            Effect::Runs,
            "Run the project's verify command and the active task's. It passes only on an exit status of 0 \
             that the server saw.",
        ),
        operation::<Advance>(
            Effect::Runs,
            "Go from the recorded phase to the next. Leaving review runs the verify gate, unless this working \
             tree has passed it.",
        ),
        operation::<RecordBug>(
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
            "Make a claim about an assigned block, which the engine then checks. Gives what came of it, and the \
             brief for the next step.",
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
            "Answer the wall that a block is stopped at. Asked about a merge, \"yes\" lets it land.",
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

fn operation<O: Operation + DeserializeOwned + JsonSchema + 'static>(
    effect: Effect,
    description: &'static str,
) -> (Tool, Handler) {
    tool(O::NAME, effect, description, |engine, operation: O| {
        let mut call = Call::new(engine);
        call.perform(operation)
            .map_err(|error| rpc_error(&error, Some(&call)))
    })
}

fn block_tool<A: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    effect: Effect,
    description: &'static str,
    run: fn(&Engine, A) -> Result<Value>,
) -> (Tool, Handler) {
    tool(name, effect, description, move |engine, arguments| {
        run(engine, arguments).map_err(|error| rpc_error(&error, None))
    })
}

fn tool<A: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    effect: Effect,
    description: &'static str,
    run: impl FnOnce(&Engine, A) -> Result<Value, ErrorData> + Send + 'static,
) -> (Tool, Handler) {
    let handler = move |engine: &Engine, arguments: Value| match serde_json::from_value(arguments) {
        Ok(arguments) => Ok(CallToolResult::success(vec![ContentBlock::text(
            run(engine, arguments)?.to_string(),
        )])),
        Err(error) => Ok(CallToolResult::error(vec![ContentBlock::text(format!(
            "the arguments do not fit {name}: {error}"
        ))])),
    };
    (
        Tool::new(name, description, JsonObject::new())
            .with_input_schema::<A>()
            .with_annotations(effect.annotations()),
        Box::new(handler),
    )
}

/// Some hosts show only the message, so that has the cause and the hint too.
pub(super) fn rpc_error(error: &Error, call: Option<&Call<'_>>) -> ErrorData {
    let error = error.next.as_ref().map_or_else(
        || error.clone(),
        |next| error.clone().help(as_tool_calls(next)),
    );
    let hints = Vec::from_iter(&error.help);
    let data = json!({
        "remediation_hints": hints,
        "diagnostic_excerpt": call.map(|call| &call.excerpt),
        "receipt": call.map(|call| &call.receipt),
    });
    match error.kind {
        Kind::Invalid => ErrorData::invalid_params(error.in_full(), Some(data)),
        Kind::Refused | Kind::Operator | Kind::Setup => {
            ErrorData::invalid_request(error.in_full(), Some(data))
        }
        Kind::Unreachable | Kind::System => ErrorData::internal_error(error.in_full(), Some(data)),
    }
}
