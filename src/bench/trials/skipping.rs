//! Why a method cannot take a task, found out once for each host and before anything is spent.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use tokio::sync::Mutex;
use url::Url;

use super::Sites;
use super::task::Task;
use crate::bench::Runner;
use crate::bench::client::MeteredClient;
use base::address::{self, is_private_host};
use base::ledger::Outcome;
use base::method_names::mcp_twin_of;
use server::BYPASSES_PROXY;
use server::methods::{ClientTool, Mode, Route, Spec};
use sys::scratch;

/// `None` where the method can take tasks there.
#[derive(Default)]
pub(super) struct SkipReasons(Mutex<HashMap<MethodAndHost, Option<String>>>);

/// A task for a search has no host.
type MethodAndHost = (String, Option<String>);

impl SkipReasons {
    pub(super) async fn find(
        &self,
        task: &Task,
        method: &Spec,
        sites: &Sites,
        runner: &Runner<'_>,
    ) -> Result<Option<String>> {
        let url = sites.start(task);
        let url = url.as_ref();
        if let Some(reason) = unsuited(task, method, url) {
            return Ok(Some(reason));
        }
        let mut known = self.0.lock().await;
        let unknown = match known.entry((method.name.clone(), url.map(address::authority))) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(unknown) => unknown,
        };
        let missing = || method.installed().err().map(|missing| missing.to_string());
        let reason = match (method.barred_by(&runner.gateway, url).or_else(missing), url) {
            (None, Some(url)) => refusal(task, method, url, sites, runner).await?,
            (reason, _) => reason,
        };
        Ok(unknown.insert(reason).clone())
    }

    /// Takes what only a trial could show, so that no other is paid for.
    pub(super) async fn learn(&self, method: &Spec, url: Option<&Url>, reason: &str) {
        let place = (method.name.clone(), url.map(address::authority));
        self.0.lock().await.insert(place, Some(reason.to_owned()));
    }
}

/// What the task and its address alone tell.
fn unsuited(task: &Task, method: &Spec, url: Option<&Url>) -> Option<String> {
    match (method.client_tool, url) {
        (Some(ClientTool::Search), _) if task.is_local() || task.serve.is_some() => Some(
            "a search cannot find the practice site or a saved page, nor a task's own app".into(),
        ),
        (Some(ClientTool::Search), None) => None,
        (_, None) => Some(format!("the task has no `url`, and {} cannot search", method.name)),
        (tool, Some(url)) => Some(tool?.cannot_open(url)?.into()),
    }
}

/// Tries the page with a tool whose ways only a try can show: what its own guard lets through,
/// or whether it heeds the proxy.
async fn refusal(
    task: &Task,
    method: &Spec,
    url: &Url,
    sites: &Sites,
    runner: &Runner<'_>,
) -> Result<Option<String>> {
    let has_own_guard = method.route != Route::Proxied && is_private_host(url);
    if !(has_own_guard || method.may_bypass_proxy && runner.gateway.is_replay()) {
        return Ok(None);
    }
    // A program has the same guard in the shell as in our server, where trying it is free.
    let served = match mcp_twin_of(&method.name).filter(|_| method.mode == Mode::Client) {
        Some(twin) => runner.registry.select(Mode::Serve, &[twin])?[0],
        None => method,
    };
    let (scratch, policy) = (scratch::folder()?, sites.policy(task, runner));
    let server = runner.server_with_ledger(served, &policy, &scratch.path().join("ledger"))?;
    let client = MeteredClient::start(served, &server).await?;
    let reply = client.open(url).await;
    client.shut_down().await;
    let call = reply?.call;
    if !has_own_guard {
        return Ok(call.reason.filter(|reason| reason == BYPASSES_PROXY));
    }
    let advice = if task.on_practice_site() {
        "; publish the site with `site --export` and pass --site-url"
    } else {
        ""
    };
    Ok((call.outcome == Outcome::Refused)
        .then(|| format!("{} does not open private addresses{advice}", method.name)))
}
