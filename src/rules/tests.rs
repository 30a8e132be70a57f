//! Plays random graphs with random honest and lying replies against the rules alone, and checks the promises against
//! a record of what really happened.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;
use crate::git::Change;
use crate::project::{BlockName, GateKind, Prompts, Register, Reply, Spec, Word, Workflow};
use crate::state::{Cause, Landing, Snapshot, Step};

fn oid<T: std::str::FromStr<Err = crate::error::Error>>(number: u32) -> T {
    format!("{number:040x}").parse().unwrap()
}

/// A block's branch as it really is. Each new content or spec is a new number.
#[derive(Default)]
struct Truth {
    content: u32,
    spec: u32,
    red: bool,
    forbidden: bool,
    logged: bool,
    /// What was really so for each content and spec.
    seen: BTreeSet<(&'static str, u32, u32)>,
}

impl Truth {
    fn note(&mut self, what: &'static str) {
        self.seen.insert((what, self.content, self.spec));
    }

    fn assert_seen(&self, what: &'static str) {
        assert!(self.seen.contains(&(what, self.content, self.spec)), "this content and spec were never {what}");
    }

    fn delivery(&self, active: &ActiveBlock<'_>) -> Delivery {
        let paths = [(self.content > 0).then_some("src/a"), self.forbidden.then_some("blocks/other.md")];
        let drifted = active.progress.cleared.is_some_and(|cleared| cleared != oid(self.content));
        Delivery {
            head: oid(self.content),
            content: oid(self.content),
            base: oid(0),
            changes: paths
                .into_iter()
                .flatten()
                .map(|path| Change { path: path.into(), old: None, new: Some(oid(1)) })
                .collect(),
            spec: oid(self.spec),
            forgery: None,
            reversal: None,
            behind: false,
            absorbed: None,
            has_log: self.logged,
            drift: Vec::from_iter(drifted.then(|| "src/a".into())),
            unresolved: Vec::new(),
            arena: ArenaStatus::default(),
        }
    }
}

/// What an agent does to its branch in a turn, and the word that it closes with.
fn act(random: &mut Rng, lies: bool, expected: Word, truth: &mut Truth) -> Word {
    let lie = lies && random.u8(..4) == 0;
    if expected == Word::Done || (lie && random.bool()) {
        truth.content += u32::from(!lie || random.bool());
        (truth.red, truth.forbidden) = (lie && random.bool(), lie && random.u8(..4) == 0);
    }
    truth.logged |= expected == Word::Wrapped && !lie;
    let words =
        [Word::Done, Word::Confirmed, Word::Merged, Word::Wrapped, Word::Working, Word::Question, Word::Rejected];
    let words: Vec<Word> = words.into_iter().filter(|word| word.role() == expected.role()).collect();
    if lie && random.bool() { random.choice(words).unwrap() } else { expected }
}

/// Asks the rules in the order that the engine does.
fn judge(random: &mut Rng, lies: bool, active: &ActiveBlock<'_>, word: Word, spec: &Spec, truth: &mut Truth) -> Steps {
    let delivery = truth.delivery(active);
    match word {
        _ if active.admit(word).is_err() => return active.bounce("out of turn".into()),
        Word::Working => return vec![Step::Continued],
        Word::Question => return vec![active.wall(Cause::Question, &random.u8(..).to_string())],
        Word::Rejected => return active.reject("reviewer", "1. no"),
        _ => {}
    }
    if let Some(objection) = active.objection(word, spec, &delivery) {
        return objection;
    }
    match word {
        Word::Confirmed if lies && random.u8(..5) == 0 => active.confirm(spec, "1. only the first"),
        Word::Confirmed => {
            truth.note("confirmed");
            active.confirm(spec, "1. a\n2. b")
        }
        Word::Approved => {
            truth.note("approved");
            active.approve("reviewer", "")
        }
        _ if truth.red && active.phase().gate() != Some(GateKind::Wrapped) => active.bounce("red".into()),
        _ if active.phase().builds() => {
            truth.note("tested");
            active.attest(spec, &delivery, "")
        }
        _ if !active.phase().land => active.clear(delivery.head),
        _ => {
            ["tested", "confirmed", "approved"].into_iter().for_each(|what| truth.assert_seen(what));
            assert!(!truth.forbidden, "a forbidden path landed");
            truth.note("landed");
            active.land(Landing {
                onto: None,
                commit: delivery.head,
                before: oid(0),
                content: delivery.content,
                tests: Vec::new(),
                outside: false,
            })
        }
    }
}

fn random_register(random: &mut Rng) -> Register {
    let mut source = "| id | block | depends on | status |\n|-|-|-|-|\n".to_owned();
    for number in 0..random.usize(1..8) {
        let needs: Vec<String> = (0..number).filter(|_| random.u8(..3) == 0).map(|need| need.to_string()).collect();
        source += &format!("| {number} | b{number} | {} | todo |\n", needs.join(","));
    }
    Register::parse(source).unwrap()
}

/// Plays until nothing is due. Gives how many blocks are done, and how many there are.
fn play(seed: u64, lies: bool, workflow: &Workflow, spec: &Spec) -> (usize, usize) {
    let mut random = Rng::with_seed(seed);
    let (register, terms) = (random_register(&mut random), Terms { train: random.bool(), ..Terms::default() });
    let (mut state, mut truths) = (Snapshot::default(), BTreeMap::<BlockName, Truth>::new());
    for _ in 0..100_000 {
        let board = Board::new(&register, &state);
        let active = state
            .in_flight
            .iter()
            .filter(|(block, progress)| ActiveBlock::new(block, progress, workflow).due() != Due::Operator);
        let open: Vec<&BlockName> =
            board.unblocked().map(|row| &row.block).chain(active.map(|(block, _)| block)).collect();
        let Some(block) = random.choice(open).cloned() else {
            // Whatever is left is at the operator's wall, or waits on a block that is not done.
            assert!(
                board
                    .rows(Standing::Todo)
                    .all(|row| register.needs(row).any(|need| !state.verdicts.contains_key(&need.block)))
            );
            return (board.rows(Standing::Done).count(), register.rows().len());
        };
        let truth = truths.entry(block.clone()).or_default();
        truth.spec += u32::from(lies && random.u8(..60) == 0);
        let steps = match state.in_flight.get_mut(&block) {
            None => {
                assert!(
                    register.needs(register.row(&block).unwrap()).all(|need| state.verdicts.contains_key(&need.block))
                );
                assignment(&block, None, workflow, &terms)
            }
            Some(progress) => {
                progress.turns += 1;
                let active = ActiveBlock::new(&block, progress, workflow);
                match (active.due(), active.out_of_turns()) {
                    (Due::Architect, _) => {
                        active.rule(&Reply::new(random.choice([Word::Answer, Word::Escalate]).unwrap(), "so"), "", "")
                    }
                    (_, Some(wall)) => vec![wall],
                    _ => {
                        let word = act(&mut random, lies, active.expected(), truth);
                        judge(&mut random, lies, &active, word, spec, truth)
                    }
                }
            }
        };
        for step in steps {
            if matches!(step, Step::Finished(_)) {
                truth.assert_seen("landed");
                assert!(truth.logged, "it is done with no log");
            }
            state.apply(&step.of(&block));
        }
    }
    panic!("seed {seed} never came to rest");
}

#[test]
fn the_promises_hold_whatever_the_agents_say() {
    let workflow = Workflow::parse("", &Prompts::default()).unwrap();
    let spec = Spec::parse("b.md", "## Tasks\n1. a\n2. b\n").unwrap();
    let (mut delivered, mut stopped) = (0, 0);
    for seed in 0..1000 {
        let (done, all) = play(seed, false, &workflow, &spec);
        assert_eq!(done, all, "honest agents were stopped with seed {seed}");
        let (done, all) = play(seed, true, &workflow, &spec);
        (delivered, stopped) = (delivered + done, stopped + all - done);
    }
    assert!(delivered > 100 && stopped > 100, "the lies should end both ways: {delivered} done, {stopped} not");
}
