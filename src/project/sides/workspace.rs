//! Reads and writes the list of members in each kind of file that declares a workspace.

use gix::bstr::ByteSlice;
use serde_json::Value;
use yaml_rust2::YamlLoader;

use super::manifest::{JSON, Syntax, TOML, set};
use super::members::Members;

/// The kinds of file that declare a workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkspaceFormat {
    PackageJson,
    Pnpm,
    Cargo,
    Uv,
    Go,
}

const CARGO_TABLE: [&str; 1] = ["workspace"];
const UV_TABLE: [&str; 3] = ["tool", "uv", "workspace"];

impl WorkspaceFormat {
    /// The format of the file called `name`. None if no such file declares a workspace.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name {
            "package.json" => Self::PackageJson,
            "pnpm-workspace.yaml" => Self::Pnpm,
            "Cargo.toml" => Self::Cargo,
            "pyproject.toml" => Self::Uv,
            "go.work" => Self::Go,
            _ => return None,
        })
    }

    /// The name of the file that makes a folder a package.
    pub fn manifest(self) -> &'static str {
        match self {
            Self::PackageJson | Self::Pnpm => "package.json",
            Self::Cargo => "Cargo.toml",
            Self::Uv => "pyproject.toml",
            Self::Go => "go.mod",
        }
    }

    /// The names of the files that may lock the dependencies of all the members.
    pub fn lock_files(self) -> &'static [&'static str] {
        match self {
            Self::PackageJson => &[
                "package-lock.json",
                "npm-shrinkwrap.json",
                "yarn.lock",
                "bun.lock",
                "bun.lockb",
            ],
            Self::Pnpm => &["pnpm-lock.yaml"],
            Self::Cargo => &["Cargo.lock"],
            Self::Uv => &["uv.lock"],
            Self::Go => &["go.work.sum"],
        }
    }

    /// Reads the members from a file's text, which may be empty. None if it does not parse.
    pub fn read(self, text: &[u8]) -> Option<Members> {
        let mut defaults = None;
        let mut has_cargo_table = false;
        let patterns = match self {
            Self::PackageJson => {
                let tree = JSON.read(text)?;
                let workspaces = &tree["workspaces"];
                strings(workspaces.get("packages").unwrap_or(workspaces))
            }
            Self::Pnpm => pnpm_patterns(text.to_str().ok()?)?,
            Self::Cargo => {
                let tree = TOML.read(text)?;
                defaults = cargo_defaults(&tree);
                has_cargo_table = tree.get("workspace").is_some();
                table_patterns(&tree, &CARGO_TABLE)
            }
            Self::Uv => table_patterns(&TOML.read(text)?, &UV_TABLE),
            Self::Go => go_patterns(text.to_str().ok()?),
        };
        Some(Members {
            format: self,
            is_declared: has_cargo_table || !patterns.is_empty(),
            patterns,
            defaults,
        })
    }

    /// Whether two versions of a file say the same of all but the members.
    pub fn differ_only_in_members(self, old: &[u8], new: &[u8]) -> bool {
        let Some(members) = self.read(old) else {
            return false;
        };
        self.write(old, &members) == self.write(new, &members)
    }

    /// Returns `text` with `members` in place of its own. None if it does not parse.
    pub fn write(self, text: &[u8], members: &Members) -> Option<Vec<u8>> {
        match self {
            Self::PackageJson => edit(&JSON, text, |tree| {
                let key: &[&str] = if tree["workspaces"].is_object() {
                    &["workspaces", "packages"]
                } else {
                    &["workspaces"]
                };
                set(tree, key, Some(&members.patterns.clone().into()));
            }),
            Self::Cargo => edit(&TOML, text, |tree| {
                set_table_patterns(tree, &CARGO_TABLE, &members.patterns);
                if members.defaults != cargo_defaults(tree) {
                    let defaults = members.defaults.clone().map(Value::from);
                    set(tree, &["workspace", "default-members"], defaults.as_ref());
                }
            }),
            Self::Uv => edit(&TOML, text, |tree| {
                set_table_patterns(tree, &UV_TABLE, &members.patterns);
            }),
            Self::Pnpm => Some(with_pnpm_patterns(text.to_str().ok()?, &members.patterns).into()),
            Self::Go => Some(with_go_patterns(text.to_str().ok()?, &members.patterns).into()),
        }
    }
}

