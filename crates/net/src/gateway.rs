//! What all the proxies of a process do beyond passing requests on: record, replay and log in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use url::Url;

use super::archive::{Archive, IsBlockPage, Recorder};
use super::logins::{LoginSources, Logins};
use super::masking::{HiddenFrom, Masker};
use super::model_hosts::ModelHosts;
use super::tls::{self, Authority};
use super::{Policy, ProxyError, dial};
use base::address;
use base::files::replace_private;
use base::text::secrets::Found;
use sys::{Command, scratch};

/// A host that does not exist. A tool that is told under a replay that a page of it is not in the
/// recording has shown that it goes through the proxy.
pub const PROBE_HOST: &str = "agent-bench-probe.invalid";

/// What the user asked for.
#[derive(Default)]
pub struct GatewayOptions {
    pub record: Option<PathBuf>,
    pub replay: Option<PathBuf>,
    /// Find the pages of the archive that is replayed.
    pub lists_pages: bool,
    pub logins: LoginSources,
    /// What tools will be told to type or to open, and no recording may hold. A page may show one
    /// before its turn comes.
    pub secrets: Vec<Found>,
    /// Further environment variables that may hold the address of a model.
    pub model_variables: Vec<String>,
}

/// The default one does none of the three, and opens no HTTPS.
#[derive(Default)]
pub struct Gateway {
    pub(super) opener: Option<Arc<Opener>>,
    /// With [`GatewayOptions::lists_pages`].
    pub pages: Vec<Url>,
    /// The environment variables that hold logins.
    pub login_variables: Vec<String>,
    /// Holds the index and the [`Handover`], in the process that made them.
    folder: Option<TempDir>,
}

/// All that it takes to look into a request.
pub(super) struct Opener {
    pub recorder: Option<Recorder>,
    pub archive: Option<Archive>,
    pub is_block_page: IsBlockPage,
    pub logins: Mutex<Logins>,
    pub masker: Masker,
    pub authority: Authority,
    model_hosts: ModelHosts,
}

/// What a benchmark passes to the servers that it starts. It is a private file: an agent sees its
/// server's arguments and environment, and an archive is too large to index for every trial.
#[derive(Default, Serialize, Deserialize)]
struct Handover {
    recorder: Option<Recorder>,
    archive: Option<Archive>,
    logins: Logins,
    secrets: Vec<Found>,
    model_hosts: ModelHosts,
}

const HANDOVER: &str = "gateway.json";

/// What the proxy does with the requests to one host.
pub(super) enum Handling {
    /// Passes them on unread.
    Pass,
    /// Reads them, and the site's answers.
    Open(Arc<Opener>),
    /// Answers them from the archive.
    Replay(Arc<Opener>),
}

impl Gateway {
    pub fn open(options: GatewayOptions, is_block_page: IsBlockPage) -> Result<Self> {
        let GatewayOptions { record, replay, logins: sources, secrets, .. } = options;
        // A replay logs in nowhere, so a machine that only replays needs none of the secrets.
        let logins = if replay.is_some() { Logins::default() } else { sources.load()? };
        logins.expiry_notice().inspect(|expired| tracing::warn!("{expired}"));
        if record.is_none() && replay.is_none() && logins.is_empty() && !tls::has_users_roots() {
            return Ok(Self::default());
        }
        let folder = scratch::folder()?;
        let index = |path: PathBuf| {
            let indexed = Archive::index(&path, folder.path(), options.lists_pages);
            indexed.with_context(|| format!("cannot replay {}", path.display()))
        };
        let (archive, pages) = replay.map(index).transpose()?.unzip();
        let open = |path: PathBuf| {
            Recorder::open(&path).with_context(|| format!("cannot record to {}", path.display()))
        };
        let model_hosts = ModelHosts::from_environment(&options.model_variables);
        let handover = Handover {
            recorder: record.map(open).transpose()?,
            archive,
            logins,
            secrets,
            model_hosts,
        };
        replace_private(&folder.path().join(HANDOVER), &serde_json::to_vec(&handover)?)?;
        Ok(Self {
            opener: Some(handover.into_opener(is_block_page)?),
            pages: pages.unwrap_or_default(),
            login_variables: sources.variables(),
            folder: Some(folder),
        })
    }

