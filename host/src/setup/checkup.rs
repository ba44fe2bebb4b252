//! What `docket doctor` finds missing from the clients' files: whatever init would add to them.

use std::fs;
use std::io::ErrorKind;

use docket_engine::base::failure::quoted;
use docket_engine::replies;

use super::edit::Edit;
use super::{Client, Plan, Reviewer, Site, find_program, json};

replies! {
    struct Gap {
        client: &'static str,
        problem: String,
        fix: String,
        /// The client works without it, and the user may have declined it.
        optional: bool,
    }
}

const UNSAFE: &str = "is a reviewer subagent, with whose connection an author can approve itself.";

/// A warning if the plan leaves Gemini CLI a subagent, because the user had changed it.
pub(super) fn unsafe_subagent(site: &Site, plan: &Plan) -> Option<String> {
    let (path, _) = Client::Gemini.retired()?;
    let goes = plan.files.iter().any(|file| file.path.ends_with(path) && file.new.is_none());
    (site.root.join(path).exists() && !goes).then(|| format!("{path} {UNSAFE} Delete it."))
}

/// Whether init would change the file for this, or why it could not.
fn lacks(site: &Site, path: &str, edit: &Edit) -> Result<bool, String> {
    let text = match fs::metadata(site.root.join(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
        Ok(metadata) if !metadata.is_file() => return Err("it is not a file".into()),
        _ => fs::read_to_string(site.root.join(path)).map_err(|error| error.to_string())?,
    };
    Ok(edit.add(&text)? != text)
}

/// The user's own settings, which init keeps, that stop Docket in a client. Each comes with whether it is optional.
fn obstacles(site: &Site, client: Client, reviewer: Reviewer) -> Vec<(String, bool)> {
    let (mut found, read) = (vec![], |path| json::value_of(&site.glance(path)));
    let (path, _) = client.server();
    if let Some(program) = read(path)["mcpServers"]["docket"]["command"].as_str()
        && program != "docket"
        && !program.contains('$')
        && find_program(program).is_none()
        && !site.root.join(program).is_file()
    {
        found.push((format!("{path} starts the docket server with {}, which does not exist.", quoted(program)), false));
    }
    if let Some((path, Edit::Whole(wanted))) = client.subagent().filter(|_| reviewer == Reviewer::Subagent) {
        let text = site.glance(path);
        if wanted.contains("stdio") && !text.is_empty() && !text.contains("stdio") {
            found.push((format!("{path} gives the reviewer no docket server."), false));
        }
    }
    for path in
        [".claude/settings.json", ".claude/settings.local.json"].into_iter().filter(|_| client == Client::Claude)
    {
        let settings = read(path);
        if settings["disabledMcpjsonServers"].as_array().is_some_and(|names| names.contains(&"docket".into())) {
            found.push((format!("{path} has docket in disabledMcpjsonServers."), false));
        }
        if settings["disableAllHooks"] == true {
            found.push((format!("{path} sets disableAllHooks, so Docket's hooks do not run."), true));
        }
    }
    found
}

fn gaps_of(site: &Site, client: Client, everyone: &[Client], reviewer: Reviewer) -> Vec<Gap> {
    let instructions = client.instructions(site);
    let subagent = client.subagent().filter(|_| reviewer == Reviewer::Subagent);
    let parts = [
        (vec![client.server()], "the docket server", false),
        (Vec::from_iter(subagent), "this release's reviewer subagent", false),
        (vec![(instructions, site.section(instructions, everyone, reviewer))], "this release's instructions", true),
        (client.hooks(), "the hook", true),
        (client.permissions(), "the permission for Docket's tools", true),
    ];
    let init = format!("`docket init --client {}`", client.name());
    let mut gaps: Vec<Gap> = vec![];
    let mut note = |problem: String, fix, optional| {
        if gaps.iter().all(|gap| gap.problem != problem) {
            gaps.push(Gap { client: client.name(), problem, fix, optional });
        }
    };
    for (pieces, what, optional) in parts {
        for (path, edit) in pieces {
            let what = match &edit {
                Edit::Hook(hook) => format!("{what} (`{}`)", hook.runs),
                _ => what.into(),
            };
            // Gemini CLI has no other gate.
            let optional = optional && !matches!(&edit, Edit::Hook(hook) if hook.runs.ends_with("shell"));
            match lacks(site, path, &edit) {
                Ok(false) => {}
                Ok(true) => note(format!("{path} lacks {what}."), format!("Run {init}."), optional),
                Err(cause) => {
                    note(format!("{path} cannot be read: {cause}."), format!("Fix it, then run {init}."), false)
                }
            }
        }
    }
    for (problem, optional) in obstacles(site, client, reviewer) {
        note(problem, format!("Correct it, or take it out and run {init}."), optional);
    }
    if let Some((path, _)) =
        client.retired().filter(|(path, _)| client == Client::Gemini && site.root.join(path).exists())
    {
        note(format!("{path} {UNSAFE}"), format!("Run {init}, or delete it if you have changed it."), false);
    }
    gaps
}

/// Nothing where init has not been run.
pub fn gaps(site: &Site) -> Vec<Gap> {
    let clients = Client::configured(site);
    let reviewer = site.usual_reviewer(&clients);
    clients.iter().flat_map(|client| gaps_of(site, *client, &clients, reviewer)).collect()
}
