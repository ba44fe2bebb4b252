//! To add a scenario, write a module with a `SCENARIO` and list it here.

mod checks;
mod cli;
mod dashboard;
mod diffs;
mod fleet;
mod gate;
mod growth;
mod hooks;
mod large_store;
mod memory;
mod parked;
mod ping;
mod policies;
mod projects;
mod search;
mod search_accuracy;
mod slow_disk;
mod soak;
mod startup;
mod status;
mod storage;
mod tasks;
mod tool_list;
mod wake;
mod writes;

use std::time::Duration;

use crate::report::Figure;
use crate::target::Target;

pub struct Scenario {
    pub name: &'static str,
    pub about: &'static str,
    /// Measures one target for about the given time, leaving out figures that the target cannot give.
    pub run: fn(&Target, Duration) -> Vec<Figure>,
}

pub const SCENARIOS: &[Scenario] = &[
    ping::SCENARIO,
    writes::SCENARIO,
    diffs::NEW_FILE,
    diffs::EDIT,
    status::SCENARIO,
    projects::SCENARIO,
    wake::SCENARIO,
    wake::ACROSS,
    parked::SCENARIO,
    tasks::BACKLOG,
    tasks::WAITING,
    startup::SCENARIO,
    large_store::SCENARIO,
    growth::SCENARIO,
    storage::SCENARIO,
    fleet::SCENARIO,
    slow_disk::SCENARIO,
    cli::SCENARIO,
    dashboard::SCENARIO,
    hooks::SCENARIO,
    gate::SCENARIO,
    checks::SCENARIO,
    policies::DECISION,
    policies::DRY_RUN,
    policies::FAULTS,
    search::SCENARIO,
    search_accuracy::SCENARIO,
    memory::SCENARIO,
    tool_list::SCENARIO,
];

/// Too long for a run of everything.
pub const ONLY_WHEN_NAMED: &[Scenario] = &[soak::SCENARIO];
