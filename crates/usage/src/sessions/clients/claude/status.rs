//! What Claude Code tells the command that draws its status line.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use crate::sessions::Quota;

/// The limits by their keys, with their windows in minutes.
const LIMITS: [(&str, Option<u64>); 3] =
    [("five_hour", Some(5 * 60)), ("seven_day", Some(7 * 24 * 60)), ("spend_limit", None)];

#[derive(Deserialize)]
pub struct Status {
    pub transcript_path: PathBuf,
    /// Only a subscription or a gateway has them. Whatever else is here must not cost the line.
    #[serde(default)]
    rate_limits: serde_json::Value,
}

impl Status {
    pub fn quotas(&self) -> Vec<Quota> {
        let quota = |(key, window_minutes)| {
            let limit = self.rate_limits.get(key)?;
            let resets_at =
                limit["resets_at"].as_i64().and_then(|it| Timestamp::from_second(it).ok());
            Some(Quota {
                window_minutes,
                used_percent: limit["used_percentage"].as_f64()?,
                resets_at,
            })
        };
        LIMITS.into_iter().filter_map(quota).collect()
    }
}
