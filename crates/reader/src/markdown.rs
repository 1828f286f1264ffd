//! Taking the links out of Markdown, and leaving the rest as it was written.

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Parser, Tag, TagEnd};

use crate::block::Link;

/// What takes the place of a picture.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pictures {
    Description,
    Space,
}

/// The text with each link's label in the link's place, and the links by their places in that text.
pub(crate) fn without_links(source: &str, pictures: Pictures) -> (String, Vec<Link>) {
    let (mut text, mut links) = (String::with_capacity(source.len()), Vec::new());
    // How much of the source has been copied or passed over, and where the last event ended.
    let (mut done, mut reached) = (0, 0);
    // For each link and picture that has begun: where its label starts in `text`, its address and form.
    let mut open = Vec::new();
    let mut label_begins = false;
    for (event, Range { start, end }) in Parser::new(source).into_offset_iter() {
        if std::mem::take(&mut label_begins) && !matches!(event, Event::End(_)) {
            // An escape's backslash is in no event.
            done = start - usize::from(source[..start].ends_with('\\'));
        }
        match event {
            Event::Start(
                Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. },
            ) => {
                text += source.get(done..start).unwrap_or_default();
                open.push((text.len(), dest_url, link_type));
                (done, reached, label_begins) = (start, start, true);
            }
            Event::End(kind @ (TagEnd::Link | TagEnd::Image)) => {
                let Some((label, address, form)) = open.pop() else { continue };
                text += source.get(done..reached).unwrap_or_default();
                // The parser's range for `[label][]` stops before the second pair.
                let has_pair = form == LinkType::Collapsed && source[end..].starts_with("[]");
                done = end + if has_pair { 2 } else { 0 };
                reached = done;
                if kind == TagEnd::Link {
                    links.push(Link { span: label..text.len(), href: address.into_string() });
                } else if pictures == Pictures::Space {
                    links.truncate(links.partition_point(|link| link.span.start < label));
                    text.replace_range(label.., " ");
                }
            }
            _ => reached = end,
        }
    }
    (text + &source[done..], links)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn links_of_every_kind_are_found_and_code_is_left_alone() {
        let source = "[*a* b](/x_(1) \"t\") [![logo](l.png)](</y z>) [ref][r] [r][] <https://e.example/> \
                      [\\*](/s) `[no](link)`\n\n~~~\n[nor](this)\n~~~\n\n[r]: /r";
        let (text, links) = without_links(source, Pictures::Description);
        assert_eq!(
            text,
            "*a* b logo ref r https://e.example/ \\* `[no](link)`\n\n~~~\n[nor](this)\n~~~\n\n[r]: /r"
        );
        let links = Vec::from_iter(links.iter().map(|it| (&text[it.span.clone()], &*it.href)));
        let site = "https://e.example/";
        assert_eq!(
            links,
            [
                ("*a* b", "/x_(1)"),
                ("logo", "/y z"),
                ("ref", "/r"),
                ("r", "/r"),
                (site, site),
                ("\\*", "/s")
            ]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..testing::seeded() })]
        #[test]
        fn every_link_lies_in_the_text(source in r"(!?\[|\]\(/?\)|\]|\[r\]: /|<a:b>|<http://a>|[é*`\\ \n>]){0,16}") {
            for pictures in [Pictures::Description, Pictures::Space] {
                let (text, links) = without_links(&source, pictures);
                prop_assert!(links.iter().all(|link| text.get(link.span.clone()).is_some()));
            }
        }
    }
}
