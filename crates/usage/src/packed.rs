//! The form in which records wait, in the history or in memory: JSON, compressed and with a checksum.

use std::cell::RefCell;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::{Compressor, Decompressor};

/// The quickest level that still has all of the format's ways to shorten a text.
const LEVEL: i32 = 1;

thread_local! {
    // Making either takes longer than packing a small record.
    static PACKER: RefCell<Compressor<'static>> = RefCell::new(packer().expect("the settings are valid"));
    static UNPACKER: RefCell<Decompressor<'static>> = RefCell::default();
}

fn packer() -> std::io::Result<Compressor<'static>> {
    let mut packer = Compressor::new(LEVEL)?;
    packer.include_checksum(true)?;
    Ok(packer)
}

pub(crate) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(value)?;
    // The buffer that comes back has room for the worst case.
    Ok(PACKER.with_borrow_mut(|packer| packer.compress(&json))?.as_slice().into())
}

pub(crate) fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    let length = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    let mut json = Vec::new();
    json.try_reserve_exact(length.context("a record is damaged")?.try_into()?)?;
    UNPACKER
        .with_borrow_mut(|unpacker| unpacker.decompress_to_buffer(packed, &mut json))
        .context("a record is damaged")?;
    Ok(serde_json::from_str(simdutf8::basic::from_utf8(&json)?)?)
}
