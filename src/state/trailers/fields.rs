//! Which trailer holds each field of a record.
//!
//! A block's commit has six: its event; its block and spec; its content as landed and as reviewed;
//! its green commands; its delivery or landing; and `Tron-Record`, a list of all the rest.

use super::{MARK, Mark, Record};
use crate::state::{ProofMarks, ProofResult};
use crate::text;

/// What stands between two commands in one trailer. Outside a `case`, no shell command has it.
const BETWEEN_COMMANDS: &str = " ;; ";
/// What stands between two items of `Tron-Record`.
const BETWEEN_ITEMS: &str = "; ";
/// What holds the place of a value that is not known.
const UNKNOWN: &str = "-";
/// The longest that any one value is, in bytes.
const VALUE_BYTES: usize = 500;
/// How each result of a proof's check is written.
const RESULTS: [(ProofResult, &str); 4] = [
    (ProofResult::Passed, "yes"),
    (ProofResult::Failed, "no"),
    (ProofResult::Undecided, "unknown"),
    (ProofResult::NotApplicable, "n/a"),
];

impl Record {
    pub(super) fn trailers(&self) -> String {
        let commands = |commands: &[String]| {
            let lines: Vec<String> = commands.iter().map(|command| plain(command)).collect();
            lines.join(BETWEEN_COMMANDS)
        };
        let contents: String = match (self.content, self.reviewed) {
            (content, Some(reviewed)) => format!("{} {reviewed}", or_unknown(content)),
            (content, None) => or_empty(content),
        };
        // With a delivery, the landing is among the items.
        let landing = match self.delivery {
            Some(_) => None,
            None => self.landing,
        };

        let mut trailers: Vec<(&str, String)> = vec![
            ("Block", format!("{} {}", self.block, or_empty(self.spec))),
            ("Content", contents),
            ("Tested", commands(&self.tests)),
            ("Train-Tested", commands(&self.train_tests)),
            ("Delivery", or_empty(self.delivery)),
            ("Landing", or_empty(landing)),
            ("Record", self.items()),
        ];
        trailers.extend(self.proof.iter().map(|line| ("Proof", plain(line))));
        trailers.retain(|(_, value)| !value.is_empty());
        let lines = trailers.iter();
        let lines = lines.map(|(key, value)| format!("Tron-{key}: {}\n", value.trim_end()));
        format!("{MARK}{}\n{}", self.mark, lines.collect::<String>())
    }

    /// The value of `Tron-Record`: the builder, then each reviewer, and then fields as `key=value`.
    fn items(&self) -> String {
        let name = |name: &String| item(name).replace('=', ":");
        let mut items: Vec<String> = vec![or_unknown(self.built_by.as_ref().map(name))];
        items.extend(self.reviewed_by.iter().map(name));

        let mut add = |key: &str, value: &str| items.push(format!("{key}={}", item(value)));
        if let Some(tester) = &self.tests_by {
            add("tests", tester);
        }
        if let Some(criteria) = self.confirmed {
            add("criteria", &criteria.to_string());
        }
        if let Some(marks) = self.marks {
            let results = [marks.new_tests, marks.old_tests, marks.changes];
            add("proof", &results.map(word_for).join(","));
        }
        if let Some((landing, _)) = self.landing.zip(self.delivery) {
            add("landing", &landing.to_string());
        }
        if self.mark == Mark::Done && !self.is_logged && self.log.is_none() {
            add("log", "none");
        }
        for note in &self.overrides {
            add("override", note);
        }
        for block in &self.unproven {
            add("unproven", block.as_str());
        }
        if items == [UNKNOWN] {
            return String::new();
        }
        items.join(BETWEEN_ITEMS)
    }

    /// Sets the fields that the trailer `Tron-<key>` stands for. Unknown keys are ignored.
    pub(super) fn read(&mut self, key: &str, value: &str) {
        let commands = || value.split(BETWEEN_COMMANDS).map(String::from);
        match key {
            "Content" => {
                let mut ids = value.split(' ').map(|id| id.parse().ok());
                self.content = ids.next().flatten();
                self.reviewed = ids.next().flatten();
            }
            "Tested" => self.tests.extend(commands()),
            "Train-Tested" => self.train_tests.extend(commands()),
            "Delivery" => self.delivery = value.parse().ok(),
            "Landing" => self.landing = value.parse().ok(),
            "Record" => self.read_items(value),

            // Earlier releases gave each of these a trailer of its own.
            "Spec" => self.spec = value.parse().ok(),
            "Reviewed-Content" => self.reviewed = value.parse().ok(),
            "Proof" => self.proof.push(value.to_owned()),
            "Confirmed" => self.confirmed = value.parse().ok(),
            "Tests-By" => self.tests_by = Some(value.to_owned()),
            "Built-By" => self.built_by = Some(value.to_owned()),
            "Reviewed-By" => self.reviewed_by.push(value.to_owned()),
            "Log" => self.log = Some(value.to_owned()),
            "Override" => self.overrides.push(value.to_owned()),
            "Unproven" => self.unproven.extend(value.parse().ok()),
            _ => {}
        }
    }

    fn read_items(&mut self, items: &str) {
        let mut items = items.split(BETWEEN_ITEMS);
        let builder: Option<&str> = items.next().filter(|name| *name != UNKNOWN);
        self.built_by = builder.map(String::from);
        self.is_logged = self.mark == Mark::Done;
        for item in items {
            match item.split_once('=') {
                None => self.reviewed_by.push(item.to_owned()),
                Some(("tests", tester)) => self.tests_by = Some(tester.to_owned()),
                Some(("criteria", count)) => self.confirmed = count.parse().ok(),
                Some(("proof", words)) => {
                    let mut results = words.split(',').map(result_for);
                    self.marks = Some(ProofMarks {
                        new_tests: results.next().flatten(),
                        old_tests: results.next().flatten(),
                        changes: results.next().flatten(),
                    });
                }
                Some(("landing", commit)) => self.landing = commit.parse().ok(),
                Some(("log", _)) => self.is_logged = false,
                Some(("override", note)) => self.overrides.push(note.to_owned()),
                Some(("unproven", block)) => self.unproven.extend(block.parse().ok()),
                Some(_) => {}
            }
        }
    }
}

/// Keeps `value` to one line, so that it can add no trailer.
fn plain(value: &str) -> String {
    text::one_line(value, VALUE_BYTES)
}

/// Keeps `value` to one item of `Tron-Record`.
fn item(value: &str) -> String {
    plain(value).replace(';', ",")
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), |value| value.to_string())
}

fn word_for(result: Option<ProofResult>) -> &'static str {
    let known = RESULTS.iter().find(|(known, _)| Some(*known) == result);
    known.map_or(UNKNOWN, |(_, word)| word)
}

fn result_for(word: &str) -> Option<ProofResult> {
    let known = RESULTS.iter().find(|(_, known)| *known == word);
    known.map(|(result, _)| *result)
}
