//! `docket policy test`

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use docket_engine::base::failure::{At, Failure, Result};
use docket_engine::base::home::{has_extension, replace_users_file};
use docket_engine::replies;
use docket_engine::sandbox::{Components, Transcript};
use docket_engine::service::rules::{Amendment, read_component};
use serde_json::json;

use crate::cli::output::{self, cell};
use crate::cli::session::Session;
use crate::scenario::{self, Mismatch, Scenario, UnderTest};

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

fn load(components: &Components, files: &[PathBuf]) -> Result<UnderTest> {
    let UnderTest { mut rule_set, mut contents } = UnderTest::default();
    for file in files {
        let amendment = if components.exports_a_rule(&read_component(file)?) {
            Amendment::add_rule(components, file, None, false, vec![])?
        } else if rule_set.policy.is_none() {
            Amendment::use_policy(components, file)?
        } else {
            return Err(Failure::invalid("Two of these components are not rules.", "Test one policy at a time."));
        };
        amendment.apply(components, &mut rule_set)?;
        contents.extend(amendment.components().into_iter().map(|(hash, content)| (hash.into(), content.into())));
    }
    Ok(UnderTest { rule_set, contents })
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

replies! {
    #[derive(Default)]
    struct Played {
        passed: bool,
        steps: usize,
        mismatch: Option<Mismatch>,
        /// Why it could not be played at all.
        failure?: Option<Failure>,
        file: String,
    }
}

async fn play(file: &Path, tested: &UnderTest, components: &Arc<Components>) -> Result<Played> {
    let scenario = Scenario::read(file)?;
    let mismatch = scenario::play(&scenario, tested, components.clone()).await?;
    Ok(Played { passed: mismatch.is_none(), steps: scenario.steps.len(), mismatch, ..Played::default() })
}

fn describe(played: &Played) -> String {
    let file = cell(&played.file);
    match (&played.failure, &played.mismatch) {
        (Some(failure), _) => format!("FAILED  {file}\n  {}\n  {}", cell(&failure.message), cell(&failure.hint)),
        (None, Some(Mismatch { step, action, expected, came, reply })) => {
            let ([action, expected, came], reply) = ([action, expected, came].map(cell), cell(reply));
            format!(
                "FAILED  {file}, step {step}: {action}\n  expected  {expected}\n  came      {came}\n  reply     {reply}"
            )
        }
        (None, None) => format!("ok      {file} ({} steps)", played.steps),
    }
}

impl Test {
    pub async fn run(self, session: &Session) -> Result {
        let (wasm, rest): (Vec<_>, Vec<_>) = self.files.into_iter().partition(|file| has_extension(file, "wasm"));
        let files = scenario_files(rest)?;
        // The user's home lends its compiled code. Its store is not opened.
        let transcript = self.transcript.as_ref().map(|_| Arc::new(Transcript::default()));
        let components = Arc::new(Components::new(session.docket.home.clone()).recording(transcript.clone()));
        let tested = load(&components, &wasm)?;

        let (mut reports, mut recorded) = (vec![], vec![]);
        for file in &files {
            let played = play(file, &tested, &components).await;
            let played = played.unwrap_or_else(|failure| Played { failure: Some(failure), ..Played::default() });
            let report = Played { file: file.to_string_lossy().into(), ..played };
            recorded.extend(transcript.as_ref().map(|calls| json!({"file": report.file, "calls": calls.take()})));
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
        match reports.iter().filter(|report| !report.passed).count() {
            0 => Ok(()),
            failed => Err(Failure::new(
                "scenario_failed",
                format!("{failed} of {} scenarios failed.", reports.len()),
                "Each stopped at its first wrong step. If you changed a component, check that you rebuilt it.",
            )),
        }
    }
}
