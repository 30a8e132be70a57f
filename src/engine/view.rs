//! The project and the state at one moment.

use super::transaction::Transaction;
use super::{Engine, Pool};
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::project::paths::REGISTER;
use crate::project::{BlockName, Project, Row};
use crate::rules::{ActiveBlock, Board, Standing};
use crate::state::{STATE_REF, Snapshot};

pub struct View<'e> {
    pub(super) engine: &'e Engine,
    /// The scaffold, from the trunk's last accepted commit.
    pub project: Project<'e>,
    pub state: Snapshot,
    /// Where the trunk is instead, after a move that has not been accepted.
    pub moved: Option<CommitId>,
}

impl Engine {
    /// Reads the repository as an acting command would find it, and writes nothing.
    pub fn view(&self) -> Result<View<'_>> {
        self.draft()?.view()
    }

    pub fn has_register(&self) -> bool {
        self.tip().and_then(|tip| self.repo.file_in(tip, REGISTER)).is_ok_and(|register| register.is_some())
    }

    /// A transaction that will not be committed.
    pub(super) fn draft(&self) -> Result<Transaction<'_>> {
        // A writer records a move before it makes it. If the journal stood still while the trunk was read, they agree.
        for _ in 0..3 {
            let (head, tip) = (self.journal.head(&self.repo)?, self.tip()?);
            if head.state.trunk == Some(tip) || self.remote.is_none() && self.repo.resolve(STATE_REF)? == head.commit {
                return Transaction::begin(self, head, tip);
            }
        }
        let _lock = self.journal.lock(&self.repo)?;
        Transaction::begin(self, self.journal.head(&self.repo)?, self.tip()?)
    }

    /// Stops claims, assignments and landings while the trunk is not where the engine left it.
    pub fn check_steady(&self, view: &View<'_>) -> Result<()> {
        let Some(moved) = view.moved else { return Ok(()) };
        let (trunk, was, now) = (&self.trunk, view.project.commit.short(), moved.short());
        Err(Error::operator(format!(
            "{trunk} moved from {was} to {now} while blocks were in flight, and not by the engine"
        ))
        .help(format!(
            "look at it: git log {was}..{trunk}\nif it is yours: git tron accept\nif not, put {trunk} back to {was}"
        )))
    }

    /// The block that an acting command is about. Once it is found, trouble with the remote is for that to report.
    pub fn block(&self, name: Option<&str>) -> Result<BlockName> {
        let caveat = self.fetch_briefly()?;
        self.view()
            .and_then(|view| view.block(name))
            .inspect_err(|_| caveat.into_iter().for_each(|caveat| self.warn(caveat)))
    }

    /// The block whose arena, review checkout or branch the command was typed in.
    pub fn block_here(&self) -> Option<BlockName> {
        let here = &self.repo.here;
        let named = || here.path.file_name()?.to_str()?.parse::<BlockName>().ok();
        let by_folder =
            named().filter(|block| here.path == self.arena_path(block) || here.path == self.review_path(block));
        let by_seat = || match &self.caller {
            super::Caller::Agent { block, .. } if self.is_in(Pool::Review) => block.clone(),
            _ => None,
        };
        by_folder.or_else(|| BlockName::of_branch(&self.repo.branch_of(here)?)).or_else(by_seat)
    }
}

impl View<'_> {
    /// The block that is named, else the one whose arena or branch the command was typed in.
    pub fn block(&self, name: Option<&str>) -> Result<BlockName> {
        if let Some(name) = name {
            let unpushed = |error: Error| match &self.engine.remote {
                Some(remote) => error.help(format!(
                    "git tron status lists the blocks; a new one counts once it is pushed to `{remote}`"
                )),
                None => error,
            };
            return Ok(self.project.find(name).map_err(unpushed)?.block.clone());
        }
        let block = self.engine.block_here().filter(|block| self.project.register.row(block).is_some());
        block.ok_or_else(|| {
            Error::invalid("which block?").help("give its id, or run this in its arena; git tron status lists them")
        })
    }

    pub fn board(&self) -> Board<'_> {
        Board::new(&self.project.register, &self.state)
    }

    pub fn row(&self, block: &BlockName) -> Result<&Row> {
        self.project.register.row(block).map_or_else(|| self.project.find(block.as_str()), Ok)
    }

    pub fn id_of<'a>(&'a self, block: &'a BlockName) -> &'a str {
        self.project.register.row(block).map_or(block.as_str(), |row| &row.id)
    }

    pub fn active_blocks(&self) -> impl Iterator<Item = ActiveBlock<'_>> {
        self.state.in_flight.iter().map(|(block, progress)| ActiveBlock::new(block, progress, &self.project.workflow))
    }

    pub fn active(&self, block: &BlockName) -> Result<ActiveBlock<'_>> {
        if let Some((block, progress)) = self.state.in_flight.get_key_value(block) {
            return Ok(ActiveBlock::new(block, progress, &self.project.workflow));
        }
        let why = match self.board().standing(self.row(block)?) {
            Standing::Done => "is done",
            Standing::Unproven => "is marked done, with no verdict",
            Standing::Elsewhere => "is someone else's: this clone's journal does not hold it",
            Standing::Todo | Standing::Doing => "is not assigned",
        };
        Err(Error::refused(format!("{block} {why}")).help(self.next_step(block)))
    }

    /// The `todo` rows that can start now, in the register's order.
    pub fn ready<'a>(&'a self, board: &'a Board<'a>) -> impl Iterator<Item = &'a Row> {
        board.unblocked().filter(|row| self.project.spec(&row.block).is_ok())
    }
}
