//! The manual's examples, and what is generated to go with it.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use walkdir::WalkDir;

use crate::harness::{Project, Terminal, code_blocks};

/// Shell that writes and commits the block that the walk by hand builds.
const GREETER: &str = concat!(
    r#"echo 'echo "hello, $1"' >greet.sh; "#,
    r#"echo 'test "$(sh greet.sh Sam)" = "hello, Sam"' >test.sh; save"#
);

/// Checks that the `text` blocks of a page were printed, in their order. A line of `…` stands for
/// any others.
#[track_caller]
fn assert_shown(page: &str, mut printed: &str) {
    let shown = code_blocks(page, "text").join("…\n");
    assert!(!shown.is_empty());
    for part in shown.split("…\n") {
        printed = printed
            .split_once(part)
            .unwrap_or_else(|| panic!("{page} shows:\n{part}\nbut the rest was:\n{printed}"))
            .1;
    }
}

#[test]
fn the_first_run_of_the_readme() {
    let p = Project::empty("project");
    p.write(
        "suite.sh",
        "for t in tests/*.sh; do . \"./$t\" || exit 1; done\n",
    );
    p.write("tests/base.sh", "true\n");
    p.script(".PLANNED", &["plan 01"]);
    p.sh("git init -q && save && git config tron.agentCmd 'sh ~/agent.sh'")
        .ok();
    let mut terminal = Terminal::open(&p, &format!("exec {}", code_blocks("README.md", "sh")[0]));
    terminal.answer("Accept it?", "");
    assert_eq!(terminal.status(), Some(0));
    p.assert_done("01");
    assert_shown("README.md", &p.tron("sim project-goal").ok().stdout);
}

#[test]
fn the_tutorial() {
    let p = Project::empty("work");
    let printed = p
        .sh(&format!(
            "set -e; exec 2>&1\n{}",
            code_blocks("docs/tutorial.md", "sh").concat()
        ))
        .ok();
    assert_shown(
        "docs/tutorial.md",
        &printed.says("That was refused.").stdout,
    );
}

#[test]
fn the_walk_by_hand() {
    let p = Project::empty("project");
    p.sh("git init -q && git tron init --compact && \
         git tron new Greet --test 'sh test.sh' --task One --task Two && save")
        .ok();
    let walk = code_blocks("docs/guides/by-hand.md", "sh")[0]
        .replace("# work there, and commit", &format!("\n{GREETER}"));
    p.sh(&format!("set -e\n{walk}")).ok();
    p.assert_done("01");
}

#[test]
fn the_example_settings_and_block_are_sound() {
    let [register, block] = &code_blocks("docs/guides/authoring.md", "markdown")[..] else {
        panic!("two examples")
    };
    let workflow = &code_blocks("docs/guides/teams.md", "toml")[0];
    let p = Project::with(
        &[],
        &[
            ("pipeline.md", register),
            ("blocks/parser.md", block),
            ("blocks/printer.md", block),
            ("workflow.toml", workflow),
        ],
    );
    p.tron("lint").ok().says("2 blocks: 0 errors, 0 warnings.");
    let with_submit = &code_blocks("docs/guides/pull-requests.md", "toml")[0];
    p.write("workflow.toml", with_submit);
    p.tron("lint").ok().says("0 errors");
}

#[test]
fn man_pages_and_completions() {
    let p = Project::empty("nowhere");
    p.sh("git tron man pages && cat pages/git-tron.1 pages/git-tron-start.1")
        .ok()
        .says("ask\\-before\\-merge");
    p.tron("completions bash").ok().says("_git_tron()");
    p.tron("completions zsh").ok().says("#compdef tron");
    assert_eq!(
        p.tron("stat --json").exits(2).json()["error"]["kind"],
        "invalid"
    );
}

/// The targets of a page's links and images.
fn link_targets(page: &str) -> Vec<String> {
    let mut targets = Vec::new();
    for event in Parser::new_ext(page, Options::ENABLE_TABLES) {
        if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
            targets.push(dest_url.into_string());
        }
    }
    targets
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut heading = String::new();
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let mut anchor = heading.to_lowercase().replace(' ', "-");
                anchor.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
                anchors.push(anchor);
            }
            _ => {}
        }
    }
    anchors
}

/// Whether a relative link on `page` leads to a file or folder, and to a heading if it names one.
fn resolves(page: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() {
        page.to_owned()
    } else {
        page.parent().unwrap().join(file)
    };
    if anchor.is_empty() {
        return path.exists();
    }
    fs::read_to_string(path).is_ok_and(|text| anchors(&text).contains(&anchor.to_owned()))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = vec![top.join("README.md")];
    for entry in WalkDir::new(top.join("docs")).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }

    let mut broken = Vec::new();
    for page in &pages {
        for target in link_targets(&fs::read_to_string(page).unwrap()) {
            let is_relative = url::Url::parse(&target).is_err();
            if is_relative && !resolves(page, &target) {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}
