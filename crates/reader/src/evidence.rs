//! What the scorer cannot see block by block: copies, likeness, and what kind of page this is.

use foldhash::HashMap;

use super::block::BlockKind;
use super::cues::key;
use super::features::Features;
use super::groups::Group;
use super::layout::Layout;

/// A paragraph with this many words is shown once. Pages repeat them for other screen sizes.
const REPEAT: f32 = 8.0;
/// The most that its copies multiply a score by.
const MOST_FROM_COPIES: f32 = 1.5;
/// How far a block's score is drawn to the mean of the blocks in like elements.
const LIKENESS: f32 = 0.4;
/// With fewer words of content than this above the comments, they are what the page is about.
const ARTICLE_WORDS: f32 = 120.0;
/// A group with less content than this is a count of comments, or a button.
const COMMENT_WORDS: f32 = 10.0;
/// An article is the smallest group with this share of the page's content.
const ARTICLE_SHARE: f32 = 0.8;
/// What is left of the score of a block outside it.
const BESIDE_ARTICLE: f32 = 0.6;

pub(super) fn weigh(layout: &Layout, features: &Features, scores: &[f32]) -> Vec<f32> {
    let mut scores = scores.to_vec();
    draw_together(features, &mut scores);
    merge_copies(layout, &features.words, &mut scores);
    if features.is_article {
        drop_comments(layout, features, &mut scores);
        favour_the_article(features, &mut scores);
    }
    scores
}

/// A list with every third entry missing is worse than all of it or none.
fn draw_together(features: &Features, scores: &mut [f32]) {
    let mut sums = vec![(0.0, 0.0); scores.len()];
    for ((first, words), score) in features.first_like.iter().zip(&features.words).zip(&*scores) {
        sums[*first] = (sums[*first].0 + score * (words + 1.0), sums[*first].1 + words + 1.0);
    }
    for (score, (sum, weight)) in
        scores.iter_mut().zip(features.first_like.iter().map(|at| sums[*at]))
    {
        *score += LIKENESS * (sum / weight - *score);
    }
}

/// Copies of a text shared its label when the scorer was fitted, so their scores add up. The best
/// copy gets the sum, and an earlier one counts as a little better: a later post may quote it.
fn merge_copies(layout: &Layout, words: &[f32], scores: &mut [f32]) {
    let mut copies: HashMap<&str, Vec<usize>> = HashMap::default();
    for (at, block) in layout.blocks.iter().enumerate() {
        if words[at] >= REPEAT && !matches!(block.kind, BlockKind::Row | BlockKind::Code) {
            copies.entry(&block.text).or_default().push(at);
        }
    }
    for copies in copies.into_values().filter(|copies| copies.len() > 1) {
        let best = copies.iter().map(|at| scores[*at]).fold(0.0, f32::max);
        let kept = copies.iter().copied().find(|at| scores[*at] >= 0.6 * best).unwrap_or(copies[0]);
        let sum: f32 = copies.iter().map(|at| std::mem::take(&mut scores[*at])).sum();
        scores[kept] = sum.min(MOST_FROM_COPIES * best).min(1.0);
    }
}

/// How many words of content lie before each block, by the scores, and then on the whole page.
fn content_before(features: &Features, scores: &[f32]) -> Vec<f32> {
    let mut before = vec![0.0];
    for (score, words) in scores.iter().zip(&features.words) {
        before.push(before[before.len() - 1] + score * words);
    }
    before
}

/// Readers' comments can outweigh the article that they follow, and then look like a forum.
fn drop_comments(layout: &Layout, features: &Features, scores: &mut [f32]) {
    let (heading, before) = (layout.heading().unwrap_or(0), content_before(features, scores));
    let is_named =
        |group: &Group| ["comment", "comments"].iter().any(|it| group.names.contains(&key(it)));
    let comments =
        features.groups.all.iter().filter(|it| it.blocks.start > heading && is_named(it));
    let mut comments = comments
        .filter(|it| before[it.blocks.end] - before[it.blocks.start] > COMMENT_WORDS)
        .peekable();
    // A forum may call itself an article too, but its very first post is a comment.
    if comments.peek().is_some_and(|first| before[first.blocks.start] >= ARTICLE_WORDS) {
        comments.for_each(|group| scores[group.blocks.clone()].fill(0.0));
    }
}

/// Related stories and archive lists lie beside the article, and not within it.
fn favour_the_article(features: &Features, scores: &mut [f32]) {
    let before = content_before(features, scores);
    let holds_most = |group: &&Group| {
        before[group.blocks.end] - before[group.blocks.start]
            >= ARTICLE_SHARE * before[scores.len()]
    };
    let Some(article) = features.groups.all.iter().rfind(holds_most) else { return };
    let beside = scores.iter_mut().enumerate().filter(|(at, _)| !article.blocks.contains(at));
    beside.for_each(|(_, score)| *score *= BESIDE_ARTICLE);
}
