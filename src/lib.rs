//! agent-bench meters what each way of reading the web costs an AI agent.
//!
//! The product is the `agent-bench` command; this library's only public item is its entry point.

mod agents;
mod attach;
mod bench;
mod cli;
mod experiment;
mod skills;

/// Runs the command line.
pub fn main() -> std::process::ExitCode {
    sys::start(|| server::methods::intercept_pdf().unwrap_or_else(cli::main))
}
