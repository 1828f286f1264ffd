//! The time and memory that it takes to open an archive of 1 GB, and a replayed page beside the
//! same page from a server on loopback.

#[path = "../tests/support/mod.rs"]
mod support;
mod timing;

use std::io::{BufWriter, Write};
use std::time::Instant;

use axum::Router;
use axum::response::Html;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use support::archives::{html, page};
use support::web::gzip;
use support::{Home, Mcp, Web};

const GIGABYTE: usize = 1_000_000_000;

fn main() {
    let home = Home::new().trusting_the_tests();
    let (long, short) = (words(100_000), words(2_000));
    let zipped = |url: &str, text: &str| gzip(&page(url, text));
    let mut mcp = open(&home, "a gzipped WARC of 100 kB pages", ["", ""], |url| zipped(url, &long));
    beside_loopback(&home, &mut mcp, "100 kB", &long);
    let mut mcp = open(&home, "a plain WARC of 2 kB pages", ["", ""], |url| page(url, &short));
    beside_loopback(&home, &mut mcp, "2 kB", &short);
    // The last entry, which has no comma after it, is a request that failed.
    let end = r#"{"request":{"method":"GET","url":""},"response":{"status":0}}]}}"#;
    open(&home, "a HAR of 100 kB pages", [r#"{"log":{"entries":["#, end], |url| {
        let response =
            json!({"status": 200, "content": {"mimeType": "text/html", "text": html(&long)}});
        format!("{},", json!({"request": {"method": "GET", "url": url}, "response": response}))
            .into()
    });
}

/// Random words, which gzip shrinks only by half.
fn words(bytes: usize) -> String {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let letter = |place| if place % 7 == 6 { ' ' } else { random.random_range('a'..='z') };
    (0..bytes).map(letter).collect()
}

fn address(scheme: &str, number: usize) -> String {
    format!("{scheme}://zoo.example/{number}")
}

/// Writes entries between `around` until the file has 1 GB, and starts a server on it.
fn open(home: &Home, name: &str, around: [&str; 2], entry: impl Fn(&str) -> Vec<u8>) -> Mcp {
    let mut file = BufWriter::new(std::fs::File::create(home.path("archive")).unwrap());
    file.write_all(around[0].as_bytes()).unwrap();
    let (mut size, mut pages) = (0, 0);
    while size < GIGABYTE {
        let entry = entry(&address(["http", "https"][pages % 2], pages / 2));
        file.write_all(&entry).unwrap();
        (size, pages) = (size + entry.len(), pages + 1);
    }
    file.write_all(around[1].as_bytes()).unwrap();
    drop(file);

    let started = Instant::now();
    let mut mcp = home.serve("--method raw-fetch --tokenizer chars4 --replay archive");
    let seconds = started.elapsed().as_secs_f64();
    mcp.open("raw_fetch_open", &address("https", pages / 2 - 1)).assert("ok", "A page");
    let status = std::fs::read_to_string(format!("/proc/{}/status", mcp.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
    println!("{name}, {pages} of them: open in {seconds:.1} s, with at most {peak} (limit 200 MB)");
    mcp
}

fn beside_loopback(home: &Home, replaying: &mut Mcp, size: &str, text: &str) {
    let router = Router::new().fallback(Html(html(text)));
    for (scheme, web) in [("http", Web::of(router.clone())), ("https", Web::secure(router))] {
        let mut live =
            home.serve(&format!("--method raw-fetch --tokenizer chars4 {}", web.allowed()));
        let mut number = 0;
        let from_server = || _ = live.open("raw_fetch_open", &web.url("/")).assert("ok", "A page");
        let from_archive = || {
            number += 7;
            replaying.open("raw_fetch_open", &address(scheme, number)).assert("ok", "A page");
        };
        timing::compare(&format!("{size} over {scheme}"), 500, "1.5x", from_server, from_archive);
    }
}
