//! `TRON_LOG`: a trace on stderr of each git call, command and turn, and of each failure that was
//! passed over.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::cli::shared::ui;

const VARIABLE: &str = "TRON_LOG";

/// Switches the trace on, if the variable holds a level such as `debug`, or a list such as
/// `warn,git_tron::git=debug`.
pub fn start() {
    let setting = std::env::var(VARIABLE).unwrap_or_default();
    if setting.is_empty() {
        return;
    }
    match setting.parse::<Targets>() {
        Ok(targets) => {
            let lines = tracing_subscriber::fmt::layer()
                .with_writer(std::io::stderr)
                .with_span_events(FmtSpan::CLOSE);
            tracing_subscriber::registry()
                .with(lines)
                .with(targets)
                .init();
        }
        Err(error) => ui::warn(&format!(
            "{VARIABLE} is ignored: {error}; try {VARIABLE}=debug"
        )),
    }
}
