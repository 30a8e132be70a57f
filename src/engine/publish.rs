//! Records a decision in a team, by one atomic push.

use std::collections::BTreeMap;

use super::team::{REMOTE_BRANCHES, REMOTE_STATE, REMOTE_TRUNK};
use super::transaction::Transaction;
use crate::error::{Error, Result};
use crate::git::{CommitId, Lock, Pushed, head_ref};
use crate::project::BlockName;
use crate::state::{Cause, Event, PipelineEvent, STATE_REF};
use crate::text;

impl Transaction<'_> {
    /// Pushes the decision with the trunk and the branches that it names, all or none. False if a race was lost.
    pub fn publish(mut self, remote: &str, lock: &Lock) -> Result<bool> {
        let (engine, repo) = (self.engine, &self.engine.repo);
        if self.is_idle() && self.head.commit == repo.resolve(REMOTE_STATE)? {
            return Ok(true);
        }
        let (mut trunk, landed) = (self.tip, self.landing.iter().flat_map(|(_, events)| events));
        let blocks = landed.filter_map(Event::block);
        let exposed: Vec<BlockName> = blocks.chain(self.branches.iter().map(|(block, _)| block)).cloned().collect();
        if let Some(moving) = self.moves()?.into_iter().next() {
            trunk = moving.to;
            self.note(PipelineEvent::Moved { to: moving.to });
            moving.then.into_iter().for_each(|event| self.note(event));
        }
        let next = if self.events.is_empty() {
            self.head.clone()
        } else {
            engine.journal.extend(repo, &self.head, &self.events, &self.keep)?
        };
        // The trunk goes along even when it stays: if it has moved on the remote, the decision was made on stale facts.
        let mut refspecs = vec![format!("{trunk}:{}", head_ref(&engine.trunk))];
        let journal = engine.shared_ref()?;
        refspecs.extend(next.commit.map(|commit| format!("{commit}:{journal}")));
        let (mut replacing, mut orphans) = (Vec::new(), Vec::new());
        let branches: BTreeMap<BlockName, CommitId> = self.branches.iter().cloned().collect();
        for (block, &head) in &branches {
            let name = head_ref(&block.branch());
            refspecs.push(format!("{head}:{name}"));
            // The journal in the same push says that the block is ours, but someone may have added to its branch.
            let Some(theirs) = engine.remote_branch(block) else { continue };
            if !repo.contains(head, theirs)? && !repo.past_tips(&block.branch()).contains(&theirs) {
                orphans.push(format!("orphan/{block}-{}", theirs.short()));
                refspecs.extend(orphans.last().map(|orphan| format!("{theirs}:{}", head_ref(orphan))));
            }
            replacing.push((name, theirs));
        }
        engine.contact.set(false);
        match repo.push(remote, &refspecs, &replacing, lock)? {
            Pushed::Raced => Ok(false),
            Pushed::Refused { refs, said } => self.refused(remote, &exposed, &refs, &said, lock),
            Pushed::Yes => {
                for orphan in orphans {
                    engine.warn(format!(
                        "someone else had pushed to the block's branch; their commits are on `{remote}` as {orphan}"
                    ));
                }
                let pushed = [(REMOTE_TRUNK.to_owned(), Some(trunk)), (REMOTE_STATE.to_owned(), next.commit)];
                let branches = branches.iter().map(|(block, &head)| (format!("{REMOTE_BRANCHES}{block}"), Some(head)));
                for (name, commit) in pushed.into_iter().chain(branches) {
                    repo.swap_own(&name, repo.resolve(&name)?, commit, lock)?;
                }
                engine.contact.set(true);
                let local = repo.resolve(STATE_REF)?;
                engine.advance(local, &next, self.events, lock).map(|_| true)
            }
        }
    }

    /// A refusal that concerns blocks is their wall, recorded in place of the decision. Either way it is an error.
    fn refused(&self, remote: &str, blocks: &[BlockName], refs: &[String], said: &str, lock: &Lock) -> Result<bool> {
        let (engine, trunk, journal) = (self.engine, &self.engine.trunk, self.engine.shared_ref()?);
        let moves_trunk = self.state.trunk != Some(self.tip);
        let (what, help) = if refs.contains(&journal) && !(moves_trunk && refs.contains(&head_ref(trunk))) {
            (journal, "if it takes only branches, in every clone: git config tron.stateRef refs/heads/tron/state")
        } else if moves_trunk && (refs.is_empty() || refs.contains(&head_ref(trunk))) {
            (trunk.clone(), "if the trunk is protected, get landing.via = \"pull-request\" into its workflow.toml")
        } else {
            (text::some_of(refs), "mend what it objects to, then git tron retry")
        };
        let error = Error::operator(format!("`{remote}` refuses the push of {what}: {said}")).help(help);
        let mut walls = Transaction::begin(engine, self.head.clone(), self.tip)?;
        for block in blocks {
            if let Some(active) = walls.view()?.active(block).ok().filter(|active| active.progress.wall.is_none()) {
                walls.record(block, vec![active.wall(Cause::Remote, &error.in_full())]);
            }
        }
        if !blocks.is_empty() && !walls.publish(remote, lock).unwrap_or(true) {
            return Ok(false);
        }
        Err(error)
    }
}
