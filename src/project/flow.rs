//! The table of phases that a block walks.

mod check;

use serde::Deserialize;

pub(super) use self::check::WrittenPhase;
use super::{Role, Word};

const LANDED: &str = "landed";

/// The phases in the order that they are walked. The last one lands.
#[derive(Clone, Debug)]
pub struct Flow {
    entry: Phase,
    rest: Vec<Phase>,
}

#[derive(Clone, Debug)]
pub struct Phase {
    pub id: String,
    pub duty: Duty,
    pub persona: String,
    /// The prompt that opens it.
    pub assign: String,
    pub note: Option<String>,
    /// The word that closes it.
    pub word: Word,
    pub window: bool,
    pub land: bool,
}

#[derive(Clone, Debug)]
pub enum Duty {
    Work {
        gate: GateKind,
        challenge: bool,
        bounce: String,
    },
    Verdict {
        fix: String,
        on_reject: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum GateKind {
    #[serde(rename = "verify_done")]
    Done,
    #[serde(rename = "verify_merged")]
    Merged,
    #[serde(rename = "verify_wrapped")]
    Wrapped,
}

impl Phase {
    pub fn role(&self) -> Role {
        self.word.role()
    }

    pub fn gate(&self) -> Option<GateKind> {
        match self.duty {
            Duty::Work { gate, .. } => Some(gate),
            Duty::Verdict { .. } => None,
        }
    }

    /// Whether its gate attests new content. In the window nothing new may come.
    pub fn builds(&self) -> bool {
        self.gate() == Some(GateKind::Done) && !self.window
    }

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
    pub fn phases(&self) -> impl Iterator<Item = &Phase> + Clone {
        std::iter::once(&self.entry).chain(&self.rest)
    }

    pub fn entry(&self) -> &Phase {
        &self.entry
    }

    /// The phase with this id. A block whose phase has left the flow starts over.
    pub fn phase(&self, id: &str) -> &Phase {
        self.phases()
            .find(|phase| phase.id == id)
            .unwrap_or(&self.entry)
    }

    pub fn after(&self, phase: &Phase) -> Option<&Phase> {
        self.phases()
            .skip_while(|other| other.id != phase.id)
            .nth(1)
    }

    /// The phases before `phase`.
    pub fn up_to(&self, phase: &Phase) -> impl Iterator<Item = &Phase> {
        self.phases().take_while(|earlier| earlier.id != phase.id)
    }

    /// The phase that asks for the session log.
    pub fn wrap(&self) -> Option<&Phase> {
        self.phases()
            .find(|phase| phase.gate() == Some(GateKind::Wrapped))
    }

    /// The same flow with the merge last and alone in the window, so that the engine lands with no
    /// agent's help.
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
            (phase.window, phase.land) = (false, false);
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

    pub fn mermaid(&self) -> String {
        let node = |id: &str| {
            self.phases()
                .position(|phase| phase.id == id)
                .map_or(LANDED.into(), |at| format!("p{at}"))
        };
        let label =
            |phase: &Phase| format!("{}[\"{} ({})\"]", node(&phase.id), phase.id, phase.persona);
        let mut lines = vec!["flowchart LR".to_owned()];
        lines.extend(
            self.phases()
                .filter(|phase| !phase.window)
                .map(|phase| format!("  {}", label(phase))),
        );
        lines.push("  subgraph window".to_owned());
        lines.extend(
            self.phases()
                .filter(|phase| phase.window)
                .map(|phase| format!("    {}", label(phase))),
        );
        lines.push("  end".to_owned());
        for phase in self.phases() {
            let (from, to) = (
                node(&phase.id),
                node(self.after(phase).map_or(LANDED, |next| &next.id)),
            );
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
