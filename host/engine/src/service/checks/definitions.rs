//! Setting and removing a project's checks, which only the human may.

use std::path::Path;

use super::dispatch::{InProgress, in_progress};
use super::trial::checkout_of;
use crate::base::failure::{Failure, NOT_FOUND, Result, bounded, quoted};
use crate::base::{clock, limits, process};
use crate::model::checks::{self, Check};
use crate::model::{HUMAN, Kind};
use crate::replies;
use crate::service::call::Call;
use crate::service::identity::require_human;
use crate::service::rules::refresh_open;
use crate::store::Scope;
use crate::write::Transaction;

const POLICY_IGNORES: &str = "This project's policy knows nothing of checks, so no review waits for one. \
    Build it on today's docket-core, or run `docket policy use built-in`.";

replies! {
    struct Checks {
        checks: Vec<Check>,
        in_progress?: Vec<InProgress>,
        missing_programs?: Vec<String>,
        warning?: Option<&'static str>,
    }
}

/// Only a warning, since set-up may install it. One that is named by a path may come with the revision.
fn missing_program(Check { name, command, environment, .. }: &Check) -> Option<String> {
    let (program, (_, path)) = command.first().zip(environment.iter().find(|(name, _)| name == "PATH"))?;
    let file = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    let is_found = std::env::split_paths(path).any(|directory| directory.join(&file).is_file());
    let advice = if program.contains(' ') { " No shell reads it, so leave out the quotes." } else { "" };
    (!is_found && !program.contains(std::path::is_separator))
        .then(|| format!("{name}: {} is not on the PATH that it was set with.{advice}", quoted(program)))
}

/// Only the human is shown the variables, as one may be a secret.
pub async fn list(call: &Call) -> Result<Checks> {
    let mut checks = call.peek(|view| view.checks(call.project().key))?;
    let waive = checks::waive("", "", None);
    let actions = call.consult(|policy, settings| Ok(policy.actions(settings, HUMAN))).await.ok().flatten();
    let is_ignored = actions.is_some_and(|actions| !actions.iter().any(|action| action == waive.name()));
    let warning = (is_ignored && !checks.is_empty()).then_some(POLICY_IGNORES);
    let missing_programs = checks.iter().filter_map(missing_program).collect();
    if call.actor.role != HUMAN {
        checks.iter_mut().for_each(|check| check.environment.clear());
    }
    Ok(Checks { checks, in_progress: call.peek(|view| in_progress(call, view))?, missing_programs, warning })
}

/// All of the project's checks, or the one that is named.
pub(super) fn named(call: &Call, name: Option<&str>) -> Result<Vec<Check>> {
    let all = call.peek(|view| view.checks(call.project().key))?;
    if all.is_empty() {
        let hint = "The human sets one with `docket check set NAME -- PROGRAM ARGS`.";
        return Err(Failure::new(NOT_FOUND, "This project has no checks.", hint));
    }
    let Some(name) = name else { return Ok(all) };
    let found = all.iter().find(|check| check.name == name);
    found.map(|check| vec![check.clone()]).ok_or_else(|| no_such(name, all.iter().map(|check| &*check.name)))
}

pub(super) fn no_repository() -> Failure {
    let hint = "Run this in the repository, or pass it as --project.";
    Failure::new("no_repository", "A check needs a git repository, and this project has none.", hint)
}

fn no_such<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Failure {
    let hint = format!("The checks are: {}.", known.collect::<Vec<_>>().join(", "));
    Failure::new(NOT_FOUND, format!("There is no check {}.", quoted(name)), hint)
}

