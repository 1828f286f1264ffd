//! The words and links of an HTML page. It builds no tree, so it takes linear time on any input.

use html5gum::{DefaultEmitter, Token, Tokenizer};

use super::{LinkTarget, PageLink, PageText};
use base::text::squeeze;

/// Elements whose content a reader does not see.
const UNSEEN: &[&[u8]] =
    &[b"script", b"style", b"svg", b"iframe", b"noembed", b"noframes", b"noscript"];
/// Elements that do not break a word.
const INLINE: &[&[u8]] = &[
    b"a", b"abbr", b"b", b"code", b"em", b"font", b"i", b"mark", b"s", b"small", b"span",
    b"strong", b"sub", b"sup", b"u", b"wbr",
];

/// The most words in a notice that only asks for scripts.
const NOTICE: usize = 60;

/// Whether a body is markup, as opposed to JSON or plain text.
pub fn is_markup(body: &str) -> bool {
    let start = body.trim_start();
    let head = start[..start.floor_char_boundary(1024)].to_ascii_lowercase();
    start.starts_with('<')
        || !start.starts_with(['{', '['])
            && ["<html", "<body", "<a href"].iter().any(|tag| head.contains(tag))
}

/// Some forums put the whole thread into `<noscript>`, where a tool without scripts can read it.
pub fn read(source: &str) -> PageText {
    let (page, noscript) = read_apart(source);
    if !page.text.trim().is_empty() {
        return page;
    }
    let (fallback, _) = read_apart(&noscript);
    match fallback.text.split_whitespace().nth(NOTICE) {
        Some(_) => PageText { title: page.title, ..fallback },
        None => page,
    }
}

/// The page as a browser with scripts shows it, and the markup in its `<noscript>` elements.
fn read_apart(source: &str) -> (PageText, String) {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut page, mut noscript) = (PageText::default(), String::new());
    let mut unseen: Option<Vec<u8>> = None;
    let mut in_title = false;
    // The open link's address, and where its text starts.
    let mut anchor: Option<(String, usize)> = None;

    for token in Tokenizer::new_with_emitter(source, emitter).flatten() {
        match token {
            Token::EndTag(tag) if unseen.as_deref() == Some(&tag.name) => unseen = None,
            Token::String(markup) if unseen.as_deref() == Some(b"noscript") => {
                noscript.push_str(&String::from_utf8_lossy(&markup))
            }
            _ if unseen.is_some() => {}
            Token::StartTag(tag) => {
                let name = tag.name.as_slice();
                if UNSEEN.contains(&name) && !(tag.self_closing && name == b"svg") {
                    unseen = Some(name.to_vec());
                }
                in_title = name == b"title" && page.title.is_none();
                if name == b"a" {
                    let href = tag.attributes.get(b"href".as_slice());
                    anchor =
                        href.map(|href| (String::from_utf8_lossy(href).into(), page.text.len()));
                }
                if !INLINE.contains(&name) {
                    page.text.push('\n');
                }
            }
            Token::EndTag(tag) => {
                in_title = false;
                if let Some((href, start)) = anchor.take_if(|_| *tag.name == b"a") {
                    page.links.push(PageLink {
                        text: squeeze(&page.text[start..]),
                        target: LinkTarget::Url(href),
                    });
                }
                if !INLINE.contains(&tag.name.as_slice()) {
                    page.text.push('\n');
                }
            }
            Token::String(text) if in_title => {
                page.title = Some(squeeze(&String::from_utf8_lossy(&text)))
            }
            Token::String(text) => page.text.push_str(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    (page, noscript)
}

/// The text of all elements that match a selector, if any do.
pub fn selected_text(source: &str, selector: &str) -> Option<String> {
    let document = crate::html::dom::parse(source).ok()?;
    let found = document.try_select(selector)?;
    Some(found.iter().map(|element| read(&element.html()).text).collect::<Vec<_>>().join("\n"))
}

/// A page's text without what its markup hides. React streams content into hidden elements whose
/// ids start with `S:`, and that is shown.
pub fn visible_text(source: &str) -> String {
    let Ok(document) = crate::html::dom::parse(source) else { return read(source).text };
    document.select(r#"template, [hidden]:not([id^="S:"]), [style*="display:none"], [style*="display: none"]"#).remove();
    read(&document.html()).text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_streamed_into_a_hidden_element_is_visible() {
        let page = r#"<p hidden>menu</p><div hidden id="S:1">the body</div>"#;
        assert_eq!(squeeze(&visible_text(page)), "the body");
    }

    #[test]
    fn a_thread_in_noscript_is_read_and_a_notice_is_not() {
        let page =
            |text: &str| read(&format!("<title>T</title><noscript><p>{text}</p></noscript>"));
        let thread = "A post. ".repeat(40);
        assert_eq!(squeeze(&page(&thread).text), thread.trim());
        assert_eq!(squeeze(&page("Please turn on scripts.").text), "");
    }

    #[test]
    fn words_and_links_are_read_and_code_is_not() {
        let page = read(
            "<title>A &amp; B</title><script>let a = '<a href=no>x</a>'</script><svg><title>icon</title></svg>\
             <td>1<b>2</b></td><td><a href='?a=1&amp;b=2'>the <i>next</i>\n page</a></td><a href=cut>off",
        );
        assert_eq!(page.title.as_deref(), Some("A & B"));
        assert_eq!(squeeze(&page.text), "12 the next page off");
        let link =
            PageLink { text: "the next page".into(), target: LinkTarget::Url("?a=1&b=2".into()) };
        assert_eq!(page.links, [link]);
    }
}
