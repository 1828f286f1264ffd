//! `--what-if` predicts from one session, and then the changed session is really run.
//! With `--nocapture` each test prints its error, which docs/accuracy.md reports.

use serde_json::Value;

use super::{DIRECT, Reply, User, compactions, number};

/// Pages of these many tokens, opened one after another.
const PAGES: [usize; 8] = [6500, 400, 5000, 1500, 6500, 3000, 200, 6000];

/// So many pages of those sizes.
fn pages(count: usize) -> impl Iterator<Item = usize> {
    PAGES.into_iter().cycle().take(count)
}

fn reading(user: &User, pages: impl IntoIterator<Item = usize>) -> Vec<Reply> {
    pages.into_iter().map(|tokens| user.open(&[&format!("/tokens/{tokens}")])).collect()
}

/// With one cache lifetime throughout, as in every real request.
fn claude(mut user: User, pages: impl IntoIterator<Item = usize>) -> User {
    user.home = user.home.with("CLAUDE_CODE_PROMPT_CACHE_TTL", "1h");
    user.claude("Read.", reading(&user, pages));
    user
}

fn codex(settings: [&str; 2], pages: impl IntoIterator<Item = usize>) -> User {
    let user = User::new();
    user.codex(settings, "Read.", reading(&user, pages));
    user
}

/// The change must be far larger than the tolerance, or to predict nothing would pass.
fn assert_predicted(before: &User, change: &str, after: &User, tolerance: f64) {
    let asked = before.home.succeed(&format!("usage --json --what-if {change}"));
    let asked: Value = serde_json::from_str(&asked).unwrap();
    let costs = [&asked, &asked["what_if"][0], &after.usage()].map(|it| number(&it["cost_usd"]));
    let [old, predicted, real] = costs;
    let [error, moved] = [predicted, old].map(|usd| 100.0 * (usd / real - 1.0));
    let agent = asked["sessions"][0]["agent"].as_str().unwrap();
    println!("{agent} {change}: before, predicted and real {costs:.4?}, off by {error:.2}%");
    assert!(error.abs() <= tolerance && moved.abs() > 2.0 * tolerance);
}

#[test]
fn capping_results() {
    let capped = PAGES.map(|tokens| tokens.min(2000));
    assert_predicted(&claude(User::new(), PAGES), "cap=2000", &claude(User::new(), capped), 2.0);
    assert_predicted(&codex(["", DIRECT], PAGES), "cap=2000", &codex(["", DIRECT], capped), 2.0);
}

#[test]
fn another_model() {
    let mut sonnet = User::new();
    sonnet.model = "claude-sonnet-5-6";
    let [before, after] = [User::new(), sonnet].map(|user| claude(user, PAGES));
    assert_predicted(&before, "model=claude-sonnet-5-6", &after, 2.0);
    assert_predicted(&after, "model=claude-opus-5-6", &before, 2.0);

    // Codex gives this model a system prompt that is 1,150 tokens shorter, which no session shows.
    let [before, after] = ["", "model = 'gpt-6-astra'"].map(|it| codex([it, DIRECT], pages(32)));
    assert_predicted(&before, "model=gpt-6-astra", &after, 2.0);
}

/// Playwright's server has some 4,000 tokens of definitions, and is never called.
#[test]
fn removing_a_server() {
    let (small, server) = ([400, 1500, 200, 900], "playwright-mcp");
    let with = User::new();
    with.run("claude", &format!("mcp add --scope user browser -- {server}"), Vec::new());
    assert_predicted(&claude(with, small), "without=browser", &claude(User::new(), small), 2.0);

    let with =
        format!("{DIRECT}\n[mcp_servers.browser]\ncommand = '{server}'\nrequired = true\n{DIRECT}");
    let [before, after] = [&with, DIRECT].map(|servers| codex(["", servers], small));
    assert_predicted(&before, "without=browser", &after, 2.0);
}

#[test]
fn compacting_in_claude_code() {
    let compacting = User::new();
    compacting.home.write(".claude/settings.json", r#"{"autoCompactWindow": 133000}"#);
    let [before, after] = [User::new(), compacting].map(|user| claude(user, pages(80)));
    assert!(compactions(&before.usage()) == 0 && compactions(&after.usage()) > 1);
    assert_predicted(&before, "compact=100k", &after, 10.0);
}

#[test]
fn compacting_in_codex() {
    let settings = ["", "model_auto_compact_token_limit = 60000"];
    let [before, after] = settings.map(|it| codex([it, DIRECT], pages(80)));
    assert!(compactions(&before.usage()) == 0 && compactions(&after.usage()) > 1);
    assert_predicted(&before, "compact=60k", &after, 10.0);
}
