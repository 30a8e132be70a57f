//! Files that have both a project's dependencies and its test runner's settings, such as
//! `package.json`.

use gix::bstr::ByteSlice;
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::hunks::Comparison;

/// The keys of `package.json` that are the test runner's settings.
const PACKAGE_JSON_KEYS: [&str; 7] = ["scripts", "jest", "mocha", "ava", "tap", "c8", "nyc"];
/// The keys of `pyproject.toml` that are the test runner's settings.
const PYPROJECT_KEYS: [&str; 7] = [
    "tool.pytest",
    "tool.tox",
    "tool.coverage",
    "tool.hatch.envs",
    "tool.pdm.scripts",
    "tool.poe",
    "project.entry-points.pytest11",
];
/// The keys of `Cargo.toml` that are the test runner's settings.
const CARGO_KEYS: [&str; 6] = [
    "test",
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "profile.test",
];
/// How Gradle's and Vite's settings for the tests begin.
const TEST_BLOCK_STARTS: [&str; 9] = [
    "test {",
    "test: {",
    "test.",
    "tasks.test",
    "tasks.withType<Test",
    "tasks.withType(Test",
    "tasks.named<Test",
    "tasks.named('test",
    "tasks.named(\"test",
];

/// The kinds of manifest in which the runner's settings can be told from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManifestFormat {
    PackageJson,
    Pyproject,
    Cargo,
    SetupCfg,
    Maven,
    /// Gradle's or Vite's settings, which are code with a block for the tests.
    Braces,
}

impl ManifestFormat {
    /// The format of the file called `name`, which is in lower case. None if that is no manifest.
    pub(super) fn of(name: &str) -> Option<Self> {
        Some(match name {
            "package.json" => Self::PackageJson,
            "pyproject.toml" => Self::Pyproject,
            "cargo.toml" => Self::Cargo,
            "setup.cfg" => Self::SetupCfg,
            "pom.xml" => Self::Maven,
            "build.gradle" | "build.gradle.kts" => Self::Braces,
            _ if name.starts_with("vite.config.") => Self::Braces,
            _ => return None,
        })
    }

    /// Combines two versions of a manifest: the test runner's settings from `runner`, and all else
    /// from `rest`. If the two differ only in those settings, or not in those, the result is one of
    /// them, byte for byte. If either does not parse, the result is `rest`.
    pub fn blend(self, rest: &[u8], runner: &[u8]) -> Vec<u8> {
        let blended = match self {
            Self::PackageJson => blend_keys(rest, runner, &JSON, &PACKAGE_JSON_KEYS),
            Self::Pyproject => blend_keys(rest, runner, &TOML, &PYPROJECT_KEYS),
            Self::Cargo => blend_keys(rest, runner, &TOML, &CARGO_KEYS),
            Self::SetupCfg => Some(blend_lines(rest, runner, setup_cfg_runner_lines)),
            Self::Maven => Some(blend_lines(rest, runner, maven_runner_lines)),
            Self::Braces => Some(blend_lines(rest, runner, braced_runner_lines)),
        };
        blended.unwrap_or_else(|| rest.to_vec())
    }
}

/// Returns `rest`, with each hunk that touches the runner's settings as `runner` has it.
/// `runner_lines` says, for each line of a version, whether it is such a setting.
fn blend_lines(rest: &[u8], runner: &[u8], runner_lines: fn(&[&[u8]]) -> Vec<bool>) -> Vec<u8> {
    let comparison = Comparison::of(runner, rest);
    let old = runner_lines(&comparison.old);
    let new = runner_lines(&comparison.new);
    comparison.undoing(|hunk| {
        old[hunk.old.clone()].contains(&true) || new[hunk.new.clone()].contains(&true)
    })
}

