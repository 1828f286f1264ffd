//! The benchmarks, and the one runner that they plug into.
//!
//! A command opens a [`Destination`], which says what an earlier run left there. Given the run's
//! manifest, that makes a [`Plan`]: the trials that are still to do. The [`Runner`] hands each of
//! them to a [`Benchmark`], and appends the row that it gets back.

pub(crate) mod calls;
mod client;
pub(crate) mod pages;
mod plan;
pub(crate) mod practice;
mod runner;
mod saved;
mod script;
pub(crate) mod steps;
pub(crate) mod task_source;
pub(crate) mod trials;
mod tryout;

pub(crate) use plan::{Destination, Plan, Request};
pub(crate) use runner::{Benchmark, Halt, Runner};
pub(crate) use tryout::try_out;
