//! What is a secret stays out of all that is saved or shown, and nothing else is touched.

use serde_json::json;

use crate::support::{Home, Web};

#[test]
fn no_secret_reaches_a_results_folder_or_the_terminal() {
    let (web, home) =
        (Web::new(), Home::bare().with("PATH", "/usr/bin:/bin").with("SOME_API_KEY", "sesame-key"));
    let echo = "[methods.echo]\ncommand = ['sh', '-c', 'echo otter $1; env', 'sh', '{url}']\nskill = 'Call echo_open.'";
    home.write(".agent-bench/agent-bench.toml", echo);
    let url = format!("http://me:sesame-pass@{}/?token=sesame-token", web.host);
    home.write(
        "tasks.json",
        json!([{"id": "a", "url": url, "goal": "?", "expect": "otter"}]).to_string(),
    );
    for command in
        ["run --tasks tasks.json --out out/run".to_owned(), format!("pages {url} --out out/pages")]
    {
        let output = home
            .command(&format!("{command} --method raw-fetch,echo"))
            .env("AGENT_BENCH_LOG", "trace")
            .output()
            .unwrap();
        assert!(output.status.success() && !format!("{output:?}").contains("sesame"), "{output:?}");
    }
    assert!(home.lines("out/run/trials.jsonl").iter().all(|row| row["outcome"] == "correct"));
    home.assert_no_file_holds("out", "sesame");
}

#[test]
fn a_parameter_that_spells_a_field_or_a_figure_spoils_no_row() {
    let (web, home) = (Web::new(), Home::bare());
    let queries = ["sort_key=status", "token=status", "password=correct", "token=tokens&key=page"];
    let task = |query| json!({"id": query, "url": web.url(&format!("/?{query}")), "goal": "?", "expect": "otter"});
    home.write("tasks.json", json!(queries.map(task)).to_string());
    assert!(
        home.succeed("run --tasks tasks.json --method raw-fetch --out out").contains("got 4 of 4")
    );
    for row in home.lines("out/trials.jsonl") {
        let ledger = home.lines(&format!("out/{}/ledger.jsonl", row["evidence"].as_str().unwrap()));
        let line = ledger.iter().find(|line| line["kind"] == "call").unwrap();
        assert_eq!([&row["calls"][0]["status"], &line["status"]], [200, 200], "{row}");
        assert_eq!(row["calls"][0]["returned"], line["tokens"]);
    }
    assert!(home.read("out/run.json").contains("/?sort_key=status\""));
}

#[test]
fn secrets_in_paths_commands_headers_and_arguments_are_masked() {
    let (web, home) = (Web::new(), Home::bare().with("PATH", "/usr/bin:/bin"));
    // It fails on the second page, and quotes its command line as tools do.
    let tool = r#"case $3 in *second*) echo "error in $*" >&2; exit 1;; esac; echo "otter $*""#;
    let command = json!(["sh", "-c", tool, "sh", "-H", "Cookie: id=sesame-1", "{url}"]);
    home.write(
        ".agent-bench/agent-bench.toml",
        format!("[methods.t]\ncommand = {command}\nskill = 'Call it.'"),
    );
    let urls = ["/?clientSecret=sesame-2", "/second;jsessionid=sesame-3"].map(|path| web.url(path));
    let task = |(id, url)| json!({"id": id, "url": url, "goal": "?", "expect": "otter", "headers": {"X-Team": "sesame-4"}});
    home.write("tasks.json", json!([("a", &urls[0]), ("b", &urls[1])].map(task)).to_string());
    home.write(
        "calls.json",
        r#"[{"tool": "t_open", "arguments": {"url": "x", "password": "sesame-5"}, "expect_error": true}]"#,
    );
    let server =
        format!("env API_TOKEN=sesame-6 '{}' serve --method t", env!("CARGO_BIN_EXE_agent-bench"));
    for command in [
        "run --tasks tasks.json --method t --out out/run --details".to_owned(),
        "pages --tasks tasks.json --method t --out out/pages --details".to_owned(),
        format!("calls --tasks calls.json --out out/calls -- {server}"),
    ] {
        let output = home.command(&command).output().unwrap();
        assert!(output.status.success() && !format!("{output:?}").contains("sesame"), "{output:?}");
    }
    assert!(home.read("out/pages/ledger.jsonl").contains("error in -H Cookie: [secret]"));
    home.assert_no_file_holds("out", "sesame");

    // The first release saved that cookie. Its run goes on, and loses it.
    home.write(
        "out/run/run.json",
        home.read("out/run/run.json").replace("Cookie: REDACTED", "Cookie: id=sesame-1"),
    );
    home.succeed("run --resume --out out/run");
    home.assert_no_file_holds("out", "sesame");
    let settings = ".agent-bench/agent-bench.toml";
    home.write(settings, home.read(settings).replace(r#""{url}""#, r#""--head","{url}""#));
    assert!(home.fail("run --resume --out out/run").contains("another command"));
}

#[test]
fn a_secret_that_is_written_as_a_number_is_masked() {
    let (web, home) = (Web::new(), Home::bare());
    let task = json!({"id": "a", "url": web.url("/"), "goal": "?", "expect": "otter", "password": 73914682});
    home.write("tasks.json", json!([task]).to_string());
    home.succeed("run --tasks tasks.json --method raw-fetch --out out");
    assert!(home.read("out/run.json").contains(r#""password": "REDACTED""#));
    home.assert_no_file_holds("out", "73914682");
}
