//! Tells a project's tests, and what runs them, from the code that they test. It works on names and
//! texts alone.

mod commands;
pub mod hunks;
pub mod locks;
pub mod manifest;
mod members;
pub mod renames;
pub mod rust;
pub mod workspace;

use std::path::{Path, PathBuf};

pub use self::commands::{is_module, scripts_named, test_scripts_in};
use self::manifest::ManifestFormat;
use super::Workflow;
use super::instructions::is_instruction;
use super::paths::is_under;

/// Folders that hold only tests, their fixtures and their snapshots.
#[rustfmt::skip]
const TEST_FOLDERS: [&str; 15] = [
    "test", "tests", "__tests__", "e2e", "testdata", "test_data", "test-data", "__fixtures__",
    "__mocks__", "__snapshots__", "testfixtures", "integrationtest", "androidtest", "commontest",
    "proptest-regressions",
];
/// Folders that hold only tests when they are at the top of a repository. Further down, source code
/// in one may be the product's own.
const DOUBTFUL_FOLDERS: [&str; 6] = [
    "spec",
    "specs",
    "fixtures",
    "snapshots",
    "testing",
    "golden",
];
/// Files that configure or start a test runner.
#[rustfmt::skip]
const RUNNER_FILES: [&str; 16] = [
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini",
    "noxfile.py", "makefile", "sitecustomize.py", "gnumakefile", "justfile", "nextest.toml",
    "junit-platform.properties", "testng.xml", "maven.config", ".npmrc",
];
/// How the names of a test runner's files begin, for those that come with several extensions.
#[rustfmt::skip]
const RUNNER_PREFIXES: [&str; 14] = [
    "jest.config.", "jest.setup.", "vitest.config.", "vitest.setup.", "vitest.workspace.",
    ".mocharc", "karma.conf.", "ava.config.", "playwright.config.", "cypress.config.",
    "setuptests.", ".taprc", "taskfile.", "mocha.opts",
];
/// Files that only say which packages are needed.
#[rustfmt::skip]
const DEPENDENCY_FILES: [&str; 11] = [
    "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "go.mod",
    "go.sum", "go.work", "pipfile", "setup.py", "libs.versions.toml", "gradle.lockfile",
];
#[rustfmt::skip]
const SOURCE_EXTENSIONS: [&str; 27] = [
    "py", "pyx", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte", "rs", "go",
    "java", "kt", "scala", "groovy", "c", "cc", "cpp", "cs", "rb", "php", "swift", "ex", "sh",
];

/// What a file is to the tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Docs, the scaffold and the bookkeeping, which are on neither side.
    Neither,
    /// A test, a fixture or a snapshot.
    Test,
    /// A file that configures or starts the test runner.
    Runner,
    Code,
    /// Code that may have tests inside it.
    Rust,
    /// A list of the packages that are needed, or their lock file.
    Dependencies,
    /// A file that has both the dependencies and the runner's settings.
    Manifest(ManifestFormat),
}

/// Knows the side of each path, for one project and its test commands.
pub struct Sides<'a> {
    pub workflow: &'a Workflow,
    /// The scripts that the commands run.
    pub scripts: Vec<PathBuf>,
}

impl Sides<'_> {
    /// Says which side a path is on. The first rule that fits decides.
    pub fn of(&self, path: &Path) -> Side {
        let layout = self.workflow.layout;
        if layout.is_bookkeeping(path)
            || (layout.is_scaffold(path) && !is_source(path))
            || is_under(path, &[layout.playbook])
        {
            return Side::Neither;
        }

        let configured = self.workflow.gate.tests.as_ref();
        if configured.is_some_and(|tests| tests.excludes(path)) {
            return Side::Code;
        }
        let is_script = self.scripts.iter().any(|script| script == path);
        if is_runner(path) || (is_script && !is_test(path)) {
            return Side::Runner;
        }

        let name = lower_case_name(path);
        let is_requirements =
            name.ends_with(".txt") && path.to_string_lossy().contains("requirements");
        let is_listed = configured.and_then(|tests| tests.includes(path));
        if is_script || is_listed.unwrap_or_else(|| is_test(path)) {
            return if is_requirements {
                Side::Dependencies
            } else {
                Side::Test
            };
        }

        let is_doc = self.workflow.gate.docs.covers_strictly(path)
            || is_readme_or_changelog(path)
            || (is_instruction(path) && name.ends_with(".md"));
        if is_doc {
            Side::Neither
        } else if let Some(format) = ManifestFormat::of(&name) {
            Side::Manifest(format)
        } else if is_requirements
            || name.ends_with(".lock")
            || DEPENDENCY_FILES.contains(&name.as_str())
        {
            Side::Dependencies
        } else if name.ends_with(".rs") {
            Side::Rust
        } else {
            Side::Code
        }
    }
}

fn lower_case_name(path: &Path) -> String {
    crate::files::name(path).to_lowercase()
}

