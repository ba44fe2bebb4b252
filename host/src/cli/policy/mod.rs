//! `docket policy`

mod new;
mod reports;
mod settings_file;
mod test;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use docket_engine::base::failure::Result;
use docket_engine::base::limits;
use docket_engine::service::checks;
use docket_engine::service::custom::{self, CustomCommand};
use docket_engine::service::rules::{self, Amendment};
use serde_json::json;

use super::output::cell;
use super::session::Session;
use super::terminal::Progress;

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.trim().into(), value.into())).ok_or("expected KEY=VALUE")
}

#[derive(Subcommand)]
pub enum Policy {
    /// Show the policy, its rules and its settings
    Show,
    /// Change a setting, as the human
    Set { key: String, value: String },
    /// Return a setting to its default, as the human
    Unset { key: String },
    /// Replace all settings with those in a TOML or JSON file, as the human
    Apply { file: PathBuf },
    /// Add a rule, or replace the one of the same name, as the human
    Add {
        file: PathBuf,
        /// [default: the file's name]
        #[arg(long)]
        name: Option<String>,
        /// Only record what it would refuse
        #[arg(long)]
        monitor: bool,
        /// A setting for the rule itself
        #[arg(long = "with", value_name = "KEY=VALUE", value_parser = pair)]
        settings: Vec<(String, String)>,
    },
    /// Remove a rule, as the human
    Remove { name: String },
    /// Replace the whole state machine with a component, or with `built-in`, as the human
    Use { file: PathBuf },
    /// Return to the built-in policy and remove every rule, as the human. Settings stay.
    Reset,
    /// List changes to the rules, and recent refusals
    Log {
        #[arg(long, default_value_t = limits::DEFAULT_PAGE_ROWS)]
        limit: u32,
    },
    /// Replay the project's history and list what a change would have decided differently
    Diff(Proposal),
    /// Write the active components, their settings and the WIT to a directory
    Export {
        #[arg(default_value = "docket-policy")]
        directory: PathBuf,
    },
    /// Start a project for a rule of your own
    New(new::New),
    /// Run scenario files against rules or a policy, on a store of their own
    Test(test::Test),
    /// Send a command that only a replacement policy knows, as the human
    Send {
        name: String,
        /// The record that it is about
        id: Option<String>,
        #[arg(long = "with", value_name = "KEY=VALUE", value_parser = pair)]
        arguments: Vec<(String, String)>,
    },
}

#[derive(Args)]
pub struct Proposal {
    /// A rule to add
    #[arg(long, value_name = "FILE")]
    add: Vec<PathBuf>,
    /// A setting for the added rules
    #[arg(long = "with", value_name = "KEY=VALUE", value_parser = pair, requires = "add")]
    rule_settings: Vec<(String, String)>,
    /// A rule to remove
    #[arg(long, value_name = "NAME")]
    remove: Vec<String>,
    /// A policy to use
    #[arg(long = "use", value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A file of settings to apply
    #[arg(long, value_name = "FILE")]
    apply: Option<PathBuf>,
    #[arg(long, num_args = 2, value_names = ["KEY", "VALUE"])]
    set: Vec<String>,
}

impl Proposal {
    fn amendments(self, session: &Session) -> Result<Vec<Amendment>> {
        let components = &session.docket.components;
        let policy = self.policy.map(|file| Amendment::use_policy(components, &file));
        let settings = self.apply.map(|file| settings_file::read(&file).map(Amendment::Apply));
        let set = self.set.chunks_exact(2).map(|pair| Ok(Amendment::Set(pair[0].clone(), Some(pair[1].clone()))));
        let added =
            self.add.iter().map(|file| Amendment::add_rule(components, file, None, false, self.rule_settings.clone()));
        policy
            .into_iter()
            .chain(settings)
            .chain(set)
            .chain(self.remove.into_iter().map(|name| Ok(Amendment::Remove(name))))
            .chain(added)
            .collect()
    }
}

async fn amend(session: &Session, amendment: impl FnOnce() -> Result<Amendment>) -> Result {
    session.require_human().await?;
    let (amendment, call) = (Progress::during("Compiling", amendment)?, session.here().await?);
    let (change, project) = (rules::amend(&call, amendment).await?, &call.project().name);
    let is_fallback = call.tier() == "default";
    let warning = if is_fallback {
        "\nThat is for no repository. To change one's rules, run this in it or pass --project."
    } else {
        ""
    };
    let unchecked = checks::list(&call).await?.warning.map(|warning| format!("\n{warning}")).unwrap_or_default();
    session.show(&json!({"change": change, "project": project}), |_| {
        format!("In project {}: {}.{warning}{unchecked}", cell(project), cell(&change))
    })
}

async fn send(session: &Session, name: String, id: Option<String>, arguments: Vec<(String, String)>) -> Result {
    session.require_human().await?;
    let arguments = arguments.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let reply = custom::send(session.here().await?, CustomCommand { name, id, arguments }).await?;
    session.show(&reply, |reply| format!("{} is {}.", cell(&reply.record.id), cell(&reply.record.status)))
}

impl Policy {
    pub async fn run(self, session: &Session) -> Result {
        let components = &session.docket.components;
        match self {
            Self::Show => reports::show(session).await,
            Self::Set { key, value } => amend(session, || Ok(Amendment::Set(key, Some(value)))).await,
            Self::Unset { key } => amend(session, || Ok(Amendment::Set(key, None))).await,
            Self::Apply { file } => amend(session, || settings_file::read(&file).map(Amendment::Apply)).await,
            Self::Add { file, name, monitor, settings } => {
                amend(session, || Amendment::add_rule(components, &file, name, monitor, settings)).await
            }
            Self::Remove { name } => amend(session, || Ok(Amendment::Remove(name))).await,
            Self::Use { file } => amend(session, || Amendment::use_policy(components, &file)).await,
            Self::Reset => amend(session, || Ok(Amendment::Reset)).await,
            Self::Log { limit } => reports::log(session, limit as usize).await,
            Self::Diff(proposal) => {
                reports::diff(session, Progress::during("Compiling", || proposal.amendments(session))?).await
            }
            Self::Export { directory } => reports::export(session, &directory).await,
            Self::New(new) => new.run(session),
            Self::Test(test) => test.run(session).await,
            Self::Send { name, id, arguments } => send(session, name, id, arguments).await,
        }
    }
}
