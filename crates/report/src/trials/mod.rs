//! The report of a `run`.

mod conclusion;
mod evidence;
mod method_trials;
mod modelled;
mod parts;
mod setups;
mod summary;
mod twins;
mod verdict;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Add;

use anyhow::Result;

use super::charts::Bar;
use super::document::{Document, Table};
use super::excerpt::SavedFiles;
use super::figures::{NONE, counted_with, dollars, seconds, tokens};
use super::{Modelling, Report};
use base::text::{Named, plural, shortened, with_commas};
use itertools::Itertools;
use method_trials::{Measure, is_capability};
use results::trials::{AgentKind, Grade, RunSettings, Trial};
use results::{Folder, Manifest, Results, Row};
use usage::accounting::ModelledSession;

/// So many failed trials have their context drawn, and as many others. The timelines of the rest are
/// not kept in memory.
const MOST_DRAWN: usize = 300;

pub(super) fn report(folder: &Folder, files: SavedFiles, modelling: &Modelling) -> Result<Report> {
    let settings = Manifest::<RunSettings>::read(folder)?.settings;
    let prices = (settings.agent == AgentKind::Scripted).then(modelling.prices).transpose()?;
    let session = prices
        .as_ref()
        .map(|prices| modelling.session(settings.priced_as.as_deref(), settings.context, prices))
        .transpose()?;
    let mut read = [0, 0];
    let results = Results::<RunSettings>::read_trimmed(folder, |row| {
        let read = &mut read[usize::from(evidence::has_failed(row))];
        *read += 1;
        if *read > MOST_DRAWN {
            row.timeline = None;
        }
        row.modelled_usd = session.and_then(|session| session.cost(&modelled::tool_use(row)));
        if row.setup.is_none() {
            row.models.clear();
        }
        row.calls.shrink_to_fit();
    })?;
    let (manifest, counted) = (&results.manifest, results.counted());
    let (skipped, ran): (Vec<&Trial>, Vec<&Trial>) =
        counted.iter().partition(|row| row.outcome == Grade::Skipped);
    let groups = by_subject(&ran);
    let (conclusions, picture, mut summaries, regressed) = match setup_names(manifest) {
        Some(names) => {
            let found = setups::findings(&ran, &results.rows, &names);
            (found.conclusions, found.picture, found.sections, found.regressed)
        }
        None => {
            let (conclusion, sections) = summaries(&groups, manifest, session);
            (vec![conclusion], None, sections, false)
        }
    };

    let subjects = groups.keys().cloned().join("; ");
    let subjects = if subjects.is_empty() { manifest.settings.agent.name() } else { &subjects };
    let mut out = Document::new(format!("agent-bench run: {subjects}"));
    let mut conclusions = conclusions.into_iter();
    out.paragraph(super::so_far(&results, conclusions.next().unwrap_or_default()));
    out.blocks.extend(picture);
    conclusions.for_each(|conclusion| out.paragraph(conclusion));
    if let Some(session) = session.filter(|_| !groups.is_empty()) {
        out.paragraph(super::modelling::explanation(session));
    }
    super::completeness(&mut out, &results);
    conclusion::failed_everywhere(&mut out, &ran, noun(manifest));
    out.blocks.append(&mut summaries.blocks);
    conclusion::capabilities(&mut out, &ran);
    super::cautions(&mut out, &manifest.methods, &ran);
    let invalid = Vec::from_iter(ran.iter().copied().filter(|row| row.outcome == Grade::Invalid));
    let by_reason = |rows: &[&Trial]| super::by_reason(rows, "trial");
    out.short_list("Invalid, and not counted", by_reason(&invalid));
    out.list(Some("Skipped"), by_reason(&skipped));

    out.heading("What was run");
    out.paragraph(scope(manifest, &results.rows, &counted));
    super::recordings::write(&mut out, &results);
    if manifest.settings.agent != AgentKind::Scripted {
        unrecorded(&mut out, folder, &results.rows);
    }
    out.details(|out| {
        spent(out, &results.rows);
        trials(out, &ran, manifest);
        evidence::write(out, &ran, manifest, files);
        if manifest.settings.setups.is_some() {
            let changes =
                manifest.methods.iter().map(|it| format!("{} {}.", it.name, it.invocation));
            out.list(Some("The set-ups"), changes.collect());
        } else {
            super::methods_used(out, &manifest.methods, &ran);
        }
    });
    // A shard has too little of the run to be judged by.
    let is_judged = manifest.settings.setups.is_some() && manifest.shard.is_none();
    let measured = match results.ensure_measured() {
        // A set-up that always breaks the check has no result, and is worse all the same.
        _ if is_judged && regressed => Ok(()),
        Ok(()) if is_judged => setups::ensure_any_solved(&ran),
        measured => measured,
    };
    Ok(Report { document: out, measured, regressed: is_judged && regressed })
}

/// In a run of set-ups: those that it has, the baseline first.
fn setup_names(manifest: &Manifest<RunSettings>) -> Option<Vec<&str>> {
    let order = &manifest.settings.setups.as_ref()?.names;
    let place = |name: &&str| order.iter().position(|it| it == name).unwrap_or(usize::MAX);
    let names = manifest.methods.iter().map(|method| method.name.as_str());
    Some(names.sorted_by_key(place).collect_vec()).filter(|names| !names.is_empty())
}

