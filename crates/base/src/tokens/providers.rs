//! The table of providers: how each one's models count tokens, and how its cache works.
//!
//! Accounting draws no other conclusion from a model's name, but for its price.

use std::sync::LazyLock;

use jiff::SignedDuration;
use regex::bytes::{Regex, RegexBuilder};

use super::{Charge, ImageFormula, Tokenizer};

/// A model belongs to the first row that matches it. A provider has a row for each generation of
/// models that differs from the next.
static PROVIDERS: &[Provider] = &[
    Provider {
        models: CLAUDE,
        up_to: Some((4, 6)),
        clients: &[],
        tokenizer: Tokenizer::Claude46,
        has_tokenizer: true,
        images: ImageFormula::Claude46,
        cache: ANTHROPIC_CACHE,
    },
    Provider {
        models: CLAUDE,
        up_to: None,
        clients: &["claude"],
        tokenizer: Tokenizer::Claude,
        has_tokenizer: true,
        images: ImageFormula::Claude,
        cache: ANTHROPIC_CACHE,
    },
    Provider {
        // From 5.6 on.
        models: r"\bgpt-(5\.([6-9]|\d\d)|[6-9]|daybreak)",
        up_to: None,
        clients: &["codex"],
        tokenizer: Tokenizer::O200k,
        has_tokenizer: true,
        images: ImageFormula::OpenAi,
        cache: CacheRules { fixed_lifetime: Some(Lifetime::HalfHour), ..OPENAI_CACHE },
    },
    Provider {
        models: r"gpt-|codex|\bo[134]\b",
        up_to: None,
        clients: &[],
        tokenizer: Tokenizer::O200k,
        has_tokenizer: true,
        images: ImageFormula::OpenAi,
        cache: OPENAI_CACHE,
    },
    Provider {
        models: "gemini",
        // It grows in steps of about 4,000 tokens, and is often a step behind.
        cache: CacheRules { lag: 8192, ..UNKNOWN.cache },
        ..UNKNOWN
    },
    Provider {
        models: "deepseek",
        // It keeps an entry for hours at least.
        cache: CacheRules { fixed_lifetime: Some(Lifetime::Hour), ..UNKNOWN.cache },
        ..UNKNOWN
    },
];

/// GLM, Kimi, Qwen and all others. They cache a prompt unasked, as OpenAI does, but do not
/// promise to, and many are served by others than their makers. So a miss is only counted in a
/// session that has read from a cache.
const UNKNOWN: Provider = Provider {
    models: "",
    up_to: None,
    clients: &[],
    tokenizer: Tokenizer::O200k,
    has_tokenizer: false,
    images: ImageFormula::Claude,
    cache: CacheRules { is_certain: false, ..OPENAI_CACHE },
};

const CLAUDE: &str = "claude|opus|sonnet|haiku";
const ANTHROPIC_CACHE: CacheRules = CacheRules {
    is_certain: true,
    is_explicit: true,
    offers_an_hour: true,
    fixed_lifetime: None,
    lag: 0,
};
const OPENAI_CACHE: CacheRules = CacheRules {
    is_certain: true,
    is_explicit: false,
    offers_an_hour: false,
    fixed_lifetime: None,
    lag: 0,
};

pub struct Provider {
    /// A pattern that is found in the names of its models, however a cloud or a gateway spells them.
    models: &'static str,
    /// The row is only for names that go on with this version, or an earlier one.
    up_to: Option<(u8, u8)>,
    /// How the names of the MCP clients begin that use these models, unless they are told otherwise.
    clients: &'static [&'static str],
    pub tokenizer: Tokenizer,
    /// If not, `tokenizer` only stands in for the models' own, and every count is an estimate.
    pub has_tokenizer: bool,
    pub images: ImageFormula,
    pub cache: CacheRules,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CacheRules {
    /// There is a cache, even if a session never read from it. A local model may have none.
    pub is_certain: bool,
    /// It holds only what was billed as read or written. Otherwise it takes a whole prompt unasked,
    /// and need not report that as a write.
    pub is_explicit: bool,
    /// A write may be made for an hour, at a higher rate.
    pub offers_an_hour: bool,
    /// `None` where the writes tell it, or no more than the shortest is promised.
    pub fixed_lifetime: Option<Lifetime>,
    /// So many tokens at the end of a prompt may not be cached yet, with nothing amiss.
    pub lag: u64,
}

