//! `wrap`: relaying another MCP server, byte for byte, while a tap meters its calls. This file
//! does that for a stdio server, and `remote/` for one over HTTP.
//!
//! A typed client and server would drop the fields that they do not know, so lines are only read
//! on the side. Each direction has a blocking thread, the shortest way from pipe to pipe.

mod messages;
mod pump;
mod recorder;
mod remote;
mod tap;

use std::io;
use std::pin::pin;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::{FusedFuture, join};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use pump::Pump;
use sys::{Command, parent_id, termination};
use tap::Tap;

pub use messages::block_text;
pub use recorder::Recorder;
pub use remote::{Endpoint, relay_to};

/// How long a server may take to leave once it has been told to.
const GRACE: Duration = Duration::from_secs(3);

pub async fn relay(command: &Command, recorder: Recorder) -> Result<ExitStatus> {
    let (mut signal, client) = (pin!(termination()?.fuse()), parent_id());
    let (mut child, pipes) = command.spawn().await?;
    let tap = Arc::new(Tap::new(recorder));
    let [to_server, from_server, mut errors] = pipes.into_files()?;
    let to_client = sys::unbuffered_stdout()?;

    let (up, down) = (tap.clone(), tap.clone());
    let requests = spawn_blocking(move || {
        Pump::default().run(io::stdin(), to_server, |line| up.client_sent(line))
    });
    let to_client_pump = Arc::new(Pump::default());
    let pump = to_client_pump.clone();
    let replies =
        spawn_blocking(move || pump.run(from_server, to_client, |line| down.server_sent(line)));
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
        signal = &mut signal => child.signal(signal).await,
        () = abandoned => {}
    }
    if timeout(GRACE, child.wait()).await.is_err() {
        child.signal(sys::Signal::Kill).await;
    }
    let status = child.wait().await?;
    child.kill().await;

    // The server's last replies may still be on their way to a client that reads slowly, so they get
    // as long as they need. But a daemon that escaped the kill can hold the pipe open for ever.
    let mut relayed = pin!(join(replies, errors));
    while timeout(GRACE, &mut relayed).await.is_err() {
        let is_signalled = signal.is_terminated() || (&mut signal).now_or_never().is_some();
        if is_signalled || parent_id() != client || to_client_pump.idle() >= GRACE {
            break;
        }
    }
    tap.finish();
    Ok(status)
}
