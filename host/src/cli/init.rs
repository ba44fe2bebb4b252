//! `docket init`

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use docket_engine::base::failure::{At, Failure, Result};
use docket_engine::base::platform;
use docket_engine::replies;
use docket_engine::service::directories::ProjectInfo;
use docket_engine::service::identity::Caller;
use docket_engine::service::runner::{self, Configuration, PRESETS, REVIEWER};
use docket_engine::service::{Call, gate};

use super::init_checks::Offers;
use super::output::{self, cell};
use super::session::Session;
use crate::setup::{self, Choices, Client, Plan, Reviewer, Site};

#[derive(Args)]
pub struct Init {
    /// The clients to set up, separated by commas [default: those found]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    client: Vec<Client>,
    /// Who reviews [default: as before, else subagent where a client allows it, else window]
    #[arg(long, ignore_case = true)]
    reviewer: Option<Reviewer>,
    /// Leave out the commit gate's git hooks
    #[arg(long)]
    no_git_hooks: bool,
    /// Leave out the clients' start and stop hooks
    #[arg(long)]
    no_client_hooks: bool,
    /// Leave the clients to ask before each call of a Docket tool
    #[arg(long)]
    no_allow_tools: bool,
    /// Offer no checks
    #[arg(long)]
    no_checks: bool,
    /// Ask nothing, and take the defaults. It sets no check
    #[arg(long, short)]
    yes: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Take out what init put in. The project's records stay
    #[arg(long, conflicts_with_all = ["client", "reviewer", "no_git_hooks", "no_client_hooks", "no_allow_tools", "no_checks"])]
    remove: bool,
}

/// Asks until `read` accepts the answer. An empty one means `default`.
fn ask<T>(question: &str, default: &str, read: impl Fn(&str) -> Option<T>) -> Result<T> {
    loop {
        eprint!("{question} [{default}] ");
        let mut line = String::new();
        if std::io::stdin().read_line(&mut line).map_err(Failure::internal)? == 0 {
            return Err(Failure::new(
                "cancelled",
                "There was no answer, so nothing was changed.",
                "--yes takes the defaults.",
            ));
        }
        if let Some(answer) = read(Some(line.trim()).filter(|line| !line.is_empty()).unwrap_or(default)) {
            return Ok(answer);
        }
    }
}

pub(super) fn confirm(question: &str) -> Result<bool> {
    ask(question, "yes", |answer| match answer.to_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    })
}

fn preset(clients: &[Client]) -> Option<&'static str> {
    clients.iter().map(|client| client.name()).find(|name| PRESETS.contains(name))
}

fn suits(reviewer: Reviewer, clients: &[Client]) -> bool {
    match reviewer {
        Reviewer::Subagent => clients.iter().any(|client| client.has_subagent()),
        Reviewer::Runner => preset(clients).is_some(),
        Reviewer::Window | Reviewer::Human => true,
    }
}

fn ask_who_reviews(clients: &[Client], default: Reviewer) -> Result<Reviewer> {
    let offered = Reviewer::value_variants().iter().filter(|reviewer| suits(**reviewer, clients));
    for choice in offered.filter_map(ValueEnum::to_possible_value) {
        eprintln!("  {:9} {}", choice.get_name(), choice.get_help().map(ToString::to_string).unwrap_or_default());
    }
    let read = |answer: &str| Reviewer::from_str(answer, true).ok();
    ask("Who reviews?", default.name(), |answer| {
        read(answer).filter(|chosen| *chosen == default || suits(*chosen, clients))
    })
}

/// What would keep a client from reaching this Docket.
fn obstacles(site: &Site) -> Vec<String> {
    let mut warnings = vec![];
    if setup::find_program("docket").is_none() {
        warnings
            .push("`docket` is not on PATH, and the clients start it by that name. Add its directory to PATH.".into());
    }
    if std::env::home_dir().is_none_or(|user_home| user_home.join(".docket") != site.home.path()) {
        warnings.push(format!(
            "Shared files hold no path of this machine, so clients and git use the store in {} only if DOCKET_HOME \
             names it in their own environment.",
            site.home.path().display()
        ));
    }
    warnings
}

fn next_steps(choices: &Choices, is_gated: bool) -> Vec<String> {
    let mut steps: Vec<String> = choices.clients.iter().map(|client| client.last_step(choices.allows_tools)).collect();
    if matches!(choices.reviewer, Reviewer::Subagent | Reviewer::Window) {
        let without = choices.clients.iter().filter(|client| !client.has_subagent());
        steps.extend(without.map(|client| {
            format!("{} gets no reviewer subagent, because {}.", client.name(), client.why_no_subagent())
        }));
    }
    let window = "open another window and give it the docket server's `reviewer` prompt.";
    match choices.reviewer {
        Reviewer::Subagent if choices.clients.iter().all(|client| client.has_subagent()) => {}
        Reviewer::Subagent => steps.push(format!("Where there is none, {window}")),
        Reviewer::Runner => steps.push("Keep `docket serve` running: it starts the reviewers.".into()),
        Reviewer::Window => steps.push(format!("For reviews, {window}")),
        Reviewer::Human => steps.push("Review with `docket review list`, `show`, `approve` and `reject`.".into()),
    }
    steps.extend(is_gated.then(|| "Commit the new files. What init wrote needs no review.".into()));
    steps
}

