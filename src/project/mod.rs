//! The scaffold that people write, and the reply words that agents write.

mod goal;
pub mod installers;
mod name;
pub mod paths;
mod prompt;
mod register;
mod reply;
mod scaffold;
pub mod sides;
mod source;
mod spec;
mod toolchain;
mod workflow;

pub use self::goal::Goal;
pub use self::name::{BlockName, BranchPrefix, slug};
pub use self::paths::{Layout, instructions};
pub use self::prompt::{Doc, PlanValues, PromptValues, Prompts, RevisedBlock, WallValues};
pub use self::register::{Register, Row, Status};
pub use self::reply::{Question, REPLY_BYTES, Reply, Role, Word};
#[cfg(test)]
pub use self::scaffold::ProjectFiles;
pub use self::scaffold::{Project, Scaffold, ignores, lint, seed, settings};
pub use self::source::decode;
pub use self::spec::{ProofLevel, Spec, TestsBy};
pub use self::toolchain::Toolchain;
pub use self::workflow::{
    Duty, Flow, GateKind, GateSettings, Phase, PhaseOrder, Via, Workflow, message,
};
