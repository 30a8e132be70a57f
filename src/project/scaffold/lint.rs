//! Checks the scaffold in a working tree, before it is committed.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::FILE_BYTES;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::project::source::{decode, symlink_error, too_large};
use crate::project::{Layout, Prompts, Register, Spec, Status, Workflow, prompt, register};

/// What [`lint`] found in a working tree.
pub struct Linted {
    /// How many rows the register has, or 0 if it cannot be read.
    pub blocks: usize,
    /// Errors and warnings, in the order that they were found.
    pub findings: Vec<Error>,
    /// The project's settings, or None if they cannot be read.
    pub workflow: Option<Workflow>,
}

/// Checks the prompts, settings, register and block files of the working tree at `top`. It goes on
/// after an error, to report as much as it can.
pub fn lint(top: &Path, layout: &'static Layout) -> Linted {
    let mut findings = Vec::new();

    let prompts = ok_or_record(read_prompts(top, layout), &mut findings)
        .unwrap_or_else(|| Prompts::built_in(layout));
    if let Err(error) = prompts.check() {
        findings.push(error);
    }

    let workflow = read(top, layout.workflow, FILE_BYTES)
        .and_then(|text| Workflow::parse(&text.unwrap_or_default(), &prompts));
    let workflow = ok_or_record(workflow, &mut findings);

    let register = ok_or_record(register(top, layout), &mut findings);
    if let Some(register) = &register {
        let project_test = workflow
            .as_ref()
            .and_then(|workflow| workflow.gate.test.as_deref());
        check_blocks(top, layout, register, project_test, &mut findings);
        match clash_with_the_project(top, layout) {
            Ok(Some(finding)) | Err(finding) => findings.push(finding),
            Ok(None) => {}
        }
        for doc in layout.required_docs() {
            if !top.join(doc).is_file() {
                let warning =
                    Error::warning(format!("there is no {doc}, and git tron start needs one"));
                findings.push(warning.help("git tron init adds the missing files"));
            }
        }
    }

    Linted {
        blocks: register.map_or(0, |register| register.rows().len()),
        findings,
        workflow,
    }
}

/// Returns the value of `result`, or adds its error to `findings` and returns None.
fn ok_or_record<T>(result: Result<T>, findings: &mut Vec<Error>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(error) => {
            findings.push(error);
            None
        }
    }
}

/// Whether a working tree has a register at its top.
pub fn has_register_at_the_top(top: &Path) -> bool {
    files::read_text(&top.join(Layout::TOP_LEVEL.register))
        .is_ok_and(|text| register::has_header(&text))
}

/// Reads the register of the working tree at `top`. It is an error to have none, or to have two.
pub fn register(top: &Path, layout: &Layout) -> Result<Register> {
    let file = layout.register;
    if top.join(Layout::COMPACT.register).is_file() && has_register_at_the_top(top) {
        return Err(Layout::two_registers());
    }
    let missing = || {
        Error::invalid(format!("there is no {file} here")).help("git tron init sets a project up")
    };
    let source = read(top, file, register::MAX_BYTES)?.ok_or_else(missing)?;
    Register::parse(file, source)
}

/// Checks the file of each block that is not done, and warns of block files that have no row.
fn check_blocks(
    top: &Path,
    layout: &Layout,
    register: &Register,
    project_test: Option<&str>,
    findings: &mut Vec<Error>,
) {
    const MAX_FINDINGS: usize = 100;
    let blocks = layout.blocks;
    let names = ok_or_record(markdown_in(&top.join(blocks)), findings).unwrap_or_default();
    // The names of the files that no row has claimed yet, by their lower case.
    let mut unclaimed: BTreeMap<String, String> = names
        .into_iter()
        .map(|name| (name.to_lowercase(), name))
        .collect();

    for row in register.rows() {
        let name = unclaimed.remove(&format!("{}.md", row.block).to_lowercase());
        if row.status == Status::Done {
            continue;
        }
        let errors = findings.iter().filter(|finding| !finding.warning).count();
        if errors >= MAX_FINDINGS {
            continue;
        }

        let file = match name {
            Some(name) => format!("{blocks}/{name}"),
            None => layout.spec(&row.block),
        };
        match read_spec(top, &file) {
            Err(error) => findings.push(error),
            Ok(_) if findings.len() >= MAX_FINDINGS => {}
            Ok(Some(spec)) => {
                if let Some(dir) = &spec.dir
                    && !top.join(dir).is_dir()
                {
                    let warning = Error::warning(format!(
                        "{file} runs its commands in {dir}, which is no folder yet"
                    ));
                    findings.push(
                        warning.help("mend its `dir:`, unless the block is to make that folder"),
                    );
                }
                let spec = Arc::new(spec).with_default_test(project_test);
                findings.extend(spec.warnings(&file));
            }
            Ok(None) => {
                let warning =
                    Error::warning(format!("there is no {file}, so this block is not ready"))
                        .help("write the file, or remove the row");
                findings.push(register.blame(row, warning));
            }
        }
    }

    let without_row = unclaimed
        .values()
        .filter(|name| !name.eq_ignore_ascii_case("readme.md"));
    for name in without_row.take(MAX_FINDINGS) {
        findings.push(
            Error::warning(format!("{blocks}/{name} has no row in {}", layout.register))
                .help("add one, or it never runs"),
        );
    }
}

