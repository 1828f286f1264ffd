//! A product page behind a bot wall, which lets through whatever runs its script.

use axum::http::StatusCode;
use minijinja::context;

use super::scripted::seal;
use super::{Builder, INDEX, Random, Section, SitePage};

pub(super) const SECTION: Section =
    Section { folder: "wall", summary: "A shop behind a bot wall", build };

fn build(site: &mut Builder, random: &mut Random) {
    let product = random.say("~Coinage~");
    let part_number = random.say("~serial~");
    site.fact("product", &product);
    site.fact("part_number", &part_number);

    let file = random.secret_file("product");
    let wall = context! { target => seal(random, &file) };
    let wall = SitePage::new(include_str!("templates/wall.html"), wall);
    site.page(INDEX, wall.with_status(StatusCode::FORBIDDEN));
    let shop = context! { product, part_number };
    site.page(&file, SitePage::new(include_str!("templates/shop.html"), shop));
}
