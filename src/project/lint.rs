//! Checks the scaffold in a working tree, before it is committed.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::scaffold::FILE_BYTES;
use super::table;
use super::{
    GateSettings, Layout, Prompts, Register, Spec, Status, Workflow, decode, is_a_link, prompt,
    register, too_large,
};
use crate::error::{Context, Error, Result};
use crate::files;

pub struct Linted {
    pub blocks: usize,
    /// Errors and warnings, in the order that they were found.
    pub findings: Vec<Error>,
    pub workflow: Option<Workflow>,
}

pub fn lint(top: &Path, layout: &'static Layout) -> Linted {
    let mut findings = Vec::new();
    let prompts = prompts(top, layout)
        .map_err(|error| findings.push(error))
        .unwrap_or_else(|()| Prompts::built_in(layout));
    findings.extend(prompts.check().err());
    let workflow = read(top, layout.workflow, FILE_BYTES)
        .and_then(|text| Workflow::parse(&text.unwrap_or_default(), &prompts));
    let workflow = workflow.map_err(|error| findings.push(error)).ok();
    let register = register(top, layout)
        .map_err(|error| findings.push(error))
        .ok();
    if let Some(register) = &register {
        let gate = workflow
            .as_ref()
            .map(|workflow| workflow.gate.clone())
            .unwrap_or_default();
        check_blocks(top, layout, register, &gate, &mut findings);
        findings.extend(clash_with_the_project(top, layout).unwrap_or_else(Some));
        for doc in layout
            .required_docs()
            .into_iter()
            .filter(|doc| !top.join(doc).is_file())
        {
            let warning =
                Error::warning(format!("there is no {doc}, and git tron start needs one"));
            findings.push(warning.help("git tron init adds the missing files"));
        }
    }
    Linted {
        blocks: register.map_or(0, |register| register.rows().len()),
        findings,
        workflow,
    }
}

/// Whether a working tree has a register at its top.
pub fn has_register_at_the_top(top: &Path) -> bool {
    files::read_text(&top.join(Layout::TOP_LEVEL.register))
        .is_ok_and(|text| table::has_header(&text))
}

/// The register in a working tree.
pub fn register(top: &Path, layout: &Layout) -> Result<Register> {
    let file = layout.register;
    if top.join(Layout::COMPACT.register).is_file() && has_register_at_the_top(top) {
        return Err(Layout::two_registers());
    }
    let missing = || {
        Error::invalid(format!("there is no {file} here")).help("git tron init sets a project up")
    };
    Register::parse(
        file,
        read(top, file, register::MAX_BYTES)?.ok_or_else(missing)?,
    )
}

fn check_blocks(
    top: &Path,
    layout: &Layout,
    register: &Register,
    gate: &GateSettings,
    findings: &mut Vec<Error>,
) {
    const ENOUGH: usize = 100;
    let blocks = layout.blocks;
    let names = markdown_in(&top.join(blocks))
        .map_err(|error| findings.push(error))
        .unwrap_or_default();
    let mut files: BTreeMap<String, String> = names
        .into_iter()
        .map(|name| (name.to_lowercase(), name))
        .collect();
    for row in register.rows() {
        let name = files.remove(&format!("{}.md", row.block).to_lowercase());
        if row.status == Status::Done
            || findings.iter().filter(|finding| !finding.warning).count() >= ENOUGH
        {
            continue;
        }
        let file = name.map_or_else(
            || layout.spec(&row.block),
            |name| format!("{blocks}/{name}"),
        );
        let spec = read(top, &file, FILE_BYTES)
            .and_then(|text| text.map(|text| Spec::parse(&file, &text)).transpose());
        match spec {
            Err(error) => findings.push(error),
            Ok(_) if findings.len() >= ENOUGH => {}
            Ok(Some(spec)) => {
                let missing = spec.dir.as_ref().filter(|dir| !top.join(dir).is_dir());
                let warning = |dir: &String| {
                    Error::warning(format!(
                        "{file} runs its commands in {dir}, which is no folder yet"
                    ))
                };
                findings.extend(missing.map(|dir| {
                    warning(dir).help("mend its `dir:`, unless the block is to make that folder")
                }));
                findings.extend(Arc::new(spec).with_default_test(gate).warnings(&file));
            }
            Ok(None) => {
                let warning =
                    Error::warning(format!("there is no {file}, so this block is not ready"));
                findings
                    .push(register.blame(row, warning.help("write the file, or remove the row")));
            }
        }
    }
    for name in files
        .values()
        .filter(|name| !name.eq_ignore_ascii_case("readme.md"))
        .take(ENOUGH)
    {
        findings.push(
            Error::warning(format!("{blocks}/{name} has no row in {}", layout.register))
                .help("add one, or it never runs"),
        );
    }
}

