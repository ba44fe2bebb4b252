//! What a person looks at: the dashboard's pages, as plain data.

mod agents;
mod comparison;
mod lists;
mod record;
mod stats;

use std::sync::Arc;

pub use agents::*;
pub use comparison::LoadedDiff;
pub use lists::*;
pub use record::*;
pub use stats::*;

use super::call::{Call, Request};
use super::docket::Docket;
use super::identity::Caller;
use super::rules::{self, Refused, RuleSetChange};
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::{Setting, THE_HUMAN};
use crate::store::{Project, RuleSet, Scope, Stored};

const ROWS: usize = limits::DEFAULT_PAGE_ROWS as usize;
/// Beyond this, it is only known that more records await the human.
pub const MOST_COUNTED: usize = 99;

/// A call that sees the project that `caller` is pinned to, or with no pin all that it may.
pub async fn enter(docket: Arc<Docket>, caller: Caller) -> Result<Call> {
    let mut request = Request::new(docket, caller);
    let (is_pinned, may_see) = (request.caller.pin.is_some(), request.caller.may_see());
    if !is_pinned {
        request.docket.require_store().await?;
        // With a project named, no working directory or workflow server picks one. Its policy says what statuses mean.
        request.named.project_id = match &request.docket.store.peek(&may_see, |view| view.projects())?[..] {
            [] | [_, _, ..] if may_see == Scope::Everything => Some(Project::DEFAULT.into()),
            visible => visible.first().map(|project| project.id.clone()),
        };
    }
    let mut call = request.enter().await?;
    call.resolved.scope = if is_pinned { Scope::of(call.project().key) } else { may_see };
    Ok(call)
}

/// What every page shows around its content. Read it before the content, so that no change slips between the two.
pub struct Frame {
    /// Differs whenever a page may.
    pub pulse: String,
    /// How many records await the human.
    pub waiting: usize,
    pub projects: Vec<Project>,
    /// The call sees no project but its own.
    pub is_one_project: bool,
}

pub fn frame(call: &Call) -> Result<Frame> {
    call.peek(|view| {
        let projects = view.projects()?;
        let is_one_project =
            call.caller.pin.is_some() || matches!(&projects[..], [only] if only.key == call.project().key);
        Ok(Frame {
            pulse: view.pulse()?,
            waiting: view.inbox_size(THE_HUMAN, MOST_COUNTED + 1)?,
            projects,
            is_one_project,
        })
    })
}

pub fn projects(call: &Call) -> Result<Vec<Project>> {
    call.peek(|view| view.projects())
}

/// The rules of the call's project, and what has happened under them lately.
pub struct Rules {
    pub in_force: RuleSet,
    /// A failure if the policy is broken.
    pub settings: Result<Vec<Setting>>,
    pub changes: Vec<RuleSetChange>,
    /// Each after the record that it was about.
    pub refusals: Vec<(Option<Stored>, Refused)>,
}

pub async fn rules(call: &Call) -> Result<Rules> {
    let (changes, refusals) = rules::log(call, ROWS)?;
    let refusals = call.read(|view| {
        let about = |refused: &Refused| view.item(refused.id.as_ref()?).ok()?;
        Ok(refusals.into_iter().map(|refused| (about(&refused), refused)).collect())
    });
    Ok(Rules {
        in_force: rules::in_force(call)?,
        settings: rules::settings(call).await,
        changes,
        refusals: refusals.await?,
    })
}
