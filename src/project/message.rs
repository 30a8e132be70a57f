//! The message of a block's one commit, in the project's own manner.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::{Deserialize, Serialize};
use textwrap::{WordSeparator, WordSplitter};

use crate::text;

/// The widest line that the usual message linters all let pass.
pub const WIDTH: usize = 72;
/// The types of Conventional Commits, those that say most about a change first.
const TYPES: [&str; 11] = [
    "feat", "fix", "perf", "refactor", "revert", "build", "ci", "test", "docs", "style", "chore",
];

/// `landing.message`, checked.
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
    /// The one that at least half of these messages follow.
    pub fn of<'m>(messages: impl Iterator<Item = &'m str>) -> Self {
        let (typed, plain): (Vec<&str>, Vec<&str>) =
            messages.partition(|message| type_of(message).is_some());
        if !typed.is_empty() && typed.len() >= plain.len() {
            Self::Conventional
        } else {
            Self::Plain
        }
    }

    /// A sentence as a subject. `kind` is its conventional type.
    pub fn subject(self, kind: &str, sentence: &str) -> String {
        let sentence = text::one_line(sentence, 500);
        let subject = match self {
            Self::Conventional if type_of(&sentence).is_none() => {
                let (first, rest) = sentence.split_at(sentence.find(' ').unwrap_or(sentence.len()));
                format!("{kind}: {}{rest}", first.to_lowercase())
            }
            _ => sentence,
        };
        let is_cut: bool = textwrap::wrap(subject.trim_end_matches('.'), WIDTH).len() > 1;
        let lines = textwrap::wrap(subject.trim_end_matches('.'), WIDTH - usize::from(is_cut));
        let first: &str = lines
            .first()
            .map_or("", |line| line.trim_end_matches(['.', ',']));
        format!("{first}{}", if is_cut { "…" } else { "" })
    }
}

/// Prose in lines of [`WIDTH`], with each URL in one piece.
fn fill(prose: &str) -> String {
    let options = textwrap::Options::new(WIDTH).break_words(false);
    let at_spaces = options
        .clone()
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(
        prose,
        if prose.contains("://") {
            at_spaces
        } else {
            options
        },
    )
}

/// The conventional type that a message begins with, and its place in [`TYPES`].
fn type_of(message: &str) -> Option<(usize, &'static str)> {
    let lead = message
        .lines()
        .next()?
        .split_once(": ")?
        .0
        .trim_end_matches('!');
    let name = lead
        .split_once('(')
        .filter(|_| lead.ends_with(')'))
        .map_or(lead, |(name, _)| name);
    TYPES
        .into_iter()
        .enumerate()
        .find(|(_, known)| *known == name)
}

impl MessageValues {
    /// Fills in what the messages of the worker's own commits tell. Those are oldest first.
    pub fn with_commits(self, own: &[&str]) -> Self {
        let main = own
            .iter()
            .min_by_key(|message| type_of(message).map_or(TYPES.len(), |(rank, _)| rank));
        let subject = text::one_line(
            main.and_then(|message| message.lines().next())
                .unwrap_or(&self.title),
            200,
        );
        Self {
            r#type: type_of(&subject)
                .map_or(TYPES[0], |(_, name)| name)
                .to_owned(),
            subject,
            ..self
        }
    }

    /// The messages to offer the project's commit-msg hook, best first. The worker's own have most
    /// likely passed it.
    pub fn drafts(
        &self,
        template: Option<&MessageTemplate>,
        convention: Convention,
        own: &[&str],
    ) -> Result<Vec<String>, String> {
        if let Some(template) = template {
            return template.render(self).map(|message| vec![message]);
        }
        let by_title = [convention, Convention::Conventional, Convention::Plain]
            .map(|way| way.subject(&self.r#type, &self.title));
        let cut_title: &str = if by_title[0].ends_with('…') {
            &self.title
        } else {
            ""
        };
        let body: String = fill(
            [cut_title, &text::clip(&self.summary, 2000)]
                .join("\n\n")
                .trim(),
        );
        let subjects = [&by_title[0], &self.subject, &by_title[1], &by_title[2]];
        let with_body =
            subjects.map(|subject| format!("{subject}\n\n{body}").trim_end().to_owned());
        let whole = own.iter().take(3).map(|message| message.trim().to_owned());
        let mut drafts = Vec::new();
        for draft in with_body
            .into_iter()
            .chain([by_title[0].clone()])
            .chain(whole)
        {
            drafts.extend(Some(draft).filter(|draft| !drafts.contains(draft)));
        }
        Ok(drafts)
    }
}

impl MessageTemplate {
    fn render(&self, values: &MessageValues) -> Result<String, String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_filter("wrap", fill);
        let message = environment.render_str(&self.0, Value::from(Serde(values)));
        let message =
            message.map_err(|error| format!("the template cannot be filled in: {error}"))?;
        Some(text::printable(message.trim()))
            .filter(|message| !message.is_empty())
            .ok_or_else(|| "the template gives an empty message".to_owned())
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
        match template.render(&MessageValues {
            id,
            block,
            title,
            summary,
            r#type,
            subject,
        }) {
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
        insta::assert_snapshot!(values.with_commits(&own).drafts(None, convention, &own).unwrap().join("\n--\n"), @"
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
        let (title, url) = (
            "word ".repeat(15) + "end",
            format!("https://example.com/{}", "a-b/".repeat(30)),
        );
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
        let refusals = ["{title}", "{{ name }}", "{% if", " "]
            .map(|source| MessageTemplate::try_from(source.to_owned()).unwrap_err());
        insta::assert_snapshot!(refusals.join("\n"), @"
        a value takes two braces: {{ title }}
        the template cannot be filled in: undefined value: `name` is undefined (in <string>:1); it may use id, block, title, summary, type, subject
        the template cannot be filled in: syntax error: unexpected end of input, expected expression (in <string>:1); it may use id, block, title, summary, type, subject
        the template gives an empty message; it may use id, block, title, summary, type, subject
        ");
    }
}
