//! `git tron resume`: orders the run to go on, perhaps with other limits.

use std::num::NonZeroUsize;

use crate::cli::shared::crew::parse_dollars;
use crate::cli::shared::steer::steer;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::live::steering::{Orders, Pace};
use crate::error::Result;

/// Have the run go on, after a pause or with other limits
#[derive(clap::Args)]
pub struct Args {
    /// How many blocks to work on at once
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    /// The budget of the whole run, in US dollars
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_cost: Option<f64>,
    /// The budget of the whole run, in tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let orders = Orders {
        pace: Pace::Running,
        workers: args.workers.map(NonZeroUsize::get),
        max_cost: args.max_cost,
        max_tokens: args.max_tokens,
    };
    steer(ui, orders)
}
