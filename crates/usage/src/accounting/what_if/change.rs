//! The changes that can be priced, and how they are spelt.

use std::str::FromStr;

use base::tokens::Lifetime;

const FORMS: &str =
    "expected compact=TOKENS, cap=TOKENS, model=ID, cache=5m, cache=1h or without=SERVER";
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
    /// Cut what the client sends before any work to this many tokens. Only findings ask for it.
    #[display("opening={_0}")]
    Opening(u64),
    /// Cut the results of some tools, as a client's setting does. Only findings ask for it.
    #[display("cap={_1} for {_0}")]
    CapOf(&'static str, u64),
}

impl Change {
    /// Whether it can be priced only for whole prompts, and not for one tool's part of them.
    pub fn needs_whole_prompts(&self) -> bool {
        matches!(self, Self::Compact(_) | Self::Cache(_) | Self::Opening(_))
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
            ("model", model) => Ok(Self::Model(model.into())),
            ("cache", "5m") => Ok(Self::Cache(Lifetime::FiveMinutes)),
            ("cache", "1h") => Ok(Self::Cache(Lifetime::Hour)),
            ("without", server) => Ok(Self::Without(server.trim_start_matches("mcp__").into())),
            _ => Err(FORMS),
        }
    }
}

/// `150000`, `150,000`, `150k` or `0.15M`.
pub fn parse_tokens(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_lowercase().replace([',', '_'], "");
    let number = text.replace('k', "e3").replace('m', "e6").parse::<f64>().ok();
    let number = number.filter(|number| (1.0..MOST_TOKENS).contains(number));
    number.map(|number| number.round() as u64).ok_or("expected a number of tokens, such as 150k")
}
