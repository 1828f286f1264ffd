//! What is not read from a page's text: Markdown, PDFs, and the data for a page's scripts.

use std::io::Write;

use axum::Router;
use axum::http::HeaderMap;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use serde_json::{Value, json};

use super::serving;
use crate::support::walls::framed;
use crate::support::{Home, Mcp, Web};

fn site(router: Router, flags: &str) -> (Web, Home, Mcp) {
    let (web, home) = (Web::of(router), Home::bare());
    let mcp = home.serve(&format!("{flags} {}", web.allowed()));
    (web, home, mcp)
}

#[test]
fn markdown_is_asked_for_and_its_links_get_numbers() {
    const MARKDOWN: &str = "<p align=center>Logo</p>\n\nIt takes a `Vec<String>`, not `[a](b)`. \
                            See [the guide](guide \"Guide\").\n\n```\nrow[0](x)\n```";
    let page = async |headers: HeaderMap| match headers["accept"].to_str().unwrap() {
        accept if accept.starts_with("text/markdown") => {
            ([("content-type", "text/markdown")], MARKDOWN).into_response()
        }
        _ => Html("<p>As markup.").into_response(),
    };
    let router = Router::new().fallback(page);
    let (web, _home, mut mcp) = site(router.clone(), "");
    let numbered = MARKDOWN.replace("(guide \"Guide\")", "(1)");
    mcp.open("reader_open", &web.url("/docs/start")).assert("ok", &numbered);
    mcp.call("reader_follow", json!({"n": 1})).assert("ok", &web.url("/docs/guide"));

    // Browsers will be given the same recording.
    let (web, _home, mut mcp) = site(router, "--record site.warc.gz");
    mcp.open("reader_open", &web.url("/")).assert("ok", "As markup.");
}

