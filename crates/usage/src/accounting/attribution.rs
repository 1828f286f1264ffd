//! Walks through a session's requests, and keeps the present prompt of each of its threads.
//!
//! Between two requests, [`TimelineBuilder::add`] collects what is about to join the prompt, at the
//! sizes that its text suggests. When the next request gives the provider's count,
//! [`TimelineBuilder::run`] has `next_prompt.rs` correct those sizes, so that they add up to it.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::cache::{Clues, Miss};
use super::calibration::Calibration;
use super::growth::sent_back;
use super::losses::{Changes, Rewind};
use super::next_prompt;
use super::output::Response;
use super::prompt::{Prompt, share, total};
use super::timeline::{Reset, Segment, SegmentKind, Timeline, Turn};
use super::unlisted::UnlistedCharges;
use crate::sessions::{
    Addition, AdditionKind, Basis, CallKey, Request, Role, Session, Size, ToolCall,
};
use base::tokens::Lifetime;

/// The tool of a result whose call is not in the session.
const UNKNOWN_TOOL: &str = "(unknown tool)";
/// About the size of Claude Code's request for a summary, which is in no transcript.
const ASKING_FOR_SUMMARY: u64 = 1400;

impl Timeline {
    pub fn of(session: &Session) -> Self {
        let calls = session.requests.iter().flat_map(|request| &request.calls);
        let additions = session.requests.iter().flat_map(|request| &request.added);
        let mut builder = TimelineBuilder {
            session,
            tools: calls.map(|call| (&call.key, call.name.as_str())).collect(),
            calibrations: Calibration::of(session),
            unlisted: UnlistedCharges::of(session),
            caches: session.requests.iter().any(|request| request.charge.usage.cache_read > 0),
            summarizers: (additions.clone())
                .filter(|it| it.kind == AdditionKind::Branch { compacts: true })
                .count(),
            turns: Vec::with_capacity(session.requests.len()),
        };
        let mut threads: HashMap<Option<&str>, Thread> = HashMap::default();
        for (index, request) in session.requests.iter().enumerate() {
            builder.request(threads.entry(request.thread.as_deref()).or_default(), index);
        }
        let main = threads.entry(None).or_default();
        if let Some(last) = main.last {
            builder.add(main, &session.pending, &session.requests[last.request], false);
        }
        let TimelineBuilder { mut turns, unlisted, .. } = builder;
        turns.extend(unlisted.rest(session, turns.iter().filter_map(|turn| turn.at).max()));
        join_unlisted(&mut turns);
        let text = additions.map(|added| added.size).sum::<Size>().text;
        Self { turns, text, compaction: session.client.compaction }
    }
}

/// A request that only the totals hold goes with the listed one whose time it was given, or else
/// with the last one before it.
fn join_unlisted(turns: &mut [Turn]) {
    let (unlisted, listed): (Vec<_>, Vec<_>) = turns.iter_mut().partition(|turn| turn.unlisted);
    if unlisted.is_empty() {
        return;
    }
    let excluded = HashSet::from_iter(listed.iter().filter(|it| it.excluded).map(|it| it.at));
    let labels = BTreeMap::from_iter(listed.iter().map(|it| (it.at, &it.labels)));
    for turn in unlisted {
        turn.excluded = excluded.contains(&turn.at);
        turn.labels =
            labels.range(..=turn.at).next_back().map(|it| (*it.1).clone()).unwrap_or_default();
        // Titles and suggestions are no work of a skill or a subagent.
        if turn.is_sum() && turn.made_by_tool().is_none() {
            (turn.labels.skill, turn.labels.subagent) = (None, None);
        }
    }
}

struct TimelineBuilder<'a> {
    session: &'a Session,
    /// The tool of each call.
    tools: HashMap<&'a CallKey, &'a str>,
    calibrations: HashMap<&'a str, Calibration>,
    unlisted: UnlistedCharges<'a>,
    /// Some request read from a cache.
    caches: bool,
    /// How many compactions still to come have their request listed, as a subagent's.
    summarizers: usize,
    turns: Vec<Turn>,
}

