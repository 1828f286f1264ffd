//! Hints, in an element's names and in a text's words, at what each is for.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use dom_query::Element;
use foldhash::HashMap;

use super::block::words;
use super::element::LONGEST_VALUE;

/// An element with more words in its names than this is mostly utility classes.
const MOST_NAMES: usize = 24;
/// The most words of a block, or of a link's path, that the scorer looks up.
const MOST_WORDS: usize = 60;
const MOST_PATH_WORDS: usize = 4;

/// The kinds of hint that an element has, as a set.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cues(u64);

/// The kinds that the code sets. Those of the file come after them.
pub(super) const HIDDEN: usize = 0;
pub(super) const LABEL: usize = 1;
const ITEM: usize = 2;

pub(super) static MARKUP: LazyLock<Lexicon> =
    LazyLock::new(|| Lexicon::new(include_str!("markup-cues.txt"), ITEM));
pub(super) static TEXT: LazyLock<Lexicon> =
    LazyLock::new(|| Lexicon::new(include_str!("text-cues.txt"), 0));

pub(super) struct Lexicon {
    pub kinds: usize,
    words: HashMap<u64, usize>,
    tags: HashMap<u64, usize>,
}

impl Lexicon {
    fn new(file: &str, first_kind: usize) -> Self {
        let mut all = Self { kinds: first_kind, words: <_>::default(), tags: <_>::default() };
        for line in file.lines().filter(|line| !line.starts_with('#')) {
            for word in line.split(' ') {
                let table = if word.starts_with('<') { &mut all.tags } else { &mut all.words };
                table.insert(key(word.trim_matches(['<', '>'])), all.kinds);
            }
            all.kinds += 1;
        }
        all
    }

    pub(super) fn kind(&self, key: u64) -> Option<usize> {
        self.words.get(&key).copied()
    }
}

/// Stands for a word, in either case.
pub(super) fn key(word: &str) -> u64 {
    let mix = |key: u64, byte: u8| (key ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    word.bytes().map(|byte| byte.to_ascii_lowercase()).fold(0xcbf2_9ce4_8422_2325, mix)
}

impl Cues {
    pub(super) fn has(self, kind: usize) -> bool {
        self.0 >> kind & 1 == 1
    }

    pub(super) fn is_item(self) -> bool {
        self.has(ITEM)
    }

    pub(super) fn mark_label(&mut self) {
        self.add(Some(LABEL));
    }

    pub(super) fn unhide(&mut self) {
        self.0 &= !(1 << HIDDEN);
    }

    fn add(&mut self, kind: Option<usize>) {
        self.0 |= kind.map_or(0, |kind| 1 << kind);
    }
}

/// An element's cues, and its shape. Adds its tag and the words of its names to `keys`.
pub(super) fn of_element(element: &Element, keys: &mut Vec<u64>) -> (Cues, u64) {
    let (tag, mut cues, first_key) = (&*element.name.local, Cues::default(), keys.len());
    // Inverted, so that the tag `main` and the class `main` differ.
    keys.push(!key(tag));
    cues.add(MARKUP.tags.get(&key(tag)).copied());
    let (mut class, mut hidden, mut streamed) = ("", tag == "template", false);
    for attribute in element.attrs.iter().filter(|it| it.value.len() <= LONGEST_VALUE) {
        let (name, value) = (&*attribute.name.local, &*attribute.value);
        match name {
            "class" | "id" | "itemprop" | "data-testid" => {
                // Utility classes with a variant or a value tell of looks alone.
                let names =
                    value.split_ascii_whitespace().filter(|name| !name.contains([':', '[']));
                for key in names.flat_map(parts).map(key) {
                    cues.add(MARKUP.kind(key));
                    keys.push(key);
                }
            }
            "role" => {
                cues.add(MARKUP.tags.get(&key(value)).copied());
                keys.push(!key(value));
            }
            "hidden" => hidden = true,
            "aria-hidden" => hidden |= value == "true",
            "style" => hidden |= value.contains("display:none") || value.contains("display: none"),
            _ => {}
        }
        if name == "class" {
            class = value.split_ascii_whitespace().next().unwrap_or_default();
        }
        // Both are shown once the page has loaded: React's streamed segments, and shadow trees.
        streamed |= name == "id" && value.starts_with("S:") || name == "shadowrootmode";
    }
    keys.truncate(first_key + MOST_NAMES);
    cues.add((hidden && !streamed).then_some(HIDDEN));
    (
        cues,
        foldhash::fast::FixedState::default()
            .hash_one((tag, class.trim_end_matches(|c: char| c.is_ascii_digit()))),
    )
}

/// The keys of a text's first words. Numbers are known by their length alone.
pub(super) fn word_keys(text: &str) -> Vec<u64> {
    let of_word = |word: &str| match word.starts_with(char::is_numeric) {
        true => word.len().min(5) as u64,
        false => key(word),
    };
    words(text).take(MOST_WORDS).map(of_word).collect()
}

/// The keys of the first words of a link's path, such as `tag` or `products`. They are rotated, to
/// differ from those of a class with the same name. The host is left out.
pub(super) fn path_keys(href: &str) -> impl Iterator<Item = u64> {
    let path = match href.split_once("//") {
        Some((_, address)) => address.split_once('/').map_or("", |(_, path)| path),
        None => href,
    };
    parts(path).take(MOST_PATH_WORDS).map(|word| key(word).rotate_left(1))
}

/// The words of a name in kebab, snake or camel case.
fn parts(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let capitals = name.bytes().take_while(u8::is_ascii_uppercase).count();
        let end = capitals + name.bytes().skip(capitals).take_while(u8::is_ascii_lowercase).count();
        let part;
        (part, name) = name.split_at(end);
        (end > 0).then_some(part)
    })
}