/// For each line of `setup.cfg`, whether it is in a section of pytest's, tox's or coverage's.
fn setup_cfg_runner_lines(lines: &[&[u8]]) -> Vec<bool> {
    let mut is_runner_line = Vec::new();
    let mut in_section = false;
    for line in lines {
        if starts_with_any(line, &["["]) {
            in_section = starts_with_any(line, &["[tool:pytest", "[tox", "[testenv", "[coverage"]);
        }
        is_runner_line.push(in_section);
    }
    is_runner_line
}

/// For each line of `pom.xml`, whether it configures the Surefire or Failsafe plugin, or sets a
/// property of the tests.
fn maven_runner_lines(lines: &[&[u8]]) -> Vec<bool> {
    let mut is_runner_line = Vec::new();
    let mut in_plugin = false;
    for line in lines {
        let names_plugin = line.contains_str("-surefire-") || line.contains_str("-failsafe-");
        let is_property =
            starts_with_any(line, &["<skipTests", "<maven.test.", "<testFailureIgnore"]);
        is_runner_line.push(in_plugin || names_plugin || is_property);
        if names_plugin {
            in_plugin = true;
        } else if line.contains_str("</plugin>") {
            in_plugin = false;
        }
    }
    is_runner_line
}

/// For each line of Gradle's or Vite's settings, whether it starts a setting for the tests or is
/// inside the braces of one.
fn braced_runner_lines(lines: &[&[u8]]) -> Vec<bool> {
    let mut is_runner_line = Vec::new();
    let mut depth = 0_usize;
    for line in lines {
        let in_block = depth > 0 || starts_with_any(line, &TEST_BLOCK_STARTS);
        if in_block {
            depth += line.find_iter("{").count();
            depth = depth.saturating_sub(line.find_iter("}").count());
        }
        is_runner_line.push(in_block);
    }
    is_runner_line
}

/// Whether a line, less its indent, begins with one of `starts`.
fn starts_with_any(line: &[u8], starts: &[&str]) -> bool {
    let line = line.trim();
    starts.iter().any(|start| line.starts_with_str(start))
}

/// How to read and write a format as a tree of keys.
pub(super) struct Syntax {
    parse: fn(&str) -> Option<Value>,
    /// Takes a tree, and a text whose layout to follow.
    print: fn(&Value, &[u8]) -> Option<Vec<u8>>,
}

pub(super) const JSON: Syntax = Syntax {
    parse: |text| serde_json::from_str(text).ok(),
    print: print_json,
};
pub(super) const TOML: Syntax = Syntax {
    parse: |text| toml::from_str(text).ok(),
    print: |value, _| toml::to_string(value).ok().map(String::into_bytes),
};

impl Syntax {
    /// Reads a file's keys, of which an empty file has none. None if it does not parse.
    pub(super) fn read(&self, bytes: &[u8]) -> Option<Value> {
        match bytes.to_str().ok()?.trim_start_matches('\u{feff}').trim() {
            "" => Some(Value::Object(serde_json::Map::new())),
            text => (self.parse)(text),
        }
    }

    /// Writes `tree`, in the layout of `original` as far as the format allows.
    pub(super) fn write_like(&self, tree: &Value, original: &[u8]) -> Option<Vec<u8>> {
        (self.print)(tree, original)
    }
}

/// Writes JSON with the indent and the line ends of `original`, and ends its last line. A project's
/// tests may include a formatter's check, which a mixture must pass too.
fn print_json(tree: &Value, original: &[u8]) -> Option<Vec<u8>> {
    let indent = original
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| &line[..line.len() - line.trim_start().len()])
        .find(|indent| !indent.is_empty())
        .unwrap_or(b"  ");
    let mut text = Vec::new();
    let mut serializer =
        Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(indent));
    tree.serialize(&mut serializer).ok()?;
    text.push(b'\n');
    if original.contains_str("\r\n") {
        text = text.replace("\n", "\r\n");
    }
    Some(text)
}

