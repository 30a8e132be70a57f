//! Tells a seat what it needs for one turn, and gives it the checkout to do it in.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Checkout, Engine, Pool, View};
use crate::error::{Error, Result};
use crate::git::{BlobId, CommitId};
use crate::project::paths::{self, CONTEXT, PLAYBOOK, PRINCIPLES};
use crate::project::{BlockName, Doc, Duty, PromptValues, Role, WallValues, Word};
use crate::rules::{self, ActiveBlock, Checkpoint, Due, Standing};
use crate::state::{Attested, Cause, Conversation, Landing};

/// One turn of a block, ready to be taken.
pub struct Briefing {
    pub block: BlockName,
    pub role: Role,
    pub persona: String,
    /// The word that would close it.
    pub word: Word,
    pub dir: PathBuf,
    /// Names the seat's conversation, and that conversation if it can go on.
    pub seat: String,
    pub conversation: Option<Conversation>,
    pub spec: BlobId,
    /// The prompt that stands alone, and the shorter one for a conversation that has had it.
    pub prompt: String,
    pub follow_up: String,
    /// The trunk, as the agent should name it to git.
    pub trunk: String,
    pub(super) checkpoint: Checkpoint,
    /// Whose reply an architect would be translating.
    pub(super) stopped: String,
    _checkout: Option<Checkout>,
}

impl Engine {
    /// Prepares the turn that is due: the worker's in its arena, anyone else's in a checkout of their own.
    pub fn brief(&self, block: &BlockName) -> Result<Briefing> {
        let view = self.view()?;
        self.check_steady(&view)?;
        let (active, gate) = (self.held(&view, block)?, &view.project.workflow.gate);
        let (word, checkout) = match (active.due(), active.progress.cleared) {
            (Due::Architect, _) => (Word::Answer, Some((Pool::Reading, self.restore_branch(&view, &active)?))),
            (Due::Turn(Word::Approved), cleared) => {
                (Word::Approved, Some((Pool::Review, cleared.unwrap_or(view.project.commit))))
            }
            (Due::Turn(word), _) => (word, None),
            _ => return Err(Error::refused(format!("no turn of {block} is due")).help(view.next_step(block))),
        };
        let checkout = checkout.map(|(pool, commit)| self.checkout(pool, commit, Some(block), gate)).transpose()?;
        let dir = match &checkout {
            Some(checkout) => checkout.worktree.path.clone(),
            None => self.open_arena(&view, &active)?.path,
        };
        let (spec, mut facts) = (view.project.spec(block)?.0, self.facts(&view, &active, word, &dir)?);
        let seat = if word == Word::Approved {
            format!("{} of {}", facts.persona, facts.phase)
        } else {
            facts.persona.clone()
        };
        let resumable = |old: &&Conversation| old.dir == dir && old.spec == Some(spec);
        let follow_up = view.project.prompts.render("turn", &facts)?;
        facts.fresh = true;
        Ok(Briefing {
            block: block.clone(),
            role: word.role(),
            word,
            conversation: active.progress.conversations.get(&seat).filter(resumable).cloned(),
            prompt: view.project.prompts.render("turn", &facts)?,
            trunk: facts.trunk,
            persona: facts.persona,
            checkpoint: active.checkpoint(),
            stopped: format!("{} agent", active.phase().role()),
            _checkout: checkout,
            dir,
            seat,
            spec,
            follow_up,
        })
    }

    pub(super) fn brief_by_hand(&self, view: &View<'_>, active: &ActiveBlock<'_>, dir: &Path) -> Result<String> {
        let facts = PromptValues { fresh: true, by_hand: true, ..self.facts(view, active, active.expected(), dir)? };
        view.project.prompts.render("turn", &facts)
    }

