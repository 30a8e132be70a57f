//! `attach`: lets the operator take a worker's seat for a while.

use std::time::Duration;

use super::drivers;
use crate::engine::{BLOCK_VARIABLE, Engine, ROLE_VARIABLE};
use crate::error::Result;
use crate::process::Command;
use crate::project::{BlockName, Role};

/// Opens the worker's conversation in the block's arena, or a shell if it has none. No run touches
/// the block meanwhile.
pub fn attach(engine: &Engine, block: &BlockName) -> Result<()> {
    engine.view()?.held(block)?;
    engine.blocks.operator.with_block_seized(block, |_| {
        let view = engine.view()?;
        let active = view.held(block)?;
        let arena = engine.workspace.arenas.open(&view, active)?;
        let mut variables = engine.workspace.environments.for_agent(&arena, &active.workflow.gate)?;
        let mut conversations = active.progress.conversations.values().filter(|conversation| conversation.dir == arena.path);
        let command = match conversations.find_map(drivers::to_reopen) {
            Some((program, args)) => {
                engine.notices.busy(Some(block), format!("opening its conversation in {program}; when you leave, the run goes on"));
                // The agent is still in its seat, whoever types to it.
                variables.extend([(ROLE_VARIABLE.into(), Role::Worker.to_string().into()), (BLOCK_VARIABLE.into(), block.as_str().into())]);
                Command { args, ..Command::new(program, &arena.path, variables, Duration::MAX) }
            }
            None => {
                engine.notices.busy(Some(block), "its agent has no conversation to open, so this is a shell in its arena; when you leave, the run goes on");
                Command::new(std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into()), &arena.path, variables, Duration::MAX)
            }
        };
        engine.runner.hand_over(command).map(drop)
    })
}
