//! Building a record from a conversation, one event after another. Each text is measured, and
//! then dropped.

use serde_json::Value;

use super::cut::CutFinder;
use super::messages_api::AROUND_CALL;
use super::{
    AdditionKind, Arguments, CallKeys, ClientRef, Labeller, Request, Session, Size, ToolCall,
};
use base::tokens::ImageFormula;

/// For one conversation in the order in which it was sent. Take a question, a call, its result and
/// an answer:
///
/// ```text
/// builder.add(AdditionKind::User, &question);
/// builder.add_response(Request { id, at, model, charge, ..Request::default() });
/// builder.add_call("call_1", "read", &arguments);
/// builder.add_result("call_1", &content, false);
/// builder.add_response(Request { .. });
/// builder.add_prose(&answer);
/// ```
///
/// A content is a string, or a list of blocks of text and images in either vendor's spelling.
pub(crate) struct SessionBuilder {
    /// Set its `id`, `project` and the like directly. A title should pass [`Labeller::title`].
    pub session: Session,
    labeller: Labeller,
    cuts: CutFinder,
    keys: CallKeys,
}

impl SessionBuilder {
    pub(super) fn new(client: ClientRef, show: Arguments) -> Self {
        let (session, labeller) = (Session::of(client), Labeller { client, show });
        Self { session, labeller, cuts: client.cut_marks.finder(), keys: CallKeys::default() }
    }

    /// Notes what the next request will carry, such as the user's message or the system prompt.
    pub(super) fn add(&mut self, kind: AdditionKind, content: &Value) {
        self.session.pending.push(kind.sized(size(&content.to_string())));
    }

    /// Notes the result of the last call with this id.
    pub(super) fn add_result(&mut self, id: &str, content: &Value, failed: bool) {
        let (key, json) = (self.keys.latest(id), content.to_string());
        let mut calls = self.session.requests.iter_mut().rev().flat_map(|it| &mut it.calls);
        if failed && let Some(call) = calls.find(|call| call.key == key) {
            call.failed = true;
        }
        let cut = self.cuts.is_cut(&json);
        self.session.pending.push(AdditionKind::Result { call: key, cut }.sized(size(&json)));
    }

    /// Adds a request, which carried all that was noted since the last one. Give it the provider's
    /// `id` if there is one: by that, a copy in another session is counted once.
    pub(super) fn add_response(&mut self, request: Request) {
        let added = std::mem::take(&mut self.session.pending);
        self.session.requests.push(Request { added, complete: true, ..request });
    }

    /// Adds text to the last response, if there is one.
    pub(super) fn add_prose(&mut self, text: &Value) {
        let Some(request) = self.session.requests.last_mut() else { return };
        let size = Size::of_text(text.to_string().as_bytes());
        request.written += size;
        request.prose += size.weight();
    }

    /// Adds a call to the last response. An MCP tool is named `mcp__<server>__<tool>`.
    pub(super) fn add_call(&mut self, id: &str, tool: &str, arguments: &Value) {
        let Some(request) = self.session.requests.last_mut() else { return };
        let json = arguments.to_string();
        let written = Size::of_text(json.as_bytes()) + Size::text(AROUND_CALL);
        let call = ToolCall::new(self.keys.next(id), tool.into(), Some(&json), self.labeller);
        request.written += written;
        request.calls.push(ToolCall { written: written.weight(), ..call });
    }
}

/// An image's size only weighs it against what joined the prompt with it, so any formula will do.
fn size(json: &str) -> Size {
    Size::of_json(json, ImageFormula::Claude)
}
