//! `lynx`: the page as a text browser lays it out, with its links as footnotes.

use std::sync::Arc;

use url::Url;

use super::{Failure, Need, Reply, Setup, Spec, fetch, second_look};
use reader::html::charset;
use reader::notation::Format;
use sys::{Program, apt_or_brew, memory, scratch};

pub(super) fn spec() -> Spec {
    Spec {
        aliases: &["lynx-dump"],
        invocation: "lynx -dump -display_charset=utf-8 URL".into(),
        departures: "output is UTF-8; no .lynxrc; cookies last through redirects (-accept_all_cookies); we fetch a short page again if only its markup can tell whether it is a wall",
        needs: vec![Need::Program(&LYNX)],
        ..Spec::opener("lynx", Format::Footnotes, DESCRIPTION, open)
    }
}

pub(super) static LYNX: Program = Program {
    names: &["lynx"],
    variable: "LYNX_BIN",
    install: apt_or_brew("apt install lynx", "brew install lynx"),
};

/// Lynx follows a redirect to any protocol that it speaks. All go to the proxy, which refuses
/// those that are not the web's.
const PROTOCOLS: &[&str] = &[
    "http",
    "https",
    "ftp",
    "gopher",
    "wais",
    "news",
    "newspost",
    "newsreply",
    "snews",
    "snewspost",
    "snewsreply",
    "nntp",
    "finger",
    "cso",
];

/// Beyond a fixed allowance. Lynx takes 1 to 3 for articles and prose, and 13 for a list of links.
const MEMORY_PER_BYTE: u64 = 10;

const DESCRIPTION: &str = "Open a web page in lynx and return its text, with numbered links listed at the end. Scripts are not run.";

async fn open(setup: Arc<Setup>, url: Url) -> Result<Reply, Failure> {
    let command = setup.trusting(LYNX.find()?.scrubbed());
    let home = scratch::folder()?;
    let log = home.path().join("status");
    let command = command
        .env("HOME", home.path())
        .env("TMPDIR", home.path())
        .args(["-dump", "-accept_all_cookies", "-display_charset=utf-8"])
        .arg(format!("-error_file={}", log.display()))
        .arg(url.as_str());
    let cap = setup.max_bytes;
    let reply = fetch::proxied(&setup, |proxy| async move {
        let command = PROTOCOLS
            .iter()
            .fold(command, |command, name| command.env(format!("{name}_proxy"), &proxy));
        let output = tokio::select! {
            output = command.output(&[], cap) => output?,
            // Lynx prints nothing until it has unpacked and laid out all of a page.
            () = memory::grows_by(100 + MEMORY_PER_BYTE * (cap as u64 >> 20)) => {
                return Err(Failure::too_large(cap));
            }
        };
        let log = String::from_utf8_lossy(&std::fs::read(&log).unwrap_or_default()).into_owned();
        let status = last_field(&log, "STATUS=", 1).and_then(|status| status.parse().ok());
        // Lynx exits 1 on a 403 or a 404 too, but has then printed the page.
        if !output.status.success() && status.is_none_or(|status| status < 400) {
            return Err(Failure::exited("lynx", &output));
        }
        let mut reply =
            fetch::decoded(&output.stdout, charset::utf8_if_valid(&output.stdout), status);
        // The log has the proxy's address in front of the page's.
        reply.url = last_field(&log, "URL=", 0).map(|url| url.trim_start_matches(&proxy).into());
        Ok(reply)
    });
    let mut reply = Reply { asked: Some(url), ..reply.await? };
    reply.verdict = match reply.verdict {
        None => second_look::verdict(&setup, &reply, &reply.text, Format::Footnotes).await,
        known => known,
    };
    Ok(reply)
}

/// A word of the last hop's line in lynx's log, which has a `URL=` and a `STATUS=` line per hop.
fn last_field<'a>(log: &'a str, key: &str, word: usize) -> Option<&'a str> {
    log.lines()
        .rev()
        .find_map(|line| line.trim_start().strip_prefix(key))?
        .split_whitespace()
        .nth(word)
}
