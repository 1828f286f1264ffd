//! `pages`: what one view of a page costs in each method, and how much of the page arrived.

mod coverage;
mod reference;
pub(crate) mod row;
mod saved;
pub(crate) mod task;
mod view;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::client::{MeteredClient, server_command};
use super::folder::{BenchmarkKind, Folder, VIEWS};
use super::manifest::MethodRecord;
use super::practice::Practice;

use crate::files::Version;
use crate::meter::ledger::millis;
use crate::methods::{Registry, Route, Setup, Spec};
use crate::net::{AllowedHost, Policy, is_private_host};
use crate::text::{Named, Secrets, redact};
use crate::tokens::Tokenizer;
use reference::Reference;
use row::View;
use task::PageTask;

const FRESH: Duration = Duration::from_secs(60);

/// The `run.json` of `pages`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub v: Version,
    pub kind: BenchmarkKind,
    pub version: String,
    pub started: Timestamp,
    #[serde(flatten)]
    pub settings: PagesSettings,
    pub methods: Vec<MethodRecord>,
    pub tasks: Vec<task::Record>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PagesSettings {
    pub seed: u64,
    pub repeats: u32,
    pub tokenizer: Tokenizer,
    /// Screenshots are priced by the vendors' earlier formulas.
    pub older_image_formula: bool,
}

pub(crate) struct Pages<'a> {
    pub settings: &'a PagesSettings,
    pub registry: &'a Registry,
    pub site: &'a Practice,
    pub folder: &'a Folder,
    pub allowed: Vec<AllowedHost>,
    pub pause: Duration,
    pub keep_outputs: bool,
    pub stop: CancellationToken,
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

