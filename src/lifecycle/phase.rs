//! The six phases, which go round in order.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::{Doc, as_text};
use super::{Call, Operation, check_text};
use crate::error::{Error, Result};
use crate::git::Ignored;
use crate::text;

/// A phase of the lifecycle. Some phases can also be parsed from other names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum LifecyclePhase {
    Discover,
    Design,
    Plan,
    #[strum(to_string = "execute", serialize = "build")]
    Execute,
    #[strum(to_string = "review", serialize = "verify")]
    Review,
    #[strum(to_string = "integrate", serialize = "release", serialize = "sustain")]
    Integrate,
}

impl LifecyclePhase {
    /// The phase that follows. After the last comes the first.
    pub fn next(self) -> Self {
        match self {
            LifecyclePhase::Discover => LifecyclePhase::Design,
            LifecyclePhase::Design => LifecyclePhase::Plan,
            LifecyclePhase::Plan => LifecyclePhase::Execute,
            LifecyclePhase::Execute => LifecyclePhase::Review,
            LifecyclePhase::Review => LifecyclePhase::Integrate,
            LifecyclePhase::Integrate => LifecyclePhase::Discover,
        }
    }

    fn parse(name: &str) -> Result<Self> {
        name.trim().parse().map_err(|_| {
            Error::invalid(format!("`{}` is not a phase", text::one_line(name, 100)))
                .help("the phases are discover, design, plan, execute, review and integrate")
        })
    }

    /// The phase that the state document records. With none recorded, it is the first.
    fn of(state: &Value) -> Result<Self> {
        let phase = &state["phase"];
        if phase.is_null() {
            return Ok(LifecyclePhase::Discover);
        }
        let name = as_text(phase).unwrap_or_else(|| phase.to_string());
        Self::parse(&name).map_err(|error| Doc::State.broken(error))
    }
}

/// Where the lifecycle is.
#[derive(Debug, Serialize)]
pub struct LifecycleStatus {
    pub phase: LifecyclePhase,
    pub active_task: Option<String>,
    pub active_group: Option<String>,
}

// The arguments of the operation that goes to the next phase. A doc comment here would become part
// of the tool's schema.
#[derive(Deserialize, schemars::JsonSchema)]
pub struct Advance {
    /// The recorded phase: discover, design, plan, execute, review or integrate.
    pub from_phase: String,
    /// The phase after it. After integrate comes discover.
    pub to_phase: String,
    /// What the phase produced, for whoever takes the next.
    #[schemars(length(min = 1, max = 4000))]
    pub artifacts_summary: String,
}

impl Operation for Advance {
    const NAME: &'static str = "truenorth_advance_phase";

    fn perform(self, call: &mut Call<'_>) -> Result<Value> {
        let from = LifecyclePhase::parse(&self.from_phase)?;
        let to = LifecyclePhase::parse(&self.to_phase)?;
        check_text("artifacts_summary", &self.artifacts_summary, 4000)?;
        check_transition(&call.read(Doc::State)?, from, to)?;
        if from == LifecyclePhase::Review {
            let commands = call.verify_commands()?;
            call.verify_unless_passed(&commands)?;
        }

        // The gate ran with no lock, so another call may have changed the phase meanwhile.
        let _lock = call.lock()?;
        let mut state = call.read(Doc::State)?;
        check_transition(&state, from, to)?;
        state["phase"] = json!(to);
        state["handoff"]["artifacts_summary"] = json!(self.artifacts_summary);
        state["handoff"]["git_context"] = json!(call.git_context()?);
        let event = format!("lifecycle phase: {from} to {to}");
        call.write(&[(Doc::State, state)], &event, None)?;
        Ok(json!({"advanced_to": to}))
    }
}

/// Refuses unless `from` is the phase that `state` records, and `to` is the phase after it.
fn check_transition(state: &Value, from: LifecyclePhase, to: LifecyclePhase) -> Result<()> {
    let now = LifecyclePhase::of(state)?;
    let next = now.next();
    if from == now && to == next {
        return Ok(());
    }
    let error = Error::refused(format!(
        "the phase is {now}, so it cannot go from {from} to {to}"
    ));
    Err(error.help(format!(
        "advance from {now} to {next}: git tron phase {next}"
    )))
}

impl Call<'_> {
    /// The current phase, with the active task and group.
    pub fn status(&self) -> Result<LifecycleStatus> {
        let state = self.read(Doc::State)?;
        Ok(LifecycleStatus {
            phase: LifecyclePhase::of(&state)?,
            active_task: as_text(&state["active_task"]),
            active_group: as_text(&state["active_group"]),
        })
    }

    /// Where the lifecycle is, or None if it has never been used here.
    pub fn status_if_begun(&self) -> Result<Option<LifecycleStatus>> {
        if !self.has_state()? {
            return Ok(None);
        }
        self.status().map(Some)
    }

    /// One line for the handoff, which names the branch, the commit and any uncommitted files.
    fn git_context(&self) -> Result<String> {
        let repo = &self.engine.repo;
        let here = &repo.here;
        let branch = repo
            .branch_of(here)
            .unwrap_or_else(|| "a detached HEAD".to_owned());
        let commit = here
            .head()
            .map_or_else(|| "no commit".to_owned(), |head| head.short());
        let status = here.status(Ignored::Skip)?;
        let paths: Vec<_> = status
            .changed
            .iter()
            .chain(&status.untracked)
            .map(|path| path.display())
            .collect();
        let changes = if paths.is_empty() {
            "clean".to_owned()
        } else {
            format!("uncommitted: {}", text::some_of(&paths))
        };
        Ok(format!("{branch} at {commit}; {changes}"))
    }
}
