//! Reads the targets of a Makefile, without running Make.

use std::collections::BTreeMap;

use regex_lite::Captures;

use super::folder::Folder;
use super::targets::{Target, Targets};
use crate::error::Result;
use crate::text::pattern;

/// How often variables are put into a line, since one may be made of others.
const EXPANSIONS: usize = 3;

pub(super) fn read(top: &Folder<'_>) -> Result<Option<Targets>> {
    let mut names = ["GNUmakefile", "makefile", "Makefile"].into_iter();
    let Some(file) = names.find(|file| top.has(file)) else {
        return Ok(None);
    };
    let mut source = top.read(file)?;
    for include in pattern!(r"(?m)^-?include +(.+)").captures_iter(&source.clone()) {
        for file in include[1].split_whitespace() {
            source += &format!("\n{}", top.read(file.trim_start_matches("./"))?);
        }
    }

    let mut by_name = parse(&source.replace("\r\n", "\n").replace("\\\n", " "));
    let phony = by_name.remove(".PHONY").unwrap_or_default().needs;
    for (name, target) in &mut by_name {
        // With a folder called `test`, a plain `make test` finds nothing to do, and passes.
        let seems_made = !phony.contains(name) && top.has_entry(name);
        let flag = if seems_made { " -B" } else { "" };
        target.command = Some(format!("make{flag} {name}"));
    }
    Ok(Some(Targets {
        name: "Make",
        by_name,
    }))
}

/// Finds the rules in `source`, whose continued lines are joined already.
fn parse(source: &str) -> BTreeMap<String, Target> {
    let assignment = pattern!(r"(?m)^(?:export +)?([\w.-]+)[ \t]*[:?]*=[ \t]*(.*)");
    let mut variables = BTreeMap::from([("MAKE".to_owned(), "make".to_owned())]);
    for found in assignment.captures_iter(source) {
        variables.insert(found[1].to_owned(), found[2].to_owned());
    }

    let rule = pattern!(r"^([^\s:=#][^:=#]*)::?([^=;#]*)(?:;(.*)|#.*)?$");
    let mut targets = BTreeMap::<String, Target>::new();
    // The targets of the latest rule, to which the recipe lines below it belong.
    let mut current: Vec<String> = Vec::new();
    for line in source.lines() {
        let line = expand(line, &variables);
        let mut step = line.strip_prefix('\t');
        let mut needs = "";
        if let Some(found) = rule.captures(&line) {
            current = found[1].split_whitespace().map(String::from).collect();
            needs = found.get(2).map_or("", |needs| needs.as_str());
            step = found.get(3).map(|step| step.as_str());
        }
        for name in &current {
            let target = targets.entry(name.clone()).or_default();
            target
                .needs
                .extend(needs.split_whitespace().map(String::from));
            target
                .recipe
                .extend(step.map(|step| step.trim().to_owned()));
        }
    }
    targets
}

/// Puts the values of `variables` into `line`. Those that are not known stay as they are written.
fn expand(line: &str, variables: &BTreeMap<String, String>) -> String {
    const LONGEST: usize = 4096;
    let value = |found: &Captures<'_>| match variables.get(&found[1]) {
        Some(value) => value.clone(),
        None => found[0].to_owned(),
    };
    let mut line = line.to_owned();
    for _ in 0..EXPANSIONS {
        if line.len() < LONGEST {
            line = pattern!(r"\$[({]([\w.-]+)[)}]")
                .replace_all(&line, value)
                .into_owned();
        }
    }
    line
}
