//! The files of a run of set-ups, and `usage --experiment`. tests/peers/setups has the real clients.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::Home;

const TASK: &str = r#"[{"id": "a", "folder": "shop", "goal": "Mend it.", "check": "true"}]"#;
const RUN: &str = "run --setups setups.toml --tasks tasks.json";

fn with(setups: &str, tasks: &str) -> Home {
    let home = Home::bare();
    for (name, text) in [("setups.toml", setups), ("tasks.json", tasks), ("shop/a.txt", "a")] {
        home.write(name, text);
    }
    home
}

#[test]
fn a_dry_run_counts_the_trials_and_needs_no_client() {
    let home = with("[setups.z]\n[setups.b]\nremove = 'a.txt'\n[setups.a]\ntools = []", TASK);
    assert!(home.notes(&format!("{RUN} --trials 4 --dry-run")).contains("12 trials would run"));
    assert!(home.notes(&format!("{RUN} --setup z,a --dry-run")).contains("2 trials would run"));
    assert!(home.fail(RUN).contains("needs --agent claude or --agent codex"));
    assert!(home.fail("run --tasks tasks.json").contains("pass --setups FILE"));
    assert!(home.fail(&format!("{RUN} --setup zz")).contains("did you mean `z`?"));
    assert!(!home.path("results").exists());
}

#[test]
fn a_mistake_in_a_set_up_is_named() {
    for (lines, cause) in [
        ("fiels = {}", "did you mean `files`?"),
        ("files = { 'CLAUDE.md' = 'gone.md' }", "gone.md"),
        ("files.CLAUDE.md = 'tasks.json'", "write a name that has a dot in quotes"),
        ("files = { '../CLAUDE.md' = 'tasks.json' }", "not a path within the task's folder"),
        ("remove = '/etc'", "not a path within the task's folder"),
        ("remove = '.'", "not the whole folder"),
        ("mcp.a = { comand = 'node' }", "did you mean `command`?"),
        (
            "mcp.a = { command = 'node', url = 'http://127.0.0.1:1' }",
            "either a `command`, or a `url`",
        ),
        ("env.KEY = '${NO_SUCH}'", "env.KEY: NO_SUCH is not set"),
        ("env.KEY = sk-12345", "line 2"),
    ] {
        let said = with(&format!("[setups.x]\n{lines}"), TASK).fail(&format!("{RUN} --dry-run"));
        assert!(
            said.contains(cause) && said.contains("setups.toml") && !said.contains("sk-"),
            "{said}"
        );
    }
}

