//! Serving saved pages on loopback.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use axum::Router;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;

use net::WARM_UP_PATH;

/// The page that a tool opens to warm up. Its icon keeps a browser from asking for one.
const BLANK: &str = "<!doctype html><title>Blank</title><link rel=icon href=data:,><p>This page warms the tool up.</p>";

pub(super) fn path(number: usize) -> String {
    format!("/{number}/page.html")
}

/// Where a file is that a task file in `folder` names.
pub(super) fn find(file: &Path, folder: &Path) -> Result<PathBuf> {
    // A list written on Windows has backslashes.
    let paths = [folder.join(file), folder.join(file.to_string_lossy().trim().replace('\\', "/"))];
    let found = paths.iter().find(|path| path.is_file()).cloned();
    found.with_context(|| format!("there is no file {}", paths[0].display()))
}

/// Serves the file of each task that has one, at the [`path`] of the task's number, from 1.
pub(super) fn router(files: impl Iterator<Item = Option<PathBuf>>) -> Router {
    let blank = Router::new().route(WARM_UP_PATH, get(Html(BLANK)));
    let files = files.zip(1..).filter_map(|(file, number)| Some((path(number), file?)));
    files.fold(blank, |router, (path, file)| router.route(&path, get(async move || respond(&file))))
}

fn respond(file: &Path) -> Response {
    match read(file) {
        // Saving often turns a page into UTF-8 and leaves its old `<meta charset>` in place.
        Ok(page) if std::str::from_utf8(&page).is_ok() => Html(page).into_response(),
        Ok(page) => ([("content-type", "text/html")], page).into_response(),
        Err(error) => {
            tracing::warn!("cannot read {}: {error}", file.display());
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

fn read(file: &Path) -> std::io::Result<Vec<u8>> {
    let stored = std::fs::read(file)?;
    if !stored.starts_with(b"\x1f\x8b") {
        return Ok(stored);
    }
    // One byte past the cap is enough for every method to refuse the page.
    let (mut page, cap) = (Vec::new(), server::methods::DEFAULT_MAX_BYTES as u64 + 1);
    flate2::read::MultiGzDecoder::new(&stored[..]).take(cap).read_to_end(&mut page)?;
    Ok(page)
}
