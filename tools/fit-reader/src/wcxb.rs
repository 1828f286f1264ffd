//! Pages with gold text, and the two measures of a reply against it.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use sha2::{Digest, Sha256};

/// A page task with a saved page and its gold text.
#[derive(Deserialize)]
pub struct Task {
    pub id: String,
    pub file: String,
    pub content: String,
    /// Where the page was saved from.
    pub source: Option<url::Url>,
    #[serde(skip)]
    pub html: String,
}

impl Task {
    pub fn site(&self) -> &str {
        let host = self.source.as_ref().and_then(|url| url.host_str()).unwrap_or(&self.id);
        host.strip_prefix("www.").unwrap_or(host)
    }

    /// One site in seven is kept from the scorer, so that there are pages to measure it on.
    pub fn is_held_out(&self) -> bool {
        Sha256::digest(self.site())[0].is_multiple_of(7)
    }
}

pub fn load(file: &Path) -> anyhow::Result<Vec<Task>> {
    let mut tasks: Vec<Task> = serde_json::from_slice(&std::fs::read(file)?)?;
    for task in &mut tasks {
        let mut bytes = std::fs::read(file.with_file_name(&task.file))?;
        if task.file.ends_with(".gz") {
            let packed = std::mem::take(&mut bytes);
            flate2::read::GzDecoder::new(packed.as_slice()).read_to_end(&mut bytes)?;
        }
        task.html = String::from_utf8_lossy(&bytes).into_owned();
    }
    Ok(tasks)
}

pub fn words(text: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+").unwrap());
    WORD.find_iter(&text.to_lowercase()).map(|word| word.as_str().to_owned()).collect()
}

/// The F1 of a reply's words against the gold's, as multisets.
pub fn f1(reply: &str, gold: &str) -> f64 {
    let (reply, gold) = (words(reply), words(gold));
    let mut counts: HashMap<&str, (usize, usize)> = HashMap::new();
    reply.iter().for_each(|word| counts.entry(word).or_default().0 += 1);
    gold.iter().for_each(|word| counts.entry(word).or_default().1 += 1);
    let shared: usize = counts.values().map(|(reply, gold)| reply.min(gold)).sum();
    2.0 * shared as f64 / (reply.len() + gold.len()).max(1) as f64
}

/// A reply's word 4-grams that are in the gold text, over its word count.
pub fn density(reply: &str, gold: &str) -> f64 {
    let (reply, gold) = (words(reply), words(gold));
    let known: HashSet<&[String]> = gold.windows(4).collect();
    reply.windows(4).filter(|gram| known.contains(gram)).count() as f64 / reply.len().max(1) as f64
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
