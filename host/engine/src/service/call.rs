//! One call: who makes it, in which project, and the store as they may see it.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::docket::Docket;
use super::identity::{Caller, WorkingDirectory};
use super::projects::{self, Named, Resolved, Resolver};
use super::prompts::ReviewerIn;
use crate::base::failure::{Failure, RECORD_UNREADABLE, Result};
use crate::base::text::SHORT_ID;
use crate::base::{clock, digest};
use crate::model::{Actor, Attribute, Claim, Command, Custom, Fence, Kind, Remark};
use crate::sandbox::{Meaning, Policy};
use crate::store::{Project, Receipt, RecordName, Scope, Stored, View};
use crate::write::{Evaluator, Outcome, Subject, Submission, Transaction};

/// A connection that has been idle for this long is forgotten.
pub const CONNECTION_LASTS: u64 = clock::DAY;

/// A call whose project has not been found yet.
#[derive(Clone)]
pub struct Request {
    pub docket: Arc<Docket>,
    pub(super) caller: Caller,
    pub(super) actor: Actor,
    /// The project that the call itself names. A caller can only name one that it may see.
    pub named: Named,
    /// The client has gone, or has cancelled the call.
    pub cancelled: CancellationToken,
    /// The client is known to show its model only part of a long reply.
    pub cuts_long_replies: bool,
    /// None for a caller that init has told nothing.
    pub reviewer_in: Option<ReviewerIn>,
    pub(super) receipt: Option<Receipt>,
    /// The name that the call gave for its caller.
    pub(super) given_name: Option<String>,
    /// A person may type any start of an id. An agent's `12` is more likely an issue's number.
    shortest_id: usize,
}

impl Request {
    /// From a person, or from a program that embeds Docket.
    pub fn new(docket: Arc<Docket>, caller: Caller) -> Self {
        let (named, cancelled, cuts_long_replies, reviewer_in, receipt, given_name) = Default::default();
        let (actor, shortest_id) = (caller.actor(None), 1);
        Self {
            actor,
            docket,
            caller,
            named,
            cancelled,
            cuts_long_replies,
            reviewer_in,
            receipt,
            given_name,
            shortest_id,
        }
    }

    /// From an agent, which may give a name for itself. It counts against the rate limit, and renews its leases.
    pub fn from_agent(docket: Arc<Docket>, caller: Caller, given_name: Option<String>) -> Result<Self> {
        let (actor, shortest_id) = (caller.actor(given_name.as_deref()), SHORT_ID);
        let (named, cancelled, cuts_long_replies, reviewer_in, receipt) = Default::default();
        let request = Self {
            actor,
            docket,
            caller,
            named,
            cancelled,
            cuts_long_replies,
            reviewer_in,
            receipt,
            given_name,
            shortest_id,
        };
        if request.docket.activity.admit(request.id())? {
            tokio::spawn(request.clone().renew_leases());
        }
        Ok(request)
    }

    /// Makes a repeat of this call return the first one's result. `content` is all that the call asks for.
    pub fn once(self, key: &str, content: &str) -> Self {
        let receipt = Receipt { token: digest::short(key), request: digest::short(content), actor: self.id().into() };
        Self { receipt: Some(receipt), ..self }
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    pub fn id(&self) -> &str {
        &self.actor.party.id
    }

    /// `text` as the id of a record of this kind, or the start of one.
    pub(super) fn name(&self, kind: impl Into<Option<Kind>>, text: &str) -> RecordName {
        RecordName { kind: kind.into(), text: text.into(), shortest: self.shortest_id }
    }

    /// What an HTTP caller's working directory is stored under.
    pub(super) fn connection(&self, session: Option<&String>) -> Option<String> {
        let id = self.id();
        (!id.is_empty()).then(|| session.map_or_else(|| id.into(), |session| digest::short(format!("{id}\0{session}"))))
    }

    pub(super) fn directory(&self, view: &View) -> Result<Option<PathBuf>> {
        if let Some(worktree) = self.caller.worktree() {
            return Ok(Some(worktree.into()));
        }
        match &self.caller.directory {
            WorkingDirectory::Process(directory) | WorkingDirectory::Doubtful(directory, _) => {
                Ok(directory.lock().clone())
            }
            WorkingDirectory::Store { session, whereabouts } => match self.entered(whereabouts) {
                Some(entered) => Ok(Some(entered)),
                None => self.stored_directory(view, session.as_ref()),
            },
        }
    }

    pub(super) fn stored_directory(&self, view: &View, session: Option<&String>) -> Result<Option<PathBuf>> {
        let Some(connection) = self.connection(session) else { return Ok(None) };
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

    /// Finds projects by name or directory, as far as this caller may.
    pub(super) fn resolver<'a>(&'a self, view: &'a View<'a>, directory: Option<&Path>) -> Result<Resolver<'a>> {
        Resolver::new(&self.docket.places, view, &self.caller, directory)
    }

    /// Finds the call's project.
    pub async fn enter(self) -> Result<Call> {
        Ok(self.enter_and(|_, _| Ok(())).await?.0)
    }

