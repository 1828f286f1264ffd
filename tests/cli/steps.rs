//! `steps`, with a stand-in for the browser tools.

use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Home, o200k, signal, within};

fn home() -> Home {
    let home = Home::bare()
        .with("CHROMIUM_BIN", "true")
        .with("PLAYWRIGHT_MCP_BIN", "absent")
        .with("CHROME_DEVTOOLS_MCP_BIN", "absent");
    home.with_stand_in("PLAYWRIGHT_CLI_BIN", "idle-browser.sh")
        .with_stand_in("AGENT_BROWSER_BIN", "idle-browser.sh")
}

/// A scenario that opens the login page and then takes this step.
fn after_opening(step: Value) -> Value {
    json!({"steps": [{"action": "open", "url": "/forms/login"}, step, "close"]})
}

fn run(home: &Home, scenario: &Value, flags: &str) -> (Vec<Value>, String) {
    home.write("mine.json", scenario.to_string());
    home.succeed(&format!("steps --scenario mine.json --out out {flags}"));
    (home.lines("out/steps.jsonl"), home.read("out/report.md"))
}

#[test]
fn missing_tools_are_skipped_with_their_install_commands() {
    let home = Home::bare();
    let report = home.measure_nothing("steps --out out");
    let rows = home.lines("out/steps.jsonl");
    assert_eq!(rows.len(), 18);
    for row in rows {
        assert_eq!((&row["v"], &row["outcome"]), (&json!(1), &json!("skipped")));
        assert!(row["reason"].as_str().unwrap().contains("npm install -g"), "{row}");
        assert!(row["bytes"].is_null() && row["tokens"].is_null() && row["ms"].is_null());
        assert_eq!(row["steps"].as_array().unwrap().len(), 10);
    }
    assert!(report.contains("nothing was measured"), "{report}");
    assert!(home.fail("steps --out out").contains("already holds a run"));
}

#[test]
fn a_method_that_is_misspelt_or_only_reads_is_explained() {
    let home = Home::bare();
    assert!(home.fail("steps --tools playwright-cli-leen").contains("mean `playwright-cli-lean`?"));
    assert!(home.fail("steps --method lynx").contains("`lynx` cannot run a scenario's steps"));
}

#[test]
fn a_bad_scenario_is_named_with_its_step_and_cause_before_anything_starts() {
    let home = home();
    let expecting =
        |expect| json!({"steps": [{"action": "open", "url": "localhost"}], "expect": expect});
    let fill = |key: &str, value: Value| {
        after_opening(json!({"action": "fill", "selector": "#a", "text": "x", key: value}))
    };
    for (scenario, cause) in [
        (json!([]), "there are no steps"),
        (json!(["snapshot"]), "step 1: the first step must `open`"),
        (json!([{"action": "open", "url": "file:///x"}]), "step 1: url: only http"),
        (after_opening(json!("clik")), "step 2: there is no action `clik`; did you mean `click`?"),
        (after_opening(json!("click")), "step 2: `click` needs `selector`"),
        (after_opening(json!("close")), "step 2: only the last step"),
        (
            after_opening(json!({"action": "fill", "selector": "#a", "env": "UNSET"})),
            "step 2: the environment variable UNSET is not set",
        ),
        (fill("text", json!(1.5)), "step 2: text: expected text in quotes"),
        (fill("secert", json!(true)), "step 2: the key `secert` is not used"),
        (fill("expect", json!("x")), "step 2: `expect` belongs at the top level"),
        (expecting(json!({"title": "x"})), "expect: title: unknown field"),
        (expecting(json!({"site": {"user": "x"}})), "expect: `site` is the practice site's"),
    ] {
        home.write("mine.json", scenario.to_string());
        let error = home.fail("steps --scenario mine.json --out out");
        assert!(error.contains(&format!("mine.json: {cause}")), "{error}");
        assert!(!home.path("out").exists());
    }
}

#[test]
fn a_tool_that_reports_success_and_does_nothing_is_wrong() {
    let home = home();
    home.succeed("steps --method agent-browser-batch --trials 1 --out out");
    let row = &home.lines("out/steps.jsonl")[0];
    assert_eq!((&row["outcome"], &row["batch"]["exit_code"]), (&json!("wrong"), &json!(0)));
    for unmet in ["user to be \"trainee\", found none", "option to be \"1\"", "[1], found []"] {
        assert!(row["reason"].as_str().unwrap().contains(unmet), "{row}");
    }
    assert_eq!(row["bytes"], row["batch"]["bytes"]);
    assert!(row["steps"].as_array().unwrap().iter().all(|step| step["bytes"].is_null()));
    assert!(home.read("out/report.md").contains("failed 1 of 1 trial, and is not ranked"));
}

