//! What was paid for and cannot be counted. Any of it makes a cost a lower bound.

use derive_more::AddAssign;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema, AddAssign)]
#[serde(default)]
pub struct Uncounted {
    /// Responses whose output count is a placeholder.
    pub responses: u64,
    /// About how many more tokens those had.
    pub output: u64,
    /// Requests that wrote a summary, and are in no file.
    pub compactions: u64,
    /// Requests that a tool made by itself, and are in no file.
    pub tool_requests: u64,
    /// Requests with a surcharge of unknown size.
    pub surcharges: u64,
    /// Requests with searches of unknown price.
    pub fees: u64,
}
