//! OpenCode's sessions and messages. One type takes the spellings of both versions: 1 has a `role` and
//! parts in a table of their own, and 2 has a `type` and its parts in `content`.

use serde::Deserialize;
use serde_json::Value;

use crate::sessions::rows::token_count;
use base::tokens::Usage;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Info {
    pub id: String,
    #[serde(rename = "parentID")]
    pub parent: Option<String>,
    pub title: Option<String>,
    pub directory: Option<String>,
    /// Has the `directory`, in an export of version 2.
    pub location: Value,
    /// Of the OpenCode that began it.
    pub version: String,
    pub time: Times,
}

/// In milliseconds since 1970.
#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub(super) struct Times {
    pub created: Option<i64>,
    pub completed: Option<i64>,
    /// When a result was taken out of the conversation.
    pub compacted: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Message {
    #[serde(alias = "type")]
    pub role: String,
    pub time: Times,
    #[serde(rename = "modelID")]
    pub model_id: Option<String>,
    pub model: Value,
    /// The name of the agent that wrote a response.
    pub agent: Value,
    pub tokens: Tokens,
    /// `true` on a response that is a summary, or in version 2 the summary itself.
    pub summary: Value,
    pub text: Value,
    /// Of a command that the user ran.
    pub output: Value,
    #[serde(rename = "content")]
    pub parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Part {
    #[serde(rename = "type")]
    pub kind: String,
    pub text: Value,
    /// The client wrote it, or does not send it.
    pub synthetic: bool,
    pub ignored: bool,
    #[serde(rename = "callID")]
    call_id: Option<String>,
    id: String,
    pub tool: Option<String>,
    pub name: String,
    pub state: State,
    /// Of a file that the user attached: its path, or the whole of it.
    pub url: String,
    /// The first message that a compaction keeps.
    pub tail_start_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub status: String,
    pub input: Value,
    #[serde(alias = "content")]
    pub output: Value,
    pub attachments: Vec<Part>,
    pub error: Value,
    pub time: Times,
}

#[serde_with::apply(u64 => #[serde(deserialize_with = "token_count")])]
#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    total: Option<f64>,
    input: u64,
    output: u64,
    pub reasoning: u64,
    cache: Cached,
}

#[serde_with::apply(u64 => #[serde(deserialize_with = "token_count")])]
#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
struct Cached {
    read: u64,
    write: u64,
}

impl Message {
    pub(super) fn model(&self) -> Option<&str> {
        self.model_id.as_deref().or(self.model["id"].as_str())
    }
}

impl Part {
    pub(super) fn call_id(&self) -> &str {
        self.call_id.as_deref().unwrap_or(&self.id)
    }
}

impl Tokens {
    /// Up to 1.2, `output` includes `reasoning`. Where there is a total, that tells for certain.
    pub(super) fn usage(self, version: &str) -> Usage {
        let Self { input, output, reasoning, cache: Cached { read, write }, .. } = self;
        let usage = Usage { input, cache_read: read, cache_write: write, output };
        let is_old = || regex::regex!(r"(?-u)^(0\.[1-9]|1\.[0-2]\.)").is_match(version);
        let is_included =
            self.total.map_or_else(is_old, |total| (total as u64) < usage.total() + reasoning);
        Usage {
            output: if is_included && output >= reasoning { output } else { output + reasoning },
            ..usage
        }
    }
}
