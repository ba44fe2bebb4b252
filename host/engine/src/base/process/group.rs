//! Ending a command's processes.

use std::time::{Duration, Instant};

use tokio::process::Child;
use tokio::time::sleep;

use crate::base::platform::{self, Ending};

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
///
/// If the leader has gone, one of its family must have the variable `mark` with that value.
pub async fn end_left_over(leader: u32, birth: Option<String>, mark: (&'static str, String)) {
    let is_the_same = move || {
        let is_marked = |pid| platform::variable_of(pid, mark.0).as_ref() == Some(&mark.1);
        match platform::birth_of(leader) {
            None => platform::family(&[leader]).into_iter().any(is_marked),
            living => living == birth,
        }
    };
    if tokio::task::spawn_blocking(is_the_same).await.unwrap_or(false) {
        end(leader, None).await;
    }
}
