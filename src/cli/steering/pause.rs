use serde_json::json;

use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::steering::{Orders, Pace};
use crate::error::Result;

/// Have the run let its turns end, and begin no other
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, ui: &Ui) -> Result<Exit> {
    steer(
        ui,
        Orders {
            pace: Pace::Paused,
            ..Orders::default()
        },
    )
}

/// Gives the runs of this clone an order, and says what follows from it.
pub fn steer(ui: &Ui, orders: Orders) -> Result<Exit> {
    let runs = ui.engine()?.runs.steering.steer(orders)?;
    ui.result(
        &json!({"ok": true, "runs": runs, "run": orders.pace}),
        || what_follows(orders.pace).to_owned(),
    )
}

pub fn what_follows(pace: Pace) -> &'static str {
    match pace {
        Pace::Running => "The run goes on.",
        Pace::Paused => "Turns under way will finish, and none begins until you resume.",
        Pace::Stopping => "The run will finish the blocks in flight, and end.",
    }
}
