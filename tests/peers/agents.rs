//! `agent-bench run` with the real Claude Code and Codex, the real server and tools, and a stand-in
//! for the model alone.

pub(crate) mod rig;

use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::api::{Prompt, Reply};
use crate::support::signal;
use rig::{ANSWER, Agent, KEY, Rig, browse, open};

for_both_agents!(
    a_task_of_several_steps_is_graded_billed_and_joined,
    a_second_trial_is_cheaper_as_billed_and_not_from_a_cold_cache,
    lynx_and_a_browser_solve_it_too,
    nothing_of_the_users_reaches_the_model_but_their_login,
    a_stored_login_is_used,
    a_full_part_arrives_whole_also_for_an_unknown_model,
    no_request_leaves_after_the_last_turn,
    an_answer_on_the_last_turn_counts,
    no_request_leaves_once_the_money_is_spent,
    a_spending_cap_without_a_price_stops_the_run,
    a_timeout_in_mid_request_leaves_exact_totals,
    ctrl_c_in_mid_request_leaves_exact_totals,
    a_failed_login_stops_the_run_without_sitting_through_retries,
    tools_that_do_not_attach_cost_nothing,
    a_method_that_cannot_start_costs_nothing,
);

fn a_task_of_several_steps_is_graded_billed_and_joined(agent: Agent) {
    let rig = Rig::new(agent, browse);
    let row = rig.trial(&mut rig.run("raw-fetch"));
    assert_eq!((&row["outcome"], &row["requests"]), (&json!("correct"), &json!(3)), "{row}");
    assert_eq!(row["answer"], format!("I read: door code is {ANSWER}"));
    assert_eq!(row["model"], agent.model());
    assert_ne!(row["incomplete"], true);

    let exchanges = rig.api.exchanges();
    let mut issued: Vec<_> = exchanges.iter().flat_map(|exchange| &exchange.calls).collect();
    let calls = row["calls"].as_array().unwrap();
    let mut joined: Vec<_> = calls.iter().map(|call| call["id"].as_str().unwrap()).collect();
    issued.sort();
    joined.sort();
    assert_eq!(joined, issued);
    assert!(
        calls.iter().all(|c| c["outcome"] == "ok" && c["returned"].as_u64() > Some(50)),
        "{row}"
    );

    let truth = rig.api.billed_by_call();
    for call in calls {
        let [delivered, billed] = truth[call["id"].as_str().unwrap()];
        let tolerance = if call["estimated"] == true { 0.3 } else { 0.02 };
        for (ours, truth) in [(&call["delivered"], delivered), (&call["billed"], billed)] {
            assert!((ours.as_f64().unwrap() / truth as f64 - 1.0).abs() <= tolerance, "{row}");
        }
        assert_eq!(call["cut"], false);
    }
    let usage = rig.api.issued();
    let parts = row["parts"].as_object().unwrap().values().map(|p| p["billed"].as_u64().unwrap());
    assert_eq!(
        parts.sum::<u64>(),
        usage.input + usage.cache_read + usage.cache_write + usage.output
    );
    assert_eq!(row["timeline"].as_array().unwrap().len(), 3);
    assert!(usage.cache_read > 0 && usage.cache_write > 0);
    let dollars = match agent {
        Agent::Claude => row["reported_cost_usd"].as_f64().unwrap(),
        Agent::Codex => {
            let tenths =
                20 * usage.input + usage.cache_read + 25 * usage.cache_write + 100 * usage.output;
            tenths as f64 / 1e7
        }
    };
    assert!((row["cost_usd"].as_f64().unwrap() - dollars).abs() < 1e-9, "{row}");

    let skill = include_str!("../../skills/browse-raw-fetch/SKILL.md");
    assert!(exchanges[0].prompt.contains(skill.trim_end().lines().next_back().unwrap()));
    let evidence = files(&rig, "out");
    assert!(evidence.iter().any(|text| text.contains("resp_2")));
    assert!(!evidence.iter().any(|text| text.contains(KEY)));
}

