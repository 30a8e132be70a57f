//! What there is to look at in a delivery because of the files that it changes.

use std::path::{Path, PathBuf};

use crate::project::paths::is_under;
use crate::state::{Attention, AttentionKind, Place, Proof};

/// The files and folders that say what a forge's CI, or a project's own hooks, check.
const CI_PLACES: [&str; 16] = [
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab-ci.yml",
    ".circleci",
    ".buildkite",
    ".woodpecker",
    ".woodpecker.yml",
    ".travis.yml",
    ".ci",
    ".husky",
    ".pre-commit-config.yaml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
];
/// The most files of one kind that get an item.
const MOST_OF_A_KIND: usize = 5;

/// One file that a delivery changes.
#[derive(Clone, Debug, Default)]
pub struct TouchedFile {
    pub path: PathBuf,
    /// The first changed line, from 1.
    pub line: usize,
    /// How many lines are new or changed.
    pub size: usize,
    pub changes_code: bool,
    pub changes_the_runner: bool,
    pub changes_dependencies: bool,
    /// Lines of the base's tests are changed or removed, and not only added to.
    pub rewrites_tests: bool,
}

/// Lists what to look at in a delivery that touches `files`: the items of its `proof`, each with a
/// line, and the files that deserve a look whatever their tests say.
pub fn attention(files: &[TouchedFile], proof: Option<&Proof>) -> Vec<Attention> {
    let mut items: Vec<Attention> = proof.map(|it| it.attention.clone()).unwrap_or_default();
    for item in &mut items {
        let is_its_file = |file: &&TouchedFile| item.file.as_deref() == file.path.to_str();
        item.line = item
            .line
            .or(files.iter().find(is_its_file).map(|it| it.line));
    }

    let mut add = |kind: AttentionKind, sentence: &str, files: Vec<&TouchedFile>| {
        for file in files.into_iter().take(MOST_OF_A_KIND) {
            items.push(Attention::new(kind, sentence).at(&file.path, Some(file.line)));
        }
    };
    let (ci, others): (Vec<&TouchedFile>, Vec<&TouchedFile>) = files
        .iter()
        .partition(|file| is_under(&file.path, &CI_PLACES));
    let those = |is_meant: fn(&TouchedFile) -> bool| -> Vec<&TouchedFile> {
        others
            .iter()
            .copied()
            .filter(|file| is_meant(file))
            .collect()
    };
    add(
        AttentionKind::ChangedCi,
        "The block changes what CI or the hooks run; check that no check is lost.",
        ci,
    );
    add(
        AttentionKind::ChangedRunner,
        "The block changes what runs the tests; check that every test is still run, and can fail.",
        those(|file| file.changes_the_runner),
    );
    add(
        AttentionKind::ChangedDependencies,
        "The block changes the project's dependencies or packaging; check that it needs to.",
        without_lock_files(those(|file| {
            file.changes_dependencies || is_another_manifest(&file.path)
        })),
    );
    // A proof has run the old tests as they were, and says more of them.
    if proof.is_none() {
        add(
            AttentionKind::ChangedTests,
            "Old tests were changed, with no proof that they still hold; check each change.",
            those(|file| file.rewrites_tests && !file.changes_the_runner),
        );
    }
    items.sort_by_key(|item| item.kind);
    items
}

/// Where to begin reading a delivery that touches `files`: at its largest change of code.
pub fn main_place(files: &[TouchedFile]) -> Option<Place> {
    let is_own_code = |file: &TouchedFile| file.changes_code && !file.changes_dependencies;
    let file = files.iter().max_by_key(|it| (is_own_code(it), it.size))?;
    Some(Place {
        file: file.path.display().to_string(),
        line: file.line,
    })
}

/// Whether `path` lists dependencies for a toolchain whose files proof does not know.
fn is_another_manifest(path: &Path) -> bool {
    let names = crate::text::pattern!(concat!(
        r"(^|/)(deno\.jsonc?|[^/]+\.(cs|fs)proj|Directory\.Packages\.props|environment\.ya?ml|Podfile|",
        r"pubspec\.yaml|mix\.exs|Package\.swift|composer\.json|Gemfile|pom\.xml|",
        r"build\.gradle(\.kts)?|libs\.versions\.toml|vcpkg\.json|conanfile\.\w+|\.gitmodules)$",
    ));
    names.is_match(&path.to_string_lossy())
}

/// Leaves out the lock files, which only follow their manifests, unless there is nothing else.
fn without_lock_files(mut files: Vec<&TouchedFile>) -> Vec<&TouchedFile> {
    let is_a_lock = |path: &Path| {
        let name: String = crate::files::name(path);
        name.contains("lock") || name == "go.sum"
    };
    if files.iter().any(|file| !is_a_lock(&file.path)) {
        files.retain(|file| !is_a_lock(&file.path));
    }
    files
}
