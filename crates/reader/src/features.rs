//! What the scorer knows of each block: its text, its neighbours, and the elements around it.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::block::{BlockKind, PageBlock, words};
use super::cues::{MARKUP, TEXT, key, path_keys, word_keys};
use super::declared::Declared;
use super::groups::{Group, Groups};
use super::layout::Layout;

/// How many ever larger groups of blocks around a block are described.
const LEVELS: usize = 3;

#[derive(serde::Serialize)]
pub struct Features {
    /// A row for each block, and one for each group.
    pub rows: Vec<Vec<f32>>,
    pub group_rows: Vec<Vec<f32>>,
    pub groups: Groups,
    /// For each block: how many words it has, and the keys of the first of them.
    pub words: Vec<f32>,
    pub word_keys: Vec<Vec<u64>>,
    /// For each block, the first block that lies in like elements all the way up.
    pub first_like: Vec<usize>,
    /// For each block, the heading that it stands under, or else the page's first block.
    pub headings: Vec<usize>,
    /// The page declares itself an article, and no discussion.
    pub is_article: bool,
}

/// A quantity per block, ready to be summed over any run of blocks.
struct Sums(Vec<f32>);

impl Sums {
    fn new(values: impl IntoIterator<Item = f32>) -> Self {
        let mut sums = vec![0.0];
        values.into_iter().for_each(|value| sums.push(sums[sums.len() - 1] + value));
        Self(sums)
    }

    fn over(&self, run: &Range<usize>) -> f32 {
        let at = |index: usize| self.0[index.min(self.0.len() - 1)];
        at(run.end) - at(run.start)
    }

    fn total(&self) -> f32 {
        self.over(&(0..usize::MAX))
    }

    fn share(&self, run: &Range<usize>) -> f32 {
        ratio(self.over(run), self.total())
    }
}

fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 1e-3 { part / whole } else { 0.0 }
}

/// For each block, the sum of a quantity over the blocks with the same key.
fn pooled<K: Hash + Eq>(keys: &[K], value: impl Fn(usize) -> f32) -> Vec<f32> {
    let mut sums: HashMap<&K, f32> = HashMap::default();
    keys.iter().enumerate().for_each(|(at, key)| *sums.entry(key).or_default() += value(at));
    keys.iter().map(|key| sums[key]).collect()
}

/// What a block's own text tells.
struct Text {
    keys: Vec<u64>,
    words: f32,
    linked: f32,
    /// Its words outside links, if it is long enough to be a sentence.
    prose: f32,
    cues: Vec<f32>,
    looks: [f32; 14],
}

impl Text {
    fn of(block: &PageBlock) -> Self {
        let (text, mut keys, mut cues) = (&block.text, Vec::new(), vec![0.0; TEXT.kinds]);
        let (mut capitals, mut numbers) = (0.0, 0.0);
        for word in words(text) {
            keys.push(key(word));
            TEXT.kind(keys[keys.len() - 1]).into_iter().for_each(|kind| cues[kind] += 1.0);
            capitals += f32::from(word.starts_with(char::is_uppercase));
            numbers += f32::from(word.starts_with(char::is_numeric));
        }
        let words = keys.len() as f32;
        cues.iter_mut().for_each(|count| *count = ratio(*count, words));
        let links = |start: &str| {
            let links = block.links.iter().filter(|link| link.href.starts_with(start));
            links.map(|link| link.span.len()).sum::<usize>() as f32 / text.len() as f32
        };
        let kind = match block.kind {
            BlockKind::Heading(level) => f32::from(level) - 7.0,
            BlockKind::Text => 0.0,
            BlockKind::Item => 1.0,
            BlockKind::Row => 2.0,
            BlockKind::Code => 3.0,
        };
        let looks = [
            kind,
            links(""),
            f32::from(text.ends_with(['.', '!', '?', ':', '。', '"', '”'])),
            links("#"),
            f32::from(text.ends_with('…') || text.ends_with("...")),
            f32::from(text.contains(['$', '€', '£'])),
            text.matches([',', '.', '，', '。']).count() as f32,
            ratio(capitals, words),
            ratio(numbers, words),
            ratio(text.len() as f32, words),
            links("http"),
            block.links.len() as f32,
            f32::from(matches!(block.kind, BlockKind::Heading(_))),
            f32::from(block.links.first().is_some_and(|link| link.span.start == 0)),
        ];
        let linked = words * links("");
        let prose = if words - linked >= 10.0 { words - linked } else { 0.0 };
        Self { keys, words, linked, prose, cues, looks }
    }

