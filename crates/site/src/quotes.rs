//! Stock quotes amid tickers, charts and headlines, each with a company profile behind a tab.

use minijinja::{Value, context};

use super::{Builder, INDEX, Random, Section, SitePage};

pub(super) const SECTION: Section =
    Section { folder: "quotes", summary: "A stock quote with a company profile", build };

const COMPANIES: usize = 6;
const TEMPLATE: &str = include_str!("templates/quotes.html");

fn build(site: &mut Builder, random: &mut Random) {
    let companies: Vec<Value> =
        (0..COMPANIES).map(|rank| company(site, random, rank == 0)).collect();
    for company in &companies {
        for tab in ["summary", "profile"] {
            let file = company.get_attr(tab).expect("a company has a file for each tab");
            let page = context! { company, companies => companies.clone(), tab };
            site.page(&file.to_string(), SitePage::new(TEMPLATE, page));
        }
    }
}

fn company(site: &mut Builder, random: &mut Random, first: bool) -> Value {
    let name = random.say("~coinage~");
    let symbol = name[..4].to_uppercase();
    // The close never ends in 0, which an answer might drop. The other prices end in an even
    // digit and it in an odd one, so none equals it.
    let close = random.roll(6_000, 45_000) * 2 + 1;
    let above = close + random.roll(20, 200) * 2 + 1;
    let below = close - random.roll(20, 200) * 2 - 1;
    let employees = random.say("~11-96~,~digit*3~");
    if first {
        site.fact("symbol", &symbol);
        site.fact("previous_close", &dollars(close));
        site.fact("employees", &employees);
    }
    context! {
        name => random.say(&format!("{name} ~company~")),
        summary => if first { INDEX.to_owned() } else { random.secret_file(&name) },
        profile => random.secret_file(&name),
        previous_close => dollars(close),
        price => dollars(above),
        change => dollars(above - close),
        open => dollars(below),
        low => dollars(below - 42),
        high => dollars(above + 76),
        symbol,
        employees,
    }
}

fn dollars(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}
