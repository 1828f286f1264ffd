//! Follows the advice in the table of clients to the letter, in the pinned clients, and
//! looks for its effect in what they send.

use serde_json::{Value, json};

use super::user::{asks_for_summary, prose};
use super::{DIRECT, Reply, User, cat};
use crate::api::Exchange;
use crate::support::o200k;
use usage::sessions::clients::{Client, claude, codex};

fn action(client: &Client, name: &str, value: impl ToString) -> String {
    let actions = &client.advice.actions;
    fn among<T: Copy>(list: &[(&str, T)], key: &str) -> T {
        list.iter().find(|it| it.0 == key).unwrap().1
    }
    let action = match name.split_once('/').unwrap_or((name, "")) {
        ("model", _) => actions.model.advice,
        ("subagent_model", _) => actions.subagent_model.advice,
        ("compact", _) => actions.compact.advice,
        ("lifetime", _) => actions.lifetime.unwrap().advice,
        ("thinking", _) => actions.thinking.advice,
        ("cap", tools) => among(actions.cap, tools).advice,
        ("disable_server", start) => among(actions.disable_server, start),
        _ => panic!("no action {name}"),
    };
    action.replace("{}", &value.to_string())
}

/// What stands between "Set " and " in FILE".
fn setting<'a>(action: &'a str, file: &str) -> Option<&'a str> {
    Some(action.strip_prefix("Set ")?.split_once(&format!(" in ~/{file}"))?.0)
}

/// A user of Claude Code who has taken these actions.
fn claude_user(actions: &[(&str, &str)]) -> User {
    let (mut user, file) = (User::new(), ".claude/settings.json");
    let actions =
        Vec::from_iter(actions.iter().map(|(name, it)| action(&claude::CLIENT, name, it)));
    let exports = actions.iter().filter_map(|action| action.strip_prefix("Run: export "));
    for variable in exports.flat_map(str::split_whitespace) {
        let (name, value) = variable.split_once('=').unwrap();
        user.home = user.home.with(name, value);
    }
    let settings = Vec::from_iter(actions.iter().filter_map(|action| setting(action, file)));
    user.home.write(file, format!("{{{}}}", settings.join(",")));
    user
}

fn codex_settings(actions: &[(&str, &str)]) -> String {
    let lines = |(name, value): &(&str, &str)| {
        let action = action(&codex::CLIENT, name, value);
        let setting = setting(&action, ".codex/config.toml").unwrap();
        let (keys, value) = setting.split_once(" to ").or(setting.split_once(" = ")).unwrap();
        keys.split(" and ").map(|key| format!("{key} = {value}\n")).collect::<String>()
    };
    actions.iter().map(lines).collect()
}

fn cheaper_model(client: &Client) -> String {
    client.advice.cheaper_model.into()
}

fn prompt_tokens(exchange: &Exchange) -> u64 {
    exchange.usage.map_or(0, |it| it.input + it.cache_read + it.cache_write)
}

fn result_tokens(user: &User) -> Vec<usize> {
    let last = user.answered().pop().unwrap();
    last.prompt.results().iter().map(|(_, text)| o200k(text)).collect()
}

