//! Building a record from a conversation, one event after another. Each text is measured, and
//! then dropped.

use serde_json::Value;

use super::clients::ToolKind;
use super::cut::CutFinder;
use super::messages_api::AROUND_CALL;
use super::repeats::Repeats;
use super::rows::MOST_TOKENS;
use super::{
    AdditionKind, Arguments, CallKey, CallKeys, ClientRef, Iteration, Labeller, Labels, Request,
    Role, Session, Size, ToolCall,
};
use base::tokens::{Charge, ImageFormula, Usage};

/// For one conversation in the order in which it was sent. Take a question, a call, its result and
/// an answer:
///
/// ```text
/// builder.add_prompt(&question);
/// builder.add_response(Request { id, at, model, charge, ..Request::default() });
/// builder.add_call("call_1", "read", &arguments);
/// builder.add_result("call_1", &content, false);
/// builder.add_response(Request { .. });
/// builder.add_prose(&answer);
/// ```
///
/// A content is a string, or a list of blocks of text and images in either vendor's spelling.
pub(crate) struct SessionBuilder {
    /// Set its `id`, `project`, `title` and the like directly, and count in it what is `unreadable`.
    pub session: Session,
    /// Those of the requests to come. A skill that the model loads lasts until the next prompt.
    pub labels: Labels,
    /// The user's prompts that await a request.
    prompts: u64,
    repeats: Repeats,
    labeller: Labeller,
    cuts: CutFinder,
    keys: CallKeys,
    /// The calls of the last response that have no result yet. Even these may share an id.
    unanswered: Vec<CallKey>,
}

impl SessionBuilder {
    pub(super) fn new(client: ClientRef, show: Arguments) -> Self {
        let (session, labeller) =
            (Session { reuses_ids: true, ..Session::of(client) }, Labeller { client, show });
        Self {
            session,
            labels: Labels::default(),
            prompts: 0,
            repeats: Repeats::default(),
            labeller,
            cuts: client.cut_marks.finder(),
            keys: CallKeys::default(),
            unanswered: Vec::new(),
        }
    }

    /// Notes a message that the user wrote, or a subagent's task.
    pub(super) fn add_prompt(&mut self, content: &Value) {
        self.begin_prompt();
        self.add(AdditionKind::User, content);
    }

    /// For a prompt whose parts are then added one by one.
    pub(super) fn begin_prompt(&mut self) {
        (self.prompts, self.labels.skill) = (self.prompts + 1, None);
        self.repeats.note_prompt();
    }

    /// Notes anything else that the next request will carry, such as the system prompt.
    pub(super) fn add(&mut self, kind: AdditionKind, content: &Value) {
        self.add_all(kind, [content]);
    }

    /// The same for several contents, as one addition.
    pub(super) fn add_all<'a>(
        &mut self,
        kind: AdditionKind,
        contents: impl IntoIterator<Item = &'a Value>,
    ) {
        let sizes = contents.into_iter().map(|content| size(&content.to_string()));
        self.session.pending.push(kind.sized(sizes.sum()));
    }

    /// Notes a call's result.
    pub(super) fn add_result(&mut self, id: &str, content: &Value, failed: bool) {
        let awaited = self.unanswered.extract_if(.., |key| key.id() == id).next();
        let (key, json) = (awaited.unwrap_or_else(|| self.keys.latest(id)), content.to_string());
        let mut calls = self.session.requests.iter_mut().rev().flat_map(|it| &mut it.calls);
        let repeats = self.repeats.answer(&key, &json);
        if (failed || repeats)
            && let Some(call) = calls.find(|call| call.key == key)
        {
            (call.failed, call.repeats) = (failed, repeats);
        }
        let cut = self.cuts.is_cut(&json);
        self.session.pending.push(AdditionKind::Result { call: key, cut }.sized(size(&json)));
    }

    /// Adds a request, which carried all that was noted since the last one. A period counts it by its
    /// `at`. A copy in another session counts once if it has the same `id`, time and prompt. The
    /// `input` of its usage must be without the cached tokens.
    pub(super) fn add_response(&mut self, mut request: Request) {
        let Usage { input, cache_read, cache_write, output } = request.charge.usage;
        if [input, cache_read, cache_write, output].iter().any(|count| *count > MOST_TOKENS) {
            self.session.unreadable += 1;
            request.charge = Charge::default();
        }
        self.unanswered.clear();
        let added = std::mem::take(&mut self.session.pending);
        if added.iter().any(|it| it.kind.is_loss()) {
            self.repeats.note_loss(&None);
        }
        let (labels, prompts) = (self.labels.clone(), std::mem::take(&mut self.prompts));
        self.session.requests.push(Request { added, labels, prompts, complete: true, ..request });
    }

    /// Leaves the last request out of the count if the provider gave no usage for it, as when the
    /// user interrupts. Its calls may still get results.
    pub(super) fn require_usage(&mut self) {
        if let Some(request) = self.session.requests.last_mut() {
            request.complete = request.charge.usage.total() > 0;
        }
    }

    /// Adds a request that is no part of the conversation, such as one for a summary.
    pub(super) fn add_side_request(&mut self, mut request: Request) {
        let charge = std::mem::take(&mut request.charge);
        let iterations = vec![Iteration { model: request.model.clone(), charge, role: Role::Side }];
        let request =
            Request { iterations, labels: self.labels.clone(), complete: true, ..request };
        self.session.requests.extend((charge.usage.total() > 0).then_some(request));
    }

    /// Notes something that happened to the conversation, and has no text.
    pub(super) fn mark(&mut self, kind: AdditionKind) {
        self.session.pending.push(kind.sized(Size::default()));
    }

    /// Adds text to the last response, if there is one.
    pub(super) fn add_prose(&mut self, text: &Value) {
        let Some(request) = self.session.requests.last_mut() else { return };
        let size = Size::of_text(text.to_string().as_bytes());
        request.written += size;
        request.prose += size.weight();
    }

    /// Notes that the last response began with this reasoning, or its encrypted form.
    pub(super) fn add_reasoning(&mut self, stored: &str) {
        let Some(request) = self.session.requests.last_mut() else { return };
        request.reasoning_bytes += stored.len() as u64;
    }

    /// Adds a call to the last response. An MCP tool is named `mcp__<server>__<tool>`.
    pub(super) fn add_call(&mut self, id: &str, tool: &str, arguments: &Value) {
        let Some(request) = self.session.requests.last_mut() else { return };
        let json = arguments.to_string();
        let written = Size::of_text(json.as_bytes()) + Size::text(AROUND_CALL);
        let call = ToolCall::new(self.keys.next(id), tool.into(), Some(&json), self.labeller);
        let kind = self.labeller.client.kind_of(tool);
        self.repeats.ask(&None, &call, kind, &json);
        if kind == Some(ToolKind::Skill) {
            self.labels.skill = call.argument.as_deref().map(Into::into);
        }
        self.unanswered.push(call.key.clone());
        request.written += written;
        request.unlisted_requests += u64::from(self.labeller.client.asks_a_model(tool));
        request.calls.push(ToolCall { written: written.weight(), ..call });
    }
}

/// An image's size only weighs it against what joined the prompt with it, so any formula will do.
fn size(json: &str) -> Size {
    Size::of_json(json, ImageFormula::Claude)
}
