//! Follows each agent's advice to the letter, and looks for its effect in what the agent sends.

use serde_json::{Value, json};

use super::rig::{Agent, Rig, WITH_SERVER, asks_for_summary, offers_server};
use crate::api::Exchange;
use crate::support::o200k;
use crate::usage::compactions;
use crate::usage::user::prose;

for_each_agent!(
    takes_the_limit_and_the_subagents_model,
    drops_the_server,
    compacts_at_the_size_that_a_finding_names,
);

/// Of the models that the agents are set up with.
const WINDOW: u64 = 1_000_000;

impl Rig {
    /// Does what "Set … in FILE" says.
    fn follow(&self, advice: &str, value: impl ToString) {
        let (value, model) = (value.to_string(), self.agent.model());
        let tokens: u64 = value.parse().unwrap_or_default();
        let advice = advice
            .replace("{}", &value)
            .replace("{share}", &format!("{:.3}", tokens as f64 / 1_048_576.0))
            .replace(": N}", &format!(": {}}}", WINDOW - tokens))
            .replace("MODEL", model);
        let (settings, file) = advice.strip_prefix("Set ").unwrap().split_once(" in ~/").unwrap();
        let (file, notes) = file.split_once(", ").unwrap_or((file, ""));
        let is_under = |key: &str| notes.contains(key) && self.user.home.read(file).contains(key);
        let settings = match settings.split_once(" on ") {
            Some((setting, server)) if self.agent == Agent::Pi => {
                json!({"mcpServers": {server: object(setting)}})
            }
            Some((_, server)) if is_under(r#""servers""#) => {
                let (setting, _) = notes.strip_prefix("or ").unwrap().split_once(" if ").unwrap();
                json!({"mcp": {"servers": {server: object(setting)}}})
            }
            Some((setting, server)) => json!({"mcp": {server: object(setting)}}),
            None if is_under(r#""providers""#) => {
                object(&settings.replace("provider", "providers"))
            }
            None => object(settings),
        };
        self.set(file, settings);
    }

    /// Whether our server is offered to the model, once it has had the time to start.
    fn has_server(&self) -> bool {
        self.run("", "Wait.", vec![self.agent.shell(&["sleep 3"])]);
        self.saved().last().unwrap().prompt.text().contains("raw_fetch_open")
    }
}

fn object(fields: &str) -> Value {
    serde_json::from_str(&format!("{{{fields}}}")).unwrap()
}

fn takes_the_limit_and_the_subagents_model(agent: Agent) {
    let (rig, advice) = (Rig::new(agent), &agent.client().advice);
    rig.user.home.write("project/long.txt", prose(7000).replace(". ", ".\n"));
    let sent = || {
        let before = rig.saved().len();
        let large = vec![agent.shell(&["cat long.txt"]), rig.open("/tokens/7000")];
        rig.run("", WITH_SERVER, [large, agent.delegate(agent.shell(&["true"]))].concat());
        let saved = rig.saved().split_off(before);
        let (last, helper) =
            (saved.last().unwrap(), saved.iter().find(|it| it.prompt.task().contains("Help.")));
        // Those before them are of waiting for the server.
        let first =
            saved.iter().find(|it| offers_server(&it.prompt)).unwrap().prompt.results().len();
        let results = last.prompt.results().split_off(first);
        let is_cut = |place: usize| o200k(results[place].1) < 5000;
        json!({
            "models": [last.prompt.model, helper.map(|it| &it.prompt.model)],
            "cut": [is_cut(0), is_cut(1)],
        })
    };
    let mut expected = sent();
    // pi cuts a server's results at 20 kB in any case.
    assert_eq!(expected["cut"], json!([false, agent == Agent::Pi]));
    assert_ne!(expected["models"][1], advice.cheaper_model);

    if agent != Agent::Pi {
        // That of Gemini CLI is in no subagent's file.
        let by_kind: Value =
            serde_json::from_str(&rig.user.home.succeed("usage --json --by subagent")).unwrap();
        let kind = if agent == Agent::Gemini {
            "generalist"
        } else {
            by_kind["groups"][1]["name"].as_str().unwrap()
        };
        rig.follow(
            &advice.actions.subagent_model.advice.replace("{kind}", kind),
            advice.cheaper_model,
        );
        expected["models"][1] = advice.cheaper_model.into();
    }
    for (place, tools) in [agent.shell_tool(), "mcp__*"].into_iter().enumerate() {
        if let Some((_, cap)) = advice.actions.cap.iter().find(|it| it.0 == tools) {
            rig.follow(cap.advice, "");
            expected["cut"][place] = true.into();
        }
    }
    assert_eq!(sent(), expected);
}

