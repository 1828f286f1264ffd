//! Which tool gets the tokens, in each of the ways in which real sessions are not tidy.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::files::*;
use super::{home, lines, usage};

const CLIENT: &str = "client notes and reminders";
const OUTPUT: &str = "model output";

impl Report {
    #[track_caller]
    fn assert_exact(&self, tool: &str, delivered: u64) {
        let row = self.row(tool);
        assert_eq!([&row["delivered"], &row["estimated"]], [delivered, 0], "{row}");
    }

    #[track_caller]
    fn assert_estimated(&self, tool: &str, delivered: RangeInclusive<u64>) {
        let row = self.row(tool);
        assert!(delivered.contains(&row["delivered"].as_u64().unwrap()), "{row}");
        assert_eq!(row["estimated"], 1, "{row}");
    }

    #[track_caller]
    fn assert_billed(&self, name: &str, tokens: RangeInclusive<u64>) {
        assert!(tokens.contains(&self.billed(name)), "{}", self.row(name));
        assert_eq!(self.billed("remainder"), 0);
    }
}

/// `Small` gives 5,012 tokens and `Large` 20,012, so that the next prompt is 45,184 long.
fn two_reads() -> Vec<Value> {
    vec![
        user("Go."),
        call("Small", [20_000, 0, 80]),
        result("Small", &text(5000)),
        call("Large", [25_092, 20_000, 80]),
        result("Large", &text(20_000)),
    ]
}

fn after_two_reads(rows: &[Value]) -> Report {
    Report::of_claude(&[&two_reads(), rows].concat())
}

/// A result of two letters, then `between`, then a prompt that has grown by so many tokens.
fn after_a_tiny_result(between: &[Value], growth: u64) -> Report {
    let before = [user("Go."), call("Bash", [20_000, 0, 80]), result("Bash", "ok")];
    Report::of_claude(&[&before, between, &[answer([20_080 + growth, 20_000, 5])]].concat())
}

fn attachment(fields: Value) -> Value {
    json!({"type": "attachment", "attachment": fields})
}

#[test]
fn an_attachment_without_its_rendered_text_takes_what_the_result_beside_it_leaves() {
    let file = attachment(json!({"type": "edited_text_file", "snippet": text(3000)}));
    let report = after_a_tiny_result(&[file], 4013);
    report.assert_estimated("Bash", 12..=15);
    report.assert_billed(CLIENT, 3998..=4001);
}

#[test]
fn the_worked_example_in_the_docs_comes_out() {
    let report = Report::of_claude(&[
        user("Go."),
        call("Read", [20_000, 0, 80]),
        result("Read", &text(5000)),
        call("Bash", [25_092, 20_000, 80]),
        result("Bash", "ok"),
        attachment(json!({"type": "edited_text_file", "snippet": text(3500)})),
        answer([29_185, 25_092, 5]),
    ]);
    report.assert_exact("Read", 5012);
    report.assert_estimated("Bash", 14..=14);
    report.assert_billed(CLIENT, 3999..=3999);
    for row in ["Read 1 $0.0338", "Read 5k 10k"] {
        assert!(report.text.contains(row), "{row}: {}", report.text);
    }
}

#[test]
fn a_sum_of_tokens_is_marked_as_an_estimate_if_one_of_its_calls_is() {
    let file = attachment(json!({"type": "edited_text_file", "snippet": text(3500)}));
    let report = Report::of_claude(&[
        user("Go."),
        call("mcp__files__read", [20_000, 0, 80]),
        result("mcp__files__read", &text(5000)),
        call("mcp__shell__run", [25_092, 20_000, 80]),
        result("mcp__shell__run", "ok"),
        file,
        answer([29_185, 25_092, 5]),
    ]);
    for row in ["files 1 5k 10k", "shell 1 ~14 ~14", "mcp__shell__run ~14 ~14"] {
        assert!(report.text.contains(row), "{row}: {}", report.text);
    }
}

#[test]
fn an_attachment_that_is_never_sent_leaves_a_result_exact() {
    let hook = attachment(json!({"type": "hook_success", "content": "", "stdout": text(900)}));
    after_a_tiny_result(&[hook], 13).assert_exact("Bash", 13);
}

