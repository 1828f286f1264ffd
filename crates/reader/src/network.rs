//! The scorer's network, in which the blocks of a page tell each other what they are.
//!
//! A comment reads much like a paragraph of the article. What gives it away is around it: a heading
//! above, a date beside it, twenty like elements in one list. So each block starts with a state
//! made from its own features, words and names, and then, for a few rounds:
//!
//! 1. Each block sends a short message.
//! 2. Each group sums up the messages of its blocks, with its own features and names.
//! 3. Each block hears from the groups that hold it, from its neighbours and its heading, and from
//!    the blocks that lie in like elements. It adds what it makes of that to its state.
//!
//! `tools/fit-reader/network.py` trains it, and must compute the same.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis, concatenate, s};
use serde::Deserialize;

use super::features::Features;

/// How many of the groups around a block it hears from, and how many blocks on either side.
const ANCESTORS: usize = 12;
const WINDOW: usize = 8;

/// A row for each block, or for each group.
type Matrix = Array2<f32>;

#[derive(Deserialize)]
pub(super) struct Network {
    /// Each feature's mean and deviation, once it is compressed.
    scales: Vec<(f32, f32)>,
    group_scales: Vec<(f32, f32)>,
    words: Embedding,
    names: Embedding,
    first: Layer,
    rounds: Vec<Round>,
    last: Layer,
}

#[derive(Deserialize)]
struct Round {
    message: Layer,
    group: Layer,
    update: Layer,
}

#[derive(Deserialize)]
struct Layer {
    weights: Matrix,
    bias: Matrix,
}

/// A vector for each word or name that many sites have.
#[derive(Deserialize)]
struct Embedding {
    /// Sorted.
    keys: Vec<u64>,
    vectors: Matrix,
}

impl Network {
    /// For each block, the log odds that it is content.
    pub(super) fn log_odds(&self, page: &Features) -> Vec<f32> {
        let rows = scaled(&page.rows, &self.scales);
        let words = self.words.of(page.word_keys.iter());
        let names = self.names.of(page.groups.block_names.iter());
        let group_rows = scaled(&page.group_rows, &self.group_scales);
        let group_names = self.names.of(page.groups.all.iter().map(|group| &group.names));
        let mut state = relu(self.first.of(&[&rows, &words, &names]));
        for round in &self.rounds {
            state += &round.news(&state, [&group_rows, &group_names], page);
        }
        self.last.of(&[&state]).into_iter().collect()
    }
}

impl Round {
    fn news(&self, state: &Matrix, [rows, names]: [&Matrix; 2], page: &Features) -> Matrix {
        let (count, all) = (state.nrows(), &page.groups.all);
        let messages = self.message.of(&[state]).mapv_into(f32::tanh);
        let weighted = weighted(&messages, &page.words);
        let before = running_sums(&weighted);

        let inside = means(&before, all.iter().map(|group| group.blocks.clone()), 0.0);
        let first = pick(&messages, all.iter().map(|group| group.blocks.start));
        let lead = pick(&messages, all.iter().map(|group| group.blocks.start.saturating_sub(1)));
        let groups = relu(self.group.of(&[rows, names, &inside, &first, &lead]));

        let (mut near, mut wide) = (Matrix::zeros(groups.dim()), Matrix::zeros(groups.dim()));
        for at in 0..all.len() {
            let line = std::iter::successors(Some(at), |at| (*at > 0).then(|| all[*at].parent));
            for (steps, ancestor) in (1..).zip(line.take(ANCESTORS)) {
                near.row_mut(at).scaled_add(0.5_f32.powi(steps), &groups.row(ancestor));
                wide.row_mut(at).scaled_add(0.25, &groups.row(ancestor));
            }
        }
        let mut like = Matrix::zeros(weighted.dim());
        for (row, first) in weighted.rows().into_iter().zip(&page.first_like) {
            like.row_mut(*first).scaled_add(1.0, &row);
        }
        let (blocks, own_groups) = (0..count, page.groups.of_block.iter().copied());
        relu(self.update.of(&[
            state,
            &pick(&near, own_groups.clone()),
            &pick(&wide, own_groups),
            &pick(&groups, blocks.clone().map(|_| 0)),
            &pick(&messages, blocks.clone().map(|at| at.saturating_sub(1))),
            &pick(&messages, blocks.clone().map(|at| (at + 1).min(count - 1))),
            &pick(&messages, page.headings.iter().copied()),
            &unweighted(&pick(&like, page.first_like.iter().copied()), 0.0),
            &means(&before, blocks.clone().map(|at| at.saturating_sub(WINDOW)..at), 1.0),
            &means(&before, blocks.map(|at| at + 1..count.min(at + 1 + WINDOW)), 1.0),
        ]))
    }
}

