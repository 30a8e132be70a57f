//! Builds the services that move blocks on.

use std::sync::Arc;

use super::basics::Basics;
use super::reports::ReportServices;
use super::runs::RunServices;
use super::storage::StorageServices;
use super::testing::TestingServices;
use super::upkeep::UpkeepServices;
use super::workspace::WorkspaceServices;
use crate::engine::briefs::{Background, Briefer, PromptFiller};
use crate::engine::claims::{Claims, Judge, Turns};
use crate::engine::hooks::Hooks;
use crate::engine::landing::{Lander, MergeStrategy, PullRequestStrategy, SquashStrategy, Stacker};
use crate::engine::operator::{Assigner, Operator, Undoer};
use crate::engine::team::forge::Submitter;

/// Takes a block from its assignment to the trunk, for an agent, a person or a git hook.
pub struct BlockServices {
    pub assigner: Assigner,
    pub briefer: Arc<Briefer>,
    pub turns: Turns,
    pub claims: Claims,
    pub judge: Arc<Judge>,
    pub lander: Arc<Lander>,
    pub operator: Operator,
    pub undoer: Undoer,
    pub hooks: Hooks,
}

impl BlockServices {
    pub(super) fn new(
        basics: &Basics,
        workspace: &WorkspaceServices,
        storage: &StorageServices,
        testing: &TestingServices,
        runs: &RunServices,
        upkeep: &UpkeepServices,
        reports: &ReportServices,
    ) -> Self {
        let briefer = Arc::new(briefer(basics, workspace, storage, reports));
        let lander = Arc::new(lander(basics, workspace, storage, testing));
        let judge = Arc::new(Judge {
            repo: basics.repo.clone(),
            scaffold: basics.scaffold.clone(),
            store: storage.store.clone(),
            branches: workspace.branches.clone(),
            inspector: testing.inspector.clone(),
            gate: testing.gate.clone(),
            prover: testing.prover.clone(),
            lander: lander.clone(),
        });
        let assigner = Assigner::new(
            basics.presence.clone(),
            storage.store.clone(),
            upkeep.reconciler.clone(),
            workspace.arenas.clone(),
            workspace.branches.clone(),
            briefer.clone(),
        );
        let turns = Turns::new(
            basics.repo.clone(),
            storage.store.clone(),
            workspace.arenas.clone(),
            workspace.branches.clone(),
            runs.lease.clone(),
            runs.live.clone(),
        );
        let claims = Claims {
            repo: basics.repo.clone(),
            journal: basics.journal.clone(),
            presence: basics.presence.clone(),
            store: storage.store.clone(),
            reconciler: upkeep.reconciler.clone(),
            places: workspace.places.clone(),
            arenas: workspace.arenas.clone(),
            judge: judge.clone(),
        };
        let operator = Operator {
            repo: basics.repo.clone(),
            presence: basics.presence.clone(),
            store: storage.store.clone(),
            watcher: storage.watcher.clone(),
            reconciler: upkeep.reconciler.clone(),
            arenas: workspace.arenas.clone(),
            auditor: reports.auditor.clone(),
            live: runs.live.clone(),
        };
        let undoer = Undoer {
            repo: basics.repo.clone(),
            presence: basics.presence.clone(),
            store: storage.store.clone(),
            reconciler: upkeep.reconciler.clone(),
            bookkeeper: storage.bookkeeper.clone(),
            describer: storage.describer.clone(),
            gate: testing.gate.clone(),
            changes: reports.changes.clone(),
        };
        let hooks = Hooks {
            caller: basics.caller.clone(),
            repo: basics.repo.clone(),
            scaffold: basics.scaffold.clone(),
            trunk: basics.trunk.clone(),
            journal: basics.journal.clone(),
            store: storage.store.clone(),
            watcher: storage.watcher.clone(),
            reconciler: upkeep.reconciler.clone(),
            gate: testing.gate.clone(),
            auditor: reports.auditor.clone(),
        };
        Self {
            assigner,
            briefer,
            turns,
            claims,
            judge,
            lander,
            operator,
            undoer,
            hooks,
        }
    }
}

fn briefer(
    basics: &Basics,
    workspace: &WorkspaceServices,
    storage: &StorageServices,
    reports: &ReportServices,
) -> Briefer {
    let background = Background::new(
        basics.repo.clone(),
        basics.journal.clone(),
        reports.changes.clone(),
    );
    let filler = PromptFiller::new(basics.repo.clone(), background);
    Briefer::new(
        storage.reader.clone(),
        workspace.places.clone(),
        workspace.arenas.clone(),
        workspace.branches.clone(),
        workspace.pool.clone(),
        workspace.sandbox.clone(),
        filler,
    )
}

/// The lander, with each of its ways of reaching the trunk.
fn lander(
    basics: &Basics,
    workspace: &WorkspaceServices,
    storage: &StorageServices,
    testing: &TestingServices,
) -> Lander {
    let stacker = Arc::new(Stacker::new(
        basics.repo.clone(),
        basics.scaffold.clone(),
        storage.store.clone(),
        testing.inspector.clone(),
    ));
    let by_merge = MergeStrategy::new(
        basics.scaffold.clone(),
        storage.store.clone(),
        stacker.clone(),
    );
    let by_pull_request = PullRequestStrategy::new(
        storage.store.clone(),
        workspace.arenas.clone(),
        by_merge.clone(),
        basics.forge_finder.clone(),
        Submitter::new(basics.runner.clone(), basics.notices.clone()),
        basics.notices.clone(),
    );
    let by_squash = SquashStrategy::new(
        basics.repo.clone(),
        basics.scaffold.clone(),
        storage.store.clone(),
        storage.bookkeeper.clone(),
        storage.describer.clone(),
    );
    Lander {
        bookkeeper: storage.bookkeeper.clone(),
        repo: basics.repo.clone(),
        scaffold: basics.scaffold.clone(),
        store: storage.store.clone(),
        gate: testing.gate.clone(),
        arenas: workspace.arenas.clone(),
        branches: workspace.branches.clone(),
        stacker,
        by_merge,
        by_squash,
        by_pull_request,
        notices: basics.notices.clone(),
    }
}
