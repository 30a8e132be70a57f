//! Chooses the environment variables that a child process gets.

use std::collections::BTreeMap;
use std::ffi::OsString;

/// Environment variables, by name.
pub type Variables = BTreeMap<OsString, OsString>;

/// The variable that holds the marks by which a run finds descendants that left its process group.
pub const MARKS: &str = "TRON_RUN";

/// The system and toolchain variables that tests and setup commands get.
pub const PASSED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TZ",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "CI",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "GOPATH",
    "GOROOT",
    "GOCACHE",
    "GOMODCACHE",
    "JAVA_HOME",
    "NVM_DIR",
    "VOLTA_HOME",
    "PNPM_HOME",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "GEM_HOME",
    "ASDF_DIR",
    "ASDF_DATA_DIR",
    "DOTNET_ROOT",
    "CC",
    "CXX",
    "PKG_CONFIG_PATH",
    "SDKROOT",
    "DEVELOPER_DIR",
];

/// What `setup` gets besides, since it downloads packages: the proxy, the mirrors, and the
/// certificates to trust.
pub const FOR_DOWNLOADS: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "PIP_CONFIG_FILE",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "UV_NATIVE_TLS",
    "NPM_CONFIG_REGISTRY",
    "npm_config_registry",
    "GOPROXY",
    "GOPRIVATE",
    "GONOSUMDB",
    "GOSUMDB",
    "CARGO_HTTP_CAINFO",
];

/// The variables that tie git to one repository: a hook's would lead a child's git back to ours.
pub const GIT_LOCATION: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_REPLACE_REF_BASE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_CONFIG",
];

/// The rest of `git rev-parse --local-env-vars`: settings given for one git command, which only our
/// own git keeps.
const GIT_SETTINGS: &[&str] = &["GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"];

/// Our own values of the variables named in [`PASSED`] and in `more`, matched by exact name. Git's
/// repository variables are left out even if `more` names them.
pub fn exact(more: &[String]) -> Variables {
    let names = PASSED
        .iter()
        .copied()
        .chain(more.iter().map(String::as_str));
    names
        .filter(|name| !is_git_local(name))
        .filter_map(|name| Some((name.into(), std::env::var_os(name)?)))
        .collect()
}

/// All our own variables, apart from git's repository variables.
pub fn inherited() -> Variables {
    std::env::vars_os()
        .filter(|(name, _)| !name.to_str().is_some_and(is_git_local))
        .collect()
}

/// Whether `name` is one of `git rev-parse --local-env-vars`.
fn is_git_local(name: &str) -> bool {
    GIT_LOCATION.contains(&name) || GIT_SETTINGS.contains(&name)
}
