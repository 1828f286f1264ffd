//! The admin suite with real browsers and real agents, and the tools that operate pages.

use std::time::Duration;

use axum::Router;
use axum::extract::RawQuery;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use crate::agents::rig::{Agent, Rig};
use crate::api::{Prompt, Reply};
use crate::support::{Home, Site, Web};

#[test]
fn the_scripted_agent_works_the_admin_in_both_browsers() {
    let home = Home::new();
    home.write("data.json", Site::ADMIN_DATA);
    home.succeed("run --suite admin --only smith --method playwright-mcp --out seeded");
    home.succeed("run --admin-data data.json --method agent-browser --out small");
    let rows = [home.lines("seeded/trials.jsonl"), home.lines("small/trials.jsonl")].concat();
    assert_eq!(rows.len(), 5);
    for row in rows {
        assert!(row["outcome"] == "correct" && row["http_requests"].is_null(), "{row}");
    }
    home.assert_nothing_left();
}

/// Runs `smith` with a real agent, and gives the row and the report.
fn smith(rig: &Rig, method: &str) -> (Value, String) {
    let mut command = rig.home.command("run --suite admin --only smith --out out");
    command.args(["--agent", rig.agent.name(), "--model", rig.model, "--method", method]);
    (rig.trial(&mut command), rig.home.read("out/report.md"))
}

/// A model that does `smith` from what the tools return. A careless one delivers every open order.
fn clerk(prompt: &Prompt, careless: bool) -> Reply {
    let results = prompt.results();
    let items = |index: usize| {
        let text = results[index].1;
        let page: Value = serde_json::from_str(&text[text.find('{').unwrap()..]).unwrap();
        page["items"].as_array().unwrap().clone()
    };
    let of_smith = |status: &str| {
        let smiths = items(0).into_iter().filter(|customer| customer["last_name"] == "Smith");
        let smith = smiths.max_by_key(|smith| smith["nb_orders"].as_u64()).unwrap();
        json!({"customer_id": smith["id"], "status": status})
    };
    let update = |kind: &str, record: &Value, status: &str| {
        (format!("update_{kind}"), json!({format!("{kind}_id"): record["id"], "status": status}))
    };
    match results.len() {
        0 => Reply::call("list_customers", json!({"q": "Smith"})),
        1 => Reply::call("list_reviews", of_smith("pending")),
        2 => Reply::call("list_orders", of_smith("ordered")),
        3 => {
            let (reviews, orders) = (items(1), items(2));
            let orders = if careless { &orders[..] } else { &orders[..1] };
            let accepted = reviews.iter().map(|review| update("review", review, "accepted"));
            let delivered = orders.iter().map(|order| update("order", order, "delivered"));
            Reply::Call(accepted.chain(delivered).collect())
        }
        _ => Reply::Say("All done.".into()),
    }
}

#[test]
fn both_agents_do_smith_through_the_api() {
    for agent in [Agent::Claude, Agent::Codex] {
        let (row, _) = smith(&Rig::new(agent, |prompt| clerk(prompt, false)), "admin-api");
        assert_eq!(
            (&row["outcome"], &row["http_requests"]),
            (&json!("correct"), &json!(8)),
            "{row}"
        );
    }
}

#[test]
fn a_collateral_change_is_wrong_whatever_the_agent_says() {
    let (row, report) = smith(&Rig::new(Agent::Claude, |prompt| clerk(prompt, true)), "admin-api");
    assert_eq!((&row["outcome"], &row["answer"]), (&json!("wrong"), &json!("All done.")), "{row}");
    let differences = row["difference"].as_array().unwrap();
    assert_eq!(differences.len(), 2, "{row}");
    for difference in differences {
        assert!(difference["fault"] == "collateral" && difference["found"] == "delivered", "{row}");
        assert!(report.contains(&format!("collateral: order {}", difference["id"])), "{report}");
    }
}