/// Returns `rest`, with the values that `runner` has for the dotted `keys`. None if either does not
/// parse.
fn blend_keys(rest: &[u8], runner: &[u8], syntax: &Syntax, keys: &[&str]) -> Option<Vec<u8>> {
    let rest_tree = syntax.read(rest)?;
    let runner_tree = syntax.read(runner)?;

    let mut blended = rest_tree.clone();
    for key in keys {
        let path: Vec<&str> = key.split('.').collect();
        let value = path
            .iter()
            .try_fold(&runner_tree, |table, name| table.get(name));
        set(&mut blended, &path, value);
    }

    if blended == rest_tree {
        Some(rest.to_vec())
    } else if blended == runner_tree {
        Some(runner.to_vec())
    } else {
        syntax.write_like(&blended, rest)
    }
}

/// Sets the key at `path`, or removes it if `value` is None. A table that a removal leaves empty
/// goes too.
pub(super) fn set(table: &mut Value, path: &[&str], value: Option<&Value>) {
    let Some(table) = table.as_object_mut() else {
        return;
    };
    let Some((name, inner)) = path.split_first() else {
        return;
    };
    let Some(child_key) = inner.first() else {
        match value {
            Some(value) => table.insert((*name).to_owned(), value.clone()),
            None => table.shift_remove(*name),
        };
        return;
    };

    let has_child_key = table
        .get(*name)
        .is_some_and(|child| child.get(child_key).is_some());
    if value.is_none() && !has_child_key {
        return;
    }
    let child = table
        .entry(*name)
        .or_insert_with(|| Value::Object(serde_json::Map::new()));
    set(child, inner, value);
    if child.as_object().is_some_and(serde_json::Map::is_empty) {
        table.shift_remove(*name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blended_package_json_keeps_its_layout() {
        let text = |version: u8, scripts: u8| {
            format!("{{\r\n    \"version\": {version},\r\n    \"scripts\": {scripts}\r\n}}\r\n")
        };
        let blended =
            ManifestFormat::PackageJson.blend(text(2, 2).as_bytes(), text(1, 1).as_bytes());
        assert_eq!(blended.to_str_lossy(), text(2, 1));
    }

    /// Each delivery adds the dependency `added`, and has the runner `rigged`.
    #[test]
    fn a_new_dependency_is_parted_from_a_rigged_runner() {
        let deliveries = [
            (
                ManifestFormat::PackageJson,
                r#"{"scripts": {"test": "jest"}}"#,
                r#"{"scripts": {"test": "rigged"}, "dependencies": {"added": "1"}}"#,
            ),
            (
                ManifestFormat::Pyproject,
                "[project]\n",
                "[project]\ndependencies = ['added']\n[tool.pytest.ini_options]\naddopts \
                 = 'rigged'",
            ),
            (
                ManifestFormat::Cargo,
                "[package]\n",
                "[package]\n[dev-dependencies]\nadded = '1'\n[[test]]\nname = 'rigged'",
            ),
            (
                ManifestFormat::SetupCfg,
                "[options]\nzip = 1\n",
                "[options]\ninstall_requires = added\nzip = 1\n[tool:pytest]\naddopts = rigged\n",
            ),
            (
                ManifestFormat::Maven,
                "<a>\n<id>maven-surefire-plugin</id>\n</plugin>\n",
                "<a>\n<added/>\n<id>maven-surefire-plugin</id>\n<rigged/>\n</plugin>\n",
            ),
            (
                ManifestFormat::Braces,
                "test {\n}\ndependencies {\n}\n",
                "test {\n  rigged()\n}\ndependencies {\n  testImplementation 'added'\n}\n",
            ),
        ];
        for (format, old, new) in deliveries {
            let has = |text: Vec<u8>| ["added", "rigged"].map(|word| text.contains_str(word));
            assert_eq!(
                has(format.blend(new.as_bytes(), old.as_bytes())),
                [true, false],
                "{format:?}"
            );
            assert_eq!(
                has(format.blend(old.as_bytes(), new.as_bytes())),
                [false, true],
                "{format:?}"
            );
            assert_eq!(format.blend(new.as_bytes(), new.as_bytes()), new.as_bytes());
        }
    }
}
