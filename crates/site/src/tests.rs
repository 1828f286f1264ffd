//! Holds the site to what the tasks in `agent-tasks.json` assume of it.

use std::collections::BTreeSet;

use dom_query::Document;
use regex::Regex;
use serde::Deserialize;
use url::Url;

use super::*;

const SEEDS: [u64; 6] = [0, 1, 2, 3, 77, u64::MAX];
/// Where links are resolved: below a sub-path, as on a static host.
const BASE: &str = "https://host.example/sub/path/";

#[derive(Deserialize)]
struct Task {
    id: String,
    tier: String,
    url: String,
    goal: String,
    expect: Expect,
    #[serde(default)]
    route: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Expect {
    One(String),
    All(Vec<String>),
}

impl Task {
    fn facts(&self) -> &[String] {
        match &self.expect {
            Expect::One(fact) => std::slice::from_ref(fact),
            Expect::All(facts) => facts,
        }
    }
}

fn tasks(site: &Site) -> Vec<Task> {
    let mut json = include_str!("../../../agent-tasks.json").to_owned();
    for (name, value) in site.facts() {
        let placeholder = format!("{{{{{name}}}}}");
        assert!(json.contains(&placeholder), "no task uses {name}");
        json = json.replace(&placeholder, &value);
    }
    assert!(!json.contains("{{"), "a task names an unknown fact");
    let tasks: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
    let on_site = tasks.into_iter().filter(|task| task["suite"] == "site");
    on_site.map(|task| serde_json::from_value(task).unwrap()).collect()
}

fn source(site: &Site, path: &str) -> String {
    site.content.pages[path].render(site.seed, path).unwrap()
}

fn visible_text(html: &str) -> String {
    let document = Document::from(html.replace('<', " <"));
    document.select("script, style, noscript").remove();
    document.select("body").text().to_string()
}

/// Counts a fact as grading finds it: in whole words, whatever the case and thousands separators.
fn mentions(text: &str, fact: &str) -> usize {
    let word = format!(r"(?i-u)\b{}\b", regex::escape(fact).replace(',', ",?"));
    Regex::new(&word).unwrap().find_iter(text).count()
}

/// The path on the site that a link leads to, unless it leaves the site.
fn resolve(from: &str, href: &str) -> Option<String> {
    let url = Url::parse(BASE).unwrap().join(from).unwrap().join(href).unwrap();
    url[..url::Position::AfterPath].strip_prefix(BASE).map(str::to_owned)
}

fn follow(from: &str, html: &str, text: &str) -> String {
    assert!(text.len() < 60 && !text.contains(['[', ']', '(', ')', '"', '\'']), "{text}");
    let document = Document::from(html);
    let links: Vec<_> = document.select("a").iter().filter(|a| a.text().trim() == text).collect();
    assert_eq!(links.len(), 1, "links on {from} that read {text}");
    resolve(from, &links[0].attr("href").unwrap()).unwrap()
}

#[test]
fn every_route_ends_at_an_answer_that_no_earlier_page_gives_away() {
    for seed in SEEDS {
        let site = Site::new(seed);
        let ranked: Vec<_> = tasks(&site).into_iter().filter(|t| t.tier != "capability").collect();
        assert!(ranked.len() >= 8);
        for task in ranked {
            let label = format!("{} with seed {seed}", task.id);
            assert_eq!(task.tier == "multi step", !task.route.is_empty(), "{label}");
            let mut path = task.url[1..].to_owned();
            let mut earlier = task.goal.clone();
            for link in &task.route {
                let html = source(&site, &path);
                path = follow(&path, &html, link);
                earlier += &html;
            }
            let text = visible_text(&source(&site, &path));
            for fact in task.facts() {
                assert_eq!(mentions(&earlier, fact), 0, "{label}: {fact} is given away");
                assert_eq!(mentions(&text, fact), 1, "{label}: {fact} on {path}");
            }
        }
    }
}

#[test]
fn capability_pages_show_a_text_tool_next_to_nothing() {
    for site in SEEDS.map(Site::new) {
        let tasks: Vec<_> = tasks(&site).into_iter().filter(|t| t.tier == "capability").collect();
        assert_eq!(tasks.len(), 2);
        for task in tasks {
            let html = source(&site, &task.url[1..]);
            assert!(visible_text(&html).split_whitespace().count() < 25, "{}", task.id);
            assert!(!html.contains(".html"), "{} names another page", task.id);
            assert!(task.facts().iter().all(|fact| mentions(&html, fact) == 0), "{}", task.id);
        }
    }
}

#[test]
fn ranked_pages_weigh_what_real_ones_do() {
    for site in [2, 3].map(Site::new) {
        let light = [INDEX, "wall/index.html"];
        for path in site.content.pages.keys().filter(|path| !light.contains(&path.as_str())) {
            let bytes = source(&site, path).len();
            assert!((30_000..=300_000).contains(&bytes), "{path} has {bytes} bytes");
        }
    }
}

/// A random rule that took effect could hide an answer from the browsers alone.
#[test]
fn filler_styles_apply_to_no_element() {
    let site = Site::new(1);
    let class = Regex::new(r"\.([A-Za-z][\w-]*)").unwrap();
    for folder in ["repos", "forum", "docs", "quotes"] {
        let document = Document::from(source(&site, &format!("{folder}/{INDEX}")));
        let css = document.select("style[data-href]").text();
        let styled: BTreeSet<_> = class.captures_iter(&css).map(|c| c[1].to_owned()).collect();
        assert!(styled.len() > 50, "{folder}");
        for element in document.select("[class]").iter() {
            let names = element.attr("class").unwrap();
            assert!(!names.split(' ').any(|name| styled.contains(name)), "{folder}: {names}");
        }
    }
}

#[test]
fn a_seed_always_gives_the_same_bytes() {
    let (site, again) = (Site::new(1), Site::new(1));
    assert_eq!(site.facts(), again.facts());
    // Pinned, so that a platform or a dependency that draws differently is noticed.
    assert_eq!(site.facts()["forum_ticket"], "US228362B");
    for Section { folder, .. } in SECTIONS {
        let path = format!("{folder}/{INDEX}");
        assert!(source(&site, &path) == source(&again, &path), "{path}");
    }
}

#[test]
fn another_seed_has_other_answers_at_other_addresses() {
    let (one, two) = (Site::new(1), Site::new(2));
    for (first, second) in tasks(&one).iter().zip(tasks(&two)) {
        assert_ne!(first.facts(), second.facts(), "{}", first.id);
    }
    for path in one.content.pages.keys().filter(|path| !path.ends_with(INDEX)) {
        assert!(!two.content.pages.contains_key(path), "{path} can be guessed");
    }
}

#[test]
fn an_export_is_complete_and_works_below_any_path() {
    let (site, dir) = (Site::new(1), tempfile::tempdir().unwrap());
    site.export(dir.path()).unwrap();
    let mut unlinked: BTreeSet<_> = site.content.pages.keys().cloned().collect();
    for path in site.content.pages.keys() {
        let html = std::fs::read_to_string(dir.path().join(path)).unwrap();
        assert!(!html.contains("url(") && !html.contains("@import"), "{path}");
        let document = Document::from(html);
        assert!(!document.select("[src], link:not([href^='data:'])").exists(), "{path}");
        for link in document.select("a").iter() {
            let href = link.attr("href").unwrap();
            if let Ok(outbound) = Url::parse(&href) {
                assert!(outbound.domain().unwrap().ends_with(".example"), "{path}: {href}");
                continue;
            }
            let target = resolve(path, &href).unwrap_or_else(|| panic!("{path}: {href}"));
            assert!(target.ends_with(".html"), "{path}: {href}");
            if target != *path {
                unlinked.remove(&target);
            }
        }
    }
    // Only the wall's script leads to the shop.
    unlinked.retain(|path| !path.starts_with("wall/product-"));
    assert_eq!(Vec::from_iter(unlinked), [INDEX]);
}

#[test]
fn an_export_that_cannot_be_written_names_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = Site::new(1).export(file.path()).unwrap_err().to_string();
    assert!(error.starts_with(&format!("cannot write {}", file.path().display())), "{error}");
}

#[tokio::test]
async fn pages_are_served_with_their_status() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, Site::new(1).router()).into_future());
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    for (path, status, text) in [
        ("/", 200, "practice site"),
        ("/news/index.html?from=feed", 200, "Top stories"),
        ("/wall/", 403, "<title>Just a moment...</title>"),
        ("/news/missing.html", 404, "Not Found"),
    ] {
        let response = client.get(format!("http://{address}{path}")).send().await.unwrap();
        assert_eq!(response.status(), status, "{path}");
        assert_eq!(response.headers()["content-type"], "text/html; charset=utf-8");
        assert!(response.text().await.unwrap().contains(text), "{path}");
    }
}
