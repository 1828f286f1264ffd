//! Records and sources, from files to the summary.

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::accounting::tests::{PRICES, any_request};
use crate::sessions::*;
use crate::summary::Summary;
use crate::{By, Query, Timelines, Watcher};
use base::tokens::{Charge, Usage};

/// Asks for all that `usage --json` can give.
fn everything() -> Query {
    let changes =
        ["cap=500", "compact=9k", "cache=1h", "model=gpt-5.5", "without=s,cap=90,thinking=off"];
    Query {
        top: 1000,
        findings: usize::MAX,
        plans: changes.map(|change| change.parse().unwrap()).into(),
        groupings: By::VARIANTS.into(),
        timelines: Timelines::All,
        ..Query::default()
    }
}

fn json_of(mut sessions: Vec<Session>) -> String {
    let summary = everything().summary_of(sessions.iter_mut().collect(), &PRICES).unwrap();
    serde_json::to_string(&(&summary, &summary.groupings)).unwrap()
}

fn assert_survive_saving(sessions: Vec<Session>) {
    let saved = serde_json::to_string(&sessions).unwrap();
    let loaded: Vec<Session> = serde_json::from_str(&saved).unwrap();
    assert!(loaded == sessions, "the records differ");
    assert!(json_of(loaded) == json_of(sessions), "the summaries differ");
}

fn load_all(folder: PathBuf) -> Vec<Session> {
    let catalog = Catalog::find(&[folder]).unwrap();
    catalog.listings.iter().map(|listing| catalog.load(listing, Arguments::Harmless)).collect()
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures")
}

/// `SESSIONS=FOLDER cargo test --lib captured_sessions` tries others.
#[test]
fn the_captured_sessions_survive_being_saved() {
    let sessions = load_all(std::env::var_os("SESSIONS").map_or_else(fixtures, Into::into));
    assert!(sessions.iter().filter(|session| !session.requests.is_empty()).count() > 5);
    assert_survive_saving(sessions);
}

#[test]
fn a_record_holds_no_text_of_its_conversation() {
    let saved = serde_json::to_string(&load_all(fixtures())).unwrap();
    let said = "Example Domain";
    assert!(
        testing::fixture("codex/success.rollout.jsonl").contains(said) && !saved.contains(said)
    );
}

#[test]
fn a_record_from_a_later_version_or_client_is_refused_by_name() {
    let error = |record| serde_json::from_value::<Session>(record).unwrap_err().to_string();
    assert!(error(json!({"v": 2, "client": "codex"})).contains("version 2 needs a newer"));
    assert!(error(json!({"v": 1, "client": "new"})).contains("`new` need a newer"));
}

fn any_session() -> impl Strategy<Value = Session> {
    let requests = prop::collection::vec((any_request(), any::<[bool; 6]>(), 0..9000i64), 0..10);
    (requests, any_request(), 0..CLIENTS.len(), any::<[bool; 4]>(), 0.0..9.0).prop_map(
        |(requests, more, client, flags, figure)| {
            let mut second = 0;
            let fill = |(mut request, flags, pause): (Request, [bool; 6], i64)| {
                second += pause;
                request.at = jiff::Timestamp::from_second(second).ok();
                request.id = flags[0].then(|| format!("r{}", pause % 4));
                request.changed = flags[1].then_some(MissCause::Tools);
                [_, _, _, request.summarizes, request.has_lookalikes, _] = flags;
                (request.prompts, request.labels.branch) =
                    (flags[2].into(), flags[3].then(|| "fix".into()));
                request.unlisted_requests = flags[5].into();
                request.calls[0].own_request = flags[5].then_some(OwnRequest::Fetch { bytes: 900 });
                request.calls[0].subject.command = Some("git diff".into());
                (request.calls[0].written, request.calls[1].failed) = (30, flags[2]);
                request
            };
            let mut session = Session {
                client: ClientRef(CLIENTS[client]),
                file: format!("{}.jsonl", client % 2),
                requests: requests.into_iter().map(fill).collect(),
                pending: more.added,
                lineage: flags[0].then_some(1),
                definitions: [(
                    None,
                    Definitions { system: 9, tools: [("read".into(), 5)].into() },
                )]
                .into(),
                quotas: vec![Quota { used_percent: Some(figure), ..Quota::default() }],
                ..Session::default()
            };
            [_, session.is_stream, session.is_subagent, session.lacks_history] = flags;
            let charge = session.completed().map(|it| it.charge).sum::<Charge>().plus(more.charge);
            let total = Reported { charge, cost_usd: Some(figure) };
            session.checkpoint([(more.model, total)].into(), Charge::default());
            session
        },
    )
}

proptest! {
    #![proptest_config(testing::seeded())]
    #[test]
    fn any_records_survive_being_saved(sessions in prop::collection::vec(any_session(), 1..4)) {
        assert_survive_saving(sessions);
    }
}

