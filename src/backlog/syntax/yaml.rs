//! Reads single keys of front matter and settings files, whose YAML is often invalid as a whole.

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

/// The values of one top-level key: none if it is missing or empty, and several if it is a list.
///
/// A line such as `assignee: @name` would spoil the whole document. So each key is parsed alone,
/// and one that is invalid even so, such as `title: Fix: this`, is taken as it is written.
pub fn field(yaml: &str, key: &str) -> Vec<String> {
    let value_on = |line: &str| {
        line.strip_prefix(key)?
            .trim_start()
            .strip_prefix(':')
            .map(String::from)
    };
    let mut lines = yaml.lines();
    let Some(mut written) = lines.find_map(value_on) else {
        return Vec::new();
    };
    let continuation =
        lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '-', '#', ']']));
    written.extend(continuation.flat_map(|line| ["\n", line]));

    // YAML forbids the tabs that editors indent with.
    let values = scalars(&format!("value: {}\n", written.replace('\t', "  ")));
    values
        .unwrap_or_else(|| vec![written.trim().to_owned()])
        .into_iter()
        .filter(|value| !value.is_empty())
        .collect()
}

/// The values of a key that should be a list, though it may be plain text with commas.
pub fn list(yaml: &str, key: &str) -> Vec<String> {
    let values = field(yaml, key);
    let parts = values.iter().flat_map(|value| value.split([',', '\n']));
    let parts = parts.map(|part| part.trim_matches(['[', ']', '"', '\'', '-', ' ', '\t']));
    parts
        .filter(|part| !part.is_empty())
        .map(String::from)
        .collect()
}

/// The text or the flat list that a document's one key has. None if the document is invalid, or the
/// key has anything else.
///
/// Reading events keeps the spelling of `007`, and neither recurses nor expands aliases.
fn scalars(document: &str) -> Option<Vec<String>> {
    let mut parser = Parser::new_from_str(document);
    let mut values = Vec::new();
    let mut in_mapping = false;
    let mut in_list = false;
    loop {
        match parser.next_token().ok()?.0 {
            // The first scalar is the key.
            Event::StreamEnd => return Some(values.into_iter().skip(1).collect()),
            Event::Scalar(text, TScalarStyle::Plain, ..) if matches!(&*text, "~" | "null") => {}
            Event::Scalar(text, ..) => values.push(text.trim().to_owned()),
            Event::MappingStart(..) if !in_mapping => in_mapping = true,
            Event::SequenceStart(..) if !in_list => in_list = true,
            Event::MappingStart(..) | Event::SequenceStart(..) | Event::Alias(_) => return None,
            _ => {}
        }
    }
}
