//! Results folders that were edited, torn or partly deleted.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::Home;
use crate::support::results::{self, trial};

fn home() -> Home {
    let home = Home::bare();
    results::write(&home, "out", ["a", "b"].map(|method| trial("t", method, 1, 6000, true)));
    home
}

#[test]
fn a_bad_setting_is_named_with_its_file() {
    for (field, value, complaint) in [
        ("shard", json!({"index": 1, "of": 0}), "shard: 1/0"),
        ("shard", json!({"index": 0, "of": 2}), "shard: 0/2"),
        ("shard", json!({"index": 5, "of": 2}), "shard: 5/2"),
        ("timeout_s", json!(-5), "timeout_s: -5"),
        ("pause_s", json!(1e30), "pause_s"),
        ("max_cost_usd", json!(-1), "max_cost_usd"),
        ("max_turns", json!(-1), "max_turns: invalid value"),
        ("trials", json!(0), "trials is 0"),
        ("trials", json!(4_000_000_000u32), "more than 10,000,000 trials"),
    ] {
        let home = home();
        let mut manifest: Value = serde_json::from_str(&home.read("out/run.json")).unwrap();
        manifest[field] = value;
        home.write("out/run.json", manifest.to_string());
        for command in
            ["report out", "report out out --out both", "compare out out", "run --resume --out out"]
        {
            let error = home.fail(command);
            assert!(
                error.contains("out/run.json") && error.contains(complaint),
                "{command}: {error}"
            );
        }
    }
}

#[test]
fn a_bad_row_is_named_with_its_line_and_its_field() {
    for (field, value, complaint) in [
        ("cost_usd", json!(-0.5), "line 2: cost_usd: -0.5"),
        (
            "usage",
            json!({"input": u64::MAX, "cache_read": 9, "cache_write": 0, "output": 0}),
            "line 2: input",
        ),
        ("calls", json!([{"id": 7}]), "line 2: calls[0].id"),
    ] {
        let (home, mut bad) = (Home::bare(), trial("t", "b", 1, 6000, true));
        bad[field] = value;
        results::write(&home, "out", [trial("t", "a", 1, 6000, true), bad]);
        for command in ["report out", "report out --out copy"] {
            let error = home.fail(command);
            assert!(error.contains(&format!("out/trials.jsonl: {complaint}")), "{error}");
        }
    }
}

#[test]
fn zeros_at_the_end_are_a_torn_row_which_a_resumed_run_makes_again() {
    for kept in [0, 40] {
        let home = Home::bare();
        home.succeed("run --method raw-fetch --only news-top-story --trials 2 --out out");
        let rows = home.read("out/trials.jsonl");
        home.write(
            "out/trials.jsonl",
            rows[..rows.find('\n').unwrap() + 1 + kept].to_owned() + &"\0".repeat(500),
        );
        assert!(home.notes("report out").contains("line 2 is incomplete"));
        assert!(home.succeed("run --resume --out out").contains("got 2 of 2"));
    }
}

#[test]
fn nothing_is_resumed_or_added_to_without_its_manifest() {
    let home = home();
    assert!(home.fail("run --resume --out typo").contains("typo holds no run to resume"));
    assert!(!home.path("typo").exists());
    std::fs::remove_file(home.path("out/run.json")).unwrap();
    let rows = home.read("out/trials.jsonl");
    for command in
        ["run --out out --seed 2", "run --resume --out out", "pages --out out", "report out"]
    {
        assert!(home.fail(command).contains("out/trials.jsonl has no run.json"), "{command}");
    }
    assert_eq!(home.read("out/trials.jsonl"), rows);
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

/// `FUZZ_ROUNDS=2000 cargo test --test cli stored` tries more.
#[test]
fn no_damage_to_a_folder_makes_a_command_panic() {
    let odd = [
        json!(null),
        json!(0),
        json!(-1),
        json!(0.5),
        json!(u32::MAX),
        json!(1e12 as u64),
        json!(u64::MAX),
        json!(1e300),
        json!(""),
        json!("語"),
    ];
    let released = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/v1");
    for round in 0..std::env::var("FUZZ_ROUNDS").map_or(24, |rounds| rounds.parse().unwrap()) {
        let (home, mut random) = (Home::bare(), ChaCha8Rng::seed_from_u64(round));
        let (folder, rows) =
            [("run", "trials"), ("model", "trials"), ("pages", "views"), ("steps", "steps")]
                [round as usize % 4];
        let files = ["run.json".to_owned(), format!("{rows}.jsonl")];
        let mut records = files.clone().map(|file| {
            let text = std::fs::read_to_string(released.join(folder).join(file)).unwrap();
            Value::from_iter(
                serde_json::Deserializer::from_str(&text).into_iter::<Value>().flatten(),
            )
        });
        let mut all = Vec::from_iter(records.iter_mut().flat_map(leaves));
        let wants_number = random.random_bool(0.7);
        all.retain(|leaf| leaf.is_number() == wants_number);
        *all.swap_remove(random.random_range(0..all.len())) =
            odd.choose(&mut random).unwrap().clone();
        for (file, records) in files.iter().zip(records) {
            let lines = records.as_array().unwrap().iter().map(|record| format!("{record}\n"));
            home.write(&format!("out/{file}"), String::from_iter(lines));
        }
        let atif = if rows == "trials" { "--atif" } else { "" };
        for command in [&format!("report out --csv {atif}"), "compare out out"] {
            let output = home.command(command).output().unwrap();
            assert!(matches!(output.status.code(), Some(0 | 1 | 4)), "round {round}: {output:?}");
        }
    }
}
