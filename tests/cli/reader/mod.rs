//! `reader` and `reader-full`, as an agent meets them.

mod calls;
mod clients;
mod formats;
mod questions;
mod records;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

use crate::support::{Home, Mcp, Web, within};

crate::reader_tests!(paged, "reader");
crate::reader_tests!(full, "reader-full");

const SECTIONS: [&str; 6] = ["Habitat", "Diet", "Tools", "Fur", "Young", "Threats"];

fn article() -> String {
    let section = |name: &&str| {
        let paragraph = |n| {
            format!(
                "<p>{name} note {n}: the sea otter spends most of its day in the water, where it \
                 rests, hunts and grooms, and it seldom has any reason to come ashore.</p>"
            )
        };
        format!("<h2 id={name}>{name}</h2>{}", (1..=9).map(paragraph).collect::<String>())
    };
    let body: String = SECTIONS.iter().map(section).collect();
    let body =
        body.replace("Fur note 3:", "Its pelt has 150,000 hairs to the square centimetre, and");
    format!(
        "<article><h1>Sea otters</h1><p>The sea otter is a marine mammal of the northern Pacific, \
         and it lives among <a href=/kelp>kelp forests</a> close to the shore.</p>{body}</article>"
    )
}

fn framed(content: &str) -> String {
    let menu: String = (1..=30).map(|n| format!("<li><a href=/menu/{n}>Aisle {n}</a>")).collect();
    format!(
        "<!doctype html><title>Sea otters | Shorelines</title><nav><ul>{menu}</ul></nav>{content}\
         <footer><p>Copyright Shorelines. All rights reserved.</p></footer>"
    )
}

/// A site that has this page at every address, and both readers.
fn serving(html: String) -> (Web, Home, Mcp) {
    let (web, home) = (Web::of(Router::new().fallback(Html(html))), Home::bare());
    let mcp = home.serve(&format!("--method reader,reader-full {}", web.allowed()));
    (web, home, mcp)
}

fn site(flags: &str) -> (Web, Home, Mcp) {
    let page = |html: String| get(Html(html));
    let streamed = format!("<main><p>Loading</p></main><div hidden id='S:0'>{}</div>", article());
    let shell = "<title>App</title><noscript>Enable JavaScript.</noscript><div id=root></div>";
    let web = Web::of(
        Router::new()
            .route("/otters", page(framed(&article())))
            .route("/streamed", page(framed(&streamed)))
            .route("/hidden", page(framed(&streamed.replace("S:0", "late"))))
            .route("/noscript", page(format!("<noscript>{}</noscript>", article())))
            .route("/shell", page(shell.into()))
            .route("/deep", page("<div>".repeat(100_000)))
            .route("/kelp", page("<h1>Kelp</h1><p>It grows half a metre a day.".into()))
            .route("/menu/{n}", page("<p>An aisle.".into())),
    );
    let home = Home::bare();
    let mcp = home.serve(&format!("{flags} {}", web.allowed()));
    (web, home, mcp)
}

#[test]
fn the_default_method_gives_the_content_first_and_then_everything_else_from_one_fetch() {
    let (web, _home, mut mcp) = site("");
    let first = mcp.open("reader_open", &web.url("/otters"));
    assert!(first.text.starts_with("# Sea otters\nThe sea otter is"), "{}", first.text);
    assert!(first.text.len() < 2100 && !first.text.contains("Aisle"));
    first.assert("ok", "among [kelp forests](1) close").assert("ok", " words]");
    assert!(first.line["metrics"]["process_ms"].is_number());

    let mut all = first.text;
    while !all.ends_with("[end of page]") {
        all += &mcp.call("reader_more", json!({})).assert("ok", "").text;
    }
    let places =
        ["Threats note 5", "[Aisle 1](2)", "All rights"].map(|text| all.find(text).unwrap());
    assert!(places.is_sorted());
    assert_eq!(web.requests(), ["/otters"]);
}