replies! {
    struct SetUp {
        project: ProjectInfo,
        clients: Vec<Client>,
        reviewer: Reviewer,
        /// By client, since not all can have a subagent.
        reviewers: BTreeMap<&'static str, Reviewer>,
        next: Vec<String>,
        #[serde(flatten)]
        offers: Offers,
    }

    struct FileChange {
        action: &'static str,
        path: String,
        diff?: Option<String>,
    }

    struct Report {
        /// None for a removal.
        #[serde(flatten)]
        set_up: Option<SetUp>,
        files: Vec<FileChange>,
        dry_run: bool,
        warnings: Vec<String>,
    }
}

fn describe(report: &Report) -> String {
    let change = |file: &FileChange| {
        let diff = file.diff.as_ref().map(|diff| format!("{diff}\n")).unwrap_or_default();
        format!("{} {}\n{diff}", file.action, cell(&file.path))
    };
    let mut text: String = report.files.iter().map(change).collect();
    if report.dry_run {
        text += "This was a dry run: nothing was changed.\n";
    } else if let Some(SetUp { next, .. }) =
        report.set_up.as_ref().filter(|set_up| !set_up.next.is_empty() && !text.is_empty())
    {
        text += "\nNext:\n";
        text.extend(next.iter().map(|step| format!("  {}\n", cell(step))));
    }
    let offers: String = report.set_up.iter().map(|set_up| set_up.offers.describe()).collect();
    if report.files.is_empty() && report.set_up.iter().all(|set_up| !set_up.offers.has_set_any()) {
        // A script may know this case by its one line.
        eprint!("{offers}");
        return "Nothing to change.\n".into();
    }
    text += &offers;
    text
}

async fn site(session: &Session) -> Result<Site> {
    let directory = match session.projects.first() {
        Some(_) => session.here().await?.tree().map(PathBuf::from),
        None => Some(std::env::current_dir().at(Path::new("."))?),
    };
    let hint = "Run this in the project's own directory.";
    let directory = directory.ok_or_else(|| Failure::invalid("That project has no directory here.", hint))?;
    let site = Site::around(session.docket.home.clone(), &directory)?;
    let user_home: Option<PathBuf> = std::env::home_dir().and_then(|path| platform::canonical(&path).ok());
    if site.root.parent().is_none() || user_home.as_ref() == Some(&site.root) {
        return Err(Failure::invalid(format!("{} is too wide to be a project.", site.root.display()), hint));
    }
    Ok(site)
}

async fn enter(session: &Session, site: &Site) -> Result<Call> {
    let pin = Some(site.root.to_string_lossy().into_owned());
    session.enter(Caller { pin, ..session.caller().await? }).await
}

impl Init {
    fn choose(&self, site: &Site, warnings: &mut Vec<String>) -> Result<Choices> {
        let asks = !self.yes && !self.dry_run;
        if asks && !std::io::stdin().is_terminal() {
            return Err(Failure::invalid(
                "init asks questions, and there is no terminal.",
                "Pass --yes to take the defaults.",
            ));
        }
        let mut clients = if self.client.is_empty() { Client::detect(site) } else { self.client.clone() };
        if clients.is_empty() {
            clients.push(Client::Claude);
            warnings
                .extend((!asks).then(|| "No client was found, so this sets up claude. --client names others.".into()));
        }
        if asks && self.client.is_empty() {
            let names = |clients: &[Client]| clients.iter().map(|client| client.name()).collect::<Vec<_>>().join(",");
            clients = ask(&format!("Which clients, of {}?", names(&Client::ALL)), &names(&clients), |answer| {
                let words = answer.split([',', ' ']).filter(|word| !word.is_empty());
                let chosen = words.map(|word| Client::from_str(word, true).ok()).collect::<Option<Vec<_>>>();
                chosen.filter(|chosen| !chosen.is_empty())
            })?;
        }
        let usual = site.usual_reviewer(&clients);
        let reviewer = match self.reviewer {
            Some(reviewer) if suits(reviewer, &clients) => reviewer,
            Some(reviewer) => {
                let message = format!("None of these clients can have a {} as the reviewer.", reviewer.name());
                return Err(Failure::invalid(
                    message,
                    "Add claude or codex to --client, or pass --reviewer window or human.",
                ));
            }
            None if asks => ask_who_reviews(&clients, usual)?,
            None => usual,
        };
        let wants = |is_declined: bool, question| Ok::<_, Failure>(!is_declined && (!asks || confirm(question)?));
        Ok(Choices {
            git_hooks: wants(self.no_git_hooks, "Install git hooks that stop unapproved commits?")?,
            client_hooks: wants(self.no_client_hooks, "Install client hooks that remind agents of open work?")?,
            allows_tools: wants(self.no_allow_tools, "Let agents call Docket's own tools without asking you?")?,
            clients,
            reviewer,
        })
    }