/// A PDF with a page for each of these streams, which are compressed.
fn pdf(streams: &[Vec<u8>]) -> Vec<u8> {
    let kids: String = (0..streams.len()).map(|n| format!("{} 0 R ", 5 + 2 * n)).collect();
    let mut objects = vec![
        b"<</Type/Catalog/Pages 2 0 R>>".to_vec(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 612 792]>>", streams.len())
            .into(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>".to_vec(),
        b"<</Title(Tide tables)>>".to_vec(),
    ];
    for stream in streams {
        let contents = objects.len() + 2;
        objects.push(
            format!(
                "<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents {contents} 0 R>>"
            )
            .into(),
        );
        let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(stream).unwrap();
        let packed = packed.finish().unwrap();
        let head = format!("<</Length {}/Filter/FlateDecode>>\nstream\n", packed.len());
        objects.push([head.as_bytes(), &packed, b"\nendstream"].concat());
    }
    let (mut file, mut index) = (b"%PDF-1.4\n".to_vec(), String::new());
    for (at, object) in objects.iter().enumerate() {
        index += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{} 0 obj\n", at + 1).as_bytes(), object, b"\nendobj\n"].concat());
    }
    let (size, start) = (objects.len() + 1, file.len());
    let trailer =
        format!("trailer\n<</Size {size}/Root 1 0 R/Info 4 0 R>>\nstartxref\n{start}\n%%EOF\n");
    file.extend(format!("xref\n0 {size}\n0000000000 65535 f \n{index}{trailer}").bytes());
    file
}

fn line(text: &str) -> Vec<u8> {
    format!("BT /F 12 Tf 72 700 Td ({text}) Tj ET\n").into()
}

#[test]
fn a_pdf_is_read_with_its_pages_as_sections_and_a_bad_one_is_named() {
    let drawing = b"0 0 100 100 re f".to_vec();
    let whole =
        pdf(&[line("High water is at noon."), drawing.clone(), line("Low water is at six.")]);
    let file = |bytes: Vec<u8>| get(([("content-type", "application/octet-stream")], bytes));
    let router = Router::new()
        .route("/cut", file(whole[..whole.len() / 3].to_vec()))
        .route("/whole", file(whole))
        .route("/scan", file(pdf(&[drawing])));
    let (web, _home, mut mcp) = site(router, "");

    let reply = mcp.open("reader_open", &web.url("/whole"));
    reply.assert(
        "ok",
        "# Tide tables\n## Page 1\nHigh water is at noon.\n## Page 2\n(This page has no text.",
    );
    assert_eq!(reply.line["metrics"]["read_from"], "pdf");
    mcp.call("reader_more", json!({"section": "page 3"})).assert("ok", "]\n## Page 3\nLow water");
    mcp.call("reader_more", json!({"page": 1})).assert("ok", "]\n## Page 1\nHigh water");
    mcp.open("reader_open", &web.url("/scan")).assert("empty", "probably scanned");
    mcp.open("reader_open", &web.url("/cut")).assert("error", "the PDF is damaged");
}

#[test]
fn a_pdfs_spaced_letters_stay_words() {
    let spaced = pdf(&[[b"1.5 Tc ".to_vec(), line("TOTAL 1250.00")].concat()]);
    let (web, _home, mut mcp) = site(Router::new().fallback(spaced), "");
    mcp.open("reader_open", &web.url("/")).assert("ok", "\nTOTAL 1250.00\n");
}

#[test]
fn every_page_of_a_long_pdf_keeps_its_number() {
    let pages = Vec::from_iter((1..=2000).map(|n| line(&format!("Tide{n} is high."))));
    let (web, _home, mut mcp) = site(Router::new().fallback(pdf(&pages)), "");
    mcp.call("reader_find", json!({"page": web.url("/"), "query": "tide1999"}))
        .assert("ok", "## Page 1999\nTide1999 is high.");
}

#[test]
fn a_charset_that_json_or_a_comment_only_quotes_is_not_obeyed() {
    let tag = "<meta charset='iso-8859-1'>";
    let typed = |kind, body: String| get(([("content-type", kind)], body.into_bytes()));
    let router = Router::new()
        .route("/json", typed("application/json", json!([tag, "café"]).to_string()))
        .route("/html", typed("text/html", format!("<!-- {tag} --><p>café")));
    let (web, _home, mut mcp) = site(router, "");
    for path in ["/json", "/html"] {
        mcp.open("reader_open", &web.url(path)).assert("ok", "café");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_pdf_that_takes_too_long_is_stopped_and_leaves_nothing_running() {
    let endless = pdf(&[line("Again").repeat(2_000_000)]);
    let (web, home, mut mcp) = site(Router::new().fallback(endless), "--call-timeout 1");
    mcp.open("reader_open", &web.url("/")).assert("error", "timed out");
    assert!(crate::support::within(20, || !home
        .processes()
        .iter()
        .any(|it| it.contains("read-pdf"))));
}

const STORY: &str = "The harbour wall was built in 1811 from granite that came by barge, and it has \
                     stood through every storm since then, though the light at its end has twice been lost.";

fn shell(script: &str) -> String {
    framed(&format!("<main><p>Loading...</p></main>{script}"))
}

#[test]
fn an_article_that_only_a_scripts_data_holds_is_read() {
    let post = json!({"id": 7, "title": "The wall", "author": {"name": "u17"}, "body": format!("<p>{STORY}</p>")});
    let state =
        json!({"i18n": {"content": "Translated words ".repeat(99)}, "props": {"post": post}});
    let linked = json!({"@type": "NewsArticle", "headline": "The wall", "articleBody": STORY});
    let quoted = |text: String| Value::String(text).to_string().replace("</", "<\\/");
    for script in [
        format!("<script id=__NEXT_DATA__ type=application/json>{state}</script>"),
        format!("<script>window.__STATE__ = {state}; start()</script>"),
        format!("<script>window.state = JSON.parse({})</script>", quoted(state.to_string())),
        format!("<script>self.__next_f.push([1,{}])</script>", quoted(format!("4:{state}\n"))),
        format!("<script type=application/ld+json>{linked}</script>"),
    ] {
        let (web, _home, mut mcp) = serving(shell(&script));
        let reply = mcp.open("reader_open", &web.url("/"));
        reply
            .assert("ok", "[note: read from the data")
            .assert("ok", "# The wall\n")
            .assert("ok", STORY);
        assert_eq!(reply.line["metrics"]["read_from"], "data");
        assert!(!reply.text.contains("Translated"), "{}", reply.text);
    }
}

#[test]
fn an_article_that_only_reacts_stream_holds_is_read_and_its_frame_alone_is_not() {
    let pushed = |stream: String| {
        let (start, rest) = stream.split_at(stream.floor_char_boundary(stream.len() / 2));
        let call = |it| {
            format!(
                "<script>self.__next_f.push([1,{}])</script>",
                json!(it).to_string().replace('<', "\\u003c")
            )
        };
        shell(&(call(start) + &call(rest)))
    };
    let element = |tag: &str, children: Value| json!(["$", tag, null, {"children": children}]);
    let lost = element("main", json!([element("h1", json!("Lost")), element("p", json!(STORY))]));
    let router = json!(["$", "$L2", null, {"notFound": lost, "children": "$L5"}]);
    let frame = element("body", json!([router, element("footer", element("p", json!(STORY)))]));
    let frame = format!(":HL[\"/a.css\"]\n2:I[7,[],\"\"]\n0:{}\n", json!({"f": [["wall", frame]]}));
    let long = format!("Café.\n{STORY}");
    let text = format!("{frame}c:\"$d\"\nd:\"x\"\na:T{:x},{long}", long.len());
    let link = json!(["$", "$L2", null, {"href": "/map", "children": "a map"}]);
    let parts = [
        element("h1", json!("The wall")),
        element("p", json!("$a")),
        element("p", json!(["$$", 5, " for ", link, " ", "$c", "$c", "$n9"])),
    ];
    let post = json!(["$", "$L2", null, {"post": {"title": "The wall", "content": "$a"}}]);

    let (web, _home, mut mcp) =
        serving(pushed(format!("{text}5:{}\n", element("article", json!(parts)))));
    let expected = format!("# The wall\nCafé. {STORY}\n$5 for [a map](1) xx9\n");
    assert!(!mcp.open("reader_open", &web.url("/")).assert("ok", &expected).text.contains("Lost"));
    let (web, _home, mut mcp) = serving(pushed(format!("{text}5:{post}\n")));
    mcp.open("reader_open", &web.url("/")).assert("ok", &format!("# The wall\n{long}"));
    let (web, _home, mut mcp) = serving(pushed(frame));
    mcp.open("reader_open", &web.url("/")).assert("empty", "needs scripts");
}

#[test]
fn a_thread_in_an_attribute_is_read_with_all_its_posts() {
    let post = |n| json!({"username": format!("u{n}"), "reads": 9, "cooked": format!("<p>{n}: {STORY}</p>")});
    let topic = json!({"title": "The wall", "posts": Vec::from_iter((1..=12).map(post))});
    let payload = json!({"topic": topic.to_string()}).to_string();
    let payload = html_escape::encode_double_quoted_attribute(&payload);
    let (web, _home, mut mcp) =
        serving(shell(&format!(r#"<div data-preloaded="{payload}"></div>"#)));
    let reply = mcp.open("reader_open", &web.url("/"));
    reply.assert("ok", "username: u1\n1: The harbour").assert("ok", "---\nusername: u12\n12: The");
}

#[test]
fn data_that_does_not_hold_the_content_leaves_the_page_empty() {
    let teaser = json!({"@type": "NewsArticle", "headline": "Shorelines", "description": STORY});
    let texts = json!({"messages": {"text": STORY}, "cookieBanner": {"body": STORY}, "site": {"about": {"text": STORY}}, "latestPosts": [{"title": "Our story", "content": STORY}], "reviews": [{"text": STORY}]});
    let scripts =
        format!("<script type=application/ld+json>{teaser}</script><script>x = {texts}</script>");
    let (web, _home, mut mcp) = serving(shell(&scripts));
    mcp.open("reader_open", &web.url("/")).assert("empty", "needs scripts");
}

#[test]
fn a_browser_that_fails_leaves_the_page_empty_and_says_why() {
    let (web, home) = (Web::new(), Home::bare().with("CHROMIUM_BIN", "/bin/false"));
    let mut mcp = home.serve(&web.allowed());
    mcp.open("reader_open", &web.url("/shell")).assert("empty", "rendering it failed");
}
