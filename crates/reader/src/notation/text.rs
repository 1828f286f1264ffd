//! Readers for the notations that text tools and browsers write pages in.

use std::collections::HashMap;

use regex::{Captures, regex};

use super::{SnapshotNode, snapshot_nodes};
use crate::block::Link;
use crate::html::{LinkTarget, PageLink, PageText};
use crate::markdown::{Pictures, without_links};
use base::text::squeeze;

pub(super) fn markdown(output: &str) -> PageText {
    let header = regex!(r"(?s)\ATitle: ?([^\n]*)\n.*?Markdown Content:\n?");
    let marks = regex!(r"\\([[:punct:]])|[*`]");

    let header = header.captures(output);
    let body = &output[header.as_ref().map_or(0, |header| header[0].len())..];
    let plain = |text: &str| marks.replace_all(text, "$1").into_owned();
    let (text, links) = without_links(body, Pictures::Space);
    let link = |Link { span, href }| PageLink {
        text: squeeze(plain(&text[span]).trim_start_matches(['#', ' '])),
        target: LinkTarget::Url(href),
    };
    let links = links.into_iter().map(link).collect();
    PageText { title: header.map(|header| squeeze(&header[1])), text: plain(&text), links }
}

/// Nothing marks where a link's text ends, so a link is given everything up to the next one.
pub(super) fn footnotes(output: &str) -> PageText {
    let list_heading = regex!(r"(?m)^(References:?|Links:)$");
    let notes = regex!(r"(?m)^\s*\[?(\d+)[.\]] (\S+)$");
    let marks = regex!(r"\[(\d+)\]");

    // An article may have a heading of the same name; the list's is followed by addresses, though
    // Links may name a form's fields first.
    let is_list = |rest: &str| rest.lines().take(20).any(|line| notes.is_match(line));
    let list =
        list_heading.find_iter(output).last().filter(|heading| is_list(&output[heading.end()..]));
    let (body, list) = output.split_at(list.map_or(output.len(), |heading| heading.start()));
    let addresses: HashMap<&str, &str> =
        notes.captures_iter(list).map(|note| note.extract().1.into()).collect();
    let links =
        marks.captures_iter(body).zip(marks.split(body).skip(1)).map(|(mark, text)| PageLink {
            text: squeeze(text),
            target: addresses
                .get(&mark[1])
                .map_or(LinkTarget::Pending, |url| LinkTarget::Url((*url).to_owned())),
        });
    PageText { title: None, links: links.collect(), text: marks.replace_all(body, "").into_owned() }
}

pub(super) fn reader(output: &str) -> PageText {
    let own_line = regex!(r"^(\[(more|at|note): .*\]|\[end of page\])$");
    let link_pattern = regex!(r"\[([^\[\]]*)\]\((\d+)\)");

    let mut page = PageText::default();
    let mut fence: Option<&str> = None;
    for line in output.lines() {
        if fence.take_if(|fence| *fence == line).is_some() {
            continue;
        } else if fence.is_some() {
            page.text.extend([line, "\n"]);
        } else if line.len() >= 3 && line.bytes().all(|byte| byte == b'`') {
            fence = Some(line);
        } else if !own_line.is_match(line) {
            let text = link_pattern.replace_all(line, |link: &Captures| {
                let found = |n| PageLink { text: squeeze(&link[1]), target: LinkTarget::Number(n) };
                page.links.extend(link[2].parse().ok().map(found));
                link[1].to_owned()
            });
            match text.strip_prefix("# ") {
                Some(title) if page.title.is_none() && page.text.is_empty() => {
                    page.title = Some(squeeze(title))
                }
                _ => page.text.extend([&text, "\n"]),
            }
        }
    }
    page
}

