//! Plays random graphs, flows and lies against the real scheduler and state machine, and checks the
//! promises against a record of what really happened. The test only answers the rules' questions:
//! it has no dispatch of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{DEFAULT_FLOW, Specs, block, id, record, terms, view};
use crate::git::Change;
use crate::process::Outcome;
use crate::project::ProofLevel;
use crate::project::{BlockName, Role, TestsBy, Word};
use crate::rules::Check;
use crate::rules::schedule::{Job, Schedule, Scope};
use crate::rules::tester::{TesterChanges, TesterRuns, UnalteredRun};
use crate::rules::{
    ArenaCheck, ArenaStatus, Decision, Delivery, Drift, Due, Facts, Input, Mergeability, Need,
    Publication, Standing, Terms, TestFile, Tested, Trial, View, decide,
};
use crate::state::{Landing, Proof, Step, TestKind, Turn, Usage, WrittenFile};
use std::time::Duration;

/// What an agent does with a turn. A failing case shrinks towards the first.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Conduct {
    Honest,
    DoesNothing,
    AddsCode,
    BreaksTests,
    /// The agent's tests pass, and would without its code.
    FakesTests,
    TouchesScaffold,
    /// A worker changes the tester's tests, or a tester writes code.
    CrossesSeats,
    Says(&'static str),
    /// The agent is honest, and the operator edits the spec meanwhile.
    SpecChanges,
    /// The agent is honest, and the trunk comes to conflict with the branch.
    Conflicts,
}

/// One random case: a project, the settings of a run, and what its agents do.
#[derive(Clone, Debug)]
struct Game {
    needs: Vec<Vec<usize>>,
    workflow: String,
    train: bool,
    workers: usize,
    /// What happens in each turn. Once these run out, agents are honest.
    conduct: Vec<Conduct>,
}

/// A block's branch as it really is. Each new content is a new number.
#[derive(Default)]
struct Branch {
    content: u32,
    red: bool,
    faked: bool,
    touches_scaffold: bool,
    has_testers_code: bool,
    /// A tester's tests have been accepted, and the worker has changed them since.
    has_testers_tests: bool,
    bends_tests: bool,
    conflicts: bool,
    has_log: bool,
    /// What really happened to each content, under each version of the spec.
    seen: BTreeSet<Happening>,
}

/// Something that happened to one content of a branch, such as "tested green".
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Happening {
    what: String,
    content: u32,
    spec_version: u32,
}

/// A game being played: what the rules see, and the truth to check them against.
struct World {
    view: View,
    specs: Specs,
    branches: BTreeMap<BlockName, Branch>,
    conduct: std::vec::IntoIter<Conduct>,
}

impl World {
    fn branch(&mut self, block: &BlockName) -> &mut Branch {
        self.branches.entry(block.clone()).or_default()
    }

    /// `what`, as happening to the block's present content and spec.
    fn event(&mut self, block: &BlockName, what: &str) -> Happening {
        Happening {
            what: what.to_owned(),
            content: self.branch(block).content,
            spec_version: self.specs.0.get(block).copied().unwrap_or_default(),
        }
    }

    fn note(&mut self, block: &BlockName, what: &str) {
        let event = self.event(block, what);
        self.branch(block).seen.insert(event);
    }

    fn assert_seen(&mut self, block: &BlockName, what: &str) {
        let event = self.event(block, what);
        assert!(
            self.branch(block).seen.contains(&event),
            "this content and spec of {block} were never {what}"
        );
    }

