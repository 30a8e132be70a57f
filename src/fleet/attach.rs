//! `attach`: lets the operator take a worker's seat for a while.

use std::time::Duration;

use super::drivers::{self, ReopenCommand};
use crate::engine::{BLOCK_VARIABLE, Engine, ROLE_VARIABLE};
use crate::error::Result;
use crate::process::Command;
use crate::project::{BlockName, Role};

/// Opens the worker's conversation in the block's arena, or a shell if it has none. No run touches
/// the block meanwhile.
pub fn attach(engine: &Engine, block: &BlockName) -> Result<()> {
    engine.view()?.held(block)?;
    engine
        .blocks
        .operator
        .with_block_seized(block, |_| open_seat(engine, block))
}

/// Gives the terminal to the worker's program or to a shell, until the operator leaves it.
fn open_seat(engine: &Engine, block: &BlockName) -> Result<()> {
    let view = engine.view()?;
    let active = view.held(block)?;
    let arena = engine.workspace.arenas.open(&view, active)?;
    let mut variables = engine
        .workspace
        .environments
        .for_agent(&arena, &active.workflow.gate)?;
    let reopen = active
        .progress
        .conversations
        .values()
        .filter(|conversation| conversation.dir == arena.path)
        .find_map(drivers::reopen_command);

    let command = if let Some(ReopenCommand { program, args }) = reopen {
        let news =
            format!("opening its conversation in {program}; when you leave, the run goes on");
        engine.notices.busy(Some(block), news);
        // The agent is still in its seat, whoever types to it.
        variables.insert(ROLE_VARIABLE.into(), Role::Worker.to_string().into());
        variables.insert(BLOCK_VARIABLE.into(), block.as_str().into());
        Command {
            args,
            ..Command::new(program, &arena.path, variables, Duration::MAX)
        }
    } else {
        let news = "its agent has no conversation to open, so this is a shell in its arena; \
                    when you leave, the run goes on";
        engine.notices.busy(Some(block), news);
        let shell = std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into());
        Command::new(shell, &arena.path, variables, Duration::MAX)
    };
    engine.runner.run_interactively(command)?;
    Ok(())
}
