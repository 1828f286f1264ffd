//! Codex's code mode: the model's only tool is `exec`, which runs a script that calls the real ones.
//! The prompt gets what the script printed, and that is put down to the tools that it called.

use std::collections::BTreeSet;

use regex::regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::outputs::is_failure;
use super::rows::{Invocation, Payload, RolloutItem};
use super::{has_fee, size};
use crate::sessions::repeats::Repeats;
use crate::sessions::rows::string;
use crate::sessions::{
    Basis, CallKey, Labeller, PROVIDER_SEARCH, Request, Size, Subject, ToolCall,
};
use base::tokens::apportion;

/// A script that prints its calls' results as JSON makes them larger, but by no more than this.
const MOST_GROWTH: u64 = 2;
const AROUND_OUTPUT: u64 = 100;

#[derive(Debug, Default)]
pub(super) struct Scripts {
    /// The scripts that have given no output yet.
    running: Vec<Script>,
    /// The last one that did. It may still be running, and give more through a call of `wait`.
    latest: Script,
    /// The calls that scripts have made since one last gave output.
    made: Vec<ScriptCall>,
    /// Commands leave an event too, which they do not in version 0.144.
    records_commands: bool,
}

#[derive(Debug, Default)]
struct Script {
    key: CallKey,
    /// The tools that its text names.
    tools: BTreeSet<String>,
    /// The first command in its text: what may be shown of it, and what it was about.
    command: Option<(Option<String>, Subject)>,
}

#[derive(Debug)]
struct ScriptCall {
    call: ToolCall,
    /// The size of what it gave the script.
    weight: u64,
    has_fee: bool,
}

