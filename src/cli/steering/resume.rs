use std::num::NonZeroUsize;

use crate::cli::shared::crew::dollars;
use super::pause::steer;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::steering::{Orders, Pace};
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

pub fn run(
    Args {
        workers,
        max_cost,
        max_tokens,
    }: Args,
    ui: &Ui,
) -> Result<Exit> {
    steer(
        ui,
        Orders {
            pace: Pace::Running,
            workers: workers.map(NonZeroUsize::get),
            max_cost,
            max_tokens,
        },
    )
}
