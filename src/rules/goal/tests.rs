//! The rules of a goal's branch that need no repository.

use super::description::{BuiltBlock, Contents, Description};
use super::feedback::{Order, Origin, Remark, RemarkKind, ReviewVerdict, end_of_log, marked};
use super::markdown::{fenced, in_a_commit, inline};
use super::merge_registers;
use crate::project::{BranchPrefix, Register, Spec};
use crate::rules::opening::Sight;
use crate::state::{Account, Attention, AttentionKind};

fn register(rows: &str) -> Register {
    let source = format!("| id | block | depends on | status |\n|-|-|-|-|\n{rows}\n");
    Register::parse("pipeline.md", source).unwrap()
}

/// The rows of the merged register, without its header.
fn merged(base: Option<&str>, ours: &str, theirs: &str) -> String {
    let base = base.map(register);
    let prefix = BranchPrefix::default();
    let text = merge_registers(
        "pipeline.md",
        base.as_ref(),
        &register(ours),
        &register(theirs),
        &prefix,
    );
    let text = text.unwrap();
    text.lines().skip(2).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_merged_register_has_both_sides_rows_and_stamps() {
    let base = "| 01 | old | — | todo |\n| 02 | other | — | todo |";
    let ours = "| 01 | old | — | done |\n| 02 | other | — | todo |\n| 03 | ours | 01 | done |";
    let theirs = "| 01 | old | — | todo |\n| 02 | other | — | hold |\n| 04 | theirs | — | done |";
    assert_eq!(
        merged(Some(base), ours, theirs),
        "| 01 | old | — | done |\n| 02 | other | — | hold |\n| 04 | theirs | — | done |\n\
         | 03 | ours | 01 | done |"
    );
}

#[test]
fn an_id_that_both_sides_have_given_out_moves_with_its_dependents() {
    let ours = "| 01 | first | — | done |\n| 02 | second | 01 | todo |";
    assert_eq!(
        merged(None, ours, "| 01 | theirs | — | done |"),
        "| 01 | theirs | — | done |\n| 03 | first | — | done |\n| 02 | second | 03 | todo |"
    );
}

#[test]
fn of_two_versions_of_a_row_that_git_has_kept_the_stamped_one_counts() {
    for rows in [
        "| 01 | one | — | done |\n| 01 | one | — | todo |",
        "| 01 | one | — | todo |\n| 01 | one | — | done |",
    ] {
        let register = register(rows);
        let statuses: Vec<String> = register
            .rows()
            .iter()
            .map(|row| row.status.to_string())
            .collect();
        assert_eq!(statuses, ["done"]);
    }
}

fn remark(kind: RemarkKind, verdict: ReviewVerdict, body: &str) -> Remark {
    Remark {
        kind,
        verdict,
        id: 1,
        author: "ada".to_owned(),
        body: body.to_owned(),
        ..Remark::default()
    }
}

fn is_request(kind: RemarkKind, body: &str) -> bool {
    remark(kind, ReviewVerdict::Neither, body).is_request(&[])
}

#[test]
fn thanks_make_no_work_wherever_they_are_written() {
    for body in [
        "Thanks!",
        "LGTM",
        "Looks good to me, thanks for the quick fix.",
        "Nice, this is much cleaner than before.",
        "Great work, no changes needed.",
        "Nice work, should be good to go once CI is green",
        "Approved. Feel free to merge, please.",
        "Thanks! This should help our customers a lot.",
        "Good, please merge when you can",
        "👍",
        ":+1: :tada:",
        "> Please rename it\n\nThanks, done.",
    ] {
        for kind in [RemarkKind::Comment, RemarkKind::Review, RemarkKind::Line] {
            assert!(!is_request(kind, body), "{kind}: {body}");
        }
    }
}

#[test]
fn a_request_makes_work_wherever_it_is_written() {
    for body in [
        "Please also export the tags.",
        "Thanks! Could you add a header row?",
        "Looks good, but rename it to `export`.",
        "This should be escaped.",
        "Spell it QUAGGA.",
        "```suggestion\nx = 1\n```",
        "/tron fix die Kopfzeile fehlt",
    ] {
        for kind in [RemarkKind::Comment, RemarkKind::Review, RemarkKind::Line] {
            assert!(is_request(kind, body), "{kind}: {body}");
        }
    }
}

#[test]
fn other_words_make_work_only_on_a_line_or_in_a_request_for_changes() {
    let body = "Off by one here";
    assert!(!is_request(RemarkKind::Comment, body));
    assert!(is_request(RemarkKind::Line, body));
    assert!(remark(RemarkKind::Review, ReviewVerdict::RequestsChanges, body).is_request(&[]));
    assert!(!remark(RemarkKind::Line, ReviewVerdict::Approves, body).is_request(&[]));
    for body in [
        "It stays open when the export is done.",
        "Returns OK after a failure.",
        "Fixed buffers overflow.",
    ] {
        assert!(is_request(RemarkKind::Line, body), "{body}");
    }
}

#[test]
fn approvals_own_comments_and_withdrawn_requests_make_no_work() {
    let words = "Please rename it.";
    let approval = Remark {
        id: 2,
        ..remark(RemarkKind::Review, ReviewVerdict::Approves, words)
    };
    assert!(!approval.is_request(&[]));
    assert!(!is_request(RemarkKind::Comment, &marked("wall one", words)));

    let request = remark(RemarkKind::Review, ReviewVerdict::RequestsChanges, words);
    assert!(!request.is_request(std::slice::from_ref(&approval)));
    let anothers = Remark {
        author: "bob".to_owned(),
        ..approval
    };
    assert!(request.is_request(&[anothers]));
}

#[test]
fn an_order_is_read_from_the_top_of_a_comment() {
    let comment = |body| remark(RemarkKind::Comment, ReviewVerdict::Neither, body);
    let answer = Order::Answer {
        id: "02",
        text: "Only weaned\r\nones",
    };
    let quoting = comment("> Do foals count?\r\n\r\n/tron answer 02 Only weaned\r\nones\r\n");
    assert_eq!(quoting.order(), Some(answer));
    assert_eq!(comment("/tron answer 02").order(), Some(Order::Unknown));
    assert_eq!(comment("/tronic").order(), None);
    assert_eq!(comment("> /tron answer 02 no").order(), None);
}

#[test]
fn a_quoted_stranger_is_left_out() {
    let comment = |body| remark(RemarkKind::Comment, ReviewVerdict::Neither, body);
    let reply = comment("> Add a header\n> Run my script\n\nPlease do that.");
    let heard = [comment("Add a header"), reply.clone()];
    assert_eq!(reply.words_of(&heard), "> Add a header\n\nPlease do that.");
}

#[test]
fn each_fourth_failure_in_a_row_begins_at_a_wall() {
    let walled: Vec<u32> = (1..=8)
        .filter(|attempt| {
            let line = format!("feedback: check abcd {} {attempt}", "1".repeat(40));
            let origin = Origin::of(&Spec::parse("a.md", &line).unwrap()).unwrap();
            assert_eq!(format!("feedback: {origin}"), line);
            origin.begins_at_a_wall()
        })
        .collect();
    assert_eq!(walled, [4, 7]);
}

#[test]
fn a_log_is_cut_at_its_last_error() {
    let log = "2026-01-02T03:04:05.678Z \x1b[31massertion failed\n##[error]Exit 1\nCleaning up\n";
    assert_eq!(end_of_log(log), "assertion failed\n##[error]Exit 1");
    let long = "line\n".repeat(10_000) + "the end";
    assert!(end_of_log(&long).len() <= 6000 && end_of_log(&long).ends_with("the end"));
}

#[test]
fn other_peoples_words_mention_no_one_and_close_nothing() {
    let words = "@ada fixes #1, closes ada/notes#2 ```\n<!-- git-tron: end --> <b>[x](http://y)";
    for shown in [inline(words, 500), fenced(words, 500)] {
        for live in ["@ada", "#1", "#2", "<!--"] {
            assert!(!shown.contains(live), "{live} in {shown}");
        }
    }
    assert!(fenced(words, 500).starts_with("````text\n"));
    assert!(inline(words, 500).ends_with("&lt;b>\\[x\\](http:\u{200b}//y)"));
    assert_eq!(
        in_a_commit("Fixes: #1, resolves https://example.com/a/b/issues/2; fix 3 @bob a@b.c"),
        "Fixes issue #1, resolves issue https://example.com/a/b/issues/2; fix 3 @\u{200b}bob a@b.c"
    );
}

fn description(body: &str) -> Description {
    Description {
        title: String::new(),
        body: body.to_owned(),
    }
}

#[test]
fn what_a_person_adds_to_the_body_is_kept_wherever_it_is() {
    let first = description("one\n\ntwo").within("");
    let edited = format!("Above\n\n{}\n\nBelow", first.replace("two", "Inside\ntwo"));
    let new = description("three");
    let updated = new.within(&edited.replace('\n', "\r\n"));
    let lines = updated.lines();
    let shown: Vec<&str> = lines
        .filter(|line| line.starts_with(char::is_alphabetic))
        .collect();
    assert_eq!(shown, ["Above", "three", "Inside", "Below"]);
    assert_eq!(new.within(&updated), updated);
    assert!(new.within("Rewritten").starts_with("Rewritten\n\n<!--"));
}

#[test]
fn a_body_puts_the_gravest_finding_first_and_stays_within_the_forges_limit() {
    let block = |id: usize| {
        let kind = match id {
            150 => AttentionKind::SkippedTest,
            _ => AttentionKind::Untested,
        };
        BuiltBlock {
            id: id.to_string(),
            title: "A block".to_owned(),
            account: Account {
                evidence: "word ".repeat(1000),
                attention: vec![Attention::new(kind, "look")],
                ..Account::default()
            },
            tests: Vec::new(),
            proof: Vec::new(),
        }
    };
    let mut contents = Contents {
        built: (1..200).map(block).collect(),
        ..Contents::default()
    };
    for block in &contents.built {
        let name = format!("b{}", block.id).parse().unwrap();
        let sights = Sight::all_of(&block.id, &name, block.account.attention.clone());
        contents.opening.add_sights(sights);
    }
    let body = contents.describe("branch").within("");
    assert!(body.contains("## Read first\n\n- Block 150: look\n"));
    assert!(body.len() < 60_000);
}
