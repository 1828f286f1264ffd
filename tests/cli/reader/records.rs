//! Prices, dates and posts: each must stay with what it belongs to.

use serde_json::json;

use super::{article, framed, serving};

fn paragraphs(subject: &str, count: usize) -> String {
    let paragraph = |n| {
        format!(
            "<p>Remark {n} on {subject}: it is worth taking some time over the choice, since what \
             suits one person well may be of little use to another.</p>"
        )
    };
    (1..=count).map(paragraph).collect()
}

#[test]
fn a_price_is_never_shown_under_another_cards_heading() {
    let card = |(name, price): &(&str, u32)| {
        format!(
            "<div class=card><div class=top><h3>{name}</h3><p>Full-time</p></div>\
             <div class=rate><h3>${price}</h3><p>per credit</p></div></div>"
        )
    };
    let rates = [("Undergraduate", 390), ("Graduate", 580), ("Diploma", 455), ("Doctorate", 610)];
    let cards: String = rates.iter().map(card).collect();
    let page = format!(
        "<main><h1>Tuition</h1>{}<h2>Rates</h2><div>{cards}</div></main>",
        paragraphs("study", 60)
    );
    let (web, _home, mut mcp) = serving(framed(&page));
    let asked = json!({"url": web.url("/"), "question": "undergraduate price per credit"});
    let replies =
        [mcp.call("reader_open", asked), mcp.call("reader_find", json!({"query": "credit"}))];
    replies[0].assert("ok", "$390");
    for (reply, (name, price)) in replies.iter().flat_map(|reply| rates.map(|rate| (reply, rate))) {
        let whole = format!("### {name}\nFull-time\n### ${price}\nper credit\n");
        let has_part = reply.text.contains(name) || reply.text.contains(&format!("${price}"));
        assert_eq!(has_part, reply.text.contains(&whole), "{}", reply.text);
    }
}

#[test]
fn an_event_keeps_the_date_that_stands_above_its_name() {
    let event = |n| {
        format!(
            "<div class=event><time>Mar {n}</time><div><h2><a href=/e/{n}>Tide Summit {n}</a></h2>\
             <p>A conference on the life of the shore, held in harbour town number {n}.</p></div></div>"
        )
    };
    let events: String = (1..=28).map(event).collect();
    let (web, _home, mut mcp) =
        serving(framed(&format!("<main><h1>Events</h1><div>{events}</div></main>")));
    for tool in ["reader", "reader_full"] {
        mcp.open(&format!("{tool}_open"), &web.url("/")).assert("ok", "---\nMar 2\n## ");
        let section = mcp.call(&format!("{tool}_more"), json!({"section": "Tide Summit 18"}));
        assert!(!section.assert("ok", "Mar 18\n## ").text.contains("Mar 19"), "{}", section.text);
    }
}

#[test]
fn a_shops_prices_are_content_and_can_be_found_by_their_symbol() {
    let product = |n| {
        format!(
            "<li class=tile><a href=/p/{n}>Grill {n}</a><div><span>{n}9,00 €</span> \
             <span class=old-price>{n}99,00 €</span></div><div><button>Add to basket</button></div></li>"
        )
    };
    let shelf: String = (1..=12).map(product).collect();
    let page = format!(
        "<main><h1>Grills</h1><div>{}</div><ul>{shelf}</ul></main>",
        paragraphs("grills", 5)
    );
    let (web, _home, mut mcp) = serving(framed(&page));
    let price = "\n79,00 € ~~799,00 €~~\n";
    mcp.open("reader_open", &web.url("/")).assert("ok", "[Grill 7](").assert("ok", price);
    mcp.call("reader_find", json!({"query": "€"})).assert("ok", price);
}

