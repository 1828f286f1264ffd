//! The practice site as a run uses it: served on loopback, or exported to a public address.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use base::address;
use net::AllowedHost;
use results::TypedUrl;
use site::Site;

pub(crate) const DEFAULT_SEED: u64 = 1;

pub(crate) struct ServedSite {
    base: Url,
    server: Option<AbortOnDropHandle<std::io::Result<()>>>,
}

impl ServedSite {
    /// Serves `router` until dropped. Port 0 picks a free one.
    pub(crate) async fn serve(router: axum::Router, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
        let base = Url::parse(&format!("http://{}/", listener.local_addr()?))?;
        let server = tokio::spawn(async { axum::serve(listener, router).await });
        Ok(Self { base, server: Some(AbortOnDropHandle::new(server)) })
    }

    /// Serves the site, unless it is published at `exported`.
    pub(crate) async fn open(site: &Site, exported: Option<&TypedUrl>) -> Result<Self> {
        let Some(TypedUrl(base)) = exported else { return Self::serve(site.router(), 0).await };
        let base = address::parse(&format!(
            "{}/",
            base.trim_end_matches("index.html").trim_end_matches('/')
        ));
        Ok(Self { base: base.context("--site-url")?, server: None })
    }

    pub(crate) fn base(&self) -> &Url {
        &self.base
    }

    pub(crate) fn is_local(&self) -> bool {
        self.server.is_some()
    }

    /// Its host, if we serve it.
    pub(crate) fn own_host(&self) -> Option<AllowedHost> {
        AllowedHost::of(&self.base).filter(|_| self.is_local())
    }

    /// The address of a task's `url`, which may be a path on this site.
    pub(crate) fn locate(&self, url: &str) -> Result<Url> {
        Ok(if url.starts_with('/') {
            self.base.join(&format!(".{url}"))?
        } else {
            address::parse(url)?
        })
    }
}
