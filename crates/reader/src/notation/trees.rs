//! Readers for the page trees of Chrome DevTools, agent-browser and browser-use.

use regex::{Regex, regex};

use super::snapshot_nodes;
use crate::html::{LinkTarget, PageLink, PageText};
use base::text::squeeze;

/// A tree's text. A node's name is often spelt out again by its children, and is then kept once.
#[derive(Default)]
struct Words {
    text: String,
    /// The depth and name of each named node above the current one.
    above: Vec<(usize, String)>,
}

impl Words {
    fn add(&mut self, depth: usize, name: &str, value: &str) {
        self.above.retain(|(other, _)| *other < depth);
        for words in [squeeze(name), squeeze(value)] {
            if !words.is_empty() && !self.above.iter().any(|(_, name)| name.contains(&words)) {
                self.text.extend([&words, "\n"]);
                self.above.push((depth, words));
            }
        }
    }
}

/// Names are not escaped, so one may hold quotes and run over several lines.
pub(super) fn uids(output: &str) -> PageText {
    let starts = regex!(r"(?m)^( *)uid=\d+_\d+ ?");
    let node_pattern =
        regex!(r#"(?s)\A([\w-]*) ?(?:"(.*?)"((?: [a-z]\w*(?:=".*?")?)*)|(.*?))\s*\z"#);
    let url = regex!(r#"\burl="(\S*)""#);
    let value = regex!(r#"\bvalue="([^"]*)""#);

    let (mut page, mut words) = (PageText::default(), Words::default());
    for (start, node) in starts.captures_iter(output).zip(starts.split(output).skip(1)) {
        let Some(node) = node_pattern.captures(node) else { continue };
        let name = node.get(2).map_or("", |name| name.as_str());
        let attributes = node.get(3).or(node.get(4)).map_or("", |rest| rest.as_str());
        let attribute = |pattern: &Regex| Some(pattern.captures(attributes)?[1].to_owned());
        match &node[1] {
            "RootWebArea" => {
                page.title.get_or_insert_with(|| squeeze(name));
                continue;
            }
            "link" => {
                let target = attribute(url).map_or(LinkTarget::Pending, LinkTarget::Url);
                page.links.push(PageLink { text: squeeze(name), target });
            }
            _ => {}
        }
        words.add(start[1].len(), name, &attribute(value).unwrap_or_default());
    }
    PageText { text: words.text, ..page }
}

pub(super) fn refs(output: &str) -> PageText {
    let title = output.lines().next().and_then(|line| line.strip_prefix("✓ "));
    let (mut links, mut words) = (Vec::new(), Words::default());
    for node in snapshot_nodes(output).filter(|node| node.role != "ListMarker") {
        let number = node.reference.and_then(|it| it.strip_prefix('e')?.parse().ok());
        if let ("link", Some(number)) = (node.role.as_str(), number) {
            links.push(PageLink { text: squeeze(&node.name), target: LinkTarget::Number(number) });
        }
        words.add(node.depth, &node.name, &node.value);
    }
    PageText { title: title.map(squeeze), text: words.text, links }
}

/// It gives no addresses, so it has no links that could be followed.
pub(super) fn indexed(output: &str) -> PageText {
    let element = regex!(r"(?m)^\t*(?:\*|\|[\w ()]+\|?|\[\d+\])*<\w[^\n]*(?:/>|-->)[^\n]*$");
    PageText { text: element.replace_all(output, "").into_owned(), ..PageText::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devtools_names_may_hold_quotes_and_line_breaks() {
        let page = uids(
            "## Latest page snapshot\nuid=1_0 RootWebArea \"Hi\" url=\"http://a/\"\n  \
             uid=1_1 heading \"Top\" level=\"1\"\n  uid=1_2 \"a \"b\" c\nd\"\n  \
             uid=1_3 link \"more \"q\" here\" url=\"http://a/x\"\n    uid=1_4 \"more\"\n  \
             uid=1_5 textbox value=\"typed\"\n",
        );
        assert_eq!(page.title.as_deref(), Some("Hi"));
        assert_eq!(squeeze(&page.text), "Top a \"b\" c d more \"q\" here typed");
        let link = PageLink {
            text: "more \"q\" here".into(),
            target: LinkTarget::Url("http://a/x".into()),
        };
        assert_eq!(page.links, [link]);
    }

    #[test]
    fn agent_browsers_links_are_numbered_and_repeated_names_count_once() {
        let page = refs(
            "✓ Hi\n  http://a/\n- link \"a \\\"b\\\"\" [ref=e3]\n  - StaticText \"a \\\"b\\\"\"\n\
             - listitem [level=1]\n  - ListMarker \"• \"\n  - StaticText \"one\\ntwo\"\n\
             - textbox [ref=e4]: typed\n  - StaticText \"typed\"",
        );
        assert_eq!(page.title.as_deref(), Some("Hi"));
        assert_eq!(squeeze(&page.text), "a \"b\" one two typed");
        assert_eq!(
            page.links,
            [PageLink { text: "a \"b\"".into(), target: LinkTarget::Number(3) }]
        );
    }

    #[test]
    fn browser_uses_elements_are_not_words() {
        let page = indexed("Top\n*[12]<a />\n\tmore\n|SHADOW(open)|[13]<input type=text />\n1 < 2");
        assert_eq!(squeeze(&page.text), "Top more 1 < 2");
    }
}
