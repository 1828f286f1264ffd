//! The sums over one client's sessions that findings are drawn from.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::{LONGEST_NAME, file_name};
use super::probes::{BEFORE_PAUSES, LARGE, LIMITS, Probe, RequestScope};
use crate::account::Account;
use crate::accounting::{Change, Effect, SegmentKind};
use crate::sessions::clients::ToolKind;
use crate::sessions::{Client, ClientRef, MissCause, Origin, ToolCall, server_of};
use crate::{By, WasteKind};
use base::text::shortened;

#[derive(Default)]
pub(crate) struct Evidence {
    pub(super) client: ClientRef,
    /// Those that changed some request.
    pub(super) probes: BTreeMap<Probe, Probed>,
    /// Misses of a cache that was still warm, by their cause and the session's name for people.
    pub(super) misses: BTreeMap<MissCause, BTreeMap<String, Spent>>,
    /// The misses after a pause of main conversations longer than [`BEFORE_PAUSES`].
    pub(super) long_pauses: Spent,
    /// The requests whose prompt is longer than each of [`LIMITS`].
    pub(super) long: [Spent; LIMITS.len()],
    /// Large results that a client's limit reaches, by their tool and their command, the name of their file or their host.
    pub(super) large: BTreeMap<(String, String), Spent>,
    /// With the tokens that were added.
    pub(super) added: BTreeMap<Origin, (Spent, u64)>,
    /// The largest fixed prompt in each project.
    pub(super) openings: BTreeMap<String, u64>,
    /// What could have been avoided, by command or tool. The refused are not among the failed.
    pub(super) waste: BTreeMap<WasteKind, BTreeMap<String, Spent>>,
    pub(super) refused: BTreeMap<String, Spent>,
    /// By kind.
    pub(super) subagents: BTreeMap<String, Work>,
    pub(super) called_servers: BTreeSet<String>,
}

/// A probe's effect, and where that lies.
#[derive(Default)]
pub(super) struct Probed {
    pub effect: Effect,
    /// The largest saving in one session, and its name for people.
    pub best_session: (f64, String),
    /// The sessions and the saving in each project.
    pub projects: BTreeMap<String, Spent>,
}

/// So many things, and what they cost.
#[derive(Default, Clone, Copy, derive_more::AddAssign)]
pub(super) struct Spent {
    pub count: usize,
    pub usd: f64,
}

#[derive(Default)]
pub(super) struct Work {
    pub usd: f64,
    pub calls: usize,
    pub lookups: usize,
    pub edits: usize,
}

fn one(usd: f64) -> Spent {
    Spent { count: 1, usd }
}

impl Evidence {
    pub(crate) fn add(&mut self, account: &Account) {
        self.client = account.row.agent;
        let (session, project) = (account.row.label(), account.row.project.as_ref());
        for (probe, effect) in account.probes.iter().filter(|(_, effect)| effect.requests > 0) {
            let probed = self.probes.entry(probe.clone()).or_default();
            probed.effect += *effect;
            if effect.saving_usd > probed.best_session.0 {
                probed.best_session = (effect.saving_usd, session.clone());
            }
            if let Some(project) = project {
                *probed.projects.entry(project.clone()).or_default() += one(effect.saving_usd);
            }
        }
        for miss in account.misses.iter().filter(|miss| miss.is_avoidable) {
            let sessions = self.misses.entry(miss.cause).or_default();
            *sessions.entry(format!("“{}”", shortened(&session, LONGEST_NAME - 2))).or_default() +=
                one(miss.extra_usd.unwrap_or(0.0));
        }
        for request in account.waste.iter() {
            let sources = match request.kind {
                // The user may refuse a plan or a question, and that is an answer.
                WasteKind::Failed if request.call.refused && is_question(&request.call.name) => {
                    continue;
                }
                WasteKind::Failed if request.call.refused => &mut self.refused,
                // Nor can the user mend the client's own tools.
                WasteKind::Failed
                    if request.call.subject.command.is_none()
                        && server_of(&request.call.name).is_none() =>
                {
                    continue;
                }
                kind => self.waste.entry(kind).or_default(),
            };
            *sources.entry(request.source().into()).or_default() +=
                one(request.wasted.avoidable_usd);
        }
        self.add_requests(account);
        self.add_texts(account);
    }

    fn add_requests(&mut self, account: &Account) {
        let mut extra = account.misses.iter().map(|miss| miss.extra_usd.unwrap_or(0.0));
        for request in &account.statement.requests {
            let (turn, usd) = (request.turn, request.amount.usd);
            let extra = turn.cache_miss.and_then(|miss| Some((miss.cause, extra.next()?)));
            if let Some((MissCause::Idle, extra)) =
                extra.filter(|_| turn.charge.prompt() > BEFORE_PAUSES && !turn.by_subagent)
            {
                self.long_pauses += one(extra);
            }
            let passed =
                LIMITS.iter().zip(&mut self.long).filter(|(it, _)| turn.charge.prompt() > **it);
            passed.filter(|_| turn.is_in_conversation()).for_each(|(_, long)| *long += one(usd));
            if let Some(kind) = &turn.labels.subagent {
                let work = self.subagents.entry(kind.to_string()).or_default();
                work.usd += usd;
                turn.working_calls().for_each(|call| work.add(call, &self.client));
            }
        }
    }

    fn add_texts(&mut self, account: &Account) {
        let large = account.results.iter().filter(|it| it.delivery.delivered > Some(LARGE));
        for result in large.filter(|it| !it.call.is_some_and(ToolCall::is_printed_by_script)) {
            let (tool, spent) = (result.delivery.tool, one(result.delivery.amount.usd));
            let source = match result.source(None) {
                Some((By::File, path)) => file_name(&path).into(),
                Some((_, name)) => name,
                None => tool.into(),
            };
            *self.large.entry((tool.into(), source)).or_default() += spent;
        }
        for (origin, item) in account.statement.additions() {
            let (spent, tokens) = self.added.entry(origin.whole()).or_default();
            *spent += Spent { count: usize::from(!item.segment.kept), usd: item.amount().usd };
            *tokens += if item.segment.kept { 0 } else { item.segment.tokens };
        }
        if let Some((project, first)) =
            account.row.project.as_ref().zip(account.timeline.turns.first())
        {
            let fixed = first.joined.iter().filter(|it| it.origin.is_none());
            let fixed = fixed
                .filter(|it| matches!(it.kind, SegmentKind::System | SegmentKind::Definitions));
            let largest = self.openings.entry(project.clone()).or_default();
            *largest = fixed.map(|it| it.tokens).sum::<u64>().max(*largest);
        }
        let results = account.results.iter().map(|result| result.delivery.tool);
        let tools = account.calls().map(|call| call.name.as_str()).chain(results);
        self.called_servers.extend(tools.filter_map(server_of).map(str::to_owned));
    }

    pub(super) fn probed(&self, change: Change, scope: RequestScope) -> Option<&Probed> {
        self.probes.get(&Probe(change, scope))
    }
}

fn is_question(tool: &str) -> bool {
    ["AskUserQuestion", "ExitPlanMode"].contains(&tool)
}

impl Work {
    fn add(&mut self, call: &ToolCall, client: &Client) {
        let kind = client.kind_of(&call.name);
        self.calls += 1;
        self.lookups += usize::from(call.is_lookup(kind));
        self.edits += usize::from(matches!(kind, Some(ToolKind::Edit | ToolKind::Patch)));
    }
}
