//! What has happened on a block's way that a person should know when reading its change.

use super::Progress;
use crate::state::{Attention, AttentionKind, Step};
use crate::text;

/// How much of an agent's own words an item quotes, in bytes.
const QUOTED: usize = 240;

impl Progress {
    /// All that there is to look at in the block, with the gravest first.
    pub fn attention(&self) -> Vec<Attention> {
        let all = self.delivery_items.iter().chain(&self.incidents).cloned();
        let mut items: Vec<Attention> = all.map(|item| item.or_at(self.place.as_ref())).collect();
        items.sort_by_key(|item| item.kind);
        items
    }

    /// Notes the incident that `step` is, if it is one. This must see the progress as it was before
    /// the step.
    pub(super) fn note_incident(&mut self, step: &Step) {
        let Some(incident) = self.incident_in(step) else {
            return;
        };
        self.incidents.retain(|old| old.kind != incident.kind);
        self.incidents.push(incident);
    }

    fn incident_in(&self, step: &Step) -> Option<Attention> {
        let quote = |words: &str| text::one_line(words, QUOTED);
        Some(match step {
            Step::Disputed(dispute) => {
                let sentence = format!(
                    "The worker disputed one of the tester's tests: {}",
                    quote(&dispute.reason)
                );
                let item = Attention::new(AttentionKind::Dispute, &sentence);
                match self
                    .written_tests
                    .iter()
                    .flat_map(|tests| &tests.files)
                    .next()
                {
                    Some(file) => item.at(&file.path, Some(1)),
                    None => item,
                }
            }
            Step::Allowed {
                tests,
                architect: true,
                ..
            } => {
                let sentence = format!(
                    "The architect, and no person, let the worker change these old tests: {}.",
                    text::some_of(tests)
                );
                Attention::new(AttentionKind::Allowance, &sentence)
            }
            Step::HandedOver { senior, failure } => {
                let sentence = format!(
                    "The {senior} took over from a worker that could not get past this: {}",
                    quote(failure.lines().next().unwrap_or_default())
                );
                Attention::new(AttentionKind::TakeOver, &sentence)
            }
            Step::Approved { .. } => {
                let (phase, findings) = self.findings.as_ref()?;
                if *phase != self.phase {
                    return None;
                }
                let sentence = format!(
                    "It passed its review only after {}; the last was for this: {}",
                    text::count(self.rejections.max(1) as usize, "rejection"),
                    quote(findings)
                );
                Attention::new(AttentionKind::Rejections, &sentence)
            }
            _ => return None,
        })
    }
}
