//! The six phases, which go round in order.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::{Doc, name};
use super::{Call, Operation, bounded};
use crate::error::{Error, Result};
use crate::git::Ignored;
use crate::text;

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

    fn named(name: &str) -> Result<Self> {
        name.trim().parse().map_err(|_| {
            Error::invalid(format!("`{}` is not a phase", text::one_line(name, 100)))
                .help("the phases are discover, design, plan, execute, review and integrate")
        })
    }

    fn of(state: &Value) -> Result<Self> {
        match &state["phase"] {
            Value::Null => Ok(LifecyclePhase::Discover),
            phase => Self::named(&name(phase).unwrap_or_else(|| phase.to_string()))
                .map_err(|error| Doc::State.broken(error)),
        }
    }
}

/// Where the lifecycle is.
#[derive(Debug, Serialize)]
pub struct LifecycleStatus {
    pub phase: LifecyclePhase,
    pub active_task: Option<String>,
    pub active_group: Option<String>,
}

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
        let (from, to) = (
            LifecyclePhase::named(&self.from_phase)?,
            LifecyclePhase::named(&self.to_phase)?,
        );
        bounded("artifacts_summary", &self.artifacts_summary, 4000)?;
        let check = |state: &Value| {
            let now = LifecyclePhase::of(state)?;
            let illegal = Error::refused(format!(
                "the phase is {now}, so it cannot go from {from} to {to}"
            ));
            if (from, to) == (now, now.next()) {
                Ok(())
            } else {
                Err(illegal.help(format!(
                    "advance from {now} to {0}: git tron phase {0}",
                    now.next()
                )))
            }
        };
        check(&call.read(Doc::State)?)?;
        if from == LifecyclePhase::Review {
            call.verify_unless_passed(&call.verify_commands()?)?;
        }
        let _lock = call.lock()?;
        let mut state = call.read(Doc::State)?;
        check(&state)?;
        state["phase"] = json!(to);
        state["handoff"]["artifacts_summary"] = json!(self.artifacts_summary);
        state["handoff"]["git_context"] = json!(call.git_context()?);
        call.write(
            &[(Doc::State, state)],
            &format!("lifecycle phase: {from} to {to}"),
            None,
        )?;
        Ok(json!({"advanced_to": to}))
    }
}

impl Call<'_> {
    pub fn standing(&self) -> Result<LifecycleStatus> {
        let state = self.read(Doc::State)?;
        Ok(LifecycleStatus {
            phase: LifecyclePhase::of(&state)?,
            active_task: name(&state["active_task"]),
            active_group: name(&state["active_group"]),
        })
    }

    /// The standing, unless the lifecycle has never been used here.
    pub fn standing_if_begun(&self) -> Result<Option<LifecycleStatus>> {
        self.has_state()?.then(|| self.standing()).transpose()
    }

    fn git_context(&self) -> Result<String> {
        let (repo, here) = (&self.engine.repo, &self.engine.repo.here);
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
        Ok(format!(
            "{branch} at {commit}; {}",
            if paths.is_empty() {
                "clean".to_owned()
            } else {
                format!("uncommitted: {}", text::some_of(&paths))
            }
        ))
    }
}
