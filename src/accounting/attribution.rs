//! Divides each prompt among what went into it. What a prompt grew by, less the response before it,
//! belongs to what was added in between; sizes are estimated only to share that out.

use std::collections::{BTreeMap, HashMap};

use super::Charge;
use super::row::{estimates, kept, share, size_opaque, total, truncate};
use super::timeline::{Kind, Reset, Segment, Step, Timeline};
use crate::sessions::{Addition, Call, Request, Session, Source, Unlisted};

/// The tool of a result whose call is not in the session.
const UNKNOWN_TOOL: &str = "(unknown tool)";
/// About the size of Claude Code's request for a summary, which is in no transcript.
const ASKING_FOR_SUMMARY: u64 = 1400;
const MOST_ATTEMPTS: u64 = 2;
/// A prompt that loses at most one part in this many is taken to have lost a little of everything.
const SMALL_LOSS: u64 = 20;

impl Timeline {
    pub(crate) fn of(session: &Session) -> Self {
        let calls = session.requests.iter().flat_map(|request| &request.calls);
        let (sums, mut unlisted) = (session.unlisted(), BTreeMap::<_, Charge>::new());
        for sum in &sums {
            let pool = unlisted.entry(sum.model).or_default();
            *pool = pool.plus(sum.charge);
        }
        let mut builder = Builder {
            session,
            tools: calls.map(|call| (call.id.as_str(), call.name.as_str())).collect(),
            scale: scale(session),
            unlisted,
            compacted: compacted(session),
            steps: Vec::with_capacity(session.requests.len()),
        };
        let mut threads: HashMap<Option<&str>, Thread> = HashMap::new();
        for request in &session.requests {
            builder.request(threads.entry(request.thread.as_deref()).or_default(), request);
        }
        builder.add(threads.entry(None).or_default(), &session.pending, false);
        builder.finish(&sums)
    }
}

struct Builder<'a> {
    session: &'a Session,
    tools: HashMap<&'a str, &'a str>,
    /// The provider's tokens for each of ours.
    scale: f64,
    /// What is left of the charges that the session does not list.
    unlisted: BTreeMap<&'a str, Charge>,
    /// The prompts of the unlisted compactions still to come.
    compacted: u64,
    steps: Vec<Step>,
}

/// One conversation: the main one, or a subagent's.
#[derive(Default)]
struct Thread<'a> {
    last: Option<&'a Request>,
    /// The size of the last prompt.
    prompt: u64,
    /// The steps since the last reset.
    steps: Vec<usize>,
    /// What will join the next prompt, at estimated sizes.
    waiting: Vec<Segment>,
    /// The calls of responses that broke off.
    calls: Vec<Call>,
    compacted: bool,
    /// A request of its own has left. What comes before that is a copy of a parent's history.
    begun: bool,
}

impl<'a> Builder<'a> {
    fn request(&mut self, thread: &mut Thread<'a>, request: &'a Request) {
        self.add(thread, &request.added, request.inherited);
        thread.begun |= request.charge.prompt() > 0;
        if !request.complete {
            thread.calls.extend(request.calls.iter().filter(|_| thread.begun).cloned());
            return;
        }
        let mut step = Step {
            id: request.id.clone(),
            at: request.at,
            model: request.model.clone(),
            thread: request.thread.clone(),
            charge: request.charge,
            inherited: request.inherited,
            calls: thread.calls.drain(..).chain(request.calls.iter().cloned()).collect(),
            ..Step::default()
        };
        // A provider that sends no usage leaves zeros, which say nothing of the prompt.
        if request.charge.prompt() == 0 {
            return self.steps.push(step);
        }
        let added = std::mem::take(&mut thread.waiting);
        (step.reset, step.joined) = match thread.last {
            None => (None, self.open(added, request.charge.prompt())),
            Some(_) if std::mem::take(&mut thread.compacted) => {
                (Some(Reset::Compaction), self.reopen(thread, added, request.charge.prompt()))
            }
            Some(last) => self.grow(thread, last, added, &request.charge),
        };
        thread.last = Some(request);
        self.push(thread, step);
    }

