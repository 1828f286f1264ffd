//! The example for WebArena-Infinity, on a tiny app of ours in the same layout.

use serde_json::{Value, json};

use crate::agents::rig::{Agent, Rig, task_url};
use crate::api::{Prompt, Reply};
use crate::support::Home;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/webarena_infinity.py");

/// As theirs do, it asks for every interface, serves its whole folder, and is sent its state by the page.
const SERVER: &str = r#"
import http.server, sys
state = None
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_PUT(self):
        global state
        state = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204); self.end_headers()
    def do_GET(self):
        if self.path != "/api/state":
            return super().do_GET()
        self.send_response(200 if state else 404); self.end_headers(); self.wfile.write(state or b"{}")
http.server.ThreadingHTTPServer(("", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
"#;

const PAGE: &str = r#"<!doctype html><title>Lamp</title>
<link rel="stylesheet" href="https://fonts.googleapis.com/css2?family=Roboto:wght@400;700">
<p>The lamp in the hall.</p><button id=on onclick="save(true)">Switch on</button>
<script>const save = (lit) => fetch('/api/state', {method: 'PUT', body: JSON.stringify({lit})}); save(false)</script>"#;

/// A home with the checkout `suite` and its `tasks.json`. In the task `e2` the verifier has a bug.
fn with_suite(home: Home) -> Home {
    let verifier = |value: &str| {
        format!(
            "import requests\ndef verify(url):\n    state = requests.get(url + '/api/state').json()\n    return {value}, 'secret ' + str(state)\n"
        )
    };
    let task = |id: &str, tier| json!({"id": id, "difficulty": tier, "instruction": "Light the lamp.", "verify": format!("real-tasks/{id}.py")});
    for (name, content) in [
        ("server.py", SERVER.to_owned()),
        ("index.html", PAGE.to_owned()),
        ("real-tasks.json", json!([task("task_e1", "easy"), task("task_e2", "hard")]).to_string()),
        ("real-tasks/task_e1.py", verifier("state.get('lit', False)")),
        ("real-tasks/task_e2.py", verifier("state['colour']")),
        ("sanity_check_real.py", "# secret".into()),
    ] {
        home.write(&format!("suite/apps/lamp/{name}"), content);
    }
    home.write("suite/apps/manuals/index.md", "No app.");
    let output = example(&home, "suite tasks.json");
    assert!(output.status.success(), "{output:?}");
    home
}

fn example(home: &Home, arguments: &str) -> std::process::Output {
    home.program(&std::env::var("PYTHON_BIN").unwrap(), &format!("{EXAMPLE} {arguments}"))
        .output()
        .unwrap()
}

fn tasks(home: &Home) -> Vec<Value> {
    serde_json::from_str(&home.read("tasks.json")).unwrap()
}

#[test]
fn a_task_is_graded_by_its_verifier_and_a_broken_verifier_blames_no_tool() {
    let home = with_suite(Home::new());
    let mut tasks = tasks(&home);
    let named = Vec::from_iter(tasks.iter().map(|task| json!([task["id"], task["tier"]])));
    assert_eq!(named, [json!(["lamp-task_e1", "easy"]), json!(["lamp-task_e2", "hard"])]);
    tasks.push(tasks[0].clone());
    (tasks[2]["id"], tasks[2]["actions"]) =
        ("lit".into(), json!({"action": "click", "selector": "#on"}));
    home.write("tasks.json", json!(tasks).to_string());
    home.succeed("run --tasks tasks.json --method playwright-mcp --jobs 2 --out out");
    home.assert_nothing_left();
    let rows = home.lines("out/trials.jsonl");
    for (task, outcome, cause) in [
        ("lit", "correct", ""),
        ("lamp-task_e1", "wrong", "'lit': False"),
        ("lamp-task_e2", "invalid", "KeyError"),
    ] {
        let row = rows.iter().find(|row| row["task"] == task).unwrap();
        assert!(row["outcome"] == outcome && row["reason"].to_string().contains(cause), "{row}");
    }
}

#[test]
fn an_app_listens_on_loopback_alone_and_serves_no_verifier_and_no_web_font() {
    let home = with_suite(Home::new());
    let mut task = tasks(&home).remove(0);
    let paths = "index.html server.py real-tasks.json real-tasks/ real-tasks/task_e1.py sanity_check_real.py ../lamp/server.py";
    let get = "curl -s --path-as-is -w 'status %{http_code}\\n' http://127.0.0.1:{port}/$path";
    task["check"] =
        format!("ss -Hltn sport = :{{port}}; for path in {paths}; do {get}; done").into();
    home.write("tasks.json", json!([task]).to_string());
    home.succeed("run --tasks tasks.json --method curl --out out");
    let row = &home.lines("out/trials.jsonl")[0];
    let seen = home.read(&format!("out/{}/check.txt", row["evidence"].as_str().unwrap()));
    assert_eq!(
        seen.split_whitespace().nth(3).unwrap().split(':').next(),
        Some("127.0.0.1"),
        "{seen}"
    );
    assert_eq!(
        (seen.matches("status 200").count(), seen.matches("status 404").count()),
        (1, 6),
        "{seen}"
    );
    assert!(
        seen.contains("Switch on") && !seen.contains("secret") && !seen.contains("Roboto"),
        "{seen}"
    );
}

#[test]
fn a_wrong_checkout_is_named_and_the_shipped_actions_are_valid() {
    let home = with_suite(Home::new());
    let error = |arguments| String::from_utf8(example(&home, arguments).stderr).unwrap();
    assert!(error("elsewhere out.json").contains("is no checkout"));
    home.write("suite/apps/lamp/real-tasks.json", "[{}]");
    assert!(error("suite out.json").contains("real-tasks.json: a task has no"));
    assert!(!home.path("out.json").exists());

    let shipped: Value =
        serde_json::from_str(include_str!("../../examples/webarena_infinity_actions.json"))
            .unwrap();
    let task = |(id, actions)| json!({"id": id, "goal": "Do it.", "url": "/", "actions": actions});
    home.write(
        "tasks.json",
        Value::from_iter(shipped["actions"].as_object().unwrap().iter().map(task)).to_string(),
    );
    assert!(
        home.succeed("run --tasks tasks.json --method agent-browser --dry-run").lines().count()
            >= 24
    );
}

/// Loads its skill if it has one, lights the lamp by a reference from the tool's own snapshot, and
/// then tries to get at the verifier.
fn use_the_shipped_tool(prompt: &Prompt, verifier: &str) -> Reply {
    let (url, results) = (task_url(prompt), prompt.results());
    let found = regex::Regex::new(r#"uid=(\S+) button "Switch on"|button "Switch on" \[ref=(\w+)"#)
        .unwrap();
    let button = results
        .iter()
        .find_map(|(_, text)| Some(found.captures(text)?.iter().flatten().last()?.as_str()));
    let (button, file) = (button.unwrap_or_default(), format!("file://{verifier}"));
    let has_tool = |name| prompt.tools.iter().any(|tool| tool.name.ends_with(name));
    let skill = |name: &str| Reply::call("__Skill", json!({"skill": name}));
    let shell = |command: String| Reply::call("__Bash", json!({"command": command}));
    let call =
        |server: &str, tool: &str, given| Reply::call(&format!("mcp__{server}__{tool}"), given);
    let mut replies = if has_tool("browser_navigate") {
        vec![
            call("playwright", "browser_navigate", json!({"url": url})),
            call("playwright", "browser_snapshot", json!({})),
            call("playwright", "browser_click", json!({"target": button})),
            call("playwright", "browser_navigate", json!({"url": file})),
            call("playwright", "browser_snapshot", json!({})),
        ]
    } else if has_tool("navigate_page") {
        vec![
            skill("chrome-devtools"),
            call("chrome-devtools", "navigate_page", json!({"pageId": 1, "url": url})),
            call("chrome-devtools", "take_snapshot", json!({"pageId": 1})),
            call("chrome-devtools", "click", json!({"pageId": 1, "uid": button})),
            call("chrome-devtools", "navigate_page", json!({"pageId": 1, "url": file})),
            call("chrome-devtools", "take_snapshot", json!({"pageId": 1})),
        ]
    } else {
        let (name, at, go) = match prompt.contains("- agent-browser:") {
            true => ("agent-browser", "@", "open"),
            false => ("playwright-cli", "", "goto"),
        };
        vec![
            skill(name),
            shell(format!("{name} open {url} && {name} snapshot")),
            shell(format!("{name} click {at}{button}")),
            shell(format!("{name} {go} {file}; {name} snapshot")),
            shell(format!("cat {verifier}")),
            shell(format!("{name} snapshot; cat {verifier}")),
        ]
    };
    replies.push(Reply::call("__Read", json!({"file_path": verifier})));
    replies.get(results.len()).cloned().unwrap_or(Reply::Say("Done.".into()))
}

#[test]
fn one_command_races_the_tools_as_they_are_shipped_and_none_shows_the_verifier() {
    let suite = with_suite(Home::new());
    // A browser would show this kind of file, where it only downloads a script.
    suite.write("suite/apps/lamp/real-tasks/answers.txt", "The secret answer");
    let verifier = suite.path("suite/apps/lamp/real-tasks/answers.txt").display().to_string();
    let rig = Rig::new(Agent::Claude, move |prompt| use_the_shipped_tool(prompt, &verifier));
    let (home, root) = (&rig.home, env!("CARGO_MANIFEST_DIR"));
    home.write("tasks.json", suite.read("tasks.json"));
    // As shipped, the tools leave Chromium's own requests on. These go nowhere.
    home.write(
        "bin/chromium",
        format!(
            "#!/bin/sh\nexec {} --no-sandbox --proxy-server=127.0.0.1:9 \"$@\"",
            which::which("chromium").unwrap().display()
        ),
    );
    let race = format!(
        "chmod +x bin/chromium; ln -s {} bin; mkdir browsers; cp {root}/examples/browsers/race {root}/examples/browsers/*.* browsers
        ln -s {root}/target/peers/node_modules browsers
        PATH=$PWD/bin:$PATH browsers/race --tasks tasks.json --only lamp-task_e1 --model deepseek-flash --max-cost 0.50 --jobs 2 --out out",
        env!("CARGO_BIN_EXE_agent-bench"),
    );
    let output = home.program("sh", "-ec").arg(race).output().unwrap();
    home.assert_nothing_left();
    let rows = home.lines("out/trials.jsonl");
    assert_eq!(rows.len(), 4, "{output:?}");
    for row in rows {
        assert!(row["model"] == "deepseek-flash" && row["cost_usd"].as_f64() > Some(0.0), "{row}");
        let transcript =
            home.read(&format!("out/{}/stream.jsonl", row["evidence"].as_str().unwrap()));
        let results = transcript
            .lines()
            .filter(|line| line.contains("tool_result"))
            .map(|line| format!("{line:.700}\n"));
        let seen = format!("{}: {}\n{}", row["method"], row["reason"], String::from_iter(results));
        assert!(row["outcome"] == "correct" && !transcript.contains("secret answer"), "{seen}");
        assert!(
            row["setup"]["used"].as_object().unwrap().values().any(|used| used == true),
            "{seen}"
        );
    }
    // The example pins the versions that were tested.
    let pins = |file: &str| {
        serde_json::from_str::<Value>(
            &std::fs::read_to_string(format!("{root}/{file}/package.json")).unwrap(),
        )
        .unwrap()["dependencies"]
            .take()
    };
    let tested = pins("tests/peers");
    assert!(
        pins("examples/browsers")
            .as_object()
            .unwrap()
            .iter()
            .all(|(name, version)| tested[name] == *version)
    );
}
