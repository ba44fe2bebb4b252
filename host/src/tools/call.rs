//! One tool call: who makes it, in which project, and the store as they may see it.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::arguments::{self, Object};
use super::elicitation::Elicitation;
use super::motion::{Motion, Subject};
use crate::caller::{Caller, Whereabouts};
use crate::docket::Docket;
use crate::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::policy::Policy;
use crate::policy::types::{Actor, Claim, Command, Fence};
use crate::project::{self, Named, Resolved};
use crate::store::{Kind, Receipt, Scope, Stored, View};
use crate::text::SHORT_ID;
use crate::write::{Outcome, Referee, remark};
use crate::{clock, digest};

/// A connection that has been idle for this long is forgotten.
pub const CONNECTION_LASTS: u64 = clock::DAY;

pub struct Request {
    pub docket: Arc<Docket>,
    pub caller: Caller,
    pub actor: Actor,
    pub named: Named,
    pub receipt: Option<Receipt>,
    /// The client has gone, or has cancelled the call.
    pub cancelled: CancellationToken,
    pub elicitation: Elicitation,
    /// The name that the call gave for its caller.
    pub given_name: Option<String>,
}

fn receipt(tool: &str, arguments: &Object, actor: &Actor) -> Result<Option<Receipt>> {
    let Some(key) = arguments::peek(arguments, "idempotency_key")? else { return Ok(None) };
    let matters = |name: &str| !["wait", "timeout_s", "caller_id", "project", "project_id"].contains(&name);
    let mut request: Vec<_> =
        arguments.iter().filter(|(name, value)| matters(name) && !value.is_null() && *value != "").collect();
    request.sort_by_key(|(name, _)| *name);
    let request = digest::short(serde_json::json!([tool, request]).to_string());
    Ok(Some(Receipt { token: digest::short(key), request, actor: actor.party.id.clone() }))
}

impl Request {
    pub fn unmetered(docket: Arc<Docket>, caller: Caller) -> Self {
        Self {
            actor: caller.actor(None),
            docket,
            caller,
            named: Named::default(),
            receipt: None,
            cancelled: CancellationToken::new(),
            elicitation: Elicitation::Unsupported,
            given_name: None,
        }
    }

    pub fn admit(
        docket: Arc<Docket>,
        caller: Caller,
        tool: &str,
        arguments: &Object,
        cancelled: CancellationToken,
    ) -> Result<Self> {
        let peek = |name| arguments::peek(arguments, name);
        let given_name = peek("reviewer_id")?.or(peek("agent_type")?).or(peek("caller_id")?);
        let actor = caller.actor(given_name.as_deref());
        if docket.activity.admit(&actor.party.id)? {
            tokio::spawn(renew_leases(docket.clone(), actor.clone(), caller.may_see()));
        }
        let named = Named { project: peek("project")?, project_id: peek("project_id")? };
        Ok(Self {
            receipt: receipt(tool, arguments, &actor)?,
            docket,
            caller,
            actor,
            named,
            cancelled,
            elicitation: Elicitation::Unsupported,
            given_name,
        })
    }

    pub fn id(&self) -> &str {
        &self.actor.party.id
    }

    /// What an HTTP caller's working directory is stored under.
    pub fn connection(&self, session: Option<&String>) -> Option<String> {
        let id = self.id();
        (!id.is_empty()).then(|| session.map_or_else(|| id.into(), |session| digest::short(format!("{id}\0{session}"))))
    }

    pub fn directory(&self, view: &View) -> Result<Option<PathBuf>> {
        if let Some(worktree) = self.caller.worktree() {
            return Ok(Some(worktree.into()));
        }
        let connection = match &self.caller.whereabouts {
            Whereabouts::Process(directory) => return Ok(directory.lock().clone()),
            Whereabouts::Store { session } => self.connection(session.as_ref()),
        };
        let Some(connection) = connection else { return Ok(None) };
        let kept = view.working_directory(&connection)?;
        let now = clock::now();
        let Some((directory, used_at)) = kept.filter(|(_, used_at)| now < used_at + CONNECTION_LASTS) else {
            return Ok(None);
        };
        if now > used_at + 10 * 60 * clock::SECOND {
            let docket = self.docket.clone();
            tokio::spawn(async move { docket.store.write(move |tx| tx.touch_connection(&connection, now)).await });
        }
        Ok(Some(directory.into()))
    }

