//! Prepares the data that the scorer is fitted to, and measures it.
//!
//!     fit export TASKS.json BLOCKS.jsonl     what `train.py` learns from
//!     fit held-out TASKS.json OUT.json       the held-out pages, as a page-task file
//!     fit measure TASKS.json                 the scorer that ships, on those pages
//!     fit measure TASKS.json SCORES.json     cross-validated scores, on the other pages
//!     fit answers TASKS.json [--training]    the questions about the held-out or the other pages

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::json;

use fit_reader::{answers, export, measure, wcxb};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str)).as_slice() {
        ["export", tasks, out] => export::write(&wcxb::load(tasks.as_ref())?, out.as_ref()),
        ["held-out", tasks, out] => write_held_out(tasks.as_ref(), out.as_ref()),
        ["measure", tasks] => measure::print(&wcxb::load(tasks.as_ref())?, None),
        ["measure", tasks, scores] => {
            let scores = serde_json::from_slice(&std::fs::read(scores)?)?;
            measure::print(&wcxb::load(tasks.as_ref())?, Some(scores))
        }
        ["answers", tasks] => answers::print(&wcxb::load(tasks.as_ref())?, true),
        ["answers", tasks, "--training"] => answers::print(&wcxb::load(tasks.as_ref())?, false),
        _ => bail!("give `export`, `held-out`, `measure` or `answers`, and their files"),
    }
}

fn write_held_out(file: &Path, out: &Path) -> Result<()> {
    let (tasks, file) = (wcxb::load(file)?, std::path::absolute(file)?);
    let held_out = tasks.iter().filter(|task| task.is_held_out()).map(|task| {
        let page = file.with_file_name(&task.file);
        json!({ "id": task.id, "file": page, "source": task.source, "content": task.content })
    });
    Ok(std::fs::write(out, serde_json::to_vec(&Vec::from_iter(held_out))?)?)
}