#[test]
fn text_that_is_in_no_row_is_the_clients() {
    let report = after_a_tiny_result(&[], 2300);
    report.assert_estimated("Bash", 12..=18);
    report.assert_billed(CLIENT, 2282..=2288);
}

#[test]
fn a_response_with_a_placeholder_count_is_model_output_and_makes_the_cost_a_lower_bound() {
    let write = with(call("Write", [20_000, 0, 1]), "/message/stop_reason", Value::Null);
    let write = with(write, "/message/content/0/input", json!({"content": text(3000)}));
    let report = Report::of_claude(&[
        user("Go."),
        write,
        result("Write", "ok"),
        answer([23_093, 20_000, 5]),
    ]);
    report.assert_estimated("Write", 12..=15);
    report.assert_billed(OUTPUT, 3080..=3090);
    assert_eq!([&report.json["total"]["output"], &report.json["uncounted"]["responses"]], [6, 1]);
    assert_eq!(report.row(OUTPUT)["lower_bound"], true);
    assert!(report.text.contains("Claude Code saved 1 response before"), "{}", report.text);
}

#[test]
fn a_microcompaction_removes_just_the_results_that_it_names() {
    let cleared = json!({"type": "system", "subtype": "microcompact_boundary",
        "microcompactMetadata": {"compactedToolIds": ["Small"]}});
    let report = after_two_reads(&[
        call("Bash", [45_184, 25_092, 80]),
        result("Bash", "ok"),
        cleared,
        answer([40_287, 20_000, 5]),
    ]);
    assert_eq!(["Small", "Large"].map(|tool| report.billed(tool)), [2 * 5012, 2 * 20_012]);
    report.assert_billed("Bash", 12..=15);
}

#[test]
fn a_rewind_cuts_the_prompt_back_to_the_row_that_it_names() {
    let report = after_two_reads(&[
        answer([45_184, 25_092, 5]),
        user("More."),
        call("Abandoned", [45_194, 45_184, 80]),
        result("Abandoned", &text(3000)),
        answer([48_286, 45_194, 5]),
        with(user("Instead."), "/parentUuid", "a-5"),
        answer([45_195, 0, 5]),
    ]);
    let billed = ["Small", "Large", "Abandoned"].map(|tool| report.billed(tool));
    assert_eq!(billed, [5 * 5012, 4 * 20_012, 3012]);
}

#[test]
fn a_change_of_tokenizer_rescales_all_that_the_prompt_holds() {
    for (model, prompt, factor) in [("gpt-5.5", 33_900, 0.75), ("claude-opus-4-7", 58_750, 1.3)] {
        let switched = with(answer([prompt, 0, 5]), "/message/model", model);
        let report = after_two_reads(&[answer([45_184, 25_092, 5]), user("More."), switched]);
        let billed = (20_012.0 * (1.0 + factor)) as u64;
        report.assert_billed("Large", billed - 20..=billed + 20);
        report.assert_billed("user text", 0..=30);
    }
}

#[test]
fn a_tool_is_billed_for_its_results_however_often_the_tokenizer_changes() {
    let (mut rows, mut carried) = (vec![user("Go.")], 0);
    for n in 0..600 {
        let (model, tenths) = if n / 5 % 2 == 0 { (CLAUDE, 10) } else { ("claude-opus-4-7", 13) };
        let response = call("Read", [(9000 + 532 * n) * tenths / 10, 0, 2 * tenths]);
        let response = with(response, "/message/content/0/id", n.to_string());
        rows.extend([with(response, "/message/model", model), result(&n.to_string(), &text(500))]);
        carried += 512 * n * tenths / 10;
    }
    let report = Report::of_claude(&rows);
    report.assert_billed("Read", carried * 97 / 100..=carried * 103 / 100);
}

