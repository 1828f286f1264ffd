//! `pages`: what one view of a page costs in each method, and how much of the page arrived.

mod reference;
pub(crate) mod task;
mod url_list;
mod view;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use url::Url;

use super::client::MeteredClient;
use super::practice::ServedSite;
use super::{Benchmark, Runner, saved};
use base::address::is_private_host;
use base::ledger::{Outcome, millis};
use base::text::{Secrets, redact};
use net::{AllowedHost, Policy, WARM_UP_PATH};
use reference::Reference;
use results::pages::{PagesSettings, View, ViewOutcome};
use results::{Folder, Slot, file_name};
use server::methods::{Route, Setup, Spec};
use site::Site;
use task::PageTask;
use view::SavedView;

/// How long the plain fetch of a public page stands for that page.
const FRESH: Duration = Duration::from_secs(60);

pub(crate) struct Pages<'a> {
    settings: &'a PagesSettings,
    targets: HashMap<&'a str, Target<'a>>,
    /// The hosts of all the pages.
    hosts: Vec<AllowedHost>,
    has_secret_urls: bool,
    site: ServedSite,
    saved: ServedSite,
    /// The server of the last view, which the next one may use too.
    server: RefCell<Option<PageServer>>,
}

/// A task, with its address and what its views are measured against.
struct Target<'a> {
    task: &'a PageTask,
    /// Its place in the list, from 1.
    number: usize,
    url: Url,
    /// Served by us, so nothing else may be reached from it.
    local: bool,
    /// With the time when it was fetched.
    reference: RefCell<Option<(Instant, Rc<Reference>)>>,
}

/// A server serves one method, for one repeat, or a browser would take the page from its cache. It
/// is kept to local pages or to the others, since their address rules differ.
struct PageServer {
    client: MeteredClient,
    repeat: u32,
    local: bool,
    no_cache: bool,
    /// It could not open our blank page.
    failed_to_start: bool,
    /// The tokens of its tool definitions.
    definitions: u64,
}

impl<'a> Pages<'a> {
    pub(crate) async fn new(
        settings: &'a PagesSettings,
        tasks: &'a [PageTask],
        seed: u64,
    ) -> Result<Self> {
        let site = ServedSite::open(&Site::new(seed), settings.site_url.as_ref()).await?;
        let saved =
            ServedSite::serve(saved::router(tasks.iter().map(|task| task.path.clone())), 0).await?;
        let (mut targets, mut hosts) =
            (HashMap::new(), Vec::from_iter(AllowedHost::of(saved.base())));
        for (task, number) in tasks.iter().zip(1..) {
            let (url, local) = match &task.url {
                Some(url) => (site.locate(url)?, url.starts_with('/') && site.is_local()),
                None => (saved.locate(&saved::path(number))?, true),
            };
            hosts.extend(AllowedHost::of(&url).filter(|host| !hosts.contains(host)));
            targets.insert(
                task.id.as_str(),
                Target { task, number, url, local, reference: RefCell::default() },
            );
        }
        let mut urls = tasks.iter().filter_map(|task| task.url.as_deref());
        let has_secret_urls = urls.any(|url| redact(url) != url);
        Ok(Self {
            has_secret_urls,
            settings,
            targets,
            hosts,
            site,
            saved,
            server: RefCell::default(),
        })
    }
}

impl Benchmark for Pages<'_> {
    type Settings = PagesSettings;
    type Row = View;

    /// One method views all the pages before the next starts, so that only one browser runs at a
    /// time. The methods stay in the order in which the shuffle first named them.
    fn arrange(&self, slots: &mut [Slot]) {
        let mut first_named = HashMap::new();
        for (place, slot) in slots.iter().enumerate() {
            first_named.entry((slot.trial, slot.method)).or_insert(place);
        }
        slots.sort_by_key(|slot| {
            let target = &self.targets[slot.task];
            (first_named[&(slot.trial, slot.method)], !target.local, target.number)
        });
    }

    async fn measure(
        &self,
        slot: Slot<'_>,
        method: &Spec,
        runner: &Runner<'_>,
    ) -> Result<Option<View>> {
        let target = &self.targets[slot.task];
        let missing = || method.installed().err().map(|missing| missing.to_string());
        let mut view = View {
            task: slot.task.to_owned(),
            method: slot.method.to_owned(),
            repeat: slot.trial,
            tokenizer: Some(self.settings.tokenizer),
            reason: method.barred_by(&runner.gateway, Some(&target.url)).or_else(missing),
            ..View::default()
        };
        if view.reason.is_some() {
            return Ok(Some(view));
        }
        let viewing = self.view(target, method, runner, &mut view);
        let viewed = runner.stop.run_until_cancelled(viewing).await.transpose()?;
        Ok(viewed.map(|()| view))
    }

    async fn finish(&self) {
        if let Some(server) = self.server.take() {
            server.client.shut_down().await;
        }
    }
}

