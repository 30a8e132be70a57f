//! `git tron pause`: orders the run to begin no new turn.

use crate::cli::shared::steer::steer;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::live::steering::{Orders, Pace};
use crate::error::Result;

/// Have the run let its turns end, and begin no other
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, ui: &Ui) -> Result<Exit> {
    let orders = Orders {
        pace: Pace::Paused,
        ..Orders::default()
    };
    steer(ui, orders)
}
