//! Reads the backlogs at a path: a file, a tool's folder, a whole project, or standard input.

use std::fs::File;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::document::plan_from_hint;
use super::formats::task_master::{self, TagChoice};
use super::formats::{self, backlog_md, companions};
use super::{Backlog, Document, Format, STDIN, limits};
use crate::error::{Context, Error, Result};
use crate::{files, text};

/// The files that a search takes for backlogs, in lower case.
const BACKLOG_FILES: [&str; 5] = [
    "tasks.json",
    "issues.jsonl",
    "prd.json",
    "tasks.md",
    "todo.md",
];
/// The only hidden folders that a search enters.
const SEARCHED_HIDDEN_FOLDERS: [&str; 8] = [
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
const ARCHIVE_FOLDERS: [&str; 4] = ["archive", "archives", "archived", "drafts"];
/// The folders whose backlogs are not the project's own.
const FOREIGN_FOLDERS: [&str; 9] = [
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

/// The backlogs at a path, and warnings about what the search passed over.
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
    finder.read_path(path)?;

    let is_task_master = |backlog: &Backlog| backlog.format == Format::TaskMaster;
    if tag.is_some() && !finder.found.backlogs.iter().any(is_task_master) {
        return Err(Error::invalid("only Task Master has tags").help("leave --tag out"));
    }
    Ok(finder.found)
}

/// Reads files and folders, and collects the backlogs in them.
struct Finder<'a> {
    /// The top of the repository, with symbolic links resolved.
    top: PathBuf,
    /// The Task Master tag that the operator asked for.
    tag: Option<&'a str>,
    found: Found,
}

impl Finder<'_> {
    /// Reads the standard input, a named pipe, a file or a folder, whichever `path` is.
    fn read_path(&mut self, path: &Path) -> Result<()> {
        if path == Path::new("-") || path == Path::new("/dev/stdin") {
            let bytes = limits::read("the standard input", std::io::stdin())?;
            return self.read_piped(&bytes);
        }

        let exists = path
            .try_exists()
            .could_not(format_args!("read {}", path.display()))?;
        if !exists {
            let error = Error::invalid(format!("there is no file or folder {}", path.display()));
            let hint = "name a backlog's file or folder, or `-` for the standard input";
            return Err(error.help(hint));
        }
        if !path.is_dir() && !path.is_file() {
            let bytes = read_bytes(path, &path.to_string_lossy())?;
            return self.read_piped(&bytes);
        }

        let path = path
            .canonicalize()
            .could_not(format_args!("read {}", path.display()))?;
        if path.is_dir() {
            return self.search(&path);
        }
        let is_known = self.read_file(&path)?;
        if !is_known {
            return Err(formats::unknown_format(&self.name(&path)));
        }
        Ok(())
    }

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
        Document::decode(&name, &read_bytes(path, &name)?)
    }

    /// Reads those of `paths` that are files, and ignores the others.
    fn documents(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Document>> {
        paths
            .into_iter()
            .filter(|path| path.is_file())
            .map(|path| self.document(&path))
            .collect()
    }

    /// Reads a backlog that came through a pipe, and so has no path and no files beside it.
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
            formats::read(&document, &tag)?.ok_or_else(|| formats::unknown_format(STDIN))?;
        Ok(())
    }

    /// Reads the backlogs in one file. Returns false if the file is in no format that we know.
    fn read_file(&mut self, path: &Path) -> Result<bool> {
        let document = self.document(path)?;
        let folder = path.parent().unwrap_or(path);
        let name = files::name(path).to_lowercase();
        if document.text.trim().is_empty() {
            return Ok(true);
        }
        if !BACKLOG_FILES.contains(&&*name) && backlog_md::is_task(&document) {
            self.read_backlog_md(folder, vec![document])?;
            return Ok(true);
        }

        let current = if name == "tasks.json" {
            self.current_tag(folder)?
        } else {
            None
        };
        let tag = TagChoice {
            asked: self.tag.map(String::from),
            current,
        };
        let Some(mut backlogs) = formats::read(&document, &tag)? else {
            return Ok(false);
        };

        if name == "tasks.md" {
            let documents = self.companions_in(folder)?;
            for backlog in &mut backlogs {
                companions::attach(backlog, &documents);
            }
        }
        self.found.backlogs.extend(backlogs);
        Ok(true)
    }

    /// The tag that Task Master is working in, if a `state.json` beside `folder` names one.
    fn current_tag(&self, folder: &Path) -> Result<Option<String>> {
        let state = folder.with_file_name("state.json");
        if !state.is_file() {
            return Ok(None);
        }
        task_master::current_tag(&self.document(&state)?)
    }

    /// The specs, plans and designs that accompany a `tasks.md` in `folder`.
    fn companions_in(&self, folder: &Path) -> Result<Vec<Document>> {
        let mut openspec_deltas: Vec<PathBuf> = Vec::new();
        let specs: PathBuf = folder.join("specs");
        if specs.is_dir() {
            for entry in WalkDir::new(&specs).sort_by_file_name() {
                let entry = entry.could_not(format_args!("search {}", specs.display()))?;
                if entry.file_name() == "spec.md" {
                    openspec_deltas.push(entry.into_path());
                }
            }
        }
        let beside = companions::NAMES.iter().map(|name| folder.join(name));
        self.documents(beside.chain(openspec_deltas))
    }

    /// Reads the Backlog.md `tasks` of `folder`, with the settings and completed tasks beside it.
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

    /// Walks the tree under `root`, and reads every backlog in it. Finding none is an error.
    fn search(&mut self, root: &Path) -> Result<()> {
        let mut has_found = false;
        let mut unsearched = Vec::<String>::new();
        let mut walk = WalkDir::new(root).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.could_not(format_args!("search {}", root.display()))?;
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let is_root = entry.depth() == 0;

            if !entry.file_type().is_dir() {
                if BACKLOG_FILES.contains(&&*name) && entry.file_type().is_file() {
                    let is_known = self.read_file(path)?;
                    if is_known {
                        has_found = true;
                    } else {
                        let error = formats::unknown_format(&self.name(path));
                        self.found.warnings.push(error.message);
                    }
                }
            } else if !is_root && ARCHIVE_FOLDERS.contains(&&*name) {
                // OpenSpec's `changes/archive` shows a backlog, even if no change is live.
                has_found |= files::name(path.parent().unwrap_or(path)) == "changes";
                self.warn_of_archive(path)?;
                walk.skip_current_dir();
            } else if !is_root && is_foreign(path, &name) {
                if FOREIGN_FOLDERS.contains(&&*name) {
                    unsearched.push(self.name(path));
                }
                walk.skip_current_dir();
            } else if name == ".beads" && !path.join("issues.jsonl").is_file() {
                let error = Error::invalid(format!("{} has no issues.jsonl", self.name(path)));
                let error = error.help("export its database: bd export | git tron import -");
                if is_root {
                    return Err(error);
                }
                self.found.warnings.push(error.in_full());
            } else if (name == "tasks" || is_root) && is_backlog_md(path)? {
                has_found = true;
                let tasks = self.documents(markdown_in(path)?)?;
                self.read_backlog_md(path, tasks)?;
                walk.skip_current_dir();
            }
        }

        if !has_found {
            return Err(self.nothing_found(root, &unsearched));
        }
        Ok(())
    }

    /// Warns that an archive is passed over, unless it holds nothing that could be a backlog.
    fn warn_of_archive(&mut self, folder: &Path) -> Result<()> {
        if has_markdown_or_json(folder)? {
            let name = self.name(folder);
            let warning: String = format!("passed over {name}, since what is there is not live");
            self.found.warnings.push(warning);
        }
        Ok(())
    }

    /// The error for a search that found no backlog. Its help lists all that was passed over.
    fn nothing_found(&self, root: &Path, unsearched: &[String]) -> Error {
        let mut help = self.found.warnings.clone();
        if !unsearched.is_empty() {
            help.push(format!("a search leaves out {}", text::some_of(unsearched)));
        }
        help.push(format!("name its file, or {}", plan_from_hint(STDIN)));
        Error::invalid(format!("found no backlog in {}", self.name(root))).help(help.join("\n"))
    }
}