/// Whether a path is a test, a fixture or a snapshot, by the conventions of Python, JavaScript,
/// Rust, Go and the JVM.
fn is_test(path: &Path) -> bool {
    if is_in_jvm_main(path) {
        return false;
    }
    let name = crate::files::name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_source = SOURCE_EXTENSIONS.contains(&extension);
    let is_test_folder = |folder: &Path| {
        let name = lower_case_name(folder);
        let is_at_the_top = folder.parent() == Some(Path::new(""));
        TEST_FOLDERS.contains(&name.as_str())
            || (DOUBTFUL_FOLDERS.contains(&name.as_str()) && (is_at_the_top || !is_source))
    };
    is_named_like_a_test(stem, extension) || path.ancestors().skip(1).any(is_test_folder)
}

/// Whether a path is where Maven and Gradle keep the product, whatever its packages and classes are
/// called.
fn is_in_jvm_main(path: &Path) -> bool {
    let path = format!("/{}", path.display());
    path.contains("/src/main/")
        && ["java", "kotlin", "scala", "resources"]
            .iter()
            .any(|folder| path.contains(&format!("/main/{folder}/")))
}

fn is_named_like_a_test(stem: &str, extension: &str) -> bool {
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
    match extension {
        "snap" | "golden" | "bats" => true,
        "go" => stem.ends_with("_test"),
        "java" | "kt" | "scala" | "groovy" => ends_with_any(&["Test", "Tests", "IT", "Spec"]),
        _ if SOURCE_EXTENSIONS.contains(&extension) => {
            ["test", "tests"].contains(&stem)
                || stem.starts_with("test_")
                || stem.starts_with("test-")
                || ends_with_any(&[
                    "_test", "_tests", "_spec", "-test", ".test", ".spec", ".test-d", ".cy",
                ])
        }
        _ => false,
    }
}

/// Whether a path is a project's README, changelog or the like, in a markup other than Markdown.
fn is_readme_or_changelog(path: &Path) -> bool {
    let name = lower_case_name(path);
    let (stem, extension) = name.split_once('.').unwrap_or((&name, ""));
    if !["rst", "adoc", "txt"].contains(&extension) {
        return false;
    }
    let is_at_the_top: bool = path.parent() == Some(Path::new(""));
    stem == "readme"
        || (is_at_the_top
            && ["changelog", "changes", "history", "news", "contributing"].contains(&stem))
}

/// Whether a file's name shows that it configures or starts a test runner.
fn is_runner(path: &Path) -> bool {
    let name = lower_case_name(path);
    RUNNER_FILES.contains(&name.as_str())
        || RUNNER_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        || path.ends_with(".cargo/config.toml")
}

/// Whether a path is source code, and not what configures a tool or builds the project.
pub fn is_source(path: &Path) -> bool {
    let name = lower_case_name(path);
    let is_hidden = path
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."));
    let is_for_tools =
        is_hidden || name.contains(".config.") || ["setup.py", "build.rs"].contains(&name.as_str());
    !is_for_tools
        && name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::{Layout, Prompts};

    fn assert_sides(settings: &str, expected: &[(Side, &str)]) {
        let workflow = &Workflow::parse(settings, &Prompts::built_in(Layout::TOP_LEVEL)).unwrap();
        let sides = Sides {
            workflow,
            scripts: vec!["run.sh".into()],
        };
        for (side, paths) in expected {
            for path in paths.split(' ') {
                assert_eq!(sides.of(Path::new(path)), *side, "{path}");
            }
        }
    }

    #[test]
    fn the_conventions_of_each_language() {
        assert_sides(
            "",
            &[
                (
                    Side::Test,
                    "tests/data/a.md pkg/test_a.py a/b_test.go a/testdata/x \
                     src/a.test.tsx src/__snapshots__/a.snap",
                ),
                (
                    Side::Test,
                    "app/src/test/java/A.java src/a/tests.rs src/snapshots/a.snap \
                     spec/a.js test.js",
                ),
                (
                    Side::Runner,
                    "tests/conftest.py pytest.ini Makefile web/jest.config.ts run.sh \
                     .cargo/config.toml",
                ),
                (
                    Side::Code,
                    "contest.py latest.js test_helper.go src/main/java/test/ATest.java \
                     src/specs/a.py lib/run.sh",
                ),
                (
                    Side::Dependencies,
                    "Cargo.lock go.mod requirements/dev.txt tests/requirements.txt",
                ),
                (
                    Side::Neither,
                    "README.md api/README.rst CHANGES.txt docs/conf.py AGENTS.md logs/a-session.md",
                ),
            ],
        );
    }

    #[test]
    fn a_project_can_name_its_own() {
        assert_sides(
            "gate.tests = ['checks/']",
            &[
                (Side::Test, "checks/a"),
                (Side::Code, "test/a.py"),
                (Side::Runner, "conftest.py"),
            ],
        );
        assert_sides(
            "gate.tests = ['!run.sh', '!lib/test/']",
            &[
                (Side::Code, "run.sh lib/test/a.py"),
                (Side::Test, "tests/a"),
            ],
        );
    }
}
