//! Builds the command-line arguments of agent programs.

use std::ffi::OsString;
use std::path::PathBuf;

/// `flag value`, or nothing if there is no value.
pub(super) fn flag_with(flag: &str, value: Option<&str>) -> Vec<OsString> {
    value
        .into_iter()
        .flat_map(|value| [flag.into(), value.into()])
        .collect()
}

/// `flag folder`, for each folder.
pub(super) fn flag_for_each<'p>(
    flag: &str,
    folders: impl IntoIterator<Item = &'p PathBuf>,
) -> Vec<OsString> {
    folders
        .into_iter()
        .flat_map(|folder| [flag.into(), folder.into()])
        .collect()
}

/// Splits `line` into arguments at white space.
pub(super) fn words(line: &str) -> Vec<OsString> {
    line.split_whitespace().map(OsString::from).collect()
}
