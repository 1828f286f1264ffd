//! Trials side by side, resumed, and split over machines.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use axum::Router;
use serde_json::json;

use crate::support::{Home, Web, within};

const RUN: &str = "run --tasks tasks.json --method raw-fetch";

fn home(web: &Web, paths: &[&str]) -> Home {
    let home = Home::bare();
    let task = |(path, number): (&&str, u32)| json!({"id": format!("t{number}"), "url": web.url(path), "goal": "?", "expect": "otter"});
    home.write("tasks.json", json!(Vec::from_iter(paths.iter().zip(1..).map(task))).to_string());
    home
}

fn trials(home: &Home, folder: &str) -> Vec<String> {
    let mut trials = Vec::from_iter(
        home.lines(&format!("{folder}/trials.jsonl"))
            .iter()
            .map(|row| format!("{} {}", row["task"], row["trial"])),
    );
    trials.sort();
    trials
}

#[test]
fn jobs_overlap_but_not_on_a_host_that_gets_pauses() {
    let visitors = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let counts = visitors.clone();
    let web = Web::of(Router::new().fallback(async move |uri: axum::http::Uri| {
        let [now, most] = &*counts;
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        // Waits for company, so that overlapping does not depend on the machine's speed.
        for _ in 0..if uri.path() == "/together" { 3000 } else { 30 } {
            if most.load(SeqCst) < 3 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        now.fetch_sub(1, SeqCst);
        Web::ARTICLE
    }));
    home(&web, &["/"; 3]).succeed(&format!("{RUN} --jobs 3 --pause 0.01"));
    assert_eq!(visitors[1].load(SeqCst), 1);
    let home = home(&web, &["/together"; 5]);
    home.succeed(&format!("{RUN} --jobs 3 --out out"));
    assert_eq!((visitors[1].load(SeqCst), trials(&home, "out").len()), (3, 5));
}

#[test]
fn a_run_that_is_ended_in_any_way_resumes_without_repeating_a_trial() {
    use nix::sys::signal::Signal::{SIGINT, SIGKILL, SIGTERM};

    for signal in [SIGINT, SIGTERM, SIGKILL] {
        let count = Arc::new(AtomicUsize::new(0));
        let web = Web::of(Router::new().fallback(async move || {
            if count.fetch_add(1, SeqCst) == 2 {
                std::future::pending::<()>().await;
            }
            Web::ARTICLE
        }));
        let home = home(&web, &["/"; 4]);
        let mut run = home
            .command(&format!("{RUN} --out out"))
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        assert!(within(60, || web.requests().len() == 3));
        crate::support::signal(&run, signal);
        run.wait().unwrap();
        home.assert_nothing_left();
        // As if the kill had come in the middle of a row.
        home.write("out/trials.jsonl", home.read("out/trials.jsonl") + r#"{"v":1,"task":"t"#);

        assert_eq!(home.succeed("run --out out --resume --dry-run").lines().count(), 2);
        assert!(home.succeed("run --out out --resume").contains("raw-fetch got 4 of 4"));
        home.succeed("run --out out --resume");
        assert_eq!(web.requests().len(), 5);
    }
}

#[test]
fn shards_make_up_the_run_and_a_merge_names_gaps_and_duplicates() {
    let web = Web::new();
    let home = home(&web, &["/"; 2]);
    assert_eq!(home.succeed(&format!("{RUN} --trials 2 --dry-run")).lines().count(), 4);
    assert!(!home.path("results").exists() && web.requests().is_empty());
    assert!(home.fail(&format!("{RUN} --shard 0/3")).contains("from 1"));
    for (shard, out) in [(1, "a"), (2, "b"), (3, "c"), (3, "again")] {
        assert!(
            !home
                .succeed(&format!("{RUN} --trials 2 --shard {shard}/3 --out {out}"))
                .contains("Gaps")
        );
    }
    let whole = home.succeed("report a b c --out merged");
    assert!(
        whole.contains("4/4") && !whole.contains("Gaps") && !whole.contains("Duplicates"),
        "{whole}"
    );
    assert_eq!(trials(&home, "merged"), [r#""t1" 1"#, r#""t1" 2"#, r#""t2" 1"#, r#""t2" 2"#]);
    for row in home.lines("merged/trials.jsonl") {
        assert!(
            home.path(&format!("merged/{}/ledger.jsonl", row["evidence"].as_str().unwrap()))
                .exists()
        );
    }

    let flawed = home.succeed("report a c again --out flawed");
    assert!(
        flawed.contains("would fill (1 trial): t")
            && flawed.contains("only the last copy counts (1 trial)"),
        "{flawed}"
    );
    assert!(home.succeed("run --resume --out flawed").contains("4/4"));
    assert!(home.fail("report a b --out merged").contains("already holds a run"));
    home.succeed(&format!("{RUN} --seed 2 --only t1 --out other"));
    assert!(home.fail("report a other --out mixed").contains("--seed 1"));
}
