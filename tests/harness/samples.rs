//! Ready-made projects that the tests of several subjects start from.

use std::path::PathBuf;

use super::Project;

/// Someone's own project, set up with `init --compact`, and with a block for each title. The tag
/// `planned` marks its last commit.
pub fn compact(titles: &[&str]) -> Project {
    let p = Project::empty("repo");
    p.write(
        "suite.sh",
        "for t in tests/*.sh; do . \"./$t\" || exit 1; done\n",
    );
    p.write("tests/base.sh", "true\n");
    p.write("pipeline.md", "# How our CI works\n");
    p.write("AGENTS.md", "Use tabs.\n");
    p.write(".gitignore", "logs/\n");
    p.sh("git init -q && save && git tron init --compact").ok();

    for title in titles {
        p.tron(&format!("new '{title}' --test 'sh suite.sh'")).ok();
    }
    p.sh("git add -A && git commit -qm Plan && git tag planned")
        .ok();
    p
}

/// A project as [`Project::with`] makes it, with a bare `origin` for teammates to clone.
pub fn team(needs: &[&str], files: &[(&str, &str)]) -> Project {
    let p = Project::with(needs, files);
    p.add_origin();
    p
}

/// Makes a teammate's clone of `origin` in the home folder, and returns its path. `settings` are
/// further flags for `git clone`.
pub fn clone(p: &Project, name: &str, settings: &str) -> PathBuf {
    p.sh(&format!(
        "git clone -q -c tron.remote=origin {settings} ../origin.git ../{name}"
    ))
    .ok();
    p.home.join(name)
}
