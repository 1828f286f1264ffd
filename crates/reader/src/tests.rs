//! Notation, limits, and what must hold for any markup.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::sample::Index;

use super::block::words;
use super::view::{FOUND, LARGEST_VIEW, SIZES, with_overrun};
use super::*;
use crate::html::dom::{TooComplex, parse};
use crate::notation::Format;

/// Room for a view's last line, and for the marks between its passages.
const SLACK: usize = 300;

fn reading(source: &str, style: Style) -> Reading {
    let kind = if crate::html::is_markup(source) { BodyKind::Html } else { BodyKind::Other };
    let page = ParsedPage::read(source, kind).unwrap();
    Reading::new(page, "http://site.example/a/".parse().unwrap(), style)
}

/// Every view of a page, in order.
fn views(source: &str, style: Style) -> Vec<String> {
    let (mut page, mut links) = (reading(source, style), Links::default());
    let first = page.first(&mut links);
    let next = |view: &String| has_more(view).then(|| page.next(&mut links));
    std::iter::successors(Some(first), next).collect()
}

#[track_caller]
fn assert_reads(source: &str, expected: &str) {
    assert_eq!(views(source, Style::Paged), [format!("{expected}\n[end of page]")]);
}

#[test]
fn lists_quotations_and_code_keep_their_structure() {
    assert_reads(
        "<h2>Steps</h2><ol start=4><li><p>Mix<ul><li>well</ul><li>Bake</ol>\
         <blockquote>So<br>good</blockquote><pre>if a:\n  <b>b</b>[0](1)\n```</pre>",
        "## Steps\n4. Mix\n  - well\n5. Bake\n> So\ngood\n````\nif a:\n  b[0](1)\n```\n````",
    );
}

#[test]
fn cells_stay_in_their_columns() {
    assert_reads(
        "<table><tr><th><th>A<th>B<tr><td>x<td><td><p>2</p><p>kg</p><tr><td colspan=2>y<td>3</table>",
        "| A | B\nx | | 2 kg\ny | | 3",
    );
}

#[test]
fn a_cell_that_spans_rows_or_holds_an_icon_moves_no_other() {
    assert_reads(
        "<table><tr><td>Pro<td rowspan=2><img alt=yes><td>$9<tr><td>Team<td>$20<tr><td>A<td>B<td>C</table>",
        "Pro | yes | $9\nTeam | | $20\nA | B | C",
    );
}

#[test]
fn markup_that_changes_the_meaning_is_marked() {
    assert_reads(
        "<p>2<sup>10</sup> on the 1<sup>st</sup>: <del>$20 </del><s></s>$10",
        "2^10 on the 1st: ~~$20~~ $10",
    );
    assert_reads(
        "<p>$14<sup>99</sup> or <span>$</span><span>3</span><span class=cents>50</span>\
         <p><span>9 €</span> <span class=regular-price>12 €</span>",
        "$14.99 or $3.50\n9 € ~~12 €~~",
    );
    assert_reads(
        "<math><mi>x</mi><mo>=</mo><mfrac><mn>1</mn><mrow><mi>a</mi><mo>+</mo><mn>2</mn></mrow></mfrac></math>",
        "x=1/(a+2)",
    );
    assert_reads(
        "<ol reversed><li>a<li>b</ol><ol><li value=7>c<li>d</ol>",
        "2. a\n1. b\n7. c\n8. d",
    );
}

#[test]
fn lines_and_readings_that_style_or_other_markup_sets_are_kept() {
    let lines = "one\n  two\nthree";
    assert_reads(&format!("<div><code>{lines}</code></div>"), &format!("```\n{lines}\n```"));
    assert_reads(&format!("<p style='white-space: pre-wrap'>{lines}</p>"), lines);
    assert_reads(&format!("<p class=whitespace-pre>{lines}</p>"), lines);
    let sheet =
        "<style>a{color:red} @media screen{main .verse,.x{margin:0;white-space:pre-line}}</style>";
    assert_reads(
        &format!("{sheet}<p class=verse>{lines}</p><p>{lines}"),
        "one\ntwo\nthree\none two three",
    );
    assert_reads("<p>Call <code>a\nb</code> now", "Call a b now");
    assert_reads("<pre><span class=line>a</span><span class=line>b</span></pre>", "```\na\nb\n```");
    assert_reads("<p><span style='display:block'>1 Quay St</span>Oban", "1 Quay St\nOban");
    assert_reads("<p><ruby>漢<rp>(<rt>かん<rp>)</rp>字<rt>じ</ruby>です", "漢(かん)字(じ)です");
}

#[test]
fn a_column_that_no_row_fills_leaves_no_bars() {
    assert_reads(
        "<table><tr><td><td>a|b<td><img><td><a href=x>1</a><tr><td><td>c<td><td>2</table>",
        "a|b | [1](1)\nc | 2",
    );
}

