//! `docket hook`. Whatever is wrong with Docket, it exits 0 and soon, so that the client goes on.

use clap::{Args, ValueEnum};
use docket_engine::base::failure::Result;
use docket_engine::base::limits;

use super::output;
use super::session::Session;
use crate::hook::{self, Input};
use crate::setup::Client;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Event {
    /// Give a new or compacted conversation its open work
    Start,
    /// Keep an agent going that has an unread verdict or answer, or unfinished work
    Stop,
}

#[derive(Args)]
pub struct Hook {
    event: Event,
    /// The client that runs it [default: any, answered as Claude Code is]
    #[arg(long, ignore_case = true)]
    client: Option<Client>,
    /// The name that the agent connects under, with --agent or ?agent= [default: found by its seat]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl Hook {
    async fn answer(&self, session: &Session, input: &Input) -> Result {
        let (docket, dialect) = (&session.docket, self.client.unwrap_or(Client::Claude));
        let may_stop = self.event == Event::Stop && (input.is_continuation == Some(true) || input.was_cut_short);
        if may_stop || !docket.home.database().exists() {
            return Ok(());
        }
        let agent = self.agent.as_deref().filter(|agent| !agent.trim().is_empty());
        let callers = hook::callers(docket, session.caller().await?, self.client, agent, input)?;
        let reply = match self.event {
            Event::Start => hook::start(docket, &callers).await?.map(|text| dialect.give_context(&text)),
            Event::Stop => hook::stop(docket, &callers, dialect, input).await?.map(|text| dialect.keep_going(&text)),
        };
        reply.map_or(Ok(()), |reply| output::print_json(&reply))
    }

    pub async fn run(self, session: &Session) -> Result {
        std::thread::spawn(|| {
            std::thread::sleep(limits::HOOK_WAIT);
            std::process::exit(0);
        });
        if let Err(failure) = self.answer(session, &Input::read()).await {
            output::report(&failure, false);
        }
        Ok(())
    }
}
