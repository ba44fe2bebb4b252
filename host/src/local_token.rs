//! How a loopback caller shows that it is this user, where the system cannot say.
//!
//! The local token is nobody's identity and gives no role, or all who share it would be one author. It is a file in
//! the home: whoever can read that could open the store anyway.

use axum::http::{HeaderMap, header};
use docket_engine::base::failure::Result;
use docket_engine::base::home::{Home, write_atomically};
use docket_engine::base::{clock, digest};
use docket_engine::service::identity::token;
use docket_engine::service::sign_in::SESSION_LASTS;

const FILE: &str = "local-token";

pub struct LocalToken {
    pub secret: String,
    hash: String,
    /// Only reads the dashboard. A browser sends its cookies to every port of localhost, so it never gets the secret.
    pub viewing_code: String,
    cookie_name: String,
}

impl LocalToken {
    fn new(home: &Home, secret: String) -> Self {
        let cookie_name = format!("docket-view-{}", digest::short(home.path().as_os_str().as_encoded_bytes()));
        Self { hash: token::hash(&secret), viewing_code: digest::hex(format!("view {secret}")), cookie_name, secret }
    }

    pub fn kept(home: &Home) -> Option<Self> {
        let secret = std::fs::read_to_string(home.join(FILE)).ok().filter(|text| token::appears_in(text))?;
        Some(Self::new(home, secret.trim().into()))
    }

    /// The same at every start, so that a client's config goes on working.
    pub fn kept_or_new(home: &Home) -> Self {
        let new = Self::new(home, token::new_token());
        let keep = || -> Result<Option<Self>> {
            let _only_maker = home.lock_file(FILE)?.wait()?;
            if Self::kept(home).is_none() {
                write_atomically(&home.join(FILE), new.secret.as_bytes())?;
            }
            Ok(Self::kept(home))
        };
        let kept = Self::kept(home).or_else(|| {
            keep().inspect_err(|failure| tracing::warn!("the local token ends with this server: {failure}")).ok()?
        });
        kept.unwrap_or(new)
    }

    /// Hashes are compared, so that the time it takes tells nothing.
    pub fn is(&self, secret: &str) -> bool {
        token::hash(secret) == self.hash
    }

    fn is_viewing_code(&self, code: &str) -> bool {
        digest::hex(code) == digest::hex(&self.viewing_code)
    }

    /// The `Set-Cookie` value for a browser that brings the right code.
    pub fn cookie_for(&self, code: &str) -> Option<String> {
        let (name, seconds) = (&self.cookie_name, SESSION_LASTS / clock::SECOND);
        self.is_viewing_code(code)
            .then(|| format!("{name}={code}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict"))
    }

    pub fn has_cookie(&self, headers: &HeaderMap) -> bool {
        cookie(headers, &self.cookie_name).is_some_and(|code| self.is_viewing_code(code))
    }
}

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
    lines.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}
