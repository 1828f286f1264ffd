//! What we add, as ratios beside the bare thing: `wrap` beside a direct connection, a `lynx` call
//! beside lynx, a trial beside its agent.
//! Last, the server's start, and its memory over 10,000 calls.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/peers/api/mod.rs"]
mod api;
#[path = "../tests/support/mod.rs"]
mod support;
mod timing;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use support::{Home, Web};
use timing::{compare, median};

fn main() {
    match std::env::args().collect::<Vec<_>>().as_slice() {
        [_, role, page] if role == "trivial-server" => {
            trivial_server(&std::fs::read_to_string(page).unwrap())
        }
        _ => {
            let home = Home::new();
            home.succeed("site --export site");
            let page = page_of_100_kb(&home);
            home.write("page.html", &page);
            for (bytes, limit) in [(1_000, "6x"), (100_000, "15x")] {
                wrap(&home, bytes, limit);
            }
            lynx(&home, page.clone());
            driver();
            start(&home);
            memory(&home, page);
        }
    }
}

/// The practice site's page that is nearest to 100 kB from above.
fn page_of_100_kb(home: &Home) -> String {
    let files = walkdir::WalkDir::new(home.path("site")).sort_by_file_name().into_iter().flatten();
    let pages = files.filter_map(|file| std::fs::read_to_string(file.path()).ok());
    pages.filter(|page| page.len() >= 105_000).min_by_key(String::len).unwrap()
}

/// Answers each call with the start of the page, and does nothing else.
fn trivial_server(page: &str) {
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let text = &page[..page.floor_char_boundary(
            request["params"]["arguments"]["bytes"].as_u64().unwrap() as usize,
        )];
        let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": {"content": [{"type": "text", "text": text}]}});
        std::io::stdout().write_all(format!("{reply}\n").as_bytes()).unwrap();
    }
}

fn wrap(home: &Home, bytes: usize, limit: &str) {
    let server =
        [std::env::current_exe().unwrap(), "trivial-server".into(), home.path("page.html")];
    let caller = |command: &mut Command| {
        #[expect(clippy::zombie_processes, reason = "it leaves when its input closes")]
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, mut output) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "page", "arguments": {"bytes": bytes}}});
        move || {
            input.write_all(format!("{call}\n").as_bytes()).unwrap();
            assert!(
                serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["result"]
                    .is_object()
            );
        }
    };
    let direct = caller(Command::new(&server[0]).args(&server[1..]));
    let wrapped = caller(home.command("wrap --").args(&server));
    compare(&format!("wrap, {} kB", bytes / 1000), 1000, limit, direct, wrapped);
}

fn lynx(home: &Home, page: String) {
    let web = Web::of(axum::Router::new().fallback(axum::response::Html(page)));
    let mut mcp = home.serve(&format!("--method lynx {}", web.allowed()));
    let bare = || {
        assert!(
            Command::new("lynx")
                .args(["-dump", "-display_charset=utf-8", &web.url("/")])
                .output()
                .unwrap()
                .status
                .success()
        )
    };
    let served = || assert_eq!(mcp.open("lynx_open", &web.url("/")).line["outcome"], "ok");
    compare("lynx, 100 kB", 100, "1.5x", bare, served);
}

/// The bare side is Claude Code, isolated alike and with our server attached, on the same task.
fn driver() {
    const TRIALS: usize = 5;
    let web = Web::new();
    let url = web.url("/");
    let api = api::Api::start(move |prompt| match prompt.results().len() {
        0 => api::Reply::call("raw_fetch_open", json!({"url": url})),
        _ => api::Reply::Say("An otter.".into()),
    });
    let home = Home::new()
        .with("ANTHROPIC_API_KEY", "dummy")
        .with("ANTHROPIC_BASE_URL", &api.url)
        .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .with("ENABLE_TOOL_SEARCH", "false");
    let server = json!({"command": env!("CARGO_BIN_EXE_agent-bench"), "args": ["serve", "--method", "raw-fetch", "--allow-host", web.host]});
    home.write("servers.json", json!({"mcpServers": {"bench": server}}).to_string());
    home.write(
        "tasks.json",
        json!([{"id": "a", "url": web.url("/"), "goal": "Who?", "expect": "otter"}]).to_string(),
    );
    let flags = "--output-format stream-json --verbose --model claude-opus-5-6 --mcp-config servers.json --strict-mcp-config \
        --tools '' --setting-sources '' --disable-slash-commands --permission-mode dontAsk --allowedTools mcp__bench \
        --no-session-persistence --system-prompt Browse. -p Who?";
    let bare = || {
        (0..TRIALS).for_each(|_| {
            assert!(
                home.program("claude", flags)
                    .stdin(Stdio::null())
                    .output()
                    .unwrap()
                    .status
                    .success()
            )
        })
    };
    let run = format!(
        "run --agent claude --model claude-opus-5-6 --method raw-fetch --tasks tasks.json --trials {TRIALS}"
    );
    let ours = || assert!(home.succeed(&run).contains(&format!("got {TRIALS} of {TRIALS}")));
    compare(
        &format!("a whole run of {TRIALS} trials"),
        5,
        "1.05x, or 50 ms more a trial",
        bare,
        ours,
    );
}

/// From starting the process to its list of tools, with methods that need no upstream server.
fn start(home: &Home) {
    let list = |_| {
        let started = Instant::now();
        let mut mcp = home.serve("--method reader,raw-fetch,curl,lynx,w3m,jina");
        assert!(!mcp.tools().is_empty());
        started.elapsed().as_secs_f64() * 1000.0
    };
    println!(
        "from start to tools/list: median {:.1} ms (limit 50)",
        median((0..50).map(list).collect())
    );
}

fn memory(home: &Home, page: String) {
    let web = Web::of(axum::Router::new().fallback(axum::response::Html(page)));
    let mut mcp = home.serve(&format!("--method raw-fetch --tokenizer chars4 {}", web.allowed()));
    for call in 1..=10_000 {
        assert_eq!(mcp.open("raw_fetch_open", &web.url("/")).line["outcome"], "ok");
        if [1000, 10_000].contains(&call) {
            let status =
                std::fs::read_to_string(format!("/proc/{}/status", mcp.child.id())).unwrap();
            println!(
                "the server after {call} calls: {}",
                status.lines().find(|line| line.starts_with("VmRSS")).unwrap()
            );
        }
    }
}
