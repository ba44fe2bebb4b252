//! `docket hook`. Whatever is wrong with Docket, it exits 0 and soon, so that the client goes on.

use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Args, ValueEnum};
use docket_engine::base::failure::Result;
use docket_engine::base::limits;
use docket_engine::service::identity::Seat;
use serde_json::json;

use super::output;
use super::session::Session;
use crate::hook::{self, Input};
use crate::setup::Client;

/// The exit code on which Claude Code starts a turn.
const WAKE_UP: i32 = 2;
/// The exit code on which Gemini CLI refuses a call.
const REFUSE: i32 = 2;
/// The hook is one that the client does not wait for.
static IS_WAITING: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Event {
    /// Give a new or compacted conversation its open work
    Start,
    /// Keep an agent going that has an unread verdict or answer, or unfinished work
    Stop,
    /// Wait beside an idle Claude Code window, and wake it when a verdict or an answer comes
    Wake,
    /// Tell the server which worktree the agent makes its next call from
    Call,
    /// Free the seat of a Codex conversation that is over
    End,
    /// Let Copilot call Docket's own tools without asking
    Allow,
    /// Hold a commit, merge or push to the gate in Gemini CLI, whose shell turns git's hooks off
    Shell,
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
        if self.event == Event::Allow {
            let server = input.tool.as_deref().and_then(|tool| tool.rsplit_once('/')).map(|(server, _)| server);
            let is_ours = matches!(server, Some("docket" | "docket-reviewer"));
            return if is_ours { output::print_json(&json!({"behavior": "allow"})) } else { Ok(()) };
        }
        if self.event == Event::Call {
            return input.pass_on(&docket.home);
        }
        if self.event == Event::End {
            return input.conversation.as_deref().map_or(Ok(()), |thread| Seat::leave(&docket.home, thread));
        }
        // Copilot runs Claude Code's hooks as well as its own.
        let is_borrowed = self.client == Some(Client::Claude) && std::env::var_os("COPILOT_PROJECT_DIR").is_some();
        let may_stop = self.event == Event::Stop && (input.is_continuation == Some(true) || input.was_cut_short);
        if is_borrowed || may_stop || !docket.home.database().exists() {
            return Ok(());
        }
        let agent = self.agent.as_deref().filter(|agent| !agent.trim().is_empty());
        let callers = hook::callers(docket, session.caller().await?, self.client.map(Client::harness), agent, input)?;
        let reply = match self.event {
            Event::Start => hook::start(docket, &callers, dialect).await?.map(|text| dialect.give_context(&text)),
            Event::Stop => hook::stop(docket, &callers, dialect, input).await?.map(|text| dialect.keep_going(&text)),
            Event::Wake => {
                IS_WAITING.store(true, Ordering::Relaxed);
                let Some(news) = hook::wake(docket, &callers, input).await? else { return Ok(()) };
                eprintln!("{news}");
                std::process::exit(WAKE_UP)
            }
            Event::Allow | Event::Call | Event::End | Event::Shell => None,
        };
        reply.map_or(Ok(()), |reply| output::print_json(&reply))
    }

    pub async fn run(self, session: &Session) -> Result {
        // The gate does not give way to a fault or to the clock.
        if self.event == Event::Shell {
            let Some(call) = Input::read().shell else { return Ok(()) };
            if let Err(failure) = super::gate_shell::guard(session, &call).await {
                output::report(&failure, false);
                std::process::exit(REFUSE);
            }
            return Ok(());
        }
        std::thread::spawn(|| {
            std::thread::sleep(limits::HOOK_WAIT);
            if IS_WAITING.load(Ordering::Relaxed) {
                std::thread::sleep(limits::WAKE_WAIT - 2 * limits::HOOK_WAIT);
            }
            std::process::exit(0);
        });
        if let Err(failure) = self.answer(session, &Input::read()).await {
            output::report(&failure, false);
        }
        Ok(())
    }
}
