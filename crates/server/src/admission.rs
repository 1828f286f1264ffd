//! Keeping a method from going live in a replay, or to a site without the login that the others have.

use rmcp::model::JsonObject;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::methods::{Failure, Method, Reply, Spec};
use base::address;
use net::{Gateway, PROBE_HOST};

/// The reason in the ledger for a user's tool that was found to pay the proxy no heed.
pub const BYPASSES_PROXY: &str = "the tool does not go through the proxy, so it cannot replay";

/// What has been found out about one method.
#[derive(Default)]
pub(super) struct Admission {
    keeps_to_proxy: OnceCell<bool>,
}

impl Admission {
    /// Refuses a call that the method must not make.
    pub(super) async fn check(
        &self,
        spec: &Spec,
        method: &dyn Method,
        gateway: &Gateway,
        given: &JsonObject,
    ) -> Result<(), Failure> {
        let page =
            given.get("url").and_then(Value::as_str).and_then(|url| address::parse(url).ok());
        if let Some(reason) = spec.barred_by(gateway, page.as_ref()) {
            return Err(Failure::refused(reason));
        }
        if !(spec.may_bypass_proxy && gateway.is_replay()) {
            return Ok(());
        }
        spec.installed()?;
        let keeps_to_proxy = self.keeps_to_proxy.get_or_init(|| probe(spec, method)).await;
        if *keeps_to_proxy { Ok(()) } else { Err(Failure::refused(BYPASSES_PROXY)) }
    }
}

/// Sends the tool to a host that does not exist, over HTTP and HTTPS, since a tool may heed the
/// proxy for only one of them. Only through the proxy can it be told of a miss.
async fn probe(spec: &Spec, method: &dyn Method) -> bool {
    for scheme in ["http", "https"] {
        let page =
            JsonObject::from_iter([("url".into(), json!(format!("{scheme}://{PROBE_HOST}/")))]);
        let reply = method.call(&spec.open, page).await.unwrap_or_else(Reply::from);
        if reply.metrics.misses.pages == 0 {
            return false;
        }
    }
    true
}