    pub async fn require_store(&self) -> Result {
        if self.docket.store.require_sound().is_err() {
            self.docket.store.refresh();
            self.docket.store.require_sound()?;
        }
        self.docket.store.ready().await
    }

    pub async fn enter(self) -> Result<Call> {
        Ok(self.enter_and(|_, _| Ok(())).await?.0)
    }

    /// Also runs `look` in the project, within the read that finds it.
    pub async fn enter_and<T>(self, look: impl Fn(&Self, &View) -> Result<T>) -> Result<(Call, T)> {
        let (resolved, seen) = self.resolve_and(|view| look(&self, view)).await?;
        Ok((Call { resolved, request: self }, seen))
    }

    pub async fn resolve(&self) -> Result<Resolved> {
        Ok(self.resolve_and(|_| Ok(())).await?.0)
    }

    async fn resolve_and<T>(&self, look: impl Fn(&View) -> Result<T>) -> Result<(Resolved, T)> {
        self.require_store().await?;
        let (mut resolved, seen) =
            project::resolve(&self.docket, &self.caller, |view| self.directory(view), &self.named, look).await?;
        if let Some(worktree) = self.caller.worktree() {
            (resolved.found.tree, resolved.found.is_callers_own) = (Some(worktree.into()), true);
        }
        Ok((resolved, seen))
    }
}

/// Any call shows that a holder is still at work. This runs beside the call, so a read never waits for it.
pub async fn renew_leases(docket: Arc<Docket>, actor: Actor, scope: Scope) -> Result {
    docket.store.require_sound()?;
    docket.store.ready().await?;
    let now = clock::now();
    let is_worn =
        |claim: &Claim| now.saturating_sub(claim.renewed_at) > claim.expires_at.saturating_sub(claim.renewed_at) / 20;
    let held = docket.store.peek(&scope, |view| view.held_by(&actor.party.id, 100))?;
    for key in held
        .iter()
        .filter(|stored| stored.item.standing.due_at.is_some() && stored.item.claim.as_ref().is_some_and(is_worn))
        .map(|stored| stored.key)
    {
        let renew = move |referee: &mut Referee| match referee.tx.view(&Scope::Everything).item_at(key)? {
            Some(stored) => referee.apply(stored, Command::Renew(remark(None))).map(drop),
            None => Ok(()),
        };
        docket.write(&actor, renew).await?;
    }
    Ok(())
}

/// A request whose project is known.
pub struct Call {
    request: Request,
    pub resolved: Resolved,
}

impl Deref for Call {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}

/// The record of this kind with this id. One in another project does not exist.
pub fn find(view: &View, kind: Kind, id: &str) -> Result<Stored> {
    let mut found = view.item(id.trim())?;
    // A person may pass on the short id that the command line showed. A ledger id is never shortened.
    if found.is_none()
        && kind != Kind::Entry
        && id.trim().len() >= SHORT_ID
        && let [whole] = &view.ids_from(id.trim(), 2)?[..]
    {
        found = view.item(whole)?;
    }
    found.filter(|stored| stored.kind() == kind).ok_or_else(|| {
        let (title, list) = match kind {
            Kind::Review => ("Review", "list_reviews"),
            Kind::Task => ("Task", "list_tasks"),
            Kind::Entry => ("Record", "find_records"),
        };
        Failure::new(
            NOT_FOUND,
            format!("{title} not found: {}.", quoted(id)),
            format!("inbox and {list} show this project's. For another project, pass project."),
        )
    })
}

pub fn replay((stored, mut reply): (Stored, Value)) -> (Stored, Value) {
    reply["replayed"] = true.into();
    (stored, reply)
}

impl Call {
    pub fn scope(&self) -> &Scope {
        &self.resolved.scope
    }

    pub fn peek<T>(&self, query: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        self.docket.store.peek(self.scope(), query)
    }

