//! Finding out whether a method works at all, on a page where nothing else can be at fault.

use std::sync::Arc;

use anyhow::{Context, Result};
use rmcp::model::JsonObject;
use serde_json::json;

use super::practice::ServedSite;
use super::saved;
use net::{AllowedHost, Policy, WARM_UP_PATH};
use server::methods::{Mode, Route, Setup, Spec, Work};

/// Has the method open a blank page of ours on loopback. One that cannot be sent there, or that
/// would pay a model for it, only has its programs asked for their versions.
pub(crate) async fn try_out(method: &Spec) -> Result<()> {
    let is_local = method.mode == Mode::Serve && method.route == Route::Proxied;
    if !is_local || method.own_model || method.work == Work::Api {
        return Ok(method.starts().await?);
    }
    let site = ServedSite::serve(saved::router(std::iter::empty()), 0).await?;
    let allowed = Vec::from_iter(AllowedHost::of(site.base()));
    let setup =
        Setup::new(Policy { allowed, allowed_only: true, ..Policy::default() }, Arc::default());
    let page = JsonObject::from_iter([("url".into(), json!(site.locate(WARM_UP_PATH)?))]);
    let (deadline, started) = (setup.deadline, (method.start)(setup));
    let opened = tokio::time::timeout(deadline, started.call(&method.open, page)).await;
    Ok(opened.context("it did not open a blank page in time")?.map(drop)?)
}
