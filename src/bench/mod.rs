//! Benchmarks: tasks, trials, grading and the results folder.

pub(crate) mod admin;
mod client;
mod expect;
mod expect_from;
pub(crate) mod folder;
pub(crate) mod lineup;
pub(crate) mod manifest;
pub(crate) mod merge;
pub(crate) mod pages;
pub(crate) mod practice;
pub(crate) mod row;
pub(crate) mod run;
mod scripted;
mod secrets;
pub(crate) mod steps;
pub(crate) mod task;
mod trial;

/// A short fingerprint of a task or a skill, to tell its versions apart.
fn fingerprint(content: &[u8]) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(content)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}
