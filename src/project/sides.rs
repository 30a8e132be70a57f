//! Tells a project's tests, and what runs them, from the code that they test.

use std::path::Path;

/// Folders that hold only tests, their fixtures and their snapshots.
#[rustfmt::skip]
const TEST_FOLDERS: [&str; 16] = [
    "test", "tests", "__tests__", "spec", "specs", "e2e", "testdata", "test_data", "test-data", "fixtures",
    "__fixtures__", "__mocks__", "snapshots", "__snapshots__", "testfixtures", "integrationtest",
];
/// Files that configure or start a test runner.
#[rustfmt::skip]
const RUNNER_FILES: [&str; 12] = [
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", "makefile", "gnumakefile",
    "justfile", "nextest.toml", "junit-platform.properties", "testng.xml",
];
/// The same, for those that come with several extensions.
#[rustfmt::skip]
const RUNNER_PREFIXES: [&str; 11] = [
    "jest.config.", "jest.setup.", "vitest.config.", "vitest.setup.", "vitest.workspace.", ".mocharc", "karma.conf.",
    "ava.config.", "playwright.config.", "cypress.config.", "setuptests.",
];
#[rustfmt::skip]
const SOURCE_EXTENSIONS: [&str; 27] = [
    "py", "pyx", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte", "rs", "go", "java", "kt",
    "scala", "groovy", "c", "cc", "cpp", "cs", "rb", "php", "swift", "ex", "sh",
];

fn lower_case_name(path: &Path) -> String {
    crate::files::name(path).to_lowercase()
}

/// Whether a path is a test, a fixture or a snapshot, by the conventions of Python, JavaScript, Rust, Go and the JVM.
pub fn is_test(path: &Path) -> bool {
    let name = lower_case_name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_in_a_test_folder =
        path.ancestors().skip(1).any(|folder| TEST_FOLDERS.contains(&lower_case_name(folder).as_str()));
    is_in_a_test_folder
        || extension == "snap"
        || (SOURCE_EXTENSIONS.contains(&extension)
            && (["test", "tests"].contains(&stem)
                || stem.starts_with("test_")
                || ["_test", "_tests", "_spec", ".test", ".spec", ".test-d"]
                    .iter()
                    .any(|ending| stem.ends_with(ending))))
}

/// Whether a path configures or starts a test runner, or is a script that one of `commands` names.
pub fn is_runner(path: &Path, commands: &[&str]) -> bool {
    let name = lower_case_name(path);
    let words =
        commands.iter().flat_map(|command| command.split(|c: char| c.is_whitespace() || "'\";&|()<>=".contains(c)));
    RUNNER_FILES.contains(&name.as_str())
        || RUNNER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || words.map(|word| word.trim_start_matches("./")).any(|word| !word.is_empty() && path.ends_with(word))
}

/// Whether a path is source code, and not what configures a tool or builds the project.
pub fn is_source(path: &Path) -> bool {
    let name = lower_case_name(path);
    let is_hidden = path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    let is_for_tools = is_hidden || name.contains(".config.") || ["setup.py", "build.rs"].contains(&name.as_str());
    !is_for_tools && name.rsplit_once('.').is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension))
}
