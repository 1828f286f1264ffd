//! Tokens: counting those of a text or an image, and the kinds that a provider bills.

mod estimate;
mod images;
pub mod model_names;
mod o200k;
mod providers;
mod tokenizer;
mod usage;

pub use estimate::features;
pub use images::ImageFormula;
pub use providers::{CacheRules, Lifetime, Provider};
pub use tokenizer::Tokenizer;
pub use usage::{Charge, Service, Usage, apportion, is_default};