/// One conversation: the main one, or a subagent's.
#[derive(Default)]
struct Thread<'a> {
    /// The prompt of its last request.
    prompt: Prompt,
    last: Option<LastRequest>,
    /// What will join the next prompt, at expected sizes, the last response first.
    joining: Vec<Segment>,
    changes: Changes<'a>,
    /// The calls of responses that broke off.
    calls: Vec<ToolCall>,
    /// The user's prompts that no counted request has carried yet.
    prompts: u64,
    /// The size of each of its prompts.
    sizes: Vec<u64>,
    compacted: bool,
    /// Its latest compaction kept the last response.
    keeps_last: bool,
    /// That of its last write to the cache.
    lifetime: Lifetime,
    /// It begins with its parent's prompt.
    is_branch: bool,
    /// A request of its own has left. What comes before that is a copy of a parent's history.
    begun: bool,
}

/// The indices of a thread's last request, and of that request's last turn.
#[derive(Clone, Copy)]
struct LastRequest {
    request: usize,
    turn: usize,
}

impl<'a> TimelineBuilder<'a> {
    /// Adds a request's turns. It has several if the provider ran an advisor or a compaction in it.
    fn request(&mut self, thread: &mut Thread<'a>, index: usize) {
        let request = &self.session.requests[index];
        self.add(thread, &request.added, request, request.inherited);
        thread.prompts += request.prompts;
        thread.begun |= request.charge.prompt() > 0;
        if !request.complete {
            // A response that broke off has no count, but its calls may still get results.
            if thread.begun {
                thread.calls.extend(request.calls.iter().cloned());
            }
            return;
        }
        let first = self.turns.len();
        for (model, charge, role) in request.runs() {
            let by_subagent =
                self.session.is_subagent || (request.thread.is_some() && !thread.is_branch);
            let turn = Turn {
                labels: request.labels.clone(),
                prompts: if by_subagent { 0 } else { std::mem::take(&mut thread.prompts) },
                id: request.id.clone(),
                at: request.at,
                thread: request.thread.clone(),
                inherited: request.inherited,
                excluded: request.excluded,
                continues: self.turns.len() > first,
                by_subagent,
                ..Turn::of_provider(self.calibration(model).provider, model, charge)
            };
            if role == Role::Side {
                // What it wrote may join the next iteration's prompt.
                if turn.continues {
                    let advice = Segment::new(SegmentKind::Side, charge.usage.output);
                    thread.joining.push(Segment { basis: Basis::Rough, ..advice });
                }
                self.turns.push(turn.beside_the_conversation());
            } else {
                self.run(thread, turn, index, request.summarizes || role == Role::Compaction);
                if role == Role::Compaction {
                    thread.compact(false);
                }
            }
        }
        let last = thread.last.map(|last| last.turn).filter(|turn| *turn >= first).unwrap_or(first);
        let turn = &mut self.turns[last];
        turn.calls = thread.calls.drain(..).chain(request.calls.iter().cloned()).collect();
        if request.unlisted_requests > 0 && !self.session.is_totalled(index) {
            turn.uncounted.tool_requests = request.unlisted_requests;
        }
    }

