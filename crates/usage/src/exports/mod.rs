//! Exports: files of records that people pass on, so that a team's bill adds up without a server.

mod read;
mod write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sessions::Session;
use base::files::Version;
use base::tokens::Usage;

pub(crate) use read::read;
pub use write::Exported;

/// One line of an export: a session, with no text of its conversation.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ExportLine {
    /// The version of this format.
    agent_bench_export: Version,
    /// Its bill as it was priced at the time, for other programs. `usage` prices the record anew.
    #[serde(default, skip_deserializing)]
    #[schemars(!skip_deserializing)]
    charges: Vec<ExportedCharge>,
    record: Session,
}

/// What was paid for one run of a model.
#[derive(Serialize, JsonSchema)]
struct ExportedCharge {
    /// The same in every export that has this charge. Of those, the one with the most
    /// `session_requests`, and then the most `output`, counts.
    key: String,
    /// How many requests the session had when it was exported.
    session_requests: usize,
    #[schemars(with = "Option<String>")]
    at: Option<jiff::Timestamp>,
    model: String,
    #[serde(flatten)]
    usage: Usage,
    /// Null if some of the tokens have no known price.
    cost_usd: Option<f64>,
}

/// By the start of a file.
pub(crate) fn is_export(start: &str) -> bool {
    regex::regex!(r#"(?-u)\A\s*\{\s*"agent_bench_export"\s*:"#).is_match(start)
}
