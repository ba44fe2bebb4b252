//! A command on its way to the writer.
//!
//! The user's own components may be slow, so they judge it before the write lock is taken. The built-in
//! policy judges it under the lock, which costs less than reading the record twice.

use std::time::{Duration, Instant};

use super::call::{Call, find};
use crate::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::policy::types::Command;
use crate::store::{Blob, Kind, Scope, Stored, View};
use crate::write::{Case, Heard, Outcome, Referee};

/// A ruling rests on the time too. One that has waited longer than this for the lock is not used.
const FRESH: Duration = Duration::from_millis(200);

pub enum Subject {
    New,
    Of(Kind, String),
    OfAnyKind(String),
}

struct Target {
    subject: Subject,
    scope: Scope,
    /// Where a new record goes.
    project: i64,
}

impl Target {
    fn locate(&self, view: &View) -> Result<(i64, Option<Stored>)> {
        let view = &view.with_scope(&self.scope);
        let stored = match &self.subject {
            Subject::New => return Ok((self.project, None)),
            Subject::Of(kind, id) => find(view, *kind, id)?,
            Subject::OfAnyKind(id) => view.item(id.trim())?.ok_or_else(|| {
                Failure::new(NOT_FOUND, format!("Record not found: {}.", quoted(id)), "inbox shows what awaits you.")
            })?,
        };
        Ok((stored.project, Some(stored)))
    }
}

enum Stage {
    Unheard(Box<Command>, Option<Blob>),
    /// With when the hearing ended.
    Heard(Box<Heard>, Instant),
}

pub struct Motion {
    target: Target,
    stage: Stage,
}

impl Motion {
    /// `incoming` is a diff that the command brings.
    pub async fn new(call: &Call, subject: Subject, command: Command, incoming: Option<Blob>) -> Result<Self> {
        let target = Target { subject, scope: call.scope().clone(), project: call.resolved.found.project.key };
        if !call.resolved.may_have_components {
            return Ok(Self { target, stage: Stage::Unheard(command.into(), incoming) });
        }
        let actor = call.actor.clone();
        let hear = call.docket.beside_writer(move |docket| {
            docket.store.peek(&Scope::Everything, |view| {
                let (project, subject) = target.locate(view)?;
                let case = Case::open(view, project, &actor, subject, command)?.bringing(incoming);
                let heard = case.hear(&docket.library, view)?;
                Ok(Self { target, stage: Stage::Heard(heard.into(), Instant::now()) })
            })
        });
        hear.await
    }

    /// Names the project of a new record, once it is registered.
    pub fn filed_in(mut self, project: i64) -> Self {
        self.target.project = project;
        self
    }

    pub fn carry_out(self, referee: &mut Referee) -> Result<Outcome> {
        let Self { target, stage } = self;
        let view = referee.tx.view(&Scope::Everything);
        let (command, incoming) = match stage {
            Stage::Unheard(command, incoming) => (*command, incoming),
            Stage::Heard(heard, ended) if ended.elapsed() < FRESH && heard.stands(&view, target.project)? => {
                return referee.enact(*heard);
            }
            Stage::Heard(stale, _) => stale.into_command(),
        };
        let (project, subject) = target.locate(&view)?;
        referee.enact(referee.hear(project, subject, command, incoming)?)
    }
}
