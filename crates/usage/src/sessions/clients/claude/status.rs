//! What Claude Code tells the command that draws its status line.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use super::limits::{FIVE_HOURS, WEEK};
use crate::sessions::Quota;

/// The limits by their keys, with their windows in minutes.
const LIMITS: [(&str, Option<u64>); 3] =
    [("five_hour", Some(FIVE_HOURS)), ("seven_day", Some(WEEK)), ("spend_limit", None)];

#[derive(Deserialize)]
pub struct Status {
    pub transcript_path: PathBuf,
    /// Only a subscription or a gateway has them. Whatever else is here must not cost the line.
    #[serde(default)]
    rate_limits: serde_json::Value,
}

impl Status {
    pub fn quotas(&self, now: Timestamp) -> Vec<Quota> {
        let quota = |(key, window_minutes): (_, Option<u64>)| {
            let limit = self.rate_limits.get(key)?;
            let resets_at =
                limit["resets_at"].as_i64().and_then(|it| Timestamp::from_second(it).ok());
            Some(Quota {
                window_minutes,
                pool: window_minutes.is_none().then(|| "spend".into()),
                used_percent: Some(limit["used_percentage"].as_f64()?),
                refused: false,
                resets_at,
                said: Some((now, now)),
            })
        };
        LIMITS.into_iter().filter_map(quota).collect()
    }
}