#[test]
fn a_mistake_in_a_task_is_an_error_and_not_a_warning() {
    for (from, to, cause) in [
        (r#""check""#, r#""chek""#, "did you mean `check`?"),
        (r#""check""#, r#""verify""#, "the key `verify` is not used"),
        (r#""folder""#, r#""foldr""#, "did you mean `folder`?"),
        (r#""folder": "shop""#, r#""commit": "main""#, "need a `folder`"),
        (r#""shop""#, r#""shpo""#, "there is no folder"),
        (r#""true""#, "[]", "`check` is empty"),
    ] {
        let said = with("[setups.x]", &TASK.replace(from, to)).fail(&format!("{RUN} --dry-run"));
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_check_grades_a_method_too() {
    let task = |id, check| json!({"id": id, "url": "/news/", "goal": "Look.", "check": check});
    let home = with(
        "",
        &json!([task("a", "test -f tasks.json"), task("b", "echo no; exit 1")]).to_string(),
    );
    home.succeed("run --tasks tasks.json --method raw-fetch --out out");
    let mut rows = home.lines("out/trials.jsonl");
    rows.sort_by_key(|row| row["task"].to_string());
    assert_eq!(
        [&rows[0]["outcome"], &rows[1]["reason"]],
        ["correct", "the check exited with 1: no"]
    );
}

/// A session that begins with `/clear`, carries a server that it never calls, and runs tests.
fn session(folder: &str) -> String {
    let tool =
        json!({"name": "mcp__wiki__find", "description": "word ".repeat(9000), "input_schema": {}});
    let user = |text: &str| json!({"type": "user", "message": {"content": text}});
    let response = |id: &str, command: &str| {
        let call =
            json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
        let usage = json!({"input_tokens": 12_000, "output_tokens": 50});
        json!({"type": "assistant", "message": {"id": id, "model": "claude-opus-5-6", "content": [call], "usage": usage}})
    };
    let rows = [
        user("<command-name>/clear</command-name>"),
        user("<system-reminder>Be good.</system-reminder>Mend the \"cart\".\nThanks"),
        json!({"type": "api-request-shape", "shape": {"system": "Be good.", "tools": [tool]}}),
        response("a", &format!("cd {folder} && cargo test cart 2>&1 | tail")),
        user("Now the rest."),
        response("b", "cargo test"),
    ];
    let line = |mut row: Value| {
        (row["sessionId"], row["cwd"], row["timestamp"]) =
            ("one".into(), folder.into(), "2026-12-01T10:00:00Z".into());
        format!("{row}\n")
    };
    rows.map(line).concat()
}

#[test]
fn an_experiment_is_private_has_no_keys_and_replaces_nothing() {
    let home = with("", "").with("WIKI_KEY", "given-later").with("WIKI_KEY_1", "given-too");
    let folder = home.path("shop").display().to_string();
    home.write(".claude/projects/-shop/one.jsonl", session(&folder));
    let server = json!({"command": "wiki", "args": ["--api-key", "sk-the-key"], "env": {"WIKI_KEY": "sk-the-key"}});
    home.write(".claude.json", json!({"mcpServers": {"wiki": server}}).to_string());

    let said = home.succeed("usage --experiment trial");
    assert!(
        said.contains("Give a `commit` to every task") && said.contains("--model claude-opus-5-6"),
        "{said}"
    );
    let tasks: Value = serde_json::from_str(&home.read("trial/tasks.json")).unwrap();
    let check = "cargo test cart || exit 1";
    assert_eq!(
        tasks,
        json!([{"id": "one", "goal": "Mend the \"cart\".\nThanks", "folder": folder, "check": check}])
    );
    let setups = home.read("trial/setups.toml");
    assert!(
        setups.contains(r#"mcp.wiki.command = ["wiki", "--api-key", "${WIKI_KEY_1}"]"#)
            && setups.contains("model = \"claude-sonnet"),
        "{setups}"
    );
    home.assert_no_file_holds("trial", "sk-the-key");
    let mode = |name| home.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["trial", "trial/tasks.json", "trial/setups.toml"].map(mode), [0o700, 0o600, 0o600]);

    home.succeed("run --setups trial/setups.toml --tasks trial/tasks.json --dry-run");
    assert!(home.fail("usage --experiment trial").contains("exists; name another folder"));
    assert!(home.fail("usage --experiment other --project nowhere").contains("no session passes"));
}

/// A folder with rows of `today` and `new`, each given as its task, its outcome and its cost.
fn report_on(rows: [Vec<(&str, &str, f64)>; 2], trials: u32) -> String {
    let home = Home::bare();
    let tasks = std::collections::BTreeSet::from_iter(rows.iter().flatten().map(|row| row.0));
    let method = |name| json!({"name": name, "invocation": "", "departures": "", "third_party": null, "versions": {}, "skill_hash": null});
    let manifest = json!({
        "v": 1, "kind": "run", "version": "0", "started": "2026-12-01T10:00:00Z", "seed": 1, "agent": "claude",
        "trials": trials, "max_turns": 9, "timeout_s": 9, "source": {}, "setups": {"file": "a", "names": ["today", "new"]},
        "methods": [method("new"), method("today")],
        "tasks": Value::from_iter(tasks.iter().map(|id| json!({"id": id, "hash": ""}))),
    });
    home.write("out/run.json", manifest.to_string());
    let mut lines = String::new();
    for (name, rows) in ["today", "new"].into_iter().zip(rows) {
        for (place, (task, outcome, cost)) in rows.iter().enumerate() {
            let trial = rows[..=place].iter().filter(|row| row.0 == *task).count();
            let cost = cost * (1.0 + 0.02 * trial as f64);
            let usage = json!({"input": 9, "cache_read": 0, "cache_write": 0, "output": 9});
            let row = json!({"v": 1, "task": task, "method": name, "agent": "claude", "trial": trial, "outcome": outcome,
                "answer": "Done.", "requests": 2, "usage": usage, "cost_usd": cost, "cold_cost_usd": cost});
            lines += &format!("{row}\n");
        }
    }
    home.write("out/trials.jsonl", lines);
    let output = home.command("report out").output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    said.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_lower_cost_is_a_win_only_if_the_work_was_done() {
    let side = |easy: (&'static str, f64), hard: (&'static str, f64)| {
        [vec![("easy", easy.0, easy.1); 5], vec![("hard", hard.0, hard.1); 5]].concat()
    };
    let (solved, failed) = (("correct", 1.0), ("wrong", 1.0));
    let cheap = ("correct", 0.5);
    let one_fewer = [vec![("hard", "wrong", 0.5)], side(cheap, cheap)[..9].to_vec()].concat();
    for (today, new, verdict) in [
        (side(solved, solved), side(cheap, cheap), "new cost 50% less"),
        (
            side(failed, failed),
            side(cheap, cheap),
            "), and solved more than today (10 of 10, against 0 of 10)",
        ),
        (
            side(solved, failed),
            side(("correct", 1.5), ("correct", 1.5)),
            "so a solved task cost less",
        ),
        (side(solved, solved), side(solved, ("wrong", 0.1)), "new is worse: it solved fewer"),
        (side(solved, solved), one_fewer, "but solved fewer (9 of 10, against 10 of 10)"),
        (
            side(solved, failed),
            side(("correct", 0.95), ("wrong", 0.1)),
            "but mostly in the trials that failed",
        ),
        (
            side(solved, solved),
            side(cheap, ("invalid", 0.5)),
            "new is worse: the check hung or crashed after 5",
        ),
        (
            side(("ungraded", 1.0), ("ungraded", 1.0)),
            side(("ungraded", 0.5), ("ungraded", 0.5)),
            "may have done less",
        ),
        (
            side(failed, failed),
            side(("wrong", 0.5), ("wrong", 0.5)),
            "error: no set-up solved anything",
        ),
    ] {
        let report = report_on([today, new], 5);
        assert!(report.contains(verdict), "no `{verdict}` in {report}");
    }
}

#[test]
fn the_advice_counts_the_trials_that_were_made_and_not_those_that_were_planned() {
    let side = |costs: [f64; 4]| costs.map(|cost| ("a", "correct", cost)).to_vec();
    let report = report_on([side([1.0, 1.3, 0.8, 1.1]), side([1.2, 0.9, 1.0, 1.4])], 500);
    let advice = regex::Regex::new(
        r"of 20% would take about (\d+) more trials, for about \$([\d.]+): .* --trials (\d+)\.",
    )
    .unwrap();
    let [more, cost, each] =
        advice.captures(&report).expect(&report).extract().1.map(|it| it.parse::<f64>().unwrap());
    assert!(more == (each - 4.0) * 2.0 && (cost / more - 1.14).abs() < 0.01, "{report}");
}
