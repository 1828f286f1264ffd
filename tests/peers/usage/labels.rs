//! Hooks, memory files, skills, subagents and branches in sessions of the real clients, against what
//! the stand-in billed with and without them.

use serde_json::{Value, json};

use super::user::prose;
use super::{DIRECT, Reply, User, cat, list, named, number};

/// About 7 kB.
const HOOK: usize = 1400;
const MEMORY: usize = 9000;
const SKILL: &str = "---\nname: deploy\ndescription: Deploys.\n---\nDeploy it well.";

fn hooks(user: &User) -> String {
    let output = json!({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": prose(HOOK)}});
    user.home.write("lint.json", output.to_string());
    user.home.write("lint.sh", "cat lint.json");
    json!({"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "sh lint.sh"}]}]}})
        .to_string()
}

fn json(user: &User, flags: &str) -> Value {
    serde_json::from_str(&user.home.succeed(&format!("usage --json {flags}"))).unwrap()
}

/// `work` runs a session with the hook and with the memory file, if it is told to. What `usage` gives
/// each must be what the session was billed less without it.
fn are_named_and_measured(work: impl Fn(&User, bool, bool), names: [&str; 2]) {
    let [both, no_hook, no_memory] =
        [(true, true), (false, true), (true, false)].map(|(hook, memory)| {
            let user = User::new();
            work(&user, hook, memory);
            user
        });
    let billed = |user: &User| number(&user.usage()["billed"]);
    for (by, without) in [("hook", no_hook), ("memory", no_memory)] {
        let groups = json(&both, &format!("--by {by}"));
        let ours: f64 = list(&groups["groups"]).iter().map(|it| number(&it["billed"])).sum();
        let error = ours / (billed(&both) - billed(&without)) - 1.0;
        println!("{by}: off by {:.1}%", 100.0 * error);
        assert!(error.abs() < 0.1, "{by}: {error}");
    }
    let report = both.home.succeed("usage");
    let screen = report.split("What each tool cost").next().unwrap().trim_end();
    assert!(
        screen.lines().count() <= 40 && screen.lines().all(|it| it.chars().count() <= 80),
        "{screen}"
    );
    assert!(names.iter().all(|name| screen.contains(name)), "{screen}");
}

#[test]
fn claude_codes_hook_and_memory_file_are_on_the_first_screen_with_what_they_cost() {
    let work = |user: &User, hook, memory| {
        let hooks = hooks(user);
        user.home.write(".claude/settings.json", if hook { &hooks } else { "{}" });
        user.home.write("CLAUDE.md", prose(if memory { MEMORY } else { 1 }));
        user.claude(
            "Go.",
            ["/tokens/900", "/prose", "/markup", "/numbers"].map(|it| user.open(&[it])).into(),
        );
    };
    are_named_and_measured(work, ["PostToolUse (lint.sh)", "A large CLAUDE.md"]);
}

#[test]
fn codexs_hook_and_memory_file_are_on_the_first_screen_with_what_they_cost() {
    let work = |user: &User, hook, memory| {
        let hooks = hooks(user);
        user.home.write(".codex/hooks.json", if hook { &hooks } else { "{}" });
        user.home.write("AGENTS.md", prose(if memory { 5000 } else { 1 }));
        let replies = ["/tokens/900", "/prose", "/markup", "/numbers"].map(|it| user.open(&[it]));
        user.codex(["", DIRECT], "--dangerously-bypass-hook-trust Go.", replies.into());
    };
    are_named_and_measured(work, ["PostToolUse hook", "A large AGENTS.md"]);
}

#[test]
fn both_name_the_repository_the_branch_the_skill_and_the_subagent() {
    let user = User::new();
    let git = "git init -q -b fix && git remote add origin git@example.com:team/app.git && \
               git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first";
    user.run("sh", &format!("-c '{git}'"), Vec::new());
    user.home.write(".claude/skills/deploy/SKILL.md", SKILL);
    user.home.write(".codex/skills/deploy/SKILL.md", SKILL);
    let task = json!({"description": "Go", "prompt": "Go.", "subagent_type": "Explore", "run_in_background": false});
    let replies = vec![
        cat("missing.txt"),
        Reply::call("__Bash", json!({"command": "rm -r anything"})),
        Reply::call("__Skill", json!({"skill": "deploy"})),
        Reply::call("__Agent", task),
    ];
    user.run(
        "claude",
        "-p Go. --allowedTools 'Agent,Skill,Bash(cat:*)' --permission-mode dontAsk",
        replies,
    );
    user.run("claude", "-p Next. -c", Vec::new());
    let thread = user.codex(["", DIRECT], "'Go $deploy'", vec![user.open(&["/tokens/10"])]);
    user.codex(["", DIRECT], &format!("resume {thread} Next."), Vec::new());

    let count =
        |flags: &str, name: &str| named(&json(&user, flags), "groups", name)["count"].clone();
    assert_eq!(count("--by repo --by branch", "team/app / fix"), user.answered().len());
    assert_eq!(count("--by subagent", "Explore"), 1);
    // Claude Code's are the call of the subagent, the subagent's own request, and the answer.
    assert_eq!(
        ["claude", "codex"].map(|it| count(&format!("--by skill --agent {it}"), "deploy")),
        [3, 2]
    );
    let usage = user.usage();
    assert_eq!([&usage["prompts"], &usage["waste"][0]["requests"]], [4, 2]);
}

#[test]
fn a_skill_that_only_the_user_starts_leaves_the_list() {
    let advice = usage::sessions::clients::claude::CLIENT.advice.actions.skill_list;
    let is_listed = |line: &str| {
        let user = User::new();
        user.home.write(
            ".claude/skills/deploy/SKILL.md",
            SKILL.replace("name:", &format!("{line}\nname:")),
        );
        user.claude("Go.", Vec::new());
        user.answered()[0].prompt.contains("deploy: Deploys.")
    };
    assert_eq!(["", advice.split('"').nth(1).unwrap()].map(is_listed), [true, false]);
}

#[test]
fn codexs_failures_repeats_and_polls_are_found_in_its_scripts() {
    let user = User::answering(|prompt| {
        let (_, last) = prompt.results().pop()?;
        let session = regex::regex!(r#"session_id\W+(\d+)"#).captures(last)?;
        Some(Reply::Script(format!(
            "text(await tools.write_stdin({{session_id: {}, chars: \"\"}}))",
            &session[1]
        )))
    });
    let run = |command: &str| {
        Reply::Script(format!(
            "text(await tools.exec_command({{cmd: {command:?}, yield_time_ms: 1000}}))"
        ))
    };
    let replies = [
        "cat missing.txt",
        "cat numbers.txt",
        "cat numbers.txt",
        "tail -f /dev/null & sleep 3; kill $!",
    ]
    .map(run);
    user.codex(["sandbox_mode = 'danger-full-access'", ""], "Go.", replies.into());
    let usage = user.usage();
    let first = |row: &Value| json!([row["requests"], row["sources"][0]["name"]]);
    let waste = Value::from_iter(list(&usage["waste"]).iter().map(first));
    assert_eq!(waste, json!([[1, "cat"], [1, "cat"], [1, "tail"], [0, null]]));
}
