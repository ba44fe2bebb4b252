//! Gathering what a command needs, and having it decided. Nothing here writes.

use std::sync::Arc;

use super::deciders::{Answer, Deciders, is_upkeep};
use crate::base::clock;
use crate::base::failure::{Failure, Result};
use crate::model::checks::Check;
use crate::model::{Actor, Attribute, Command, Context, Kind, Lookups, Snapshot, Summary};
use crate::sandbox::{Components, Meaning, Policy, Source, growth};
use crate::store::{Blob, Input, RuleSet, Scope, Stored, View};

/// What the store has for a command, besides its subject and the rules.
#[derive(Default)]
struct Facts {
    project_label: Option<String>,
    ledger_ids: Vec<String>,
    related: Vec<Summary>,
    contenders: Vec<Summary>,
}

fn gather(
    view: &View,
    (project, subject): (i64, Option<&Stored>),
    actor: &Actor,
    command: &Command,
    lookups: &Lookups,
) -> Result<Facts> {
    let scope = Scope::of(project);
    let view = &view.with_scope(&scope);
    let mut related = subject.map(|subject| view.watched(subject)).transpose()?.unwrap_or_default();
    for id in subject.into_iter().flat_map(|subject| &subject.item.standing.informs).chain(&lookups.named) {
        related.extend(view.key_of(project, id)?);
    }
    if lookups.held_tasks > 0 {
        let tasks = view.held_by(&actor.party.id, 100)?.into_iter().filter(|held| held.kind() == Kind::Task);
        related.extend(tasks.take(lookups.held_tasks as usize).map(|held| held.key));
    }
    related.sort_unstable();
    related.dedup();

    let mut contenders = vec![];
    if let Some(issue) = &lookups.same_issue {
        let is_same = |other: &Stored| !other.item.standing.closed && other.item.category == issue.repo;
        contenders.extend(view.tasks_for_issue(issue.number)?.into_iter().find(is_same).map(|other| other.key));
    }
    if let Some(subject) = subject.filter(|subject| lookups.same_locks && !subject.item.standing.locks.is_empty()) {
        contenders.extend(view.held_paths(project)?.rival(&subject.item.standing.locks, subject.key));
    }
    let summaries = |keys: Vec<i64>| {
        let (mut found, mut weight) = (vec![], 0);
        // One past the limit is enough for the command to be refused.
        for key in keys {
            if weight > growth::related_limit(command) {
                break;
            }
            found.extend(view.summary_at(key)?.inspect(|summary| weight += growth::weight(summary)));
        }
        Ok::<_, Failure>(found)
    };
    let numbered = lookups.prefixes.iter().map(|prefix| view.next_id(project, prefix));
    Ok(Facts {
        project_label: view.project(project)?.and_then(|project| project.label().map(String::from)),
        ledger_ids: numbered.chain(lookups.ids.iter().cloned().map(Ok)).collect::<Result<_>>()?,
        related: summaries(related)?,
        contenders: summaries(contenders)?,
    })
}

/// The machine's last sleep, if the record's claim is from before it.
fn sleep_under_claim(subject: &Stored) -> Option<Attribute> {
    let renewed_at = subject.item.claim.as_ref()?.renewed_at;
    let sleep = clock::last_sleep().filter(|sleep| renewed_at < sleep.end)?;
    Some(Attribute { key: "slept".into(), value: format!("{}..{}", sleep.start, sleep.end) })
}

/// For a verdict, what its sender has not been sent of the diff. Nothing if that is nothing, so that decisions
/// from before this was known replay as they went.
fn unread(view: &View, subject: &Stored, actor: &Actor, command: &Command) -> Result<Option<Attribute>> {
    if !matches!(command, Command::Judge(_)) || subject.kind() != Kind::Review {
        return Ok(None);
    }
    let unread = view.unread(subject, &actor.party.id)?;
    Ok(unread.start().map(|offset| Attribute { key: "unread".into(), value: format!("{}@{offset}", unread.bytes()) }))
}

/// For a decision about a review, the project's checks.
fn checks(view: &View, (project, subject): (i64, Option<&Stored>), command: &Command) -> Result<Vec<Attribute>> {
    let is_review = subject.map_or(matches!(command, Command::Propose(_)), |subject| subject.kind() == Kind::Review);
    Ok(if is_review { view.checks(project)?.iter().map(Check::attribute).collect() } else { vec![] })
}

/// A command with all that it was decided on, and the answer. It has not been written.
pub struct Evaluation {
    pub project: i64,
    pub subject: Option<Stored>,
    pub input: Input,
    pub answer: Answer,
    rule_set: RuleSet,
    /// None if the policy did not load.
    policy: Option<Arc<Policy>>,
    /// None if the policy failed to say.
    lookups: Option<Lookups>,
}

