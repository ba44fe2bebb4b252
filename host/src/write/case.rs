//! One command, all that its ruling rests on, and that ruling.

use std::sync::Arc;

use super::snapshot;
use super::tribunal::{Ruling, Tribunal};
use crate::clock;
use crate::failure::Result;
use crate::policy::Library;
use crate::policy::types::{Actor, Command, Context, Snapshot, Summary};
use crate::store::{Blob, Input, Regime, Scope, Stored, View};

/// All that a ruling takes from the store, besides its subject.
#[derive(PartialEq)]
struct Grounds {
    regime: Regime,
    project_label: Option<String>,
    numbered_ids: Vec<String>,
    related: Vec<Summary>,
    contenders: Vec<Summary>,
}

impl Grounds {
    fn load(view: &View, project: i64, actor: &Actor, subject: Option<&Stored>, command: &Command) -> Result<Self> {
        let scope = Scope::of(project);
        let view = &view.with_scope(&scope);
        Ok(Self {
            regime: view.regime(project)?,
            project_label: view.project(project)?.and_then(|project| project.label().map(String::from)),
            numbered_ids: snapshot::numbered_ids(view, project, subject, command)?,
            related: snapshot::related(view, actor, subject, command)?,
            contenders: snapshot::contenders(view, project, subject, command)?,
        })
    }
}

pub struct Case {
    pub(super) project: i64,
    pub(super) subject: Option<Stored>,
    pub(super) input: Input,
    /// A diff that the command brings and the store does not have yet, for rules to read.
    incoming: Option<Blob>,
    grounds: Grounds,
}

impl Case {
    pub fn open(view: &View, project: i64, actor: &Actor, subject: Option<Stored>, command: Command) -> Result<Self> {
        let grounds = Grounds::load(view, project, actor, subject.as_ref(), &command)?;
        let random_id = snapshot::may_create(subject.as_ref(), &command).then(|| uuid::Uuid::new_v4().to_string());
        let context = Context {
            now: clock::now(),
            actor: actor.clone(),
            new_ids: random_id.into_iter().chain(grounds.numbered_ids.clone()).collect(),
            project: grounds.project_label.clone(),
            settings: grounds.regime.settings.clone(),
            attributes: vec![],
        };
        let snapshot = Snapshot {
            subject: subject.as_ref().map(|stored| stored.item.clone()),
            related: grounds.related.clone(),
            contenders: grounds.contenders.clone(),
        };
        Ok(Self { project, subject, input: Input { context, snapshot, command }, incoming: None, grounds })
    }

    pub fn bringing(self, incoming: Option<Blob>) -> Self {
        Self { incoming, ..self }
    }

    /// The error is the store's. A refusal is in the ruling.
    pub fn hear(self, library: &Library, view: &View) -> Result<Heard> {
        let tribunal = Tribunal::convene(library, view, &self.grounds.regime)?;
        let ruling = tribunal.rule_on(&self.input, &mut |patch| match &self.incoming {
            Some(incoming) if incoming.hash == patch.hash => Ok(Some(incoming.content.clone())),
            _ => Ok(view.blob_in(self.project, &patch.hash)?.map(Arc::new)),
        })?;
        Ok(Heard { case: self, policy: tribunal.policy.hash().into(), ruling })
    }
}

/// A case with its ruling, which has not been written.
pub struct Heard {
    pub(super) case: Case,
    /// The hash of the policy that ruled.
    pub(super) policy: String,
    pub(super) ruling: Ruling,
}

impl Heard {
    /// Whether the store is still as the ruling found it. `home` is where a new record goes.
    pub fn stands(&self, view: &View, home: i64) -> Result<bool> {
        let Case { project, subject, input: Input { context, command, .. }, grounds, .. } = &self.case;
        let is_in_place = match subject {
            Some(subject) => view.item_at(subject.key)?.as_ref() == Some(subject),
            None => *project == home,
        };
        Ok(is_in_place && Grounds::load(view, *project, &context.actor, subject.as_ref(), command)? == *grounds)
    }

    pub fn into_command(self) -> (Command, Option<Blob>) {
        (self.case.input.command, self.case.incoming)
    }
}
