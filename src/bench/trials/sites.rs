//! Where each task starts, and the sites that a run serves for that.

use std::collections::HashMap;

use anyhow::Result;
use url::Url;

use super::task::Task;
use crate::bench::practice::ServedSite;
use crate::bench::{Runner, saved};
use base::address;
use net::{AllowedHost, Policy};
use results::TypedUrl;
use site::Site;

pub(crate) struct Sites {
    practice: ServedSite,
    saved: ServedSite,
    /// By task. A task for a search has none, and nor has one with an app of its own.
    starts: HashMap<String, Url>,
    /// The hosts of the tasks' own addresses.
    named_hosts: Vec<AllowedHost>,
}

impl Sites {
    /// `exported` is where the practice site is published, if it is.
    pub(crate) async fn open(
        seed: u64,
        exported: Option<&TypedUrl>,
        tasks: &[Task],
    ) -> Result<Self> {
        let practice = ServedSite::open(&Site::new(seed), exported).await?;
        let files = tasks.iter().map(|task| task.path.clone());
        let saved = ServedSite::serve(saved::router(files), 0).await?;
        let mut starts = HashMap::new();
        for (task, number) in tasks.iter().zip(1..) {
            let start = match (&task.url, &task.path) {
                _ if task.serve.is_some() => continue,
                (Some(url), _) => practice.locate(url)?,
                (None, Some(_)) => saved.locate(&saved::path(number))?,
                (None, None) => continue,
            };
            starts.insert(task.id.clone(), start);
        }
        let host = |task: &Task| AllowedHost::of(&address::parse(task.url.as_ref()?).ok()?);
        Ok(Self { practice, saved, starts, named_hosts: tasks.iter().filter_map(host).collect() })
    }

    /// `task` is a trial's own copy, if it has an app.
    pub(super) fn start(&self, task: &Task) -> Option<Url> {
        self.starts.get(&task.id).cloned().or_else(|| address::parse(task.url.as_ref()?).ok())
    }

    /// Whether we serve the task's pages.
    pub(super) fn serve(&self, task: &Task) -> bool {
        task.path.is_some() || task.on_practice_site() && self.practice.is_local()
    }

    /// From a page that we serve, nothing else can be reached.
    pub(super) fn policy(&self, task: &Task, runner: &Runner) -> Policy {
        let own = self.start(task).as_ref().and_then(AllowedHost::of);
        let policy =
            runner.policy(self.named_hosts.iter().cloned().chain(own.clone()), self.serve(task));
        let site = if task.path.is_some() { &self.saved } else { &self.practice };
        let own_site = if task.serve.is_some() { own } else { site.own_host() };
        Policy { own_sites: Vec::from_iter(own_site), ..policy }
    }
}
