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

/// The context in which one lifecycle operation is performed, and what it has done so far.
pub struct Call<'e> {
    engine: &'e Engine,
    /// The working tree that gates run in.
    root: PathBuf,
    /// The block whose arena the call is in. The lifecycle's state is then that block's own, and
    /// lives in the journal. With None, the state is in files under `root`.
    block: Option<BlockName>,
    pub receipt: Receipt,
    /// The end of the last gate's output.
    pub excerpt: String,
}

/// What an operation did, which is sent with its result or its error: the files that it wrote, and
/// the last command that it ran.
#[derive(Debug, Serialize)]
pub struct Receipt {
    schema_version: u32,
    operation: &'static str,
    runtime_version: &'static str,
    correlation_id: String,
    changes: Vec<FileChange>,
    gate: Option<GateReceipt>,
}

/// A file that an operation wrote, with the hash of its new content.
#[derive(Debug, Serialize)]
struct FileChange {
    path: String,
    sha256: String,
}

/// The arguments of an operation, which know how to perform it.
pub trait Operation {
    /// The operation's name as an MCP tool, and in its receipt.
    const NAME: &'static str;

    /// Checks the arguments, does the work, and returns the result as JSON.
    fn perform(self, call: &mut Call<'_>) -> Result<Value>;
}

/// The folder that `TRUENORTH_ROOT` names for the lifecycle. None if the variable is unset or
/// empty, in which case the working directory's repository is used.
pub fn chosen_root() -> Option<PathBuf> {
    std::env::var_os("TRUENORTH_ROOT")
        .filter(|root| !root.is_empty())
        .map(PathBuf::from)
}

impl<'e> Call<'e> {
    /// Starts a call where the engine was opened. In the arena of a block in flight, the call is
    /// about that block.
    pub fn new(engine: &'e Engine) -> Self {
        let is_in_flight = |block: &BlockName| {
            let documents = engine.storage.lifecycle_log.documents(block);
            documents.or_log("read the journal").flatten().is_some()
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

    /// Performs `operation`, and adds the receipt to its result.
    pub fn perform<O: Operation>(&mut self, operation: O) -> Result<Value> {
        self.receipt.operation = O::NAME;
        let mut result = operation.perform(self)?;
        result["receipt"] = serde_json::json!(self.receipt);
        Ok(result)
    }

    /// Makes this call about the block `name`, and runs its commands in that block's arena,
    /// wherever the call was made.
    fn enter_arena(&mut self, name: &str) -> Result<()> {
        let block = self.engine.block(Some(name))?;
        let view = self.engine.view()?;
        let arena = self
            .engine
            .workspace
            .arenas
            .open(&view, view.active(&block)?)?;
        self.root = arena.path;
        self.block = Some(block);
        Ok(())
    }
}

/// Refuses a text that is blank, has a NUL, or is longer than `limit` characters. `field` is the
/// name of the argument, for the error.
fn check_text(field: &str, text: &str, limit: usize) -> Result<()> {
    if text.trim().is_empty() || text.contains('\0') || text.chars().nth(limit).is_some() {
        return Err(Error::invalid(format!(
            "`{field}` must be text of 1 to {limit} characters"
        )));
    }
    Ok(())
}