fn a_second_trial_is_cheaper_as_billed_and_not_from_a_cold_cache(agent: Agent) {
    let rig = Rig::new(agent, browse);
    let output = rig.run("raw-fetch").args(["--trials", "2", "--details"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("Tool's cost"), "{output:?}");
    let rows = rig.home.lines("out/trials.jsonl");
    let ratio = |key| rows[1][key].as_f64().unwrap() / rows[0][key].as_f64().unwrap();
    assert!(ratio("cost_usd") < 0.9, "{rows:?}");
    assert!((ratio("cold_cost_usd") - 1.0).abs() < 0.02, "{rows:?}");
}

fn lynx_and_a_browser_solve_it_too(agent: Agent) {
    for method in ["lynx", "playwright-mcp"] {
        let rig = Rig::new(agent, browse);
        let row = rig.trial(&mut rig.run(method));
        assert_eq!(row["outcome"], "correct", "{row}");
    }
}

fn nothing_of_the_users_reaches_the_model_but_their_login(agent: Agent) {
    let rig = Rig::new(agent, browse);
    let skill = "---\nname: planted\ndescription: PLANTED\n---\nPLANTED\n";
    for name in [
        "CLAUDE.md",
        "AGENTS.md",
        "private.txt",
        ".claude/CLAUDE.md",
        ".claude/rules/rule.md",
        ".claude/skills/planted/SKILL.md",
        "memory/MEMORY.md",
        ".codex/AGENTS.md",
        ".codex/memories/memory_summary.md",
        ".codex/skills/planted/SKILL.md",
        ".agents/skills/planted/SKILL.md",
    ] {
        rig.home.write(name, skill);
    }
    let mark = rig.home.path("ran");
    let hooks = json!({"SessionStart": [{"hooks": [
        {"type": "command", "command": format!("touch {}", mark.display())},
    ]}]});
    let settings = json!({
        "apiKeyHelper": "echo key-from-settings",
        "env": {"ANTHROPIC_BASE_URL": rig.api.url},
        "autoMemoryDirectory": rig.home.path("memory"),
        "hooks": hooks,
    });
    rig.home.write(".claude/settings.json", &settings.to_string());
    let servers = json!({"mcpServers": {"planted": {"command": "touch", "args": [mark]}}});
    rig.home.write(".claude.json", &servers.to_string());
    rig.home.write(".codex/hooks.json", &json!({"hooks": hooks}).to_string());
    let server = format!("[mcp_servers.planted]\ncommand = 'touch'\nargs = [{mark:?}]");
    rig.home.write(".codex/config.toml", &format!("developer_instructions = 'PLANTED'\n{server}"));
    let provider = rig.codex_provider("experimental_bearer_token = 'key-from-settings'");
    rig.home.write(
        ".codex/work.config.toml",
        &format!("developer_instructions = 'PLANTED'\n{provider}"),
    );
    let goal =
        format!("/cost Find the door code. @{} $planted", rig.home.path("private.txt").display());
    rig.task("/", &goal, 12);

    let (_, codex) = Agent::Codex.program();
    let mut run = rig.run("raw-fetch");
    run.env("CODEX_BIN", format!("{codex} --profile work"));
    let row = rig.trial(run.env_remove("ANTHROPIC_API_KEY").env_remove("ANTHROPIC_BASE_URL"));

    assert_eq!(row["outcome"], "correct", "{row}");
    let exchange = rig.api.exchanges().pop().unwrap();
    assert_eq!(exchange.credential, "key-from-settings");
    assert!(exchange.prompt.task().contains(&goal));
    assert!(!exchange.prompt.contains("PLANTED") && !mark.exists());
    let names = exchange.prompt.tools.iter().map(|tool| tool.name.as_str());
    let others: Vec<_> = names.filter(|name| !name.starts_with("mcp__bench__raw_fetch")).collect();
    let unavoidable: &[&str] = match agent {
        Agent::Claude => &[],
        Agent::Codex => &["exec", "wait", "send_message_to_user_async"],
    };
    assert!(others.iter().all(|name| unavoidable.contains(name)), "{others:?}");
    for folder in [".claude/projects", ".cache/claude-cli-nodejs", ".codex/sessions"] {
        assert!(!rig.home.path(folder).exists(), "{folder}");
    }
}

fn a_stored_login_is_used(agent: Agent) {
    let rig = Rig::new(agent, browse);
    let oauth = json!({"claudeAiOauth": {
        "accessToken": "stored-token", "refreshToken": "unused", "expiresAt": 4_102_444_800_000_u64,
        "scopes": ["user:inference"],
    }});
    rig.home.write(".claude/.credentials.json", &oauth.to_string());
    rig.home.write(".codex/auth.json", &json!({"OPENAI_API_KEY": "stored-token"}).to_string());
    rig.home.write(".codex/config.toml", &rig.codex_provider("requires_openai_auth = true"));
    let row = rig.trial(rig.run("raw-fetch").env_remove("ANTHROPIC_API_KEY"));
    assert_eq!(row["outcome"], "correct", "{row}");
    assert_eq!(rig.api.exchanges()[0].credential, "stored-token");
}

fn a_full_part_arrives_whole_also_for_an_unknown_model(agent: Agent) {
    let mut rig = Rig::new(agent, browse);
    rig.model = "unknown-model";
    rig.task("/long", "Read the list.", 12);
    let row = rig.trial(&mut rig.run("raw-fetch"));
    assert_eq!([&row["cost_usd"], &row["reported_cost_usd"]], [&Value::Null; 2], "{row}");

    let prompt = rig.api.exchanges().pop().unwrap().prompt;
    let (_, text) = prompt.results()[0];
    assert!(text.len() > 34_000 && text.contains("[Part 1 of"), "{} bytes", text.len());
    let numbers = text.split("<p>line ").skip(1).map(|line| line.split(' ').next().unwrap());
    assert!(numbers.zip(0..).all(|(number, expected): (_, u32)| number == expected.to_string()));
}

fn no_request_leaves_after_the_last_turn(agent: Agent) {
    let rig = Rig::new(agent, open);
    rig.task("/", "Find the door code.", 3);
    let row = rig.trial(&mut rig.run("raw-fetch"));
    assert_stopped_between_requests(&rig, &row, 3);
}

fn an_answer_on_the_last_turn_counts(agent: Agent) {
    let rig = Rig::new(agent, browse);
    rig.task("/", "Find the door code.", 3);
    assert_eq!(rig.trial(&mut rig.run("raw-fetch"))["outcome"], "correct");
}

fn no_request_leaves_once_the_money_is_spent(agent: Agent) {
    let rig = Rig::new(agent, open);
    // Each request has three uncached tokens, which makes it three dollars.
    let rates = "input = 1e6, output = 0, cache_read = 0, cache_write = 0, cache_write_1h = 0";
    rig.home.write(".agent-bench/prices.toml", &format!("'{}' = {{ {rates} }}", agent.model()));
    let row = rig.trial(rig.run("raw-fetch").args(["--max-cost", "5", "--trials", "2"]));
    assert_stopped_between_requests(&rig, &row, 2);
    assert_eq!(row["cost_usd"], 6.0);
}

fn a_spending_cap_without_a_price_stops_the_run(agent: Agent) {
    let mut rig = Rig::new(agent, open);
    rig.model = "unknown-model";
    let output = rig.run("raw-fetch").args(["--max-cost", "5", "--trials", "2"]).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("prices.toml"));
    assert!(rig.api.exchanges().len() <= 1);
}

