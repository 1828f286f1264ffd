//! `pages`: the page-view benchmark.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::benchmark::{self, Common};
use super::{Exit, absolute, choice, gateway, one_or_more, seconds};
use crate::bench::Destination;
use crate::bench::pages::Pages;
use crate::bench::pages::task::{self, PageTask};
use base::text::secrets::in_address;
use base::tokens::Tokenizer;
use report::figures;
use results::pages::{PagesSettings, View, ViewOutcome};
use results::{TaskSource, TypedUrl};
use server::methods::{Mode, Registry};

/// Fetch pages with each method, and compare token counts and content coverage
#[derive(clap::Args)]
#[command(after_help = include_str!("help/pages.txt"))]
pub(super) struct Args {
    /// URLs or saved HTML files [default: the practice site's pages, or those in --replay]
    #[arg(value_name = "URL")]
    urls: Vec<String>,
    /// A task file, or a plain list of URLs
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    tasks: Option<PathBuf>,
    /// The suite to take pages from: site (the default) or live
    #[arg(long)]
    suite: Option<String>,
    #[command(flatten)]
    common: Common,
    /// How many times each method fetches each page [default: 1]
    #[arg(long, alias = "trials", value_name = "N",  value_parser = one_or_more::<u32>)]
    repeats: Option<u32>,
    /// Use a random sample of this many pages, chosen by --seed
    #[arg(long, value_name = "N", value_parser = one_or_more::<usize>)]
    sample: Option<usize>,
    /// Tokenizer to count with [default: o200k]
    #[arg(long, value_name = "NAME",  value_parser = choice::<Tokenizer>())]
    tokenizer: Option<Tokenizer>,
    /// Count screenshot tokens with the vendors' older image formulas
    #[arg(long)]
    older_image_formula: bool,
    /// Do not save what the methods returned
    #[arg(long)]
    no_outputs: bool,
    /// Use the practice site published at this URL (from `site --export`, with the same seed)
    #[arg(long, value_name = "URL")]
    site_url: Option<String>,
    /// Delay before each fetch of a public page [default: 1]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pause: Option<Duration>,
}

pub(super) async fn run(args: Args, registry: &Registry) -> Result<Exit> {
    let destination = Destination::open(args.common.request(), "pages")?;
    destination.refuse_redo("")?;
    let mut methods = registry.select(Mode::Serve, &destination.method_names())?;
    if methods.is_empty() {
        methods.extend(registry.all(Mode::Serve).filter(|spec| spec.reads()));
    }
    let settings = args.settings(destination.earlier_settings().unwrap_or_default());
    let mut options = args.common.gateway_options(registry, &destination)?;
    let names_none = settings.urls.is_empty() && settings.source == TaskSource::default();
    options.lists_pages = names_none && options.replay.is_some();
    let named = (!options.lists_pages)
        .then(|| task::load(&settings.urls, &settings.source, &destination.earlier_task_ids()))
        .transpose()?;
    let urls = named.iter().flatten().filter_map(|task| task.url.as_deref());
    options.secrets = urls.flat_map(in_address).collect();
    let gateway = gateway::open(options)?;
    let tasks = named.map_or_else(|| task::of_archive(&gateway.pages), Ok)?;
    let mut tasks = crate::bench::task_source::sample(tasks, args.sample, destination.seed());
    destination.keep_earlier_tasks(&mut tasks, |task| &task.id)?;

    let pages = Pages::new(&settings, &tasks, destination.seed()).await?;
    let records = tasks.iter().map(PageTask::record).collect::<Result<_>>()?;
    let manifest = destination.manifest(settings.clone(), &methods, records, &gateway).await?;
    let output = benchmark::Output { progress_line, printing: args.common.printing };
    let plan = destination.claim(manifest)?;
    benchmark::execute(&pages, &plan, &methods, registry, gateway, output).await
}

impl Args {
    /// The flags, over the earlier run's settings or else the defaults.
    fn settings(&self, base: PagesSettings) -> PagesSettings {
        let source =
            TaskSource { file: self.tasks.clone(), suite: self.suite.clone(), admin_data: None };
        let (urls, source) = if self.urls.is_empty() && source == TaskSource::default() {
            (base.urls, base.source)
        } else {
            (self.urls.iter().cloned().map(TypedUrl).collect(), source)
        };
        PagesSettings {
            repeats: self.repeats.unwrap_or(base.repeats),
            tokenizer: self.tokenizer.unwrap_or(base.tokenizer),
            older_image_formula: self.older_image_formula || base.older_image_formula,
            urls,
            source,
            site_url: self.site_url.clone().map(TypedUrl).or(base.site_url),
            pause_s: self.pause.map_or(base.pause_s, |time| time.as_secs_f64()),
            no_outputs: self.no_outputs || base.no_outputs,
        }
    }
}

fn progress_line(view: &View) -> Option<String> {
    let tokens = figures::tokens(view.tokens.map(|tokens| tokens as f64));
    (view.outcome != ViewOutcome::Skipped).then(|| {
        format!("{} with {}: {}, {tokens} tokens", view.task, view.method, view.outcome.name())
    })
}
