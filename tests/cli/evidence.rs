//! What the HTML reports hold. `tests/peers/reports.rs` uses them in a browser.

use axum::Router;
use axum::response::Html;
use regex::regex;
use serde_json::{Value, json};

use crate::support::results::{self, trial};
use crate::support::{Home, Web};

/// The texts of the panels whose titles start so, without their tags.
fn panels(html: &str, title: &str) -> Vec<String> {
    let all = regex!(r"(?s)<dialog .*?<h2>(.*?)</dialog>").captures_iter(html);
    let text = |found: regex::Captures| {
        let text = regex!("<[^>]*>").replace_all(&found[1], " ");
        base::text::squeeze(&html_escape::decode_html_entities(&text))
    };
    all.map(text).filter(|text| text.starts_with(title)).collect()
}

#[test]
fn a_failure_quotes_what_came_back_as_text_and_without_secrets_and_a_success_only_links_to_it() {
    const SECRETS: [&str; 4] =
        ["hunter22!x", "sk-ant-a1B2c3D4e5F6g7H8i9J0k1", "tok98765432", "pw-4711-x"];
    let [password, key, token, field] = SECRETS;
    let page = format!(
        "<p>The door code is 4817.</pre><img src=x>\nDB_PASSWORD={password}\nUse {key} here.\n\
         <a href='/next?token={token}'>Next</a><script>x = {{\"password\": \"{field}\"}}</script>"
    );
    let (web, home) = (Web::of(Router::new().fallback(Html(page))), Home::bare());
    let task =
        |id, expect| json!({"id": id, "url": web.url("/"), "goal": "Find it.", "expect": expect});
    let tasks = json!([task("lost", json!(["4817", "the safe"])), task("found", json!(["4817"]))]);
    home.write("tasks.json", tasks.to_string());
    home.succeed("run --tasks tasks.json --method raw-fetch --out out");

    let html = home.read("out/report.html");
    assert!(!SECRETS.iter().chain(&["<img"]).any(|it| html.contains(it)), "{html}");
    let [lost, found] = ["lost", "found"].map(|id| panels(&html, id).concat());
    for words in [
        "Expected: “4817”, and “the safe”",
        "contains a part of",
        "4817.</pre><img src=x> DB_PASSWORD=[secret]",
    ] {
        assert!(lost.contains(words), "{lost}");
    }
    assert!(!found.contains("door code"), "{found}");
    assert!(home.read("out/evidence/raw-fetch--1--found.1/call-1.txt").contains("door code"));
}

#[test]
fn a_secret_is_masked_however_a_page_names_it() {
    for (text, secret) in [
        ("<b>Password:</b> Tr0ub4dor3x", "Tr0ub"),
        ("<tr><td>API key</td><td>a1b2c3d4e5f6</td>", "a1b2"),
        ("Password | Hunter2Hunter", "Hunter"),
        (r#"password: "correct horse battery staple""#, "staple"),
        ("run --password S3cr3tPw99", "S3cr"),
        ("<password>XmlPass77</password>", "XmlPass"),
        ("Authorization: Token 9f8e7d6c5b4a", "9f8e"),
        (r#"<input name="token" value="abc123def">"#, "abc123"),
        ("wJalrXUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLEKEY", "K7MDENG"),
    ] {
        assert!(!base::text::redact_text(text).contains(secret), "{text}");
    }
    let plain =
        "<p>Price: $1,250. Code: 4817, see https://shop.example/returns/how-to-return-an-order";
    assert_eq!(base::text::redact_text(plain), plain);
}

#[test]
fn a_page_behind_a_login_is_not_quoted_and_any_other_is_quoted_where_it_has_the_answer() {
    let page = format!("{}<p>The ship holds 1,250 tonnes.", "<p>The tide comes in.".repeat(200));
    let (web, home) = (Web::of(Router::new().fallback(Html(page))), Home::bare());
    let task = json!([{"id": "a", "url": web.url("/"), "goal": "Find it.", "expect": ["1250 tonnes", "zeppelin"]}]);
    home.write("tasks.json", task.to_string());
    home.write("cookies.txt", "127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tk9x2m4q8w7z1\n");
    for (out, flags, is_quoted) in [("open", "", true), ("private", "--cookies cookies.txt", false)]
    {
        home.succeed(&format!("run --tasks tasks.json --method raw-fetch --out {out} {flags}"));
        let panel = panels(&home.read(&format!("{out}/report.html")), "a with").concat();
        assert!(panel.contains("contains a part of"), "{panel}");
        assert_eq!(panel.contains("holds 1,250 tonnes"), is_quoted, "{panel}");
    }
    let reply = home.path("private/evidence/raw-fetch--1--a.1/call-1.txt").metadata().unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&reply) & 0o777, 0o600);
}

#[test]
fn a_folder_from_elsewhere_cannot_have_other_files_quoted() {
    let home = Home::bare();
    home.write("private/call-1.txt", "the diary");
    let row = |(task, evidence): (&str, &str)| {
        let mut row = trial(task, "lean", 1, 900, false);
        row["evidence"] = evidence.into();
        row
    };
    let named = [
        ("a", "../private"),
        ("b", "evidence/../../private"),
        ("c", "evidence/link"),
        ("d", "evidence/own"),
    ];
    results::write(&home, "out", named.map(row));
    home.write("out/evidence/own/call-1.txt", "the reply");
    std::os::unix::fs::symlink(home.path("private"), home.path("out/evidence/link")).unwrap();
    home.succeed("report out");
    let html = home.read("out/report.html");
    assert!(html.contains("the reply") && !html.contains("the diary"));
}

