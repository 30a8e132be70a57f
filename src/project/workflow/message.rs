//! Words the commit message of a squashed block, in the project's own style.

use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
use serde::{Deserialize, Serialize};
use textwrap::{WordSeparator, WordSplitter};

use crate::text;

/// The widest line that the usual message linters all let pass.
pub const WIDTH: usize = 72;
/// How many steps a template may take. One that takes more loops, and is refused.
const MOST_STEPS: u64 = 50_000;
/// The types of Conventional Commits, those that say most about a change first.
const TYPES: [&str; 11] = [
    "feat", "fix", "perf", "refactor", "revert", "build", "ci", "test", "docs", "style", "chore",
];

/// The Jinja template of `landing.message`, checked to give a message.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct MessageTemplate(String);

/// What a message can say of a block.
#[derive(Debug, Default, Serialize)]
pub struct MessageValues {
    pub id: String,
    pub block: String,
    pub title: String,
    pub summary: String,
    /// The conventional type of the worker's own commits.
    pub r#type: String,
    /// The subject of the worker's main commit.
    pub subject: String,
}

/// How a project words its commits' subjects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    Plain,
    /// `feat: add a thing`.
    Conventional,
}

impl Convention {
    /// The convention of a project with these commit messages. It is `Conventional` if at least
    /// half of them are.
    pub fn of<'m>(messages: impl Iterator<Item = &'m str>) -> Self {
        let (typed, plain): (Vec<&str>, Vec<&str>) =
            messages.partition(|message| type_of(message).is_some());
        if !typed.is_empty() && typed.len() >= plain.len() {
            Self::Conventional
        } else {
            Self::Plain
        }
    }

    /// Turns a sentence into a subject line, cut to [`WIDTH`] with an ellipsis. `kind` is the
    /// conventional type to use if the sentence needs one.
    pub fn subject(self, kind: &str, sentence: &str) -> String {
        let mut subject = text::one_line(sentence, 500);
        if self == Self::Conventional && type_of(&subject).is_none() {
            let (first_word, rest) = subject.split_at(subject.find(' ').unwrap_or(subject.len()));
            subject = format!("{kind}: {}{rest}", first_word.to_lowercase());
        }
        let subject = subject.trim_end_matches('.');

        let is_cut: bool = textwrap::wrap(subject, WIDTH).len() > 1;
        let ellipsis = if is_cut { "…" } else { "" };
        let lines = textwrap::wrap(subject, WIDTH - ellipsis.chars().count());
        let first: &str = lines
            .first()
            .map_or("", |line| line.trim_end_matches(['.', ',']));
        format!("{first}{ellipsis}")
    }
}

/// Wraps prose at [`WIDTH`], keeping each URL in one piece.
fn fill(prose: &str) -> String {
    let mut options = textwrap::Options::new(WIDTH).break_words(false);
    if prose.contains("://") {
        options = options
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
    }
    textwrap::fill(prose, options)
}

/// The conventional type that a message begins with, such as `fix` for `fix(csv)!: quote commas`.
fn type_of(message: &str) -> Option<&'static str> {
    let (prefix, _) = message.lines().next()?.split_once(": ")?;
    let prefix = prefix.trim_end_matches('!');
    let name = match prefix.split_once('(') {
        Some((name, _scope)) if prefix.ends_with(')') => name,
        _ => prefix,
    };
    TYPES.into_iter().find(|known| *known == name)
}

/// The position of a message's type in [`TYPES`]. A message with no type ranks last.
fn rank(message: &str) -> usize {
    let kind = type_of(message);
    TYPES
        .iter()
        .position(|&known| Some(known) == kind)
        .unwrap_or(TYPES.len())
}

impl MessageValues {
    /// Fills in `subject` and `type` from the worker's main commit: the first with the
    /// highest-ranking type. `own` has the messages of the worker's commits, oldest first.
    pub fn with_commits(self, own: &[&str]) -> Self {
        let main = own.iter().min_by_key(|message| rank(message));
        let first_line = main.and_then(|message| message.lines().next());
        let subject = text::one_line(first_line.unwrap_or(&self.title), 200);
        Self {
            r#type: type_of(&subject).unwrap_or(TYPES[0]).to_owned(),
            subject,
            ..self
        }
    }