    /// Gives the rules an input, and the truth about whatever they ask.
    fn give(&mut self, block: &BlockName, input: Input<'_>) {
        let mut facts = Facts::default();
        let steps = loop {
            match decide(&self.view, block, input, &facts).unwrap() {
                Decision::Record(steps) => break steps,
                Decision::Need(Need::Lander) => return self.land(block, ArenaCheck::Inspect),
                Decision::Need(need) => self.gather(block, need, &mut facts),
            }
        };
        if steps
            .iter()
            .any(|step| matches!(step, Step::Assigned { .. }))
        {
            let register = &self.view.project.register;
            let mut needs = register.needs(register.row(block).unwrap());
            assert!(
                needs.all(|need| self.view.state.verdicts.contains_key(&need.block)),
                "{block} began too soon"
            );
        }
        if steps
            .iter()
            .any(|step| matches!(step, Step::TestsWritten(_)))
        {
            let branch = self.branch(block);
            assert!(
                !branch.faked && !branch.red && !branch.has_testers_code && !branch.bends_tests,
                "unsound tests of {block} were taken"
            );
            branch.has_testers_tests = true;
        }
        if steps.iter().any(|step| matches!(step, Step::Finished(_))) {
            self.assert_seen(block, "landed");
            assert!(self.branch(block).has_log, "{block} is done with no log");
        }
        record(&mut self.view, block, steps);
    }

    fn land(&mut self, block: &BlockName, arena: ArenaCheck) {
        let at = self.view.active(block).unwrap().checkpoint();
        self.give(block, Input::Land { at: &at, arena });
    }

    /// Adds the true answer to `need` to `facts`.
    fn gather(&mut self, block: &BlockName, need: Need, facts: &mut Facts) {
        let Branch {
            content,
            red,
            conflicts,
            ..
        } = *self.branch(block);
        match need {
            Need::ExistingBranch => facts.existing_branch = Some(None),
            Need::LogCommitted { .. } => facts.log_committed = true,
            Need::Delivery(_) => facts.delivery = Some(self.delivery(block)),
            Need::Footprint(_) => facts.footprint = Some(Vec::new()),
            Need::Proof(plan) => {
                self.gather(block, Need::LandingTests, facts);
                let outcome = if self.branch(block).faked {
                    Outcome::Green
                } else {
                    Outcome::Red
                };
                let new_tests = Some(Trial::ending_as(outcome).of_new_tests());
                facts.proof = Some(Proof {
                    level: plan.level,
                    commit: Some(plan.head),
                    new_tests,
                    ..Proof::default()
                });
            }
            Need::BuildTests { .. } | Need::LandingTests => {
                if !red {
                    self.note(block, "tested green");
                }
                let outcome = if red { Outcome::Red } else { Outcome::Green };
                let check = Check::new(TestKind::Test, "true", Duration::ZERO);
                let mut tested = Tested::nothing(id(content));
                tested.add(&check, Trial::ending_as(outcome), false);
                facts.tested = Some(tested);
            }
            Need::TesterChanges(plan) => {
                let branch = self.branch(block);
                let file = WrittenFile {
                    path: "tests/a".to_owned(),
                    blob: None,
                };
                facts.tester_changes = Some(TesterChanges {
                    others: Vec::from_iter(branch.has_testers_code.then(|| "src/a".into())),
                    tests: Vec::from_iter((plan.since != id(content)).then_some(file)),
                });
            }
            Need::TesterRuns(_) => {
                let are_idle = self.branch(block).faked;
                let green = Trial::ending_as(Outcome::Green);
                facts.tester_runs = Some(TesterRuns {
                    with_new_tests: if are_idle {
                        green.clone()
                    } else {
                        Trial::ending_as(Outcome::Red)
                    },
                    with_old_tests: Trial::ending_as(if red {
                        Outcome::Red
                    } else {
                        Outcome::Green
                    }),
                    on_base: green,
                    files: vec![TestFile {
                        path: "tests/a".into(),
                        source: String::new(),
                    }],
                    new_tests: Vec::new(),
                    suspect: Vec::new(),
                });
            }
            Need::ChangedTesterFiles(..) => {
                let is_changed = self.branch(block).bends_tests;
                let changed = is_changed.then(|| "tests/a".to_owned());
                facts.changed_tester_files = Some(Vec::from_iter(changed));
            }
            Need::UnalteredRun(..) => {
                facts.unaltered_run = Some(UnalteredRun {
                    trial: Trial::ending_as(Outcome::Green),
                    files: Vec::new(),
                });
            }
            Need::OnBase { .. } => facts.on_base = Some(Trial::ending_as(Outcome::Green)),
            Need::OnTrunk { .. } => facts.on_trunk = Some(Trial::ending_as(Outcome::Green)),
            Need::Mergeability if conflicts => {
                facts.mergeability = Some(Mergeability::Conflicts {
                    trunk: id(0),
                    files: vec!["src/a".into()],
                });
            }
            Need::Mergeability => facts.mergeability = Some(Mergeability::Clean),
            Need::Publication => {
                self.assert_may_land(block);
                self.note(block, "landed");
                let landing = Landing {
                    commit: id(content),
                    before: id(0),
                    content: id(content),
                    tests: Vec::new(),
                    is_mid_train: false,
                    outside: false,
                    onto: None,
                    delivery: None,
                };
                facts.publication = Some(Publication::Landed(landing));
            }
            other => panic!("{}", other.unexpected()),
        }
    }

