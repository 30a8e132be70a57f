//! Recognises private keys, and the tokens that say by their shape who has issued them.
//!
//! There is no guessing at strings that only look random: a delivery is refused for what is found
//! here, so a false alarm costs a turn.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use regex_lite::Regex;

/// What stands in the place of a secret.
pub const MASK: &str = "[secret removed]";
/// The longest secret that is matched whole.
const MAX_BYTES: usize = 16 * 1024;
/// Words that show a token to be a placeholder, in lower case.
const PLACEHOLDERS: [&str; 3] = ["example", "xxxxxxxx", "00000000"];

/// One kind of secret.
struct Shape {
    /// What a message calls it.
    name: &'static str,
    /// The text that each one begins with, which is quick to search for.
    start: &'static str,
    /// The pattern of the rest. It never takes a quotation mark, nor ends on a backslash, so a mask
    /// in its place leaves JSON whole.
    rest: &'static str,
}

const fn shape(name: &'static str, start: &'static str, rest: &'static str) -> Shape {
    Shape { name, start, rest }
}

/// A key's heading, and then its first long line of base64. That may be in a string of a program.
const PRIVATE_KEY: &str = concat!(
    r"[A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----[^\x22]{0,200}?[A-Za-z0-9+/]{40}",
    r"([A-Za-z0-9+/=\s\\>]*[A-Za-z0-9+/=])?"
);
/// A key's heading where each of its lines is a string of its own, up to the next line.
const QUOTED_KEY_HEADING: &str =
    r"-----BEGIN[A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----[\x22\s\\n+,]{1,80}$";

#[rustfmt::skip]
const SHAPES: [Shape; 19] = [
    shape("a private key", "-----BEGIN", PRIVATE_KEY),
    shape("a private key", "Private-Lines: ", r"\d+[\s\\nr]+[A-Za-z0-9+/]{40,}"),
    shape("a private key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    shape("a GitHub token", "gh", "[pousr]_[A-Za-z0-9]{36,}"),
    shape("a GitHub token", "github_pat_", r"\w{60,}"),
    shape("a GitLab token", "glpat-", r"[\w-]{20,}"),
    shape("an AWS access key", "AKIA", r"[A-Z0-9]{16}\b"),
    shape("an AWS access key", "ASIA", r"[A-Z2-7]{16}\b"),
    shape("a Google API key", "AIza", r"[\w-]{35}"),
    shape("a Slack token", "xox", r"[abeprs]-\d+-[\w-]{20,}"),
    shape("a Slack webhook", "hooks.slack.com/services/", r"T\w+/B\w+/\w{24}"),
    shape("a Stripe key", "sk_live_", "[A-Za-z0-9]{24,}"),
    shape("a Stripe key", "rk_live_", "[A-Za-z0-9]{24,}"),
    shape("a model's API key", "sk-", r"((ant|proj|svcacct|admin|or)-[\w-]{40,}|[A-Za-z0-9]{48}\b)"),
    shape("an npm token", "npm_", r"[A-Za-z0-9]{36}\b"),
    shape("a PyPI token", "pypi-AgE", r"[\w-]{50,}"),
    shape("a Hugging Face token", "hf_", r"[A-Za-z0-9]{34}\b"),
    shape("a SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    shape("a DigitalOcean token", "dop_v1_", "[a-f0-9]{64}"),
];

/// A secret, and where it is in a text.
#[derive(Debug)]
pub struct Secret {
    /// What a message calls it, such as "a private key".
    pub name: &'static str,
    pub range: Range<usize>,
}

/// The secrets in `text`, in the order that they come.
pub fn find(text: &str) -> Vec<Secret> {
    let mut found: Vec<Secret> = keys_in_quoted_lines(text);
    for (index, shape) in SHAPES.iter().enumerate() {
        for (at, start) in text.match_indices(shape.start) {
            let after: usize = at + start.len();
            if !starts_a_word(text, at) && !start.starts_with('-') {
                continue;
            }
            let window: &str = &text[after..text.floor_char_boundary(after + MAX_BYTES)];
            let Some(rest) = pattern_of(index).and_then(|pattern| pattern.find(window)) else {
                continue;
            };
            let lower: String = rest.as_str().to_lowercase();
            if !PLACEHOLDERS.iter().any(|word| lower.contains(word)) {
                found.push(Secret {
                    name: shape.name,
                    range: at..after + rest.end(),
                });
            }
        }
    }
    found.sort_by_key(|secret| secret.range.start);
    found
}

/// `text` with a mask in the place of each secret.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut secrets: Vec<Secret> = find(text);
    secrets.extend(tokens_in_addresses(text));
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_by_key(|secret| secret.range.start);
    let mut masked = String::new();
    let mut done: usize = 0;
    for Secret { range, .. } in secrets {
        if range.start >= done {
            masked += &text[done..range.start];
            masked += MASK;
        }
        done = done.max(range.end);
    }
    Cow::Owned(masked + &text[done..])
}

/// The long passwords in addresses such as a remote's. Some forges' tokens have no shape of their
/// own.
fn tokens_in_addresses(text: &str) -> Vec<Secret> {
    let login = super::pattern!(r"^://(?:[\w.%+-]*:)?([\w.%+~=-]{20,})@");
    let tokens = text.match_indices("://").filter_map(|(at, _)| {
        let window: &str = &text[at..text.floor_char_boundary(at + 1000)];
        let token = login.captures(window)?.get(1)?;
        Some(Secret {
            name: "a token",
            range: at + token.start()..at + token.end(),
        })
    });
    tokens.collect()
}

/// The private keys whose heading and body are separate strings of a program.
fn keys_in_quoted_lines(text: &str) -> Vec<Secret> {
    let mut found: Vec<Secret> = Vec::new();
    for (at, _) in text.match_indices("-----BEGIN") {
        let window: &str = &text[at..text.floor_char_boundary(at + 300)];
        if let Some(body) = super::pattern!("[A-Za-z0-9+/]{40,}").find(window)
            && super::pattern!(QUOTED_KEY_HEADING).is_match(&window[..body.start()])
        {
            found.push(Secret {
                name: "a private key",
                range: at + body.start()..at + body.end(),
            });
        }
    }
    found
}

/// The compiled pattern of the rest of the shape with this index.
fn pattern_of(index: usize) -> Option<&'static Regex> {
    static PATTERNS: [OnceLock<Option<Regex>>; SHAPES.len()] =
        [const { OnceLock::new() }; SHAPES.len()];
    let shape: &Shape = SHAPES.get(index)?;
    let compile = || Regex::new(&format!("^(?:{})", shape.rest)).ok();
    PATTERNS.get(index)?.get_or_init(compile).as_ref()
}