    fn add(&mut self, thread: &mut Thread<'a>, additions: &[Addition], inherited: bool) {
        for Addition { source, size } in additions {
            let plain = |kind| Segment {
                opaque: size.opaque,
                ..Segment::new(kind, size.tokens(self.scale))
            };
            let segment = match source {
                Source::System => plain(Kind::System),
                Source::User => plain(Kind::User),
                Source::Client => plain(Kind::Client),
                Source::Summary => plain(Kind::Summary),
                Source::Definitions { server } => {
                    Segment { tool: Some(server.clone()), ..plain(Kind::Definitions) }
                }
                Source::Result { call, cut } => Segment {
                    tool: Some((*self.tools.get(call.as_str()).unwrap_or(&UNKNOWN_TOOL)).into()),
                    call: Some(call.clone()),
                    cut: *cut,
                    kept: !thread.begun,
                    ..plain(Kind::Result)
                },
                Source::Compaction { listed, keeps_last } => {
                    self.compact(thread, !listed && !inherited, *keeps_last);
                    continue;
                }
            };
            // One thing in several rows is still alone.
            match thread.waiting.last_mut() {
                Some(last)
                    if (last.kind, &last.tool, &last.call)
                        == (segment.kind, &segment.tool, &segment.call) =>
                {
                    last.tokens += segment.tokens;
                    last.opaque |= segment.opaque;
                }
                _ => thread.waiting.push(segment),
            }
        }
    }

    /// The first prompt: each addition at its estimate, and the rest is the system prompt.
    fn open(&self, mut added: Vec<Segment>, prompt: u64) -> Vec<Segment> {
        let fitting = total(&added).min(prompt);
        share(&mut added, fitting);
        added.retain(|segment| segment.kind != Kind::System);
        added.sort_by_key(|segment| !segment.is_fixed());
        let kind = if self.session.lacks_history { Kind::Remainder } else { Kind::System };
        added.insert(0, Segment::new(kind, prompt - total(&added)));
        estimates(added)
    }

    fn grow(
        &self,
        thread: &Thread,
        last: &Request,
        mut added: Vec<Segment>,
        charge: &Charge,
    ) -> (Option<Reset>, Vec<Segment>) {
        let mut joined = sent_back(last);
        let expected = total(&added);
        let left = charge.prompt().checked_sub(thread.prompt + total(&joined));
        // Some models drop their earlier reasoning when the user speaks again.
        let lost_reasoning = |left| {
            left < expected / 2
                && added.iter().any(|segment| segment.kind == Kind::User)
                && self.row(thread).chain(&joined).any(|segment| segment.kind == Kind::Reasoning)
        };
        let Some(left) = left.filter(|left| !lost_reasoning(*left)) else {
            return (Some(Reset::Shrink), self.shrink(thread, joined, added, charge));
        };
        // Far too much growth together with a broken cache: the start of the prompt has changed.
        let was_cached = last.charge.prompt() > last.charge.usage.input;
        let broke_cache = was_cached && charge.usage.cache_read < thread.prompt / 2;
        if expected == 0 || (broke_cache && left > 4 * expected + 500) {
            added.push(Segment::new(Kind::Remainder, left - expected));
            added = estimates(added);
        } else {
            size_opaque(&mut added, left);
            share(&mut added, left);
        }
        joined.append(&mut added);
        (None, joined)
    }