impl Pages<'_> {
    /// Views every page with one method after another, so that only one browser runs at a time.
    pub(crate) async fn execute(
        &self,
        tasks: &[PageTask],
        methods: &[&Spec],
        mut progress: impl FnMut(&View),
    ) -> Result<()> {
        let saved = Practice::serve(saved::router(tasks), 0).await?;
        let mut located = Vec::new();
        for (task, number) in tasks.iter().zip(1..) {
            located.push(match &task.url {
                Some(url) => (
                    task,
                    number,
                    self.site.locate(url)?,
                    url.starts_with('/') && self.site.is_local(),
                ),
                None => (task, number, saved.locate(&saved::path(number))?, true),
            });
        }
        let mut allowed = self.allowed.clone();
        for host in located
            .iter()
            .map(|(_, _, url, _)| url)
            .chain([saved.base()])
            .filter_map(AllowedHost::of)
        {
            if !allowed.contains(&host) {
                allowed.push(host);
            }
        }
        let policy = |local| Policy { allowed: allowed.clone(), allowed_only: local };

        let target = |(task, number, url, local)| Target {
            task,
            number,
            url,
            local,
            reference: RefCell::default(),
        };
        let targets: Vec<Target> = located.into_iter().map(target).collect();

        let rows = self.folder.appender(VIEWS)?;
        let mut record = |view: View| rows.append(&view).map(|()| progress(&view));
        // Each repeat has a server of its own, or a browser would take the page from its cache.
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(self.settings.seed);
        let rounds = (1..=self.settings.repeats).flat_map(|repeat| {
            let mut round: Vec<_> = methods.iter().map(|method| (repeat, *method)).collect();
            round.shuffle(&mut random);
            round
        });
        for ((repeat, method), local) in rounds.flat_map(|round| [(round, true), (round, false)]) {
            let targets: Vec<&Target> =
                targets.iter().filter(|target| target.local == local).collect();
            let (policy, blank) = (policy(local), saved.locate(saved::BLANK)?);
            let views = self.view_all(method, repeat, &targets, &policy, &blank, &mut record);
            self.stop.run_until_cancelled(views).await.transpose()?;
        }
        Ok(())
    }

    async fn view_all(
        &self,
        method: &Spec,
        repeat: u32,
        targets: &[&Target<'_>],
        policy: &Policy,
        blank: &Url,
        record: &mut impl FnMut(View) -> Result<()>,
    ) -> Result<()> {
        let missing = method.installed().err().map(|missing| missing.to_string());
        let mut running: Option<(MeteredClient, u64)> = None;
        for target in targets {
            let mut view = View::new(target.task, method, repeat, self.settings.tokenizer);
            view.reason.clone_from(&missing);
            if missing.is_none() {
                let (client, definitions) = match running.take() {
                    Some(running) => running,
                    None => self.start(method, policy, blank, &mut view).await?,
                };
                view.definitions = Some(definitions);
                let reference = self.reference(target, policy).await;
                self.be_polite(&target.url).await;
                match view::measure(&client, &target.url, &reference, self.settings, &mut view)
                    .await
                {
                    Ok(output) => {
                        view.output = self.save(target, &view, output)?;
                        running = Some((client, definitions));
                    }
                    // Our own server has gone; the next page gets a new one.
                    Err(error) => view.fail(redact(&format!("{error:#}"))),
                }
            }
            record(view)?;
        }
        if let Some((client, _)) = running {
            client.leave().await;
        }
        Ok(())
    }

    /// Starts a server and has it open a blank page, so that no real page's time includes a
    /// browser's start. Gives the tokens of its tool definitions too.
    async fn start(
        &self,
        method: &Spec,
        policy: &Policy,
        blank: &Url,
        view: &mut View,
    ) -> Result<(MeteredClient, u64)> {
        let ledger = self.folder.ledger()?;
        let server = server_command(self.registry, method, policy, &ledger)?.args([
            "--memory",
            "--tokenizer",
            self.settings.tokenizer.name(),
        ]);
        let started = Instant::now();
        let client = MeteredClient::start(method, &server).await?;
        let mut cold_ms = millis(started.elapsed());
        if method.route == Route::Proxied && !method.own_model {
            cold_ms += client.open(blank).await?.call.ms;
        }
        view.cold_ms = Some(cold_ms.round());
        let definitions = client.definitions(self.settings.tokenizer);
        Ok((client, definitions))
    }

    /// A public page changes, so a method is not scored against a copy from long before its turn.
    async fn reference(&self, target: &Target<'_>, policy: &Policy) -> Rc<Reference> {
        let is_fresh =
            |(fetched, _): &(Instant, _)| is_private_host(&target.url) || fetched.elapsed() < FRESH;
        let known = target.reference.borrow().clone().filter(is_fresh);
        if let Some((_, reference)) = known {
            return reference;
        }
        self.be_polite(&target.url).await;
        let setup = Setup::new(Arc::new(policy.clone()));
        let reference = Rc::new(
            Reference::fetch(target.task, &target.url, &setup, self.settings.tokenizer).await,
        );
        target.reference.replace(Some((Instant::now(), reference.clone())));
        reference
    }

    async fn be_polite(&self, url: &Url) {
        if !is_private_host(url) {
            tokio::time::sleep(self.pause).await;
        }
    }

    fn save(
        &self,
        target: &Target,
        view: &View,
        output: Option<view::SavedView>,
    ) -> Result<Option<String>> {
        let Some(output) = output.filter(|_| self.keep_outputs) else { return Ok(None) };
        let folder = format!("outputs/{}", view.method);
        let stem = format!(
            "{folder}/{:03}-{:.60}.{}",
            target.number,
            super::folder::file_name(&view.task),
            view.repeat
        );
        std::fs::create_dir_all(self.folder.path().join(folder))?;
        if let Some(image) = output.image {
            self.folder.save(&format!("{stem}.png"), image)?;
        }
        let scrubbed = Secrets::in_url(&target.url)?.map(|secrets| secrets.hide(&output.text));
        self.folder.save(&format!("{stem}.txt"), scrubbed.unwrap_or(output.text))?;
        Ok(Some(format!("{stem}.txt")))
    }
}
