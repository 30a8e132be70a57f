//! Files that have both a project's dependencies and its test runner's settings, such as
//! `package.json`.

use gix::bstr::ByteSlice;
use serde_json::Value;

use super::hunks::Comparison;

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
    /// `name` is in lower case.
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

    /// `rest`, with the runner's settings of `runner` in place of its own. If the two differ only
    /// in those, or not in those, it is one of them, byte for byte. One that does not parse has no
    /// runner's settings.
    pub fn blend(self, rest: &[u8], runner: &[u8]) -> Vec<u8> {
        let blended = match self {
            Self::PackageJson => blend_keys(
                rest,
                runner,
                &JSON,
                &["scripts", "jest", "mocha", "ava", "tap", "c8", "nyc"],
            ),
            Self::Pyproject => {
                let keys = [
                    "tool.pytest",
                    "tool.tox",
                    "tool.coverage",
                    "tool.hatch.envs",
                    "tool.pdm.scripts",
                    "tool.poe",
                    "project.entry-points.pytest11",
                ];
                blend_keys(rest, runner, &TOML, &keys)
            }
            Self::Cargo => {
                let keys = [
                    "test",
                    "package.autotests",
                    "lib.test",
                    "lib.doctest",
                    "lib.harness",
                    "profile.test",
                ];
                blend_keys(rest, runner, &TOML, &keys)
            }
            Self::SetupCfg | Self::Maven | Self::Braces => Some(self.blend_lines(rest, runner)),
        };
        blended.unwrap_or_else(|| rest.to_vec())
    }

    fn blend_lines(self, rest: &[u8], runner: &[u8]) -> Vec<u8> {
        let both = Comparison::of(runner, rest);
        let [old, new] = [&both.old, &both.new].map(|lines| self.runners_lines(lines));
        both.undoing(|hunk| {
            old[hunk.old.clone()].contains(&true) || new[hunk.new.clone()].contains(&true)
        })
    }

    /// For each line, whether it is a setting of the test runner's.
    fn runners_lines(self, lines: &[&[u8]]) -> Vec<bool> {
        let (mut is_inside, mut depth) = (false, 0_usize);
        let classify = |line: &&[u8]| {
            let (line, was_inside) = (line.trim(), is_inside);
            let begins = |starts: &[&str]| starts.iter().any(|start| line.starts_with_str(start));
            match self {
                Self::SetupCfg if begins(&["["]) => {
                    is_inside = begins(&["[tool:pytest", "[tox", "[testenv", "[coverage"])
                }
                Self::Maven
                    if line.contains_str("-surefire-") || line.contains_str("-failsafe-") =>
                {
                    is_inside = true
                }
                Self::Maven if line.contains_str("</plugin>") => is_inside = false,
                Self::Braces
                    if is_inside
                        || begins(&[
                            "test {",
                            "test: {",
                            "test.",
                            "tasks.test",
                            "tasks.withType<Test",
                            "tasks.withType(Test",
                            "tasks.named<Test",
                            "tasks.named('test",
                            "tasks.named(\"test",
                        ]) =>
                {
                    depth = (depth + line.find_iter("{").count())
                        .saturating_sub(line.find_iter("}").count());
                    is_inside = depth > 0;
                    return true;
                }
                _ => {}
            }
            is_inside
                || (self == Self::Maven
                    && (was_inside
                        || begins(&["<skipTests", "<maven.test.", "<testFailureIgnore"])))
        };
        lines.iter().map(classify).collect()
    }
}

/// How to read and write a format as a tree of keys.
struct Syntax {
    read: fn(&str) -> Option<Value>,
    write: fn(&Value) -> Option<String>,
}

const JSON: Syntax = Syntax {
    read: |text| serde_json::from_str(text).ok(),
    write: |value| serde_json::to_string_pretty(value).ok(),
};
const TOML: Syntax = Syntax {
    read: |text| toml::from_str(text).ok(),
    write: |value| toml::to_string(value).ok(),
};

/// None if either does not parse.
fn blend_keys(rest: &[u8], runner: &[u8], syntax: &Syntax, keys: &[&str]) -> Option<Vec<u8>> {
    let read = |bytes: &[u8]| match bytes.to_str().ok()?.trim_start_matches('\u{feff}').trim() {
        "" => Some(Value::Object(serde_json::Map::new())),
        text => (syntax.read)(text),
    };
    let (own, other) = (read(rest)?, read(runner)?);
    let mut blended = own.clone();
    for key in keys {
        let path: Vec<&str> = key.split('.').collect();
        set(
            &mut blended,
            &path,
            path.iter().try_fold(&other, |table, name| table.get(name)),
        );
    }
    Some(if blended == own {
        rest.to_vec()
    } else if blended == other {
        runner.to_vec()
    } else {
        (syntax.write)(&blended)?.into()
    })
}

/// Sets or removes the key at `path`. A table that a removal leaves empty goes too.
fn set(table: &mut Value, path: &[&str], value: Option<&Value>) {
    let (Some(table), Some((name, inner))) = (table.as_object_mut(), path.split_first()) else {
        return;
    };
    if inner.is_empty() {
        match value {
            Some(value) => table.insert((*name).to_owned(), value.clone()),
            None => table.shift_remove(*name),
        };
    } else if value.is_some()
        || table
            .get(*name)
            .is_some_and(|child| child.get(inner[0]).is_some())
    {
        let child = table
            .entry(*name)
            .or_insert_with(|| Value::Object(serde_json::Map::new()));
        set(child, inner, value);
        if child.as_object().is_some_and(serde_json::Map::is_empty) {
            table.shift_remove(*name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
                "[project]\ndependencies = ['added']\n[tool.pytest.ini_options]\naddopts = 'rigged'",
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
