//! Where a run goes, and which of its trials are still to do there.
//!
//! A run that adds to an earlier one takes from it whatever the command line leaves open.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use futures::future::join_all;
use itertools::Itertools;

use super::practice::DEFAULT_SEED;
use base::files::Version;
use base::text::{fingerprint, plural};
use net::{Gateway, GatewayOptions};
use results::{
    Claim, Folder, Manifest, MethodRecord, Recording, Results, Row, Settings, Shard, Slot,
    TaskRecord,
};
use server::methods::{Need, Route, Spec};

/// What the command line of any benchmark may say.
#[derive(Default)]
pub(crate) struct Request {
    pub out: Option<PathBuf>,
    pub resume: bool,
    pub methods: Vec<String>,
    pub seed: Option<u64>,
    pub shard: Option<Shard>,
    pub allow_hosts: Vec<String>,
    pub no_render: bool,
}

pub(crate) struct Destination<S> {
    folder: Folder,
    earlier: Option<Manifest<S>>,
    request: Request,
}

/// A run that is ready to start.
pub(crate) struct Plan<S: Settings> {
    pub folder: Folder,
    /// The folder's manifest with this run taken in, and the rows that it has already.
    pub results: Results<S>,
    /// This run alone, which may be a part of that.
    asked: Manifest<S>,
    resume: bool,
    _claim: Option<Claim>,
}

impl<S: Settings> Destination<S> {
    /// The folder that `--out` names, or the latest to resume, or a new one with `label` in its name.
    pub(crate) fn open(request: Request, label: &str) -> Result<Self> {
        let folder = match &request.out {
            Some(path) => Folder::at(path),
            None if request.resume => Folder::latest(Some(S::KIND))?,
            None => Folder::fresh(label),
        };
        let place = folder.path().display();
        let kind = folder.kind()?;
        ensure!(
            kind.is_none_or(|kind| kind == S::KIND),
            "{place} holds another command's results; choose another --out"
        );
        let earlier = kind.map(|_| Manifest::read(&folder)).transpose()?;
        if request.resume && earlier.is_none() {
            // A scheduler gives a shard the same command, whether it is its first try or not.
            ensure!(
                request.shard.is_some(),
                "{place} holds no run to resume; check --out, or leave out --resume to start one"
            );
            tracing::warn!("{place} holds no run to resume, so a new one starts there");
        }
        Ok(Self { folder, earlier, request })
    }

    /// Fails if this run would repeat trials that the folder has. `or_else` is further advice.
    pub(crate) fn refuse_redo(&self, or_else: &str) -> Result<()> {
        ensure!(
            self.earlier.is_none() || self.request.resume,
            "{} already holds a run; finish it with --resume, {or_else}or choose another --out",
            self.folder.path().display()
        );
        Ok(())
    }

    /// For a benchmark that cannot be resumed.
    pub(crate) fn refuse_earlier_run(&self) -> Result<()> {
        let place = self.folder.path().display();
        ensure!(self.earlier.is_none(), "{place} already holds a run; choose another --out");
        Ok(())
    }

    pub(crate) fn earlier_settings(&self) -> Option<S> {
        self.earlier.as_ref().map(|run| run.settings.clone())
    }

    /// With neither `--record` nor `--replay`, a run goes on with the file that the earlier one had.
    pub(crate) fn keep_earlier_recording(&self, options: &mut GatewayOptions) {
        if let (Some(earlier), None, None) = (&self.earlier, &options.record, &options.replay) {
            let file = |recording: &Option<Recording>| Some(recording.as_ref()?.file.clone());
            (options.record, options.replay) = (file(&earlier.record), file(&earlier.replay));
        }
    }

    pub(crate) fn seed(&self) -> u64 {
        self.request.seed.or(self.earlier.as_ref().map(|run| run.seed)).unwrap_or(DEFAULT_SEED)
    }

    /// Empty if neither the command line nor an earlier run names any.
    pub(crate) fn method_names(&self) -> Vec<&str> {
        match &self.earlier {
            Some(run) if self.request.methods.is_empty() => {
                run.methods.iter().map(|method| method.name.as_str()).collect()
            }
            _ => self.request.methods.iter().map(String::as_str).collect(),
        }
    }

    pub(crate) fn earlier_task_ids(&self) -> Vec<&str> {
        self.earlier.iter().flat_map(Manifest::task_ids).collect()
    }

    /// Leaves only the tasks that the earlier run had, if there is one.
    pub(crate) fn keep_earlier_tasks<T>(
        &self,
        tasks: &mut Vec<T>,
        id: fn(&T) -> &str,
    ) -> Result<()> {
        let Some(earlier) = &self.earlier else { return Ok(()) };
        let ids: HashSet<&str> = earlier.task_ids().collect();
        tasks.retain(|task| ids.contains(id(task)));
        ensure!(
            !tasks.is_empty(),
            "none of these tasks was in the earlier run; name its tasks again, or choose another --out"
        );
        if tasks.len() < ids.len() {
            let others = plural(ids.len() - tasks.len(), "task");
            tracing::warn!(
                "leaving out {others} from another file or suite; to include them, pass that \
                 file with --tasks or that suite with --suite"
            );
        }
        Ok(())
    }