    /// A prompt that is smaller than what went into it.
    fn shrink(
        &self,
        thread: &Thread,
        response: Vec<Segment>,
        mut added: Vec<Segment>,
        charge: &Charge,
    ) -> Vec<Segment> {
        let mut row: Vec<Segment> = self.row(thread).map(kept).collect();
        let fixed = row.iter().filter(|s| s.is_fixed()).map(|s| s.tokens).sum::<u64>();
        let fitting = total(&added).min(charge.prompt().saturating_sub(fixed));
        share(&mut added, fitting);
        let room = charge.prompt() - fitting;
        let older = row.len();
        row.extend(response);
        let mut excess = total(&row).saturating_sub(room);
        for segment in row.iter_mut().filter(|segment| segment.kind == Kind::Reasoning) {
            let dropped = segment.tokens.min(excess);
            (segment.tokens, excess) = (segment.tokens - dropped, excess - dropped);
        }
        let start = row.iter().take_while(|segment| segment.is_fixed()).count();
        if excess <= total(&row[older..]) {
            truncate(&mut row, room);
        } else if excess <= total(&row[start..]) / SMALL_LOSS {
            let rest = total(&row[start..]) - excess;
            share(&mut row[start..], rest);
        } else {
            // What was read from the cache is still there. Of the rest nothing is known.
            let certain = charge.usage.cache_read.max(total(&row[..start]));
            truncate(&mut row, certain.min(room));
        }
        row.push(Segment::new(Kind::Remainder, room - total(&row)));
        row.extend(estimates(added));
        row
    }

    /// Notes a compaction, and places its request if only the session's totals hold that.
    fn compact(&mut self, thread: &mut Thread<'a>, unlisted: bool, keeps_last: bool) {
        let Some(last) = thread.last else { return };
        let mut since = sent_back(last);
        since.append(&mut thread.waiting);
        if keeps_last {
            thread.waiting = std::mem::take(&mut since);
        }
        let again = std::mem::replace(&mut thread.compacted, true);
        let pool = self.unlisted.get_mut(last.model.as_str());
        let Some(pool) = pool.filter(|_| unlisted && !again) else { return };
        since.push(Segment::new(Kind::Client, (ASKING_FOR_SUMMARY as f64 * self.scale) as u64));
        // Its share among the compactions, but no more than it can have been: titles and
        // suggestions are in the same sum.
        let due = pool.fraction(thread.prompt, self.compacted).prompt();
        // A summary that does not satisfy Claude Code is asked for again.
        let expected = thread.prompt + total(&since);
        let attempts = ((due + expected / 4) / expected).clamp(1, MOST_ATTEMPTS);
        let prompt = due.min(attempts * (expected + total(&since)));
        self.compacted = self.compacted.saturating_sub(thread.prompt);
        let charge = pool.fraction(prompt, pool.prompt()).divided(attempts);
        let Some(growth) = charge.prompt().checked_sub(thread.prompt) else { return };
        *pool = (0..attempts).fold(*pool, |pool, _| pool.beyond(charge));
        share(&mut since, growth);
        for _ in 0..attempts {
            let (model, joined) = (last.model.clone(), std::mem::take(&mut since));
            let step = Step { model, charge, unlisted: true, joined, ..Step::default() };
            self.push(thread, Step { at: last.at, thread: last.thread.clone(), ..step });
        }
    }

    /// The first prompt after a compaction.
    fn reopen(&self, thread: &Thread, mut added: Vec<Segment>, prompt: u64) -> Vec<Segment> {
        let mut row: Vec<Segment> = self.row(thread).filter(|s| s.is_fixed()).map(kept).collect();
        truncate(&mut row, prompt);
        let room = prompt - total(&row);
        // The reminders that come again were estimated in the first prompt too. That error is in
        // the size of the system prompt and cancels here, so what is left is the best figure for
        // the results that were kept.
        let (mut results, others): (Vec<_>, Vec<_>) =
            added.iter().cloned().partition(|segment| segment.kind == Kind::Result);
        let (left, expected) = (room.saturating_sub(total(&others)), total(&results));
        if expected > 0 && (expected * 2 / 3..expected * 3 / 2).contains(&left) {
            share(&mut results, left);
            added = [others, results].concat();
        } else {
            let fitting = total(&added).min(room);
            share(&mut added, fitting);
        }
        row.push(Segment::new(Kind::Summary, room.saturating_sub(total(&added))));
        row.extend(estimates(added));
        truncate(&mut row, prompt);
        row
    }

