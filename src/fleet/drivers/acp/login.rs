//! Chooses how to log in to a program that asks for `authenticate`.

use serde_json::Value;

use crate::text::{self, pattern};

/// The ways of logging in that a program offers, until one has been tried.
#[derive(Default)]
pub(super) struct LoginMethods(Vec<String>);

impl LoginMethods {
    /// Reads the methods from the result of `initialize`. One that needs a terminal is left out.
    pub fn offered_in(result: &Value) -> Self {
        let offered = result["authMethods"].as_array().into_iter().flatten();
        let ids = offered
            .filter(|method| method["type"] != "terminal")
            .filter_map(|method| method["id"].as_str());
        Self(ids.map(String::from).collect())
    }

    /// Takes the method to try: the one that the operator has `chosen`, or else one that seems to
    /// need no browser, or else the first. None if there is nothing left to try.
    pub fn take(&mut self, chosen: Option<&str>) -> Result<Option<String>, String> {
        let offered: Vec<String> = std::mem::take(&mut self.0);
        let method = match chosen {
            _ if offered.is_empty() => None,
            Some(chosen) => Some(offered.iter().find(|id| *id == chosen).ok_or_else(|| {
                let offered: String = text::some_of(&offered);
                format!("tron.acpAuth is `{chosen}`, and it offers only {offered}")
            })?),
            None => {
                let needs_nobody = pattern!(r"(?i)cached|stored|token|key");
                let unattended = offered.iter().find(|id| needs_nobody.is_match(id));
                unattended.or(offered.first())
            }
        };
        Ok(method.cloned())
    }
}
