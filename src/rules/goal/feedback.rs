//! Decides which of a pull request's checks and comments become work.

use std::fmt::{self, Display};

use super::requests::{asks_for_change, is_courtesy};
use crate::git::CommitId;
use crate::project::Spec;
use crate::text::{self, pattern};

/// How often a check that stays red is worked on before the operator is asked.
pub const ATTEMPTS_AT_A_CHECK: u32 = 3;

/// What begins each of the engine's own comments. A key and ` -->` follow.
const MARKER: &str = "<!-- git-tron: ";

/// Something that was written on a pull request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remark {
    pub kind: RemarkKind,
    /// The id that the forge has given it, which is unique within its kind.
    pub id: u64,
    /// The writer's login. Empty if the account is gone.
    pub author: String,
    pub is_by_a_bot: bool,
    pub body: String,
    pub url: String,
    /// What a review comes to, or the review that a line comment is part of.
    pub verdict: ReviewVerdict,
    /// For a line comment, the id of its review.
    pub review: Option<u64>,
    /// For a line comment, where it is.
    pub place: Option<Place>,
    /// Whether it has been dismissed or marked as resolved.
    pub is_settled: bool,
}

/// Where on a pull request a remark was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum RemarkKind {
    /// In the conversation.
    #[default]
    Comment,
    /// At the top of a review.
    Review,
    /// On a line of the diff.
    Line,
}

/// What a review comes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReviewVerdict {
    #[default]
    Neither,
    Approves,
    RequestsChanges,
}

/// The line that a comment is on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub path: String,
    pub line: Option<u64>,
    /// The part of the diff that ends at the line.
    pub hunk: String,
    /// The id of the first comment of the thread, if this one is a reply.
    pub thread: Option<u64>,
}

/// The latest result of one check on one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckRun {
    pub name: String,
    pub state: CheckState,
    /// What the check says of its result.
    pub summary: String,
    pub url: String,
    /// The id by which the forge has the check's log, if it is known.
    pub job: Option<u64>,
}

/// The result of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Passed,
    Failed,
    /// It is running, was skipped or cancelled, or waits for a person.
    Undecided,
}

/// What the engine made a block for. This is the block's `feedback:` line, so every clone of the
/// branch knows what has been acted on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Remark {
        kind: RemarkKind,
        id: u64,
    },
    Check {
        /// A digest of the check's name.
        check: String,
        commit: CommitId,
        /// Which failure in a row this is, from 1.
        attempt: u32,
    },
    Merge {
        commit: CommitId,
    },
}

/// What a comment tells the engine to do.
#[derive(Debug, PartialEq, Eq)]
pub enum Order<'a> {
    /// `/tron answer ID text`
    Answer { id: &'a str, text: &'a str },
    /// `/tron fix text`, which is work whatever its words.
    Fix,
    /// Anything else that begins with `/tron`.
    Unknown,
}

impl Origin {
    /// Reads a block's `feedback:` line. None if the engine did not write the block.
    pub fn of(spec: &Spec) -> Option<Self> {
        let words: Vec<&str> = spec.feedback()?.split_whitespace().collect();
        Some(match words[..] {
            ["check", check, commit, attempt] => Self::Check {
                check: check.to_owned(),
                commit: commit.parse().ok()?,
                attempt: attempt.parse().ok()?,
            },
            ["merge", commit] => Self::Merge {
                commit: commit.parse().ok()?,
            },
            [kind, id] => Self::Remark {
                kind: kind.parse().ok()?,
                id: id.parse().ok()?,
            },
            _ => return None,
        })
    }

    /// Whether the engine wrote `spec` for a merge that needs a worker.
    pub fn is_merge(spec: &Spec) -> bool {
        matches!(Self::of(spec), Some(Self::Merge { .. }))
    }

    /// The key of the comment which says that the item has been dealt with.
    pub fn reply_key(&self) -> String {
        format!("done {self}")
    }

    /// Whether the block is for a check that has used up its attempts, and so begins at a wall. An
    /// answer there gives the check as many attempts again.
    pub fn begins_at_a_wall(&self) -> bool {
        match self {
            Self::Check { attempt, .. } => *attempt > 1 && attempt % ATTEMPTS_AT_A_CHECK == 1,
            _ => false,
        }
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remark { kind, id } => write!(f, "{kind} {id}"),
            Self::Check {
                check,
                commit,
                attempt,
            } => write!(f, "check {check} {commit} {attempt}"),
            Self::Merge { commit } => write!(f, "merge {commit}"),
        }
    }
}

impl CheckRun {
    /// A few hex digits that stand for the check's name, which may be any text.
    pub fn digest(&self) -> String {
        text::sha256(&self.name)[..8].to_owned()
    }
}

