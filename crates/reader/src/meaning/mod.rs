//! How close in meaning passages are to a question, by the all-MiniLM-L6-v2 sentence model. It finds
//! "we ship to Norway" for "do they deliver abroad?", where no word is shared.
//!
//! The model is run by our own code. The crates that could run it need a C++ library, or
//! would add minutes to every build for something that a user has to ask for.

mod bert;
mod word_pieces;

use anyhow::Result;
use foldhash::HashMap;
use ndarray::Array1;
use parking_lot::Mutex;
use rayon::prelude::*;

use bert::Bert;
use word_pieces::WordPieces;

/// How many texts go through the model as one matrix.
const BATCH: usize = 8;
/// So many vectors are remembered, for a second question about the same page.
const MOST_REMEMBERED: usize = 4096;

pub struct Ranker {
    pieces: WordPieces,
    model: Bert,
    remembered: Mutex<HashMap<String, Array1<f32>>>,
}

impl Ranker {
    /// From the model's `model.safetensors` and `vocab.txt`.
    pub fn new(weights: &[u8], vocabulary: &str) -> Result<Self> {
        let (model, pieces) = (Bert::new(weights)?, WordPieces::new(vocabulary));
        Ok(Self { pieces, model, remembered: Mutex::default() })
    }

    /// The cosine between the question and each text.
    pub(super) fn closeness(&self, question: &str, texts: &[String]) -> Vec<f32> {
        let all = Vec::from_iter([question].into_iter().chain(texts.iter().map(String::as_str)));
        let mut known: HashMap<&str, Array1<f32>> = {
            let remembered = self.remembered.lock();
            all.iter().filter_map(|text| Some((*text, remembered.get(*text)?.clone()))).collect()
        };
        let new = Vec::from_iter(all.iter().copied().filter(|text| !known.contains_key(text)));
        let encode = |batch: &[&str]| {
            self.model.encode(&Vec::from_iter(batch.iter().map(|text| self.pieces.of(text))))
        };
        let vectors: Vec<_> = new.par_chunks(BATCH).flat_map_iter(encode).collect();
        known.extend(new.into_iter().zip(vectors));

        let mut remembered = self.remembered.lock();
        if remembered.len() > MOST_REMEMBERED {
            remembered.clear();
        }
        remembered.extend(known.iter().map(|(text, vector)| ((*text).to_owned(), vector.clone())));
        texts.iter().map(|text| known[text.as_str()].dot(&known[question])).collect()
    }
}
