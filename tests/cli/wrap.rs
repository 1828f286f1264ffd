//! `wrap`. With `cat` as the server, a test speaks for both sides: all that it sends comes back.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Output, Stdio};
use std::time::Duration;

use nix::sys::signal::Signal::SIGTERM;
use serde_json::{Value, json};

use crate::support::{Home, o200k, signal, within};

fn home() -> Home {
    Home::bare().with("PATH", "/usr/bin:/bin")
}

fn relay(home: &Home, arguments: &str, input: &[u8]) -> Output {
    home.feed(&format!("wrap {arguments}"), input)
}

/// Sends each line only when the one before it has come back, as a real client waits for its
/// answers. Otherwise the two directions race, and a request may be seen before an earlier answer.
fn converse(home: &Home, arguments: &str, lines: &str) {
    let mut command = home.command(&format!("wrap {arguments} -- cat"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut echoes = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut input = child.stdin.take().unwrap();
    for line in lines.lines() {
        writeln!(input, "{line}").unwrap();
        assert_eq!(echoes.next().unwrap().unwrap(), line);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

fn exchange(id: u32, arguments: Value, reply: &str) -> String {
    let call =
        json!({"id": id, "method": "tools/call", "params": {"name": "t", "arguments": arguments}});
    format!("{call}\n{{\"id\":{id},{reply}}}\n")
}

#[test]
fn bytes_stderr_and_status_pass_unchanged() {
    let home = home();
    let mut input =
        b"a banner\r\n\n{ \"z\":1.50,\"a\":\"\\u00e9\", \"method\":\"x/new\" }\n\xff\xfe\n"
            .to_vec();
    input.extend(
        exchange(
            1,
            json!({}),
            &format!(
                r#""result":{{"new":1,"content":[{{"type":"text","text":"{}"}}]}}"#,
                "x ".repeat(200_000)
            ),
        )
        .bytes(),
    );
    input.extend(b"no newline at the end");
    let output = relay(&home, "-- sh -c 'cat; echo oops >&2; exit 7'", &input);
    assert!(output.stdout == input);
    assert_eq!((output.stderr.as_slice(), output.status.code()), (&b"oops\n"[..], Some(7)));
    assert!(home.fail("wrap -- no-such-server").contains("cannot start no-such-server"));
}

#[test]
fn what_the_model_would_get_is_metered_and_no_secret_is_kept() {
    let home = home();
    let text = |text: &str| {
        format!(r#""result":{{"content":[{{"type":"text","text":"{text}"}},{{"type":"new"}}]"#)
    };
    let input = [
        r#"{"id":0,"method":"initialize","params":{"clientInfo":{"name":"some-client"}}}"#
            .to_owned()
            + "\n",
        r#"{"id":0,"result":{"serverInfo":{"name":"Shop"}}}"#.to_owned() + "\n",
        r#"{"id":"a","method":"tools/list"}"#.to_owned()
            + "\n"
            + r#"{"id":"a","result":{"tools":[{"name":"t","inputSchema":{}}]}}"#
            + "\n",
        exchange(
            1,
            json!({"url": "https://me:hunter2@a.example/p?pw=hunter2"}),
            &(text(r"private page text\ud83d") + "}"),
        ),
        exchange(
            2,
            json!({"text": "hunter2"}),
            &(text("unseen") + r#","structuredContent":{ "a": 1 }}"#),
        ),
        exchange(3, json!({}), &(text("cannot type hunter2") + r#","isError":true}"#)),
        exchange(4, json!({}), r#""error":{"code":-32602,"message":"bad hunter2"}"#),
        exchange(
            5,
            json!({"url": "a.example"}),
            &(text(r"### Page\n- HTTP status: 403 Forbidden") + "}"),
        ),
        // A request of the server's own with the same id is no answer.
        exchange(6, json!({}), r#""method":"roots/list""#),
        r#"{"method":"notifications/cancelled","params":{"requestId":6}}"#.to_owned() + "\n",
    ];
    converse(&home, "", &input.concat());
    let mut lines = home.lines(".agent-bench/ledger.jsonl");
    lines.sort_by_key(|line| line["id"].as_str().map(str::to_owned));
    assert!(
        lines.iter().all(|line| line["method"] == "Shop" && line["client"] == "some-client"),
        "{lines:?}"
    );
    assert!(lines[0]["tools"]["t"].as_u64() > Some(0));
    let seen: Vec<_> = lines[1..]
        .iter()
        .map(|line| (line["outcome"].as_str().unwrap(), line["tokens"].as_u64().unwrap() as usize))
        .collect();
    let expected = [
        ("ok", "private page text\u{fffd}"),
        ("ok", r#"{"a":1}"#),
        ("error", "cannot type hunter2"),
        ("error", "bad hunter2"),
        ("blocked", "### Page\n- HTTP status: 403 Forbidden"),
        ("error", ""),
    ];
    assert_eq!(seen, expected.map(|(outcome, text)| (outcome, o200k(text))));
    assert_eq!(lines[1]["url"], "https://a.example/p");

    let ledger = home.read(".agent-bench/ledger.jsonl");
    assert!(!ledger.contains("hunter2") && !ledger.contains("private page"));
    let mode = |path| home.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(".agent-bench"), mode(".agent-bench/ledger.jsonl")), (0o700, 0o600));
}

#[test]
fn unknown_fields_and_blocks_do_not_hide_a_result() {
    let (home, text) = (home(), "Otters hold hands.");
    let content = json!([{"type": "text", "text": text}, {"type": "chart", "data": {"x": 1}}]);
    let reply = format!(r#""result": {}"#, json!({"content": content, "tools": 3}));
    relay(&home, "--ledger ledger -- sed 1d", exchange(1, json!({}), &reply).as_bytes());
    let line = &home.lines("ledger")[0];
    assert_eq!([&line["outcome"], &line["bytes"]], [&json!("ok"), &json!(text.len())]);
}

#[test]
fn a_ledger_that_cannot_be_written_costs_one_warning() {
    let input = [1, 2].map(|id| exchange(id, json!({}), r#""result":{}"#)).concat();
    for ledger in ["/dev/null/ledger", "/dev/full"] {
        let output = relay(&home(), &format!("--ledger {ledger} -- cat"), input.as_bytes());
        assert!(output.status.success() && output.stdout == input.as_bytes());
        assert_eq!(String::from_utf8_lossy(&output.stderr).matches("not recorded").count(), 1);
    }
}

#[test]
fn sixteen_processes_share_the_default_ledger() {
    let home = home();
    let input: String = (0..200).map(|id| exchange(id, json!({}), r#""result":{}"#)).collect();
    std::thread::scope(|scope| {
        for number in 0..16 {
            let (home, input) = (&home, &input);
            scope.spawn(move || {
                relay(
                    home,
                    &format!("--name s{number} --tokenizer chars4 -- cat"),
                    input.as_bytes(),
                )
            });
        }
    });
    let lines = home.lines(".agent-bench/ledger.jsonl");
    let distinct: std::collections::HashSet<_> =
        lines.iter().map(|line| (&line["method"], &line["id"])).collect();
    assert_eq!((lines.len(), distinct.len()), (3200, 3200));
    assert!(lines.iter().all(|line| line["outcome"] == "ok"));
}

#[test]
fn a_client_that_reads_late_gets_all_that_the_server_wrote_before_it_ended() {
    let home = home();
    // More than a pipe holds, so the relay has to wait for the client.
    let reply = "x".repeat(300_000) + "\nthe end\n";
    home.write("reply", &reply);
    let mut command = home.command("wrap -- sh -c 'cat reply; touch ended'");
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert!(within(20, || home.path("ended").exists()));
    // Longer than the 3 s for which `wrap` waits on a server.
    std::thread::sleep(Duration::from_secs(5));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_eq!(output.stdout.len(), reply.len());
}

#[test]
fn a_signal_ends_the_wait_for_a_client_that_never_reads() {
    let home = home();
    home.write("reply", "x".repeat(300_000) + "\n");
    let mut command = home.command("wrap -- sh -c 'cat reply; touch ended'");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert!(within(20, || home.path("ended").exists()));
    signal(&child, SIGTERM);
    assert!(within(20, || child.try_wait().unwrap().is_some()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_that_will_not_leave_is_ended() {
    use nix::sys::signal::Signal::SIGKILL;

    for ending in [None, Some(SIGTERM), Some(SIGKILL)] {
        let home = home();
        home.write("stubborn.sh", include_str!("../stand-ins/stubborn.sh"));
        let mut child =
            home.command("wrap -- sh stubborn.sh").stdin(Stdio::piped()).spawn().unwrap();
        assert!(within(20, || home
            .processes()
            .iter()
            .filter(|name| name.starts_with("sleep"))
            .count()
            == 2));
        match ending {
            Some(ending) => signal(&child, ending),
            None => drop(child.stdin.take()),
        }
        assert!(within(20, || child.try_wait().unwrap().is_some()));
        home.assert_nothing_left();
    }
}

#[test]
fn all_that_a_server_sends_the_model_is_metered_once_under_its_kind() {
    let text = |text: &str| json!([{"type": "text", "text": text}]);
    let tool = |name| json!([{"name": name, "inputSchema": {}}]);
    let exchanges = [
        ("initialize", json!({}), json!({"instructions": "Be brief."})),
        ("tools/list", json!({}), json!({"tools": tool("a"), "nextCursor": "2"})),
        ("tools/list", json!({"cursor": "2"}), json!({"tools": tool("b")})),
        (
            "resources/read",
            json!({"uri": "file:///notes"}),
            json!({"contents": [{"uri": "file:///notes", "text": "Three notes."}]}),
        ),
        (
            "prompts/get",
            json!({"name": "review"}),
            json!({"messages": [{"role": "user", "content": text("Review all of it.")[0]}]}),
        ),
        (
            "tools/call",
            json!({"name": "older", "task": {}}),
            json!({"task": {"taskId": "x", "status": "working"}}),
        ),
        ("tasks/get", json!({"taskId": "x"}), json!({"taskId": "x", "status": "completed"})),
        ("tasks/result", json!({"taskId": "x"}), json!({"content": text("It took a while.")})),
        ("tasks/result", json!({"taskId": "x"}), json!({"content": text("It took a while.")})),
        (
            "tools/call",
            json!({"name": "newer"}),
            json!({"resultType": "task", "taskId": "y", "status": "working"}),
        ),
        (
            "tasks/get",
            json!({"taskId": "y"}),
            json!({"status": "completed", "result": {"content": text("So did this one here.")}}),
        ),
        (
            "tools/call",
            json!({"name": "asks"}),
            json!({"resultType": "input_required", "requestState": "s"}),
        ),
        (
            "tools/call",
            json!({"name": "asks", "requestState": "s", "inputResponses": {}}),
            json!({"content": text("Thanks.")}),
        ),
        ("tools/call", json!({"name": "forgotten"}), json!({"task": {"taskId": "z"}})),
    ];
    let home = home();
    let input = exchanges.into_iter().enumerate().map(|(id, (method, params, result))| {
        let request = json!({"id": id, "method": method, "params": params});
        format!("{request}\n{}\n", json!({"id": id, "result": result}))
    });
    converse(&home, "--ledger ledger", &input.collect::<String>());
    let mut lines = home.lines("ledger");
    assert_eq!(lines.remove(1)["tools"].as_object().unwrap().len(), 2);
    let seen = lines
        .iter()
        .map(|it| json!([it["kind"], it["id"], it["tool"], it["outcome"], it["tokens"]]));
    let expected = json!([
        ["instructions", null, null, null, o200k("Be brief.")],
        ["resource", "3", "resources/read", "ok", o200k("Three notes.")],
        ["prompt", "4", "review", "ok", o200k("Review all of it.")],
        ["call", "5", "older", "ok", o200k("It took a while.")],
        ["call", "9", "newer", "ok", o200k("So did this one here.")],
        ["call", "11", "asks", "ok", o200k("Thanks.")],
        ["call", "13", "forgotten", "error", 0],
    ]);
    assert_eq!(Value::from_iter(seen), expected);
}
