//! `--replay`, from archives as other tools write them.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::archives::{html, page, record, response};
use crate::support::web::gzip;
use crate::support::{Home, Mcp, Web};

const OTTERS: &str = "https://zoo.example/otters";

fn replaying(home: &Home, archive: impl AsRef<[u8]>) -> Mcp {
    home.write("archive", archive);
    home.serve("--method raw-fetch --replay archive")
}

fn wacz(warc: &[u8], method: zip::CompressionMethod) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(method);
    zip.start_file("archive/data.warc.gz", options).unwrap();
    zip.write_all(warc).unwrap();
    zip.finish().unwrap().into_inner()
}

fn har(url: &str, content: Value) -> String {
    let headers =
        json!([{"name": ":status", "value": "200"}, {"name": "content-encoding", "value": "br"}]);
    let response = json!({"status": 200, "headers": headers, "content": content});
    let request = json!({"method": "GET", "url": url, "headers": []});
    json!({"log": {"entries": [{"request": request, "response": response}]}}).to_string()
}

#[test]
fn every_format_gives_its_page_and_lists_it() {
    let records = [
        response("https://zoo.example/a.css", "200 OK\nContent-Type: text/css", "p{}"),
        page(OTTERS, "They float."),
    ];
    let members = records.clone().map(|record| gzip(&record)).concat();
    let text = html("They float.");
    let in_base64 = json!({"mimeType": "text/html", "encoding": "base64", "text": BASE64_STANDARD.encode(&text)});
    for archive in [
        records.concat(),
        gzip(&records.concat()),
        wacz(&members, zip::CompressionMethod::Stored),
        wacz(&members, zip::CompressionMethod::Deflated),
        members,
        format!("\u{feff}{}", har(OTTERS, json!({"mimeType": "text/html", "text": text}))).into(),
        har(OTTERS, in_base64).into(),
    ] {
        let home = Home::bare();
        home.write("archive", archive);
        home.succeed("pages --replay archive --method raw-fetch --out out");
        let [view] = &home.lines("out/views.jsonl")[..] else { panic!("not one page") };
        assert_eq!(view["task"], "zoo.example/otters");
        assert_eq!(
            home.read(&format!("out/{}", view["output"].as_str().unwrap())),
            html("They float.")
        );
    }
}

#[test]
fn a_body_is_served_whatever_its_headers_say_of_its_framing() {
    let (text, head) = (html("They float."), "200 OK\nContent-Type: text/html");
    let zipped = gzip(text.as_bytes());
    let chunked =
        [format!("{:x}\r\n", zipped.len()).as_bytes(), &zipped, b"\r\n0\r\n\r\n"].concat();
    let both = format!("{head}\nTransfer-Encoding: chunked\nContent-Encoding: gzip");
    let original = format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{text}");
    let digest = "WARC-Payload-Digest: sha1:SAME\r\n";
    let at = |path| format!("{OTTERS}/{path}");
    let archive = [
        response(&at("as-sent"), &both, chunked),
        response(&at("decoded"), &both, &text),
        response(&at("old-length"), &format!("{head}\nContent-Length: 7"), &text),
        record(
            "revisit",
            &at("revisit"),
            digest,
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n",
        ),
        record("response", &at("original"), digest, original.as_bytes()),
    ];
    let home = Home::bare();
    let mut mcp = replaying(&home, archive.concat());
    for path in ["as-sent", "decoded", "old-length", "revisit"] {
        assert_eq!(mcp.open("raw_fetch_open", &at(path)).text, text, "{path}");
    }
}

