//! Turns the session updates of the Agent Client Protocol into a turn's events.

use std::collections::HashMap;

use agent_client_protocol_schema::v1 as acp;
use serde_json::Value;

use crate::fleet::agent::{MessageBuffer, TurnEvent};
use crate::fleet::drivers::json::describe_tool;
use crate::state::Usage;
use crate::text;

/// What the agent has said, done and spent in the turn so far.
#[derive(Default)]
pub(super) struct Progress {
    /// The events that have not been passed on yet.
    pub events: Vec<TurnEvent>,
    /// The model has said or done something, so the conversation has had its prompt.
    pub has_begun: bool,
    /// The agent's latest message.
    pub text: MessageBuffer,
    /// The id of that message, if the program gives ids.
    message_id: Option<acp::MessageId>,
    /// What each running tool is doing, as last passed on.
    tools: HashMap<acp::ToolCallId, String>,
    /// The tokens that this turn has used.
    pub tokens: u64,
    /// The whole conversation's cost so far, if the program has told it.
    pub microdollars: Option<u64>,
}

impl Progress {
    /// Takes in one of the agent's updates. Only text, tools and cost are of use.
    pub fn update(&mut self, update: acp::SessionUpdate) {
        match update {
            acp::SessionUpdate::AgentMessageChunk(acp::ContentChunk {
                content: acp::ContentBlock::Text(piece),
                message_id,
                ..
            }) => {
                self.has_begun = true;
                if message_id.is_some() && message_id != self.message_id {
                    self.end_message();
                    self.message_id = message_id;
                }
                self.events.extend(self.text.add(&piece.text));
            }
            acp::SessionUpdate::ToolCall(call) => {
                self.end_message();
                self.update_tool(call.into());
            }
            // A tool that runs in the background may end in the middle of a message.
            acp::SessionUpdate::ToolCallUpdate(update) => self.update_tool(update),
            // The update's `used` is how full the context is, and not what was spent.
            acp::SessionUpdate::UsageUpdate(acp::UsageUpdate {
                cost: Some(cost), ..
            }) if cost.currency == "USD" => {
                self.microdollars = Some(Usage::microdollars_in(cost.amount));
            }
            _ => {}
        }
    }

    /// Ends the agent's current message, and passes on its last line.
    pub fn end_message(&mut self) {
        self.events.extend(self.text.end());
    }

    /// Passes on a tool's beginning or end. A tool may be announced by its name alone, and its
    /// command follow.
    fn update_tool(&mut self, update: acp::ToolCallUpdate) {
        let acp::ToolCallUpdate {
            tool_call_id: id,
            fields,
            ..
        } = update;
        self.has_begun = true;

        let failed = fields.status == Some(acp::ToolCallStatus::Failed);
        let has_ended = failed || fields.status == Some(acp::ToolCallStatus::Completed);
        let description = describe_call(
            &fields.title.unwrap_or_default(),
            &fields.raw_input.unwrap_or_default(),
        );
        let known = self.tools.entry(id.clone()).or_default();
        let says_more = !known.contains(&description);
        if says_more && (known.is_empty() || !has_ended) {
            known.clone_from(&description);
            self.events.push(TurnEvent::ToolBegan(description));
        }

        if has_ended {
            let output = fields
                .content
                .into_iter()
                .flatten()
                .filter_map(text_in)
                .collect();
            self.events.push(TurnEvent::ToolEnded { output, failed });
            self.tools.remove(&id);
        }
    }
}

/// One line with a tool call's `title`, and the command or file in its `input` if the title lacks
/// that.
fn describe_call(title: &str, input: &Value) -> String {
    let subject = describe_tool("", input);
    if title.contains(&subject) {
        text::one_line(title, 200)
    } else {
        text::one_line(&format!("{title} {subject}"), 200)
    }
}

/// The text in one part of a tool's output. None for a part of another kind, such as a diff.
fn text_in(content: acp::ToolCallContent) -> Option<String> {
    match content {
        acp::ToolCallContent::Content(acp::Content {
            content: acp::ContentBlock::Text(text),
            ..
        }) => Some(text.text),
        _ => None,
    }
}
