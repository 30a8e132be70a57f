//! The chain of commits at `refs/tron/state`: one per decision, its events in the message, the
//! snapshot in the tree.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use quick_cache::sync::Cache;

use super::{Event, PipelineEvent, Snapshot, Verdict};
use crate::error::{Context, Error, Result};
use crate::git::{BlobId, Commit, CommitId, Lock, Repo};
use crate::project::BlockName;
use crate::text;

/// The ref that points at the journal's newest commit.
pub const STATE_REF: &str = "refs/tron/state";
/// The prefix of the refs that point at the journals of goals' branches.
const GOAL_JOURNALS: &str = "refs/tron/goals/";
/// The format that is written. All that version 2 adds is optional, so version 1 is read as it is.
/// `docs/architecture.md` describes the format.
const VERSION: u32 = 3;
/// The files in the tree of each of the journal's commits.
const FILES: [&str; 3] = ["version", "snapshot.json", "verdicts.json"];
/// The most that is read of a journal's file, since a journal may have been fetched from anywhere.
const MAX_FILE_BYTES: usize = 256 << 20;

/// Reads and writes the journal's commits. It moves no ref: that is for the store, which holds the
/// lock.
pub struct Journal {
    repo: Arc<Repo>,
    /// The ref that points at the newest commit.
    ref_name: String,
    /// The verdicts are large and seldom change, so each version is parsed once.
    verdicts: Cache<BlobId, Arc<BTreeMap<BlockName, Verdict>>>,
}

/// The journal as of one commit.
#[derive(Clone, Debug, Default)]
pub struct Head {
    /// None before the journal begins.
    pub commit: Option<CommitId>,
    pub state: Snapshot,
    /// The stored form of `state.verdicts`, which the next commit reuses if they have not changed.
    verdicts_blob: Option<BlobId>,
}

/// One commit of the journal.
#[derive(Clone, Debug)]
pub struct RecordedDecision {
    pub commit: CommitId,
    pub time: jiff::Timestamp,
    pub events: Vec<Event>,
}

impl RecordedDecision {
    /// Parses a commit's message. Below its subject are the time and then each event, as lines of
    /// JSON.
    fn read(commit: &Commit) -> Result<Self> {
        let unreadable = |error: serde_json::Error| {
            Error::invalid(format!(
                "decision {} of the journal cannot be read: {error}",
                commit.id.short()
            ))
            .help(format!(
                "if a later git tron wrote it, upgrade; git show -s {} shows it",
                commit.id.short()
            ))
        };
        let mut lines = commit.message.lines().skip(2);
        let time = match lines.next() {
            Some(line) => serde_json::from_str(line).map_err(unreadable)?,
            None => commit.time,
        };
        let events = lines
            .map(serde_json::from_str)
            .collect::<Result<_, _>>()
            .map_err(unreadable)?;
        Ok(Self {
            commit: commit.id,
            time,
            events,
        })
    }
}

