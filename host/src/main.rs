//! The `docket` binary: MCP, HTTP, the dashboard and the command line, over the engine's services.

mod admission;
mod cli;
mod dashboard;
mod demo;
mod hook;
mod listener;
mod local_token;
mod mcp;
mod request_body;
mod scenario;
mod server;
mod setup;
mod tools;

// On Linux it takes the place of malloc, which is its quickest entry point.
#[cfg(target_os = "linux")]
use mimalloc as _;

#[cfg(not(target_os = "linux"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
