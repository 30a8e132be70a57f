//! Words the next action for an agent that has our tools and no shell.

use crate::next_action::{BlockAction, NextAction, Preparation};

/// Says which tool to call for `action`. An action that no tool can take is left to the operator.
pub(super) fn as_tool_calls(action: &NextAction) -> String {
    let call = match action {
        NextAction::FindNextBlock => Some("call tron_next".to_owned()),
        NextAction::FollowRun => {
            Some("call tron_status to follow the work that is under way".to_owned())
        }
        NextAction::Block { id, action } => for_block(id, action),
        _ => None,
    };
    call.unwrap_or_else(|| format!("this is for the operator: {action}"))
}

/// Says which tool to call for an action on the block `id`. None if no tool can take it.
fn for_block(id: &str, action: &BlockAction) -> Option<String> {
    Some(match action {
        BlockAction::StartOrAssign | BlockAction::Assign => {
            format!("call tron_assign with the id {id}")
        }
        BlockAction::FinishFirst => format!("finish the block {id} first"),
        BlockAction::AnswerWall => format!("call tron_answer with the id {id}"),
        BlockAction::AllowMerge => format!("call tron_diff, and then tron_answer with the id {id}"),
        BlockAction::Confirm => "call tron_say with >>CONFIRMED".to_owned(),
        BlockAction::Review => "call tron_say with >>APPROVED".to_owned(),
        BlockAction::Claim { word, after } => match after {
            Preparation::Nothing | Preparation::LandAndWrap | Preparation::CommitLog { .. } => {
                format!("call tron_say with >>{word}")
            }
            Preparation::CommitWork | Preparation::MendLanding | Preparation::ResolveConflicts => {
                format!(
                    "edit the files in the arena, \
                     then call tron_say with a commit message and >>{word}"
                )
            }
        },
        _ => return None,
    })
}
