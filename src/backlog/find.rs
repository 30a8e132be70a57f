//! Reads the backlogs at a path: a file, a tool's folder, a whole project, or standard input.

use std::fs::File;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::task_master::{self, TagChoice};
use super::{Backlog, Document, Format, STDIN, backlog_md, companions, detect, limits, plan_from};
use crate::error::{Context, Error, Result};
use crate::{files, text};

/// The files that a search takes for backlogs, in lower case.
const FILES: [&str; 5] = [
    "tasks.json",
    "issues.jsonl",
    "prd.json",
    "tasks.md",
    "todo.md",
];
/// The only hidden folders that a search enters.
const HIDDEN: [&str; 8] = [
    ".taskmaster",
    ".beads",
    ".backlog",
    ".specify",
    ".kiro",
    ".ralph",
    ".agents",
    ".chief",
];
/// The folders of work that is not live.
const ARCHIVES: [&str; 4] = ["archive", "archives", "archived", "drafts"];
/// The folders whose backlogs are not the project's own.
const FOREIGN: [&str; 9] = [
    "node_modules",
    "target",
    "vendor",
    "venv",
    "templates",
    "fixtures",
    "testdata",
    "examples",
    "third_party",
];

#[derive(Default)]
pub struct Found {
    pub backlogs: Vec<Backlog>,
    pub warnings: Vec<String>,
}

/// Reads what `path` holds. `top` is the top of the repository, and `tag` chooses among Task
/// Master's tags.
pub fn read(top: &Path, path: &Path, tag: Option<&str>) -> Result<Found> {
    let mut finder = Finder {
        top: files::real_path(top),
        tag,
        found: Found::default(),
    };
    if path == Path::new("-") || path == Path::new("/dev/stdin") {
        finder.read_piped(&limits::read("the standard input", std::io::stdin())?)?;
    } else if !path
        .try_exists()
        .could_not(format_args!("read {}", path.display()))?
    {
        let error = Error::invalid(format!("there is no file or folder {}", path.display()));
        return Err(error.help("name a backlog's file or folder, or `-` for the standard input"));
    } else if !path.is_dir() && !path.is_file() {
        finder.read_piped(&bytes_of(path, &path.to_string_lossy())?)?;
    } else {
        let path = path
            .canonicalize()
            .could_not(format_args!("read {}", path.display()))?;
        if path.is_dir() {
            finder.search(&path)?;
        } else if !finder.read_file(&path)? {
            return Err(detect::unknown_format(&finder.name(&path)));
        }
    }
    if tag.is_some()
        && finder
            .found
            .backlogs
            .iter()
            .all(|backlog| backlog.format != Format::TaskMaster)
    {
        return Err(Error::invalid("only Task Master has tags").help("leave --tag out"));
    }
    Ok(finder.found)
}

struct Finder<'a> {
    top: PathBuf,
    tag: Option<&'a str>,
    found: Found,
}