fn drops_the_server(agent: Agent) {
    let (rig, advice) = (Rig::new(agent), &agent.client().advice);
    rig.follow(advice.actions.remove_server, "bench");
    assert!(!rig.has_server());
}

#[test]
fn opencode_2_takes_the_advice_in_settings_that_were_written_for_version_1() {
    let mut rig = Rig::new(Agent::OpenCode1);
    rig.agent = Agent::OpenCode2;
    assert!(rig.has_server());
    rig.follow(rig.agent.client().advice.actions.remove_server, "bench");
    assert!(!rig.has_server());
    assert_compacts(&rig, "Read.");
}

fn compacts_at_the_size_that_a_finding_names(agent: Agent) {
    let rig = Rig::new(agent);
    assert_compacts(&rig, WITH_SERVER);
    let usage = rig.usage();
    rig.assert_attributed(&usage);
    // The results that a compaction keeps are still their tools'.
    let billed: f64 =
        usage["tools"].as_array().unwrap().iter().filter_map(|it| it["billed"].as_f64()).sum();
    let results = |it: &Exchange| {
        it.prompt.results().iter().map(|it| crate::support::o200k(it.1)).sum::<usize>()
    };
    let carried: usize = rig.saved().iter().map(results).sum();
    println!("{agent:?}: {billed} billed for {carried}");
    assert!((billed / carried as f64 - 1.0).abs() < 0.03, "{billed} for {carried}");
}

fn assert_compacts(rig: &Rig, task: &str) {
    const LIMIT: u64 = 60_000;
    let (agent, client) = (rig.agent, rig.agent.client());
    rig.follow(client.advice.actions.compact.advice, LIMIT + client.compaction.early_by);
    // Gemini CLI ends a turn in which a call is repeated.
    let read = |(n, tokens): (usize, usize)| {
        let text = format!("File {n}:{}", prose(tokens).replace(". ", ".\n"));
        rig.user.home.write(&format!("project/{n}.txt"), text);
        agent.shell(&[&format!("cat {n}.txt")])
    };
    let mut replies = Vec::from_iter(
        [[6000; 7].as_slice(), &[1800; 12]].concat().into_iter().enumerate().map(read),
    );
    // Gemini CLI only summarises what came before one of the user's messages.
    let later = replies.split_off(7);
    rig.run("", task, replies);
    rig.run(agent.resume(), task, later);

    let answered = rig.user.answered();
    let before = answered.iter().take_while(|it| !asks_for_summary(&it.prompt));
    let sizes =
        before.filter_map(|it| it.usage).map(|it| it.input + it.cache_read + it.cache_write);
    let longest = sizes.max().unwrap();
    println!("{agent:?} compacted after a prompt of {longest}");
    assert!(longest.abs_diff(LIMIT) < LIMIT / 20, "{longest}");
    assert_eq!(compactions(&rig.usage()), 1);
}

#[test]
fn pi_keeps_its_cache_for_as_long_as_is_advised() {
    let advice = Agent::Pi.client().advice.actions.lifetime.unwrap().advice;
    for (length, is_long) in [("long", true), ("short", false)] {
        let (mut rig, advice) = (Rig::new(Agent::Pi), advice.replace("{length}", length));
        let (name, value) = advice.strip_prefix("Run: export ").unwrap().split_once('=').unwrap();
        rig.user.home = rig.user.home.with(name, value);
        rig.run("", "Go.", Vec::new());
        let Exchange { body, usage, .. } = rig.saved().remove(0);
        let mark: &Value = &body["system"][0]["cache_control"];
        assert_eq!((mark.is_object(), mark["ttl"] == "1h"), (true, is_long));
        let written = usage.unwrap().cache_write;
        let for_an_hour = &rig.usage()["sessions"][0]["timeline"][0]["cache_write_1h"];
        assert_eq!(*for_an_hour, if is_long { written } else { written / 3 });
    }
}
