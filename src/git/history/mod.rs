//! Answers questions about ancestry, and merges commits without touching a checkout.

mod merge;

pub use self::merge::{ConflictStyle, Merge};
use crate::error::{Context, Error, Result};
use crate::git::{Commit, CommitId, Repo};

impl Repo {
    /// A best common ancestor of two commits. None if they share no history.
    pub fn merge_base(&self, one: CommitId, other: CommitId) -> Result<Option<CommitId>> {
        Ok(self.merge_bases(one, other)?.first().copied())
    }

    /// All the best common ancestors of two commits, as `git merge-base --all` lists them.
    pub fn merge_bases(&self, one: CommitId, other: CommitId) -> Result<Vec<CommitId>> {
        if one == other {
            return Ok(vec![one]);
        }
        let repo = self.gix();
        let bases = repo
            .merge_bases_many(one.0, &[other.0])
            .could_not("find the merge bases")?;
        if let [base] = bases[..] {
            return Ok(vec![CommitId(base.detach())]);
        }
        // Among commits of the same second, gix can name a base that is only the ancestor of
        // another, and it finds none if `git gc` has just moved a commit. For none, git exits 1.
        let git = self
            .git()
            .args(["merge-base", "--all", &one.to_string(), &other.to_string()]);
        let output = git.output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(git.failure(&output));
        }
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .map(str::parse)
            .collect()
    }

    /// The first commit up to `tip` that put `text` in a file that one of `paths` matches.
    pub fn first_to_add(
        &self,
        tip: CommitId,
        paths: &[&str],
        text: &str,
    ) -> Result<Option<Commit>> {
        let log = self
            .git()
            .args([
                "log",
                "--no-show-signature",
                "--format=%H",
                "-S",
                text,
                &tip.to_string(),
                "--",
            ])
            .args(paths)
            .line()?;
        log.lines()
            .last()
            .map(|id| self.commit(id.parse()?))
            .transpose()
    }

    /// Whether the files of `commit` have `text` in them. Of a text of many lines, only the longest
    /// few are looked for.
    pub fn has_text(&self, commit: CommitId, text: &str) -> Result<bool> {
        let mut lines: Vec<&str> = text.lines().map(str::trim).collect();
        lines.retain(|line| !line.is_empty());
        lines.sort_by_key(|line| std::cmp::Reverse(line.len()));
        for line in lines.into_iter().take(8) {
            if !self.has_line(commit, line)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_line(&self, commit: CommitId, line: &str) -> Result<bool> {
        // The text may be a secret, so it stays off the command line.
        let grep = [
            "grep",
            "--quiet",
            "--fixed-strings",
            "--full-name",
            "-f",
            "-",
        ];
        let git = self.git().args(grep).arg(commit.to_string()).input(line);
        Ok(git.output()?.status.success())
    }

    /// The merge base of two commits that should have one. To find none is an error.
    pub fn fork_point(&self, one: CommitId, other: CommitId) -> Result<CommitId> {
        self.merge_base(one, other)?.ok_or_else(|| {
            let message = format!(
                "{} and {} have no history in common",
                one.short(),
                other.short()
            );
            self.shallow_error(&message).unwrap_or_else(|| {
                Error::refused(message)
                    .help("start the branch from the trunk: git tron retry --fresh")
            })
        })
    }

    /// If this clone is shallow, the error to give when that is the likely cause of `problem`.
    pub fn shallow_error(&self, problem: &str) -> Option<Error> {
        let error = Error::invalid(format!("this clone is shallow: {problem}"));
        self.is_shallow()
            .then(|| error.help("fetch the rest of the history: git fetch --unshallow"))
    }

    /// Whether `commit` is `tip` or an ancestor of it. False if this clone lacks `commit`.
    pub fn contains(&self, tip: CommitId, commit: CommitId) -> Result<bool> {
        Ok(tip == commit || (self.has(commit) && self.merge_bases(tip, commit)?.contains(&commit)))
    }

    /// Whether any of `tips` [`contains`](Self::contains) `commit`.
    pub fn any_contains(
        &self,
        tips: impl IntoIterator<Item = CommitId>,
        commit: CommitId,
    ) -> Result<bool> {
        for tip in tips {
            if self.contains(tip, commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The commits that `tip` has and `base` has not, children before parents.
    pub fn commits_since(&self, base: CommitId, tip: CommitId) -> Result<Vec<Commit>> {
        // A short straight line is the usual case, and needs no process.
        let mut line = Vec::new();
        let mut next = tip;
        while next != base {
            let commit = self.commit(next)?;
            match commit.parents[..] {
                [parent] if line.len() < 32 && self.has(parent) => next = parent,
                _ => return self.rev_list(&[tip.to_string(), format!("^{base}")]),
            }
            line.push(commit);
        }
        Ok(line)
    }

    /// The commits up to `tip` whose message has one of these texts, children before parents.
    pub fn commits_mentioning(&self, tip: CommitId, texts: &[&str]) -> Result<Vec<Commit>> {
        let mut args: Vec<String> = texts.iter().map(|text| format!("--grep={text}")).collect();
        args.push("--fixed-strings".to_owned());
        args.push(tip.to_string());
        self.rev_list(&args)
    }

    /// The commits that `git rev-list` selects with these arguments, children before parents.
    pub(in crate::git) fn rev_list(&self, args: &[String]) -> Result<Vec<Commit>> {
        let ids = self
            .git()
            .args(["rev-list", "--topo-order"])
            .args(args)
            .arg("--")
            .line()?;
        ids.lines().map(|id| self.commit(id.parse()?)).collect()
    }
}
