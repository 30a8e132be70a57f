//! The promises of docs/promises.md, under strain: agents that lie, crashes, races, and work that
//! must not be lost.

mod costs;
mod crashes;
mod environment;
mod formats;
mod lies;
mod not_ours;
#[cfg(target_os = "linux")]
mod power_cuts;
mod processes;
mod races;
mod stale_caches;
mod unreviewed;
mod work;
