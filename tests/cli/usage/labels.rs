//! The bill by repository, branch, pull request, skill, subagent, hook and memory file.

use serde_json::{Value, json};

use super::files::*;
use super::{home, usage};
use crate::support::Home;

/// Each group's count, after checking that groups of requests add up to the total.
fn groups(home: &Home, flags: &str) -> Value {
    let usage = usage(home, flags);
    let groups = usage["groups"].as_array().unwrap();
    if groups.iter().all(|it| it["prompts"].is_u64()) {
        let billed: u64 = groups.iter().map(|it| it["billed"].as_u64().unwrap()).sum();
        assert_eq!(billed, usage["billed"], "{flags}");
    }
    groups.iter().map(|it| (it["name"].as_str().unwrap(), it["count"].clone())).collect()
}

/// A session in a folder. Each word is a request on that branch, or with `#` a link to a pull request.
fn work(home: &Home, name: &str, folder: &str, steps: &str) {
    let rows = steps.split(' ').zip(0..).flat_map(|(step, n)| match step.strip_prefix('#') {
        Some(number) => vec![json!({"type": "pr-link", "prRepository": "team/app", "prNumber": number.parse::<u64>().unwrap()})],
        None => {
            let response = with(answer([1000 + 30 * n, 0, 10]), "/message/id", format!("{name}{n}"));
            vec![user("Go."), with(response, "/gitBranch", step)]
        }
    });
    let rows = Vec::from_iter(rows.map(|row| with(row, "/cwd", folder)));
    home.write(&format!(".claude/projects/p/{name}.jsonl"), transcript(name, &rows));
}

#[test]
fn clones_and_worktrees_are_one_repository_even_after_they_are_deleted() {
    let home = home();
    let git = |command: &str| {
        let mut git = home.program("git", command);
        assert!(git.env("PATH", std::env::var("PATH").unwrap()).output().unwrap().status.success());
    };
    for (folder, remote) in [
        ("one", "git@example.com:team/app.git"),
        ("two", "https://me:hunter2@example.com/team/app"),
        ("app", "https://example.com/other/app"),
    ] {
        git(&format!("init -q {folder}"));
        git(&format!("-C {folder} remote add origin {remote}"));
    }
    git("-C one -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first");
    git("-C one worktree add -q ../elsewhere");
    git("clone -q one copy");
    for (name, folder) in ["one", "two", "elsewhere", "one/.claude/worktrees/gone", "app", "copy"]
        .into_iter()
        .enumerate()
    {
        work(&home, &format!("s{name}"), home.path(folder).to_str().unwrap(), "main");
    }
    home.write(
        ".claude/projects/p/plain.jsonl",
        transcript("plain", &[user("Hi."), answer([900, 0, 1])]),
    );
    let expected = json!({"team/app": 5, "other/app": 1, "none": 1});
    assert_eq!(groups(&home, "--by repo"), expected);
    assert_eq!(
        ["team/app", "./elsewhere", "app", "none"]
            .map(|it| usage(&home, &format!("--repo {it}"))["requests"].take()),
        [5, 5, 6, 1]
    );

    home.succeed("usage --export me.jsonl --as me");
    assert!(!home.read("me.jsonl").contains("hunter2"));
    ["one", "two", "elsewhere", "app"]
        .into_iter()
        .for_each(|it| std::fs::remove_dir_all(home.path(it)).unwrap());
    assert_eq!(
        [groups(&home, "--by repo"), groups(&home, "me.jsonl --by repo --person me")],
        [expected.clone(), expected]
    );
}

