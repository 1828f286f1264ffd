//! The metered path: every call to a method gets its deadline, its verdict and its paging here.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use itertools::Itertools;
use parking_lot::Mutex;
use rmcp::model::{JsonObject, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::block_in_place;
use url::Url;

use super::admission::Admission;
use super::capacity::CallQueue;
use crate::mcp::paging::{Further, PagingTools, PartCache, Served};
use crate::meter::{Verdict, judge};
use crate::methods::{
    Failure, Method, Open, PerClient, Reply, Setup, Spec, arguments, define, own_tool,
};
use base::address;
use base::ledger::{Outcome, Purpose};
use base::text::{Named, Secrets, plural, squeeze};
use net::Policy;
use sys::memory::{self, KeptProcesses};

/// The bytes of a page that is not worth handing the worker's other tasks to a new thread for.
const QUICK_TO_JUDGE: usize = 256_000;

/// The attached methods, and which tool belongs to which.
pub struct Toolbox {
    pub setup: Setup,
    methods: Vec<Arc<Attached>>,
    routes: Mutex<HashMap<String, ToolRoute>>,
    /// Its receivers are woken when a listing differs from the one before.
    last_listed: watch::Sender<Listing>,
}

/// Each method's name and tools.
pub(super) type Listing = Vec<(String, Vec<Tool>)>;

struct Attached {
    spec: Spec,
    method: Box<dyn Method>,
    cache: PerClient<Mutex<PartCache>>,
    admission: Admission,
    queue: CallQueue,
    processes: KeptProcesses,
}

/// Where a tool's name leads.
#[derive(Clone)]
pub(super) struct ToolRoute {
    attached: Arc<Attached>,
    target: ToolTarget,
    /// As the client was given it.
    definition: Tool,
}

#[derive(Clone)]
enum ToolTarget {
    /// The method's own name for the tool.
    Tool(String),
    Paging,
    /// Stands in for the tools of a method that could not list them, to tell the model why.
    Broken(Failure),
}

/// One reply, ready to be counted and sent.
pub(super) struct ToolAnswer {
    pub served: Served,
    pub purpose: Purpose,
    /// All of the method's reply but its text.
    pub rest: Reply,
}

#[derive(Deserialize, JsonSchema)]
struct NextPart {
    cursor: Option<String>,
}

impl Toolbox {
    pub fn new(specs: &[&Spec], setup: Setup, part_bytes: usize) -> Self {
        let attach = |(&spec, queue): (&&Spec, CallQueue)| {
            let tools = PagingTools {
                next_part: spec.paging_tool(),
                open: spec.open.clone(),
                read_on: spec.read_on.clone(),
            };
            let cache =
                PerClient::new(move || Mutex::new(PartCache::new(tools.clone(), part_bytes)));
            let policy = Arc::new(Policy { own_model: spec.own_model, ..(*setup.policy).clone() });
            let method = (spec.start)(Setup { policy, ..setup.clone() });
            Arc::new(Attached {
                spec: spec.clone(),
                method,
                cache,
                admission: Admission::default(),
                queue,
                processes: KeptProcesses::default(),
            })
        };
        Self {
            methods: specs.iter().zip(CallQueue::for_methods(specs.len())).map(attach).collect(),
            routes: Mutex::default(),
            last_listed: watch::Sender::default(),
            setup,
        }
    }

    pub(super) async fn list(&self) -> Listing {
        let lists =
            self.methods.iter().map(|it| it.processes.during(self.guarded(it.method.tools())));
        let lists = futures::future::join_all(lists).await;
        let mut routes = HashMap::new();
        let mut listed = Vec::new();
        for (attached, tools) in self.methods.iter().zip(lists) {
            let mut tools = attached.entries(tools);
            for (tool, target) in &mut tools {
                if routes.contains_key(tool.name.as_ref()) {
                    tool.name = own_tool(&attached.spec.name, &tool.name).into();
                }
                let route = ToolRoute {
                    attached: attached.clone(),
                    target: target.clone(),
                    definition: tool.clone(),
                };
                routes.insert(tool.name.to_string(), route);
            }
            let tools = tools.into_iter().map(|(tool, _)| tool).collect();
            listed.push((attached.spec.name.clone(), tools));
        }
        *self.routes.lock() = routes;
        self.last_listed.send_if_modified(|last| {
            let before = std::mem::replace(last, listed.clone());
            !before.is_empty() && before != listed
        });
        listed
    }

    /// Why a method could not list its tools, if one could not.
    pub(super) fn broken(&self) -> Option<Failure> {
        self.routes.lock().values().find_map(|route| match &route.target {
            ToolTarget::Broken(failure) => Some(failure.clone()),
            _ => None,
        })
    }

    /// For one client to learn that the tools have really changed. Playwright says that they have
    /// whenever it starts a browser, and a needless notice could cost the client its prompt cache.
    pub(super) fn changes(&self) -> watch::Receiver<Listing> {
        self.last_listed.subscribe()
    }

    pub(super) async fn route(&self, tool: &str) -> Result<ToolRoute, String> {
        // Claude Code restarts a crashed server without listing its tools again.
        if self.routes.lock().is_empty() {
            self.list().await;
        }
        let routes = self.routes.lock();
        let unknown = || {
            format!("there is no tool `{tool}`; call one of {}", routes.keys().sorted().join(", "))
        };
        routes.get(tool).cloned().ok_or_else(unknown)
    }

    /// Runs a call until it ends, its time is up, or `cancelled` resolves with the reason. It must
    /// run within [`ToolRoute::processes`].
    pub(super) async fn call(
        &self,
        route: &ToolRoute,
        given: JsonObject,
        cancelled: impl Future<Output = &'static str>,
    ) -> ToolAnswer {
        let Attached { spec, method, cache, admission, queue, .. } = &*route.attached;
        let cache = cache.current();
        let (opens_page, gateway) = (given.contains_key("url"), &self.setup.gateway);
        let asked = given.get("url").and_then(|url| address::parse(url.as_str()?).ok());
        let admitted = async |tool, given| {
            admission.check(spec, &**method, gateway, &given).await?;
            method.call(tool, given).await
        };
        // The deadline and the memory limit start with the call's turn.
        let limited = async |tool, given| {
            let (_turn, most) = (queue.turn().await, self.setup.max_memory_mb);
            tokio::select! {
                reply = self.guarded(admitted(tool, given)) => reply,
                () = memory::grows_by(most) => Err(Failure::error(format!(
                    "the tool's memory grew past the limit of {most} MB (--max-memory)"
                ))),
            }
        };
        let call = match &route.target {
            ToolTarget::Tool(tool) => Ok((tool.as_str(), given)),
            ToolTarget::Broken(failure) => Err(failure.clone()),
            ToolTarget::Paging => {
                let further = |next: NextPart| {
                    cache.lock().further(next.cursor.as_deref()).map_err(Failure::error)
                };
                match arguments(given).and_then(further) {
                    Ok(Further::Part(served)) => {
                        let (purpose, rest) = (Purpose::Paging, Reply::default());
                        return ToolAnswer { served, purpose, rest };
                    }
                    Ok(Further::View(tool, given)) => Ok((tool, given)),
                    Err(failure) => Err(failure),
                }
            }
        };
        let is_paging = call.is_err() && matches!(route.target, ToolTarget::Paging);
        let reply = match call {
            Ok((tool, given)) => tokio::select! {
                reply = limited(tool, given) => reply,
                reason = cancelled => Err(Failure::error(reason)),
            },
            Err(failure) => Err(failure),
        };
        let mut reply = reply.unwrap_or_else(|it| it.with_example(&route.definition).into());
        reply.asked = reply.asked.or(asked);
        let verdict = match reply.verdict.take() {
            Some(verdict) => verdict,
            None if reply.is_page => {
                let judged = || judge(&reply.text, spec.format, reply.arrival());
                if reply.text.len() > QUICK_TO_JUDGE { block_in_place(judged) } else { judged() }
            }
            None => Verdict::OK,
        };
        let verdict = if gateway.is_replay() { replayed(verdict, &mut reply) } else { verdict };
        let verdict = without_secrets(verdict, spec, reply.asked.as_ref());
        let text = explained(std::mem::take(&mut reply.text), &verdict);
        let purpose = match (is_paging, reply.is_page || opens_page) {
            (true, _) => Purpose::Paging,
            (_, true) => Purpose::Page,
            _ => Purpose::Other,
        };
        ToolAnswer { served: cache.lock().first(text, verdict), purpose, rest: reply }
    }

    /// A panic would leave the client waiting for ever, so it becomes a failure, as a hang does.
    async fn guarded<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let deadline = self.setup.deadline;
        match tokio::time::timeout(deadline, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(Failure::ours("a bug in agent-bench ended the call")),
            Err(_) => Err(Failure::error(format!(
                "timed out after {} s (--call-timeout)",
                deadline.as_secs_f64()
            ))),
        }
    }
}

