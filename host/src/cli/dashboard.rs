//! `docket open` and `docket demo`

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::time::Duration;

use clap::Args;
use docket_engine::base::failure::{At, Failure, Result};
use docket_engine::base::home::Home;
use docket_engine::base::{limits, platform};
use docket_engine::service::{Options, upkeep};
use serde_json::json;

use super::output;
use super::session::Session;
use crate::dashboard::sign_in;
use crate::demo::{self, DOCKET, Stage};
use crate::server::{self, Server};

#[derive(Args)]
pub struct Open {
    /// Where the browser reaches the server, as behind a proxy [default: where it listens]
    #[arg(long)]
    url: Option<String>,
    /// Only print the link
    #[arg(long, visible_alias = "print")]
    no_browser: bool,
}

fn running_server(home: &Home) -> Result<String> {
    let listening = server::announced(home).into_iter().min();
    let address = listening.ok_or_else(|| {
        Failure::new(
            "no_server",
            "No server is running for this store.",
            "Start one with `docket serve`, or pass --url.",
        )
    })?;
    Ok(format!("http://{address}"))
}

/// A link that is being piped somewhere must not be used up by a browser.
fn offer_browser(link: &str) {
    if std::io::stdout().is_terminal() {
        platform::open_in_browser(link);
    }
}

impl Open {
    pub async fn run(self, session: &Session) -> Result {
        session.require_human().await?;
        let origin = self.url.map_or_else(|| running_server(&session.docket.home), Ok)?;
        let link = sign_in::link(&session.docket, &session.caller().await?, &origin).await?;
        session.show(&json!({"url": link}), |_| link.clone())?;
        if !self.no_browser {
            offer_browser(&link);
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Demo {
    /// Print the story and exit, without a dashboard
    #[arg(long)]
    no_serve: bool,
    /// A loopback address for the dashboard [default: any free port]
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0", hide_default_value = true)]
    listen: SocketAddr,
    /// Seconds between steps. You get twenty times as long to act before the script does.
    #[arg(long, value_name = "SECONDS", default_value_t = 1.5)]
    pace: f32,
}

impl Demo {
    pub async fn run(self, json: bool) -> Result {
        let scratch = tempfile::Builder::new().prefix("docket-demo-").tempdir().at(&std::env::temp_dir())?;
        let root = platform::canonical(scratch.path()).at(scratch.path())?;
        let pace = Duration::try_from_secs_f32(if self.no_serve { 0.0 } else { self.pace })
            .map_err(|_| Failure::invalid("--pace is not a time.", "Pass seconds."))?;
        let narrate = move |who: &str, line: &str| {
            if json {
                output::print(&json!({"who": who, "does": line}).to_string())
            } else {
                output::print(&format!("{who:>8}  {line}"))
            }
        };
        let docket = super::session::open(Home::locate(Some(root.join("store")))?, Options::default());
        let patience = pace.saturating_mul(20).min(limits::LONGEST_WAIT);
        let stage =
            Stage { docket: docket.clone(), repository: root.join("shop"), pace, patience, narrate: Box::new(narrate) };
        let stop = platform::stop_signal().map_err(Failure::internal)?;
        let play = async {
            stage.set_up().await?;
            upkeep::start(&stage.docket);
            if self.no_serve { demo::tell(&stage).await } else { self.with_dashboard(&stage).await }
        };
        let outcome = tokio::select! {
            outcome = play => outcome,
            () = stop => Ok(()),
        };
        docket.close().await;
        outcome
    }

    async fn with_dashboard(&self, stage: &Stage) -> Result {
        let server = Server::bind(stage.docket.clone(), self.listen, false, Default::default(), None)?;
        let link = sign_in::link(&stage.docket, &stage.caller(None), &format!("http://{}", server.address)).await?;
        (stage.narrate)(DOCKET, &format!("watch, and answer if you like, at {link}"))?;
        offer_browser(&link);
        let story = async {
            tokio::time::sleep(2 * stage.pace).await;
            demo::tell(stage).await?;
            (stage.narrate)(
                DOCKET,
                "the story is over. The dashboard stays up until Ctrl-C, and then nothing is left behind",
            )
        };
        tokio::try_join!(server.run(), story).map(drop)
    }
}