#[test]
fn a_pull_request_has_its_branch_in_every_session_and_the_work_that_led_to_it() {
    let home = home();
    work(&home, "a", "/src/app", "main fix fix #7 fix #7 main docs #8 main");
    work(&home, "b", "/clones/app", "fix main spike");
    work(&home, "c", "/src/other", "fix");
    assert_eq!(groups(&home, "--by pr"), json!({"team/app#7": 5, "team/app#8": 2, "none": 4}));
    assert_eq!(groups(&home, "--by branch"), json!({"main": 4, "fix": 5, "docs": 1, "spike": 1}));
    for name in ["7", "'#7'", "app#7", "https://example.com/team/app/pull/7/files"] {
        assert_eq!(groups(&home, &format!("--pr {name} --by session")), json!({"a": 4, "b": 1}));
    }
    assert_eq!(
        groups(&home, "--branch fix --by repo --by month"),
        json!({"team/app / 2026-03": 4, "other / 2026-03": 1})
    );
    assert_eq!(usage(&home, "")["pull_requests"], 2);
    // A subagent's file is read last, but this one ran before the first was opened.
    let own = |row| {
        with(
            with(with(at("12:02", row), "/isSidechain", true), "/agentId", "x"),
            "/gitBranch",
            "main",
        )
    };
    let rows =
        transcript("a", &[user("Look."), answer([500, 0, 1])].map(own)).replace("\"a-", "\"x-");
    home.write(".claude/projects/p/a/subagents/agent-x.jsonl", rows);
    assert_eq!(groups(&home, "--by pr --subagent '(unnamed)'"), json!({"team/app#7": 1}));
    std::fs::remove_dir_all(home.path(".claude/projects/p/a")).unwrap();
    home.succeed("usage --forget --subagent '(unnamed)'");
    assert!(home.fail("usage --branch fox").contains("`usage --by branch` lists the names"));
    assert!(home.fail("usage --by day --by pr --by repo").contains("at most two"));
    assert!(home.succeed("usage --csv --by repo --by branch").contains(",team/app,spike\n"));

    home.succeed("usage --forget --branch docs");
    std::fs::remove_dir_all(home.path(".claude/projects/p")).unwrap();
    assert_eq!(groups(&home, "--by pr"), json!({"team/app#7": 5, "none": 5}));
}

#[test]
fn a_skill_costs_the_requests_under_it_and_a_subagent_has_the_kind_that_its_call_asked_for() {
    let under = |row| with(row, "/attributionSkill", "ops:deploy");
    let home = home_with(&[
        user("Go."),
        call_with("s", "Skill", json!({"skill": "ops:deploy"}), [1000, 0, 10]),
        result("s", "Launching"),
        under(call_with("t", "Task", json!({"subagent_type": "Explore"}), [1030, 1000, 10])),
        with(result("t", "Found."), "/toolUseResult", json!({"agentId": "x"})),
        under(answer([1060, 1030, 10])),
    ]);
    for (id, prompt) in [("x", 500), ("orphan", 600)] {
        let rows = [user("Look."), answer([prompt, 0, 10])]
            .map(|it| with(with(it, "/isSidechain", true), "/agentId", id));
        home.write(
            &format!(".claude/projects/p/a/subagents/agent-{id}.jsonl"),
            transcript("a", &rows).replace("\"a-", &format!("\"{id}-")),
        );
    }
    assert_eq!(groups(&home, "--by skill"), json!({"ops:deploy": 2, "none": 3}));
    assert_eq!(groups(&home, "--by subagent"), json!({"Explore": 1, "(unnamed)": 1, "none": 3}));
    assert_eq!(usage(&home, "--skill deploy")["billed"], 1040 + 1070);
    assert_eq!(usage(&home, "--subagent none")["requests"], 3);
}

#[test]
fn only_what_the_user_wrote_is_a_prompt() {
    let queued = |prompt| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}});
    let report = Report::of_claude(&[
        user("<command-name>/model</command-name>"),
        user("<local-command-stdout>Set.</local-command-stdout>"),
        user("<div> is not closed."),
        call("Bash", [1000, 0, 10]),
        result("Bash", "ok"),
        queued("And the footer."),
        queued("<task-notification>Done.</task-notification>"),
        answer([1200, 1000, 10]),
        user("[Request interrupted by user]"),
        user("<command-message>deploy</command-message>"),
        with(user("The skill's text."), "/isMeta", true),
        answer([1300, 1200, 10]),
    ]);
    assert_eq!(report.json["prompts"], 3);
}

