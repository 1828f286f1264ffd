//! What Playwright's MCP server and its command line share: their settings and their replies.

use std::path::Path;

use regex::{Captures, regex};
use serde_json::json;

use super::Failure;
use super::browser::{BrowserEnv, Habits};
use sys::is_root;

pub(super) const HABITS: Habits = Habits { uploads_after_click: true, ..Habits::USUAL };

/// The file that [`configure`] writes, in the browser's folder.
pub(super) const CONFIG: &str = "config.json";

pub(super) fn configure(env: &BrowserEnv) -> std::io::Result<()> {
    let launch = json!({
        "executablePath": env.executable.to_string_lossy(),
        "args": env.flags(),
        "headless": true,
        "chromiumSandbox": !is_root(),
    });
    let browser = json!({ "browserName": "chromium", "isolated": true, "launchOptions": launch });
    std::fs::write(env.folder.path().join(CONFIG), json!({ "browser": browser }).to_string())
}

/// Replaces the link to a snapshot file by the snapshot: an agent without a file tool could not
/// read it, and one with a file tool would pay for it unmetered.
pub(super) fn inline_snapshot(reply: &str, folder: &Path, cap: usize) -> Result<String, Failure> {
    let link_pattern = regex!(r"(?m)^- \[Snapshot\]\((.+\.yml)\)$");
    let Some(link): Option<Captures> = link_pattern.captures(reply) else {
        return Ok(reply.to_owned());
    };
    let path = folder.join(&link[1]).canonicalize()?;
    if !path.starts_with(folder.canonicalize()?) {
        return Err(Failure::error("the snapshot lies outside the browser's folder"));
    }
    let snapshot =
        if path.metadata()?.len() > cap as u64 { None } else { Some(std::fs::read(&path)?) };
    std::fs::remove_file(&path)?;
    let snapshot = snapshot.ok_or_else(|| Failure::too_large(cap))?;
    let block = format!("```yaml\n{}\n```", String::from_utf8_lossy(&snapshot));
    Ok(reply.replacen(&link[0], &block, 1))
}
