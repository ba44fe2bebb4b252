//! The policy commands that change nothing.

use std::fs;
use std::path::Path;

use docket_engine::base::clock;
use docket_engine::base::failure::{At, Result};
use docket_engine::base::home::replace_users_file;
use docket_engine::model::WIT;
use docket_engine::service::rules::{self, Amendment, Difference, Refused};
use serde_json::{Map, Value, json};

use crate::cli::output::{cell, cell_or_dash, table};
use crate::cli::session::Session;
use crate::cli::terminal::Progress;

pub async fn show(session: &Session) -> Result {
    let call = session.here().await?;
    let (rule_set, settings) = (rules::in_force(&call)?, rules::settings(&call).await);
    let (project, policy) = (&call.project().name, rule_set.policy.as_deref().unwrap_or("built-in"));
    let reply =
        json!({"project": project, "policy": policy, "rules": rule_set.rules, "settings": settings.as_ref().ok()});
    session.show(&reply, |_| {
        let mut text = format!("Project  {}\nPolicy   {policy}\n", cell(project));
        for rule in &rule_set.rules {
            let settings: String =
                rule.settings.iter().map(|setting| format!(" {}={}", setting.key, setting.value)).collect();
            let mode = if rule.monitor { " monitor" } else { "" };
            text += &format!("Rule     {} ({:.12}){mode}{}\n", cell(&rule.name), rule.hash, cell(settings));
        }
        let rows =
            settings.iter().flatten().map(|setting| [&setting.key, &setting.value, &setting.summary].map(cell).into());
        text + "\n" + &table(&["SETTING", "VALUE", "MEANING"], rows)
    })?;
    settings.map(drop)
}

pub async fn log(session: &Session, limit: usize) -> Result {
    let (changes, refusals) = rules::log(&session.here().await?, limit)?;
    session.show(&json!({"changes": changes, "refusals": refusals}), |_| {
        let refusal = |Refused { at, actor, action, id, monitor, message, .. }: &Refused| {
            let mode = if *monitor { "(monitor) " } else { "" };
            vec![
                clock::plain(*at),
                cell(actor),
                cell(action),
                format!("{:.8}", cell_or_dash(id)),
                format!("{mode}{}", cell(message)),
            ]
        };
        let changes =
            changes.iter().map(|change| vec![clock::plain(change.at), cell(&change.actor), cell(&change.summary)]);
        let refusals = table(&["WHEN", "CALLER", "ACTION", "RECORD", "REFUSAL"], refusals.iter().map(refusal));
        format!("{}\n{refusals}", table(&["WHEN", "BY", "CHANGE"], changes))
    })
}

pub async fn diff(session: &Session, amendments: Vec<Amendment>) -> Result {
    let (call, replaying) = (session.here().await?, Progress::start("Replaying"));
    let report = rules::dry_run(&call, amendments).await?;
    drop(replaying);
    session.show(&report, |report| {
        let describe = |Difference { id, at, action, actor, was, would_be, why, .. }: &Difference| {
            let [action, actor, was, would_be, why] = [action, actor, was, would_be, why].map(cell);
            format!("{}  {action} by {actor} at {at}\n    was {was}, would be {would_be}. {why}\n", cell_or_dash(id))
        };
        let listed: String = report.differences.iter().map(describe).collect();
        let skipped = match report.refusals_not_replayed {
            0 => String::new(),
            count => format!(" Refusals that cannot be replayed, as their text is not kept: {count}."),
        };
        format!(
            "{listed}{} of {} decisions and {} refusals would differ in project {}.{skipped} Nothing was changed.",
            report.differences.len(),
            report.decisions,
            report.refusals,
            cell(&call.project().name)
        )
    })
}

pub async fn export(session: &Session, directory: &Path) -> Result {
    let call = session.here().await?;
    let rule_set = rules::in_force(&call)?;
    let settings: Map<_, _> =
        rule_set.settings.into_iter().map(|setting| (setting.key, setting.value.into())).collect();
    let mut files = vec![
        ("policy.wasm".to_owned(), rules::component(&call, rule_set.policy.as_deref())?),
        ("settings.json".into(), format!("{:#}\n", Value::Object(settings)).into_bytes()),
    ];
    for rule in rule_set.rules {
        files.push((format!("rules/{}.wasm", rule.name), rules::component(&call, Some(&rule.hash))?));
    }
    files.extend(WIT.map(|(name, text)| (format!("wit/{name}"), text.into())));
    for (name, content) in &files {
        let path = directory.join(name);
        fs::create_dir_all(path.parent().unwrap_or(directory)).at(directory)?;
        replace_users_file(&path, content)?;
    }
    let names: Vec<_> = files.iter().map(|(name, _)| name.as_str()).collect();
    session.show(&json!({"directory": directory.to_string_lossy(), "files": names}), |_| {
        format!("Wrote {} to {}.", names.join(", "), directory.display())
    })
}
