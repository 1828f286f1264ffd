//! Which hosts a tool may reach. Pure functions: the caller resolves names.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};
use url::{Host, Url};

use super::model_hosts::ModelHosts;
use base::address::{authority, is_private_host, is_public};

/// Public addresses and the allowed hosts are open; everything else is refused.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub allowed: Vec<AllowedHost>,
    /// Refuse public addresses too.
    pub allowed_only: bool,
    /// Sites that we serve ourselves. They are the same each time but for their ports, so a replay
    /// leaves them live.
    pub own_sites: Vec<AllowedHost>,
    /// The tool calls a model of its own, which it must reach in a replay too.
    pub own_model: bool,
    /// The proxy is all that we see of the tool, so it opens and keeps every page.
    pub is_watched: bool,
    /// Set by [`Self::for_web_fetch`]: the hosts of the client's model.
    pub web_fetch: Option<ModelHosts>,
}

/// Why an address is not opened. The first two hold its `host:port`.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0} is a private address; the user can allow it with --allow-host {0}")]
    Private(String),
    #[error("{0} is not among the allowed hosts")]
    NotAllowed(String),
    #[error("{0}")]
    Other(String),
}

impl Policy {
    /// WebFetch shares its proxy with the rest of Claude Code, which must reach its model, also at
    /// these addresses. It also asks for every page over HTTPS.
    pub fn for_web_fetch(self, model_urls: &[String]) -> Self {
        let hosts = ModelHosts::from_environment(&[]).with(model_urls);
        Self { own_model: true, web_fetch: Some(hosts), ..self }
    }

    pub(super) fn is_clients_model(&self, url: &Url) -> bool {
        self.web_fetch.as_ref().is_some_and(|hosts| hosts.contains(url))
    }

    pub(crate) fn allows(&self, url: &Url) -> bool {
        self.is_clients_model(url)
            || self.is_own_site(url)
            || self.allowed.iter().any(|allowed| allowed.covers(url))
    }

    pub(crate) fn is_own_site(&self, url: &Url) -> bool {
        self.own_sites.iter().any(|site| site.covers(url))
    }

    /// Judges a URL by its host as written, and by the addresses that it is known to resolve to.
    pub fn check(&self, url: &Url, addresses: &[IpAddr]) -> Result<(), Refusal> {
        let target = authority(url);
        if self.allows(url) {
            Ok(())
        } else if is_private_host(url) || addresses.iter().any(|address| !is_public(*address)) {
            Err(Refusal::Private(target))
        } else if self.allowed_only {
            Err(Refusal::NotAllowed(target))
        } else {
            Ok(())
        }
    }
}

/// `HOST` or `HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct AllowedHost {
    host: Host,
    port: Option<u16>,
}

impl AllowedHost {
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: url.host()?.to_owned(), port: url.port_or_known_default() })
    }

    pub(super) fn has_port(&self) -> bool {
        self.port.is_some()
    }

    pub(super) fn covers(&self, url: &Url) -> bool {
        url.host().is_some_and(|host| host.to_owned() == self.host)
            && self.port.is_none_or(|port| Some(port) == url.port_or_known_default())
    }
}

impl FromStr for AllowedHost {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || format!("`{text}` is not HOST or HOST:PORT");
        if text.contains("://") {
            return Url::parse(text).ok().as_ref().and_then(Self::of).ok_or_else(bad);
        }
        if let Ok(address) = text.parse() {
            return Ok(Self { host: Host::Ipv6(address), port: None });
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => {
                (host, Some(port.parse().map_err(|_| bad())?))
            }
            _ => (text, None),
        };
        Ok(Self { host: Host::parse(host).map_err(|_| bad())?, port })
    }
}

impl fmt::Display for AllowedHost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(policy: &Policy, url: &str) -> bool {
        policy.check(&Url::parse(url).unwrap(), &[]).is_ok()
    }

    #[test]
    fn private_addresses_are_refused_in_every_spelling() {
        let hosts = "127.0.0.1 2130706433 0x7f.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 \
                     169.254.169.254 100.64.0.1 [::1] [::] [fd00::1] [fe80::1] [::ffff:10.0.0.1] \
                     localhost LOCALHOST. app.localhost printer.local intranet";
        for host in hosts.split_whitespace() {
            assert!(!passes(&Policy::default(), &format!("http://{host}/")), "{host}");
        }
        for host in ["example.com", "172.32.0.1", "[2606:4700::1]"] {
            assert!(passes(&Policy::default(), &format!("http://{host}/")), "{host}");
        }
    }

    #[test]
    fn one_private_address_behind_a_public_name_is_enough() {
        let url = Url::parse("https://example.com/").unwrap();
        let addresses = ["93.184.216.34".parse().unwrap(), "10.0.0.1".parse().unwrap()];
        assert!(Policy::default().check(&url, &addresses[..1]).is_ok());
        assert!(Policy::default().check(&url, &addresses).is_err());
    }

    #[test]
    fn an_allowance_covers_its_port_or_all_ports() {
        let allowed = ["127.0.0.1:80", "LocalHost", "::1"].map(|host| host.parse().unwrap());
        let policy = Policy { allowed: allowed.into(), allowed_only: true, ..Policy::default() };
        assert!(passes(&policy, "http://127.0.0.1/"));
        assert!(passes(&policy, "http://localhost:9/"));
        assert!(passes(&policy, "http://[::1]:9/"));
        assert!(!passes(&policy, "http://127.0.0.1:81/"));
        assert!(!passes(&policy, "http://example.com/"));
    }
}
