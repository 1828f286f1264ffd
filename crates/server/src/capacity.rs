//! Making calls and connections wait their turn, so that none fails for want of a descriptor.
//!
//! Of the descriptors that we may have, half are for calls, and a quarter for clients' connections.
//! The rest are for the ledger, and for the connections of a browser.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::serve::Listener;
use tokio::io::Join;
use tokio::net::TcpListener;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio_util::io::InspectReader;

use sys::descriptor_limit;

/// A program's pipes and lifeline, the proxy's port, and the connections on both sides of that.
const DESCRIPTORS_PER_CALL: usize = 12;
/// However many descriptors there are, each call may be a process with a page in its memory.
const MOST_CALLS: usize = 64;

/// One method's place in the queue of calls.
pub(super) struct CallQueue {
    own: Semaphore,
    shared: Arc<Semaphore>,
}

impl CallQueue {
    /// A queue for each of so many methods. One of several gets half of the turns at most, or calls
    /// that wait for a single browser would hold up all others.
    pub(super) fn for_methods(methods: usize) -> impl Iterator<Item = Self> {
        let turns = (descriptor_limit() / 2 / DESCRIPTORS_PER_CALL).clamp(1, MOST_CALLS);
        let (own, shared) = (turns.div_ceil(methods.clamp(1, 2)), Arc::new(Semaphore::new(turns)));
        std::iter::repeat_with(move || Self { own: Semaphore::new(own), shared: shared.clone() })
    }

    /// The turn lasts until the result is dropped.
    pub(super) async fn turn(&self) -> [Option<SemaphorePermit<'_>>; 2] {
        [self.own.acquire().await.ok(), self.shared.acquire().await.ok()]
    }
}

/// Leaves a connection in the system's backlog until there is room for it.
pub(super) struct LimitedListener {
    listener: TcpListener,
    room: Arc<Semaphore>,
}

type Connection = Join<InspectReader<OwnedReadHalf, PermitHolder>, OwnedWriteHalf>;
/// It does nothing with what is read. It owns a permit, which so lives as long as the connection.
type PermitHolder = Box<dyn FnMut(&[u8]) + Send>;

impl LimitedListener {
    pub(super) fn new(listener: TcpListener) -> Self {
        Self { listener, room: Arc::new(Semaphore::new(descriptor_limit() / 4)) }
    }

    /// Has a response end its connection while there is little room, since a client's pool would
    /// keep it open and idle while the client's other requests wait outside.
    pub(super) fn making_room(&self) -> impl Fn(Response) -> Response + Clone + use<> {
        let (room, little) = (self.room.clone(), self.room.available_permits() / 2);
        move |mut response| {
            if room.available_permits() < little {
                response
                    .headers_mut()
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            response
        }
    }
}

impl Listener for LimitedListener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        let permit: Option<OwnedSemaphorePermit> = self.room.clone().acquire_owned().await.ok();
        let (stream, address) = Listener::accept(&mut self.listener).await;
        let (reader, writer) = stream.into_split();
        let holder: PermitHolder = Box::new(move |_| _ = permit.is_some());
        (tokio::io::join(InspectReader::new(reader, holder), writer), address)
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
