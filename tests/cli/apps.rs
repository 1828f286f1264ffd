//! Tasks with an app of their own. Our binary's practice site stands in for the app.

use serde_json::{Value, json};

use crate::support::{Home, within};

const SERVE: &str = concat!(env!("CARGO_BIN_EXE_agent-bench"), " site --port {port}");

fn home(tasks: &[Value]) -> Home {
    let home = Home::bare().with("PATH", "/usr/bin:/bin");
    let task = |(own, number): (&Value, u32)| {
        let mut task =
            json!({"id": format!("t{number}"), "goal": "Look.", "serve": SERVE, "check": "true"});
        task.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        task
    };
    home.write("tasks.json", Value::from_iter(tasks.iter().zip(1..).map(task)).to_string());
    home
}

fn run(home: &Home, flags: &str) -> Vec<Value> {
    let command = format!("run --tasks tasks.json --method raw-fetch --out out {flags}");
    home.command(&command).output().unwrap();
    home.assert_nothing_left();
    let mut rows = home.lines("out/trials.jsonl");
    rows.sort_by_key(|row| row["task"].to_string());
    rows
}

fn evidence(home: &Home, row: &Value, file: &str) -> String {
    home.read(&format!("out/{}/{file}", row["evidence"].as_str().unwrap()))
}

#[test]
fn each_trial_has_its_own_app_on_its_own_port_and_its_own_temporary_folder() {
    let serve = format!("echo {{port}} $TMPDIR >> served; {SERVE}");
    let home = home(&[json!({"serve": serve, "url": "/forms/login", "check": "echo {port}"})]);
    let rows = run(&home, "--trials 4 --jobs 4");
    let served = home.read("served");
    let served = std::collections::HashMap::<_, _>::from_iter(
        served.lines().filter_map(|it| it.split_once(' ')),
    );
    assert_eq!((rows.len(), served.len()), (4, 4));
    for row in rows {
        assert_eq!(row["outcome"], "correct", "{row}");
        let port = evidence(&home, &row, "check.txt");
        assert!(
            evidence(&home, &row, "ledger.jsonl")
                .contains(&format!(":{}/forms/login", port.trim()))
        );
        assert!(!std::path::Path::new(served[port.trim()]).exists());
    }
}

#[test]
fn the_check_grades_and_a_broken_app_or_check_makes_the_trial_invalid() {
    let dies = format!("echo $$ > pid; echo Out of memory; exec {SERVE}");
    let cases = [
        (json!({"check": "echo Not starred; exit 1"}), "wrong", "exited with 1: Not starred"),
        (json!({"check": "echo No such table; exit 3"}), "invalid", "exited with 3: No such table"),
        (
            json!({"serve": "echo Error: no database; exit 9 # {port}"}),
            "invalid",
            "`serve` exited with 9: Error: no database",
        ),
        (json!({"serve": ["absent-program", "{port}"]}), "invalid", "absent-program"),
        (
            json!({"serve": "echo Building; sleep 300 # {port}"}),
            "invalid",
            "did not listen on port",
        ),
        (
            json!({"serve": dies, "check": "kill -9 $(cat pid); sleep 0.5; exit 1"}),
            "invalid",
            "the app stopped during the trial",
        ),
        (json!({"serve": format!("{SERVE} &")}), "correct", ""),
        (
            json!({"serve": format!("echo clean > $TMPDIR/db; {SERVE}"), "check": "grep clean $TMPDIR/db"}),
            "correct",
            "",
        ),
        (
            json!({"serve": format!("sh -c \"trap 'sleep 1; touch tidied' TERM; {SERVE}\"; true")}),
            "correct",
            "",
        ),
    ];
    let home = home(&cases.clone().map(|(task, ..)| task));
    let rows = run(&home, "--timeout 6 --jobs 3");
    assert_eq!(rows.len(), cases.len());
    for (row, (_, outcome, cause)) in rows.iter().zip(cases) {
        assert!(row["outcome"] == outcome && row["reason"].to_string().contains(cause), "{row}");
    }
    assert!(home.path("tidied").exists());
    assert_eq!(evidence(&home, &rows[4], "serve.txt"), "Building\n");
}

#[test]
fn a_killed_run_leaves_no_app() {
    let home = home(&[json!({"check": "touch checking; sleep 300"})]);
    let mut run =
        home.command("run --tasks tasks.json --method raw-fetch --out out").spawn().unwrap();
    assert!(within(60, || home.path("checking").exists()));
    assert!(home.processes().iter().any(|it| it.contains("site --port")));
    run.kill().unwrap();
    run.wait().unwrap();
    home.assert_nothing_left();
}

#[test]
fn mistakes_are_named_before_anything_starts() {
    let step = |step: Value| json!({"actions": [step]});
    for (task, cause) in [
        (json!({"serve": "npm start"}), "`serve` must tell the app its port"),
        (json!({"url": "http://127.0.0.1:3000/"}), "the url must be a path or have {port}"),
        (json!({"serve": null, "serv": SERVE, "url": "localhost:{port}"}), "did you mean `serve`?"),
        (json!({"actions": ["snapshot"], "route": "Next"}), "cannot have `route`"),
        (step(json!("hovr")), "actions: step 1: there is no action `hovr`"),
        (step(json!("wait")), "`wait` needs one of"),
        (step(json!({"action": "wait", "seconds": 500})), "up to 25"),
        (
            step(json!({"action": "upload", "selector": "#a", "file": "gone.txt"})),
            "there is no file",
        ),
    ] {
        let home = home(&[task]);
        let error = home.fail("run --tasks tasks.json --out out");
        assert!(error.contains(cause) && !home.path("out").exists(), "{error}");
    }
}

#[test]
fn a_method_that_only_reads_is_not_given_actions() {
    let home = home(&[
        json!({"goal": "Use open-sesame.", "actions": [{"action": "fill", "selector": "#password", "text": "open-sesame"}]}),
    ]);
    let row = &run(&home, "")[0];
    assert!(
        row["outcome"] == "skipped" && row["reason"].to_string().contains("`actions`"),
        "{row}"
    );
    home.assert_no_file_holds("out", "sesame");
}

#[test]
fn a_sample_follows_the_seed_and_is_kept_on_resuming() {
    let home = home(&vec![json!({"serve": null, "url": "/"}); 30]);
    let drawn = |flags| {
        let listed =
            home.succeed(&format!("run --tasks tasks.json --method raw-fetch --dry-run {flags}"));
        std::collections::BTreeSet::from_iter(listed.lines().map(str::to_owned))
    };
    assert_eq!((drawn("--sample 3").len(), drawn("--sample 99").len()), (3, 30));
    assert_eq!(drawn("--sample 3"), drawn("--sample 3 --seed 1"));
    assert_ne!(drawn("--sample 3"), drawn("--sample 3 --seed 2"));
    assert_eq!(run(&home, "--sample 3").len(), 3);
    assert!(home.fail("run --out out --resume --sample 4").contains("another sample"));
    assert_eq!(run(&home, "--resume --trials 2").len(), 6);
}
