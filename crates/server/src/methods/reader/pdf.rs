//! The text of a PDF. A second copy of our binary reads it, since a file made to loop or to unpack
//! without end can only be stopped by ending its process.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use pdf_extract::{Document, Object, ObjectId, dictionary};
use serde::{Deserialize, Serialize};

use super::pdf_lines::Lines;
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
    let mut document = Document::load_mem(body).map_err(|_| "the PDF is damaged or cut off")?;
    // One that needs no password to open has been decrypted by now.
    if document.is_encrypted() {
        return Err("the PDF is locked with a password".into());
    }
    spell_out_widths(&mut document);
    let pages = document.get_pages().into_values();
    let pages = Vec::from_iter(pages.map(|page| text_of(&mut document, page)));
    if pages.iter().all(Option::is_none) {
        return Err("the PDF is damaged, or written in a way that the reader does not know".into());
    }
    let info = document.trailer.get_deref(b"Info", &document).and_then(|info| info.as_dict());
    let title = info.and_then(|info| info.get_deref(b"Title", &document));
    Ok(Pdf { title: title.and_then(pdf_extract::decode_text_string).ok(), pages })
}

/// The crate lists every page of a document to find one, which takes quadratic time over them all.
/// So the document is made to have only this page.
fn text_of(document: &mut Document, page: ObjectId) -> Option<String> {
    let only = dictionary! { "Type" => "Pages", "Kids" => vec![page.into()], "Count" => 1 };
    let only = document.add_object(only);
    document.catalog_mut().ok()?.set("Pages", only);
    let mut lines = Lines::default();
    // It panics on a font or an operator that it does not know.
    catch_unwind(AssertUnwindSafe(|| pdf_extract::output_doc(document, &mut lines))).ok()?.ok()?;
    Some(lines.text)
}

/// A font gives its glyphs' widths as `FIRST [WIDTHS]` or as `FIRST LAST WIDTH`. The crate misreads
/// the second form, and then sees gaps inside words: "mark eting". So all become the first.
fn spell_out_widths(document: &mut Document) {
    let spelt_out = |font: &Object| {
        let given = font.as_dict().ok()?.get_deref(b"W", document).ok()?.as_array().ok()?;
        font.as_dict().ok()?.get(b"CIDSystemInfo").ok()?;
        let (mut given, mut lists) =
            (given.iter().flat_map(|it| document.dereference(it)), Vec::new());
        while let Some(((_, first), (_, next))) = given.next().zip(given.next()) {
            let widths = match next.as_i64() {
                Ok(last) => {
                    let count = u16::try_from(last.checked_sub(first.as_i64().ok()?)?).ok()?;
                    vec![given.next()?.1.clone(); usize::from(count) + 1].into()
                }
                Err(_) => next.clone(),
            };
            lists.extend([first.clone(), widths]);
        }
        Some(lists)
    };
    let fonts = document.objects.iter().filter_map(|(id, font)| Some((*id, spelt_out(font)?)));
    for (id, widths) in Vec::from_iter(fonts) {
        document.get_dictionary_mut(id).into_iter().for_each(|font| font.set("W", widths.clone()));
    }
}
