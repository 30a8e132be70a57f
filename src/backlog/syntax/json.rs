//! JSON as people and agents write it, with errors that name the line.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::backlog::Document;
use crate::error::{Error, Result};

impl Document {
    /// Reads `part`, which is a slice of this document's text.
    pub fn parse<'a, T: Deserialize<'a>>(&self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|error| self.json_error(part, &error))
    }

    /// Splits the document into JSON values: the elements of an array, or else each of the values
    /// that follow one another, as in JSON Lines.
    pub fn records(&self) -> Result<Vec<&str>> {
        let values = serde_json::Deserializer::from_str(&self.text).into_iter::<&RawValue>();
        let mut records = Vec::new();
        for value in values {
            let value = value
                .map_err(|error| self.json_error(&self.text, &error))?
                .get();
            if value.starts_with('[') {
                let elements: Vec<&RawValue> = self.parse(value)?;
                records.extend(elements.into_iter().map(RawValue::get));
            } else {
                records.push(value);
            }
        }
        Ok(records)
    }

    /// Turns an error from parsing `part` into one that points at its place in the whole document.
    fn json_error(&self, part: &str, error: &serde_json::Error) -> Error {
        let line_start: usize = part
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let last_byte = part.trim_end().len().saturating_sub(1);
        let at = (line_start + error.column().saturating_sub(1)).min(last_byte);

        // serde_json's line and column count from the start of `part`, so they are cut off.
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

/// A JSON value of any type, as text. A number keeps its spelling, so that the id `27.10` is not
/// `27.1`. Null is empty, and an array of several values is a Markdown list.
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
        let Texts(texts) = Texts::deserialize(deserializer)?;
        let text = match &texts[..] {
            [only] => only.clone(),
            several => several.iter().map(|text| format!("- {text}\n")).collect(),
        };
        Ok(Self(text))
    }
}

/// A list of texts, which may also be written as one text or as null. Blank texts are left out.
#[derive(Debug, Default)]
pub struct Texts(pub Vec<String>);

impl Texts {
    fn from_raw(raw: &RawValue) -> serde_json::Result<Self> {
        let parts: Vec<&RawValue> = if raw.get().starts_with('[') {
            serde_json::from_str(raw.get())?
        } else {
            vec![raw]
        };
        let mut texts = Vec::new();
        for part in parts {
            let text = Text::from_raw(part)?;
            if !text.trim().is_empty() {
                texts.push(text);
            }
        }
        Ok(Self(texts))
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?;
        Self::from_raw(raw).map_err(D::Error::custom)
    }
}