impl Attached {
    fn entries(&self, tools: Result<Vec<Tool>, Failure>) -> Vec<(Tool, ToolTarget)> {
        let tools = match tools {
            Ok(tools) => tools,
            Err(failure) => {
                let notice = define::<Open>(&self.spec.open, &format!("Unavailable: {failure}"));
                return vec![(notice, ToolTarget::Broken(failure))];
            }
        };
        let paging = define::<NextPart>(
            self.spec.paging_tool(),
            "Get a further part of a long reply, without fetching again.",
        );
        let own = tools.into_iter().map(|tool| (tool.clone(), ToolTarget::Tool(tool.name.into())));
        let can_be_long = self.spec.name != super::session_usage::NAME;
        own.chain(can_be_long.then_some((paging, ToolTarget::Paging))).collect()
    }
}

impl ToolRoute {
    pub(super) fn processes(&self) -> &KeptProcesses {
        &self.attached.processes
    }

    pub(super) fn spec(&self) -> &Spec {
        &self.attached.spec
    }
}

/// The verdict on a page from an archive. One that stayed empty without some of its scripts or
/// data is a miss, and no fault of the method.
fn replayed(verdict: Verdict, Reply { metrics, .. }: &mut Reply) -> Verdict {
    metrics.wire_bytes = None;
    if verdict.outcome != Outcome::Empty || metrics.misses.resources == 0 {
        return verdict;
    }
    metrics.misses.pages = 1;
    let lacking = plural(metrics.misses.resources as usize, "file");
    Verdict::new(
        Outcome::Error,
        format!("the page is empty: it needs {lacking} not in the recording"),
    )
}

/// A failing tool may quote its command line, and so the secrets of the command and of the address.
fn without_secrets(verdict: Verdict, spec: &Spec, asked: Option<&Url>) -> Verdict {
    let hide = |reason: String| {
        Secrets::of(&asked, &[]).unwrap_or_default().hide(&spec.secrets.hide(&reason))
    };
    Verdict { reason: verdict.reason.map(hide), ..verdict }
}

/// Puts the reason for a failure first, since Codex does not tell its model that a call failed.
fn explained(text: String, verdict: &Verdict) -> String {
    let Some(reason) = &verdict.reason else { return text };
    let line = format!("[{}: {}]", verdict.outcome.name(), squeeze(reason));
    if text.trim().is_empty() { line } else { format!("{line}\n{text}") }
}
