//! What the agents of one command share, however many runs and plans that command makes.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::choice::Identity;
use crate::fleet::agent::Failure;
use crate::state::{ShiftId, Usage};

/// How long an agent is left alone after an outage whose end is not known.
const USUAL_REST: SignedDuration = SignedDuration::from_mins(5);

/// Remembers which agents are out of service, and what each has cost.
#[derive(Default)]
pub struct Shift {
    /// None for a command other than `start`, whose turns count towards no run.
    pub id: Option<ShiftId>,
    outages: Mutex<BTreeMap<Identity, Outage>>,
    spent_by: Mutex<BTreeMap<String, Usage>>,
}

/// Why an agent is left alone, and until when.
#[derive(Clone, Copy)]
struct Outage {
    failure: Failure,
    until: Timestamp,
}

/// What follows when an agent turns out to be out of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::fleet) enum Relief {
    /// The other agent of its post takes the turn.
    ByTheOther,
    /// No agent can take the turn. This is the failure that is likely to end first.
    Nobody(Failure),
}

impl Shift {
    /// The shift of a `git tron start`.
    pub fn of_a_run() -> Self {
        Self {
            id: Some(ShiftId::random()),
            ..Self::default()
        }
    }

    /// Adds the cost of a turn to the account of the agent called `name`.
    pub(in crate::fleet) fn charge(&self, name: &str, usage: Usage) {
        *self.spent_by.lock().entry(name.to_owned()).or_default() += usage;
    }

    /// What each agent has cost, by its name.
    pub fn spent_by(&self) -> BTreeMap<String, Usage> {
        self.spent_by.lock().clone()
    }

    pub(super) fn is_out(&self, agent: &Identity, now: Timestamp) -> bool {
        let outages = self.outages.lock();
        outages.get(agent).is_some_and(|outage| outage.until > now)
    }

    /// Notes that `agent` has met `failure`, and says whether the `other` can stand in. If both are
    /// out, the one that is likely to be back first is the next to be tried.
    pub(super) fn note_outage(
        &self,
        agent: &Identity,
        other: &Identity,
        failure: Failure,
        now: Timestamp,
    ) -> Relief {
        let until: Timestamp = match failure {
            Failure::Limit(Some(reset)) if reset > now => reset,
            _ => now.checked_add(USUAL_REST).unwrap_or(now),
        };
        let mut outages = self.outages.lock();
        outages.insert(agent.clone(), Outage { failure, until });

        let Some(others) = outages.get(other).filter(|outage| outage.until > now) else {
            return Relief::ByTheOther;
        };
        let (next, failure) = if hopelessness(others.failure) < hopelessness(failure) {
            (other, others.failure)
        } else {
            (agent, failure)
        };
        outages.remove(next);
        Relief::Nobody(failure)
    }
}

/// Orders failures by how long they are likely to last.
fn hopelessness(failure: Failure) -> (u8, Option<Timestamp>) {
    match failure {
        Failure::Transient => (0, None),
        Failure::Limit(reset) => (1, reset),
        _ => (2, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::Launcher;

    fn agent(name: &str) -> Identity {
        Identity {
            launcher: Launcher::Program(name.into()),
            model: None,
        }
    }

    fn at(minutes: i64) -> Timestamp {
        Timestamp::from_second(minutes * 60).unwrap()
    }

    #[test]
    fn an_agent_is_back_when_its_limit_ends_or_after_five_minutes() {
        let [usual, fallback] = ["usual", "fallback"].map(agent);
        for (failure, back) in [
            (Failure::Limit(Some(at(90))), 90),
            (Failure::Limit(None), 5),
            (Failure::NoCredit, 5),
            (Failure::Transient, 5),
        ] {
            let shift = Shift::default();
            let relief = shift.note_outage(&usual, &fallback, failure, at(0));
            assert_eq!(relief, Relief::ByTheOther);
            assert!(shift.is_out(&usual, at(back - 1)));
            assert!(!shift.is_out(&usual, at(back)));
        }
    }

    #[test]
    fn when_both_are_out_the_run_waits_for_the_first_to_be_back() {
        let [usual, fallback] = ["usual", "fallback"].map(agent);
        let shift = Shift::default();
        let soon = Failure::Limit(Some(at(30)));
        shift.note_outage(&usual, &fallback, soon, at(0));
        let relief = shift.note_outage(&fallback, &usual, Failure::NoCredit, at(1));
        assert_eq!(relief, Relief::Nobody(soon));
        assert!(shift.is_out(&fallback, at(2)) && !shift.is_out(&usual, at(2)));
    }
}
