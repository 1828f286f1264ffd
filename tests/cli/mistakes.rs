//! Ordinary mistakes in tasks and set-ups, and checks that measured nothing.

use axum::Router;
use axum::extract::Query;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use crate::support::results::{self, trial};
use crate::support::{Home, Web};

fn task(home: &Home, task: Value) {
    home.write("tasks.json", json!([task]).to_string());
}

#[test]
fn a_misnamed_expect_and_a_missing_route_get_a_hint() {
    let (web, home) = (Web::new(), Home::bare());
    let run = |out| format!("run --tasks tasks.json --method raw-fetch --out {out}");
    task(&home, json!({"id": "a", "url": web.url("/"), "goal": "?", "expected": "otter"}));
    assert!(home.notes(&run("a")).contains("did you mean `expect`?"));
    assert!(home.read("a/trials.jsonl").contains("is `expected` meant as that?"));
    task(&home, json!({"id": "a", "url": web.url("/"), "goal": "?", "expect": "zephyr"}));
    assert!(home.succeed(&run("b")).contains("give the task a `route`"));
}

#[test]
fn a_list_of_urls_may_have_titles_and_notes() {
    let (web, home) = (Web::of(Router::new().fallback(get(Html(Web::ARTICLE)))), Home::bare());
    let viewed = |list: &str| {
        home.write("list.txt", list.replace('@', &web.url("")));
        let before = web.requests().len();
        let warnings = home.notes("pages --tasks list.txt --method raw-fetch");
        let mut asked = web.requests().split_off(before);
        asked.dedup();
        (asked.join(" "), warnings)
    };
    let typed = "@/a\tA, title\n@/b, A title\n@/c,A title\n@/d#part # a note\n@/red,green?at=1,2\n@/Paris,France";
    let (asked, warnings) = viewed(typed);
    assert_eq!(asked, "/a /b /c /d /red,green?at=1,2 /Paris,France");
    assert!(
        warnings.contains(r#"line 6: ",France" is taken as part of the address"#),
        "{warnings}"
    );
    assert_eq!(viewed("@/a,FAQ\n@/b,docs\n@/c;TCP/IP guide").0, "/a /b /c");
    assert_eq!(viewed("Title, Page URL,\nOne,@/a,\n,,\nTwo,\"@/b,c\",").0, "/a /b,c");
}

#[test]
fn a_link_through_a_forwarding_page_is_followed_with_text_tools_too() {
    let filler =
        "<p>These are the results of a search for what an otter keeps in its pocket.</p>".repeat(5);
    let forward = async |Query(query): Query<Vec<(String, String)>>| {
        let target = query.first().map_or("/otters", |(_, target)| target);
        Html(format!(
            "<html><body><script>window.parent.location.replace(\"{target}\");</script><noscript><META http-equiv='refresh' content=\"0;URL={target}\"></noscript></body></html>"
        ))
    };
    let results = async move |headers: axum::http::HeaderMap| {
        let host = headers["host"].to_str().unwrap();
        Html(format!(
            "<html><body>{filler}<a href='/l?uddg=http%3A%2F%2F{host}%2Fotters'>Named</a> <a href='/l'>Opaque</a>"
        ))
    };
    let web = Web::of(
        Router::new()
            .route("/", get(results))
            .route("/l", get(forward))
            .route("/otters", get(Html(Web::ARTICLE))),
    );
    let (home, task) = (
        Home::bare(),
        |link| json!({"id": link, "url": web.url("/"), "goal": "?", "route": link, "expect": "stone"}),
    );
    home.write("tasks.json", json!(["Named", "Opaque"].map(task)).to_string());
    home.succeed("run --tasks tasks.json --method raw-fetch,reader --out out");
    for row in home.lines("out/trials.jsonl") {
        assert_eq!(row["outcome"], "correct", "{row}");
    }
    assert!(home.read("out/report.md").contains("names Chrome"));
}

#[test]
fn a_method_that_never_started_fails_the_run_the_report_and_the_gate() {
    let (web, home) = (Web::new(), Home::bare().with("PATH", "/usr/bin:/bin"));
    let dies = r#"['sh', '-c', 'echo Error: no module >&2; exit 127', 'sh']"#;
    let methods = format!(
        "[methods]\nserver = {{ mcp = {dies}, skill = 'Call it.' }}\ntool = {{ command = {dies}, skill = 'Call it.' }}"
    );
    home.write(".agent-bench/agent-bench.toml", methods);
    task(&home, json!({"id": "a", "url": web.url("/"), "goal": "?", "expect": "otter"}));
    for (command, method) in [("run", "server"), ("run", "tool"), ("pages", "tool")] {
        let out = format!("{command}-{method}");
        let flags =
            format!("--tasks tasks.json --method {method},raw-fetch --trials 2 --out {out}");
        assert!(home.measure_nothing(&format!("{command} {flags}")).contains("no module"));
        home.measure_nothing(&format!("report {out}"));
        let error = home.fail(&format!("compare {out} {out}"));
        assert!(error.contains(&format!("{method} solved nothing in A or in B")), "{error}");
    }
    let home = home.with("AGENT_BROWSER_BIN", "false").with("CHROMIUM_BIN", "true");
    assert!(
        home.measure_nothing("steps --method agent-browser --trials 1").contains("cannot start")
    );
    let doctor = home.with("LYNX_BIN", "false").succeed("doctor");
    for name in ["server ", "tool ", "lynx "] {
        let line = doctor.lines().find(|line| line.trim_start().starts_with(name)).unwrap();
        assert!(line.contains("broken"), "{doctor}");
    }
}

#[test]
fn a_site_that_is_down_is_not_taken_for_a_method_that_never_started() {
    let (url, home) = (Web::new().url("/"), Home::bare());
    task(&home, json!({"id": "a", "url": url, "goal": "?", "expect": "walrus"}));
    home.succeed("run --tasks tasks.json --method raw-fetch --out out");
    assert_eq!(home.lines("out/trials.jsonl")[0]["outcome"], "wrong");
}

#[test]
fn compare_needs_something_solved_and_one_agent() {
    let home = Home::bare();
    let with = |field: &str, value| {
        let mut row = trial("t", "m", 1, 6000, true);
        row[field] = json!(value);
        [row]
    };
    for (folder, field, value) in [
        ("good", "agent", "claude"),
        ("codex", "agent", "codex"),
        ("newer", "model", "newer"),
        ("wrong", "outcome", "wrong"),
        ("blocked", "outcome", "blocked"),
        ("invalid", "outcome", "invalid"),
    ] {
        results::write(&home, folder, with(field, value));
    }
    for folders in ["wrong wrong", "blocked blocked", "invalid good"] {
        assert!(
            home.fail(&format!("compare {folders}")).contains("nothing to compare"),
            "{folders}"
        );
    }
    assert!(home.fail("compare good codex").contains("--across-agents"));
    assert!(home.succeed("compare good codex --across-agents").contains("No regression"));
    assert!(home.succeed("compare good newer").contains("may come from the model"));
}

#[test]
fn the_report_of_a_killed_run_opens_with_what_is_missing() {
    let home = Home::bare();
    home.succeed("pages --method raw-fetch,reader --sample 2 --out out");
    let first = home.lines("out/views.jsonl").remove(0);
    home.write("out/views.jsonl", format!("{first}\n"));
    let report = home.succeed("report out");
    let other = if first["method"] == "reader" { "raw-fetch" } else { "reader" };
    let opening =
        format!("it lacks 3 trials, including every trial of {other}. No winner is named.");
    assert!(report.contains(&opening) && !report.contains("Unbeaten"), "{report}");
}