impl Evaluation {
    /// The built-in policy's is shortened: it is in most rows, and only has to tell releases apart.
    pub fn policy_hash(&self) -> &str {
        let hash = self.policy.as_ref().map_or("", |policy| policy.hash());
        hash.get(..8).filter(|_| self.rule_set.policy.is_none()).unwrap_or(hash)
    }

    /// Whether it was refused, with a code that the policy gives this meaning.
    pub fn is_refused_as(&self, meaning: Meaning) -> bool {
        let refusal = self.answer.outcome.as_ref().err().filter(|refusal| !refusal.data.contains_key("rule"));
        refusal
            .zip(self.policy.as_ref())
            .is_some_and(|(refusal, policy)| policy.means(&self.rule_set.settings, &refusal.code, meaning))
    }

    /// Whether the store is still as this found it.
    pub fn is_current(&self, view: &View) -> Result<bool> {
        let Input { context, snapshot, command } = &self.input;
        let subject = self.subject.as_ref().map(|subject| view.item_at(subject.key)).transpose()?.flatten();
        if subject != self.subject || view.rule_set(self.project)? != self.rule_set {
            return Ok(false);
        }
        if !context.checks().eq(&checks(view, (self.project, subject.as_ref()), command)?) {
            return Ok(false);
        }
        let Some(lookups) = &self.lookups else { return Ok(true) };
        let now = gather(view, (self.project, subject.as_ref()), &context.actor, command, lookups)?;
        Ok(now.project_label == context.project
            && context.new_ids.ends_with(&now.ledger_ids)
            && now.related == snapshot.related
            && now.contenders == snapshot.contenders)
    }
}

/// One snapshot of the store, with the components that may be used on it.
pub struct Evaluator<'a> {
    pub view: &'a View<'a>,
    pub components: &'a Components,
    pub source: Source<'a>,
}

impl Evaluator<'_> {
    /// A project's policy and its settings.
    pub fn policy(&self, project: i64) -> Result<(Arc<Policy>, RuleSet)> {
        let rule_set = self.view.rule_set(project)?;
        Ok((self.components.policy(rule_set.policy.as_deref(), self.source)?, rule_set))
    }

    /// The error is the store's, and a refusal is in the evaluation. `incoming` has diffs that the
    /// store does not have yet, for rules to read.
    pub fn evaluate(
        &self,
        (project, subject): (i64, Option<Stored>),
        actor: &Actor,
        command: Command,
        incoming: &[Blob],
    ) -> Result<Evaluation> {
        let rule_set = self.view.rule_set(project)?;
        let rules = if is_upkeep(actor, &command) { &[][..] } else { &rule_set.rules };
        let deciders = Deciders::load(self.components, self.source, &rule_set, rules)?;
        let lookups =
            deciders.policy.clone().and_then(|policy| policy.needs(&rule_set.settings, &command, subject.is_some()));
        let Facts { project_label, ledger_ids, related, contenders } = match &lookups {
            Ok(lookups) => gather(self.view, (project, subject.as_ref()), actor, &command, lookups)?,
            Err(_) => Facts::default(),
        };
        let uuid = lookups.as_ref().is_ok_and(|lookups| lookups.creates).then(|| uuid::Uuid::new_v4().to_string());
        let unread = subject.as_ref().map(|subject| unread(self.view, subject, actor, &command)).transpose()?.flatten();
        let checks = checks(self.view, (project, subject.as_ref()), &command)?;
        let context = Context {
            now: clock::now(),
            actor: actor.clone(),
            new_ids: uuid.into_iter().chain(ledger_ids).collect(),
            project: project_label,
            settings: rule_set.settings.clone(),
            attributes: subject.as_ref().and_then(sleep_under_claim).into_iter().chain(unread).chain(checks).collect(),
        };
        let snapshot = Snapshot { subject: subject.as_ref().map(|stored| stored.item.clone()), related, contenders };
        let input = Input { context, snapshot, command };
        let answer = match &lookups {
            Ok(_) => {
                deciders.decide(&input, &mut |patch| match incoming.iter().find(|blob| blob.hash == patch.hash) {
                    Some(blob) => Ok(Some(blob.content.clone())),
                    None => Ok(self.view.blob_in(project, &patch.hash)?.map(Arc::new)),
                })?
            }
            Err(failure) => Answer { outcome: Err(failure.clone()), observations: vec![] },
        };
        Ok(Evaluation {
            project,
            subject,
            input,
            answer,
            rule_set,
            policy: deciders.policy.ok(),
            lookups: lookups.ok(),
        })
    }
}
