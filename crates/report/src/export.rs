//! A folder's rows for other programs: as CSV, and trials as ATIF trajectories.

use std::io::Write;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::csv;
use base::tokens::Usage;
use results::trials::{Grade, RunSettings, Trial, TrialCall};
use results::{BenchmarkKind, Folder, Manifest, file_name};
use usage::accounting::Turn;
use usage::sessions::CallKey;

/// A line per row, superseded attempts included. Lists are given as their lengths. The rows are not
/// read as types, so that every stored field gets a column.
pub fn csv(folder: &Folder, out: impl Write) -> Result<()> {
    let kind = folder.required_kind()?;
    let mut columns = Map::new();
    folder.each_row(kind, |row: Map<String, Value>| {
        columns.extend(flatten(row).into_iter().map(|(column, _)| (column, Value::Null)));
        Ok(())
    })?;
    // A null where other rows have an object stands for all of that object's columns.
    let columns: Vec<&String> = columns
        .keys()
        .filter(|name| !columns.keys().any(|other| other.starts_with(&format!("{name}."))))
        .collect();
    let mut writer = ::csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|name| csv::cell(name)))?;
    folder.each_row(kind, |row: Map<String, Value>| {
        let row = flatten(row);
        Ok(writer.write_record(columns.iter().map(|name| match row.get(*name) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => csv::cell(text),
            Some(other) => other.to_string(),
        }))?)
    })?;
    Ok(writer.flush()?)
}

fn flatten(fields: Map<String, Value>) -> Map<String, Value> {
    let mut flat = Map::new();
    for (key, value) in fields {
        match value {
            Value::Object(inner) => flat.extend(
                flatten(inner).into_iter().map(|(name, value)| (format!("{key}.{name}"), value)),
            ),
            Value::Array(items) if key == "calls" => {
                let sum = |figure| -> Option<u64> {
                    items.iter().filter_map(|call| call[figure].as_u64()).sum1()
                };
                flat.insert(key, items.len().into());
                flat.extend(
                    ["returned", "delivered", "billed"]
                        .map(|figure| (figure.to_owned(), sum(figure).into())),
                );
            }
            Value::Array(items) => drop(flat.insert(key, items.len().into())),
            value => drop(flat.insert(key, value)),
        }
    }
    flat
}

/// Writes a trajectory for each attempt that ran into `out/atif`, and gives their number.
pub fn atif(folder: &Folder, out: &Folder) -> Result<usize> {
    ensure!(
        folder.required_kind()? == BenchmarkKind::Run,
        "only the trials of `run` have trajectories"
    );
    let manifest = Manifest::<RunSettings>::read(folder)?;
    std::fs::create_dir_all(out.path().join("atif"))?;
    let mut written = 0;
    folder.each_row(BenchmarkKind::Run, |row: Trial| {
        if row.outcome != Grade::Skipped {
            written += 1;
            let label = file_name(&format!("{}--{}--{}", row.method, row.trial, row.task));
            let name = format!("{written:04}-{label}");
            let json = serde_json::to_string_pretty(&trajectory(&name, &row, &manifest))?;
            out.save(&format!("atif/{name}.json"), json + "\n")?;
        }
        Ok(())
    })?;
    Ok(written)
}

fn trajectory(name: &str, row: &Trial, manifest: &Manifest<RunSettings>) -> Value {
    let task = manifest.tasks.iter().find(|task| task.id == row.task);
    let goal =
        task.and_then(|task| task.task.get("goal")).and_then(Value::as_str).unwrap_or_default();
    let mut steps = vec![json!({ "source": "user", "timestamp": row.at, "message": goal })];
    match &row.timeline {
        Some(timeline) => steps.extend(timeline.turns.iter().map(|step| request(step, row))),
        None => {
            let calls = row.calls.iter().map(|call| (&call.key, &*call.tool, None, Some(call)));
            steps.extend(calls.map(|call| agent_step([call])).chain([agent_step([])]));
            if row.usage.is_none() {
                steps[1..].iter_mut().for_each(|step| step["llm_call_count"] = 0.into());
            }
        }
    }
    if let Some(last) = steps[1..].iter_mut().rfind(|step| step["extra"]["unlisted"] != true) {
        last["message"] = row.answer.as_deref().unwrap_or_default().into();
    }
    steps.iter_mut().zip(1..).for_each(|(step, number)| step["step_id"] = json!(number));
    let sum =
        |figure: fn(&TrialCall) -> Option<u64>| row.calls.iter().filter_map(figure).sum1::<u64>();
    json!({
        "schema_version": "ATIF-v1.8",
        "session_id": name,
        "agent": { "name": row.agent, "version": manifest.settings.agent_version.as_ref().unwrap_or(&manifest.version), "model_name": row.model },
        "notes": "Made from a trial's row, which holds no page text: results have their sizes, and the agent only its final answer.",
        "final_metrics": {
            "total_prompt_tokens": row.usage.map(prompt),
            "total_completion_tokens": row.usage.map(|usage| usage.output),
            "total_cached_tokens": row.usage.map(|usage| usage.cache_read),
            "total_cost_usd": row.cost_usd,
            "total_steps": steps.len(),
            "extra": { "returned": sum(|call| call.returned), "delivered": sum(|call| call.delivered), "billed": sum(|call| call.billed) },
        },
        "steps": steps,
        "extra": { "task": row.task, "method": row.method, "trial": row.trial, "attempt": row.attempt, "outcome": row.outcome, "reason": row.reason, "tokenizer": row.tokenizer },
    })
}

/// ATIF counts cached tokens inside the prompt's.
fn prompt(usage: Usage) -> u64 {
    usage.input + usage.cache_read + usage.cache_write
}

fn request(step: &Turn, row: &Trial) -> Value {
    let metered = |key: &CallKey| row.calls.iter().find(|call| call.key == *key);
    let mut value =
        agent_step(step.calls.iter().map(|call| {
            (&call.key, call.name.as_str(), call.argument.as_deref(), metered(&call.key))
        }));
    let usage = step.charge.usage;
    value["timestamp"] = json!(step.at);
    value["model_name"] = json!(step.model);
    value["extra"] = json!({ "unlisted": step.unlisted });
    value["metrics"] = json!({
        "prompt_tokens": prompt(usage),
        "completion_tokens": usage.output,
        "cached_tokens": usage.cache_read,
        "extra": { "cache_creation_input_tokens": usage.cache_write },
    });
    value
}

/// A step that makes these calls, each an id, a name, its main argument and its figures.
fn agent_step<'a>(
    calls: impl IntoIterator<Item = (&'a CallKey, &'a str, Option<&'a str>, Option<&'a TrialCall>)>,
) -> Value {
    let (made, results): (Vec<Value>, Vec<Value>) = calls
        .into_iter()
        .map(|(id, name, argument, figures)| {
            let made = json!({ "tool_call_id": id, "function_name": name, "arguments": {}, "extra": { "argument": argument } });
            (made, json!({ "source_call_id": id, "extra": figures }))
        })
        .unzip();
    let mut step = json!({ "source": "agent", "message": "" });
    if !made.is_empty() {
        step["tool_calls"] = made.into();
        step["observation"] = json!({ "results": results });
    }
    step
}