impl Journal {
    /// Whether `commit` has the files that a journal's commits have.
    pub fn has_its_files(repo: &Repo, commit: CommitId) -> Result<bool> {
        for name in FILES {
            if repo.file_in(commit, name)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The journal of `goal_branch` or, with none, of the project's trunk.
    pub fn new(repo: Arc<Repo>, goal_branch: Option<&str>) -> Self {
        let ref_name = match goal_branch {
            Some(branch) => format!("{GOAL_JOURNALS}{}", ref_segment(branch)),
            None => STATE_REF.to_owned(),
        };
        Self {
            repo,
            ref_name,
            verdicts: Cache::new(4),
        }
    }

    pub fn ref_name(&self) -> &str {
        &self.ref_name
    }

    /// Takes the journal's lock. Only one writer at a time may be between reading the journal and
    /// moving its ref: with `git pack-refs` running, compare-and-swap alone loses updates.
    pub fn lock(&self) -> Result<Lock> {
        self.repo.lock("journal")
    }

    /// The journal's newest commit. None if the journal has not begun.
    pub fn tip(&self) -> Result<Option<CommitId>> {
        self.repo.resolve(&self.ref_name)
    }

    /// The journal as it is now, which is empty if it has not begun.
    pub fn head(&self) -> Result<Head> {
        match self.tip()? {
            Some(commit) => self.read(commit),
            None => Ok(Head::default()),
        }
    }

    /// Reads one commit of a journal, and refuses one that is damaged or of a later format.
    pub fn read(&self, commit: CommitId) -> Result<Head> {
        let damaged = |why: &dyn std::fmt::Display| {
            Error::invalid(format!(
                "{} is not a journal that can be read: {why}",
                commit.short()
            ))
            .help(format!(
                "point the ref back at its last good commit; git log {} shows the chain",
                self.ref_name
            ))
        };
        let folder = self.repo.folder(self.repo.tree_of(commit)?)?;
        let [version, snapshot, verdicts] = FILES.map(|name| {
            folder
                .file(name)
                .ok_or_else(|| damaged(&format!("no {name}")))
        });
        let read = |blob: BlobId| {
            self.repo
                .read_at_most(blob, MAX_FILE_BYTES)?
                .ok_or_else(|| damaged(&"it is too large"))
        };

        check_version(&String::from_utf8_lossy(&read(version?)?))?;
        let mut state: Snapshot =
            serde_json::from_slice(&read(snapshot?)?).map_err(|error| damaged(&error))?;
        let verdicts = verdicts?;
        let parse = || {
            serde_json::from_slice(&read(verdicts)?)
                .map(Arc::new)
                .map_err(|error| damaged(&error))
        };
        state.verdicts = self.verdicts.get_or_insert_with(&verdicts, parse)?;
        Ok(Head {
            commit: Some(commit),
            state,
            verdicts_blob: Some(verdicts),
        })
    }

    /// Writes the commit that follows `head`, and moves no ref. `keep` become further parents, and
    /// so stay reachable.
    pub fn extend(&self, head: &Head, events: &[Event], keep: &[CommitId]) -> Result<Head> {
        let mut state = head.state.clone();
        for event in events {
            state.apply(event);
        }
        self.write(head, state, events, keep)
    }

    /// Like [`extend`](Self::extend), for a snapshot that events alone do not lead to.
    pub fn write(
        &self,
        head: &Head,
        mut state: Snapshot,
        events: &[Event],
        keep: &[CommitId],
    ) -> Result<Head> {
        state.decisions = state.decisions.saturating_add(1);
        let verdicts = match head.verdicts_blob {
            Some(blob) if Arc::ptr_eq(&head.state.verdicts, &state.verdicts) => blob,
            _ => self
                .repo
                .write_blob(json_line(&state.verdicts)?.as_bytes())?,
        };
        self.verdicts.insert(verdicts, Arc::clone(&state.verdicts));
        let version = self.repo.write_blob(format!("{VERSION}\n").as_bytes())?;
        let blobs = [
            version,
            self.repo.write_blob(json_line(&state)?.as_bytes())?,
            verdicts,
        ];
        let tree = self
            .repo
            .write_tree(None, &FILES.into_iter().zip(blobs).collect::<Vec<_>>())?;
        let message = commit_message(events)?;

        // A root commit has no room for more parents: the first would be taken for the journal.
        let head = match head.commit {
            None if !keep.is_empty() => &self.extend(head, &[], &[])?,
            _ => head,
        };
        let mut parents: Vec<CommitId> = head.commit.iter().chain(keep).copied().collect();
        parents.dedup();
        let commit = self.repo.write_unsigned(tree, &parents, &message)?;
        Ok(Head {
            commit: Some(commit),
            state,
            verdicts_blob: Some(verdicts),
        })
    }

    /// The last state that two journals shared; the empty one if they began apart.
    pub fn common_head(&self, one: CommitId, other: CommitId) -> Result<Head> {
        let mut ours = HashSet::new();
        self.walk(Some(one), |decision| ours.insert(decision.commit))?;

        let mut shared = Vec::new();
        // Below an earlier join there are two strands, and the first shared decision to be met need
        // not be the last.
        self.walk(Some(other), |decision| {
            if ours.contains(&decision.commit) {
                shared.push(decision.commit);
            }
            shared.len() < 100
        })?;

        let heads = shared
            .into_iter()
            .map(|commit| self.read(commit))
            .collect::<Result<Vec<_>>>()?;
        Ok(heads
            .into_iter()
            .max_by_key(|head| head.state.decisions)
            .unwrap_or_default())
    }

    /// Visits the decisions up to `tip`, newest first, until `visit` says false.
    pub fn walk(
        &self,
        tip: Option<CommitId>,
        mut visit: impl FnMut(RecordedDecision) -> bool,
    ) -> Result<()> {
        // There is more than one strand only below a join.
        let mut strands = Vec::new();
        if let Some(tip) = tip {
            strands.push(self.repo.commit(tip)?);
        }
        let mut seen = HashSet::new();
        while let Some(commit) = strands.pop() {
            let decision = RecordedDecision::read(&commit)?;
            // Any further parents are only there to stay reachable.
            let is_join = decision.events.contains(&PipelineEvent::Joined.into());
            let journal_parents = if is_join { 2 } else { 1 };
            for &parent in commit.parents.iter().take(journal_parents) {
                let is_new = seen.insert(parent);
                if is_new && self.repo.has(parent) {
                    strands.push(self.repo.commit(parent)?);
                }
            }
            strands.sort_by_key(|commit| commit.time);
            if !visit(decision) {
                break;
            }
        }
        Ok(())
    }
}

/// A branch's name as one part of a ref's name, so that what is kept for `a` can stand beside what
/// is kept for `a/b`.
pub fn ref_segment(branch: &str) -> String {
    branch.replace('%', "%25").replace('/', "%2F")
}

/// The goals' branches that have a journal in this clone. Some may have been deleted since.
pub fn goal_branches(repo: &Repo) -> Result<Vec<String>> {
    let journals = repo.refs_under(GOAL_JOURNALS)?.into_iter();
    let names = journals.map(|(segment, _)| segment.replace("%2F", "/").replace("%25", "%"));
    Ok(names.collect())
}

/// Refuses the text of a `version` file unless it names a format that this release can read.
fn check_version(text: &str) -> Result<()> {
    let version = text.trim().parse::<u32>();
    if version.is_ok_and(|version| (1..=VERSION).contains(&version)) {
        return Ok(());
    }
    let version = text::one_line(text, 20);
    let message = format!(
        "the journal has format version {version}, and this git tron reads up to \
         {VERSION}"
    );
    Err(Error::invalid(message).help("upgrade git tron"))
}

/// The message of a decision's commit: a subject, and then the time and each event as lines of
/// JSON.
fn commit_message(events: &[Event]) -> Result<String> {
    let subject = events
        .iter()
        .find_map(Event::headline)
        .unwrap_or_else(|| "bookkeeping".to_owned());
    // A commit's own time is in whole seconds.
    let mut body = json_line(&jiff::Timestamp::now())?;
    for event in events {
        body += &json_line(event)?;
    }
    Ok(format!(
        "{}\n\n{body}",
        text::one_line(&text::secrets::mask(&subject), 100)
    ))
}

/// Encodes a value for the journal. A team pushes the journal, so no key or token may get there
/// from a reply or from a test's output.
fn json_line(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map(|json| format!("{}\n", text::secrets::mask(&json)))
        .could_not("encode the journal")
}