/// How long an unused entry lasts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Lifetime {
    #[default]
    #[display("5m")]
    FiveMinutes,
    #[display("30m")]
    HalfHour,
    #[display("1h")]
    Hour,
}

impl Provider {
    pub fn of_model(model: &str) -> &'static Self {
        static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
            let pattern = |row: &Provider| {
                RegexBuilder::new(row.models).case_insensitive(true).unicode(false).build()
            };
            PROVIDERS.iter().map(pattern).collect::<Result<_, _>>().expect("the patterns are valid")
        });
        let is_its = |(row, pattern): &(&Self, &Regex)| {
            let Some(found) = pattern.find(model.as_bytes()) else { return false };
            let version = || version_in(&model[found.start()..]);
            row.up_to.is_none_or(|last| version().is_some_and(|version| version <= last))
        };
        PROVIDERS.iter().zip(&*PATTERNS).find(is_its).map_or(&UNKNOWN, |(row, _)| row)
    }

    /// By the name that an MCP client gives for itself. A server is never told the model.
    pub fn of_mcp_client(name: &str) -> &'static Self {
        let has_client = |row: &&Self| row.clients.iter().any(|start| name.starts_with(start));
        PROVIDERS.iter().find(has_client).unwrap_or(&UNKNOWN)
    }
}

/// The first number in a name, and the one right after it. A date does not fit a `u8`, so it is
/// never taken for one.
fn version_in(name: &str) -> Option<(u8, u8)> {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let mut numbers = words.map(|word| word.parse().ok()).skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

impl Lifetime {
    pub fn outlasts(self, pause: SignedDuration) -> bool {
        let minutes = match self {
            Self::FiveMinutes => 5,
            Self::HalfHour => 30,
            Self::Hour => 60,
        };
        pause <= SignedDuration::from_mins(minutes)
    }

    /// The same request, with all its writes made for this long.
    pub fn applied_to(self, charge: Charge) -> Charge {
        let cache_write_1h = if self == Self::Hour { charge.usage.cache_write } else { 0 };
        Charge { cache_write_1h, ..charge }
    }
}

#[cfg(test)]
mod tests {
    use super::Tokenizer::*;
    use super::*;

    #[test]
    fn a_model_id_gives_its_tokenizer() {
        for (model, tokenizer) in [
            ("claude-opus-5", Claude),
            ("claude-opus-4-7", Claude),
            ("claude-opus-4-10", Claude),
            ("opus", Claude),
            ("claude-opus-4-6[1m]", Claude46),
            ("claude-sonnet-4-20250514", Claude46),
            ("claude-3-7-sonnet-latest", Claude46),
            ("anthropic/Claude-Haiku-4.5", Claude46),
            ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Claude46),
            ("claude-sonnet-4@20250514", Claude46),
            ("claude-4-sonnet", Claude46),
            ("claude-opus-4[1m]", Claude46),
            ("claude-opus-4.7", Claude),
            ("claude-opus-5-20261001-v1:0", Claude),
            ("CLAUDE_3_7_SONNET_20250219_V1_0", Claude46),
            ("claude-sonnet-4-1m", Claude46),
            ("claude-5-sonnet-1", Claude),
            ("claude-fable-5-1", Claude),
            ("claude-haiku-5-5-v1:0", Claude),
            ("gpt-5.2-codex", O200k),
            ("", O200k),
        ] {
            assert_eq!(Provider::of_model(model).tokenizer, tokenizer, "{model}");
        }
    }

    #[test]
    fn no_other_makers_model_has_claudes_tokenizer() {
        for model in ["gemini-3-pro", "deepseek-v4-pro", "glm-5", "kimi-k2.5", "qwen3-coder-plus"] {
            let provider = Provider::of_model(model);
            assert_eq!((provider.tokenizer, provider.has_tokenizer), (O200k, false), "{model}");
        }
    }

    #[test]
    fn a_model_of_no_known_provider_has_no_cache_rules() {
        assert_eq!(Provider::of_model("glm-5").cache, CacheRules::default());
    }
}