#[test]
fn the_first_response_that_is_no_block_is_served_in_the_form_asked_for() {
    let varied = |kind, accept: &str, body| {
        let request = format!("GET /forms HTTP/1.1\r\nAccept: {accept}\r\n\r\n");
        let head = format!("200 OK\nContent-Type: {kind}\nVary: Accept-Encoding, Accept");
        let url = "https://zoo.example/forms";
        [record("request", url, "", request.as_bytes()), response(url, &head, body)].concat()
    };
    let archive = [
        response(OTTERS, "403 Forbidden", "No."),
        response(
            OTTERS,
            "200 OK",
            "<title>Just a moment...</title><p>Verifying you are human.</p>",
        ),
        page(OTTERS, "The first visit."),
        page(OTTERS, "The second visit."),
        response("https://zoo.example/shut", "403 Forbidden", "No."),
        varied("text/markdown", "text/markdown, */*", "# In Markdown".into()),
        varied("text/html", "text/html", html("In HTML.")),
    ];
    let home = Home::bare();
    let mut mcp = replaying(&home, archive.concat());
    for _ in 0..2 {
        mcp.open("raw_fetch_open", OTTERS).assert("ok", "The first visit.");
    }
    mcp.open("raw_fetch_open", "https://zoo.example/shut").assert("blocked", "HTTP 403");
    mcp.open("raw_fetch_open", "https://zoo.example/forms").assert("ok", "In HTML.");
}

#[test]
fn a_miss_is_never_another_page_nor_a_request() {
    let (home, web) = (Home::bare(), Web::new());
    let moved = response("https://zoo.example/old", "301 Moved\nLocation: /new", "");
    home.write("archive", [page(&format!("{OTTERS}?id=1"), "The first."), moved].concat());
    let mut mcp =
        home.serve(&format!("--method raw-fetch --replay archive --allow-host {}", web.host));
    let others = ["?id=2", "", "?id=1&utm_source=x", "/?id=1"].map(|end| format!("{OTTERS}{end}"));
    for url in others.into_iter().chain([web.url("/"), "https://zoo.example/old".into()]) {
        let reply = mcp.open("raw_fetch_open", &url);
        assert!(!reply.assert("error", "is not in the recording").text.contains("The first"));
        assert_eq!(reply.line["metrics"]["misses"]["pages"], 1);
    }
    mcp.open("raw_fetch_open", &format!("{OTTERS}?id=1#top")).assert("ok", "The first.");
    assert_eq!(web.requests(), [""; 0]);
}

#[test]
fn the_address_rules_hold_for_a_recorded_page() {
    let (home, web) = (Home::bare(), Web::new());
    let mut mcp = replaying(&home, page(&web.url("/"), "Inside."));
    mcp.open("raw_fetch_open", &web.url("/")).assert("refused", "private address");
}

#[test]
fn a_trial_that_failed_after_a_miss_is_invalid_and_the_report_counts_it() {
    let home = Home::bare();
    home.write("archive", page(OTTERS, "They float. <a href=/food>What they eat</a>"));
    let task = |id, expect, route: &[&str]| json!({"id": id, "url": OTTERS, "goal": "?", "expect": expect, "route": route});
    let tasks = [
        task("right", "float", &[]),
        task("wrong", "fly", &[]),
        task("missed", "urchins", &["What they eat"]),
    ];
    home.write("tasks.json", json!(tasks).to_string());
    home.succeed("run --replay archive --tasks tasks.json --method raw-fetch --out out");
    let rows = home.lines("out/trials.jsonl");
    let row = |id| rows.iter().find(|row| row["task"] == id).unwrap();
    assert_eq!(
        ["right", "wrong", "missed"].map(|id| row(id)["outcome"].clone()),
        ["correct", "wrong", "invalid"]
    );
    assert_eq!(row("missed")["reason"], "https://zoo.example/food is not in the recording");
    let report = home.read("out/report.md");
    for words in
        ["| raw-fetch | 1 | 0 |", "which would have been blocked", "the recorder's TLS client"]
    {
        assert!(report.contains(words), "{report}");
    }
}

