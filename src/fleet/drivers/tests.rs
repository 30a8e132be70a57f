//! Reads what the real programs printed against the scripted model. Each recording is the exit status, stdout, and the
//! end of stderr; `timeout` ended those with status 124. Claude Code ran with its retries off.

use std::time::Duration;

use super::*;
use crate::process::Tail;

fn replay(driver: &dyn Driver, case: &str, resumed: Option<&Conversation>) -> Answer {
    let path = format!("{}/src/fleet/drivers/recorded/{}-{case}.txt", env!("CARGO_MANIFEST_DIR"), driver.name());
    let recording = std::fs::read_to_string(path).unwrap();
    let (exit, rest) = recording.split_once('\n').unwrap();
    let (stdout, stderr) = rest.rsplit_once("stderr\n").unwrap();
    let code = exit.trim_start_matches("exit ").parse().unwrap();
    let outcome = [(0, Outcome::Green), (124, Outcome::TimedOut)].into_iter().find(|(status, _)| *status == code);
    let [stdout, stderr] = [stdout, stderr].map(|text| Tail { text: text.to_owned(), cut: false });
    let mut reading = Reading { retried: case == "429", ..Reading::default() };
    stdout.text.lines().for_each(|line| read_line(driver, line.as_bytes(), &mut reading));
    let outcome = outcome.map_or(Outcome::Red, |(_, outcome)| outcome);
    answer(driver, reading, &Finished { outcome, code: Some(code), stdout, stderr, elapsed: Duration::ZERO }, resumed)
}

#[test]
fn a_turn_gives_its_last_message_and_only_its_own_cost() {
    for driver in DRIVERS {
        let first = replay(driver, "done", None);
        assert_eq!(
            (first.failure, &*first.message, first.usage.tokens),
            (None, "Built it.\n>>DONE summary=built", 220)
        );
        let (id, reported) = first.conversation.unwrap();
        let conversation = Conversation { id, agent: String::new(), dir: PathBuf::new(), spec: None, reported };
        let second = replay(driver, "resumed", Some(&conversation));
        assert_eq!(
            (&*second.message, second.usage.tokens),
            (">>CONFIRMED evidence=1. ran it", 110),
            "{}",
            driver.name()
        );
        assert_eq!(second.conversation.unwrap().0, conversation.id);
        let cost = if driver.name() == "claude" { [600, 300] } else { [0, 0] };
        assert_eq!([first.usage.microdollars, second.usage.microdollars], cost);
    }
}

#[test]
fn each_failure_is_told_from_the_others() {
    let kinds = [
        ("forgotten", Failure::Forgotten),
        ("401", Failure::Fatal),
        ("quota", Failure::Fatal),
        ("limit", Failure::Fatal),
        ("429", Failure::Transient),
        ("500", Failure::Transient),
        ("400", Failure::Crashed),
    ];
    for (driver, (case, kind)) in DRIVERS.into_iter().flat_map(|driver| kinds.map(|kind| (driver, kind))) {
        let answer = replay(driver, case, None);
        assert_eq!(answer.failure, Some(kind), "{} {case}: {}", driver.name(), answer.message);
        assert!(!answer.message.is_empty());
    }
}

#[test]
fn a_denied_commit_is_reported() {
    assert_eq!(replay(&claude::Claude, "denied", None).denied, ["Bash git commit --allow-empty -m z"]);
    let cut_short = replay(&opencode::OpenCode, "denied", None);
    assert_eq!((&*cut_short.message, &*cut_short.denied[0]), (">>WORKING", "bash git commit --allow-empty -m z"));
}
