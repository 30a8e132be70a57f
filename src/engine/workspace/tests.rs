//! Plays random commits and misbehaving tests against the pool, and compares each checkout with a
//! real fresh clone.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;

use super::{CheckoutKind, Environments, Places, Pool, Preparer, Scrubber};
use crate::engine::{Notices, SCRATCH_SETTINGS};
use crate::files;
use crate::git::Repo;
use crate::process::Runner;
use crate::project::GateSettings;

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
    r#"test -f "$p" && ! test -h "$p" && cp -p "$p" ../when && tr o 0 <../when >"$p" && touch -r ../when "$p""#,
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
const MISDEEDS: [&str; 14] = [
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

/// A few of `deeds`, any of which may fail.
fn some_of(deeds: &[&str], rng: &mut Rng) -> String {
    let deed = |_| {
        format!(
            "p='{}' n={}; {}\n",
            rng.choice(PATHS).unwrap(),
            rng.u32(..),
            rng.choice(deeds).unwrap()
        )
    };
    (0..3).map(deed).collect()
}

/// All that a test could see of a checkout, apart from the caches that are meant to be kept.
fn appearance(top: &Path) -> (BTreeMap<PathBuf, String>, String) {
    let (mut seen, mut paths) = (BTreeMap::new(), files::list(top).unwrap());
    while let Some(path) = paths.pop() {
        let (inner, found) = (
            path.strip_prefix(top).unwrap().to_owned(),
            path.symlink_metadata().unwrap(),
        );
        if inner == Path::new(".git") || inner.ends_with("node_modules") {
            continue;
        }
        let content = match path.read_link() {
            Ok(target) => target.display().to_string(),
            Err(_) if found.is_dir() => files::list(&path)
                .map(|inside| paths.extend(inside))
                .map(|()| String::new())
                .unwrap(),
            Err(_) => files::read_text(&path).unwrap(),
        };
        seen.insert(inner, format!("{:o} {content}", found.mode()));
    }
    (
        seen,
        sh(
            top,
            "git rev-parse HEAD --abbrev-ref HEAD; git ls-files -v --stage; git status --porcelain; git bisect log",
        ),
    )
}

#[test]
fn a_reused_checkout_equals_a_fresh_clone() {
    let mut reused = 0;
    for seed in 0..12 {
        let (mut rng, scratch) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (top, gate) = (
            scratch.path().canonicalize().unwrap().join("repo"),
            GateSettings::default(),
        );
        files::write(&top.join("a"), "one\n").unwrap();
        let repo = Arc::new(Repo::create(&top, &SCRATCH_SETTINGS, "Begin").unwrap());
        let (runner, notices) = (Runner::default(), Notices::to(drop));
        let environments = Arc::new(Environments::new(
            repo.clone(),
            runner.clone(),
            notices.clone(),
        ));
        let preparer = Arc::new(Preparer::new(repo.clone(), environments, runner, notices));
        let pool = Pool::new(
            repo.clone(),
            Arc::new(Places::find(repo.clone()).unwrap()),
            preparer,
            Scrubber::new(repo.clone()),
        );
        let (mut commits, mut story) = (Vec::new(), format!("seed {seed}\n"));
        for _ in 0..12 {
            let edits = some_of(&EDITS, &mut rng);
            sh(
                &top,
                &format!("{edits}git add -A; git commit -q --allow-empty -m More"),
            );
            commits.push(repo.branch_tip("main").unwrap().unwrap());
            let commit = rng.choice(commits.iter().copied().rev().take(3)).unwrap();
            sh(
                &top,
                &format!(
                    "rm -rf ../fresh; git clone -q -n -c core.autocrlf=false . ../fresh; git -C ../fresh checkout -q {commit}"
                ),
            );
            let (fresh, mut used) = (appearance(&top.with_file_name("fresh")), None);
            story += &format!(
                "commit {}:\n{edits}test {commit}\n",
                commits[commits.len() - 1]
            );
            for _ in 0..3 {
                let refreshed = used.take().and_then(|used| pool.refresh(used, &gate));
                let checkout = refreshed
                    .unwrap_or_else(|| pool.lend(CheckoutKind::Gate, commit, None, &gate).unwrap());
                assert_eq!(appearance(&checkout.worktree.path), fresh, "{story}");
                // This outlives a scrub, and not a checkout that is made anew.
                let witness = checkout.worktree.git_dir.join("logs/witness");
                reused += usize::from(witness.exists());
                files::write(&witness, "").unwrap();
                let misdeeds = some_of(&[&EDITS[..], &MISDEEDS].concat(), &mut rng);
                sh(&checkout.worktree.path, &misdeeds);
                story += &format!("a test:\n{misdeeds}");
                used = Some(checkout);
            }
        }
    }
    assert!(
        reused > 200,
        "only {reused} of 432 checkouts were reused, so this shows little"
    );
}
