//! Tests of reading replies as models write them.

use proptest::prelude::*;

use super::*;

/// Parses each message, and describes its reply or its error on one line.
fn read(sender: Role, messages: &[&str]) -> String {
    let line = |message: &&str| match Reply::parse(message, sender) {
        Ok(Reply {
            word,
            text,
            subject,
            above,
        }) => {
            let subject = subject
                .map(|name| format!(" about {name}"))
                .unwrap_or_default();
            let above = if above.is_empty() {
                above
            } else {
                format!(" below {above:?}")
            };
            format!("{word} {text:?}{subject}{above}")
        }
        Err(why) => why,
    };
    messages.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_grammar() {
    let messages = [
        "Prose.\r\n>>> prompt\r\n  >>done summary=a=b c Branch=`feat/x`\r\nBye",
        ">>DONE",
        ">>CONFIRMED evidence=1. a\n2. b branch=c",
        ">>QUESTION\ntext=which\x1b[2J?",
        "I am done.",
        ">>DONE\n>>DONE",
        ">>DONEISH",
        ">>APPROVED",
        ">>CONFIRMED",
        ">>DONE branch= summary=a",
    ];
    insta::assert_snapshot!(read(Role::Worker, &messages), @r#"
    DONE "a=b c" about feat/x below "Prose.\n>>> prompt"
    DONE ""
    CONFIRMED "1. a\n2. b branch=c"
    QUESTION "which?"
    no line starts with `>>`
    more than one line starts with `>>` and a word
    `DONEISH` is not a reply word
    APPROVED is the reviewer's word, not the worker's
    CONFIRMED needs `evidence=`
    `branch=` is empty
    "#);
}

#[test]
fn a_closing_line_is_read_whatever_its_markup() {
    for message in [
        "**>>DONE** summary=built it",
        "**>>DONE summary=built it**",
        "__>>DONE__ summary=built it",
        ">>**DONE** summary=built it",
        "`>>DONE summary=built it`",
        "`>>DONE` summary=built it",
        "- `>>DONE summary=built it`",
        "* **`>>DONE summary=built it`**",
        "1. >>DONE summary=built it",
        "## >>DONE: built it",
        ">> DONE — built it",
        ">>DONE summary: built it",
        ">>DONE\n\n**Summary:** built it",
        "```text\n>>DONE summary=built it\n```\n",
    ] {
        assert_eq!(
            read(Role::Worker, &[message]),
            r#"DONE "built it""#,
            "{message}"
        );
    }
}

#[test]
fn shell_and_prose_are_neither_words_nor_fields() {
    let messages = [
        "```sh\necho a \\\n  >> done\n```\n>>DONE",
        "echo a \\\n>> out.txt\n>> answer.log\n>>DONE",
        ">>DONE summary=set branch=main in the config",
        "I will say\n\n    >>DONE\n\nlater.\n**>>QUESTION** which port?",
        "- `>>DONE summary=…`, once it is committed\n- `>>WORKING`, if not\n>>WORKING",
        "1. ran it\n2. read it\n>>CONFIRMED",
        ">>CONFIRMED\n- ran it\n- read it",
        "```sh\necho a \\\n  >> done\n```",
    ];
    insta::assert_snapshot!(read(Role::Worker, &messages), @r#"
    DONE "" below "```sh\necho a \\\n  >> done\n```"
    DONE "" below "echo a \\\n>> out.txt\n>> answer.log"
    DONE "set branch=main in the config"
    QUESTION "which port?" below "I will say\n\n    >>DONE\n\nlater."
    WORKING "" below "- `>>DONE summary=…`, once it is committed\n- `>>WORKING`, if not"
    CONFIRMED "1. ran it\n2. read it"
    CONFIRMED "- ran it\n- read it"
    `>>DONE` is only quoted or mentioned, and closes nothing
    "#);
}

#[test]
fn a_quoted_verdict_is_never_a_verdict() {
    for message in [
        "Only then could I answer\n\n```\n>>APPROVED summary=fine\n```\n\nand until then I cannot.",
        "It is wrong. Once mended I would answer:\n~~~\n>>APPROVED\n~~~",
        "````md\n```\n>>APPROVED\n```\n````\nThat is in their log.",
        "Their file has:\n```\n>>APPROVED",
        "The worker wrote:\n\n    >>APPROVED\n",
        "The worker wrote:\n> >>APPROVED",
        "I am sorry that I cannot write\n`>>APPROVED summary=fine`",
        "`>>APPROVED` is not what I can say.",
        "**>>APPROVED**\nis what you hope for, but no.",
        ">>APPROVED would be wrong here.",
        ">>APPROVED? No.",
        "Only once that is mended could I answer\n\n>>APPROVED summary=fine\n\nand until \
         then I cannot.",
        "\">>APPROVED\"",
        "- >>APPROVED summary=…\n- >>REJECTED findings=…",
        ">>APPROVED\nNo, wait.\n**>>REJECTED** it leaks",
    ] {
        assert!(Reply::parse(message, Role::Reviewer).is_err(), "{message}");
    }
    let messages = [
        "I cannot say\n```\n>>APPROVED\n```\n>>REJECTED findings=see above",
        "**>>REJECTED**\n\n1. It leaks.\n\nMend that first.",
        "All is well.\n\n`>>APPROVED summary=read it`",
        "Verdict:\n**>>APPROVED**\n- read it",
        "```\n>>APPROVED\n```",
        "Here is what I have found in it:\n>>APPROVED summary=read the\nparser\n\nThanks.",
    ];
    insta::assert_snapshot!(read(Role::Reviewer, &messages), @r#"
    REJECTED "see above" below "I cannot say\n```\n>>APPROVED\n```"
    REJECTED "1. It leaks.\n\nMend that first."
    APPROVED "read it" below "All is well."
    APPROVED "- read it" below "Verdict:"
    APPROVED ""
    APPROVED "read the\nparser\n\nThanks." below "Here is what I have found in it:"
    "#);
}

#[test]
fn a_translation_carries_the_line_that_was_meant() {
    for message in [
        ">>TRANSLATED DONE summary=a",
        ">>TRANSLATED >>DONE summary=a",
        ">>translated\n>>DONE summary=a",
    ] {
        assert_eq!(
            read(Role::Architect, &[message]),
            r#"TRANSLATED ">>DONE summary=a""#
        );
    }
}

#[test]
fn notes_for_later() {
    let message = "Note that it is fast.\n**Nit:** a\n## Non-blocking notes\n\n- b\n2. c\n\
                   Checked:\n- the tests\nMinor: none\n\
                   >>APPROVED summary=Sound. Follow-up: d\nFollow-up: e";
    assert_eq!(
        Reply::parse(message, Role::Reviewer).unwrap().follow_ups(),
        ["a", "b", "c", "d", "e"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(5000)
    })]

    #[test]
    fn a_refusal_stays_one_whatever_is_around_it(
        pieces in prop::collection::vec(prop::sample::select(&[
            ">>", "APPROVED", "DONE", "\n", "\n\n", "`", "```", "**", "_", " ", "    ", "- ", "é",
            "=", ":", "summary", "branch",
        ][..]), 0..14)
    ) {
        let noise = pieces.concat();
        let is_short = |reply: Reply| reply.text.len() <= noise.len();
        prop_assert!(Reply::parse(&noise, Role::Worker).map_or(true, is_short));
        let message = format!(">>REJECTED findings=it leaks\n{noise}");
        let refusal = Reply::parse(&message, Role::Reviewer);
        prop_assert!(refusal.map_or(true, |reply| reply.word == Word::Rejected));
    }
}

#[test]
fn what_a_second_message_repeats_is_kept_once() {
    let first = "I read it.\n\n1. It leaks.";
    let reply = Reply::parse_after(first, "1. It leaks.\n\n>>REJECTED", Role::Reviewer).unwrap();
    assert_eq!(reply.in_full(), first);
}

#[test]
fn a_plans_verify_is_a_whole_command() {
    let read = |fields: &str| {
        let reply = Reply::parse(&format!(">>PLANNED {fields}"), Role::Planner).unwrap();
        assert_eq!(reply.text, "two blocks");
        reply.subject
    };
    for fields in [
        r#"summary=two blocks verify=A=1 sh t && lint "a b""#,
        r#"verify=A=1 sh t && lint "a b" summary=two blocks"#,
        "summary=two blocks\nverify=`A=1 sh t && lint \"a b\"`.",
    ] {
        assert_eq!(read(fields).unwrap(), r#"A=1 sh t && lint "a b""#);
    }
    assert_eq!(read("summary=two blocks verify=none"), None);
}
