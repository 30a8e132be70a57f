//! The services, called directly, on real repositories.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::gate::TestOptions;
use super::operator::AssignOptions;
use super::workspace::{CheckoutKind, Pool, Preparer, Scrubber};
use super::{Engine, Notice, Notices, SCRATCH_SETTINGS, wiring};
use crate::error::Kind;
use crate::files;
use crate::git::Repo;
use crate::process::Runner;
use crate::project::{BlockName, Reply, Word};
use crate::rules::{Caller, Check, Facts, Input};
use crate::state::{STATE_REF, Step};

const REGISTER: &str =
    "| id | block | depends on | status | branch |\n|-|-|-|-|-|\n| 1 | one | — | todo | — |\n";

/// An engine on a temporary repository, with the notices that it has sent.
struct Scratch {
    engine: Engine,
    block: BlockName,
    notices: Arc<Mutex<Vec<Notice>>>,
    _folder: tempfile::TempDir,
}

impl Scratch {
    /// A project of one block, with these settings.
    fn new(workflow: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().join("repo");
        for (file, text) in [
            ("pipeline.md", REGISTER),
            ("blocks/one.md", "test: test -f code\ntrunk-test: false"),
            ("workflow.toml", workflow),
        ] {
            files::write(&top.join(file), text).unwrap();
        }
        let repo = Repo::create(&top, &SCRATCH_SETTINGS, "Begin").unwrap();
        let notices = Arc::<Mutex<Vec<Notice>>>::default();
        let heard = Arc::clone(&notices);
        let listener = Notices::to(move |notice| heard.lock().push(notice));
        let engine = wiring::build_engine(
            repo.into(),
            None,
            Caller::Person,
            Runner::default(),
            listener,
        )
        .unwrap();
        Self {
            engine,
            block: "one".parse().unwrap(),
            notices,
            _folder: folder,
        }
    }

    /// Assigns the block, and commits the file that its test looks for. Returns the arena.
    fn build(&self) -> PathBuf {
        let arena = self
            .engine
            .blocks
            .assigner
            .assign(AssignOptions::default())
            .unwrap()
            .arena;
        files::write(&arena.join("code"), "").unwrap();
        self.engine
            .blocks
            .claims
            .commit_work(&self.block, "Build it")
            .unwrap();
        arena
    }

    fn say(&self, word: Word) -> Vec<Step> {
        self.engine
            .blocks
            .claims
            .say(&self.block, &Reply::new(word, "fine"))
            .unwrap()
    }
}

#[test]
fn the_store_records_nothing_on_facts_that_another_command_has_overtaken() {
    let scratch = Scratch::new("");
    let Scratch { engine, block, .. } = &scratch;
    scratch.build();
    let at = engine.view().unwrap().active(block).unwrap().checkpoint();
    scratch.say(Word::Done);
    let before = engine.journal.tip().unwrap();
    let late = Input::Reply {
        at: &at,
        reply: &Reply::new(Word::Question, "which?"),
        by: "someone",
    };
    let error = engine
        .storage
        .store
        .decide(block, late, &Facts::default())
        .unwrap_err();
    assert_eq!(
        (error.kind, &*error.message),
        (Kind::Refused, "another command moved one on meanwhile")
    );
    assert_eq!(engine.journal.tip().unwrap(), before);
}

#[test]
fn the_gate_remembers_green_and_never_red() {
    let scratch = Scratch::new("");
    let Scratch { engine, block, .. } = &scratch;
    scratch.build();
    let project = engine.view().unwrap().project;
    let (_, spec) = project.spec(block).unwrap();
    let checks = Check::build(&spec, &project.workflow.gate);
    let built = engine.repo.branch_tip("feat/one").unwrap().unwrap();
    let results = [project.commit, project.commit, built, built].map(|commit| {
        let tested = engine
            .testing
            .gate
            .test(commit, &checks, TestOptions::new(&project))
            .unwrap();
        (tested.failure.is_none(), tested.runs()[0].reused)
    });
    assert_eq!(
        results,
        [(false, false), (false, false), (true, false), (true, true)]
    );
}