    fn row(&self, thread: &Thread) -> impl Iterator<Item = &Segment> {
        thread.steps.iter().flat_map(|index| &self.steps[*index].joined)
    }

    fn push(&mut self, thread: &mut Thread, mut step: Step) {
        step.joined
            .retain(|segment| segment.tokens > 0 || (segment.call.is_some() && !segment.kept));
        if step.reset.is_some() {
            thread.steps.clear();
        }
        thread.prompt = step.charge.prompt();
        thread.steps.push(self.steps.len());
        self.steps.push(step);
    }

    /// What the compactions have left of the unlisted charges goes back to their dates.
    fn finish(mut self, sums: &[Unlisted<'a>]) -> Timeline {
        let last = self.steps.iter().filter_map(|step| step.at).max();
        for (index, Unlisted { model, charge, at }) in sums.iter().enumerate() {
            let rest = sums[index..].iter().filter(|sum| sum.model == *model);
            let pool = self.unlisted.get_mut(model).expect("every sum was pooled");
            let charge = pool.fraction(charge.prompt(), rest.map(|sum| sum.charge.prompt()).sum());
            *pool = pool.beyond(charge);
            self.steps.extend((charge != Charge::default()).then(|| Step {
                at: at.or(last),
                model: (*model).to_owned(),
                thread: Some("unlisted".into()),
                charge,
                unlisted: true,
                reset: Some(Reset::Unlisted),
                joined: vec![Segment::new(Kind::Unlisted, charge.prompt())],
                ..Step::default()
            }));
        }
        Timeline { steps: self.steps }
    }
}

/// What the next prompt holds of a response. Reasoning is sent back only if it was stored, and
/// that takes at least a byte for each token.
fn sent_back(response: &Request) -> Vec<Segment> {
    let (reasoning, rest) = split_output(response);
    vec![Segment::new(Kind::Reasoning, reasoning), Segment::new(Kind::Output, rest)]
}

fn split_output(response: &Request) -> (u64, u64) {
    let output = response.charge.usage.output;
    if response.reasoning == 0 && response.reasoning_bytes > 0 {
        // The provider did not count it apart, so any of the response may turn out to be reasoning.
        return (output, 0);
    }
    let reasoning = response.reasoning.min(output);
    (if response.reasoning_bytes >= reasoning { reasoning } else { 0 }, output - reasoning)
}

/// How the provider's counts compare with our sizes, over the requests that simply grew.
fn scale(session: &Session) -> f64 {
    /// Tokens taken to have matched beforehand, so that a few small additions decide little.
    const PRIOR: u64 = 200;
    let (mut counted, mut sized) = (PRIOR, PRIOR);
    for [last, next] in session.requests.array_windows() {
        let (reasoning, rest) = split_output(last);
        let grown = next.charge.prompt().saturating_sub(last.charge.prompt() + reasoning + rest);
        let size = next.added.iter().map(|added| added.size).sum::<crate::sessions::Size>();
        let text = grown.saturating_sub(size.images);
        if last.thread == next.thread
            && !size.opaque
            && (size.text / 3..size.text * 3).contains(&text)
        {
            (counted, sized) = (counted + text, sized + size.text);
        }
    }
    counted as f64 / sized as f64
}

/// The sum of the prompts that went before the session's own unlisted compactions.
fn compacted(session: &Session) -> u64 {
    let compacts = |added: &[Addition]| {
        added.iter().any(|a| matches!(a.source, Source::Compaction { listed: false, .. }))
    };
    let (mut prompts, mut sum) = (HashMap::new(), 0);
    for request in session.requests.iter().filter(|request| request.complete) {
        let before = prompts.insert(request.thread.as_deref(), request.charge.prompt());
        sum += before.filter(|_| !request.inherited && compacts(&request.added)).unwrap_or(0);
    }
    sum + prompts.get(&None).filter(|_| compacts(&session.pending)).unwrap_or(&0)
}
