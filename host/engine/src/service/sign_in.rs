//! Signing a browser in as the human, by a link that works once.

use super::docket::Docket;
use super::identity::token::new_secret;
use super::identity::{Caller, Identity, require_human};
use crate::base::failure::{Failure, Result};
use crate::base::{clock, digest};
use crate::model::HUMAN;
use crate::store::{Scope, SignIn};

const LINK_LASTS: u64 = 10 * 60 * clock::SECOND;
pub const SESSION_LASTS: u64 = 30 * clock::DAY;

/// The code for a link that signs in as `caller`.
pub async fn invite(docket: &Docket, caller: &Caller) -> Result<String> {
    require_human(&caller.actor(None))?;
    let (code, now) = (new_secret(), clock::now());
    let token = if let Identity::Token(token) = &caller.identity { Some(token.hash.clone()) } else { None };
    let link = SignIn { hash: digest::hex(&code), key: None, token, expires_at: now + LINK_LASTS };
    docket.store.write(move |tx| tx.add_sign_in(&link, now)).await.map(|()| code)
}

/// A session's two secrets. The first is enough to read, and acting also takes the key.
pub struct Secrets {
    pub session: String,
    pub key: String,
}

/// Uses up a link's code.
pub async fn accept(docket: &Docket, code: &str) -> Result<Secrets> {
    let (code, secrets, now) = (digest::hex(code), Secrets { session: new_secret(), key: new_secret() }, clock::now());
    let spent =
        || Failure::new("invalid_link", "This link has been used, or has expired.", "Run `docket open` for a new one.");
    let is_unused = |link: &SignIn| link.key.is_none();
    // Looked up before the write, so that a stranger's guesses cost the writer nothing.
    docket.store.ready().await?;
    docket.store.peek(&Scope::Everything, |view| view.sign_in(&code, now))?.filter(is_unused).ok_or_else(spent)?;
    let (hash, key) = (digest::hex(&secrets.session), Some(digest::hex(&secrets.key)));
    let exchanged = docket.store.write(move |tx| {
        let link = tx.view(&Scope::Everything).sign_in(&code, now)?.filter(is_unused).ok_or_else(spent)?;
        tx.end_sign_in(&code)?;
        tx.add_sign_in(&SignIn { hash, key, token: link.token, expires_at: now + SESSION_LASTS }, now)
    });
    exchanged.await.map(|()| secrets)
}

/// The human behind a live session, and the hash of its key. A store that cannot be read has no sessions.
pub async fn session(docket: &Docket, secret: &str) -> Option<(Caller, String)> {
    docket.store.ready().await.ok()?;
    let session =
        docket.store.peek(&Scope::Everything, |view| view.sign_in(&digest::hex(secret), clock::now())).ok()??;
    let identity = match &session.token {
        Some(hash) => Identity::Token(docket.token_by_hash(hash).ok()?),
        None => Identity::Terminal,
    };
    Some((Caller { is_hub: true, ..Caller::new(identity, HUMAN, None) }, session.key?))
}
