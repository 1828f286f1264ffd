//! What a tool returned, from the files of a results folder: a link to it, and a part to show.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use regex::Regex;

use crate::document::Link;
use base::text::redact_text;
use results::Folder;

/// An excerpt's bytes, and those of all the excerpts in one report.
const LONGEST: usize = 1500;
const MOST: usize = 3 << 20;
/// So much more is masked on either side, so that no secret is cut from the name that marks it.
const MARGIN: usize = 1000;
/// So much is shown before what an excerpt is about.
const LEAD_IN: usize = 300;
const IN_ADDRESS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Debug)]
pub struct Excerpt {
    pub title: String,
    pub note: String,
    /// Empty where only the link is given.
    pub text: String,
    pub file: Option<Link>,
}

/// Which part of a long text is shown.
pub(crate) enum Focus<'a> {
    Start,
    /// As of a command's output, which ends with what went wrong.
    End,
    /// Around these words, if it has them.
    Words(&'a str),
}

/// The files of a folder, as seen from where its report is saved.
pub(crate) struct SavedFiles<'a> {
    folder: &'a Folder,
    /// From the report to the folder.
    way: PathBuf,
    room: usize,
}

impl<'a> SavedFiles<'a> {
    pub(crate) fn new(folder: &'a Folder, out: &Folder) -> Self {
        let [to, from] = [folder, out].map(|it| it.path().canonicalize().unwrap_or_default());
        let shared = to.components().zip(from.components()).take_while(|(a, b)| a == b).count();
        let up = from.components().skip(shared).map(|_| Component::ParentDir);
        Self { folder, way: up.chain(to.components().skip(shared)).collect(), room: MOST }
    }

    /// The names of the files in one of its folders.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        let files = self.folder.own_file(name).into_iter().flat_map(std::fs::read_dir).flatten();
        files.flatten().filter_map(|file| file.file_name().into_string().ok()).sorted().collect()
    }

    pub(crate) fn link(&self, name: &str) -> Option<Link> {
        self.folder.own_file(name)?;
        let path = self.way.join(Path::new(name));
        let parts = path.iter().map(|part| percent_encode(part.as_encoded_bytes(), IN_ADDRESS));
        Some(Link::File(parts.format("/").to_string()))
    }

    /// `None` too once the report has no room for another excerpt.
    pub(crate) fn read(&self, name: &str) -> Option<String> {
        let path = self.folder.own_file(name).filter(|_| self.room > 0)?;
        Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
    }

    /// A part of a text, without what may be a secret: a report is passed around.
    pub(crate) fn excerpt(&mut self, text: &str, focus: Focus) -> String {
        let sought = if let Focus::Words(words) = focus { loosely(words) } else { None };
        let start = |text: &str| match sought.as_ref().and_then(|it| it.find(text)) {
            Some(found) if found.end() > LONGEST => found.start().saturating_sub(LEAD_IN),
            _ if matches!(focus, Focus::End) => text.len().saturating_sub(LONGEST),
            _ => 0,
        };
        let at = start(text);
        let masked = redact_text(&cut(text, at.saturating_sub(MARGIN), LONGEST + 2 * MARGIN));
        let excerpt = cut(&masked, start(&masked), LONGEST);
        self.room = self.room.saturating_sub(excerpt.len());
        excerpt
    }
}

/// So many bytes from `start` on, with `…` for what is left out.
fn cut(text: &str, start: usize, bytes: usize) -> String {
    let (start, end) = (text.floor_char_boundary(start), text.floor_char_boundary(start + bytes));
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &text[start..end], mark(end < text.len()))
}

/// Finds the start of these words however they are spaced and punctuated: 1250 as "1,250".
fn loosely(words: &str) -> Option<Regex> {
    let letters = words.chars().filter(|c| c.is_alphanumeric()).take(40).join(r"[\s[:punct:]]*");
    Regex::new(&format!("(?i){letters}")).ok()
}
