//! Telling the goals that want a check what came of running it.

use crate::base::failure::Result;
use crate::model::ledger_checks::Ran;
use crate::model::{Actor, Kind};
use crate::service::call::Call;
use crate::store::{Filter, View};
use crate::write::{Subject, Submission};

/// The open goals that want this check, and the closed ones that have a flaw for the lack of it.
fn goals_wanting(view: &View, project: i64, name: &str) -> Result<Vec<i64>> {
    let open = Filter { category: Some("goal".into()), ..Filter::open(Kind::Entry) };
    let mut goals = view.items_at(view.in_queue_order(&open, None, usize::MAX)?.into_iter().map(|(key, _)| key))?;
    goals.extend(view.flawed(project, false, usize::MAX)?.into_iter().filter(|stored| stored.item.standing.closed));
    Ok(goals.iter().filter(|goal| goal.item.wants_check(name)).map(|goal| goal.key).collect())
}

/// Returns the ids of the evidence that the policy made of it.
pub(in crate::service) async fn record_run(call: &Call, ran: Ran) -> Result<Vec<String>> {
    let call = call.clone().in_own_project();
    let (project, name, mut evidence) = (call.project().key, ran.name.clone(), vec![]);
    let goals = call.read(move |view| goals_wanting(view, project, &name)).await?;
    if goals.is_empty() {
        return Ok(evidence);
    }
    let answer = call.consult(move |policy, settings| policy.respond(settings, &ran.finding())).await?;
    let Some(command) = answer else { return Ok(evidence) };
    for key in goals {
        let submission = Submission::new(Actor::host(), call.scope().clone(), Subject::Key(key), command.clone());
        let outcome = call.docket.writer.submit(submission).await?;
        evidence.extend(outcome.into_iter().flat_map(|outcome| outcome.others).map(|made| made.item.id));
    }
    Ok(evidence)
}
