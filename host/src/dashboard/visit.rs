//! One request to the dashboard: who it is from, and what it may see.

use std::collections::HashMap;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::response::Html;
use docket_engine::base::failure::Failure;
use docket_engine::model::HUMAN;
use docket_engine::service::identity::Caller;
use docket_engine::service::overview::{self, Frame};
use docket_engine::service::{Call, Project, Stored};
use maud::Markup;

use super::layout::{self, Problem, Section};
use super::{Shared, sign_in};
use crate::admission::Peer;

pub struct Visit {
    pub call: Call,
    /// The hash of the key that a signed-in browser must send in order to act.
    pub key: Option<String>,
    pub frame: Frame,
    /// False if the whole server is pinned to one project.
    may_switch: bool,
    query: HashMap<String, String>,
}

impl FromRequestParts<Shared> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, dashboard: &Shared) -> Result<Self, Problem> {
        let (docket, admission) = (&dashboard.docket, &dashboard.admission);
        admission.check_site(&parts.headers)?;
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or("").as_bytes()).into_owned();
        let query: HashMap<_, _> = pairs.filter(|(_, value)| !value.is_empty()).collect();
        // A store that cannot be read has no sessions, and says why only to those who get in without one.
        let (caller, key) = match sign_in::session(docket, &parts.headers).await {
            Some((human, key)) => {
                (Caller { pin: admission.pin().or(query.get("project")).cloned(), ..human }, Some(key))
            }
            None => {
                let ConnectInfo(peer) = parts
                    .extensions
                    .get::<ConnectInfo<Peer>>()
                    .cloned()
                    .ok_or_else(|| Failure::internal("a request has no peer"))?;
                (admission.admit_to_dashboard(docket, peer, &parts.uri, &parts.headers).await?.caller, None)
            }
        };
        let call = overview::enter(docket.clone(), caller).await?;
        Ok(Self { frame: overview::frame(&call)?, call, key, may_switch: admission.pin().is_none(), query })
    }
}

impl Visit {
    pub fn is_human(&self) -> bool {
        self.call.caller().role == HUMAN
    }

    /// The project that the switcher is on.
    pub fn chosen(&self) -> Option<&Project> {
        self.call.caller().pin.as_ref().map(|_| self.call.project())
    }

    pub fn project_of(&self, stored: &Stored) -> Option<&Project> {
        self.frame.projects.iter().find(|project| project.key == stored.project)
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.query(name)?.parse().ok()
    }

    /// A link that stays in the chosen project, unless `query` names another.
    pub fn href(&self, path: &str, query: &[(&str, &str)]) -> String {
        let own = self
            .chosen()
            .into_iter()
            .map(|project| ("project", project.id.as_str()))
            .filter(|_| !query.iter().any(|(name, _)| *name == "project"));
        let pairs = own.chain(query.iter().copied()).filter(|(_, value)| !value.is_empty());
        match url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish() {
            query if query.is_empty() => path.into(),
            query => format!("{path}?{query}"),
        }
    }

    /// `content` gives the page's title and its body. A large diff takes long to lay out, so it gets its own thread.
    pub async fn page(
        self,
        section: Section,
        content: impl FnOnce(&Self) -> (String, Markup) + Send + 'static,
    ) -> Result<Html<String>, Problem> {
        let offered = if self.may_switch && self.chosen().is_some() {
            let unpinned = Caller { pin: None, ..self.call.caller().clone() };
            overview::projects(&overview::enter(self.call.docket.clone(), unpinned).await?)?
        } else {
            self.frame.projects.clone()
        };
        let render = move || {
            let (title, body) = content(&self);
            layout::page(&self, &offered, section, &title, &body)
        };
        Ok(tokio::task::spawn_blocking(render).await.map_err(Failure::from)?)
    }
}

/// Pages ask this every second, and fetch themselves again when it changes. Unlike a stream, it holds
/// none of the six connections that a browser allows a site.
pub async fn pulse(visit: Visit) -> String {
    visit.frame.pulse
}
