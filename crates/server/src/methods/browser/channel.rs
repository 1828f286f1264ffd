//! JSON messages to and from a child that stays alive between calls.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::task::JoinHandle;

use crate::methods::Failure;
use base::text::without_surrogates;
use sys::{Child, Command, stderr_summary};

pub struct Channel {
    name: &'static str,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    /// The byte that ends a message.
    end: u8,
    cap: usize,
    /// The child and the summary of its stderr, until it has stopped.
    running: Option<(Child, JoinHandle<Option<String>>)>,
}

impl Channel {
    /// `cap` is the length of the longest message that it may send.
    pub async fn open(
        name: &'static str,
        command: &Command,
        end: u8,
        cap: usize,
    ) -> Result<Self, Failure> {
        let (child, pipes) = command.spawn().await?;
        let running = Some((child, tokio::spawn(stderr_summary(pipes.stderr))));
        let stdout = BufReader::new(pipes.stdout);
        Ok(Self { name, stdin: pipes.stdin, stdout, end, cap, running })
    }

    pub async fn send(&mut self, message: &Value) -> Result<(), Failure> {
        let mut bytes = message.to_string().into_bytes();
        bytes.push(self.end);
        match self.stdin.write_all(&bytes).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.stopped().await),
        }
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        let mut bytes = Vec::new();
        let mut capped = (&mut self.stdout).take((self.cap as u64).saturating_add(1));
        capped.read_until(self.end, &mut bytes).await?;
        if bytes.len() > self.cap {
            return Err(Failure::too_large(self.cap));
        }
        if bytes.pop() != Some(self.end) {
            return Err(self.stopped().await);
        }
        // A page's text may hold half an emoji.
        let mended = |_| serde_json::from_slice(&without_surrogates(&bytes));
        serde_json::from_slice(&bytes).or_else(mended).map_err(|_| {
            Failure::error(format!("{} sent a message that cannot be read", self.name))
        })
    }

    /// Returns when the child and all that it started are gone.
    pub async fn close(mut self) {
        self.stopped().await;
    }

    async fn stopped(&mut self) -> Failure {
        let mut cause = None;
        if let Some((child, stderr_summary)) = self.running.take() {
            child.kill().await;
            cause = stderr_summary.await.ok().flatten();
        }
        let cause = cause.as_deref().unwrap_or("no message");
        Failure::error(format!("{} stopped: {cause}", self.name))
    }
}
