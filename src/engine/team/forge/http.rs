//! Calls a forge's API: JSON, pages, redirects and rate limits. The token goes to one origin only.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request};
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::token::{TOKEN_VARIABLE, Token};
use crate::error::{Context, Error, Result};
use crate::text::{self, pattern};

const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The most that is kept of an answer. Of a longer one, such as a log, the end is kept.
const MAX_BYTES: usize = 32 << 20;
const MAX_REDIRECTS: usize = 5;
const MAX_PAGES: usize = 200;
/// How long a rate limit is waited for if the forge does not say, and at the most.
const USUAL_REST: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_secs(3600);

/// What the forge has answered to one call.
#[derive(Clone)]
pub(super) struct Answer {
    pub status: u16,
    headers: HeaderMap,
    pub body: String,
    /// The method and the path, for errors.
    call: String,
}

/// A connection to one API.
pub(super) struct Http {
    agent: ureq::Agent,
    /// The API's address, with no slash at its end.
    base: String,
    token: Option<Token>,
    /// Until when the forge has asked not to be called.
    rests_until: Mutex<Option<Instant>>,
    /// The last answer to each address that came with an `ETag`. GitHub does not count a call that
    /// finds nothing changed.
    known: Mutex<HashMap<Url, Answer>>,
}

impl Http {
    pub fn new(base: String, token: Option<Token>) -> Self {
        #[allow(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and its rival is slow to build"
        )]
        let crypto = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(crypto))
            .build();
        let mut config = ureq::Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            // ureq would turn a redirected POST into a GET, so redirects are followed here.
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("git-tron/", env!("CARGO_PKG_VERSION")));
        if is_loopback(&base) {
            config = config.proxy(None);
        }
        Self {
            agent: config.build().into(),
            base,
            token,
            rests_until: Mutex::default(),
            known: Mutex::default(),
        }
    }

    /// Reads `path`, below the API's address, whatever the status of the answer.
    pub fn try_get(&self, path: &str) -> Result<Answer> {
        self.call(Method::GET, path, None)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.try_get(path)?.json()
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Answer> {
        self.call(Method::POST, path, Some(body))
    }

    pub fn patch(&self, path: &str, body: &Value) -> Result<Answer> {
        self.call(Method::PATCH, path, Some(body))
    }

    /// Reads a list to its last page.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let pages: Vec<Vec<T>> = self.pages(self.try_get(path)?, path)?;
        Ok(pages.into_iter().flatten().collect())
    }

    /// Parses `first`, the answer to `path`, and reads the pages after it. An empty page is the
    /// default value.
    pub fn pages<T: DeserializeOwned + Default>(
        &self,
        first: Answer,
        path: &str,
    ) -> Result<Vec<T>> {
        let without_query = path.split('?').next().unwrap_or(path);
        let mut answer = first;
        let mut pages = Vec::new();
        for _ in 0..MAX_PAGES {
            pages.push(answer.json::<Option<T>>()?.unwrap_or_default());
            // Only the link's query is used. Its host may be another name for the forge, or worse.
            let links = answer.header("link").unwrap_or_default();
            let Some(next) = pattern!(r#"<[^>?]*\?([^>]*)>;\s*rel="next""#).captures(links) else {
                return Ok(pages);
            };
            answer = self.try_get(&format!("{without_query}?{}", &next[1]))?;
        }
        Err(Error::system(format!(
            "the forge has over {MAX_PAGES} pages for {without_query}"
        )))
    }

    /// How much longer the forge has asked to be left alone.
    pub fn rest(&self) -> Duration {
        let until: Option<Instant> = *self.rests_until.lock();
        until.map_or(Duration::ZERO, |until| {
            until.saturating_duration_since(Instant::now())
        })
    }

    pub fn without_token(&self, words: &str) -> String {
        match &self.token {
            Some(token) => token.remove_from(words),
            None => words.to_owned(),
        }
    }

    /// Makes a call, and follows its redirects. An outage or a rate limit is an error.
    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Answer> {
        let mut url = Url::parse(&format!("{}{path}", self.base)).could_not("address the forge")?;
        let home = url.clone();
        let host = home.authority();
        let limited = || Error::unreachable(format!("{host} is limiting the rate of calls"));
        if !self.rest().is_zero() {
            return Err(limited());
        }

        for _ in 0..=MAX_REDIRECTS {
            let is_home = url.origin() == home.origin();
            let answer = self.send(&method, &url, body, is_home)?;
            if let Some(rest) = answer.rest_asked_for() {
                *self.rests_until.lock() = Some(Instant::now() + rest);
                return Err(limited());
            }
            if answer.status >= 500 || answer.status == 408 {
                let status = answer.status;
                return Err(Error::unreachable(format!(
                    "{host} is down: status {status}"
                )));
            }
            let is_redirect = matches!(answer.status, 301 | 302 | 303 | 307 | 308);
            if !is_redirect {
                return Ok(answer);
            }
            let Some(location) = answer.header("location") else {
                return Ok(answer);
            };
            url = url
                .join(location)
                .could_not("follow the forge's redirect")?;
            if url.origin() != home.origin() && method != Method::GET {
                let message = format!("{host} redirects to {}", url.origin().ascii_serialization());
                return Err(Error::operator(message).help("give the remote its new address"));
            }
        }
        Err(Error::system(format!("{host} redirects without end")))
    }

    /// Sends one request. It carries the token only if `is_home`.
    fn send(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
        is_home: bool,
    ) -> Result<Answer> {
        let call = format!("{method} {}", url.path());
        let _span = tracing::debug_span!("forge", call).entered();
        let mut request = Request::builder()
            .method(method)
            .uri(url.as_str())
            .header("Accept", "application/vnd.github+json")
            .header("X-GitHub-Api-Version", "2022-11-28");
        if is_home && let Some(token) = &self.token {
            request = request.header("Authorization", token.header());
        }
        let is_cacheable = is_home && method == Method::GET;
        let known: Option<Answer> = if is_cacheable {
            self.known.lock().get(url).cloned()
        } else {
            None
        };
        if let Some(tag) = known.as_ref().and_then(|known| known.header("etag")) {
            request = request.header("If-None-Match", tag);
        }

        let sent = match body {
            Some(body) => {
                let request = request.header("Content-Type", "application/json");
                let bytes = self.without_token(&body.to_string());
                self.agent
                    .run(request.body(bytes).could_not("word a call to the forge")?)
            }
            None => self
                .agent
                .run(request.body(()).could_not("word a call to the forge")?),
        };
        let unreachable = |cause: &dyn std::fmt::Display| {
            let message = format!("{} cannot be reached: {cause}", url.authority());
            Error::unreachable(self.without_token(&message))
        };
        // A bad certificate is waited for like an outage, since a network's login page causes one.
        let response = sent.map_err(|cause| match certificate_problem(&cause) {
            Some(problem) => unreachable(&format!(
                "its certificate is not trusted ({problem}); if its issuer is your own, add that \
                 to the system's certificates"
            )),
            None => unreachable(&cause),
        })?;
        let (head, content) = response.into_parts();
        let bytes = read_end(content.into_reader()).map_err(|cause| unreachable(&cause))?;
        let answer = Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: self.without_token(&String::from_utf8_lossy(&bytes)),
            call,
        };

        if answer.status == 304
            && let Some(known) = known
        {
            return Ok(known);
        }
        if is_cacheable && answer.is_success() && answer.header("etag").is_some() {
            self.known.lock().insert(url.clone(), answer.clone());
        }
        Ok(answer)
    }
}