    /// The word that is due from whoever drives a block by hand, and what they need to know to say it.
    pub fn next_brief(&self, block: &BlockName) -> Result<Option<(Word, String)>> {
        let view = self.view()?;
        let Some(active) = view.active(block).ok().filter(|active| matches!(active.due(), Due::Turn(_) | Due::Landing))
        else {
            return Ok(None);
        };
        let brief = match active.due() {
            Due::Landing => "It is approved. The engine makes the merge itself, and says if it conflicts.".to_owned(),
            _ => view.project.prompts.render(
                "turn",
                &PromptValues {
                    by_hand: true,
                    ..self.facts(&view, &active, active.expected(), &self.arena_path(block))?
                },
            )?,
        };
        Ok(Some((active.expected(), brief)))
    }

    /// Pins a checkout of the attested commit for a person to review in. Gives its folder and the brief.
    pub fn open_review(&self, block: &BlockName) -> Result<(PathBuf, String)> {
        let view = self.ready_for_review(block)?;
        let (active, path) = (view.active(block)?, self.review_path(block));
        let commit = active.progress.cleared.unwrap_or(view.project.commit);
        if self.repo.worktree_at(&path).and_then(|checkout| checkout.head()) != Some(commit) {
            self.salvage_and_remove(&view, block, &path)?;
            self.prepare(&self.repo.add_worktree(&path, None, commit)?, Some(block), &view.project.workflow.gate)?;
        }
        let brief = self.brief_by_hand(&view, &active, &path)?;
        Ok((path, brief))
    }

