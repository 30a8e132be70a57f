//! What the engine tells whoever is watching, as it works. The engine itself never prints.

use std::sync::Arc;

use crate::project::BlockName;
use crate::state::Event;

/// One piece of news from the engine, for a front end to show.
#[derive(Clone, Debug)]
pub enum Notice {
    /// An event was written to the journal.
    Recorded(Box<Event>),
    /// Something slow has begun.
    Busy {
        block: Option<BlockName>,
        doing: String,
    },
    /// The last thing that a block's agent has done, on one line.
    Activity {
        block: BlockName,
        activity: String,
    },
    Warning(String),
}

/// Where notices go. Clones share one listener, which may be called from any thread.
#[derive(Clone)]
pub struct Notices(Arc<dyn Fn(Notice) + Send + Sync>);

impl Notices {
    pub fn to(listener: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    pub fn recorded(&self, event: Event) {
        (self.0)(Notice::Recorded(Box::new(event)));
    }

    pub fn busy(&self, block: Option<&BlockName>, doing: impl Into<String>) {
        (self.0)(Notice::Busy {
            block: block.cloned(),
            doing: doing.into(),
        });
    }

    pub fn activity(&self, block: &BlockName, activity: &str) {
        (self.0)(Notice::Activity {
            block: block.clone(),
            activity: activity.to_owned(),
        });
    }

    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        tracing::warn!("{warning}");
        (self.0)(Notice::Warning(warning));
    }
}
