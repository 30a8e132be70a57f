//! Lenient readers of JSON, Markdown and YAML, which the readers of the formats share.

pub mod json;
pub mod markdown;
pub mod yaml;
