//! The MCP server: [`methods`], offered as metered tools over stdio or HTTP.
//!
//! A [`methods::Spec`] describes a way of reading the web, and the toolbox runs its calls. The
//! [`meter`] judges and counts each reply, for the ledger. [`wrap`] meters another server's in
//! passing, and [`mcp`] is our client of any server.

mod admission;
mod capacity;
mod handler;
pub mod http;
pub mod mcp;
pub mod meter;
pub mod methods;
pub mod session_usage;
mod toolbox;
pub mod wrap;

use std::time::{Duration, Instant};

use anyhow::Result;
use rmcp::ServiceExt;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use sys::parent_id;

pub use admission::BYPASSES_PROXY;
pub use handler::{Options, Server};
pub use toolbox::Toolbox;

/// The key in a result's `_meta` for the call's ledger line. Clients keep it from the model.
pub const META_KEY: &str = "agent-bench/call";

/// The key for the text that a screenshot shows, which `pages` scores.
pub const VIEWPORT_KEY: &str = "agent-bench/viewport-text";

/// The key for the parts of a step's output, which `steps` saves.
pub const PRINTED_KEY: &str = "agent-bench/printed";

/// How long calls may go on once the input has ended. All must be gone 5 s after that end.
const LAST_REPLIES: Duration = Duration::from_millis(3500);

/// Serves until the client hangs up or a signal arrives.
pub async fn serve(server: Server) -> Result<()> {
    let signal = sys::termination()?;
    let (pending, closing, client) = (server.pending(), server.closing.clone(), parent_id());
    let hung_up = CancellationToken::new();
    let at_end = hung_up.clone();
    let input = InspectReader::new(tokio::io::stdin(), move |read: &[u8]| {
        if read.is_empty() {
            at_end.cancel();
        }
    });
    // A script that has piped its requests in still waits for the replies. A client that has died
    // does not, and a browser should not outlive it.
    let lingered = async {
        hung_up.cancelled().await;
        let since = Instant::now();
        while since.elapsed() < LAST_REPLIES && parent_id() == client {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        closing.cancel();
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    let session = async {
        match server.serve((input, tokio::io::stdout())).await {
            Ok(service) => drop(service.waiting().await),
            // Codex starts a server just to probe it, and hangs up.
            Err(error) => tracing::debug!("no session: {error}"),
        }
    };
    tokio::select! {
        () = session => {}
        () = lingered => {}
        _ = signal => {}
    }
    settle(pending).await;
    Ok(())
}

/// Waits for the ledger's last lines. Claude Code kills us half a second after its first signal.
async fn settle(pending: TaskTracker) {
    pending.close();
    let _ = tokio::time::timeout(Duration::from_millis(400), pending.wait()).await;
}
