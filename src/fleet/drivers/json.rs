//! Reads values out of the JSON that agent programs print, where any field may be missing.

use serde_json::Value;

use crate::text;

/// The text of a JSON string. Empty if `value` is anything else.
pub(super) fn string_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The sum of the numbers under `keys` in `object`. A missing number counts as 0.
pub(super) fn sum(object: &Value, keys: &[&str]) -> u64 {
    keys.iter()
        .filter_map(|key| object[key].as_u64())
        .fold(0, u64::saturating_add)
}

/// One line that names a tool, with the command or file in its `input`.
pub(super) fn describe_tool(tool: &str, input: &Value) -> String {
    let keys = [
        "command",
        "file_path",
        "filePath",
        "pattern",
        "path",
        "url",
        "query",
        "description",
    ];
    let subject = keys
        .iter()
        .find_map(|key| input[key].as_str())
        .unwrap_or_default();
    text::one_line(&format!("{tool} {subject}"), 200)
}
