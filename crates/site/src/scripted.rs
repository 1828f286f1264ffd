//! A page whose content exists only once its script has run.

use minijinja::{Value, context};

use super::{Builder, INDEX, Random, Section, SitePage};

pub(super) const SECTION: Section =
    Section { folder: "scripted", summary: "A page rendered by a script", build };

const SHIPMENTS: usize = 14;
const ASKED: usize = 8;

fn build(site: &mut Builder, random: &mut Random) {
    let mut rows = Vec::new();
    for (place, order) in random.distinct(SHIPMENTS, "~100000-999999~").iter().enumerate() {
        let tracking = random.say("~serial~");
        if place == ASKED {
            site.fact("order", order);
            site.fact("tracking", &tracking);
        }
        rows.push(random.say(&format!("{order};~Coinage~ ~company~;~shipping~;{tracking}")));
    }
    let page = context! { shipments => seal(random, &rows.join("\n")) };
    site.page(INDEX, SitePage::new(include_str!("templates/scripted.html"), page));
}

/// Hides ASCII text from readers of the source, for `unseal` in `parts.html` to recover. It uses a
/// key stream because a model can read base64 or hex without running anything.
pub(super) fn seal(random: &mut Random, text: &str) -> Value {
    let key = random.roll(1, u32::MAX.into()) as u32;
    let mut state = key;
    let bytes = text.bytes().map(|byte| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        byte ^ state.to_be_bytes()[0]
    });
    context! { key, bytes => bytes.collect::<Value>() }
}
