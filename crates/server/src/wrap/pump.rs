//! Copying lines in one direction, on a thread of its own.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The bytes that are kept in memory between lines.
const BUFFER: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Pump {
    /// `None` while it has a line in hand.
    idle_since: Mutex<Option<Instant>>,
}

impl Pump {
    /// Shows each line to `inspect` first, so that a call is recorded before it is answered.
    pub(super) fn run(
        &self,
        from: impl Read,
        mut to: File,
        inspect: impl Fn(&[u8]),
    ) -> io::Result<()> {
        let mut from = BufReader::with_capacity(BUFFER, from);
        let mut line = Vec::new();
        *self.idle_since.lock() = Some(Instant::now());
        while from.read_until(b'\n', &mut line)? > 0 {
            *self.idle_since.lock() = None;
            inspect(&line);
            let written = to.write_all(&line);
            *self.idle_since.lock() = Some(Instant::now());
            written?;
            line.clear();
            line.shrink_to(BUFFER);
        }
        Ok(())
    }

    /// How long it has had nothing to pass on.
    pub(super) fn idle(&self) -> Duration {
        self.idle_since.lock().map_or(Duration::ZERO, |since| since.elapsed())
    }
}
