//! The server as the protocol's own tools see it, and our files against their schemas.

use crate::python;
use crate::support::http::HttpServer;
use crate::support::{Home, SCHEMAS, Web};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-bench");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn over_http(home: &Home, flags: &str) -> HttpServer {
    HttpServer::start(home.command(&format!("serve --method raw-fetch {flags} --http")))
}

#[track_caller]
fn output(home: &Home, program: &str, arguments: &str) -> String {
    let output = home.program(program, arguments).output().unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The other scenarios call tools, prompts and resources that only the suite's own server has.
#[test]
fn the_conformance_scenarios_that_apply_pass() {
    let home = Home::new();
    let served = over_http(&home, "--allowed-only");
    for scenario in [
        "server-initialize",
        "ping",
        "tools-list",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ] {
        let report = output(
            &home,
            "conformance",
            &format!("server --url {} --scenario {scenario}", served.endpoint),
        );
        assert!(report.contains(", 0 failed") && !report.contains("Passed: 0/"), "{report}");
    }
    let post = format!(
        "-s -o /dev/null -w %{{http_code}} -H 'Origin: https://shop.example' -d '{{}}' {}",
        served.endpoint
    );
    assert_eq!(output(&home, "curl", &post), "403");
}

#[test]
fn the_official_clients_read_a_page_over_both_transports() {
    let (home, web) = (Home::new(), Web::new());
    let served = over_http(&home, &web.allowed());
    let arguments = format!(
        "{} {} '{BINARY}' serve --method raw-fetch {}",
        web.url("/"),
        served.endpoint,
        web.allowed()
    );
    let conformance = which::which("conformance").unwrap();
    for (program, script) in [
        ("node".to_owned(), format!("client.cjs' '{}", conformance.display())),
        (std::env::var("PYTHON_BIN").unwrap(), "python/client.py".into()),
    ] {
        let pages = output(&home, &program, &format!("'{ROOT}/tests/peers/{script}' {arguments}"));
        assert_eq!(pages, format!("{0}\n{0}\n", Web::ARTICLE));
    }
}

#[test]
fn a_users_mcp_server_may_be_an_http_one() {
    let (home, web) = (Home::new(), Web::new());
    let served = over_http(&home, &web.allowed());
    home.write("methods.toml", format!("methods.far.mcp = '{}'", served.endpoint));
    home.succeed(&format!("pages {} --config methods.toml --method far --out out", web.url("/")));
    assert_eq!(home.lines("out/views.jsonl")[0]["coverage"], 1.0);
}

#[test]
fn our_own_files_and_rows_fit_their_schemas() {
    let rig =
        crate::agents::rig::Rig::new(crate::agents::rig::Agent::Claude, crate::agents::rig::browse);
    rig.trial(&mut rig.run("raw-fetch"));
    rig.home.succeed("pages --method raw-fetch,oc --sample 1 --out pages");
    rig.home.succeed("steps --method agent-browser-batch --trials 1 --out steps");
    rig.home.write(
        "calls.json",
        r#"[{"tool": "reader_open", "arguments": {"url": "x"}, "expect_error": true}]"#,
    );
    rig.home.succeed(&format!(
        "calls --tasks calls.json --out calls -- '{}' serve",
        env!("CARGO_BIN_EXE_agent-bench")
    ));
    rig.home.succeed(&format!("usage '{ROOT}/tests/fixtures' --export export.jsonl --as dev"));
    let files = [
        format!("{ROOT}/agent-tasks.json"),
        format!("{ROOT}/tasks.json"),
        format!("{ROOT}/examples/agent-bench.toml"),
        "pages/ledger.jsonl".into(),
        "out/trials.jsonl".into(),
        "pages/views.jsonl".into(),
        format!("{ROOT}/examples/scenario.json"),
        "steps/steps.jsonl".into(),
        "calls.json".into(),
        "calls/calls.jsonl".into(),
        format!("{ROOT}/examples/setups/setups.toml"),
        "export.jsonl".into(),
    ];
    let pairs: Vec<String> = SCHEMAS
        .iter()
        .zip(files)
        .map(|(name, file)| format!("'{ROOT}/docs/schemas/{name}.json' '{file}'"))
        .collect();
    assert_eq!(python(&rig.home, "schemas.py", &pairs.join(" ")).trim(), SCHEMAS.len().to_string());
}