impl Layer {
    /// The inputs count as one matrix, side by side.
    fn of(&self, inputs: &[&Matrix]) -> Matrix {
        let mut output = pick(&self.bias, (0..inputs[0].nrows()).map(|_| 0));
        let mut weights: ArrayView2<f32> = self.weights.view();
        for input in inputs {
            let own;
            (own, weights) = weights.split_at(Axis(0), input.ncols());
            ndarray::linalg::general_mat_mul(1.0, *input, &own, 1.0, &mut output);
        }
        output
    }
}

impl Embedding {
    /// For each bag of keys, the sum of the known ones' vectors, damped for a large bag.
    fn of<'a>(&self, bags: impl ExactSizeIterator<Item = &'a Vec<u64>>) -> Matrix {
        let mut sums = Matrix::zeros((bags.len(), self.vectors.ncols()));
        for (bag, mut sum) in bags.zip(sums.rows_mut()) {
            let mut known = Vec::from_iter(bag.iter().flat_map(|key| self.keys.binary_search(key)));
            known.sort_unstable();
            known.dedup();
            let share = (known.len() as f32 + 1.0).sqrt().recip();
            known.into_iter().for_each(|at| sum.scaled_add(share, &self.vectors.row(at)));
        }
        sums
    }
}

fn scaled(rows: &[Vec<f32>], scales: &[(f32, f32)]) -> Matrix {
    let scale = |(value, (mean, deviation)): (&f32, &(f32, f32))| {
        ((value.abs() + 1.0).ln().copysign(*value) - mean) / deviation
    };
    let values = rows.iter().flat_map(|row| row.iter().zip(scales).map(scale)).collect();
    Matrix::from_shape_vec((rows.len(), scales.len()), values).expect("it was fitted to these rows")
}

fn relu(matrix: Matrix) -> Matrix {
    matrix.mapv_into(|value| value.max(0.0))
}

fn pick(matrix: &Matrix, rows: impl ExactSizeIterator<Item = usize>) -> Matrix {
    let mut picked = Matrix::zeros((rows.len(), matrix.ncols()));
    picked.rows_mut().into_iter().zip(rows).for_each(|(mut row, at)| row.assign(&matrix.row(at)));
    picked
}

/// Each message times its block's weight, and that weight as a last column. A sum of such rows
/// can be turned into a mean by [`unweighted`].
fn weighted(messages: &Matrix, words: &[f32]) -> Matrix {
    let weights = Matrix::from_shape_fn((words.len(), 1), |(at, _)| (words[at] + 1.0).sqrt());
    concatenate![Axis(1), messages * &weights, weights].as_standard_layout().into_owned()
}

fn unweighted(sums: &Matrix, padding: f32) -> Matrix {
    &sums.slice(s![.., ..-1]) / &(&sums.slice(s![.., -1..]) + padding)
}

/// Row `n` is the sum of the first `n` rows.
fn running_sums(rows: &Matrix) -> Matrix {
    let mut sums = Matrix::zeros((rows.nrows() + 1, rows.ncols()));
    sums.slice_mut(s![1.., ..]).assign(rows);
    sums.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
    sums
}

/// The mean message of each run of blocks. `padding` is the weight of a silent block among them.
fn means(
    before: &Matrix,
    runs: impl ExactSizeIterator<Item = Range<usize>> + Clone,
    padding: f32,
) -> Matrix {
    let (starts, ends) = (runs.clone().map(|run| run.start), runs.map(|run| run.end));
    unweighted(&(pick(before, ends) - pick(before, starts)), padding)
}