/// Returns `text` after `change` has been made to its keys. None if it does not parse.
fn edit(syntax: &Syntax, text: &[u8], change: impl FnOnce(&mut Value)) -> Option<Vec<u8>> {
    let mut tree = syntax.read(text)?;
    change(&mut tree);
    syntax.write_like(&tree, text)
}

fn strings(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).map(String::from).collect()
}

/// The patterns of a table that has `members` and `exclude`, as Cargo's and uv's do.
fn table_patterns(tree: &Value, path: &[&str]) -> Vec<String> {
    let table = path.iter().fold(tree, |table, name| &table[name]);
    let mut patterns = strings(&table["members"]);
    for excluded in strings(&table["exclude"]) {
        patterns.push(format!("!{excluded}"));
    }
    patterns
}

fn set_table_patterns(tree: &mut Value, path: &[&str], patterns: &[String]) {
    let mut members = Vec::new();
    let mut exclude = Vec::new();
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(excluded) => exclude.push(excluded),
            None => members.push(pattern.as_str()),
        }
    }
    set(tree, &[path, &["members"]].concat(), Some(&members.into()));
    let exclude = (!exclude.is_empty()).then(|| Value::from(exclude));
    set(tree, &[path, &["exclude"]].concat(), exclude.as_ref());
}

/// The members that a plain `cargo test` runs. None if that is all of them.
fn cargo_defaults(tree: &Value) -> Option<Vec<String>> {
    match tree["workspace"].get("default-members") {
        Some(listed) => Some(strings(listed)),
        None if tree.get("package").is_some() => Some(vec![".".to_owned()]),
        None => None,
    }
}

fn pnpm_patterns(text: &str) -> Option<Vec<String>> {
    let documents = YamlLoader::load_from_str(text).ok()?;
    let list = documents.first().and_then(|top| top["packages"].as_vec());
    let patterns = list.into_iter().flatten().filter_map(|item| item.as_str());
    Some(patterns.map(String::from).collect())
}

/// Returns `text` with a new list of `packages`. The other keys keep their bytes, and the list its
/// quotes, for the sake of a formatter's check.
fn with_pnpm_patterns(text: &str, patterns: &[String]) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let start = lines
        .iter()
        .position(|line| line.starts_with("packages:"))
        .unwrap_or(lines.len());
    let mut end = lines.len().min(start + 1);
    for (index, line) in lines.iter().enumerate().skip(end) {
        if line.starts_with([' ', '-', '[', ']']) {
            end = index + 1;
        } else if !line.is_empty() && !line.starts_with('#') {
            break;
        }
    }

    let has_single_quotes = lines[start..end].iter().any(|line| line.contains('\''));
    let mut list = "packages:".to_owned();
    for pattern in patterns {
        let quoted = if has_single_quotes {
            format!("'{}'", pattern.replace('\'', "''"))
        } else {
            Value::from(pattern.as_str()).to_string()
        };
        list += &format!("\n  - {quoted}");
    }
    let rewritten = [&lines[..start], &[list.as_str()], &lines[end..]].concat();
    rewritten.join("\n") + "\n"
}

/// The folders that the `use` directives of a `go.work` name.
fn go_patterns(text: &str) -> Vec<String> {
    let mut folders = Vec::new();
    let mut in_block = false;
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default().trim();
        let argument = match code.strip_prefix("use") {
            _ if in_block => code,
            Some(argument) => argument.trim(),
            None => continue,
        };
        match argument {
            "(" => in_block = true,
            ")" => in_block = false,
            "" | "()" => {}
            folder => folders.push(folder.trim_matches(['"', '`']).to_owned()),
        }
    }
    folders
}

/// Returns `text` with a `use` directive for each of `folders` that it lacks.
fn with_go_patterns(text: &str, folders: &[String]) -> String {
    let used = go_patterns(text);
    let mut text = text.to_owned();
    for folder in folders.iter().filter(|folder| !used.contains(folder)) {
        if folder.contains(char::is_whitespace) {
            text += &format!("\nuse \"./{folder}\"\n");
        } else {
            text += &format!("\nuse ./{folder}\n");
        }
    }
    text
}