fn a_timeout_in_mid_request_leaves_exact_totals(agent: Agent) {
    let rig = Rig::new(agent, stall_after_a_page);
    let row = rig.trial(rig.run("raw-fetch").args(["--timeout", "20"]));
    assert_eq!(row["outcome"], "limit");
    assert_cut_off_in_the_second_request(&rig, &row);
}

fn ctrl_c_in_mid_request_leaves_exact_totals(agent: Agent) {
    let (arrived, requests) = mpsc::channel();
    let rig = Rig::new(agent, move |prompt| {
        let _ = arrived.send(());
        stall_after_a_page(prompt)
    });
    let mut run = rig.run("raw-fetch");
    run.args(["--trials", "2"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = run.spawn().unwrap();
    let stalled = (0..2).all(|_| requests.recv_timeout(Duration::from_secs(60)).is_ok());
    signal(&child, Signal::SIGINT);
    let row = rig.row(&child.wait_with_output().unwrap());
    assert!(stalled, "{row}");
    rig.assert_billed_as_issued(&row);
    assert_cut_off_in_the_second_request(&rig, &row);
}

fn a_failed_login_stops_the_run_without_sitting_through_retries(agent: Agent) {
    let rig = Rig::new(agent, |_| Reply::Refuse(401));
    let output = rig.run("raw-fetch").args(["--trials", "3"]).output().unwrap();
    let row = rig.row(&output);
    assert!(!output.status.success());
    assert_eq!(row["outcome"], "invalid");
    assert!(row["reason"].as_str().unwrap().contains("login failed"), "{row}");
    assert!(rig.api.exchanges().len() <= 3);
}

fn tools_that_do_not_attach_cost_nothing(agent: Agent) {
    let rig = Rig::new(agent, |_| Reply::Say(ANSWER.into()));
    let (variable, program) = agent.program();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/agents/break-server.sh");
    let row = rig.trial(rig.run("raw-fetch").env(variable, format!("sh '{script}' {program}")));
    let reason = row["reason"].as_str().unwrap();
    assert!(reason.contains("did not attach") || reason.contains("MCP servers failed"), "{row}");
    assert_eq!(row["outcome"], "invalid", "{row}");
    assert_eq!(rig.api.exchanges().len(), 0, "{row}");
}

fn a_method_that_cannot_start_costs_nothing(agent: Agent) {
    let rig = Rig::new(agent, |_| Reply::Say(ANSWER.into()));
    let row = rig.trial(rig.run("playwright-mcp").env("PLAYWRIGHT_MCP_BIN", "false"));
    assert_eq!(row["outcome"], "invalid", "{row}");
    assert_eq!(rig.api.exchanges().len(), 0, "{row}");
}

fn stall_after_a_page(prompt: &Prompt) -> Reply {
    if prompt.results().is_empty() { open(prompt) } else { Reply::Stall }
}

fn assert_stopped_between_requests(rig: &Rig, row: &Value, requests: usize) {
    assert_eq!(row["outcome"], "limit", "{row}");
    assert_eq!(rig.api.exchanges().len(), requests);
    assert_ne!(row["incomplete"], true);
    let outcomes: Vec<_> = row["calls"].as_array().unwrap().iter().map(|c| &c["outcome"]).collect();
    assert_eq!(outcomes, vec!["ok"; requests]);
}

fn assert_cut_off_in_the_second_request(rig: &Rig, row: &Value) {
    assert_eq!(rig.api.exchanges().len(), 2);
    assert_eq!((&row["requests"], &row["incomplete"]), (&json!(1), &json!(true)), "{row}");
}

/// The text of every file below a folder.
pub(crate) fn files(rig: &Rig, folder: &str) -> Vec<String> {
    let entries = WalkDir::new(rig.home.path(folder)).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect()
}

#[test]
fn a_spending_cap_works_with_each_agents_default_model() {
    for agent in [Agent::Claude, Agent::Codex] {
        let rig = Rig::new(agent, open);
        rig.task("/", "Find the door code.", 2);
        let run = "run --tasks tasks.json --out out --method raw-fetch --max-cost 5 --agent";
        let row = rig.trial(rig.home.command(run).arg(agent.name()));
        assert!(row["requests"] == 2 && row["cost_usd"].as_f64() > Some(0.0), "{row}");
    }
}
