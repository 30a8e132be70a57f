//! Builds each service once, from those that it is allowed to use.

use std::sync::{Arc, Once};

use parking_lot::Mutex;

use super::proof::{OnDemand, Prover};
use super::report::DryRun;
use super::steering::Steering;
use super::team::PrePush;
use super::workspace::{Environments, Scrubber, StashGuard};
use super::{Engine, Notices};
use crate::engine::briefs::{Background, Briefer, PromptFiller};
use crate::engine::claims::{Claims, Judge, Turns};
use crate::engine::gate::{Gate, GreenCache, Inspector};
use crate::engine::hooks::Hooks;
use crate::engine::landing::{
    Describer, Lander, MergeStrategy, PullRequestStrategy, SquashStrategy, Stacker,
};
use crate::engine::live::LiveTurns;
use crate::engine::operator::{Assigner, Operator, Undoer};
use crate::engine::planning::PlanReader;
use crate::engine::planning::{Drafts, PlanKeeper};
use crate::engine::reconcile::{MergeFinder, PullRequestFinder, Reconciler, TrunkWatcher};
use crate::engine::report::{Auditor, Changes, Doctor, Reporter};
use crate::engine::store::{
    Bookkeeper, JournalWriter, LifecycleLog, LocalPublisher, Presence, Publisher, Reader, Store,
    Trunk,
};
use crate::engine::team::{Lease, OfflineMerger, Remote, RemoteBranches, Syncer, TeamPublisher};
use crate::engine::workspace::{Arenas, Branches, Cleanup, Places, Pool, Preparer, Salvage};
use crate::error::Result;
use crate::git::Repo;
use crate::process::Runner;
use crate::rules::Caller;
use crate::state::Journal;

