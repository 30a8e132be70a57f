//! Reads which site and repository a remote's address names.

use url::Url;

use crate::text::pattern;

/// A repository's place on the web.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Address {
    /// The site, with any path that it is served under, and with no user or password.
    pub root: Url,
    pub owner: String,
    pub name: String,
    /// The password or token that the address itself holds.
    pub secret: Option<String>,
}

impl Address {
    /// Reads an http, https or ssh address. An ssh address does not say where the site is, so that
    /// is taken to be `https://HOST`. None for a path, or any other kind of address.
    pub fn parse(address: &str) -> Option<Self> {
        let scp_like = pattern!(r"^([^/:]+):/?([^/].*)$").captures(address);
        let url = match scp_like {
            Some(parts) if !address.contains("://") => {
                Url::parse(&format!("ssh://{}/{}", &parts[1], &parts[2])).ok()?
            }
            _ => Url::parse(address).ok()?,
        };
        let path = url.path().trim_matches('/');
        let (rest, name) = path.strip_suffix(".git").unwrap_or(path).rsplit_once('/')?;
        let (above, owner) = rest.rsplit_once('/').unwrap_or(("", rest));

        let (root, secret) = match url.scheme() {
            "http" | "https" => {
                let root = format!("{}/{above}", url.origin().ascii_serialization());
                (root, url.password().map(percent_decoded))
            }
            "ssh" | "git+ssh" | "git" => {
                let host = match url.host_str()? {
                    "ssh.github.com" => "github.com",
                    host => host,
                };
                (format!("https://{host}"), None)
            }
            _ => return None,
        };
        Some(Self {
            root: Url::parse(&root).ok()?,
            owner: owner.to_owned(),
            name: name.to_owned(),
            secret,
        })
    }

    /// The site's host, with its port unless that is the usual one.
    pub fn host(&self) -> &str {
        self.root.authority()
    }

    /// The address of `path`, which begins with a slash, on the site.
    pub fn below_root(&self, path: &str) -> String {
        format!("{}{path}", self.root.as_str().trim_end_matches('/'))
    }

    /// Whether the site is one of GitHub's own, whose API is on a host beside it.
    pub fn is_githubs_own(&self) -> bool {
        self.host() == "github.com" || self.host().ends_with(".ghe.com")
    }
}

fn percent_decoded(encoded: &str) -> String {
    let as_a_key = encoded.replace('+', "%2B").replace('&', "%26");
    let pairs = url::form_urlencoded::parse(as_a_key.as_bytes());
    pairs.map(|(key, _)| key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(address: &str) -> Option<String> {
        let found = Address::parse(address)?;
        Some(format!("{} {} {}", found.root, found.owner, found.name))
    }

    #[test]
    fn each_kind_of_address_gives_its_site_and_repository() {
        for address in [
            "https://github.com/ada/notes.git",
            "https://ada:secret@github.com/ada/notes/",
            "git@github.com:ada/notes.git",
            "ssh://git@ssh.github.com:443/ada/notes",
        ] {
            assert_eq!(read(address).unwrap(), "https://github.com/ ada notes");
        }
        assert_eq!(
            read("http://example.com:3000/git/ada/notes.git").unwrap(),
            "http://example.com:3000/git ada notes"
        );
        for path in [
            "/srv/ada/notes.git",
            "../notes",
            "file:///srv/ada/notes",
            "",
        ] {
            assert_eq!(read(path), None);
        }
    }

    #[test]
    fn a_password_is_decoded_and_kept_apart() {
        let address = Address::parse("https://ada:a%2Fb+c@example.com/ada/notes").unwrap();
        assert_eq!(address.secret.as_deref(), Some("a/b+c"));
        assert_eq!(address.below_root("/api"), "https://example.com/api");
    }
}