#[test]
fn a_question_or_a_search_gets_the_passage_under_its_heading() {
    let (web, _home, mut mcp) = site("");
    let asked = json!({"url": web.url("/otters"), "question": "How many hairs are in the pelt?"});
    let reply = mcp.call("reader_open", asked);
    reply.assert("ok", "# Sea otters\n").assert("ok", "## Fur\n").assert("ok", "150,000 hairs");
    assert!(!reply.text.contains("Threats note"), "{}", reply.text);
    mcp.call("reader_find", json!({"query": "copyright"})).assert("ok", "All rights reserved");
    mcp.call("reader_find", json!({"query": "zeppelin"}))
        .assert("ok", "no passage has those words; try");
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn a_short_page_comes_whole_in_one_call() {
    let article = article();
    let (web, _home, mut mcp) = serving(framed(article.split_once("<h2 id=Tools>").unwrap().0));
    let reply = mcp.open("reader_open", &web.url("/"));
    assert!(reply.text.len() > 2600);
    reply.assert("ok", "Diet note 9").assert("ok", "words outside the main content]");
}

#[test]
fn a_section_is_reached_by_its_name_or_its_fragment_and_nothing_is_skipped_for_good() {
    let (web, _home, mut mcp) = site("");
    let reply = mcp.open("reader_open", &web.url("/otters#Threats"));
    reply.assert("ok", "# Sea otters\n[…]\n## Threats\n");
    let young = mcp.call("reader_more", json!({"section": "young"}));
    assert!(young.text.contains("]\n## Young\n") && !young.text.contains("Threats note"));
    mcp.call("reader_more", json!({"section": "Migration"})).assert("error", "Habitat; Diet");
    mcp.call("reader_more", json!({"section": ""})).assert("ok", "Tools note 5");
}

#[test]
fn a_link_keeps_its_number_after_another_page_is_opened() {
    let (web, _home, mut mcp) = site("");
    mcp.call("reader_more", json!({})).assert("error", "no page is open");
    mcp.open("reader_open", &web.url("/otters"));
    mcp.call("reader_find", json!({"query": "aisle 1"})).assert("ok", "[Aisle 1](2)");
    mcp.call("reader_follow", json!({"n": 1}))
        .assert("ok", &web.url("/kelp"))
        .assert("ok", "metre");
    mcp.call("reader_follow", json!({"n": 2})).assert("ok", "An aisle.");
    mcp.call("reader_follow", json!({"n": 900})).assert("error", "no link has the number 900");
}

#[test]
fn reader_full_gives_all_the_content_at_once_and_its_links_next() {
    let (web, _home, mut mcp) = site("--method reader-full");
    let whole = mcp.open("reader_full_open", &web.url("/otters"));
    whole.assert("ok", "among kelp forests close").assert("ok", "Threats note 5");
    assert!(!whole.text.contains("Aisle") && !whole.text.contains("Copyright"));
    mcp.call("reader_full_more", json!({}))
        .assert("ok", "[kelp forests](1)")
        .assert("ok", "Aisle 30");
    mcp.call("reader_full_follow", json!({"n": 1})).assert("ok", "half a metre");
}

#[test]
fn content_that_waits_for_a_script_to_show_it_is_read() {
    let (web, _home, mut mcp) = site("");
    for path in ["/streamed", "/hidden", "/noscript"] {
        mcp.open("reader_open", &web.url(path)).assert("ok", "Habitat note 1");
    }
}

#[test]
fn a_shell_and_hostile_markup_are_named_and_leave_no_stale_page() {
    let (web, _home, mut mcp) = site("");
    mcp.open("reader_open", &web.url("/shell")).assert("empty", "scripts");
    mcp.open("reader_open", &web.url("/deep")).assert("error", "nested more than");
    mcp.call("reader_more", json!({})).assert("error", "no page is open");
}

#[test]
fn the_definitions_take_under_400_tokens() {
    for method in ["reader", "reader-full"] {
        for tokenizer in ["o200k", "claude"] {
            let home = Home::bare();
            let mut mcp = home.serve(&format!("--method {method} --tokenizer {tokenizer}"));
            let takes_url =
                |tool: &&serde_json::Value| tool["inputSchema"]["properties"]["url"].is_object();
            assert_eq!(mcp.tools().iter().filter(takes_url).count(), 1);
            let ledger = || std::fs::read_to_string(home.path("ledger.jsonl")).unwrap_or_default();
            assert!(within(60, || ledger().ends_with('\n')));
            let line = &home.lines("ledger.jsonl")[0];
            assert!((100..400).contains(&line["tokens"].as_u64().unwrap()), "{line}");
        }
    }
}

#[test]
fn the_scripted_agent_gets_every_ranked_task_right() {
    let home = Home::bare();
    home.succeed("run --method reader,reader-full --seed 3 --out out");
    let rows = home.lines("out/trials.jsonl");
    assert_eq!(rows.len(), 24);
    for row in rows {
        let expected = match row["task"].as_str().unwrap() {
            "bot-wall" => "blocked",
            "script-rendered" => "wrong",
            _ => "correct",
        };
        assert_eq!(row["outcome"], expected, "{row}");
    }
}

#[test]
fn a_ranker_that_is_not_the_right_file_is_neither_installed_nor_used() {
    let (web, home, mut mcp) = serving(framed(&article()));
    let error = home.fail(&format!("ranker --hub {}", web.url("/")));
    assert!(error.contains("vocab.txt does not have the SHA-256"), "{error}");
    assert!(home.succeed("doctor").contains("no ranker"));

    home.write(".agent-bench/ranker/model.safetensors", "damaged");
    let reply =
        mcp.call("reader_open", json!({"url": web.url("/"), "question": "hairs of the pelt"}));
    assert!(reply.assert("ok", "150,000").line["metrics"]["ranked_by_meaning"].is_null());
}