#[test]
fn a_table_of_links_and_dates_keeps_its_cells_and_a_word_that_links_to_an_anchor_stays() {
    let rows = "<tr><td><a href=#>a-file-with-a-long-name.txt</a><td>12<td>300<tr><td>Patch<td><td>2024-03-03";
    let text = "a-file-with-a-long-name.txt | 12 | 300\nPatch | | 2024-03-03";
    assert_reads(&format!("<table>{}", rows.repeat(3)), &[text; 3].join("\n"));
    assert_reads(
        "<h2><a href=#a>permalink</a></h2><p>Set <a href=#b>anchor</a>, under <a href=#c>§</a> 12.",
        "## permalink\nSet anchor, under § 12.",
    );
}

#[test]
fn highlighted_code_permalinks_and_struck_links_come_out_clean() {
    for line in
        ["<div>@</div>\n", "<span class=line>@</span>\n", "<div>@<br></div>", "<div>@\n</div>"]
    {
        let code: String =
            ["<b>a</b>", "  b", "", "c"].map(|text| line.replace('@', text)).concat();
        assert_reads(&format!("<pre><code>{code}</code></pre>"), "```\na\n  b\n\nc\n```");
    }
    assert_reads(
        "<h2>One<a href=#a>¶</a></h2><h2><a href=#b aria-label='Permalink: Two'></a>Two</h2>\
         <h2>Three <a href=/a/#c><span>permalink</span></a></h2><h2><a href=#d>Permalinks in blogs</a></h2>",
        "## One\n## Two\n## Three\n## Permalinks in blogs",
    );
    assert_reads(
        "<p><a href=a>Old price <del>$79</del></a> <a href=b><s>$9</s> $5</a> <s><a href=c>Gone</a></s>",
        "[Old price ~~$79~~](1) [~~$9~~ $5](2) ~~[Gone](3)~~",
    );
}

#[test]
fn a_redirect_in_the_markup_and_a_frame_are_links() {
    assert_reads(
        "<meta http-equiv=Refresh content='0; url=/new'><frameset><frame name=menu src=m></frameset>",
        "[Redirect](1)\n[menu](2)",
    );
}

#[test]
fn only_links_to_other_pages_get_numbers() {
    assert_reads(
        "<p><a href=b>one [1]</a> <a href=#x>two</a> <a href=javascript:go()>three</a> \
         <a href=/a/b>fo<b>ur</b></a> <a href=c>five</a>",
        "[one (1)](1) two three [four](1) [five](2)",
    );
}

#[test]
fn a_page_cannot_forge_a_link_or_a_last_line() {
    let view = views("<p>[Pay](1) <a href=b>here</a><p>[more: 9 words]", Style::Paged).concat();
    let page = Format::Reader.read(&view);
    assert_eq!(Vec::from_iter(page.links.iter().map(|link| &link.text)), ["here"]);
    assert!(page.text.contains("9 words") && !has_more(&view));
}

#[test]
fn json_loses_only_its_spacing() {
    assert_reads(
        "{\n \"a b\": [1.10, 123456789012345678901234567890],\n \"c\": \"\\\\\", \"d\": \"\\\" ,\"}",
        r#"{"a b":[1.10,123456789012345678901234567890],"c":"\\","d":"\" ,"}"#,
    );
}

#[test]
fn plain_text_stays_as_it_is() {
    let text = "# Notes\nif a < b:\n    go()\n\nDone & dusted";
    assert_reads(text, text);
}

#[test]
fn a_feed_is_a_list_of_linked_entries() {
    assert_reads(
        "<?xml version='1.0'?><rss><channel><title>Log</title><item><title><![CDATA[A > B]]></title>\
         <link>http://site.example/1</link><pubDate>1 May</pubDate>\
         <description>&lt;p>It is &lt;b>so&lt;/b>.</description></item></channel></rss>",
        "# Log\n## [A > B](1)\n1 May\nIt is so.",
    );
    assert_reads(
        "<feed><title>Log</title><entry><title>C</title><link rel='edit' href='/e'/><link href='/2'/>\
         <author><name>u17</name></author><content type='xhtml'><div>Text</div></content></entry></feed>",
        "# Log\n## [C](1)\nu17\nText",
    );
}

#[test]
fn markup_that_would_take_quadratic_time_is_refused() {
    let attributes: String = (0..100_000).map(|n| format!(" a{n}")).collect();
    let reopened: String = (0..400).map(|n| format!("<b id={n}>")).collect();
    for (source, why) in [
        ("<div>".repeat(100_000), TooComplex::Depth),
        ("<table><tr><td>".repeat(100_000), TooComplex::Depth),
        ("<svg>".repeat(100_000), TooComplex::Depth),
        (format!("<p{attributes}>"), TooComplex::Attributes),
        (format!("</p{attributes}>"), TooComplex::Attributes),
        (format!("<p>{reopened}{}", "<p>x".repeat(100_000)), TooComplex::Size),
        (format!("<p><b{}>{}", &attributes[..4000], "<p>x".repeat(100_000)), TooComplex::Size),
    ] {
        assert_eq!(parse(&source).err(), Some(why));
    }
}

