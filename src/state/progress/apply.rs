//! What each step of the journal does to a block's progress.

use super::{Attested, Progress, Stage};
use crate::project::Role;
use crate::state::{
    Cause, OutsideMerge, Pending, Proof, Ruling, Step, Turn, Wall, without_review_text,
};

impl Progress {
    /// Changes the progress as `step` says. `decision` is the number of the decision that the step
    /// belongs to.
    pub(in crate::state) fn apply(&mut self, step: &Step, decision: u64) {
        if !keeps_pending_reply(step) {
            self.stage
                .end_work_if(|stage| matches!(stage, Stage::Replied(_)));
        }
        if forgets_last_turn(step) {
            self.unreadable = None;
            self.cut_short = None;
        }

        self.note_incident(step);

        match step.clone() {
            Step::Assigned {
                holder,
                builder,
                wrap_first,
                ask,
                branch,
            } => {
                *self = Self {
                    holder,
                    builder,
                    wrap_first,
                    ask,
                    branch,
                    usage: self.usage,
                    usage_by: std::mem::take(&mut self.usage_by),
                    ..Self::default()
                };
            }
            Step::Taken {
                holder,
                builder,
                ask,
            } => {
                self.holder = holder;
                if let Some(builder) = builder {
                    self.builder = builder;
                }
                self.ask |= ask;
            }
            Step::Entered { phase, queued } => {
                self.enter_phase(phase, decision);
                let stage = if queued {
                    Stage::Queued
                } else {
                    Stage::Working
                };
                self.stage.set_work(stage);
            }
            Step::Turned(turn) => self.end_turn(*turn),
            Step::AskedAgain(unreadable) => self.unreadable = Some(unreadable),
            Step::Told { text, .. } => {
                self.rulings.push(Ruling {
                    matter: String::new(),
                    by: "operator".into(),
                    text: text.clone(),
                });
                self.unheard.push(text);
            }
            Step::Deferred { .. } => self.challenged = false,
            Step::Translated { reply, by } => {
                self.lift_wall_for_architect();
                self.stage.set_work(Stage::Replied(Pending { reply, by }));
            }
            Step::Proved { proof } => {
                self.delivery_items.clone_from(&proof.attention);
                self.proof = Some(*proof);
            }
            Step::TestsWritten(tests) => {
                self.written_tests = Some(*tests);
                self.feedback = None;
                // Any question so far was to the tester, and the worker may still get its own.
                if self.dispute.is_none() {
                    self.questioned = None;
                }
            }
            Step::Disputed(dispute) => {
                self.dispute = Some(dispute);
                self.feedback = None;
            }
            Step::DisputeAnswered(answer) => {
                if let Some(dispute) = &mut self.dispute {
                    dispute.answer = Some(answer);
                }
                self.feedback = None;
            }
            Step::Allowed { by, tests, .. } => self.allow_tests(&by, tests),
            Step::Attested {
                attested,
                summary,
                challenge,
                report,
                output,
                results,
                attention,
                place,
            } => {
                self.attest(attested);
                self.delivery_items = attention;
                self.place = place;
                if self.questioned.is_some() && self.answer.is_none() {
                    self.answer = Some(format!("{report}\n\n{summary}").trim().to_owned());
                }
                self.summary = summary;
                self.challenged = challenge;
                self.report = report;
                self.output = output;
                self.results = results;
            }
            Step::Confirmed { evidence } => {
                self.evidence = Some(evidence);
                self.feedback = None;
                self.denied.clear();
            }
            Step::Bounced { reason, reopens } => {
                self.refuse_claim(reason);
                self.gate_fails = self.gate_fails.saturating_add(1);
                if reopens {
                    self.challenged = false;
                }
            }
            Step::Questioned { reason, spec } => {
                self.refuse_claim(reason);
                self.sent_back = true;
                self.challenged = false;
                self.questioned = Some(spec);
            }
            Step::Conflicted { content, reason } => {
                self.refuse_claim(reason);
                self.conflict = Some(content);
            }
            Step::Approved {
                by,
                follow_ups,
                review,
                ..
            } => self.approve(by, follow_ups, review),
            Step::ReviewsWithheld => {
                for section in self.reviews.values_mut() {
                    *section = without_review_text(section).to_owned();
                }
            }
            Step::Rejected { findings, .. } => self.reject(findings),
            Step::Voided {
                reason,
                costs_cycle,
            } => {
                self.void_attestation(reason);
                if costs_cycle {
                    self.review_cycles = self.review_cycles.saturating_add(1);
                }
            }
            Step::Cleared { commit } => {
                self.cleared = Some(commit);
                self.feedback = None;
            }
            Step::Outdated { trunk } => self.needs = Some(trunk),
            Step::Stranded { trunk } => self.stranded.push(trunk),
            Step::Queued => self.stage.set_work(Stage::Queued),
            Step::Permitted { .. } => {
                self.permitted = true;
                self.stage.lift_wall();
            }
            Step::Landed(landing) => {
                self.landing = Some(landing);
                self.stage.end_outside_merge();
            }
            Step::Submitted { commit } | Step::Amended { commit } => {
                self.stage.set_work(Stage::Submitted(commit))
            }
            Step::MergedOutside(merge) => self.begin_outside_merge(merge),
            Step::Halted(halt) => {
                if let Stage::MergedOutside { red, .. } = &mut self.stage {
                    *red = Some(halt);
                }
            }
            Step::Accepted { by, reason } => {
                let note = format!("a red trunk was accepted by {by}: {reason}");
                self.overrides.push(note);
            }
            Step::Unlanded => {
                self.landing = None;
                self.stage.end_outside_merge();
                self.stage
                    .lift_wall_if(|wall| matches!(wall.cause, Cause::Unreviewed | Cause::Red));
            }
            Step::Walled(wall) => self.stage.raise_wall(wall),
            Step::Escalated { reason } => self.escalate(reason),
            Step::Answered { text, operator, .. } => {
                if operator {
                    self.add_ruling("operator", text);
                    self.lift_wall_for_operator();
                } else {
                    self.add_ruling("architect", text);
                    self.lift_wall_for_architect();
                }
                self.reset_counters();
            }
            Step::HandedOver { senior, failure } => {
                self.builder = senior;
                self.handed_over = Some(failure);
                self.stage.lift_wall();
                self.reset_counters();
            }
            Step::Retried { .. } => {
                self.lift_wall_for_operator();
                self.reset_counters();
                self.stage
                    .end_work_if(|stage| matches!(stage, Stage::Submitted(_)));
            }
            Step::Observed {
                state, test_first, ..
            } => {
                self.lifecycle = state;
                if let Some(cycle) = test_first
                    && !self.test_first.contains(&cycle)
                {
                    self.test_first.push(cycle);
                }
            }
            Step::Continued | Step::Tested { .. } | Step::Owed(_) => {}
            // The snapshot forgets the block at these.
            Step::Adopted { .. }
            | Step::Finished(_)
            | Step::Dropped { .. }
            | Step::Reverted { .. } => {}
        }
    }

