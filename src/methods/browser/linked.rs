//! The files that Playwright's output links to, which an agent must read to see the page.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::{Captures, regex};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct LinkedFile {
    /// The extension of its name.
    pub kind: String,
    pub text: String,
}

/// Each linked snapshot, and the linked lines of the console's log.
pub(super) fn read(output: &str, folder: &Path, cap: usize) -> Result<Vec<LinkedFile>> {
    // No dot in the name but the extension's, so a link cannot lead out of the folder.
    let links = regex!(
        r"(?mx) ^-\ (?: \[Snapshot\]\( | New\ console\ entries:\ )
        (?<path> \.playwright-(?:cli|mcp)/[\w-]+\.(?<kind> yml | log ) )
        (?: \#L(?<from>\d+) (?: -L(?<to>\d+) )? )? \)?$"
    );
    let read = |link: Captures| {
        let (name, path) = (&link["path"], folder.join(&link["path"]));
        let unreadable = || format!("cannot read {name}, which the output links to");
        let size = path.metadata().with_context(unreadable)?.len();
        ensure!(size <= cap as u64, "{name} is larger than the limit of {cap} bytes");
        let content = std::fs::read(&path).with_context(unreadable)?;
        let line = |name| link.name(name)?.as_str().parse::<usize>().ok();
        let last = line("to").or(line("from")).unwrap_or(usize::MAX);
        let before = line("from").unwrap_or(1).saturating_sub(1);
        let content = String::from_utf8_lossy(&content);
        let text = content.split_inclusive('\n').take(last).skip(before).collect();
        Ok(LinkedFile { kind: link["kind"].to_owned(), text })
    };
    links.captures_iter(output).map(read).collect()
}