#[test]
fn a_method_that_does_not_go_through_the_proxy_is_skipped() {
    let service = Web::new();
    let home =
        Home::bare().with_stand_in("OC_BIN", "oc.sh").with("JINA_BASE_URL", service.url("/"));
    home.write(
        "own.toml",
        "[methods.heedless]\ncommand = 'echo It went live to {url}'\nskill = 'Call it now.'",
    );
    home.write("archive", page(OTTERS, "They float."));
    home.write(
        "tasks.json",
        json!([{"id": "a", "url": OTTERS, "goal": "?", "expect": "float"}]).to_string(),
    );
    let flags = "--config own.toml --replay archive --method oc,jina,heedless";
    home.measure_nothing(&format!("pages {flags} --out pages"));
    home.measure_nothing(&format!("run {flags} --tasks tasks.json --out run"));
    let rows = [home.lines("pages/views.jsonl"), home.lines("run/trials.jsonl")].concat();
    assert_eq!(rows.len(), 6);
    for row in rows {
        assert_eq!(row["outcome"], "skipped", "{row}");
        assert!(row["reason"].as_str().unwrap().contains("does not go through the proxy"), "{row}");
    }
    let mut mcp = home.serve(flags);
    for tool in ["oc_open", "jina_open", "heedless_open"] {
        mcp.open(tool, OTTERS).assert("refused", "cannot replay");
    }
    assert_eq!(service.requests(), [""; 0]);
}

#[test]
fn a_run_names_its_recording_and_goes_on_with_no_other() {
    use sha2::Digest;
    let (home, archive) = (Home::bare(), page(OTTERS, "They float."));
    home.write("archive", &archive);
    home.succeed("pages --replay archive --method raw-fetch --out out");
    let hash: String =
        sha2::Sha256::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(
        serde_json::from_str::<Value>(&home.read("out/run.json")).unwrap()["replay"]["sha256"],
        hash
    );

    home.succeed("pages --resume --repeats 2 --out out");
    assert_eq!(home.lines("out/views.jsonl")[1]["outcome"], "ok");
    home.write("archive", page(OTTERS, "They sink."));
    assert!(
        home.fail("pages --resume --out out").contains(&format!("--replay SHA-256 {hash:.12}"))
    );
}

#[test]
fn the_practice_site_stays_live() {
    let home = Home::bare();
    home.write("archive", page(OTTERS, "They float."));
    let report = home.succeed("run --replay archive --method reader --only repo-licence --out out");
    assert_eq!(home.lines("out/trials.jsonl")[0]["outcome"], "correct", "{report}");
    assert!(home.read("out/report.md").contains("never replayed"));
}

#[test]
fn a_damaged_archive_gets_an_error_with_the_place() {
    let (first, second) =
        (page(OTTERS, "They float."), page("https://zoo.example/", &"Zoo. ".repeat(99)));
    let (zipped, mut spoilt) = (gzip(&first), gzip(&second));
    spoilt[40] ^= 0xff;
    let at = |bytes: &[u8]| format!("byte {}", bytes.len());
    let whole = har(OTTERS, json!({"text": "x"}));
    for (archive, place) in [
        ([&first, &second[..300]].concat(), at(&first)),
        ([&first[..], b"rubbish\r\n\r\n"].concat(), at(&first)),
        ([&zipped[..], &spoilt].concat(), at(&zipped)),
        ([&zipped, &gzip(&second)[..60]].concat(), at(&zipped)),
        (
            wacz(&[&zipped[..], &spoilt].concat(), zip::CompressionMethod::Stored),
            "archive/data.warc.gz".into(),
        ),
        (whole[..whole.len() - 20].into(), "line 1 column".into()),
        (b"<html>".into(), "not a WARC, a WACZ or a HAR".into()),
        (Vec::new(), "empty".into()),
    ] {
        let home = Home::bare();
        home.write("archive", archive);
        let error = home.fail("pages --replay archive --method raw-fetch --out out");
        assert!(
            error.contains("cannot replay archive") && error.contains(&place),
            "{place}: {error}"
        );
        assert!(!home.path("out").exists());
    }
}

