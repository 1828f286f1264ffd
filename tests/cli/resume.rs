//! Resuming, sharding and merging, which all three benchmarks get from one runner.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Home, Web};

fn home() -> Home {
    let home = Home::bare()
        .with("CHROMIUM_BIN", "true")
        .with_stand_in("PLAYWRIGHT_CLI_BIN", "idle-browser.sh")
        .with_stand_in("AGENT_BROWSER_BIN", "idle-browser.sh");
    home.write(
        "mine.json",
        json!([{"action": "open", "url": "/forms/login"}, "close"]).to_string(),
    );
    home
}

/// Each command, the flags of a run of six trials, and the file of its rows.
const BENCHMARKS: [(&str, &str, &str); 2] = [
    ("pages", "--method raw-fetch,reader --sample 3 --seed 5 --tokenizer chars4", "views.jsonl"),
    (
        "steps",
        "--scenario mine.json --method playwright-cli,agent-browser --tokenizer chars4",
        "steps.jsonl",
    ),
];

fn trials(rows: &[Value]) -> BTreeSet<String> {
    rows.iter().map(|row| json!([row["task"], row["method"], row["trial"]]).to_string()).collect()
}

#[test]
fn an_unfinished_run_says_what_is_missing_and_resumes_with_its_own_settings() {
    for (command, flags, rows) in BENCHMARKS {
        let (home, rows) = (home(), format!("out/{rows}"));
        home.succeed(&format!("{command} {flags} --out out"));
        let whole = home.lines(&rows);
        let kept: String = home.read(&rows).split_inclusive('\n').take(2).collect();
        home.write(&rows, &kept);
        home.succeed("report out");
        let gaps = format!(
            "ended after 2 of its 6 trials. Gaps, which \\`{command} --resume\\` would fill (4 trials)"
        );
        assert!(home.read("out/report.md").contains(&gaps), "{}", home.read("out/report.md"));

        assert!(home.fail(&format!("{command} --out out")).contains("finish it with --resume"));
        let error = home.fail(&format!("{command} --out out --resume --tokenizer o200k"));
        assert!(error.contains("--tokenizer chars4, not o200k"), "{error}");
        assert!(!home.succeed(&format!("{command} --out out --resume")).contains("Gaps"));
        let resumed = home.lines(&rows);
        assert!(home.read(&rows).starts_with(&kept));
        assert_eq!((resumed.len(), trials(&resumed)), (6, trials(&whole)));
        assert!(resumed.iter().all(|row| row["tokenizer"] == "chars4" && row["tokens"].is_u64()));
    }
}

#[test]
fn shards_are_merged_with_their_files_and_their_ledgers() {
    for (command, flags, rows) in BENCHMARKS {
        let home = home();
        for shard in [1, 2] {
            home.succeed(&format!("{command} {flags} --shard {shard}/2 --out {shard}"));
        }
        assert!(home.succeed("report 1 1 --out half").contains("Gaps"));
        assert_eq!(home.read("half/ledger.jsonl"), home.read("1/ledger.jsonl"));
        // A field that only a later version knows.
        home.write(
            &format!("2/{rows}"),
            home.read(&format!("2/{rows}")).replace("{\"v\":1,", "{\"v\":1,\"later\":7,"),
        );
        let report = home.succeed("report 1 2 --out whole");
        assert!(!report.contains("Gaps") && !report.contains("Duplicates"), "{report}");

        let merged = home.lines(&format!("whole/{rows}"));
        assert_eq!((merged.len(), trials(&merged).len()), (6, 6));
        assert_eq!(merged.iter().filter(|row| row["later"] == 7).count(), 3);
        let named = |row: &Value| {
            Some(row["output"].as_str().or(row["steps"][0]["linked"][0].as_str())?.to_owned())
        };
        let files: BTreeSet<String> = merged.iter().filter_map(named).collect();
        assert!(
            files.len() == 6
                && files.iter().all(|file| !home.read(&format!("whole/{file}")).is_empty())
        );
        assert_eq!(
            home.read("whole/ledger.jsonl"),
            home.read("1/ledger.jsonl") + &home.read("2/ledger.jsonl")
        );
    }
}

#[test]
fn a_view_that_two_folders_have_counts_once_and_keeps_both_outputs() {
    let (home, web) = (home(), Web::new());
    for out in ["a", "b"] {
        home.succeed(&format!("pages {} --method raw-fetch --out {out}", web.url("/")));
    }
    let output = home.lines("b/views.jsonl")[0]["output"].as_str().unwrap().to_owned();
    home.write(&format!("b/{output}"), "the second");
    home.write("b/views.jsonl", home.read("b/views.jsonl").replace("\"ok\"", "\"empty\""));
    let report = home.succeed("report a b --out both");
    assert!(report.contains("Duplicates") && report.contains("0/1"), "{report}");
    let outputs = home
        .lines("both/views.jsonl")
        .into_iter()
        .map(|row| home.read(&format!("both/{}", row["output"].as_str().unwrap())));
    assert_eq!(Vec::from_iter(outputs), [home.read(&format!("a/{output}")), "the second".into()]);
}

#[test]
fn pages_from_the_command_line_are_resumed_without_being_named_again() {
    let (home, web) = (home(), Web::new());
    home.succeed(&format!("pages {} {} --method raw-fetch", web.url("/"), web.url("/long")));
    // The latest folder is another command's.
    home.succeed("steps --scenario mine.json --method agent-browser --trials 1");
    assert!(home.succeed("pages --resume --repeats 2").contains("4/4"));
}

#[test]
fn what_cannot_share_a_table_is_refused() {
    let home = home();
    home.succeed("steps --scenario mine.json --method agent-browser --trials 1 --out steps");
    home.succeed("pages --method raw-fetch --sample 1 --out pages");
    assert!(home.fail("report steps pages --out both").contains("different commands"));
    assert!(home.fail("pages --resume --out steps").contains("another command's results"));
    home.write("mine.json", json!([{"action": "open", "url": "/forms/dropdown"}]).to_string());
    assert!(home.fail("steps --resume --out steps").contains("--scenario whose hash is"));
}

#[test]
fn a_redo_that_came_to_nothing_is_made_again() {
    let home = home();
    home.succeed("run --method raw-fetch --only repo-licence --out out");
    let mut redo = home.lines("out/trials.jsonl").remove(0);
    (redo["attempt"], redo["outcome"]) = (json!(2), json!("invalid"));
    home.write("out/trials.jsonl", format!("{}{redo}\n", home.read("out/trials.jsonl")));
    home.succeed("run --resume --out out");
    let rows = home.lines("out/trials.jsonl");
    assert_eq!(
        (rows.len(), &rows[2]["attempt"], &rows[2]["outcome"]),
        (3, &json!(3), &json!("correct"))
    );
}

#[test]
fn a_run_is_resumed_from_another_folder() {
    let home = home();
    home.write("pages.txt", "/news/");
    home.write("elsewhere/empty.txt", "");
    for (command, flags, rows) in [
        ("pages", "--tasks pages.txt --method raw-fetch", "views"),
        ("steps", "--scenario mine.json --method agent-browser --trials 1", "steps"),
    ] {
        let rows = format!("{command}/{rows}.jsonl");
        home.succeed(&format!("{command} {flags} --out {command}"));
        home.write(&rows, "");
        let mut resume = home.command(&format!("{command} --resume --out ../{command}"));
        assert!(resume.current_dir(home.path("elsewhere")).output().unwrap().status.success());
        assert_eq!(home.lines(&rows).len(), 1);
    }
}
