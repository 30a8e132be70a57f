//! The table of phases that a block walks.

mod check;

use serde::Deserialize;

pub(super) use self::check::RawPhase;
use crate::project::{Role, TestsBy, Word};

/// The `next` of the last phase. No phase may have it as its id.
const LANDED: &str = "landed";
/// The id of the built-in phase in which a tester writes the tests.
const TESTING: &str = "write-tests";

/// The phases in the order that they are walked. The last one lands.
#[derive(Clone, Debug)]
pub struct Flow {
    /// The phase ahead of the others, which only a block with a tester goes through.
    testing: Phase,
    entry: Phase,
    rest: Vec<Phase>,
}

/// One step of a block's flow.
#[derive(Clone, Debug)]
pub struct Phase {
    pub id: String,
    pub duty: Duty,
    /// The template that tells the phase's agent who it is.
    pub persona: String,
    /// The prompt that opens the phase.
    pub assign: String,
    /// The project's own words for the phase's prompt.
    pub note: Option<String>,
    /// The reply word that closes the phase.
    pub word: Word,
    /// Whether a block needs the window, the right to land next, for this phase.
    pub window: bool,
    /// Whether the block lands when this phase is passed.
    pub land: bool,
}

/// What is asked of the agent in a phase.
#[derive(Clone, Debug)]
pub enum Duty {
    /// A worker does something and claims it, and a gate checks the claim.
    Work {
        gate: GateKind,
        /// Whether the worker is asked for evidence once the gate has passed.
        challenge: bool,
        /// The prompt that follows a refused claim.
        bounce: String,
    },
    /// A reviewer approves or rejects the work.
    Verdict {
        /// The prompt that follows a rejection.
        fix: String,
        /// The id of the phase that a rejected block goes back to.
        on_reject: String,
    },
}

/// Which claim a gate checks: that the block's tests are written, that the block is built, that the
/// trunk is merged in, or that the block is wrapped up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum GateKind {
    #[serde(rename = "verify_tested")]
    Tested,
    #[serde(rename = "verify_done")]
    Done,
    #[serde(rename = "verify_merged")]
    Merged,
    #[serde(rename = "verify_wrapped")]
    Wrapped,
}

impl Phase {
    /// The tester's phase of a flow that has none of its own.
    fn for_tester() -> Self {
        Self {
            id: TESTING.to_owned(),
            duty: Duty::Work {
                gate: GateKind::Tested,
                challenge: false,
                bounce: "gate_fail".to_owned(),
            },
            persona: Role::Tester.to_string(),
            assign: "tester_assign".to_owned(),
            note: None,
            word: Word::Tested,
            window: false,
            land: false,
        }
    }

    pub fn is_testers(&self) -> bool {
        self.gate() == Some(GateKind::Tested)
    }

    pub fn role(&self) -> Role {
        self.word.role()
    }

    /// The gate that checks this phase's claim. None for a verdict.
    pub fn gate(&self) -> Option<GateKind> {
        match self.duty {
            Duty::Work { gate, .. } => Some(gate),
            Duty::Verdict { .. } => None,
        }
    }

    /// Whether this phase's gate attests new content. In the window nothing new may come.
    pub fn builds(&self) -> bool {
        self.gate() == Some(GateKind::Done) && !self.window
    }

    /// Whether this phase builds, and then asks the worker for evidence.
    pub fn challenges(&self) -> bool {
        self.builds()
            && matches!(
                self.duty,
                Duty::Work {
                    challenge: true,
                    ..
                }
            )
    }
}

impl Flow {
    /// The phases that every block goes through.
    pub fn phases(&self) -> impl Iterator<Item = &Phase> + Clone {
        std::iter::once(&self.entry).chain(&self.rest)
    }

    pub fn entry(&self) -> &Phase {
        &self.entry
    }

    pub fn testing(&self) -> &Phase {
        &self.testing
    }

    /// The phase in which a block begins, if its tests are written by `seat`.
    pub fn first(&self, seat: TestsBy) -> &Phase {
        match seat {
            TestsBy::Worker => &self.entry,
            TestsBy::Tester => &self.testing,
        }
    }

    /// The phase with this id. A block whose phase has left the flow starts over.
    pub fn phase(&self, id: &str) -> &Phase {
        self.phases()
            .chain([&self.testing])
            .find(|phase| phase.id == id)
            .unwrap_or(&self.entry)
    }

    /// The phase that follows `phase`. None for the last one.
    pub fn after(&self, phase: &Phase) -> Option<&Phase> {
        std::iter::once(&self.testing)
            .chain(self.phases())
            .skip_while(|other| other.id != phase.id)
            .nth(1)
    }

    /// Of the phases that every block goes through, those before `phase`.
    pub fn up_to(&self, phase: &Phase) -> impl Iterator<Item = &Phase> {
        self.phases()
            .take_while(|earlier| !phase.is_testers() && earlier.id != phase.id)
    }

    /// The phase that asks for the session log.
    pub fn wrap(&self) -> Option<&Phase> {
        self.phases()
            .find(|phase| phase.gate() == Some(GateKind::Wrapped))
    }

    /// Returns this flow with the merge last and alone in the window, so that the engine lands with
    /// no agent's help.
    pub(super) fn wrapping_first(&self) -> Self {
        let mut flow = self.clone();
        let Some(opening) = flow.rest.iter().position(|phase| phase.window) else {
            return flow;
        };
        let merge = Phase {
            land: true,
            ..flow.rest.remove(opening)
        };
        for phase in flow.rest.iter_mut().filter(|phase| phase.window) {
            phase.window = false;
            phase.land = false;
            match &mut phase.duty {
                Duty::Verdict { on_reject, .. } => on_reject.clone_from(&flow.entry.id),
                Duty::Work {
                    gate: gate @ GateKind::Done,
                    ..
                } => *gate = GateKind::Merged,
                Duty::Work { .. } => {}
            }
        }
        flow.rest.push(merge);
        flow
    }

    /// Draws the flow as a Mermaid flowchart, for a block whose tests are written by `seat`.
    pub fn mermaid(&self, seat: TestsBy) -> String {
        let node = |id: &str| match self.phases().position(|phase| phase.id == id) {
            Some(at) => format!("p{at}"),
            None => LANDED.to_owned(),
        };
        let label =
            |phase: &Phase| format!("{}[\"{} ({})\"]", node(&phase.id), phase.id, phase.persona);

        let mut lines = vec!["flowchart LR".to_owned()];
        if seat == TestsBy::Tester {
            let Phase { id, persona, .. } = &self.testing;
            lines.push(format!("  tests[\"{id} ({persona})\"] -->|TESTED| p0"));
            lines.push("  p0 -.->|DISPUTE| tests".to_owned());
        }
        for phase in self.phases().filter(|phase| !phase.window) {
            lines.push(format!("  {}", label(phase)));
        }
        lines.push("  subgraph window".to_owned());
        for phase in self.phases().filter(|phase| phase.window) {
            lines.push(format!("    {}", label(phase)));
        }
        lines.push("  end".to_owned());

        for phase in self.phases() {
            let from = node(&phase.id);
            let to = node(self.after(phase).map_or(LANDED, |next| &next.id));
            let challenge = if phase.challenges() {
                ", CONFIRMED"
            } else {
                ""
            };
            lines.push(format!("  {from} -->|{}{challenge}| {to}", phase.word));
            if let Duty::Verdict { on_reject, .. } = &phase.duty {
                lines.push(format!("  {from} -.->|REJECTED| {}", node(on_reject)));
            }
        }
        lines.join("\n")
    }
}