    pub(crate) async fn manifest(
        &self,
        settings: S,
        methods: &[&Spec],
        tasks: Vec<TaskRecord>,
        gateway: &Gateway,
    ) -> Result<Manifest<S>> {
        let earlier = self.earlier.as_ref();
        let hosts =
            earlier.iter().flat_map(|run| &run.allow_hosts).chain(&self.request.allow_hosts);
        let manifest = Manifest {
            v: Version,
            kind: S::KIND,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            started: jiff::Timestamp::now(),
            seed: self.seed(),
            shard: self.request.shard.or(earlier.and_then(|run| run.shard)),
            allow_hosts: Vec::from_iter(BTreeSet::from_iter(hosts.cloned())),
            record: gateway.recorded_file().map(Recording::begun),
            replay: gateway.replayed_file().map(Recording::finished).transpose()?,
            logged_in: gateway.has_logins(),
            no_render: self.request.no_render || earlier.is_some_and(|run| run.no_render),
            settings,
            methods: join_all(methods.iter().map(|spec| record_of(spec))).await,
            tasks,
            duplicates: Vec::new(),
        };
        manifest.check().map(|()| manifest)
    }

    /// Creates the folder, and keeps other runs out of it for as long as the plan lives.
    pub(crate) fn claim(self, asked: Manifest<S>) -> Result<Plan<S>> {
        if asked.logged_in || asked.settings.is_private() {
            // It will hold private pages or code. A folder that cannot be made is reported by the claim.
            let _ = base::files::create_private_dir(self.folder.path());
        }
        let claim = self.folder.claim()?;
        Ok(Plan { _claim: Some(claim), ..self.preview(asked)? })
    }

    /// The plan, with nothing written.
    pub(crate) fn preview(self, asked: Manifest<S>) -> Result<Plan<S>> {
        let mut results = Results { manifest: asked.clone(), rows: Vec::new() };
        // The folder is read again, since another run may have had it until it was claimed.
        if self.folder.kind()?.is_some() {
            let place = self.folder.path().display();
            results = Results::read(&self.folder)?;
            ensure!(
                results.manifest.shard == asked.shard,
                "{place} holds another shard; give each its own --out"
            );
            // A method or set-up that never worked may be corrected, since nothing of it has been counted.
            let tried = results.rows.iter().into_group_map_by(|row| row.slot().method);
            let is_void = |name: &str| {
                tried.get(name).is_some_and(|it| it.iter().all(|row| row.is_invalid()))
            };
            for old in results.manifest.methods.iter_mut().filter(|old| is_void(&old.name)) {
                if let Some(new) = asked.methods.iter().find(|new| new.name == old.name) {
                    *old = new.clone();
                }
            }
            let absorbed = results.manifest.absorb(asked.clone());
            let advice = "use the same settings, or choose another --out";
            absorbed.map_err(|cause| anyhow!("cannot add to {place}: {cause}; {advice}"))?;
        }
        Ok(Plan { folder: self.folder, results, asked, resume: self.request.resume, _claim: None })
    }
}

impl<S: Settings> Plan<S> {
    /// The trials to run, in the folder's seeded order.
    pub(crate) fn slots(&self) -> Vec<Slot<'_>> {
        // The last attempt decides, so that a redo which was cut short is made again.
        let is_finished: HashMap<Slot, bool> =
            self.resumed_rows().iter().map(|row| (row.slot(), row.is_finished())).collect();
        let tasks: HashSet<&str> = self.asked.task_ids().collect();
        let is_asked = |slot: &Slot| {
            tasks.contains(slot.task)
                && self.asked.methods.iter().any(|method| method.name == slot.method)
                && slot.trial <= self.asked.settings.trials()
        };
        let mut slots = self.results.manifest.plan();
        slots.retain(|slot| is_asked(slot) && is_finished.get(slot) != Some(&true));
        slots
    }

    /// The attempts that this run goes on from. A redo starts afresh.
    pub(crate) fn resumed_rows(&self) -> &[S::Row] {
        if self.resume { &self.results.rows } else { &[] }
    }
}

async fn record_of(spec: &Spec) -> MethodRecord {
    let version = async |need: &Need| (need.name().to_owned(), need.version().await);
    let third_party = if let Route::Hosted(name) = &spec.route { Some(name.clone()) } else { None };
    MethodRecord {
        name: spec.name.to_owned(),
        invocation: spec.invocation.to_owned(),
        departures: spec.departures.to_owned(),
        third_party,
        own_model: spec.own_model,
        versions: join_all(spec.needs.iter().map(version)).await.into_iter().collect(),
        skill_hash: spec.skill.as_ref().map(|skill| fingerprint(skill.as_bytes())),
    }
}
