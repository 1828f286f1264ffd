//! The reply to a question has the answer, and nothing that says to give up.

use serde_json::json;

use super::{article, framed, serving, site};
use crate::support::{Home, Site};

fn reply_to(page: &str, question: &str) -> String {
    let (web, _home, mut mcp) = serving(framed(page));
    let reply = mcp.call("reader_open", json!({"url": web.url("/"), "question": question}));
    assert_eq!(web.requests().len(), 1);
    reply.assert("ok", "").text.clone()
}

/// The article with something in the middle of a late section, far from its opening.
fn article_with(markup: &str) -> String {
    article().replace("<p>Young note 5", &format!("{markup}<p>Young note 5"))
}

#[test]
fn a_story_comes_with_its_submitter_and_without_the_bars_of_its_layout() {
    let home = Home::bare();
    let site = Site::start(&home, "");
    let mut mcp = home.serve(&format!("--allow-host {}", site.host));
    let question = "What is the title of the top story, and which user submitted it?";
    for question in [question, ""] {
        let asked = json!({"url": site.url("/news/index.html"), "question": question});
        let text = mcp.call("reader_open", asked).text;
        let top = regex::regex!(r"\A# Top.*\n(---\n)?1\. \[[^|\n]+\n\d+ points by \[\w+\]");
        assert!(top.is_match(&text) && !text.contains("[note: these words"), "{text}");
    }
}

#[test]
fn a_word_is_found_in_its_other_forms() {
    let rows = "<tr><td>Weight (g)<td>523<tr><td>Width (mm)<td>81<tr><td>Colour<td>umber";
    let page = article_with(&format!("<table>{rows}</table>"));
    for (question, answer) in [
        ("how much does it weigh?", "Weight (g) | 523"),
        ("How wide is it?", "Width (mm) | 81"),
        ("what color?", "Colour | umber"),
    ] {
        let text = reply_to(&page, question);
        assert!(text.contains(answer) && !text.contains("[note: these words"), "{text}");
    }
}

#[test]
fn the_second_part_of_a_question_is_served_when_the_first_matches_everywhere() {
    let kelp = |n| {
        format!(
            "<p>Survey {n} counted the urchins, crabs and clams that are eaten off Monterey, and found as many as before."
        )
    };
    let surveys: String = (1..=120).map(kelp).collect();
    let page = article_with("<p>Pups are weaned at six months.")
        .replace("<h2 id=Tools>", &(surveys + "<h2>"));
    let question =
        "Which urchins, crabs and clams are eaten off Monterey, and how soon do the young wean?";
    let text = reply_to(&page, question);
    assert!(text.contains("counted the urchins") && text.contains("six months"), "{text}");
}

#[test]
fn an_articles_byline_stays_with_its_title() {
    let page =
        article().replace("</h1>", "</h1><div class='meta share'>By <a href=/a>u17</a></div>");
    assert!(reply_to(&page, "").starts_with("# Sea otters\nBy [u17](1)\nThe sea otter"));
}

#[test]
fn absence_is_noted_only_where_it_is_likely_after_the_passages_and_with_a_next_step() {
    let question = "What is the boiling point of tungsten?";
    let text = reply_to(&article(), question);
    let note = text.lines().nth_back(1).unwrap();
    assert!(text.starts_with("# Sea otters\n"), "{text}");
    assert!(note.starts_with("[note: these words are not on the page: boiling, point, tungsten."));
    assert!(note.contains("reader_find") && note.contains("reader_more"), "{note}");
    assert!(reply_to(&article(), "Do otters live in Norway?").contains("not on the page: norway"));
    assert!(!reply_to(&article(), "How dense is the otter's coat?").contains("[note"));
}

#[test]
fn a_links_address_is_given_without_fetching_it() {
    let (web, _home, mut mcp) = site("");
    let note = format!("[note: link 1 is {}]\n", web.url("/kelp"));
    let question = "What is the URL of the page on kelp forests?";
    mcp.call("reader_open", json!({"url": web.url("/otters"), "question": question}))
        .assert("ok", &note);
    for query in ["Kelp forests", "cite the kelp link", "link 1", "[kelp forests](1)"] {
        mcp.call("reader_find", json!({"query": query})).assert("ok", &note);
    }
    assert!(!mcp.call("reader_find", json!({"query": "marine mammal"})).text.contains("[note"));
    assert_eq!(web.requests(), ["/otters"]);
}