impl Scripts {
    /// Gives the call that runs a script.
    pub(super) fn begin(&mut self, key: CallKey, text: &str, labeller: Labeller) -> ToolCall {
        let tool_call = regex!(r"tools\.([0-9A-Za-z_]+)\(");

        let tools = tool_call.captures_iter(text).map(|name| name[1].to_owned()).collect();
        // Most strings of JavaScript are also strings of JSON.
        let command = regex!(r#"cmd"?: *""#).find(text).and_then(|start| {
            let mut json = serde_json::Deserializer::from_str(&text[start.end() - 1..]);
            let command = <&RawValue>::deserialize(&mut json).ok()?;
            Some(labeller.read("exec_command", &format!(r#"{{"cmd":{command}}}"#)))
        });
        self.running.push(Script { key: key.clone(), tools, command });
        ToolCall::new(key, "exec".into(), Some(text), labeller)
    }

    /// Notes an event, if it is the end of a call that a script made.
    pub(super) fn note_event(&mut self, event: Payload, labeller: Labeller, repeats: &mut Repeats) {
        self.records_commands |= event.item.as_ref().is_some_and(|it| it.kind == "UserMessage");
        let id = event.item.as_ref().map(|item| item.id).or(event.call_id.as_deref());
        let Some(key) = id.filter(|id| id.starts_with("exec-")).map(CallKey::first) else { return };
        if self.made.last().is_some_and(|last| last.call.key == key) {
            return;
        }
        let has_fee = has_fee(event.action.or(event.item.as_ref().and_then(|item| item.action)));
        let (status, code) =
            event.item.as_ref().map_or((None, None), |it| (string(it.status), it.exit_code));
        let described = match event.item {
            Some(item) => describe_item(item),
            None => describe_event(event),
        };
        if let Some((name, input, result)) = described {
            let mut call = ToolCall::new(key, name.into(), input.as_deref(), labeller);
            call.refused = status.as_deref() == Some("declined");
            call.failed = call.refused
                || code.map_or(status.as_deref() == Some("failed"), |code| is_failure(&call, code));
            repeats.ask(
                &None,
                &call,
                labeller.client.kind_of(&call.name),
                input.as_deref().unwrap_or_default(),
            );
            call.repeats = result.is_some_and(|it| repeats.answer(&call.key, it.get()));
            self.made.push(ScriptCall { call, weight: size(result).weight().max(1), has_fee });
        }
    }

    /// Divides a script's output among its calls, and adds those to the request that ran it.
    pub(super) fn end(
        &mut self,
        key: CallKey,
        output: Size,
        request: &mut Request,
    ) -> Vec<(CallKey, Size)> {
        if let Some(script) = self.running.extract_if(.., |script| script.key == key).last() {
            self.latest = script;
        }
        if self.made.is_empty() {
            self.name_after_its_only_tool(&key, request);
            return vec![(key, output)];
        }
        // By the sizes of what the calls gave it, and last the part that stays the script's.
        let mut weights = Vec::from_iter(self.made.iter().map(|made| made.weight));
        weights.push(self.unexplained(output.weight(), weights.iter().sum()));
        let whole: u64 = weights.iter().sum();
        let images = apportion(output.images, &weights);
        let mut shares = weights.iter().zip(images).map(|(weight, images)| {
            let text = output.text.map(|tokens| (tokens * weight).div_ceil(whole));
            Size { text, images, ..output }
        });
        let mut results = Vec::new();
        // A command that a poll saw end is reported as if that script had run it.
        let polls = request.calls.iter().any(|script| script.key == key && script.polls);
        for (ScriptCall { call, has_fee, .. }, share) in self.made.drain(..).zip(&mut shares) {
            results.push((call.key.clone(), share));
            request.charge.searches += u64::from(has_fee);
            request.calls.push(ToolCall { script: Some(key.clone()), polls, ..call });
        }
        let nothing = Size { basis: Basis::Counted, ..Size::default() };
        results.push((key, shares.next().filter(|own| own.weight() > 0).unwrap_or(nothing)));
        results
    }

    /// Where no event says so, the text of a script may still show that all its output is one
    /// built-in tool's. It then counts as a call of that tool.
    fn name_after_its_only_tool(&mut self, key: &CallKey, request: &mut Request) {
        let Script { key: script, tools, command } = &mut self.latest;
        if let (1, Some(tool)) = (tools.len(), tools.first())
            && !(self.records_commands || tool.starts_with("mcp__"))
            && let Some(call) =
                request.calls.iter_mut().find(|call| call.key == *key && key == script)
        {
            let (argument, subject) = command.take().unwrap_or_default();
            call.argument = call.argument.take().or(argument);
            (call.name, call.subject) = (tool.into(), subject);
        }
    }

    /// How much of a script's `output` cannot be what its known calls have `given` it.
    fn unexplained(&self, output: u64, given: u64) -> u64 {
        let called = BTreeSet::from_iter(self.made.iter().map(|made| &made.call.name));
        if self.latest.tools.len() > called.len() {
            // A tool left no event. However little it printed, the others' shares are estimates.
            output.saturating_sub(given).max(1)
        } else if self.made.iter().all(|made| made.call.name == PROVIDER_SEARCH && made.weight == 1)
        {
            // No event holds what these searches found.
            0
        } else if output > MOST_GROWTH * given + AROUND_OUTPUT {
            output - given
        } else {
            0
        }
    }
}

/// A call's tool, its arguments and its result.
type Description<'a> = (String, Option<String>, Option<&'a RawValue>);

/// From the item that recent versions write.
fn describe_item(item: RolloutItem<'_>) -> Option<Description<'_>> {
    match item.kind {
        "McpToolCall" => {
            let (server, tool, arguments) = (item.server?, item.tool?, item.arguments);
            Some(describe_mcp(Invocation { server, tool, arguments }, item.result))
        }
        "CommandExecution" => {
            let input = format!(r#"{{"cmd":{}}}"#, item.command?);
            Some(("exec_command".into(), Some(input), item.aggregated_output))
        }
        "Extension" if item.extension?.get() == r#""web.search""# => {
            Some((PROVIDER_SEARCH.into(), item.action.map(RawValue::to_string), item.result))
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
            Some((PROVIDER_SEARCH.into(), event.action.map(RawValue::to_string), event.result))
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
