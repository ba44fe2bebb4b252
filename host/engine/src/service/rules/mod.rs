//! Seeing, trying and changing a project's policy, settings and rules.

mod amendment;

pub use amendment::{Amendment, read_component};

use super::call::Call;
use super::identity::require_human;
use crate::base::clock;
use crate::base::failure::{POLICY_FAILED, Result};
use crate::model::{Kind, Setting};
use crate::sandbox::{built_in_bytes, failed};
use crate::store::{Filter, RuleSet, Scope};
pub use crate::store::{Refused, RuleSetChange};
use crate::write::{self, Evaluator, Transaction};
pub use crate::write::{Difference, DryRun};

/// What is in force in the call's project.
pub fn in_force(call: &Call) -> Result<RuleSet> {
    call.peek(|view| view.rule_set(call.resolved.found.rules_key()))
}

/// Every setting of the policy, with its value.
pub async fn settings(call: &Call) -> Result<Vec<Setting>> {
    call.consult(|policy, settings| policy.check_settings(settings)).await
}

/// The latest changes to the rules, and the latest refusals.
pub fn log(call: &Call, limit: usize) -> Result<(Vec<RuleSetChange>, Vec<Refused>)> {
    let project = call.project().key;
    call.peek(|view| Ok((view.rule_changes(project, limit)?, view.refusals(project, limit)?)))
}

/// The bytes of a component in the store, or of the built-in policy for none.
pub fn component(call: &Call, hash: Option<&str>) -> Result<Vec<u8>> {
    let Some(hash) = hash else { return Ok(built_in_bytes().into()) };
    call.peek(|view| view.component(hash))?.ok_or_else(|| failed(format_args!("the component {hash} is missing")))
}

/// Replays the project's history with these changes, and lists what would have gone differently.
pub async fn dry_run(call: &Call, amendments: Vec<Amendment>) -> Result<DryRun> {
    let (project, current) = (call.project().key, in_force(call)?);
    let replay = move |evaluator: &Evaluator| {
        let mut proposed = current.clone();
        amendments.iter().try_for_each(|amendment| amendment.apply(evaluator.components, &mut proposed).map(drop))?;
        write::dry_run(evaluator, project, &proposed, Some(&current).filter(|_| !amendments.is_empty()))
    };
    call.docket.writer.off_the_lock(replay).await
}

/// Refreshes the open records of these kinds. Returns how many the policy failed on.
pub(super) fn refresh_open(
    transaction: &mut Transaction,
    scope: &Scope,
    kinds: &[Kind],
    is_built_in: bool,
) -> Result<usize> {
    let mut stale = 0;
    for &kind in kinds {
        for (key, _) in transaction.tx.view(scope).in_queue_order(&Filter::open(kind), None, usize::MAX)? {
            match transaction.refresh(key) {
                // What another policy left behind must not bar the way back to the built-in one.
                Err(failure) if failure.is(POLICY_FAILED) && is_built_in => stale += 1,
                refreshed => refreshed?,
            }
        }
    }
    Ok(stale)
}

/// Returns what it did, in words. The host keeps this for the human itself, because it must work
/// when the policy does not.
pub async fn amend(call: &Call, amendment: Amendment) -> Result<String> {
    require_human(&call.actor)?;
    call.write_here(move |transaction, project| {
        amendment
            .components()
            .into_iter()
            .try_for_each(|(hash, content)| transaction.tx.add_component(hash, content))?;
        let before = transaction.tx.view(&Scope::Everything).rule_set(project)?;
        let mut after = before.clone();
        let summary = amendment.apply(transaction.components, &mut after)?;
        transaction.tx.set_rule_set(project, &after, clock::now(), &transaction.actor.party.name, &summary)?;
        // Rules only veto, so records need nothing from them, and a broken policy does not keep one in place.
        if (&after.policy, &after.settings) == (&before.policy, &before.settings) {
            return Ok(summary);
        }
        transaction.with_evaluator(|it| it.policy(project))?.0.check_settings(&after.settings)?;
        let governed = Scope::Projects(transaction.tx.view(&Scope::Everything).governed_by(project)?);
        let kinds = [Kind::Review, Kind::Task, Kind::Entry];
        Ok(match refresh_open(transaction, &governed, &kinds, after.policy.is_none())? {
            0 => summary,
            stale => format!("{summary}; open records that the policy fails on: {stale}"),
        })
    })
    .await
}
