//! A call whose meaning is clear does what was meant, and any other is told what would work.

use serde_json::json;

use super::site;

#[test]
fn searching_or_reading_a_page_that_is_not_open_opens_it_once() {
    let (web, _home, mut mcp) = site("");
    let found = mcp.call("reader_find", json!({"page": web.url("/otters"), "query": "pelt"}));
    assert_eq!(found.assert("ok", "150,000 hairs").line["url"], web.url("/otters"));
    mcp.call("reader_more", json!({"page": web.url("/kelp")})).assert("ok", "half a metre");
    let fur = json!({"page": web.url("/streamed"), "section": "Young"});
    mcp.call("reader_more", fur).assert("ok", "## Young\nYoung note 1");
    mcp.call("reader_find", json!({"url": web.url("/otters"), "query": "pelt"}))
        .assert("ok", "hairs");
    assert_eq!(web.requests(), ["/otters", "/kelp", "/streamed"]);
    let elsewhere = crate::support::Web::new();
    mcp.call("reader_more", json!({"page": elsewhere.url("/")})).assert("refused", "--allow-host");
}

#[test]
fn arguments_that_belong_to_another_of_the_tools_are_understood() {
    let (web, _home, mut mcp) = site("");
    for (tool, given, words) in [
        ("reader_open", json!({"url": web.url("/otters"), "query": "pelt"}), "150,000"),
        ("reader_find", json!({"question": "pelt"}), "150,000"),
        ("reader_next_part", json!({}), "Tools note"),
        ("reader_follow", json!({"n": "1"}), "half a metre"),
        ("reader_open", json!({"url": "[kelp forests](1)"}), "half a metre"),
        ("reader_follow", json!({"url": "/menu/2"}), "An aisle."),
        ("reader_open", json!({"page": format!("<{}>", web.url("/kelp"))}), "half a metre"),
    ] {
        mcp.call(tool, given).assert("ok", words);
    }
}

#[test]
fn a_stray_argument_does_not_change_what_a_call_means() {
    let (web, _home, mut mcp) = site("");
    mcp.open("reader_open", &web.url("/menu/4512"));
    let asked = json!({"url": web.url("/otters"), "question": "pelt", "page": 1, "n": 5});
    mcp.call("reader_open", asked).assert("ok", "150,000");
    mcp.call("reader_find", json!({"query": "pelt", "n": 1})).assert("ok", "150,000");
    mcp.call("reader_find", json!({"query": "pelt link 1"})).assert("ok", "150,000");
    mcp.call("reader_find", json!({"query": "aisle", "page": "4512"})).assert("ok", "An aisle.");
    mcp.call("reader_more", json!({"page": "index.html"})).assert("error", "These are open: ");
    let absent = json!({"page": web.url("/kelp"), "section": "Prices"});
    mcp.call("reader_more", absent).assert("ok", "[note: no such section;");
}

#[test]
fn an_error_names_the_call_that_would_work() {
    let (web, _home, mut mcp) = site("--method reader,reader-full,raw-fetch");
    let example = r#"Call raw_fetch_open {"url": "https://example.com/"}"#;
    for (tool, given, outcome, words) in [
        ("reader_find", json!({"query": "pelt"}), "error", r#"Call reader_open {"url": "#),
        ("reader_full_more", json!({}), "error", r#"Call reader_full_open {"url": "#),
        (
            "reader_find",
            json!({}),
            "error",
            r#"Call reader_find {"query": "…"}, which may also have "page""#,
        ),
        ("reader_follow", json!({}), "error", r#"Call reader_follow {"n": 1}"#),
        ("reader_follow", json!({"n": 9}), "error", r#"Call reader_follow {"n": 7} for a link"#),
        (
            "reader_open",
            json!({"url": "sea otters"}),
            "refused",
            r#"Call reader_open {"url": "https:"#,
        ),
        ("reader_next_part", json!({"cursor": "2"}), "error", "Call reader_more to read on"),
        ("raw_fetch_open", json!({"address": web.url("/kelp")}), "error", example),
        ("raw_fetch_open", json!({"url": "sea otters"}), "refused", example),
        ("raw_fetch_next_part", json!({}), "error", "Call raw_fetch_open for another page"),
    ] {
        mcp.call(tool, given).assert(outcome, words);
    }
    mcp.open("reader_open", &web.url("/otters"));
    mcp.call("reader_more", json!({"section": "Migration"})).assert("error", "Call reader_more {}");
    let unknown = mcp.request("tools/call", json!({"name": "reader_search", "arguments": {}}));
    assert!(unknown.to_string().contains("reader_find, reader_follow"), "{unknown}");
}