#[test]
fn each_hook_and_each_memory_file_has_its_part_of_the_clients_notes() {
    let attached = |attachment: Value, sent: Option<usize>| {
        let rendered = sent.map(|tokens| json!([{"content": text(tokens)}]));
        json!({"type": "attachment", "attachment": attachment, "rendered": rendered})
    };
    let file = |path, tokens| json!({"path": path, "content": text(tokens)});
    let ran = |command| {
        attached(
            json!({"type": "hook_success", "hookName": "PostToolUse:Bash", "content": "", "command": command, "stdout": "{\"additionalContext\":1}"}),
            None,
        )
    };
    let home = home_with(&[
        user("Go."),
        attached(
            json!({"type": "instructions", "files": [file("/p/CLAUDE.md", 9000), file("/me/CLAUDE.md", 1000)]}),
            Some(10_000),
        ),
        call_with("c", "Bash", json!({"command": "ls"}), [20_000, 0, 0]),
        result("c", "ok"),
        ran("python3 /p/lint.py --token hunter2.sh"),
        ran("\"$DIR/notify\" hunter2.py"),
        attached(
            json!({"type": "hook_additional_context", "hookName": "PostToolUse:Bash", "content": [text(3000), text(1000)]}),
            Some(4000),
        ),
        with(answer([24_014, 20_000, 0]), "/timestamp", "2026-04-01T12:00:00Z"),
    ]);
    let billed = |flags: &str, place: usize| {
        usage(&home, flags)["groups"][place]["billed"].as_f64().unwrap()
    };
    assert_eq!(
        groups(&home, "--by hook"),
        json!({"PostToolUse:Bash (lint.py)": 1, "PostToolUse:Bash (notify)": 1})
    );
    assert!((billed("--by hook", 0) / 3000.0 - 1.0).abs() < 0.01);
    assert!((billed("--by memory", 0) / billed("--by memory", 1) - 9.0).abs() < 0.1);
    // It was added in March, and paid for in April too.
    let by_month = "--by month --by memory --memory /p/";
    assert_eq!(
        groups(&home, by_month),
        json!({"2026-03 / /p/CLAUDE.md": 1, "2026-04 / /p/CLAUDE.md": 0})
    );
    assert_eq!(billed(by_month, 0) + billed(by_month, 1), billed("--by memory", 0));

    let (alone, whole) = (usage(&home, "--hook lint"), usage(&home, "--what-if without-hook=lint"));
    assert_eq!(micro(&alone["cost_usd"]), micro(&whole["what_if"][0]["saving_usd"]));
    let report = home.succeed("usage");
    let screen = Vec::from_iter(report.lines().take(40)).join("\n");
    assert!(
        screen.contains("Cut /p/CLAUDE.md") && screen.contains("PostToolUse (lint.py)"),
        "{screen}"
    );
    assert!(!report.contains("hunter2"));
    assert!(home.fail("usage --by hook --by command").contains("cannot combine"));
}

#[test]
fn sessions_without_a_title_of_their_own_can_be_told_apart() {
    let home = home();
    for (name, hour, title) in [
        ("a", 9, None),
        ("b", 10, None),
        ("c", 11, Some("Daily check")),
        ("d", 12, Some("Daily check")),
    ] {
        let mut rows = vec![with(
            with(at(&format!("{hour:02}:00"), answer([1000 + hour, 0, 1])), "/cwd", "/app"),
            "/gitBranch",
            "fix",
        )];
        rows.extend(title.map(|it| json!({"type": "ai-title", "aiTitle": it})));
        home.write(&format!("s/{name}.jsonl"), transcript(name, &rows));
    }
    let report = home.succeed("usage s --by session");
    for title in [
        "Mar 1 09:00 app@fix",
        "Mar 1 10:00 app@fix",
        "Mar 1 11:00 Daily check",
        "Mar 1 12:00 Daily check",
    ] {
        assert!(report.contains(title), "{report}");
    }
}