/// Reads a file, up to the size limit. `name` is what errors call the file.
fn read_bytes(path: &Path, name: &str) -> Result<Vec<u8>> {
    let file = File::open(path).could_not(format_args!("read {name}"))?;
    limits::read(name, file)
}

fn has_markdown_or_json(folder: &Path) -> Result<bool> {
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

/// Whether a search stays out of `folder`, because it is hidden, holds other people's files, or is
/// another repository. `name` is the folder's name in lower case.
fn is_foreign(folder: &Path, name: &str) -> bool {
    // A feature may be called anything.
    let is_feature = folder
        .parent()
        .is_some_and(|parent| ["specs", "changes"].contains(&&*files::name(parent)));
    let is_hidden = name.starts_with('.') && !SEARCHED_HIDDEN_FOLDERS.contains(&name);
    is_hidden || FOREIGN_FOLDERS.contains(&name) && !is_feature || folder.join(".git").exists()
}

/// Whether `folder` holds Backlog.md's tasks, judging by its path or by the names of its files.
fn is_backlog_md(folder: &Path) -> Result<bool> {
    let parent = files::name(folder.parent().unwrap_or(folder));
    if files::name(folder) == "tasks" && parent.trim_start_matches('.') == "backlog" {
        return Ok(true);
    }
    let is_task = |path: &PathBuf| backlog_md::is_named_like_a_task(&files::name(path));
    Ok(files::list(folder)?.iter().any(is_task))
}

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = files::list(folder)?;
    paths.sort();
    Ok(paths)
}

/// The Markdown files directly in `folder` that are not hidden, sorted by name.
fn markdown_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_markdown = |name: String| !name.starts_with('.') && name.to_lowercase().ends_with(".md");
    Ok(sorted_entries(folder)?
        .into_iter()
        .filter(|path| is_markdown(files::name(path)))
        .collect())
}
