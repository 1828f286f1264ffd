//! Finding the session that is running now.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bstr::ByteSlice;

use crate::sessions::{Store, default_folders};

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
        let Store { mut sessions, by_id, .. } = Store::find(&folders)?;
        if let Some(file) = thread.and_then(|thread| by_id.get(thread)) {
            return Ok(vec![file.clone()]);
        }
        sessions.sort_by_key(|session| Reverse(session.modified));
        let holds_call = |file: &PathBuf| ends_with(file, &quoted).unwrap_or(false);
        match sessions.iter().take(NEWEST).find(|session| session.files.iter().any(holds_call)) {
            Some(session) => return Ok(session.files.clone()),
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