fn validate(check: &Check) -> Result {
    let Check { name, command, paths, timeout_seconds, write, .. } = check;
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    if name.len() > 64 || !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
        let hint = "Use up to 64 letters, digits, dots and dashes.";
        return Err(Failure::invalid(format!("{} cannot be a check's name.", quoted(name)), hint));
    }
    if command.first().is_none_or(|program| program.trim().is_empty()) {
        return Err(Failure::invalid("The check has no program.", "Put it after `--`, with its arguments."));
    }
    if *timeout_seconds == 0 {
        return Err(Failure::invalid("The timeout is 0.", "Pass a number of seconds."));
    }
    if let Some(path) = paths.iter().find(|path| path.trim().is_empty() || path.starts_with('/') || path.contains(','))
    {
        let hint = "Give patterns from the repository's root, such as 'src/**' or '*.py'.";
        return Err(Failure::invalid(format!("{} cannot be one of the paths.", quoted(path)), hint));
    }
    if let Some(directory) = write.iter().map(Path::new).find(|path| !path.is_absolute() || !path.is_dir()) {
        let message = format!("{} is not a directory.", directory.display());
        return Err(Failure::invalid(message, "Make it first, and pass its path to --write."));
    }
    bounded("The check", serde_json::json!(check).to_string()).map(drop)
}

/// Notes a change in the log of the rules, and brings the open reviews up to date with it.
fn take_effect(transaction: &mut Transaction, project: i64, summary: &str) -> Result {
    let rule_set = transaction.tx.view(&Scope::Everything).rule_set(project)?;
    transaction.tx.log_rule_change(
        project,
        rule_set.policy.as_deref(),
        clock::now(),
        &transaction.actor.party.name,
        summary,
    )?;
    let nested = transaction.tx.view(&Scope::Everything).areas(project)?.into_iter().map(|area| area.project).collect();
    refresh_open(transaction, &Scope::Projects(nested), &[Kind::Review], rule_set.policy.is_none()).map(drop)
}

/// Replaces any of the same name. It takes from this process's environment what the command needs to be found.
pub async fn set(call: &Call, mut check: Check) -> Result<Checks> {
    require_human(&call.actor)?;
    call.tree().and_then(checkout_of).ok_or_else(no_repository)?;
    let mut environment = process::shell_variables(check.network);
    environment.retain(|(name, _)| !check.environment.iter().any(|(given, _)| given == name));
    check.environment.extend(environment);
    validate(&check)?;
    let paths = check.paths.join(",");
    if call.classify("paths", vec![paths.clone()]).await? == ["invalid"] {
        let hint = "Give patterns such as 'src/**' or '*.{md,txt}', with no ! and no open bracket.";
        return Err(Failure::invalid(format!("{} cannot be the paths.", quoted(&paths)), hint));
    }
    if check.sandboxed {
        check.write.iter().try_for_each(|path| process::require_writable(&call.docket.home, Path::new(path)))?;
        process::require_confinement().await?;
    }
    call.write_here(move |transaction, project| {
        let known = transaction.tx.view(&Scope::Everything).checks(project)?;
        if known.iter().filter(|other| other.name != check.name).count() >= limits::CHECKS_PER_PROJECT {
            let message = format!("A project has at most {} checks.", limits::CHECKS_PER_PROJECT);
            return Err(Failure::new("too_many", message, "Remove one, or run several from one script."));
        }
        transaction.tx.set_check(project, &check)?;
        // Setting it again is what a person does after mending the machine.
        transaction.tx.forget_failed_runs(project, &check.name)?;
        let unconfined = if check.sandboxed { "" } else { ", with no sandbox" };
        let summary = format!("set the check {} to {}{unconfined}", check.name, quoted(&check.command.join(" ")));
        take_effect(transaction, project, &summary)
    })
    .await?;
    list(call).await
}

pub async fn remove(call: &Call, name: String) -> Result<Checks> {
    require_human(&call.actor)?;
    named(call, Some(&name))?;
    call.write_here(move |transaction, project| {
        transaction.tx.remove_check(project, &name)?;
        take_effect(transaction, project, &format!("remove the check {name}"))
    })
    .await?;
    list(call).await
}
