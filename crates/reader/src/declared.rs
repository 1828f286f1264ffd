//! What a page declares for search engines, as evidence for the scorer.

use foldhash::HashSet;
use itertools::Itertools;
use regex::regex;

use super::block::words;
use super::cues::key;
use super::metadata::Metadata;

pub(super) struct Declared {
    /// The keys of its kinds, such as `NewsArticle` or `Product`.
    pub kinds: Vec<u64>,
    /// The pairs of words in its texts.
    pairs: HashSet<(u64, u64)>,
}

/// Rotated, so that neither is the key of a class with the same name.
fn open_graph_key(kind: &str) -> u64 {
    key(kind).rotate_left(2)
}

fn schema_key(kind: &str) -> u64 {
    key(kind).rotate_left(3)
}

impl Declared {
    /// JSON-LD is often invalid, so its fields are searched for and it is not parsed.
    pub(super) fn of(metadata: &Metadata) -> Self {
        let field = regex!(r#""(@type|articleBody|description|text|name)"\s*:\s*"([^"\\]|\\.)*""#);
        let (mut kinds, mut pairs) = (vec![open_graph_key(&metadata.kind)], HashSet::default());
        for found in metadata.linked_data.iter().flat_map(|data| field.find_iter(data)) {
            let (name, value) = found.as_str().split_once(':').unwrap_or_default();
            if name.contains('@') {
                kinds.extend(words(value).map(schema_key));
            } else {
                pairs.extend(words(value).map(key).tuple_windows::<(_, _)>());
            }
        }
        Self { kinds, pairs }
    }

    pub(super) fn is_article(&self) -> bool {
        let is_any = |kinds: &[&str]| kinds.iter().any(|it| self.kinds.contains(&schema_key(it)));
        (self.kinds[0] == open_graph_key("article")
            || is_any(&["Article", "NewsArticle", "BlogPosting"]))
            && !is_any(&["DiscussionForumPosting", "QAPage"])
    }

    pub(super) fn has_text(&self) -> bool {
        !self.pairs.is_empty()
    }

    /// The share of a block's pairs of words that the declared texts have.
    pub(super) fn share_of(&self, keys: &[u64]) -> f32 {
        let known = keys.windows(2).filter(|pair| self.pairs.contains(&(pair[0], pair[1])));
        known.count() as f32 / (keys.len().max(2) - 1) as f32
    }
}