/// The warning for a project that the scaffold's folders get in the way of.
pub fn clash_with_the_project(top: &Path, layout: &Layout) -> Result<Option<Error>> {
    source_among_blocks(top, layout)?.map_or_else(
        || package_discovery(top, layout),
        |warning| Ok(Some(warning)),
    )
}

/// Left to itself, setuptools takes every folder at the top for a package, and refuses to build
/// with more than one.
fn package_discovery(top: &Path, layout: &Layout) -> Result<Option<Error>> {
    let read = |file: &str| files::read_text(&top.join(file));
    let (manifest, Layout { blocks, logs, .. }) = (read("pyproject.toml")?, layout);
    let uses_setuptools = manifest.contains("[project]")
        && (manifest.contains("setuptools") || !manifest.contains("build-backend"));
    let settings = [manifest, read("setup.cfg")?, read("setup.py")?].concat();
    let is_told = [
        "packages",
        "py-modules",
        "py_modules",
        "package-dir",
        "[tool.uv",
    ]
    .iter()
    .any(|key| settings.contains(key));
    let is_flat =
        !layout.is_compact() && !top.join("src").is_dir() && !top.join("uv.lock").exists();
    Ok((uses_setuptools && is_flat && !is_told).then(|| {
        Error::warning(format!(
            "setuptools will take {blocks}/ and {logs}/ for packages, and refuse to build this project"
        ))
        .help("name the package in pyproject.toml: [tool.setuptools.packages.find] include = [\"NAME*\"]")
    }))
}

fn source_among_blocks(top: &Path, layout: &Layout) -> Result<Option<Error>> {
    let (blocks, mut folders) = (layout.blocks, vec![top.join(layout.blocks)]);
    while let Some(folder) = folders.pop() {
        for path in files::list(&folder)? {
            if path.extension().is_some_and(|extension| {
                ["md", "png", "jpg", "gif", "pdf"]
                    .iter()
                    .any(|own| extension.eq_ignore_ascii_case(own))
            }) || files::name(&path).starts_with('.')
            {
                continue;
            } else if path.is_dir() && !path.is_symlink() {
                folders.push(path);
                continue;
            }
            let file = path.strip_prefix(top).unwrap_or(&path).display();
            return Ok(Some(
                Error::warning(format!(
                    "{blocks}/ holds files of the project's own, such as {file}, and no delivery may touch that folder"
                ))
                .help("give each block that is to change them an `editable-paths:` line with all that it may change"),
            ));
        }
    }
    Ok(None)
}

fn prompts(top: &Path, layout: &'static Layout) -> Result<Prompts> {
    let (mut prompts, custom) = (Prompts::built_in(layout), layout.custom);
    for folder in prompt::FOLDERS {
        for name in markdown_in(&top.join(custom).join(folder))? {
            let source = read(top, &format!("{custom}/{folder}/{name}"), FILE_BYTES)?;
            prompts
                .custom
                .extend(source.map(|source| (format!("{folder}/{name}"), source)));
        }
    }
    Ok(prompts)
}

fn markdown_in(folder: &Path) -> Result<Vec<String>> {
    let names = files::list(folder)?
        .into_iter()
        .map(|path| files::name(&path));
    Ok(names
        .filter(|name| name.to_lowercase().ends_with(".md"))
        .collect())
}

fn read(top: &Path, file: &str, limit: usize) -> Result<Option<String>> {
    let path = top.join(file);
    if let Some(link) = Path::new(file)
        .ancestors()
        .find(|part| part.file_name().is_some() && top.join(part).is_symlink())
    {
        return Err(is_a_link(&link.to_string_lossy()));
    }
    if !path.is_file() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    let read = fs::File::open(path)
        .and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes));
    if read.could_not(format_args!("read {file}"))? > limit {
        return Err(too_large(file, limit));
    }
    decode(file, bytes).map(Some)
}
