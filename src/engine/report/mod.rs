//! Tells where things stand: `status`, `log`, `diff`, `audit` and `doctor`. Nothing here changes
//! the state.

mod audit;
mod changes;
mod doctor;
mod dry_run;
mod goal_branches;
mod goal_change;
mod goals;
mod opening;
mod status;

pub use self::audit::{Audited, Auditor, Basis, Rerun};
pub use self::changes::{Changes, Span};
pub use self::doctor::{Doctor, Finding, Level};
pub use self::dry_run::DryRun;
pub use self::goal_branches::GoalBranchState;
pub use self::goals::{GoalVerdict, readable_goals};
pub use self::status::{BlockState, FollowUp, HeldBy, Logged, Overview, Reporter};
