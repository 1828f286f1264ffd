//! The tokens of an image, by the vendors' published formulas.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ImageFormula {
    /// Claude 4.7 and later.
    #[serde(rename = "claude")]
    Claude,
    /// Claude up to 4.6.
    #[serde(rename = "claude-4.6")]
    Claude46,
    /// gpt-5.2 and later, at high detail.
    #[serde(rename = "openai")]
    OpenAi,
    /// Anthropic's earlier rule: the area over 750.
    #[serde(rename = "claude-area")]
    ClaudeArea,
    /// gpt-4o and gpt-4.1.
    #[serde(rename = "openai-tiles")]
    OpenAiTiles,
}

impl ImageFormula {
    pub fn tokens(self, width: u64, height: u64) -> u64 {
        match self {
            ImageFormula::Claude => patches(width, height, 28, 2576, 4784),
            ImageFormula::Claude46 => patches(width, height, 28, 1568, 1568),
            ImageFormula::OpenAi => (patches(width, height, 32, 2048, 2500) * 6).div_ceil(5),
            ImageFormula::ClaudeArea => {
                let (long, short) = shrink(width.max(height), width.min(height), 1568);
                (long * short).div_ceil(750).min(1600)
            }
            ImageFormula::OpenAiTiles => {
                let (long, short) = shrink(width.max(height), width.min(height), 2048);
                let (short, long) = shrink(short, long, 768);
                85 + 170 * long.div_ceil(512) * short.div_ceil(512)
            }
        }
    }

    /// The same vendor's earlier formula, which published comparisons used.
    pub fn older(self) -> Self {
        match self {
            Self::Claude | Self::Claude46 | Self::ClaudeArea => Self::ClaudeArea,
            Self::OpenAi | Self::OpenAiTiles => Self::OpenAiTiles,
        }
    }

    /// The tokens of an encoded image, or `None` if its size cannot be read.
    pub fn count(self, image: &[u8]) -> Option<u64> {
        let size =
            imagesize::blob_size(image).ok().filter(|size| size.width.min(size.height) > 0)?;
        Some(self.tokens(size.width as u64, size.height as u64))
    }
}

/// Scales two sides alike until the first is at most `limit`.
fn shrink(side: u64, other: u64, limit: u64) -> (u64, u64) {
    if side <= limit { (side, other) } else { (limit, (other * limit / side).max(1)) }
}

/// The square patches that cover the largest same-shape image within both limits.
fn patches(width: u64, height: u64, patch: u64, most_pixels: u64, most_patches: u64) -> u64 {
    let (long, short) = (width.max(height), width.min(height));
    let at = |side: u64| {
        side.div_ceil(patch) * ((short * side + long / 2) / long).max(1).div_ceil(patch)
    };
    (1..=long.min(most_pixels)).rev().map(at).find(|count| *count <= most_patches).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::ImageFormula::*;

    #[test]
    fn the_vendors_own_examples_come_out() {
        for (formula, width, height, tokens) in [
            (Claude, 1024, 768, 1036),
            (Claude, 1000, 1000, 1296),
            (Claude, 1920, 1080, 2691),
            (Claude, 2000, 1500, 3888),
            (Claude, 3840, 2160, 4784),
            (Claude46, 1024, 768, 1036),
            (Claude46, 1000, 1000, 1296),
            (Claude46, 1920, 1080, 1560),
            (Claude46, 2000, 1500, 1564),
            (Claude46, 3840, 2160, 1560),
            (ClaudeArea, 1024, 768, 1049),
            (OpenAiTiles, 1024, 768, 765),
            (OpenAi, 1024, 768, 922),
            (OpenAi, 1024, 1024, 1229),
            (OpenAi, 2048, 2048, 3000),
        ] {
            assert_eq!(formula.tokens(width, height), tokens, "{formula:?} {width}x{height}");
        }
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn any_size_costs_something_and_stays_under_the_limit(width in 1..50_000u64, height in 1..50_000u64) {
            prop_assert!((1..=4784).contains(&Claude.tokens(width, height)));
            prop_assert!((1..=1568).contains(&Claude46.tokens(width, height)));
            prop_assert!((1..=3000).contains(&OpenAi.tokens(width, height)));
        }
    }
}
