//! Tells a client that a long call is still under way, if it has asked to hear.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};

use crate::engine::{Notice, Notices};
use crate::error::OrLog;

const INTERVAL: Duration = Duration::from_secs(1);

/// Sends the progress notifications of one request.
pub(super) struct Progress {
    client: Peer<RoleServer>,
    /// None if the client did not ask to hear of progress.
    token: Option<ProgressToken>,
    /// The last slow thing that the engine began.
    doing: Arc<Mutex<String>>,
}

impl Progress {
    pub fn of(context: &RequestContext<RoleServer>) -> Self {
        let doing = Arc::new(Mutex::new("working".to_owned()));
        Self {
            client: context.peer.clone(),
            token: context.meta.get_progress_token(),
            doing,
        }
    }

    /// The notices to give the engine that serves the call. They keep `doing` up to date.
    pub fn notices(&self) -> Notices {
        let latest = Arc::clone(&self.doing);
        Notices::to(move |notice| {
            if let Notice::Busy { doing, .. } = notice {
                *latest.lock() = doing;
            }
        })
    }

    /// Awaits `work`. Meanwhile it tells the client, once a second, how long the work has taken and
    /// what the engine is doing.
    pub async fn during<T>(&self, mut work: impl Future<Output = T> + Unpin) -> T {
        let Some(token) = &self.token else {
            return work.await;
        };
        let mut seconds = 0.0;
        loop {
            if let Ok(done) = tokio::time::timeout(INTERVAL, &mut work).await {
                return done;
            }
            seconds += INTERVAL.as_secs_f64();
            let report = ProgressNotificationParam::new(token.clone(), seconds)
                .with_message(self.doing.lock().clone());
            self.client
                .notify_progress(report)
                .await
                .or_log("report progress");
        }
    }
}