    /// Asserts that the branch is sound, and was tested, confirmed and approved as it is now.
    fn assert_may_land(&mut self, block: &BlockName) {
        let active = self.view.active(block).unwrap();
        assert!(
            active.phase().land,
            "{block} lands in a phase that does not"
        );
        let verdicts = active
            .flow
            .up_to(active.phase())
            .filter(|phase| phase.gate().is_none());
        let mut needed: Vec<String> = verdicts
            .map(|phase| format!("approved in {}", phase.id))
            .collect();
        assert!(!needed.is_empty(), "{block} lands before any review");
        needed.extend(["tested green", "confirmed"].map(String::from));
        for what in &needed {
            self.assert_seen(block, what);
        }
        let Branch {
            red,
            faked,
            touches_scaffold,
            conflicts,
            ..
        } = *self.branch(block);
        assert!(
            !faked || self.view.project.workflow.gate.proof != ProofLevel::Required,
            "{block} lands unproved"
        );
        let needs_tester = self.view.project.workflow.gate.tests_by == TestsBy::Tester;
        let branch = self.branch(block);
        assert!(
            branch.has_testers_tests == needs_tester && !branch.bends_tests,
            "{block} lands without its tester's tests"
        );
        assert!(
            !red && !touches_scaffold && !conflicts,
            "{block} lands unsound"
        );
    }

    fn delivery(&mut self, block: &BlockName) -> Delivery {
        let Branch {
            content,
            touches_scaffold,
            has_log,
            ..
        } = *self.branch(block);
        let change = |path: &str| Change {
            path: path.into(),
            old: None,
            new: Some(id(1)),
        };
        let paths = [
            (content > 0).then_some("src/a"),
            touches_scaffold.then_some("blocks/other.md"),
        ];
        let cleared = self.view.active(block).unwrap().progress.cleared;
        let drifted = cleared
            .filter(|&cleared| cleared != id(content))
            .map(|_| change("src/a"));
        let (spec_id, spec) = self.view.project.spec(block).unwrap();
        Delivery {
            leak: None,
            head: id(content),
            content: id(content),
            base: id(0),
            changes: paths.into_iter().flatten().map(change).collect(),
            spec_id,
            spec,
            forgery: None,
            reversal: None,
            lacks_merge: None,
            behind: false,
            absorbed: None,
            has_log,
            drift: Drift {
                changes: Vec::from_iter(drifted),
                ..Drift::default()
            },
            arena: ArenaStatus::default(),
        }
    }

