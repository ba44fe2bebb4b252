use std::fs;
use std::time::Duration;

use docket_tests::Process;

use super::Scenario;
use crate::measure::{CLIENTS, rate};
use crate::report::Amount::{PerSecond, Times};
use crate::report::Figure;
use crate::review::{Pair, WRITES_PER_LIFECYCLE, proposal};
use crate::target::{NO_RATE_LIMIT, Sandbox, Service, Target};

pub const SCENARIO: Scenario =
    Scenario { name: "slow-disk", about: "writes with 5 ms added to each sync (HTTP, Linux)", run };

fn run(target: &Target, budget: Duration) -> Vec<Figure> {
    if !matches!(target, Target::Http) || !cfg!(target_os = "linux") {
        return Vec::new();
    }
    let home = Sandbox::new().home;
    let (shim, log) = (home.library_from("tests/bench/src/scenarios/slow_disk.c"), home.beside("syncs"));
    let mut command = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.args(NO_RATE_LIMIT).env("LD_PRELOAD", &shim).env("SYNC_LOG", &log);
    let mut server = Process::spawn(command);
    let greeting = server.read_line().unwrap();
    let service = Service::Peer(greeting.split_whitespace().find(|word| word.ends_with("/mcp")).expect("a URL"));
    let mut pairs: Vec<_> = (0..CLIENTS).map(|_| Pair::connect(&service)).collect();
    pairs[0].lifecycle(proposal());

    let syncs = || fs::metadata(&log).expect("the shim is loaded").len();
    let [(alone, alone_per_sync), (together, together_per_sync)] = [1, CLIENTS].map(|clients| {
        let before = syncs();
        let lifecycles = rate(&mut pairs[..clients], budget, |pair| pair.lifecycle(proposal()));
        let per_sync = lifecycles.count as f64 * WRITES_PER_LIFECYCLE / (syncs() - before) as f64;
        (lifecycles.per_second() * WRITES_PER_LIFECYCLE, per_sync)
    });
    assert!(alone_per_sync <= 1.0, "a lone client's writes did not each wait for a slowed sync");
    vec![
        Figure("one client", PerSecond(alone)),
        Figure("16 clients", PerSecond(together)),
        Figure("16 against one", Times(together / alone)),
        Figure("writes to a sync, one client", Times(alone_per_sync)),
        Figure("writes to a sync, 16 clients", Times(together_per_sync)),
    ]
}