    fn overlap(&self, other: &HashSet<u64>) -> f32 {
        ratio(self.keys.iter().filter(|key| other.contains(key)).count() as f32, self.words)
    }
}

/// What a block inherits from a container and those around it.
#[derive(Clone)]
struct Inherited {
    /// For each kind of cue, the share of the page's words in the nearest element that has it.
    cues: Vec<f32>,
    path: u64,
    /// The most prose that any of them holds directly.
    density: f32,
    /// The share of the page's words in the nearest that also holds the page's heading.
    with_heading: f32,
}

fn inherited(layout: &Layout, texts: &[Text], words: &Sums, heading: usize) -> Vec<Inherited> {
    let mut density = vec![0.0; layout.containers.len()];
    for (at, text) in texts.iter().enumerate().filter(|(_, text)| text.prose > 0.0) {
        let shared = layout.around(at).filter(|at| layout.containers[*at].blocks.len() > 1);
        shared.zip([1.0, 0.4]).for_each(|(at, weight)| density[at] += text.prose * weight);
    }
    let densest = density.iter().copied().fold(0.0, f32::max);
    let cues = vec![2.0; MARKUP.kinds];
    let mut all = vec![Inherited { cues, path: 0, density: 0.0, with_heading: 1.0 }];
    for (container, density) in layout.containers.iter().zip(density).skip(1) {
        let (mut own, share) = (all[container.parent].clone(), words.share(&container.blocks));
        let cued = own.cues.iter_mut().enumerate().filter(|(kind, _)| container.cues.has(*kind));
        cued.for_each(|(_, nearest)| *nearest = share);
        own.path = foldhash::fast::FixedState::default().hash_one((own.path, container.shape));
        own.density = own.density.max(ratio(density, densest));
        if container.blocks.contains(&heading) {
            own.with_heading = share;
        }
        all.push(own);
    }
    all
}

/// The runs of blocks around a block, each larger than the last, and then its section.
fn runs(layout: &Layout) -> Vec<[Range<usize>; LEVELS + 1]> {
    let count = layout.blocks.len();
    let is_heading = |at: &usize| matches!(layout.blocks[*at].kind, BlockKind::Heading(_));
    let headings: Vec<usize> = (0..count).filter(is_heading).collect();
    let of_block = |at: usize| {
        let mut groups = std::array::from_fn(|_| 0..count);
        let mut size = 1;
        let larger = layout.around(at).map(|at| &layout.containers[at].blocks).filter(|run| {
            let grown = run.len() >= 2 * size;
            size = if grown { run.len() } else { size };
            grown
        });
        groups.iter_mut().zip(larger).for_each(|(group, run)| *group = run.clone());
        let next = headings.partition_point(|heading| *heading <= at);
        let start = next.checked_sub(1).map_or(0, |last| headings[last]);
        groups[LEVELS] = start..headings.get(next).copied().unwrap_or(count);
        groups
    };
    (0..count).map(of_block).collect()
}

/// The blocks just before and just after a block, near and farther.
fn windows(at: usize) -> [Range<usize>; 4] {
    [at.saturating_sub(3)..at, at + 1..at + 4, at.saturating_sub(12)..at, at + 1..at + 13]
}

