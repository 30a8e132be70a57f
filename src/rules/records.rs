//! What the trunk is told: the entries for its bookkeeping, and the trailers that go with them.

use super::{ActiveBlock, Steps};
use crate::git::{BlobId, CommitId};
use crate::project::{BlockName, Via, Word, Workflow};
use crate::state::{Holder, Landing, Mark, OwedEntry, Record, Step, Verdict};
use crate::text;

/// Who takes a block on, and how.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub holder: Holder,
    pub builder: String,
    pub train: bool,
    /// The operator is to be asked before its merge.
    pub ask: bool,
}

fn owe(subject: String, record: Record, review: Option<String>) -> Step {
    Step::Owed(Box::new(OwedEntry { subject, record, review }))
}

/// Starts a block's flight.
pub fn assignment(block: &BlockName, spec: Option<BlobId>, workflow: &Workflow, terms: &Terms) -> Steps {
    let (Terms { holder, builder, ask, .. }, wrap_first) = (terms.clone(), terms.train || workflow.wraps_first());
    let record = Record { spec, built_by: Some(builder.clone()), ..Record::new(Mark::Assigned, block) };
    let mut steps = vec![
        Step::Assigned { holder, builder, wrap_first, ask },
        Step::Entered { phase: workflow.flow(wrap_first).entry().id.clone(), queued: false },
    ];
    // A `doing` that arrived by pull request would be stale before it was merged.
    steps.extend((workflow.landing.via == Via::Merge).then(|| owe(format!("Start {block}"), record, None)));
    steps
}

/// Gives a block back to `todo`.
pub fn dropping(block: &BlockName, by: &str) -> Steps {
    let entry = owe(format!("Put {block} back to todo"), Record::new(Mark::Dropped, block), None);
    vec![Step::Dropped { reason: format!("by {by}") }, entry]
}

/// Makes a block done on the operator's word.
pub fn adoption(block: &BlockName, spec: Option<BlobId>, trunk: CommitId, by: &str, reason: &str) -> Steps {
    let overrides = vec![format!("adopted by {by}: {reason}")];
    let entry =
        owe(format!("Adopt {block} as done"), Record { spec, overrides, ..Record::new(Mark::Adopted, block) }, None);
    let adopted = Step::Adopted { by: by.to_owned(), reason: reason.to_owned() };
    vec![adopted, Step::Finished(Verdict { at: Some(trunk), ..Verdict::default() }), entry]
}

/// How a verdict's section of `reviews.md` starts.
pub fn review_heading(block: &BlockName, word: Word) -> String {
    format!("## {block}: {word}")
}

impl ActiveBlock<'_> {
    /// The trailers for a commit about this block, as far as they are known.
    pub fn record(&self, mark: Mark, landing: Option<&Landing>) -> Record {
        let attested = self.progress.attested.as_ref();
        Record {
            spec: attested.map(|attested| attested.spec),
            content: landing.map(|landing| landing.content),
            reviewed: attested.map(|attested| attested.content),
            tests: landing.map(|landing| landing.tests.clone()).unwrap_or_default(),
            confirmed: attested.filter(|_| self.progress.evidence.is_some()).map(|attested| attested.criteria),
            built_by: Some(self.progress.builder.clone()),
            reviewed_by: self.progress.approvals.values().cloned().collect(),
            overrides: self.progress.overrides.clone(),
            ..Record::new(mark, self.block)
        }
    }

    pub(super) fn review_entry(&self, word: Word, by: &str, said: &str) -> Step {
        let record = Record { reviewed_by: vec![by.to_owned()], ..self.record(Mark::Reviewed, None) };
        let mut section = format!("{}\n\n- phase: {}\n", review_heading(self.block, word), self.phase().id);
        section += &format!("- by: `{}`\n", text::one_line(by, 200).replace('`', "'"));
        if let Some(attested) = &self.progress.attested {
            section +=
                &format!("- commit: {}\n- content: {}\n- spec: {}\n", attested.commit, attested.content, attested.spec);
        }
        if !said.is_empty() {
            // Quoted code: it renders as plain text, and none of its lines can pass for an entry.
            section += &format!("\n{}\n", text::indent(said, ">     "));
        }
        owe(format!("Record the review of {}: {word}", self.block), record, Some(section))
    }

    /// The end of the way. `landing` is what makes it true; `overrides` add to those already on record.
    pub(super) fn finish(&self, landing: &Landing, spec: Option<BlobId>, overrides: Option<String>) -> Steps {
        let mut record = self.record(Mark::Done, Some(landing));
        record.landing = Some(landing.commit);
        record.spec = spec.or(record.spec);
        record.log = self.flow.wrap().map(|_| self.block.log_path());
        record.overrides.extend(overrides);
        let verdict = Verdict { at: Some(landing.commit), ..Verdict::default() };
        vec![Step::Finished(verdict), owe(format!("Finish {}", self.block), record, None)]
    }
}
