//! Finding the session that is running now.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bstr::ByteSlice;

use crate::sessions::{Catalog, default_folders};

/// The programs write a call to their files a moment after they make it.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// A call that was just made is in one of so many newest sessions, this near to a file's end.
const NEWEST: usize = 20;
const TAIL: u64 = 2 << 20;

/// The files of the session that made a call; `thread` is Codex's id of that session.
/// The session id in a server's environment is of no
/// use, since it stays the same after `/clear`.
pub fn files(call: &str, thread: Option<&str>) -> Result<Vec<PathBuf>> {
    let folders = default_folders()?;
    let quoted = serde_json::to_vec(call)?;
    let started = Instant::now();
    loop {
        let catalog = Catalog::find(&folders)?;
        let holds_call = |file: &PathBuf| ends_with(file, &quoted).unwrap_or(false);
        let by_call = || catalog.newest_first().take(NEWEST).find(|it| it.paths().any(holds_call));
        match thread.and_then(|thread| catalog.get(thread)).or_else(by_call) {
            Some(listing) => return Ok(listing.paths().cloned().collect()),
            None if started.elapsed() < LONGEST_WAIT => std::thread::sleep(BETWEEN_LOOKS),
            None => bail!(
                "no session file holds this call; if the sessions are not in the usual place, give \
                 this server CLAUDE_CONFIG_DIR or CODEX_HOME"
            ),
        }
    }
}

fn ends_with(file: &Path, text: &[u8]) -> io::Result<bool> {
    let (mut file, mut tail) = (File::open(file)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    file.read_to_end(&mut tail)?;
    Ok(tail.contains_str(text))
}