impl Features {
    pub fn of(layout: &Layout) -> Self {
        let texts: Vec<Text> = layout.blocks.iter().map(Text::of).collect();
        let sums = |value: fn(&Text) -> f32| Sums::new(texts.iter().map(value));
        let (all, linked, prose) = (sums(|t| t.words), sums(|t| t.linked), sums(|t| t.prose));
        let [title, description] = [&layout.metadata.title, &layout.metadata.description]
            .map(|text| words(text).map(key).collect());
        let declared = Declared::of(&layout.metadata);
        let heading = layout.heading().unwrap_or(0);
        let (inherited, runs) = (inherited(layout, &texts, &all, heading), runs(layout));
        let paths: Vec<u64> = layout.homes.iter().map(|home| inherited[*home].path).collect();
        let path_blocks = pooled(&paths, |_| 1.0);
        let path_words = pooled(&paths, |at| texts[at].words);
        let path_linked = pooled(&paths, |at| texts[at].linked);
        let copies = pooled(&texts.iter().map(|text| &text.keys).collect::<Vec<_>>(), |_| 1.0);
        let topical = Sums::new(topicality(&texts));
        let mut seen = HashSet::default();

        let row = |(at, text): (usize, &Text)| {
            let (around, runs) = (&inherited[layout.homes[at]], &runs[at]);
            let since_heading = at.min(heading)..at.max(heading);
            let side = if at < heading { -1.0 } else { 1.0 };
            let mut row = vec![
                text.words,
                copies[at],
                f32::from(seen.insert(&texts[at].keys)),
                text.overlap(&title),
                text.overlap(&description),
                ratio(topical.over(&(at..at + 1)), text.words),
                all.share(&(0..at)),
                prose.share(&(0..at)),
                side * since_heading.len() as f32,
                side * prose.over(&since_heading),
                around.density,
                around.with_heading,
                path_blocks[at],
                path_words[at] / path_blocks[at],
                ratio(path_words[at], all.total()),
                ratio(path_linked[at], path_words[at]),
                ratio(prose.total(), all.total()),
                prose.total(),
                declared.share_of(&text.keys),
                f32::from(declared.has_text()),
            ];
            row.extend(text.looks.iter().chain(&text.cues).chain(&around.cues));
            row.extend(&texts[runs[LEVELS].start].cues[3..]);
            for other in [at.wrapping_sub(1), at + 1].map(|at| texts.get(at).unwrap_or(text)) {
                row.extend([other.words].iter().chain(&other.looks[..3]));
            }
            for run in runs.iter().chain(&windows(at)) {
                let words = all.over(run);
                row.extend([prose.share(run), ratio(linked.over(run), words)]);
                row.extend([ratio(words, run.len() as f32), ratio(topical.over(run), words)]);
            }
            row
        };
        let rows = texts.iter().enumerate().map(row).collect();
        let mut groups = Groups::of(layout);
        let is_article = declared.is_article();
        groups.all[0].names = declared.kinds;
        for (names, block) in groups.block_names.iter_mut().zip(&layout.blocks) {
            names.extend(block.links.iter().take(1).flat_map(|link| path_keys(&link.href)));
        }
        let mut first_on_path = HashMap::default();
        let first_like =
            paths.iter().enumerate().map(|(at, path)| *first_on_path.entry(path).or_insert(at));
        Self {
            rows,
            group_rows: group_rows(&groups.all, [&all, &linked, &prose], heading),
            groups,
            is_article,
            words: texts.iter().map(|text| text.words).collect(),
            first_like: first_like.collect(),
            headings: runs.iter().map(|runs| runs[LEVELS].start).collect(),
            word_keys: layout.blocks.iter().map(|block| word_keys(&block.text)).collect(),
        }
    }
}

fn group_rows(groups: &[Group], [all, linked, prose]: [&Sums; 3], heading: usize) -> Vec<Vec<f32>> {
    let kinds: Vec<_> = groups.iter().map(|group| (group.parent, group.shape)).collect();
    let like_siblings = pooled(&kinds, |_| 1.0);
    let like_words = pooled(&kinds, |at| all.over(&groups[at].blocks));
    let row = |(at, Group { parent, blocks, pictures, fields, .. }): (usize, &Group)| {
        let words = all.over(blocks);
        vec![
            blocks.len() as f32,
            words,
            all.share(blocks),
            prose.share(blocks),
            prose.share(&(0..blocks.start)),
            ratio(linked.over(blocks), words),
            ratio(words, all.over(&groups[*parent].blocks)),
            like_siblings[at],
            ratio(words, like_words[at]),
            ratio(like_words[at], all.total()),
            f32::from(blocks.contains(&heading)),
            f32::from(blocks.start > heading),
            *pictures,
            *fields,
        ]
    };
    groups.iter().enumerate().map(row).collect()
}

/// For each block, how much its words recur in the page's other prose.
fn topicality(texts: &[Text]) -> impl Iterator<Item = f32> {
    // For each word, the blocks of prose that have it, and the last of them.
    let mut uses: HashMap<u64, (f32, usize)> = HashMap::default();
    for (at, text) in texts.iter().enumerate().filter(|(_, text)| text.prose > 0.0) {
        for key in text.keys.iter().filter(|key| TEXT.kind(**key).is_none()) {
            let entry = uses.entry(*key).or_insert((0.0, usize::MAX));
            *entry = (entry.0 + f32::from(entry.1 != at), at);
        }
    }
    texts.iter().map(move |text| {
        let others = |(count, _): &(f32, usize)| (count - f32::from(text.prose > 0.0)).min(3.0);
        text.keys.iter().filter_map(|key| uses.get(key)).map(others).sum()
    })
}