#[test]
fn a_browser_cannot_reach_the_api_and_undone_work_is_missing() {
    let rig = Rig::new(Agent::Claude, |prompt| {
        let start =
            prompt.task().split_whitespace().find(|word| word.ends_with("/admin/")).unwrap();
        match ["", "api/customers"].get(prompt.results().len()) {
            Some(path) => Reply::call("browser_navigate", json!({"url": format!("{start}{path}")})),
            None => Reply::Say("All done.".into()),
        }
    });
    let (row, _) = smith(&rig, "playwright-vision");
    assert!(row["calls"][0]["outcome"] == "ok" && row["calls"][1]["outcome"] == "error", "{row}");
    assert_eq!(row["outcome"], "wrong");
    assert_eq!(row["reason"].as_str().unwrap().matches("missing: ").count(), 5, "{row}");
}

/// A form with its field at the top and its button below the fold. Its slow target shows what was sent.
fn form() -> Web {
    let sent = async |RawQuery(query): RawQuery| {
        tokio::time::sleep(Duration::from_secs(1)).await;
        Html(format!("<title>Sent</title><h1>Received {}</h1>", query.unwrap_or_default()))
    };
    let form = get(Html(include_str!("../fixtures/form.html")));
    Web::of(Router::new().route("/", form).route("/sent", get(sent)))
}

#[test]
fn agent_browser_types_flags_as_text_and_shows_where_a_click_leads() {
    let (web, home) = (form(), Home::new());
    let mut server = home.serve(&format!("--method agent-browser {}", web.allowed()));
    let tools = server.tools();
    let opening = tools.iter().filter(|tool| tool["inputSchema"]["properties"]["url"].is_object());
    assert_eq!(opening.count(), 1);

    let page = server.open("agent_browser_open", &web.url("/")).text;
    let n = |name: &str| -> u32 {
        let element = regex::Regex::new(&format!(r#""{name}" \[.*?ref=e(\d+)"#)).unwrap();
        element.captures(&page).unwrap_or_else(|| panic!("{page}"))[1].parse().unwrap()
    };
    for (tool, arguments) in [
        ("fill", json!({"n": n("Note"), "text": "--help"})),
        ("select", json!({"n": n("Size"), "text": "Large"})),
        ("check", json!({"n": n("Gift"), "checked": false})),
    ] {
        server.call(&format!("agent_browser_{tool}"), arguments).assert("ok", "Done");
    }
    server.call("agent_browser_click", json!({"n": 999})).assert("error", "e999");
    let reply = server.call("agent_browser_click", json!({"n": n("Send")}));
    assert_eq!(reply.assert("ok", "\"Received note=--help&size=l\"").line["status"], 200);
}

#[test]
fn vision_works_a_form_by_coordinates_and_is_given_no_text_of_the_page() {
    let (web, home) = (form(), Home::new());
    let mut server = home.serve(&format!("--method playwright-vision {}", web.allowed()));
    let tools = json!(server.tools()).to_string();
    assert!(!tools.contains("snapshot") && !tools.contains("\"target\""), "{tools}");
    for (tool, arguments) in [
        ("navigate", json!({"url": web.url("/")})),
        ("mouse_click_xy", json!({"x": 100, "y": 20})),
        ("type", json!({"text": "otter", "submit": true})),
        ("take_screenshot", json!({})),
    ] {
        let reply = server.call(&format!("browser_{tool}"), arguments);
        assert!(
            reply.line["outcome"] == "ok" && reply.line["images"]["count"] == 1,
            "{}",
            reply.line
        );
        assert!(["ref=", "Gift", "Received"].iter().all(|text| !reply.text.contains(text)));
    }
    assert_eq!(web.requests().last().unwrap(), "/sent?note=otter&size=s&gift=on");
    server
        .call("browser_type", json!({"target": "input", "text": "x"}))
        .assert("error", "`target`");
}
