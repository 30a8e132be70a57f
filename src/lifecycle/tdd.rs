//! Red, green and refactor. Each group has its own cycle, and the engine runs every step itself.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::gate::Expectation;
use super::store::{Doc, name};
use super::{Call, Operation, bounded};
use crate::error::{Error, Result};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[schemars(inline)]
pub enum CycleStep {
    Red,
    Green,
    Refactor,
}

#[derive(Deserialize, schemars::JsonSchema)]
pub struct Cycle {
    pub step: CycleStep,
    /// The test's command. Green and refactor run the one that was red, whatever is sent.
    #[schemars(length(min = 1, max = 1000))]
    pub failing_test_cmd: String,
    /// The files that this cycle changes.
    #[schemars(length(min = 1, max = 100), inner(length(min = 1)))]
    pub files_to_modify: Vec<String>,
    /// The group whose cycle this is.
    #[schemars(length(min = 1, max = 200))]
    pub group_id: Option<String>,
    /// With red: abandon a cycle that is still red, and begin this one.
    #[serde(default)]
    pub restart: bool,
    /// The id of an assigned block, to run the step in its arena and have it count for that block.
    pub block: Option<String>,
}

/// A cycle's last step, and the command that was red.
type CycleState = (Option<CycleStep>, Option<String>);

fn scope<'s>(state: &'s mut Value, group: Option<&str>) -> &'s mut Value {
    match group {
        Some(group) => &mut state["tdd"]["scopes"][group],
        None => &mut state["tdd"],
    }
}

fn progress(state: &mut Value, group: Option<&str>) -> Result<CycleState> {
    let scope = &*scope(state, group);
    let step = name(&scope["step"]).map(|step| {
        step.parse()
            .map_err(|_| Doc::State.broken(format!("`{step}` is not a step")))
    });
    Ok((step.transpose()?, name(&scope["command"])))
}

impl Operation for Cycle {
    const NAME: &'static str = "truenorth_tdd_cycle";

    fn perform(self, call: &mut Call<'_>) -> Result<Value> {
        let (step, group) = (self.step, self.group_id.as_deref());
        bounded("failing_test_cmd", &self.failing_test_cmd, 1000)?;
        group
            .map(|group| bounded("group_id", group, 200))
            .transpose()?;
        if !(1..=100).contains(&self.files_to_modify.len()) {
            return Err(Error::invalid("`files_to_modify` must name 1 to 100 files"));
        }
        self.files_to_modify
            .iter()
            .try_for_each(|file| bounded("files_to_modify", file, 4096).map(drop))?;
        self.block
            .as_deref()
            .map(|block| call.enter(block))
            .transpose()?;

        let before = progress(&mut call.read(Doc::State)?, group)?;
        let command = match (step, &before) {
            (CycleStep::Red, (Some(CycleStep::Red), _)) if !self.restart => {
                return Err(Error::refused("this cycle is red already, and green comes next")
                    .help("make the test pass; or abandon the cycle, with restart: true or git tron tdd abandon"));
            }
            (CycleStep::Red, _) => &self.failing_test_cmd,
            // A cycle that another tool began has no command on record.
            (CycleStep::Green, (Some(CycleStep::Red), red))
            | (CycleStep::Refactor, (Some(CycleStep::Green), red)) => {
                red.as_ref().unwrap_or(&self.failing_test_cmd)
            }
            (_, (last, _)) => {
                let (now, due) = last.map_or(("not begun".to_owned(), "red"), |last| {
                    (
                        last.to_string(),
                        if last == CycleStep::Red {
                            "green"
                        } else {
                            "red"
                        },
                    )
                });
                return Err(
                    Error::refused(format!("{step} is out of order: this cycle is {now}"))
                        .help(format!("take the {due} step: git tron tdd {due}")),
                );
            }
        };
        call.check_allowed(command)?;
        call.run(
            command,
            if step == CycleStep::Red {
                Expectation::Nonzero
            } else {
                Expectation::Zero
            },
        )?;

        let _lock = call.lock()?;
        let mut state = call.read(Doc::State)?;
        if progress(&mut state, group)? != before {
            return Err(
                Error::refused("another call moved this cycle on while the test ran")
                    .help("read the state, and go on from there"),
            );
        }
        let cycle = scope(&mut state, group);
        (cycle["step"], cycle["command"]) = (json!(step), json!(command));
        let proof =
            (step == CycleStep::Green).then(|| format!("`{command}` failed, and later passed"));
        call.write(
            &[(Doc::State, state)],
            &format!("{step} observed: `{command}`"),
            proof,
        )?;
        let mut result = json!({"step": step, "step_ok": true, "command": command});
        group
            .into_iter()
            .for_each(|group| result["group_id"] = json!(group));
        Ok(result)
    }
}

impl Call<'_> {
    /// The command that a group's cycle is about.
    pub fn cycle_command(&self, group: Option<&str>) -> Result<Option<String>> {
        Ok(progress(&mut self.read(Doc::State)?, group)?.1)
    }

    /// Forgets a group's cycle, whatever step it is at.
    pub fn abandon_cycle(&mut self, group: Option<&str>) -> Result<()> {
        let _lock = self.lock()?;
        let mut state = self.read(Doc::State)?;
        let cycle = scope(&mut state, group);
        if cycle["step"].is_null() {
            return Err(Error::refused("there is no cycle to abandon")
                .help("git tron tdd red \"COMMAND\" begins one"));
        }
        (cycle["step"], cycle["command"]) = (Value::Null, Value::Null);
        self.write(
            &[(Doc::State, state)],
            "a test-first cycle was abandoned",
            None,
        )
    }
}
