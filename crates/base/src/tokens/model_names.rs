//! The ways in which one model's name is spelt.

use regex::regex;

/// A model's name without its snapshot date or Claude Code's `[1m]` mark.
pub fn base_name(model: &str) -> &str {
    let model = model.strip_suffix("[1m]").unwrap_or(model);
    // Every price is looked up through here, so it does without a pattern.
    let fits = |date: &str, form: &str| {
        let fits = |(byte, wanted): (u8, u8)| {
            if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted }
        };
        date.bytes().zip(form.bytes()).all(fits)
    };
    let without = |form: &str| {
        let (name, date) = model.split_at_checked(model.len().checked_sub(form.len())?)?;
        fits(date, form).then_some(name)
    };
    without("-20######").or_else(|| without("-20##-##-##")).unwrap_or(model)
}

/// The name under which the table lists a model that Bedrock, Vertex or a gateway has renamed.
pub fn canonical(model: &str) -> String {
    // A route (`openrouter/anthropic/`, an ARN), then a region and a vendor (`us.anthropic.`).
    let prefix = regex!(r"^(.*/)?(([a-z-]+\.)?(anthropic|openai|databricks)([.:]|-+))?");
    // Bedrock's revision (`-v1:0`), then Vertex's snapshot (`@20250929`).
    let suffix = regex!(r"(-v[0-9]+)?(:[0-9]+)?(@[a-z0-9]+)?(\[1m\])?$");

    let model = model.to_ascii_lowercase();
    let model = prefix.replace(&model, "");
    let model = suffix.replace(&model, "");
    let Some(rest) = base_name(&model).strip_prefix("claude-") else {
        return base_name(&model).to_owned();
    };
    // The family comes before the version: `claude-3.5-haiku-latest` is `claude-haiku-3-5`.
    let words = rest.split(['-', '.']).filter(|word| !["0", "latest", "thinking"].contains(word));
    let (version, family): (Vec<_>, Vec<_>) = words.partition(|word| word.parse::<u8>().is_ok());
    [vec!["claude"], family, version].concat().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clouds_and_gateways_name_the_same_model() {
        for spelling in [
            "claude-sonnet-4-5-20250929[1m]",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "global.anthropic.claude-sonnet-4-5-20250929-v1:0[1m]",
            "arn:aws:bedrock:us-east-1:1:inference-profile/us-gov.anthropic.claude-sonnet-4-5-v1",
            "claude-sonnet-4-5@20250929",
            "vertex_ai/claude-sonnet-4-5-v2@default",
            "openrouter/anthropic/claude-sonnet-4.5",
            "Claude-4.5-Sonnet-latest",
            "anthropic--claude-4.5-sonnet",
            "databricks-claude-sonnet-4-5-thinking",
        ] {
            assert_eq!(canonical(spelling), "claude-sonnet-4-5", "{spelling}");
        }
        assert_eq!(canonical("claude-opus-4-0"), "claude-opus-4");
        assert_eq!(canonical("azure/gpt-5.5-2026-04-23"), "gpt-5.5");
    }
}