impl Pages<'_> {
    async fn view(
        &self,
        target: &Target<'_>,
        method: &Spec,
        runner: &Runner<'_>,
        view: &mut View,
    ) -> Result<()> {
        let own_sites = self.site.own_host().into_iter().chain(self.saved.own_host()).collect();
        let policy =
            Policy { own_sites, ..runner.policy(self.hosts.iter().cloned(), target.local) };
        let fits = |server: &mut PageServer| {
            (&server.client.spec.name, server.repeat, server.local)
                == (&method.name, view.repeat, target.local)
                && server.no_cache == target.needs_live_copy(method)
        };
        let kept = self.server.borrow_mut().take_if(fits);
        let server = match kept {
            Some(server) => server,
            None => {
                self.finish().await;
                self.start(method, target, &policy, runner, view).await?
            }
        };
        view.definitions = Some(server.definitions);
        let reference = self.reference(target, policy, runner).await;
        self.be_polite(target, runner).await;
        let measured = view::measure(&server.client, &target.url, &reference, self.settings, view);
        let output = measured.await.map_err(|error| anyhow!(redact(&format!("{error:#}"))))?;
        let failed = view.outcome == ViewOutcome::Viewed(Outcome::Error);
        view.never_started = server.failed_to_start && failed && view.status.is_none();
        if !self.settings.no_outputs
            && let Some(mut output) = output
        {
            // This page may link to another of the list.
            if self.has_secret_urls {
                output.text = redact(&output.text);
            }
            view.output = Some(save(runner.folder, target, method, view, output)?);
        }
        self.server.replace(Some(server));
        Ok(())
    }

    /// Starts a server and has it open a blank page, so that no real page's time includes a
    /// browser's start.
    async fn start(
        &self,
        method: &Spec,
        target: &Target<'_>,
        policy: &Policy,
        runner: &Runner<'_>,
        view: &mut View,
    ) -> Result<PageServer> {
        let command = runner.server(method, policy, self.settings.tokenizer)?.arg("--memory");
        let no_cache = target.needs_live_copy(method);
        let command = command.args(no_cache.then_some("--no-cache"));
        let started = Instant::now();
        let client = MeteredClient::start(method, &command).await?;
        let (mut cold_ms, mut failed_to_start) = (millis(started.elapsed()), false);
        if method.route == Route::Proxied && !method.own_model {
            let call = client.open(&self.saved.locate(WARM_UP_PATH)?).await?.call;
            (cold_ms, failed_to_start) = (cold_ms + call.ms, call.outcome == Outcome::Error);
        }
        view.cold_ms = Some(cold_ms.round());
        let definitions = client.definitions(self.settings.tokenizer);
        Ok(PageServer {
            client,
            repeat: view.repeat,
            local: policy.allowed_only,
            no_cache,
            failed_to_start,
            definitions,
        })
    }

    /// A public page changes, so a method is not scored against a copy from long before its turn.
    async fn reference(
        &self,
        target: &Target<'_>,
        policy: Policy,
        runner: &Runner<'_>,
    ) -> Rc<Reference> {
        let is_fresh =
            |(fetched, _): &(Instant, _)| !target.is_public(runner) || fetched.elapsed() < FRESH;
        let known = target.reference.borrow().clone().filter(is_fresh);
        if let Some((_, reference)) = known {
            return reference;
        }
        self.be_polite(target, runner).await;
        let setup = Setup::new(policy, runner.gateway.clone());
        let reference = Rc::new(
            Reference::fetch(target.task, &target.url, &setup, self.settings.tokenizer).await,
        );
        target.reference.replace(Some((Instant::now(), reference.clone())));
        reference
    }

    async fn be_polite(&self, target: &Target<'_>, runner: &Runner<'_>) {
        if target.is_public(runner) {
            tokio::time::sleep(Duration::from_secs_f64(self.settings.pause_s)).await;
        }
    }
}

impl Target<'_> {
    /// Its gold text is taken from the page as it is now, which a service's cache may not have.
    fn needs_live_copy(&self, method: &Spec) -> bool {
        self.task.content_selector.is_some() && method.route != Route::Proxied
    }

    /// Whether a view of it reaches someone else's server.
    fn is_public(&self, runner: &Runner) -> bool {
        !is_private_host(&self.url) && !runner.gateway.is_replay()
    }
}

/// Saves what a method returned, and gives the name of its text.
fn save(
    folder: &Folder,
    target: &Target,
    method: &Spec,
    view: &View,
    output: SavedView,
) -> Result<String> {
    let place = format!("outputs/{}", view.method);
    let stem =
        format!("{place}/{:03}-{:.60}.{}", target.number, file_name(&view.task), view.repeat);
    std::fs::create_dir_all(folder.path().join(place))?;
    if let Some(image) = output.image {
        folder.save(&format!("{stem}.png"), image)?;
    }
    let hide = |text: String, secrets: &Secrets| match secrets.is_empty() {
        true => text,
        false => secrets.hide(&text),
    };
    let text =
        [&Secrets::of(&target.url, &[])?, &method.secrets].into_iter().fold(output.text, hide);
    folder.save(&format!("{stem}.txt"), text)?;
    Ok(format!("{stem}.txt"))
}