/// What is wrong with the server's certificate, if that is why a call has failed.
fn certificate_problem(failure: &ureq::Error) -> Option<&rustls::CertificateError> {
    let tls_failure: &rustls::Error = match failure {
        ureq::Error::Rustls(cause) => cause,
        ureq::Error::Io(cause) => cause.get_ref()?.downcast_ref()?,
        _ => return None,
    };
    match tls_failure {
        rustls::Error::InvalidCertificate(problem) => Some(problem),
        _ => None,
    }
}

impl Answer {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Fails unless the call succeeded.
    pub fn check(&self) -> Result<()> {
        if self.is_success() {
            return Ok(());
        }
        let said = text::one_line(&self.body, 400);
        let Self { call, status, .. } = self;
        let error = Error::operator(format!("the forge answers {call} with {status}: {said}"));
        Err(match status {
            401 | 403 | 404 => error.help(format!(
                "set {TOKEN_VARIABLE} to a token that may write the repository's pull requests \
                 and comments"
            )),
            _ => error,
        })
    }

    /// The body of a call that succeeded. An empty one is read as `null`. One that is not what the
    /// API promises, such as a proxy's page, counts as an outage.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.check()?;
        let body = match self.body.trim() {
            "" => "null",
            body => body,
        };
        serde_json::from_str(body).map_err(|cause| {
            let call = &self.call;
            Error::unreachable(format!(
                "the forge's answer to {call} is unreadable: {cause}"
            ))
        })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long to wait, if the answer is that of a rate limit.
    fn rest_asked_for(&self) -> Option<Duration> {
        let number = |name: &str| self.header(name)?.trim().parse::<u64>().ok();
        if !matches!(self.status, 403 | 429) {
            return None;
        }
        let rest = if let Some(seconds) = number("retry-after") {
            Duration::from_secs(seconds)
        } else if number("x-ratelimit-remaining") == Some(0) {
            let now = jiff::Timestamp::now().as_second().unsigned_abs();
            number("x-ratelimit-reset").map_or(USUAL_REST, |reset| {
                Duration::from_secs(reset.saturating_sub(now).saturating_add(1))
            })
        } else if self.status == 429 || self.body.contains("rate limit") {
            USUAL_REST
        } else {
            return None;
        };
        Some(rest.min(LONGEST_REST))
    }
}

/// Reads `source` to its end, and keeps at least its last [`MAX_BYTES`].
fn read_end(mut source: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while source
        .by_ref()
        .take(MAX_BYTES as u64)
        .read_to_end(&mut bytes)?
        == MAX_BYTES
    {
        bytes.drain(..bytes.len() - MAX_BYTES);
    }
    Ok(bytes)
}

/// Whether `address` is on this machine, which no proxy can reach.
fn is_loopback(address: &str) -> bool {
    Url::parse(address).is_ok_and(|url| match url.host() {
        Some(url::Host::Ipv4(ip)) => ip.is_loopback(),
        Some(url::Host::Ipv6(ip)) => ip.is_loopback(),
        Some(url::Host::Domain(name)) => name == "localhost",
        None => false,
    })
}

/// `word` as one segment of a path, or one value of a query.
pub(super) fn escaped(word: &str) -> String {
    let encoded: String = url::form_urlencoded::byte_serialize(word.as_bytes()).collect();
    encoded.replace('+', "%20")
}