/// What the run's conditions are called.
fn noun(manifest: &Manifest<RunSettings>) -> &'static str {
    if manifest.settings.setups.is_some() { "set-up" } else { "method" }
}

/// The conclusion, and the sections behind it, for each agent and model.
fn summaries(
    groups: &BTreeMap<String, Vec<&Trial>>,
    manifest: &Manifest<RunSettings>,
    session: Option<ModelledSession>,
) -> (String, Document) {
    let with_model = manifest.methods.iter().filter(|method| method.own_model);
    let with_model: Vec<&str> = with_model.map(|method| method.name.as_str()).collect();
    let (mut sections, mut conclusions) = (Document::default(), Vec::new());
    for (subject, rows) in groups {
        if groups.len() > 1 {
            sections.heading(format!("With {subject}"));
            conclusions.push(format!("With {subject}:"));
        }
        conclusions.push(summary::write(&mut sections, rows, &with_model, session));
    }
    if groups.is_empty() {
        conclusions.push("Nothing can be concluded: no trial was graded.".into());
    }
    (conclusions.join(" "), sections)
}

fn unrecorded(out: &mut Document, folder: &Folder, rows: &[Trial]) {
    let recorded: HashSet<_> = rows.iter().filter_map(|row| row.evidence.as_deref()).collect();
    let cut_off = folder.all_evidence().filter(|name| !recorded.contains(name.as_str())).count();
    if cut_off > 0 {
        out.paragraph(format!(
            "What was spent on {} is missing: files were saved under evidence/ but no result was \
             recorded, which happens when a run is killed.",
            plural(cut_off, "more attempt")
        ));
    }
}

/// Trials of different agents or models are never pooled. A trial that failed before any response
/// knows its model at most by an alias, and belongs with the most that were answered.
fn by_subject<'a>(ran: &[&'a Trial]) -> BTreeMap<String, Vec<&'a Trial>> {
    let subject = |row: &Trial| {
        row.model.as_ref().map_or(row.agent.clone(), |model| format!("{}, {model}", row.agent))
    };
    let (unanswered, answered): (Vec<&Trial>, Vec<&Trial>) = ran
        .iter()
        .filter(|row| row.has_result())
        .partition(|row| row.requests == Some(0) || row.model.is_none());
    let mut groups: BTreeMap<String, Vec<&Trial>> = BTreeMap::new();
    answered.into_iter().for_each(|row| groups.entry(subject(row)).or_default().push(row));
    for row in unanswered {
        let same_agent = groups.iter().filter(|(_, rows)| rows[0].agent == row.agent);
        let most = same_agent.max_by_key(|(_, rows)| rows.len()).map(|(name, _)| name.clone());
        groups.entry(most.unwrap_or_else(|| subject(row))).or_default().push(row);
    }
    groups
}

fn scope(manifest: &Manifest<RunSettings>, attempts: &[Trial], counted: &[&Trial]) -> String {
    let Manifest { settings, tasks, methods, .. } = manifest;
    let (tasks, methods) = (plural(tasks.len(), "task"), plural(methods.len(), noun(manifest)));
    let (trials, seed) = (plural(settings.trials as usize, "trial"), manifest.seed);
    let mut notes = vec![format!("{tasks}, {methods}, {trials} each, seed {seed}.")];

    notes.extend(
        settings.agent_version.as_ref().map(|version| format!("The agent's version is {version}.")),
    );
    let costs = attempts.iter().filter(|row| row.usage.is_some()).map(|row| row.cost_usd);
    if let Some(Some(spent)) = costs.reduce(|a, b| Some(a? + b?)) {
        notes.push(format!("All attempts together cost {}.", dollars(Some(spent))));
    }
    let some = |number: usize, noun| (number > 0).then(|| plural(number, noun));
    let redone = some(attempts.len() - counted.len(), "earlier attempt");
    notes.extend(redone.map(|attempts| format!("Redone: {attempts} superseded.")));
    let invalid = counted.iter().filter(|row| row.outcome == Grade::Invalid).count();
    let invalid = some(invalid, "invalid trial");
    notes.extend(invalid.map(|trials| format!("Not counted as right or wrong: {trials}.")));
    if let Some(trials) = some(counted.iter().filter(|row| row.incomplete).count(), "trial") {
        notes.push(format!(
            "Costs may be too low: the provider reported incomplete token usage in {trials}."
        ));
    }
    if counted.iter().any(|row| row.floor.is_some()) {
        notes.push("A script followed each task's route or actions through the real tools.".into());
    }
    if counted.len() > 1 && counted.iter().any(|row| row.floor.is_some() && row.side_by_side) {
        notes.push(
            "Trials ran in parallel, so their times are not compared; use --jobs 1 to compare \
             times."
                .into(),
        );
    }
    if let Some(trials) = some(counted.iter().filter(|row| row.unsandboxed).count(), "trial") {
        notes.push(format!(
            "In {trials} the shell had no sandbox, so the prompt had no sandbox instructions."
        ));
    }
    let tokenizers =
        BTreeSet::from_iter(counted.iter().filter_map(|row| row.tokenizer).map(counted_with));
    notes.extend(tokenizers.into_iter().map(|how| format!("Returned tokens are {how}.")));
    if counted.iter().any(|row| row.calibrated) {
        notes.push(
            "The model's tokenizer is not available, so returned tokens are estimates, scaled to \
             the provider's counts in each trial."
                .into(),
        );
    }
    notes.join(" ")
}

