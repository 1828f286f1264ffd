//! What a scripted run's report leads with, and the tasks and methods that it can and cannot take.

use serde_json::json;

use crate::support::{Home, results};

/// A scripted run in which `lean` makes four small calls a task, and `bulky` one large one.
fn scripted(home: &Home) {
    let row = |task: &str, method: &str, returned: &[u64]| {
        let calls =
            returned.iter().map(|tokens| json!({"id": "c", "tool": "open", "returned": tokens}));
        let outcome = if task == "gone" { "blocked" } else { "correct" };
        json!({
            "v": 1, "task": task, "task_hash": "h", "method": method, "agent": "scripted", "trial": 1, "outcome": outcome,
            "reason": (task == "gone").then_some("HTTP 403"), "ms": 5.0, "floor": 1, "definitions": 0, "calls": Vec::from_iter(calls),
        })
    };
    let rows = ["a", "b", "gone"]
        .map(|task| [row(task, "lean", &[500; 4]), row(task, "bulky", &[16_000])]);
    results::write(home, "out", rows.into_iter().flatten());
    home.write("out/run.json", home.read("out/run.json").replace("\"claude\"", "\"scripted\""));
}

/// At gpt-5.6's prices, by the method of docs/method.md.
fn by_hand(context: f64, results: &[f64]) -> f64 {
    let (mut prompt, mut millionths) = (context, context * 0.5 + 75.0 * 30.0);
    for added in results.iter().map(|result| 75.0 + 12.0 + result) {
        millionths += prompt * 0.5 + added * 6.25 + 75.0 * 30.0;
        prompt += added;
    }
    millionths / 1e6
}

#[test]
fn the_report_leads_with_a_modelled_cost_and_the_context_at_which_the_order_changes() {
    let home = Home::bare();
    scripted(&home);
    let costs = |context| [by_hand(context, &[500.0; 4]), by_hand(context, &[16_000.0])];
    let [lean, bulky] = costs(30_000.0);
    let change = (1..200)
        .find(|k| matches!(costs(f64::from(*k) * 1e3), [lean, bulky] if lean >= bulky))
        .unwrap();
    let extra = (1..).find(|more| by_hand(30_000.0, &vec![500.0; 4 + more]) > bulky).unwrap();
    let report = home.succeed("report out");
    let paragraphs = Vec::from_iter(report.split("\n\n"));
    let saving = (100.0 * (1.0 - lean / bulky)).round();
    assert_eq!(
        paragraphs[1],
        format!(
            "By modelled cost, lean cost {saving}% less than bulky; both got 2 of 3. If the conversation already holds more than about {change},000 tokens, bulky costs less. A model may need more calls than the script. With lean the script made 4.0 a task; {extra} extra calls would make that tool dearer than bulky. No model took part, so no method is named best."
        )
    );
    assert!(paragraphs[2].contains("gpt-5.6 inside a context of 30,000 tokens"), "{report}");
    assert_eq!(paragraphs[3..5], ["Tasks that every method failed", "- gone: HTTP 403"]);
    assert!(
        paragraphs[5].starts_with("Summary") && paragraphs[6].contains(&format!("${lean:.4}")),
        "{report}"
    );

    let line = format!("about {},000 tokens: lean costs less below that, and bulky above", change);
    assert!(report.contains(&line), "{report}");
    let longer = home.succeed("report out --context 115k");
    assert!(longer.contains("By modelled cost, bulky cost") && longer.contains("fewer than about"));
}

#[test]
fn our_reader_is_first_compared_with_a_tool_that_is_not_ours() {
    let report = Home::bare().succeed("run --method reader,reader-full,raw-fetch");
    let first = report.split("\n\n").nth(1).unwrap().split("; ").next().unwrap();
    assert!(first.contains("reader") && first.ends_with("less than raw-fetch"), "{report}");
}

