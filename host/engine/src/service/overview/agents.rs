//! Who holds what.

use std::collections::BTreeMap;

use crate::base::failure::Result;
use crate::model::{HUMAN, THE_HUMAN};
use crate::service::call::Call;
use crate::service::runner;
use crate::store::{Agent, Runner, Stored, View};

const HELD_SHOWN: usize = 300;
const LOG_LINES: usize = 500;

/// One of the runner's agents, with the records that it holds.
pub struct AgentAtWork {
    pub agent: Agent,
    pub held: Vec<Stored>,
}

pub struct Agents {
    pub runners: Vec<Runner>,
    pub started: Vec<AgentAtWork>,
    /// What everyone else holds, by their name.
    pub others: BTreeMap<String, Vec<Stored>>,
}

fn at_work(view: &View, agent: Agent) -> Result<AgentAtWork> {
    Ok(AgentAtWork { held: view.held_by(&agent.id(), HELD_SHOWN)?, agent })
}

pub async fn agents(call: &Call) -> Result<Agents> {
    call.read(|view| {
        // A record that waits for the human keeps its holder, but has no running lease.
        let waiting = view
            .inbox(THE_HUMAN, false, HELD_SHOWN)?
            .into_iter()
            .filter(|stored| stored.item.standing.due_at.is_none());
        let mut others = BTreeMap::<_, Vec<_>>::new();
        for stored in view.leased(HELD_SHOWN)?.into_iter().chain(waiting) {
            if let Some(holder) = stored.item.holder().filter(|holder| !holder.id.starts_with(Agent::ID_PREFIX)) {
                others.entry(holder.name.clone()).or_default().push(stored);
            }
        }
        let started = runner::agents(view)?.into_iter().map(|agent| at_work(view, agent)).collect::<Result<_>>()?;
        Ok(Agents { runners: view.runners()?, started, others })
    })
    .await
}

/// One agent, and for the human the end of its log.
pub fn agent(call: &Call, name: &str) -> Result<(AgentAtWork, Option<String>)> {
    let agent = call.peek(|view| at_work(view, runner::find(view, name)?))?;
    Ok((agent, (call.actor.role == HUMAN).then(|| runner::read_log(call, name, LOG_LINES)).transpose()?))
}
