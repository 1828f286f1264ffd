//! `pages`.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Home, Web, o200k};

/// Beside `raw-fetch`: a method that returns the start of a page, one that returns more than the
/// source, and one that prints a page without learning its status.
fn home() -> Home {
    let home = Home::bare().with("PATH", "/usr/bin:/bin").with("LYNX_BIN", "absent");
    let methods = "[methods]\nstart.command = 'head -c 99'\npadded.command = 'sed p'\nblind.command = 'sh -c \"echo Not for you.\" {url}'";
    home.write(".agent-bench/agent-bench.toml", methods);
    home
}

fn find<'a>(views: &'a [Value], task: &str, method: &str) -> &'a Value {
    views
        .iter()
        .find(|view| view["task"].as_str().unwrap().ends_with(task) && view["method"] == method)
        .unwrap()
}

#[test]
fn a_view_counts_the_whole_output_and_a_plain_list_names_no_winner() {
    let (web, home) = (Web::new(), home());
    home.write(
        "urls.txt",
        format!("# mine\r\n{}/long\r\n\r\n{}\r\n", web.host, web.url("/forbidden")),
    );
    let report =
        home.succeed("pages --tasks urls.txt --method raw-fetch,blind,lynx --repeats 2 --out out");
    let views = home.lines("out/views.jsonl");
    assert_eq!(views.len(), 12);
    let long = find(&views, "/long", "raw-fetch");
    assert_eq!((&long["tokens"], &long["parts"]), (&json!(o200k(&Web::long_page())), &json!(3)));
    assert_eq!(
        (&long["coverage"], &long["coverage_of"], &long["raw_tokens"]),
        (&json!(1.0), &json!("visible_text"), &long["tokens"])
    );
    assert!(
        long["wire_bytes"].as_u64() > long["bytes"].as_u64()
            && long["memory_mb"].is_null()
            && long["model"].is_null()
    );
    assert_eq!(home.read(&format!("out/{}", long["output"].as_str().unwrap())), Web::long_page());
    for method in ["raw-fetch", "blind"] {
        let view = find(&views, "/forbidden", method);
        assert_eq!(
            (&view["outcome"], &view["coverage"]),
            (&json!("blocked"), &json!(0.0)),
            "{view}"
        );
    }
    assert!(find(&views, "/long", "blind")["memory_mb"].as_f64() > Some(0.0));
    assert_eq!(find(&views, "/long", "lynx")["outcome"], "skipped");
    assert!(
        report.contains("No winner is named") && report.contains("apt install lynx"),
        "{report}"
    );
    assert_eq!(home.succeed("report out"), report);
    assert!(home.notes("report out --context 10k").contains("change nothing here"));
}

#[test]
fn saved_pages_are_scored_against_their_gold_text() {
    let home = home();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(Web::ARTICLE.as_bytes()).unwrap();
    home.write("set/pages/a.html.gz", packed.finish().unwrap());
    let gold = "A sea otter keeps a favourite stone in a pocket under its arm.";
    let tasks = json!([
        {"id": "text", "file": "pages/a.html.gz", "content": gold},
        {"id": "facts", "file": home.path("set/pages/a.html.gz"), "expect": ["sea otter", "pocket"]},
    ]);
    home.write("set/tasks.json", tasks.to_string());
    let report = home.succeed(
        "pages --tasks set/tasks.json --method raw-fetch,start,padded --no-outputs --out out",
    );
    let views = home.lines("out/views.jsonl");
    assert_eq!(find(&views, "text", "raw-fetch")["coverage"], 1.0);
    // The first 99 bytes end after six of the thirteen words.
    assert_eq!(find(&views, "text", "start")["coverage"], 0.4615);
    assert_eq!(find(&views, "facts", "start")["coverage"], 0.5);
    assert!(report.contains("more coverage than: start, raw-fetch."), "{report}");
    assert!(!home.path("out/outputs").exists() && !home.read("out/run.json").contains("pocket"));

    home.write("set/tasks.json", r#"[{"file": "gone.html"}]"#);
    let missing = format!("task 1: there is no file {}", home.path("set/gone.html").display());
    assert!(home.fail("pages --tasks set/tasks.json").contains(&missing));
    assert!(home.fail("pages --method start --out out").contains("already holds a run"));
}

#[test]
fn a_first_view_is_shown_beside_the_cost_of_reading_on() {
    let (web, home) = (Web::new(), Home::bare().with_stand_in("OC_BIN", "oc.sh"));
    // The stand-in refuses loopback only by its number.
    let url = web.url("/shop").replace("127.0.0.1", "localhost");
    home.write(
        "tasks.json",
        json!([{"url": url, "expect": ["About us", "Opening hours"]}, "/"]).to_string(),
    );
    home.succeed("pages --tasks tasks.json --method oc --pause 0 --out out");
    let views = home.lines("out/views.jsonl");
    let view = find(&views, "/shop", "oc");
    assert_eq!(
        (&view["coverage"], &view["to_end"]["coverage"], &view["to_end"]["calls"]),
        (&json!(0.5), &json!(1.0), &json!(2))
    );
    assert_eq!(views[0]["outcome"], "skipped");
}

#[test]
fn the_default_pages_all_have_gold_text() {
    let home = Home::bare();
    home.succeed("pages --method raw-fetch --out out");
    let views = home.lines("out/views.jsonl");
    assert!(
        views.len() == 5
            && views
                .iter()
                .all(|view| view["coverage_of"] == "content"
                    && view["coverage"].as_f64() > Some(0.99)),
        "{views:?}"
    );
}