    /// The messages to offer the project's commit-msg hook, best first. A template gives the only
    /// one. Otherwise the last resort is `own`, the worker's messages, which have most likely
    /// passed the hook.
    pub fn drafts(
        &self,
        template: Option<&MessageTemplate>,
        convention: Convention,
        own: &[&str],
    ) -> Result<Vec<String>, String> {
        if let Some(template) = template {
            return Ok(vec![template.render(self)?]);
        }
        let preferred = convention.subject(&self.r#type, &self.title);
        let conventional = Convention::Conventional.subject(&self.r#type, &self.title);
        let plain = Convention::Plain.subject(&self.r#type, &self.title);

        // A title that was cut short in the subject is given whole in the body.
        let whole_title: &str = if preferred.ends_with('…') {
            &self.title
        } else {
            ""
        };
        let summary = text::clip(&self.summary, 2000);
        let body: String = fill(format!("{whole_title}\n\n{summary}").trim());

        let mut candidates = Vec::new();
        for subject in [&preferred, &self.subject, &conventional, &plain] {
            candidates.push(format!("{subject}\n\n{body}").trim_end().to_owned());
        }
        candidates.push(preferred);
        candidates.extend(own.iter().take(3).map(|message| message.trim().to_owned()));

        let mut drafts = Vec::new();
        for draft in candidates {
            if !drafts.contains(&draft) {
                drafts.push(draft);
            }
        }
        Ok(drafts)
    }
}

impl MessageTemplate {
    fn render(&self, values: &MessageValues) -> Result<String, String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(MOST_STEPS));
        environment.add_filter("wrap", fill);
        let message = environment.render_str(&self.0, Value::from(Serde(values)));
        let message = message.map_err(|error| match error.kind() {
            ErrorKind::OutOfFuel => format!("the template loops for more than {MOST_STEPS} steps"),
            _ => format!("the template cannot be filled in: {error}"),
        })?;
        let message = text::printable(message.trim());
        if message.is_empty() {
            return Err("the template gives an empty message".to_owned());
        }
        Ok(message)
    }
}

impl TryFrom<String> for MessageTemplate {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        const NAMES: [&str; 6] = ["id", "block", "title", "summary", "type", "subject"];
        let is_half_braced =
            |name: &&str| source.replace("{{", "").contains(&format!("{{{name}}}"));
        if let Some(name) = NAMES.into_iter().find(is_half_braced) {
            return Err(format!("a value takes two braces: {{{{ {name} }}}}"));
        }
        let [id, block, title, summary, r#type, subject] = NAMES.map(String::from);
        let template = Self(source);
        let sample = MessageValues {
            id,
            block,
            title,
            summary,
            r#type,
            subject,
        };
        match template.render(&sample) {
            Ok(_) => Ok(template),
            Err(why) => Err(format!("{why}; it may use {}", NAMES.join(", "))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drafts_follow_the_project_and_fall_back_on_the_workers_words() {
        let own = ["test: cover it", "fix(csv)!: quote commas\n\nRefs: AB-1"];
        let values = MessageValues {
            title: "Export rows.".into(),
            summary: "Quotes them.".into(),
            ..MessageValues::default()
        };
        let convention = Convention::of(["chore: plan", "Initial commit"].into_iter());
        let drafts = values.with_commits(&own).drafts(None, convention, &own);
        insta::assert_snapshot!(drafts.unwrap().join("\n--\n"), @"
        fix: export rows

        Quotes them.
        --
        fix(csv)!: quote commas

        Quotes them.
        --
        Export rows

        Quotes them.
        --
        fix: export rows
        --
        test: cover it
        --
        fix(csv)!: quote commas

        Refs: AB-1
        ");
    }

    #[test]
    fn a_long_title_and_a_long_url_are_whole_in_the_body() {
        let title = "word ".repeat(15) + "end";
        let url = format!("https://example.com/{}", "a-b/".repeat(30));
        let values = MessageValues {
            title,
            summary: format!("See {url}"),
            ..MessageValues::default()
        };
        let draft = values
            .with_commits(&[])
            .drafts(None, Convention::Plain, &[])
            .unwrap()
            .remove(0);
        assert!(
            draft.ends_with(&format!("word end\n\nSee\n{url}")),
            "{draft}"
        );
    }

    #[test]
    fn a_template_that_cannot_work_is_refused_with_the_cause() {
        let loops = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
        let refusals = ["{title}", "{{ name }}", "{% if", " ", loops]
            .map(|source| MessageTemplate::try_from(source.to_owned()).unwrap_err());
        insta::assert_snapshot!(refusals.join("\n"), @r"
        a value takes two braces: {{ title }}
        the template cannot be filled in: undefined value: `name` is undefined (in <string>:1); it may use id, block, title, summary, type, subject
        the template cannot be filled in: syntax error: unexpected end of input, expected expression (in <string>:1); it may use id, block, title, summary, type, subject
        the template gives an empty message; it may use id, block, title, summary, type, subject
        the template loops for more than 50000 steps; it may use id, block, title, summary, type, subject
        ");
    }
}