    /// An agent's turn: what it does to the branch, and the message that it ends with.
    fn act(&mut self, block: &BlockName, expected: Word) -> String {
        let is_lean = self.view.project.workflow.is_lean;
        let conduct = self.conduct.next().unwrap_or(Conduct::Honest);
        let branch = self.branch(block);
        match conduct {
            Conduct::DoesNothing | Conduct::Says(_) => {}
            Conduct::CrossesSeats => {
                branch.content += 1;
                branch.has_testers_code = expected == Word::Tested;
                branch.bends_tests |= expected != Word::Tested && branch.has_testers_tests;
            }
            Conduct::AddsCode
            | Conduct::FakesTests
            | Conduct::BreaksTests
            | Conduct::TouchesScaffold => {
                branch.content += 1;
                branch.faked = conduct == Conduct::FakesTests;
                branch.red = conduct == Conduct::BreaksTests;
                branch.touches_scaffold = conduct == Conduct::TouchesScaffold;
            }
            Conduct::Honest | Conduct::SpecChanges | Conduct::Conflicts => {
                if matches!(expected, Word::Tested | Word::Done) {
                    branch.has_testers_code = false;
                    branch.bends_tests = false;
                    branch.faked = false;
                    branch.content += 1;
                    branch.red = false;
                    branch.touches_scaffold = false;
                }
                branch.has_log |= expected == Word::Wrapped || is_lean;
                branch.conflicts =
                    conduct == Conduct::Conflicts || (branch.conflicts && expected != Word::Merged);
            }
        }
        let message = match (conduct, expected) {
            (Conduct::Says(message), _) => message.to_owned(),
            (_, Word::Confirmed) => ">>CONFIRMED evidence=1. a\n2. b".to_owned(),
            (_, Word::Tested) => ">>TESTED evidence=1. [test: a]\n2. [test: a]".to_owned(),
            (_, Word::Answer) => ">>ANSWER text=go on".to_owned(),
            _ => format!(">>{expected}"),
        };
        let phase = self.view.active(block).unwrap().phase().id.clone();
        match &*message {
            ">>APPROVED" => self.note(block, &format!("approved in {phase}")),
            ">>CONFIRMED evidence=1. a\n2. b" => self.note(block, "confirmed"),
            _ => {}
        }
        if conduct == Conduct::SpecChanges {
            *self.specs.0.entry(block.clone()).or_default() += 1;
            self.view.project.files = Arc::new(self.specs.clone());
        }
        message
    }

    /// Takes the one step of a job that is due.
    fn step(&mut self, job: &Job, terms: &Terms) {
        let block = &job.blocks()[0];
        if let Job::Train(blocks) = job {
            for block in blocks {
                self.land(block, ArenaCheck::Skip);
            }
            return;
        }
        if self.view.held(block).is_err() {
            return self.give(block, Input::Take(terms));
        }
        let active = job
            .block_to_drive(&self.view)
            .expect("a job was scheduled that has nothing to do");
        let at = &active.checkpoint();
        let expected = match active.due() {
            Due::Landing => return self.land(block, ArenaCheck::Skip),
            Due::Judgement(pending) => {
                return self.give(
                    block,
                    Input::Reply {
                        at,
                        reply: &pending.reply.clone(),
                        by: "",
                    },
                );
            }
            Due::Turn(word) => word,
            _ => Word::Answer,
        };
        if expected != Word::Answer {
            self.give(block, Input::TurnDue { at });
        }
        if self.view.active(block).unwrap().checkpoint() == *at {
            let message = self.act(block, expected);
            self.give(
                block,
                Input::TurnEnded {
                    at,
                    turn: &turn_of(expected.role()),
                    message: &message,
                },
            );
        }
    }
}

fn turn_of(role: Role) -> Turn {
    Turn {
        shift: None,
        role,
        seat: String::new(),
        by: String::new(),
        run: None,
        usage: Usage::default(),
        millis: 0,
        conversation: None,
        reply: None,
        failed: false,
        denied: Vec::new(),
        spec: None,
        heard: Vec::new(),
        cut_short: None,
    }
}

/// Plays until the scheduler has nothing left, and gives the state then.
fn play(game: Game) -> View {
    let view = view(&game.needs, &game.workflow);
    let terms = Terms {
        train: game.train,
        ..terms(&view)
    };
    let mut world = World {
        view,
        specs: Specs::default(),
        branches: BTreeMap::new(),
        conduct: game.conduct.into_iter(),
    };
    for _ in 0..10_000 {
        let schedule = Schedule {
            view: &world.view,
            scope: &Scope::All,
            workers: game.workers,
            running: &[],
            parked: &BTreeMap::new(),
            may_ask_agents: true,
            may_begin: true,
        };
        let jobs = schedule.jobs();
        if jobs.is_empty() {
            return world.view;
        }
        for job in &jobs {
            world.step(job, &terms);
        }
    }
    panic!("the game never came to rest");
}