#[test]
fn another_model_is_priced_in_its_own_tokens_and_one_without_a_price_is_an_error() {
    let home = Home::bare();
    scripted(&home);
    // Its rates are gpt-5.6's, so only the tokens differ.
    let rates = "{ input = 5, output = 30, cache_read = 0.5, cache_write = 6.25 }";
    home.write(".agent-bench/prices.toml", format!("claude-mine-9 = {rates}"));
    let report = home.succeed("report out --model claude-mine-9 --context 0");
    assert!(report.contains(&format!("${:.4}", by_hand(0.0, &[25_600.0]))), "{report}");
    assert!(home.fail("report out --model sonnet").contains("no price is known for `sonnet`"));
}

#[test]
fn rows_go_to_the_files_unless_asked_for_and_the_html_opens_with_bars() {
    let home = Home::bare();
    let output =
        home.command("run --method reader,raw-fetch --context 50k --out out").output().unwrap();
    let [report, progress] =
        [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(report.contains("context of 50,000 tokens") && report.lines().count() < 40, "{report}");
    assert!(progress.lines().next().unwrap().ends_with(" left)"), "{progress}");
    let rows = home.lines("out/trials.jsonl");
    assert!(rows.iter().all(|row| row["cost_usd"].is_null() && row["usage"].is_null()));
    let task =
        rows.iter().find(|row| row["tier"] != "capability").unwrap()["task"].as_str().unwrap();
    assert!(!report.contains(task) && home.read("out/report.md").contains(task));
    let again = home.succeed("report out --details");
    assert!(again.contains(task) && again.contains("context of 50,000 tokens"));
    let html = home.read("out/report.html");
    assert!(html.find("class=\"bars\"").unwrap() < html.find("<table>").unwrap());
}

#[test]
fn free_trials_use_the_cores_and_give_the_rows_of_a_run_on_one() {
    let home = Home::bare();
    let figures = |flags: &str| {
        home.succeed(&format!("run --method reader,raw-fetch {flags}"));
        let rows = home.lines(&format!("{}/trials.jsonl", flags.rsplit(' ').next().unwrap()));
        let figures = rows.iter().map(|it| {
            json!([it["task"], it["method"], it["outcome"], it["calls"].as_array().unwrap().len()])
        });
        (Vec::from_iter(figures), rows[0]["side_by_side"] == true)
    };
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    let (serial, by_default) = (figures("--jobs 1 --out one"), figures("--out all"));
    assert_eq!((serial.0, serial.1, by_default.1), (by_default.0, false, has_cores));
    assert_eq!(home.read("all/report.md").contains("times are not compared"), has_cores);
}

#[test]
fn a_task_may_name_a_saved_file_and_one_with_no_address_needs_a_search() {
    let home = Home::bare();
    home.write("mine/pages/door.html.gz", crate::support::web::gzip(b"<p>The door code is 4817."));
    let tasks = |file| {
        json!([
            {"id": "saved", "file": file, "goal": "g", "expect": 4817},
            {"id": "search", "goal": "g", "expect": 4817},
        ])
        .to_string()
    };
    home.write("mine/tasks.json", tasks("pages/door.html.gz"));
    let run = "run --tasks mine/tasks.json --method reader --out out";
    assert!(home.fail(run).contains("`search` has no `url` or `file`, so only websearch"));
    home.succeed(&format!("{run} --only saved"));
    assert_eq!(home.lines("out/trials.jsonl")[0]["outcome"], "correct");
    home.write("mine/tasks.json", tasks("door.html"));
    assert!(home.fail("run --tasks mine/tasks.json").contains("there is no file"));
}

#[test]
fn a_clients_own_tools_are_defaults_only_where_it_has_them_and_a_shell_never_is() {
    let home = Home::bare();
    let listed = |agent| {
        let plan = home.succeed(&format!("run --agent {agent} --dry-run"));
        [" webfetch,", " websearch,", "-shell,"].map(|method| plan.contains(method))
    };
    assert_eq!(listed("claude"), [true, true, false]);
    assert_eq!(listed("codex"), [false, true, false]);
    assert_eq!(listed("scripted"), [false; 3]);
    assert!(home.fail("run --agent codex --method webfetch").contains("codex has no webfetch"));
    for command in ["run", "serve", "pages"] {
        assert!(
            home.fail(&format!("{command} --method lynx-shell")).contains("run --agent claude")
        );
    }
}