#[test]
fn the_pages_on_which_methods_differ_most_come_first_and_a_first_view_is_marked() {
    let home = Home::bare();
    home.write(".agent-bench/agent-bench.toml", "[methods]\nstart.command = '/usr/bin/head -c 99'");
    let filler = "<p>The tide comes in twice a day.".repeat(9);
    home.write("early.html", format!("<p>Otters keep a stone.{filler}"));
    home.write("late.html", format!("{filler}<p>Otters keep a stone."));
    let task = |id| json!({"id": id, "file": format!("{id}.html"), "expect": ["keep a stone"]});
    home.write("tasks.json", json!(["early", "late"].map(task)).to_string());
    let report = home.succeed("pages --tasks tasks.json --method reader,start --out out --details");
    assert!(
        regex!(r"(?s)differ most.*?late +0\.0% to 100\.0%[^\n]*start\s+early +100\.0%")
            .is_match(&report),
        "{report}"
    );
    assert!(regex!(r"late +reader \(first view\) +ok").is_match(&report), "{report}");
    assert!(panels(&home.read("out/report.html"), "")[0].starts_with("late"));
}

#[test]
fn a_difference_of_a_few_tokens_is_the_same_and_a_colour_means_one_thing() {
    let home = Home::bare();
    let pair = |n: u64| {
        [("curl", 0), ("raw-fetch", 3)]
            .map(|(method, more)| trial(&format!("t{n}"), method, 1, 34_358 + n + more, true))
    };
    results::write(&home, "out", (0..10).flat_map(pair));
    let report = home.succeed("report out --details");
    assert!(regex!(r"1\.00× to 1\.00×.* the same").is_match(&report), "{report}");
    assert!(!report.contains("costs less") && !report.contains("(best)"), "{report}");

    home.succeed("run --method raw-fetch --only quote-close --out scripted");
    let html = home.read("scripted/report.html");
    for key in
        ["c0\"></i>results", "c0\"></i>tool results", "c1\"></i>re-reading", "c1\"></i>re-reads"]
    {
        assert!(html.contains(key), "{key}");
    }
}

#[test]
fn methods_that_all_solved_nothing_are_not_ranked() {
    let (web, home) = (Web::new(), Home::bare());
    let task =
        json!([{"id": "a", "url": web.url("/"), "goal": "Find it.", "expect": ["zeppelin"]}]);
    home.write("tasks.json", task.to_string());
    let report =
        home.succeed("run --tasks tasks.json --method reader,raw-fetch --out out --details");
    assert!(report.contains("so none is ranked"), "{report}");
    let claims = ["stays first", "falls behind", "costs less", "in pairs"];
    assert!(!claims.iter().any(|claim| report.contains(claim)), "{report}");
}

/// The names of a branch's leaves.
fn leaves(branch: &Value) -> Vec<&str> {
    match branch["parts"].as_array() {
        Some(parts) => parts.iter().flat_map(leaves).collect(),
        None => vec![branch["name"].as_str().unwrap()],
    }
}

#[test]
fn every_call_can_be_reached_and_a_days_panel_has_the_figures_of_that_day() {
    let home = Home::bare();
    let turn = |n: u64| {
        let usage = json!({"input_tokens": 1000 + 100 * n, "output_tokens": 20});
        let call = json!({"type": "tool_use", "id": format!("c{n}"), "name": "Read", "input": {"file_path": format!("/f{}", n.min(150))}});
        let result = json!({"type": "tool_result", "tool_use_id": call["id"], "content": "word ".repeat(70)});
        let response = json!({"id": format!("m{n}"), "model": "claude-opus-5-6", "content": [call], "usage": usage});
        [("assistant", response), ("user", json!({"content": [result]}))].map(|(kind, message)| {
            let at = format!("2026-03-0{}T12:00:00Z", 1 + n / 100);
            format!(
                "{}\n",
                json!({"type": kind, "sessionId": "long", "timestamp": at, "message": message})
            )
        })
    };
    home.write(".claude/projects/-a/long.jsonl", String::from_iter((0..=200).flat_map(turn)));
    home.succeed("usage --html report.html");
    let html = home.read("report.html");
    let bill = regex!(r#"data-bill="([^"]*)""#).captures(&html).unwrap();
    let bill: Value = serde_json::from_str(&html_escape::decode_html_entities(&bill[1])).unwrap();
    let results = bill["parts"].as_array().unwrap().iter().find(|it| it["name"] == "tool results");
    let calls = leaves(results.unwrap());
    assert!(calls.len() == 200 && calls.iter().all(|name| name.starts_with("/f")), "{calls:?}");

    let day = home.succeed("usage --json --since 2026-03-02 --until 2026-03-02");
    let day: Value = serde_json::from_str(&day).unwrap();
    let dollars = |amount: &Value| format!("${:.2}", amount["cost_usd"].as_f64().unwrap());
    let (panel, read) = (panels(&html, "The day 2026-03-02").concat(), &day["tools"][0]);
    assert!(panel.contains(&format!("{} in 100 requests", dollars(&day))), "{panel}");
    assert!(panel.contains(&format!("(system prompt) {}", dollars(&day["other"][0]))), "{panel}");
    assert!(
        panel.contains(&format!("Read 100 {} {}", dollars(read), dollars(&read["arguments"]))),
        "{panel}"
    );
}
