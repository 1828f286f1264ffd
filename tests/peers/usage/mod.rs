//! `usage` on sessions of the real Claude Code and Codex, against what the stand-in truly billed.
//! With `--nocapture` each test prints its errors, which docs/accuracy.md reports.

mod actions;
mod labels;
mod others;
mod team;
pub(crate) mod user;
mod what_if;

use serde_json::{Value, json};

use crate::api::Reply;
use user::{DIRECT, PROSE, User};

const FIRST: &str = "00000001-1111-4111-8111-111111111111";

impl User {
    /// The figures, after checking that their total is what was issued and their parts add up.
    fn usage(&self) -> Value {
        let usage: Value =
            serde_json::from_str(&self.home.succeed("usage --json --timeline --top 99")).unwrap();
        assert_eq!(usage["total"], json!(self.api.issued()));
        let billed = ["tools", "other"]
            .iter()
            .flat_map(|key| list(&usage[key]))
            .map(|p| number(&p["billed"]));
        assert_eq!(
            billed.sum::<f64>(),
            usage["total"].as_object().unwrap().values().map(number).sum::<f64>()
        );
        assert_eq!(
            [&usage["skipped"]["unreadable_lines"], &usage["skipped"]["unknown_rows"]],
            [0, 0]
        );
        usage
    }

    /// Holds each response's results to 2% together, and to 30% each.
    fn assert_attributed(&self, usage: &Value) {
        let truth = self.api.billed_by_call();
        let ours = |id: &str| {
            let steps = list(&usage["sessions"]).iter().flat_map(|s| list(&s["timeline"]));
            let made = steps.flat_map(|step| list(&step["calls"]));
            let ids: Vec<_> =
                made.filter(|c| c["id"] == id || c["script"] == id).map(|c| &c["id"]).collect();
            let calls = || list(&usage["calls"]).iter().filter(|call| ids.contains(&&call["id"]));
            ["delivered", "billed"].map(|key| calls().map(|call| number(&call[key])).sum::<f64>())
        };
        let mut misses = Vec::new();
        let mut check = |what: &str, ids: &[&String], tolerance: f64| {
            let sum = |of: &dyn Fn(&str) -> f64| ids.iter().map(|id| of(id)).sum::<f64>();
            let true_sums = [0, 1].map(|i| sum(&|id| truth[id][i] as f64));
            let errors = [0, 1].map(|i| 100.0 * (sum(&|id| ours(id)[i]) / true_sums[i] - 1.0));
            let line =
                format!("{what} {ids:?}: {true_sums:?} delivered and billed, off by {errors:.2?}%");
            println!("{line}");
            misses.extend(errors.iter().any(|error| error.abs() > tolerance).then_some(line));
        };
        for response in 0..self.api.exchanges().len() {
            let group: Vec<_> =
                truth.keys().filter(|id| id.starts_with(&format!("call_{response}_"))).collect();
            match group[..] {
                [] => {}
                // A notice of a few words, which cannot be told from what comes with it.
                [id] if truth[id][0] < 50 => assert!(ours(id)[0] < 50.0, "{id}: {usage}"),
                [_] => check("alone", &group, 2.0),
                _ => {
                    check("group", &group, 2.0);
                    group.iter().for_each(|id| check("share", &[id], 30.0));
                }
            }
        }
        assert!(misses.is_empty() && !truth.is_empty(), "{misses:#?}\n{usage}");
    }

    fn ccusage(&self, program: &str) -> Value {
        let report = self.run("ccusage", &format!("{program} daily --offline --json"), Vec::new());
        serde_json::from_str::<Value>(&report).unwrap()["totals"].take()
    }
}

fn cat(file: &str) -> Reply {
    Reply::call("__Bash", json!({"command": format!("cat {file}")}))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn named<'a>(usage: &'a Value, key: &str, name: &str) -> &'a Value {
    list(&usage[key])
        .iter()
        .find(|row| row["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {usage}"))
}