/// Whether a word starts at the byte `at`. An escape such as `\n` ends the word before.
fn starts_a_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [.., b'\\', b'n' | b't' | b'r'] => true,
        [.., before] => !before.is_ascii_alphanumeric() && !matches!(before, b'\\' | b'+'),
        [] => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_in_an_address_is_masked() {
        let text = format!(
            "http://me:{}@forge/a.git and ssh://git@forge",
            "1f".repeat(20)
        );
        assert_eq!(
            mask(&text),
            format!("http://me:{MASK}@forge/a.git and ssh://git@forge")
        );
    }

    fn random(length: usize) -> String {
        let mut rng = fastrand::Rng::with_seed(7);
        (0..length).map(|_| rng.alphanumeric()).collect()
    }

    #[test]
    fn every_pattern_compiles() {
        assert!((0..SHAPES.len()).all(|index| pattern_of(index).is_some()));
    }

    #[test]
    fn a_secret_is_masked_however_it_is_written_and_json_stays_whole() {
        let heading = format!("-----{} RSA PRIVATE KEY-----", "BEGIN");
        let body = random(64);
        let texts = [
            format!("{heading}\n{body}\n{body}\n-----END RSA PRIVATE KEY-----"),
            format!("{heading}\r\nProc-Type: 4,ENCRYPTED\r\n\r\n{body}"),
            format!("KEY = \"{heading}\\n{body}\\n\""),
            format!("token:\nghp_{}", &body[..36]),
            format!("key=\"sk-ant-{body}\""),
        ];
        for text in texts {
            assert!(!mask(&text).contains(&body[..30]), "{text}");
            let json = mask(&serde_json::to_string(&text).unwrap()).into_owned();
            let decoded: String = serde_json::from_str(&json).unwrap();
            assert!(!decoded.contains(&body[..30]), "{text}");
        }
        let in_a_program = format!("key = (\"{heading}\\n\"\n    \"{body}\\n\")");
        assert_eq!(find(&in_a_program).len(), 1);
    }

    #[test]
    fn talk_of_secrets_is_none() {
        let texts = [
            format!(
                "if line == \"-----{} PRIVATE KEY-----\" {{ parse() }}",
                "BEGIN"
            ),
            format!("-----BEGIN CERTIFICATE-----\n{}", random(64)),
            format!("GH_TOKEN=ghp_{}", "x".repeat(36)),
            format!("AKIA{}", "IOSFODNN7EXAMPLE"),
            format!("task-{}", random(48)),
        ];
        for text in texts {
            assert_eq!(mask(&text), text);
        }
    }
}
