//! The commands of Codex's shell, as its rollout shows them. Its events lack their ids.

use std::time::Duration;

use serde::Deserialize;

use crate::agents::client_tool::EndedCall;

/// The command that a line of the rollout ends, if it ends one.
pub(super) fn command(line: &str) -> Option<EndedCall> {
    #[derive(Deserialize)]
    struct Line {
        payload: Payload,
    }
    #[derive(Deserialize)]
    struct Payload {
        item: Item,
    }
    #[derive(Deserialize)]
    #[serde(tag = "type")]
    enum Item {
        CommandExecution {
            id: String,
            /// The shell, its flag and the script.
            command: Vec<String>,
            aggregated_output: Option<String>,
            exit_code: Option<i64>,
            duration: Option<Duration>,
        },
    }
    let Item::CommandExecution { id, mut command, aggregated_output, exit_code, duration } =
        serde_json::from_str::<Line>(line).ok()?.payload.item;
    Some(EndedCall {
        id,
        tool: "exec_command".into(),
        subject: command.pop()?,
        result: Some(aggregated_output.unwrap_or_default()),
        failed: exit_code != Some(0),
        time: duration.unwrap_or_default(),
        ..EndedCall::default()
    })
}

/// Whether a line of the rollout lists the model's tools, with no search among them. Most models
/// get their search from Codex, which offers it only with OpenAI as the provider.
pub(super) fn lacks_search(line: &str) -> bool {
    line.contains(r#""type":"additional_tools""#)
        && !line.contains("web__run")
        && !line.contains("web_search\"")
}