/// Reads and parses a block file. Returns None if there is no such file.
fn read_spec(top: &Path, file: &str) -> Result<Option<Spec>> {
    let text = read(top, file, FILE_BYTES)?;
    text.map(|text| Spec::parse(file, &text)).transpose()
}

/// Returns a warning if the scaffold's folders get in the way of the project's own files or its
/// build.
pub fn clash_with_the_project(top: &Path, layout: &Layout) -> Result<Option<Error>> {
    if let Some(warning) = source_among_blocks_warning(top, layout)? {
        return Ok(Some(warning));
    }
    setuptools_warning(top, layout)
}

/// Returns a warning if the scaffold would break a Python build. Left to itself, setuptools takes
/// every folder at the top for a package, and refuses to build with more than one.
fn setuptools_warning(top: &Path, layout: &Layout) -> Result<Option<Error>> {
    const PACKAGE_KEYS: [&str; 5] = [
        "packages",
        "py-modules",
        "py_modules",
        "package-dir",
        "[tool.uv",
    ];
    let read = |file: &str| files::read_text(&top.join(file));
    let manifest = read("pyproject.toml")?;
    let uses_setuptools = manifest.contains("[project]")
        && (manifest.contains("setuptools") || !manifest.contains("build-backend"));
    let settings = [manifest, read("setup.cfg")?, read("setup.py")?].concat();
    let names_its_packages = PACKAGE_KEYS.iter().any(|key| settings.contains(key));
    let is_flat =
        !layout.is_compact() && !top.join("src").is_dir() && !top.join("uv.lock").exists();
    if !uses_setuptools || !is_flat || names_its_packages {
        return Ok(None);
    }

    let Layout { blocks, logs, .. } = layout;
    let warning = Error::warning(format!(
        "setuptools will take {blocks}/ and {logs}/ for packages, and refuse to build this project"
    ))
    .help(
        "name the package in pyproject.toml: [tool.setuptools.packages.find] include = [\"NAME*\"]",
    );
    Ok(Some(warning))
}

/// Returns a warning if the folder of block files holds anything but documents, images and hidden
/// files.
fn source_among_blocks_warning(top: &Path, layout: &Layout) -> Result<Option<Error>> {
    let blocks = layout.blocks;
    let mut folders = vec![top.join(blocks)];
    while let Some(folder) = folders.pop() {
        for path in files::list(&folder)? {
            if is_document_or_image(&path) || files::name(&path).starts_with('.') {
                continue;
            }
            if path.is_dir() && !path.is_symlink() {
                folders.push(path);
                continue;
            }
            let file = path.strip_prefix(top).unwrap_or(&path).display();
            return Ok(Some(
                Error::warning(format!(
                    "{blocks}/ holds files of the project's own, such as {file}, and no \
                     delivery may touch that folder"
                ))
                .help(
                    "give each block that is to change them an `editable-paths:` line with \
                     all that it may change",
                ),
            ));
        }
    }
    Ok(None)
}

fn is_document_or_image(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["md", "png", "jpg", "gif", "pdf"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

/// Reads the project's own prompts and personas, without checking them.
fn read_prompts(top: &Path, layout: &'static Layout) -> Result<Prompts> {
    let mut prompts = Prompts::built_in(layout);
    let custom = layout.custom;
    for folder in prompt::FOLDERS {
        for name in markdown_in(&top.join(custom).join(folder))? {
            let source = read(top, &format!("{custom}/{folder}/{name}"), FILE_BYTES)?;
            if let Some(source) = source {
                prompts.custom.insert(format!("{folder}/{name}"), source);
            }
        }
    }
    Ok(prompts)
}

/// The names of the Markdown files directly in `folder`.
fn markdown_in(folder: &Path) -> Result<Vec<String>> {
    let names = files::list(folder)?
        .into_iter()
        .map(|path| files::name(&path));
    Ok(names
        .filter(|name| name.to_lowercase().ends_with(".md"))
        .collect())
}

/// Reads a text file of the working tree. Returns None if there is no such file. Refuses one that
/// has more than `limit` bytes, or that is reached through a symbolic link.
fn read(top: &Path, file: &str, limit: usize) -> Result<Option<String>> {
    let path = top.join(file);
    if let Some(link) = Path::new(file)
        .ancestors()
        .find(|part| part.file_name().is_some() && top.join(part).is_symlink())
    {
        return Err(symlink_error(&link.to_string_lossy()));
    }
    if !path.is_file() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    let length = fs::File::open(path)
        .and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes))
        .could_not(format_args!("read {file}"))?;
    if length > limit {
        return Err(too_large(file, limit));
    }
    decode(file, bytes).map(Some)
}
