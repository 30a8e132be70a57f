//! Small deliveries in each language, lazy ones beside their honest look-alikes.

mod probes;
mod prose;
mod signs;

use super::{Analysis, ChangedFile, Role, SignKind};

/// A changed file, whose role follows from its name. An empty text stands for no file.
fn file(path: &str, old: &str, new: &str) -> ChangedFile {
    let role = match path {
        _ if path.to_lowercase().contains("test") => Role::Test,
        _ if path.ends_with(".rs") => Role::Mixed,
        _ => Role::Code,
    };
    let text = |text: &str| (!text.is_empty()).then(|| format!("{text}\n"));
    ChangedFile {
        path: path.into(),
        role,
        old: text(old),
        new: text(new),
        may_change: false,
    }
}

fn kinds(files: &[ChangedFile], spec: &str) -> Vec<SignKind> {
    let signs = Analysis::of(files).signs(spec, &[]);
    signs.iter().map(|sign| sign.kind).collect()
}

#[test]
fn odd_texts_cause_no_panic() {
    let deep = format!("x = {}1{}", "(".repeat(5000), ")".repeat(5000));
    for text in [
        "\0é\"",
        "def test(:\n assert",
        "fn f() -> { assert!(",
        "it(",
        "func Test(",
        &deep,
    ] {
        for extension in ["py", "js", "tsx", "rs", "go", "java"] {
            let files = ["a", "test"].map(|stem| file(&format!("{stem}.{extension}"), "é", text));
            let analysis = Analysis::of(&files);
            analysis.signs(text, &[]);
            analysis.hollowings();
            analysis.mutants();
        }
    }
}
