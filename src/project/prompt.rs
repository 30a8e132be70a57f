//! The prompts and personas: ours, and those that a project adds or replaces under `.tron/`.

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

use super::{Layout, PromptValues, lines_at, without_bom};
use crate::error::{Error, Result};
use crate::text;

pub(super) const FOLDERS: [&str; 2] = ["prompts", "personas"];
static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/project/briefs");

#[derive(Clone, Debug)]
pub struct Prompts {
    pub(super) layout: &'static Layout,
    /// The project's own, by their path below `.tron/`.
    pub(super) custom: BTreeMap<String, String>,
}

impl Prompts {
    /// Ours alone, for a project with this layout.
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
        let filled = template
            .and_then(|template| template.render(Value::from(minijinja::value::Serde(facts))));
        let mut filled = filled.map_err(|error| self.blame(&error))?;
        while filled.contains("\n\n\n") {
            filled = filled.replace("\n\n\n", "\n\n");
        }
        Ok(filled.trim().to_owned() + "\n")
    }

    /// Refuses a project's template that does not parse, or that uses a name that it will not be
    /// given.
    pub(super) fn check(&self) -> Result<()> {
        let (environment, known) = (
            self.environment(),
            serde_json::json!(PromptValues::default()),
        );
        for (path, source) in &self.custom {
            let template = environment
                .get_template(path)
                .map_err(|error| self.blame(&error))?;
            let is_given = |name: &String| {
                known.get(name).is_some() || environment.globals().any(|(global, _)| global == name)
            };
            if let Some(name) = template
                .undeclared_variables(false)
                .into_iter()
                .filter(|name| !is_given(name))
                .min()
            {
                let at = source
                    .match_indices(&name)
                    .map(|(at, _)| at)
                    .find(|&at| source[..at].contains('{'))
                    .unwrap_or_default();
                return Err(Error::invalid(format!("a prompt is given no `{name}`"))
                    .at(
                        &format!("{}/{path}", self.layout.custom),
                        source,
                        at..at + name.len(),
                    )
                    .help("the manual's page on flows lists the names"));
            }
            let misnamed = [
                ErrorKind::UnknownFilter,
                ErrorKind::UnknownTest,
                ErrorKind::UnknownFunction,
            ];
            if let Some(error) = template
                .render(Value::from(minijinja::value::Serde(&known)))
                .err()
                .filter(|error| misnamed.contains(&error.kind()))
            {
                return Err(self.blame(&error));
            }
        }
        Ok(())
    }

    fn source(&self, path: &str) -> Option<&str> {
        let custom = self.custom.get(path).map(|source| without_bom(source).0);
        custom.or_else(|| BUILT_IN.get_file(path)?.contents_utf8())
    }

    fn environment(&self) -> Environment<'static> {
        let (mut environment, sources) = (Environment::new(), self.clone());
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

    fn blame(&self, error: &minijinja::Error) -> Error {
        let causes = std::iter::successors(Some(error), |error| {
            std::error::Error::source(*error)?.downcast_ref()
        });
        let error = causes.last().unwrap_or(error);
        let path = error.name().unwrap_or_default();
        let source = self.source(path).unwrap_or_default().replace("\r\n", "\n");
        let (at, line) = lines_at(&source)
            .nth(error.line().unwrap_or(1).saturating_sub(1))
            .unwrap_or((0, ""));
        Error::invalid(format!("{}: {}", error.kind(), error.detail().unwrap_or("this template cannot be filled in")))
            .at(&format!("{}/{path}", self.layout.custom), &source, at..at + line.len())
            .help("prompts are Jinja templates; put {% raw %} and {% endraw %} around braces that are only text")
    }
}
