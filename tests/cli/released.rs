//! What a released binary stored or offered still works. `tests/released/README.md` says how each
//! file was made.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Home, Mcp, SCHEMAS, Web};

const FOLDERS: [(&str, &str); 6] = [
    ("run", "trials.jsonl"),
    ("model", "trials.jsonl"),
    ("pages", "views.jsonl"),
    ("steps", "steps.jsonl"),
    ("calls", "calls.jsonl"),
    ("recorded", "views.jsonl"),
];

/// The methods whose tools we name ourselves. The others pass on those of an upstream server.
const OWN_TOOLS: &str = "reader,reader-full,raw-fetch,curl,lynx,w3m,links,oc,oc-raw,jina,firecrawl,\
    trafilatura,readability,playwright-cli,agent-browser,browser-use,playwright-html,selenium-html,\
    claude-computer-use,openai-computer-use,admin-api";

/// The folder of each release, by its commit.
const RELEASES: [(&str, &str); 2] = [("13ac0ad", "v1"), ("06a6580", "v1-06a6580")];

fn released(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(folder)
}

/// A home with a copy of the released files, and the stand-ins that they were made with.
fn home() -> Home {
    let home = Home::bare()
        .with_stand_in("CHROMIUM_BIN", "idle-browser.sh")
        .with("LYNX_BIN", "absent")
        .with_stand_in("PLAYWRIGHT_CLI_BIN", "idle-browser.sh")
        .with_stand_in("AGENT_BROWSER_BIN", "idle-browser.sh");
    for folder in RELEASES.map(|(_, folder)| released(folder)) {
        for file in walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap) {
            if file.file_type().is_file() {
                let name = file.path().strip_prefix(&folder).unwrap().to_str().unwrap();
                home.write(name, std::fs::read(file.path()).unwrap());
            }
        }
    }
    home
}

/// The columns of a report's first table, which has its main figures, by their titles.
fn summary(report: &str) -> BTreeMap<&str, Vec<&str>> {
    let table = report.split("\n\n").find(|block| block.starts_with('|')).unwrap();
    let rows = Vec::from_iter(table.lines().map(|row| Vec::from_iter(row.split('|'))));
    let column = |index| Vec::from_iter(rows[2..].iter().map(|row: &Vec<_>| row[index]));
    rows[0].iter().enumerate().map(|(index, title)| (*title, column(index))).collect()
}

#[test]
fn each_folder_gives_the_figures_that_it_gave_and_equals_itself() {
    let home = home();
    for (folder, rows) in FOLDERS {
        let (before, rows) =
            (home.read(&format!("{folder}/report.md")), format!("{folder}/{rows}"));
        let (stored, csv) = (home.read(&rows), home.succeed(&format!("report {folder} --csv")));
        let now = home.read(&format!("{folder}/report.md"));
        for (title, figures) in summary(&before) {
            assert_eq!(summary(&now)[title], figures, "{title} in {folder}");
        }
        assert_eq!(csv.lines().count(), stored.lines().count() + 1);
        let compare = format!("compare {folder} {folder}");
        match folder {
            "model" => assert!(home.fail(&compare).contains("solved nothing")),
            _ => assert!(home.succeed(&compare).contains("No regression")),
        }
        assert_eq!(home.read(&rows), stored);
    }
}

#[test]
fn an_unfinished_run_resumes_and_keeps_its_rows() {
    let home = home();
    let stored = home.read("run/trials.jsonl");
    let kept: String = stored.split_inclusive('\n').take(3).collect();
    home.write("run/trials.jsonl", &kept);
    assert!(
        home.succeed("report run").contains("Gaps, which `run --resume` would fill (5 trials)")
    );
    assert!(home.succeed("run --resume --out run").contains("got 4 of 4"));
    assert!(home.read("run/trials.jsonl").starts_with(&kept));
    assert_eq!(home.lines("run/trials.jsonl").len(), stored.lines().count());
}

#[test]
fn unfinished_pages_and_steps_resume_and_merge() {
    let home = home();
    // That release did not record where its scenario was.
    for (command, rows, flags) in
        [("pages", "views.jsonl", ""), ("steps", "steps.jsonl", "--scenario written/scenario.json")]
    {
        let before = home.read(&format!("{command}/report.md"));
        home.succeed(&format!("report {command} {command} --out merged-{command}"));
        assert_eq!(summary(&home.read(&format!("merged-{command}/report.md"))), summary(&before));

        let rows = format!("{command}/{rows}");
        let stored = home.read(&rows);
        let first = stored.split_inclusive('\n').next().unwrap();
        home.write(&rows, first);
        home.succeed(&format!("{command} --resume --out {command} {flags}"));
        assert!(home.read(&rows).starts_with(first));
        assert_eq!(home.lines(&rows).len(), stored.lines().count());
        // That release's reader gave a short page in two views, and this one gives it in one.
        let compare = format!("compare merged-{command} {command} --threshold 200");
        assert!(home.succeed(&compare).contains("No regression"));
    }
}

