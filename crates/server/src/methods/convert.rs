//! Methods whose tool only converts HTML: we fetch the page, and the tool never sees the network.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use url::Url;

use super::{Failure, Reply, Setup, fetch};
use crate::meter::{MOST_PLACEHOLDER_WORDS, Verdict, judge};
use base::ledger::{Outcome, millis};
use reader::html;
use reader::notation::Format;
use sys::{Command, Output, scratch};

/// A fetched page, decoded.
pub(super) struct FetchedPage<'a> {
    pub html: &'a str,
    /// The address reached.
    pub url: &'a str,
    /// The tool's working folder.
    pub folder: &'a Path,
}

impl FetchedPage<'_> {
    /// The HTML with its address in front, for a tool that cannot be told it.
    pub(super) fn with_base(&self) -> String {
        let url = html_escape::encode_double_quoted_attribute(self.url);
        format!("<base href=\"{url}\">{}", self.html)
    }
}

/// How to run a tool on one page.
pub(super) struct Conversion {
    pub command: Command,
    pub input: String,
    /// Whether a failure is only the tool's way to say that it found nothing to keep.
    pub found_nothing: fn(&Output) -> bool,
}

impl Conversion {
    pub(super) fn new(command: Command, input: &str) -> Self {
        Self { command, input: input.to_owned(), found_nothing: |_| false }
    }
}

pub(super) async fn open(
    name: &str,
    setup: &Setup,
    url: Url,
    conversion: impl FnOnce(FetchedPage) -> std::io::Result<Conversion>,
) -> Result<Reply, Failure> {
    let mut reply = fetch::get(setup, url).await?;
    if reply.verdict.is_some() || !reply.is_html() {
        return Ok(reply);
    }
    // A converter may drop the very words that give a block page away.
    let fetched = judge(&reply.text, Format::Source, reply.arrival());
    let seen = if fetched.outcome == Outcome::Empty {
        html::read(&reply.text).text
    } else {
        String::new()
    };
    let adds_nothing = |output: &str| {
        let seen: HashSet<&str> = seen.split_whitespace().collect();
        let is_new = |word: &&str| word.chars().all(char::is_alphabetic) && !seen.contains(word);
        output.split_whitespace().filter(is_new).nth(MOST_PLACEHOLDER_WORDS / 2).is_none()
    };
    let folder = scratch::folder()?;
    let url = reply.url.as_deref().unwrap_or_default();
    let Conversion { command, input, found_nothing } =
        conversion(FetchedPage { html: &reply.text, url, folder: folder.path() })?;

    let started = Instant::now();
    let command = command.scrubbed().or_dir(folder.path());
    let output = command.output(input.as_bytes(), setup.max_bytes).await?;
    reply.metrics.process_ms = Some(millis(started.elapsed()));
    reply.text = String::from_utf8_lossy(&output.stdout).into_owned();
    let finished = output.status.success() || found_nothing(&output);
    reply.verdict = match fetched.outcome {
        Outcome::Blocked | Outcome::Error => Some(fetched),
        _ if !finished => return Err(Failure::exited(name, &output)),
        Outcome::Ok if reply.text.trim().is_empty() => {
            Some(Verdict::new(Outcome::Empty, format!("{name} kept nothing of the page")))
        }
        // A few words taken from a whole page are no block page, whatever they say.
        Outcome::Ok => Some(fetched),
        // The menu of a page that needs scripts is no content, but the tool may find text where
        // we saw none.
        Outcome::Empty if adds_nothing(&reply.text) => Some(fetched),
        _ => None,
    };
    Ok(reply)
}
