//! What to do next. Every command, and every refusal, ends with one of these.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

/// The next thing for someone to do, apart from how it is put to them.
///
/// The rules choose it. [`Display`] words it as commands to type, for the command line and its
/// JSON; the MCP server words it as tools to call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextAction {
    /// Look at a move of the trunk that the engine did not make.
    ExamineMove {
        trunk: String,
        from: String,
    },
    /// Get a trunk that is red from outside green again.
    MendTrunk,
    TestOutsideMerge,
    AwaitPullRequest {
        id: String,
        branch: String,
    },
    FollowRun,
    ResumeRun,
    StartRun,
    Lint,
    AddBlock,
    /// All of a goal's blocks are done, and a reviewer has found it unmet.
    PlanWhatIsMissing {
        goal_file: String,
    },
    FindNextBlock,
    /// Something about the block with this id.
    Block {
        id: String,
        action: BlockAction,
    },
}

/// The next thing to do about one block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlockAction {
    StartOrAssign,
    Assign,
    /// The block is a dependency of the one that was asked about.
    FinishFirst,
    TakeOver,
    WaitForTeammate {
        builder: String,
    },
    /// The register says `done`, and nothing bears that out.
    AdoptOrBuild,
    /// Waiting for the block's pull request is no use, for this reason.
    Resubmit {
        reason: String,
    },
    AllowMerge,
    /// The block was merged from outside, unapproved or red.
    ReviewOrAdopt,
    /// The block's landing was taken off the trunk.
    RetryOrDrop,
    MendAndRetry,
    /// The block is on hold, or cancelled.
    BringBack,
    /// The block's worker says that the trunk meets the spec already.
    AdoptAsSatisfied,
    /// The block has changed old tests, which fail as they were.
    AllowTests,
    AnswerWall,
    /// Do something in the block's arena, then close the phase with this word.
    Claim {
        word: ClaimWord,
        after: Preparation,
    },
    /// The block is built in the person's own checkout. `is_built` is false while the work is still
    /// to be committed.
    Finish {
        is_built: bool,
    },
    Confirm,
    Review,
}

/// The reply word with which a worker or a tester closes a phase. The command of the same name says
/// it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum ClaimWord {
    Tested,
    Done,
    Merged,
    Wrapped,
}

/// What has to be done before a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Preparation {
    Nothing,
    CommitWork,
    ResolveConflicts,
    MendLanding,
    /// Nothing, but the wrap is still to come, and can be done in the same command.
    LandAndWrap,
    CommitLog {
        path: String,
    },
}

impl BlockAction {
    /// Makes this the next action, for the block `id`.
    pub fn on(self, id: &str) -> NextAction {
        NextAction::Block {
            id: id.to_owned(),
            action: self,
        }
    }

