//! `git tron say`: reads an agent's whole reply from stdin, and gives it to the engine.

use std::io::Read;

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::{Context, Result};
use crate::project::REPLY_BYTES;

/// Give a whole reply on stdin, as an agent would
///
/// One line must start with `>>` and a reply word, such as `>>DONE summary=built the parser`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let mut message = Vec::new();
    std::io::stdin()
        .take(REPLY_BYTES as u64 + 1)
        .read_to_end(&mut message)
        .could_not("read the reply")?;
    verb::run(ui, args.target.id.as_deref(), |engine, block| {
        let claims = &engine.blocks.claims;
        let reply = claims.read_reply(block, &String::from_utf8_lossy(&message))?;
        claims.say(block, &reply)
    })
}
