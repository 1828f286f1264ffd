//! Tokens: counting those of a text or an image, and the kinds that a provider bills.

mod estimate;
mod images;
pub(crate) mod model_names;
mod o200k;
mod tokenizer;
mod usage;

pub(crate) use estimate::features;
pub(crate) use images::ImageFormula;
pub(crate) use tokenizer::Tokenizer;
pub(crate) use usage::{Charge, Service, Usage, apportion, is_default};
