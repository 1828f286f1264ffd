//! `count`: the tokens of one file.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::{Exit, choices, chosen, note, print};
use base::text::Named;
use base::tokens::{Provider, Tokenizer, features};
use reader::html::charset::Binary;
use server::meter::{FileContent, anthropic};

const API_MODEL: &str = "claude-opus-5";

/// Count the tokens of a text or an image
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lynx -dump example.com | agent-bench count --tokenizer claude")]
pub(super) struct Args {
    /// Text, or a PNG, JPEG, GIF or WebP image [default: stdin, as with -]
    file: Option<PathBuf>,
    /// Tokenizer to count with
    #[arg(long, value_name = "NAME", value_parser = counters(), required_unless_present = "model")]
    tokenizer: Option<Counter>,
    #[arg(long, value_name = "ID", help = format!(
        "The model that anthropic-api counts for [default: {API_MODEL}]; without --tokenizer, \
         selects this model's tokenizer"
    ))]
    model: Option<String>,
    /// For `scripts/fit_tokens`: the count and the features of each text in a JSON array.
    #[arg(long, hide = true)]
    features: bool,
}

#[derive(Clone, Copy)]
enum Counter {
    Offline(Tokenizer),
    AnthropicApi,
}

fn counters() -> impl TypedValueParser<Value = Counter> {
    let api = PossibleValue::new("anthropic-api")
        .help("Sends the input to Anthropic, with ANTHROPIC_API_KEY; counts a whole message");
    PossibleValuesParser::new(choices::<Tokenizer>().chain([api]))
        .map(|name| chosen(&name).map_or(Counter::AnthropicApi, Counter::Offline))
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let file = args.file.as_deref().filter(|file| *file != Path::new("-"));
    let name = file.map_or("stdin".into(), Path::to_string_lossy);
    let bytes = read(file).with_context(|| format!("cannot read {name}"))?;
    let model = args.model.as_deref().unwrap_or(API_MODEL);
    let counter = args.tokenizer.unwrap_or(Counter::Offline(Provider::of_model(model).tokenizer));
    let content = FileContent::of(bytes).map_err(|Binary(kind)| {
        let kind = if kind.is_empty() { "binary data" } else { &kind };
        anyhow!("{name} is {kind}, not text or a PNG, JPEG, GIF or WebP image (text in UTF-16 needs its byte-order mark)")
    })?;
    let tokens = match (counter, &content) {
        (Counter::AnthropicApi, _) => anthropic::count(&content, model).await?,
        (Counter::Offline(tokenizer), FileContent::Text(texts)) if args.features => {
            return print_features(tokenizer, texts);
        }
        (Counter::Offline(tokenizer), FileContent::Text(text)) => {
            if tokenizer.is_estimate() {
                note(&format!("tokenizer: {} (an estimate)", tokenizer.name()));
            } else if args.tokenizer.is_none() {
                note(&format!("tokenizer: {}", tokenizer.name()));
            }
            tokenizer.count(text)
        }
        (Counter::Offline(tokenizer), FileContent::Image { bytes, .. }) => {
            let Some(formula) = tokenizer.image_formula() else {
                bail!("{name} is an image, and {} counts only text", tokenizer.name())
            };
            formula.count(bytes).with_context(|| format!("{name} is a damaged image"))?
        }
    };
    print(&format!("{tokens}\n"))?;
    Ok(Exit::Done)
}

fn read(file: Option<&Path>) -> std::io::Result<Vec<u8>> {
    if let Some(file) = file {
        return std::fs::read(file);
    }
    if std::io::stdin().is_terminal() {
        note("reading stdin; end with Ctrl-D");
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}

fn print_features(tokenizer: Tokenizer, texts: &str) -> Result<Exit> {
    for text in serde_json::from_str::<Vec<String>>(texts)? {
        let line = json!({ "tokens": tokenizer.count(&text), "features": features(&text) });
        print(&format!("{line}\n"))?;
    }
    Ok(Exit::Done)
}
