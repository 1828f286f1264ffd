//! Codex's code mode: the model's only tool is `exec`, which runs a script that calls the real ones.
//! The prompt gets what the script printed, and that is put down to the tools that it called.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::rows::{Invocation, Item, Payload};
use super::{has_fee, size};
use crate::accounting::apportion;
use crate::sessions::{Arguments, Basis, Call, Request, Size};

/// The tools that leave no event in version 0.144 when a script calls them.
const SILENT_TOOLS: [&str; 4] = ["exec_command", "update_plan", "view_image", "write_stdin"];

#[derive(Debug, Default)]
pub(super) struct Scripts {
    /// The scripts that have given no output yet.
    running: Vec<Script>,
    /// The calls that scripts have made since one last gave output.
    made: Vec<Made>,
}

#[derive(Debug)]
struct Script {
    id: String,
    /// The tools that its text names.
    tools: Vec<String>,
    /// The first command in its text, as it may be shown.
    command: Option<String>,
}

#[derive(Debug)]
struct Made {
    call: Call,
    /// The size of what it gave the script.
    weight: u64,
    has_fee: bool,
}

impl Scripts {
    /// Gives the call that runs a script.
    pub(super) fn begin(&mut self, id: String, text: &str, show: Arguments) -> Call {
        static TOOL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"tools\.([0-9A-Za-z_]+)\(").expect("a valid pattern"));
        static COMMAND: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"cmd"?: *""#).expect("a valid pattern"));

        let mut tools = Vec::from_iter(TOOL.captures_iter(text).map(|name| name[1].to_owned()));
        tools.dedup();
        // Most strings of JavaScript are also strings of JSON.
        let command = COMMAND.find(text).and_then(|start| {
            let mut json = serde_json::Deserializer::from_str(&text[start.end() - 1..]);
            let command = <&RawValue>::deserialize(&mut json).ok()?;
            show.shown("exec_command", &format!(r#"{{"cmd":{command}}}"#))
        });
        self.running.push(Script { id: id.clone(), tools, command });
        Call::new(id, "exec".into(), Some(text), show)
    }

    /// Notes an event, if it is the end of a call that a script made.
    pub(super) fn hear(&mut self, event: Payload, show: Arguments) {
        let id = event.item.as_ref().map(|item| item.id).or(event.call_id.as_deref());
        let Some(id) = id.filter(|id| id.starts_with("exec-")).map(str::to_owned) else { return };
        if self.made.last().is_some_and(|last| last.call.id == id) {
            return;
        }
        let has_fee = has_fee(event.action);
        let described = match event.item {
            Some(item) => describe_item(item),
            None => describe_event(event),
        };
        if let Some((name, input, result)) = described {
            let call = Call::new(id, name, input.as_deref(), show);
            self.made.push(Made { call, weight: size(result).weight().max(1), has_fee });
        }
    }

    /// Divides a script's output among its calls, and adds those to the request that ran it.
    pub(super) fn end(
        &mut self,
        id: String,
        output: Size,
        request: &mut Request,
    ) -> Vec<(String, Size)> {
        let script = self.running.extract_if(.., |script| script.id == id).last();
        let (tools, command) = script.map(|it| (it.tools, it.command)).unwrap_or_default();
        let is_silent = |tool: &String| {
            SILENT_TOOLS.contains(&tool.as_str())
                && self.made.iter().all(|it| it.call.name != *tool)
        };
        if self.made.is_empty() {
            // All of the output is one tool's, so the script counts as a call of that tool.
            if let [tool] = &tools[..]
                && is_silent(tool)
                && let Some(call) = request.calls.iter_mut().find(|call| call.id == id)
            {
                (call.name, call.argument) = (tool.clone(), call.argument.take().or(command));
            }
            return vec![(id, output)];
        }
        // By the sizes of what the calls gave it. What those cannot account for stays the script's,
        // if it called a tool that left no event.
        let mut weights = Vec::from_iter(self.made.iter().map(|made| made.weight));
        let unexplained = output.weight().saturating_sub(weights.iter().sum());
        weights.push(if tools.iter().any(is_silent) { unexplained } else { 0 });
        let whole: u64 = weights.iter().sum();
        let images = apportion(output.images, &weights);
        let mut shares = weights.iter().zip(images).map(|(weight, images)| {
            let text = output.text.map(|tokens| (tokens * weight).div_ceil(whole));
            Size { text, images, ..output }
        });
        let mut results = Vec::new();
        for (Made { call, has_fee, .. }, share) in self.made.drain(..).zip(&mut shares) {
            results.push((call.id.clone(), share));
            request.charge.searches += u64::from(has_fee);
            request.calls.push(Call { script: Some(id.clone()), ..call });
        }
        let nothing = Size { basis: Basis::Counted, ..Size::default() };
        results.push((id, shares.next().filter(|own| own.weight() > 0).unwrap_or(nothing)));
        results
    }
}

/// A call's tool, its arguments and its result.
type Description<'a> = (String, Option<String>, Option<&'a RawValue>);

/// From the item that recent versions write.
fn describe_item(item: Item<'_>) -> Option<Description<'_>> {
    match item.kind {
        "McpToolCall" => {
            let (server, tool, arguments) = (item.server?, item.tool?, item.arguments);
            Some(describe_mcp(Invocation { server, tool, arguments }, item.result))
        }
        "CommandExecution" => {
            let input = format!(r#"{{"cmd":{}}}"#, item.command?);
            Some(("exec_command".into(), Some(input), item.aggregated_output))
        }
        "FileChange" => Some(("apply_patch".into(), None, None)),
        _ => None,
    }
}

/// From the event that version 0.144 writes.
fn describe_event(event: Payload<'_>) -> Option<Description<'_>> {
    match event.kind {
        "mcp_tool_call_end" => Some(describe_mcp(event.invocation?, event.result)),
        "patch_apply_end" => Some(("apply_patch".into(), None, event.result)),
        "web_search_end" => {
            Some(("web_search".into(), event.action.map(RawValue::to_string), event.result))
        }
        _ => None,
    }
}

fn describe_mcp<'a>(call: Invocation, result: Option<&'a RawValue>) -> Description<'a> {
    #[derive(Deserialize)]
    struct Outcome<'a> {
        #[serde(borrow, rename = "Ok")]
        ok: Option<Box<Outcome<'a>>>,
        content: Option<&'a RawValue>,
        #[serde(rename = "structuredContent")]
        structured: Option<&'a RawValue>,
    }
    let outcome = result.and_then(|result| serde_json::from_str::<Outcome>(result.get()).ok());
    let content = outcome.and_then(|mut outcome| {
        let Outcome { content, structured, .. } = outcome.ok.take().map_or(outcome, |ok| *ok);
        [content, structured].into_iter().flatten().max_by_key(|json| json.get().len())
    });
    // As the model knows it.
    let name = format!("mcp__{}__{}", call.server.replace('-', "_"), call.tool.replace('.', "_"));
    (name, call.arguments.map(RawValue::to_string), content)
}