    /// Words this action on the block `id` as commands to type.
    fn as_commands(&self, id: &str) -> String {
        match self {
            Self::StartOrAssign => {
                format!("git tron start, or git tron assign {id} to build it by hand")
            }
            Self::Assign => format!("git tron assign {id}"),
            Self::FinishFirst => format!("git tron show {id}, which has to be done first"),
            Self::TakeOver => format!("git tron retry {id}, to take it over"),
            Self::WaitForTeammate { builder } => {
                format!("wait for {builder}, or git tron retry {id} to take it over")
            }
            Self::AdoptOrBuild => {
                format!(
                    "git tron adopt {id} --reason \"…\" if it is done, or git tron retry \
                     {id} to build it"
                )
            }
            Self::Resubmit { reason } => format!("git tron retry {id}, since {reason}"),
            Self::AllowMerge => {
                format!(
                    "git tron diff {id} shows it; then git tron answer {id} yes, or \
                     answer with what to change"
                )
            }
            Self::ReviewOrAdopt => {
                format!(
                    "git tron retry {id} to take it through the gate, or git tron adopt \
                     {id} --reason \"…\""
                )
            }
            Self::RetryOrDrop => {
                format!(
                    "git tron retry {id} to take it through the gate again, or git tron drop {id}"
                )
            }
            Self::BringBack => format!("git tron retry {id}, if it is to be built after all"),
            Self::AdoptAsSatisfied => {
                format!(
                    "git tron adopt {id} --reason \"…\" if you agree, or git tron answer \
                     {id} \"what is missing\""
                )
            }
            Self::MendAndRetry => format!("mend the cause, then git tron retry {id}"),
            Self::AllowTests => format!(
                "git tron allow {id} [PATH…] if its old tests should change, or git tron \
                 answer {id} \"…\", or git tron drop {id}"
            ),
            Self::AnswerWall => {
                format!("git tron answer {id} \"…\", or git tron retry {id}, or git tron drop {id}")
            }
            Self::Claim { word, after } => after.before_command(
                id,
                &format!("git tron {} {id}", word.to_string().to_lowercase()),
            ),
            Self::Finish { is_built: true } => format!("git tron finish {id}"),
            Self::Finish { is_built: false } => {
                format!("commit the work, then git tron finish {id}")
            }
            Self::Confirm => format!(
                "git tron confirm {id} --evidence \"…\", with one --evidence for each criterion"
            ),
            Self::Review => {
                format!(
                    "git tron review {id}, then git tron approve {id} or git tron reject \
                     {id} --findings \"…\""
                )
            }
        }
    }
}

impl Preparation {
    /// Words this preparation, followed by `claim`, the command that closes the phase.
    fn before_command(&self, id: &str, claim: &str) -> String {
        match self {
            Self::Nothing => claim.to_owned(),
            Self::CommitWork => format!("commit the work in its arena, then {claim}"),
            Self::ResolveConflicts => {
                format!(
                    "merge the trunk into its arena, resolve the conflicts, commit, then {claim}"
                )
            }
            Self::MendLanding => format!(
                "mend that in its arena, with the trunk merged in, and commit; then {claim}"
            ),
            Self::LandAndWrap => {
                format!("git tron land {id} --summary \"…\"; or {claim}, to wrap up afterwards")
            }
            Self::CommitLog { path } => {
                format!("commit {path}, then {claim}; or {claim} --summary \"…\"")
            }
        }
    }
}

impl NextAction {
    /// The action in words. On a goal's branch, the commands that need it are given `--branch`.
    pub fn worded_for(&self, goal_branch: Option<&str>) -> String {
        let mut words = self.to_string();
        if let Some(branch) = goal_branch {
            let flag = format!("--branch {}", crate::text::shell_word(branch));
            for command in ["git tron start", "git tron plan", "git tron accept"] {
                words = words.replace(command, &format!("{command} {flag}"));
            }
        }
        words
    }
}

impl Display for NextAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ExamineMove { trunk, from } => write!(
                f,
                "look at it: git log {from}..{trunk}; if it is yours: git tron accept; if \
                 not, put {trunk} back to {from}"
            ),
            Self::MendTrunk => f.write_str(
                "run a block that mends it (git tron start --scope ID), or commit a \
                 corrected spec, or git tron accept --reason \"…\"",
            ),
            Self::TestOutsideMerge => f.write_str("git tron sync, which tests its merge"),
            Self::AwaitPullRequest { branch, .. } => {
                write!(f, "git tron sync, once {branch} is merged")
            }
            Self::FollowRun => f.write_str("git tron watch shows the run that is under way"),
            Self::ResumeRun => f.write_str("git tron resume, since the run is paused"),
            Self::StartRun => f.write_str("git tron start"),
            Self::Lint => f.write_str("git tron lint"),
            Self::AddBlock => f.write_str("git tron new \"TITLE\" adds a block"),
            Self::PlanWhatIsMissing { goal_file } => {
                write!(
                    f,
                    "git tron plan --from {} plans for what is missing; if that is not \
                     wanted, delete that file",
                    crate::text::shell_word(goal_file)
                )
            }
            Self::FindNextBlock => f.write_str("git tron next"),
            Self::Block { id, action } => f.write_str(&action.as_commands(id)),
        }
    }
}

impl Serialize for NextAction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