#[test]
fn a_har_with_only_the_start_of_a_page_is_warned_of() {
    let home = Home::bare();
    let cases =
        [(3_000_000, "document", true), (100, "document", false), (3_000_000, "iframe", false)];
    for (size, destination, is_cut) in cases {
        let content = json!({"size": size, "mimeType": "text/html", "text": html("The start.")});
        let headers = json!([{"name": "Sec-Fetch-Dest", "value": destination}]);
        let request =
            json!({"method": "GET", "url": "https://zoo.example/long", "headers": headers});
        let entry = json!({"request": request, "response": {"status": 200, "content": content}});
        home.write("zoo.har", json!({"log": {"entries": [entry]}}).to_string());
        let output = home.command("pages --method raw-fetch --replay zoo.har").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(said.contains("1 page, such as https://zoo.example/long"), is_cut, "{said}");
    }
}

#[test]
fn a_date_in_the_query_chooses_the_page() {
    let urls = ["timestamp=2026-06-29", "t=1600000000"].map(|it| format!("{OTTERS}?{it}"));
    let home = Home::bare();
    let mut mcp = replaying(&home, urls.map(|url| page(&url, "They float.")).concat());
    for query in ["timestamp=2026-06-30", "t=1600000060"] {
        let miss = mcp.open("raw_fetch_open", &format!("{OTTERS}?{query}"));
        assert_eq!(
            miss.assert("error", "not in the recording").line["metrics"]["misses"]["pages"],
            1
        );
    }
    mcp.open("raw_fetch_open", &format!("{OTTERS}?t=1600000000")).assert("ok", "They float.");
}

#[test]
fn the_headers_that_vary_names_choose_among_responses() {
    let exchange = |number, asked: &str, kind: &str, body: &str| {
        let answer =
            format!("HTTP/1.1 200 OK\r\nVary: X-Inertia\r\nContent-Type: {kind}\r\n\r\n{body}");
        let request = format!("GET /otters HTTP/1.1\r\nHost: zoo.example\r\n{asked}\r\n");
        [
            record(
                "response",
                OTTERS,
                &format!("WARC-Record-ID: <urn:{number}>\r\n"),
                answer.as_bytes(),
            ),
            record(
                "request",
                OTTERS,
                &format!("WARC-Concurrent-To: <urn:{number}>\r\n"),
                request.as_bytes(),
            ),
        ]
        .concat()
    };
    let json = exchange(1, "X-Inertia: true\r\n", "application/json", r#"{"component": "Otters"}"#);
    let home = Home::bare();
    let mut mcp =
        replaying(&home, [json, exchange(2, "", "text/html", &html("They float."))].concat());
    mcp.open("raw_fetch_open", OTTERS).assert("ok", "They float.");
}

#[test]
fn every_page_of_a_crawl_is_listed_also_from_a_download_of_several() {
    let zip = |files: &[(&str, Vec<u8>)]| {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        for (name, content) in files {
            zip.start_file(name, stored).unwrap();
            zip.write_all(content).unwrap();
        }
        zip.finish().unwrap().into_inner()
    };
    let crawl = |name: &str| {
        let urls = [0, 1, 2].map(|number| format!("{OTTERS}/{name}/{number}"));
        let list = |urls: &[String]| {
            let rows = urls.iter().map(|url| format!("{}\n", json!({"url": url})));
            format!("{}\n{}", json!({"format": "json-pages-1.0"}), String::from_iter(rows))
                .into_bytes()
        };
        let warc = urls.each_ref().map(|url| gzip(&page(url, "They float."))).concat();
        zip(&[
            ("archive/data.warc.gz", warc),
            ("pages/pages.jsonl", list(&urls[..1])),
            ("pages/extraPages.jsonl", list(&urls[1..])),
        ])
    };
    for (archive, pages) in
        [(crawl("a"), 3), (zip(&[("a.wacz", crawl("a")), ("b.wacz", crawl("b"))]), 6)]
    {
        let home = Home::bare();
        home.write("crawl.wacz", archive);
        home.succeed("pages --replay crawl.wacz --method raw-fetch --out out");
        assert_eq!(
            home.lines("out/views.jsonl").iter().filter(|it| it["outcome"] == "ok").count(),
            pages
        );
    }
}
