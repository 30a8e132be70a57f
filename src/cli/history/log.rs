//! `git tron log`: lists the journal's events.

use serde_json::json;

use super::{events, follow};
use crate::cli::shared::ui::{Exit, Ui};
use crate::error::Result;

/// List the journal's events, oldest first
#[derive(clap::Args)]
pub struct Args {
    /// Only this block's
    id: Option<String>,
    /// Only the last N [default: 200, and with --json all]
    #[arg(short = 'n', long, value_name = "N")]
    max_count: Option<usize>,
    /// Go on printing events, and what agents do, as they happen; with --json, one object on each
    /// line
    #[arg(long, short)]
    follow: bool,
    /// The goal's branch to show [default: the trunk or, with nothing to do there, the latest goal]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = match (&args.id, &args.branch) {
        (Some(id), None) => ui.engine_for(Some(id))?,
        (_, branch) => ui.engine()?.for_showing(branch.as_deref())?,
    };
    let block = match args.id {
        Some(id) => Some(engine.block_in(&engine.fresh_view()?, Some(&id))?),
        None => None,
    };
    // Looking a block up has fetched from the remote already.
    if block.is_none() && engine.trunk.remote.is_some() {
        engine.fresh_view()?;
    }
    if args.follow {
        return follow::follow(&engine, ui, block.as_ref(), args.max_count.unwrap_or(10));
    }

    let default_count = if ui.json { usize::MAX } else { 200 };
    let count = args.max_count.unwrap_or(default_count);
    let history = engine.reports.reporter.history(block.as_ref(), count)?;
    ui.result(&json!({"events": history}), || {
        if history.is_empty() {
            "Nothing has happened yet.".to_owned()
        } else {
            events::headlines(&history)
        }
    })
}
