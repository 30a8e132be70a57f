//! `git tron stop`: orders the run to finish the blocks in flight, and end.

use crate::cli::shared::steer::steer;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::live::steering::{Orders, Pace};
use crate::error::Result;

/// Have the run finish the blocks in flight, and end
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, ui: &Ui) -> Result<Exit> {
    let orders = Orders {
        pace: Pace::Stopping,
        ..Orders::default()
    };
    steer(ui, orders)
}