    /// Moves to `phase`, and resets what is counted for each phase.
    fn enter_phase(&mut self, phase: String, decision: u64) {
        self.phase = phase;
        self.since = decision;
        self.conflict = None;
        self.challenged = false;
        self.turns = 0;
        self.gate_fails = 0;
    }

    /// Notes that the block may change these old tests. A proof that failed for want of such
    /// permission is forgotten, with its feedback.
    fn allow_tests(&mut self, by: &str, mut tests: Vec<String>) {
        tests.retain(|test| !self.allowed_tests.contains(test));
        if !tests.is_empty() {
            self.overrides
                .push(format!("{by} allowed changes to {}", tests.join(", ")));
        }
        // What was measured without this leave may not be taken for the next claim's proof.
        if let Some(proof) = &mut self.proof
            && !tests.is_empty()
        {
            proof.content = None;
        }
        self.allowed_tests.extend(tests);

        if self
            .proof
            .as_ref()
            .is_some_and(Proof::needs_permission_to_change_tests)
        {
            self.proof = None;
            self.feedback = None;
        }
    }

    /// Notes what has passed the build gate. Earlier approvals are kept only if the content and the
    /// spec are the same.
    fn attest(&mut self, attested: Attested) {
        self.proof
            .take_if(|proof| proof.commit != Some(attested.commit));
        let is_unchanged = self
            .attested
            .as_ref()
            .is_some_and(|old| old.content == attested.content && old.spec == attested.spec);
        if !is_unchanged {
            self.withdraw_approvals();
        }

        self.cleared = Some(attested.commit);
        self.attested = Some(attested);
        self.feedback = None;
        self.denied.clear();
    }

    /// Forgets what passed the gate, and all that rested on it.
    fn void_attestation(&mut self, reason: String) {
        self.withdraw_approvals();
        self.attested = None;
        self.cleared = None;
        self.feedback = Some(reason);
        self.sent_back = true;
    }

    /// Keeps `reason` for the worker's next turn, and takes the block out of the lander's queue.
    fn refuse_claim(&mut self, reason: String) {
        self.feedback = Some(reason);
        self.sent_back = false;
        self.stage.end_work_if(|stage| *stage == Stage::Queued);
    }

    /// Notes the approval of the present phase, which settles any findings from that phase.
    fn approve(&mut self, by: String, follow_ups: Vec<String>, review: Option<String>) {
        if let Some(section) = review {
            self.reviews.insert(self.phase.clone(), section);
        }
        self.note_review();
        for follow_up in follow_ups {
            if !self.follow_ups.contains(&follow_up) {
                self.follow_ups.push(follow_up);
            }
        }
        self.approvals.insert(self.phase.clone(), by);
        self.findings.take_if(|(phase, _)| *phase == self.phase);
        self.feedback = None;
    }