    /// Adds a turn whose prompt is the thread's conversation.
    fn run(&mut self, thread: &mut Thread<'a>, mut turn: Turn, index: usize, summarizes: bool) {
        // A provider that sends no usage leaves zeros, which say nothing of the prompt.
        let (request, counted) = (&self.session.requests[index], turn.charge.prompt());
        if counted == 0 {
            return self.turns.push(turn);
        }
        let (mut joining, mut changes) =
            (std::mem::take(&mut thread.joining), std::mem::take(&mut thread.changes));
        let sizes = self.calibration(&request.model);
        let is_compacted = std::mem::take(&mut thread.compacted);
        match thread.last.map(|last| &self.turns[last.turn]) {
            None => next_prompt::first(&mut joining, counted, self.rest_of_first_prompt(thread)),
            Some(_) if is_compacted => {
                turn.reset = Some(Reset::Compaction);
                let keeps_tail = thread.keeps_last && self.session.client.compaction.keeps_tail;
                next_prompt::compacted(&mut thread.prompt, &mut joining, counted, keeps_tail);
            }
            Some(last) => {
                changes.cached = last.charge.prompt() - last.charge.usage.input;
                changes.new_model = last.model != turn.model;
                changes.new_tokenizer = changes.new_model
                    && self.calibration(&last.model).provider.tokenizer
                        != self.calibration(&turn.model).provider.tokenizer;
                next_prompt::continued(
                    &mut thread.prompt,
                    &mut joining,
                    turn.charge,
                    &changes,
                    sizes,
                );
                turn.reset = thread.prompt.is_changed().then_some(Reset::Shrink);
            }
        }
        let follows = thread.last.map(|last| last.request);
        thread.prompt.extend(joining.into_iter().map(|it| Segment { follows, ..it }).collect());
        turn.joined = thread.prompt.list();
        turn.tokenizer = sizes.confirmed_tokenizer(self.calibration(&turn.model).provider);
        turn.lifetime = thread.lifetime;
        thread.lifetime = turn.written_lifetime().unwrap_or(thread.lifetime);
        if let Some(last) = thread.last.map(|last| &self.turns[last.turn]) {
            turn.pause = turn.at.zip(last.at).map(|(a, b)| a.duration_since(b)).unwrap_or_default();
            let begins_anew = last.inherited && self.session.is_subagent;
            if !(is_compacted || summarizes || begins_anew) {
                let (client, prompts) = (self.session.client, &thread.sizes);
                let clues = Clues { request, client: &client, prompts, caches: self.caches };
                turn.cache_miss = Miss::between(last, &turn, clues);
            }
        }

        thread.sizes.push(counted);

        // The response is the first thing to join the next prompt.
        let output = turn.charge.usage.output;
        turn.response = Some(Response::of(request, index, output, sizes));
        let response = sent_back(request, output, sizes);
        if request.has_placeholder() {
            turn.uncounted.responses = 1;
            turn.uncounted.output = total(&response).saturating_sub(output);
        }
        thread.joining =
            response.into_iter().map(|it| Segment { follows: Some(index), ..it }).collect();
        thread.last = Some(LastRequest { request: index, turn: self.turns.len() });
        self.turns.push(turn);
    }

    fn rest_of_first_prompt(&self, thread: &Thread) -> SegmentKind {
        if thread.is_branch {
            SegmentKind::Side
        } else if self.session.lacks_history {
            SegmentKind::Remainder
        } else {
            SegmentKind::System
        }
    }

    fn calibration(&self, model: &str) -> Calibration {
        self.calibrations.get(model).copied().unwrap_or_else(|| Calibration::usual(model))
    }

