//! The lock that Claude Code holds while it rewrites `.claude.json`: a folder, `.claude.json.lock`.
//!
//! Codex has none. There it only keeps two of our own commands apart.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// Its holder touches the folder every 5 s, so one that is older was left by a process that died.
const STALE: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// Held until it is dropped.
pub(crate) struct SettingsLock(PathBuf);

impl SettingsLock {
    pub(crate) fn take(settings: &Path) -> Result<Self> {
        let (folder, started) = (settings.with_added_extension("lock"), Instant::now());
        let context = || format!("cannot lock {}", settings.display());
        folder.parent().map_or(Ok(()), base::files::create_private_dir).with_context(context)?;
        loop {
            match std::fs::create_dir(&folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map(|()| Self(folder.clone())).with_context(context),
            }
            let age = folder
                .metadata()
                .and_then(|it| it.modified())
                .ok()
                .and_then(|at| at.elapsed().ok());
            if age > Some(STALE) && std::fs::remove_dir(&folder).is_ok() {
                continue;
            }
            if started.elapsed() > LONGEST_WAIT {
                bail!(
                    "another program holds {}, so nothing was changed; try again",
                    folder.display()
                );
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for SettingsLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}
