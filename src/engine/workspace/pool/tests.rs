//! Plays random commits and misbehaving tests against the pool, and compares each checkout with a
//! real fresh clone.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;

use super::{Pool, Scrubber};
use crate::engine::workspace::{CheckoutKind, Environments, Places, Preparer, Sandbox};
use crate::engine::{Notices, SCRATCH_SETTINGS};
use crate::files;
use crate::git::{CommitId, Repo};
use crate::process::Runner;
use crate::project::GateSettings;

/// The paths that the random scripts act on.
const PATHS: [&str; 8] = [
    "a",
    "b.txt",
    "d",
    "d/a",
    "d/e/b.txt",
    "build/x.o",
    "pkg/a",
    "odd name",
];
/// What a commit, or a test, may do to the path `$p`.
const EDITS: [&str; 10] = [
    r#"rm -rf "$p"; mkdir -p "$(dirname "$p")"; printf 'one\ntwo %s\n' "$n" >"$p""#,
    concat!(
        r#"test -f "$p" && ! test -h "$p" && cp -p "$p" ../when && "#,
        r#"tr o 0 <../when >"$p" && touch -r ../when "$p""#,
    ),
    r#"rm -rf "$p""#,
    r#"rm -rf "$p"; mkdir -p "$(dirname "$p")"; ln -s /nowhere/$n "$p""#,
    r#"test -h "$p" || chmod +x "$p""#,
    r#"mv "$p" moved"#,
    "echo '*.txt text eol=crlf' >.gitattributes",
    "rm .gitattributes",
    r"printf '*.o\nbuild/\nnode_modules/\n' >.gitignore",
    "echo node_modules/ >.gitignore",
];
/// What only a test would do.
const MISBEHAVIOURS: [&str; 14] = [
    r#"mkdir -p "$p/empty""#,
    r#"mkdir -p "$p/locked/in" && chmod 500 "$p/locked""#,
    r#"test -h "$p" || chmod go-r "$p""#,
    r#"git update-index --assume-unchanged "$p"; echo hidden >>"$p""#,
    r#"git update-index --skip-worktree "$p"; rm -f "$p""#,
    r#"git rm -q --cached "$p""#,
    "git add -Af && git commit -qm 'By a test'",
    "git checkout -q -b by-a-test-$n",
    "git checkout -q --detach HEAD~1",
    "git sparse-checkout set d",
    "git bisect start",
    r#"git init -q "$p""#,
    "mkdir -p pkg/node_modules target && touch pkg/node_modules/x target/not-ignored",
    "rm .git",
];

/// Runs `script` in `dir`, and gives what it printed, whether or not it failed.
fn sh(dir: &Path, script: &str) -> String {
    let mut command = std::process::Command::new("/bin/sh");
    command
        .args(["-c", script])
        .current_dir(dir)
        .env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap());
    for name in crate::process::env::GIT_LOCATION {
        command.env_remove(name);
    }
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

/// A script of three random `commands`, each on a random path. Any of them may fail.
fn random_script(commands: &[&str], rng: &mut Rng) -> String {
    let random_line = |_| {
        format!(
            "p='{}' n={}; {}\n",
            rng.choice(PATHS).unwrap(),
            rng.u32(..),
            rng.choice(commands).unwrap()
        )
    };
    (0..3).map(random_line).collect()
}

/// All that a test could see of a checkout, apart from the caches that are meant to be kept.
#[derive(Debug, PartialEq)]
struct Appearance {
    /// The mode and the content of each path.
    files: BTreeMap<PathBuf, String>,
    /// What git says of HEAD, the index and the worktree.
    git: String,
}

fn appearance(top: &Path) -> Appearance {
    let mut seen = BTreeMap::new();
    let mut paths = files::list(top).unwrap();
    while let Some(path) = paths.pop() {
        let inner = path.strip_prefix(top).unwrap().to_owned();
        let metadata = path.symlink_metadata().unwrap();
        if inner == Path::new(".git") || inner.ends_with("node_modules") {
            continue;
        }
        let content = match path.read_link() {
            Ok(target) => target.display().to_string(),
            Err(_) if metadata.is_dir() => {
                paths.extend(files::list(&path).unwrap());
                String::new()
            }
            Err(_) => files::read_text(&path).unwrap(),
        };
        seen.insert(inner, format!("{:o} {content}", metadata.mode()));
    }

    let script = "git rev-parse HEAD --abbrev-ref HEAD; git ls-files -v --stage; \
                  git status --porcelain; git bisect log";
    Appearance {
        files: seen,
        git: sh(top, script),
    }
}

/// The appearance of a fresh clone of the repository at `top`, at `commit`.
fn fresh_clone(top: &Path, commit: CommitId) -> Appearance {
    let script = format!(
        "rm -rf ../fresh; git clone -q -n -c core.autocrlf=false . ../fresh; \
         git -C ../fresh checkout -q {commit}"
    );
    sh(top, &script);
    appearance(&top.with_file_name("fresh"))
}

fn pool_of(repo: &Arc<Repo>) -> Pool {
    let runner = Runner::default();
    let notices = Notices::to(drop);
    let environments = Arc::new(Environments::new(
        repo.clone(),
        runner.clone(),
        notices.clone(),
    ));
    let places = Arc::new(Places::find(repo.clone()).unwrap());
    let sandbox = Sandbox::new(
        repo.clone(),
        places.clone(),
        runner,
        notices.clone(),
        Vec::new(),
    );
    let preparer = Arc::new(Preparer::new(
        repo.clone(),
        environments,
        Arc::new(sandbox),
        notices,
    ));
    Pool::new(repo.clone(), places, preparer, Scrubber::new(repo.clone()))
}

#[test]
fn a_reused_checkout_equals_a_fresh_clone() {
    let mut reused = 0;
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap().join("repo");
        files::write(&top.join("a"), "one\n").unwrap();
        let repo = Arc::new(Repo::create(&top, &SCRATCH_SETTINGS, "Begin").unwrap());
        let pool = pool_of(&repo);
        let gate = GateSettings::default();

        let mut commits = Vec::new();
        // All that has been done so far, for the message of a failure.
        let mut story = format!("seed {seed}\n");
        for _ in 0..12 {
            let edits = random_script(&EDITS, &mut rng);
            sh(
                &top,
                &format!("{edits}git add -A; git commit -q --allow-empty -m More"),
            );
            commits.push(repo.branch_tip("main").unwrap().unwrap());
            let commit = rng.choice(commits.iter().copied().rev().take(3)).unwrap();
            let fresh = fresh_clone(&top, commit);
            story += &format!(
                "commit {}:\n{edits}test {commit}\n",
                commits[commits.len() - 1]
            );
            let mut used = None;
            for _ in 0..3 {
                let refreshed = used.take().and_then(|used| pool.refresh(used, &gate));
                let checkout = refreshed
                    .unwrap_or_else(|| pool.lend(CheckoutKind::Gate, commit, None, &gate).unwrap());
                assert_eq!(appearance(&checkout.worktree.path), fresh, "{story}");
                // This file outlives a scrub, but not a checkout that is made anew.
                let witness = checkout.worktree.git_dir.join("logs/witness");
                reused += usize::from(witness.exists());
                files::write(&witness, "").unwrap();
                let script = random_script(&[&EDITS[..], &MISBEHAVIOURS].concat(), &mut rng);
                sh(&checkout.worktree.path, &script);
                story += &format!("a test:\n{script}");
                used = Some(checkout);
            }
        }
    }
    assert!(
        reused > 200,
        "only {reused} of 432 checkouts were reused, so this shows little"
    );
}