#[test]
fn a_products_own_price_is_shown_and_an_advertisements_is_not() {
    let page = format!(
        r#"<script type="application/ld+json">{{"@type":"Product","offers":{{"price":"1646.00"}}}}</script>
           <aside><div class=ad><a href=/ad>A sponsored cable</a><p>$169.99</p></div>
           <div class=buy><p>$1,646.00</p><button>Add to cart</button></div></aside>
           <main><h1>Sea otters</h1>{}</main>"#,
        paragraphs("the plush otter", 6)
    );
    let (web, _home, mut mcp) = serving(framed(&page));
    for tool in ["reader_full_open", "reader_open"] {
        let reply = mcp.open(tool, &web.url("/"));
        let text = &reply.assert("ok", "# Sea otters\n$1,646.00\n").text;
        assert!(!text.split("outside the main").next().unwrap().contains("$169.99"), "{text}");
    }
    let found = mcp.call("reader_find", json!({"query": "$169"})).text;
    assert!(found.find("outside the main content").unwrap() < found.find("$169.99").unwrap());
}

#[test]
fn posts_keep_their_borders_and_the_heading_above_them() {
    let post = |class: &str, n: usize| {
        let text = paragraphs(&format!("post {n}"), 2);
        format!(
            "<div class={class}><div class=post-text>{text}</div><div><a href=/users/{n}>u{n}</a></div></div>"
        )
    };
    let answers: String = (2..=4).map(|n| post("answer", n)).collect();
    let page = format!(
        "<main><h1>Sea otters</h1>{}<div id=answers><h2>3 Answers</h2>{answers}</div></main>",
        post("question", 1)
    );
    let (web, _home, mut mcp) = serving(framed(&page));
    for tool in ["reader_open", "reader_full_open"] {
        let reply = mcp.open(tool, &web.url("/"));
        reply
            .assert("ok", "## 3 Answers\nRemark 1 on post 2")
            .assert("ok", "---\nRemark 1 on post 3");
    }
}

#[test]
fn comments_come_after_an_article_however_long_they_are() {
    let comment = |n| {
        format!(
            "<div class=comment><b>u{n} says:</b>{}</div>",
            paragraphs(&format!("comment {n}"), 4)
        )
    };
    let comments: String = (1..=40).map(comment).collect();
    let page = format!(
        "<meta property=og:type content=article>{}<div id=comments>{comments}</div>",
        article()
    );
    let (web, _home, mut mcp) = serving(framed(&page));
    let whole = mcp.open("reader_full_open", &web.url("/"));
    assert!(!whole.assert("ok", "Threats note 9").text.contains("on comment"));
    mcp.call("reader_full_more", json!({})).assert("ok", "Remark 1 on comment 1:");
}

#[test]
fn an_excerpt_comes_under_its_bold_label_or_with_its_tables_caption() {
    let part = |name, fee| {
        let text = paragraphs(fee, 3);
        format!("<p><strong>{name}</strong></p>{text}<p>Lab fee: {fee}</p>{}", paragraphs(name, 2))
    };
    let rows: String = (2..=20).map(|n| format!("<tr><td>Pass{n}<td>${n}")).collect();
    let table = format!(
        "<table><caption>Old fares</caption><tr><th>Zone<th>Pass<th>Fare<tr><td>A<td>Pass0<td>$0\
                         <tr><td rowspan=20>Zone B<td>Pass1<td>$1{rows}</table>"
    );
    let page = format!(
        "<article><h1>Fees</h1>{}{}{table}{}</article>",
        part("Diploma", "none"),
        part("Doctorate", "$610"),
        paragraphs("fees", 9)
    );
    let (web, _home, mut mcp) = serving(framed(&page));
    mcp.open("reader_open", &web.url("/"));
    let fees = mcp.call("reader_find", json!({"query": "lab fee"})).text;
    let places = ["Diploma\n", "Lab fee: none", "Doctorate\n", "Lab fee: $610"]
        .map(|it| fees.find(it).unwrap());
    assert!(places.is_sorted(), "{fees}");
    let fare = mcp.call("reader_find", json!({"query": "Pass18"}));
    fare.assert("ok", "Old fares\nZone | Pass | Fare\n[…]\nZone B | Pass1")
        .assert("ok", "| Pass18 | $18");
}

#[test]
fn a_hidden_price_is_no_content() {
    let page = format!(
        "<main><h1>Sea otters</h1><p hidden>$99.00</p><p>$12.00</p>{}</main>",
        paragraphs("toys", 5)
    );
    let (web, _home, mut mcp) = serving(framed(&page));
    mcp.open("reader_full_open", &web.url("/")).assert("ok", "# Sea otters\n$12.00\nRemark 1");
}