pub(super) fn wire(repo: Repo, caller: Caller, runner: Runner, notices: Notices) -> Result<Engine> {
    let repo = Arc::new(repo);

    let journal = Arc::new(Journal::new(repo.clone()));
    let trunk = Arc::new(Trunk::find(repo.clone())?);
    let scaffold = trunk.scaffold.clone();
    let presence = Arc::new(Presence::new(repo.clone(), trunk.clone(), caller.clone()));
    let places = Arc::new(Places::find(repo.clone())?);

    // The engine's own checkouts.
    let environments = Arc::new(Environments::new(
        repo.clone(),
        runner.clone(),
        notices.clone(),
    ));
    let preparer = Arc::new(Preparer::new(
        repo.clone(),
        environments.clone(),
        runner.clone(),
        notices.clone(),
    ));
    let pool = Arc::new(Pool::new(
        repo.clone(),
        places.clone(),
        preparer.clone(),
        Scrubber::new(repo.clone()),
    ));

    // Reading and recording the state.
    let remote_branches = Arc::new(RemoteBranches::new(
        repo.clone(),
        trunk.clone(),
        journal.clone(),
        notices.clone(),
    ));
    let pull_requests = PullRequestFinder::new(repo.clone(), remote_branches.clone());
    let merges = MergeFinder::new(repo.clone(), scaffold.clone(), trunk.clone(), pull_requests);
    let watcher = Arc::new(TrunkWatcher::new(
        repo.clone(),
        scaffold.clone(),
        trunk.clone(),
        journal.clone(),
        presence.clone(),
        merges,
    ));
    let reader = Arc::new(Reader::new(
        journal.clone(),
        trunk.clone(),
        presence.clone(),
        watcher.clone(),
    ));
    let writer = Arc::new(JournalWriter::new(
        repo.clone(),
        presence.clone(),
        notices.clone(),
    ));
    let bookkeeper = Arc::new(Bookkeeper::new(repo.clone(), scaffold.clone()));
    let remote = trunk.remote.clone().map(|name| {
        Arc::new(Remote::new(
            name,
            repo.clone(),
            trunk.clone(),
            journal.clone(),
            writer.clone(),
            remote_branches.clone(),
            Mutex::default(),
            Mutex::default(),
        ))
    });
    let pre_push = Arc::new(PrePush::new(
        repo.clone(),
        scaffold.clone(),
        pool.clone(),
        environments.clone(),
        runner.clone(),
        notices.clone(),
    ));
    let team_publisher = |remote: &Arc<Remote>| {
        TeamPublisher::new(
            repo.clone(),
            trunk.clone(),
            journal.clone(),
            reader.clone(),
            writer.clone(),
            bookkeeper.clone(),
            remote.clone(),
            remote_branches.clone(),
            pre_push.clone(),
            notices.clone(),
        )
    };
    let publisher: Box<dyn Publisher> = match &remote {
        Some(remote) => Box::new(team_publisher(remote)),
        None => Box::new(LocalPublisher::new(
            repo.clone(),
            trunk.clone(),
            journal.clone(),
            reader.clone(),
            writer.clone(),
            bookkeeper.clone(),
            notices.clone(),
        )),
    };
    let store = Arc::new(Store::new(journal.clone(), reader.clone(), publisher));
    let leased_run = caller.run().filter(|_| remote.is_some()).cloned();
    let lease = Arc::new(Lease::new(
        leased_run,
        repo.clone(),
        journal.clone(),
        store.clone(),
        notices.clone(),
    ));

    // Arenas, and the gate.
    let branches = Arc::new(Branches::new(
        repo.clone(),
        places.clone(),
        remote_branches.clone(),
        notices.clone(),
    ));
    let salvage = Salvage::new(
        repo.clone(),
        places.clone(),
        branches.clone(),
        notices.clone(),
    );
    let arenas = Arc::new(Arenas::new(
        repo.clone(),
        places.clone(),
        branches.clone(),
        remote_branches.clone(),
        preparer.clone(),
        pool.clone(),
        salvage,
        notices.clone(),
    ));
    let green_cache = Arc::new(GreenCache::new(repo.clone(), scaffold.clone()));
    let gate = Arc::new(Gate::new(
        repo.clone(),
        pool.clone(),
        environments.clone(),
        green_cache.clone(),
        runner.clone(),
        notices.clone(),
        Once::new(),
    ));
    let inspector = Arc::new(Inspector::new(
        repo.clone(),
        scaffold.clone(),
        places.clone(),
        branches.clone(),
    ));

    let prover = Arc::new(Prover::new(repo.clone(), gate.clone(), notices.clone()));
    let cleanup = Arc::new(Cleanup::new(
        repo.clone(),
        reader.clone(),
        places.clone(),
        arenas.clone(),
        pool.clone(),
        green_cache.clone(),
    ));

    // Moving blocks on.
    let reconciler = Arc::new(Reconciler::new(
        repo.clone(),
        scaffold.clone(),
        store.clone(),
        gate.clone(),
        arenas.clone(),
        remote_branches.clone(),
    ));
    let stacker = Arc::new(Stacker::new(
        repo.clone(),
        scaffold.clone(),
        store.clone(),
        inspector.clone(),
    ));
    let by_merge = MergeStrategy::new(scaffold.clone(), store.clone(), stacker.clone());
    let by_pull_request = PullRequestStrategy::new(
        store.clone(),
        arenas.clone(),
        by_merge.clone(),
        runner.clone(),
        notices.clone(),
    );
    let describer = Arc::new(Describer::new(
        repo.clone(),
        bookkeeper.clone(),
        runner.clone(),
    ));
    let by_squash = SquashStrategy::new(
        repo.clone(),
        scaffold.clone(),
        store.clone(),
        bookkeeper.clone(),
        describer.clone(),
    );
    let lander = Arc::new(Lander::new(
        repo.clone(),
        scaffold.clone(),
        store.clone(),
        gate.clone(),
        arenas.clone(),
        branches.clone(),
        stacker.clone(),
        by_merge.clone(),
        by_squash,
        by_pull_request,
        notices.clone(),
    ));
    let judge = Arc::new(Judge::new(
        repo.clone(),
        scaffold.clone(),
        store.clone(),
        inspector.clone(),
        gate.clone(),
        prover.clone(),
        lander.clone(),
    ));
    let live = Arc::new(LiveTurns::new(repo.clone()));
    let filler = PromptFiller::new(repo.clone(), Background::new(repo.clone(), journal.clone()));
    let briefer = Arc::new(Briefer::new(
        reader.clone(),
        places.clone(),
        arenas.clone(),
        branches.clone(),
        pool.clone(),
        filler,
    ));
    let auditor = Arc::new(Auditor::new(
        repo.clone(),
        scaffold.clone(),
        trunk.clone(),
        journal.clone(),
        reader.clone(),
        gate.clone(),
    ));
    let syncer = remote.as_ref().map(|remote| {
        let merger = OfflineMerger::new(
            remote.name.clone(),
            repo.clone(),
            scaffold.clone(),
            trunk.clone(),
            gate.clone(),
        );
        Syncer::new(
            repo.clone(),
            scaffold.clone(),
            trunk.clone(),
            journal.clone(),
            reader.clone(),
            bookkeeper.clone(),
            remote.clone(),
            team_publisher(remote),
            merger,
            reconciler.clone(),
        )
    });

    let changes = Arc::new(Changes::new(
        repo.clone(),
        scaffold.clone(),
        journal.clone(),
        places.clone(),
    ));
    let steering = Arc::new(Steering::new(repo.clone(), presence.clone()));
    let reporter = Arc::new(Reporter::new(
        repo.clone(),
        journal.clone(),
        places.clone(),
        remote_branches.clone(),
        live.clone(),
        steering.clone(),
    ));
    Ok(Engine {
        plan_reader: PlanReader::new(
            repo.clone(),
            scaffold.clone(),
            trunk.clone(),
            reader.clone(),
            pool.clone(),
            gate.clone(),
        ),
        plan_keeper: PlanKeeper::new(
            repo.clone(),
            trunk.clone(),
            store.clone(),
            bookkeeper.clone(),
            describer.clone(),
        ),
        drafts: Drafts::new(repo.clone()),
        assigner: Assigner::new(
            presence.clone(),
            store.clone(),
            reconciler.clone(),
            arenas.clone(),
            branches.clone(),
            briefer.clone(),
        ),
        claims: Claims::new(
            repo.clone(),
            journal.clone(),
            presence.clone(),
            store.clone(),
            reconciler.clone(),
            places.clone(),
            arenas.clone(),
            judge.clone(),
        ),
        turns: Turns::new(
            repo.clone(),
            store.clone(),
            arenas.clone(),
            branches.clone(),
            lease.clone(),
            live.clone(),
        ),
        operator: Operator::new(
            repo.clone(),
            presence.clone(),
            store.clone(),
            watcher.clone(),
            reconciler.clone(),
            arenas.clone(),
            auditor.clone(),
            live.clone(),
        ),
        hooks: Hooks::new(
            caller.clone(),
            repo.clone(),
            scaffold.clone(),
            trunk.clone(),
            journal.clone(),
            store.clone(),
            watcher.clone(),
            reconciler.clone(),
            gate.clone(),
            auditor.clone(),
        ),
        proofs: OnDemand::new(
            repo.clone(),
            scaffold.clone(),
            inspector.clone(),
            prover.clone(),
            cleanup.clone(),
            notices.clone(),
        ),
        stash_guard: StashGuard::new(repo.clone(), notices.clone()),
        dry_run: DryRun::new(repo.clone(), gate.clone()),
        lifecycle_log: LifecycleLog::new(journal.clone(), writer.clone(), store.clone()),
        inspector,
        reporter,
        steering,
        doctor: Doctor::new(
            repo.clone(),
            scaffold.clone(),
            journal.clone(),
            reader.clone(),
            places.clone(),
            arenas.clone(),
            remote.clone(),
            lease.clone(),
            describer.clone(),
        ),
        undoer: Undoer::new(
            repo.clone(),
            presence.clone(),
            store.clone(),
            reconciler.clone(),
            bookkeeper.clone(),
            describer,
            gate.clone(),
            changes.clone(),
        ),
        changes,
        repo,
        scaffold,
        trunk,
        caller,
        runner,
        notices,
        judge,
        live,
        briefer,
        gate,
        green_cache,
        lander,
        reconciler,
        watcher,
        places,
        environments,
        cleanup,
        arenas,
        lease,
        syncer,
        auditor,
        journal,
        reader,
        store,
        remote,
    })
}