    /// Refuses unless a verdict on `block` is due, and is this caller's to seek.
    pub fn ready_for_review(&self, block: &BlockName) -> Result<View<'_>> {
        self.acting_as(Role::Reviewer, block)?;
        self.reconcile()?;
        let view = self.view()?;
        let active = self.hold(&view, block)?;
        active.admit(Word::Approved).map_err(|error| error.help(view.next_step(block)))?;
        self.check_reviewer(&view, &active)?;
        Ok(view)
    }

    /// The aide's prompt, and the checkout of the trunk that it reads in.
    pub fn brief_aide(&self) -> Result<(String, Checkout)> {
        let view = self.view()?;
        let checkout = self.checkout(Pool::Reading, view.project.commit, None, &view.project.workflow.gate)?;
        let board = view.board();
        let describe = |row: &crate::project::Row| {
            let waiting: Vec<&str> = board.waiting_on(row).map(|need| need.id.as_str()).collect();
            let state = if waiting.is_empty() { "ready".to_owned() } else { format!("after {}", waiting.join(", ")) };
            format!("{} {} ({state})", row.id, row.block)
        };
        let facts = PromptValues {
            fresh: true,
            persona: Role::Aide.to_string(),
            assign: "advice".to_owned(),
            open_blocks: board.rows(Standing::Todo).take(100).map(describe).collect(),
            ..self.project_facts(&view, Word::Advice, &checkout.worktree.path)?
        };
        Ok((view.project.prompts.render("turn", &facts)?, checkout))
    }

    fn project_facts(&self, view: &View<'_>, word: Word, dir: &Path) -> Result<PromptValues> {
        let project = &view.project;
        let mut docs = Vec::new();
        for name in [CONTEXT, PRINCIPLES, PLAYBOOK] {
            docs.extend(project.doc(name)?.map(|text| Doc { name, text }));
        }
        // In a team the local branch may be behind the trunk, or beside it.
        let is_current = self.remote.is_none() || self.repo.branch_tip(&self.trunk)? == Some(project.commit);
        Ok(PromptValues {
            role: Some(word.role()),
            word: Some(word),
            docs,
            policy: project.tolerated_findings()?,
            trunk: if is_current { self.trunk.clone() } else { project.commit.to_string() },
            dir: dir.display().to_string(),
            doc_paths: project.workflow.gate.docs.patterns.clone(),
            ..PromptValues::default()
        })
    }

    fn facts(&self, view: &View<'_>, active: &ActiveBlock<'_>, word: Word, dir: &Path) -> Result<PromptValues> {
        let (ActiveBlock { block, progress, .. }, phase) = (*active, active.phase());
        let spec = view.project.spec(block)?.1;
        let mut facts = PromptValues {
            persona: phase.persona.clone(),
            assign: phase.assign.clone(),
            note: phase.note.clone(),
            claim: Some(phase.word),
            block: Some(block.clone()),
            branch: block.branch(),
            phase: phase.id.clone(),
            spec_path: block.spec_path(),
            spec: spec.text.clone(),
            criteria: spec.criteria.clone(),
            test: spec.test.clone(),
            trunk_test: spec.trunk_test.clone(),
            test_first: spec.test_first,
            protected: rules::off_limits(&spec),
            editable: spec.editable.patterns.clone(),
            log: block.log_path(),
            landed: progress.landing.is_some(),
            commit: progress.cleared.map(CommitId::short).unwrap_or_default(),
            observed: progress.test_first.clone(),
            evidence: progress.evidence.clone().unwrap_or_default(),
            feedback: progress.feedback.clone().unwrap_or_default(),
            findings: progress.findings.clone().map(|(_, findings)| findings).unwrap_or_default(),
            denied: progress.denied.clone(),
            rulings: progress.rulings.iter().map(|ruling| json!(ruling)).collect(),
            ..self.project_facts(view, word, dir)?
        };
        match (&phase.duty, &progress.wall) {
            (_, Some(wall)) if word == Word::Answer => {
                let text = if wall.cause == Cause::Question { wall.text.clone() } else { wall.to_string() };
                facts.wall =
                    Some(WallValues { cause: json!(wall.cause), text, role: phase.role(), word: active.expected() });
                (facts.persona, facts.assign, facts.note) = (Role::Architect.to_string(), "wall".to_owned(), None);
            }
            (Duty::Work { bounce, .. }, _) => {
                let rejecter = progress
                    .findings
                    .as_ref()
                    .filter(|_| !progress.challenged)
                    .map(|(phase, _)| &active.flow.phase(phase).duty);
                facts.follow_ups.extend(
                    rejecter.map(|duty| if let Duty::Verdict { fix, .. } = duty { fix } else { "fix" }.to_owned()),
                );
                facts.follow_ups.extend(progress.feedback.as_ref().map(|_| bounce.clone()));
                if progress.challenged {
                    facts.assign = "challenge".to_owned();
                }
            }
            (Duty::Verdict { .. }, _) => self.add_change(active, &mut facts)?,
        }
        Ok(facts)
    }

    /// What to measure a block from that is on the trunk already: its base, less what it brought there.
    fn without_landing(&self, attested: &Attested, landing: &Landing) -> Result<CommitId> {
        let (repo, onto) = (&self.repo, landing.onto.unwrap_or(landing.before));
        if attested.base != landing.commit && repo.contains(attested.base, landing.commit)? {
            let undone = repo.merge(attested.base, repo.write_scratch(repo.tree_of(onto)?, &[landing.commit])?)?;
            if undone.conflicts.is_empty() {
                return repo.write_scratch(undone.tree, &[attested.base]);
            }
        }
        repo.fork_point(onto, attested.commit)
    }

    /// What a reviewer is to look at.
    fn add_change(&self, active: &ActiveBlock<'_>, facts: &mut PromptValues) -> Result<()> {
        let Some(attested) = &active.progress.attested else { return Ok(()) };
        let base = match &active.progress.landing {
            Some(landing) if landing.outside => self.without_landing(attested, landing)?,
            _ => attested.base,
        };
        let changes = self.repo.diff_commits(base, attested.commit)?;
        let commands = [&facts.test, &facts.trunk_test].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ");
        let is_test = |path: &Path| {
            paths::looks_like_a_test(path) || commands.split_whitespace().any(|word| Path::new(word) == path)
        };
        let changed = changes.iter().filter(|change| change.old.is_some() && is_test(&change.path)).take(200);
        let line = |change: &crate::git::Change| {
            format!("{} ({})", change.path.display(), if change.new.is_some() { "changed" } else { "deleted" })
        };
        facts.changed_tests = changed.map(line).collect();
        (facts.base, facts.diffstat) = (base.short(), self.repo.diffstat(base, attested.commit)?);
        Ok(())
    }
}
