//! Keeps a goal's pull request current while its blocks are planned and built.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::engine::Engine;
use crate::engine::team::goal::Mandate;
use crate::error::Result;
use crate::git::CommitId;
use crate::project::BlockName;
use crate::rules::Due;

/// How often the escort looks whether there is news for the pull request.
const TICK: Duration = Duration::from_millis(250);

/// What the pull request is told at once, without waiting for the next poll.
#[derive(PartialEq, Eq)]
struct News {
    tip: CommitId,
    /// The blocks that wait for a person.
    walled: Vec<BlockName>,
}

/// Does `work`, while another thread pushes what lands, posts walls, takes their answers and keeps
/// the claim on the branch. Trouble with the forge gets a warning, and never stops the work.
pub fn escorted<T>(engine: &Engine, mandate: &Mandate, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|threads| {
        let (_alive, over) = mpsc::channel::<()>();
        threads.spawn(move || {
            let mut escort = Escort {
                engine,
                mandate,
                journal: None,
                told: None,
                last_poll: Instant::now(),
            };
            let mut last_warning = String::new();
            while over.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) = escort.look()
                    && error.message != last_warning
                {
                    let warning = format!("the work goes on, and is published later: {error}");
                    engine.notices.warn(warning);
                    last_warning = error.message;
                }
            }
        });
        work()
    })
}

struct Escort<'a> {
    engine: &'a Engine,
    mandate: &'a Mandate,
    /// The journal's commit at the last look.
    journal: Option<CommitId>,
    /// The news when it was last published.
    told: Option<News>,
    last_poll: Instant,
}

impl Escort<'_> {
    /// Publishes if there is news, or if a poll is due.
    fn look(&mut self) -> Result<()> {
        let courier = &self.engine.goal.courier;
        courier.renew_claim()?;
        let is_poll_due = self.last_poll.elapsed() >= courier.poll_interval()?;
        let journal = self.engine.tips()?.journal;
        if journal == self.journal && !is_poll_due {
            return Ok(());
        }
        self.journal = journal;

        let view = self.engine.view()?;
        let walled = view
            .active_blocks()
            .filter(|active| active.due() == Due::Operator);
        let news = Some(News {
            tip: view.project.commit,
            walled: walled.map(|active| active.block.clone()).collect(),
        });
        if news == self.told && !is_poll_due {
            return Ok(());
        }
        self.told = news;
        let published = courier.publish(self.mandate);
        self.last_poll = Instant::now();
        published
    }
}