#[test]
fn every_client_gets_findings_with_an_action() {
    for client in CLIENTS {
        PRICES.require(client.advice.cheaper_model).unwrap();
        assert_eq!(client.id.parse(), Ok(ClientRef(client)));
        assert_eq!(CLIENTS.iter().filter(|other| other.id == client.id).count(), 1);

        let charge = Usage { input: 90_000, output: 900, ..Usage::default() }.into();
        let request = || Request {
            model: "claude-opus-4-1".into(),
            charge,
            complete: true,
            calls: vec![ToolCall { polls: true, ..ToolCall::default() }],
            ..Request::default()
        };
        let requests = std::iter::repeat_with(request).take(4).collect();
        let session = Session { client: ClientRef(client), requests, ..Session::default() };
        let summary: Value = serde_json::from_str(&json_of(vec![session])).unwrap();
        let findings = summary[0]["findings"].as_array().unwrap();
        let polling = findings.iter().find(|it| it["id"] == format!("{}.polling", client.id));
        let action = polling.and_then(|finding| finding["action"].as_str()).unwrap_or_default();
        assert!(action.contains(client.advice.actions.memory_file), "{}: {findings:?}", client.id);
    }
}

/// The events of a session of the example client, in which each call delivers 500 tokens.
fn example_session(calls: u64, day: u8) -> Value {
    let response = |turn: u64| {
        let usage = Usage { input: 1000 + 520 * turn, output: 20, ..Usage::default() };
        let (id, at) = (format!("r{turn}"), format!("2026-03-0{day}T12:00:0{turn}Z"));
        json!({"response": {"id": id, "at": at, "model": "gpt-5.5", "usage": usage}})
    };
    let turns = (1..=calls).flat_map(|turn| {
        let call = json!({"id": "call_0", "tool": "sh", "arguments": {"cmd": "git diff -U9"}});
        let result = json!({"id": "call_0", "content": "line ".repeat(480) + "(cut)"});
        [json!({"call": call}), json!({"result": result}), response(turn)]
    });
    let start = json!({"start": {"project": "/p", "title": "Use password: swordfish"}});
    [start, json!({"user": "Look."}), response(0), json!({"prose": "I will."})]
        .into_iter()
        .chain(turns)
        .collect()
}

#[test]
fn a_document_of_several_sessions_is_read_beside_files_of_lines() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| std::fs::write(folder.path().join(name), text).unwrap();
    write(
        "a.example.json",
        json!({"one": example_session(1, 1), "two": example_session(2, 2)}).to_string(),
    );
    write("b.example.json", "{".into());
    write("c.jsonl", testing::fixture("codex/success.rollout.jsonl"));
    let query = Query { paths: vec![folder.path().into()], ..everything() };
    let Summary { sessions, tools, calls, skipped, .. } = query.summary(&PRICES).unwrap();

    let mut clients = Vec::from_iter(sessions.iter().map(|session| session.agent.id));
    clients.sort_unstable();
    assert_eq!(clients, ["codex", "example", "example"]);
    // Its ids are the same in both sessions, and are no sign of a copy.
    assert_eq!(skipped.repeated_requests, 0);
    assert!(sessions.iter().any(|session| session.title.as_deref() == Some("Use password: …")));
    let shell = tools.iter().find(|tool| tool.name == "sh").unwrap();
    assert_eq!((shell.calls, shell.delivered, shell.cut), (3, 1500, 3));
    let second = calls.iter().find(|call| call.key.to_string() == "call_0#2").unwrap();
    assert_eq!((&*second.session, second.argument.as_deref()), ("two", Some("git diff …")));
    assert!(matches!(&skipped.failures[..], [only] if only.contains("b.example.json")));
}

#[test]
fn the_session_that_changes_within_a_document_is_the_one_that_is_watched() {
    let folder = tempfile::tempdir().unwrap();
    let mut watcher = Watcher::new(Query { paths: vec![folder.path().into()], ..Query::default() });
    let mut after = |calls: [u64; 2]| {
        let document =
            json!({"one": example_session(calls[0], 1), "two": example_session(calls[1], 2)});
        std::fs::write(folder.path().join("a.example.json"), document.to_string()).unwrap();
        let summary = watcher.look(&PRICES).unwrap()?;
        Some((summary.sessions[0].id.clone(), summary.requests))
    };
    assert!(after([0, 0]).is_some());
    assert_eq!(after([0, 1]), Some(("two".into(), 2)));
    assert_eq!(after([0, 1]), None);
    assert_eq!(after([2, 1]), Some(("one".into(), 3)));
}

#[test]
fn calls_of_one_response_that_share_an_id_each_get_their_result() {
    let mut conversation = clients::api::Conversation::begin();
    let call = json!({"type": "tool_use", "id": "call_0", "name": "open", "input": {}});
    conversation.add_response(&json!({"content": [call, call]}), jiff::Timestamp::UNIX_EPOCH);
    let result = json!({"type": "tool_result", "tool_use_id": "call_0", "content": "A page."});
    conversation.add_message(&json!({"content": [result, result]}));
    let answered = conversation.session().pending.iter().filter_map(Addition::call);
    assert_eq!(Vec::from_iter(answered.map(CallKey::to_string)), ["call_0", "call_0#2"]);
}
