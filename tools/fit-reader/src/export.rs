//! Writes what the scorer sees of each page, and what it should say, as JSON Lines for `train.py`.

use std::collections::{HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use crate::wcxb::{self, Task};
use reader::features::Features;
use reader::layout::Layout;

pub fn write(tasks: &[Task], out: &Path) -> Result<()> {
    let mut out = BufWriter::new(std::fs::File::create(out)?);
    for task in tasks.iter().filter(|task| !task.is_held_out()) {
        let document = reader::html::dom::parse(&task.html).with_context(|| task.id.clone())?;
        let layout = Layout::of(&document);
        let page = json!({
            "id": task.id,
            "site": task.site(),
            "labels": labels(&layout, &task.content),
            "features": Features::of(&layout),
        });
        writeln!(out, "{page}")?;
    }
    Ok(out.flush()?)
}

/// For each block, the share of its words that the gold text has in the same order.
fn labels(layout: &Layout, gold: &str) -> Vec<f32> {
    const GRAM: usize = 4;
    let blocks: Vec<_> = layout.blocks.iter().map(|block| wcxb::words(&block.text)).collect();
    let (page, lines, gold) = (blocks.concat(), gold.lines(), wcxb::words(gold));
    let lines: HashSet<_> = lines.map(wcxb::words).collect();
    let mut counts: HashMap<&[String], (f32, f32)> = HashMap::new();
    gold.windows(GRAM).for_each(|gram| counts.entry(gram).or_default().0 += 1.0);
    page.windows(GRAM).for_each(|gram| counts.entry(gram).or_default().1 += 1.0);
    // Copies of a text share the credit for it.
    let mut covered = vec![0.0_f32; page.len()];
    for (at, gram) in page.windows(GRAM).enumerate() {
        let (in_gold, in_page) = counts[gram];
        let credit = (in_gold / in_page).min(1.0);
        covered[at..at + GRAM].iter_mut().for_each(|word| *word = word.max(credit));
    }
    let mut covered = covered.into_iter();
    let label = |block: &Vec<String>| {
        let share = covered.by_ref().take(block.len()).sum::<f32>() / block.len().max(1) as f32;
        let copies = || blocks.iter().filter(|other| *other == block).count() as f32;
        if !block.is_empty() && lines.contains(block) { share.max(1.0 / copies()) } else { share }
    };
    blocks.iter().map(label).collect()
}
