//! `wrap`: relaying another stdio MCP server, byte for byte, while a tap meters its calls.
//!
//! A typed client and server would drop the fields that they do not know, so lines are only read
//! on the side. Each direction has a blocking thread, the shortest way from pipe to pipe.

mod messages;
mod recorder;
mod tap;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::spawn_blocking;

use crate::sys::{Command, parent_id, termination};
use tap::Tap;

pub(crate) use messages::block_text;
pub(crate) use recorder::Recorder;

/// How long a server may take to leave once it has been told to.
const GRACE: Duration = Duration::from_secs(3);

pub(crate) async fn relay(command: &Command, recorder: Recorder) -> Result<ExitStatus> {
    let (signal, client) = (termination()?, parent_id());
    let (mut child, pipes) = command.spawn().await?;
    let tap = Arc::new(Tap::new(recorder));
    let [to_server, from_server, mut errors] = pipes.into_files()?;
    let to_client = crate::sys::unbuffered_stdout()?;

    let (up, down) = (tap.clone(), tap.clone());
    let requests =
        spawn_blocking(move || pump(io::stdin(), to_server, |line| up.client_sent(line)));
    let replies =
        spawn_blocking(move || pump(from_server, to_client, |line| down.server_sent(line)));
    let errors = spawn_blocking(move || io::copy(&mut errors, &mut io::stderr()));

    // A client that has closed our input but lives may be waiting for a slow last answer.
    let abandoned = async {
        let _ = requests.await;
        while tap.has_pending() && parent_id() == client {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        _ = child.wait() => {}
        signal = signal => child.signal(signal).await,
        () = abandoned => {}
    }
    if tokio::time::timeout(GRACE, child.wait()).await.is_err() {
        child.signal(crate::sys::Signal::Kill).await;
    }
    let status = child.wait().await?;
    child.kill().await;
    let _ = tokio::time::timeout(GRACE, futures::future::join(replies, errors)).await;
    tap.finish();
    Ok(status)
}

/// Copies lines, showing each to `inspect` first, so that a call is recorded before it is answered.
fn pump(from: impl Read, mut to: File, inspect: impl Fn(&[u8])) -> io::Result<()> {
    const USUAL: usize = 1 << 18;
    let mut from = BufReader::with_capacity(USUAL, from);
    let mut line = Vec::new();
    while from.read_until(b'\n', &mut line)? > 0 {
        inspect(&line);
        to.write_all(&line)?;
        line.clear();
        line.shrink_to(USUAL);
    }
    Ok(())
}
