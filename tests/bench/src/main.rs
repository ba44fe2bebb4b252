//! Times Docket over HTTP and stdio, and other brokers beside it. A wrong reply ends the run with a panic.

mod corpus;
mod history;
mod measure;
mod report;
mod review;
mod scenarios;
mod target;
mod usage;

use std::time::Duration;

use clap::Parser;
use clap::builder::{PossibleValue, PossibleValuesParser};

use scenarios::{ONLY_WHEN_NAMED, SCENARIOS, Scenario};
use target::Target;

/// Times DOCKET_BIN (default: the release build) on a temporary store.
///
/// BENCH_SCALE=0.1 makes growth, fleet, cli, gate, checks and soak a tenth of their size.
#[derive(Parser)]
struct Args {
    /// What to run [default: all but soak]
    #[arg(value_name = "SCENARIO", value_parser = scenario_names())]
    scenarios: Vec<String>,

    /// Another broker's http:// MCP endpoint, to time beside Docket. It is filled with reviews: use a scratch one
    #[arg(long = "url", value_name = "URL")]
    urls: Vec<String>,

    /// Time the URLs alone, and start no server
    #[arg(long, requires = "urls")]
    urls_only: bool,

    /// How long each measurement lasts
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,
}

fn scenario_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        SCENARIOS.iter().chain(ONLY_WHEN_NAMED).map(|scenario| PossibleValue::new(scenario.name).help(scenario.about)),
    )
}

fn main() {
    let args = Args::parse();
    let budget = Duration::from_secs(args.seconds);
    let mut targets = if args.urls_only { Vec::new() } else { vec![Target::Http, Target::Stdio] };
    targets.extend(args.urls.into_iter().map(Target::Peer));

    report::print_header(&targets);
    let extras = if args.scenarios.is_empty() { &[] } else { ONLY_WHEN_NAMED };
    for scenario in SCENARIOS.iter().chain(extras) {
        if args.scenarios.is_empty() || args.scenarios.iter().any(|name| name == scenario.name) {
            println!("\n{}: {}", scenario.name, scenario.about);
            let columns: Vec<_> = targets.iter().map(|target| (scenario.run)(target, budget)).collect();
            report::print_rows(&targets, &columns);
        }
    }
    if args.scenarios.is_empty() {
        for Scenario { name, about, .. } in ONLY_WHEN_NAMED {
            println!("\n{name}: {about}\n  run it with: make bench ARGS={name}");
        }
    }
}
