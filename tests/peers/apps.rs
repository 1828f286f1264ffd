//! Tasks with an app of their own, with the real browser tools and agents.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::agents::rig::{Agent, Rig, task_url};
use crate::api::Reply;
use crate::support::Home;

pub(crate) const NOTES_APP: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-ins/notes-app.py");

/// Passes if the app has this one note, and so fails if an earlier trial's is still there.
pub(crate) fn notes_task(login: &str) -> Value {
    let notes = format!("curl -s -H 'Authorization: {login}' http://127.0.0.1:{{port}}/notes");
    json!({
        "id": "note",
        "goal": "Save the note `kettle`.",
        "serve": format!("python3 {NOTES_APP} {{port}} {login}"),
        "check": format!("test \"$({notes})\" = kettle"),
    })
}

fn with_actions(mut task: Value, id: &str, actions: Value) -> Value {
    (task["id"], task["actions"]) = (id.into(), actions);
    task
}

fn tools(row: &Value) -> String {
    row["calls"].as_array().unwrap().iter().map(|call| call["tool"].as_str().unwrap()).join(" ")
}

#[test]
fn every_tool_does_a_job_behind_a_login_with_an_event_stream_open() {
    let actions = json!([
        {"action": "fill", "selector": "#note", "text": "kettle", "secret": true},
        {"action": "click", "selector": "#save", "until": "1 notes so far"},
    ]);
    let home = Home::new();
    home.write(
        "tasks.json",
        json!([with_actions(notes_task("t0ken-51d8e2"), "note", actions)]).to_string(),
    );
    let report = home.succeed("run --tasks tasks.json --jobs 2 --header '127.0.0.1=Authorization: t0ken-51d8e2' --out out");
    home.assert_nothing_left();
    let rows = home.lines("out/trials.jsonl");
    assert_eq!(rows.len(), 4);
    for row in rows {
        assert_eq!(row["outcome"], "correct", "{row}");
        // One snapshot shows both the field and the button.
        assert_eq!(tools(&row), "open snapshot fill click", "{row}");
        assert!(row["definitions"].as_u64() > Some(3000), "{row}");
    }
    assert!(report.contains("extra call"), "{report}");
    home.assert_no_file_holds("out", "kettle");
}

#[test]
fn a_tool_pays_for_the_snapshots_and_the_scrolling_that_it_needs() {
    let page = r#"<!doctype html><title>Shelf</title><p id=said>Nothing is chosen.</p>
        <a id=open href="javascript:void 0" onclick="shelf.hidden = false"><b>Open</b> the shelf</a>
        <div id=shelf hidden><div style="height: 3000px"></div><button id=low onclick="said.textContent = 'Chosen: 4817'">Choose</button>
        <div id=bare style="width: 20px; height: 20px"></div></div>
        <script>bare.addEventListener('click', () => said.textContent += ' and 9023')</script>"#;
    let click = |selector| json!({"action": "click", "selector": selector});
    let task = |id, actions| json!({"id": id, "goal": "Choose.", "file": "shelf.html", "actions": actions, "expect": [4817, 9023]});
    let home = Home::new();
    home.write("shelf.html", page);
    let tasks = [
        task("all", json!([click("#open"), click("#low"), click("#bare")])),
        task("gone", json!([click("#gone")])),
    ];
    home.write("tasks.json", json!(tasks).to_string());
    home.succeed("run --tasks tasks.json --method agent-browser,playwright-mcp,chrome-devtools-mcp --out out");
    let rows = home.lines("out/trials.jsonl");
    for (method, calls) in [
        ("playwright-mcp", "open snapshot click snapshot click snapshot click snapshot"),
        (
            "agent-browser",
            "open snapshot click snapshot scroll click snapshot snapshot click snapshot",
        ),
        ("chrome-devtools-mcp", "open snapshot click click snapshot click snapshot"),
    ] {
        let row =
            |task| rows.iter().find(|row| row["method"] == method && row["task"] == task).unwrap();
        assert_eq!(
            (&row("all")["outcome"], &*tools(row("all"))),
            (&json!("correct"), calls),
            "{}",
            row("all")
        );
        assert_eq!(row("gone")["outcome"], "wrong");
        assert_eq!(row("gone")["reason"], "step 1 (click): 0 elements match `#gone`");
    }
}

#[test]
fn an_agent_that_says_done_is_graded_by_what_it_did() {
    for (works, turns, outcome) in
        [(false, 12, "wrong"), (true, 12, "correct"), (true, 4, "correct")]
    {
        let rig = Rig::new(Agent::Claude, move |prompt| {
            let calls = [
                Reply::call("browser_navigate", json!({"url": task_url(prompt)})),
                Reply::call("browser_type", json!({"target": "#note", "text": "kettle"})),
                Reply::call("browser_click", json!({"target": "#save"})),
                Reply::call("browser_snapshot", json!({})),
            ];
            let next =
                calls.get(prompt.results().len()).filter(|_| works || prompt.results().is_empty());
            next.cloned().unwrap_or(Reply::Say("Done.".into()))
        });
        rig.home.write("tasks.json", json!([notes_task("")]).to_string());
        let row = rig.trial(rig.run("playwright-mcp").args(["--max-turns", &turns.to_string()]));
        assert_eq!(row["outcome"], outcome, "{row}");
        assert_eq!(row["answer"].is_null(), turns == 4, "{row}");
    }
}

#[test]
fn the_script_waits_for_a_late_save_and_takes_the_blame_for_its_own_selector() {
    let actions = |button| json!([{"action": "fill", "selector": "#note", "text": "kettle"}, {"action": "click", "selector": button}]);
    let tasks = [("late", "#later"), ("not-css", "text=Save")]
        .map(|(id, button)| with_actions(notes_task(""), id, actions(button)));
    let home = Home::new();
    home.write("tasks.json", json!(tasks).to_string());
    home.succeed("run --tasks tasks.json --method agent-browser --jobs 2 --out out");
    for row in home.lines("out/trials.jsonl") {
        let (outcome, cause) =
            if row["task"] == "late" { ("correct", "") } else { ("invalid", "plain CSS") };
        assert!(row["outcome"] == outcome && row["reason"].to_string().contains(cause), "{row}");
    }
}

#[test]
fn a_check_that_crashes_blames_no_tool_and_a_failed_assertion_does() {
    let cases = [
        (["python3", "-c", "import no_such_module"], "invalid"),
        (["python3", "-c", "if"], "invalid"),
        (["python3", "-c", "assert False"], "wrong"),
        (["python3", "-c", "exit('Error: no note')"], "wrong"),
        (["node", "-e", "noSuchName"], "invalid"),
        (["node", "-e", "require('assert').ok(false)"], "wrong"),
    ];
    let task = |(check, _): &([&str; 3], _)| {
        let mut task = notes_task("");
        (task["id"], task["check"]) = (json!(check[2]), json!(check));
        task
    };
    let home = Home::new();
    home.write("tasks.json", Value::from_iter(cases.iter().map(task)).to_string());
    home.succeed("run --tasks tasks.json --method raw-fetch --out out");
    let rows = home.lines("out/trials.jsonl");
    for (check, outcome) in cases {
        let row = rows.iter().find(|row| row["task"] == check[2]).unwrap();
        let reason = row["reason"].as_str().unwrap();
        assert!(row["outcome"] == outcome && reason.contains("exited with 1"), "{row}");
    }
}