/// One of the engine's own comments: `words`, below a hidden line with `key`. The key says what the
/// comment is about, so that no clone posts it again.
pub fn marked(key: &str, words: &str) -> String {
    format!("{MARKER}{key} -->\n\n{words}")
}

impl Remark {
    pub fn origin(&self) -> Origin {
        Origin::Remark {
            kind: self.kind,
            id: self.id,
        }
    }

    /// The key of one of the engine's own comments. None for any other. The author cannot tell,
    /// since the engine may post under the operator's name.
    pub fn marker(&self) -> Option<&str> {
        let rest = self.body.trim_start().strip_prefix(MARKER)?;
        Some(rest.split_once(" -->")?.0)
    }

    /// The order that the remark begins with, after any lines that it quotes.
    pub fn order(&self) -> Option<Order<'_>> {
        let start = pattern!(r"^(?:\s*>[^\n]*\n)*\s*/tron(?:\s+|$)").find(&self.body)?;
        let (verb, rest) = first_word(&self.body[start.end()..]);
        let (id, text) = first_word(rest);
        Some(match verb {
            "answer" if !text.is_empty() => Order::Answer { id, text },
            "fix" if !rest.is_empty() => Order::Fix,
            _ => Order::Unknown,
        })
    }

    /// Whether the remark asks for a change, given `all` the remarks on its pull request. Who wrote
    /// it is not looked at here.
    pub fn is_request(&self, all: &[Self]) -> bool {
        if self.marker().is_some() || self.is_settled || self.is_withdrawn(all) {
            return false;
        }
        if let Some(order) = self.order() {
            return order == Order::Fix;
        }
        let has_line_comments = || {
            let mut on_lines = all.iter().filter(|other| other.review == Some(self.id));
            on_lines.any(|comment| !is_courtesy(&comment.body))
        };
        match (self.kind, self.verdict) {
            (RemarkKind::Review, ReviewVerdict::Approves) => false,
            // Above line comments, a review's own words are often only their introduction.
            (RemarkKind::Review, ReviewVerdict::RequestsChanges) if !has_line_comments() => {
                !self.body.trim().is_empty()
            }
            (RemarkKind::Line, ReviewVerdict::Neither | ReviewVerdict::RequestsChanges) => {
                !is_courtesy(&self.body)
            }
            _ => asks_for_change(&self.body),
        }
    }

    /// Whether the remark leaves no doubt that it wants a change, so that no worker's word settles
    /// it.
    pub fn insists(&self) -> bool {
        self.order() == Some(Order::Fix) || self.verdict == ReviewVerdict::RequestsChanges
    }

    /// Whether the remark is a review, or part of one, whose author has approved since.
    fn is_withdrawn(&self, all: &[Self]) -> bool {
        let review = match self.kind {
            RemarkKind::Review => Some(self.id),
            _ => self.review,
        };
        self.verdict == ReviewVerdict::RequestsChanges
            && all.iter().any(|later| {
                later.kind == RemarkKind::Review
                    && later.verdict == ReviewVerdict::Approves
                    && later.author == self.author
                    && Some(later.id) > review
            })
    }

    /// Whether `other` gives this line comment its context: it is the top of its review, or an
    /// earlier comment of its thread.
    pub fn follows(&self, other: &Self) -> bool {
        match (&self.place, &other.place) {
            (Some(_), None) => other.kind == RemarkKind::Review && self.review == Some(other.id),
            (Some(here), Some(there)) => {
                other.id < self.id && here.path == there.path && here.line == there.line
            }
            (None, _) => false,
        }
    }

    /// The remark's text, less the lines that it quotes from anyone but the writers of `heard`.
    pub fn words_of(&self, heard: &[Self]) -> String {
        let may_stay = |line: &&str| {
            let Some(quoted) = line.trim_start().strip_prefix('>') else {
                return true;
            };
            let quoted = quoted.trim_start_matches(['>', ' ']).trim_end();
            heard.iter().any(|other| {
                let mut lines = other.body.lines();
                lines.any(|own| !own.trim_start().starts_with('>') && own.contains(quoted))
            })
        };
        let lines: Vec<&str> = self.body.lines().filter(may_stay).collect();
        lines.join("\n").trim().to_owned()
    }
}

/// Splits `text` into its first word and the rest, both trimmed.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

/// The part of a job's log that tells why it failed: the end or, since jobs end by cleaning up,
/// what comes before the last line that is marked as an error.
pub fn end_of_log(log: &str) -> String {
    const BYTES: usize = 6000;
    let end = match log.rfind("##[error]") {
        Some(at) => log[at..].find('\n').map_or(log.len(), |length| at + length),
        None => log.len(),
    };
    let last = text::last_lines(&log[..end], 4 * BYTES);
    let untimed = pattern!(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]+Z ").replace_all(last, "");
    text::last_lines(&text::printable(&untimed), BYTES).to_owned()
}
