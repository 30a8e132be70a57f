//! The names that a prompt can use.

use serde::Serialize;

use crate::project::{BlockName, ProofLevel, Role, Word};

/// What a prompt can refer to. Every prompt gets every name; `docs/reference/flows.md` lists them.
#[derive(Default, Serialize)]
pub struct PromptValues {
    pub fresh: bool,
    pub by_hand: bool,
    pub lean: bool,
    /// The turn is taken in a checkout that is thrown away afterwards.
    pub is_a_copy: bool,
    /// The turn is taken in a sandbox.
    pub is_confined: bool,
    pub instructions: Vec<String>,
    pub playbook: String,
    pub blocks_dir: String,
    pub persona: String,
    pub assign: String,
    pub follow_ups: Vec<String>,
    pub note: Option<String>,
    pub role: Option<Role>,
    pub word: Option<Word>,
    pub claim: Option<Word>,
    pub docs: Vec<Doc>,
    pub policy: String,
    pub trunk: String,
    pub dir: String,
    pub block: Option<BlockName>,
    pub branch: String,
    pub phase: String,
    pub spec_path: String,
    pub spec: String,
    pub criteria: Vec<String>,
    pub test: Option<String>,
    pub trunk_test: Option<String>,
    /// The project's own commands, which the gate runs besides `test`.
    pub suite: Vec<String>,
    pub test_first: bool,
    pub protected: Vec<String>,
    pub editable: Vec<String>,
    pub doc_paths: Vec<String>,
    pub log: String,
    pub landed: bool,
    pub commit: String,
    pub base: String,
    pub diffstat: String,
    pub changed_tests: Vec<String>,
    pub proof_level: ProofLevel,
    pub changes_tests: Vec<String>,
    pub test_output: String,
    /// For each command that passed, what its tests did.
    pub test_results: Vec<String>,
    pub proof: Vec<String>,
    pub unproven: bool,
    pub removed_tests: Vec<String>,
    /// What the proof found to look at, and what the worker said when it was asked about that.
    pub attention: Vec<String>,
    pub answer: String,
    pub need_is_measured: bool,
    pub unneeded: Vec<String>,
    pub changed_runner: Vec<String>,
    pub runner_diff: String,
    pub allowed_tests: Vec<String>,
    pub allowed_diff: String,
    /// Who wrote the block's tests if a tester did, its files, and its evidence.
    pub tests_by: String,
    pub tester_files: Vec<String>,
    pub tester_evidence: String,
    /// The worker's last objection to those tests, and what the tester made of it.
    pub dispute: String,
    pub testers_answer: String,
    pub tests_were_mended: bool,
    pub observed: Vec<String>,
    pub evidence: String,
    pub feedback: String,
    pub sent_back: bool,
    pub spec_changed: bool,
    pub spec_diff: String,
    pub time_limit: String,
    pub cut_short: Option<String>,
    /// What the block's first worker failed at, if the senior agent has taken over.
    pub handed_over: String,
    pub shares: Vec<String>,
    pub unreadable: Option<serde_json::Value>,
    pub messages: Vec<String>,
    pub report: String,
    /// The commit that this seat last reviewed, whatever its verdict, and what has changed since.
    pub rejected: String,
    pub since_rejection: String,
    pub dependency_logs: Vec<Doc>,
    pub conflicting_specs: Vec<Doc>,
    pub other_rulings: Vec<Doc>,
    pub denied: Vec<String>,
    pub findings: String,
    pub rulings: Vec<serde_json::Value>,
    pub wall: Option<WallValues>,
    pub open_blocks: Vec<String>,
    pub goal: String,
    pub revised: Option<RevisedBlock>,
    pub plan: Option<PlanValues>,
}

/// A named text that a prompt quotes, such as a document, a spec or a log.
#[derive(Serialize)]
pub struct Doc {
    pub name: String,
    pub text: String,
}

/// The landed block that a block revises.
#[derive(Serialize)]
pub struct RevisedBlock {
    /// The path of its file.
    pub name: String,
    pub spec: String,
    pub diff: String,
}

/// What a prompt is told about the wall that has stopped a block.
#[derive(Serialize)]
pub struct WallValues {
    pub cause: serde_json::Value,
    pub text: String,
    pub role: Role,
    pub word: Word,
}

/// What the turns that plan for a goal, or judge one, are told.
#[derive(Default, Serialize)]
pub struct PlanValues {
    pub register: String,
    /// The project's `context.md`, if the planner is to write one.
    pub missing_context: Option<String>,
    /// Whether the planner is to name a check of the whole project, since none is known.
    pub needs_verify: bool,
    /// Whether there is a senior agent that hard blocks can be given to.
    pub has_senior: bool,
    /// How long the project's suite took when it last ran, in words. Empty if that is not known.
    pub suite_time: String,
    /// The commit that the goal was begun from, and what has changed since.
    pub base: String,
    pub diffstat: String,
    pub diff: String,
    /// What `doctor --run` found wrong with the project's suite.
    pub suite_problems: Vec<String>,
    /// What a reviewer found missing once the goal's blocks had landed.
    pub missing: String,
    /// The blocks that have begun, whose specs are fixed.
    pub begun: Vec<String>,
    /// The other goals that have blocks still to be built or, for the review of a goal, that share
    /// a block with it.
    pub other_goals: Vec<Doc>,
    /// The block files that are to be judged.
    pub specs: Vec<Doc>,
    pub removed: Vec<String>,
}
