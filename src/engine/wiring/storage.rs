//! Builds the services that read and record the pipeline's state.

use std::sync::Arc;

use parking_lot::Mutex;

use super::basics::Basics;
use super::workspace::WorkspaceServices;
use crate::engine::landing::Describer;
use crate::engine::reconcile::{MergeFinder, PullRequestFinder, TrunkWatcher};
use crate::engine::store::{
    Bookkeeper, JournalWriter, LifecycleLog, LocalPublisher, Publisher, Reader, Store,
};
use crate::engine::team::{PrePush, Remote, TeamPublisher};

/// Reads the journal and the trunk, and publishes decisions to them.
pub struct StorageServices {
    pub watcher: Arc<TrunkWatcher>,
    pub lifecycle_log: LifecycleLog,
    pub(in crate::engine) reader: Arc<Reader>,
    pub(in crate::engine) store: Arc<Store>,
    /// None without a team.
    pub(in crate::engine) remote: Option<Arc<Remote>>,
    /// None without a team.
    pub(super) team_publisher: Option<Arc<TeamPublisher>>,
    pub(super) bookkeeper: Arc<Bookkeeper>,
    pub(super) describer: Arc<Describer>,
}

impl StorageServices {
    pub(super) fn new(basics: &Basics, workspace: &WorkspaceServices) -> Self {
        let watcher = Arc::new(trunk_watcher(basics));
        let reader = Arc::new(Reader::new(
            basics.journal.clone(),
            basics.trunk.clone(),
            basics.presence.clone(),
            watcher.clone(),
        ));
        let writer = Arc::new(JournalWriter::new(
            basics.repo.clone(),
            basics.journal.clone(),
            basics.presence.clone(),
            basics.notices.clone(),
        ));
        let bookkeeper = Arc::new(Bookkeeper::new(
            basics.repo.clone(),
            basics.scaffold.clone(),
        ));
        let describer = Describer::new(
            basics.repo.clone(),
            bookkeeper.clone(),
            basics.runner.clone(),
        );

        let remote = basics
            .trunk
            .remote
            .clone()
            .map(|name| Arc::new(remote(name, basics, &writer)));
        let team_publisher = remote.clone().map(|remote| {
            Arc::new(TeamPublisher {
                repo: basics.repo.clone(),
                trunk: basics.trunk.clone(),
                journal: basics.journal.clone(),
                reader: reader.clone(),
                writer: writer.clone(),
                bookkeeper: bookkeeper.clone(),
                remote,
                branches: basics.remote_branches.clone(),
                pre_push: Arc::new(pre_push(basics, workspace)),
                notices: basics.notices.clone(),
            })
        });
        let publisher: Arc<dyn Publisher> = match &team_publisher {
            Some(team_publisher) => team_publisher.clone(),
            None => Arc::new(LocalPublisher::new(
                basics.repo.clone(),
                basics.trunk.clone(),
                basics.journal.clone(),
                reader.clone(),
                writer.clone(),
                bookkeeper.clone(),
                basics.notices.clone(),
            )),
        };
        let store = Arc::new(Store::new(
            basics.journal.clone(),
            reader.clone(),
            publisher,
        ));
        Self {
            watcher,
            lifecycle_log: LifecycleLog::new(basics.journal.clone(), writer, store.clone()),
            reader,
            store,
            remote,
            team_publisher,
            bookkeeper,
            describer: Arc::new(describer),
        }
    }
}

fn trunk_watcher(basics: &Basics) -> TrunkWatcher {
    let pull_requests = PullRequestFinder::new(basics.repo.clone(), basics.remote_branches.clone());
    let merges = MergeFinder::new(
        basics.repo.clone(),
        basics.scaffold.clone(),
        basics.trunk.clone(),
        pull_requests,
    );
    TrunkWatcher::new(
        basics.repo.clone(),
        basics.scaffold.clone(),
        basics.trunk.clone(),
        basics.journal.clone(),
        basics.presence.clone(),
        merges,
    )
}

fn remote(name: String, basics: &Basics, writer: &Arc<JournalWriter>) -> Remote {
    Remote {
        name,
        repo: basics.repo.clone(),
        trunk: basics.trunk.clone(),
        journal: basics.journal.clone(),
        writer: writer.clone(),
        branches: basics.remote_branches.clone(),
        last_contact: Mutex::default(),
        last_race: Mutex::default(),
    }
}

pub(super) fn pre_push(basics: &Basics, workspace: &WorkspaceServices) -> PrePush {
    PrePush::new(
        basics.repo.clone(),
        basics.scaffold.clone(),
        workspace.pool.clone(),
        workspace.environments.clone(),
        workspace.sandbox.clone(),
        basics.notices.clone(),
    )
}