#[test]
fn an_old_shard_merges_with_an_old_one_and_with_a_new_one() {
    let home = home();
    let manifest: Value = serde_json::from_str(&home.read("run/run.json")).unwrap();
    let ids = manifest["tasks"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap());
    let only = Vec::from_iter(ids).join(",");
    home.succeed(&format!(
        "run --method raw-fetch,lynx --only {only} --trials 2 --shard 2/2 --out new-2"
    ));
    for second in ["shard-2", "new-2"] {
        let report = home.succeed(&format!("report shard-1 {second} --out with-{second}"));
        assert!(report.contains("got 4 of 4"), "{report}");
        assert!(!report.contains("Gaps") && !report.contains("Duplicates"), "{report}");
        assert!(home.succeed(&format!("compare run with-{second}")).contains("No regression"));
    }
}

#[test]
fn a_ledger_is_joined_to_a_session_and_can_be_added_to() {
    let home = home();
    let trial = &home.lines("model/trials.jsonl")[0];
    let evidence = format!("model/{}", trial["evidence"].as_str().unwrap());
    let ledger = format!("{evidence}/ledger.jsonl");
    let before = home.read(&ledger);
    let mut mcp = Mcp::start(home.command(&format!("serve --ledger {ledger}"))).initialized();
    mcp.open("reader_open", "file:///");
    assert!(home.read(&ledger).strip_prefix(&before).is_some_and(|added| !added.is_empty()));

    let usage =
        home.succeed(&format!("usage {evidence}/transcript.jsonl --ledger {ledger} --json"));
    let usage: Value = serde_json::from_str(&usage).unwrap();
    assert_eq!(usage["total"], trial["usage"]);
    assert_eq!(usage["tools"][0]["returned"], trial["calls"][0]["returned"]);
}

#[test]
fn a_recording_gives_the_pages_that_it_gave_and_can_be_added_to() {
    let (home, web) = (home(), Web::new());
    home.succeed(&format!("pages {} --method raw-fetch --record zoo.warc.gz", web.url("/")));
    home.succeed("pages --tasks pages.json --method raw-fetch --replay zoo.warc.gz --out again");
    let pages = |folder: &str| {
        let page = |view: Value| {
            (
                view["task"].to_string(),
                home.read(&format!("{folder}/{}", view["output"].as_str().unwrap())),
            )
        };
        BTreeMap::from_iter(home.lines(&format!("{folder}/views.jsonl")).into_iter().map(page))
    };
    assert_eq!((pages("again"), pages("again").len()), (pages("recorded"), 5));
    assert!(home.succeed("compare recorded again").contains("No regression"));
}

#[test]
fn a_folder_of_calls_is_still_a_baseline() {
    let home = home();
    home.succeed("calls --tasks calls.json --out now -- sh server.sh");
    let report = home.succeed("compare calls now --threshold 0");
    assert!(report.contains("No regression") && !report.contains("Not compared"), "{report}");
}

#[test]
fn what_was_attached_is_removed_to_the_byte() {
    for attaches_again in [false, true] {
        let home = home();
        let place = |from: &str, to: &str| {
            let own = home.path("").canonicalize().unwrap().display().to_string();
            home.write(to, home.read(&format!("attached/{from}")).replace("/home/user", &own));
        };
        place("config.toml", ".codex/config.toml");
        place("codex-attached.json", ".agent-bench/codex-attached.json");
        if attaches_again {
            home.succeed("attach codex --wrap");
        }
        home.succeed("attach codex --remove");
        assert_eq!(home.read(".codex/config.toml"), home.read("attached/before.toml"));
    }
}

