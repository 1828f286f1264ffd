//! `usage` on sessions of the real pi, OpenCode 1 and 2, and Gemini CLI, found in their usual places.

/// Makes a test for each agent of each function.
macro_rules! for_each_agent {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::usage::others::rig::Agent;

            #[test]
            fn pi() {
                super::$test(Agent::Pi);
            }

            #[test]
            fn opencode_1() {
                super::$test(Agent::OpenCode1);
            }

            #[test]
            fn opencode_2() {
                super::$test(Agent::OpenCode2);
            }

            #[test]
            fn gemini() {
                super::$test(Agent::Gemini);
            }
        }
    )*};
}

mod actions;
mod fixtures;
mod opencode;
mod rig;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{list, named, number};
use crate::api::{Exchange, Usage};
use rig::{Agent, Rig, WITH_SERVER, asks_for_summary};

for_each_agent!(parallel_calls_a_cut_result_a_server_a_subagent_and_a_fork_count_once);

impl Rig {
    /// The total and the number of these requests, as `usage` should give them.
    fn truth(&self, exchanges: &[Exchange]) -> Value {
        let mut total: Usage = exchanges.iter().filter_map(|it| it.usage).sum();
        if self.agent == Agent::Gemini {
            total.input += std::mem::take(&mut total.cache_write);
        }
        // To compact in mid-turn pi asks for two summaries, and saves only their sum.
        let summarises = |it: &Exchange| self.agent == Agent::Pi && asks_for_summary(&it.prompt);
        let requests = exchanges.iter().dedup_by(|a, b| summarises(a) && summarises(b)).count();
        json!({"total": total, "requests": requests})
    }

    /// The figures, after checking them against what was issued.
    fn usage(&self) -> Value {
        let usage = self.user.home.succeed("usage --json --timeline --top 99");
        let usage: Value = serde_json::from_str(&usage).unwrap();
        assert_eq!(totals(&usage), self.truth(&self.saved()), "{usage}");
        let skipped = ["unreadable_lines", "unknown_rows", "failures", "unread"];
        assert_eq!(json!(skipped.map(|key| &usage["skipped"][key])), json!([0, 0, [], []]));
        let remainder = number(&named(&usage, "other", "remainder")["billed"]);
        let remainder = 100.0 * remainder / number(&usage["billed"]);
        println!("{:?}: the remainder is {remainder:.2}%", self.agent);
        assert!(remainder.abs() < 1.0, "{usage}");
        usage
    }

    /// Holds what each response's results delivered to 2% together, and to 30% each. A result that
    /// arrives together with a summary has no count of its own either, and is held to 10%.
    fn assert_attributed(&self, usage: &Value) {
        let truth = self.user.api.billed_by_call();
        // Gemini CLI puts the tool's name before an id.
        let ours = |id: &str| {
            let is_it = |call: &&Value| call["id"].as_str().unwrap().ends_with(id);
            let calls = list(&usage["calls"]).iter().filter(is_it);
            calls.filter_map(|call| call["delivered"].as_f64()).sum::<f64>()
        };
        let mut misses = Vec::new();
        let mut check = |what: &str, ids: &[String], tolerance: f64| {
            let sent: u64 = ids.iter().map(|id| truth[id][0]).sum();
            let delivered: f64 = ids.iter().map(|id| ours(id)).sum();
            let error = 100.0 * (delivered / sent as f64 - 1.0);
            let line = format!("{:?} {what} {ids:?}: {sent}, off by {error:.2}%", self.agent);
            println!("{line}");
            // A notice of a few words cannot be told from what comes with it.
            let is_near = if sent < 50 { delivered < 50.0 } else { error.abs() <= tolerance };
            misses.extend((!is_near).then_some(line));
        };
        for (Exchange { mut calls, .. }, next) in self.user.answered().into_iter().tuple_windows() {
            calls.retain(|id| truth.contains_key(id));
            match calls.len() {
                0 => {}
                1 if asks_for_summary(&next.prompt) => check("with a summary", &calls, 10.0),
                1 => check("alone", &calls, 2.0),
                _ => {
                    check("group", &calls, 2.0);
                    calls.chunks(1).for_each(|id| check("share", id, 30.0));
                }
            }
        }
        assert!(misses.is_empty() && !truth.is_empty(), "{misses:#?}\n{usage}");
    }
}

fn totals(usage: &Value) -> Value {
    json!({"total": usage["total"], "requests": usage["requests"]})
}

fn parallel_calls_a_cut_result_a_server_a_subagent_and_a_fork_count_once(agent: Agent) {
    let rig = Rig::new(agent);
    let replies = vec![
        agent.shell(&["cat prose.txt"]),
        agent.shell(&["cat prose.txt", "cat markup.txt", "cat numbers.txt"]),
        rig.open("/markup"),
        agent.shell(&["cat large.txt"]),
    ];
    rig.run("", WITH_SERVER, [replies, agent.delegate(agent.shell(&["cat numbers.txt"]))].concat());
    rig.run(agent.resume(), WITH_SERVER, vec![agent.shell(&["cat markup.txt"])]);

    let usage = rig.usage();
    let sessions = list(&usage["sessions"]);
    assert_eq!(sessions.len(), if agent == Agent::Pi { 1 } else { 2 });
    assert!(sessions.iter().map(|it| &it["id"]).all_equal(), "{usage}");
    assert!(sessions.iter().all(|it| it["project"] == json!(rig.user.home.path("project"))));
    assert_eq!(
        Vec::from_iter(list(&usage["cut"]).iter().map(|it| &it["argument"])),
        ["cat large.txt"]
    );
    assert_eq!(named(&usage, "tools", "mcp__bench__raw_fetch_open")["calls"], 1);

    let fork = match agent {
        Agent::Pi => format!("--fork {}", sessions[0]["file"]),
        Agent::OpenCode1 | Agent::OpenCode2 => format!("--fork --session {}", sessions[0]["id"]),
        // It has no fork, but makes a new session of another's file.
        Agent::Gemini => {
            let files = sessions.iter().map(|it| it["file"].to_string());
            format!("--session-file {}", files.filter(|it| it.contains("/session-")).join(""))
        }
    };
    rig.run(&fork, WITH_SERVER, vec![agent.shell(&["cat numbers.txt"])]);
    assert!(rig.saved().last().unwrap().prompt.contains("cat large.txt"));
    let usage = rig.usage();
    assert_eq!(list(&usage["sessions"]).len(), sessions.len() + 1);
    rig.assert_attributed(&usage);
    let billed: f64 = list(&usage["tools"]).iter().map(|tool| number(&tool["billed"])).sum();
    let carried: u64 = rig.user.api.billed_by_call().values().map(|it| it[1]).sum();
    assert!((billed / carried as f64 - 1.0).abs() < 0.02, "{billed} for {carried}");
}
