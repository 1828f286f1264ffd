//! Taking the links out of Markdown, and leaving the rest as it was written.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::block::Link;
use base::text::squeeze;

/// Keeps the first words from being read as a heading, a list or HTML.
const OPENING: &str = "a ";

/// What takes the place of a picture.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pictures {
    Description,
    Space,
}

/// The text with each link's label in the link's place, and the links by their places in that text.
/// A label is put on one line.
pub(crate) fn without_links(source: &str, pictures: Pictures) -> (String, Vec<Link>) {
    let (mut text, mut links) = (String::with_capacity(source.len()), Vec::new());
    // How much of the source has been copied or passed over, and where the last event ended.
    let (mut done, mut reached) = (0, 0);
    // For each link and picture that has begun: where its label starts in `text`, and its address.
    let mut open = Vec::new();
    let paragraph = as_one_paragraph(source);
    for (event, place) in Parser::new(&paragraph).into_offset_iter() {
        let [start, end] = [place.start, place.end].map(|at| at.saturating_sub(OPENING.len()));
        // A bare address in angle brackets has no label, and stays as it is.
        let has_label = || source[start..].starts_with(['[', '!']);
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                if has_label() =>
            {
                text += &source[done..start];
                open.push((text.len(), dest_url));
                done =
                    start + if source[start..].starts_with('!') { "![".len() } else { "[".len() };
                reached = done;
            }
            Event::End(kind @ (TagEnd::Link | TagEnd::Image)) if has_label() => {
                let Some((label, address)) = open.pop() else { continue };
                text += &source[done..reached];
                (done, reached) = (end, end);
                // A link may lie in a picture's description. Only the outer of the two counts.
                links.truncate(links.partition_point(|link: &Link| link.span.start < label));
                if kind == TagEnd::Image && pictures == Pictures::Space {
                    text.replace_range(label.., " ");
                } else if kind == TagEnd::Link || open.is_empty() {
                    // Not for each of many nested pictures, which would take quadratic time.
                    let written = text.split_off(label);
                    text += &on_one_line(&written);
                }
                if kind == TagEnd::Link {
                    links.push(Link { span: label..text.len(), href: address.into_string() });
                }
            }
            _ => reached = end,
        }
    }
    (text + &source[done..], links)
}

/// The source as one line, with every byte in its place after [`OPENING`], and fenced code blank.
///
/// The Markdown of the web is seldom CommonMark. By that standard, a link is no link if it lies in an
/// MDX tag or an indented note, or if its label has a blank line, as a converted card has.
fn as_one_paragraph(source: &str) -> String {
    let (mut paragraph, mut is_fenced) = (OPENING.to_owned(), false);
    for line in source.split_inclusive('\n') {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        is_fenced ^= is_fence;
        paragraph += &match line.matches('`').count() % 2 {
            _ if is_fenced || is_fence => " ".repeat(line.len()),
            0 => line.replace(['\r', '\n'], " "),
            // A stray backtick would make code of all up to the next.
            _ => line.replace(['\r', '\n', '`'], " "),
        };
    }
    // Converters also leave spaces in the address of a picture, which may be a whole SVG.
    let picture = regex::regex!(r"!\[[^\[\]]*\]\([^()]*\)");
    picture
        .replace_all(&paragraph, |found: &regex::Captures| found[0].replace(' ', "_"))
        .into_owned()
}

fn on_one_line(label: &str) -> String {
    let lines = Vec::from_iter(label.lines().map(|line| line.trim_end_matches('\\')));
    let label = if lines.len() > 1 { squeeze(&lines.join(" ")) } else { label.replace('\n', " ") };
    // It would make a heading of its line.
    label
        .trim_start_matches('#')
        .strip_prefix(' ')
        .filter(|_| label.starts_with('#'))
        .unwrap_or(&label)
        .to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn links_are_found_as_sites_and_converters_write_them() {
        for (source, expected, found) in [
            ("[*a* b](/x_(1) \"t\") [\\*](/s)", "*a* b \\*", &["*a* b>/x_(1)", "\\*>/s"][..]),
            ("[![logo](l.png)](</y z>)", "logo", &["logo>/y z"]),
            ("<Note>\n  See [a](/a).\n</Note>", "<Note>\n  See a.\n</Note>", &["a>/a"]),
            ("![a b](/my pic.png) ![c](data:image/svg+xml,%3Csvg x='1')", "a b c", &[]),
            ("!!! note\n\n    See [a](/a).", "!!! note\n\n    See a.", &["a>/a"]),
            ("[\n\n### Card\\\n\\\nName\n\n](/n)", "Card Name", &["Card Name>/n"]),
            ("| ` | [a](/a) |\n| ` | b |", "| ` | a |\n| ` | b |", &["a>/a"]),
        ] {
            let (text, links) = without_links(source, Pictures::Description);
            let links = links.iter().map(|it| format!("{}>{}", &text[it.span.clone()], it.href));
            assert_eq!(Vec::from_iter(links), found, "{source}");
            assert_eq!(text, expected);
        }
    }

    #[test]
    fn code_footnotes_and_bare_addresses_are_left_alone() {
        let source =
            "`[no](link)` note[^1] <me@e.example>\n\n  ~~~\n  [nor](this)\n  ~~~\n\n[^1]: Ibid.";
        let (text, links) = without_links(source, Pictures::Description);
        assert_eq!((&*text, links.len()), (source, 0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..testing::seeded() })]
        #[test]
        fn every_link_lies_in_the_text(source in r"(!?\[|\]\(/?\)|\]|```|#|<a:b>|<http://a>|[é*`\\ \n>]){0,16}") {
            for pictures in [Pictures::Description, Pictures::Space] {
                let (text, links) = without_links(&source, pictures);
                prop_assert!(links.iter().all(|link| text.get(link.span.clone()).is_some()));
            }
        }
    }
}