#[test]
fn every_flag_tool_field_and_hash_is_still_there() {
    let today = interface(env!("CARGO_BIN_EXE_agent-bench"));
    for (commit, folder) in RELEASES {
        let path = released(folder).join("interface.txt");
        if let Ok(binary) = std::env::var(format!("PIN_{commit}")) {
            std::fs::write(&path, Vec::from_iter(interface(&binary)).join("\n") + "\n").unwrap();
        }
        let pinned = std::fs::read_to_string(path).unwrap();
        let gone = Vec::from_iter(pinned.lines().filter(|line| !today.contains(*line)));
        assert!(pinned.lines().count() > 500 && gone.is_empty(), "{commit}: {gone:#?}");
    }
}

/// A line for each thing that a user's program may rely on.
fn interface(binary: &str) -> BTreeSet<String> {
    let (home, mut lines) = (home(), BTreeSet::new());
    let run = |arguments: &str| {
        let output = home.program(binary, arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let parse = |json: String| serde_json::from_str::<Value>(&json).unwrap();

    let [command, flag] =
        [r"(?m)^  ([a-z]+) ", r"(?m)^ {2,6}(?:-\w, )?(--[a-z-]+)"].map(Regex::new);
    let (help, command, flag) = (run("--help"), command.unwrap(), flag.unwrap());
    let commands = help.split("Commands:").nth(1).unwrap().split("\n\n").next().unwrap();
    for command in command.captures_iter(commands).filter(|found| &found[1] != "help") {
        let help = run(&format!("help {}", &command[1]));
        let flags = flag.captures_iter(&help);
        lines.extend(flags.map(|flag| format!("flag {} {}", &command[1], &flag[1])));
    }

    let serve = format!(
        "serve --method {OWN_TOOLS},passed,service --config written/agent-bench.toml \
         --usage-tool --admin-url http://127.0.0.1:9/admin/"
    );
    let listed =
        Mcp::start(home.program(binary, &serve)).initialized().request("tools/list", json!({}));
    for tool in listed["result"]["tools"].as_array().unwrap() {
        schema_fields(
            &format!("tool {}", tool["name"]),
            &tool["inputSchema"],
            &json!({}),
            &mut lines,
        );
    }

    for name in SCHEMAS {
        let schema = parse(run(&format!("schema {name}")));
        schema_fields(&format!("field {name}"), &schema, &schema, &mut lines);
    }
    // A miss that a longer cache would have prevented makes a finding.
    let paused = ["12:00", "12:30"].map(|time| {
        let usage = json!({"input_tokens": 0, "cache_creation_input_tokens": 9000, "output_tokens": 0});
        let message = json!({"id": time, "model": "claude-opus-4-6", "usage": usage});
        format!("{}\n", json!({"type": "assistant", "timestamp": format!("2026-03-01T{time}:00Z"), "message": message}))
    });
    home.write("paused.jsonl", paused.concat());
    for sessions in [
        "paused.jsonl",
        "model/evidence",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/codex/success.rollout.jsonl"),
    ] {
        let usage = parse(run(&format!("usage '{sessions}' --json --timeline")));
        fields("field usage", &usage, &mut lines);
    }

    for (name, arguments) in [
        ("run", "--tasks written/tasks.json --method passed --config written/agent-bench.toml"),
        ("pages", "--tasks written/pages.json --method raw-fetch"),
        ("steps", "--scenario written/scenario.json --method playwright-cli --trials 1"),
    ] {
        run(&format!("{name} {arguments} --out new-{name}"));
        let manifest = parse(home.read(&format!("new-{name}/run.json")));
        fields(&format!("field {name}/run.json"), &manifest, &mut lines);
        let tasks =
            manifest["tasks"].as_array().into_iter().flatten().chain(manifest.get("scenario"));
        lines.extend(tasks.map(|task| format!("hash {name} {}", task["hash"])));
    }
    lines
}

/// The path of every field in a JSON value.
fn fields(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    lines.insert(path.to_owned());
    for (key, inner) in value.as_object().into_iter().flatten() {
        fields(&format!("{path} {key}"), inner, lines);
    }
    value.as_array().into_iter().flatten().for_each(|item| fields(path, item, lines));
}

/// The path of every field that a schema describes, and each of an enum's values.
fn schema_fields(path: &str, schema: &Value, root: &Value, lines: &mut BTreeSet<String>) {
    lines.insert(path.to_owned());
    let values = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    lines.extend(values.map(|value| format!("{path} = {value}")));
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        schema_fields(&format!("{path} {key}"), inner, root, lines);
    }
    let referred = schema["$ref"].as_str().and_then(|place| root.pointer(&place[1..]));
    let choices = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let members = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
    for inner in referred.into_iter().chain(choices).chain(members) {
        schema_fields(path, inner, root, lines);
    }
}
