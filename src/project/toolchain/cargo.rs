//! Recognises a Cargo package or workspace.

use super::folder::Folder;
use super::package::{Members, Package};
use crate::error::Result;

pub(super) fn recognise(folder: &Folder<'_>) -> Result<Option<Package>> {
    if !folder.has("Cargo.toml") {
        return Ok(None);
    }
    let manifest = folder.read_toml("Cargo.toml")?;
    let workspace = manifest.get("workspace");
    let test = match workspace {
        Some(_) => "cargo test --workspace",
        None => "cargo test",
    };
    Ok(Some(Package {
        name: "Cargo",
        test: Some(test.to_owned()),
        // Only `setup` gets the proxy variables. `--locked` would need a committed Cargo.lock.
        setup: Some("cargo fetch".to_owned()),
        programs: &["cargo"],
        members: match workspace {
            Some(workspace) => members(folder, workspace)?,
            None => Members::default(),
        },
        ..Package::default()
    }))
}

/// A workspace's members. Path dependencies are members without being listed, so every crate below
/// counts, unless it is excluded or is a workspace itself.
fn members(folder: &Folder<'_>, workspace: &toml::Value) -> Result<Members> {
    let mut members = Members::from_toml(workspace);
    members.included = vec!["**".to_owned()];
    for manifest in folder.files().filter(|path| path.ends_with("Cargo.toml")) {
        if let Some(dir) = manifest.parent()
            && folder.read(manifest)?.contains("[workspace]")
        {
            members
                .excluded
                .push(globset::escape(&dir.to_string_lossy()));
        }
    }
    Ok(members)
}
