//! The text of a PDF. A second copy of our binary reads it, since a file made to loop or to unpack
//! without end can only be stopped by ending its process.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use pdf_extract::{Document, PlainTextOutput};
use serde::{Deserialize, Serialize};

use crate::methods::{Failure, Setup};
use sys::Command;

const ROLE: &str = "__read-pdf";

#[derive(Serialize, Deserialize)]
pub(super) struct Pdf {
    pub title: Option<String>,
    /// `None` for a page that cannot be read.
    pub pages: Vec<Option<String>>,
}

/// Whatever type it is sent under. The signature may follow a few blank bytes.
pub(super) fn is_pdf(body: &[u8]) -> bool {
    body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body).trim_ascii_start().starts_with(b"%PDF-")
}

pub(super) async fn read(setup: &Setup, body: &[u8]) -> Result<Pdf, Failure> {
    let command = Command::own()?.arg(ROLE).scrubbed();
    let output = command.output(body, setup.max_bytes).await?;
    // The crate prints notes of its own before our line.
    let answer = output.stdout.trim_ascii_end().rsplit(|byte| *byte == b'\n').next();
    let answer = answer.and_then(|line| serde_json::from_slice::<Result<Pdf, String>>(line).ok());
    answer.unwrap_or_else(|| Err("the PDF is damaged".into())).map_err(Failure::error)
}

/// Reads the PDF on stdin, if the arguments ask for that.
pub fn intercept() -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|role| role == ROLE)?;
    let mut body = Vec::new();
    if std::io::stdin().read_to_end(&mut body).is_err() {
        return Some(ExitCode::FAILURE);
    }
    std::panic::set_hook(Box::new(|_| {}));
    println!("\n{}", serde_json::json!(extract(&body)));
    Some(ExitCode::SUCCESS)
}

fn extract(body: &[u8]) -> Result<Pdf, String> {
    let document = Document::load_mem(body).map_err(|_| "the PDF is damaged or cut off")?;
    // One that needs no password to open has been decrypted by now.
    if document.is_encrypted() {
        return Err("the PDF is locked with a password".into());
    }
    // The crate panics on a font or an operator that it does not know.
    let text = |number| {
        let mut text = String::new();
        let write = || {
            pdf_extract::output_doc_page(&document, &mut PlainTextOutput::new(&mut text), number)
        };
        catch_unwind(AssertUnwindSafe(write)).ok()?.ok()?;
        Some(text)
    };
    let pages: Vec<_> = document.get_pages().into_keys().map(text).collect();
    if pages.iter().all(Option::is_none) {
        return Err("the PDF is damaged, or written in a way that the reader does not know".into());
    }
    let info = document.trailer.get_deref(b"Info", &document).and_then(|info| info.as_dict());
    let title = info.and_then(|info| info.get_deref(b"Title", &document));
    Ok(Pdf { title: title.and_then(pdf_extract::decode_text_string).ok(), pages })
}
