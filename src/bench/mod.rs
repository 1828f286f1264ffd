//! Benchmarks: tasks, trials, grading and the results folder.

pub(crate) mod admin;
mod client;
mod expect_from;
pub(crate) mod folder;
pub(crate) mod manifest;
pub(crate) mod merge;
pub(crate) mod pages;
pub(crate) mod practice;
pub(crate) mod row;
pub(crate) mod run;
mod scripted;
pub(crate) mod steps;
pub(crate) mod task;
mod trial;
