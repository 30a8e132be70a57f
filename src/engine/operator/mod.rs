//! The operator's verbs: giving a block out, and the ways past a wall, a moved trunk and a halt.

mod assign;
mod seizure;
mod undo;

use std::sync::Arc;

use crate::engine::live::LiveTurns;
use crate::engine::proof::changed_old_tests;
use crate::engine::reconcile::{Reconciler, TrunkWatcher};
use crate::engine::report::{Auditor, Rerun};
use crate::engine::store::{Presence, Store};
use crate::engine::workspace::Arenas;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::project::paths::PathSet;
use crate::project::{BlockName, Reply, Role, Word};
use crate::rules::AfterDrop;
use crate::rules::{self, Caller, Decision, Facts, Input, Need, Recheck, Steps};
use crate::state::Holder;
use crate::text;

pub use self::assign::{AssignOptions, Assigner};
pub use self::undo::Undoer;

/// What only the operator may do. An agent in its turn is refused all of it, except that the
/// architect may answer, and allow old tests to change.
pub struct Operator {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) presence: Arc<Presence>,
    pub(in crate::engine) store: Arc<Store>,
    pub(in crate::engine) watcher: Arc<TrunkWatcher>,
    pub(in crate::engine) reconciler: Arc<Reconciler>,
    pub(in crate::engine) arenas: Arc<Arenas>,
    pub(in crate::engine) auditor: Arc<Auditor>,
    pub(in crate::engine) live: Arc<LiveTurns>,
}

/// When a worker gets a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum MessageTiming {
    #[strum(to_string = "the worker gets it in this turn, as soon as its present command ends")]
    MidTurn,
    #[strum(to_string = "the worker gets it with its next turn, before its work goes to review")]
    NextTurn,
}

impl Operator {
    /// Answers the wall that stops `block`: as the operator, or as the architect if an agent is
    /// calling.
    pub fn answer(&self, block: &BlockName, text: &str) -> Result<Steps> {
        let by = self.presence.who()?;
        let reply = Reply::new(Word::Answer, text);
        if reply.text.is_empty() {
            return Err(
                Error::invalid("the answer is empty").help("say what to do, or use git tron retry")
            );
        }
        if self.presence.caller.is_agent() {
            self.presence.caller.check_role(Role::Architect, block)?;
            let ruling = Input::Ruling {
                reply: &reply,
                by: &by,
            };
            return self.store.apply(block, ruling);
        }
        let answer = Input::Answer {
            by: &by,
            text: &reply.text,
        };
        let steps = self.store.apply(block, answer)?;
        // After a pull request was merged, the work goes on from what the remote has.
        let view = self.store.view()?;
        let landing = view
            .in_flight(block)
            .and_then(|active| active.progress.landing.as_ref());
        if landing.is_some_and(|landing| landing.outside) {
            self.arenas.take_pushed_work(&view, block)?;
        }
        Ok(steps)
    }

    /// Gives a block's worker a message, and returns when the worker will get it.
    pub fn tell(&self, block: &BlockName, message: &str) -> Result<MessageTiming> {
        let by = self.begin("tell a block something", Recheck::IfChanged)?;
        let text = text::printable(message);
        if text.trim().is_empty() || text.len() > 16 << 10 {
            return Err(Error::invalid(
                "the message is empty, or longer than the limit of 16 KiB",
            ));
        }
        let steps = self.store.apply(
            block,
            Input::Tell {
                by: &by,
                text: text.trim(),
            },
        )?;
        let view = self.store.view()?;
        let is_listening = self.live.get(block).is_some_and(|live| {
            live.takes_messages && live.turn.role == Role::Worker && live.is_running(&view)
        });
        Ok(if is_listening && steps.len() == 1 {
            MessageTiming::MidTurn
        } else {
            MessageTiming::NextTurn
        })
    }

    /// Lets a block change old tests: those that `tests` name or, with none, those that its branch
    /// changes now.
    pub fn allow(&self, block: &BlockName, mut tests: Vec<String>) -> Result<Steps> {
        let caller = &self.presence.caller;
        let is_architect: bool = matches!(
            caller,
            Caller::Agent {
                role: Role::Architect,
                ..
            }
        );
        let operator: Option<String> = if is_architect {
            None
        } else {
            Some(self.begin("allow a change to old tests", Recheck::IfChanged)?)
        };
        if tests.is_empty() {
            tests = changed_old_tests(&self.repo, &self.store.view()?, block)?;
        }
        tests.retain(|test| !test.trim().is_empty());
        if PathSet::try_from(tests.clone())?.is_empty() {
            return Err(Error::invalid(format!("{block} changes no old test yet"))
                .help("name those that it may change: git tron allow ID PATH…"));
        }
        let Some(by) = operator else {
            return self.allow_as_architect(block, tests);
        };
        self.store.apply(
            block,
            Input::Allow {
                by: &by,
                tests: &tests,
            },
        )
    }

    /// Gives the architect's leave to change `tests`, which the rules take only under `auto`.
    fn allow_as_architect(&self, block: &BlockName, tests: Vec<String>) -> Result<Steps> {
        self.presence.caller.check_role(Role::Architect, block)?;
        let by = self.presence.who()?;
        let ruling = Input::Ruling {
            reply: &Reply::new(Word::Allow, "The spec calls for it."),
            by: &by,
        };
        let facts = Facts {
            changed_tests: tests,
            ..Facts::default()
        };
        self.store.decide(block, ruling, &facts)
    }