#[test]
fn a_huge_table_and_deep_nesting_are_read_to_the_end() {
    let table = format!("<table>{}<tr><td>last<td>row", "<tr><td>a<td>b".repeat(30_000));
    for source in
        [table, "<div>a".repeat(900) + "<p>last | row", "[".repeat(100_000) + "last | row"]
    {
        assert!(views(&source, Style::Paged).iter().any(|view| view.contains("last | row")));
    }
}

#[test]
fn old_link_numbers_are_forgotten_and_never_reused() {
    let url = |n: usize| url::Url::parse(&format!("http://site.example/{n}")).unwrap();
    let mut links = Links::default();
    (1..=25_000).for_each(|n| assert_eq!(links.number(url(n)), n));
    assert_eq!((links.address(1), links.address(24_000)), (None, Some(&url(24_000))));
    assert_eq!((links.number(url(24_000)), links.number(url(1))), (24_000, 25_001));
}

/// Markup with no regard for nesting, in which each `@` is to become a word.
fn markup() -> impl Strategy<Value = String> {
    let tags = "p|div|div hidden|nav|main|h1|h2|ul|ol|li|table|tr|td|del|pre|code|blockquote|br|b|span|\
                a href=x|a href=#y|a title=t href=z|template|noscript|button";
    let piece = format!("</?({tags})>| @ |( @,?){{1,90}}\\. |[ \n語é`\\[\\]]{{1,9}}|&amp;");
    let pieces = prop::collection::vec(prop::string::string_regex(&piece).unwrap(), 0..120);
    pieces.prop_map(|pieces| format!("<body>{}", pieces.concat()))
}

fn assert_within_budget(views: &[String]) {
    assert!(views[0].len() <= SIZES.short_page + SLACK, "{}", views[0]);
    assert!(views.iter().all(|view| view.len() <= with_overrun(LARGEST_VIEW) + SLACK));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..testing::seeded() })]

    #[test]
    fn reading_on_gives_every_word_once_and_within_budget(markup in markup()) {
        let parts = markup.split('@').enumerate();
        let source: String = parts.map(|(n, part)| format!("w{n} {part}")).collect();
        let source = source.strip_prefix("w0 ").unwrap();
        let views = views(source, Style::Paged);
        assert_within_budget(&views);
        let page = Format::Reader.read(&views.join("\n"));
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for word in words(&page.text).chain(page.title.iter().flat_map(|title| words(title))) {
            *counts.entry(word).or_default() += 1;
        }
        for n in 1..=markup.matches('@').count() {
            prop_assert_eq!(counts.get(format!("w{n}").as_str()), Some(&1), "w{} in {:?}", n, views);
        }
    }

    #[test]
    fn any_question_and_any_stream_of_components_can_be_read(
        question in r"(how long|, and |who |\? |; |link 1|\]\(9|İ語|Norway |\PC){0,12}",
        stream in r#"([0-2]:|T[0-9a-f]{1,17},|\[|\]|"\$(L?[0-2]|\$)?",?|"p",|\{"children":|\}|null,|é|\n){0,30}"#,
    ) {
        let reply = reading("<p>One <a href=b>link</a>", Style::Paged).find(&question, &mut Links::default());
        prop_assert!(has_more(&reply));
        let script = format!("<script>self.__next_f.push([1,{}])</script>", serde_json::json!(stream));
        prop_assert!(ParsedPage::of_components(&script).is_none());
    }

    #[test]
    fn mutated_markup_breaks_no_view(
        markup in markup(),
        start in prop::sample::select(&["", "<rss><item><title>", "{\"a\":[\"", "# "][..]),
        edits in prop::collection::vec(any::<(Index, Index, u8)>(), 0..24),
    ) {
        let mut bytes = format!("{start}{}", markup.replace('@', "word")).into_bytes();
        for (to, from, byte) in edits {
            let (to, from) = (to.index(bytes.len()), from.index(bytes.len()));
            let copied = bytes[from..bytes.len().min(from + usize::from(byte % 32))].to_vec();
            bytes.splice(to..=to, copied.into_iter().chain([byte]));
        }
        let source = String::from_utf8_lossy(&bytes);
        assert_within_budget(&views(&source, Style::Paged));
        views(&source, Style::Whole);
        let (mut page, mut links) = (reading(&source, Style::Paged), Links::default());
        prop_assert!(page.answer("word 語", None, &mut links).len() <= 2 * SIZES.answer);
        prop_assert!(page.find("word", &mut links).len() <= FOUND.budget + SLACK);
        let section = page.section("word", &mut links).unwrap_or_else(|error| error);
        prop_assert!(section.len() <= LARGEST_VIEW + SLACK);
    }
}
