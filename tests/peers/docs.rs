//! Runs the commands of the README and of every page under `docs/`.
//!
//! Each page gets an empty home, in which its `sh` blocks run from top to bottom. A block after the
//! words "Save this as `NAME`" is saved first. Three things differ from a reader's machine: the
//! example hosts are a site on loopback, few tools are installed, and a command that would pay for a
//! model gets `--dry-run`. Blocks marked `bash` need Rust or outside data, and are not run here.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use axum::Router;
use axum::extract::Path as UrlPath;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use rayon::prelude::*;
use regex::regex;
use serde_json::json;

use crate::support::{Home, Web, within};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const INSTALLED: [&str; 9] =
    ["bash", "sh", "mkdir", "rm", "node", "curl", "lynx", "claude", "codex"];
/// The pages whose commands need a browser, which is too slow to give to all.
const WITH_BROWSER: [&str; 3] = ["agents.md", "steps.md", "suites.md"];
const SHOP: &str = "<!doctype html><title>Shop</title><h1>Shop</h1>\
    <p>The Team plan costs $49 a month, and you can return an order within 30 days.</p>\
    <a href='/returns'>Returns</a>";

#[test]
fn every_command_in_the_manual_works() {
    let pages = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().flatten();
    let pages = pages.map(|page| page.path()).filter(|it| it.extension() == Some("md".as_ref()));
    let pages = Vec::from_iter(pages.chain([Path::new(ROOT).join("README.md")]));
    let commands: usize = pages.par_iter().map(|page| follow(page)).sum();
    assert!(commands > 50, "only {commands} commands were found");
}

/// Does what a page says, and gives the number of its commands.
fn follow(page: &Path) -> usize {
    let text = std::fs::read_to_string(page).unwrap();
    let mut reader = Reader::new(WITH_BROWSER.iter().any(|name| page.ends_with(name)));
    let blocks = regex!(r"(?ms)(?:Save\s+this\s+as\s+`([^`]+)`:\s*)?^```(\w*)\n(.*?)^```$");
    let mut commands = 0;
    for block in blocks.captures_iter(&text) {
        let content = reader.on_loopback(&block[3]);
        if let Some(name) = block.get(1) {
            reader.home.write(name.as_str(), content);
        } else if &block[2] == "sh" {
            for line in content.replace("\\\n", "").lines().filter(|line| !line.is_empty()) {
                reader.run(line, page);
                commands += 1;
            }
        }
    }
    commands
}

struct Reader {
    home: Home,
    web: Web,
    /// In place of 8080.
    port: u16,
    /// Keeps other tests off that port until it is needed.
    reserved: Option<std::net::TcpListener>,
    exports: String,
    site: Option<Child>,
}

impl Reader {
    fn new(with_browser: bool) -> Self {
        let home = Home::bare();
        std::fs::create_dir(home.path("bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_agent-bench"), home.path("bin/agent-bench")).unwrap();
        let browser = ["agent-browser"].into_iter().filter(|_| with_browser);
        for name in INSTALLED.into_iter().chain(browser) {
            symlink(which::which(name).unwrap(), home.path("bin").join(name)).unwrap();
        }
        symlink(Path::new(ROOT).join("examples"), home.path("examples")).unwrap();
        home.write("server.js", include_str!("docs-server.js"));
        let web = Web::of(example_hosts(home.path("public")));
        home.write(".claude/projects/-shop/today.jsonl", session(&web.url("/")));

        let bin = home.path("bin").display().to_string();
        let home = home
            .with("PATH", if with_browser { bin + ":/usr/bin" } else { bin })
            .with("ANTHROPIC_API_KEY", "dummy")
            .with("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
            .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let reserved = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = reserved.local_addr().unwrap().port();
        Self { home, web, port, reserved: Some(reserved), exports: String::new(), site: None }
    }

    fn on_loopback(&self, text: &str) -> String {
        let text = text.replace("8080", &self.port.to_string());
        // A cookie file names a host without a port.
        let text = regex!(r"(?m)^\w+\.example\t").replace_all(&text, "127.0.0.1\t");
        let text = regex!(r"\w+\.example=").replace_all(&text, format!("{}=", self.web.host));
        let hosts = regex!(r"(https://)?(example\.com|\w+\.example)\b");
        hosts.replace_all(&text, self.web.url("")).into_owned()
    }

    fn run(&mut self, line: &str, page: &Path) {
        let line = line.split(" #").next().unwrap();
        let is_paid = line.contains(" --agent ");
        let script = format!("{}{line}{}", self.exports, if is_paid { " --dry-run" } else { "" });
        let mut bash = self.home.program("bash", "-e -o pipefail -c");
        bash.stdin(Stdio::null());
        if line.starts_with("export ") {
            self.exports = script + "\n";
        } else if line.starts_with("agent-bench site --port") {
            self.reserved = None;
            self.site =
                Some(bash.arg(format!("exec {line}")).stdout(Stdio::null()).spawn().unwrap());
            let answers = || std::net::TcpStream::connect(("127.0.0.1", self.port)).is_ok();
            assert!(within(30, answers), "{}: {line}", page.display());
        } else {
            let output = bash.arg(script).output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{}: {line}\n{said}", page.display());
        }
        // Here the example's public site is on loopback, and so is listed as a comment.
        if let Some((_, list)) = line.split_once("--urls > ") {
            self.home.write(list, self.home.read(list).replace("# ", ""));
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Some(site) = &mut self.site {
            let _ = site.kill().and_then(|()| site.wait());
        }
    }
}

/// A shop on every path, but for `/practice`, which has the files of `public`.
fn example_hosts(public: PathBuf) -> Router {
    let file = move |UrlPath(path): UrlPath<String>| {
        let path = public.join(path);
        let file = if path.is_dir() { path.join("index.html") } else { path };
        std::future::ready(std::fs::read(file).map(Html).map_err(|_| StatusCode::NOT_FOUND))
    };
    Router::new().route("/practice/{*path}", get(file)).fallback(get(Html(SHOP)))
}

/// A transcript of today, in which the agent runs a command and then reads a page with our reader.
fn session(url: &str) -> String {
    let calls = [
        ("Bash", json!({"command": "ls"})),
        ("mcp__agent-bench__reader_open", json!({"url": url})),
        ("Bash", json!({"command": "ls"})),
    ];
    let rows = calls.iter().zip(0..).flat_map(|((name, input), turn)| {
        let id = format!("call-{turn}");
        let usage = json!({"input_tokens": 9000 + 100 * turn, "output_tokens": 50});
        let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": SHOP});
        let response =
            json!({"id": id, "model": "claude-opus-5-6", "content": [call], "usage": usage});
        [("assistant", response), ("user", json!({"content": [result]}))]
    });
    let now = jiff::Timestamp::now();
    let row = |(kind, message)| json!({"type": kind, "sessionId": "today", "timestamp": now, "message": message});
    rows.map(|it| format!("{}\n", row(it))).collect()
}
