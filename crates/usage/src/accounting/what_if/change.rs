//! The changes that can be priced, and how they are spelt.

use std::str::FromStr;

use itertools::Itertools;

use crate::sessions::Origin;
use base::tokens::Lifetime;

const FORMS: &str = "expected compact=TOKENS, cap=TOKENS, memory=TOKENS, model=ID, cache=5m, \
    cache=1h, thinking=off, without=SERVER or without-hook=NAME";
/// No prompt is this long.
const MOST_TOKENS: f64 = 1e12;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Change {
    /// Compact a conversation whenever its prompt would be longer than this.
    #[display("compact={_0}")]
    Compact(u64),
    /// Cut every result to this many tokens.
    #[display("cap={_0}")]
    Cap(u64),
    #[display("model={_0}")]
    Model(String),
    #[display("cache={_0}")]
    Cache(Lifetime),
    /// Remove an MCP server's definitions and results.
    #[display("without={_0}")]
    Without(String),
    /// Remove what the hooks with this in their name have added.
    #[display("without-hook={_0}")]
    WithoutHook(String),
    /// Cut each memory file to this many tokens.
    #[display("memory={_0}")]
    Memory(u64),
    #[display("thinking=off")]
    NoThinking,
    /// Cut each text from there to this many tokens. Only findings ask for it.
    #[display("{_0:?}={_1}")]
    Trim(Origin, u64),
    /// Compact before each pause that the cache does not outlast, if the prompt is longer than this.
    /// Only findings ask for it.
    #[display("compact-before-pauses={_0}")]
    CompactBeforePauses(u64),
    /// Cut the system prompt and the definitions to this many tokens. Only findings ask for it.
    #[display("opening={_0}")]
    Opening(u64),
    /// Cut the results of some tools, as a client's setting does. Only findings ask for it.
    #[display("cap={_1} for {_0}")]
    CapOf(&'static str, u64),
}

/// Changes that are made together, and priced as one.
#[derive(Debug, Clone, derive_more::Display)]
#[display("{}", _0.iter().join(","))]
pub struct Plan(pub Vec<Change>);

impl Change {
    /// Whether it can be priced only for whole prompts, and not for one tool's part of them.
    pub fn needs_whole_prompts(&self) -> bool {
        matches!(self, Self::Compact(_) | Self::Cache(_) | Self::NoThinking)
    }

    /// `tools` is a name, or the start of one with a `*`.
    pub(crate) fn is_among(tool: &str, tools: &str) -> bool {
        tools.strip_suffix('*').map_or(tool == tools, |start| tool.starts_with(start))
    }

    /// Clients put `_` for some characters of the name that the user gave a server.
    pub fn is_same_server(a: &str, b: &str) -> bool {
        let plain = |c: char| if c.is_alphanumeric() { c } else { '_' };
        a.chars().map(plain).eq(b.chars().map(plain))
    }
}

impl FromStr for Change {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or(FORMS)?;
        match (name.trim(), value.trim()) {
            (_, "") => Err(FORMS),
            ("compact", size) => parse_tokens(size).map(Self::Compact),
            ("cap", size) => parse_tokens(size).map(Self::Cap),
            ("memory", size) => parse_tokens(size).map(Self::Memory),
            ("thinking", "off" | "none" | "0") => Ok(Self::NoThinking),
            ("without-hook", name) => Ok(Self::WithoutHook(name.into())),
            ("model", model) => Ok(Self::Model(model.into())),
            ("cache", "5m") => Ok(Self::Cache(Lifetime::FiveMinutes)),
            ("cache", "1h") => Ok(Self::Cache(Lifetime::Hour)),
            ("without", server) => Ok(Self::Without(server.trim_start_matches("mcp__").into())),
            _ => Err(FORMS),
        }
    }
}

impl FromStr for Plan {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The comma in `150,000` divides nothing.
        let text = regex::regex!(r"(\d),(\d{3})\b").replace_all(text, "$1$2");
        let text = regex::regex!(r"(\d),(\d{3})\b").replace_all(&text, "$1$2");
        let changes: Vec<Change> = text.split(',').map(str::parse).try_collect()?;
        let single =
            changes.iter().filter(|it| !matches!(it, Change::Without(_) | Change::WithoutHook(_)));
        let is_clear = single.map(std::mem::discriminant).all_unique();
        is_clear
            .then_some(Self(changes))
            .ok_or("a plan has one value of each setting; to compare two, give --what-if twice")
    }
}

/// `150000`, `150,000`, `150k` or `0.15M`.
pub fn parse_tokens(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_lowercase().replace([',', '_'], "");
    let number = text.replace('k', "e3").replace('m', "e6").parse::<f64>().ok();
    let number = number.filter(|number| (1.0..MOST_TOKENS).contains(number));
    number.map(|number| number.round() as u64).ok_or("expected a number of tokens, such as 150k")
}
