//! The real binary, on a machine with nothing but Rust.

mod admin;
mod apps;
mod attach;
mod calls;
mod cookies;
mod custom;
mod decisions;
mod evidence;
mod faults;
mod fuzz;
mod hosted;
mod layers;
mod load;
mod logins;
mod masking;
mod mistakes;
mod modelled;
mod outputs;
mod packages;
mod pages;
mod reader;
mod record;
mod release;
mod released;
mod replay;
mod resume;
mod run;
mod scale;
mod secrets;
mod serve;
mod setups;
mod steps;
mod stored;
#[path = "../support/mod.rs"]
mod support;
mod token;
mod usage;
mod wrap;
mod wrapped;

reader_tests!(raw_fetch, "raw-fetch");
