//! `pages`: the page-view benchmark.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use rand::SeedableRng;

use super::progress::Progress;
use super::{Exit, Methods, choice, note, one_or_more, seconds, show, stop_on_signal};
use crate::bench::folder::{BenchmarkKind, Folder};
use crate::bench::manifest::MethodRecord;
use crate::bench::pages::row::{View, ViewOutcome};
use crate::bench::pages::{Manifest, Pages, PagesSettings, task};
use crate::bench::practice::{DEFAULT_SEED, Practice};
use crate::bench::task::TaskSource;
use crate::files::Version;
use crate::methods::{Mode, Registry};
use crate::net::AllowedHost;
use crate::report::figures;
use crate::site::Site;
use crate::tokens::Tokenizer;

/// View pages with every method, and report tokens beside how much content arrived
#[derive(clap::Args)]
#[command(after_help = include_str!("help/pages.txt"))]
pub(super) struct Args {
    /// Pages to view, or saved pages [default: the practice site's]
    #[arg(value_name = "URL")]
    urls: Vec<String>,
    /// A task file, or a plain list of URLs
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// The suite to take pages from: site (the default) or live
    #[arg(long)]
    suite: Option<String>,
    #[command(flatten)]
    methods: Methods,
    /// Views of each page with each method
    #[arg(long, alias = "trials", value_name = "N", default_value_t = 1, value_parser = one_or_more::<u32>)]
    repeats: u32,
    /// Only this many pages, drawn by the seed
    #[arg(long, value_name = "N", value_parser = one_or_more::<usize>)]
    sample: Option<usize>,
    /// The seed of the sample and of the practice site
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// How tokens are counted
    #[arg(long, value_name = "NAME", default_value = "o200k", value_parser = choice::<Tokenizer>())]
    tokenizer: Tokenizer,
    /// Price screenshots by the vendors' earlier formulas
    #[arg(long)]
    older_image_formula: bool,
    /// The results folder [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Do not save what the methods returned
    #[arg(long)]
    no_outputs: bool,
    /// Where an export of the practice site, made with the same seed, is published
    #[arg(long, value_name = "URL")]
    site_url: Option<String>,
    /// A private host that tools may reach, beside those in the pages' URLs
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,
    /// The wait before each view of a public page
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "1")]
    pause: Duration,
}

pub(super) async fn run(args: Args, registry: &Registry) -> Result<Exit> {
    let mut methods = registry.select(Mode::Serve, &args.methods.names)?;
    if methods.is_empty() {
        methods.extend(registry.all(Mode::Serve).filter(|spec| spec.reads()));
    }
    let mut tasks = task::load(
        &args.urls,
        &TaskSource { file: args.tasks, suite: args.suite, admin_data: None },
    )?;
    if let Some(size) = args.sample.filter(|size| *size < tasks.len()) {
        let mut drawn = rand::seq::index::sample(
            &mut rand_chacha::ChaCha8Rng::seed_from_u64(args.seed),
            tasks.len(),
            size,
        )
        .into_vec();
        drawn.sort_unstable();
        tasks = drawn.into_iter().map(|index| tasks[index].clone()).collect();
    }
    let site = Practice::open(&Site::new(args.seed), args.site_url.as_deref()).await?;
    let folder = args.out.map_or_else(|| Folder::fresh("pages"), Folder::at);
    let _claim = folder.claim()?;
    ensure!(
        folder.kind()?.is_none(),
        "{} already holds a run; choose another --out",
        folder.path().display()
    );

    let settings = PagesSettings {
        seed: args.seed,
        repeats: args.repeats,
        tokenizer: args.tokenizer,
        older_image_formula: args.older_image_formula,
    };
    folder.save_manifest(&Manifest {
        v: Version,
        kind: BenchmarkKind::Pages,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        started: jiff::Timestamp::now(),
        settings: settings.clone(),
        methods: MethodRecord::of_all(&methods).await,
        tasks: tasks.iter().map(task::PageTask::record).collect::<Result<_>>()?,
    })?;
    let pages = Pages {
        settings: &settings,
        registry,
        site: &site,
        folder: &folder,
        allowed: args.allow_host,
        pause: args.pause,
        keep_outputs: !args.no_outputs,
        stop: stop_on_signal()?,
    };
    let progress = Progress::new(tasks.len() * methods.len() * args.repeats as usize);
    let done = pages.execute(&tasks, &methods, |view| progress.advance(progress_line(view))).await;
    drop(progress);
    let report = crate::report::publish(&folder, &folder);
    done?;
    show(&report?)?;
    note(&format!("Saved in {}", folder.path().display()));
    Ok(if pages.stop.is_cancelled() { Exit::Interrupted } else { Exit::Done })
}

fn progress_line(view: &View) -> Option<String> {
    let tokens = figures::tokens(view.tokens.map(|tokens| tokens as f64));
    (view.outcome != ViewOutcome::Skipped).then(|| {
        format!("{} with {}: {}, {tokens} tokens", view.task, view.method, view.outcome.name())
    })
}