    pub async fn read<T: Send + 'static>(&self, query: impl FnOnce(&View) -> Result<T> + Send + 'static) -> Result<T> {
        self.docket.store.read(self.scope(), query).await
    }

    pub async fn consult<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Policy) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.docket.consult(self.resolved.found.rules_key(), question).await
    }

    /// The commands that the policy lets the caller's role send, or none if it cannot say.
    pub async fn actions(&self) -> Option<Arc<[String]>> {
        let regime = self.peek(|view| view.regime(self.resolved.found.rules_key())).ok()?;
        let key = serde_json::json!([regime.policy, regime.settings, self.actor.role]).to_string();
        if let Some(known) = self.docket.actions.lock().get(&key) {
            return known.clone();
        }
        let role = self.actor.role.clone();
        let actions = self.consult(move |policy| policy.actions(&regime.settings, &role)).await.ok().map(Arc::from);
        self.docket.actions.lock().insert(key, actions.clone());
        actions
    }

    pub async fn classify(&self, topic: &'static str, values: Vec<String>) -> Result<Vec<String>> {
        let settings = self.peek(|view| view.regime(self.resolved.found.rules_key()))?.settings;
        self.consult(move |policy| policy.classify(&settings, topic, &values)).await
    }

    /// Ledger ids repeat from project to project, so even a hub reads them in only one.
    pub fn in_own_project(mut self) -> Self {
        let own = self.resolved.found.project.key;
        self.resolved.scope =
            Scope::Projects([own].into_iter().filter(|own| self.caller.may_see().includes(*own)).collect());
        self
    }

    pub fn project_label(&self, stored: &Stored) -> Result<Option<String>> {
        match &self.resolved.found.project {
            own if own.key == stored.project => Ok(own.label().map(String::from)),
            _ => self.peek(|view| view.project_label(stored)),
        }
    }

    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Referee, &Scope) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let scope = self.scope().clone();
        self.docket.write(&self.actor, move |referee| work(referee, &scope)).await
    }

    /// Like `write`, for work that puts something new in the call's project, whose key it is given.
    pub async fn write_here<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Referee, i64) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let found = self.resolved.found.clone();
        if !self.scope().includes(found.project.key) && *self.scope() != Scope::Everything {
            return Err(Failure::new(
                "project_forbidden",
                "This token has several projects, and the call names none.",
                "Pass project.",
            ));
        }
        self.write(move |referee, _| {
            let project = found.register(referee.tx)?;
            work(referee, project)
        })
        .await
    }

    /// Writes in `project`, or in the call's own for none, unless this very request has been carried
    /// out before. `work` returns its record and its part of the reply.
    pub async fn write_once(
        &self,
        project: Option<i64>,
        receipt: Option<Receipt>,
        work: impl FnOnce(&mut Referee, i64) -> Result<(Stored, Value)> + Send + 'static,
    ) -> Result<(Stored, Value)> {
        let once = move |referee: &mut Referee, project| {
            let Some(receipt) = receipt else { return work(referee, project) };
            if let Some(earlier) = referee.tx.view(&Scope::of(project)).earlier_result(project, &receipt)? {
                return Ok(replay(earlier));
            }
            let (stored, reply) = work(referee, project)?;
            referee.tx.keep_receipt(&stored, &receipt, &reply)?;
            Ok((stored, reply))
        };
        match project {
            Some(project) => self.write(move |referee, _| once(referee, project)).await,
            None => self.write_here(once).await,
        }
    }

    /// Sends a command about an existing record.
    pub async fn send(&self, kind: Kind, id: String, command: Command) -> Result<Outcome> {
        let motion = Motion::new(self, Subject::Of(kind, id), command, None).await?;
        let outcome = self.write(move |referee, _| motion.carry_out(referee)).await?;
        self.saw_own_change(&outcome)?;
        Ok(outcome)
    }

    pub fn saw(&self, stored: &Stored) {
        self.docket.seen.mark(stored, self.id());
    }

    pub fn seen_version(&self, stored: &Stored) -> Result<u32> {
        self.peek(|view| self.docket.seen.version(view, stored, self.id()))
    }

    /// A caller's own change is no news to it, but must not hide what it missed before.
    pub fn saw_own_change(&self, Outcome { stored, before, .. }: &Outcome) -> Result {
        let missed_nothing = match before {
            Some(before) if before.item.status == stored.item.status => {
                self.seen_version(before)? >= before.item.version
            }
            _ => true,
        };
        if missed_nothing {
            self.saw(stored);
        }
        Ok(())
    }

    pub fn fence(&self, generation: Option<u32>) -> Fence {
        Fence { name: self.given_name.clone(), generation }
    }
}
