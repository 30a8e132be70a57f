//! Remembers the operator's ignored files that the engine has copied into a checkout, so that they
//! can be recognised there even after the operator has changed their own.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::engine::workspace::included_files;
use crate::error::{Context, Result};
use crate::files;
use crate::git::{BlobId, Repo, Worktree};
use crate::project::{BlockName, GateSettings};

/// The folder, among this clone's own files, with a list of copies for each block.
const FOLDER: &str = "copies";
/// A larger file is known only by its path.
const MAX_BYTES: u64 = 16 << 20;
/// A larger file is known only as a whole.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// A shorter content or value could be anybody's.
const MIN_BYTES: usize = 8;
/// The words that mark a setting's value as a secret, in upper case.
const SECRET_NAMES: [&str; 7] = [
    "PASS",
    "PWD",
    "SECRET",
    "TOKEN",
    "KEY",
    "CREDENTIAL",
    "AUTH",
];

/// One of the operator's files, as it was when it was copied.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopiedFile {
    pub path: String,
    /// None if the file is too small or too large to be known by its content.
    pub blob: Option<BlobId>,
    /// The texts that give the file away inside another: all of it, and each secret value.
    pub texts: Vec<String>,
}

impl CopiedFile {
    fn read(repo: &Repo, path: &Path) -> Result<Self> {
        let mut copied = Self {
            path: path.to_string_lossy().into_owned(),
            blob: None,
            texts: Vec::new(),
        };
        let source: PathBuf = repo.checkout.join(path);
        let is_readable = |found: std::fs::Metadata| found.is_file() && found.len() <= MAX_BYTES;
        if !source.metadata().is_ok_and(is_readable) {
            return Ok(copied);
        }
        let bytes: Vec<u8> = files::read(&source)?.unwrap_or_default();
        if bytes.trim_ascii().len() < MIN_BYTES {
            return Ok(copied);
        }
        copied.blob = Some(repo.blob_id(&bytes)?);
        if bytes.len() <= MAX_TEXT_BYTES {
            let text = String::from_utf8_lossy(&bytes);
            copied.texts = text.lines().filter_map(secret_value).collect();
            if text.trim().len() >= 3 * MIN_BYTES {
                copied.texts.push(text.trim().to_owned());
            }
        }
        Ok(copied)
    }
}

/// The value in a line such as `DB_PASSWORD=…` or `"token": "…"`, if its name or its form shows it
/// to be a secret.
fn secret_value(line: &str) -> Option<String> {
    let (name, value) = line.split_once(['=', ':'])?;
    let value: &str = value.trim().trim_end_matches(',').trim_matches(['"', '\'']);
    let name: String = name.to_uppercase();
    let has_login: bool = crate::text::pattern!("://[^/:@]*:[^/@]+@").is_match(value);
    let is_secret: bool = has_login || SECRET_NAMES.iter().any(|word| name.contains(word));
    // A plain word, such as "password", is all over any project.
    let is_a_word: bool = value.len() < 2 * MIN_BYTES && value.chars().all(char::is_alphabetic);
    (is_secret && !is_a_word && value.len() >= MIN_BYTES).then(|| value.to_owned())
}

/// The files that the engine would copy now. Installed packages are nobody's secret, and are left
/// out.
pub fn current(repo: &Repo, gate: &GateSettings) -> Result<Vec<CopiedFile>> {
    let paths: Vec<PathBuf> = included_files(repo)?;
    let is_installed =
        |path: &PathBuf| gate.is_cache(path) || path.iter().any(|part| part == "site-packages");
    let own = paths.iter().filter(|path| !is_installed(path));
    own.map(|path| CopiedFile::read(repo, path)).collect()
}

/// The files that were ever copied for `block`, and those that would be now.
pub fn known(repo: &Repo, block: &BlockName, gate: &GateSettings) -> Result<Vec<CopiedFile>> {
    let mut copies: Vec<CopiedFile> = match files::read(&list_of(repo, block))? {
        Some(json) => serde_json::from_slice(&json).could_not("read a list of copied files")?,
        None => Vec::new(),
    };
    for copy in current(repo, gate)? {
        if !copies.contains(&copy) {
            copies.push(copy);
        }
    }
    Ok(copies)
}

/// Adds the files that are being copied for `block` to its list, which only the operator can read.
pub fn remember(repo: &Repo, block: &BlockName, gate: &GateSettings) -> Result<()> {
    let copies: Vec<CopiedFile> = known(repo, block, gate)?;
    if copies.is_empty() {
        return Ok(());
    }
    let action: &str = "write a list of copied files";
    let folder: PathBuf = repo.local(FOLDER);
    files::make_folder(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).could_not(action)?;
    let json: Vec<u8> = serde_json::to_vec(&copies).could_not(action)?;
    file.write_all(&json).could_not(action)?;
    file.persist(list_of(repo, block)).could_not(action)?;
    Ok(())
}

pub fn forget(repo: &Repo, block: &BlockName) -> Result<()> {
    files::remove(&list_of(repo, block))
}

/// Has git ignore the copies at `paths` in `worktree`, whatever becomes of its `.gitignore`.
pub fn ignore(repo: &Repo, worktree: &Worktree, paths: &[&PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let operators: Option<PathBuf> = match repo.config("core.excludesFile") {
        Some(setting) => Some(files::expand_home(&setting, &repo.checkout)),
        None => crate::engine::workspace::sandbox::in_config_folder("git/ignore"),
    };
    let mut patterns: String = match operators {
        Some(file) => files::read_text(&file)?,
        None => String::new(),
    };
    for path in paths {
        let special = crate::text::pattern!(r"[\\*?\[ ]");
        patterns += &format!(
            "\n/{}",
            special.replace_all(&path.to_string_lossy(), r"\$0")
        );
    }
    files::write(&worktree.own_excludes(), patterns + "\n")
}

fn list_of(repo: &Repo, block: &BlockName) -> PathBuf {
    repo.local(FOLDER).join(block.as_str())
}
