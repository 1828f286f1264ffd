//! Our end of the server's gate. An agent sends its next request as soon as it has its tool
//! results, so holding those back is the one way to stop it before that request leaves.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::Instant;

use super::bill::our_tool;
use sys::{LocalListener, LocalStream, listen_local};
use usage::sessions::Session;

/// How long a reply waits for its response to be billed. A response that broke off never is, and
/// the agent may wait for the reply before it tries again.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

pub(super) struct Gate {
    listener: LocalListener,
    arriving: FuturesUnordered<BoxFuture<'static, io::Result<HeldReply>>>,
    held: Vec<HeldReply>,
    /// How many replies have been let go for each call id, which a gateway may use again.
    released: HashMap<String, usize>,
}

/// A reply that the server holds for as long as this lives.
struct HeldReply {
    call: String,
    since: Instant,
    _connection: BufReader<LocalStream>,
}

impl Gate {
    pub(super) fn open(socket: &Path) -> io::Result<Self> {
        let listener = listen_local(socket)?;
        Ok(Self {
            listener,
            arriving: FuturesUnordered::new(),
            held: Vec::new(),
            released: HashMap::new(),
        })
    }

    /// Returns when one more reply is held. Cancel-safe.
    pub(super) async fn arrival(&mut self) -> io::Result<()> {
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    self.arriving.push(Box::pin(HeldReply::read(accepted?.0)));
                }
                Some(reply) = self.arriving.next() => {
                    self.held.extend(reply.ok());
                    return Ok(());
                }
            }
        }
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Lets go of each reply whose response has been billed.
    pub(super) fn release_billed(&mut self, session: &Session) {
        self.held.retain(|reply| {
            let calls = session.completed().flat_map(|request| &request.calls);
            let billed =
                calls.filter(|call| call.key.id() == reply.call && our_tool(&call.name).is_some());
            let released = self.released.entry(reply.call.clone()).or_default();
            let stays = billed.count() <= *released && reply.since.elapsed() < LONGEST_WAIT;
            *released += usize::from(!stays);
            stays
        });
    }
}

impl HeldReply {
    async fn read(connection: LocalStream) -> io::Result<Self> {
        let (mut connection, mut line) = (BufReader::new(connection), String::new());
        connection.read_line(&mut line).await?;
        Ok(Self {
            call: line.trim_end().to_owned(),
            since: Instant::now(),
            _connection: connection,
        })
    }
}
