//! Fills in prompts and personas: the built-in ones, and those that a project adds or replaces
//! under `.tron/`.

mod values;

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

pub use self::values::{Doc, PlanValues, PromptValues, RevisedBlock, WallValues};
use super::Layout;
use super::source::{lines_with_offsets, without_bom};
use crate::error::{Error, Result};
use crate::text;

/// The folders below `.tron/` in which a project keeps its own templates.
pub(super) const FOLDERS: [&str; 2] = ["prompts", "personas"];
static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/project/prompt/briefs");

/// The Jinja templates of one project. Each is named by a path such as `prompts/fix.md`.
#[derive(Clone, Debug)]
pub struct Prompts {
    pub(super) layout: &'static Layout,
    /// The text of the project's own templates, by their path below `.tron/`.
    pub(super) custom: BTreeMap<String, String>,
}

impl Prompts {
    /// The built-in templates alone, for a project with this layout.
    pub fn built_in(layout: &'static Layout) -> Self {
        Self {
            layout,
            custom: BTreeMap::new(),
        }
    }

    pub fn has_prompt(&self, name: &str) -> bool {
        self.source(&format!("prompts/{name}.md")).is_some()
    }

    pub fn has_persona(&self, name: &str) -> bool {
        self.source(&format!("personas/{name}.md")).is_some()
    }

    /// Fills in the prompt called `name`.
    pub fn render(&self, name: &str, facts: &PromptValues) -> Result<String> {
        let environment = self.environment();
        let template = environment.get_template(&format!("prompts/{name}.md"));
        let filled = template.and_then(|template| template.render(Value::from(Serde(facts))));
        let mut filled = filled.map_err(|error| self.blame(&error))?;
        while filled.contains("\n\n\n") {
            filled = filled.replace("\n\n\n", "\n\n");
        }
        Ok(filled.trim().to_owned() + "\n")
    }

    /// Refuses a project's template that does not parse, or that uses a variable, filter, test or
    /// function that it will not be given.
    pub(super) fn check(&self) -> Result<()> {
        let environment = self.environment();
        let values = serde_json::json!(PromptValues::default());
        let is_given = |name: &String| {
            values.get(name).is_some() || environment.globals().any(|(global, _)| global == name)
        };
        for (path, source) in &self.custom {
            let template = environment
                .get_template(path)
                .map_err(|error| self.blame(&error))?;

            let variables = template.undeclared_variables(false);
            if let Some(name) = variables.into_iter().filter(|name| !is_given(name)).min() {
                return Err(self.unknown_variable(path, source, &name));
            }

            // The other unknown names show up only when the template is filled in.
            if let Err(error) = template.render(Value::from(Serde(&values)))
                && matches!(
                    error.kind(),
                    ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownFunction
                )
            {
                return Err(self.blame(&error));
            }
        }
        Ok(())
    }

    /// The error for a variable that no prompt is given. It points at the first use of the name
    /// after a brace.
    fn unknown_variable(&self, path: &str, source: &str, name: &str) -> Error {
        let at = source
            .match_indices(name)
            .map(|(at, _)| at)
            .find(|&at| source[..at].contains('{'))
            .unwrap_or_default();
        let file = format!("{}/{path}", self.layout.custom);
        Error::invalid(format!("a prompt is given no `{name}`"))
            .at(&file, source, at..at + name.len())
            .help("the manual's page on flows lists the names")
    }

    /// The text of the template at `path`: the project's own if it has one, or else the built-in
    /// one.
    fn source(&self, path: &str) -> Option<&str> {
        match self.custom.get(path) {
            Some(source) => Some(without_bom(source)),
            None => built_in_source(path),
        }
    }

    /// A Jinja environment that loads these templates, and has our filters.
    fn environment(&self) -> Environment<'static> {
        let mut environment = Environment::new();
        let sources = self.clone();
        environment.set_loader(move |path| {
            Ok(sources
                .source(path)
                .map(|source| source.replace("\r\n", "\n")))
        });
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        // Quoted, no line of another agent's can pass for an instruction of ours, or for a reply.
        environment.add_filter("quote", |text: &str| text::indent(text, "> "));
        environment.add_filter("code", |text: &str| text::indent(text, "    "));
        environment.add_filter("line", |text: &str| text::one_line(text, 2000));
        environment
    }

    /// Turns a Jinja error into one that points at the line of the innermost template that failed.
    fn blame(&self, error: &minijinja::Error) -> Error {
        let causes = std::iter::successors(Some(error), |error| {
            std::error::Error::source(*error)?.downcast_ref()
        });
        let error = causes.last().unwrap_or(error);

        let path = error.name().unwrap_or_default();
        let source = self.source(path).unwrap_or_default().replace("\r\n", "\n");
        let line_index = error.line().unwrap_or(1).saturating_sub(1);
        let (at, line) = lines_with_offsets(&source)
            .nth(line_index)
            .unwrap_or((0, ""));

        let file = format!("{}/{path}", self.layout.custom);
        let detail = error
            .detail()
            .unwrap_or("this template cannot be filled in");
        Error::invalid(format!("{}: {detail}", error.kind()))
            .at(&file, &source, at..at + line.len())
            .help(
                "prompts are Jinja templates; put {% raw %} and {% endraw %} around braces \
                 that are only text",
            )
    }
}

/// The text of the built-in template at a flat path such as `prompts/fix.md`. The built-in prompts
/// are kept in subfolders by subject, but a subfolder is no part of a template's name.
fn built_in_source(path: &str) -> Option<&'static str> {
    let (folder, name) = path.split_once('/')?;
    let folder = BUILT_IN.get_dir(folder)?;
    let mut files = folder.files().chain(folder.dirs().flat_map(Dir::files));
    files
        .find(|file| file.path().file_name() == Some(name.as_ref()))?
        .contents_utf8()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_prompt_is_found_by_its_flat_name_alone() {
        let prompts = Prompts::built_in(Layout::TOP_LEVEL);
        let groups = BUILT_IN.get_dir("prompts").unwrap().dirs();
        for file in groups.flat_map(Dir::files) {
            let flat = format!("prompts/{}", crate::files::name(file.path()));
            assert_eq!(prompts.source(&flat), file.contents_utf8(), "{flat}");
        }
        assert!(prompts.has_prompt("fix"));
        assert!(!prompts.has_prompt("phases/fix"));
        assert!(prompts.has_persona("worker"));
    }
}
