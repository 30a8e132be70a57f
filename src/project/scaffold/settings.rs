//! Edits the text of a `workflow.toml`, and keeps its comments and its order.

use toml_edit::{DocumentMut, Item};

use crate::error::{Error, Result};
use crate::project::source::without_bom;

/// The settings `source`, with `command` as `gate.verify`.
pub fn with_verify(source: &str, command: &str) -> Result<String> {
    let mut document: DocumentMut = without_bom(source)
        .parse()
        .map_err(|error| Error::invalid(format!("the settings are not TOML: {error}")))?;
    let gate: &mut Item = document.entry("gate").or_insert_with(toml_edit::table);
    let Some(gate) = gate.as_table_like_mut() else {
        return Err(Error::invalid("`gate` in the settings is not a table"));
    };
    gate.insert("verify", toml_edit::value(command));

    let text = document.to_string().replace("\r\n", "\n");
    Ok(if source.contains("\r\n") {
        text.replace('\n', "\r\n")
    } else {
        text
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_command_is_written_as_text_into_any_form_of_the_settings() {
        let command = r#"sh "a b" 'c' \ # [limits]"#;
        for source in [
            "",
            "# mine\r\n[gate]\r\n[limits]\r\n",
            "gate.cache = false",
            "gate = {}",
        ] {
            let text = with_verify(source, command).unwrap();
            let table: toml::Table = text.parse().unwrap();
            assert_eq!(table["gate"]["verify"].as_str(), Some(command));
            assert_eq!(text.contains("# mine\r\n"), source.contains("# mine"));
        }
    }
}