impl Finder<'_> {
    /// A path as a `source:` line has it: from the top of the repository, if it is inside.
    fn name(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.top).unwrap_or(path);
        if inside.as_os_str().is_empty() {
            ".".to_owned()
        } else {
            inside.to_string_lossy().into_owned()
        }
    }

    fn document(&self, path: &Path) -> Result<Document> {
        let name = self.name(path);
        Document::decode(&name, &bytes_of(path, &name)?)
    }

    fn documents(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Document>> {
        paths
            .into_iter()
            .filter(|path| path.is_file())
            .map(|path| self.document(&path))
            .collect()
    }

    fn read_piped(&mut self, bytes: &[u8]) -> Result<()> {
        let document = Document::decode(STDIN, bytes)?;
        if document.text.trim().is_empty() {
            return Err(Error::invalid("the standard input is empty")
                .help("check the command before the pipe"));
        }
        let tag = TagChoice {
            asked: self.tag.map(String::from),
            current: None,
        };
        self.found.backlogs =
            detect::read(&document, &tag)?.ok_or_else(|| detect::unknown_format(STDIN))?;
        Ok(())
    }

    /// Whether the file was in a format that we know.
    fn read_file(&mut self, path: &Path) -> Result<bool> {
        let document = self.document(path)?;
        let folder = path.parent().unwrap_or(path);
        let name = files::name(path).to_lowercase();
        if document.text.trim().is_empty() {
            return Ok(true);
        } else if !FILES.contains(&&*name) && backlog_md::is_task(&document) {
            return self.read_backlog_md(folder, vec![document]).map(|()| true);
        }
        let state =
            self.documents((name == "tasks.json").then(|| folder.with_file_name("state.json")))?;
        let current = state
            .first()
            .map(task_master::current_tag)
            .transpose()?
            .flatten();
        let tag = TagChoice {
            asked: self.tag.map(String::from),
            current,
        };
        let Some(mut backlogs) = detect::read(&document, &tag)? else {
            return Ok(false);
        };
        if name == "tasks.md" {
            let deltas = sorted(&folder.join("specs"))?
                .into_iter()
                .map(|capability| capability.join("spec.md"));
            let beside = self.documents(
                companions::NAMES
                    .iter()
                    .map(|name| folder.join(name))
                    .chain(deltas),
            )?;
            backlogs
                .iter_mut()
                .for_each(|backlog| companions::attach(backlog, &beside));
        }
        self.found.backlogs.extend(backlogs);
        Ok(true)
    }

    fn read_backlog_md(&mut self, folder: &Path, tasks: Vec<Document>) -> Result<()> {
        let settings = ["config.yml", "config.yaml", "../backlog.config.yml"]
            .map(|name| folder.with_file_name(name));
        let folder = backlog_md::Folder {
            name: self.name(folder),
            config: self.documents(settings)?.into_iter().next(),
            tasks,
            completed: self.documents(markdown_in(&folder.with_file_name("completed"))?)?,
        };
        self.found.backlogs.push(backlog_md::read(&folder)?);
        Ok(())
    }

    fn search(&mut self, root: &Path) -> Result<()> {
        let (mut has_found, mut unsearched) = (false, Vec::<String>::new());
        let mut walk = WalkDir::new(root).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.could_not(format_args!("search {}", root.display()))?;
            let (path, name) = (
                entry.path(),
                entry.file_name().to_string_lossy().to_lowercase(),
            );
            if !entry.file_type().is_dir() {
                if FILES.contains(&&*name) && entry.file_type().is_file() {
                    let is_known = self.read_file(path)?;
                    has_found |= is_known;
                    let unknown =
                        (!is_known).then(|| detect::unknown_format(&self.name(path)).message);
                    self.found.warnings.extend(unknown);
                }
            } else if entry.depth() > 0 && ARCHIVES.contains(&&*name) {
                has_found |= files::name(path.parent().unwrap_or(path)) == "changes";
                let news: String = format!(
                    "passed over {}, since what is there is not live",
                    self.name(path)
                );
                self.found
                    .warnings
                    .extend(has_documents(path)?.then_some(news));
                walk.skip_current_dir();
            } else if entry.depth() > 0 && is_foreign(path, &name) {
                unsearched.extend(FOREIGN.contains(&&*name).then(|| self.name(path)));
                walk.skip_current_dir();
            } else if name == ".beads" && !path.join("issues.jsonl").is_file() {
                let error = Error::invalid(format!("{} has no issues.jsonl", self.name(path)));
                let error = error.help("export its database: bd export | git tron import -");
                if entry.depth() == 0 {
                    return Err(error);
                }
                self.found.warnings.push(error.in_full());
            } else if (name == "tasks" || entry.depth() == 0) && is_backlog_md(path)? {
                has_found = true;
                self.read_backlog_md(path, self.documents(markdown_in(path)?)?)?;
                walk.skip_current_dir();
            }
        }
        if has_found {
            return Ok(());
        }
        let error = Error::invalid(format!("found no backlog in {}", self.name(root)));
        if !unsearched.is_empty() {
            self.found.warnings.push(format!(
                "a search leaves out {}",
                text::some_of(&unsearched)
            ));
        }
        let advice = format!("name its file, or {}", plan_from(STDIN));
        Err(error.help(
            self.found
                .warnings
                .iter()
                .chain([&advice])
                .cloned()
                .collect::<Vec<_>>()
                .join("\n"),
        ))
    }
}

fn bytes_of(path: &Path, name: &str) -> Result<Vec<u8>> {
    limits::read(
        name,
        File::open(path).could_not(format_args!("read {name}"))?,
    )
}

fn has_documents(folder: &Path) -> Result<bool> {
    for entry in WalkDir::new(folder) {
        let entry = entry.could_not(format_args!("search {}", folder.display()))?;
        if entry
            .path()
            .extension()
            .is_some_and(|end| end == "md" || end == "json")
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_foreign(folder: &Path, name: &str) -> bool {
    // A feature may be called anything.
    let is_feature = folder
        .parent()
        .is_some_and(|parent| ["specs", "changes"].contains(&&*files::name(parent)));
    let is_hidden = name.starts_with('.') && !HIDDEN.contains(&name);
    is_hidden || FOREIGN.contains(&name) && !is_feature || folder.join(".git").exists()
}

fn is_backlog_md(folder: &Path) -> Result<bool> {
    let home = files::name(folder.parent().unwrap_or(folder));
    Ok(
        files::name(folder) == "tasks" && home.trim_start_matches('.') == "backlog"
            || files::list(folder)?
                .iter()
                .any(|path| backlog_md::is_named_like_a_task(&files::name(path))),
    )
}

fn sorted(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = files::list(folder)?;
    paths.sort();
    Ok(paths)
}

fn markdown_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_markdown = |name: String| !name.starts_with('.') && name.to_lowercase().ends_with(".md");
    Ok(sorted(folder)?
        .into_iter()
        .filter(|path| is_markdown(files::name(path)))
        .collect())
}