fn compactions(usage: &Value) -> usize {
    let steps = list(&usage["sessions"]).iter().flat_map(|session| list(&session["timeline"]));
    steps.filter(|step| step["reset"] == "compaction").count()
}

const ALL: [&str; 3] = ["/prose", "/markup", "/numbers"];

#[test]
fn claude_with_parallel_calls_a_cut_result_a_subagent_a_fork_and_a_compaction() {
    let user = User::new();
    let task =
        json!({"description": "Read", "prompt": "Read the pages.", "run_in_background": false});
    let subagent = [
        Reply::call("__Agent", task),
        user.open(&["/markup"]),
        cat("numbers.txt"),
        Reply::Say(PROSE.into()),
    ];
    let replies = [user.open(&["/prose"]), user.open(&ALL), cat("large.txt")];
    user.claude(&format!("Read. --session-id {FIRST}"), [&replies[..], &subagent].concat());
    user.claude(&format!("Again. --resume {FIRST} --fork-session"), vec![user.open(&["/numbers"])]);
    user.claude(&format!("/compact --resume {FIRST}"), vec![]);
    user.claude(
        &format!("More. --resume {FIRST}"),
        vec![user.open(&["/markup"]), cat("numbers.txt")],
    );

    let usage = user.usage();
    user.assert_attributed(&usage);
    assert_eq!(compactions(&usage), 1);
    assert_eq!(
        list(&usage["cut"]).iter().map(|c| &c["argument"]).collect::<Vec<_>>(),
        ["cat large.txt"]
    );
    assert_eq!(named(&usage, "tools", "mcp__bench__raw_fetch_open")["outcomes"], json!({"ok": 7}));
    assert!(user.home.succeed("usage").contains("Paid for and never called: idle."));
}

