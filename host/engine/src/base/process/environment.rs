//! Which of Docket's own variables a command gets.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::Job;
use super::settings::{names_a_secret, without_passwords};

/// Not even without confinement: they would let it act in Docket, or point its git at another tree.
pub const NEVER_PASSED: [&str; 7] =
    ["DOCKET_TOKEN", "DOCKET_AGENT", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// These name toolchains, which are shown wherever they are.
pub const TOOLCHAINS: &str = "RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR VOLTA_HOME ASDF_DIR ASDF_DATA_DIR \
    MISE_DATA_DIR GOROOT JAVA_HOME ANDROID_HOME DOTNET_ROOT RBENV_ROOT GEM_HOME SDKROOT SSL_CERT_FILE SSL_CERT_DIR \
    NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO NIX_SSL_CERT_FILE PIP_CERT";

/// A `*` stands for any ending.
const PASSED: &str = "PATH LANG LANGUAGE LC_* TZ TZDIR LOCALE_ARCHIVE CI SOURCE_DATE_EPOCH \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_DATA_DIRS \
    CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_* CMAKE_* LIBCLANG_PATH \
    OPENSSL_DIR OPENSSL_LIB_DIR OPENSSL_INCLUDE_DIR OPENBLAS_* OMP_* NIX_CC* NIX_CFLAGS* NIX_LD* NIX_BINTOOLS* \
    CARGO_* RUSTUP_* RUSTFLAGS RUSTDOCFLAGS RUST_MIN_STACK RUST_TEST_THREADS \
    PYTHON* PYENV_* CONDA_DEFAULT_ENV PIP_DISABLE_PIP_VERSION_CHECK \
    NODE_ENV NODE_OPTIONS NODE_PATH COREPACK_ENABLE_* ASDF_* RBENV_* GEM_PATH \
    GOPATH GOMODCACHE GOFLAGS GOTOOLCHAIN GOEXPERIMENT GOPRIVATE CGO_*";

/// These are the running process's, whoever set the command.
const PERSONAL: &str = "HOME USER LOGNAME SHELL";

/// Proxies and registries' mirrors, in either case.
const PASSED_WITH_NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY PIP_* UV_INDEX* UV_EXTRA_INDEX_URL \
    UV_DEFAULT_INDEX UV_NATIVE_TLS NPM_CONFIG_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_* GOPROXY GONOPROXY GOSUMDB \
    GONOSUMDB GOINSECURE";

/// They would send a build's output, or the build itself, outside.
const LEFT_OUT: &str = "CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR CARGO_BUILD_BUILD_DIR CARGO_BUILD_RUSTC_WRAPPER \
    CARGO_MAKEFLAGS PIP_CACHE_DIR COREPACK_HOME PYTHONPYCACHEPREFIX";

fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split_whitespace().any(|it| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start)))
}

fn is_passed(name: &str, network: bool) -> bool {
    let is_wanted = is_among(name, PASSED)
        || is_among(name, TOOLCHAINS)
        || (network && is_among(&name.to_uppercase(), PASSED_WITH_NETWORK));
    is_wanted && !is_among(name, LEFT_OUT) && !names_a_secret(name)
}

/// This process's variables that bear on what a command does, to be kept with the command as a job's `environment`.
pub fn shell_variables(network: bool) -> Vec<(String, String)> {
    let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let kept = all.filter(|(name, _)| is_passed(name, network) && !is_among(name, PERSONAL));
    let mut variables: Vec<_> = kept.map(|(name, value)| (name, without_passwords(&value))).collect();
    variables.sort();
    variables
}

/// Whether one of this process's variables gives way to what a job was set with.
pub fn is_replaced(name: &str, given: &[(String, String)]) -> bool {
    !given.is_empty() && is_passed(name, false) && !is_among(name, PERSONAL)
}

/// A variable as a job with this `environment` has it.
pub fn value_of(name: &str, given: &[(String, String)]) -> Option<OsString> {
    let own = || std::env::var_os(name).filter(|_| !is_replaced(name, given));
    given.iter().find(|(known, _)| known == name).map(|(_, value)| value.into()).or_else(own)
}

/// What a job gets, confined or not.
pub fn given(job: &Job) -> BTreeMap<String, String> {
    // Python trusts compiled code by its source's size and second, which two revisions can share.
    [("PYTHONDONTWRITEBYTECODE".into(), "1".into())].into_iter().chain(job.environment.iter().cloned()).collect()
}

pub fn confined(job: &Job, network: bool) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::from_iter(shell_variables(network));
    variables.retain(|name, _| !is_replaced(name, &job.environment));
    let user = PERSONAL.split_whitespace();
    variables.extend(user.filter_map(|name| Some((name.into(), std::env::var(name).ok()?))));
    let mut set = |name: &str, value: &str| variables.insert(name.into(), value.into());
    set("TMPDIR", "/tmp");
    set("TERM", "dumb");
    if !network {
        // These would otherwise try again and again before they say what they lack.
        set("CARGO_NET_OFFLINE", "true");
        set("npm_config_offline", "true");
        set("npm_config_update_notifier", "false");
        set("UV_OFFLINE", "1");
        set("PIP_RETRIES", "0");
    }
    variables.extend(given(job));
    variables
}