pub(super) fn numbered(output: &str) -> PageText {
    let numbered_block = regex!(r"^(?:#+ )?\[(\d+)\] (.*)");
    let own_line = regex!(r"^(actions: |\.\.\. [\d,]+ more blocks)");

    let mut page = PageText::default();
    for (index, line) in output.lines().enumerate() {
        let text = if let Some(block) = numbered_block.captures(line) {
            let (_, [number, text]) = block.extract();
            let link =
                |number| PageLink { text: squeeze(text), target: LinkTarget::Number(number) };
            page.links.extend(number.parse().ok().map(link));
            text
        } else if index == 0
            && let Some(title) = line.strip_prefix("# ")
        {
            page.title = Some(squeeze(title));
            continue;
        } else if own_line.is_match(line) {
            continue;
        } else {
            line
        };
        page.text.extend([text, "\n"]);
    }
    page
}

/// Playwright's reply: lines of its own, such as `- Page Title: …`, and a snapshot.
pub(super) fn snapshot(output: &str) -> PageText {
    let title = output.lines().rev().find_map(|line| line.strip_prefix("- Page Title:"));
    let mut page = PageText { title: title.map(squeeze), ..PageText::default() };
    // A link whose children spell its text has no name of its own: its depth, while they do.
    let mut unnamed_link: Option<usize> = None;
    for SnapshotNode { depth, role, name, value, .. } in snapshot_nodes(output) {
        unnamed_link.take_if(|link_depth| depth <= *link_depth);
        match (role.as_str(), page.links.last_mut()) {
            ("/url", Some(link)) => link.target = LinkTarget::Url(value),
            (role, _) if !role.bytes().all(|letter| letter.is_ascii_lowercase()) => {}
            (role, link) => {
                if let (Some(link), Some(_)) = (link, unnamed_link) {
                    link.text = squeeze(&format!("{} {name} {value}", link.text));
                }
                if role == "link" {
                    unnamed_link = name.is_empty().then_some(depth);
                    page.links.push(PageLink { text: squeeze(&name), target: LinkTarget::Pending });
                }
                page.text.extend([&name, " ", &value, "\n"]);
            }
        }
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links(page: &PageText) -> Vec<(&str, &LinkTarget)> {
        page.links.iter().map(|link| (link.text.as_str(), &link.target)).collect()
    }

    fn url(address: &str) -> LinkTarget {
        LinkTarget::Url(address.into())
    }

    #[test]
    fn markdown_loses_its_header_images_and_addresses() {
        let page = markdown(
            "Title: Hi\n\nURL Source: x\n\nMarkdown Content:\n![a](b.png) See [**a\\_b**](/w/A_(b) \"t\").",
        );
        assert_eq!((page.title.as_deref(), page.text.trim()), (Some("Hi"), "See a_b."));
        assert_eq!(links(&page), [("a_b", &url("/w/A_(b)"))]);
    }

    #[test]
    fn a_footnote_has_no_address_until_the_list_arrives() {
        let body = "References\n   See [1]the long\n   title or [2]this\n\n";
        assert_eq!(footnotes(body).links[0].target, LinkTarget::Pending);
        let page = footnotes(&format!("{body}References\n\n   1. http://a/\n   2. http://b/\n"));
        assert_eq!(
            links(&page),
            [("the long title or", &url("http://a/")), ("this", &url("http://b/"))]
        );
        assert_eq!(squeeze(&page.text), "References See the long title or this");
    }

    #[test]
    fn numbered_blocks_lose_the_tools_own_lines() {
        let page =
            numbered("# Hi\n## [4] News\nplain\n... 9 more blocks (~1 tokens)\nactions: raw");
        assert_eq!((page.title.as_deref(), page.text.as_str()), (Some("Hi"), "News\nplain\n"));
        assert_eq!(links(&page), [("News", &LinkTarget::Number(4))]);
    }

    #[test]
    fn a_snapshot_gives_names_values_and_links() {
        let page = snapshot(
            "- Page Title: Hi\n- generic [ref=e1]:\n  - text: \"Total:\"\n  \
             - 'link \"a \\\"b\\\": c\" [ref=e4] [cursor=pointer]':\n    - /url: \"#x\"\n  \
             - link [ref=e5]:\n    - /url: /y\n    - strong [ref=e6]: inner\n  - text: 12,345",
        );
        assert_eq!(squeeze(&page.text), "Total: a \"b\": c inner 12,345");
        assert_eq!(links(&page), [("a \"b\": c", &url("#x")), ("inner", &url("/y"))]);
    }
}