    /// Remembers which commit the reviewer of the present phase has seen.
    fn note_review(&mut self) {
        if let Some(attested) = &self.attested {
            self.reviewed.insert(self.phase.clone(), attested.commit);
        }
    }

    /// Notes a rejection in the present phase, which costs a review cycle.
    fn reject(&mut self, findings: String) {
        self.approvals.remove(&self.phase);
        self.reviews.remove(&self.phase);
        self.note_review();
        self.rejected = self.attested.as_ref().map(|attested| attested.commit);
        self.review_cycles = self.review_cycles.saturating_add(1);
        self.rejections = self.rejections.saturating_add(1);
        self.findings = Some((self.phase.clone(), findings));
        self.feedback = None;
        self.stage
            .lift_wall_if(|wall| wall.cause == Cause::Permission);
    }

    /// Interrupts the block until the trunk is green with `merge`. Of its stage, only being queued
    /// is kept to resume.
    fn begin_outside_merge(&mut self, merge: OutsideMerge) {
        let resume = match self.stage.work() {
            Stage::Queued => Stage::Queued,
            _ => Stage::Working,
        };
        self.stage = Stage::MergedOutside {
            merge,
            red: None,
            resume: Box::new(resume),
        };
    }

    /// Passes the block's wall on to the operator.
    fn escalate(&mut self, reason: String) {
        if let Some(wall) = self.stage.wall().cloned() {
            self.stage.raise_wall(Wall {
                operator: true,
                escalation: Some(reason),
                ..wall
            });
        }
    }

    /// Keeps `text` as the answer to the block's wall.
    fn add_ruling(&mut self, by: &str, text: String) {
        let matter = self
            .stage
            .wall()
            .map(|wall| crate::text::clip(&wall.text, 2000))
            .unwrap_or_default();
        self.rulings.push(Ruling {
            matter,
            by: by.into(),
            text,
        });
    }

    /// Counts a finished turn, and keeps its reply for judging and its conversation for resuming.
    fn end_turn(&mut self, turn: Turn) {
        self.usage += turn.usage;
        *self.usage_by.entry(turn.by.clone()).or_default() += turn.usage;
        self.shift = turn.payer().or(self.shift.take());
        if !turn.failed && turn.role != Role::Architect {
            self.turns = self.turns.saturating_add(1);
        }
        self.cut_short = turn.cut_short;

        if turn.role.commits() {
            self.denied = turn.denied;
        }
        if turn.role == Role::Worker {
            if !turn.failed {
                self.unheard.retain(|message| !turn.heard.contains(message));
            }
            // A fallback may have built the block in place of the agent that it was assigned to.
            if !turn.failed && turn.run.is_some() && self.evidence.is_none() {
                self.builder.clone_from(&turn.by);
            }
            if self.is_feedback_stale(turn.spec) {
                self.feedback = None;
            }
            self.briefed_on = turn.spec;
        }

        if let Some(reply) = turn.reply {
            self.unreadable = None;
            self.stage
                .set_work(Stage::Replied(Pending { reply, by: turn.by }));
        }
        match turn.conversation {
            Some(conversation) => self.conversations.insert(turn.seat, conversation),
            None => self.conversations.remove(&turn.seat),
        };
    }

    /// Lifts the wall and remembers it, so that the same wall goes to the operator if it comes
    /// again.
    fn lift_wall_for_architect(&mut self) {
        if let Some(wall) = self.stage.lift_wall() {
            self.ruled.push(self.wall_key(&wall));
        }
    }

    /// Lifts the wall, and lets the architect rule afresh on any later one.
    fn lift_wall_for_operator(&mut self) {
        self.stage.lift_wall();
        self.ruled.clear();
    }

    fn reset_counters(&mut self) {
        self.turns = 0;
        self.gate_fails = 0;
        self.review_cycles = 0;
    }

    /// Forgets the evidence, the approvals and the permission to merge.
    fn withdraw_approvals(&mut self) {
        self.approvals.clear();
        self.reviews.clear();
        self.follow_ups.clear();
        self.evidence = None;
        self.permitted = false;
    }
}

/// Whether a reply that awaits judgement still does so after `step`. Every other step settles the
/// reply, or makes it out of date.
fn keeps_pending_reply(step: &Step) -> bool {
    matches!(
        step,
        Step::Taken { .. }
            | Step::Tested { .. }
            | Step::Proved { .. }
            | Step::ReviewsWithheld
            | Step::Allowed { .. }
            | Step::Told { .. }
            | Step::Observed { .. }
            | Step::Owed(_)
            | Step::Stranded { .. }
    )
}

/// Whether, after `step`, it no longer matters that the last turn was unreadable or cut short.
fn forgets_last_turn(step: &Step) -> bool {
    matches!(
        step,
        Step::Entered { .. }
            | Step::Attested { .. }
            | Step::Walled(_)
            | Step::Escalated { .. }
            | Step::Answered { .. }
            | Step::Translated { .. }
            | Step::HandedOver { .. }
            | Step::Retried { .. }
    )
}
