//! Reading a task file, or the built-in one, and taking a suite from it.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::SeedableRng;

use base::config;
use base::files::read_text;
use results::TaskSource;

const DEFAULT_SUITE: &str = "site";
const LIVE: &str = "live";
/// Tasks of the `live` suite that their sites no longer allow.
const RETIRED: &str = "retired";

/// The file's name and text, or those of the built-in one, and the suite to take from it.
pub(super) fn read_source<'a>(
    source: &'a TaskSource,
    name: &'static str,
    built_in: &str,
) -> Result<(&'a Path, String, Option<&'a str>)> {
    let suite = source.suite.as_deref();
    Ok(match &source.file {
        Some(path) => (path, read_text(path)?, suite),
        None => (Path::new(name), built_in.to_owned(), suite.or(Some(DEFAULT_SUITE))),
    })
}

/// A retired task still counts as a live one for a run that has it among the ids that it `wants`.
pub(super) fn pick_suite<T>(
    mut tasks: Vec<T>,
    suite: Option<&str>,
    wants: &[&str],
    id_and_suite: fn(&T) -> (&str, Option<&str>),
) -> Result<Vec<T>> {
    let Some(suite) = suite else { return Ok(tasks) };
    let suites: std::collections::BTreeSet<&str> =
        tasks.iter().filter_map(|task| id_and_suite(task).1).collect();
    ensure!(!suites.is_empty(), "no task in the file has a `suite`; leave out --suite");
    if !suites.contains(suite) {
        return Err(config::unknown("suite", suite, suites.into_iter()));
    }
    tasks.retain(|task| match id_and_suite(task) {
        (id, Some(RETIRED)) if suite == LIVE => wants.contains(&id),
        (_, own) => own == Some(suite),
    });
    Ok(tasks)
}

/// At most `size` of the tasks, drawn by the seed, in their own order.
pub(crate) fn sample<T: Clone>(tasks: Vec<T>, size: Option<usize>, seed: u64) -> Vec<T> {
    let Some(size) = size else { return tasks };
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    let drawn = rand::seq::index::sample(&mut random, tasks.len(), size.min(tasks.len()));
    drawn.into_iter().sorted().map(|index| tasks[index].clone()).collect()
}
