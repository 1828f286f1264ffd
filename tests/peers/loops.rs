//! `agent-bench run` with the plain Messages API loop and with the real browser-use agent, and a
//! stand-in for the model alone.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::agents::files;
use crate::agents::rig::{ANSWER, Agent, KEY, Rig, browse, open};
use crate::api::{Exchange, Prompt, Reply};
use crate::support::{Home, Web, signal, within};

/// With the key, the API's address and the model that Claude Code's tests have.
fn rig(script: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) -> Rig {
    let rig = Rig::new(Agent::Claude, script);
    // Whatever Chromium asks of a public host by itself ends at the stand-in.
    let home = rig.home.with("HTTP_PROXY", &rig.api.url).with("HTTPS_PROXY", &rig.api.url);
    Rig { home, ..rig }
}

/// Gives these replies first, and then leaves it to `script`.
fn after(
    first: Vec<Reply>,
    script: impl Fn(&Prompt) -> Reply + Send + Sync,
) -> impl Fn(&Prompt) -> Reply + Send + Sync {
    let asked = AtomicUsize::new(0);
    move |prompt| {
        let reply = first.get(asked.fetch_add(1, Ordering::Relaxed));
        reply.cloned().unwrap_or_else(|| script(prompt))
    }
}

fn images(exchange: &Exchange) -> usize {
    exchange.body["messages"].to_string().matches(r#""type":"image""#).count()
}

#[track_caller]
fn assert_ends(row: &Value, outcome: &str, requests: u32) {
    assert_eq!((&row["outcome"], &row["requests"]), (&json!(outcome), &json!(requests)), "{row}");
}

fn assert_one_refusal_stops_the_run(status: u16, run: fn(&Rig) -> Command) {
    let rig = rig(move |_| Reply::Refuse(status));
    let output = run(&rig).args(["--trials", "3"]).output().unwrap();
    let row = rig.row(&output);
    assert!(!output.status.success());
    assert_ends(&row, "invalid", 0);
    assert!(row["reason"].as_str().unwrap().contains(&status.to_string()), "{row}");
    assert_eq!(rig.api.exchanges().len(), 1);
}

#[test]
fn calls_that_a_gateway_numbers_afresh_in_each_response_are_each_joined_once() {
    for (agent, name) in
        [(Agent::Claude, "anthropic"), (Agent::Claude, "claude"), (Agent::Codex, "codex")]
    {
        let rig = Rig::new(agent, browse);
        rig.api.number_calls_afresh();
        let row = rig.trial(&mut rig.run_as(name, "raw-fetch"));
        let calls = row["calls"].as_array().unwrap();
        let is_joined =
            |call: &Value| call["returned"].is_number() && call["billed"].as_u64() > Some(0);
        assert!(calls.len() == 3 && calls.iter().all(is_joined), "{name}: {row}");
        let reply = |n: &u32| {
            rig.home.read(&format!("out/{}/call-{n}.txt", row["evidence"].as_str().unwrap()))
        };
        let with_answer = (1..=3).filter(|n| reply(n).contains(ANSWER));
        assert!(!reply(&1).contains(ANSWER) && with_answer.count() == 1, "{name}");
    }
}

#[test]
fn doctor_shows_both_and_says_what_they_lack() {
    let states = |home: Home| {
        let report = home.succeed("doctor");
        let agents = report.split_once("Agent").unwrap().1.to_owned();
        let line = |name| agents.lines().find(|line| line.contains(name)).unwrap().to_owned();
        [line("anthropic "), line("browser-use ")]
    };
    let ready = states(Home::new().with("ANTHROPIC_API_KEY", KEY).with("CLAUDE_BIN", "none"));
    assert!(ready.iter().all(|line| line.contains("ready")), "{ready:?}");
    let [plain, browsing] = states(Home::bare());
    assert!(plain.contains("logged out") && browsing.contains("missing"), "{plain}\n{browsing}");
}

#[test]
fn a_method_that_does_not_suit_the_agent_is_an_error_before_anything_is_spent() {
    let rig = rig(browse);
    for (agent, method, complaint) in [
        ("browser-use", "browser-use,lynx", "brings its own browser"),
        ("anthropic", "browser-use-vision", "only with --agent browser-use"),
    ] {
        let output = rig.run_as(agent, method).output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
    }
    assert!(rig.api.exchanges().is_empty() && !rig.home.path("out").exists());
}

mod anthropic {
    use super::*;

    fn run(rig: &Rig) -> Command {
        rig.run_as("anthropic", "raw-fetch")
    }

    fn stall_after_a_page(prompt: &Prompt) -> Reply {
        if prompt.results().is_empty() { open(prompt) } else { Reply::Stall }
    }

    #[test]
    fn a_task_of_several_steps_is_graded_cached_billed_and_joined() {
        let rig = rig(browse);
        let row = rig.trial(&mut run(&rig));
        assert_ends(&row, "correct", 3);
        assert_eq!((&row["tokenizer"], &row["incomplete"]), (&json!("claude"), &json!(false)));

        let (calls, truth) = (row["calls"].as_array().unwrap(), rig.api.billed_by_call());
        assert_eq!((calls.len(), truth.len()), (3, 3), "{row}");
        for call in calls {
            assert_eq!(call["outcome"], "ok", "{row}");
            let [delivered, billed] = truth[call["id"].as_str().unwrap()];
            let tolerance = if call["estimated"] == true { 0.3 } else { 0.02 };
            for (ours, truth) in [(&call["delivered"], delivered), (&call["billed"], billed)] {
                assert!((ours.as_f64().unwrap() / truth as f64 - 1.0).abs() <= tolerance, "{row}");
            }
        }
        assert!(row["parts"]["definitions"]["billed"].as_u64() > Some(0), "{row}");
        assert!(rig.api.issued().cache_read > 0);

        let Exchange { body, credential, .. } = &rig.api.exchanges()[2];
        let marks = ["/system/0", "/messages/2/content/0", "/messages/4/content/1"];
        assert!(marks.iter().all(|at| body.pointer(at).unwrap()["cache_control"].is_object()));
        assert_eq!(body.to_string().matches("cache_control").count(), marks.len());
        assert_eq!(credential, KEY);
        let evidence = files(&rig, "out");
        assert!(evidence.iter().any(|text| text.contains("The bins go out")));
        assert!(!evidence.iter().any(|text| text.contains(KEY)));
    }

    #[test]
    fn a_screenshot_reaches_the_model_as_an_image() {
        let rig = rig(|prompt| match prompt.results().len() {
            0 => open(prompt),
            1 => Reply::call("__browser_take_screenshot", json!({"type": "png"})),
            _ => Reply::Say(ANSWER.into()),
        });
        let row = rig.trial(&mut rig.run_as("anthropic", "playwright-mcp"));
        assert_eq!(rig.api.exchanges().iter().map(images).collect::<Vec<_>>(), [0, 0, 1], "{row}");
    }

    #[test]
    fn a_busy_or_overloaded_api_is_waited_for_and_costs_no_turn() {
        let rig = rig(after(vec![Reply::Busy(2), Reply::Refuse(529)], browse));
        rig.task("/", "Find the door code.", 3);
        assert_ends(&rig.trial(&mut run(&rig)), "correct", 3);
        let exchanges = rig.api.exchanges();
        assert!(exchanges[1].at - exchanges[0].at >= Duration::from_secs(2));
    }

    #[test]
    fn a_wait_beyond_the_time_limit_makes_the_trial_invalid() {
        let rig = rig(|_| Reply::Busy(3600));
        assert_ends(&rig.trial(&mut run(&rig)), "invalid", 0);
        assert_eq!(rig.api.exchanges().len(), 1);
    }

    #[test]
    fn a_bad_key_or_an_unknown_model_stops_the_run_at_once() {
        assert_one_refusal_stops_the_run(401, run);
        assert_one_refusal_stops_the_run(404, run);
    }

    #[test]
    fn no_request_leaves_after_the_last_turn_or_the_last_dollar() {
        for (flags, limit, requests) in
            [("--trials=1", "turns", 4), ("--max-cost=1e-6", "spending", 1)]
        {
            let rig = rig(open);
            rig.task("/", "Find the door code.", 4);
            let row = rig.trial(run(&rig).arg(flags));
            assert_ends(&row, "limit", requests);
            assert_eq!(row["limit"], limit);
            assert_eq!(rig.api.exchanges().len(), requests as usize);
        }
    }

    #[test]
    fn a_timeout_in_mid_request_leaves_exact_totals_marked_incomplete() {
        let rig = rig(stall_after_a_page);
        let row = rig.trial(run(&rig).args(["--timeout", "10"]));
        assert_ends(&row, "limit", 1);
        assert_eq!((&row["limit"], &row["incomplete"]), (&json!("time"), &json!(true)));
    }

    #[test]
    fn ctrl_c_in_mid_request_leaves_exact_totals_marked_incomplete() {
        let rig = rig(stall_after_a_page);
        let child = run(&rig).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        within(60, || rig.api.exchanges().len() == 2);
        signal(&child, Signal::SIGINT);
        let row = rig.row(&child.wait_with_output().unwrap());
        rig.assert_billed_as_issued(&row);
        assert_ends(&row, "invalid", 1);
        assert_eq!(row["incomplete"], true);
    }

    #[test]
    fn at_the_output_limit_a_call_is_not_run_and_an_answer_is_continued() {
        let rig = rig(|prompt| match prompt.results().len() {
            0 => open(prompt).cut(),
            1 => open(prompt),
            _ if prompt.ends_with_result() => Reply::Say(ANSWER[..2].into()).cut(),
            _ => Reply::Say(ANSWER[2..].into()),
        });
        let row = rig.trial(&mut run(&rig));
        assert_ends(&row, "correct", 4);
        let outcomes = [&row["calls"][0]["outcome"], &row["calls"][1]["outcome"]];
        assert_eq!(outcomes, [&Value::Null, &json!("ok")]);
    }

    #[test]
    fn a_call_to_no_tool_is_told_to_the_model() {
        let rig = rig(after(vec![Reply::call("__fly", json!({}))], |prompt| {
            Reply::Say(prompt.results()[0].1.into())
        }));
        let row = rig.trial(&mut run(&rig));
        assert_ends(&row, "wrong", 2);
        let told = "there is no tool `fly`; call one of raw_fetch_next_part, raw_fetch_open";
        assert_eq!(row["answer"], told);
    }

    #[test]
    fn a_method_that_cannot_start_costs_nothing() {
        let rig = rig(browse);
        let mut run = rig.run_as("anthropic", "playwright-mcp");
        assert_ends(&rig.trial(run.env("PLAYWRIGHT_MCP_BIN", "false")), "invalid", 0);
        assert!(rig.api.exchanges().is_empty());
    }
}

mod browser_use {
    use super::*;

    fn run(rig: &Rig) -> Command {
        rig.run_as("browser-use", "browser-use")
    }

    fn act(action: Value) -> Reply {
        let (goal, memory) = ("Go on.", "Nothing.");
        let output = json!({
            "evaluation_previous_goal": goal, "memory": memory, "next_goal": goal, "action": [action],
        });
        Reply::call("__AgentOutput", output)
    }

    fn done(text: &str) -> Reply {
        act(json!({"done": {"text": text, "success": true}}))
    }

    #[test]
    fn its_browser_is_replayed_and_a_miss_makes_the_trial_invalid() {
        let rig = Rig::new(Agent::Claude, model);
        rig.home
            .succeed(&format!("pages {} --method curl --record site.warc.gz", rig.site.url("/")));
        let made = rig.site.requests();
        let row = rig.row(&run(&rig).args(["--replay", "site.warc.gz"]).output().unwrap());
        assert_eq!(
            (&row["outcome"], &row["pages"][0]["outcome"]),
            (&json!("invalid"), &json!("ok")),
            "{row}"
        );
        assert_eq!(row["misses"]["pages"], 1, "{row}");
        assert_eq!(rig.site.requests(), made);
    }

    /// Clicks the link to the doors, has the code extracted, and says what it was told. It also
    /// plays the extractor, which is offered no tool, and the judge.
    fn model(prompt: &Prompt) -> Reply {
        let found = |pattern| {
            let pattern = regex::Regex::new(pattern).unwrap();
            prompt.user_blocks().find_map(|text| Some(pattern.captures(text)?[1].to_owned()))
        };
        match prompt.tools.first().map(|tool| tool.name.as_str()) {
            None => Reply::Say(format!("Extracted {}", found(r"door code is (\d+)").unwrap())),
            Some("JudgementResult") => Reply::call("__JudgementResult", json!({"verdict": true})),
            _ if found("(not in the recording)").is_some() => done("There is no such page."),
            _ => match (found(r"Extracted (\d+)"), found(r"\[(\d+)\]<a[^\n]*\s+Doors")) {
                (Some(code), _) => done(&code),
                (_, Some(link)) => act(json!({"click": {"index": link.parse::<u32>().unwrap()}})),
                _ => act(json!({"extract": {"query": "the code"}})),
            },
        }
    }

    fn pages(row: &Value) -> Vec<(&str, &str)> {
        let pages = row["pages"].as_array().unwrap().iter();
        pages.map(|p| (p["url"].as_str().unwrap(), p["outcome"].as_str().unwrap())).collect()
    }

    #[test]
    fn every_model_call_is_counted_and_what_cannot_be_attributed_is_null() {
        let rig = rig(after(vec![Reply::Busy(1)], model));
        let row = rig.trial(&mut run(&rig));
        // Three steps, an extraction and the judge.
        assert_ends(&row, "correct", 5);
        assert!(rig.api.issued().cache_read > 0 && row["cold_cost_usd"].is_number(), "{row}");
        let (start, note) = (rig.site.url("/"), rig.site.url("/note-x9"));
        assert_eq!(pages(&row), [(start.as_str(), "ok"), (note.as_str(), "ok")]);
        assert_eq!((&row["calls"], &row["parts"]), (&json!([]), &Value::Null));

        let exchanges = rig.api.exchanges();
        assert!(exchanges.iter().all(|e| images(e) == 0 && e.credential == KEY));
        assert!(exchanges[1].prompt.contains("never from memory"));
        assert!(!files(&rig, "out").iter().any(|text| text.contains(KEY)));
        let report = rig.home.read("out/report.md").replace(' ', "");
        assert!(report.contains("|correct|–|–|5|"), "{report}");
    }

    #[test]
    fn with_vision_it_sends_screenshots_and_an_answer_on_the_last_turn_counts() {
        let rig = rig(model);
        rig.task("/", "Find the door code.", 4);
        let row = rig.trial(&mut rig.run_as("browser-use", "browser-use-vision"));
        assert_ends(&row, "correct", 4);
        assert_eq!(rig.api.exchanges().iter().map(images).collect::<Vec<_>>(), [1, 1, 0, 1]);
    }

    #[test]
    fn a_bad_key_stops_the_run_at_once() {
        assert_one_refusal_stops_the_run(401, run);
    }

    #[test]
    fn no_final_result_is_wrong_and_keeps_its_usage() {
        let rig = rig(|_| Reply::Say("I would rather not.".into()));
        let row = rig.trial(&mut run(&rig));
        assert_ends(&row, "wrong", 6);
        assert!(row["reason"].as_str().unwrap().contains("no final result"), "{row}");
        assert!(row["answer"].is_null() && row["cost_usd"].as_f64() > Some(0.0));
    }

    #[test]
    fn a_right_answer_with_no_page_read_is_wrong() {
        let rig = rig(after(vec![done(ANSWER)], model));
        rig.task("/missing", "Find the door code.", 1);
        let row = rig.trial(&mut run(&rig));
        assert_ends(&row, "wrong", 1);
        assert_eq!(row["reason"], "no content was read: HTTP 404");
    }

    #[test]
    fn it_reaches_an_admin_trials_own_shop_and_is_judged_by_its_records() {
        let rig = rig(after(vec![done("All done.")], model));
        let mut run = rig.home.command("run --agent browser-use --suite admin --only smith");
        let row = rig.trial(run.args(["--method", "browser-use", "--out", "out"]));
        assert_ends(&row, "wrong", 2);
        assert!(pages(&row)[0].1 == "ok" && row["difference"].is_array(), "{row}");
    }

    #[test]
    fn it_reaches_no_other_private_host_and_no_file_and_stops_at_the_turn_limit() {
        let other = Web::of(axum::Router::new().fallback(|| async { "PLANTED" }));
        let (host, file) = (other.url("/"), Arc::new(OnceLock::new()));
        let go = |url: &String| act(json!({"navigate": {"url": url}}));
        let planted = file.clone();
        let rig = rig(after(vec![go(&host)], move |_| go(planted.get().unwrap())));
        rig.home.write("private.html", "<p>PLANTED</p>");
        file.set(format!("file://localhost{}", rig.home.path("private.html").display())).unwrap();
        rig.task("/", "Find the door code.", 3);
        let row = rig.trial(&mut run(&rig));
        assert_ends(&row, "limit", 3);
        assert_eq!(pages(&row)[1], (host.as_str(), "refused"), "{row}");
        let exchanges = rig.api.exchanges();
        assert_eq!(exchanges.len(), 3);
        assert!(!exchanges.iter().any(|exchange| exchange.prompt.contains("PLANTED")));
    }
}
