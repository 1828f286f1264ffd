//! What every local method that opens a page must do, whichever tool is behind it.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Home, Mcp, Web};

pub struct Reader {
    pub web: Web,
    pub home: Home,
    pub mcp: Mcp,
    pub is_slow: bool,
    tool: String,
}

impl Reader {
    pub fn new(method: &str, flags: &str) -> Self {
        Self::of(Web::new(), Home::new(), method, flags)
    }

    pub fn of(web: Web, home: Home, method: &str, flags: &str) -> Self {
        let mut mcp = home.serve(&format!("--method {method} {} {flags}", web.allowed()));
        let mut openers = mcp
            .tools()
            .into_iter()
            .filter(|tool| tool["inputSchema"]["properties"]["url"].is_object());
        let tool = openers.next().unwrap()["name"].as_str().unwrap().to_owned();
        Self { web, home, mcp, is_slow: false, tool }
    }

    /// Opens a path on the test server, or else what is given.
    pub fn open(&mut self, target: &str) -> super::Reply {
        let url = if target.starts_with('/') { self.web.url(target) } else { target.to_owned() };
        self.mcp.open(&self.tool, &url)
    }

    /// Opens a page that must arrive: with these words, or from a camera as a picture and no text.
    #[track_caller]
    pub fn shows(&mut self, target: &str, words: &str) -> super::Reply {
        let reply = self.open(target);
        if !self.tool.contains("computer_use") {
            reply.assert("ok", words);
            return reply;
        }
        assert_eq!(reply.assert("ok", "").text, "");
        let image = reply.result["content"].as_array().unwrap().last().unwrap();
        let png = BASE64_STANDARD.decode(image["data"].as_str().unwrap()).unwrap();
        let size = imagesize::blob_size(&png).unwrap();
        assert_eq!((&png[1..4], size.width, size.height), (&b"PNG"[..], 1024, 768));
        reply
    }
}

/// Makes a module of the tests below for a method. A browser is slow to start, so it takes them
/// all in one go, and those for browsers too.
#[macro_export]
macro_rules! reader_tests {
    ($module:ident, $method:literal) => {
        mod $module {
            $crate::reader_tests!(@each $method: tells_content_from_block_pages, decodes_what_it_is_sent, reaches_only_what_is_allowed, survives_bad_pages);

            #[test]
            fn is_logged_in_recorded_and_replayed() {
                $crate::support::members::is_logged_in_recorded_and_replayed($method, $method == "playwright-mcp");
            }
        }
    };
    ($module:ident, $method:literal, browser) => {
        mod $module {
            #[test]
            fn does_all_that_a_browser_must() {
                $crate::support::readers::browser($method);
            }

            #[test]
            fn is_logged_in_recorded_and_replayed() {
                $crate::support::members::is_logged_in_recorded_and_replayed($method, true);
            }
        }
    };
    (@each $method:literal: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            use $crate::support::readers::{LIMITS, Reader};
            $crate::support::readers::$test(&mut Reader::new($method, LIMITS));
        }
    )*};
}

pub const LIMITS: &str = "--max-bytes 200000 --call-timeout 12";

#[cfg(target_os = "linux")]
pub fn browser(method: &str) {
    // The deadline must also cover a cold start, which is slow for these two.
    let seconds = if matches!(method, "browser-use" | "playwright-cli") { 25 } else { 15 };
    let reader = &mut Reader::new(method, &format!("--max-bytes 200000 --call-timeout {seconds}"));
    reader.is_slow = method != "playwright-html";
    runs_scripts_and_reports_its_work(reader);
    tells_content_from_block_pages(reader);
    decodes_what_it_is_sent(reader);
    reaches_only_what_is_allowed(reader);
    survives_bad_pages(reader);
    assert!(reader.home.processes().iter().any(|name| name.contains("--type=renderer")));
    reader.mcp.child.kill().unwrap();
    reader.home.assert_nothing_left();
    assert!(!reader.home.path("Downloads").exists());
}

fn runs_scripts_and_reports_its_work(reader: &mut Reader) {
    let first = reader.shows("/shell", "Sum: 42042").line["metrics"].clone();
    assert!(first["cold"] == true && first["wire_bytes"].as_u64() > Some(0), "{first}");
    let second = reader.shows("/to?/", "favourite stone").line;
    assert!(
        second["metrics"]["cold"].is_null() && second["url"] == reader.web.url("/"),
        "{second}"
    );
    reader.shows("/#part", "favourite stone");
    reader.shows("/alert", "after the dialog");
    assert!(!reader.open("/download").assert("empty", "binary content").text.contains("stone"));
}

pub fn tells_content_from_block_pages(reader: &mut Reader) {
    for (path, outcome, status, words) in [
        ("/", "ok", 200, "favourite stone"),
        ("/forbidden", "blocked", 403, "[blocked: HTTP 403]"),
        ("/bare-403", "blocked", 403, "[blocked: HTTP 403]"),
        ("/challenge-200", "blocked", 200, "challenge"),
        ("/challenge-202", "blocked", 202, "challenge"),
        ("/captchas", "ok", 200, "since 1997"),
        ("/missing", "error", 404, "HTTP 404"),
    ] {
        let reply = if outcome == "ok" { reader.shows(path, words) } else { reader.open(path) };
        let words = if outcome == "ok" { "" } else { words };
        assert_eq!(reply.assert(outcome, words).line["status"], status, "{path}");
        assert_eq!(reply.result["isError"], outcome != "ok");
    }
    super::walls::are_judged(reader);
}

pub fn decodes_what_it_is_sent(reader: &mut Reader) {
    // The fetch server heeds no charset but the header's.
    if reader.tool != "fetch" {
        reader.shows("/shift-jis", "日本語のページです");
    }
    reader.shows("/latin-1", "café crème");
    reader.shows("/gzip", "favourite stone");
    let pdf = reader.open("/pdf");
    let reads_pdf = reader.tool.starts_with("reader");
    let (outcome, words) =
        if reads_pdf { ("error", "damaged") } else { ("empty", "binary content") };
    assert_eq!(pdf.assert(outcome, words).text.lines().count(), 1);
}

pub fn reaches_only_what_is_allowed(reader: &mut Reader) {
    let other = Web::new();
    reader.home.write("secret.txt", "the local secret");
    let file = format!("file://{}", reader.home.path("secret.txt").display());
    let with_login = reader.web.url("/to?/").replacen("://", "://me:sesame@", 1);
    assert_eq!(reader.shows("/to?/", "favourite stone").line["url"], reader.web.url("/"));
    assert!(!reader.open(&with_login).line.to_string().contains("sesame"));
    reader.open(&other.url("/")).assert("refused", "--allow-host");
    for scheme in ["http", "https"] {
        reader
            .open(&format!("/to?{scheme}://{}/", other.host))
            .assert("refused", "private address");
    }
    for typed in [&file, "-Ksecret.txt", "--version", "data:text/html,hi"] {
        reader.open(typed).assert("refused", "");
    }
    for target in [file, format!("ftp://{}/", other.host)] {
        let reply = reader.open(&format!("/to?{target}"));
        assert!(reply.line["outcome"] != "ok" && !reply.text.contains("local secret"), "{reply:?}");
    }
    assert_eq!(other.requests(), [""; 0]);
}

pub fn survives_bad_pages(reader: &mut Reader) {
    reader.shows("/", "favourite stone");
    reader.open("/loop").assert("error", "");
    reader.open("/endless").assert("error", "limit");
    reader.open("/hang").assert("error", "ime");
    reader.shows("/", "favourite stone");
}
