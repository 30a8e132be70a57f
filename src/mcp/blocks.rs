//! The tools that let an agent with no shell drive blocks, as a person does by hand.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::engine::Engine;
use crate::error::{Context, Result};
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
    /// One of: ">>DONE summary=…", ">>CONFIRMED evidence=1. …" with a numbered line for each criterion, ">>MERGED",
    /// ">>WRAPPED summary=…", ">>QUESTION text=…"; as the reviewer, ">>APPROVED summary=…" or ">>REJECTED findings=…".
    #[schemars(length(min = 1, max = 1_048_576))]
    reply: String,
    /// If given, every change in the arena is first committed, with this message.
    commit: Option<String>,
}

pub(super) fn status(engine: &Engine, _: Nothing) -> Result<Value> {
    serde_json::to_value(engine.overview(&engine.look()?)?).could_not("write JSON")
}

pub(super) fn next(engine: &Engine, _: Nothing) -> Result<Value> {
    serde_json::to_value(engine.upcoming(&engine.look()?)).could_not("write JSON")
}

pub(super) fn assign(engine: &Engine, arguments: Assign) -> Result<Value> {
    let block = arguments.id.map(|id| engine.block(Some(&id))).transpose()?;
    let mut result = serde_json::to_value(engine.assign(block.as_ref())?).could_not("write JSON")?;
    result["next"] = json!("edit the files in the arena, then call tron_say with a commit message and >>DONE");
    Ok(result)
}

pub(super) fn say(engine: &Engine, arguments: Say) -> Result<Value> {
    let block = engine.block(arguments.id.as_deref())?;
    let reply = engine.read_reply(&block, &arguments.reply)?;
    arguments.commit.map(|message| engine.commit_work(&block, &message)).transpose()?;
    let steps = engine.say(&block, &reply)?;
    let mut result = engine.report_on(&block)?;
    result["ok"] = json!(!steps.iter().any(Step::is_refusal));
    result["events"] = steps.into_iter().filter_map(|step| step.of(&block).describe()).collect();
    if let Some((word, brief)) = engine.next_brief(&block)? {
        (result["next"], result["brief"]) = (json!(format!("call tron_say with >>{word}")), json!(brief));
    }
    Ok(result)
}
