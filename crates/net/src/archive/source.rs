//! A WARC's bytes as one stream, gzipped or not, that knows where reading could start again.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result};
use flate2::bufread::GzDecoder;

use super::record::Record;

pub(super) const GZIP: &[u8] = b"\x1f\x8b";
const BUFFER: usize = 1 << 16;

pub(super) struct Source<R> {
    /// `None` only while one gzip member gives way to the next.
    layer: Option<Layer<R>>,
    buffer: Box<[u8]>,
    /// The part of the buffer that is still to be read.
    unread: std::ops::Range<usize>,
    /// Where in the file the current gzip member starts.
    member: u64,
    /// Whether nothing of that member has been read yet.
    at_member: bool,
}

enum Layer<R> {
    Plain(Counted<R>),
    Gzip(GzDecoder<Counted<R>>),
}

/// Where a record lies.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// In the file. For a gzipped record, the start of the member that it begins in.
    pub offset: u64,
    /// Whether reading from `offset` gives this record first.
    pub is_start: bool,
}

/// The record at which a WARC cannot be read any further.
#[derive(Debug, thiserror::Error)]
#[error("record {number}, at byte {offset}, is damaged")]
pub(super) struct Damaged {
    pub number: u64,
    pub offset: u64,
    pub is_start: bool,
}

impl<R: Read> Source<R> {
    pub(super) fn new(reader: R) -> io::Result<Self> {
        let mut raw = Counted { reader: BufReader::with_capacity(BUFFER, reader), consumed: 0 };
        let is_gzip = raw.fill_buf()?.starts_with(GZIP);
        let layer = if is_gzip { Layer::Gzip(GzDecoder::new(raw)) } else { Layer::Plain(raw) };
        let buffer = vec![0; if is_gzip { BUFFER } else { 0 }].into();
        Ok(Self { layer: Some(layer), buffer, unread: 0..0, member: 0, at_member: true })
    }

    /// Gives each record to `each`, which need not read it to its end.
    pub(super) fn each_record(
        mut self,
        mut each: impl FnMut(&mut Record<&mut Self>, Position) -> Result<()>,
    ) -> Result<()> {
        let mut position = self.position();
        for number in 1.. {
            let damaged =
                |number, Position { offset, is_start }| Damaged { number, offset, is_start };
            match self.skip_blank_lines() {
                Ok(true) => position = self.position(),
                Ok(false) => break,
                // A member's checksum comes after its record, and is read only now.
                Err(error) if number > 1 && self.member == position.offset => {
                    return Err(error).context(damaged(number - 1, position));
                }
                Err(error) => return Err(error).context(damaged(number, self.position())),
            }
            let read = Record::open(&mut self).and_then(|mut record| {
                each(&mut record, position)?;
                record.finish()
            });
            read.context(damaged(number, position))?;
        }
        Ok(())
    }

    /// False at the end of the file.
    fn skip_blank_lines(&mut self) -> io::Result<bool> {
        while let Some(byte) = self.fill_buf()?.first() {
            if !byte.is_ascii_whitespace() {
                return Ok(true);
            }
            self.consume(1);
        }
        Ok(false)
    }

    fn position(&self) -> Position {
        match &self.layer {
            Some(Layer::Plain(raw)) => Position { offset: raw.consumed, is_start: true },
            _ => Position { offset: self.member, is_start: self.at_member },
        }
    }

    /// Fills the buffer, from the next member if this one has ended.
    fn inflate(&mut self) -> io::Result<()> {
        while let Some(Layer::Gzip(member)) = &mut self.layer {
            self.unread = 0..member.read(&mut self.buffer)?;
            if !self.unread.is_empty() || member.get_mut().fill_buf()?.is_empty() {
                break;
            }
            if let Some(Layer::Gzip(ended)) = self.layer.take() {
                let raw = ended.into_inner();
                (self.member, self.at_member) = (raw.consumed, true);
                self.layer = Some(Layer::Gzip(GzDecoder::new(raw)));
            }
        }
        Ok(())
    }
}

impl<R: Read> BufRead for Source<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.inflate()?;
        }
        match &mut self.layer {
            Some(Layer::Plain(raw)) => raw.fill_buf(),
            _ => Ok(&self.buffer[self.unread.clone()]),
        }
    }

    fn consume(&mut self, amount: usize) {
        match &mut self.layer {
            Some(Layer::Plain(raw)) => raw.consume(amount),
            _ => {
                (self.unread.start, self.at_member) =
                    (self.unread.start + amount, self.at_member && amount == 0)
            }
        }
    }
}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, into)
    }
}

/// Counts the bytes that were taken from a reader.
struct Counted<R> {
    reader: BufReader<R>,
    consumed: u64,
}

impl<R: Read> BufRead for Counted<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount as u64;
        self.reader.consume(amount);
    }
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, into)
    }
}

fn read_buffered(reader: &mut impl BufRead, into: &mut [u8]) -> io::Result<usize> {
    let amount = reader.fill_buf()?.read(into)?;
    reader.consume(amount);
    Ok(amount)
}
