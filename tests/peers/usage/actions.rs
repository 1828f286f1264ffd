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
        ("subagent_model", _) => actions.subagent_model.advice,
        ("compact", _) => actions.compact.advice,
        ("lifetime", _) => actions.lifetime.unwrap().advice,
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
        format!(
            "{}\n",
            setting(&action(&codex::CLIENT, name, value), ".codex/config.toml").unwrap()
        )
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
fn claude_code_takes_the_lifetime() {
    let lasts_an_hour = |user: User| {
        user.claude("Go.", Vec::new());
        user.answered()[0].body.to_string().contains(r#""ttl":"1h""#)
    };
    assert_eq!([claude_user(&[("lifetime", "1h")]), User::new()].map(lasts_an_hour), [true, false]);
}

#[test]
fn only_the_named_kind_of_claude_codes_subagents_takes_the_cheaper_model() {
    let (user, cheaper) = (User::new(), cheaper_model(&claude::CLIENT));
    let advice = action(&claude::CLIENT, "subagent_model", &cheaper).replace("{kind}", "Explore");
    let [line, file] =
        regex::regex!(r#"Put "(.*)" in ~/(\S+),"#).captures(&advice).unwrap().extract().1;
    user.home
        .write(file, format!("---\nname: Explore\ndescription: Searches.\n{line}\n---\nSearch."));
    let start = |kind| {
        let task = json!({"description": "Go", "prompt": "Go.", "subagent_type": kind, "run_in_background": false});
        [Reply::call("__Agent", task), Reply::Say("Done.".into())]
    };
    user.claude("Go.", ["Explore", "Plan"].map(start).concat());
    let models = Vec::from_iter(user.answered().into_iter().map(|it| it.prompt.model));
    assert_eq!(models, [user.model, &cheaper, user.model, user.model, user.model]);
}

/// The action asks the model to name one, since no setting reaches just one kind.
#[test]
fn codex_spawns_a_subagent_with_the_model_that_the_call_or_the_set_up_names() {
    let cheaper = cheaper_model(&codex::CLIENT);
    let setup = codex::CLIENT.advice.actions.subagent_model.setup.unwrap().replace("{}", &cheaper);
    let task = json!({"task_name": "go", "message": "Go.", "fork_turns": "none"});
    let mut naming = task.clone();
    naming["model"] = cheaper.clone().into();
    for (settings, task) in [("", naming), (setup.trim_start_matches("settings."), task)] {
        let (user, settings) = (User::new(), format!("model = 'gpt-6-astra'\n{settings}"));
        user.codex(
            [&settings, DIRECT],
            "Go.",
            vec![Reply::call("collaboration__spawn_agent", task)],
        );
        assert!(user.answered().iter().any(|it| it.prompt.model == cheaper), "{settings}");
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
fn codex_cuts_large_results() {
    let is_cut = |settings: &str| {
        let user = User::new();
        user.codex([settings, DIRECT], "Go.", vec![user.open(&["/tokens/8000"])]);
        result_tokens(&user)[0] < 5500
    };
    assert_eq!([&codex_settings(&[("cap/*", "")]), ""].map(is_cut), [true, false]);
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
