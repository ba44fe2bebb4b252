//! `docket policy test`

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use serde_json::{Value, json};

use super::amendment::{Amendment, read_component};
use crate::cli::output::{self, cell};
use crate::cli::session::Session;
use crate::failure::{At, Failure, Result};
use crate::home::{has_extension, replace_users_file};
use crate::policy::{Library, Transcript};
use crate::scenario::{self, Components, Scenario};
use crate::store::Regime;

#[derive(Args)]
pub struct Test {
    /// Rules and at most one policy (*.wasm), then scenario files or directories of them.
    /// With no policy, the built-in one is used.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write every call into the policy, with its result, as JSON
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
}

fn components(library: &Library, files: &[PathBuf]) -> Result<Components> {
    let (mut regime, mut contents) = (Regime::default(), vec![]);
    for file in files {
        let amendment = if library.exports_a_rule(&read_component(file)?) {
            Amendment::add_rule(library, file, None, false, vec![])?
        } else if regime.policy.is_none() {
            Amendment::use_policy(library, file)?
        } else {
            return Err(Failure::invalid("Two of these components are not rules.", "Test one policy at a time."));
        };
        amendment.apply(library, &mut regime)?;
        contents.extend(amendment.component().map(|(hash, content)| (hash.into(), content.into())));
    }
    Ok(Components { regime, contents: contents.into() })
}

fn scenario_files(given: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut files = vec![];
    for path in given {
        if !fs::metadata(&path).at(&path)?.is_dir() {
            files.push(path);
            continue;
        }
        let entries = fs::read_dir(&path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut inside: Vec<PathBuf> = entries.at(&path)?;
        inside.retain(|file| has_extension(file, "json"));
        inside.sort();
        files.extend(inside);
    }
    if files.is_empty() {
        return Err(Failure::invalid("There is no scenario to run.", "Pass a .json file, or a directory of them."));
    }
    Ok(files)
}

async fn report(file: &Path, components: &Components, library: &Arc<Library>) -> Result<Value> {
    let scenario = Scenario::read(file)?;
    let mismatch = scenario::play(&scenario, components, library.clone()).await?;
    Ok(json!({"passed": mismatch.is_none(), "steps": scenario.steps.len(), "mismatch": mismatch}))
}

fn describe(report: &Value) -> String {
    let file = cell(&report["file"]);
    let [step, action, expected, came, reply] =
        ["step", "action", "expected", "came", "reply"].map(|key| cell(&report["mismatch"][key]));
    match &report["failure"] {
        _ if report["passed"] == true => format!("ok      {file} ({} steps)", report["steps"]),
        Value::Null => format!(
            "FAILED  {file}, step {step}: {action}\n  expected  {expected}\n  came      {came}\n  reply     {reply}"
        ),
        failure => format!("FAILED  {file}\n  {}\n  {}", cell(&failure["error"]), cell(&failure["hint"])),
    }
}

impl Test {
    pub async fn run(self, session: &Session) -> Result {
        let (wasm, rest): (Vec<_>, Vec<_>) = self.files.into_iter().partition(|file| has_extension(file, "wasm"));
        let files = scenario_files(rest)?;
        // The user's home lends its compiled code. Its store is not opened.
        let transcript = self.transcript.as_ref().map(|_| Arc::new(Transcript::default()));
        let library = Arc::new(Library::new(session.docket.home.clone()).recording(transcript.clone()));
        let components = components(&library, &wasm)?;

        let (mut reports, mut recorded) = (vec![], vec![]);
        for file in &files {
            let report = report(file, &components, &library).await;
            let mut report = report.unwrap_or_else(|failure| json!({"passed": false, "failure": failure.to_json()}));
            report["file"] = file.to_string_lossy().into();
            recorded.extend(transcript.as_ref().map(|calls| json!({"file": report["file"], "calls": calls.take()})));
            if !session.json {
                output::print(&describe(&report))?;
            }
            reports.push(report);
        }
        if let Some(path) = &self.transcript {
            replace_users_file(&std::path::absolute(path).at(path)?, format!("{}\n", json!(recorded)).as_bytes())?;
        }
        if session.json {
            output::print_json(&json!({"scenarios": reports}))?;
        }
        match reports.iter().filter(|report| report["passed"] != true).count() {
            0 => Ok(()),
            failed => Err(Failure::new(
                "scenario_failed",
                format!("{failed} of {} scenarios failed.", reports.len()),
                "Each stopped at its first wrong step. If you changed a component, check that you rebuilt it.",
            )),
        }
    }
}