    /// Also runs `look` in the project, within the read that finds it.
    pub(super) async fn enter_and<T>(self, look: impl Fn(&Self, &View) -> Result<T>) -> Result<(Call, T)> {
        let Self { docket, caller, named, .. } = &self;
        docket.require_store().await?;
        let means = (&*docket.store, &docket.places, docket.active_project.as_ref());
        let (mut resolved, seen) =
            projects::resolve(means, caller, |view| self.directory(view), named, |view| look(&self, view)).await?;
        if let Some(worktree) = caller.worktree() {
            (resolved.found.tree, resolved.found.is_callers_own) = (Some(worktree.into()), true);
        }
        Ok((Call { resolved, request: self }, seen))
    }

    /// Any call shows that a holder is still at work. This runs beside the call, so a read never waits for it.
    pub async fn renew_leases(self) -> Result {
        let (docket, scope, now) = (&self.docket, self.caller.may_see(), clock::now());
        docket.require_store().await?;
        let is_worn = |claim: &Claim| {
            now.saturating_sub(claim.renewed_at) > claim.expires_at.saturating_sub(claim.renewed_at) / 20
        };
        for Stored { key, item, .. } in docket.store.peek(&scope, |view| view.held_by(self.id(), 100))? {
            if item.standing.due_at.is_some() && item.claim.as_ref().is_some_and(is_worn) {
                let renew = Command::Renew(Remark::NONE);
                docket
                    .writer
                    .submit(Submission::new(self.actor.clone(), scope.clone(), Subject::Key(key), renew))
                    .await?;
            }
        }
        Ok(())
    }
}

/// A request whose project is known. Whatever is done with it stays within that.
#[derive(Clone)]
pub struct Call {
    request: Request,
    pub(super) resolved: Resolved,
}

impl Deref for Call {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}

impl Call {
    /// Where new records go.
    pub fn project(&self) -> &Project {
        &self.resolved.found.project
    }

