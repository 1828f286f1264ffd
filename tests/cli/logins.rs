//! `--cookies` and `--header`: who gets them, and who does not.

use std::os::unix::fs::PermissionsExt;

use axum::Router;
use axum::routing::get;
use serde_json::json;

use crate::support::archives::unzipped;
use crate::support::members::{self, COOKIE, TOKEN, VISIT, assert_holds_no_secret, login};
use crate::support::{Home, Web};

#[test]
fn each_way_of_naming_a_login_opens_the_page() {
    let site = members::site();
    let home =
        Home::bare().trusting_the_tests().with("SITE_TOKEN", TOKEN).with("STATE", "state.json");
    let cookie = json!({"name": "session", "value": COOKIE, "domain": "127.0.0.1", "path": "/", "expires": -1, "httpOnly": true});
    home.write("state.json", json!({"cookies": [cookie], "origins": []}).to_string());
    let header = format!("{}=Authorization: Bearer ${{SITE_TOKEN}}", site.host);
    home.write("own.toml", format!("[login]\ncookies = '${{STATE}}'\nheaders = ['{header}']"));
    home.write(
        "headers.txt",
        format!("# Mine\r\n{header}\r\n127.0.0.1=Cookie: session={COOKIE}\r\n"),
    );
    let open = |flags: &str| {
        let mut mcp = home.serve(&format!("--method raw-fetch {} {flags}", site.allowed()));
        mcp.open("raw_fetch_open", &site.url("/payroll"))
    };
    open("").assert("blocked", "HTTP 401");
    let with_state = format!("--cookies state.json --header '{header}'");
    for flags in [&login(&home, &site), &with_state, "--config own.toml", "--header @headers.txt"] {
        open(flags).assert("ok", "the ninth");
    }
}

#[test]
fn a_redirect_to_another_host_gets_no_login() {
    let (site, other) =
        (members::site(), Web::secure(Router::new().route("/", get(members::mirror))));
    let home = Home::bare().trusting_the_tests();
    let elsewhere = other.url("/").replace("127.0.0.1", "localhost");
    let flags = format!(
        "--method raw-fetch --allow-host localhost {} {}",
        site.allowed(),
        login(&home, &site)
    );
    for flags in [flags.clone(), flags + " --record site.warc.gz"] {
        let reply =
            home.serve(&flags).open("raw_fetch_open", &site.url(&format!("/to?{elsewhere}")));
        reply.assert("ok", "Cookie: none.<br>Authorization: none.");
    }
}

#[test]
fn no_login_reaches_a_recording_or_a_results_folder_and_a_hosted_method_is_skipped() {
    let (site, service) = (members::site(), Web::new());
    let home = Home::bare().trusting_the_tests().with("JINA_BASE_URL", service.url("/"));
    let task = |path| json!({"id": path, "url": site.url(path), "goal": "?", "expect": "ninth"});
    home.write("tasks.json", json!([task("/payroll"), task("/mirror")]).to_string());
    let flags = format!(
        "--tasks tasks.json --method raw-fetch,jina --record site.warc.gz {}",
        login(&home, &site)
    );
    for (command, rows) in [("pages", "views"), ("run", "trials")] {
        home.succeed(&format!("{command} {flags} --out out/{command}"));
        for row in home.lines(&format!("out/{command}/{rows}.jsonl")) {
            assert_eq!(row["outcome"] == "skipped", row["method"] == "jina", "{row}");
        }
        assert!(
            home.read(&format!("out/{command}/report.md"))
                .contains("holds the private pages themselves")
        );
    }
    let recording = unzipped(&home, "site.warc.gz");
    assert!(recording.contains("Payday is the ninth"));
    assert_holds_no_secret(&recording);
    for secret in [COOKIE, TOKEN, VISIT] {
        home.assert_no_file_holds("out", secret);
    }
    assert_eq!(service.requests(), [""; 0]);
    assert!(home.fail("pages --resume --out out/pages").contains("--cookies or --header on"));
    home.assert_nothing_left();
}

#[test]
fn a_login_that_will_not_do_what_was_meant_is_warned_of() {
    let (site, home) = (members::site(), Home::bare().trusting_the_tests());
    let warnings = |flags: &str| {
        let pages = format!("pages {} --method raw-fetch {flags}", site.url("/payroll"));
        String::from_utf8(home.command(&pages).output().unwrap().stderr).unwrap()
    };
    let first = warnings("--record site.warc --header 'www.example.com=X-Key: 123456'");
    assert!(
        first.contains("no cookie or header matches") && !first.contains("first recorded copy")
    );
    let second = warnings(&format!("--record site.warc {} --out out", login(&home, &site)));
    assert!(second.contains("first recorded copy") && !second.contains("no cookie or header"));
    assert_eq!(home.path("out").metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_bad_login_names_its_cause_and_not_its_secret() {
    let home = Home::bare();
    home.write(
        "short.txt",
        format!("# Netscape HTTP Cookie File\nexample.com\tsession\t{COOKIE}\n"),
    );
    let cookie = json!({"name": "a;b", "value": COOKIE, "domain": "example.com"});
    home.write("odd.json", json!([cookie]).to_string());
    for (flags, cause) in [
        ("--cookies odd.json".into(), "has `;` in it"),
        ("--cookies short.txt".into(), "short.txt: line 2"),
        ("--cookies absent.txt".into(), "absent.txt"),
        (format!("--header 'Authorization: Bearer {TOKEN}'"), "HOST=NAME: VALUE"),
        (format!("--header 'Cookie: session={COOKIE}'"), "HOST=NAME: VALUE"),
        ("--header 'example.com=X-Key: ${UNSET}'".into(), "UNSET is not set"),
        ("--header 'example.com=X-Key: $KEY'".into(), "needs braces"),
    ] {
        for command in ["serve", "pages", "attach claude"] {
            let error = home.fail(&format!("{command} {flags}"));
            assert!(error.contains(cause), "{error}");
            assert_holds_no_secret(&error);
        }
    }
}

#[test]
fn an_attached_server_is_logged_in_and_the_clients_settings_hold_no_secret() {
    let site = members::site();
    let home = Home::bare().trusting_the_tests().with("SITE_TOKEN", TOKEN);
    let flags = format!("--method raw-fetch --allow-host {} {}", site.host, login(&home, &site));
    home.succeed(&format!("attach claude {flags}"));
    let settings = home.read(".claude.json");
    assert_holds_no_secret(&settings);
    let entry =
        &serde_json::from_str::<serde_json::Value>(&settings).unwrap()["mcpServers"]["agent-bench"];
    let mut command = home.command("");
    command.args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
    command.current_dir(home.path("tmp"));
    let mut mcp = crate::support::Mcp::start(command).initialized();
    mcp.open("raw_fetch_open", &site.url("/payroll")).assert("ok", "the ninth");
    home.succeed("attach claude --remove");
    home.assert_no_file_holds(".agent-bench", TOKEN);

    home.succeed("attach codex --header 'example.com=X-Key: ${SITE_TOKEN}'");
    assert!(home.read(".codex/config.toml").contains("\"SITE_TOKEN\""));
    home.assert_no_file_holds(".agent-bench", TOKEN);
}
