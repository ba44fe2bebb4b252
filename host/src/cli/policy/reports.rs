//! The policy commands that change nothing.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::amendment::Amendment;
use crate::cli::output::{cell, items, table};
use crate::cli::session::Session;
use crate::failure::{At, Result};
use crate::store::Scope;
use crate::{clock, policy, write};

fn rows<'v>(list: &'v Value, keys: &'v [&str]) -> impl Iterator<Item = Vec<String>> + 'v {
    items(list).iter().map(|entry| keys.iter().map(|key| cell(&entry[key])).collect())
}

pub async fn show(session: &Session) -> Result {
    let call = session.enter(session.caller().await?).await?;
    let regime = call.peek(|view| view.regime(call.resolved.found.rules_key()))?;
    let mut reply = json!({"project": call.resolved.found.project.name, "policy": regime.policy.as_deref().unwrap_or("built-in"), "rules": regime.rules});
    let settings = call.consult(move |policy| policy.check_settings(&regime.settings)).await;
    reply["settings"] = json!(settings.as_ref().ok());
    session.show(&reply, |reply| {
        let mut text = format!("Project  {}\nPolicy   {}\n", cell(&reply["project"]), cell(&reply["policy"]));
        for rule in items(&reply["rules"]) {
            let settings: String = items(&rule["settings"])
                .iter()
                .map(|setting| format!(" {}={}", cell(&setting["key"]), cell(&setting["value"])))
                .collect();
            text += &format!(
                "Rule     {} ({:.12}){}{settings}\n",
                cell(&rule["name"]),
                cell(&rule["hash"]),
                if rule["monitor"] == true { " monitor" } else { "" }
            );
        }
        text + "\n" + &table(&["SETTING", "VALUE", "MEANING"], rows(&reply["settings"], &["key", "value", "summary"]))
    })?;
    settings.map(drop)
}

pub async fn log(session: &Session, limit: usize) -> Result {
    let call = session.enter(session.caller().await?).await?;
    let project = call.resolved.found.project.key;
    let mut reply = call.peek(|view| {
        Ok(json!({"changes": view.rule_changes(project, limit)?, "refusals": view.refusals(project, limit)?}))
    })?;
    for entry in reply.as_object_mut().into_iter().flat_map(Map::values_mut).filter_map(Value::as_array_mut).flatten() {
        entry["at"] = clock::plain(entry["at"].as_u64().unwrap_or(0)).into();
    }
    session.show(&reply, |reply| {
        let refusal = |entry: &Value| {
            let mode = if entry["monitor"] == true { "(monitor) " } else { "" };
            vec![
                cell(&entry["at"]),
                cell(&entry["actor"]),
                cell(&entry["action"]),
                format!("{:.8}", cell(&entry["id"])),
                format!("{mode}{}", cell(&entry["message"])),
            ]
        };
        let changes = table(&["WHEN", "BY", "CHANGE"], rows(&reply["changes"], &["at", "actor", "summary"]));
        format!(
            "{changes}\n{}",
            table(&["WHEN", "CALLER", "ACTION", "RECORD", "REFUSAL"], items(&reply["refusals"]).iter().map(refusal))
        )
    })
}

pub async fn diff(session: &Session, amendments: Vec<Amendment>) -> Result {
    let call = session.enter(session.caller().await?).await?;
    let (library, project) = (&session.docket.library, call.resolved.found.project.key);
    let replaying = crate::cli::terminal::Progress::start("Replaying");
    let report = session.docket.store.peek(&Scope::of(project), |view| {
        let (current, mut proposed) =
            (view.regime(call.resolved.found.rules_key())?, view.regime(call.resolved.found.rules_key())?);
        amendments.iter().try_for_each(|amendment| amendment.apply(library, &mut proposed).map(drop))?;
        write::dry_run(library, view, project, &proposed, Some(&current).filter(|_| !amendments.is_empty()))
    })?;
    drop(replaying);
    session.show(&json!(report), |reply| {
        let describe = |entry: &Value| {
            let [id, at, action, actor, was, would_be, why] =
                ["id", "at", "action", "actor", "was", "would_be", "why"].map(|key| cell(&entry[key]));
            format!("{id}  {action} by {actor} at {at}\n    was {was}, would be {would_be}. {why}\n")
        };
        let listed: String = items(&reply["differences"]).iter().map(describe).collect();
        let skipped = match report.refusals_not_replayed {
            0 => String::new(),
            count => format!(" Refusals that cannot be replayed, as their text is not kept: {count}."),
        };
        format!(
            "{listed}{} of {} decisions and {} refusals would differ in project {}.{skipped} Nothing was changed.",
            report.differences.len(),
            report.decisions,
            report.refusals,
            cell(&json!(call.resolved.found.project.name))
        )
    })
}

pub async fn export(session: &Session, directory: &Path) -> Result {
    let call = session.enter(session.caller().await?).await?;
    let mut files = call.peek(|view| {
        let regime = view.regime(call.resolved.found.rules_key())?;
        let settings: Map<_, _> =
            regime.settings.iter().map(|setting| (setting.key.clone(), json!(setting.value))).collect();
        let policy =
            regime.policy.as_ref().map_or_else(|| Ok(policy::built_in_bytes().into()), |hash| view.component(hash))?;
        let own = [
            ("policy.wasm".to_owned(), policy),
            ("settings.json".into(), format!("{:#}\n", json!(settings)).into_bytes()),
        ];
        let rules =
            regime.rules.iter().map(|rule| Ok((format!("rules/{}.wasm", rule.name), view.component(&rule.hash)?)));
        own.into_iter().map(Ok).chain(rules).collect::<Result<Vec<_>>>()
    })?;
    files.extend(policy::WIT.map(|(name, text)| (format!("wit/{name}"), text.into())));
    for (name, content) in &files {
        let path = directory.join(name);
        fs::create_dir_all(path.parent().unwrap_or(directory)).at(directory)?;
        crate::home::replace_users_file(&path, content)?;
    }
    let names: Vec<_> = files.iter().map(|(name, _)| name.as_str()).collect();
    session.show(&json!({"directory": directory.to_string_lossy(), "files": names}), |_| {
        format!("Wrote {} to {}.", names.join(", "), directory.display())
    })
}