#[test]
fn claude_code_takes_the_effort_the_lifetime_and_the_subagents_model() {
    let sent = |user: User| {
        let task = json!({"description": "Go", "prompt": "Go.", "run_in_background": false});
        user.claude("Go.", vec![Reply::call("__Agent", task)]);
        let [main, subagent, ..] = &user.answered()[..] else { panic!("no subagent ran") };
        let lasts_an_hour = main.body.to_string().contains(r#""ttl":"1h""#);
        json!([main.body["output_config"]["effort"], lasts_an_hour, subagent.prompt.model])
    };
    let cheaper = cheaper_model(&claude::CLIENT);
    let advised = [("thinking", ""), ("lifetime", "1h"), ("subagent_model", &cheaper)];
    assert_eq!(sent(claude_user(&advised)), json!(["low", true, cheaper]));
    assert_eq!(sent(User::new()), json!(["medium", false, "claude-opus-5-6"]));
}

#[test]
fn every_kind_of_claude_codes_subagents_takes_the_cheaper_model() {
    let cheaper = cheaper_model(&claude::CLIENT);
    let own = [("inheriting", "inherit"), ("choosy", "opus")];
    for kind in ["general-purpose", "Explore", "Plan"].into_iter().chain(own.map(|it| it.0)) {
        let user = claude_user(&[("subagent_model", &cheaper)]);
        for (name, model) in own {
            let definition =
                format!("---\nname: {name}\ndescription: Helps.\nmodel: {model}\n---\nHelp.");
            user.home.write(&format!(".claude/agents/{name}.md"), definition);
        }
        let task = json!({"description": "Go", "prompt": "Go.", "subagent_type": kind, "model": "opus", "run_in_background": false});
        user.claude("Go.", vec![Reply::call("__Agent", task)]);
        let models = Vec::from_iter(user.answered().into_iter().map(|it| it.prompt.model));
        assert_eq!(models, [user.model, &cheaper, user.model], "{kind}");
    }
}

#[test]
fn codexs_subagents_take_the_cheaper_model_whatever_they_begin_with() {
    let [cheaper, dearer] = [&cheaper_model(&codex::CLIENT), "gpt-6-astra"];
    let settings = codex_settings(&[("model", dearer), ("subagent_model", cheaper)]);
    for history in ["none", "1", "all"] {
        let user = User::new();
        let task = json!({"task_name": "go", "message": "Go.", "fork_turns": history});
        user.codex(
            [&settings, DIRECT],
            "Go.",
            vec![Reply::call("collaboration__spawn_agent", task)],
        );
        assert!(user.answered().iter().any(|it| it.prompt.model == cheaper), "{history}");
    }
}

#[test]
fn claude_code_cuts_large_results() {
    let sizes = |user: User| {
        user.home.write("long.txt", prose(5300).replace(". ", ".\n"));
        user.home.write("longer.txt", prose(9000).replace(". ", ".\n"));
        let read = Reply::call("__Read", json!({"file_path": user.home.path("longer.txt")}));
        user.claude("Read.", vec![user.open(&["/tokens/9000"]), cat("long.txt"), read]);
        result_tokens(&user)
    };
    let advised = claude_user(&[("cap/mcp__*", ""), ("cap/Bash", ""), ("cap/Read", "")]);
    let [before, after] = [User::new(), advised].map(sizes);
    assert!(before.iter().all(|size| *size > 5000) && after.iter().all(|size| *size < 5000));
    assert_eq!(after.len(), 3);
}

#[test]
fn codex_takes_the_effort_the_limit_and_both_models() {
    let sent = |settings: &str| {
        let user = User::new();
        let task = json!({"task_name": "go", "message": "Go.", "fork_turns": "none"});
        let spawn = Reply::call("collaboration__spawn_agent", task);
        user.codex([settings, DIRECT], "Go.", vec![user.open(&["/tokens/8000"]), spawn]);
        let mut models = Vec::from_iter(user.answered().into_iter().map(|it| it.prompt.model));
        models.sort();
        models.dedup();
        let effort = user.answered()[0].body["reasoning"]["effort"].take();
        json!([effort, result_tokens(&user)[0] < 5500, models])
    };
    let [cheaper, dearer] = [&cheaper_model(&codex::CLIENT), "gpt-6-astra"];
    let advised = [("thinking", ""), ("cap/*", ""), ("model", dearer), ("subagent_model", cheaper)];
    assert_eq!(sent(&codex_settings(&advised)), json!(["low", true, [dearer, cheaper]]));
    assert_eq!(sent("model_reasoning_effort = 'high'"), json!(["high", false, [cheaper]]));
}

#[test]
fn codex_reviews_with_the_model_for_subagents() {
    let user = User::new();
    let settings = codex_settings(&[("subagent_model", "gpt-6-luna")]);
    user.codex([&settings, DIRECT], "review Look.", Vec::new());
    assert_eq!(user.answered()[0].prompt.model, "gpt-6-luna");
}

#[test]
fn both_compact_at_the_size_that_a_finding_names() {
    const LIMIT: u64 = 100_000;
    let value = |client: &Client| (LIMIT + client.compaction.early_by).to_string();
    let pages = |user: &User| {
        [vec![user.open(&["/tokens/8000"]); 9], vec![user.open(&["/tokens/1500"]); 22]].concat()
    };
    let (claude, codex) = (claude_user(&[("compact", &value(&claude::CLIENT))]), User::new());
    claude.claude("Read.", pages(&claude));
    codex.codex(
        [&codex_settings(&[("compact", &value(&codex::CLIENT))]), DIRECT],
        "Read.",
        pages(&codex),
    );
    for user in [claude, codex] {
        let (asking, others): (Vec<_>, Vec<_>) =
            user.answered().into_iter().partition(|it| asks_for_summary(&it.prompt));
        let longest = others.iter().map(prompt_tokens).max().unwrap();
        assert!(asking.len() == 1 && longest.abs_diff(LIMIT) < LIMIT / 20, "{longest}");
    }
}

#[test]
fn claude_code_has_every_slash_command_that_is_advised() {
    let started = User::new().run("claude", "-p Go. --output-format stream-json --verbose", vec![]);
    let started: Value = serde_json::from_str(started.lines().next().unwrap()).unwrap();
    let advice = format!("{:?}", claude::CLIENT.advice.actions);
    let words = advice.split([' ', ',']).filter_map(|word| word.strip_prefix('/'));
    // A session without a terminal lacks this one. Its twin on the command line is tried below.
    let words = words.filter(|command| *command != "plugin");
    let commands = Vec::from_iter(words);
    let known = super::list(&started["slash_commands"]);
    assert!(
        commands.len() > 3 && commands.iter().all(|it| known.contains(&json!(it))),
        "{known:?}"
    );
}

/// What `usage` tells this user to do about the servers that were never called.
fn removal(user: &User) -> String {
    let usage: Value = serde_json::from_str(&user.home.succeed("usage --all --json")).unwrap();
    let mut findings = super::list(&usage["findings"]).iter();
    let finding = findings.find(|it| it["id"].as_str().unwrap().ends_with("unused-servers"));
    finding.unwrap_or_else(|| panic!("{usage}"))["action"].as_str().unwrap().into()
}

#[test]
fn both_remove_every_unused_server_by_the_command_that_a_finding_gives() {
    const NAMES: [&str; 2] = ["chrome-devtools", "my_docs"];
    for client in ["claude", "codex"] {
        let (mut user, ours) = (User::new(), env!("CARGO_BIN_EXE_agent-bench"));
        let args = ["serve", "--method", "reader,oc,admin-api", "--admin-url", "127.0.0.1:9"];
        if client == "claude" {
            for name in NAMES {
                user.run(
                    client,
                    &format!("mcp add {name} -- {ours} {}", args.join(" ")),
                    Vec::new(),
                );
            }
            user.servers = &["bench"];
            user.claude("Go.", vec![user.open(&["/tokens/10"])]);
        } else {
            let entry = |name| {
                format!(
                    "[mcp_servers.{name}]\ncommand = '{ours}'\nargs = {args:?}\nrequired = true\n{DIRECT}\n"
                )
            };
            let more = format!("{DIRECT}\n{}", NAMES.map(entry).concat());
            user.codex(["", &more], "Go.", vec![user.open(&["/tokens/10"])]);
        }
        let listed = || NAMES.map(|name| user.run(client, "mcp list", Vec::new()).contains(name));
        assert_eq!(listed(), [true; 2]);
        let action = removal(&user);
        user.run("sh", &format!("-c '{}'", action.strip_prefix("Run: ").unwrap()), Vec::new());
        assert_eq!(listed(), [false; 2], "{action}");
    }
}

#[test]
fn a_plugins_server_goes_with_its_plugin() {
    let mut user = User::new();
    let installed = std::path::Path::new(env!("CARGO_BIN_EXE_agent-bench")).parent().unwrap();
    let path = format!("{}:{}", installed.display(), std::env::var("PATH").unwrap());
    (user.servers, user.home) = (&[], user.home.with("PATH", path));
    let plugin = |command: &str| user.run("claude", &format!("plugin {command}"), Vec::new());
    let is_offered = || {
        user.claude("Go.", Vec::new());
        user.answered().pop().unwrap().prompt.tools.iter().any(|it| it.name.contains("reader_open"))
    };
    plugin(&format!("marketplace add '{}'", env!("CARGO_MANIFEST_DIR")));
    plugin("install agent-bench@agent-bench");
    assert!(is_offered());
    assert_eq!(
        removal(&user),
        action(&claude::CLIENT, "disable_server/plugin_", "agent-bench_web")
    );
    // This is what /plugin does in a session.
    plugin("disable agent-bench");
    assert!(!is_offered());
}

#[test]
fn thinking_is_found_in_a_codex_session_only_if_its_effort_was_above_low() {
    for model in
        ["gpt-6.2-sol", "gpt-6.3-astra", "gpt-6-sol", "gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.5"]
    {
        let user = User::new();
        user.codex([&format!("model = '{model}'"), DIRECT], "Go.", Vec::new());
        // The stand-in does not think, so the rollout is given some thinking.
        let files = walkdir::WalkDir::new(user.home.path(".codex/sessions")).into_iter().flatten();
        let rollout = std::fs::read_to_string(files.last().unwrap().path()).unwrap();
        let thinking = regex::regex!(r#""output_tokens":\d+,"reasoning_output_tokens":0"#);
        let counts = r#""output_tokens":9000,"reasoning_output_tokens":8000"#;
        user.home.write("thought.jsonl", thinking.replace_all(&rollout, counts).as_bytes());
        let is_advised =
            user.home.succeed("usage thought.jsonl --all").contains("Thinking in Codex");
        assert_eq!(is_advised, user.answered()[0].body["reasoning"]["effort"] != "low", "{model}");
    }
}

#[test]
fn a_new_installation_begins_with_what_findings_assume() {
    let (mut claude, codex) = (User::new(), User::new());
    (claude.servers, claude.home) = (&[], claude.home.with("ENABLE_TOOL_SEARCH", "true"));
    claude.claude("Hello.", Vec::new());
    codex.codex(["", "enabled = false"], "Hello.", Vec::new());
    for (client, user, tokenizer) in
        [(&claude::CLIENT, claude, "claude"), (&codex::CLIENT, codex, "o200k")]
    {
        let assumed = client.advice.fresh_opening.unwrap();
        user.home.write("prompt.txt", user.answered()[0].prompt.text());
        let sent = user.home.succeed(&format!("count prompt.txt --tokenizer {tokenizer}"));
        assert!(
            assumed.abs_diff(sent.trim().parse().unwrap()) < 1000,
            "{} sends {sent}",
            client.id
        );
    }
}
