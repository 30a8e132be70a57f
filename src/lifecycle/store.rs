//! The lifecycle's documents: files under `.agent/tasks/` or, in an arena, the block's own copies
//! in the journal.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Call, FileChange};
use crate::error::{Context, Error, Result};
use crate::git::Lock;
use crate::project::{BlockName, decode};
use crate::{files, text};

/// Where the documents are, relative to the lifecycle's root.
pub(super) const FOLDER: &str = ".agent/tasks";
const MAX_BYTES: u64 = 16 << 20;

/// One of the lifecycle's JSON documents. It displays as its file's name.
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

    /// What the document holds before anything is written to it.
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

    /// Says which part of `doc` is not of the type that we write into, or None if all is well. Keys
    /// that we do not know are not checked.
    fn shape_error(self, doc: &Value) -> Option<&'static str> {
        let is_object = |value: &Value| value.is_null() || value.is_object();
        let is_list_of_objects = |value: &Value| match value {
            Value::Array(list) => list.iter().all(Value::is_object),
            _ => value.is_null(),
        };
        let is_object_of_objects = |value: &Value| match value {
            Value::Object(map) => map.values().all(is_object),
            _ => value.is_null(),
        };
        match self {
            _ if !doc.is_object() => Some("it must be an object"),
            Doc::State if !is_object(&doc["handoff"]) => Some("`handoff` must be an object"),
            Doc::State if !is_object(&doc["tdd"]) => Some("`tdd` must be an object"),
            Doc::State if !is_object_of_objects(&doc["tdd"]["scopes"]) => {
                Some("`tdd.scopes` must be an object of objects")
            }
            Doc::Plan if !is_list_of_objects(&doc["tasks"]) => {
                Some("`tasks` must be a list of objects")
            }
            Doc::Bugs if !is_list_of_objects(&doc["bugs"]) => {
                Some("`bugs` must be a list of objects")
            }
            _ => None,
        }
    }

    /// The error for a document that cannot be used as it is.
    pub fn broken(self, why: impl std::fmt::Display) -> Error {
        Error::invalid(format!("{} is broken: {why}", self.path()))
            .help("mend it by hand; it has not been touched")
    }
}

/// The list under `key`, which is made if it is missing. None if something else is there.
pub(super) fn list_mut<'d>(doc: &'d mut Value, key: &str) -> Option<&'d mut Vec<Value>> {
    if doc[key].is_null() {
        doc[key] = json!([]);
    }
    doc[key].as_array_mut()
}

/// The elements of the list under `key`. There are none if no list is there.
pub(super) fn items<'d>(doc: &'d Value, key: &str) -> impl DoubleEndedIterator<Item = &'d Value> {
    doc[key].as_array().into_iter().flatten()
}

/// Reads a name or an id, which other tools may have written as a number. None for any other type.
pub(super) fn as_text(value: &Value) -> Option<String> {
    value
        .as_str()
        .map(String::from)
        .or_else(|| value.as_number().map(ToString::to_string))
}

impl Call<'_> {
    /// Takes the lock that is held from reading a document to writing it, and never while a gate
    /// runs.
    pub(super) fn lock(&self) -> Result<Lock> {
        self.engine.repo.lock("lifecycle")
    }

    /// Reads a document, and checks its shape. A document that does not exist yet reads as empty.
    pub(super) fn read(&self, doc: Doc) -> Result<Value> {
        let value = self.read_stored(doc)?.unwrap_or_else(|| doc.empty());
        match doc.shape_error(&value) {
            Some(why) => Err(doc.broken(why)),
            None => Ok(value),
        }
    }

    /// The block's own copy of a document, or else the file. None if there is neither.
    fn read_stored(&self, doc: Doc) -> Result<Option<Value>> {
        if let Some(block) = &self.block {
            let own = self.own_documents(block)?.get(doc.to_string()).cloned();
            // A block starts with the project's plan and bugs, but with a phase and a cycle of its
            // own.
            if own.is_some() || doc == Doc::State {
                return Ok(own);
            }
        }
        self.read_file(doc)
    }

    /// Whether the lifecycle has ever been used here.
    pub(super) fn has_state(&self) -> Result<bool> {
        match &self.block {
            Some(block) => Ok(!self.own_documents(block)?.is_null()),
            None => Ok(self.root.join(Doc::State.path()).exists()
                || self.yaml_in_place_of(Doc::State).is_some()),
        }
    }

    /// The path of the YAML file that the TrueNorth server writes in place of `doc`, if it exists.
    fn yaml_in_place_of(&self, doc: Doc) -> Option<String> {
        ["yml", "yaml"]
            .map(|extension| doc.path().replace("json", extension))
            .into_iter()
            .find(|name| self.root.join(name).exists())
    }

    /// A block's documents in the journal, by their file names. The value is null if it has none.
    fn own_documents(&self, block: &BlockName) -> Result<Value> {
        self.engine
            .storage
            .lifecycle_log
            .documents(block)?
            .ok_or_else(|| Error::refused(format!("{block} is not in flight")))
    }

    /// The path of a document's file. An agent may not have us follow a link out of its checkout.
    fn path_of(&self, doc: Doc) -> Result<PathBuf> {
        let path: PathBuf = self.root.join(doc.path());
        if self.engine.caller.is_agent() && !files::real_path(&path).starts_with(&self.root) {
            return Err(doc.broken("it is a link that leads out of the checkout"));
        }
        Ok(path)
    }

    /// Parses a document's file. Returns None if the file is missing, unless a YAML file is there
    /// in its place, which is an error.
    fn read_file(&self, doc: Doc) -> Result<Option<Value>> {
        let name = doc.path();
        let path = self.path_of(doc)?;
        if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(doc.broken("it is larger than the limit of 16 MiB"));
        }
        let Some(bytes) = files::read(&path)? else {
            let Some(yaml) = self.yaml_in_place_of(doc) else {
                return Ok(None);
            };
            let error = Error::invalid(format!("{yaml} is YAML, and git tron reads only {name}"));
            return Err(error.help(format!(
                "convert it, keeping its keys, as with yq -o json {yaml} > {name}; \
                 or remove it to start afresh"
            )));
        };

        let source = decode(&name, bytes)?;
        let source = source.trim_start_matches('\u{feff}');
        serde_json::from_str(source).map(Some).map_err(|error| {
            let line_start: usize = source
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let at = line_start + error.column().saturating_sub(1);
            doc.broken(&error).at(&name, source, at..at + 1)
        })
    }

    /// Writes `docs`, and tells the journal `what` happened. `proof` describes a cycle that went
    /// from red to green, and is kept only for a block.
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
            let path: PathBuf = self.path_of(*doc)?;
            files::make_folder(&self.root.join(FOLDER))?;
            files::replace(&path, json.as_bytes())?;
            self.receipt.changes.push(FileChange {
                path: doc.path(),
                sha256: text::sha256(json),
            });
        }
        // The files are the lifecycle's state, so it goes on even where no journal commit can be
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
