//! Gives orders to the runs of this clone, for `pause`, `resume`, `stop` and the board.

use serde_json::json;

use super::ui::{Exit, Ui};
use crate::engine::live::steering::{Orders, Pace};
use crate::error::Result;

/// Gives the runs of this clone an order, and prints what follows from it.
pub fn steer(ui: &Ui, orders: Orders) -> Result<Exit> {
    let runs = ui.engine()?.runs.steering.steer(orders)?;
    let result = json!({"ok": true, "runs": runs, "run": orders.pace});
    ui.result(&result, || describe_pace(orders.pace).to_owned())
}

/// Says what a run does once it has been set to `pace`.
pub fn describe_pace(pace: Pace) -> &'static str {
    match pace {
        Pace::Running => "The run goes on.",
        Pace::Paused => "Turns under way will finish, and none begins until you resume.",
        Pace::Stopping => "The run will finish the blocks in flight, and end.",
    }
}