    /// Lifts a wall, or takes over a block that is someone else's.
    pub fn retry(&self, block: &BlockName) -> Result<Steps> {
        let by = self.begin("retry a block", Recheck::Always)?;
        let view = self.store.view()?;
        if let Some(active) = view.in_flight(block)
            && !view.viewpoint.is_another_run(active.holder())
        {
            self.arenas.clear_stale_locks(&view, block)?;
        }
        let steps = self.decide(block, Input::Retry { by: &by })?;
        self.arenas.take_pushed_work(&self.store.view()?, block)?;
        self.open_arena_if_by_hand(block)?;
        Ok(steps)
    }

    /// Starts a block again from the trunk, and keeps its work.
    pub fn restart(&self, block: &BlockName) -> Result<Steps> {
        let by = self.begin("retry a block", Recheck::Always)?;
        let steps = self.decide(block, Input::Restart { by: &by })?;
        self.open_arena_if_by_hand(block)?;
        Ok(steps)
    }

    /// Takes a block out of flight, and keeps its work.
    pub fn drop_block(&self, block: &BlockName, fate: AfterDrop) -> Result<Steps> {
        let by = self.begin("drop a block", Recheck::IfChanged)?;
        self.decide(block, Input::Drop { by: &by, fate })
    }

    /// Makes a block done on the operator's word, which the record keeps.
    pub fn adopt(&self, block: &BlockName, reason: &str) -> Result<Steps> {
        let reason = checked_reason(reason)?;
        let by = self.begin("adopt a block", Recheck::IfChanged)?;
        let input = Input::Adopt {
            by: &by,
            reason: &reason,
        };
        let steps = self.decide(block, input)?;
        self.arenas.retire_if_ours(&self.store.view()?, block)?;
        Ok(steps)
    }

    /// Accepts a move of the trunk. With a `reason`, also accepts that the trunk is red, which ends
    /// a halt. Returns false if there was nothing to accept.
    pub fn accept(&self, reason: Option<&str>) -> Result<bool> {
        self.presence
            .caller
            .check_operator("accept a move of the trunk")?;
        let by = self.presence.who()?;
        let reason = reason.map(checked_reason).transpose()?;
        let why = match &reason {
            Some(reason) => format!("accepted by {by}: {reason}"),
            None => format!("accepted by {by}"),
        };
        let had_moved = self.store.transact(|tx| {
            let has_moved = tx.moved().is_some();
            if has_moved {
                self.watcher.accept(tx, &why)?;
            }
            Ok(has_moved)
        })?;

        self.reconciler.reconcile()?;
        self.store.transact(|tx| {
            let view = tx.view()?;
            let Some(reason) = &reason else {
                view.check_unhalted()?;
                return Ok(had_moved);
            };
            for active in view.active_blocks() {
                tx.decide(
                    active.block,
                    Input::AcceptRedTrunk { by: &by, reason },
                    &Facts::default(),
                )?;
                self.reconciler.resume_from_merge(tx, active)?;
            }
            Ok(had_moved || view.state.halt().is_some())
        })
    }

    /// Checks that the caller may do `verb`, and catches up with the trunk. Returns the caller's
    /// name.
    fn begin(&self, verb: &str, recheck: Recheck) -> Result<String> {
        self.presence.caller.check_operator(verb)?;
        self.reconciler.reconcile_with(recheck)?;
        self.presence.who()
    }

    /// Has the rules decide on `input`, after ending any agent that is at work on the block.
    fn decide(&self, block: &BlockName, input: Input<'_>) -> Result<Steps> {
        if !self.store.view()?.is_being_worked_on(block) {
            return self.gather_and_decide(block, input, Facts::default());
        }
        self.with_block_seized(block, |is_seized| {
            let facts = Facts {
                is_seized,
                ..Facts::default()
            };
            self.gather_and_decide(block, input, facts)
        })
    }

    /// Adds to `facts` whatever the rules ask for, and then records their decision.
    fn gather_and_decide(
        &self,
        block: &BlockName,
        input: Input<'_>,
        mut facts: Facts,
    ) -> Result<Steps> {
        let view = self.store.view()?;
        while let Decision::Need(need) = rules::decide(&view, block, input, &facts)? {
            match need {
                Need::WorkSetAside => {
                    self.arenas.set_aside(&view, block)?;
                    facts.work_set_aside = true;
                }
                Need::Audit => {
                    let audited = self.auditor.audit(None, Rerun::No)?;
                    let fails = audited.iter().any(|row| row.block == *block && !row.ok);
                    facts.passes_audit = Some(!fails);
                }
                other => return Err(other.unexpected()),
            }
        }
        self.store.decide(block, input, &facts)
    }

    /// Makes sure that the block has its arena, if a person holds it. A run opens the arena itself.
    fn open_arena_if_by_hand(&self, block: &BlockName) -> Result<()> {
        let view = self.store.view()?;
        if let Some(active) = view.in_flight(block)
            && matches!(active.holder(), Holder::Hand(_))
        {
            self.arenas.open(&view, active)?;
        }
        Ok(())
    }
}

/// Puts the operator's reason on one line for the record, and refuses an empty one.
fn checked_reason(reason: &str) -> Result<String> {
    let reason = text::one_line(reason, 400);
    if reason.is_empty() {
        return Err(Error::invalid("the reason is empty").help("say why: it goes on the record"));
    }
    Ok(reason)
}