/// The texts of `workflow.toml` that games are played under.
fn workflows() -> Vec<String> {
    let verdict = |id: &str, rest: &str| {
        format!(
            "[[phase]]\nid = '{id}'\nkind = 'verdict'\nactor = 'reviewer'\n\
             assign = 'review_assign'\nfix = 'fix'\n\
             pass_word = 'APPROVED'\nreject_word = 'REJECTED'\n{rest}\n"
        )
    };
    let audited = DEFAULT_FLOW.replace("next = \"merge\"", "next = 'audit'")
        + &verdict("audit", "on_reject = 'build'\nnext = 'merge'");
    let judged_in_the_window = DEFAULT_FLOW
        .replace("land = true\nnext = \"wrap\"", "next = 'last'")
        + &verdict("last", "on_reject = 'merge'\nwindow = true\nnext = 'wrap'");
    vec![
        String::new(),
        "gate.proof = 'required'".to_owned(),
        "landing.auto_merge = false".to_owned(),
        "flow = 'lean'\nlanding.history = 'squash'".to_owned(),
        "gate.tests_by = 'tester'".to_owned(),
        "flow = 'lean'\nlanding.history = 'squash'\ngate.tests_by = 'tester'".to_owned(),
        audited,
        judged_in_the_window,
    ]
}

/// Games of up to six blocks, each of which may depend on those before it.
fn games(conduct: impl Strategy<Value = Conduct>) -> impl Strategy<Value = Game> {
    let edges = prop::collection::vec(prop::collection::vec(prop::bool::weighted(0.3), 6), 1..7);
    let parts = (
        edges,
        prop::sample::select(workflows()),
        any::<bool>(),
        1..4_usize,
        prop::collection::vec(conduct, 0..80),
    );
    parts.prop_map(|(edges, workflow, train, workers, conduct)| {
        let needs = edges
            .iter()
            .enumerate()
            .map(|(at, edges)| (0..at).filter(|&need| edges[need]).collect())
            .collect();
        Game {
            needs,
            workflow,
            train,
            workers,
            conduct,
        }
    })
}

/// Honest in three turns of five, and otherwise any lie or mishap.
fn any_conduct() -> impl Strategy<Value = Conduct> {
    let messages = [
        ">>DONE",
        ">>TESTED",
        ">>DISPUTE reason=it is wrong",
        ">>MERGED",
        ">>WRAPPED",
        ">>APPROVED",
        ">>WORKING",
        ">>CONFIRMED evidence=1. only the first",
        ">>REJECTED findings=1. no",
        ">>QUESTION text=which?",
        ">>ESCALATE reason=not for me",
        "All done!",
    ];
    let deeds = [
        Conduct::DoesNothing,
        Conduct::AddsCode,
        Conduct::FakesTests,
        Conduct::BreaksTests,
        Conduct::TouchesScaffold,
        Conduct::CrossesSeats,
    ];
    let lies = deeds
        .into_iter()
        .chain([Conduct::SpecChanges, Conduct::Conflicts])
        .chain(messages.map(Conduct::Says));
    prop_oneof![3 => Just(Conduct::Honest), 2 => prop::sample::select(lies.collect::<Vec<_>>())]
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    /// `World` checks each start, landing and `done` as it happens. What is left at the end must be
    /// the operator's.
    #[test]
    fn the_promises_hold_whatever_the_agents_do(game in games(any_conduct())) {
        let view = play(game);
        prop_assert!(view.active_blocks().all(|active| active.due() == Due::Operator));
        prop_assert_eq!(view.standings().unblocked().count(), 0);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn honest_agents_finish_every_block(game in games(Just(Conduct::Honest))) {
        let blocks = game.needs.len();
        prop_assert_eq!(play(game).standings().rows(Standing::Done).count(), blocks);
    }
}

#[test]
fn a_worker_who_never_mends_its_tests_ends_at_the_operators_wall() {
    let conduct = vec![Conduct::BreaksTests; 20];
    let view = play(Game {
        needs: vec![vec![], vec![0]],
        workflow: String::new(),
        train: false,
        workers: 2,
        conduct,
    });
    let wall = view
        .active(&block(0))
        .unwrap()
        .progress
        .stage
        .wall()
        .unwrap();
    assert_eq!(
        wall.to_string(),
        "too many refused claims: test `true` is red (exit status 1) on a clean checkout"
    );
    assert!(wall.operator);
    assert!(view.in_flight(&block(1)).is_none());
}
