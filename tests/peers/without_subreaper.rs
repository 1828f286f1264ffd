//! What macOS does to find a tool's processes, run on Linux with the subreaper off.

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use serde_json::json;

use crate::support::{Home, Web, signal, within};

fn without_subreaper(home: Home) -> Home {
    home.with("AGENT_BENCH_NO_SUBREAPER", "1")
}

#[test]
fn a_daemon_in_a_session_of_its_own_goes_however_the_server_ends() {
    for ending in [None, Some(SIGTERM), Some(SIGKILL)] {
        let home = without_subreaper(Home::bare().with_stand_in("LYNX_BIN", "stubborn.sh"));
        let mut mcp = home.serve("--method lynx");
        let call = json!({"name": "lynx_open", "arguments": {"url": "http://127.0.0.1:1/"}});
        mcp.begin("tools/call", call);
        let sleeping = || home.processes().iter().filter(|it| it.starts_with("sleep 30")).count();
        assert!(within(20, || sleeping() == 2));
        match ending {
            Some(ending) => signal(&mcp.child, ending),
            None => drop(mcp.child.stdin.take()),
        }
        home.assert_nothing_left();
    }
}

#[test]
fn a_browsers_daemon_is_measured_and_goes_with_its_trial() {
    let (home, web) = (without_subreaper(Home::new()), Web::new());
    let url = web.url("/");
    home.succeed(&format!("pages {url} --method agent-browser,playwright-cli --out out"));
    for view in home.lines("out/views.jsonl") {
        // The command that starts the daemon takes a fraction of this.
        assert!(view["outcome"] == "ok" && view["memory_mb"].as_f64() > Some(200.0), "{view}");
    }
    home.assert_nothing_left();
}

#[test]
fn a_tool_whose_memory_grows_is_stopped() {
    let (home, web) = (without_subreaper(Home::new()), Web::new());
    let mut mcp = home.serve(&format!("--method lynx --max-bytes 5000000 {}", web.allowed()));
    mcp.open("lynx_open", &web.url("/big-bomb")).assert("error", "--max-bytes");
}