#[test]
fn a_loss_with_no_marker_scales_what_the_cache_does_not_vouch_for() {
    let report =
        after_two_reads(&[answer([45_184, 25_092, 5]), user("More."), answer([35_184, 25_092, 5])]);
    assert_eq!(report.billed("Small"), 3 * 5012);
    report.assert_billed("Large", 30_000..=30_100);
    report.assert_estimated("Large", 20_012..=20_012);
}

/// A subagent whose `Grep` gives 3,012 tokens.
fn subagent() -> [Value; 4] {
    let rows = [
        user("Look."),
        call("Grep", [9000, 0, 80]),
        result("Grep", &text(3000)),
        answer([12_092, 9000, 5]),
    ];
    rows.map(|row| with(with(row, "/isSidechain", true), "/agentId", "helper"))
}

fn parent(between: &[Value]) -> String {
    let before = [user("Go."), call("Task", [20_000, 0, 80])];
    let after = [result("Task", &text(500)), answer([20_592, 20_000, 5])];
    transcript("a", &[&before, between, &after].concat())
}

fn subagent_file() -> String {
    transcript("helper", &subagent()).replace(r#""sessionId":"helper""#, r#""sessionId":"a""#)
}

#[test]
fn a_subagent_counts_once_from_progress_rows_from_its_file_or_from_both() {
    let progress = |row| json!({"type": "progress", "data": {"agentId": "helper", "message": row}});
    let mut copies = subagent().map(progress).to_vec();
    copies.insert(2, copies[1].clone());
    let own = ("a/subagents/agent-helper.jsonl", subagent_file());
    for files in [
        vec![("a.jsonl", parent(&copies))],
        vec![("a.jsonl", parent(&[])), own.clone()],
        vec![("a.jsonl", parent(&copies)), own],
    ] {
        let report = Report::of_all(&files);
        report.assert_exact("Grep", 3012);
        report.assert_exact("Task", 512);
        assert_eq!(report.json["requests"], 4);
    }
}

#[test]
fn a_subagents_file_beside_its_parents_is_part_of_that_session() {
    let home = home();
    home.write("s/a.jsonl", parent(&[]));
    home.write("s/agent-helper.jsonl", subagent_file());
    for path in ["s", "s/a.jsonl"] {
        let usage = usage(&home, path);
        let tool = &usage["tools"][0];
        assert_eq!(json!([tool["name"], tool["delivered"]]), json!(["Grep", 3012]));
        assert_eq!(usage["sessions"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn unnamed_subagents_that_take_turns_in_one_file_keep_their_own_prompts() {
    let rows = [
        (user("One."), None),
        (user("Two."), None),
        (call("First", [9000, 0, 80]), Some("a-0")),
        (call("Second", [7000, 0, 80]), Some("a-1")),
        (result("First", &text(1000)), Some("a-2")),
        (result("Second", &text(3000)), Some("a-3")),
        (answer([10_092, 9000, 5]), Some("a-4")),
        (answer([10_092, 7000, 5]), Some("a-5")),
    ];
    let rows =
        rows.map(|(row, parent)| with(with(row, "/isSidechain", true), "/parentUuid", parent));
    let report = Report::of_claude(&rows);
    report.assert_exact("First", 1012);
    report.assert_exact("Second", 3012);
}

#[test]
fn an_advisor_is_billed_at_its_own_price_and_is_no_part_of_a_result() {
    let iteration = |kind: &str, tokens| with(counts(tokens), "/type", kind);
    let iterations = [
        iteration("message", [25_092, 20_000, 40]),
        with(iteration("advisor_message", [25_000, 0, 900]), "/model", "claude-opus-4-1"),
        iteration("message", [26_040, 25_092, 60]),
    ];
    let advised =
        with(answer([51_132, 45_092, 100]), "/message/usage/iterations", json!(iterations));
    let rest = [advised, user("More."), answer([26_105, 26_040, 5])];
    let report = Report::of_claude(&[&two_reads()[..3], &rest].concat());
    report.assert_exact("Small", 5012);
    assert_eq!((report.billed("Small"), &report.json["requests"]), (3 * 5012, &json!(3)));
    report.assert_billed("side requests", 25_900 + 2 * 900..=25_900 + 2 * 908);
    // 25,000 tokens written at $18.75 a million, and 900 of output at $75.
    let advisor = &report.json["models"][0];
    assert_eq!(json!([advisor["name"], advisor["cost_usd"]]), json!(["claude-opus-4-1", 0.53625]));
}

#[test]
fn a_compaction_within_a_request_is_billed_and_ends_the_results_before_it() {
    let iterations = [
        with(counts([45_184, 25_092, 700]), "/type", "compaction"),
        with(counts([20_700, 0, 5]), "/type", "message"),
    ];
    let compacted = with(answer([20_700, 0, 5]), "/message/usage/iterations", json!(iterations));
    let report = after_two_reads(&[compacted]);
    report.assert_exact("Large", 20_012);
    assert_eq!((report.billed("Large"), &report.json["total"]["output"]), (20_012, &json!(865)));
}

#[test]
fn responses_that_a_gateway_gave_one_id_stay_apart() {
    for has_request_ids in [false, true] {
        let mut rows = two_reads();
        rows.push(answer([45_184, 25_092, 5]));
        // The first response has a row of text before its call.
        rows.insert(1, answer([20_000, 0, 80]));
        for row in rows.iter_mut().filter(|row| row["type"] == "assistant") {
            let written = row["message"]["usage"]["cache_creation_input_tokens"].to_string();
            row["requestId"] = has_request_ids.then_some(written).into();
            row["message"]["id"] = "same".into();
        }
        let report = Report::of_claude(&rows);
        report.assert_exact("Small", 5012);
        report.assert_exact("Large", 20_012);
        assert_eq!(report.json["requests"], 3);
    }
}

#[test]
fn calls_that_a_gateway_gave_one_id_keep_their_own_results() {
    let mut rows = two_reads();
    rows[3]["message"]["content"][0]["id"] = "Small".into();
    rows[4]["message"]["content"][0]["tool_use_id"] = "Small".into();
    rows.push(answer([45_184, 25_092, 5]));
    let report = Report::of_claude(&rows);
    report.assert_exact("Small", 5012);
    report.assert_exact("Large", 20_012);
}

#[test]
fn a_response_whose_counts_change_while_its_calls_run_is_one_request() {
    let early = with(call("Bash", [20_000, 0, 1]), "/message/stop_reason", Value::Null);
    let rows = [early, result("Bash", "ok"), answer([20_500, 0, 80])]
        .map(|row| with(with(row, "/requestId", "req"), "/message/id", "msg"));
    assert_eq!(Report::of_claude(&rows).json["billed"], 20_580);
}

#[test]
fn a_history_that_cannot_be_followed_is_remainder_and_not_the_clients() {
    let rows =
        [user("Go."), call("Bash", [9000, 0, 80]), result("Bash", "ok"), answer([60_000, 0, 5])];
    let report = Report::of_claude(&rows);
    report.assert_estimated("Bash", 12..=18);
    assert!(report.billed("remainder") > 50_000 && report.billed(CLIENT) == 0);
}

#[test]
fn a_compaction_that_no_total_holds_is_said_to_be_missing_unless_a_subagent_made_it() {
    let boundary = json!({"type": "system", "subtype": "compact_boundary"});
    let rest = [answer([45_184, 25_092, 5]), boundary, user("More."), answer([21_000, 0, 5])];
    let main = ("a.jsonl", transcript("a", &[&two_reads()[..], &rest].concat()));
    let report = Report::of_all(std::slice::from_ref(&main));
    assert_eq!(report.billed("Large"), 20_012);
    assert!(report.text.contains("cost of 1 compaction is left out"), "{}", report.text);
    assert_eq!(report.json["lower_bound"], true);

    let asking = with(with(user("Sum up."), "/parentUuid", "a-5"), "/agentId", "acompact-1");
    let summary = transcript("b", &[asking, answer([46_000, 45_184, 900])]);
    let report = Report::of_all(&[main, ("a/subagents/agent-acompact-1.jsonl", summary)]);
    report.assert_billed("side requests", 45_990..=46_000);
    assert_eq!(report.json["lower_bound"], Value::Null);
}

#[test]
fn rows_that_hold_nothing_of_the_prompt_are_not_called_unknown() {
    let kinds = [
        "permission-mode",
        "ai-title",
        "pr-link",
        "bridge-session",
        "file-history-delta",
        "agent-name",
    ];
    let report = after_a_tiny_result(&kinds.map(|kind| json!({"type": kind})), 13);
    report.assert_exact("Bash", 13);
    assert_eq!(report.json["skipped"]["unknown_rows"], 0);
}

/// A call of Codex's with a result of so many tokens. The call's id is the tool's name.
fn exchange(tool: &str, tokens: usize) -> [Value; 2] {
    [
        item(json!({"type": "function_call", "call_id": tool, "name": tool, "arguments": "{}"})),
        item(json!({"type": "function_call_output", "call_id": tool, "output": text(tokens)})),
    ]
}

/// The search's 8,000 tokens leave at the user's next turn.
fn search_and_go_on() -> String {
    let rest = [
        count(10_000, 0, 50),
        item(json!({"type": "web_search_call", "action": {"type": "open_page"}})),
        says("assistant"),
        count(38_061, 9984, 50),
        says("user"),
        says("assistant"),
        count(30_120, 3456, 50),
    ];
    rollout(&[&exchange("shell", 20_000)[..], &rest].concat())
}

#[test]
fn what_codexs_search_found_leaves_the_prompt_before_anything_else() {
    let report = Report::of(search_and_go_on());
    let [shell, search] =
        ["shell", "web_search"].map(|it| report.row(it)["delivered"].as_u64().unwrap());
    assert_eq!(shell + search, 28_011);
    assert!(shell.abs_diff(20_011) < 2000, "{shell}");
    report.assert_billed("shell", 2 * shell - 2000..=2 * shell);
    report.assert_billed("web_search", search..=search + 2000);
}

#[test]
fn the_providers_search_is_delivered_also_in_a_first_request() {
    let search = json!([{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}]);
    let first = with(answer([20_000, 0, 80]), "/message/content", search);
    Report::of_claude(&[user("Go."), first]).assert_estimated("web_search", 1000..=2000);
}

#[test]
fn the_order_of_a_rows_keys_does_not_matter() {
    let type_first = |line: &str| {
        let row: Value = serde_json::from_str(line).unwrap();
        json!({"type": row["type"], "payload": row["payload"], "timestamp": row["timestamp"]})
    };
    let reordered = Report::of(lines(&Vec::from_iter(search_and_go_on().lines().map(type_first))));
    assert_eq!(reordered.json["tools"], Report::of(search_and_go_on()).json["tools"]);
    assert_eq!(reordered.json["requests"], 3);
}

#[test]
fn counts_that_come_before_their_responses_give_each_result_its_own_size() {
    let rows = [
        &[count(10_000, 0, 50)][..],
        &exchange("small", 100),
        &[count(10_161, 9984, 50)],
        &exchange("large", 3000),
        &[count(13_222, 9984, 50), says("assistant"), says("user"), count(13_280, 13_184, 50)],
        &exchange("later", 500),
        &[count(13_841, 13_184, 50), says("assistant")],
    ];
    let report = Report::of(rollout(&rows.concat()));
    for (tool, tokens) in [("small", 111), ("large", 3011), ("later", 511)] {
        report.assert_exact(tool, tokens);
    }
}

/// A script that prints 3,000 tokens, with the events that its calls left.
fn script(code: &str, events: &[Value]) -> Report {
    let run =
        item(json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": code}));
    let output =
        item(json!({"type": "custom_tool_call_output", "call_id": "c", "output": text(3000)}));
    let rest = [output, count(10_000, 0, 50), says("assistant"), count(13_061, 9984, 5)];
    Report::of(rollout(&[&[run], events, &rest].concat()))
}

#[test]
fn a_scripts_output_goes_to_the_calls_that_its_events_name() {
    let content = json!([{"type": "text", "text": text(2000)}]);
    let events = [
        json!({"type": "mcp_tool_call_end", "call_id": "exec-1", "result": {"Ok": {"content": content}},
            "invocation": {"server": "web", "tool": "open"}}),
        json!({"type": "patch_apply_end", "call_id": "exec-2", "stdout": text(200)}),
        json!({"type": "web_search_end", "call_id": "exec-3", "results": [{"snippet": text(800)}]}),
    ];
    let report = script("", &events.clone().map(event));
    report.assert_estimated("mcp__web__open", 1950..=2050);
    report.assert_estimated("apply_patch", 190..=230);
    report.assert_estimated("web_search", 780..=840);
    assert_eq!(report.billed("exec"), 0);

    // A command leaves no event, and the patch did not print all that.
    let report =
        script("tools.exec_command({}); tools.apply_patch('')", &[event(events[1].clone())]);
    report.assert_estimated("apply_patch", 190..=230);
}

#[test]
fn a_script_that_only_runs_commands_is_a_call_of_the_shell() {
    let report = script(r#"text(await tools.exec_command({ cmd: "git log" }));"#, &[]);
    report.assert_exact("exec_command", 3011);
    assert_eq!(report.json["calls"][0]["argument"], "git log");
}

#[test]
fn what_a_script_prints_later_is_not_put_down_to_its_patch() {
    let code = "await tools.apply_patch(''); text(await tools.exec_command({}));";
    let rows = [
        &[item(json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": code}))]
            [..],
        &[item(json!({"type": "custom_tool_call_output", "call_id": "c", "output": "running"}))],
        &[count(10_000, 0, 50), exchange("wait", 0)[0].clone()],
        &[event(json!({"type": "patch_apply_end", "call_id": "exec-1", "stdout": "ok"}))],
        &[exchange("wait", 3000)[1].clone(), count(10_062, 9984, 50)],
        &[says("assistant"), count(13_123, 9984, 5)],
    ];
    let report = Report::of(rollout(&rows.concat()));
    report.assert_estimated("apply_patch", 1..=20);
    report.assert_estimated("wait", 2990..=3011);
}

#[test]
fn an_empty_response_does_not_make_later_counts_come_first() {
    let rows = [
        &[says("assistant"), count(9000, 0, 50), says("user"), count(9055, 8960, 0)][..],
        &exchange("small", 100),
        &[count(9055, 8960, 50)],
        &exchange("large", 3000),
        &[count(9216, 8960, 50), says("assistant"), count(12_277, 9216, 5)],
    ];
    let report = Report::of(rollout(&rows.concat()));
    report.assert_exact("small", 111);
    report.assert_exact("large", 3011);
}

#[test]
fn webfetch_is_billed_for_its_own_request_where_the_totals_show_it_and_not_for_suggestions() {
    let fetch = |own: Value| {
        let page = json!({"code": 200, "bytes": 80_000});
        // Beyond its two responses, the main model made a suggestion from the whole conversation.
        let main = json!({"inputTokens": 500, "cacheReadInputTokens": 40_192,
            "cacheCreationInputTokens": 20_192, "outputTokens": 105});
        Report::of_claude(&[
            user("Go."),
            call("WebFetch", [20_000, 0, 80]),
            with(result("WebFetch", &text(100)), "/toolUseResult", page),
            answer([20_192, 20_000, 5]),
            json!({"type": "cost-state", "modelUsage": {CLAUDE: main, "claude-haiku-4-5": own}}),
        ])
    };
    let report = fetch(json!({"inputTokens": 9000, "outputTokens": 100}));
    assert_eq!(report.row("WebFetch")["delivered"], 112);
    assert_eq!(report.billed("WebFetch"), 112 + 9100);
    assert_eq!(micro(&report.row("WebFetch")["cost_usd"]), 700 + 9000 + 500);
    assert_eq!(report.billed("unlisted requests"), 500 + 20_192 + 20);

    // More than a page of 80 kB can be: the rest is something else.
    let report = fetch(json!({"inputTokens": 82_000, "outputTokens": 200}));
    assert_eq!(report.billed("WebFetch"), 112 + 41_000 + 100);
}
