//! agent-bench meters what each way of reading the web costs an AI agent.
//!
//! The product is the `agent-bench` command; this library's only public item is its entry point.

mod accounting;
mod address;
mod agents;
mod attach;
mod bench;
mod cli;
mod config;
mod expect;
mod files;
mod html;
mod ledger;
mod mcp;
mod meter;
mod method_names;
mod methods;
mod net;
mod notation;
mod reader;
mod report;
mod results;
mod server;
mod sessions;
mod site;
mod skills;
mod sys;
mod text;
mod tokens;
mod usage;
mod wrap;

/// Runs the command line.
pub fn main() -> std::process::ExitCode {
    sys::start(|| methods::intercept_pdf().unwrap_or_else(cli::main))
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
