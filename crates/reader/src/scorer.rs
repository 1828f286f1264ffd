//! How likely each block is to be main content. Boosted trees and a small network err in different
//! ways, so it takes their mean. `tools/fit-reader` fits both.

use std::sync::LazyLock;

use serde::Deserialize;

use super::features::Features;
use super::network::Network;

/// How many blocks go down a tree together. One alone would keep the processor waiting at each step.
const ABREAST: usize = 8;

pub static FITTED: LazyLock<Scorer> = LazyLock::new(|| {
    serde_json::from_str(include_str!("scorer.json")).expect("the fitted scorer is valid")
});

#[derive(Deserialize)]
pub struct Scorer {
    trees: Vec<Tree>,
    network: Network,
}

#[derive(Deserialize)]
struct Tree {
    /// A feature, a threshold, and where to go at or below it and above it: to a later split, or
    /// with -1, -2 and so on to a leaf.
    splits: Vec<(u16, f32, [i8; 2])>,
    leaves: Vec<f32>,
}

impl Scorer {
    pub fn score(&self, features: &Features) -> Vec<f32> {
        if features.rows.is_empty() {
            return Vec::new();
        }
        let mut by_trees = vec![0.0; features.rows.len()];
        for (sums, rows) in by_trees.chunks_mut(ABREAST).zip(features.rows.chunks(ABREAST)) {
            self.trees.iter().for_each(|tree| tree.add_values(rows, sums));
        }
        let both = by_trees.into_iter().zip(self.network.log_odds(features));
        both.map(|(trees, network)| probability(trees).midpoint(probability(network))).collect()
    }
}

impl Tree {
    fn add_values(&self, rows: &[Vec<f32>], sums: &mut [f32]) {
        let mut places = [0; ABREAST];
        let places = &mut places[..rows.len()];
        while places.iter().any(|at| *at >= 0) {
            for (at, row) in places.iter_mut().zip(rows) {
                let (feature, threshold, next) = self.splits[(*at).max(0) as usize];
                let next = next[usize::from(row[usize::from(feature)] > threshold)];
                *at = std::hint::select_unpredictable(*at < 0, *at, next);
            }
        }
        sums.iter_mut().zip(places).for_each(|(sum, at)| *sum += self.leaves[!*at as usize]);
    }
}

fn probability(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}
