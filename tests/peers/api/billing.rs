//! How the stand-in bills: o200k over every part of the prompt, with a prefix cache.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::Value;

use super::{Block, Prompt};

/// The tokens that open the model's turn. They follow the last part, so they are never cached.
const OPENING: u64 = 3;

/// A piece of a prompt that is counted and cached as one.
#[derive(Debug, Clone)]
pub(super) struct Part {
    pub kind: Kind,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Kind {
    /// Instructions and tool definitions.
    System,
    User,
    Model,
    Result {
        call: String,
    },
}

impl Part {
    /// A call costs the same in the response that makes it and in each prompt that carries it.
    pub(super) fn call(tool: &str, arguments: &Value) -> Self {
        let tool = tool.rsplit("__").next().unwrap_or(tool);
        Self { kind: Kind::Model, text: format!("{tool}({arguments})") }
    }
}

/// `input` excludes cached tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |sum, next| Self {
            input: sum.input + next.input,
            cache_read: sum.cache_read + next.cache_read,
            cache_write: sum.cache_write + next.cache_write,
            output: sum.output + next.output,
        })
    }
}

/// The hash of every prefix that has been sent, with the tokens of its last part.
#[derive(Default)]
pub(super) struct Cache(HashMap<u64, u64>);

impl Cache {
    /// The longest known prefix is read from the cache, and the rest is written to it.
    pub(super) fn bill(&mut self, prompt: &Prompt, response: &[Block]) -> Usage {
        let output = response.iter().map(|block| match block {
            Block::Text(text) | Block::Script { code: text, .. } => tokens(text),
            Block::Search { .. } => 0,
            Block::Call { tool, arguments, .. } => tokens(&Part::call(tool, arguments).text),
        });
        let mut usage = Usage { input: OPENING, output: output.sum(), ..Usage::default() };
        let mut prefix = DefaultHasher::new();
        prompt.model.hash(&mut prefix);
        for part in &prompt.parts {
            part.text.hash(&mut prefix);
            let is_new = !self.0.contains_key(&prefix.finish());
            let count = if is_new { &mut usage.cache_write } else { &mut usage.cache_read };
            *count += *self.0.entry(prefix.finish()).or_insert_with(|| tokens(&part.text));
        }
        usage
    }
}

pub(super) fn tokens(text: &str) -> u64 {
    tiktoken::get_encoding("o200k_base").unwrap().count(text) as u64
}
