//! The git settings of every seat, with the sandbox off too: a plain `git push` reaches no remote,
//! and `git add -A` passes over the operator's files that the engine has copied in.

use std::path::PathBuf;

use crate::error::Result;
use crate::files;
use crate::git::settings::{self, Setting};
use crate::git::{Repo, SEAT_SETTINGS_MARK, Worktree};
use crate::process::env::Variables;

/// The file, in a worktree's git folder, that has the settings.
const FILE: &str = "tron-seat-config";
/// The address that pushes are sent to. Git shows it when it finds no repository there.
const NOWHERE: &str = "/dev/null/only git tron pushes; close your turn instead/";

/// Writes the settings, and has the seat's git read them in this repository. The repositories that
/// a project's tests make for themselves are not affected.
pub(super) fn apply(repo: &Repo, worktree: &Worktree, variables: &mut Variables) -> Result<()> {
    let mut chosen: Vec<Setting> = against_pushing(repo)?;
    chosen.extend(worktree.excludes_setting());
    let file: PathBuf = worktree.git_dir.join(FILE);
    files::write(&file, settings::config_file(&chosen))?;

    let folder: String = globset::escape(&repo.common_dir.to_string_lossy());
    variables.extend([
        (SEAT_SETTINGS_MARK.into(), "1".into()),
        ("GIT_CONFIG_COUNT".into(), "1".into()),
        (
            "GIT_CONFIG_KEY_0".into(),
            format!("includeIf.gitdir:{folder}/.path").into(),
        ),
        ("GIT_CONFIG_VALUE_0".into(), file.into()),
    ]);
    Ok(())
}

/// The settings that send every push nowhere.
fn against_pushing(repo: &Repo) -> Result<Vec<Setting>> {
    let redirect =
        |how: &str, address: &str| Setting::new(&format!("url.{NOWHERE}.{how}"), address);
    // Every address begins with the empty text.
    let mut redirects: Vec<Setting> = vec![redirect("pushInsteadOf", "")];
    for setting in repo.settings()?.iter().filter_map(Setting::without_secret) {
        match (setting.section(), setting.name()) {
            // Of the operator's rule and ours, git takes the one that matches more of the address.
            ("remote", "url") => redirects.push(redirect("pushInsteadOf", &setting.value)),
            // Git applies no `pushInsteadOf` to an address that is only for pushing.
            ("remote", "pushurl") => redirects.push(redirect("insteadOf", &setting.value)),
            _ => {}
        }
    }
    Ok(redirects)
}
