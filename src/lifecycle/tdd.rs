//! Red, green and refactor. Each group has its own cycle, and the engine runs every step itself.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::gate::Expectation;
use super::store::{Doc, as_text};
use super::{Call, Operation, check_text};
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

// The arguments of the operation that takes one step of a cycle. A doc comment here would become
// part of the tool's schema.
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

/// How far a cycle has come.
#[derive(PartialEq, Eq)]
struct CycleState {
    /// None if the cycle has not begun.
    last_step: Option<CycleStep>,
    /// The command that was red. A cycle that another tool began has no command on record.
    command: Option<String>,
}

impl CycleState {
    /// Reads the cycle of `group` from the state document.
    fn read(state: &mut Value, group: Option<&str>) -> Result<Self> {
        let cycle = &*cycle_in(state, group);
        let parse = |step: String| {
            step.parse()
                .map_err(|_| Doc::State.broken(format!("`{step}` is not a step")))
        };
        Ok(Self {
            last_step: as_text(&cycle["step"]).map(parse).transpose()?,
            command: as_text(&cycle["command"]),
        })
    }
}

/// The part of the state document that holds the cycle of `group`, which is made if it is missing.
/// None stands for the cycle that belongs to no group.
fn cycle_in<'s>(state: &'s mut Value, group: Option<&str>) -> &'s mut Value {
    match group {
        Some(group) => &mut state["tdd"]["scopes"][group],
        None => &mut state["tdd"],
    }
}

impl Cycle {
    fn check_arguments(&self) -> Result<()> {
        check_text("failing_test_cmd", &self.failing_test_cmd, 1000)?;
        if let Some(group) = &self.group_id {
            check_text("group_id", group, 200)?;
        }
        if !(1..=100).contains(&self.files_to_modify.len()) {
            return Err(Error::invalid("`files_to_modify` must name 1 to 100 files"));
        }
        for file in &self.files_to_modify {
            check_text("files_to_modify", file, 4096)?;
        }
        Ok(())
    }

    /// The command that this step runs: the caller's for red, and the one that was red for the
    /// later steps. Refuses a step that may not follow the last step of `cycle`.
    fn command_to_run<'a>(&'a self, cycle: &'a CycleState) -> Result<&'a str> {
        match (self.step, cycle.last_step) {
            (CycleStep::Red, Some(CycleStep::Red)) if !self.restart => {
                let error = Error::refused("this cycle is red already, and green comes next");
                Err(error.help(
                    "make the test pass; or abandon the cycle, \
                     with restart: true or git tron tdd abandon",
                ))
            }
            (CycleStep::Red, _) => Ok(&self.failing_test_cmd),
            (CycleStep::Green, Some(CycleStep::Red))
            | (CycleStep::Refactor, Some(CycleStep::Green)) => {
                Ok(cycle.command.as_ref().unwrap_or(&self.failing_test_cmd))
            }
            (step, last) => Err(out_of_order(step, last)),
        }
    }
}

/// The refusal of `step`, which may not follow `last`. Its hint names the step that is due.
fn out_of_order(step: CycleStep, last: Option<CycleStep>) -> Error {
    let now = last.map_or("not begun".to_owned(), |last| last.to_string());
    let due = match last {
        Some(CycleStep::Red) => CycleStep::Green,
        _ => CycleStep::Red,
    };
    Error::refused(format!("{step} is out of order: this cycle is {now}"))
        .help(format!("take the {due} step: git tron tdd {due}"))
}

impl Operation for Cycle {
    const NAME: &'static str = "truenorth_tdd_cycle";

    fn perform(self, call: &mut Call<'_>) -> Result<Value> {
        self.check_arguments()?;
        if let Some(block) = &self.block {
            call.enter_arena(block)?;
        }
        let step = self.step;
        let group = self.group_id.as_deref();

        let before = CycleState::read(&mut call.read(Doc::State)?, group)?;
        let command = self.command_to_run(&before)?;
        call.check_allowed(command)?;
        let expectation = match step {
            CycleStep::Red => Expectation::Nonzero,
            CycleStep::Green | CycleStep::Refactor => Expectation::Zero,
        };
        call.run(command, expectation)?;

        let _lock = call.lock()?;
        let mut state = call.read(Doc::State)?;
        if CycleState::read(&mut state, group)? != before {
            let error = Error::refused("another call moved this cycle on while the test ran");
            return Err(error.help("read the state, and go on from there"));
        }
        let cycle = cycle_in(&mut state, group);
        cycle["step"] = json!(step);
        cycle["command"] = json!(command);
        let proof =
            (step == CycleStep::Green).then(|| format!("`{command}` failed, and later passed"));
        let event = format!("{step} observed: `{command}`");
        call.write(&[(Doc::State, state)], &event, proof)?;

        let mut result = json!({"step": step, "step_ok": true, "command": command});
        if let Some(group) = group {
            result["group_id"] = json!(group);
        }
        Ok(result)
    }
}

impl Call<'_> {
    /// The command that a group's cycle is about. None if no command is on record.
    pub fn cycle_command(&self, group: Option<&str>) -> Result<Option<String>> {
        let mut state = self.read(Doc::State)?;
        Ok(CycleState::read(&mut state, group)?.command)
    }

    /// Forgets a group's cycle, whatever step it is at.
    pub fn abandon_cycle(&mut self, group: Option<&str>) -> Result<()> {
        let _lock = self.lock()?;
        let mut state = self.read(Doc::State)?;
        let cycle = cycle_in(&mut state, group);
        if cycle["step"].is_null() {
            return Err(Error::refused("there is no cycle to abandon")
                .help("git tron tdd red \"COMMAND\" begins one"));
        }
        cycle["step"] = Value::Null;
        cycle["command"] = Value::Null;
        self.write(
            &[(Doc::State, state)],
            "a test-first cycle was abandoned",
            None,
        )
    }
}
