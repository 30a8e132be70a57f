//! The lifecycle's documents: files under `.agent/tasks/` or, in an arena, the block's own copies
//! in the journal.

use serde_json::{Value, json};

use super::{Call, FileChange};
use crate::error::{Context, Error, Result};
use crate::git::Lock;
use crate::project::{BlockName, decode};
use crate::{files, text};

pub(super) const FOLDER: &str = ".agent/tasks";
const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(super) enum Doc {
    #[strum(to_string = "state.json")]
    State,
    #[strum(to_string = "release-plan.json")]
    Plan,
    #[strum(to_string = "bugs.json")]
    Bugs,
}

impl Doc {
    pub fn path(self) -> String {
        format!("{FOLDER}/{self}")
    }

    fn empty(self) -> Value {
        match self {
            Doc::State => json!({
                "phase": null,
                "active_flow": null,
                "active_task": null,
                "active_group": null,
                "handoff": {},
                "tdd": {},
            }),
            Doc::Plan => json!({"tasks": []}),
            Doc::Bugs => json!({"bugs": []}),
        }
    }

    /// The first part of `doc` that is not of the type that we write into. What we do not know is
    /// left as it is.
    fn misshapen(self, doc: &Value) -> Option<&'static str> {
        let objects = |list: &Value| {
            list.is_null()
                || list
                    .as_array()
                    .is_some_and(|list| list.iter().all(Value::is_object))
        };
        let object = |value: &Value| value.is_null() || value.is_object();
        let scopes = &doc["tdd"]["scopes"];
        match self {
            _ if !doc.is_object() => Some("it must be an object"),
            Doc::State if !object(&doc["handoff"]) => Some("`handoff` must be an object"),
            Doc::State if !object(&doc["tdd"]) => Some("`tdd` must be an object"),
            Doc::State
                if !object(scopes)
                    || !scopes
                        .as_object()
                        .into_iter()
                        .flatten()
                        .all(|(_, scope)| object(scope)) =>
            {
                Some("`tdd.scopes` must be an object of objects")
            }
            Doc::Plan if !objects(&doc["tasks"]) => Some("`tasks` must be a list of objects"),
            Doc::Bugs if !objects(&doc["bugs"]) => Some("`bugs` must be a list of objects"),
            _ => None,
        }
    }

    pub fn broken(self, why: impl std::fmt::Display) -> Error {
        Error::invalid(format!("{} is broken: {why}", self.path()))
            .help("mend it by hand; it has not been touched")
    }
}

/// The list under `key`, which is made if it is missing.
pub(super) fn list<'d>(doc: &'d mut Value, key: &str) -> Option<&'d mut Vec<Value>> {
    if doc[key].is_null() {
        doc[key] = json!([]);
    }
    doc[key].as_array_mut()
}

pub(super) fn items<'d>(doc: &'d Value, key: &str) -> impl DoubleEndedIterator<Item = &'d Value> {
    doc[key].as_array().into_iter().flatten()
}

/// A name, which other tools may have written as a number.
pub(super) fn name(value: &Value) -> Option<String> {
    value
        .as_str()
        .map(String::from)
        .or_else(|| value.as_number().map(ToString::to_string))
}

impl Call<'_> {
    /// Held from reading a document to writing it, and never while a gate runs.
    pub(super) fn lock(&self) -> Result<Lock> {
        self.engine.repo.lock("lifecycle")
    }

    pub(super) fn read(&self, doc: Doc) -> Result<Value> {
        let value = match &self.block {
            Some(block) => self.own_documents(block)?.get(doc.to_string()).cloned(),
            None => None,
        };
        // A block starts with the project's plan and bugs, and with a phase and a cycle of its own.
        let value = match value {
            None if self.block.is_none() || doc != Doc::State => self.read_file(doc)?,
            own => own,
        };
        let value = value.unwrap_or_else(|| doc.empty());
        doc.misshapen(&value)
            .map_or(Ok(value), |why| Err(doc.broken(why)))
    }

    pub(super) fn has_state(&self) -> Result<bool> {
        match &self.block {
            Some(block) => Ok(!self.own_documents(block)?.is_null()),
            None => Ok(self.root.join(Doc::State.path()).exists()
                || self.yaml_in_place_of(Doc::State).is_some()),
        }
    }

    /// The same document as the TrueNorth server writes it, if that is there.
    fn yaml_in_place_of(&self, doc: Doc) -> Option<String> {
        ["yml", "yaml"]
            .map(|extension| doc.path().replace("json", extension))
            .into_iter()
            .find(|name| self.root.join(name).exists())
    }

    fn own_documents(&self, block: &BlockName) -> Result<Value> {
        self.engine
            .storage
            .lifecycle_log
            .documents(block)?
            .ok_or_else(|| Error::refused(format!("{block} is not in flight")))
    }

    fn read_file(&self, doc: Doc) -> Result<Option<Value>> {
        let (name, path) = (doc.path(), self.root.join(doc.path()));
        if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(doc.broken("it is larger than the limit of 16 MiB"));
        }
        let Some(bytes) = files::read(&path)? else {
            return self.yaml_in_place_of(doc).map_or(Ok(None), |yaml| {
                Err(Error::invalid(format!("{yaml} is YAML, and git tron reads only {name}")).help(format!(
                    "convert it, keeping its keys, as with yq -o json {yaml} > {name}; or remove it to start afresh"
                )))
            });
        };
        let source = decode(&name, bytes)?;
        let source = source.trim_start_matches('\u{feff}');
        serde_json::from_str(source).map(Some).map_err(|error| {
            let line: usize = source
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let at = line + error.column().saturating_sub(1);
            doc.broken(&error).at(&name, source, at..at + 1)
        })
    }

    /// Writes `docs`, and tells the journal `what` happened. `proof` is a cycle that went from red
    /// to green.
    pub(super) fn write(
        &mut self,
        docs: &[(Doc, Value)],
        what: &str,
        proof: Option<String>,
    ) -> Result<()> {
        let what = text::one_line(what, 1200);
        if let Some(block) = &self.block {
            let docs: Vec<_> = docs
                .iter()
                .map(|(doc, value)| (doc.to_string(), value.clone()))
                .collect();
            return self.engine.storage.lifecycle_log.record_in(
                block,
                &what,
                &docs,
                proof.as_deref(),
            );
        }
        for (doc, value) in docs {
            let json = serde_json::to_string_pretty(value).could_not("write JSON")? + "\n";
            files::make_folder(&self.root.join(FOLDER))?;
            files::replace(&self.root.join(doc.path()), json.as_bytes())?;
            self.receipt.changes.push(FileChange {
                path: doc.path(),
                sha256: text::sha256(json),
            });
        }
        // The files are the lifecycle's state. It goes on in a repository where no commit can be
        // made.
        if let Err(error) = self.engine.storage.lifecycle_log.record(what) {
            self.engine.notices.warn(format!(
                "this step is not in the journal: {}",
                error.message
            ));
        }
        Ok(())
    }
}