    /// How the project was found: `explicit`, `directory`, `workflow` or `default`.
    pub fn tier(&self) -> &'static str {
        self.resolved.tier
    }

    /// The caller's worktree, or else the project's usual one.
    pub fn tree(&self) -> Option<&Path> {
        self.resolved.found.tree.as_deref()
    }

    pub fn can_see(&self, project: i64) -> bool {
        self.scope().includes(project)
    }

    pub(super) fn scope(&self) -> &Scope {
        &self.resolved.scope
    }

    pub(super) fn peek<T>(&self, query: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        self.docket.store.peek(self.scope(), query)
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.docket.store.read(self.scope(), query).await
    }

    pub(super) fn find(&self, kind: Kind, id: &str) -> Result<Stored> {
        self.peek(|view| view.find(&self.name(kind, id)))
    }

    /// The whole id of the record that `text` names. Other text is left as it is, for the policy to refuse.
    pub(super) fn whole_id(&self, kind: impl Into<Option<Kind>>, text: &str) -> Result<String> {
        self.whole_id_of(self.name(kind, text))
    }

    pub(super) fn whole_id_of(&self, name: RecordName) -> Result<String> {
        match self.peek(|view| view.look_up(&name)) {
            Ok(Some(stored)) => Ok(stored.item.id),
            Err(failure) if !failure.is(RECORD_UNREADABLE) => Err(failure),
            _ => Ok(name.text),
        }
    }

    /// Asks a project's policy something, given its settings.
    pub(super) async fn consult_in<T: Send + 'static>(
        &self,
        project: i64,
        question: impl FnOnce(&Policy, &[Attribute]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let ask = move |evaluator: &Evaluator| {
            let (policy, rule_set) = evaluator.policy(project)?;
            question(&policy, &rule_set.settings)
        };
        self.docket.writer.off_the_lock(ask).await
    }

    pub(super) async fn consult<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Policy, &[Attribute]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.consult_in(self.resolved.found.rules_key(), question).await
    }

    /// The commands that the policy lets the caller's role send, or none if it cannot say.
    pub async fn actions(&self) -> Option<Arc<[String]>> {
        let rule_set = self.peek(|view| view.rule_set(self.resolved.found.rules_key())).ok()?;
        // Every inbox asks this, and a remembered answer is not worth a hop to another thread.
        if let Some(known) = self.docket.components.if_loaded(rule_set.policy.as_deref())
            && let Some(actions) = known.remembered_actions(&rule_set.settings, &self.actor.role)
        {
            return actions;
        }
        let role = self.actor.role.clone();
        self.consult(move |policy, settings| Ok(policy.actions(settings, &role))).await.ok()?
    }

    pub(super) async fn classify(&self, topic: &'static str, values: Vec<String>) -> Result<Vec<String>> {
        self.consult(move |policy, settings| policy.classify(settings, topic, &values)).await
    }

    /// Those of `words` that the project's policy gives this meaning. If it does not load, the built-in one answers.
    pub(super) async fn which_mean(&self, meaning: Meaning, mut words: Vec<String>) -> Result<Vec<String>> {
        let project = self.resolved.found.rules_key();
        let ask = move |evaluator: &Evaluator| {
            let built_in = |_| evaluator.components.built_in().map(|policy| (policy, Default::default()));
            let (policy, rule_set) = evaluator.policy(project).or_else(built_in)?;
            words.retain(|word| policy.means(&rule_set.settings, word, meaning));
            Ok(words)
        };
        self.docket.writer.off_the_lock(ask).await
    }

    pub(super) async fn means(&self, meaning: Meaning, word: &str) -> Result<bool> {
        Ok(!self.which_mean(meaning, vec![word.into()]).await?.is_empty())
    }

    /// The command that the policy wants sent about a record, now that the host has found this out.
    pub(super) async fn respond(
        &self,
        stored: &Stored,
        finding: &str,
        key: &str,
        values: &[String],
    ) -> Result<Option<Command>> {
        let arguments = values.iter().map(|value| Attribute { key: key.into(), value: value.clone() }).collect();
        let finding = Custom { name: finding.into(), arguments };
        self.consult_in(stored.project, move |policy, settings| policy.respond(settings, &finding)).await
    }

    /// Ledger ids repeat from project to project, so even a hub reads them in only one.
    pub(super) fn in_own_project(mut self) -> Self {
        let own = [self.project().key].into_iter().filter(|own| self.caller.may_see().includes(*own));
        self.resolved.scope = Scope::Projects(own.collect());
        self
    }

    pub(super) fn project_label(&self, stored: &Stored) -> Result<Option<String>> {
        match self.project() {
            own if own.key == stored.project => Ok(own.label().map(String::from)),
            _ => self.peek(|view| view.project_label(stored)),
        }
    }

    fn require_own_project(&self) -> Result {
        if self.can_see(self.project().key) {
            return Ok(());
        }
        Err(Failure::new(
            "project_forbidden",
            "This token has several projects, and the call names none.",
            "Pass project.",
        ))
    }

    /// A command that makes a record in the call's project.
    pub(super) fn creating(&self, command: Command) -> Result<Submission> {
        self.require_own_project()?;
        Ok(self.submission(Subject::New(self.project().key, self.resolved.found.registration()), command))
    }

    /// A command about the record that `id` names.
    pub(super) fn about(&self, kind: impl Into<Option<Kind>>, id: &str, command: Command) -> Submission {
        self.submission(Subject::Named(self.name(kind, id)), command)
    }

    pub(super) fn submission(&self, subject: Subject, command: Command) -> Submission {
        Submission {
            receipt: self.receipt.clone(),
            ..Submission::new(self.actor.clone(), self.scope().clone(), subject, command)
        }
    }

    pub(super) async fn submit(&self, submission: Submission) -> Result<Outcome> {
        Ok(self.submit_after(submission).await?.0)
    }

    /// Also returns the version of the record that the caller had seen before.
    pub(super) async fn submit_after(&self, submission: Submission) -> Result<(Outcome, u32)> {
        let outcome =
            self.docket.writer.submit(submission).await?.ok_or_else(|| Failure::internal("the record is gone"))?;
        // A caller's own change is no news to it, but must not hide what it missed before.
        let seen = match &outcome.before {
            Some(before) => match self.seen_version(before)? {
                // What was seen of a closed record is forgotten, which is no reason to send its whole past again.
                0 if before.item.standing.closed => before.item.version,
                seen => seen,
            },
            None if outcome.remarks.replayed => self.seen_version(&outcome.stored)?,
            None => outcome.stored.item.version,
        };
        let missed_nothing = outcome.before.as_ref().map_or(!outcome.remarks.replayed, |before| {
            seen >= before.item.version || before.item.status != outcome.stored.item.status
        });
        if missed_nothing {
            self.saw(&outcome.stored);
        }
        Ok((outcome, seen))
    }

    /// Submits a command about an existing record, and returns the record.
    pub(super) async fn send(&self, kind: Kind, id: &str, command: Command) -> Result<Stored> {
        Ok(self.submit(self.about(kind, id, command)).await?.stored)
    }

    /// For what is not one command. `work` is given the call's scope, and may be run twice.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Transaction, &Scope) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let scope = self.scope().clone();
        self.docket.writer.transaction(&self.actor, move |transaction| work(transaction, &scope)).await
    }

    /// Like `write`, for work that puts something new in the call's project, whose key it is given.
    pub(super) async fn write_here<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Transaction, i64) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.require_own_project()?;
        let found = self.resolved.found.clone();
        self.write(move |transaction, _| work(transaction, found.register(transaction.tx)?)).await
    }

    pub(super) fn saw(&self, stored: &Stored) {
        self.docket.seen.mark(stored, self.id());
    }

    pub(super) fn seen_version(&self, stored: &Stored) -> Result<u32> {
        self.peek(|view| self.docket.seen.version(view, stored, self.id()))
    }

    pub(super) fn fence(&self, generation: Option<u32>) -> Fence {
        Fence { name: self.given_name.clone(), generation }
    }
}
