//! The BERT encoder, at the size of MiniLM-L6, with the mean of its output as a text's vector.

use std::ops::Range;

use anyhow::{Context, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use safetensors::SafeTensors;

const LAYERS: usize = 6;
const HEAD_WIDTH: usize = 32;

/// A row for each token.
type Matrix = Array2<f32>;

pub(super) struct Bert {
    words: Matrix,
    positions: Matrix,
    segment: Matrix,
    norm: Weights,
    layers: Vec<Layer>,
}

struct Layer {
    query: Weights,
    key: Weights,
    value: Weights,
    attended: Weights,
    attended_norm: Weights,
    widened: Weights,
    narrowed: Weights,
    norm: Weights,
}

struct Weights {
    weight: Matrix,
    bias: Matrix,
}

impl Bert {
    pub(super) fn new(file: &[u8]) -> Result<Self> {
        let file = SafeTensors::deserialize(file)?;
        let matrix = |name: &str| -> Result<Matrix> {
            let tensor = file.tensor(name)?;
            let values =
                Vec::from_iter(tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes));
            let width = *tensor.shape().last().context("a tensor has no shape")?;
            Ok(Matrix::from_shape_vec((values.len() / width, width), values)?)
        };
        let weights = |name: &str| -> Result<Weights> {
            Ok(Weights {
                weight: matrix(&format!("{name}.weight"))?,
                bias: matrix(&format!("{name}.bias"))?,
            })
        };
        let layer = |number| -> Result<Layer> {
            let part = |name: &str| weights(&format!("encoder.layer.{number}.{name}"));
            Ok(Layer {
                query: part("attention.self.query")?,
                key: part("attention.self.key")?,
                value: part("attention.self.value")?,
                attended: part("attention.output.dense")?,
                attended_norm: part("attention.output.LayerNorm")?,
                widened: part("intermediate.dense")?,
                narrowed: part("output.dense")?,
                norm: part("output.LayerNorm")?,
            })
        };
        Ok(Self {
            words: matrix("embeddings.word_embeddings.weight")?,
            positions: matrix("embeddings.position_embeddings.weight")?,
            segment: matrix("embeddings.token_type_embeddings.weight")?,
            norm: weights("embeddings.LayerNorm")?,
            layers: (0..LAYERS).map(layer).collect::<Result<_>>()?,
        })
    }

    /// A vector of length 1 for each text. Their tokens are stacked in one matrix, and each text
    /// attends to its own rows alone, so nothing is padded.
    pub(super) fn encode(&self, texts: &[Vec<usize>]) -> Vec<Array1<f32>> {
        let mut end = 0;
        let rows = Vec::from_iter(texts.iter().map(|text| {
            end += text.len();
            end - text.len()..end
        }));
        let places = Vec::from_iter(texts.iter().flat_map(|text| 0..text.len()));
        let mut state = self.words.select(Axis(0), &texts.concat());
        state += &(self.positions.select(Axis(0), &places) + self.segment.row(0));
        let state =
            self.layers.iter().fold(self.norm.normalise(state), |it, layer| layer.apply(it, &rows));
        let vector = |rows: &Range<usize>| {
            let sum = state.slice(s![rows.clone(), ..]).sum_axis(Axis(0));
            &sum / sum.dot(&sum).sqrt()
        };
        rows.iter().map(vector).collect()
    }
}

impl Layer {
    fn apply(&self, state: Matrix, texts: &[Range<usize>]) -> Matrix {
        let [query, key, value] = [&self.query, &self.key, &self.value].map(|it| it.linear(&state));
        let mut attended = Matrix::zeros(state.dim());
        for (rows, head) in itertools::iproduct!(texts, (0..state.ncols()).step_by(HEAD_WIDTH)) {
            let part = s![rows.clone(), head..head + HEAD_WIDTH];
            let head = attention(query.slice(part), key.slice(part), value.slice(part));
            attended.slice_mut(part).assign(&head);
        }
        let state = self.attended_norm.normalise(self.attended.linear(&attended) + state);
        let wide = self.widened.linear(&state).mapv_into(gelu);
        self.norm.normalise(self.narrowed.linear(&wide) + state)
    }
}

impl Weights {
    fn linear(&self, input: &Matrix) -> Matrix {
        input.dot(&self.weight.t()) + &self.bias
    }

    fn normalise(&self, mut state: Matrix) -> Matrix {
        for mut row in state.rows_mut() {
            row -= row.sum() / row.len() as f32;
            row /= (row.dot(&row) / row.len() as f32 + 1e-12).sqrt();
        }
        state * &self.weight + &self.bias
    }
}

fn attention(query: ArrayView2<f32>, key: ArrayView2<f32>, value: ArrayView2<f32>) -> Matrix {
    let mut shares = query.dot(&key.t()) / (HEAD_WIDTH as f32).sqrt();
    for mut row in shares.rows_mut() {
        let most = row.fold(f32::MIN, |most, it| most.max(*it));
        row.mapv_inplace(|it| (it - most).exp());
        row /= row.sum();
    }
    shares.dot(&value)
}

/// In its usual approximation by a logistic curve.
fn gelu(x: f32) -> f32 {
    x / (1.0 + (-1.595_769 * (x + 0.044_715 * x * x * x)).exp())
}
