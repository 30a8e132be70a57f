//! JSON as people and agents write it, with errors that name the line.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::Document;
use crate::error::{Error, Result};

impl Document {
    /// Reads `part`, which is a slice of this document's text.
    pub(super) fn parse<'a, T: Deserialize<'a>>(&self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|error| self.json_error(part, &error))
    }

    /// The elements of an array, or else each of the values that follow one another, as in JSON
    /// Lines.
    pub(super) fn records(&self) -> Result<Vec<&str>> {
        let values = serde_json::Deserializer::from_str(&self.text).into_iter::<&RawValue>();
        let mut records = Vec::new();
        for value in values {
            let value = value
                .map_err(|error| self.json_error(&self.text, &error))?
                .get();
            if value.starts_with('[') {
                records.extend(
                    self.parse::<Vec<&RawValue>>(value)?
                        .into_iter()
                        .map(RawValue::get),
                );
            } else {
                records.push(value);
            }
        }
        Ok(records)
    }

    /// An error at the start of `part`, which is a slice of this document's text.
    pub(super) fn error_in(&self, part: &str, message: &str) -> Error {
        self.error_at(self.offset_of(part), message)
    }

    fn offset_of(&self, part: &str) -> usize {
        part.as_ptr()
            .addr()
            .saturating_sub(self.text.as_ptr().addr())
    }

    fn json_error(&self, part: &str, error: &serde_json::Error) -> Error {
        let line: usize = part
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let at =
            (line + error.column().saturating_sub(1)).min(part.trim_end().len().saturating_sub(1));
        // Its own line and column count from the start of `part`.
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        let message = format!(
            "cannot read this JSON: {}",
            crate::text::one_line(cause, 300)
        );
        self.error_at(self.offset_of(part) + at, message)
    }
}

/// A value of any type, as text. A number keeps its spelling, so that the id `27.10` is not `27.1`.
#[derive(Debug, Default)]
pub struct Text(pub String);

impl Text {
    fn from_raw(raw: &RawValue) -> serde_json::Result<String> {
        match raw.get() {
            "null" => Ok(String::new()),
            quoted if quoted.starts_with('"') => serde_json::from_str(quoted),
            other => Ok(other.to_owned()),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match &Texts::deserialize(deserializer)?.0[..] {
            [only] => only.clone(),
            several => several.iter().map(|text| format!("- {text}\n")).collect(),
        }))
    }
}

/// A list of texts, which may be written as one text or as null.
#[derive(Debug, Default)]
pub struct Texts(pub Vec<String>);

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?;
        let parts = if raw.get().starts_with('[') {
            serde_json::from_str(raw.get())
        } else {
            Ok(vec![raw])
        };
        let texts = parts.and_then(|parts| {
            parts
                .into_iter()
                .map(Text::from_raw)
                .collect::<Result<Vec<_>, _>>()
        });
        Ok(Self(
            texts
                .map_err(D::Error::custom)?
                .into_iter()
                .filter(|text| !text.trim().is_empty())
                .collect(),
        ))
    }
}
