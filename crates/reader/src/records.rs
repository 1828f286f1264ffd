//! Repeated records: the posts of a thread, the products on a shelf, the events of a calendar.

use std::ops::Range;

use foldhash::HashMap;

use super::block::BlockKind;
use super::bylines;
use super::cues::key;
use super::features::Features;
use super::groups::Group;
use super::layout::Layout;

/// A record with no more words than this is an item, which is shown whole or not at all.
const ITEM_WORDS: f32 = 70.0;
/// The most words in an author's name, a date or a price.
pub(super) const FIELD_WORDS: f32 = 12.0;

#[derive(Debug, Clone)]
pub(super) struct Record {
    pub blocks: Range<usize>,
    /// Equal for the records of one list.
    pub list: usize,
    pub is_first: bool,
    pub is_item: bool,
    /// It is a title and a byline that no element holds together.
    pub is_pair: bool,
}

/// Like siblings, in the page's order. A post may hold further records, and an item holds none.
pub(super) fn find(layout: &Layout, features: &Features) -> Vec<Record> {
    let (groups, words) = (&features.groups.all, &features.words);
    let mut lists: HashMap<_, Vec<&Group>> = HashMap::default();
    for group in groups.iter().skip(1).filter(|group| !is_text_markup(group)) {
        lists.entry((group.parent, group.shape)).or_default().push(group);
    }
    // Like wrappers around an article's paragraphs have no such field.
    let has_field = |group: &&&Group| {
        let is_heading = |at: usize| matches!(layout.blocks[at].kind, BlockKind::Heading(_));
        group.blocks.clone().any(|at| words[at] <= FIELD_WORDS && !is_heading(at))
    };
    let is_list = |list: &Vec<&Group>| {
        let least = if is_named_a_post(list[0]) { 2 } else { 3 };
        list.len() >= least && 3 * list.iter().filter(has_field).count() > 2 * list.len()
    };
    let held = lists.into_values().filter(is_list);
    let held = held.map(|list| (Vec::from_iter(list.iter().map(|it| it.blocks.clone())), false));
    let pairs = bylines::pairs(layout).into_iter().map(|list| (list, true));
    let mut records = Vec::new();
    for (number, (list, is_pair)) in held.chain(pairs).enumerate() {
        records.extend(list.iter().map(|blocks| Record {
            blocks: blocks.clone(),
            list: number,
            is_first: *blocks == list[0],
            is_item: words[blocks.clone()].iter().sum::<f32>() <= ITEM_WORDS,
            is_pair,
        }));
    }
    records.sort_by_key(|record| (record.blocks.start, usize::MAX - record.blocks.end));
    let mut item_end = 0;
    records.retain(|record| {
        let is_in_item = record.blocks.start < item_end;
        item_end = item_end.max(if record.is_item { record.blocks.end } else { 0 });
        !is_in_item
    });
    records
}

/// For each block, the innermost record that holds it.
pub(super) fn of_blocks(records: &[Record], count: usize) -> Vec<Option<usize>> {
    let mut innermost = vec![None; count];
    for (at, record) in records.iter().enumerate() {
        innermost[record.blocks.clone()].fill(Some(at));
    }
    innermost
}

/// Three lists or tables in one article are no records.
fn is_text_markup(group: &Group) -> bool {
    let tags = ["ul", "ol", "dl", "table", "p", "blockquote", "figure"];
    tags.iter().any(|tag| group.names.first() == Some(&!key(tag)))
}

fn is_named_a_post(group: &Group) -> bool {
    let names = ["post", "answer", "comment", "message", "reply", "review", "product", "event"];
    names.map(key).iter().chain(&[!key("article")]).any(|name| group.names.contains(name))
}
