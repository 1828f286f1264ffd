//! Real clients and tools, ended or fed at their worst.

use std::process::Stdio;

use nix::sys::signal::Signal::{SIGINT, SIGKILL, SIGTERM};
use serde_json::json;

use crate::agents::rig::{Agent, Rig, open};
use crate::api::Reply;
use crate::support::readers::Reader;
use crate::support::{Web, signal, within};

/// Opens the task's page in a browser, and then thinks for ever.
fn stalling(agent: Agent) -> Rig {
    Rig::new(agent, |prompt| if prompt.results().is_empty() { open(prompt) } else { Reply::Stall })
}

#[test]
fn killing_a_run_ends_its_agent_and_its_browser() {
    for agent in [Agent::Claude, Agent::Codex] {
        let rig = stalling(agent);
        let mut run = rig.run("playwright-mcp").spawn().unwrap();
        assert!(within(90, || rig.api.exchanges().len() == 2));
        run.kill().unwrap();
        run.wait().unwrap();
        rig.home.assert_nothing_left();
        assert!(
            rig.home
                .read("out/evidence/playwright-mcp--1--door.1/ledger.jsonl")
                .contains("browser_navigate")
        );
    }
}

#[test]
fn ending_the_client_ends_the_server_and_its_browser() {
    for ending in [SIGINT, SIGTERM, SIGKILL] {
        let (rig, web) = (stalling(Agent::Claude), Web::new());
        let server = json!({"command": env!("CARGO_BIN_EXE_agent-bench"), "args": ["serve", "--method", "playwright-mcp", "--allowed-only", "--allow-host", web.host], "alwaysLoad": true});
        rig.home.write("servers.json", json!({"mcpServers": {"bench": server}}).to_string());
        let arguments = format!(
            "--mcp-config servers.json --allowedTools mcp__bench --model claude-opus-5-6 -p 'Open {}'",
            web.url("/")
        );
        let mut client = rig
            .home
            .program("claude", &arguments)
            .env("CLAUDE_CODE_TMPDIR", rig.home.path("own"))
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        assert!(within(90, || rig.api.exchanges().len() == 2));
        signal(&client, ending);
        client.wait().unwrap();
        rig.home.assert_nothing_left();
        assert!(
            rig.home.read(".agent-bench/ledger.jsonl").contains(r#""tool":"browser_navigate""#)
        );
    }
}

#[test]
fn a_password_in_a_tasks_url_is_not_in_the_evidence() {
    for agent in [Agent::Claude, Agent::Codex] {
        let rig = Rig::new(agent, |prompt| match prompt.results().len() {
            0 => Reply::call(
                "raw_fetch_open",
                json!({"url": prompt.task().split_whitespace().find(|word| word.contains("sesame"))}),
            ),
            _ => Reply::Say(format!("You said: {}", prompt.task())),
        });
        rig.home
            .write("tasks.json", rig.home.read("tasks.json").replace("://", "://me:sesame-pass@"));
        assert_eq!(rig.trial(&mut rig.run("raw-fetch"))["calls"][0]["outcome"], "ok");
        rig.home.assert_no_file_holds("out", "sesame");
    }
}

#[test]
fn text_tools_survive_a_drip_a_bomb_and_deep_markup() {
    for (method, nested) in [("curl", "<div><div>"), ("lynx", "deep down"), ("w3m", "deep down")] {
        let mut reader = Reader::new(method, "--max-bytes 1000000 --call-timeout 4");
        reader.open("/drip").assert("error", "timed out");
        reader.open("/bomb").assert("error", "--");
        reader.open("/nested").assert("ok", nested);
        reader.open("/").assert("ok", "otter");
    }
}

#[test]
fn lynx_is_stopped_long_before_a_large_bomb_has_unpacked() {
    Reader::new("lynx", "--max-bytes 5000000").open("/big-bomb").assert("error", "--max-bytes");
}

/// These two would wait on the page until the deadline, which this test does not live to see.
#[test]
fn a_browser_does_not_wait_for_a_page_that_was_cut_off() {
    for method in ["agent-browser", "playwright-html"] {
        let mut reader = Reader::new(method, "--max-bytes 200000 --call-timeout 9000");
        reader.open("/endless").assert("error", "--max-bytes");
        reader.open("/").assert("ok", "otter");
    }
}

#[test]
fn an_answer_without_a_page_behind_it_is_never_correct() {
    let rig = Rig::new(Agent::Claude, |_| {
        Reply::Say(format!("lynx is not installed, but it may be {}", crate::agents::rig::ANSWER))
    });
    assert_eq!(
        rig.trial(&mut rig.run("lynx"))["reason"],
        "no content was read: no page was opened"
    );
}
