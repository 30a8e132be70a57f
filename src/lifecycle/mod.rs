//! The six-phase, test-first lifecycle. The MCP tools and the typed commands are both calls to this
//! module.

mod bug;
mod gate;
mod phase;
mod resource;
mod store;
mod task;
mod tdd;

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

pub use self::bug::{BugStatus, RecordBug};
use self::gate::GateReceipt;
pub use self::gate::Verify;
pub use self::phase::{Advance, LifecyclePhase, LifecycleStatus};
pub use self::resource::Resource;
pub use self::task::{GroupKind, RecordTask};
pub use self::tdd::{Cycle, CycleStep};
use crate::engine::Engine;
use crate::error::{Error, OrLog, Result};
use crate::project::BlockName;

/// One operation, and what it has done so far.
pub struct Call<'e> {
    engine: &'e Engine,
    /// The working tree that gates run in.
    root: PathBuf,
    /// Inside an arena the state is this block's own, and lives in the journal.
    block: Option<BlockName>,
    pub receipt: Receipt,
    /// The end of the last gate's output.
    pub excerpt: String,
}

#[derive(Debug, Serialize)]
pub struct Receipt {
    schema_version: u32,
    operation: &'static str,
    runtime_version: &'static str,
    correlation_id: String,
    changes: Vec<FileChange>,
    gate: Option<GateReceipt>,
}

#[derive(Debug, Serialize)]
struct FileChange {
    path: String,
    sha256: String,
}

/// The arguments of an operation.
pub trait Operation {
    /// Its name as an MCP tool, and in its receipt.
    const NAME: &'static str;

    fn perform(self, call: &mut Call<'_>) -> Result<Value>;
}

/// The folder that the lifecycle is about: `TRUENORTH_ROOT`, else the working directory's
/// repository.
pub fn chosen_root() -> Option<PathBuf> {
    std::env::var_os("TRUENORTH_ROOT")
        .filter(|root| !root.is_empty())
        .map(PathBuf::from)
}

impl<'e> Call<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        let is_in_flight = |block: &BlockName| {
            engine
                .storage
                .lifecycle_log
                .documents(block)
                .or_log("read the journal")
                .flatten()
                .is_some()
        };
        let block = engine.workspace.places.arena_here().filter(is_in_flight);
        let receipt = Receipt {
            schema_version: 1,
            operation: "",
            runtime_version: env!("CARGO_PKG_VERSION"),
            correlation_id: format!("{:032x}", fastrand::u128(..)),
            changes: Vec::new(),
            gate: None,
        };
        let root = chosen_root()
            .and_then(|root| root.canonicalize().ok())
            .filter(|root| root.starts_with(&engine.repo.here.path));
        Self {
            engine,
            root: root.unwrap_or_else(|| engine.repo.here.path.clone()),
            block,
            receipt,
            excerpt: String::new(),
        }
    }

    /// Performs an operation. Its result has the receipt added.
    pub fn perform<O: Operation>(&mut self, operation: O) -> Result<Value> {
        self.receipt.operation = O::NAME;
        let mut result = operation.perform(self)?;
        result["receipt"] = serde_json::json!(self.receipt);
        Ok(result)
    }

    /// Turns to a block's arena, from wherever the call was made.
    fn enter(&mut self, name: &str) -> Result<()> {
        let (block, view) = (self.engine.block(Some(name))?, self.engine.view()?);
        self.root = self
            .engine
            .workspace
            .arenas
            .open(&view, view.active(&block)?)?
            .path;
        self.block = Some(block);
        Ok(())
    }
}

/// Refuses a text that is blank, or longer than `limit` characters.
fn bounded<'t>(field: &str, text: &'t str, limit: usize) -> Result<&'t str> {
    if text.trim().is_empty() || text.contains('\0') || text.chars().nth(limit).is_some() {
        return Err(Error::invalid(format!(
            "`{field}` must be text of 1 to {limit} characters"
        )));
    }
    Ok(text)
}