#[test]
fn the_pool_lends_a_checkout_to_one_borrower_at_a_time_and_cleans_it_in_between() {
    let Scratch {
        engine, _folder, ..
    } = Scratch::new("");
    let project = engine.view().unwrap().project;
    let preparer = Preparer::new(
        engine.repo.clone(),
        engine.workspace.environments.clone(),
        engine.workspace.sandbox.clone(),
        engine.notices.clone(),
    );
    let pool = Pool::new(
        engine.repo.clone(),
        engine.workspace.places.clone(),
        Arc::new(preparer),
        Scrubber::new(engine.repo.clone()),
    );
    let lend = || {
        pool.lend(
            CheckoutKind::Gate,
            project.commit,
            None,
            &project.workflow.gate,
        )
        .unwrap()
    };
    let first = lend();
    let second = lend();
    let path = first.worktree.path.clone();
    assert_ne!(path, second.worktree.path);
    files::write(&path.join("left/behind"), "").unwrap();
    drop(first);
    let again = lend();
    assert_eq!(again.worktree.path, path);
    assert!(!path.join("left").exists());
}

#[test]
fn the_lander_leaves_the_trunk_alone_when_the_merge_is_red() {
    let scratch = Scratch::new("");
    scratch.build();
    for word in [Word::Done, Word::Confirmed, Word::Approved] {
        scratch.say(word);
    }
    let trunk = scratch.engine.trunk.tip().unwrap();
    assert!(matches!(
        scratch.say(Word::Merged)[..],
        [Step::Tested { .. }, Step::Bounced { .. }]
    ));
    assert_eq!(scratch.engine.trunk.tip().unwrap(), trunk);
}

#[test]
fn dropping_a_block_saves_its_work_and_says_where() {
    let scratch = Scratch::new("");
    let Scratch {
        engine,
        block,
        notices,
        ..
    } = &scratch;
    files::write(&scratch.build().join("draft"), "unsaved").unwrap();
    engine
        .blocks
        .operator
        .drop_block(block, crate::rules::AfterDrop::Todo)
        .unwrap();
    let saved = engine
        .repo
        .resolve("refs/tron/salvage/one/1")
        .unwrap()
        .unwrap();
    assert_eq!(
        engine
            .repo
            .read(engine.repo.file_in(saved, "draft").unwrap().unwrap())
            .unwrap(),
        b"unsaved"
    );
    assert!(
        notices.lock().iter().any(
            |notice| matches!(notice, Notice::Warning(text) if text.contains("salvage/one/1"))
        )
    );
}

#[test]
fn cancelling_reaches_setup() {
    let Scratch {
        engine, _folder, ..
    } = Scratch::new("gate.setup = 'sleep 100'");
    engine.runner.cancel();
    assert_eq!(
        engine
            .blocks
            .assigner
            .assign(AssignOptions::default())
            .unwrap_err()
            .message,
        "the setup command was cancelled"
    );
}

#[test]
fn an_event_that_cannot_be_read_is_an_error_and_does_not_vanish() {
    let Scratch {
        engine, _folder, ..
    } = Scratch::new("");
    engine.begin_journal().unwrap();
    let repo = &engine.repo;
    let tip = engine.journal.tip().unwrap().unwrap();
    let message = "Later\n\n\"2030-01-01T00:00:00Z\"\n{\"event\":\"unheard_of\"}\n";
    let later = repo
        .write_unsigned(repo.tree_of(tip).unwrap(), &[tip], message)
        .unwrap();
    repo.swap_own(
        STATE_REF,
        Some(tip),
        Some(later),
        &engine.journal.lock().unwrap(),
    )
    .unwrap();
    let error = engine.reports.reporter.history(None, 10).unwrap_err();
    assert!(
        error.message.starts_with(&format!(
            "decision {} of the journal cannot be read",
            later.short()
        )),
        "{error}"
    );
}