    /// The file from which another process can [`Self::take_over`], if this one does anything.
    pub fn handover(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.path().join(HANDOVER))
    }

    pub fn take_over(file: &Path, is_block_page: IsBlockPage) -> Result<Self> {
        let handover: Handover = serde_json::from_slice(&std::fs::read(file)?)?;
        Ok(Self { opener: Some(handover.into_opener(is_block_page)?), ..Self::default() })
    }

    /// This one if it can open HTTPS, and else one that can and does nothing more.
    pub fn able_to_open(self: &Arc<Self>, is_block_page: IsBlockPage) -> Result<Arc<Self>> {
        if self.opener.is_some() {
            return Ok(self.clone());
        }
        let model_hosts = ModelHosts::from_environment(&[]);
        let opener = Handover { model_hosts, ..Handover::default() }.into_opener(is_block_page)?;
        Ok(Arc::new(Self { opener: Some(opener), ..Self::default() }))
    }

    /// The page that a request is for. WebFetch turns http into https, so it is offered our own
    /// sites that way, and the pages that were recorded without TLS.
    pub(super) fn page_meant(&self, url: Url, policy: &Policy) -> Url {
        let stands_for = |plain: &Url| {
            policy.is_own_site(plain) || self.has_recorded(plain) && !self.has_recorded(&url)
        };
        let plain = address::without_tls(&url).filter(|_| policy.web_fetch.is_some());
        plain.filter(stands_for).unwrap_or(url)
    }

    pub fn has_logins(&self) -> bool {
        self.opener.as_ref().is_some_and(|opener| !opener.logins.lock().is_empty())
    }

    pub fn logs_in_to(&self, url: &Url) -> bool {
        self.opener.as_ref().is_some_and(|opener| opener.logins.lock().covers(url))
    }

    /// Why a page must not be opened: the user's login to it is no longer valid.
    pub fn lost_login(&self, url: &Url) -> Option<String> {
        self.opener.as_ref()?.logins.lock().lost(url)
    }

    pub fn recorded_file(&self) -> Option<&Path> {
        Some(&self.opener.as_ref()?.recorder.as_ref()?.file)
    }

    pub fn replayed_file(&self) -> Option<&Path> {
        Some(&self.opener.as_ref()?.archive.as_ref()?.file)
    }

    pub fn is_replay(&self) -> bool {
        self.replayed_file().is_some()
    }

    pub(super) fn has_recorded(&self, page: &Url) -> bool {
        self.opener.iter().flat_map(|opener| &opener.archive).any(|archive| archive.has(page))
    }

    /// Checks a URL for a tool that may not keep to the proxy. A replay looks no name up.
    pub async fn admit(&self, url: &Url, policy: &Policy) -> Result<(), ProxyError> {
        if self.is_replay() { check_by_name(url, policy) } else { dial::admit(url, policy).await }
    }

    pub(super) fn handling(&self, url: &Url, policy: &Policy) -> Result<Handling, ProxyError> {
        let Some(opener) = self.opener.clone() else { return Ok(Handling::Pass) };
        let is_models = opener.model_hosts.contains(url) || policy.is_clients_model(url);
        Ok(if is_models && self.is_replay() && !policy.own_model {
            let host = url.host_str().unwrap_or_default();
            let reason = format!("{host} is a model's API or login, which is never replayed");
            return Err(ProxyError::Unreachable(reason));
        } else if is_models {
            Handling::Pass
        } else if self.is_replay() && !policy.is_own_site(url) {
            Handling::Replay(opener)
        } else if opener.recorder.is_some()
            || policy.is_watched
            || self.logs_in_to(url)
            || tls::is_trusted_directly(url)
        {
            Handling::Open(opener)
        } else {
            Handling::Pass
        })
    }

    /// Makes a program trust the certificates that the proxy shows it.
    pub fn trusted_by(&self, command: Command, policy: &Policy) -> Command {
        self.trust_variables(policy).fold(command, |command, (name, file)| command.env(name, file))
    }

    pub fn trust_variables(
        &self,
        policy: &Policy,
    ) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let with_others = !self.is_replay() || policy.own_model;
        self.opener.iter().flat_map(move |opener| opener.authority.variables(with_others))
    }

    /// As [`Self::trusted_by`], for Chromium.
    pub fn chromium_flag(&self) -> Option<String> {
        Some(self.opener.as_ref()?.authority.chromium_flag())
    }

    /// As [`Self::trusted_by`], for a client of our own.
    pub fn client(&self) -> reqwest::ClientBuilder {
        let ours = self.opener.as_ref().map(|opener| opener.authority.certificate());
        let real = if self.is_replay() { &[][..] } else { &tls::ROOTS };
        super::client_with(tls::trusting(real.iter().cloned().chain(ours).collect()))
    }
}

impl Handover {
    fn into_opener(self, is_block_page: IsBlockPage) -> Result<Arc<Opener>> {
        let Self { recorder, archive, logins, secrets, model_hosts } = self;
        let masker = Masker::default();
        secrets.iter().for_each(|secret| masker.learn(secret, HiddenFrom::Recording, None));
        let authority = Authority::create().context("cannot make a certificate authority")?;
        let logins = Mutex::new(logins);
        Ok(Arc::new(Opener {
            recorder,
            archive,
            is_block_page,
            logins,
            masker,
            authority,
            model_hosts,
        }))
    }
}

/// The address rules, as far as they can be applied without looking the name up.
pub(super) fn check_by_name(url: &Url, policy: &Policy) -> Result<(), ProxyError> {
    if url.host_str() == Some(PROBE_HOST) {
        return Ok(());
    }
    policy.check(url, &[]).map_err(ProxyError::Refused)
}