    async fn set_up(&self, session: &Session, site: &Site) -> Result<(Plan, Option<SetUp>)> {
        let mut warnings = obstacles(site);
        let choices = self.choose(site, &mut warnings)?;
        // A file that says `runner` may have come with a clone, and starts nothing by itself.
        let is_asked_for = self.reviewer.is_some() || !self.yes;
        let preset = preset(&choices.clients).filter(|_| choices.reviewer == Reviewer::Runner && is_asked_for);
        if preset.is_some() && !self.dry_run {
            session.require_owner().await?;
        }
        let call = enter(session, site).await?;
        let project = call.project();
        let has_runner = runner::has_runner(&call, REVIEWER)?;
        if choices.reviewer == Reviewer::Runner && preset.is_none() && !has_runner {
            warnings.push("No runner is set on this machine. `docket init --reviewer runner` sets one.".into());
        } else if choices.reviewer != Reviewer::Runner && has_runner {
            warnings.push("The runner starts reviewers too. `docket runner off reviewer` stops that.".into());
        }
        let mut plan = site.plan_setup(project, &choices).await?;
        let (blobs, tips) = (setup::generated_blobs(site, &mut plan).await?, setup::branch_tips(site).await?);
        plan.warnings.extend(warnings);
        let project = ProjectInfo { name: project.name.clone(), id: project.id.clone() };
        let next = next_steps(&choices, tips.is_some());
        let reviewers =
            choices.clients.iter().map(|client| (client.name(), client.reviewer(choices.reviewer))).collect();
        let (clients, reviewer, offers) = (choices.clients, choices.reviewer, Offers::default());
        let report = Some(SetUp { project, clients, reviewer, reviewers, next, offers });
        if self.dry_run {
            return Ok((plan, report));
        }
        gate::note_setup(&call, blobs, tips).await?;
        plan.apply(&site.home)?;
        let widened = site.keep_in_sparse_checkout(&plan).await?;
        plan.warnings.extend(widened);
        setup::update_index(site, &plan).await?;
        if let Some(preset) = preset.filter(|_| !has_runner) {
            let (max, idle_s) = (Configuration::USUAL_MAX.into(), Configuration::USUAL_IDLE_S.into());
            let (role, preset) = (REVIEWER.into(), Some(preset.into()));
            runner::configure(&call, Configuration { role, preset, arguments: vec![], max, idle_s }).await?;
        }
        Ok((plan, report))
    }

    async fn take_out(&self, session: &Session, site: &Site) -> Result<(Plan, Option<SetUp>)> {
        let mut plan = site.plan_removal().await?;
        if !self.dry_run {
            session.require_operator().await?;
            // The files go even if the store is damaged, since the gate then refuses everything.
            let call = enter(session, site).await;
            plan.apply(&site.home)?;
            setup::update_index(site, &plan).await?;
            if let Err(failure) = async { gate::end_baseline(&call?).await }.await {
                plan.warnings.push(format!("The gate's baseline stays until this is run again: {failure}"));
            }
        }
        Ok((plan, None))
    }

    pub async fn run(self, session: &Session) -> Result {
        let site = site(session).await?;
        let (site, widened) = if self.remove { (site, None) } else { site.with_hidden_files(self.dry_run).await? };
        let (mut plan, mut set_up) =
            if self.remove { self.take_out(session, &site).await? } else { self.set_up(session, &site).await? };
        plan.warnings.extend(widened);
        if let Some(set_up) = set_up.as_mut().filter(|_| !self.no_checks) {
            let asks = !self.yes && !self.dry_run && session.require_owner().await.is_ok();
            set_up.offers = Offers::make(&enter(session, &site).await?, &site, asks, &mut plan.warnings).await?;
        }
        let changes = plan.files.iter().filter_map(|file| {
            let path = file.path.strip_prefix(&site.root).unwrap_or(&file.path).to_string_lossy();
            let diff = self.dry_run.then(|| file.diff(&path).replace("\r\n", "\n"));
            Some(FileChange { action: file.action()?, path: path.into(), diff })
        });
        let report =
            Report { set_up, files: changes.collect(), dry_run: self.dry_run, warnings: plan.warnings.clone() };
        for warning in plan.warnings.iter().filter(|_| !session.json) {
            eprintln!("warning: {}", output::inert(warning));
        }
        session.show(&report, describe)
    }
}