#[test]
fn both_streams_are_counted_and_linked_files_apart_and_nothing_unchecked_is_verified() {
    let home = home();
    let (rows, report) = run(&home, &after_opening(json!("snapshot")), "--method playwright-cli");
    assert_eq!(rows.len(), 3);
    let (row, steps) = (&rows[0], rows[0]["steps"].as_array().unwrap());
    assert_eq!(row["outcome"], "ungraded");
    assert_eq!(
        (&steps[1]["stdout"], &steps[1]["stderr"]),
        (&json!("snapshot\n"), &json!("a warning\n"))
    );
    let texts =
        steps.iter().flat_map(|step| ["stdout", "stderr"].map(|key| step[key].as_str().unwrap()));
    let bytes = texts.clone().map(str::len).sum::<usize>();
    assert_eq!(
        (&row["bytes"], &row["tokens"]),
        (&json!(bytes), &json!(texts.map(o200k).sum::<usize>()))
    );
    let linked = ["- heading \"Log in\"\n", "two\nthree\n"];
    assert_eq!(row["linked_bytes"], linked.concat().len());
    assert_eq!(row["linked_tokens"], o200k(linked[0]) + o200k(linked[1]));
    assert_eq!(home.read(&format!("out/{}", steps[0]["linked"][0].as_str().unwrap())), linked[0]);
    assert!(
        report.contains("Nothing was verified") && report.contains(&format!("{bytes} ± 0")),
        "{report}"
    );
    let ledger = home.lines("out/ledger.jsonl");
    assert_eq!(ledger.len(), 9);
    for (line, step) in ledger.iter().zip(steps) {
        assert_eq!((&line["method"], &line["outcome"]), (&row["method"], &json!("ok")));
        assert_eq!((&line["bytes"], &line["ms"]), (&step["bytes"], &step["ms"]));
    }
    home.succeed("report out --out again");
    assert_eq!(home.read("again/report.md"), report);
    home.assert_nothing_left();
}

#[test]
fn a_step_that_fails_or_hangs_ends_the_trial_and_its_daemon() {
    for (selector, cause, code) in [
        ("#broken", "Error: no such element", json!(7)),
        ("#stuck", "no answer in 6s", json!(null)),
    ] {
        let (home, step) = (home(), json!({"action": "click", "selector": selector}));
        let flags = "--method agent-browser --trials 1 --step-timeout 6";
        let row = &run(&home, &after_opening(step), flags).0[0];
        assert_eq!((&row["outcome"], &row["steps"][1]["exit_code"]), (&json!("wrong"), &code));
        assert!(
            row["reason"].as_str().unwrap().contains(&format!("step 2 (click): {cause}")),
            "{row}"
        );
        assert!(row["steps"][2]["ms"].is_null());
        home.assert_nothing_left();
    }
}

#[test]
fn output_that_links_to_a_missing_file_is_still_counted() {
    let scenario = after_opening(json!({"action": "click", "selector": "#unlinked"}));
    let (rows, _) = run(&home(), &scenario, "--method playwright-cli --trials 1");
    assert!(rows[0]["reason"].as_str().unwrap().contains("cannot read .playwright-cli/gone.yml"));
    let printed = "- [Snapshot](.playwright-cli/gone.yml)\n";
    assert_eq!(rows[0]["steps"][1]["stdout"], printed);
    assert_eq!(rows[0]["steps"][1]["bytes"], printed.len());
}

#[test]
fn a_secret_is_counted_but_not_saved() {
    let home = home().with("TOKEN", "Zq7 \"from\" env");
    let scenario = json!([
        {"action": "open", "url": "/forms/login"},
        {"action": "fill", "selector": "#a", "env": "TOKEN"},
        {"action": "fill", "selector": "#b", "text": "Zq7-in-file", "secret": "true"},
    ]);
    let (rows, report) = run(&home, &scenario, "--trials 1");
    let cli = rows.iter().find(|row| row["method"] == "playwright-cli").unwrap();
    assert_eq!(cli["steps"][2]["stdout"], "fill -- #b [secret]\n");
    assert_eq!(cli["steps"][2]["bytes"], "fill -- #b Zq7-in-file\na warning\n".len());
    for saved in [
        report,
        home.read("out/steps.jsonl"),
        home.read("out/run.json"),
        home.read("out/ledger.jsonl"),
    ] {
        assert!(!saved.contains("Zq7"), "{saved}");
    }
}

#[test]
fn an_interrupted_run_keeps_its_finished_rows() {
    let home = home();
    home.write("mine.json", after_opening(json!("snapshot")).to_string());
    let mut command =
        home.command("steps --scenario mine.json --method agent-browser --trials 9999 --out out");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    assert!(within(60, || home
        .path("out/steps.jsonl")
        .metadata()
        .is_ok_and(|file| file.len() > 0)));
    signal(&child, Signal::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let rows = home.lines("out/steps.jsonl");
    assert!(rows.iter().all(|row| row["outcome"] == "ungraded"));
    assert!(home.read("out/report.md").contains(&format!("ended after {} of", rows.len())));
    home.assert_nothing_left();
}

#[test]
fn what_is_typed_into_a_password_field_of_the_users_own_site_is_not_saved() {
    let (home, web) = (home(), crate::support::Web::new());
    let fill = json!({"action": "fill", "selector": "#user-password", "text": "open-sesame"});
    let scenario = json!({"steps": [{"action": "open", "url": web.url("/")}, fill, "close"]});
    let (_, report) = run(&home, &scenario, "--method playwright-cli --trials 1");
    assert!(report.contains("secret"), "{report}");
    home.assert_no_file_holds("out", "sesame");
}