    /// Notes what will join the prompt of `request`, or follows it, and what happened to the thread.
    fn add(
        &mut self,
        thread: &mut Thread<'a>,
        added: &'a [Addition],
        request: &Request,
        inherited: bool,
    ) {
        let (sizes, is_first) = (self.calibration(&request.model), !thread.begun);
        for Addition { kind, size, origin } in added {
            let follows = thread.last.map(|last| last.request);
            let plain = |kind| Segment {
                basis: size.basis,
                origin: origin.clone(),
                follows,
                ..Segment::new(kind, sizes.tokens(*size))
            };
            let mut join = |segment| thread.join(segment, sizes.framing);
            match kind {
                AdditionKind::System => join(plain(SegmentKind::System)),
                AdditionKind::User => join(plain(SegmentKind::User)),
                AdditionKind::Client => join(plain(SegmentKind::Client)),
                AdditionKind::Summary => join(plain(SegmentKind::Summary)),
                AdditionKind::Definitions { server } => {
                    join(Segment { tool: Some(server.into()), ..plain(SegmentKind::Definitions) });
                }
                AdditionKind::Result { call, cut } => {
                    let tool = *self.tools.get(call).unwrap_or(&UNKNOWN_TOOL);
                    // A first prompt's results are copies of a parent's, but for what the
                    // provider's search found in that very request.
                    let kept = is_first && request.calls.iter().all(|own| own.key != *call);
                    let (tool, call) = (Some(tool.into()), Some(call.clone()));
                    join(Segment { tool, call, cut: *cut, kept, ..plain(SegmentKind::Result) });
                }
                AdditionKind::Compaction { listed, keeps_last } => {
                    if !listed && !inherited && !thread.compacted {
                        self.summarize(thread, *keeps_last, sizes);
                    }
                    thread.compact(*keeps_last);
                }
                AdditionKind::Cleared { calls } => thread.changes.cleared.extend(calls),
                AdditionKind::Rewind { to } => {
                    thread.changes.rewind =
                        Some(Rewind { to: *to, abandoned: thread.joining.len() });
                }
                AdditionKind::Branch { .. } => thread.is_branch = true,
            }
        }
    }

    /// Adds the request that wrote a compaction's summary, if the session's totals hold it.
    fn summarize(&mut self, thread: &mut Thread<'a>, keeps_last: bool, sizes: Calibration) {
        let Some(last) = thread.last else { return };
        if self.summarizers > 0 {
            self.summarizers -= 1;
            return;
        }
        let mut joining = if keeps_last { Vec::new() } else { std::mem::take(&mut thread.joining) };
        joining
            .push(Segment::new(SegmentKind::Client, sizes.tokens(Size::text(ASKING_FOR_SUMMARY))));
        let Request { at, model, thread: name, .. } = &self.session.requests[last.request];
        let charges = self.unlisted.compaction(model, thread.prompt.total(), total(&joining));
        if charges.is_empty() && !self.session.is_totalled(last.request) {
            self.turns[last.turn].uncounted.compactions += 1;
        }
        for charge in charges {
            share(&mut joining, charge.prompt() - thread.prompt.total(), |_| true);
            thread.prompt.extend(std::mem::take(&mut joining));
            let joined = thread.prompt.list();
            let turn = Turn { joined, unlisted: true, ..Turn::new(model, charge) };
            let by_subagent = self.turns[last.turn].by_subagent;
            self.turns.push(Turn { at: *at, thread: name.clone(), by_subagent, ..turn });
        }
    }
}

impl Thread<'_> {
    /// The summary stands for what was about to join the prompt too, unless that is kept.
    fn compact(&mut self, keeps_last: bool) {
        (self.compacted, self.keeps_last) = (self.last.is_some(), keeps_last);
        if self.compacted && !keeps_last {
            self.joining.clear();
        }
    }

    /// A result can span several rows. They are merged, so that it still counts as the only thing
    /// that joined the prompt. `framing` is what the provider puts around a whole result.
    fn join(&mut self, segment: Segment, framing: u64) {
        let is_framed = segment.kind == SegmentKind::Result && segment.basis != Basis::Counted;
        let framing = if is_framed { framing } else { 0 };
        let is_rewound = self.changes.rewind.is_some_and(|it| it.abandoned == self.joining.len());
        let is_same = |last: &&mut Segment| {
            (last.kind, &last.tool, &last.call) == (segment.kind, &segment.tool, &segment.call)
                && last.origin == segment.origin
        };
        match self.joining.last_mut().filter(is_same) {
            Some(last) if !is_rewound => {
                last.tokens += segment.tokens;
                last.basis = last.basis.max(segment.basis);
            }
            _ => self.joining.push(Segment { tokens: segment.tokens + framing, ..segment }),
        }
    }
}
