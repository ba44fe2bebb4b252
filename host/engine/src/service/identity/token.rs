//! Bearer tokens. Only their hashes are stored.

use uuid::Uuid;

use super::{Caller, Identity};
use crate::base::failure::{Failure, Result};
use crate::base::{clock, digest};
use crate::store::{Scope, Store, Token, Tx};

const PREFIX: &str = "dkt_";

/// Whether `text` has something shaped like a token in it.
pub fn appears_in(text: &str) -> bool {
    text.split(PREFIX).skip(1).any(|rest| rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 64)
}

pub fn from_environment() -> Option<String> {
    std::env::var("DOCKET_TOKEN").ok().filter(|secret| !secret.trim().is_empty())
}

/// Stores a new token and returns its secret.
pub(crate) fn issue(tx: &Tx, name: &str, role: &str, projects: Option<Vec<i64>>) -> Result<String> {
    if name.is_empty() || name.len() > 100 || name.contains(char::is_control) {
        return Err(Failure::invalid("A token's name is one line of 1 to 100 bytes.", "Choose another."));
    }
    if tx.view(&Scope::Everything).tokens()?.iter().any(|token| token.name == name && token.revoked_at.is_none()) {
        return Err(Failure::new(
            "token_exists",
            format!("A live token is named {name} already."),
            "Revoke it first, or choose another name.",
        ));
    }
    mint(tx, name, role, projects)
}

/// Like `issue`, for a name that is known to be good.
pub(crate) fn mint(tx: &Tx, name: &str, role: &str, projects: Option<Vec<i64>>) -> Result<String> {
    let secret = new_token();
    tx.add_token(&Token {
        hash: digest::hex(&secret),
        name: name.into(),
        role: role.into(),
        projects,
        created_at: clock::now(),
        revoked_at: None,
        is_agents: false,
        worktree: None,
    })?;
    Ok(secret)
}

pub fn new_token() -> String {
    format!("{PREFIX}{}", new_secret())
}

/// 244 random bits, in hex.
pub fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// What the store knows a secret by.
pub fn hash(secret: &str) -> String {
    digest::hex(secret.trim())
}

pub(crate) fn look_up(store: &Store, hash: &str) -> Result<Token> {
    let token = store.peek(&Scope::Everything, |view| view.token(hash))?;
    token.filter(|token| token.revoked_at.is_none()).ok_or_else(|| {
        Failure::new(
            "invalid_token",
            "This token is unknown or has been revoked.",
            "The human makes one with `docket token create`.",
        )
    })
}

/// A wait can outlast the token that began it.
pub(crate) fn require_live(store: &Store, caller: &Caller) -> Result {
    match &caller.identity {
        Identity::Token(token) => look_up(store, &token.hash).map(drop),
        _ => Ok(()),
    }
}