fn spent(out: &mut Document, attempts: &[Trial]) {
    let ran: Vec<&Trial> = attempts.iter().filter(|row| row.ms.is_some()).collect();
    let measure = Measure::for_rows(&ran).in_tokens();
    let mut methods: BTreeMap<&str, Vec<&Trial>> = BTreeMap::new();
    ran.iter().for_each(|row| methods.entry(&row.method).or_default().push(row));
    let bar = |(method, rows): (&str, Vec<&Trial>)| {
        let sum = |correct: bool| {
            rows.iter()
                .filter(|row| (row.outcome == Grade::Correct) == correct)
                .filter_map(|row| measure.of(row))
                .fold(0.0, |sum, tokens| sum + tokens)
        };
        let billed = rows.iter().filter(|row| row.usage.is_some());
        let cost: Option<f64> = billed.map(|row| row.cost_usd).fold_options(0.0, f64::add);
        let cost = match cost {
            Some(_) if measure != Measure::Returned => format!(", {}", dollars(cost)),
            _ => String::new(),
        };
        let (all, attempts) = (tokens(Some(sum(true) + sum(false))), plural(rows.len(), "attempt"));
        let caption = format!("{all} tokens{cost} in {attempts}");
        Bar { label: method.into(), segments: vec![sum(true), sum(false)], captions: vec![caption] }
    };
    let mut bars: Vec<Bar> = methods.into_iter().map(bar).collect();
    bars.sort_by(|a, b| a.total().total_cmp(&b.total()));
    if !bars.is_empty() {
        let verb = if measure == Measure::Returned { "returned" } else { "spent" };
        out.heading(format!("Total {verb}, including failed trials"));
        out.bars(&["correct trials", "all others"], bars);
    }
}

fn trials(out: &mut Document, ran: &[&Trial], manifest: &Manifest<RunSettings>) {
    let (repeated, is_of_setups) =
        (manifest.settings.trials > 1, manifest.settings.setups.is_some());
    let scripted = Measure::for_rows(ran).is_scripted();
    let failed_first = ran.iter().sorted_by_key(|row| !evidence::has_failed(row));
    let (capability, ranked): (Vec<&Trial>, Vec<&Trial>) =
        failed_first.partition(|row| is_capability(row));
    for (heading, rows) in [("Trials", ranked), ("Capability trials (not ranked)", capability)] {
        let at_least = |row: &Trial, figure: String| {
            if row.incomplete { format!("≥{figure}") } else { figure }
        };
        let table = Table::of(&rows)
            .text("Task", |row| &row.task)
            .linked(|row| Some(evidence::panel_of(row)))
            .text(if is_of_setups { "Set-up" } else { "Method" }, |row| &row.method)
            .number("Trial", |row| row.trial)
            .only_if(repeated)
            .text("Outcome", |row| row.outcome.name())
            .number("Calls", |row| tokens(row.metered(row.tool_calls() as u64)))
            .number("HTTP", |row| tokens(row.http_requests.map(f64::from)))
            .only_if(rows.iter().any(|row| row.http_requests.is_some()))
            .number("Returned", |row| tokens(Measure::Returned.of(row)))
            .only_if(!is_of_setups)
            .number("Floor", |row| row.floor.map_or(NONE.into(), with_commas))
            .only_if(scripted)
            .number("Modelled cost", |row| dollars(row.modelled_usd))
            .only_if(scripted)
            .number("Turns", |row| tokens(row.requests.map(f64::from)))
            .only_if(!scripted)
            .number("Tokens", |row| at_least(row, tokens(Measure::Tokens.of(row))))
            .only_if(!scripted)
            .number("Cost", |row| at_least(row, dollars(row.cost_usd)))
            .only_if(!scripted)
            .number("Cold cost", |row| at_least(row, dollars(row.cold_cost_usd)))
            .only_if(!scripted)
            .number("Time", |row| seconds(row.ms))
            .text("Answer", |row| match (&row.answer, &row.reason) {
                (_, Some(reason)) if !row.difference.is_empty() => {
                    format!("({})", shortened(reason, 600))
                }
                (Some(answer), None) => shortened(answer, 100),
                (Some(answer), Some(reason)) => {
                    format!("{} ({})", shortened(answer, 100), shortened(reason, 200))
                }
                (None, Some(reason)) => format!("({})", shortened(reason, 200)),
                (None, None) => NONE.into(),
            });
        out.section(heading, table);
        if rows.iter().any(|row| row.incomplete) {
            out.paragraph("≥ marks an incomplete trial: it may have cost more, such as for a request that was cut off.");
        }
    }
}
