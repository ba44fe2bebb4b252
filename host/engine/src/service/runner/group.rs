//! Ending an agent's processes.

use std::time::{Duration, Instant};

use tokio::process::Child;
use tokio::time::sleep;

use crate::base::platform::{self, Ending};
use crate::store::Agent;

const GRACE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);

/// Ends the group that `leader` began, and its descendants in other groups where the system tells.
pub async fn end(leader: u32, mut child: Option<&mut Child>) {
    let kin = move || platform::family(&[leader]).into_iter().map(|pid| (pid, platform::birth_of(pid))).collect();
    let mut kin: Vec<_> = tokio::task::spawn_blocking(kin).await.unwrap_or_default();
    let is_alive = |(pid, birth): &(u32, Option<String>)| birth.is_some() && platform::birth_of(*pid) == *birth;
    for ending in [Ending::Ask, Ending::Force] {
        kin.retain(is_alive);
        platform::end_group(leader, &kin.iter().map(|(pid, _)| *pid).collect::<Vec<_>>(), ending);
        let asked = Instant::now();
        while asked.elapsed() < GRACE {
            let is_reaped = child.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None)));
            if is_reaped && !kin.iter().any(is_alive) && !platform::group_is_alive(leader) {
                return;
            }
            sleep(POLL).await;
        }
    }
}

/// Ends what another server left running, once it is sure that the pid has not passed to a stranger.
pub async fn end_left_over(agent: &Agent) {
    let (Some(leader), name, birth) = (agent.pid, agent.name.clone(), agent.birth.clone()) else { return };
    let is_the_agent = move || {
        let has_its_name = |pid| platform::variable_of(pid, "DOCKET_AGENT").as_ref() == Some(&name);
        match platform::birth_of(leader) {
            None => platform::family(&[leader]).into_iter().any(has_its_name),
            living => living == birth,
        }
    };
    if tokio::task::spawn_blocking(is_the_agent).await.unwrap_or(false) {
        end(leader, None).await;
    }
}
