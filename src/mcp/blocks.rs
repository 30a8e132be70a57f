//! The tools that let an agent with no shell drive blocks, as a person does by hand.
//!
//! The structs are the tools' arguments. Their names and doc comments are sent to the client in the
//! tools' schemas.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::next_action::as_tool_calls;
use crate::engine::Engine;
use crate::engine::operator::AssignOptions;
use crate::error::{Context, Result};
use crate::next_action::NextAction;
use crate::state::Step;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Assign {
    /// The block's id. Without it, the first that is ready.
    #[serde(alias = "block")]
    id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Say {
    /// The block's id. It may be left out if the server runs in the block's arena.
    #[serde(alias = "block")]
    id: Option<String>,
    /// One of: ">>DONE summary=…", ">>CONFIRMED evidence=1. …" with a numbered line for each
    /// criterion, ">>MERGED", ">>WRAPPED summary=…", ">>QUESTION text=…", ">>DISPUTE reason=…";
    /// as the tester, ">>TESTED summary=… evidence=1. …"; as the reviewer,
    /// ">>APPROVED summary=…" or ">>REJECTED findings=…".
    #[schemars(length(min = 1, max = 1_048_576))]
    reply: String,
    /// If given, every change in the arena is first committed, with this message.
    commit: Option<String>,
}

/// `tron_status`: lists every block, with where it stands.
pub(super) fn status(engine: &Engine, _: Nothing) -> Result<Value> {
    let engine = engine.twin()?.or_first_goal()?;
    let mut overview = engine.reports.reporter.overview(&engine.fresh_view()?)?;
    engine.add_goal_branches(&mut overview)?;
    serde_json::to_value(overview).could_not("write JSON")
}

/// `tron_next`: names the block that is ready to start next.
pub(super) fn next(engine: &Engine, _: Nothing) -> Result<Value> {
    let upcoming = engine.reports.reporter.upcoming(&engine.fresh_view()?)?;
    with_next(&upcoming, &upcoming.next)
}

/// `tron_assign`: takes a block, and returns its arena and its brief.
pub(super) fn assign(engine: &Engine, arguments: Assign) -> Result<Value> {
    let engine = &engine.twin()?.for_block(arguments.id.as_deref())?;
    let block = arguments.id.map(|id| engine.block(Some(&id))).transpose()?;
    let assignment = engine.blocks.assigner.assign(AssignOptions {
        wanted: block.as_ref(),
        ..AssignOptions::default()
    })?;
    with_next(&assignment, &assignment.next)
}

/// `tron_say`: has the engine judge a reply about a block, after committing the arena if that was
/// asked for. Returns what came of the reply, and the brief for the next step if there is one.
pub(super) fn say(engine: &Engine, arguments: Say) -> Result<Value> {
    let engine = &engine.twin()?.for_block(arguments.id.as_deref())?;
    let block = engine.block(arguments.id.as_deref())?;
    let reply = engine.blocks.claims.read_reply(&block, &arguments.reply)?;
    if let Some(message) = &arguments.commit {
        engine.blocks.claims.commit_work(&block, message)?;
    }
    let steps = engine.blocks.claims.say(&block, &reply)?;

    let report = engine.reports.reporter.report_on(&engine.view()?, &block)?;
    let mut result = with_next(&report, &report.next)?;
    result["ok"] = json!(!steps.iter().any(Step::is_refusal));
    result["events"] = steps
        .into_iter()
        .filter_map(|step| step.of(&block).describe())
        .collect();
    if let Some(brief) = engine.blocks.briefer.next_by_hand(&block)? {
        result["brief"] = json!(brief);
    }
    Ok(result)
}

/// A result as JSON, with its `next` worded for an agent.
fn with_next(result: &impl Serialize, next: &NextAction) -> Result<Value> {
    let mut result = serde_json::to_value(result).could_not("write JSON")?;
    result["next"] = json!(as_tool_calls(next));
    Ok(result)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    /// The block's id.
    #[serde(alias = "block")]
    id: String,
    #[serde(alias = "message", alias = "answer")]
    #[schemars(length(min = 1, max = 16384))]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Diff {
    /// The block's id.
    #[serde(alias = "block")]
    id: String,
}

/// `tron_tell`: gives a block's worker a message, and says how the message will reach it.
pub(super) fn tell(engine: &Engine, Message { id, text }: Message) -> Result<Value> {
    let engine = &engine.twin()?.for_block(Some(&id))?;
    let block = engine.block(Some(&id))?;
    let reaches = engine.blocks.operator.tell(&block, &text)?;
    Ok(json!({"ok": true, "reaches": reaches, "block": block}))
}

/// `tron_answer`: answers the wall that a block is stopped at. Only the operator may do so.
pub(super) fn answer(engine: &Engine, Message { id, text }: Message) -> Result<Value> {
    engine.caller.check_operator("answer a wall this way")?;
    let block = engine.block(Some(&id))?;
    engine.blocks.operator.answer(&block, &text)?;
    let report = engine.reports.reporter.report_on(&engine.view()?, &block)?;
    with_next(&report, &report.next)
}

/// `tron_diff`: returns a block's change as a patch of at most 64 KiB.
pub(super) fn diff(engine: &Engine, Diff { id }: Diff) -> Result<Value> {
    let view = engine.fresh_view()?;
    let block = engine.block_in(&view, Some(&id))?;
    let patch = engine.reports.changes.patch(&view, &block, 64 << 10)?;
    Ok(json!({"diff": patch, "block": block}))
}