#[test]
fn claude_with_a_compaction_in_mid_turn() {
    let mut user = User::new();
    user.home = user
        .home
        .with("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "100000")
        .with("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "50");
    let replies =
        vec![user.open(&["/markup"]), user.open(&["/prose"]), user.open(&[ALL, ALL].concat())];
    user.claude("Read.", replies);
    let usage = user.usage();
    assert_eq!(compactions(&usage), 1);
    user.assert_attributed(&usage);
}

#[test]
fn codex_with_parallel_calls_a_cut_result_a_subagent_a_fork_and_a_compaction() {
    let user = User::new();
    let thread = user.codex(["", DIRECT], "Read.", vec![user.open(&["/prose"]), user.open(&ALL)]);
    let spawn = Reply::call(
        "collaboration__spawn_agent",
        json!({"task_name": "reader", "message": "Read."}),
    );
    user.codex(
        ["", DIRECT],
        &format!("resume {thread} More."),
        vec![spawn, user.open(&["/numbers"])],
    );
    let cutting = ["tool_output_token_limit = 1000", DIRECT];
    user.codex(cutting, "Read.", vec![user.open(&["/markup"])]);
    let limit = user
        .api
        .exchanges()
        .iter()
        .filter_map(|e| e.usage)
        .map(|u| u.cache_read + u.cache_write)
        .max();
    let compacting = format!("model_auto_compact_token_limit = {}", limit.unwrap() + 3000);
    user.codex([&compacting, DIRECT], &format!("fork {thread} Again."), vec![user.open(&ALL)]);

    let usage = user.usage();
    user.assert_attributed(&usage);
    assert_eq!(
        (compactions(&usage), list(&usage["sessions"]).len(), list(&usage["cut"]).len()),
        (1, 4, 1)
    );
}

#[test]
fn codex_in_code_mode() {
    let user = User::new();
    let fetch = |page| {
        format!("text(await tools.mcp__bench__raw_fetch_open({{url: '{}'}}));", user.site.url(page))
    };
    let scripts =
        [fetch("/prose"), ALL.map(fetch).concat(), "text('many words '.repeat(9000))".into()];
    user.codex(["", ""], "Read.", scripts.map(Reply::Script).into());

    let usage = user.usage();
    user.assert_attributed(&usage);
    let tool = named(&usage, "tools", "mcp__bench__raw_fetch_open");
    assert_eq!([&tool["calls"], &tool["scripted"], &tool["outcomes"]["ok"]], [4, 3, 4]);
    assert_eq!(named(&usage, "tools", "exec")["cut"], 1);
    assert!(user.home.succeed("usage").contains("3 calls ran inside a script"));
    assert_eq!(number(&user.ccusage("codex")["totalTokens"]), number(&usage["billed"]));
}

#[test]
fn ccusage_has_the_same_totals_but_for_compactions() {
    let user = User::new();
    user.claude(&format!("Read. --session-id {FIRST}"), vec![user.open(&ALL)]);
    user.claude(&format!("Again. --resume {FIRST} --fork-session"), vec![cat("numbers.txt")]);
    let before = user.usage()["total"].take();
    user.claude(&format!("/compact --resume {FIRST}"), vec![]);
    assert_ne!(user.usage()["total"], before);

    let theirs = user.ccusage("claude");
    let theirs =
        ["input", "cacheRead", "cacheCreation", "output"].map(|k| &theirs[format!("{k}Tokens")]);
    assert_eq!(theirs, ["input", "cache_read", "cache_write", "output"].map(|key| &before[key]));
}

#[test]
fn each_agent_is_told_the_running_figures_of_its_own_session() {
    let user = User::new();
    let ask = |page| {
        vec![user.open(&[page]), user.open(&[page]), Reply::call("session_usage", json!({}))]
    };
    let told = |page| {
        let prompt = user.api.exchanges().pop().unwrap().prompt;
        let (_, text) = prompt.results().pop().unwrap();
        assert!(text.contains("raw_fetch_open: 2 calls") && text.contains(page), "{text}");
        assert!(crate::support::o200k(text) < 300, "{text}");
        text.to_owned()
    };
    for page in ["/prose", "/markup"] {
        user.claude("Read.", ask(page));
        assert!(told(page).contains("Top finding: "));
    }
    user.codex(["", DIRECT], "Read.", ask("/numbers"));
    told("/numbers");
}

#[test]
fn the_html_report_leads_from_the_bill_to_a_call_by_keyboard() {
    let (mut user, attack) = (User::new(), "</summary><img/src><script>broken()</script>");
    user.claude(&format!("Read. --session-id {FIRST}"), vec![user.open(&["/tokens/9000"]); 6]);
    user.claude(&format!("/compact --resume {FIRST}"), vec![]);
    user.claude(&format!("More. --resume {FIRST} --name '{attack}'"), vec![]);
    user.model = "claude-sonnet-5-6";
    user.claude(&format!("Again. --resume {FIRST}"), vec![]);
    user.home.succeed("usage --html report.html");
    let seen: Value =
        serde_json::from_str(&crate::python(&user.home, "zoom.py", "report.html")).unwrap();

    let (tool, host) = ("mcp__bench__raw_fetch_open", "127.0.0.1");
    assert_eq!(seen["trail"], json!(["tool results", tool, host, tool]));
    assert_eq!(seen["calls"], json!(vec![user.site.url("/tokens/9000"); 6]));
    assert!(seen["opened"].as_str().unwrap().contains(&format!("--session {FIRST}")), "{seen}");
    let keys = ["requests", "errors", "images", "backgrounds", "overflows_a_phone"];
    assert_eq!(json!(keys.map(|key| &seen[key])), json!([1, [], 0, 2, false]));
    assert!(seen["headings"][0].as_str().unwrap().starts_with("What could be saved"), "{seen}");
    assert!(user.home.read("report.html").contains("broken()"));
    let chart = seen["chart"].as_str().unwrap();
    assert!(["tokens", "request", "▼", "◆"].iter().all(|it| chart.contains(it)), "{chart}");
}
