//! Commits a version of a file that is not the one in the working tree, so that someone's own edits
//! to that file stay uncommitted.

use std::path::PathBuf;

use super::Worktree;
use crate::error::Result;
use crate::git::BlobId;

/// A plain file, with the content that git is to have for it.
pub struct FileVersion {
    pub path: &'static str,
    pub blob: BlobId,
}

impl Worktree {
    /// Does what [`commit_files`](Self::commit_files) does, and commits `versions` too. Their files
    /// stay as they are, in the working tree and in the index.
    pub fn commit_files_and(
        &self,
        paths: &[PathBuf],
        versions: &[FileVersion],
        message: &str,
    ) -> Result<()> {
        if versions.is_empty() {
            return self.commit_files(paths, message);
        }
        // Like `git commit --only`, this commits from an index of its own.
        let script = r#"
            message=$1 entries=$2 index=$3; shift 3
            git add --force -- "$@" || exit
            trap 'rm -f "$index"' EXIT
            export GIT_INDEX_FILE="$index"
            git read-tree HEAD && git add --force -- "$@" &&
                printf %s "$entries" | git update-index --index-info &&
                git commit --quiet --message "$message"
        "#;
        self.git()
            .script(script)
            .arg(message)
            .arg(versions.iter().map(index_entry).collect::<String>())
            .arg(self.git_dir.join("tron-partial-index"))
            .args(paths)
            .shielded(None)
            .run()?;
        Ok(())
    }

    /// The content that the index has for `path`, which is empty if it has none.
    pub fn staged_content(&self, path: &str) -> Result<Vec<u8>> {
        if !self.tracks(path)? {
            return Ok(Vec::new());
        }
        self.git()
            .args(["cat-file", "blob", &format!(":{path}")])
            .run()
    }

    /// Puts `version` in the index.
    pub fn stage(&self, version: &FileVersion) -> Result<()> {
        self.git()
            .args(["update-index", "--index-info"])
            .input(index_entry(version).into_bytes())
            .run()?;
        Ok(())
    }
}

/// A line for `git update-index --index-info`.
fn index_entry(FileVersion { path, blob }: &FileVersion) -> String {
    format!("100644 {blob}\t{path}\n")
}
