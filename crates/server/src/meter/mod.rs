//! Measuring a call: its tokens, its outcome, and its line in the ledger.

pub mod anthropic;
mod content;
mod gist;
mod outcome;
mod walls;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use base::files::Version;
use base::ledger::{Images, LedgerCall, LedgerEntry, LedgerLine};
use base::tokens::{ImageFormula, Provider, Tokenizer};

pub use content::FileContent;
pub use outcome::{Arrival, Verdict, judge};
pub(crate) use outcome::{MOST_PLACEHOLDER_WORDS, MOST_WALL_WORDS, is_doubtful};

/// Counts on behalf of one client, and makes ledger lines.
#[derive(Debug, Clone)]
pub struct Meter {
    client: Option<String>,
    tokenizer: Tokenizer,
    images: ImageFormula,
}

impl Meter {
    pub fn for_client(client: Option<String>) -> Self {
        let Provider { tokenizer, images, .. } =
            *Provider::of_mcp_client(client.as_deref().unwrap_or_default());
        Self { client, tokenizer, images }
    }

    /// With the tokenizer that the user chose, if any, and the image formula that goes with it.
    pub fn with(self, chosen: Option<Tokenizer>) -> Self {
        let Some(tokenizer) = chosen else { return self };
        Self { tokenizer, images: tokenizer.image_formula().unwrap_or(self.images), ..self }
    }

    /// With the formula of the vendor that a method stands for, if it stands for one.
    pub(crate) fn pricing_images_by(self, formula: Option<ImageFormula>) -> Self {
        Self { images: formula.unwrap_or(self.images), ..self }
    }

    /// The line of a call that returned these texts and these base64 images.
    pub fn call(
        &self,
        method: &str,
        mut call: LedgerCall,
        texts: &[&str],
        images: &[&str],
    ) -> LedgerLine {
        let images: Vec<Vec<u8>> =
            images.iter().map(|image| BASE64_STANDARD.decode(image).unwrap_or_default()).collect();
        let image_tokens: Option<u64> = images.iter().map(|image| self.images.count(image)).sum();
        call.images = (!images.is_empty()).then_some(Images {
            count: images.len(),
            tokens: image_tokens,
            formula: self.images,
        });
        let bytes = texts.iter().map(|text| text.len()).chain(images.iter().map(Vec::len)).sum();
        let tokens = texts.iter().map(|text| self.tokenizer.count(text)).chain(image_tokens).sum();
        self.line(method, LedgerEntry::Call(Box::new(call)), bytes, tokens)
    }

    pub fn instructions(&self, method: &str, text: &str) -> LedgerLine {
        self.line(method, LedgerEntry::Instructions, text.len(), self.tokenizer.count(text))
    }

    /// The line of a list of tools, given what clients send on: name, description and schema.
    pub fn definitions<'a>(
        &self,
        method: &str,
        tools: impl Iterator<Item = (&'a str, Option<&'a str>, &'a Map<String, Value>)>,
    ) -> LedgerLine {
        let mut bytes = 0;
        let counted = tools.map(|(name, description, schema)| {
            let sent = as_sent(name, description, schema);
            bytes += sent.len();
            (name.to_owned(), self.tokenizer.count(&sent))
        });
        let tools: std::collections::BTreeMap<_, _> = counted.collect();
        let tokens = tools.values().sum();
        self.line(method, LedgerEntry::Definitions { tools }, bytes, tokens)
    }

    fn line(&self, method: &str, entry: LedgerEntry, bytes: usize, tokens: u64) -> LedgerLine {
        LedgerLine {
            v: Version,
            at: jiff::Timestamp::now(),
            client: self.client.clone(),
            method: method.to_owned(),
            entry,
            bytes: bytes as u64,
            tokens,
            tokenizer: self.tokenizer,
        }
    }
}

/// The model's id for a call, from the `_meta` that Claude Code or Codex sends with it.
pub(crate) fn call_id(meta: &Map<String, Value>) -> Option<String> {
    ["claudecode/toolUseId", "callId"]
        .iter()
        .find_map(|key| meta.get(*key)?.as_str())
        .map(str::to_owned)
}

/// A tool's definition, as a client puts it to its model.
pub(crate) fn as_sent(
    name: &str,
    description: Option<&str>,
    schema: &Map<String, Value>,
) -> String {
    json!({ "name": name, "description": description, "input_schema": schema }).to_string()
}
